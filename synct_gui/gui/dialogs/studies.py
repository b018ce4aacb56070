"""Start a study from the window, and open its cases."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from PySide6.QtCore import QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QCheckBox, QDialog, QLineEdit, QSpinBox, QTableWidget, QVBoxLayout, QWidget

from synct_gui import api
from synct_gui.core.errors import InputError
from synct_gui.gui.dialogs.forms import FormDialog, text_table
from synct_gui.gui.state.workspace import Workspace
from synct_gui.gui.widgets.controls import Choice, button, label, row
from synct_gui.learning.cohort import read_cohort
from synct_gui.options.contrasts import Contrast
from synct_gui.study.index import REPORT_FILE, read_index

_STAGES = {"images": "Image errors", "rays": "And skull metrics", "simulate": "And simulations (minutes a subject)"}
_CONTRASTS: dict[Contrast | None, str] = {None: "Recognise each", **{contrast: contrast.label for contrast in Contrast}}


class StudyDialog(FormDialog):
    def __init__(self, parent: QWidget, workspace: Workspace, on_done: Callable[[Path], None]) -> None:
        super().__init__(parent, "Run a study", self._start)
        self._workspace, self._on_done = workspace, on_done
        self.form.addRow(
            label(
                "A table with the columns subject, mr and ct, or a folder. The same choices resume a study.",
                "quiet",
            )
        )
        self.add_path("cohort", "Cohort", "either")
        self.add_path("out", "Study's folder", "folder")
        self.add_path("model", "Model").setPlaceholderText("The default. Or type limbs")
        self.add_path("other", "Against model").setPlaceholderText("None")
        self.stage, self.aligned = Choice(_STAGES, lambda _: None), QCheckBox("Each pair is already registered")
        self.stage.show_value("rays")
        self.scheduler = QLineEdit(placeholderText="None: run on this machine")
        self.contrast = Choice(_CONTRASTS, lambda _: None)
        self.form.addRow("MR contrast", self.contrast)
        self.form.addRow("Stages", self.stage)
        self.folds = QSpinBox(minimum=1, maximum=100, suffix=" folds")
        self.folds.setSpecialValueText("No")
        self.folds.setToolTip("For limbs: train a model on the other folds' subjects, and test it on each fold.")
        self.form.addRow("Cross-validate", self.folds)
        self.form.addRow("Dask scheduler", self.scheduler)
        self.form.addRow(self.aligned)

    def _start(self) -> None:
        paths = self.paths()
        if not {"cohort", "out"} <= set(paths):
            raise InputError("A study needs a cohort, and a folder to write to.")
        read_cohort(paths["cohort"], paths["out"])
        first = paths.get("model", "default" if "other" in paths else None)
        options: dict[str, Any] = {
            "out": paths["out"],
            "models": [model for model in (first, paths.get("other")) if model],
            "stage": list(_STAGES)[self.stage.currentIndex()],
            "contrast": list(_CONTRASTS)[self.contrast.currentIndex()],
            "aligned": self.aligned.isChecked(),
            "folds": self.folds.value() if self.folds.value() > 1 else None,
            "scheduler": self.scheduler.text().strip() or None,
        }
        on_done = self._on_done
        self._workspace.run(
            "Study",
            lambda progress: api.study(paths["cohort"], progress=progress, **options),
            lambda _: on_done(paths["out"]),
        )


class StudyBrowser(QDialog):
    def __init__(self, parent: QWidget, folder: Path, open_plan: Callable[[Path], None]) -> None:
        cases = read_index(folder).cases
        super().__init__(parent)
        self.setWindowTitle("Study")
        found = [(n, case, *each) for n, case in enumerate(cases, start=1) for each in case.plans.items() or [("", "")]]
        rows = [(str(number), case.subject, model or f"Failed: {case.failure}") for number, case, model, _ in found]
        self.table = text_table([("Case", "Subject", "sCT"), *rows])
        self.table.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        self.table.setSelectionMode(QTableWidget.SelectionMode.SingleSelection)
        self.table.selectRow(0)

        def open_chosen() -> None:
            if plan := found[self.table.currentRow()][3]:
                open_plan(folder / plan)

        self.table.doubleClicked.connect(lambda _: open_chosen())
        self.open_case = button("Open the case", open_chosen, "primary")
        report = button("Open the report", lambda: QDesktopServices.openUrl(QUrl.fromLocalFile(folder / REPORT_FILE)))
        layout = QVBoxLayout(self)
        layout.addWidget(self.table)
        layout.addLayout(row(self.open_case, report))
        self.resize(560, 420)
        self.finished.connect(self.deleteLater)
