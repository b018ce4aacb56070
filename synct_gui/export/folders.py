"""Each kind of result as a folder of files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from synct_gui.comparison.results import difference_map_percent
from synct_gui.core.parallel import parallel_map
from synct_gui.core.progress import SILENT, Progress
from synct_gui.core.volume import Volume
from synct_gui.export import figures, summaries, tables
from synct_gui.imaging.nifti import Scan, write_nifti
from synct_gui.plan.case import RCT, SCT, Case
from synct_gui.plan.plan import CorrectionResult, FieldResult, RayResult

_KEPT_BITS = 0xFFFFF000


def export_rays(result: RayResult, folder: Path, metric: str = "sdr") -> None:
    tables.write_elements(result, folder / "elements.csv")
    figure = figures.element_map(result, metric)
    for ending in ("png", "svg"):
        figures.save_figure(figure, result.case.caption, folder / f"element_map.{ending}")
    summaries.write_summary(summaries.ray_summary(result), result, folder)


def export_corrections(result: CorrectionResult, folder: Path) -> None:
    drives = {
        f"{kind}_{name.replace('-', '_')}": drive
        for kind, found in result.skulls.items()
        for name, drive in found.drive_pa.items()
    }
    tables.write_drives(result, drives, folder / "drive.csv")
    summaries.write_summary(summaries.correction_summary(result), result, folder)


def export_fields(
    result: FieldResult, rays: RayResult, folder: Path, progress: Progress = SILENT, *, rms: bool = False
) -> None:
    """The summary is written last, so a folder that has a new one is whole."""
    case, fields = result.case, result.skulls
    difference = difference_map_percent(fields[RCT], fields[SCT]) if len(fields) == 2 else None
    width_mm = max(16.0, 2.2 * max(max(field.focus.size_mm) for field in fields.values()))
    tasks: list[Callable[[], None]] = []
    for kind, field in fields.items():
        tasks.append(
            partial(_write_field, field.amplitude_pa, case, "Pa, amplitude", folder / f"pressure_{kind}.nii.gz")
        )
        if rms:
            tasks.append(partial(_write_field, field.rms_pa, case, "Pa, RMS", folder / f"pressure_rms_{kind}.nii.gz"))
    if difference:
        tasks.append(partial(_write_field, difference, case, "% of rCT peak", folder / "pressure_difference.nii.gz"))
    tasks.append(
        lambda: figures.save_figure(
            figures.pressure_figure(result, difference, width_mm), case.caption, folder / "pressure.png"
        )
    )
    parallel_map(lambda task: task(), tasks, progress)
    tables.write_drives(result, {kind: field.drive_pa for kind, field in fields.items()}, folder / "drive.csv")
    summaries.write_summary(
        summaries.merged(summaries.ray_summary(rays), summaries.field_summary(result)), result, folder
    )


def _write_field(field: Volume, case: Case, unit: str, path: Path) -> None:
    """Rounded to 0.03%, far below the solver's error, which halves the file and the time to compress it."""
    rounded = ((field.data.view(np.uint32) + np.uint32(0x800)) & np.uint32(_KEPT_BITS)).view(np.float32)
    write_nifti(
        Scan(field.with_data(rounded), notes={"unit": unit, "caption": case.caption}), path, f"{unit}. {case.caption}"
    )
