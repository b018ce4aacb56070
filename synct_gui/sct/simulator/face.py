"""The bones of a face, modelled from simple solids in MNI coordinates to fit Colin27's brain."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor

from synct_gui.core.transforms import Point


def smooth_union(a: Tensor, b: Tensor, fillet_mm: float) -> Tensor:
    """Of two signed distances, positive outside."""
    return torch.minimum(a, b) - (fillet_mm - (a - b).abs()).clamp(min=0).square() / (4 * fillet_mm)


def smooth_cut(solid: Tensor, hole: Tensor, fillet_mm: float) -> Tensor:
    return -smooth_union(-solid, hole, fillet_mm)


class Face:
    """Signed distances, positive outside. Solids are given for the right side and mirrored."""

    def __init__(self, x: Tensor, y: Tensor, z: Tensor) -> None:
        self._axes = (x.abs(), y, z)

    def _ellipsoid(self, centre: Point, radii: Point) -> Tensor:
        x, y, z = (((axis - c) / r).square() for axis, c, r in zip(self._axes, centre, radii, strict=True))
        return ((x + y + z).sqrt() - 1) * min(radii)

    def _rod(self, path: Sequence[tuple[float, float, float, float]]) -> Tensor:
        """Through points given as x, y, z and radius."""
        parts = []
        for start, stop in pairwise(path):
            along = [b - a for a, b in zip(start, stop, strict=True)]
            x, y, z = (axis - a for axis, a in zip(self._axes, start, strict=False))
            share = ((x * along[0] + y * along[1] + z * along[2]) / sum(d * d for d in along[:3])).clamp(0, 1)
            x, y, z = (offset - share * d for offset, d in zip((x, y, z), along, strict=False))
            parts.append((x * x + y * y + z * z).sqrt() - start[3] - share * along[3])
        return torch.stack(parts).amin(dim=0)

    def solid(self) -> Tensor:
        """Before the orbits and the nose are cut out."""
        parts = [
            self._rod([(0, 77, -17, 7), (24, 75, -13, 7), (44, 66, -17, 6), (54, 55, -27, 5)]),  # brow
            self._ellipsoid((31, 47, -38), (25, 25, 24)),  # around the orbit
            self._rod([(54, 55, -27, 4.5), (55, 52, -44, 5), (51, 54, -58, 8), (30, 62, -62, 8)]),  # cheek bone
            self._rod([(54, 48, -57, 6), (67, 25, -55, 3.5), (71, 2, -52, 3.2), (67, -16, -49, 4.5)]),  # its arch
            self._rod([(0, 76, -22, 6), (0, 79, -35, 5.5), (0, 87, -49, 4)]),  # bridge of the nose
            self._ellipsoid((0, 52, -64), (33, 28, 34)),  # upper jaw
            self._rod([(0, 73, -89, 6.5), (15, 68, -89, 6.5), (25, 52, -88, 7), (28, 30, -85, 7)]),  # its ridge
            self._rod([(58, -38, -44, 11), (57, -32, -65, 6)]),  # mastoid process
        ]
        solid = parts[0]
        for part in parts[1:]:
            solid = smooth_union(solid, part, 7.0)
        for x, y in ((4.3, 76), (12, 73.5), (19, 68), (23.5, 61), (26.5, 53.5), (28.5, 45), (29.5, 35)):
            solid = smooth_union(solid, self._ellipsoid((x, y, -98), (4.2, 4.2, 8)), 1.5)  # teeth
        return solid

    def orbits(self) -> Tensor:
        return smooth_union(
            self._ellipsoid((32, 68, -38), (19.5, 24, 17.5)), self._rod([(32, 60, -38, 15), (21, 30, -36, 6)]), 5.0
        )

    def airways(self) -> Tensor:
        nose = self._rod([(0, 84, -57, 5), (5.5, 80, -71, 8), (6, 30, -66, 8)])
        return torch.minimum(nose, self._ellipsoid((24, 49, -68), (9, 12, 10)))

    def eyes(self) -> Tensor:
        return self._ellipsoid((32, 63, -38), (12, 12, 12))

    def neck(self) -> Tensor:
        return self._rod([(10, -32, -55, 50), (6, -20, -130, 48)])
