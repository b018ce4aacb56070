"""The paper's clean-up of a synthetic CT."""

import numpy as np
from scipy import ndimage

from synct_gui.core import morphology
from synct_gui.core.hounsfield import BONE_HU, CANCELLOUS_HU, HU_RANGE, SOFT_TISSUE_HU
from synct_gui.core.volume import Volume

_CONTEXT_MM = 2.0
_DENSEST_SOFT_TISSUE_HU = 150.0


def skull_region(ct: Volume) -> np.ndarray:
    """The largest piece of bone, and 2 mm around it."""
    return morphology.dilated(morphology.largest_component(ct.data >= BONE_HU), ct.grid.spacing_mm, _CONTEXT_MM)


def without_false_bone(ct: Volume) -> Volume:
    """Bone away from the skull becomes soft tissue, with the blurred rim around it."""
    outside = ~skull_region(ct)
    false_bone = morphology.dilated(outside & (ct.data >= BONE_HU), ct.grid.spacing_mm, _CONTEXT_MM)
    removed = outside & false_bone & (ct.data > _DENSEST_SOFT_TISSUE_HU)
    return ct.with_data(np.where(removed, np.float32(SOFT_TISSUE_HU), ct.data))


def skull_only(ct: Volume) -> Volume:
    return ct.with_data(np.where(skull_region(ct), ct.data, np.float32(HU_RANGE[0])))


def without_islands(hu: Volume, smallest_ml: float) -> Volume:
    labels, _ = ndimage.label(hu.data >= CANCELLOUS_HU)
    is_small = np.bincount(labels.ravel()) * hu.grid.voxel_volume_mm3 < 1e3 * smallest_ml
    return hu.with_data(np.where(is_small[labels] & (labels > 0), np.float32(SOFT_TISSUE_HU), hu.data))
