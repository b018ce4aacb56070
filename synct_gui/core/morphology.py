"""Operations on boolean arrays, with radii in millimetres."""

import numpy as np
from numpy.typing import ArrayLike

from synct_gui.core import morphology_kernels
from synct_gui.core.parallel import parallel_map, spans


def distance_to(mask: np.ndarray, spacing_mm: ArrayLike, limit_mm: float) -> np.ndarray:
    """The exact distance to the nearest voxel of the mask, capped at the limit. The cost grows with the limit."""
    steps = [np.float32(step) for step in np.broadcast_to(spacing_mm, 3).tolist()]
    cap = np.float32(limit_mm) ** 2
    squared = np.where(mask, np.float32(0), cap)
    swept = np.empty_like(squared)
    for axis in range(3):
        parallel_map(
            lambda slab, a=axis, source=squared, out=swept: morphology_kernels.sweep_squared_distance(  # type: ignore[misc]
                source, out, a, steps[a], int(limit_mm / steps[a]), slab.start, slab.stop
            ),
            spans(len(mask)),
        )
        squared, swept = swept, squared
    return np.sqrt(squared, out=squared)


def signed_distance(mask: np.ndarray, spacing_mm: float, limit_mm: float) -> np.ndarray:
    """Distance from the mask's boundary: positive outside, negative inside."""
    half = np.float32(spacing_mm / 2)
    return np.where(
        mask, half - distance_to(~mask, spacing_mm, limit_mm), distance_to(mask, spacing_mm, limit_mm) - half
    )


def dilated(mask: np.ndarray, spacing_mm: ArrayLike, radius_mm: float) -> np.ndarray:
    *across_mm, along_mm = np.broadcast_to(spacing_mm, 3).tolist()
    reach_mm = radius_mm + 1e-3
    x, y = (step * np.arange(-int(reach_mm / step), int(reach_mm / step) + 1) for step in across_mm)
    left = reach_mm**2 - x[:, None] ** 2 - y**2
    half_lengths = np.where(left >= 0, np.sqrt(np.abs(left)) // along_mm, -1).astype(int)
    packed = np.zeros((*mask.shape[:2], 8 * -(-mask.shape[2] // 64)), np.uint8)
    packed[..., : -(-mask.shape[2] // 8)] = np.packbits(mask, axis=2, bitorder="little")
    grown = morphology_kernels.dilate_bits(packed.view("<u8"), half_lengths)
    return np.unpackbits(grown.view(np.uint8), axis=2, count=mask.shape[2], bitorder="little").view(bool)


def eroded(mask: np.ndarray, spacing_mm: ArrayLike, radius_mm: float) -> np.ndarray:
    """The array's border does not erode."""
    return ~dilated(~mask, spacing_mm, radius_mm)


def closed(mask: np.ndarray, spacing_mm: ArrayLike, radius_mm: float) -> np.ndarray:
    """Closed by a ball, with the holes that this leaves filled."""
    pads = np.broadcast_to(np.ceil(radius_mm / np.asarray(spacing_mm)) + 1, 3).astype(int)
    grown = dilated(np.pad(mask, np.stack([pads, pads], axis=1)), spacing_mm, radius_mm)
    shut = ~largest_component(~eroded(grown, spacing_mm, radius_mm))
    return np.ascontiguousarray(shut[tuple(slice(pad, -pad) for pad in pads)])


def touching(mask: np.ndarray) -> np.ndarray:
    """The mask and its 26 neighbours."""
    return dilated(mask, 1.0, 1.75)


class _Components:
    """Of voxels that share a face. They are found from runs along the last axis, of which a head has few."""

    def __init__(self, mask: np.ndarray, *, within_planes: bool = False) -> None:
        self._shape = nx, ny, nz = mask.shape
        rows = np.zeros((nx * ny * (nz + 1) + 1), bool)  # with a gap before the first row, and after each
        rows[1:].reshape(nx, ny, nz + 1)[..., :nz] = mask
        self._edges = np.flatnonzero(rows[1:] != rows[:-1])
        starts, stops = (np.ascontiguousarray(self._edges[n::2]) for n in range(2))
        plane = ny * (nz + 1)
        self.lengths = stops - starts
        self.of_run = morphology_kernels.join_runs(
            starts, stops, (nz + 1,) if within_planes else (nz + 1, plane), plane
        )

    def at(self, seeds: np.ndarray) -> np.ndarray:
        """Which components hold a seed. Every seed is in the mask."""
        begins = _Components(seeds, within_planes=True)._edges[::2]
        return self.of_run[np.searchsorted(self._edges[::2], begins, side="right") - 1]

    def mask_of(self, components: np.ndarray) -> np.ndarray:
        nx, ny, nz = self._shape
        kept = np.zeros(len(self._edges) + 1, bool)
        kept[1::2] = np.isin(self.of_run, components)
        rows = np.repeat(kept, np.diff(self._edges, prepend=0, append=nx * ny * (nz + 1)))
        return np.ascontiguousarray(rows.reshape(nx, ny, nz + 1)[..., :nz])


def largest_component(mask: np.ndarray) -> np.ndarray:
    found = _Components(mask)
    return found.mask_of(np.bincount(found.of_run, found.lengths, minlength=1).argmax(0, keepdims=True))


def large_components(mask: np.ndarray) -> np.ndarray:
    """Those of over a fifth of the largest."""
    found = _Components(mask)
    sizes = np.bincount(found.of_run, found.lengths, minlength=1)
    return found.mask_of(np.flatnonzero(sizes > sizes.max() / 5))


def components_meeting(mask: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    found = _Components(mask)
    return found.mask_of(found.at(seeds & mask))


def filled_slices(mask: np.ndarray) -> np.ndarray:
    """Holes filled within each slice of the last axis, which shuts airways that are open to the neck."""
    slices = np.pad(np.moveaxis(~mask, 2, 0), ((0, 0), (1, 1), (1, 1)), constant_values=True)
    corners = np.zeros(slices.shape, bool)
    corners[:, 0, 0] = True
    found = _Components(slices, within_planes=True)
    return np.ascontiguousarray(np.moveaxis(~found.mask_of(found.at(corners))[:, 1:-1, 1:-1], 0, 2))
