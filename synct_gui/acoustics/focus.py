"""Measure the focus of a complex field, between its samples: the nearest voxel can be 8% low on each axis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import ndimage, special

from synct_gui.core import transforms
from synct_gui.core.errors import SimulationError
from synct_gui.core.sampling import resample_mask
from synct_gui.core.transforms import Point
from synct_gui.core.volume import Grid, Volume

SINC_REACH = 5
_KAISER_BETA = 6.5
_MOST_CANDIDATES = 12
_VOLUME_SAMPLES = 2_000_000


@dataclass(frozen=True)
class Focus:
    peak: float
    peak_position_mm: Point
    at_aim: float
    shift_mm: float
    volume_mm3: float
    """Of the connected region above half the peak."""
    size_mm: Point
    """Full widths at half the peak, along the device's x, y and beam axes."""
    at_target: float | None = None
    """With the next, only where the focus is steered off the target."""
    target_to_peak_mm: float | None = None

    def scaled(self, factor: float) -> "Focus":
        at_target = self.at_target and self.at_target * factor
        return replace(self, peak=self.peak * factor, at_aim=self.at_aim * factor, at_target=at_target)

    def known(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


def sinc_weights(positions: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Band-limited interpolation weights, of shape (positions, indices)."""
    offset = positions[:, None] - indices
    weights, near = np.zeros(offset.shape), np.abs(offset) < SINC_REACH
    window = special.i0(_KAISER_BETA * np.sqrt(1 - (offset[near] / SINC_REACH) ** 2)) / special.i0(_KAISER_BETA)
    weights[near] = np.sinc(offset[near]) * window
    return weights


def interpolated(data: np.ndarray, axes: Sequence[np.ndarray]) -> np.ndarray:
    """Values on the lattice of these voxel coordinates."""
    box = tuple(
        slice(max(0, int(axis.min()) - SINC_REACH), min(n, int(axis.max()) + SINC_REACH + 1))
        for axis, n in zip(axes, data.shape, strict=True)
    )
    values = data[box]
    for axis, side in zip(axes, box, strict=True):
        values = np.tensordot(values, sinc_weights(axis, np.arange(side.start, side.stop)).astype(np.float32), (0, 1))
    return values


def amplitude_at(pressure: Volume, point_mm: np.ndarray) -> float:
    return float(np.abs(interpolated(pressure.data, list(pressure.grid.to_voxel(point_mm)[:, None]))).item())


def measure_focus(pressure: Volume, interior: Volume, aim_mm: np.ndarray) -> Focus:
    """The peak is the highest amplitude within `interior`."""
    amplitude = np.abs(pressure.data)
    amplitude *= resample_mask(interior, pressure.grid).data
    if not amplitude.max() > 0:
        raise SimulationError("No sound gets in from this pose.")
    peak, voxel = max(
        (_climbed(pressure, interior, start) for start in _candidates(amplitude)), key=lambda found: found[0]
    )
    position = pressure.grid.to_world(voxel)
    return Focus(
        peak=peak,
        peak_position_mm=transforms.as_point(position),
        at_aim=amplitude_at(pressure, aim_mm),
        shift_mm=float(np.linalg.norm(position - aim_mm)),
        volume_mm3=_focal_volume_mm3(pressure, interior, voxel, peak),
        size_mm=transforms.as_point([_full_width_mm(pressure, interior, voxel, peak, axis) for axis in range(3)]),
    )


def with_target(focus: Focus, pressure: Volume, target_mm: np.ndarray) -> Focus:
    """Its pressure is unknown if it lies outside the solved box."""
    voxel = pressure.grid.to_voxel(target_mm)
    is_solved = (voxel >= 0).all() and (voxel <= np.subtract(pressure.data.shape, 1)).all()
    return replace(
        focus,
        at_target=amplitude_at(pressure, target_mm) if is_solved else None,
        target_to_peak_mm=float(np.linalg.norm(target_mm - focus.peak_position_mm)),
    )


def _lattice(
    pressure: Volume, interior: Volume | None, first: np.ndarray, step: float, shape: Sequence[int] | np.ndarray
) -> np.ndarray:
    """Amplitudes on a finer lattice, and zero outside the interior."""
    grid = Grid(tuple(shape), pressure.world_from_voxel @ transforms.affine(step, first))
    axes = [start + step * np.arange(n) for start, n in zip(first, shape, strict=True)]
    return np.abs(interpolated(pressure.data, axes)) * (resample_mask(interior, grid).data if interior else 1)


def _candidates(amplitude: np.ndarray) -> list[np.ndarray]:
    """The highest voxels of separate lobes, any of which may hold the true peak."""
    high = np.flatnonzero(amplitude > 0.75 * amplitude.max())
    voxels = np.stack(np.unravel_index(high[np.argsort(-amplitude.ravel()[high])], amplitude.shape), axis=1)
    chosen: list[np.ndarray] = []
    while len(voxels) and len(chosen) < _MOST_CANDIDATES:
        chosen.append(voxels[0])
        voxels = voxels[np.abs(voxels - voxels[0]).max(axis=1) > 1]
    return chosen


def _climbed(pressure: Volume, interior: Volume, voxel: np.ndarray) -> tuple[float, np.ndarray]:
    for step in (1 / 4, 1 / 32):
        values = _lattice(pressure, interior, voxel - 6 * step, step, (13, 13, 13))
        voxel = voxel + (np.array(np.unravel_index(values.argmax(), values.shape)) - 6) * step
    return float(values.max()), voxel


def _focal_volume_mm3(pressure: Volume, interior: Volume, voxel: np.ndarray, peak: float) -> float:
    """Look in a box around the peak, and widen each side that the region reaches."""
    reach = np.full((2, 3), 6.0)
    limit = np.array([voxel, np.array(pressure.data.shape) - 1 - voxel]).clip(0)
    while True:
        reach = np.minimum(reach, limit)
        step = float(np.clip((np.prod(reach.sum(axis=0)) / _VOLUME_SAMPLES) ** (1 / 3), 1 / 6, 1))
        below, above = (reach / step).astype(int)
        labels, _ = ndimage.label(
            _lattice(pressure, interior, voxel - below * step, step, below + above + 1) >= peak / 2
        )
        region = (labels == labels[tuple(below)]) & (labels > 0)
        touched = np.array([[region.take(end, axis).any() for axis in range(3)] for end in (0, -1)]) & (reach < limit)
        if not touched.any():
            return float(region.sum() * step**3 * pressure.grid.voxel_volume_mm3)
        reach[touched] *= 2


def _full_width_mm(pressure: Volume, interior: Volume, voxel: np.ndarray, peak: float, axis: int) -> float:
    step, along = 1 / 16, np.arange(3) == axis
    middle = int(max(0, voxel[axis]) / step)
    shape = np.where(along, int(pressure.data.shape[axis] / step), 1)
    # Only the beam's axis stops at the bone: a peak just under it would otherwise have no width.
    line = _lattice(pressure, interior if axis == 2 else None, voxel - along * middle * step, step, shape).ravel()
    low = np.flatnonzero(line < peak / 2)
    samples = low[low > middle].min(initial=len(line)) - low[low < middle].max(initial=-1) - 1
    return float(samples * step * pressure.grid.spacing_mm[axis])
