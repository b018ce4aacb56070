"""Move and tilt the transducer with the mouse and the keyboard."""

from dataclasses import dataclass

import numpy as np
from PySide6.QtCore import QEvent, QObject, QPointF, Qt
from PySide6.QtGui import QKeyEvent, QMouseEvent

from synct_gui.core import transforms
from synct_gui.gui.state.workspace import Workspace
from synct_gui.gui.views.scene import SkullScene, tilt_handle_mm
from synct_gui.gui.views.viewport import Viewport
from synct_gui.placement.seating import contact_of, scalp_under
from synct_gui.transducers.pose import Pose

_GRAB_PIXELS = 14
_CLICK_PIXELS = 4
_SAME_SIDE_MM = 40.0
_Modifier = Qt.KeyboardModifier
_NUDGES = {
    Qt.Key.Key_Left: (-1, 0, 0),
    Qt.Key.Key_Right: (1, 0, 0),
    Qt.Key.Key_Down: (0, -1, 0),
    Qt.Key.Key_Up: (0, 1, 0),
    Qt.Key.Key_PageDown: (0, 0, -1),
    Qt.Key.Key_PageUp: (0, 0, 1),
}


@dataclass(frozen=True, eq=False)
class _Drag:
    tilting: bool
    pose: Pose
    held_mm: np.ndarray
    start: QPointF
    mm_per_pixel: np.ndarray
    """(3, 2): how the held point moves, square to the camera, as the mouse does."""


