"""A region of interest. It is packed into a record, so that it is saved, undone and moved with its target."""

from __future__ import annotations

import base64
import math
import zlib
from functools import lru_cache

import numpy as np
from pydantic import PositiveInt

from synct_gui.core import morphology
from synct_gui.core.errors import InputError
from synct_gui.core.files import Record
from synct_gui.core.volume import Volume, bounding_box

MAX_REGION_VOXELS = 100_000_000


class Region(Record):
    shape: tuple[PositiveInt, PositiveInt, PositiveInt]
    world_from_voxel: tuple[tuple[float, float, float, float], ...]
    packed: str
    """Its bits, compressed with zlib, in base 64."""

    @classmethod
    def of(cls, mask: Volume) -> Region:
        """`mask` is not empty."""
        mask = mask.cropped(bounding_box(mask.data, 1))
        if mask.data.size > MAX_REGION_VOXELS:
            raise InputError(f"The region spans more than the limit of {MAX_REGION_VOXELS // 10**6} million voxels.")
        packed = base64.b64encode(zlib.compress(np.packbits(mask.data).data)).decode()
        return cls.checked(shape=mask.data.shape, world_from_voxel=mask.world_from_voxel.tolist(), packed=packed)

    @property
    def mask(self) -> Volume:
        """1 inside and 0 outside, as float32."""
        return _unpacked(self)

    @property
    def centre_mm(self) -> np.ndarray:
        inside = self.mask.data > 0
        largest = morphology.largest_component(inside)
        if largest.sum() < 0.75 * inside.sum():
            raise InputError("The region is in separate pieces, so it has no one centre. Give the target.")
        return self.mask.grid.to_world(np.argwhere(largest).mean(axis=0))

    def moved(self, new_from_old: np.ndarray) -> Region:
        return self.changed(world_from_voxel=(new_from_old @ self.world_from_voxel).tolist())


@lru_cache(maxsize=4)
def _unpacked(region: Region) -> Volume:
    count = min(math.prod(region.shape), MAX_REGION_VOXELS)
    try:
        data = zlib.decompressobj().decompress(base64.b64decode(region.packed), count // 8 + 1)
        bits = np.unpackbits(np.frombuffer(data, np.uint8))[:count].reshape(region.shape)
        return Volume(bits.astype(np.float32), np.reshape(region.world_from_voxel, (4, 4)))
    except (ValueError, zlib.error):
        raise InputError("The plan's region is damaged. Load it again.") from None
