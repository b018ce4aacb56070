"""Ray metrics for a plan, and the checks on where it points."""

from dataclasses import replace

import numpy as np

from synct_gui.acoustics.sources.abilities import reach_mm
from synct_gui.core.sampling import mask_at
from synct_gui.core.transforms import Point, describe_point
from synct_gui.placement.constraints import cuts_head, require_in_head
from synct_gui.placement.seating import contact_of
from synct_gui.plan.case import RCT, SCT, SKULL_NAMES, Case
from synct_gui.plan.results import RayResult
from synct_gui.plan.targets import Plan
from synct_gui.rays.blur import blurred_sdr_interval
from synct_gui.rays.metal import rays_meeting
from synct_gui.rays.metrics import RayMetrics
from synct_gui.sct.calibration import UNCALIBRATED, Margins
from synct_gui.transducers.pose import Placement

_ON_METAL_MM, _ON_TARGET_MM = 5.0, 0.5


def _with_intervals(metrics: RayMetrics, margins: Margins) -> RayMetrics:
    entries_mm, intervals = metrics.outer_mm[metrics.active], {}
    if (sdr := metrics.active_mean(metrics.sdr)) is not None:
        intervals["sdr_interval"] = margins.sdr_interval(sdr, entries_mm)
    if (thickness_mm := metrics.active_mean(metrics.thickness_mm)) is not None:
        intervals["thickness_interval_mm"] = margins.thickness_interval_mm(thickness_mm, entries_mm)
    return replace(metrics, intervals=intervals)


def _in_cavity(case: Case, point_mm: Point) -> bool:
    """The cavity's mask leaves out a lead that runs through it."""
    anatomy = case.reference.anatomy
    on_metal = len(case.metal_mm) and np.linalg.norm(case.metal_mm - point_mm, axis=1).min() < _ON_METAL_MM
    return bool(mask_at(anatomy.body if on_metal else anatomy.cavity, point_mm))


def describe_cut(case: Case, placement: Placement) -> str:
    text = f"The transducer cuts the {case.noun}"
    if placement.transducer.is_dome or not (placement.transducer.housing or placement.transducer.pad_mm):
        return text
    contact = contact_of(case, placement)
    return f"{text} by {-contact.gap_mm:.1f} mm, at {describe_point(contact.where_mm)}"


def _depth_notes(placement: Placement) -> list[str]:
    device, short_mm = placement.transducer, placement.target_depth_mm - placement.focus_depth_mm
    if not device.rests_on_scalp or abs(short_mm) < _ON_TARGET_MM:
        return []
    nearest_mm, deepest_mm = reach_mm(device)
    note = f"The focus is set {abs(short_mm):.1f} mm {'short of' if short_mm > 0 else 'beyond'} the target"
    if not nearest_mm <= placement.target_depth_mm <= deepest_mm:
        note += f", which lies {placement.target_depth_mm:.1f} mm from the exit plane and out of {device.name}'s reach"
    return [f"{note}."]


def measure(case: Case, plan: Plan) -> RayResult:
    placement = plan.placement
    require_in_head(case, plan.pose.target_mm)
    skulls = {kind: skull.tracer.trace(placement, plan.rays) for kind, skull in case.skulls.items()}
    if case.is_head and SCT in skulls:
        skulls[SCT] = _with_intervals(skulls[SCT], case.skulls[SCT].margins or UNCALIBRATED)
    notes = case.notes()
    sdr = skulls[RCT].active_mean(skulls[RCT].sdr) if RCT in skulls and RCT not in case.withheld_sdr else None
    if sdr is not None and (interval := blurred_sdr_interval(sdr, case.skulls[RCT].voxel_mm)):
        skulls[RCT] = replace(skulls[RCT], intervals={"sdr_interval": interval})
        size = " x ".join(f"{side:.2g}" for side in case.skulls[RCT].voxel_mm)
        notes.append(f"The rCT's voxels are {size} mm, which raises its SDR: go by the interval.")
    for kind in case.withheld_sdr:
        unknown = np.full(len(placement.rays), np.nan)
        skulls[kind] = replace(skulls[kind], sdr=unknown, sdr_centre=unknown)
    if len(case.metal_mm) and (met := rays_meeting(case.metal_mm, placement)).any():
        skulls[RCT] = replace(skulls[RCT], crosses_metal=met)
        notes.insert(0, f"Rays that cross metal: {met.sum()}. Move the device, or switch those elements off.")
    if cuts_head(case, placement):
        notes.insert(0, f"{describe_cut(case, placement)}. Back it off or tilt it.")
    notes += _depth_notes(placement)
    if case.is_head and not _in_cavity(case, plan.pose.target_mm):
        notes.append("The target is outside the cranial cavity.")
    if through_air := [
        f"{count} in the {SKULL_NAMES[kind]}" for kind, m in skulls.items() if (count := m.crosses_air.sum())
    ]:
        notes.append(f"Rays that cross air: {' and '.join(through_air)}.")
    return RayResult(case, plan, notes, skulls, None if plan.transducer.is_dome else contact_of(case, placement))
