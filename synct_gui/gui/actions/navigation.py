"""The commands that read a navigator's files: planned targets, and the poses that were delivered."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QInputDialog, QWidget

from synct_gui.gui.actions.documents import Documents
from synct_gui.gui.actions.exports import ask_frame
from synct_gui.gui.dialogs.deliveries import DeliveriesDialog
from synct_gui.gui.state.display import Display
from synct_gui.gui.state.workspace import Workspace
from synct_gui.io.trajectories import FORMATS, NeedsOffset, holds_only_recorded
from synct_gui.options.groups import DeviceSide
from synct_gui.placement.constraints import require_in_head
from synct_gui.plan.results import DeliveryResult, Result
from synct_gui.planner.navigation import NeedsSide, import_targets, with_deliveries

_KINDS = f"Targets and poses ({' '.join(f'*{ending}' for ending in FORMATS)})"
_SIDES: dict[str, DeviceSide] = {"On −z, as BabelBrain has it": "minus-z", "On +z, as SynCT writes it": "plus-z"}


class NavigationCommands:
    def __init__(
        self,
        window: QWidget,
        workspace: Workspace,
        display: Display,
        documents: Documents,
        export: Callable[[Result], None],
    ) -> None:
        self._window, self._workspace, self._display = window, workspace, display
        self._documents, self._export = documents, export

    def choose_targets(self) -> None:
        for path in self._documents.ask_open("Import targets", _KINDS):
            self.open_file(path)

    def open_file(self, path: Path) -> None:
        self._read_log(path) if holds_only_recorded(path) else self._import_targets(path)

    def _import_targets(self, path: Path) -> None:
        workspace = self._workspace
        if not (frame := ask_frame(self._window, workspace)):
            return
        read = partial(import_targets, workspace.case, workspace.plan, path, frame)
        try:
            plans = read()
        except NeedsOffset:
            question = "Distance from the instrument's origin to the target (mm)"
            offset_mm, accepted = QInputDialog.getDouble(
                self._window, "Localite", question, workspace.plan.transducer.focal_length_mm, 0, 500, 2
            )
            plans = read(offset_mm) if accepted else ()
        except NeedsSide:
            question = "This transform could mean either side of the head. Where is the device?"
            choice, accepted = QInputDialog.getItem(
                self._window, "ITK transform", question, list(_SIDES), editable=False
            )
            plans = read(side=_SIDES[choice]) if accepted else ()
        for plan in plans:
            require_in_head(workspace.case, plan.pose.target_mm, f"target {plan.name} at")
        if plans:
            workspace.edit("Import targets", lambda existing: existing.added(*plans))

    def choose_log(self) -> None:
        for path in self._documents.ask_open("Read the delivered poses", _KINDS)[:1]:
            self._read_log(path)

    def _read_log(self, path: Path) -> None:
        workspace = self._workspace
        if not (frame := ask_frame(self._window, workspace)):
            return
        plans = with_deliveries(workspace.case, workspace.plans.plans, path, frame)
        chosen = workspace.plans.chosen
        if not plans[chosen].deliveries:
            chosen = next(index for index, plan in enumerate(plans) if plan.deliveries)
        workspace.edit("Read the delivered poses", lambda existing: existing.changed(plans=plans, chosen=chosen))
        self.compare()

    def compare(self) -> None:
        workspace = self._workspace

        def show(result: DeliveryResult) -> None:
            if workspace.planner.is_current(result):
                DeliveriesDialog(self._window, workspace, self._display, result, partial(self._export, result)).show()
            else:
                workspace.told.emit("The plan changed meanwhile. Compare the delivered poses again.", True)

        workspace.compare_deliveries(show)

    def forget(self) -> None:
        self._workspace.edit_plan("Forget the delivered poses", lambda plan: plan.changed(deliveries=()))
