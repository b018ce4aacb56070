"""The numbers of each result. The window shows these, the command line prints them and summary.json holds them."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from synct_gui import __version__
from synct_gui.comparison.images import Evaluation
from synct_gui.comparison.regions import region_figures
from synct_gui.comparison.results import compare_corrections, compare_delivered, compare_rays, compare_simulations
from synct_gui.core.files import write_text
from synct_gui.options.groups import OPTIONS
from synct_gui.plan.case import RCT, SCT
from synct_gui.plan.results import (
    AS_PLANNED,
    Contact,
    CorrectionResult,
    DeliveryResult,
    Dose,
    DoseResult,
    FieldResult,
    PlacementResult,
    RayResult,
    Result,
    Variation,
)
from synct_gui.plan.targets import Plan
from synct_gui.reports.deliveries import delivery_records
from synct_gui.thermal.levels import LEVELS, pressure_headroom
from synct_gui.transducers.pose import Placement

Summary = dict[str, Any]


def provenance(result: Result) -> Summary:
    """Images appear as digests: a file's name may identify a patient."""
    case = result.case
    scans = {"mr": case.mr, **{kind: skull.scan for kind, skull in case.skulls.items()}}
    return {
        "synct_version": __version__,
        "physics_revision": result.revision,
        "use": "Research only. SynCT is not a medical device.",
        "caption": case.caption,
        "sct_model": case.model_label,
        "mr_contrast": case.contrast,
        "sct_mending": case.mending,
        "simulated_head": case.is_simulated,
        "image_sha256": {role: scan.volume.digest for role, scan in scans.items() if scan},
        "world_from_mr": case.world_from_mr.tolist(),
        "aim_mm": result.plan.pose.aim_mm.tolist(),
        "plan": result.plan.recorded(),
    }


def ray_summary(result: RayResult) -> Summary:
    summary: Summary = {kind: metrics.summary() for kind, metrics in result.skulls.items()}
    for kind, metrics in result.skulls.items():
        if metrics.intervals:
            summary[kind]["intervals_calibrated"] = kind == SCT and result.case.skulls[SCT].margins is not None
    if result.plan.transducer.is_array and result.case.is_head:
        summary[result.case.planning_kind]["inactive_elements_driven"] = int(result.driven_but_inactive.sum())
    for kind, reason in result.case.withheld_sdr.items():
        summary[kind]["sdr_withheld"] = reason
    if len(result.skulls) == 2:
        summary["comparison"] = compare_rays(result.skulls[RCT], result.skulls[SCT])
    if result.contact:
        summary["device"] = device_summary(result.plan.placement, result.contact)
    return summary


def device_summary(placement: Placement, contact: Contact) -> Summary:
    return {
        "depth_mm": placement.pose.depth_mm,
        "target_depth_mm": placement.target_depth_mm,
        "standoff_mm": placement.pose.standoff_mm,
        "pad_mm": placement.transducer.pad_mm,
        "gap_mm": contact.gap_mm,
        "axial_gap_mm": contact.axial_gap_mm,
        "entry_mm": contact.entry_mm.tolist(),
        "exit_plane_mm": placement.exit_mm.tolist(),
    }


def field_summary(result: FieldResult) -> Summary:
    summary: Summary = {kind: field.summary() | {"solver": field.solver} for kind, field in result.skulls.items()}
    if region := result.plan.region:
        for kind, field in result.skulls.items():
            summary[kind] |= region_figures(field, region.mask, result.case.skulls[kind].anatomy.cavity)
    if len(result.skulls) == 2:
        rct, sct = result.skulls[RCT], result.skulls[SCT]
        summary["comparison"] = compare_simulations(rct, sct)
        if result.delivered:
            summary["comparison"] |= compare_delivered(rct, result.delivered)
        if rct.corrections and sct.corrections:
            summary["comparison"] |= compare_corrections(rct.corrections, sct.corrections)
    return summary


def correction_summary(result: CorrectionResult) -> Summary:
    summary: Summary = {
        kind: {"target_pressure_by_correction_pa": found.target_pressure_pa} for kind, found in result.skulls.items()
    }
    if len(result.skulls) == 2:
        summary["comparison"] = compare_corrections(result.skulls[RCT], result.skulls[SCT])
    return summary


def value_of(values: Any, key: str) -> Any:
    """A dot in the key leads into a dictionary."""
    for part in key.split("."):
        values = (values or {}).get(part)
    return values


def _of_dose(dose: Dose) -> Summary:
    figures = asdict(dose.indices) | dose.heating.summary() | {"by_mapping": dose.by_mapping}
    figures["above_levels"] = [key for key, level in LEVELS.items() if (value_of(figures, key) or 0) > level]
    if dose.longest_duration_s is not None:
        figures |= {"longest_duration_s": dose.longest_duration_s, "duration_is_limited": dose.duration_is_limited}
    return figures


