"""Each kind of result as a folder of files."""

from pathlib import Path

import numpy as np

from synct_gui.comparison.images import Evaluation
from synct_gui.comparison.results import phase_errors_rad
from synct_gui.core.progress import SILENT, Progress
from synct_gui.io.nifti import write_nifti
from synct_gui.io.scan import Scan
from synct_gui.options.choices import Correction
from synct_gui.options.groups import Signing
from synct_gui.plan.case import RCT, SCT
from synct_gui.plan.results import (
    CorrectionResult,
    DeliveryResult,
    DoseResult,
    FieldResult,
    PlacementResult,
    RayResult,
    Result,
)
from synct_gui.reports import meshes, summaries, tables
from synct_gui.reports.deliveries import delivery_records
from synct_gui.reports.field_files import write_fields, write_phase_errors
from synct_gui.reports.figures import images as image_figures
from synct_gui.reports.figures import plans as figures
from synct_gui.reports.placements import write_placements
from synct_gui.reports.staging import SUMMARY_FILE, results_folder


def write_result(
    result: Result,
    rays: RayResult,
    folder: Path,
    progress: Progress = SILENT,
    *,
    metric: str = "sdr",
    rms: bool = False,
    signing: Signing = Signing(),
) -> None:
    """`rays` are those of the result's case and plan."""
    if isinstance(result, DoseResult):
        from synct_gui.reports.dose_folder import write_dose

        write_dose(result, rays, folder, signing, progress)
    elif isinstance(result, FieldResult):
        write_fields(result, folder, progress, rms=rms)
    elif isinstance(result, CorrectionResult):
        _write_corrections(result, folder)
    elif isinstance(result, PlacementResult):
        write_placements(result, folder)
    elif isinstance(result, DeliveryResult):
        tables.write_csv(
            [row | tables.labels(result.case) for row in delivery_records(result)], folder / "deliveries.csv"
        )
    else:
        _write_rays(rays, folder, metric)
    summaries.write_json(summaries.whole(result, rays), folder / SUMMARY_FILE)


def _write_rays(result: RayResult, folder: Path, metric: str) -> None:
    tables.write_elements(result, folder / "elements.csv")
    figure = figures.element_map(result, metric)
    for ending in ("png", "svg"):
        figures.save_figure(figure, result.case.caption, folder / f"element_map.{ending}")


def _write_corrections(result: CorrectionResult, folder: Path) -> None:
    drives = {
        f"{kind}_{name.replace('-', '_')}": drive
        for kind, found in result.skulls.items()
        for name, drive in found.drive_pa.items()
    }
    errors_rad = {}
    if len(result.skulls) == 2 and result.plan.placement.switched_on.sum() > 1:
        rct, sct = (result.skulls[kind].drive_pa for kind in (RCT, SCT))
        errors_rad = {
            name: phase_errors_rad(rct[name], sct[name]) for name in (Correction.RAY, Correction.TIME_REVERSAL)
        }
        write_phase_errors(result, errors_rad, folder)
    columns = {f"{name.replace('-', '_')}_phase_error_rad": errors for name, errors in errors_rad.items()}
    for kind, ratio in result.over_water.items():
        columns |= {f"{kind}_amplitude_over_water": np.abs(ratio), f"{kind}_phase_over_water_rad": np.angle(ratio)}
    tables.write_drives(result, drives, columns, folder / "drive.csv")


def export_evaluation(evaluation: Evaluation, folder: Path) -> None:
    with results_folder(folder) as staged:
        _write_evaluation(evaluation, staged)


def _write_evaluation(evaluation: Evaluation, folder: Path) -> None:
    pair, caption = evaluation.pair, evaluation.caption
    figures.save_figure(image_figures.difference_figure(evaluation), caption, folder / "difference.png")
    surface, distance_mm = meshes.distance_surface(evaluation)
    if len(distance_mm):
        meshes.write_coloured(surface, distance_mm, "distance_mm", folder / "surface_distance.vtp")
        figures.save_figure(
            image_figures.surface_figure(surface, distance_mm), caption, folder / "surface_distance.png"
        )
    difference = pair.difference_hu
    write_nifti(
        Scan(difference.with_data(np.rint(difference.data).astype(np.int16))), folder / "difference_hu.nii.gz", caption
    )
    summaries.write_json(summaries.evaluation_summary(evaluation), folder / SUMMARY_FILE)
