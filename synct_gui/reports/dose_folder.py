"""A dose result as a folder of files, with its report."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from synct_gui.core.parallel import parallel_map
from synct_gui.core.progress import SILENT, Progress
from synct_gui.core.volume import Volume
from synct_gui.options.groups import Signing
from synct_gui.plan.results import DoseResult, RayResult
from synct_gui.reports import summaries, tables
from synct_gui.reports.document import write_html
from synct_gui.reports.dose import dose_report, placement_pictures
from synct_gui.reports.field_files import write_field, write_fields
from synct_gui.reports.figures import dose as dose_figures
from synct_gui.reports.figures import plans as figures
from synct_gui.reports.pdf import write_pdf


def _rounded(rise_c: Volume) -> Volume:
    """To a ten-thousandth of the peak. The faint tails would be most of the file."""
    step = np.float32(max(1e-12, rise_c.data.max() / 1e4))
    return rise_c.with_data(np.rint(rise_c.data / step) * step)


def write_dose(
    result: DoseResult, rays: RayResult, folder: Path, signing: Signing, progress: Progress = SILENT
) -> None:
    case = result.case
    write_fields(result.fields, folder, progress.part(0, 0.4))

    def draw() -> None:
        for name, figure in (
            ("temperature", dose_figures.heat_figure(result)),
            ("temperature_curves", dose_figures.curves_figure(result)),
            *([("element_map", figures.element_map(rays))] if result.plan.transducer.is_array else []),
            *((name, dose_figures.placement_figure(fields)) for name, fields in placement_pictures(result).items()),
        ):
            figures.save_figure(figure, case.caption, folder / f"{name}.png")

    tasks: list[Callable[[], None]] = [draw]
    for kind, dose in result.skulls.items():
        tasks += [
            partial(
                write_field,
                _rounded(dose.heating.rise_c),
                case,
                "Celsius, highest rise",
                folder / f"temperature_rise_{kind}.nii.gz",
            ),
            partial(write_field, dose.heating.dose_cem43, case, "CEM43, minutes", folder / f"cem43_{kind}.nii.gz"),
        ]
    parallel_map(lambda task: task(), tasks, progress.part(0.4, 0.9))
    tables.write_heating(result, folder / "temperature.csv")
    if result.variations:
        rows = [{"skull": v.skull, "cause": v.cause, "change": v.change, **v.figures} for v in result.variations]
        tables.write_csv([row | tables.labels(case) for row in rows], folder / "ranges.csv")
    measured = summaries.ray_summary(rays)
    summary = summaries.merged(measured, summaries.dose_summary(result))
    report = dose_report(result, summary, rays, folder, signing)
    write_html(report, folder / "report.html")
    write_pdf(report, folder / "report.pdf")
