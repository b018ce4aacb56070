"""The 3D view: the two skulls side by side with one camera, or overlaid."""

import numpy as np
from PySide6.QtCore import QEvent, QPointF, QTimer
from PySide6.QtWidgets import QVBoxLayout, QWidget
from pyvistaqt import QtInteractor
from vtkmodules.vtkCommonDataModel import vtkPlane

from synct_gui.core import transforms
from synct_gui.core.planes import AXIAL, CORONAL, SAGITTAL
from synct_gui.gui.state.display import Display
from synct_gui.gui.state.jobs import Worker
from synct_gui.gui.state.workspace import Workspace
from synct_gui.gui.views.scene import BONE, SkullScene
from synct_gui.gui.views.skull_meshes import COLOURINGS, SkullMeshes, scalp_surface
from synct_gui.gui.widgets.controls import Legend
from synct_gui.imaging.surfaces import VTK_TURN, Surface, iso_surface
from synct_gui.plan.case import RCT, SCT, SKULL_NAMES, Case, Skull
from synct_gui.plan.results import FieldResult, PlacementResult
from synct_gui.reports import styles
from synct_gui.reports.scalp_map import ScalpMap
from synct_gui.reports.styles import ray_colours

_KEPT_SIDES = {"axial": -AXIAL.normal, "coronal": CORONAL.normal, "sagittal": SAGITTAL.normal}
_VIEW_DIRECTION = np.array([-0.62, 0.76, 0.16])


