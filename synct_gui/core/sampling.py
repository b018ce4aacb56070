"""Read a volume at points or on another grid."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from synct_gui.core import sampling_kernels, transforms
from synct_gui.core.parallel import parallel_map, spans
from synct_gui.core.progress import Progress
from synct_gui.core.sampling_kernels import CUBIC, LINEAR, NEAREST
from synct_gui.core.volume import Grid, Volume


def spline_coefficients(data: np.ndarray) -> np.ndarray:
    return ndimage.spline_filter(data, output=np.float32, mode="nearest")


def resample(volume: Volume, grid: Grid, order: int = LINEAR, outside: float = 0.0) -> Volume:
    """Float32 values on `grid`."""
    data = np.ascontiguousarray(volume.data, dtype=np.float32)
    if grid.matches(volume.grid):
        return Volume(data, grid.world_from_voxel)
    source = spline_coefficients(data) if order == CUBIC else data
    return _resampled(volume.with_data(source), grid, order, outside, np.empty(grid.shape, np.float32))


def resample_labels(labels: Volume, grid: Grid) -> Volume:
    """Bytes, by the nearest voxel, and zero outside."""
    source = labels.with_data(np.ascontiguousarray(labels.data, np.uint8))
    return _resampled(source, grid, NEAREST, 0.0, np.empty(grid.shape, np.uint8))


def resample_mask(mask: Volume, grid: Grid) -> Volume:
    if grid.matches(mask.grid):
        return mask
    resampled = resample_labels(mask.with_data(mask.data.view(np.uint8)), grid)
    return resampled.with_data(resampled.data.view(bool))


def _resampled(source: Volume, grid: Grid, order: int, outside: float, out: np.ndarray) -> Volume:
    source_from_out = source.grid.voxel_from_world @ grid.world_from_voxel

    def fill(slab: slice) -> None:
        source_from_slab = source_from_out @ transforms.affine(offset=(slab.start, 0, 0))
        sampling_kernels.resample(source.data, source_from_slab, order, float(outside), out[slab])

    parallel_map(fill, spans(len(out)))
    return Volume(out, grid.world_from_voxel)


def coarsened(volume: Volume, spacing_mm: float, outside: float = 0.0) -> Volume:
    """Cubic voxels along the volume's own axes, averaged first where they are larger than its own."""
    # Sampling between pairs of voxels averages them, for far less than a filter over a fine scan costs.
    halved = volume.grid.spacing_mm < min(0.7, spacing_mm / 2)
    if halved.any():
        return coarsened(
            resample(volume, volume.grid.respaced(volume.grid.spacing_mm * (1 + halved)), LINEAR, outside),
            spacing_mm,
            outside,
        )
    widths = np.maximum(1, 2 * np.floor(spacing_mm / volume.grid.spacing_mm / 2 - 0.01) + 1).astype(int)
    data = ndimage.uniform_filter(volume.data, widths, np.float32) if widths.max() > 1 else volume.data
    return resample(volume.with_data(data), volume.grid.respaced(spacing_mm), LINEAR, outside)


def mask_at(mask: Volume, points_mm: ArrayLike) -> np.ndarray:
    """Whether each point of shape (..., 3) lies in the mask."""
    points = np.ascontiguousarray(points_mm, dtype=float)
    out = np.empty(points.shape[:-1], np.uint8)
    data = np.ascontiguousarray(mask.data, dtype=bool).view(np.uint8)
    sampling_kernels.sample(data, mask.grid.voxel_from_world, points.reshape(-1, 3), NEAREST, 0.0, out.reshape(-1))
    return out.view(bool)[()]


def values_at(volume: Volume, points_mm: ArrayLike, outside: float = 0.0) -> np.ndarray:
    """Trilinear values at points of shape (..., 3)."""
    points = np.ascontiguousarray(points_mm, dtype=float)
    out = np.empty(points.shape[:-1], np.float32)
    data = np.ascontiguousarray(volume.data, dtype=np.float32)
    sampling_kernels.sample(
        data, volume.grid.voxel_from_world, points.reshape(-1, 3), LINEAR, float(outside), out.reshape(-1)
    )
    return out


def warped(
    volume: Volume, grid: Grid, source_of: Callable[[np.ndarray], np.ndarray], outside: float, progress: Progress
) -> Volume:
    """Cubic values on `grid`. `source_of` takes its points (n, 3) to their places in the volume."""
    spline, out = spline_coefficients(volume.data), np.empty(grid.shape, np.float32)

    def fill(slab: slice) -> None:
        points = grid.cropped((slab, *(slice(0, n) for n in grid.shape[1:]))).points_mm().reshape(-1, 3)
        sampling_kernels.sample(
            spline, volume.grid.voxel_from_world, source_of(points), CUBIC, float(outside), out[slab].reshape(-1)
        )

    parallel_map(fill, spans(len(out), 4), progress)
    return Volume(out, grid.world_from_voxel)


def coverage(volume: Volume, grid: Grid) -> np.ndarray:
    """Which voxels of the grid lie within the volume's field of view."""
    return resample_mask(volume.with_data(np.ones(volume.data.shape, bool)), grid).data
