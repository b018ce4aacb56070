"""Small parts that the docks share. Controls report only what the user did, never what `show` set."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import qtawesome
from matplotlib import colormaps
from PySide6.QtCore import QEvent, QObject, QRectF, QSignalBlocker, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPaintEvent, QResizeEvent, QWheelEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QDoubleSpinBox,
    QFormLayout,
    QGroupBox,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QSizePolicy,
    QToolButton,
    QWidget,
)

from synct_gui.options.declaring import Option
from synct_gui.reports.styles import GREY

Align = Qt.AlignmentFlag


def label(text: str = "", style: str = "") -> QLabel:
    """Always plain text: it may hold a file's or a target's name."""
    widget = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=True)
    widget.setObjectName(style)
    return widget


def button(text: str, on_click: Callable[[], Any], style: str = "", tip: str = "") -> QPushButton:
    widget = QPushButton(text)
    widget.setObjectName(style)
    widget.setToolTip(tip)
    widget.setMinimumWidth(24)
    widget.clicked.connect(lambda: on_click())
    return widget


def row(*widgets: QWidget) -> QHBoxLayout:
    layout = QHBoxLayout()
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget, 1)
    return layout


def section(title: str, parent: QBoxLayout) -> QFormLayout:
    box = QGroupBox(title)
    form = QFormLayout(box)
    form.setContentsMargins(0, 6, 0, 0)
    form.setSpacing(4)
    form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    parent.addWidget(box)
    return form


class Number(QDoubleSpinBox):
    def __init__(
        self,
        low: float,
        high: float,
        on_edit: Callable[[float], None],
        suffix: str = "",
        step: float = 1.0,
        decimals: int = 1,
    ) -> None:
        super().__init__(decimals=decimals, minimum=low, maximum=high, singleStep=step, suffix=suffix)
        self.setKeyboardTracking(False)
        self.setFocusPolicy(Qt.FocusPolicy.StrongFocus)
        self.setMinimumWidth(56)
        self.valueChanged.connect(on_edit)

    @classmethod
    def of(cls, option: Option, on_edit: Callable[[float], None], step: float = 1.0, decimals: int = 1) -> Self:
        """With the option's limits, unit and help."""
        low, high = option.span
        low = 10.0**-decimals if option.positive else low
        number = cls(low, high, on_edit, f" {option.unit}".rstrip(), step, decimals)
        number.setToolTip(option.help)
        return number

    def show_value(self, value: float) -> None:
        with QSignalBlocker(self):
            self.setValue(value)

    def wheelEvent(self, event: QWheelEvent) -> None:
        """Scrolling the panel must not move the target."""
        super().wheelEvent(event) if self.hasFocus() else event.ignore()


class Choice(QComboBox):
    def __init__(self, options: Mapping[Any, str], on_choose: Callable[[Any], None]) -> None:
        super().__init__()
        self._keys: list[Any] = []
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        self.setMinimumContentsLength(6)
        self.offer(options)
        self.activated.connect(lambda index: on_choose(self._keys[index]))

    def offer(self, options: Mapping[Any, str]) -> None:
        if list(options.items()) != [(key, self.itemText(n)) for n, key in enumerate(self._keys)]:
            self._keys = list(options)
            self.clear()
            self.addItems(list(options.values()))

    def show_value(self, key: Any) -> None:
        self.setCurrentIndex(self._keys.index(key) if key in self._keys else -1)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()


class CornerButton(QToolButton):
    """Stays in the top right corner of a view, and maximises or restores it."""

    def __init__(self, view: QWidget, on_click: Callable[[], None]) -> None:
        super().__init__(view, autoRaise=True)
        self.setFixedSize(22, 22)
        self.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        self.clicked.connect(lambda: on_click())
        self.show_maximised(False)
        view.installEventFilter(self)

    def show_maximised(self, maximised: bool) -> None:
        self.setIcon(qtawesome.icon("mdi6.arrow-collapse" if maximised else "mdi6.arrow-expand", color=GREY))
        self.setToolTip("Restore the views" if maximised else "Maximise this view")

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QResizeEvent):
            self.move(event.size().width() - self.width(), 0)
            self.raise_()
        return False


def to_image(pixels: np.ndarray) -> QImage:
    """From RGB or RGBA bytes of shape (rows, columns, channels)."""
    pixels = np.ascontiguousarray(pixels, np.uint8)
    kind = QImage.Format.Format_RGBA8888 if pixels.shape[2] == 4 else QImage.Format.Format_RGB888
    return QImage(pixels.data, pixels.shape[1], pixels.shape[0], pixels.strides[0], kind).copy()


class Legend(QWidget):
    """A colour bar, or a list of colours."""

    def __init__(self) -> None:
        super().__init__()
        self.title = ""
        self._scale: tuple[str, tuple[float, float]] | None = None
        self._swatches: Sequence[tuple[str, str]] = ()
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)

    def show_scale(self, title: str, colormap: str, limits: tuple[float, float]) -> None:
        self.title, self._scale, self._swatches = title, (colormap, limits), ()
        self.setFixedHeight(self.fontMetrics().height() + 12)
        self.update()

    def show_swatches(self, swatches: Sequence[tuple[str, str]]) -> None:
        self.title, self._scale, self._swatches = "", None, swatches
        self.setFixedHeight(self.fontMetrics().height() * len(swatches))
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        line = self.fontMetrics().height()
        with QPainter(self) as painter:
            if self._scale:
                colormap, (low, high) = self._scale
                painter.drawImage(
                    QRectF(0, 2, self.width(), 8),
                    to_image(colormaps[colormap](np.linspace(0, 1, 128)[None], bytes=True)),
                )
                ends = f"{low:.4g}", f"{high:.4g}"
                room = self.width() - 2 * max(map(self.fontMetrics().horizontalAdvance, ends)) - 8
                title = self.fontMetrics().elidedText(self.title, Qt.TextElideMode.ElideMiddle, room)
                for text, align in (
                    (ends[0], Align.AlignLeft),
                    (title, Align.AlignHCenter),
                    (ends[1], Align.AlignRight),
                ):
                    painter.drawText(QRectF(0, 11, self.width(), line), align, text)
            for index, (text, colour) in enumerate(self._swatches):
                painter.fillRect(QRectF(0, index * line + line / 2 - 5, 10, 10), QColor(colour))
                painter.drawText(QRectF(16, index * line, self.width(), line), Align.AlignLeft, text)
