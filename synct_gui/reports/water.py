"""A device in water, and a calibration's fit, as tables and pictures."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from synct_gui.acoustics.water import WaterResult
from synct_gui.io.tank_profiles import TankProfile
from synct_gui.reports import styles
from synct_gui.reports.quantities import WATER_QUANTITIES
from synct_gui.reports.staging import SUMMARY_FILE, results_folder
from synct_gui.reports.summaries import Summary, write_json
from synct_gui.tissue.mapping import WATER

_CAPTION = "Calculated for water. For research only."
FIT_HEADINGS = ("Set to (mm)", "Centre, tank", "Centre, fit", "Length, tank", "Length, fit", "RMS error (%)")


def intensity_w_cm2(result: WaterResult) -> np.ndarray:
    return WATER.intensity_w_cm2(1.0) * result.axial_pa**2


def water_rows(summary: Summary) -> list[tuple[str, str]]:
    shown = {key: each for key, each in WATER_QUANTITIES.items() if summary[key] is not None}
    return [(each.label, each.text(summary[key])) for key, each in shown.items()]


def fit_rows(rows: Sequence[dict[str, float]]) -> list[list[str]]:
    return [[f"{value:.1f}" for value in row.values()][: len(FIT_HEADINGS)] for row in rows]


def write_water(result: WaterResult, summary: Summary, folder: Path) -> None:
    from matplotlib.figure import Figure

    from synct_gui.reports.figures.plans import save_figure
    from synct_gui.reports.tables import write_csv

    figure = Figure(figsize=(9, 6.5), layout="constrained")
    plane, axial = figure.subplots(2, 1, sharex=True)
    extent = (*result.depths_mm[[0, -1]], *result.across_mm[[0, -1]])
    picture = plane.imshow(result.plane_pa / 1e3, styles.PRESSURE_COLOURS, extent=extent, origin="lower", aspect="auto")
    figure.colorbar(picture, ax=plane, label="Pressure amplitude (kPa)")
    plane.set_title(result.placement.transducer.name, parse_math=False)
    plane.set_ylabel("Across (mm)")
    axial.axvspan(result.span.near_mm, result.span.far_mm, color=styles.BLUE, alpha=0.2, label="−3 dB")
    axial.plot(result.depths_mm, intensity_w_cm2(result), color="0.2")
    axial.set(xlabel="From the exit plane (mm)", ylabel="Intensity (W/cm²)", ylim=(0, None))
    axial.legend(frameon=False)
    columns = {"depth_mm": result.depths_mm, "pressure_pa": result.axial_pa, "intensity_w_cm2": intensity_w_cm2(result)}
    with results_folder(folder) as staged:
        save_figure(figure, _CAPTION, staged / "water.png")
        write_csv(columns, staged / "axial.csv")
        write_json(summary, staged / SUMMARY_FILE)


def write_fit_picture(pairs: Sequence[tuple[TankProfile, WaterResult]], path: Path) -> None:
    from matplotlib.figure import Figure

    from synct_gui.reports.figures.plans import save_figure

    columns = min(len(pairs), max(4, int(len(pairs) ** 0.5)))
    rows = -(-len(pairs) // columns)
    figure = Figure(figsize=(3 + 2.4 * columns, 1 + 2.2 * rows), layout="constrained")
    for number, (measured, fitted) in enumerate(pairs, start=1):
        axes = figure.add_subplot(rows, columns, number)
        axes.plot(measured.depths_mm, measured.intensity_w_cm2, ".", color=styles.ORANGE, label="Tank")
        axes.plot(fitted.depths_mm, intensity_w_cm2(fitted), color=styles.BLUE, label="Fit")
        axes.set(title=f"Set to {measured.set_mm:g} mm", xlim=measured.depths_mm[[0, -1]], ylim=(0, None))
    figure.axes[0].legend(frameon=False)
    figure.supylabel("Intensity (W/cm²)")
    save_figure(figure, "Against the distance from the exit plane (mm). For research only.", path)
