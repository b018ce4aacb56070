"""Flat or concentric layers with sharp boundaries, for which exact solutions exist."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from synct_gui.acoustics.media.medium import lanczos, material_properties
from synct_gui.core.volume import Grid, Volume
from synct_gui.tissue.mapping import WATER, Material

_SAMPLES_PER_CELL = 64
_SMOOTHING_CELLS = 4


@dataclass(frozen=True)
class Layers:
    """Materials by depth below z = 0, or below a sphere whose top is there."""

    layers: tuple[tuple[float, Material], ...] = ()
    """The depth at which each starts. The last has no end."""
    background: Material = WATER
    radius_mm: float | None = None

    @property
    def materials(self) -> list[Material]:
        return [self.background, *(material for _, material in self.layers)]

    @property
    def boundaries_mm(self) -> list[float]:
        return [depth for depth, _ in self.layers]

    def depth_mm(self, grid: Grid) -> np.ndarray:
        i, j, k = (index.astype(np.float32) for index in np.indices(grid.shape, sparse=True))
        x, y, z = (a * i + d + b * j + c * k for a, b, c, d in grid.world_from_voxel[:3].astype(np.float32))
        if self.radius_mm is None:
            return -z
        return self.radius_mm - np.sqrt(x**2 + y**2 + (z + self.radius_mm) ** 2)


class LayeredMedium:
    fills_beam = False

    def __init__(self, layers: Layers, region: Grid, interior_from_mm: float) -> None:
        """The field is solved over the part of `region` that lies at or under the first layer."""
        self.layers, self.background = layers, layers.background
        depth = layers.depth_mm(region)
        self.body = Volume(depth >= min([0.0, *layers.boundaries_mm]), region.world_from_voxel)
        self.solved, self.scalp_inset_mm = self.body, None
        self.interior = self.body.with_data(depth >= interior_from_mm)

    def sample(self, grid: Grid, frequency_hz: float) -> np.ndarray:
        """Steps are band-limited to the grid, or their place would be rounded to its cells."""
        cell = grid.spacing_mm.max()
        table = np.array([material_properties(material, frequency_hz) for material in self.layers.materials])
        middle = self.layers.depth_mm(grid.cropped(tuple(slice(n // 2, n // 2 + 1) for n in grid.shape))).item()
        reach = cell * (np.linalg.norm(grid.shape) / 2 + _SMOOTHING_CELLS + 1)
        step = cell / _SAMPLES_PER_CELL
        profile = table[np.digitize(np.arange(middle - reach, middle + reach, step), self.layers.boundaries_mm)].T
        if not np.ptp(profile, axis=1).any():
            return profile[:, :1].reshape(4, 1, 1, 1)
        offsets = np.linspace(-_SMOOTHING_CELLS, _SMOOTHING_CELLS, 2 * _SMOOTHING_CELLS * _SAMPLES_PER_CELL + 1)
        profile = ndimage.convolve1d(profile, lanczos(offsets, _SMOOTHING_CELLS), mode="nearest")
        return np.take(profile, ((self.layers.depth_mm(grid) - (middle - reach)) / step + 0.5).astype(np.int32), axis=1)
