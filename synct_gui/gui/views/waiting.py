"""The MR, to look through while its sCT is made."""

import numpy as np
from PySide6.QtWidgets import QHBoxLayout, QWidget

from synct_gui.core.planes import AXIAL, CORONAL, SAGITTAL, cut
from synct_gui.core.volume import Grid, Volume
from synct_gui.gui.views.slice_view import SliceView


class WaitingView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self._mr: Volume | None = None
        self._white, self._crosshair_mm = 1.0, np.zeros(3)
        self.views = [SliceView(plane, self._draw) for plane in (AXIAL, CORONAL, SAGITTAL)]
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(2)
        for view in self.views:
            view.warning = "The MR, while its sCT is made"
            view.pointed.connect(self._show_through)
            view.scrolled.connect(lambda step_mm: self._show_through(self._crosshair_mm + step_mm))
            layout.addWidget(view)

    def show_mr(self, mr: Volume | None) -> None:
        self._mr = mr
        if mr:
            sample = mr.data[::4, ::4, ::4]
            self._white = max(1e-9, float(np.percentile(sample, 99.5)))
            centre_mm = mr.grid.to_world(4 * np.argwhere(sample >= sample.mean()).mean(axis=0))
            for view in self.views:
                view.centre_mm, view.span_mm = centre_mm, 250.0
                view.invalidate()
            self._show_through(centre_mm)

    def _show_through(self, point_mm: np.ndarray) -> None:
        self._crosshair_mm = point_mm
        for view in self.views:
            view.show_through(point_mm)

    def _draw(self, pixels: Grid) -> np.ndarray:
        values = cut(self._mr, pixels) if self._mr else np.zeros(pixels.shape[1:])
        return np.clip(values * (255 / self._white), 0, 255).astype(np.uint8)[..., None].repeat(3, axis=2)
