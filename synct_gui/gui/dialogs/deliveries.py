"""The poses that a navigator recorded, beside the planned one."""

from collections.abc import Callable

from PySide6.QtWidgets import QDialog, QTableWidget, QVBoxLayout, QWidget

from synct_gui.gui.dialogs.forms import text_table
from synct_gui.gui.state.display import Display
from synct_gui.gui.state.workspace import Workspace
from synct_gui.gui.widgets.controls import button, label
from synct_gui.plan.results import DeliveryResult
from synct_gui.reports.deliveries import delivery_rows
from synct_gui.reports.summaries import delivery_summary


class DeliveriesDialog(QDialog):
    """It closes when the plan changes, so that it never shows figures of another."""

    def __init__(
        self,
        parent: QWidget,
        workspace: Workspace,
        display: Display,
        result: DeliveryResult,
        export: Callable[[], None],
    ) -> None:
        super().__init__(parent)
        self.setWindowTitle(f"Planned against delivered: {result.plan.name}")
        self._workspace, self._display, self._result = workspace, display, result
        self.table = text_table(delivery_rows(delivery_summary(result)))
        self.table.setSelectionBehavior(QTableWidget.SelectionBehavior.SelectRows)
        self.table.currentCellChanged.connect(lambda line, *_: display.set(delivery=line - 1 if line > 0 else None))
        layout = QVBoxLayout(self)
        layout.addWidget(self.table, 1)
        explained = (
            "The pressure is the full wave's at the planned target. The chosen pose is drawn in red on the slices."
        )
        layout.addWidget(label(" ".join([explained, *result.notes]), "quiet"))
        layout.addWidget(button("Export…", export))
        self.resize(sum(map(self.table.horizontalHeader().sectionSizeHint, range(self.table.columnCount()))) + 110, 260)
        self.table.setCurrentCell(1, 0)
        workspace.plan_changed.connect(self._close_if_outdated)
        self.finished.connect(lambda: display.set(delivery=None))
        self.finished.connect(self.deleteLater)

    def _close_if_outdated(self) -> None:
        if not self._workspace.planner.is_current(self._result):
            self.reject()
