"""Sources of training patches. A patch depends on its seed alone, which is what makes resuming exact."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from synct_gui.core import transforms
from synct_gui.core.hounsfield import BONE_HU
from synct_gui.core.sampling import resample
from synct_gui.core.volume import Grid, Volume
from synct_gui.sct.intensities import from_hu
from synct_gui.sct.recipes import Recipe

_INTENSITY_CHANGE_SHARE = 0.2
_LARGEST_TURN_DEG, _LARGEST_ZOOM = 45, 1.25


class Patches(Protocol):
    def patch(self, seed: Sequence[int]) -> Tensor:
        """The MR's channels and then the CT, in the networks' range."""


@dataclass(frozen=True, eq=False)
class PreparedPair:
    values: np.ndarray
    """(channels + 1, x, y, z), as a patch is. It may be mapped from disk."""

    @cached_property
    def bone_voxels(self) -> np.ndarray:
        return (4 * np.argwhere(self.values[-1, ::4, ::4, ::4] >= from_hu(BONE_HU))).astype(np.int16)


class CroppedPatches:
    def __init__(self, pairs: Sequence[PreparedPair], recipe: Recipe, *, training: bool) -> None:
        """Patches for validation are all on bone, and not augmented."""
        self._pairs = pairs
        self._recipe = recipe if training else recipe.changed(augmentations=(), bone_share=1)

    def patch(self, seed: Sequence[int]) -> Tensor:
        random, recipe = np.random.default_rng(seed), self._recipe
        pair = self._pairs[int(random.integers(len(self._pairs)))]
        size, shape = np.array(recipe.patch), np.array(pair.values.shape[1:])
        if random.random() < recipe.bone_share and len(pair.bone_voxels):
            start = np.clip(
                random.choice(pair.bone_voxels) - size // 2 + random.integers(-size // 4, size // 4),
                0,
                np.maximum(0, shape - size),
            )
        else:
            start = random.integers(np.maximum(0, shape - size) + 1)
        if "rotation" not in recipe.augmentations:
            return torch.from_numpy(augmented(_crop(pair.values, start, size), recipe, random))
        margin = np.array([1, 1, 0]) * (size[:2].max() // 4 + 1)
        turn = np.radians(random.uniform(-_LARGEST_TURN_DEG, _LARGEST_TURN_DEG))
        zoom = _LARGEST_ZOOM ** random.uniform(-1, 1) if "zoom" in recipe.augmentations else 1.0
        margin = np.ceil(margin + np.array([1, 1, 0]) * size * 0.75 * max(0, zoom - 1)).astype(int)
        linear = Rotation.from_euler("z", turn).as_matrix() * (zoom, zoom, 1)
        grid = Grid(recipe.patch, transforms.affine(linear, margin + (size - 1) / 2 - linear @ (size - 1) / 2))
        around = _crop(pair.values, start - margin, size + 2 * margin)
        turned = np.stack([resample(Volume(channel, np.eye(4)), grid, outside=-1).data for channel in around])
        return torch.from_numpy(augmented(turned, recipe, random))


def _crop(values: np.ndarray, start: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Air lies beyond the edges."""
    low, high = np.maximum(0, start), np.minimum(values.shape[1:], start + size)
    inside = values[(slice(None), *map(slice, low, high))].astype(np.float32)
    return np.pad(inside, [(0, 0), *zip(low - start, start + size - high, strict=True)], constant_values=-1)


def _on_another_scanner(mr: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """With other contrast, gain, shading and noise."""
    ramps = np.ix_(*(np.linspace(-1, 1, n, dtype=np.float32) for n in mr.shape[1:]))
    gain = np.exp(random.uniform(-0.25, 0.25) + sum(random.normal(0, 0.08) * ramp for ramp in ramps))
    signal = 2 * gain * (np.maximum(mr + 1, 0) / 2) ** np.exp(random.uniform(-0.3, 0.3))
    noise = random.uniform(0, 0.3) ** 2 * random.standard_normal(mr.shape, np.float32)
    return np.abs(signal + noise * (signal > 0)) - 1


def augmented(patch: np.ndarray, recipe: Recipe, random: np.random.Generator) -> np.ndarray:
    """The CT's values are never changed: they have a physical meaning."""
    mr, chosen = patch[:-1], recipe.augmentations
    if "intensity-shift" in chosen and random.random() < _INTENSITY_CHANGE_SHARE:
        mr += random.uniform(-0.1, 0.1)
    if "gamma" in chosen and random.random() < _INTENSITY_CHANGE_SHARE:
        low, span = mr.min(), np.ptp(mr) + 1e-7
        mr[:] = ((mr - low) / span) ** random.uniform(0.5, 1.5) * span + low
    if "scanner" in chosen:
        mr[:] = _on_another_scanner(mr, random)
    axes = (1, 2) if "flips" in chosen else (1,) if "mirror" in chosen else ()
    return np.ascontiguousarray(np.flip(patch, [axis for axis in axes if random.random() < 0.5]))
