"""What a solver needs to know of a medium, and how that is put on a grid."""

from itertools import product
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from synct_gui.acoustics.media import medium_kernels
from synct_gui.core import transforms
from synct_gui.core.memory import aligned_zeros
from synct_gui.core.parallel import parallel_map, spans
from synct_gui.core.progress import SILENT, Progress
from synct_gui.core.volume import Box, Grid, Volume
from synct_gui.tissue.mapping import WATER, Material

COMPRESSIBILITY, LOSS, DENSITY, AIR = range(4)
"""The channels of sampled properties: Re k²/ρ and −Im k²/ρ in 1/mm², ρ relative to water, and the share of air."""

FILTER_REACH = 3
_BLOCK = 40


class Medium(Protocol):
    @property
    def background(self) -> Material:
        """What the transducer radiates into."""

    @property
    def body(self) -> Volume:
        """A mask around all that differs from the background, and all where the field is wanted."""

    @property
    def interior(self) -> Volume:
        """A mask of where the peak is sought."""

    @property
    def solved(self) -> Volume:
        """A mask of where the field is kept."""

    @property
    def scalp_inset_mm(self) -> float | None:
        """None unless the body takes in a scalp."""

    @property
    def fills_beam(self) -> bool:
        """Whether tissue lies all along the beam, and so need only be solved near it."""

    def sample(self, grid: Grid, frequency_hz: float) -> np.ndarray:
        """Float32 of shape (4, *grid.shape), or (4, 1, 1, 1) where the medium is uniform."""


def properties(wavenumber_per_mm: ArrayLike, density_kg_m3: ArrayLike) -> np.ndarray:
    density = np.divide(density_kg_m3, WATER.density_kg_m3)
    stiffness = np.square(wavenumber_per_mm) / density
    return np.array([stiffness.real, -stiffness.imag, density, 0 * density], dtype=np.float32)


def material_properties(material: Material, frequency_hz: float) -> np.ndarray:
    return properties(material.wavenumber_per_mm(frequency_hz), material.density_kg_m3)


def lanczos(offsets: np.ndarray, reach: float) -> np.ndarray:
    """Low-pass weights at offsets given in cells, summing to one."""
    weights = np.sinc(offsets) * np.sinc(offsets / reach) * (np.abs(offsets) < reach)
    return weights / weights.sum()


HALVING_TAPS = lanczos((np.arange(4 * FILTER_REACH) + 0.5) / 2 - FILTER_REACH, FILTER_REACH).astype(np.float32)


def fine_grid(block: Grid) -> Grid:
    """The samples that the filter turns into this block's."""
    shape = tuple(2 * n + len(HALVING_TAPS) - 2 for n in block.shape)
    return Grid(shape, block.world_from_voxel @ transforms.affine(0.5, 0.25 - FILTER_REACH))


def band_limited(medium: Medium, grid: Grid, frequency_hz: float, progress: Progress = SILENT) -> list[np.ndarray]:
    """Each channel sampled twice as finely as the grid, then low-passed to its Nyquist limit.

    The wave equation is linear in these channels, so they may be filtered; speed or HU may not.
    """
    channels = [aligned_zeros(grid.shape) for _ in range(AIR)] + [np.empty(grid.shape, bool)]

    def fill(box: Box) -> None:
        fine = medium.sample(fine_grid(grid.cropped(box)), frequency_hz)
        for channel, values in zip(channels, fine, strict=True):
            uniform = values.size == 1 or (channel.dtype == bool and not values.any())
            coarse = values.flat[0] if uniform else medium_kernels.halved(values, HALVING_TAPS)
            channel[box] = coarse > 0.5 if channel.dtype == bool else coarse

    parallel_map(fill, list(product(*(spans(n, _BLOCK) for n in grid.shape))), progress)
    return channels
