"""Put a medium on a grid with tensors. The rules are those of the kernels, and only the loops differ."""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np
import torch
from torch import Tensor

from synct_gui.acoustics.media import medium_kernels
from synct_gui.acoustics.media.medium import AIR, HALVING_TAPS, Medium, band_limited, fine_grid
from synct_gui.acoustics.media.scan_medium import ScanMedium
from synct_gui.core.progress import Progress
from synct_gui.core.sampling_kernels import spline_weights, transformed
from synct_gui.core.volume import Grid

BLOCK = 128
Voxels = Sequence[Tensor]
"""The three coordinates."""


def blocks_of(grid: Grid) -> list[tuple[slice, ...]]:
    return list(product(*([slice(at, min(n, at + BLOCK)) for at in range(0, n, BLOCK)] for n in grid.shape)))


def indices_of(grid: Grid, device: torch.device) -> list[Tensor]:
    """They broadcast to the grid's shape."""
    return [
        torch.arange(n, device=device).view(shape)
        for n, shape in zip(grid.shape, ((-1, 1, 1), (-1, 1), (-1,)), strict=True)
    ]


def linear_weights(t: Tensor) -> tuple[Tensor, Tensor]:
    return 1 - t, t


def interpolated(data: Tensor, voxels: Voxels, weights_of: Callable[[Tensor], tuple] | None, outside: float) -> Tensor:
    """With the weights of two or four neighbours along each axis, or else from the nearest."""
    taps = []
    for place, length, stride in zip(voxels, data.shape, data.stride(), strict=True):
        low = (place if weights_of else place + 0.5).floor()
        weights = weights_of(place - low) if weights_of else (1,)
        first = low.long() - (len(weights) - 1) // 2
        taps.append([((first + n).clamp(0, length - 1) * stride, weight) for n, weight in enumerate(weights)])
    values = sum(u * sum(v * sum(w * data.take(i + j + k) for k, w in taps[2]) for j, v in taps[1]) for i, u in taps[0])
    x, y, z = ((place > -0.5) & (place < length - 0.5) for place, length in zip(voxels, data.shape, strict=True))
    return torch.where(x & y & z, values, outside)


def _sample_head(head: medium_kernels.Head, zones: Tensor, spline: Tensor, table: Tensor, grid: Grid) -> Tensor:
    """(*shape, 4)."""
    _, zone_from_point, _, hu_from_point, bone_from_hu, _ = head
    zone = interpolated(
        zones, transformed(zone_from_point, *indices_of(grid, zones.device)), None, medium_kernels.WATER_ZONE
    )
    out = table[zone.clamp(max=medium_kernels.SKIN_ZONE).long()]
    near_bone = (zone >= medium_kernels.SKIN_OR_BONE).nonzero(as_tuple=True)
    zone, voxels = zone[near_bone], transformed(hu_from_point, *near_bone)
    hu = interpolated(spline, voxels, spline_weights, 0.0)
    blended, change = medium_kernels.is_blended(zone, hu, bone_from_hu), torch.zeros_like(hu)
    middle = [place[blended] for place in voxels]
    for step in hu_from_point[:3, :3].T.tolist():
        ahead, behind = ([m + side * s / 2 for m, s in zip(middle, step, strict=True)] for side in (1, -1))
        change[blended] += (
            interpolated(spline, ahead, linear_weights, 0) - interpolated(spline, behind, linear_weights, 0)
        ) ** 2
    soft, bone, share = medium_kernels.tissue_of(zone, hu, change.sqrt(), bone_from_hu, len(table))
    out[near_bone] = torch.lerp(table[soft], table[bone.long()], share[:, None])
    return out


def band_limited_on(
    device: torch.device, medium: Medium, grid: Grid, frequency_hz: float, progress: Progress
) -> list[Tensor]:
    """As `band_limited`, which also serves the layered media of the validation."""
    if not isinstance(medium, ScanMedium):
        return [
            torch.as_tensor(channel, device=device) for channel in band_limited(medium, grid, frequency_hz, progress)
        ]
    zones, _, spline, _, _, table = medium.kernel_arguments(np.eye(4), frequency_hz)
    arrays = [torch.as_tensor(array, device=device) for array in (zones, spline, table)]
    channels, blocks = torch.empty((4, *grid.shape), device=device), blocks_of(grid)
    for number, box in enumerate(blocks):
        progress.report(number / len(blocks))
        fine = fine_grid(grid.cropped(box))
        values = _sample_head(
            medium.kernel_arguments(fine.world_from_voxel, frequency_hz), arrays[0], arrays[1], arrays[2], fine
        )
        for axis in range(3):
            windows = values.unfold(axis, len(HALVING_TAPS), 2).unbind(-1)
            values = sum(map(torch.mul, windows[1:], HALVING_TAPS[1:].tolist()), windows[0] * float(HALVING_TAPS[0]))
        channels[:, *box] = values.movedim(-1, 0)
    return [*channels[:AIR], channels[AIR] > 0.5]
