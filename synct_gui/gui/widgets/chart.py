"""A small line chart, light enough to redraw while the mouse moves."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QPointF, QRectF
from PySide6.QtGui import QColor, QPainter, QPaintEvent, QPen, QPolygonF
from PySide6.QtWidgets import QWidget

from synct_gui.gui.widgets.controls import Align


@dataclass(frozen=True, eq=False)
class Series:
    name: str
    colour: str
    x: np.ndarray
    y: np.ndarray
    marked: Sequence[int] = ()


def histogram(name: str, colour: str, values: np.ndarray, limits: tuple[float, float]) -> Series:
    counts, edges = np.histogram(np.clip(values[np.isfinite(values)], *limits), 20, limits)
    return Series(name, colour, edges.repeat(2), np.pad(counts.repeat(2), 1))


class Chart(QWidget):
    def __init__(self, x_label: str, y_label: str, hint: str = "") -> None:
        super().__init__()
        self._x_label, self._y_label, self._hint = x_label, y_label, hint
        self.series: Sequence[Series] = ()
        self._rule: float | None = None
        self.top: float | None = None
        """Of the y axis, where several charts share one."""
        self.setMinimumHeight(100)

    def show_series(self, series: Sequence[Series], rule: float | None = None) -> None:
        """`rule` is a level to mark."""
        self.series, self._rule = series, rule
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        line = self.fontMetrics().height()
        with QPainter(self) as painter:
            quiet = self.palette().placeholderText().color()
            painter.setPen(quiet)
            if not self.series:
                painter.drawText(self.rect(), Align.AlignCenter, self._hint)
                return
            x, y = (np.concatenate([getattr(series, axis) for series in self.series]) for axis in "xy")
            left, right, low, high = x.min(), x.max(), 0.0, self.top or max(1.0, float(y.max()))
            frame = QRectF(6, line + 6, self.width() - 12, self.height() - 2 * line - 10)

            def place(a: float, b: float) -> QPointF:
                return QPointF(
                    frame.left() + (a - left) / (right - left) * frame.width(),
                    frame.bottom() - max(b - low, 0) / (high - low) * frame.height(),
                )

            painter.drawLine(frame.bottomLeft(), frame.bottomRight())
            below = QRectF(frame.left(), frame.bottom() + 2, frame.width(), line)
            for text, align in (
                (f"{left:.4g}", Align.AlignLeft),
                (self._x_label, Align.AlignHCenter),
                (f"{right:.4g}" if abs(right) < 1e4 else f"{right:.0f}", Align.AlignRight),
            ):
                painter.drawText(below, align, text)
            span = f"0 to {high:.{2 * (high < 10 and bool(self.top))}f} {self._y_label}"
            painter.drawText(QPointF(frame.left(), line), span)
            if self._rule is not None and self._rule < high:
                painter.setPen(self.palette().mid().color())
                painter.drawLine(place(left, self._rule), place(right, self._rule))
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            name_end, name_row = frame.right(), 1
            for series in reversed(self.series):
                painter.setPen(QPen(QColor(series.colour), 1.6))
                painter.setBrush(QColor(series.colour))
                painter.drawPolyline(
                    QPolygonF([place(a, b) for a, b in zip(series.x.tolist(), series.y.tolist(), strict=True)])
                )
                for index in series.marked:
                    painter.drawEllipse(place(series.x[index], series.y[index]), 3, 3)
                width = self.fontMetrics().horizontalAdvance(series.name + "  ")
                if name_end - width < frame.left() + self.fontMetrics().horizontalAdvance(span + "  "):
                    name_end, name_row = frame.right(), name_row + 1
                name_end -= width
                painter.drawText(QPointF(name_end, name_row * line), series.name)
