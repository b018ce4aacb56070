"""Where a transducer is, and where it focuses."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import field_validator, model_validator
from scipy.spatial.transform import Rotation

from synct_gui.core import transforms
from synct_gui.core.errors import InputError
from synct_gui.core.transforms import Point
from synct_gui.options.settings import Settings, usual
from synct_gui.transducers.elements import Elements, Rays
from synct_gui.transducers.transducer import Transducer

MAX_STEER_MM = 100.0


def rotations_of(tilts_deg: ArrayLike, roll_deg: float) -> np.ndarray:
    """From tilts of shape (..., 2) to matrices."""
    return Rotation.from_euler(
        "zxy", np.insert(np.asarray(tilts_deg, float), 0, roll_deg, axis=-1), degrees=True
    ).as_matrix()


_rotation_of = lru_cache(maxsize=8)(rotations_of)  # each trace asks dozens of times


def tilts_along(axes: np.ndarray) -> np.ndarray:
    """From unit vectors of shape (..., 3), towards the apex, to tilts."""
    x, y, z = np.moveaxis(axes, -1, 0)
    return np.degrees(np.stack([-np.arcsin(y), np.arctan2(x, z)], axis=-1)).round(9) + 0.0


class Pose(Settings):
    target_mm: Point
    tilt_deg: tuple[float, float] = (0.0, 0.0)
    """Right-handed turns about the target: first about world x, then world y. Untilted, the apex is above it."""
    roll_deg: float = 0.0
    """About the device's own axis."""
    standoff_mm: float = usual("standoff_mm")
    """How far the device is backed off along its axis."""
    steer_mm: Point = (0.0, 0.0, 0.0)
    """From the geometric focus to the electronic one, along the world's axes."""
    depth_mm: float | None = None
    """What a ring array is set to: from its exit plane to the middle of its −3 dB span in water."""
    on_scalp: bool = False
    """Whether the standoff follows the scalp, so that the device rests on it."""
    focus_on_target: bool = False
    """Whether the depth, or an array's steering along its axis, follows the target as far as the device can."""

    def changed(self, **values: Any) -> Self:
        """The steering turns with the device."""
        pose = super().changed(**values)
        if "steer_mm" in values or not self.is_steered or np.array_equal(pose.rotation, self.rotation):
            return pose
        return pose.changed(steer_mm=transforms.as_point(pose.rotation @ self.steer_in_device_mm))

    @model_validator(mode="after")
    def _steered_one_way(self) -> Self:
        if self.depth_mm is not None and self.is_steered:
            raise ValueError("the focus is moved either by steering or by a depth, not by both")
        return self

    @field_validator("steer_mm")
    @classmethod
    def _is_an_offset(cls, steer_mm: Point) -> Point:
        if np.linalg.norm(steer_mm) > MAX_STEER_MM:
            raise ValueError(f"this is an offset from the geometric focus, of at most {MAX_STEER_MM:g} mm")
        return steer_mm

    @property
    def geometry(self) -> dict[str, Any]:
        """All that the sound depends on."""
        return self.model_dump(exclude={"on_scalp", "focus_on_target"})

    @property
    def rotation(self) -> np.ndarray:
        return _rotation_of(self.tilt_deg, self.roll_deg).copy()

    @property
    def axis(self) -> np.ndarray:
        """From the target towards the apex."""
        return self.rotation[:, 2]

    @property
    def geometric_focus_mm(self) -> np.ndarray:
        return self.target_mm + self.standoff_mm * self.axis

    @property
    def is_steered(self) -> bool:
        return any(self.steer_mm)

    @property
    def steer_in_device_mm(self) -> np.ndarray:
        return self.steer_mm @ self.rotation

    @property
    def aims_off_target(self) -> bool:
        return bool(np.linalg.norm(self.aim_mm - self.target_mm) > 1e-3)

    @property
    def aim_mm(self) -> np.ndarray:
        """Where the sound is meant to go: the target, or the electronic focus once that is steered."""
        return self.geometric_focus_mm + self.steer_mm if self.is_steered else np.array(self.target_mm)

    @property
    def world_from_device(self) -> np.ndarray:
        return transforms.affine(self.rotation, self.geometric_focus_mm)

    @property
    def world_from_target(self) -> np.ndarray:
        """The device's axes at the target, which is how navigation systems hold a trajectory."""
        return transforms.affine(self.rotation, self.target_mm)

    def placed(self, world_from_target: np.ndarray) -> Pose:
        """The inverse of `world_from_target`. The steering turns with the device."""
        left, _, right = np.linalg.svd(world_from_target[:3, :3])  # files round their matrices
        rotation = left @ right
        tilted = self.changed(target_mm=transforms.as_point(world_from_target[:3, 3]), roll_deg=0)
        tilted = tilted.through(tilted.target_mm + rotation[:, 2])
        about_axis = tilted.rotation.T @ rotation
        return tilted.changed(
            roll_deg=round(float(np.degrees(np.arctan2(about_axis[1, 0], about_axis[0, 0]))), 9) + 0.0
        )

    def moved(self, new_from_old: np.ndarray) -> Pose:
        """The same place on the head, in another frame."""
        if np.array_equal(new_from_old, np.eye(4)):
            return self
        placed = self.placed(new_from_old @ self.world_from_target)
        return placed.changed(steer_mm=transforms.as_point(new_from_old[:3, :3] @ self.steer_mm))

    def through(self, entry_mm: ArrayLike) -> Pose:
        """Tilted so that the axis passes through this point."""
        outward = np.subtract(entry_mm, self.target_mm)
        if not np.linalg.norm(outward) > 1e-3:
            raise InputError("The entry point must differ from the target.")
        return self.changed(tilt_deg=tuple(tilts_along(transforms.unit(outward)).tolist()))


