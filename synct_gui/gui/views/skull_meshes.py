"""The skulls' surfaces for the 3D view, and the values that colour them. No Qt."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgb

from synct_gui.comparison.images import distances_mm
from synct_gui.core import morphology, transforms
from synct_gui.core.progress import Progress
from synct_gui.core.sampling import resample_mask
from synct_gui.core.volume import Volume
from synct_gui.imaging.surfaces import Surface, decimated, iso_surface
from synct_gui.plan.case import RCT, SCT, Case, Skull
from synct_gui.rays.tracer import RayTracer
from synct_gui.reports import styles

COLOURINGS = {
    "thickness": styles.METRIC_STYLES["thickness"],
    "sdr": styles.METRIC_STYLES["sdr"],
    "distance": replace(
        styles.METRIC_STYLES["sdr"],
        label="Distance apart (mm)",
        limits=styles.DISTANCE_LIMITS_MM,
        colormap=styles.DISTANCE_COLOURS,
    ),
}
_ROUGH_MM, _FINE_MM = 3.0, 1.3
_MOST_TRIANGLES, _SCALP_TRIANGLES = 60_000, 8000


@dataclass(frozen=True, eq=False)
class _Meshes:
    skull: Skull
    threshold_hu: float

    @cached_property
    def _hu(self) -> Volume:
        """Outside the head, only the bones in the mask are shown."""
        anatomy = self.skull.anatomy
        if anatomy.is_head:
            return anatomy.hu
        near = anatomy.skull.with_data(morphology.dilated(anatomy.skull.data, anatomy.skull.grid.spacing_mm, 3.0))
        return anatomy.hu.with_data(anatomy.hu.data * resample_mask(near, anatomy.hu.grid).data)

    @cached_property
    def rough(self) -> Surface:
        return iso_surface(self._hu, self.threshold_hu, _ROUGH_MM)

    @cached_property
    def full(self) -> Surface:
        return iso_surface(self._hu, self.threshold_hu, _FINE_MM)

    @cached_property
    def fine(self) -> Surface:
        return decimated(self.full, _MOST_TRIANGLES)


def scalp_surface(case: Case) -> Surface:
    head = case.reference.anatomy.head
    return decimated(
        iso_surface(head.with_data(head.data.astype(np.float32)), 0.5, _ROUGH_MM, outside=0), _SCALP_TRIANGLES
    )


class SkullMeshes:
    """Keeps the last few, so that another colouring meshes nothing again."""

    def __init__(self) -> None:
        self._of = lru_cache(maxsize=3)(_Meshes)

    def build(
        self, case: Case, threshold_hu: float, colouring: str, fine: bool, progress: Progress
    ) -> dict[str, tuple[Surface, np.ndarray | None]]:
        """Each skull's surface, and the RGB bytes of its points."""
        built = {}
        for kind, skull in case.skulls.items():
            progress.check()
            meshes = self._of(skull, threshold_hu)
            surface = meshes.fine if fine else meshes.rough
            values = self._values(case, kind, surface, threshold_hu, colouring)
            built[kind] = surface, None if values is None else _colours(values, COLOURINGS[colouring])
        return built

    def _values(
        self, case: Case, kind: str, surface: Surface, threshold_hu: float, colouring: str
    ) -> np.ndarray | None:
        if colouring not in COLOURINGS or not len(surface.points_mm):
            return None
        if colouring == "distance":
            other = case.skulls.get(SCT if kind == RCT else RCT)
            points = self._of(other, threshold_hu).full.points_mm if other else np.zeros(0)
            return distances_mm(surface.points_mm, points) if len(points) else None
        if not isinstance(tracer := case.skulls[kind].tracer, RayTracer):
            return None
        thickness_mm, sdr = tracer.probe(surface.points_mm, -transforms.unit(surface.normals + 1e-9))
        if colouring == "thickness":
            return thickness_mm
        return np.full_like(sdr, np.nan) if kind in case.withheld_sdr else sdr


def _colours(values: np.ndarray, style: styles.MetricStyle) -> np.ndarray:
    low, high = style.limits
    colours = colormaps[style.colormap]((np.nan_to_num(values) - low) / (high - low))[:, :3]
    return (255 * np.where(np.isfinite(values)[:, None], colours, to_rgb(styles.GREY))).astype(np.uint8)
