"""The commands on targets, regions, the registration and studies."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QInputDialog, QWidget

from synct_gui.comparison.images import Evaluation
from synct_gui.core import transforms
from synct_gui.core.errors import InputError, SynctError
from synct_gui.core.progress import Progress
from synct_gui.core.transforms import Point
from synct_gui.gui.actions.documents import Documents
from synct_gui.gui.dialogs.anatomy import AtlasDialog, RegionDialog
from synct_gui.gui.dialogs.brush import BrushDialog
from synct_gui.gui.dialogs.evaluation import BoneCaseDialog, EvaluateDialog, ScoresDialog
from synct_gui.gui.dialogs.planning import NudgeDialog, SearchDialog
from synct_gui.gui.dialogs.studies import StudyBrowser, StudyDialog
from synct_gui.gui.state.display import Display
from synct_gui.gui.state.workspace import Workspace
from synct_gui.io.reading import read_mask
from synct_gui.options.groups import RegionOptions
from synct_gui.placement.search import Search, best_pose
from synct_gui.plan.case import SCT, Case
from synct_gui.plan.region import Region
from synct_gui.planner.atlas import Atlas, atlas_target, world_from_template
from synct_gui.planner.evaluating import evaluate_case
from synct_gui.planner.mending import mended
from synct_gui.planner.regions import read_region
from synct_gui.sct.mending import Stroke
from synct_gui.tissue.mapping import load_mapping


class Commands:
    def __init__(self, window: QWidget, workspace: Workspace, display: Display, documents: Documents) -> None:
        self._window, self._workspace, self._display, self._documents = window, workspace, display, documents

    def _add(self, name: str, target_mm: Point) -> None:
        plan = self._workspace.plan
        self._workspace.edit(
            "Add a target",
            lambda plans: plans.added(plan.at_another_target(name, plan.pose.changed(target_mm=target_mm))),
        )

    def add_target(self) -> None:
        self._add("Target", self._display.options.crosshair_mm)

    def rename_target(self) -> None:
        name, accepted = QInputDialog.getText(self._window, "Rename the target", "Name", text=self._workspace.plan.name)
        if accepted:
            self._workspace.edit_plan("Rename the target", lambda plan: plan.changed(name=name.strip()))

    def remove_target(self) -> None:
        if len(self._workspace.plans.plans) == 1:
            self._workspace.told.emit("A plan needs at least one target.", True)
        else:
            self._workspace.edit("Remove the target", lambda plans: plans.without_current())

    def atlas_target(self) -> None:
        workspace = self._workspace

        def place(name: str, atlas: Atlas) -> None:
            case = workspace.case
            workspace.run(
                "Registering the template",
                lambda progress: atlas_target(case, name, atlas, progress),
                lambda target: self._add(name, target),
            )

        AtlasDialog(self._window, place, lambda: self._display.options.crosshair_mm).show()

    def load_region(self) -> None:
        workspace, case, plan = self._workspace, self._workspace.case, self._workspace.plan

        def attach(region: Region) -> None:
            if workspace.case is case:
                workspace.edit(
                    "Load a region",
                    lambda plans: plans.changed(
                        plans=[each.changed(region=region) if each.id == plan.id else each for each in plans.plans]
                    ),
                )

        def read(options: RegionOptions, progress: Progress) -> Region:
            return read_region(case, options, lambda: world_from_template(case, progress=progress))

        RegionDialog(
            self._window, lambda options: workspace.run("Reading the region", partial(read, options), attach)
        ).open()

    def target_region(self) -> None:
        if not (region := self._workspace.plan.region):
            raise InputError("This target has no region. Load one first.")
        self._workspace.edit_part("Move the target", "pose", target_mm=transforms.as_point(region.centre_mm.round(2)))

    def remove_region(self) -> None:
        self._workspace.edit_plan("Remove the region", lambda plan: plan.changed(region=None))

    def best_pose(self) -> None:
        workspace, case, plan = self._workspace, self._workspace.case, self._workspace.plan

        def apply(search: Search) -> None:
            if workspace.case is not case or workspace.plan != plan:
                workspace.told.emit("The plan changed during the search, so its result was not applied.", True)
                return
            workspace.edit_plan("Take the best pose", lambda plan: plan.changed(pose=search.best))
            SearchDialog(self._window, search, "sCT" if SCT in case.skulls else "rCT").show()

        workspace.run("Searching", lambda progress: best_pose(case, plan, progress), apply)

    def load_mapping(self) -> None:
        for path in self._documents.ask_open("Open an HU mapping", "Mappings (*.json)")[:1]:
            self._workspace.edit_part("Change the HU mapping", "solve", mapping=load_mapping(path))

    def open_bone_case(self) -> None:
        BoneCaseDialog(self._window, self._documents.open_inputs).open()

    def start_study(self) -> None:
        StudyDialog(self._window, self._workspace, self.show_study).open()

    def choose_study(self) -> None:
        if folder := self._documents.ask_folder("Open a study"):
            self.show_study(folder)

    def show_study(self, folder: Path) -> None:
        StudyBrowser(self._window, folder, lambda plan: self._documents.open_files([plan])).show()

    def evaluate(self, export: Callable[[Evaluation], None]) -> None:
        workspace, case = self._workspace, self._workspace.case
        if len(case.skulls) < 2:
            raise InputError("There is nothing to compare: that needs both a CT and an MR or sCT.")

        def show(evaluation: Evaluation) -> None:
            self._display.set(layer="difference", skull_colour="distance", threshold_hu=evaluation.bone.threshold_hu)
            ScoresDialog(self._window, evaluation, partial(export, evaluation)).show()

        def start(dialog: EvaluateDialog) -> None:
            paths, threshold_hu = dialog.paths(), dialog.threshold.value() or None

            def work(_progress: Progress) -> Evaluation:
                masks = {name: read_mask(path) for name, path in paths.items()}
                return evaluate_case(case, masks.get("mask"), masks.get("lesion"), threshold_hu)

            workspace.run("Comparing", work, show)

        EvaluateDialog(self._window, start).open()

    def mend_sct(self, strokes: Sequence[Stroke] = ()) -> None:
        """`strokes` are those of an attempt that failed, so that they are not lost."""
        workspace, case = self._workspace, self._workspace.case
        if SCT not in case.skulls:
            raise InputError("There is no sCT to mend. Open an MR or an sCT first.")
        if workspace.job.busy:
            raise InputError("Another job is running. Wait for it, or cancel it.")
        BrushDialog(self._window, case, self._display.options, partial(self._mend, case), strokes).open()

    def _mend(self, case: Case, strokes: Sequence[Stroke]) -> None:
        workspace = self._workspace

        def work(progress: Progress) -> Case | SynctError:
            try:
                return mended(case, strokes, progress)
            except SynctError as error:
                return error

        def done(outcome: Case | SynctError) -> None:
            if isinstance(outcome, SynctError):
                workspace.tell_error(outcome)
                QTimer.singleShot(0, partial(self.mend_sct, strokes))
            elif np.array_equal(workspace.case.world_from_mr, case.world_from_mr):
                workspace.replace_case("Mend the sCT", outcome)
            else:  # nudged meanwhile
                workspace.replace_case("Mend the sCT", outcome.realigned(workspace.case.world_from_mr))

        workspace.run("Mending the sCT", work, done)

    def nudge_registration(self) -> None:
        if len(self._workspace.case.skulls) < 2:
            self._workspace.told.emit("There is no registration to nudge: that needs both a CT and an MR or sCT.", True)
            return
        self._display.set(layer="checkerboard")
        NudgeDialog(self._window, self._workspace).show()
