"""The skulls' surfaces for the 3D view, and the values that colour them. No Qt."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgb
from scipy.spatial import KDTree

from synct_gui.core import transforms
from synct_gui.core.progress import Progress
from synct_gui.export import styles
from synct_gui.imaging.surfaces import Surface, decimated, iso_surface
from synct_gui.plan.case import RCT, SCT, Case, Skull

COLOURINGS = {
    "thickness": styles.METRIC_STYLES["thickness"],
    "sdr": styles.METRIC_STYLES["sdr"],
    "distance": replace(styles.METRIC_STYLES["sdr"], label="Distance apart (mm)", limits=(0, 4), colormap="YlOrBr"),
}
_ROUGH_MM, _FINE_MM = 3.0, 1.3
_MOST_TRIANGLES = 60_000


@dataclass(frozen=True, eq=False)
class _Meshes:
    skull: Skull
    threshold_hu: float

    @cached_property
    def rough(self) -> Surface:
        return iso_surface(self.skull.anatomy.hu, self.threshold_hu, _ROUGH_MM)

    @cached_property
    def full(self) -> Surface:
        return iso_surface(self.skull.anatomy.hu, self.threshold_hu, _FINE_MM)

    @cached_property
    def fine(self) -> Surface:
        return decimated(self.full, _MOST_TRIANGLES)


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
            points = self._of(other, threshold_hu).full.points_mm if other else ()
            return KDTree(points, balanced_tree=False).query(surface.points_mm)[0] if len(points) else None
        thickness_mm, sdr = case.skulls[kind].tracer.probe(surface.points_mm, -transforms.unit(surface.normals + 1e-9))
        return thickness_mm if colouring == "thickness" else sdr * np.nan if case.withholds_sdr else sdr


def _colours(values: np.ndarray, style: styles.MetricStyle) -> np.ndarray:
    low, high = style.limits
    colours = colormaps[style.colormap]((np.nan_to_num(values) - low) / (high - low))[:, :3]
    return (255 * np.where(np.isfinite(values)[:, None], colours, to_rgb(styles.GREY))).astype(np.uint8)