class Viewport(QWidget):
    def __init__(self, workspace: Workspace, display: Display) -> None:
        super().__init__()
        self._workspace, self._display = workspace, display
        self.plotter = QtInteractor(self, shape=(1, 2), border=False, multi_samples=0, auto_update=False)
        render_window = self.plotter.ren_win
        assert render_window is not None
        render_window.AddObserver("StartEvent", lambda *_: VTK_TURN.acquire())
        render_window.AddObserver("EndEvent", lambda *_: VTK_TURN.release())
        self.plotter.setAcceptDrops(False)
        self.plotter.link_views()
        self.plotter.enable_terrain_style(mouse_wheel_zooms=True, shift_pans=False)
        self.scenes = {
            kind: SkullScene(renderer, self.devicePixelRatioF())
            for kind, renderer in zip((RCT, SCT), self.plotter.renderers, strict=True)
        }
        for scene in self.scenes.values():
            scene.renderer.AddObserver("StartEvent", lambda *_, scene=scene: scene.compass.follow(scene.renderer))
        self._legend = Legend()
        self._legend.hide()
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(0)
        layout.addWidget(self.plotter, 1)
        layout.addWidget(self._legend)
        self.setMinimumSize(300, 180)

        self._meshes, self._meshing = SkullMeshes(), Worker(self, drops_cancelled=True)
        self._meshed: tuple[Case, float] | None = None
        self._scalp_meshing = Worker(self)
        self._scalp_of: Skull | None = None
        self._framed_dome = True
        self._field: FieldResult | None = None
        self.placements: PlacementResult | None = None
        self._render = QTimer(self, singleShot=True, interval=15)
        self._render.timeout.connect(self._render_now)
        workspace.opened.connect(self.reset_camera)
        workspace.case_changed.connect(self._show_case)
        workspace.plan_changed.connect(self._show_plan)
        workspace.results_changed.connect(self._show_plan)
        workspace.rays_changed.connect(self._show_rays)
        workspace.selection_changed.connect(self._show_rays)
        workspace.live.changed.connect(
            lambda: self._show_rays() if display.options.metric in styles.WAVE_STYLES else None
        )
        workspace.placements_changed.connect(self._show_placements)
        display.changed.connect(self._on_display)

    def _redraw(self) -> None:
        """Many changes, one frame."""
        if not self._render.isActive():
            self._render.start()

    def _render_now(self) -> None:
        corners = self._workspace.plan.pose.target_mm + np.array([[-1], [1]]) * (
            250 + self._workspace.plan.transducer.focal_length_mm
        )
        self.scenes[RCT].renderer.ResetCameraClippingRange(*corners.T.ravel())
        self.plotter.render()

    def shut(self) -> None:
        self._render.stop()
        self.plotter.close()

    def reset_camera(self) -> None:
        plan, camera = self._workspace.plan, self.scenes[RCT].renderer.camera
        centre = (self._workspace.case.reference.anatomy.cavity_centre_mm + plan.pose.target_mm) / 2 + np.array(
            [0, 0, 18 if plan.transducer.is_dome else 0]
        )
        width = self.plotter.width() / len(self.visible_scenes())
        reach_mm = (178 if plan.transducer.is_dome else 135) * max(1.0, 0.95 * self.plotter.height() / width)
        direction = _VIEW_DIRECTION
        if not self._workspace.case.is_head:  # from the front, and from the target's side
            reach_mm, direction = 1.2 * reach_mm, transforms.unit((np.sign(plan.pose.target_mm[0] - centre[0]), 3, 0.5))
        self._framed_dome = plan.transducer.is_dome
        camera.view_angle, camera.focal_point, camera.up = 20, centre, (0, 0, 1)
        camera.position = centre + direction * reach_mm / np.tan(np.radians(10))
        self._redraw()

    def visible_scenes(self) -> list[SkullScene]:
        kinds = list(self._workspace.case.skulls)
        return [self.scenes[kind] for kind in (kinds[:1] if self._display.options.overlaid else kinds)]

    def project(self, points_mm: np.ndarray, scene: SkullScene) -> np.ndarray:
        """To the widget's x and y, and a depth."""
        left, _, right, _ = scene.renderer.GetViewport()
        width, height = self.plotter.width() * (right - left), self.plotter.height()
        matrix = scene.renderer.camera.GetCompositeProjectionTransformMatrix(width / height, 0, 1)
        clip = (
            np.column_stack([np.atleast_2d(points_mm), np.ones(len(np.atleast_2d(points_mm)))])
            @ np.reshape([matrix.GetElement(r, c) for r in range(4) for c in range(4)], (4, 4)).T
        )
        x, y, depth = (clip[:, :3] / clip[:, 3:]).T
        return np.stack([self.plotter.width() * left + (x + 1) / 2 * width, (1 - y) / 2 * height, depth], axis=1)

    def scene_at(self, position: QPointF) -> SkullScene:
        scenes = self.visible_scenes()
        return scenes[int(np.clip(position.x() / self.plotter.width() * len(scenes), 0, len(scenes) - 1))]

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.Type.PaletteChange and self._workspace.is_open:
            self._arrange()

    def _on_display(self, names: frozenset[str]) -> None:
        if not self._workspace.is_open:
            return
        if names & {"threshold_hu", "skull_colour"}:
            self._mesh()
        if names & {"overlaid", "opacity_percent"}:
            self._arrange()
        if "clip" in names or ("crosshair_mm" in names and self._display.options.clip != "none"):
            self._clip()
        if names & {"metric", "show_rays", "show_near_elements", "show_scalp"}:
            self._show_plan()
            self._show_rays()

    def _show_case(self) -> None:
        lesion = self._workspace.case.lesion_in_world
        surface = iso_surface(lesion, 0.5, 1.5, outside=0) if lesion else None
        for scene in self.scenes.values():
            scene.skull.visibility = False
            scene.show_lesion(surface)
        self._arrange()
        self._mesh()

    def _mesh(self, fine: bool = False) -> None:
        """A rough surface at once, and then a fine one."""
        case, options = self._workspace.case, self._display.options
        fine = fine or self._meshed == (case, options.threshold_hu)

        def show(built: dict[str, tuple[Surface, np.ndarray | None]]) -> None:
            for kind, (surface, colours) in built.items():
                self.scenes[kind].show_skull(surface, colours)
                self.scenes[kind].skull.visibility = True
            self.scenes[RCT].show_metal(case.metal_mm)
            self._legend.setVisible(options.skull_colour in COLOURINGS)
            if style := COLOURINGS.get(options.skull_colour):
                self._legend.show_scale(f"Skull: {style.label}", style.colormap, style.limits)
            self._meshed = (case, options.threshold_hu) if fine else None
            self._redraw()
            if not fine:
                self._mesh(fine=True)

        self._meshing.cancel()
        self._meshing.request(
            lambda progress: self._meshes.build(case, options.threshold_hu, options.skull_colour, fine, progress), show
        )

    def _arrange(self) -> None:
        options, kinds, visible = self._display.options, list(self._workspace.case.skulls), self.visible_scenes()
        overlaid = len(visible) < len(kinds)
        for kind, scene in self.scenes.items():
            scene.renderer.SetDraw(scene in visible)
            scene.renderer.SetInteractive(scene in visible)
            if scene in visible:
                scene.renderer.SetViewport(
                    visible.index(scene) / len(visible), 0, (visible.index(scene) + 1) / len(visible), 1
                )
            scene.renderer.set_background(self.palette().base().color().name())
            scene.skull.prop.color = styles.SKULL_COLOURS[kind] if overlaid else BONE
            scene.skull.prop.opacity = options.opacity_percent / 100
            title = (
                "rCT (orange) and sCT (pink)"
                if overlaid
                else SKULL_NAMES[kind] + " (simulated)" * self._workspace.case.is_simulated
            )
            scene.show_title(title, self.palette().text().color().name())
        first = self.scenes[RCT].renderer
        (first.AddViewProp if overlaid else first.RemoveViewProp)(self.scenes[SCT].skull)
        self._redraw()

    def _clip(self) -> None:
        """Through the crosshair."""
        options = self._display.options
        for scene in self.scenes.values():
            scene.skull.mapper.RemoveAllClippingPlanes()
            if options.clip in _KEPT_SIDES:
                plane = vtkPlane()
                plane.SetOrigin(*options.crosshair_mm)
                plane.SetNormal(*_KEPT_SIDES[options.clip])
                scene.skull.mapper.AddClippingPlane(plane)
        self._redraw()

    def _show_plan(self) -> None:
        workspace = self._workspace
        if workspace.plan.transducer.is_dome != self._framed_dome:
            self.reset_camera()
        placement, result = workspace.plan.placement, workspace.current(FieldResult)
        for kind, scene in self.scenes.items():
            scene.show_placement(placement, self._display.options.show_near_elements)
            if result is not self._field:
                scene.show_focal_region(_focal_region(result, kind) if result and kind in result.skulls else None)
        self._field = result
        self._show_scalp()
        self._show_placements()

    def _show_scalp(self) -> None:
        case, device = self._workspace.case, self._workspace.plan.transducer
        wanted = self._display.options.show_scalp and case.is_head and not device.is_dome

        def show(surface: Surface) -> None:
            for scene in self.scenes.values():
                scene.show_scalp(surface)
            self._redraw()

        for scene in self.scenes.values():
            scene.scalp.visibility = wanted
        if wanted and self._scalp_of is not case.reference:
            self._scalp_of = case.reference
            self._scalp_meshing.request(lambda _: scalp_surface(case), show)

    def line_of_sight(self, position: QPointF) -> tuple[np.ndarray, np.ndarray]:
        """The camera's place, and the direction in which it sees this point of the widget."""
        scene = self.scene_at(position)
        camera = scene.renderer.camera
        right = transforms.unit(np.cross(camera.direction, camera.up))
        middle, square = np.array(camera.focal_point), np.array([right, np.cross(right, camera.direction)])
        at, *stepped = self.project(np.vstack([middle, middle + square]), scene)[:, :2]
        seen = middle + np.linalg.solve(np.transpose(np.array(stepped) - at), position.toTuple() - at) @ square
        return np.array(camera.position), transforms.unit(seen - camera.position)

    def _show_placements(self) -> None:
        """A dome's tilts would be a speck on the scalp."""
        result = self._workspace.current_placements
        result = None if result and result.plan.transducer.is_dome else result
        if result is not self.placements:
            self.placements = result
            chart = ScalpMap(result) if result else None
            for scene in self.scenes.values():
                scene.show_scalp_map(chart)
        self._redraw()

    def _show_rays(self) -> None:
        rays, selected, options = self._workspace.rays, self._workspace.selected_ray, self._display.options
        contact = rays and rays.contact
        for kind, scene in self.scenes.items():
            scene.show_cut(contact.where_mm if contact and contact.is_pressed else None)
            if rays and kind in rays.skulls:
                placement, metrics = rays.plan.placement, rays.skulls[kind]
                drawn = (metrics.active & options.show_rays) | (np.arange(len(metrics.active)) == selected)
                scene.show_rays(
                    placement, metrics, ray_colours(rays, kind, options.metric, self._workspace.live.result), drawn
                )
                scene.show_selection(None if selected is None else placement.rays.origin_mm[selected])
            else:
                scene.rays.visibility = False
                scene.show_selection(None)
        self._redraw()


def _focal_region(result: FieldResult, kind: str) -> Surface:
    field = result.skulls[kind]
    grid = field.amplitude_pa.grid
    box = grid.box_around(field.focus.peak_position_mm, np.array(field.focus.size_mm) / grid.spacing_mm + 2)
    return iso_surface(field.amplitude_pa.cropped(box), field.focus.peak / 2, grid.spacing_mm[0], outside=0)
