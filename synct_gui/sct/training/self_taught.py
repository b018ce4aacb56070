"""Patches of real T1s that have no CT. The truth is a model's own sCT, which is asked for again from a worse scan."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from synct_gui.core.hounsfield import AIR_HU, HU_RANGE
from synct_gui.sct.intensities import BRIGHTEST_OVER_MEDIAN, from_hu
from synct_gui.sct.recipes import Recipe
from synct_gui.sct.simulator.heads import random_slices, warped_points
from synct_gui.sct.simulator.lattice import Lattice, blurred, read, stacked
from synct_gui.sct.simulator.scanner import Scanner, acquired
from synct_gui.sct.training.patches import Patches

_REAL_SHARE, _SPIN_ECHO_SHARE, _THICK_SLICE_SHARE = 0.25, 0.6, 0.8
_AIR_VOXELS, _VAULT_VOXELS, _TABLE_HU = 4, 85, 600


@dataclass(frozen=True, eq=False)
class TaughtHead:
    maps: Tensor
    """Stacked: the T1 over its median, and the sCT."""
    vault_voxels: np.ndarray

    @classmethod
    def of(cls, image: np.ndarray, hu: np.ndarray) -> "TaughtHead":
        """`image` is the network's input, on the same 1 mm grid."""
        t1, hu = np.pad(image + 1, _AIR_VOXELS), np.pad(hu.clip(AIR_HU), _AIR_VOXELS, constant_values=AIR_HU)
        bone = 3 * np.argwhere(hu[::3, ::3, ::3] > _TABLE_HU)
        vault = bone[bone[:, 2] > bone[:, 2].max() - _VAULT_VOXELS]
        return cls(stacked(torch.from_numpy(t1), torch.from_numpy(hu)), vault)


def _as_spin_echo(t1: Tensor, hu: Tensor, random: np.random.Generator) -> Tensor:
    """Fluid, muscle and fat are all brighter."""
    soft = (1 - (hu.abs() - 150) / 400).clamp(0, 1)
    return t1 + soft * random.uniform(0.1, 0.5) * (1 - t1).clamp(min=0) + random.uniform(0, 0.9) * (t1 - 1.25).relu()


class SelfTaughtPatches:
    """Mixed among simulated ones, which keep the model from drifting after its own errors."""

    def __init__(self, heads: Sequence[TaughtHead], simulated: Patches, recipe: Recipe) -> None:
        self._heads, self._simulated, self._shape = heads, simulated, recipe.patch

    def patch(self, seed: Sequence[int]) -> Tensor:
        lattice = Lattice(self._shape, [*seed, 7])
        if not lattice.chance(_REAL_SHARE):
            return self._simulated.patch(seed)
        random = lattice.random
        head = self._heads[int(random.integers(len(self._heads)))]
        centre = head.vault_voxels[random.integers(len(head.vault_voxels))] + random.normal(0, 6, 3)
        t1, hu = read(head.maps, warped_points(lattice, centre, 0.16, 0.1, 2.0))
        # Reading between voxels has blurred both.
        t1 = (t1 + 0.5 * (t1 - blurred(t1, 1.0))).relu()
        hu = (hu + 0.35 * (hu - blurred(hu, 0.8))).clamp(*HU_RANGE)
        if lattice.chance(_SPIN_ECHO_SHARE):
            t1 = _as_spin_echo(t1, hu, random)
        slices = random_slices(random, (2, 4.5, 6)) if lattice.chance(_THICK_SLICE_SHARE) else None
        t1 = acquired(t1, replace(lattice.draw(Scanner), white_level=5), lattice, slices)
        return torch.stack([(t1 * random.uniform(0.8, 1.2)).clamp(max=BRIGHTEST_OVER_MEDIAN) - 1, from_hu(hu)])
