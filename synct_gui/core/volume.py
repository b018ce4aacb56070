"""Voxel grids and images in world coordinates: RAS millimetres, at voxel centres."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from synct_gui.core import transforms

Box = tuple[slice, ...]


@dataclass(frozen=True, eq=False)
class Grid:
    shape: tuple[int, ...]
    world_from_voxel: np.ndarray

    @cached_property
    def voxel_from_world(self) -> np.ndarray:
        return np.linalg.inv(self.world_from_voxel)

    @property
    def spacing_mm(self) -> np.ndarray:
        return np.linalg.norm(self.world_from_voxel[:3, :3], axis=0)

    @property
    def voxel_volume_mm3(self) -> float:
        return abs(float(np.linalg.det(self.world_from_voxel)))

    @property
    def size(self) -> int:
        return int(np.prod(self.shape, dtype=float))

    @property
    def corners_mm(self) -> np.ndarray:
        return self.to_world(list(product(*((0, n - 1) for n in self.shape))))

    def to_world(self, voxels: ArrayLike) -> np.ndarray:
        return transforms.apply(self.world_from_voxel, voxels)

    def to_voxel(self, points_mm: ArrayLike) -> np.ndarray:
        return transforms.apply(self.voxel_from_world, points_mm)

    def flat_index(self, points_mm: np.ndarray) -> np.ndarray:
        """Of the voxel nearest each point."""
        return np.ravel_multi_index(tuple(np.rint(self.to_voxel(points_mm)).astype(int).T), self.shape)

    def points_mm(self) -> np.ndarray:
        """Every voxel centre, of shape (*shape, 3)."""
        return self.to_world(np.moveaxis(np.indices(self.shape), 0, -1))

    def cropped(self, box: Box) -> Grid:
        """A box of this grid, which may reach outside it."""
        shift = transforms.affine(offset=[side.start for side in box])
        return Grid(tuple(int(side.stop - side.start) for side in box), self.world_from_voxel @ shift)

    def padded(self, voxels: int) -> Grid:
        return self.cropped(tuple(slice(-voxels, n + voxels) for n in self.shape))

    def box_around(self, points_mm: ArrayLike, margin_voxels: ArrayLike = 0) -> Box:
        """The part of this grid that surrounds the points; it may be empty."""
        voxels = self.to_voxel(points_mm).reshape(-1, 3)
        low = np.clip(np.floor(voxels.min(0) - margin_voxels), 0, self.shape).astype(int)
        high = np.clip(np.ceil(voxels.max(0) + margin_voxels) + 1, 0, self.shape).astype(int)
        return tuple(map(slice, low.tolist(), high.tolist()))

    def respaced(self, spacing_mm: ArrayLike) -> Grid:
        """The same axes, centre and extent with other voxels."""
        scale = np.asarray(spacing_mm) / self.spacing_mm
        shape = np.maximum(1, np.ceil(np.array(self.shape) / scale - 1e-3)).astype(int)
        offset = (np.array(self.shape) - 1) / 2 - scale * (shape - 1) / 2
        return Grid(tuple(shape.tolist()), self.world_from_voxel @ transforms.affine(scale, offset))

    def squared(self) -> Grid:
        """Without shear, which ITK and DICOM cannot hold."""
        left, _, right = np.linalg.svd(self.world_from_voxel[:3, :3] / self.spacing_mm)
        axes, middle = left @ right * self.spacing_mm, (np.array(self.shape) - 1) / 2
        return Grid(self.shape, transforms.affine(axes, self.to_world(middle) - axes @ middle))

    def matches(self, other: Grid) -> bool:
        return self.shape == other.shape and np.allclose(self.corners_mm, other.corners_mm, rtol=0, atol=1e-3)


@dataclass(frozen=True, eq=False)
class Volume:
    data: np.ndarray
    world_from_voxel: np.ndarray

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.data.shape, self.world_from_voxel)

    @cached_property
    def digest(self) -> str:
        """Identifies the voxels and where they lie."""
        sha = hashlib.sha256(repr((self.data.shape, self.world_from_voxel.round(6).tolist())).encode())
        sha.update(np.ascontiguousarray(self.data).data)
        return sha.hexdigest()

    def with_data(self, data: np.ndarray) -> Volume:
        return Volume(data, self.world_from_voxel)

    def moved(self, new_from_old: np.ndarray) -> Volume:
        """The same voxels in another frame: nothing is interpolated."""
        return Volume(self.data, new_from_old @ self.world_from_voxel)

    def cropped(self, box: Box) -> Volume:
        return Volume(np.ascontiguousarray(self.data[box]), self.grid.cropped(box).world_from_voxel)


def bounding_box(mask: np.ndarray, margin_voxels: ArrayLike = 0) -> Box:
    """The smallest box around a mask that is not empty, widened within the array."""
    plane = np.asarray(mask.any(axis=2))
    sides = []
    for filled, margin in zip(
        (plane.any(axis=1), plane.any(axis=0), mask.any(axis=(0, 1))), np.broadcast_to(margin_voxels, 3), strict=True
    ):
        first, last = np.flatnonzero(filled)[[0, -1]]
        sides.append(slice(int(max(0, first - margin)), int(min(np.size(filled), last + 1 + margin))))
    return tuple(sides)