class Posing(QObject):
    """Install it on the 3D view for the mouse, and on any view for the keys."""

    def __init__(self, workspace: Workspace, viewport: Viewport) -> None:
        super().__init__(viewport)
        self._workspace, self._viewport = workspace, viewport
        self._drag: _Drag | None = None
        self._sliding: object | None = None
        """Stands for one drag of the device over the scalp."""
        self._pressed, self._held_offset = QPointF(), QPointF()

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            self._nudge(event)
            return event.key() != Qt.Key.Key_Tab  # VTK's own keys would quit, or turn on stereo
        if not (isinstance(event, QMouseEvent) and watched is self._viewport.plotter and self._workspace.is_open):
            return False
        left = event.button() == Qt.MouseButton.LeftButton
        if event.type() == QEvent.Type.MouseButtonPress and left:
            self._pressed, self._drag = event.position(), self._grab(event)
            self._sliding = object() if not self._drag and self._is_on_housing(event.position()) else None
            if self._sliding:
                self._held_offset = self._offset_to_entry(event.position())
        elif event.type() == QEvent.Type.MouseButtonRelease and left:
            dragged, self._drag, self._sliding = self._drag or self._sliding, None, None
            is_still = (event.position() - self._pressed).manhattanLength() < _CLICK_PIXELS
            if is_still and (
                not dragged or not self._workspace.plan.transducer.is_dome
            ):  # the target's ring lies over the scalp
                self._click(event.position())
            return dragged is not None
        elif event.type() == QEvent.Type.MouseMove and self._drag:
            self._move(self._drag, event.position())
        elif event.type() == QEvent.Type.MouseMove and self._sliding:
            self._place(event.position() + self._held_offset, self._sliding)
        elif event.type() == QEvent.Type.MouseMove and not event.buttons():
            can_grab = self._grab(event) or self._is_on_housing(event.position())
            self._viewport.plotter.setCursor(Qt.CursorShape.OpenHandCursor if can_grab else Qt.CursorShape.ArrowCursor)
        return bool(self._drag or self._sliding)

    def _is_on_housing(self, position: QPointF) -> bool:
        """And not hidden behind the head."""
        placement = self._workspace.plan.placement
        if placement.transducer.is_dome:
            return False
        eye_mm, direction = self._viewport.line_of_sight(position)
        device, outline = placement.transducer, placement.transducer.outline
        reach_mm = outline.diameter_mm + outline.height_mm
        distances_mm = (placement.exit_mm - eye_mm) @ direction + np.arange(-reach_mm, reach_mm)
        x, y, z = transforms.apply(
            np.linalg.inv(placement.pose.world_from_device), eye_mm + distances_mm[:, None] * direction
        ).T
        inside = (np.hypot(x, y) < outline.diameter_mm / 2) & (z > device.exit_plane_mm)
        inside &= z < device.exit_plane_mm + outline.height_mm
        if not inside.any():
            return False
        scalp_mm = scalp_under(self._workspace.case, eye_mm, direction)
        return scalp_mm is None or bool(distances_mm[inside][0] < (scalp_mm - eye_mm) @ direction)

    def _offset_to_entry(self, position: QPointF) -> QPointF:
        """So that a housing held off its middle does not jump."""
        entry_mm = contact_of(self._workspace.case, self._workspace.plan.placement).entry_mm
        return QPointF(*self._viewport.project(entry_mm, self._viewport.scene_at(position))[0, :2]) - position

    def _place(self, position: QPointF, gesture: object = None) -> bool:
        """Whether the scalp is there."""
        entry_mm = scalp_under(self._workspace.case, *self._viewport.line_of_sight(position))
        if entry_mm is not None:
            self._workspace.place_on_scalp(entry_mm, gesture)
        return entry_mm is not None

    def _distances(self, points_mm: np.ndarray, position: QPointF, scene: SkullScene) -> np.ndarray:
        return np.linalg.norm(self._viewport.project(points_mm, scene)[:, :2] - position.toTuple(), axis=1)

    def _grab(self, event: QMouseEvent) -> _Drag | None:
        """By a handle; or anywhere, with Shift to move and Ctrl to tilt."""
        placement, scene = self._workspace.plan.placement, self._viewport.scene_at(event.position())
        handles = np.array([placement.pose.target_mm, tilt_handle_mm(placement)])
        distances = self._distances(handles, event.position(), scene)
        if event.modifiers() & (_Modifier.ShiftModifier | _Modifier.ControlModifier):
            tilting = bool(event.modifiers() & _Modifier.ControlModifier)
        elif distances.min() < _GRAB_PIXELS:
            tilting = bool(distances.argmin())
        else:
            return None
        camera, held = scene.renderer.camera, handles[int(tilting)]
        right = transforms.unit(np.cross(camera.direction, camera.up))
        square = np.array([right, np.cross(right, camera.direction)])
        at, *stepped = self._viewport.project(np.vstack([held, held + square]), scene)[:, :2]
        return _Drag(
            tilting,
            placement.pose,
            held,
            event.position(),
            square.T @ np.linalg.inv(np.transpose(np.array(stepped) - at)),
        )

    def _move(self, drag: _Drag, position: QPointF) -> None:
        held = drag.held_mm + drag.mm_per_pixel @ (position - drag.start).toTuple()
        if drag.tilting:
            self._workspace.edit_part(
                "Tilt the transducer",
                "pose",
                drag,
                tilt_deg=tuple(np.round(drag.pose.through(held).tilt_deg, 1).tolist()),
            )
        else:
            self._workspace.edit_part("Move the target", "pose", drag, target_mm=transforms.as_point(held.round(1)))

    def _click(self, position: QPointF) -> None:
        """On the painted scalp, the nearest placement; on the bare scalp, that place; else an element."""
        if placements := self._viewport.placements:
            seen = self._viewport.project(placements.entry_mm, self._viewport.scene_at(position))
            distances = np.linalg.norm(seen[:, :2] - position.toTuple(), axis=1)
            if len(under := np.flatnonzero(distances < _GRAB_PIXELS)):
                front_mm = placements.entry_mm[under[seen[under, 2].argmin()]]
                under = under[np.linalg.norm(placements.entry_mm[under] - front_mm, axis=1) < _SAME_SIDE_MM]
                self._workspace.take_placement(int(under[distances[under].argmin()]))
                return
        if self._workspace.plan.transducer.is_dome or self._is_on_housing(position) or not self._place(position):
            self._workspace.select(self._ray_at(position))

    def _ray_at(self, position: QPointF) -> int | None:
        """Of the elements that are drawn, the nearest to the mouse."""
        rays, scene = self._workspace.plan.placement.rays, self._viewport.scene_at(position)
        distances = self._distances(rays.origin_mm, position, scene)
        if scene.elements.prop.culling == "back":
            distances[
                np.sum((rays.end_mm - rays.origin_mm) * (scene.renderer.camera.position - rays.origin_mm), axis=1) < 0
            ] = np.inf
        return int(distances.argmin()) if distances.min() < _GRAB_PIXELS / 2 else None

    def _nudge(self, event: QKeyEvent) -> None:
        """A millimetre or, with Ctrl, a degree; a tenth of that with Shift."""
        if event.key() not in _NUDGES or not self._workspace.is_open:
            return
        step = np.multiply(_NUDGES[Qt.Key(event.key())], 0.1 if event.modifiers() & _Modifier.ShiftModifier else 1.0)
        pose = self._workspace.plan.pose
        if event.modifiers() & _Modifier.ControlModifier:
            self._workspace.edit_part(
                "Tilt the transducer",
                "pose",
                tilt_deg=tuple(np.add(pose.tilt_deg, (-step[1], step[0])).round(6).tolist()),
            )
        else:
            self._workspace.edit_part(
                "Move the target", "pose", target_mm=transforms.as_point((step + pose.target_mm).round(6))
            )
