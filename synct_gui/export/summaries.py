"""The numbers of each result. The window shows these, the command line prints them and summary.json holds them."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from synct_gui import __version__
from synct_gui.comparison.results import compare_rays, compare_simulations, percent_difference, phase_difference_rad
from synct_gui.core.files import write_text
from synct_gui.plan.case import RCT, SCT
from synct_gui.plan.plan import CorrectionResult, FieldResult, RayResult, Result

Summary = dict[str, Any]


def provenance(result: Result) -> Summary:
    """Images appear as digests: a file's name may identify a patient."""
    case = result.case
    scans = {"mr": case.mr, **{kind: skull.scan for kind, skull in case.skulls.items()}}
    return {
        "synct_version": __version__,
        "use": "Research only. SynCT is not a medical device.",
        "sct_model": case.model_label,
        "simulated_head": case.is_simulated,
        "image_sha256": {role: scan.volume.digest for role, scan in scans.items() if scan},
        "world_from_mr": case.world_from_mr.tolist(),
        "aim_mm": result.plan.pose.aim_mm.tolist(),
        "plan": result.plan.model_dump(mode="json", exclude={"solve": {"kwave_binary"}}),
    }


def ray_summary(result: RayResult) -> Summary:
    summary: Summary = {kind: metrics.summary() for kind, metrics in result.skulls.items()}
    if result.case.withholds_sdr:
        summary[SCT]["sdr_withheld"] = result.case.sdr_caveat
    if len(result.skulls) == 2:
        summary["comparison"] = compare_rays(result.skulls[RCT], result.skulls[SCT])
    return summary


def field_summary(result: FieldResult) -> Summary:
    summary: Summary = {kind: field.summary() | {"solver": field.solver} for kind, field in result.skulls.items()}
    if len(result.skulls) == 2:
        summary["comparison"] = compare_simulations(result.skulls[RCT], result.skulls[SCT])
    return summary


def correction_summary(result: CorrectionResult) -> Summary:
    summary: Summary = {
        kind: {"target_pressure_by_correction_pa": found.target_pressure_pa} for kind, found in result.skulls.items()
    }
    if len(result.skulls) == 2:
        rct, sct = result.skulls[RCT].drive_pa, result.skulls[SCT].drive_pa
        summary["comparison"] = {
            "phase_difference_by_correction_rad": {kind: phase_difference_rad(rct[kind], sct[kind]) for kind in rct}
        }
    return summary


def merged(*summaries: Summary) -> Summary:
    return {
        key: {name: value for summary in summaries for name, value in summary.get(key, {}).items()}
        for s in summaries
        for key in s
    }


def write_json(content: Mapping[str, Any], path: Path) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def write_summary(summary: Summary, result: Result, folder: Path) -> None:
    write_json({**summary, "notes": result.notes, "provenance": provenance(result)}, folder / "summary.json")


@dataclass(frozen=True)
class Row:
    """One line of the table that sets the two skulls side by side."""

    label: str
    key: tuple[str, ...]
    digits: int
    scale: float = 1.0
    relative: bool = False
    of_pair: bool = False

    def cells(self, summary: Summary) -> tuple[str, str, str] | None:
        """rCT, sCT and difference; None where the summary has no such number."""
        if self.of_pair:
            value = summary.get("comparison", {}).get(self.key[0])
            return None if value is None else ("", "", self._text(value))
        if not any(self.key[0] in summary.get(kind, {}) for kind in (RCT, SCT)):
            return None
        rct, sct = (self._value(summary.get(kind, {})) for kind in (RCT, SCT))
        withheld = f"{self.key[0]}_withheld" in summary.get(SCT, {})
        if rct is None or sct is None:
            difference = "–"
        elif self.relative:
            percent = percent_difference(rct, sct)
            difference = "–" if percent is None else f"{percent:+.1f}%"
        else:
            difference = self._text(sct - rct, "+")
        return self._text(rct), "withheld" if withheld else self._text(sct), difference

    def _value(self, values: Any) -> float | None:
        for part in self.key:
            values = (values or {}).get(part)
        return values

    def _text(self, value: float | None, sign: str = "") -> str:
        return "–" if value is None else f"{value * self.scale:{sign}z.{self.digits}f}"


ROWS = (
    Row("SDR", ("sdr",), 2),
    Row("Thickness (mm)", ("thickness_mm",), 2),
    Row("Active, under 20°", ("active_elements",), 0),
    Row("Active, Kranion", ("active_elements_kranion",), 0),
    Row("Element overlap (%)", ("element_overlap_percent",), 1, of_pair=True),
    Row("Target, estimate (kPa)", ("estimated_target_pressure_pa",), 0, 1e-3, relative=True),
    Row("Peak (kPa)", ("peak_pressure_pa",), 0, 1e-3, relative=True),
    Row("Target (kPa)", ("target_pressure_pa",), 0, 1e-3, relative=True),
    Row("Focal shift (mm)", ("focal_shift_mm",), 2),
    Row("Focal volume (mm³)", ("focal_volume_mm3",), 1, relative=True),
    Row("Peak distance (mm)", ("focal_distance_mm",), 2, of_pair=True),
    Row("Uncorrected (kPa)", ("target_pressure_by_correction_pa", "none"), 0, 1e-3, relative=True),
    Row("Ray times (kPa)", ("target_pressure_by_correction_pa", "ray"), 0, 1e-3, relative=True),
    Row("Time reversal (kPa)", ("target_pressure_by_correction_pa", "time-reversal"), 0, 1e-3, relative=True),
)


def table_rows(summary: Summary) -> list[tuple[str, str, str, str]]:
    return [(row.label, *cells) for row in ROWS if (cells := row.cells(summary))]
