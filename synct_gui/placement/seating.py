"""A device on the scalp: where it comes to rest, what it is then set to, and how it meets the head."""

import numpy as np
from numpy.typing import ArrayLike

from synct_gui.acoustics.sources.abilities import reach_mm
from synct_gui.core import transforms
from synct_gui.core.sampling import mask_at
from synct_gui.core.volume import Volume
from synct_gui.placement.constraints import in_the_way
from synct_gui.plan.case import Case
from synct_gui.plan.results import Contact
from synct_gui.plan.targets import Plan
from synct_gui.transducers.pose import Placement
from synct_gui.transducers.transducer import Transducer

FURTHEST_MM = 200.0
_STANDOFF_STEP_MM, _MARCHING_STEP_MM = 0.5, 0.25
_ROUGH_POINTS = 48


def last_in(mask: Volume, start_mm: np.ndarray, directions: np.ndarray, step_mm: float = 1.0) -> np.ndarray:
    """How far from its start each line last leaves the mask; NaN if it never meets it."""
    steps = np.arange(FURTHEST_MM + 50, -step_mm, -step_mm)
    inside = mask_at(mask, start_mm[..., None, :] + directions[..., None, :] * steps[:, None])
    return np.where(inside.any(axis=-1), steps[inside.argmax(axis=-1)] + step_mm / 2, np.nan)


def contact_of(case: Case, placement: Placement) -> Contact:
    pose, head = placement.pose, case.reference.anatomy.head
    beside_target_mm = transforms.apply(pose.world_from_target, placement.transducer.face_points_mm * (1, 1, 0))
    heights_mm = np.nan_to_num(last_in(head, beside_target_mm, pose.axis, _MARCHING_STEP_MM))
    scalp_mm = beside_target_mm + heights_mm[:, None] * pose.axis
    gaps_mm = placement.target_depth_mm - placement.transducer.pad_mm - heights_mm
    return Contact(float(gaps_mm.min()), scalp_mm[gaps_mm.argmin()], float(gaps_mm[0]), scalp_mm[0])


def scalp_under(case: Case, eye_mm: ArrayLike, direction: ArrayLike) -> np.ndarray | None:
    """Where a line of sight first meets the head."""
    anatomy, outward = case.reference.anatomy, -transforms.unit(direction)
    behind_mm = np.add(eye_mm, outward * ((anatomy.cavity_centre_mm - eye_mm) @ outward - 60))
    distance_mm = last_in(anatomy.head, behind_mm, outward, _MARCHING_STEP_MM)
    return None if np.isnan(distance_mm) else behind_mm + distance_mm * outward


def cut_by(
    case: Case, target_mm: np.ndarray, rotations: np.ndarray, standoff_mm: np.ndarray, points_mm: np.ndarray
) -> np.ndarray:
    """`points_mm` are of the device, in its own frame."""
    focus_mm = target_mm + standoff_mm[:, None] * rotations[..., 2]
    return np.asarray(in_the_way(case, focus_mm[:, None] + points_mm @ rotations.transpose(0, 2, 1)).any(axis=1))


def _lowest_standoff_mm(device: Transducer) -> float:
    """Nearer than this, its focus could not be on the target. A curved array keeps its geometric focus there."""
    if device.steers_depth or device.has_own_axes:
        return reach_mm(device)[0] - device.exit_plane_mm
    return 0.0


def resting_standoff_mm(case: Case, plan: Plan, rotations: np.ndarray) -> np.ndarray:
    """At which the device clears the head, in half millimetres. A few of its points find that, and all confirm it."""
    device, target_mm = plan.transducer, np.array(plan.pose.target_mm)
    points_mm = device.surface_points_mm
    if device.rests_on_scalp or device.pad_mm:
        points_mm = np.vstack([device.face_points_mm, points_mm[:: max(1, len(points_mm) // _ROUGH_POINTS)]])
    rough_mm = points_mm[:: max(1, len(points_mm) // _ROUGH_POINTS)]
    low: np.ndarray = np.full(len(rotations), np.ceil(_lowest_standoff_mm(device) / _STANDOFF_STEP_MM) - 1)
    high: np.ndarray = np.full(len(rotations), FURTHEST_MM / _STANDOFF_STEP_MM)
    while (high - low > 1).any():
        middle = np.ceil((low + high) / 2)
        cut = cut_by(case, target_mm, rotations, _STANDOFF_STEP_MM * middle, rough_mm) & (middle < high)
        low, high = np.where(cut, middle, low), np.where(cut, high, middle)
    standoff_mm = _STANDOFF_STEP_MM * high
    doubted: np.ndarray = np.arange(len(rotations))
    while len(doubted):
        doubted = doubted[cut_by(case, target_mm, rotations[doubted], standoff_mm[doubted], points_mm)]
        standoff_mm[doubted] += _STANDOFF_STEP_MM
    return standoff_mm


def seated(case: Case, plan: Plan) -> Plan:
    """With whatever in its pose follows the scalp or the target brought up to date."""
    pose, device = plan.pose, plan.transducer
    if pose.on_scalp:
        standoff_mm = min(FURTHEST_MM, resting_standoff_mm(case, plan, pose.rotation[None]).item())
        pose = pose.changed(standoff_mm=standoff_mm + 0)
    if pose.focus_on_target:
        depth_mm = device.exit_plane_mm + pose.standoff_mm
        if device.steers_depth:
            pose = pose.changed(depth_mm=float(np.clip(round(depth_mm, 1), *reach_mm(device))), steer_mm=(0, 0, 0))
        elif device.is_array:
            beyond_mm = np.clip(depth_mm, *reach_mm(device)) - device.exit_plane_mm
            pose = pose.changed(steer_mm=transforms.as_point(-beyond_mm * pose.axis + 0))
    return plan if pose == plan.pose else plan.changed(pose=pose)
