"""Find the body and its bones in a CT of any part of it. Nothing here assumes a skull."""

import numpy as np
from scipy import ndimage

from synct_gui.core import morphology
from synct_gui.core.errors import InputError
from synct_gui.core.hounsfield import AIR_BELOW_HU, AIR_HU, BONE_HU, CANCELLOUS_HU, HU_RANGE
from synct_gui.core.sampling import coarsened, resample, resample_mask
from synct_gui.core.volume import Volume
from synct_gui.imaging.masks import Anatomy

SPACING_MM = 1.5
_SMALLEST_BONE_MM3 = 2000.0
_WIDEST_MARROW_MM = 28.0
_SHALLOWEST_MM, _DEEPEST_MM = 10.0, 90.0


def body_mask(rough_ct: Volume) -> np.ndarray:
    """All under the skin, both legs included. Opening parts it from the couch."""
    core = morphology.eroded(rough_ct.data > AIR_BELOW_HU, SPACING_MM, 6.0)
    if not core.any():
        raise InputError("no body was found in this CT.")
    return morphology.filled_slices(morphology.dilated(morphology.large_components(core), SPACING_MM, 6.0))


def pieces(mask: np.ndarray, voxel_mm3: float) -> list[np.ndarray]:
    """The connected ones that are large enough to be a bone."""
    labels, _ = ndimage.label(mask, np.ones((3, 3, 3)))
    sizes = np.bincount(labels[mask], minlength=1)
    return [labels == label for label in np.flatnonzero(sizes * voxel_mm3 >= _SMALLEST_BONE_MM3)]


def solid_bone(rough_ct: Volume, body: np.ndarray) -> np.ndarray:
    """By threshold, with the marrow filled in. Bones that touch stay joined."""
    found = pieces((rough_ct.data >= CANCELLOUS_HU) & body, SPACING_MM**3)
    if not found:
        raise InputError("no bone was found in this CT.")
    return filled_bone(np.logical_or.reduce(found))


def filled_bone(dense: np.ndarray) -> np.ndarray:
    bone = morphology.closed(dense, SPACING_MM, 3.0)
    holes = morphology.filled_slices(bone) & ~bone
    # A slice through the pelvic ring encloses far more than marrow.
    wide = morphology.distance_to(~holes, (SPACING_MM, SPACING_MM, 1e3), _WIDEST_MARROW_MM) > _WIDEST_MARROW_MM / 2 + 2
    return bone | holes & ~morphology.components_meeting(holes, wide)


def find_body_anatomy(ct: Volume, bones: Volume | None = None) -> Anatomy:
    """`bones` is the user's mask of those to show."""
    ct = ct.with_data(np.clip(ct.data, *HU_RANGE))
    rough = coarsened(ct, SPACING_MM, AIR_HU)
    body = body_mask(rough)
    bone = resample_mask(bones, rough.grid).data if bones else (rough.data >= CANCELLOUS_HU) & body
    kept = resample_mask(rough.with_data(morphology.dilated(body, SPACING_MM, 3.0)), ct.grid).data
    cleared = ct.with_data(np.where(kept, ct.data, np.float32(AIR_HU)))
    return Anatomy(cleared, *map(rough.with_data, (body, bone, body & ~bone, body)), is_head=False)


def shallow_bone_mm(anatomy: Anatomy) -> np.ndarray:
    """A point on a cortex that faces the skin, and is far from the scan's edges. With no bone, the middle."""
    body, grid = anatomy.body.data, anatomy.body.grid
    dense = pieces(anatomy.skull.data & (resample(anatomy.hu, grid).data >= BONE_HU), SPACING_MM**3)
    if not dense:
        return anatomy.cavity_centre_mm
    solid = filled_bone(np.logical_or.reduce(dense))
    voxels = np.argwhere(solid & ~morphology.eroded(solid, SPACING_MM, SPACING_MM))
    depth_mm = morphology.distance_to(~body, SPACING_MM, _DEEPEST_MM)[tuple(voxels.T)]
    off_middle_mm = SPACING_MM * np.linalg.norm(voxels - np.divide(body.shape, 2), axis=1)
    return grid.to_world(voxels[(depth_mm + 0.8 * off_middle_mm + _DEEPEST_MM * (depth_mm < _SHALLOWEST_MM)).argmin()])
