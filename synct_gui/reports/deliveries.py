"""Recorded poses beside the planned one, as rows."""

from typing import Any

from synct_gui.plan.case import RCT, SCT, SKULL_NAMES
from synct_gui.plan.results import DeliveryResult

_MISSES = {
    "device_miss_mm": "Device off (mm)",
    "angle_deg": "Angle (°)",
    "target_miss_mm": "Focus off (mm)",
    "across_mm": "Across (mm)",
    "deeper_mm": "Deeper (mm)",
}


def delivery_records(result: DeliveryResult) -> list[dict[str, Any]]:
    records = []
    for miss in result.misses:
        record = {"name": miss.name, **{key: getattr(miss, key) for key in _MISSES}}
        for kind, planned_pa in result.target_pressure_pa.items():
            pressure_pa = miss.target_pressure_pa.get(kind)
            record[f"{kind}_target_pressure_pa"] = pressure_pa
            record[f"{kind}_percent_of_planned"] = pressure_pa and 100 * pressure_pa / planned_pa
        records.append(record)
    return records


def delivery_rows(summary: dict[str, Any]) -> list[list[str]]:
    """The headings first, and then the plan itself."""
    kinds = [kind for kind in (RCT, SCT) if kind in summary]
    rows = [["Pose", *_MISSES.values(), *(f"At the target, {SKULL_NAMES[kind]} (kPa)" for kind in kinds)]]
    rows.append(["As planned", *[""] * len(_MISSES), *(f"{summary[k]['target_pressure_pa'] / 1e3:.0f}" for k in kinds)])
    for record in summary["deliveries"]:
        pressures = [
            "–" if pa is None else f"{pa / 1e3:.0f} ({record[f'{kind}_percent_of_planned']:.0f}%)"
            for kind in kinds
            for pa in [record[f"{kind}_target_pressure_pa"]]
        ]
        rows.append([record["name"], *(f"{record[key]:z.1f}" for key in _MISSES), *pressures])
    return rows
