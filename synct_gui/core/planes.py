"""Flat cuts through the world, for pictures."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from synct_gui.core import sampling_kernels, transforms
from synct_gui.core.volume import Grid, Volume


@dataclass(frozen=True, eq=False)
class Plane:
    name: str
    right: ArrayLike
    up: ArrayLike
    labels: str = ""
    """What lies to the left, the right, the top and the bottom."""

    @cached_property
    def normal(self) -> np.ndarray:
        return np.cross(np.asarray(self.right, float), np.asarray(self.up, float))

    def pixels(self, centre_mm: ArrayLike, pixel_mm: float, width: int, height: int) -> Grid:
        """A grid of shape (1, rows, columns), with the first row on top."""
        axes = pixel_mm * np.stack([self.normal, np.negative(self.up), self.right], axis=1)
        return Grid(
            (1, height, width), transforms.affine(axes, centre_mm - axes @ (0, (height - 1) / 2, (width - 1) / 2))
        )


# The subject's left is on the left, as in neurology.
AXIAL = Plane("Axial", (1, 0, 0), (0, 1, 0), "LRAP")
CORONAL = Plane("Coronal", (1, 0, 0), (0, 0, 1), "LRSI")
SAGITTAL = Plane("Sagittal", (0, 1, 0), (0, 0, 1), "PASI")


def cut(volume: Volume, pixels: Grid, outside: float = 0.0) -> np.ndarray:
    """Float32 data only: a copy of the volume for every picture would be too slow."""
    out = np.empty(pixels.shape, np.float32)
    sampling_kernels.resample(
        volume.data,
        volume.grid.voxel_from_world @ pixels.world_from_voxel,
        sampling_kernels.LINEAR,
        float(outside),
        out,
    )
    return out[0]
