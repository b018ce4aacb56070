"""The 3D actors of one skull with its transducer. They are updated in place, which keeps dragging smooth."""

from typing import Any

import numpy as np
import pyvista as pv
from matplotlib.colors import to_rgb
from vtkmodules.vtkFiltersSources import vtkDiskSource
from vtkmodules.vtkRenderingCore import vtkActor2D, vtkPolyDataMapper2D, vtkTextActor

from synct_gui.imaging.surfaces import Surface
from synct_gui.rays.metrics import RayMetrics
from synct_gui.reports import styles
from synct_gui.reports.device_marks import SIDES, housing_and_pad_mm
from synct_gui.reports.scalp_map import ScalpMap
from synct_gui.transducers.pose import Placement
from synct_gui.transducers.transducer import Transducer

BONE = "#eee3cc"
_DISC_SIDES = 10
_STALK_MM = 16.0


def tilt_handle_mm(placement: Placement) -> np.ndarray:
    return placement.pose.geometric_focus_mm + placement.pose.axis * _handle_height_mm(placement.transducer)


def _handle_height_mm(device: Transducer) -> float:
    return _STALK_MM + (device.exit_plane_mm + device.housing.height_mm if device.housing else device.focal_length_mm)


def _actor(**properties: Any) -> pv.Actor:
    actor = pv.Actor(pv.DataSetMapper(pv.PolyData()))
    for name, value in properties.items():
        setattr(actor.prop, name, value)
    return actor


def _show(actor: pv.Actor, mesh: pv.PolyData, colours: np.ndarray | None = None, on_cells: bool = False) -> None:
    mapper = actor.mapper
    if colours is not None:
        (mesh.cell_data if on_cells else mesh.point_data).set_scalars(colours, "colour")
    mapper.dataset = mesh
    mapper.SetColorModeToDirectScalars()
    mapper.SetScalarModeToUseCellData() if on_cells else mapper.SetScalarModeToUsePointData()
    mapper.SetScalarVisibility(colours is not None)


def _polydata(surface: Surface) -> pv.PolyData:
    if not len(surface.triangles):
        return pv.PolyData()
    mesh = pv.PolyData.from_regular_faces(surface.points_mm, surface.triangles)
    mesh.point_data.active_normals = surface.normals.astype(np.float32)
    return mesh


def _ring(colour: str, inner: float, outer: float) -> vtkActor2D:
    """Of a fixed size on the screen, and in front of everything."""
    disc, mapper, actor = vtkDiskSource(), vtkPolyDataMapper2D(), vtkActor2D()
    disc.SetInnerRadius(inner)
    disc.SetOuterRadius(outer)
    disc.SetCircumferentialResolution(24)
    mapper.SetInputConnection(disc.GetOutputPort())
    actor.SetMapper(mapper)
    actor.GetProperty().SetColor(to_rgb(colour))
    actor.GetPositionCoordinate().SetCoordinateSystemToWorld()
    return actor


def _discs(transducer: Transducer) -> pv.PolyData:
    """One for each ray, in the device's frame, facing the focus."""
    rays, elements = transducer.rays, transducer.elements
    radius = (
        elements.radii_mm[0, 1] if transducer.is_array else 0.9 * np.sqrt(elements.area_mm2.sum() / len(rays) / np.pi)
    )
    patches = rays.as_discs(radius)
    points = patches.rims(_DISC_SIDES).reshape(-1, 3)
    faces: np.ndarray = np.arange(len(points)).reshape(-1, _DISC_SIDES)
    return pv.PolyData.from_regular_faces(points, faces)


def _solids(placement: Placement) -> tuple[pv.PolyData, np.ndarray]:
    """The housing and the pad, and the colour of each face."""
    solids, colours = [], []
    for rims_mm, colour in zip(housing_and_pad_mm(placement), (styles.GREY, styles.PAD), strict=False):
        radius_mm, height_mm = rims_mm[0, 0, 0], np.ptp(rims_mm[..., 2])
        middle_mm = rims_mm.mean(axis=(0, 1))
        solids.append(
            pv.Cylinder(center=middle_mm, direction=(0, 0, 1), radius=radius_mm, height=height_mm, resolution=SIDES)
        )
        colours.append(np.tile(255 * np.array(to_rgb(colour)), (solids[-1].n_cells, 1)))
    return solids[0].append_polydata(*solids[1:]), np.vstack(colours).astype(np.uint8)


