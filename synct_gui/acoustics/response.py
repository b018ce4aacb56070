"""One skull's answer to one device, in any pose. For an array that is tilted about the aim, it is a look-up."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from synct_gui.acoustics.shell_field import ShellField
from synct_gui.acoustics.sources.radiation import upsampled
from synct_gui.core.progress import Progress
from synct_gui.transducers.elements import Elements
from synct_gui.transducers.transducer import Transducer

_TABULATED_TILT_DEG = 19.0
_COARSEST_MM, _UPSAMPLING, _MARGIN_CELLS = 3.0, 6, 3
_OFF_SPHERE_MM = 0.02
_DIRECTIONS_AT_ONCE = 2000


def facing_aim(
    transducer: Transducer, aim_mm: np.ndarray, directions: np.ndarray, distance_mm: np.ndarray | float
) -> Elements:
    """Copies of an array's element, which lie in these directions from the aim."""
    radii_mm = np.broadcast_to(transducer.elements.radii_mm[0], (len(directions), 2))
    apex_mm = aim_mm + directions * np.reshape(distance_mm, (-1, 1))
    return Elements(apex_mm, -directions, radii_mm, transducer.elements.curvature_radius_mm)


def sphere_radius_mm(transducer: Transducer) -> float | None:
    """Of a dome whose elements in use are all as far from its focus."""
    distance_mm = np.linalg.norm(np.delete(transducer.elements.apex_mm, transducer.unused_elements, axis=0), axis=1)
    on_sphere = transducer.is_dome and len(distance_mm) and np.ptp(distance_mm) < _OFF_SPHERE_MM
    return float(distance_mm.mean()) if on_sphere else None


@dataclass(frozen=True, eq=False)
class SphereTable:
    """An element's transfer from each direction, on a map that keeps the angle from the vertex as distance."""

    transfers: np.ndarray
    cells_per_rad: float
    middle: int
    widest_rad: float

    @classmethod
    def of(cls, field: ShellField, transducer: Transducer, radius_mm: float, progress: Progress) -> SphereTable:
        heights = np.delete(transducer.elements.apex_mm[:, 2], transducer.unused_elements) / radius_mm
        widest_rad = float(np.arccos(heights.min()) + np.radians(_TABULATED_TILT_DEG))
        step_rad = min(_COARSEST_MM, 1.3 * 2 * np.pi / field.wavenumber_per_mm.real) / radius_mm
        half = int(widest_rad / step_rad) + _MARGIN_CELLS
        x, y = step_rad * (np.indices((2 * half + 1,) * 2) - half)
        polar = np.hypot(x, y)
        needed = polar <= half * step_rad
        directions = np.stack([x * np.sinc(polar / np.pi), y * np.sinc(polar / np.pi), np.cos(polar)], axis=-1)[needed]
        found = []
        for start in range(0, len(directions), _DIRECTIONS_AT_ONCE):
            progress.report(start / len(directions))
            some = directions[start : start + _DIRECTIONS_AT_ONCE]
            found.append(field.transfers(facing_aim(transducer, field.aim_mm, some, radius_mm)))
        table = np.zeros(polar.shape, complex)
        table[needed] = np.concatenate(found)
        return cls(upsampled(table, _UPSAMPLING), _UPSAMPLING / step_rad, _UPSAMPLING * half, widest_rad)

    def covers(self, directions: np.ndarray) -> bool:
        return bool(directions[..., 2].min() >= np.cos(self.widest_rad))

    def at(self, directions: np.ndarray) -> np.ndarray:
        x, y, z = np.moveaxis(directions.astype(np.float32, copy=False), -1, 0)
        across = np.sqrt(x * x + y * y) + np.float32(1e-9)
        scale = np.arctan2(across, z) * np.float32(self.cells_per_rad) / across
        row, column = ((axis * scale + np.float32(self.middle + 0.5)).astype(np.int32) for axis in (x, y))
        return self.transfers.take(row * self.transfers.shape[1] + column)


@dataclass(frozen=True, eq=False)
class Response:
    field: ShellField
    transducer: Transducer
    table: SphereTable | None

    def transfers(self, elements: Elements) -> np.ndarray:
        """Of the whole device, in one pose."""
        if radius_mm := sphere_radius_mm(self.transducer):
            centres_mm = np.delete(
                elements.apex_mm + radius_mm * elements.axis, self.transducer.unused_elements, axis=0
            )
            if np.abs(centres_mm - self.field.aim_mm).max() < _OFF_SPHERE_MM:
                return self.from_directions(-elements.axis)
        return self.field.transfers(elements)

    def from_directions(self, directions: np.ndarray) -> np.ndarray:
        """Of an array that faces the aim. `directions` lead from there to its elements, and are (..., elements, 3)."""
        if self.table and self.table.covers(directions):
            return self.table.at(directions)
        shape = directions.shape[:-1]
        distance_mm = np.broadcast_to(np.linalg.norm(self.transducer.elements.apex_mm, axis=1), shape)
        elements = facing_aim(self.transducer, self.field.aim_mm, directions.reshape(-1, 3).astype(float), distance_mm)
        return self.field.transfers(elements).reshape(shape)
