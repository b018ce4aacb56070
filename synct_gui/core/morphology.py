"""Operations on boolean arrays, with radii in millimetres."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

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
    return distance_to(mask, spacing_mm, radius_mm + 0.1) <= radius_mm + 1e-3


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


def largest_component(mask: np.ndarray) -> np.ndarray:
    labels, count = ndimage.label(mask)
    return mask if count < 2 else labels == np.bincount(labels[mask]).argmax()


def components_meeting(mask: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    labels, count = ndimage.label(mask)
    kept = np.zeros(count + 1, bool)
    kept[labels[seeds & mask]] = True
    return kept[labels]


def filled_slices(mask: np.ndarray) -> np.ndarray:
    """Holes filled within each slice of the last axis, which shuts airways that are open to the neck."""
    in_plane = np.zeros((3, 3, 3), bool)
    in_plane[1] = ndimage.generate_binary_structure(2, 1)
    slices = np.pad(np.moveaxis(~mask, 2, 0), ((0, 0), (1, 1), (1, 1)), constant_values=True)
    labels, _ = ndimage.label(slices, in_plane)
    return np.ascontiguousarray(np.moveaxis((labels != labels[:, :1, :1])[:, 1:-1, 1:-1], 0, 2))
