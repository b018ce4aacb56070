"""Radiating elements, and the rays that stand for them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from synct_gui.core import transforms

GOLDEN_ANGLE_RAD = np.pi * (3 - np.sqrt(5))
FLAT_RADIUS_MM = 1e6
"""A flat element is a cap of so large a sphere that it sags by a thousandth of a millimetre."""


@dataclass(frozen=True, eq=False)
class Elements:
    """Each element is a ring cut from a sphere; a disc or a bowl is a ring with no hole."""

    apex_mm: np.ndarray
    """(n, 3): where each element's axis meets its sphere."""
    axis: np.ndarray
    """(n, 3): unit vectors along the beam."""
    radii_mm: np.ndarray
    """(n, 2): inner and outer distance from the axis."""
    curvature_radius_mm: float

    def __len__(self) -> int:
        return len(self.apex_mm)

    def moved(self, new_from_old: np.ndarray) -> Elements:
        apex_mm = transforms.apply(new_from_old, self.apex_mm)
        return replace(self, apex_mm=apex_mm, axis=self.axis @ new_from_old[:3, :3].T)

    def sag_mm(self, radius_mm: np.ndarray) -> np.ndarray:
        """How far the surface stands in front of the apex, at a distance from the axis."""
        curvature = self.curvature_radius_mm
        return radius_mm**2 / (curvature + np.sqrt(np.maximum(0, curvature**2 - radius_mm**2)))

    @property
    def area_mm2(self) -> np.ndarray:
        return 2 * np.pi * self.curvature_radius_mm * np.diff(self.sag_mm(self.radii_mm))[:, 0]

    def surface_points(self, element: np.ndarray, radius_mm: np.ndarray, azimuth_rad: np.ndarray) -> np.ndarray:
        """Points on the given elements; the three arguments broadcast."""
        axis = self.axis[element]
        helper = np.where(np.abs(axis[..., :1]) < 0.9, [1.0, 0, 0], [0, 1.0, 0])
        second = transforms.unit(np.cross(axis, helper))
        outward = np.cos(azimuth_rad)[..., None] * np.cross(second, axis) + np.sin(azimuth_rad)[..., None] * second
        return self.apex_mm[element] + radius_mm[..., None] * outward + self.sag_mm(radius_mm)[..., None] * axis

    def rims(self, count: int = 24) -> np.ndarray:
        """(n, count, 3): points around each outer edge."""
        azimuth = np.linspace(0, 2 * np.pi, count, endpoint=False)
        return self.surface_points(np.arange(len(self))[:, None], self.radii_mm[:, 1:], azimuth)

    def scatter(self, area_per_point_mm2: float) -> tuple[np.ndarray, np.ndarray]:
        """Points spread evenly over the surface, and the element of each."""
        counts = np.maximum(1, np.rint(self.area_mm2 / area_per_point_mm2)).astype(int)
        element = np.repeat(np.arange(len(self)), counts)
        rank = np.arange(len(element)) - (np.cumsum(counts) - counts)[element]
        inner, outer = self.sag_mm(self.radii_mm)[element].T
        sag = inner + (outer - inner) * (rank + 0.5) / counts[element]
        radius = np.sqrt(sag * (2 * self.curvature_radius_mm - sag))
        return self.surface_points(element, radius, rank * GOLDEN_ANGLE_RAD), element


@dataclass(frozen=True, eq=False)
class Rays:
    origin_mm: np.ndarray
    end_mm: np.ndarray
    """The geometric focus; for a flat device, the point as far ahead of each origin."""
    element: np.ndarray

    def __len__(self) -> int:
        return len(self.element)

    def as_discs(self, radius_mm: float) -> Elements:
        return Elements(
            self.origin_mm,
            transforms.unit(self.end_mm - self.origin_mm),
            np.tile([0, radius_mm], (len(self), 1)),
            FLAT_RADIUS_MM,
        )

    def moved(self, new_from_old: np.ndarray) -> Rays:
        return Rays(
            transforms.apply(new_from_old, self.origin_mm), transforms.apply(new_from_old, self.end_mm), self.element
        )
