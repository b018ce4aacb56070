"""What a beam should not cross: eyes, ears, air in the skull, metal, and what the user has painted."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from synct_gui.acoustics.domain import BELOW_CAVITY_MM, points_filling
from synct_gui.core import transforms
from synct_gui.core.hounsfield import AIR_BELOW_HU
from synct_gui.core.sampling import values_at
from synct_gui.imaging.masks import Anatomy
from synct_gui.plan.case import Case
from synct_gui.plan.targets import Ball
from synct_gui.transducers.transducer import all_around

EYES, EARS, SINUSES, METAL, PAINTED, FACE = "eyes", "ears", "sinuses", "metal", "painted", "face or neck"
# Colin27's, in MNI millimetres: the middle and the pitch of its cranial cavity, and its spread along those axes.
_CAVITY_MM, _PITCH_DEG, _SPREAD_MM = (0.0, -20.3, 9.0), 12.2, (33.0, 40.5, 32.9)
_ORGANS = {EYES: ((33.0, 60.0, -37.0), 16.0), EARS: ((82.0, -31.0, -44.0), 17.0)}
"""The right one's middle, and a radius."""
_BALL_POINTS_APART_MM = 2.0


def _world_from_mni(anatomy: Anatomy) -> np.ndarray:
    """By the cavity's middle, pitch and spread. That is good to about a centimetre, and needs no MR."""
    points_mm = points_filling(anatomy.cavity)
    covariance = np.cov(points_mm.T)
    pitch_rad = np.arctan2(2 * covariance[1, 2], covariance[1, 1] - covariance[2, 2]) / 2
    turn, usual = (
        Rotation.from_euler("x", angle).as_matrix() for angle in (np.clip(pitch_rad, -0.6, 0.9), np.radians(_PITCH_DEG))
    )
    linear = turn @ np.diag((points_mm @ turn).std(axis=0) / _SPREAD_MM) @ usual.T
    return transforms.affine(linear, points_mm.mean(axis=0) - linear @ _CAVITY_MM)


def on_balls(balls: Sequence[Ball]) -> np.ndarray:
    surfaces = [
        ball.centre_mm
        + ball.radius_mm * all_around(12 + int(4 * np.pi * (ball.radius_mm / _BALL_POINTS_APART_MM) ** 2))
        for ball in balls
    ]
    return np.vstack([np.zeros((0, 3)), *surfaces])


def organs(anatomy: Anatomy) -> dict[str, list[Ball]]:
    world_from_mni = _world_from_mni(anatomy)
    scale = np.cbrt(np.linalg.det(world_from_mni))
    return {
        name: [
            Ball(
                centre_mm=transforms.as_point(transforms.apply(world_from_mni, (side * x, y, z))),
                radius_mm=scale * radius_mm,
            )
            for side in (-1, 1)
        ]
        for name, ((x, y, z), radius_mm) in _ORGANS.items()
    }


def _air_in_skull(anatomy: Anatomy) -> np.ndarray:
    walls = anatomy.body.data & ~anatomy.cavity.data & ~anatomy.skull.data
    points_mm = anatomy.body.grid.to_world(np.argwhere(walls))
    return points_mm[values_at(anatomy.hu, points_mm) < AIR_BELOW_HU]


def _below_vault(anatomy: Anatomy) -> np.ndarray:
    """The bone that the solve leaves out."""
    points_mm = points_filling(anatomy.body)
    return points_mm[points_mm[:, 2] < points_filling(anatomy.cavity)[:, 2].min() - BELOW_CAVITY_MM]


def obstacles(case: Case, painted: Sequence[Ball], beside_metal_mm: float) -> dict[str, np.ndarray]:
    """Points, by what they are. Air counts where either skull has it."""
    around = beside_metal_mm * np.vstack([np.zeros(3), np.eye(3), -np.eye(3)])
    return {
        PAINTED: on_balls(painted),
        METAL: (case.metal_mm[:, None] + around).reshape(-1, 3),
        **{name: on_balls(balls) for name, balls in organs(case.reference.anatomy).items()},
        SINUSES: np.vstack([_air_in_skull(skull.anatomy) for skull in case.skulls.values()]),
        FACE: np.vstack([_below_vault(skull.anatomy) for skull in case.skulls.values()]),
    }


class Shadow:
    """The directions in which a target sees some points."""

    def __init__(self, points_mm: np.ndarray, target_mm: np.ndarray) -> None:
        offsets_mm = points_mm - target_mm + 1e-9
        self._tree = KDTree(np.unique(transforms.unit(offsets_mm).round(2), axis=0))

    def falls_within(self, directions: np.ndarray, half_angle_rad: np.ndarray | float) -> np.ndarray:
        """Of cones about directions of shape (..., 3)."""
        chord = 2 * np.sin(np.divide(half_angle_rad, 2))
        return self._tree.query(directions, distance_upper_bound=np.max(chord))[0] < chord
