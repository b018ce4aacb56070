"""The 3D view and the slices, one above the other, as 2 x 2, or with one of them filling the space."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QHBoxLayout, QSplitter, QWidget

from synct_gui.gui.panels.slices import SlicesPanel
from synct_gui.gui.state.display import Display
from synct_gui.gui.views.viewport import Viewport
from synct_gui.gui.widgets.controls import CornerButton

THREE_D = "3D"


class Arrangement(QSplitter):
    """The 3D view never changes its parent, which would cost it its OpenGL context."""

    def __init__(self, viewport: Viewport, slices: SlicesPanel, display: Display) -> None:
        super().__init__(Qt.Orientation.Vertical)
        self._viewport, self._slices, self._display = viewport, slices, display
        self._top = QWidget()
        self._beside = QHBoxLayout(self._top)
        self._beside.setContentsMargins(0, 0, 0, 0)
        self._beside.setSpacing(2)
        self._beside.addWidget(viewport, 1)
        self.addWidget(self._top)
        self.addWidget(slices)
        self.setSizes([5200, 4400])
        views: dict[str, QWidget] = {THREE_D: viewport, **slices.views, **slices.beams}
        self.buttons = {
            name: CornerButton(view, lambda name=name: self.toggle(name))  # type: ignore[misc]
            for name, view in views.items()
        }
        display.changed.connect(lambda names: self._arrange() if names & {"two_by_two", "maximised"} else None)

    def toggle(self, name: str) -> None:
        self._display.set(maximised="" if self._display.options.maximised else name)

    def _arrange(self) -> None:
        options = self._display.options
        self._top.setVisible(options.maximised in ("", THREE_D))
        self._slices.setVisible(options.maximised != THREE_D)
        if raised := self._slices.arrange():
            self._beside.addWidget(raised, 1)
            raised.show()
        for button in self.buttons.values():
            button.show_maximised(bool(options.maximised))