class Compass:
    """Which way right, anterior and superior lie, in a corner of the view."""

    _MIDDLE_PX, _ARM_PX = 38, 20

    def __init__(self, renderer: pv.Renderer, pixel_ratio: float) -> None:
        self._scale, self._letters = pixel_ratio, []
        self._arms = pv.PolyData(np.zeros((4, 3)), lines=[2, 3, 0, 2, 3, 1, 2, 3, 2])
        mapper, arms = vtkPolyDataMapper2D(), vtkActor2D()
        mapper.SetInputData(self._arms)
        arms.SetMapper(mapper)
        arms.GetProperty().SetColor(to_rgb(styles.GREY))
        renderer.AddViewProp(arms)
        for letter, colour in zip("RAS", (styles.RED, styles.GREEN, styles.BLUE), strict=True):
            self._letters.append(actor := vtkTextActor())
            actor.SetInput(letter)
            font = actor.GetTextProperty()
            font.SetColor(to_rgb(colour))
            font.SetFontSize(13)
            font.SetJustificationToCentered()
            font.SetVerticalJustificationToCentered()
            renderer.AddViewProp(actor)

    def follow(self, renderer: pv.Renderer) -> None:
        view = renderer.GetActiveCamera().GetViewTransformMatrix()
        arms = self._ARM_PX * np.array([[view.GetElement(row, axis) for row in range(2)] for axis in range(3)])
        self._arms.points = self._scale * np.pad(self._MIDDLE_PX + np.vstack([arms, (0, 0)]), ((0, 0), (0, 1)))
        for actor, arm in zip(self._letters, arms, strict=True):
            actor.SetPosition(*self._scale * (self._MIDDLE_PX + 1.45 * arm))


