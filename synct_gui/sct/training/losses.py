"""The generator's losses, on CT scaled to −1 … 1. Tensors are (batch, 1, x, y, z)."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from synct_gui.core.hounsfield import AIR_BELOW_HU
from synct_gui.sct.intensities import HU_PER_UNIT, from_hu
from synct_gui.sct.recipes import Recipe

_NEAR_BONE = from_hu(300.0)
_WIDEST_DIPLOE_VOXELS = 7
_TROUGH_BLOCK_VOXELS = 8
_TRAVEL_BLOCK_VOXELS = 8
_WATER, _AIR_BELOW = from_hu(0.0), from_hu(AIR_BELOW_HU)
_AIR_SLOPE, _CLASS_WEIGHT = HU_PER_UNIT / 400, 100.0
_MISSED_BONE_EXTRA = 0.4  # where it is unsure of a thin wall, plain L1 draws none
_ERROR_FLOOR, _EXPECTED_ERROR_WEIGHT = 0.005, 1.0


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


def _density_ratio(profiles: Tensor) -> Tensor:
    """The SDR of each profile along the third axis, averaged over neighbours so that its place does not matter."""
    bone = (profiles - _WATER).clamp(min=0)
    tables = torch.minimum(bone.cummax(2).values, bone.flip(2).cummax(2).values.flip(2))
    return functional.avg_pool2d(1 - (tables - bone).amax(2) / bone.amax(2).clamp(min=0.3), _TROUGH_BLOCK_VOXELS)


def _profile_losses(synthetic: Tensor, real: Tensor, recipe: Recipe) -> dict[str, Tensor]:
    """For profiles through the skull, which run along the third axis."""
    error = synthetic - real
    return {
        "l1": recipe.l1_weight * (error.abs() * (1 + _MISSED_BONE_EXTRA * (real > _NEAR_BONE))).mean(),
        "travel": recipe.travel_weight * error.mean(2).abs().mean(),
        "trough": recipe.trough_weight * (_density_ratio(synthetic) - _density_ratio(real)).abs().mean(),
    }


def reconstruction_losses(synthetic: Tensor, real: Tensor, recipe: Recipe) -> dict[str, Tensor]:
    """Each already weighted. `synthetic` may have all the outputs of a folded U-Net."""
    if recipe.network == "vault":
        return _profile_losses(synthetic, real, recipe)
    synthetic, log_expected, log_odds = synthetic[:, :1], synthetic[:, 1:2], synthetic[:, 2:]
    error = (synthetic - real).abs()
    is_bone = real > min(_NEAR_BONE, from_hu(recipe.bone_from_hu))
    near_bone = functional.interpolate(functional.max_pool3d(is_bone.float(), 2), scale_factor=2)
    weight = 1 + recipe.bone_emphasis * (near_bone + _MISSED_BONE_EXTRA * is_bone)
    losses = {"l1": recipe.l1_weight * (weight * error).mean()}
    if log_expected.numel():
        # Laplace's likelihood. The floor keeps flat air, which is easy, from ruling it.
        log_likelihood = (error.detach() + _ERROR_FLOOR) * (-log_expected.clamp(min=-7)).exp() + log_expected
        losses["expected_error"] = _EXPECTED_ERROR_WEIGHT * (weight * (log_likelihood - math.log(_ERROR_FLOOR))).mean()
        # A dark voxel is air or bone. L1 is content half way, at soft tissue, and learns little from there.
        over_bone = (real - from_hu(recipe.bone_from_hu)) * (HU_PER_UNIT / recipe.bone_from_hu)
        shares = torch.cat([(_AIR_BELOW - real) * _AIR_SLOPE, over_bone], dim=1).add(0.5).clamp(0, 1)
        in_skull = functional.interpolate(functional.max_pool3d(near_bone, 8), scale_factor=8)
        losses["classes"] = _CLASS_WEIGHT * functional.binary_cross_entropy_with_logits(
            log_odds, shares, 1 + in_skull * (2 + 4 * shares[:, :1])
        )
    if recipe.travel_weight:
        excess = functional.leaky_relu(synthetic - _WATER, 0.05) - functional.leaky_relu(real - _WATER, 0.05)
        losses["travel"] = recipe.travel_weight * functional.avg_pool3d(excess, _TRAVEL_BLOCK_VOXELS).abs().mean()
    if recipe.edge_weight:
        losses["edge"] = recipe.edge_weight * sobel(synthetic - real).abs().mean()
    if recipe.trough_weight:
        losses["trough"] = recipe.trough_weight * (trough_depth(synthetic) - trough_depth(real)).abs().mean()
    return losses