@dataclass(frozen=True)
class Placement:
    """A transducer in the world."""

    transducer: Transducer
    pose: Pose
    elements_off: frozenset[int] = frozenset()

    def __post_init__(self) -> None:
        count = len(self.transducer.elements)
        if unknown := [element for element in self.elements_off if not 0 <= element < count]:
            raise InputError(f"There is no element {unknown[0]}: {self.transducer.name} has 0 to {count - 1}.")
        if self.pose.depth_mm is not None and not self.transducer.steers_depth:
            raise InputError(f"Only a ring array has a depth to set, and {self.transducer.name} is none.")

    @property
    def focus_mm(self) -> np.ndarray:
        """Where it would focus in water."""
        pose = self.pose
        if pose.depth_mm is None:
            return pose.geometric_focus_mm + pose.steer_mm
        return pose.geometric_focus_mm + (self.transducer.exit_plane_mm - pose.depth_mm) * pose.axis

    @property
    def target_depth_mm(self) -> float:
        """From the exit plane."""
        return self.transducer.exit_plane_mm + self.pose.standoff_mm

    @property
    def focus_depth_mm(self) -> float:
        return self.target_depth_mm + float((self.pose.target_mm - self.focus_mm) @ self.pose.axis)

    @property
    def exit_mm(self) -> np.ndarray:
        """The middle of the exit plane."""
        return self.pose.target_mm + self.target_depth_mm * self.pose.axis

    @cached_property
    def elements(self) -> Elements:
        return self.transducer.elements.moved(self.pose.world_from_device)

    @cached_property
    def rays(self) -> Rays:
        return self.transducer.rays.moved(self.pose.world_from_device)

    @property
    def switched_on(self) -> np.ndarray:
        return ~np.isin(np.arange(len(self.elements)), [*self.elements_off, *self.transducer.unused_elements])

    def surface_points_mm(self) -> np.ndarray:
        """A few millimetres apart, over every element."""
        return transforms.apply(self.pose.world_from_device, self.transducer.surface_points_mm)

    def element_means(self, ray_values: np.ndarray) -> np.ndarray:
        return np.bincount(self.rays.element, ray_values) / np.bincount(self.rays.element)
