"""The main window."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QByteArray, QSettings, Qt, QTimer
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import (
    QDockWidget,
    QFrame,
    QHBoxLayout,
    QMainWindow,
    QProgressBar,
    QScrollArea,
    QStackedWidget,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from synct_gui.core.volume import Volume
from synct_gui.gui.actions.documents import Documents
from synct_gui.gui.actions.menus import Menus
from synct_gui.gui.dialogs.placements import PlacementDialog
from synct_gui.gui.panels.arrangement import Arrangement
from synct_gui.gui.panels.dose import DosePanel
from synct_gui.gui.panels.metrics import MetricsPanel
from synct_gui.gui.panels.plan import PlanPanel
from synct_gui.gui.panels.simulation import SimulationPanel
from synct_gui.gui.panels.slices import SlicesPanel
from synct_gui.gui.panels.view import ViewPanel
from synct_gui.gui.state.display import Display
from synct_gui.gui.state.jobs import Worker
from synct_gui.gui.state.workspace import Workspace
from synct_gui.gui.views.posing import Posing
from synct_gui.gui.views.viewport import Viewport
from synct_gui.gui.views.waiting import WaitingView
from synct_gui.gui.widgets.controls import Align, button, label
from synct_gui.gui.widgets.theme import apply_theme
from synct_gui.io.trajectories import format_of
from synct_gui.study.index import INDEX_FILE

_NOTICE_MS = 6000


class Banner(QFrame):
    """A message across the top. An error stays until it is dismissed."""

    def __init__(self) -> None:
        super().__init__()
        self.text = label()
        self.text.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(10, 4, 4, 4)
        layout.addWidget(self.text, 1)
        layout.addWidget(button("Dismiss", self.hide))
        self._timer = QTimer(self, singleShot=True, interval=_NOTICE_MS)
        self._timer.timeout.connect(self.hide)
        self.hide()

    def tell(self, text: str, is_error: bool) -> None:
        self.text.setText(text)
        self.setObjectName("error" if is_error else "notice")
        for widget in (self, self.text):
            self.style().polish(widget)
        self._timer.stop() if is_error else self._timer.start()
        self.show()


def _scrolling(widget: QWidget) -> QScrollArea:
    area = QScrollArea(widgetResizable=True)
    area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
    area.setFrameShape(QFrame.Shape.NoFrame)
    area.setWidget(widget)
    return area


class MainWindow(QMainWindow):
    def __init__(self, settings: QSettings) -> None:
        super().__init__()
        self._settings, self._may_close = settings, False
        self.workspace, self.display = Workspace(self), Display(self)
        workspace, display = self.workspace, self.display
        self.documents = Documents(self, workspace, settings)
        self.menus = Menus(self)
        self.use_theme(str(settings.value("theme", "dark")))

        self.viewport, self.slices = Viewport(workspace, display), SlicesPanel(workspace, display)
        posing = Posing(workspace, self.viewport)
        for view in (self.viewport.plotter, *self.slices.views.values(), *self.slices.beams.values()):
            view.installEventFilter(posing)
        self.arrangement, self.waiting = Arrangement(self.viewport, self.slices, display), WaitingView()
        self._pages, self.banner = QStackedWidget(), Banner()
        self._pages.addWidget(self._welcome())
        self._pages.addWidget(self.arrangement)
        self._pages.addWidget(self.waiting)
        self.setCentralWidget(centre := QWidget())
        layout = QVBoxLayout(centre)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.banner)
        layout.addWidget(self._pages, 1)

        self.simulation = SimulationPanel(workspace, self.menus.actions)
        self.plan, self.view = PlanPanel(workspace, self.menus.actions, self.simulation), ViewPanel(workspace, display)
        self.metrics, self.tabs = MetricsPanel(workspace, display), QTabWidget(documentMode=True)
        self.placements = PlacementDialog(self, workspace)
        self.dose = DosePanel(workspace, self.menus.actions)
        for title, panel in (
            ("Plan", self.plan),
            ("Dose", self.dose),
            ("View", self.view),
            ("Solver", self.simulation.advanced),
        ):
            self.tabs.addTab(_scrolling(panel), title)
        self._docks = [
            self._dock("Controls", self.tabs, Qt.DockWidgetArea.LeftDockWidgetArea, 19),
            self._dock("Metrics", _scrolling(self.metrics), Qt.DockWidgetArea.RightDockWidgetArea, 26),
        ]
        self._build_status_bar()
        self.simulation.live.toggled.connect(lambda on: settings.setValue("live", on))
        self.simulation.live.setChecked(bool(settings.value("live", True, bool)))

        self.setAcceptDrops(True)
        self.resize(
            self.screen().availableSize().boundedTo(self.size().scaled(1600, 980, Qt.AspectRatioMode.IgnoreAspectRatio))
        )
        self.restoreGeometry(settings.value("geometry", QByteArray()))  # type: ignore[arg-type]
        workspace.case_changed.connect(self._show_case)
        workspace.modified_changed.connect(self._show_title)
        workspace.mni.enable(bool(settings.value("mni", True, bool)))
        self.documents.mr_read.connect(self._show_waiting)
        workspace.job.failed.connect(lambda _: self._show_waiting(None))
        workspace.told.connect(self.banner.tell)
        self._show_title()

    def _welcome(self) -> QWidget:
        page, actions = QWidget(), self.menus.actions
        heading = label("SynCT")
        heading.setStyleSheet("font-size: 30pt; font-weight: 600;")
        layout = QVBoxLayout(page)
        layout.addStretch(2)
        for widget in (
            heading,
            label(
                "Open a T1, MP2RAGE, ZTE or PETRA to make a synthetic CT. Add the real CT, if there is one, to compare."
            ),
            button("Open an MR…", actions["open_mr"].trigger, "primary"),
            button("Open a CT…", actions["open_ct"].trigger),
            button("Open a plan…", actions["open"].trigger),
            button("Try the simulated sample", actions["sample"].trigger),
            button("Try a real T1", actions["real_sample"].trigger),
            label("Or drop images, a DICOM folder or a plan on this window.", "quiet"),
        ):
            widget.setFixedWidth(340)
            widget.setMinimumHeight(max(0, widget.heightForWidth(340)))  # an aligned label is not asked for it
            layout.addWidget(widget, alignment=Align.AlignHCenter)
        layout.addStretch(3)
        return page

    def _dock(self, title: str, widget: QWidget, area: Qt.DockWidgetArea, lines_wide: int) -> QDockWidget:
        dock = QDockWidget(title, self)
        dock.setObjectName(title)
        dock.setWidget(widget)
        dock.setMinimumWidth(lines_wide * self.fontMetrics().height())
        self.addDockWidget(area, dock)
        dock.hide()
        self.menus.view.addAction(dock.toggleViewAction())
        dock.toggleViewAction().setEnabled(False)
        return dock

    def _build_status_bar(self) -> None:
        job = self.workspace.job
        self.caption, self.stage, self.progress = (
            label("For research only.", "quiet"),
            label(),
            QProgressBar(maximum=1000, textVisible=False),
        )
        self.cancel = button("Cancel", job.cancel)
        self.progress.setFixedSize(170, 10)
        for text in (self.caption, self.stage):
            text.setWordWrap(False)
        self.caption.setMinimumWidth(1)
        self.statusBar().addPermanentWidget(self.caption, 1)
        for widget in (self.stage, self.progress, self.cancel):
            self.statusBar().addPermanentWidget(widget)
        self.statusBar().setFixedHeight(self.cancel.sizeHint().height() + 5)
        job.busy_changed.connect(self._show_busy)
        job.progressed.connect(self._show_progress)
        self._show_busy(False)

    def _show_busy(self, busy: bool) -> None:
        self._show_progress(0, "")
        for widget in (self.stage, self.progress, self.cancel):
            widget.setVisible(busy)
        if busy:
            self.banner.hide()

    def _show_progress(self, fraction: float, message: str) -> None:
        self.progress.setValue(round(1000 * fraction))
        self.stage.setText(message)

    def _show_waiting(self, mr: Volume | None) -> None:
        """An open case stays on screen, since it can still be edited."""
        if not self.workspace.is_open:
            self.waiting.show_mr(mr)
            self._pages.setCurrentIndex(self._pages.indexOf(self.waiting) if mr else 0)

    def _show_case(self) -> None:
        self.caption.setText("  " + self.workspace.case.caption)
        if self._pages.currentWidget() is not self.arrangement:
            self._pages.setCurrentWidget(self.arrangement)
            self.waiting.show_mr(None)
            for dock in self._docks:
                dock.show()
                dock.toggleViewAction().setEnabled(True)
            self.restoreState(self._settings.value("layout", QByteArray()))  # type: ignore[arg-type]
            self.arrangement.restoreState(self._settings.value("splitter", QByteArray()))  # type: ignore[arg-type]
            self.layout().activate()  # type: ignore[union-attr]

    def _show_title(self) -> None:
        workspace = self.workspace
        path = workspace.planner.path if workspace.is_open else None
        self.setWindowTitle(f"{path.name if path else 'New plan'}[*] – SynCT" if workspace.is_open else "SynCT[*]")
        self.setWindowModified(workspace.is_modified)

    def use_theme(self, name: str) -> None:
        apply_theme(name)
        self._settings.setValue("theme", name)
        self.menus.colour_icons()

    @property
    def is_idle(self) -> bool:
        return not any(worker.busy and not worker.in_background for worker in self.findChildren(Worker))

    def open_files(self, paths: Sequence[Path]) -> None:
        """Files of targets join the open case; anything else is a study, a plan or an image."""
        targets = [path for path in paths if format_of(path) and self.workspace.is_open]
        for path in targets:
            self.menus.guarded(partial(self.menus.navigation.open_file, path))
        studies = [path for path in paths if (path / INDEX_FILE).is_file()]
        for path in studies:
            self.menus.guarded(partial(self.menus.commands.show_study, path))
        self.documents.open_files([path for path in paths if path not in targets + studies])

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(any(url.isLocalFile() for url in event.mimeData().urls()))

    def dropEvent(self, event: QDropEvent) -> None:
        self.open_files([Path(url.toLocalFile()) for url in event.mimeData().urls() if url.isLocalFile()])

    def close_without_asking(self) -> None:
        self._may_close = True
        self.close()

    def closeEvent(self, event: QCloseEvent) -> None:
        if not self._may_close and self.workspace.is_modified:
            event.ignore()
            self.documents.when_safe(lambda: QTimer.singleShot(0, self.close_without_asking))
            return
        self._settings.setValue("geometry", self.saveGeometry())
        if self.workspace.is_open:
            self._settings.setValue("layout", self.saveState())
            self.display.set(maximised="")
            self._settings.setValue("splitter", self.arrangement.saveState())
        self.hide()
        for timer in self.findChildren(QTimer):
            timer.stop()
        for worker in self.findChildren(Worker):
            worker.close()
        self.documents.autosave.discard()
        self.viewport.shut()
        event.accept()