def _highest_level(plan: Plan, figures: Summary) -> Summary:
    """In the terms that the plan's own level has, and rounded down to three digits."""
    (name, value), (factor, limited_by) = plan.drive.level, pressure_headroom(figures)
    highest = value * (factor if OPTIONS[name].unit == "Pa" else factor**2)
    step = 10.0 ** (math.floor(math.log10(highest)) - 2)
    return {"option": name, "value": float(f"{math.floor(highest / step) * step:.3g}"), "limited_by": limited_by}


def dose_figures(result: DoseResult) -> Summary:
    """Without those of its field."""
    return {kind: _of_dose(dose) for kind, dose in result.skulls.items()}


def dose_summary(result: DoseResult) -> Summary:
    summary = dose_figures(result)
    for figures in summary.values() if not result.sequence else ():
        figures["highest_level"] = _highest_level(result.plan, figures)
    for kind in result.skulls if result.variations else ():
        summary[kind]["ranges"] = ranges(result.variations, kind)
    summary = merged(field_summary(result.fields), summary)
    if result.sequence:
        summary["sequence"] = {
            str(number): {"target": each.fields.plan.name, "plan": each.fields.plan.recorded()}
            | merged(field_summary(each.fields), {kind: asdict(found) for kind, found in each.indices.items()})
            for number, each in enumerate(result.sequence, start=1)
        }
    return summary


def placement_summary(result: PlacementResult) -> Summary:
    """Its pressures are those of the best placement."""
    pose = result.pose()
    summary: Summary = {kind: {"target_pressure_pa": float(pa[0])} for kind, pa in result.target_pressure_pa.items()}
    if result.delivered_target_pressure_pa is not None:
        summary["comparison"] = {"delivered_target_pressure_pa": float(result.delivered_target_pressure_pa[0])}
    summary["best"] = {
        "entry_mm": result.entry_mm[0].tolist(),
        "tilt_deg": pose.tilt_deg,
        "standoff_mm": pose.standoff_mm,
        "depth_mm": float(result.depth_mm[0]),
        "score_pa": float(result.score_pa[0]),
        "options": "--entry {:.3f} {:.3f} {:.3f}".format(*result.entry_mm[0])
        + f" --standoff-mm {pose.standoff_mm:g}"
        + ("" if pose.depth_mm is None else f" --depth-mm {pose.depth_mm:g}"),
    }
    summary["placements"] = {
        "count": len(result.score_pa),
        "ranked_on": result.case.planning_kind,
        "source_pressure_pa": result.source_pressure_pa,
        "ruled_out": {reason: len(axes) for reason, axes in result.kept_out.items()},
    }
    return summary


def delivery_summary(result: DeliveryResult) -> Summary:
    planned: Summary = {kind: {"target_pressure_pa": pa} for kind, pa in result.target_pressure_pa.items()}
    return planned | {"deliveries": delivery_records(result)}


def live_summary(result: CorrectionResult) -> Summary:
    summary: Summary = {kind: {"live_target_pressure_pa": pa} for kind, pa in result.target_pressure_pa.items()}
    return summary | {"comparison": {"live_delivered_pressure_pa": result.delivered_target_pressure_pa}}


def ranges(variations: Sequence[Variation], kind: str, cause: str | None = None) -> dict[str, tuple[float, float]]:
    """The lowest and highest of each figure, the planned one among them; over all causes, or over one."""
    found = [v.figures for v in variations if v.skull == kind and (cause is None or v.cause in (cause, AS_PLANNED))]
    return {name: (min(each[name] for each in found), max(each[name] for each in found)) for name in found[0]}


def evaluation_summary(evaluation: Evaluation) -> Summary:
    lesion = {"lesion": asdict(evaluation.lesion)} if evaluation.lesion else {}
    return {"comparison": asdict(evaluation.bone), **lesion, "provenance": evaluation.provenance}


def merged(*summaries: Summary) -> Summary:
    return {
        key: {name: value for summary in summaries for name, value in summary.get(key, {}).items()}
        for s in summaries
        for key in s
    }


def write_json(content: Mapping[str, Any], path: Path) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def figures_of(result: Result) -> Summary:
    """Of its own stage, without those of the rays."""
    if isinstance(result, DoseResult):
        return dose_summary(result)
    if isinstance(result, FieldResult):
        return field_summary(result)
    if isinstance(result, DeliveryResult):
        return delivery_summary(result)
    if isinstance(result, PlacementResult):
        return placement_summary(result)
    return correction_summary(result) if isinstance(result, CorrectionResult) else {}


def whole(result: Result, rays: RayResult) -> Summary:
    """As summary.json holds it, in plain types."""
    figures = figures_of(result)
    if not isinstance(result, CorrectionResult | PlacementResult | DeliveryResult):
        figures = merged(ray_summary(rays), figures)
    return json.loads(json.dumps({**figures, "notes": result.notes, "provenance": provenance(result)}))
