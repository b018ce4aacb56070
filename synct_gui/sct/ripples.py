"""Thick slices cut the vault at a slant. That leaves terraces along it, and blurs its three layers into one.

The constants make the sCT of a real T1, thickened to 5 mm, most like the sCT of that T1 as it was scanned.
"""

import numpy as np
from scipy import ndimage

from synct_gui.core import morphology, transforms
from synct_gui.core.hounsfield import AIR_HU, SOFT_TISSUE_HU
from synct_gui.core.sampling import coarsened, mask_at, values_at
from synct_gui.core.volume import Grid, Volume

THICKEST_THIN_SLICE_MM = 2.01
_COARSE_MM = 2.0
_SHAPE_BLUR_MM = 5.0
_SKULL_REACH_MM = 13.0
_SMOOTHING_TERRACES, _MOST_SMOOTHING_SLICES = 0.35, 0.7
_SHARPENING_PER_MM, _TABLE_MM, _DENSEST_TABLE_HU = 0.15, 2.0, 2000.0


def _vault(ct: Volume, cavity: Volume) -> tuple[np.ndarray, np.ndarray]:
    """The voxels in and beside the bone around the cavity, and the smooth normal at each."""
    coarse = coarsened(cavity.with_data(cavity.data.astype(np.float32)), _COARSE_MM)
    outside_mm = morphology.signed_distance(coarse.data > 0.5, _COARSE_MM, 2 * _SKULL_REACH_MM)
    slopes = np.gradient(ndimage.gaussian_filter(outside_mm, _SHAPE_BLUR_MM / _COARSE_MM, mode="nearest"))
    voxels = np.argwhere(morphology.dilated(ct.data > 200, ct.grid.spacing_mm, 2.0))
    voxels = voxels[mask_at(coarse.with_data(outside_mm < _SKULL_REACH_MM), ct.grid.to_world(voxels))]
    gradient = np.stack([values_at(coarse.with_data(slope), ct.grid.to_world(voxels)) for slope in slopes], axis=1)
    return voxels, transforms.unit(gradient @ coarse.grid.voxel_from_world[:3, :3] + 1e-9)


def without_ripples(ct: Volume, cavity: Volume, scanned: Grid) -> Volume:
    """Smooth up and down the vault's slope, and sharpen across it. A wall square to the slices needs neither."""
    axis = int(scanned.spacing_mm.argmax())
    slice_mm, across_slices = scanned.spacing_mm[axis], transforms.unit(scanned.world_from_voxel[:3, axis])
    voxels, normal = _vault(ct, cavity)
    points, index, facing = ct.grid.to_world(voxels), tuple(voxels.T), (normal @ across_slices)[:, None]
    uphill = across_slices - facing * normal
    sine = np.linalg.norm(uphill, axis=1, keepdims=True) + 1e-6
    slices = np.minimum(_SMOOTHING_TERRACES / sine, _MOST_SMOOTHING_SLICES) * np.minimum(1, 2.5 * np.abs(facing))
    taps = np.linspace(-2, 2, 9)
    along = [values_at(ct, points + tap * slices * slice_mm * uphill / sine, AIR_HU) for tap in taps]
    out = ct.with_data(ct.data.copy())
    out.data[index] = smooth = np.average(along, axis=0, weights=np.exp(-(taps**2) / 2))
    beside = np.mean([values_at(out, points + side * _TABLE_MM * normal, AIR_HU) for side in (-1, 1)], axis=0)
    sharp = smooth + _SHARPENING_PER_MM * slice_mm * np.abs(facing[:, 0]) * (smooth - beside)
    out.data[index] = np.rint(np.clip(sharp, np.minimum(smooth, SOFT_TISSUE_HU), np.maximum(smooth, _DENSEST_TABLE_HU)))
    return out
