"""Results as CSV."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from synct_gui.comparison.results import Agreement, agreement
from synct_gui.core.files import atomic_path
from synct_gui.plan.case import RCT, SCT, Case
from synct_gui.plan.results import DoseResult, RayResult, Result
from synct_gui.reports.quantities import QUANTITIES, range_key
from synct_gui.reports.staging import TARGETS_FOLDER
from synct_gui.reports.summaries import Summary, value_of

_RAY_COLUMNS = (
    "active",
    "active_20_degrees",
    "active_kranion",
    "incidence_deg",
    "kranion_incidence_deg",
    "sdr",
    "sdr_centre",
    "thickness_mm",
    "normal_thickness_mm",
    "refracted_path_mm",
    "miss_distance_mm",
    "kranion_phase_rad",
    "transmission",
    "crosses_air",
    "crosses_metal",
    "uncertainty_hu_mm",
)


def write_csv(
    columns: Mapping[str, Any] | list[dict[str, Any]] | pd.DataFrame, path: Path, private: bool = False
) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    table = pd.DataFrame(columns, copy=True)
    for name in table.columns:
        if table[name].dtype == bool:
            table[name] = table[name].astype(int)
        elif not pd.api.types.is_numeric_dtype(table[name]):
            table[name] = table[name].replace(r"^(\s*[=+\-@])", r"'\1", regex=True)
    with atomic_path(path) as partial:
        partial.touch(0o600 if private else 0o666)
        table.to_csv(partial, index=False, float_format="%.8g")


def coordinates(prefix: str, points_mm: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{prefix}{axis}_mm": values for axis, values in zip("xyz", points_mm.T, strict=True)}


def labels(case: Case) -> dict[str, object]:
    said = {"sct_model": case.model_label, "sct_mending": case.mending, "data": case.is_simulated and "simulated"}
    return {name: text for name, text in said.items() if text}


def write_elements(result: RayResult, path: Path) -> None:
    rays = result.plan.placement.rays
    columns: dict[str, Any] = {"element": rays.element, **coordinates("", rays.origin_mm)}
    for kind, metrics in result.skulls.items():
        columns |= {f"{kind}_{name}": getattr(metrics, name) for name in _RAY_COLUMNS}
        columns |= coordinates(f"{kind}_outer_", metrics.outer_mm) | coordinates(f"{kind}_inner_", metrics.inner_mm)
    if len(result.skulls) == 2:
        names = np.array([kind.name.lower() for kind in Agreement])
        columns["agreement"] = names[agreement(result.skulls[RCT].active, result.skulls[SCT].active)]
    write_csv(columns | labels(result.case), path)


def write_heating(result: DoseResult, path: Path) -> None:
    courses = [
        pd.DataFrame(
            {"skull": kind, "time_s": dose.heating.times_s}
            | {f"{name}_rise_c": curve for name, curve in dose.heating.curves_c.items()}
        )
        for kind, dose in result.skulls.items()
    ]
    write_csv(pd.concat(courses).assign(**labels(result.case)), path)


def write_drives(
    result: Result, drives_pa: Mapping[str, np.ndarray], others: Mapping[str, np.ndarray], path: Path
) -> None:
    """Each element radiates amplitude · cos(ωt + phase)."""
    elements = result.plan.placement.elements
    columns: dict[str, Any] = {"element": np.arange(len(elements)), **coordinates("", elements.apex_mm)}
    for name, drive in drives_pa.items():
        columns |= {f"{name}_amplitude_pa": np.abs(drive), f"{name}_phase_rad": np.angle(drive)}
    write_csv(columns | dict(others) | labels(result.case), path)


def write_target_table(by_name: Mapping[str, Summary], folder: Path) -> None:
    rows = []
    for name, summary in by_name.items():
        parts = [part for part in (RCT, SCT, "comparison") if part in summary]
        figures = {f"{part}_{range_key(key)}": value_of(summary[part], key) for key in QUANTITIES for part in parts}
        rows.append({"target": name} | {key: value for key, value in figures.items() if isinstance(value, int | float)})
    write_csv(rows, folder / f"{TARGETS_FOLDER}.csv")
