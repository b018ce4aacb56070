"""The dose of every target in turn."""

from PySide6.QtWidgets import QDialog, QVBoxLayout, QWidget

from synct_gui.gui.dialogs.forms import text_table
from synct_gui.gui.state.workspace import Workspace
from synct_gui.gui.widgets.chart import Chart, Series
from synct_gui.gui.widgets.controls import label
from synct_gui.plan.case import SKULL_NAMES
from synct_gui.plan.results import DoseResult
from synct_gui.reports import styles
from synct_gui.reports.rows import ABOVE, HEADINGS, columns_of, table_rows
from synct_gui.reports.summaries import dose_figures


class SequenceDialog(QDialog):
    """It closes when any target changes, so that it never shows figures of another plan."""

    def __init__(self, parent: QWidget, workspace: Workspace, result: DoseResult) -> None:
        super().__init__(parent)
        self.setWindowTitle("Every target in turn")
        self.resize(520, 640)
        self._workspace, self._result = workspace, result
        rows = (HEADINGS, *table_rows(dose_figures(result), result.plan))
        self.table = text_table([[row[column] for column in columns_of(result.skulls)] for row in rows])
        layout = QVBoxLayout(self)
        names = ", then ".join(each.fields.plan.name for each in result.sequence)
        layout.addWidget(label(f"{names}. {ABOVE} is above its ITRUSST level."))
        layout.addWidget(self.table, 2)
        for kind, dose in result.skulls.items():
            chart, heating = Chart(f"{SKULL_NAMES[kind]}: time (s)", "°C"), dose.heating
            chart.top = styles.highest_rise_c(result)
            curves = heating.curves_c.items()
            chart.show_series([Series(name, styles.TISSUE_COLOURS[name], heating.times_s, c) for name, c in curves])
            layout.addWidget(chart, 1)
        workspace.plan_changed.connect(self._close_if_outdated)
        self.finished.connect(self.deleteLater)

    def _close_if_outdated(self) -> None:
        workspace, result = self._workspace, self._result
        if workspace.case is not result.case or workspace.plans.plans != tuple(
            each.fields.plan for each in result.sequence
        ):
            self.reject()
