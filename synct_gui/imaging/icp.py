"""Fit a bone's surface to a skeleton by iterative closest points, which a distance transform gives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from synct_gui.core import morphology, transforms
from synct_gui.core.sampling import values_at
from synct_gui.core.volume import Volume

_REACH_MM = 30.0
_BEYOND_SCAN_MM = 3.0
_SEARCH_POINTS, _FIT_POINTS, _FINALISTS = 300, 4000, 4
_LEVER_MM = 60.0
_WIDEST_MARGIN_MM = 2.0


@dataclass(frozen=True, eq=False)
class Fit:
    target_from_points: np.ndarray
    cost: float
    median_mm: float
    """From the points to the surface."""


def surface_points(mask: Volume, seed: int = 0) -> np.ndarray:
    """Midway between voxels in and out of the mask, in random order. Where the scan cuts a bone, there are none."""
    faces = [np.argwhere(np.diff(mask.data, axis=axis)) + np.eye(3)[axis] / 2 for axis in range(3)]
    return mask.grid.to_world(np.random.default_rng(seed).permutation(np.concatenate(faces))[:_FIT_POINTS])


def turned(centre_mm: np.ndarray, rotation_rad: np.ndarray, shift_mm: np.ndarray | float = 0.0) -> np.ndarray:
    turn = Rotation.from_rotvec(rotation_rad).as_matrix()
    return transforms.affine(turn, centre_mm - turn @ centre_mm + shift_mm)


def forward_slopes(function: Callable[[np.ndarray], np.ndarray], step: float, values: np.ndarray) -> np.ndarray:
    """Over a step that is long enough to span an image's noise."""
    here = function(values)
    return np.stack([function(values + step * unit) - here for unit in np.eye(len(values))], axis=1) / step


class Target:
    def __init__(self, mask: Volume) -> None:
        """The mask's voxels are cubes."""
        distance = morphology.signed_distance(mask.data, mask.grid.spacing_mm[0], _REACH_MM)
        self._distance = mask.with_data(ndimage.gaussian_filter(distance, 0.6, mode="nearest"))

    def refine(self, points: np.ndarray, start: np.ndarray, tolerances_mm: Sequence[float] = (2.0, 1.0)) -> Fit:
        """Points further off than the tolerance count for little: a lesion, a joint, a bone that the scan cuts."""
        moved = transforms.apply(start, points)
        centre = moved.mean(axis=0)

        def change(values: np.ndarray) -> np.ndarray:
            return turned(centre, values[:3] / _LEVER_MM, values[3:])

        def distances(values: np.ndarray) -> np.ndarray:
            return values_at(self._distance, transforms.apply(change(values), moved), np.nan).astype(float)

        def residuals(values: np.ndarray) -> np.ndarray:
            return np.nan_to_num(distances(values) - margin_mm, nan=_BEYOND_SCAN_MM)

        def slopes(values: np.ndarray) -> np.ndarray:
            return np.nan_to_num(forward_slopes(distances, 0.2, values))

        values, margin_mm = np.zeros(6), 0.0
        for tolerance in tolerances_mm:
            values = least_squares(
                residuals, values, slopes, loss="cauchy", f_scale=tolerance, max_nfev=25, ftol=1e-4
            ).x
            # A label is drawn a little wide, or narrow, all round.
            margin_mm = float(
                np.clip(np.median(np.nan_to_num(distances(values))), -_WIDEST_MARGIN_MM, _WIDEST_MARGIN_MM)
            )
        left = np.abs(residuals(values))
        return Fit(change(values) @ start, float(np.log1p(left**2).mean()), float(np.median(left)))

    def search(self, points: np.ndarray, starts: Sequence[np.ndarray]) -> Fit:
        rough = sorted((self.refine(points[:_SEARCH_POINTS], s, (8.0, 2.0)) for s in starts), key=lambda fit: fit.cost)
        return min((self.refine(points, fit.target_from_points) for fit in rough[:_FINALISTS]), key=lambda f: f.cost)
