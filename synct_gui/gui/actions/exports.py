"""The window's exports. Each writes in the background, with the code that the command line uses."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QInputDialog, QMessageBox, QWidget

from synct_gui.comparison.images import Evaluation
from synct_gui.core.errors import InputError
from synct_gui.core.files import atomic_path
from synct_gui.core.progress import Progress
from synct_gui.gui.actions.documents import Documents
from synct_gui.gui.state.display import Display
from synct_gui.gui.state.workspace import HeatRequest, Workspace
from synct_gui.io.trajectories import FORMATS
from synct_gui.options.groups import Frame, Signing
from synct_gui.plan.results import CorrectionResult, DoseResult, FieldResult, Result
from synct_gui.planner import exchange, navigation
from synct_gui.planner.measuring import measure
from synct_gui.planner.planner import Planner
from synct_gui.reports.staging import results_folder
from synct_gui.reports.styles import METRIC_STYLES

TARGET_KINDS = ";;".join(f"{known.name} (*{ending})" for ending, known in FORMATS.items())


def ask_frame(window: QWidget, workspace: Workspace) -> Frame | None:
    """None if the user cancels."""
    if not navigation.frames_differ(workspace.case):
        return "ct"
    choices: dict[str, Frame] = {"The MR's": "mr", "The CT's": "ct"}
    choice, accepted = QInputDialog.getItem(
        window,
        "Coordinates",
        "The MR was registered to the CT. Whose coordinates does the file use?",
        list(choices),
        editable=False,
    )
    return choices[choice] if accepted else None


class Exports:
    """Modules that draw figures are imported on use, in the job: they would slow the window's start."""

    def __init__(self, window: QWidget, workspace: Workspace, display: Display, documents: Documents) -> None:
        self._window, self._workspace, self._display, self._documents = window, workspace, display, documents

    def _write(self, path: Path | None, write: Callable[[Path, Progress], object]) -> None:
        if path:
            self._workspace.run(
                "Exporting",
                lambda progress: write(path, progress),
                lambda _: self._workspace.told.emit(f"Exported to {path}", False),
            )

    def _folder(self, title: str, *made: str) -> Path | None:
        folder = self._documents.ask_folder(title)
        if folder and any(next(folder.glob(pattern), None) for pattern in made):
            answer = QMessageBox.question(self._window, title, "This folder holds an earlier export. Replace it?")
            return folder if answer == QMessageBox.StandardButton.Yes else None
        return folder

    def element_maps(self) -> None:
        planner, metric = self._workspace.for_job(), self._display.options.metric
        metric = metric if metric in METRIC_STYLES else "sdr"  # the wave's figures are exported with the simulation

        def write(folder: Path, _progress: Progress) -> None:
            planner.write(planner.rays(), folder, metric=metric)

        self._write(self._folder("Export the element maps", "summary.json"), write)

    def fields(self, mni: bool = False) -> None:
        workspace, planner = self._workspace, self._workspace.for_job()
        field, corrections = workspace.current(FieldResult), workspace.current(CorrectionResult)
        if not (field or corrections):
            workspace.told.emit("There is no simulation of this plan to export. Simulate first.", True)
            return

        def write(folder: Path, progress: Progress) -> None:
            with results_folder(folder) as staged:
                if field:
                    planner.write(planner.simulate(), staged, rms=True, mni=mni, progress=progress)
                if corrections:
                    planner.write(planner.corrections(), staged / "corrections")

        self._write(self._folder("Export the simulation", "summary.json", "corrections"), write)

    def placements(self) -> None:
        if not (result := self._workspace.current_placements):
            raise InputError("There are no placements of this plan to export. Map them first.")
        self._write(
            self._folder("Export the placements", "summary.json"), lambda folder, _: Planner.write(result, folder)
        )

    def result(self, result: Result) -> None:
        self._write(self._folder("Export the table", "summary.json"), lambda folder, _: Planner.write(result, folder))

    def report(self, request: HeatRequest, heading: dict[str, str]) -> None:
        """Whatever the plan still lacks is computed first."""

        def write(result: DoseResult, folder: Path, progress: Progress) -> None:
            Planner.write(result, folder, progress=progress, **Signing.checked(**heading).given())

        if folder := self._folder("Write the report", "summary.json", "report.html"):
            self._workspace.heat(request, lambda result: self._write(folder, partial(write, result)))

    def evaluation(self, evaluation: Evaluation) -> None:
        def write(folder: Path, _progress: Progress) -> None:
            from synct_gui.reports.folders import export_evaluation

            export_evaluation(evaluation, folder)

        self._write(self._folder("Export the comparison", "summary.json"), write)

    def sct(self, skull_only: bool = False) -> None:
        case = self._workspace.case
        path = self._documents.ask_save("Export the sCT", "sct.nii.gz", "NIfTI (*.nii.gz *.nii)")
        self._write(path, lambda path, _: exchange.export_sct(case, path, skull_only=skull_only))

    def dicom(self) -> None:
        case, folder = self._workspace.case, self._documents.ask_folder("Export the sCT as DICOM")
        self._write(
            folder and folder / "synthetic_ct", lambda path, progress: exchange.export_dicom(case, path, progress)
        )

    def meshes(self) -> None:
        case, threshold_hu = self._workspace.case, self._display.options.threshold_hu
        self._write(
            self._folder("Export the skull meshes", "skull_*.stl"),
            lambda folder, _: exchange.export_meshes(case, folder, threshold_hu),
        )

    def kranion(self) -> None:
        case, plan = self._workspace.case, self._workspace.plan
        self._write(
            self._folder("Export Kranion's files", "skull_parameters_*"),
            lambda folder, _: exchange.export_kranion(measure(case, plan), folder),
        )

    def targets(self) -> None:
        case, plans = self._workspace.case, self._workspace.plans
        path = self._documents.ask_save("Export the targets", "targets", TARGET_KINDS)
        if path and (frame := ask_frame(self._window, self._workspace)):
            self._write(path, lambda path, _: navigation.export_targets(case, plans.plans, path, frame, plans.chosen))

    def save_screenshot(self, path: Path) -> None:
        image = self._window.grab().toImage()
        image.setText("Description", self._workspace.case.caption)
        with atomic_path(path) as partial:
            if not image.save(str(partial)):
                raise InputError(f"{path}: cannot be written. The name must end in .png or .jpg.")

    def screenshot(self) -> None:
        if path := self._documents.ask_save("Save a screenshot", "synct.png", "PNG (*.png)"):
            self.save_screenshot(path)
            self._workspace.told.emit(f"Saved {path}", False)
