"""The generator's losses, on CT scaled to −1 … 1. Tensors are (batch, 1, x, y, z)."""

import torch
from torch import Tensor
from torch.nn import functional

from synct_gui.sct.intensities import from_hu
from synct_gui.sct.recipes import Recipe

_NEAR_BONE = from_hu(300.0)
_WIDEST_DIPLOE_VOXELS = 7
_TROUGH_BLOCK_VOXELS = 8


def sobel(image: Tensor) -> Tensor:
    """The three signed components, unnormalised, with the edges replicated."""
    padded = functional.pad(image, (1,) * 6, mode="replicate")
    components = []
    for slope_axis in (2, 3, 4):
        values = padded
        for axis in (2, 3, 4):
            before, here, after = (values.narrow(axis, start, image.shape[axis]) for start in range(3))
            values = after - before if axis == slope_axis else before + 2 * here + after
        components.append(values)
    return torch.cat(components, dim=1)


def _dilated(image: Tensor) -> Tensor:
    for axis in range(3):
        size = [_WIDEST_DIPLOE_VOXELS if a == axis else 1 for a in range(3)]
        image = functional.max_pool3d(image, size, 1, [n // 2 for n in size])
    return image


def trough_depth(image: Tensor) -> Tensor:
    """How far the diploë lies below its tables, averaged over blocks so that its exact place does not matter."""
    bone = image.clamp(min=from_hu(0.0))
    return functional.avg_pool3d(-_dilated(-_dilated(bone)) - bone, _TROUGH_BLOCK_VOXELS)


def judged(logits: Tensor, *, real: bool) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, torch.full_like(logits, float(real)))


def reconstruction_losses(synthetic: Tensor, real: Tensor, recipe: Recipe) -> dict[str, Tensor]:
    """Each already weighted."""
    error = (synthetic - real).abs()
    if recipe.bone_emphasis:
        near_bone = functional.interpolate(functional.max_pool3d((real > _NEAR_BONE).float(), 2), scale_factor=2)
        error = error * (1 + recipe.bone_emphasis * near_bone)
    losses = {"l1": recipe.l1_weight * error.mean()}
    if recipe.edge_weight:
        losses["edge"] = recipe.edge_weight * sobel(synthetic - real).abs().mean()
    if recipe.trough_weight:
        losses["trough"] = recipe.trough_weight * (trough_depth(synthetic) - trough_depth(real)).abs().mean()
    return losses
