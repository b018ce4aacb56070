"""Sample a head's tissues, and filter samples down to a grid."""

from typing import Any

import numpy as np

from synct_gui.core.compiled import helper, kernel, rule
from synct_gui.core.hounsfield import AIR_BELOW_HU
from synct_gui.core.rule_kernels import larger, smaller, where
from synct_gui.core.sampling_kernels import cubic, linear, nearest, transformed

# Zones of the head. In the first three the CT is ignored; in the rest it tells bone from what the name says,
# and in the last it alone decides.
WATER_ZONE, BRAIN_ZONE, SKIN_ZONE, SKIN_OR_BONE, BRAIN_OR_BONE, AIR_OR_BONE, BY_HU = range(7)
# Rows of the table of properties. The last kind has one for each HU from the lowest.
WATER_ROW, BRAIN_ROW, SKIN_ROW, AIR_ROW, FIRST_BONE_ROW = range(5)

LOWEST_HU, _BLENDED_HU = -1000.0, 300.0

Head = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, float, np.ndarray]
"""Zones and their voxel_from_point; HU spline coefficients and theirs; where bone starts; the table of properties."""


@helper
def _change_per_point(hu_spline: np.ndarray, matrix: np.ndarray, x: float, y: float, z: float) -> float:
    """The size of the HU gradient, per step between points."""
    squared = 0.0
    for axis in range(3):
        dx, dy, dz = matrix[0, axis] / 2, matrix[1, axis] / 2, matrix[2, axis] / 2
        squared += (
            linear(hu_spline, x + dx, y + dy, z + dz, 0.0) - linear(hu_spline, x - dx, y - dy, z - dz, 0.0)
        ) ** 2
    return np.sqrt(squared)


@rule
def is_blended(zone: Any, hu: Any, bone_from_hu: float) -> Any:
    return (zone != BY_HU) & (abs(hu - bone_from_hu) < _BLENDED_HU)


@rule
def tissue_of(zone: Any, hu: Any, change: Any, bone_from_hu: float, rows: int) -> tuple:
    """A row for the soft tissue; one for the bone, to be rounded down; and the bone's share.

    Properties jump where bone starts. The share of the cell beyond that jump keeps its place from being rounded.
    `change` is that of the HU across the cell.
    """
    is_air = (zone == AIR_OR_BONE) & (hu < AIR_BELOW_HU)
    soft = where(zone == BRAIN_OR_BONE, BRAIN_ROW, where(is_air, AIR_ROW, SKIN_ROW))
    blended, change = is_blended(zone, hu, bone_from_hu), larger(change, 1.0)
    whole = where((hu >= bone_from_hu) | (zone == BY_HU), 1.0, 0.0)
    share = where(blended, smaller(larger(0.5 + (hu - bone_from_hu) / change, 0.0), 1.0), whole)
    bone_hu = where(blended & (share < 1), bone_from_hu + share * change / 2, hu)
    return soft, smaller(FIRST_BONE_ROW + larger(bone_hu - LOWEST_HU, 0.0) + 0.5, rows - 1.0), share


@helper
def tissue_at(head: Head, i: float, j: float, k: float) -> tuple[int, int, float]:
    zones, zone_from_point, hu_spline, hu_from_point, bone_from_hu, table = head
    x, y, z = transformed(zone_from_point, i, j, k)
    zone = int(nearest(zones, x, y, z, WATER_ZONE))
    if zone < SKIN_OR_BONE:
        return zone, zone, 0.0
    x, y, z = transformed(hu_from_point, i, j, k)
    hu = cubic(hu_spline, x, y, z, 0.0)
    change = _change_per_point(hu_spline, hu_from_point, x, y, z) if is_blended(zone, hu, bone_from_hu) else 0.0
    soft, bone, share = tissue_of(zone, hu, change, bone_from_hu, len(table))
    return soft, int(bone), share


@kernel
def sample_head(head: Head, out: np.ndarray) -> None:
    zones, zone_from_point, _, _, _, table = head
    row_zones = np.empty(out.shape[3], np.uint8)
    dx, dy, dz = zone_from_point[0, 2], zone_from_point[1, 2], zone_from_point[2, 2]
    for i in range(out.shape[1]):
        for j in range(out.shape[2]):
            # Most points are plain water, brain or skin, so a row is first filled as if all were.
            x, y, z = transformed(zone_from_point, i, j, 0)
            for k in range(len(row_zones)):
                row_zones[k] = nearest(zones, x + k * dx, y + k * dy, z + k * dz, WATER_ZONE)
            for channel in range(4):
                row, water, brain = out[channel, i, j], table[WATER_ROW, channel], table[BRAIN_ROW, channel]
                skin = table[SKIN_ROW, channel]
                for k in range(len(row)):
                    row[k] = brain if row_zones[k] == BRAIN_ZONE else skin if row_zones[k] == SKIN_ZONE else water
            for k in range(len(row_zones)):
                if row_zones[k] >= SKIN_OR_BONE:
                    soft, bone, share = tissue_at(head, i, j, k)
                    for channel in range(4):
                        base = table[np.uint32(soft), channel]
                        out[channel, i, j, k] = base + np.float32(share) * (table[np.uint32(bone), channel] - base)


@kernel
def _halved_first_axis(values: np.ndarray, taps: np.ndarray) -> np.ndarray:
    out = np.zeros(((len(values) - len(taps)) // 2 + 1, values.shape[1]), np.float32)
    for i in range(len(out)):
        total = out[i]
        for tap in range(len(taps)):
            weight, source = taps[tap], values[2 * i + tap]
            for k in range(len(total)):
                total[k] += weight * source[k]
    return out


@kernel
def halved(values: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """Filter along each axis, and keep every second sample that has all its taps."""
    nx, ny, nz = values.shape
    planes = _halved_first_axis(values.reshape(nx, ny * nz), taps)
    out = np.empty((len(planes), (ny - len(taps)) // 2 + 1, (nz - len(taps)) // 2 + 1), np.float32)
    for i in range(len(planes)):
        rows = _halved_first_axis(planes[i].reshape(ny, nz), taps)
        columns = _halved_first_axis(np.ascontiguousarray(rows.T), taps)
        for j in range(out.shape[1]):
            for k in range(out.shape[2]):
                out[i, j, k] = columns[k, j]
    return out
