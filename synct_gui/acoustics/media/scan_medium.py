"""A medium that is read from a CT: a coarse map of zones, the HU, and a table of properties."""

from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from synct_gui.acoustics.media import medium_kernels as zone
from synct_gui.acoustics.media.medium import AIR, material_properties, properties
from synct_gui.core.volume import Grid, Volume
from synct_gui.tissue.mapping import WATER, Mapping, Material, wavenumber_per_mm


def table_hu(mapping: Mapping) -> np.ndarray:
    return np.arange(zone.LOWEST_HU, mapping.max_hu + 1)


def property_table(
    brain: Material, skin: Material, by_hu: tuple[np.ndarray, ...], frequency_hz: float, air_as_water: bool
) -> np.ndarray:
    """`by_hu` is the speed, density and attenuation at each of `table_hu`."""
    speed, density, attenuation = by_hu
    soft = [material_properties(material, frequency_hz) for material in (WATER, brain, skin, WATER)]
    table = np.vstack([*soft, properties(wavenumber_per_mm(speed, attenuation, frequency_hz), density).T])
    table[zone.AIR_ROW, AIR] = not air_as_water
    return np.ascontiguousarray(table)


class ScanMedium(ABC):
    background = WATER
    tissues: ClassVar[tuple[str, ...]]
    """Those that a dose reports on."""
    fills_beam: ClassVar[bool]
    bulk: Material
    """The soft tissue that the focus lies in."""
    mapping: Mapping
    zones: Volume
    hu_spline: Volume
    head: Volume
    """All under the skin."""
    body: Volume
    solved: Volume
    scalp_inset_mm: float | None
    unsolved_skin_mm: float

    @property
    @abstractmethod
    def interior(self) -> Volume: ...

    @property
    @abstractmethod
    def mean_skull_speed_m_s(self) -> float: ...

    @abstractmethod
    def table(self, frequency_hz: float) -> np.ndarray: ...

    def kernel_arguments(self, world_from_point: np.ndarray, frequency_hz: float) -> zone.Head:
        return (
            self.zones.data,
            self.zones.grid.voxel_from_world @ world_from_point,
            self.hu_spline.data,
            self.hu_spline.grid.voxel_from_world @ world_from_point,
            self.mapping.bone_from_hu,
            self.table(frequency_hz),
        )

    def sample(self, grid: Grid, frequency_hz: float) -> np.ndarray:
        head = self.kernel_arguments(grid.world_from_voxel, frequency_hz)
        zones = self.zones.data[self.zones.grid.box_around(grid.corners_mm)]
        if not zones.any():
            return head[5][zone.WATER_ROW].reshape(4, 1, 1, 1)
        within_scan = (
            np.abs(2 * self.zones.grid.to_voxel(grid.corners_mm) + 1 - self.zones.data.shape) < self.zones.data.shape
        )
        if within_scan.all() and (zones == zone.BRAIN_ZONE).all():
            return head[5][zone.BRAIN_ROW].reshape(4, 1, 1, 1)
        out = np.empty((4, *grid.shape), np.float32)
        zone.sample_head(head, out)
        return out
