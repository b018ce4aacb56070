"""The device, its pad and its beam as lines on a slice."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.spatial import ConvexHull

from synct_gui.core import transforms
from synct_gui.core.planes import Plane
from synct_gui.reports import styles
from synct_gui.transducers.pose import Placement

SIDES = 36
_BEYOND_FOCUS_MM = 15.0


@dataclass(frozen=True, eq=False)
class Mark:
    points_mm: np.ndarray
    colour: str
    in_plane: bool
    """Otherwise it is only seen from the slice, and is dotted."""


def cylinder_mm(diameter_mm: float, near_z_mm: float, far_z_mm: float) -> np.ndarray:
    """(2, SIDES, 3): its two rims, in the device's frame."""
    rim = diameter_mm / 2 * np.exp(2j * np.pi * np.arange(SIDES) / SIDES)
    return np.stack([np.stack([rim.real, rim.imag, np.full(SIDES, z)], axis=1) for z in (near_z_mm, far_z_mm)])


def housing_and_pad_mm(placement: Placement) -> list[np.ndarray]:
    """The pad is left out if there is none."""
    device, outline = placement.transducer, placement.transducer.outline
    heights_mm = [outline.height_mm, *([-device.pad_mm] if device.pad_mm else [])]
    return [cylinder_mm(outline.diameter_mm, device.exit_plane_mm, device.exit_plane_mm + h) for h in heights_mm]


def _outline(rims_mm: np.ndarray, plane: Plane, through_mm: np.ndarray, colour: str) -> Mark:
    """Its section; or, if the slice misses it, its silhouette."""
    starts = np.vstack([rims_mm[0], *rims_mm])
    ends = np.vstack([rims_mm[1], *np.roll(rims_mm, 1, axis=1)])
    before, after = (starts - through_mm) @ plane.normal, (ends - through_mm) @ plane.normal
    crossing = before * after < 0
    is_cut = crossing.sum() > 3
    points_mm = rims_mm.reshape(-1, 3)
    if is_cut:
        points_mm = (
            starts[crossing] + (ends - starts)[crossing] * (before[crossing] / (before - after)[crossing])[:, None]
        )
    corners = ConvexHull(points_mm @ np.transpose([plane.right, plane.up]), qhull_options="QJ").vertices
    return Mark(points_mm[[*corners, corners[0]]], colour, bool(is_cut))


def device_marks(placement: Placement, plane: Plane, through_mm: np.ndarray, colour: str = styles.DEVICE) -> list[Mark]:
    return [] if placement.transducer.is_dome else [*_marks(placement, plane, tuple(through_mm.tolist()), colour)]


@lru_cache(maxsize=16)  # a slice is painted far more often than the device moves
def _marks(placement: Placement, plane: Plane, point_mm: tuple[float, ...], colour: str) -> list[Mark]:
    pose, through_mm = placement.pose, np.array(point_mm)
    solids = (transforms.apply(pose.world_from_device, rims_mm) for rims_mm in housing_and_pad_mm(placement))
    marks = [
        _outline(rims_mm, plane, through_mm, own) for rims_mm, own in zip(solids, (colour, styles.PAD), strict=False)
    ]
    beyond_mm = max(placement.target_depth_mm, placement.focus_depth_mm) + _BEYOND_FOCUS_MM
    axis_mm = np.array([placement.exit_mm, placement.exit_mm - beyond_mm * pose.axis])
    return [*marks, Mark(axis_mm, colour, bool(np.abs((axis_mm - through_mm) @ plane.normal).max() < 1))]
