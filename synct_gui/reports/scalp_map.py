"""Placements laid out flat, for the window and for the exported picture alike."""

import numpy as np
from matplotlib.colors import to_rgba_array
from scipy.spatial import ConvexHull, KDTree

from synct_gui.core import transforms
from synct_gui.plan.case import SKULL_NAMES
from synct_gui.plan.results import PlacementResult
from synct_gui.reports import styles
from synct_gui.transducers.pose import rotations_of, tilts_along

_BEYOND_DEG = 12.0


class ScalpMap:
    """The scalp as the target sees it, from above: the distance from the middle is the angle from the vertex.

    An array's map is over its two tilts instead.
    """

    def __init__(self, result: PlacementResult) -> None:
        self.result, self._of_tilts = result, result.plan.transducer.is_dome
        axes = transforms.unit(result.entry_mm - result.plan.pose.target_mm)
        self._tree = KDTree(np.vstack([axes, *result.kept_out.values()]))
        self.places_deg = self.place_of(axes)
        if self._of_tilts:
            self.reach_deg = float(np.abs(self.place_of(self._tree.data)).max())
        else:
            self.reach_deg = min(180.0, float(np.linalg.norm(self.places_deg, axis=1).max()) + _BEYOND_DEG)
        self.sides = ("−x", "+x", "Tilt +y", "Tilt −y") if self._of_tilts else ("Left", "Right", "Front", "Back")
        self.rings_deg = [] if self._of_tilts else list(range(30, int(self.reach_deg), 30))
        kpa = result.score_pa / 1e3
        self.limits_kpa = float(kpa.min()) if self._of_tilts else 0.0, max(float(kpa.max()), kpa.min() + 1e-6)
        self.label = f"{SKULL_NAMES[result.case.planning_kind]}: mean at the target under 2 mm and 3° (kPa)"
        self.swatches = [(reason, styles.KEPT_OUT_COLOURS[reason]) for reason in result.kept_out]
        self.colours = styles.scale_colours(kpa, styles.SCORE_COLOURS, self.limits_kpa)

    def place_of(self, axes: np.ndarray) -> np.ndarray:
        if self._of_tilts:
            return tilts_along(axes)
        across = np.linalg.norm(axes[..., :2], axis=-1, keepdims=True) + 1e-12
        return axes[..., :2] * np.degrees(np.arctan2(across, axes[..., 2:])) / across

    def axis_at(self, places_deg: np.ndarray) -> np.ndarray:
        """The inverse of `place_of`."""
        if self._of_tilts:
            return rotations_of(places_deg.reshape(-1, 2), 0)[..., 2].reshape(*places_deg.shape[:-1], 3)
        places = np.radians(places_deg)
        polar = np.linalg.norm(places, axis=-1, keepdims=True)
        return np.concatenate([places * np.sinc(polar / np.pi), np.cos(polar)], axis=-1)

    def placement_at(self, place_deg: np.ndarray) -> int | None:
        """None where it is ruled out."""
        nearest = int(self._tree.query(self.axis_at(place_deg))[1])
        return nearest if nearest < len(self.places_deg) else None

    def triangles(self) -> np.ndarray:
        """That join neighbouring placements into a surface, and leave what is ruled out as holes."""
        faces = ConvexHull(self._tree.data).simplices
        return faces[(faces < len(self.places_deg)).all(axis=1)]

    def picture(self, side: int) -> np.ndarray:
        """RGBA bytes, with the front or the highest tilt about y in the first row."""
        steps = self.reach_deg * ((np.arange(side) + 0.5) * 2 / side - 1)
        places_deg = np.stack(np.meshgrid(steps, -steps), axis=-1)
        others = (
            to_rgba_array(styles.KEPT_OUT_COLOURS[reason]).repeat(len(axes), 0)
            for reason, axes in self.result.kept_out.items()
        )
        pixels = (255 * np.vstack([self.colours, *others])).astype(np.uint8)[
            self._tree.query(self.axis_at(places_deg))[1]
        ]
        if not self._of_tilts:
            pixels[np.linalg.norm(places_deg, axis=-1) > self.reach_deg, 3] = 0
        return pixels
