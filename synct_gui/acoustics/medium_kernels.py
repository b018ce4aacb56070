"""Sample a head's tissues, and filter samples down to a grid."""

import numpy as np

from synct_gui.core.compiled import helper, kernel
from synct_gui.core.hounsfield import AIR_BELOW_HU
from synct_gui.core.sampling_kernels import cubic, nearest, transformed

# Zones of the head. In the first two the CT is ignored; in the rest it tells bone from what the name says.
WATER_ZONE, BRAIN_ZONE, WATER_OR_BONE, BRAIN_OR_BONE, AIR_OR_BONE, MARROW_OR_BONE = range(6)
# Rows of the table of properties. Bone has one for each HU.
WATER_ROW, BRAIN_ROW, AIR_ROW, FIRST_BONE_ROW = range(4)

Head = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, float, np.ndarray]
"""Zones and their voxel_from_point; HU spline coefficients and theirs; where bone starts; the table of properties."""


@helper
def table_row(head: Head, i: float, j: float, k: float) -> int:
    zones, zone_from_point, hu_spline, hu_from_point, bone_from_hu, table = head
    x, y, z = transformed(zone_from_point, i, j, k)
    zone = int(nearest(zones, x, y, z, WATER_ZONE))
    if zone < WATER_OR_BONE:
        return zone
    x, y, z = transformed(hu_from_point, i, j, k)
    hu = cubic(hu_spline, x, y, z, 0.0)
    if hu >= bone_from_hu or zone == MARROW_OR_BONE:
        return min(FIRST_BONE_ROW + int(max(hu, 0.0) + 0.5), len(table) - 1)
    if zone == AIR_OR_BONE and hu < AIR_BELOW_HU:
        return AIR_ROW
    return BRAIN_ROW if zone == BRAIN_OR_BONE else WATER_ROW


@kernel
def sample_head(head: Head, out: np.ndarray) -> None:
    table = head[5]
    for i in range(out.shape[1]):
        for j in range(out.shape[2]):
            for k in range(out.shape[3]):
                row = np.uint32(table_row(head, i, j, k))
                for channel in range(4):
                    out[channel, i, j, k] = table[row, channel]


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
