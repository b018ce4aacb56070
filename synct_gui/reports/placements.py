"""Ranked placements as a table and a map."""

from pathlib import Path

from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Patch

from synct_gui.plan.results import PlacementResult
from synct_gui.reports import styles, tables
from synct_gui.reports.figures.plans import save_figure
from synct_gui.reports.scalp_map import ScalpMap


def write_placements(result: PlacementResult, folder: Path) -> None:
    pressures = {f"{kind}_target_pressure_pa": values for kind, values in result.target_pressure_pa.items()}
    if result.delivered_target_pressure_pa is not None:
        pressures["delivered_target_pressure_pa"] = result.delivered_target_pressure_pa
    columns = {
        **tables.coordinates("entry_", result.entry_mm),
        "standoff_mm": result.standoff_mm,
        "depth_mm": result.depth_mm,
        "score_pa": result.score_pa,
        **pressures,
        **dict(zip(("tilt_x_deg", "tilt_y_deg"), result.tilt_deg.T, strict=True)),
    }
    tables.write_csv(columns | tables.labels(result.case), folder / "placements.csv")
    save_figure(_figure(result), result.case.caption, folder / "placements.png")


def _figure(result: PlacementResult) -> Figure:
    chart, figure = ScalpMap(result), Figure(figsize=(8.5, 7.5), layout="constrained")
    axes, side = figure.subplots(), chart.reach_deg
    extent = (-side, side, -side, side)
    axes.imshow(chart.picture(600), extent=extent)
    axes.plot(*chart.places_deg[0], "o", markersize=11, fillstyle="none", color=styles.METAL, markeredgewidth=2)
    axes.set(
        title=f"{len(result.score_pa)} placements of {result.plan.transducer.name}; the best is ringed".replace("$", "")
    )
    if result.plan.transducer.is_dome:
        axes.set(xlabel="Tilt about x (°)", ylabel="Tilt about y (°)")
    else:
        axes.set_axis_off()
        for angle_deg in chart.rings_deg:
            axes.add_patch(Circle((0, 0), angle_deg, fill=False, color="0.5", linewidth=0.5))
            axes.text(0.71 * angle_deg, 0.71 * angle_deg, f"{angle_deg}°", fontsize=8, color="0.3")
        for text, place in zip(chart.sides, ((-0.03, 0.5), (1.04, 0.5), (0.5, 0.98), (0.5, -0.015)), strict=True):
            axes.text(*place, text, transform=axes.transAxes, ha="center", va="center")
    scale = ScalarMappable(Normalize(*chart.limits_kpa), styles.SCORE_COLOURS)
    figure.colorbar(scale, ax=axes, label=chart.label, shrink=0.7, pad=0.07)
    if chart.swatches:
        handles = [Patch(label=name, color=colour) for name, colour in chart.swatches]
        axes.legend(
            handles=handles, loc="upper center", bbox_to_anchor=(0.5, -0.07), ncols=4, frameon=False, fontsize=9
        )
    return figure
