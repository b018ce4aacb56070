"""Simulated fields as images, a picture and a table of the elements' drive."""

import shutil
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import numpy as np

from synct_gui.comparison.results import difference_map_percent, phase_errors_rad
from synct_gui.core import transforms
from synct_gui.core.parallel import parallel_map
from synct_gui.core.progress import SILENT, Progress
from synct_gui.core.sampling import resample
from synct_gui.core.volume import Grid, Volume
from synct_gui.io.nifti import write_nifti
from synct_gui.io.scan import Scan
from synct_gui.options.choices import Correction
from synct_gui.plan.case import RCT, SCT, Case
from synct_gui.plan.results import DoseResult, FieldResult, Result
from synct_gui.reports import tables
from synct_gui.reports.figures import plans as figures

MNI_GRID = Grid((182, 218, 182), transforms.affine(offset=(-91, -126, -72)))
_KEPT_BITS = 0xFFFFF000
_DELIVERED_FILE = "pressure_delivered.nii.gz"


def write_fields(result: FieldResult, folder: Path, progress: Progress = SILENT, *, rms: bool = False) -> None:
    case, fields = result.case, result.skulls
    difference = difference_map_percent(fields[RCT], fields[SCT]) if len(fields) == 2 else None
    tasks: list[Callable[[], None]] = []
    for kind, field in fields.items():
        tasks.append(
            partial(write_field, field.amplitude_pa, case, "Pa, amplitude", folder / f"pressure_{kind}.nii.gz")
        )
        if rms:
            tasks.append(partial(write_field, field.rms_pa, case, "Pa, RMS", folder / f"pressure_rms_{kind}.nii.gz"))
    if delivered := result.distinct_delivered:
        tasks.append(partial(write_field, delivered.amplitude_pa, case, "Pa, amplitude", folder / _DELIVERED_FILE))
    if difference:
        tasks.append(partial(write_field, difference, case, "% of rCT peak", folder / "pressure_difference.nii.gz"))
    tasks.append(
        lambda: figures.save_figure(figures.pressure_figure(result, difference), case.caption, folder / "pressure.png")
    )
    parallel_map(lambda task: task(), tasks, progress)
    drives_pa, errors_rad = {kind: field.drive_pa for kind, field in fields.items()}, {}
    if result.distinct_delivered:
        errors_rad["phase_error_rad"] = phase_errors_rad(drives_pa[RCT], drives_pa[SCT])
        write_phase_errors(result, {result.plan.drive.correction: errors_rad["phase_error_rad"]}, folder)
    elif result.delivered:
        shutil.copyfile(folder / f"pressure_{RCT}.nii.gz", folder / _DELIVERED_FILE)
    tables.write_drives(result, drives_pa, errors_rad, folder / "drive.csv")


def write_in_mni(result: FieldResult | DoseResult, world_from_mni: np.ndarray, folder: Path) -> None:
    """On the usual 1 mm grid, so that subjects can be averaged voxel by voxel."""
    fields = result.fields if isinstance(result, DoseResult) else result
    maps = {f"pressure_{kind}": (field.amplitude_pa, "Pa, amplitude") for kind, field in fields.skulls.items()}
    if fields.delivered:
        maps["pressure_delivered"] = fields.delivered.amplitude_pa, "Pa, amplitude"
    if isinstance(result, DoseResult):
        for kind, dose in result.skulls.items():
            maps[f"temperature_rise_{kind}"] = dose.heating.rise_c, "Celsius, highest rise"
    for name, (volume, unit) in maps.items():
        in_mni = resample(volume.moved(np.linalg.inv(world_from_mni)), MNI_GRID)
        write_field(in_mni, result.case, unit, folder / f"{name}_mni.nii.gz", "mni")


def write_phase_errors(result: Result, errors_rad: Mapping[Correction, np.ndarray], folder: Path) -> None:
    figure = figures.phase_error_map(result.plan.transducer, errors_rad)
    figures.save_figure(figure, result.case.caption, folder / "phase_error.png")


def write_field(field: Volume, case: Case, unit: str, path: Path, space: str = "scanner") -> None:
    """Rounded to 0.03%, far below the solver's error, which halves the file and the time to compress it."""
    rounded = ((field.data.view(np.uint32) + np.uint32(0x800)) & np.uint32(_KEPT_BITS)).view(np.float32)
    write_nifti(
        Scan(field.with_data(rounded), notes={"unit": unit, "caption": case.caption}),
        path,
        f"{unit}. {case.caption}",
        space,
    )
