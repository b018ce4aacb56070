"""One slice: it draws the picture that it is given, and turns the mouse into points in the world."""

from collections.abc import Callable

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, QTimer, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen, QWheelEvent
from PySide6.QtWidgets import QWidget

from synct_gui.core.planes import Plane
from synct_gui.core.volume import Grid
from synct_gui.gui.widgets.controls import Align, to_image
from synct_gui.reports.device_marks import Mark
from synct_gui.reports.styles import BLUE, GREEN, ORANGE

_MOST_PIXELS_MOVING, _MOST_PIXELS = 220 * 220, 800 * 800
_SHARP_AFTER_MS = 250
_SOLID, _DOTTED = Qt.PenStyle.SolidLine, Qt.PenStyle.DotLine


class SliceView(QWidget):
    pointed = Signal(object)
    hovered = Signal(object)
    targeted = Signal(object)
    scrolled = Signal(object)
    """A step in millimetres."""
    windowed = Signal(float, float)

    def __init__(self, plane: Plane, draw: Callable[[Grid], np.ndarray]) -> None:
        super().__init__()
        self.plane, self._draw = plane, draw
        self.title, self.warning = plane.name, ""
        self.centre_mm: np.ndarray = np.zeros(3)
        self.span_mm = 220.0
        self.aspect = 1.0
        """The width that must be seen, over `span_mm`, which is the height."""
        self.is_adjusted = False
        """Whether the user has zoomed or panned."""
        self.marks: Callable[[Plane, np.ndarray], list[Mark]] = lambda _plane, _through_mm: []
        self.ruler_mm: tuple[np.ndarray, np.ndarray] | None = None
        self.crosshair_mm: np.ndarray | None = None
        self.target_mm: np.ndarray | None = None
        self._drawn: tuple[Grid, QImage] | None = None
        self._last = QPointF()
        self._sharpening = QTimer(self, singleShot=True, interval=_SHARP_AFTER_MS)
        self._sharpening.timeout.connect(self._sharpen)
        self.setMinimumSize(90, 70)
        self.setMouseTracking(True)
        self.setFocusPolicy(Qt.FocusPolicy.ClickFocus)

    def invalidate(self) -> None:
        self._drawn = None
        self.update()

    def show_through(self, point_mm: np.ndarray) -> None:
        """Put the crosshair there, and go to its slice without panning."""
        normal = self.plane.normal
        self.crosshair_mm, self.centre_mm = point_mm, self.centre_mm + normal * ((point_mm - self.centre_mm) @ normal)
        self.update()

    @property
    def _mm_per_point(self) -> float:
        return self.span_mm / min(self.width() / self.aspect, self.height())

    def world_at(self, position: QPointF) -> np.ndarray:
        offset = (position - QRectF(self.rect()).center()) * self._mm_per_point
        return self.centre_mm + np.multiply(self.plane.right, offset.x()) - np.multiply(self.plane.up, offset.y())

    def position_of(self, point_mm: np.ndarray) -> QPointF:
        offset = (point_mm - self.centre_mm) / self._mm_per_point
        return QRectF(self.rect()).center() + QPointF(offset @ self.plane.right, -(offset @ self.plane.up))

    def _pixels(self, most: int) -> Grid:
        density = min(self.devicePixelRatioF(), (most / (self.width() * self.height())) ** 0.5)
        return self.plane.pixels(
            self.centre_mm, self._mm_per_point / density, round(self.width() * density), round(self.height() * density)
        )

    def _image(self) -> QImage:
        """A large view is drawn coarsely while it changes, and finely once it rests."""
        pixels = self._pixels(_MOST_PIXELS_MOVING)
        if not (self._drawn and self._drawn[0].matches(pixels)):
            self._drawn = pixels, to_image(self._draw(pixels))
            if self._pixels(_MOST_PIXELS).size > 1.3 * pixels.size:
                self._sharpening.start()
        return self._drawn[1]

    def _sharpen(self) -> None:
        if self._drawn and self._drawn[0].matches(self._pixels(_MOST_PIXELS_MOVING)):
            self._drawn = self._drawn[0], to_image(self._draw(self._pixels(_MOST_PIXELS)))
            self.update()

    @property
    def ruler_length_mm(self) -> float | None:
        return self.ruler_mm and float(np.linalg.norm(self.ruler_mm[1] - self.ruler_mm[0]))

    def _paint_marks(self, painter: QPainter) -> None:
        to_screen = np.transpose([self.plane.right, np.negative(self.plane.up)]) / self._mm_per_point
        middle = QRectF(self.rect()).center()
        for mark in self.marks(self.plane, self.centre_mm):
            painter.setPen(QPen(QColor(mark.colour), 1.2, _SOLID if mark.in_plane else _DOTTED))
            offsets = (mark.points_mm - self.centre_mm) @ to_screen
            painter.drawPolyline([middle + QPointF(x, y) for x, y in offsets.tolist()])
        if self.target_mm is not None:
            off_plane = abs((self.target_mm - self.centre_mm) @ self.plane.normal) > 1
            painter.setPen(QPen(QColor(GREEN).lighter(130), 1.5, _DOTTED if off_plane else _SOLID))
            at = self.position_of(self.target_mm)
            for direction in (QPointF(1, 1), QPointF(-1, 1), QPointF(1, -1), QPointF(-1, -1)):
                painter.drawLine(at + direction * 4, at + direction * 8)
        if self.ruler_mm:
            start, end = map(self.position_of, self.ruler_mm)
            for shift, colour in ((QPointF(1, 1), "black"), (QPointF(), "white")):
                painter.setPen(QPen(QColor(colour), 1.5))
                painter.drawLine(start + shift, end + shift)
                painter.drawText(end + QPointF(6, -6) + shift, f"{self.ruler_length_mm:.1f} mm")

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
            painter.drawImage(self.rect(), self._image())
            if self.crosshair_mm is not None:
                at, colour = self.position_of(self.crosshair_mm), QColor(BLUE)
                colour.setAlpha(110)
                painter.setPen(colour)
                for direction in (QPointF(1, 0), QPointF(-1, 0), QPointF(0, 1), QPointF(0, -1)):
                    painter.drawLine(at + direction * 14, at + direction * 4000)
            self._paint_marks(painter)
            sides = (
                Align.AlignLeft | Align.AlignVCenter,
                Align.AlignRight | Align.AlignVCenter,
                Align.AlignTop | Align.AlignHCenter,
                Align.AlignBottom | Align.AlignHCenter,
            )
            labels = self.plane.labels[:3] if self.warning else self.plane.labels  # the warning takes the bottom edge
            for text, align in zip(labels, sides, strict=False):
                self._text(painter, text, align)
            roomy = self.width() > 9 * self.fontMetrics().height()
            if roomy or not self.plane.labels:
                self._text(painter, self.title, Align.AlignLeft | Align.AlignTop)
            self._text(painter, self.warning, Align.AlignLeft | Align.AlignBottom, ORANGE)
            if not roomy:
                return
            bar_mm = 10 ** np.floor(np.log10(self.span_mm / 3))
            end = QPointF(self.width() - 5, self.height() - self.fontMetrics().height() - 4)
            painter.setPen(QPen(QColor("white"), 2))
            painter.drawLine(end, end - QPointF(bar_mm / self._mm_per_point, 0))
            self._text(painter, f"{bar_mm:g} mm", Align.AlignRight | Align.AlignBottom)

    def _text(self, painter: QPainter, text: str, align: Qt.AlignmentFlag, colour: str = "#e3e8ee") -> None:
        frame = QRectF(self.rect()).adjusted(4, 2, -4, -2)
        for shift, pen in ((1, "black"), (0, colour)):
            painter.setPen(QColor(pen))
            painter.drawText(frame.translated(shift, shift), align, text)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._last = event.position()
        if event.button() == Qt.MouseButton.LeftButton:
            is_measuring = event.modifiers() & Qt.KeyboardModifier.ShiftModifier
            self.ruler_mm = (self.world_at(self._last),) * 2 if is_measuring else None
            self.update()
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        point, moved = self.world_at(event.position()), event.position() - self._last
        if event.buttons() & Qt.MouseButton.LeftButton and self.ruler_mm:
            self.ruler_mm = self.ruler_mm[0], point
            self.update()
        elif event.buttons() & Qt.MouseButton.LeftButton:
            self.pointed.emit(point)
        elif event.buttons() & Qt.MouseButton.RightButton:
            self.windowed.emit(moved.x(), moved.y())
        elif event.buttons() & Qt.MouseButton.MiddleButton:
            self.centre_mm = self.centre_mm - (point - self.world_at(self._last))
            self.is_adjusted = True
            self.update()
        self._last = event.position()
        self.hovered.emit(point)

    def mouseDoubleClickEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.MouseButton.LeftButton:
            self.targeted.emit(self.world_at(event.position()))

    def wheelEvent(self, event: QWheelEvent) -> None:
        notches = event.angleDelta().y() / 120
        if event.modifiers() & Qt.KeyboardModifier.ControlModifier:
            held, self.is_adjusted = self.world_at(event.position()), True
            self.span_mm = float(np.clip(self.span_mm * 0.8**notches, 6, 800))
            self.centre_mm = self.centre_mm + held - self.world_at(event.position())
            self.update()
        else:
            self.scrolled.emit(self.plane.normal * notches * min(1.0, self.span_mm / 80))
