"""Rank the places for a device by the full-wave pressure that they bring to the target."""

import numpy as np

from synct_gui.acoustics.sources import drive
from synct_gui.acoustics.sources.ring_depths import axial_pressures, drive_for_depth
from synct_gui.core.cache import ArrayCache
from synct_gui.core.progress import SILENT, Progress
from synct_gui.options.choices import Correction
from synct_gui.options.groups import Hardware
from synct_gui.placement.candidates import Candidates, candidates
from synct_gui.placement.constraints import require_in_head
from synct_gui.placement.errors import ERROR_COUNT, transfers_of, transfers_under_errors
from synct_gui.plan.case import RCT, SCT, Case, Skull
from synct_gui.plan.results import PlacementResult
from synct_gui.plan.targets import Plan
from synct_gui.planner import simulating
from synct_gui.planner.live import solve_responses
from synct_gui.transducers.pose import Placement


def _ray_phasors(skull: Skull, plan: Plan, found: Candidates, progress: Progress) -> np.ndarray:
    speed_m_s, advances_s = skull.medium(plan.solve).mean_skull_speed_m_s, []
    for index, (tilt_deg, standoff_mm) in enumerate(zip(found.tilt_deg.tolist(), found.standoff_mm, strict=True)):
        progress.report(index / len(found.tilt_deg), "tracing")
        placement = Placement(plan.transducer, plan.pose.changed(tilt_deg=tilt_deg, standoff_mm=standoff_mm))
        advances_s.append(
            drive.ray_advances_s(placement, skull.tracer.trace(placement, plan.rays).thickness_mm, speed_m_s)
        )
    return np.exp(2j * np.pi * plan.transducer.frequency_hz * np.array(advances_s))


def _drives(skull: Skull, plan: Plan, found: Candidates, transfers: np.ndarray, progress: Progress) -> np.ndarray:
    """(candidates, elements), at unit surface pressure."""
    device, placement, correction = plan.transducer, plan.placement, plan.drive.correction
    if correction is Correction.TIME_REVERSAL:
        return drive.time_reversed(placement, transfers)
    if device.is_dome or len(device.elements) == 1:
        drives = placement.switched_on * 1.0
    elif device.steers_depth and correction is Correction.NONE:
        drives = placement.switched_on * drive_for_depth(device, found.depth_mm)
    else:
        depth_mm = found.depth_mm if correction is Correction.NONE else device.exit_plane_mm + found.standoff_mm
        drives = drive.time_reversed(placement, axial_pressures(device, depth_mm).T)
    if correction is Correction.RAY and len(device.elements) > 1:
        return drives * _ray_phasors(skull, plan, found, progress)
    return drives


def _at_target(drives: np.ndarray, transfers: np.ndarray) -> np.ndarray:
    return np.abs(np.einsum("...e,...e", drives.astype(transfers.dtype), transfers)).astype(float)


def rank_placements(
    case: Case, plan: Plan, cache: ArrayCache, hardware: Hardware = Hardware(), progress: Progress = SILENT
) -> PlacementResult:
    """All are driven alike, at the surface pressure that the plan has in its present pose."""
    progress.report(0, "Finding the places")
    require_in_head(case, plan.pose.target_mm)
    simulating.require_solvable_head(case, np.array(plan.pose.target_mm))
    drive.uncorrected(plan.placement)
    pressure_pa = drive.source_pressure_pa(plan.placement, plan.drive)
    aimed = plan.changed(pose=plan.pose.changed(steer_mm=(0, 0, 0)))
    found = candidates(case, aimed)
    responses = solve_responses(case, aimed, cache, hardware, progress.part(0.02, 0.85)).skulls
    transfers = {kind: transfers_of(response, found) for kind, response in responses.items()}
    parts = progress.part(0.85, 0.9).each("Ranking" for _ in responses)
    drives = {
        kind: pressure_pa * _drives(case.skulls[kind], aimed, found, transfers[kind], part)
        for kind, part in zip(responses, parts, strict=True)
    }
    score_pa = np.zeros(len(found.tilt_deg))
    for index, in_error in enumerate(transfers_under_errors(responses[case.planning_kind], found)):
        progress.report(0.9 + 0.1 * index / ERROR_COUNT, "Ranking")
        score_pa += _at_target(drives[case.planning_kind], in_error) / ERROR_COUNT
    order = np.argsort(-score_pa, kind="stable")
    notes = [*case.notes(), plan.solve.treatment_of_air]
    if plan.drive.level[0] not in ("source_pressure_pa", "acoustic_power_w"):
        notes.append(f"To compare them at one power, every placement has {pressure_pa / 1e3:.4g} kPa at its surface.")
    return PlacementResult(
        case,
        plan,
        notes,
        found.tilt_deg[order],
        found.entry_mm[order],
        found.standoff_mm[order],
        found.depth_mm[order],
        score_pa[order],
        {kind: _at_target(drives[kind], transfers[kind])[order] for kind in responses},
        _at_target(drives[SCT], transfers[RCT])[order] if len(responses) == 2 else None,
        pressure_pa,
        found.kept_out,
    )
