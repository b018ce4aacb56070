"""Search for the pose with the most active elements. As in the paper, the sCT chooses it for both skulls."""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np

from synct_gui.core.errors import InputError
from synct_gui.core.progress import SILENT, Progress
from synct_gui.placement.constraints import cuts_head, require_in_head
from synct_gui.placement.keep_out import Shadow, on_balls, organs
from synct_gui.placement.seating import contact_of, seated
from synct_gui.plan.case import Case
from synct_gui.plan.targets import Plan
from synct_gui.rays.access import MOST_UNSEEN_SHARE, AccessTracer
from synct_gui.rays.metrics import RayMetrics
from synct_gui.transducers.pose import Placement, Pose
from synct_gui.transducers.transducer import Spiral

TILT_LIMIT_DEG = 10
_ENTRIES = Spiral(count=250, element_diameter_mm=1, half_angle_deg=100)
_HALF_AROUND = Spiral(count=150, element_diameter_mm=1)
_FURTHEST_STANDOFF_MM = 128
_DEPTH_WORTH_ALL_RAYS_MM, _GAP_WORTH_ALL_RAYS_MM, _OUT_OF_REACH_WORTH_ALL_RAYS_MM = 200, 30, 10


@dataclass(frozen=True, eq=False)
class Search:
    best: Pose
    places_deg: np.ndarray
    """(n, 2): the tilts tried; for entries, the angle from the vertex, towards the right and the front."""
    active: np.ndarray
    """How many were active at each; NaN where the device would cut the head."""
    best_index: int
    over_scalp: bool


def _trace(case: Case, plan: Plan, pose: Pose) -> RayMetrics:
    return case.skulls[case.planning_kind].tracer.trace(
        Placement(plan.transducer, pose, plan.elements_off), plan.rays, quick=plan.transducer.is_dome
    )


def best_pose(case: Case, plan: Plan, progress: Progress = SILENT) -> Search:
    require_in_head(case, plan.pose.target_mm)
    return (_best_tilt if plan.transducer.is_dome and case.is_head else _best_entry)(case, plan, progress)


def _best_tilt(case: Case, plan: Plan, progress: Progress) -> Search:
    """Every second degree, then every degree around the four best. Ties go to the smaller tilt."""
    counts: dict[tuple[int, ...], float] = {}

    def try_all(tilts: set[tuple[int, ...]], part: Progress) -> list[tuple[int, ...]]:
        for index, tilt in enumerate(sorted(tilts - set(counts))):
            part.report(index / len(tilts))
            pose = plan.pose.changed(tilt_deg=tilt)
            counts[tilt] = (
                np.nan if cuts_head(case, Placement(plan.transducer, pose)) else _trace(case, plan, pose).active.sum()
            )
        return sorted(
            (tilt for tilt in counts if counts[tilt] >= 0), key=lambda tilt: (-counts[tilt], math.hypot(*tilt))
        )

    ranked = try_all(set(product(range(-TILT_LIMIT_DEG, TILT_LIMIT_DEG + 1, 2), repeat=2)), progress.part(0, 0.8))
    around = {(x + dx, y + dy) for x, y in ranked[:4] for dx, dy in product((-1, 0, 1), repeat=2)}
    ranked = try_all({tilt for tilt in around if max(map(abs, tilt)) <= TILT_LIMIT_DEG}, progress.part(0.8, 1))
    if not ranked:
        raise InputError(f"The transducer cuts the head at every tilt within ±{TILT_LIMIT_DEG}°.")
    return Search(
        plan.pose.changed(tilt_deg=ranked[0]),
        np.array(list(counts)),
        np.array(list(counts.values())),
        list(counts).index(ranked[0]),
        False,
    )


def _backed_off(case: Case, plan: Plan, pose: Pose) -> Pose | None:
    """The least standoff, to a millimetre, at which the device clears the head."""
    if pose.on_scalp or pose.focus_on_target:
        return seated(case, plan.changed(pose=pose.changed(on_scalp=True))).pose

    def clear(standoff_mm: int) -> bool:
        return not cuts_head(case, Placement(plan.transducer, pose.changed(standoff_mm=standoff_mm)))

    low, high = -1, _FURTHEST_STANDOFF_MM
    if not clear(high):
        return None
    while high - low > 1:
        middle = 0 if low < 0 else (low + high) // 2
        low, high = (low, middle) if clear(middle) else (middle, high)
    return pose.changed(standoff_mm=high)


def _eyes_and_ears(case: Case, plan: Plan) -> list[Shadow]:
    target_mm = np.array(plan.pose.target_mm)
    return [Shadow(on_balls(balls), target_mm) for balls in organs(case.reference.anatomy).values()]


def _is_all_scanned(case: Case, plan: Plan, pose: Pose) -> bool:
    placement = Placement(plan.transducer, pose, plan.elements_off)
    tracers = (skull.tracer for skull in case.skulls.values())
    return all(each.unseen(placement).mean() <= MOST_UNSEEN_SHARE for each in tracers if isinstance(each, AccessTracer))


def _best_entry(case: Case, plan: Plan, progress: Progress) -> Search:
    """Prefers active rays, none through air, a square hit, a short path, a flush seat and a focus on the target."""
    directions = (
        _ENTRIES.directions() if case.is_head else np.vstack([_HALF_AROUND.directions() * side for side in (1, -1)])
    )
    spared = _eyes_and_ears(case, plan) if case.is_head and plan.transducer.rests_on_scalp else []
    poses: list[Pose | None] = []
    active, scores = np.full(len(directions), np.nan), np.full(len(directions), -np.inf)
    for index, direction in enumerate(directions):
        progress.report(index / len(directions))
        poses.append(pose := _backed_off(case, plan, plan.pose.through(plan.pose.target_mm + direction)))
        if pose:
            rays = _trace(case, plan, pose)
            active[index] = rays.active.sum()
            incidence = np.nan_to_num(rays.incidence_deg, nan=90).mean() / 90
            depth_mm = np.nan_to_num(np.linalg.norm(rays.outer_mm - pose.target_mm, axis=1)).mean()
            placement = Placement(plan.transducer, pose)
            short_mm = abs(placement.target_depth_mm - placement.focus_depth_mm)
            scores[index] = (
                rays.active.mean()
                - 2 * rays.crosses_air.mean()
                - incidence
                - depth_mm / _DEPTH_WORTH_ALL_RAYS_MM
                - 3 * short_mm / plan.transducer.focal_length_mm
            )
            if pose.on_scalp:
                half_angle_rad = np.arctan2(plan.transducer.aperture_mm / 2, placement.target_depth_mm)
                scores[index] -= contact_of(case, placement).axial_gap_mm / _GAP_WORTH_ALL_RAYS_MM
                scores[index] -= 2 * sum(shadow.falls_within(direction, half_angle_rad) for shadow in spared)
                # A pad mends a target that is too near, but nothing mends one that is too far.
                beyond_mm = placement.target_depth_mm - placement.focus_depth_mm
                scores[index] -= np.clip(beyond_mm / _OUT_OF_REACH_WORTH_ALL_RAYS_MM, 0, 1)
    ranked = np.argsort(-scores, kind="stable").tolist()
    chosen = next((n for n in ranked if (pose := poses[n]) and _is_all_scanned(case, plan, pose)), ranked[0])
    if not (best := poses[chosen]):
        raise InputError("The transducer cuts the skin from every direction.")
    from_vertex_deg = np.degrees(np.arccos(directions[:, 2:]))
    places = directions[:, :2] / np.linalg.norm(directions[:, :2], axis=1, keepdims=True) * from_vertex_deg
    return Search(best, places, active, chosen, True)
