"""From MR to a synthetic CT in the same space."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from synct_gui.core.child import run_in_child, started_early
from synct_gui.core.hounsfield import AIR_HU, HU_RANGE, SOFT_TISSUE_HU
from synct_gui.core.progress import SILENT, Progress
from synct_gui.core.sampling import CUBIC, LINEAR, resample, resample_mask
from synct_gui.core.volume import Volume, bounding_box
from synct_gui.sct.card import ModelCard
from synct_gui.sct.cleanup import skull_region, without_false_bone, without_islands
from synct_gui.sct.intensities import normalised
from synct_gui.sct.recipes import Recipe

COARSEST_OUTPUT_MM = 1.0
_INFERENCE = "synct_gui.sct.inference"
_AROUND_BODY_MM = 4.0
_UNCERTAINTY_WIDTH_MM = 3.0
_SHARE_CORES = {"OMP_WAIT_POLICY": "passive"}  # the registration and the window run meanwhile
# Without this, the C library hands every activation back to the system and faults it in again.
_KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**27), "MALLOC_TRIM_THRESHOLD_": str(2**28)}


@dataclass(frozen=True, eq=False)
class Synthetic:
    hu: Volume
    uncertainty_hu: Volume
    """The model's own estimate of its error; or, where it makes none, how far its passes disagree."""


def network_input(channels: Sequence[Volume], outline: Volume, recipe: Recipe) -> tuple[np.ndarray, Volume]:
    """The MR as the network sees it, in training and in use, and the body's mask on that grid."""
    grid = channels[0].grid.respaced(recipe.spacing_mm)
    order = LINEAR if recipe.normalisation == "z-score" else CUBIC  # cubic would spoil the exact zeros that it skips
    image = normalised(np.stack([resample(channel, grid, order).data for channel in channels]), recipe)
    body = resample_mask(outline, grid)
    box = bounding_box(body.data, _AROUND_BODY_MM / grid.spacing_mm)
    return np.ascontiguousarray(image[(slice(None), *box)], np.float32), body.cropped(box)


def network_starting() -> AbstractContextManager[None]:
    """Torch loads while the block prepares the images."""
    return started_early(_INFERENCE, _KEEP_FREED_MEMORY | _SHARE_CORES)


def synthesize(
    channels: Sequence[Volume], outline: Volume, model: Path, card: ModelCard, progress: Progress = SILENT
) -> Synthetic:
    """`outline` is a mask of the body."""
    recipe, scanned = card.recipe, channels[0].grid
    image, body = network_input(channels, outline, recipe)
    grid = body.grid
    mean, spread = run_in_child(
        f"{_INFERENCE}:predict_hu",
        model,
        card,
        image,
        body,
        scanned.world_from_voxel[:3, scanned.spacing_mm.argmax()],
        progress=progress.part(0.05, 0.92),
        environment=_KEEP_FREED_MEMORY | _SHARE_CORES,
    )
    # The output keeps the model's own detail where that is finer than the MR's voxels.
    spacing = np.minimum(channels[0].grid.spacing_mm, np.minimum(grid.spacing_mm, COARSEST_OUTPUT_MM) * (1 + 1e-7))
    out = channels[0].grid.respaced(spacing)
    hu = resample(body.with_data(mean), out, CUBIC, AIR_HU)
    hu = hu.with_data(np.clip(np.rint(hu.data), *HU_RANGE))
    if recipe.skull_only:
        soft = np.where(resample_mask(outline, out).data, np.float32(SOFT_TISSUE_HU), np.float32(AIR_HU))
        hu = hu.with_data(np.where(skull_region(hu), np.maximum(hu.data, np.minimum(soft, 0)), soft))
    elif recipe.anatomy == "head":
        hu = without_false_bone(hu)
    elif recipe.smallest_bone_ml:
        hu = without_islands(hu, recipe.smallest_bone_ml)
    widths = 2 * np.rint(_UNCERTAINTY_WIDTH_MM / grid.spacing_mm / 2 - 0.5).astype(int) + 1
    local = np.sqrt(np.maximum(0, ndimage.uniform_filter(spread**2, widths)))
    return Synthetic(hu, Volume(np.rint(local), grid.world_from_voxel))
