"""The places where a device could go: all over the scalp, or, for a dome, every tilt."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from synct_gui.acoustics.response import sphere_radius_mm
from synct_gui.acoustics.sources.abilities import reach_mm
from synct_gui.core.errors import InputError
from synct_gui.core.parallel import parallel_map, spans
from synct_gui.placement.keep_out import EARS, FACE, SINUSES, Shadow, obstacles
from synct_gui.placement.search import TILT_LIMIT_DEG
from synct_gui.placement.seating import FURTHEST_MM, cut_by, last_in, resting_standoff_mm
from synct_gui.plan.case import Case
from synct_gui.plan.targets import Plan
from synct_gui.transducers.pose import rotations_of, tilts_along
from synct_gui.transducers.transducer import all_around

CUTS_HEAD = "cuts the head"
FEWEST_PLACEMENTS = 2000
_TRIAL_DIRECTIONS, _MOST_DIRECTIONS = 600, 30_000
_THICKEST_COVER_MM = 40.0
_MOST_ELEMENTS_OVER_SCALP = 24_000
_TILTS_WITHOUT_TABLE = 121


@dataclass(frozen=True, eq=False)
class Candidates:
    tilt_deg: np.ndarray
    rotations: np.ndarray
    entry_mm: np.ndarray
    standoff_mm: np.ndarray
    depth_mm: np.ndarray
    kept_out: dict[str, np.ndarray]


def scalp_mm(case: Case, target_mm: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """How far from the target each axis last leaves the head."""
    return last_in(case.reference.anatomy.head, target_mm, axes)


def _sifted(count: int, faults: dict[str, np.ndarray]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """What is left, and what each fault is the first to rule out."""
    left, ruled_out = np.ones(count, bool), {}
    for reason, found in faults.items():
        ruled_out[reason] = left & found
        left &= ~found
    return left, {reason: found for reason, found in ruled_out.items() if found.any()}


def _over_scalp(case: Case, plan: Plan, shadows: dict[str, Shadow], count: int) -> Candidates:
    """A ring array rests on the scalp, set to the target's depth. A fixed focus stays on the target if it can."""
    device, target_mm, axes = plan.transducer, np.array(plan.pose.target_mm), all_around(count)
    entry_mm = scalp_mm(case, target_mm, axes)
    is_face = (
        entry_mm - np.nan_to_num(last_in(case.reference.anatomy.cavity, target_mm, axes), nan=np.inf)
        > _THICKEST_COVER_MM
    )
    face, axes, entry_mm = axes[is_face], axes[~is_face], entry_mm[~is_face]
    tilt_deg = tilts_along(axes)
    rotations = rotations_of(tilt_deg, plan.pose.roll_deg)
    shallowest_mm, deepest_mm = reach_mm(device) if len(device.elements) > 1 else (0, np.inf)
    standoff_mm = resting_standoff_mm(case, plan, rotations)
    depth_mm = device.exit_plane_mm + standoff_mm
    half_angle_rad = np.arctan2(device.aperture_mm / 2, device.surface_points_mm[:, 2].min() + standoff_mm)
    faults = {name: shadow.falls_within(axes, half_angle_rad) for name, shadow in shadows.items()}
    left, ruled_out = _sifted(len(axes), faults | {CUTS_HEAD: standoff_mm > FURTHEST_MM})
    kept_out = {reason: axes[found] for reason, found in ruled_out.items()}
    if len(face):
        kept_out[FACE] = np.vstack([face, kept_out.get(FACE, face[:0])])
    return Candidates(
        tilt_deg[left],
        rotations[left],
        (target_mm + entry_mm[:, None] * axes)[left],
        standoff_mm[left],
        np.clip(depth_mm.round(2), shallowest_mm, deepest_mm)[left],
        kept_out,
    )


def _over_tilts(case: Case, plan: Plan, shadows: dict[str, Shadow], count: int) -> Candidates:
    """With the geometric focus on the target. Some of so many elements always meet a sinus, which the solve knows."""
    device, target_mm = plan.transducer, np.array(plan.pose.target_mm)
    angles = np.linspace(-TILT_LIMIT_DEG, TILT_LIMIT_DEG, int(np.ceil(np.sqrt(count))) | 1).round(2) + 0
    tilt_deg = np.stack(np.meshgrid(angles, angles), axis=-1).reshape(-1, 2)
    rotations, standoff_mm = rotations_of(tilt_deg, plan.pose.roll_deg), np.zeros(len(tilt_deg))
    own = -device.elements.axis[plan.placement.switched_on]
    half_angle_rad = 0.75 * device.aperture_mm / np.sqrt(len(device.elements)) / device.focal_length_mm
    faults: dict[str, Any] = {}
    for name in set(shadows) - {SINUSES, EARS}:
        near = own[shadows[name].falls_within(own @ rotations_of((0, 0), plan.pose.roll_deg).T, half_angle_rad + 0.26)]
        faults[name] = shadows[name].falls_within(near @ rotations.transpose(0, 2, 1), half_angle_rad).any(axis=1)
    parts = spans(len(rotations), 128)
    cut = parallel_map(
        lambda part: cut_by(case, target_mm, rotations[part], standoff_mm[part], device.surface_points_mm), parts
    )
    left, ruled_out = _sifted(len(rotations), dict(sorted(faults.items())) | {CUTS_HEAD: np.concatenate(cut)})
    axes = rotations[..., 2]
    return Candidates(
        tilt_deg[left],
        rotations[left],
        target_mm + scalp_mm(case, target_mm, axes[left])[:, None] * axes[left],
        standoff_mm[left],
        np.full(left.sum(), device.exit_plane_mm),
        {reason: axes[found] for reason, found in ruled_out.items()},
    )


def candidates(case: Case, plan: Plan) -> Candidates:
    target_mm = np.array(plan.pose.target_mm)
    beside_metal_mm = 3.5 if plan.transducer.is_dome else 8.0  # as wide as a simulation's refusal, in any direction
    shadows = {
        name: Shadow(points, target_mm)
        for name, points in obstacles(case, plan.keep_out, beside_metal_mm).items()
        if len(points)
    }
    spread = partial(_over_tilts if plan.transducer.is_dome else _over_scalp, case, plan, shadows)
    is_slow = plan.transducer.is_dome and not sphere_radius_mm(plan.transducer)
    fewest = FEWEST_PLACEMENTS
    if not plan.transducer.is_dome:
        fewest = min(fewest, _MOST_ELEMENTS_OVER_SCALP // len(plan.transducer.elements))
    found = spread(count := _TILTS_WITHOUT_TABLE if is_slow else min(_TRIAL_DIRECTIONS, 3 * fewest))
    while 0 < len(found.tilt_deg) < fewest and count < _MOST_DIRECTIONS and not is_slow:
        found = spread(count := min(_MOST_DIRECTIONS, int(1.06 * count * fewest / len(found.tilt_deg))))
    if not len(found.tilt_deg):
        advice = " Switch off the elements that they concern." if plan.transducer.is_dome else ""
        raise InputError(f"Every placement is ruled out, by: {', '.join(found.kept_out)}.{advice}")
    return found
