"""The map of placements: click to go there, and paint what the beam should avoid."""

import numpy as np
from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QCheckBox, QDialog, QVBoxLayout, QWidget

from synct_gui.core import transforms
from synct_gui.gui.state.workspace import Workspace
from synct_gui.gui.widgets.controls import Align, Legend, button, label, row, to_image
from synct_gui.placement.candidates import scalp_mm
from synct_gui.plan.case import SKULL_NAMES
from synct_gui.plan.targets import Ball
from synct_gui.reports import styles
from synct_gui.reports.scalp_map import ScalpMap

BRUSH_MM = 8.0
_PICTURE_PIXELS = 200


class MapView(QWidget):
    clicked = Signal(object)
    """A place on the map."""
    stroked = Signal(list)

    def __init__(self) -> None:
        super().__init__()
        self.chart: ScalpMap | None = None
        self.device_axis = np.array([0.0, 0.0, 1.0])
        self.is_painting = False
        self._image, self._stroke = QImage(), list[QPointF]()
        self.setMinimumSize(420, 380)

    def show_chart(self, chart: ScalpMap) -> None:
        self.chart, self._image = chart, to_image(chart.picture(_PICTURE_PIXELS))
        self.update()

    def _square(self) -> QRectF:
        text = self.fontMetrics()
        side = min(self.width() - 2 * text.horizontalAdvance("Right "), self.height() - 2 * text.height())
        return QRectF((self.width() - side) / 2, (self.height() - side) / 2, side, side)

    def position_of(self, place_deg: np.ndarray) -> QPointF:
        assert self.chart
        square = self._square()
        return square.center() + QPointF(place_deg[0], -place_deg[1]) * (square.width() / 2 / self.chart.reach_deg)

    def _place_at(self, position: QPointF) -> np.ndarray:
        assert self.chart
        square = self._square()
        return (
            np.multiply((position - square.center()).toTuple(), (1, -1)) * self.chart.reach_deg / (square.width() / 2)
        )

    def paintEvent(self, event: QPaintEvent) -> None:
        if not (chart := self.chart):
            return
        with QPainter(self) as painter:
            painter.setRenderHints(QPainter.RenderHint.Antialiasing | QPainter.RenderHint.SmoothPixmapTransform)
            painter.setOpacity(1 if self.isEnabled() else 0.3)
            painter.drawImage(self._square(), self._image)
            for text, align in zip(chart.sides, _SIDE_PLACES, strict=True):
                painter.drawText(self.rect(), align, text)
            painter.setPen(QPen(QColor(styles.METAL), 2))
            painter.drawEllipse(self.position_of(chart.places_deg[0]), 7, 7)
            painter.setPen(QPen(QColor("black"), 1.5))
            painter.setBrush(QColor("white"))
            painter.drawEllipse(self.position_of(chart.place_of(self.device_axis)), 4, 4)
            painter.setPen(QPen(QColor(styles.PINK), 12, c=Qt.PenCapStyle.RoundCap))
            painter.drawPoints(self._stroke)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.is_painting:
            self._stroke.append(event.position())
            self.update()
        elif self._square().contains(event.position()):
            self.clicked.emit(self._place_at(event.position()))

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        stroke, self._stroke = self._stroke, []
        if stroke:
            self.stroked.emit([self._place_at(position) for position in stroke])


_SIDE_PLACES = (
    Align.AlignLeft | Align.AlignVCenter,
    Align.AlignRight | Align.AlignVCenter,
    Align.AlignTop | Align.AlignHCenter,
    Align.AlignBottom | Align.AlignHCenter,
)


class PlacementDialog(QDialog):
    """It is on screen while the workspace has placements."""

    def __init__(self, parent: QWidget, workspace: Workspace) -> None:
        super().__init__(parent)
        self.setWindowTitle("Placements")
        self._workspace = workspace
        self.map, self.text, self._scale, self._reasons = MapView(), label(), Legend(), Legend()
        self.paint = QCheckBox("Paint what to avoid")
        self.paint.toggled.connect(lambda on: setattr(self.map, "is_painting", on))
        self.best = button("Take the best", lambda: workspace.take_placement(0), "primary")
        self.again = button("Rank again", workspace.rank_placements)
        self.clear = button("Clear the paint", lambda: self._set_paint("Clear the paint", ()))
        layout = QVBoxLayout(self)
        layout.addWidget(self.map, 1)
        layout.addWidget(self._scale)
        layout.addLayout(row(self.text, self._reasons))
        layout.addLayout(row(self.paint, self.clear))
        layout.addLayout(row(self.best, self.again))
        self.map.clicked.connect(self._go)
        self.map.stroked.connect(self._add_paint)
        self.finished.connect(lambda: workspace.show_placements(None))
        workspace.placements_changed.connect(self._show_result)
        workspace.plan_changed.connect(self._show_pose)

    def _show_result(self) -> None:
        if result := self._workspace.placements:
            self.map.show_chart(chart := ScalpMap(result))
            self._scale.show_scale(chart.label, styles.SCORE_COLOURS, tuple(np.round(chart.limits_kpa)))
            self._reasons.show_swatches([(f"Ruled out: {reason}", colour) for reason, colour in chart.swatches])
            self._show_pose()
        self.setVisible(bool(result))

    def _show_pose(self) -> None:
        workspace, chart = self._workspace, self.map.chart
        if not (chart and workspace.placements):
            return
        result, pose = workspace.current_placements, workspace.plan.pose
        for widget in (self.map, self.best):
            widget.setEnabled(bool(result))
        self.again.setEnabled(not result)
        self.clear.setEnabled(bool(workspace.plan.keep_out))
        self.paint.setVisible(not workspace.plan.transducer.is_dome)
        self.map.device_axis = pose.axis
        self.map.update()
        index = chart.placement_at(chart.place_of(pose.axis))
        if not result:
            self.text.setText("Out of date: rank again.")
        elif index is not None and result.pose(index) == pose:
            pressures = [
                f"{SKULL_NAMES[kind]} {pa[index] / 1e3:.0f} kPa" for kind, pa in result.target_pressure_pa.items()
            ]
            self.text.setText(
                f"Rank {index + 1} of {len(result.score_pa)}, with a score of {result.score_pa[index] / 1e3:.0f} kPa. "
                f"Placed exactly: {', '.join(pressures)}."
            )
        else:
            self.text.setText(f"{len(result.score_pa)} placements. The ring is the best. Click anywhere to go there.")

    def _go(self, place_deg: np.ndarray) -> None:
        if self.map.chart and (index := self.map.chart.placement_at(place_deg)) is not None:
            self._workspace.take_placement(index)

    def _add_paint(self, places_deg: list[np.ndarray]) -> None:
        assert self.map.chart
        target_mm, axes = np.array(self._workspace.plan.pose.target_mm), self.map.chart.axis_at(np.array(places_deg))
        points_mm = target_mm + axes * scalp_mm(self._workspace.case, target_mm, axes)[:, None]
        _, apart = np.unique(np.rint(points_mm / (BRUSH_MM / 2)), axis=0, return_index=True)
        balls = [Ball(centre_mm=transforms.as_point(point.round(1)), radius_mm=BRUSH_MM) for point in points_mm[apart]]
        self._set_paint("Paint what to avoid", (*self._workspace.plan.keep_out, *balls))

    def _set_paint(self, text: str, balls: tuple[Ball, ...]) -> None:
        """It is of the head, so every target gets it."""
        self._workspace.edit(
            text, lambda plans: plans.changed(plans=[plan.changed(keep_out=balls) for plan in plans.plans])
        )
        self._workspace.rank_placements()