class SkullScene:
    def __init__(self, renderer: pv.Renderer, pixel_ratio: float) -> None:
        self.renderer, self.compass = renderer, Compass(renderer, pixel_ratio)
        self.skull = _actor(
            interpolation="phong", color=BONE, ambient=0.12, diffuse=0.85, specular=0.12, specular_power=20
        )
        self.elements = _actor(lighting=False)
        self.frame = _actor(lighting=False, color=styles.GREY, line_width=1.5 * pixel_ratio)
        self.rays = _actor(lighting=False)
        self.focal_region = _actor(color="#f98e09", ambient=0.5)
        self.lesion = _actor(color=styles.LESION, ambient=0.4)
        self.metal = _actor(color=styles.METAL, lighting=False, point_size=6 * pixel_ratio, style="points")
        self.scalp = _actor(interpolation="phong", color=styles.SCALP, ambient=0.15, opacity=0.3, culling="back")
        self.housing = _actor(ambient=0.35, opacity=0.55, culling="back")
        self.scalp_map = _actor(lighting=False)
        self._target = _ring(styles.GREEN, 5 * pixel_ratio, 9 * pixel_ratio)
        self._tilt = _ring(styles.BLUE, 0, 8 * pixel_ratio)
        self._selection = _ring("#ff4d4d", 8 * pixel_ratio, 10 * pixel_ratio)
        self._cut = _ring(styles.RED, 0, 7 * pixel_ratio)
        self._title = vtkTextActor()
        self._title.GetPositionCoordinate().SetCoordinateSystemToNormalizedViewport()
        self._title.SetPosition(0.03, 0.97)
        self._title.GetTextProperty().SetVerticalJustificationToTop()
        self._title.GetTextProperty().SetFontSize(15)
        self._transducer: Transducer | None = None
        self._selection.SetVisibility(False)
        self._cut.SetVisibility(False)
        for actor in (
            self.skull,
            self.elements,
            self.frame,
            self.rays,
            self.focal_region,
            self.lesion,
            self.metal,
            self.scalp_map,
            self.scalp,
            self.housing,
            self._cut,
            self._target,
            self._tilt,
            self._selection,
            self._title,
        ):
            renderer.AddViewProp(actor)

    def show_title(self, text: str, colour: str) -> None:
        self._title.SetInput(text)
        self._title.GetTextProperty().SetColor(to_rgb(colour))

    def show_skull(self, surface: Surface, colours: np.ndarray | None) -> None:
        _show(self.skull, _polydata(surface), colours)

    def show_placement(self, placement: Placement, near_elements: bool) -> None:
        transducer = placement.transducer
        if transducer != self._transducer:
            self._transducer, discs = transducer, _discs(transducer)
            _show(self.elements, discs, np.full((discs.n_points, 3), 130, np.uint8))
            turn = np.linspace(0, 2 * np.pi, 73)
            rim_radius, rim_height = np.hypot(*discs.points[:, :2].T).max() + 1, discs.points[:, 2].min()
            rim = pv.lines_from_points(
                np.stack([rim_radius * np.cos(turn), rim_radius * np.sin(turn), np.full(73, rim_height)], axis=1)
            )
            _show(self.frame, rim.append_polydata(pv.Line((0, 0, 0), (0, 0, _handle_height_mm(transducer)))))
            _show(self.housing, *_solids(placement), on_cells=True)
        self.housing.visibility = not transducer.is_dome
        self.housing.user_matrix = self.elements.user_matrix = self.frame.user_matrix = placement.pose.world_from_device
        self.elements.prop.culling = "none" if near_elements or not transducer.is_dome else "back"
        self._target.GetPositionCoordinate().SetValue(*placement.pose.target_mm)
        self._tilt.GetPositionCoordinate().SetValue(*tilt_handle_mm(placement))

    def show_rays(self, placement: Placement, metrics: RayMetrics, colours: np.ndarray, drawn: np.ndarray) -> None:
        """`drawn` says which rays get a line: to the skull, through it, and on towards the focus."""
        rgb = (255 * colours[:, :3] * (0.4 + 0.6 * colours[:, 3:])).astype(np.uint8)
        self.elements.mapper.dataset.point_data["colour"][:] = rgb.repeat(_DISC_SIDES, axis=0)
        rays = placement.rays
        outer = np.where(np.isnan(metrics.outer_mm), rays.end_mm, metrics.outer_mm)
        inner = np.where(metrics.active_kranion[:, None], metrics.inner_mm, outer)
        leaving = np.nan_to_num(metrics.exit_direction) * metrics.active_kranion[:, None]
        end = inner + leaving * np.sum((rays.end_mm - inner) * leaving, axis=1, keepdims=True)
        points = np.stack([rays.origin_mm, outer, inner, end], axis=1)[drawn].reshape(-1, 3)
        self.rays.visibility = bool(len(points))
        if len(points):
            lines = np.column_stack([np.full(len(points) // 4, 4), np.arange(len(points)).reshape(-1, 4)])
            _show(self.rays, pv.PolyData(points, lines=lines), rgb[drawn].repeat(4, axis=0))

    def show_selection(self, point_mm: np.ndarray | None) -> None:
        self._selection.SetVisibility(point_mm is not None)
        if point_mm is not None:
            self._selection.GetPositionCoordinate().SetValue(*point_mm)

    def show_scalp(self, surface: Surface) -> None:
        _show(self.scalp, _polydata(surface))

    def show_cut(self, point_mm: np.ndarray | None) -> None:
        """Where the device presses furthest into the head."""
        self._cut.SetVisibility(point_mm is not None)
        if point_mm is not None:
            self._cut.GetPositionCoordinate().SetValue(*point_mm)

    def show_lesion(self, surface: Surface | None) -> None:
        _show(self.lesion, _polydata(surface) if surface else pv.PolyData())

    def show_metal(self, points_mm: np.ndarray) -> None:
        _show(self.metal, pv.PolyData(points_mm) if len(points_mm) else pv.PolyData())

    def show_scalp_map(self, chart: ScalpMap | None) -> None:
        self.scalp_map.visibility = chart is not None
        if chart:
            mesh = pv.PolyData.from_regular_faces(chart.result.entry_mm, chart.triangles())
            _show(self.scalp_map, mesh, (255 * chart.colours[:, :3]).astype(np.uint8))

    def show_focal_region(self, surface: Surface | None) -> None:
        self.focal_region.visibility = surface is not None
        if surface:
            _show(self.focal_region, _polydata(surface))
