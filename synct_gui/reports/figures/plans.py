"""Figures of results, drawn without pyplot so that any thread may save one."""

import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.cm import ScalarMappable
from matplotlib.collections import EllipseCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from synct_gui.comparison.results import agreement
from synct_gui.core.files import atomic_path
from synct_gui.core.hounsfield import AIR_HU
from synct_gui.core.planes import AXIAL, CORONAL, SAGITTAL, Plane, cut
from synct_gui.core.volume import Grid, Volume
from synct_gui.options.choices import Correction
from synct_gui.plan.case import RCT, SCT, SKULL_NAMES
from synct_gui.plan.results import FieldResult, RayResult
from synct_gui.reports import styles
from synct_gui.reports.quantities import CORRECTION_NAMES
from synct_gui.transducers.transducer import Transducer

_PIXELS = 400


def save_figure(figure: Figure, caption: str, path: Path) -> None:
    if caption:  # wrapping measures the text as maths whatever `parse_math` says, so it is wrapped beforehand
        lines = textwrap.fill(caption, int(17 * figure.get_figwidth()))
        figure.supxlabel(lines, fontsize=8, color="0.35", parse_math=False)
    # Left to savefig, the layout and the tight box would cost a second drawing of every image.
    if engine := figure.get_layout_engine():
        FigureCanvasAgg(figure)
        engine.execute(figure)
        figure.set_layout_engine(None)
    with atomic_path(path) as partial:
        figure.savefig(
            partial, dpi=140, bbox_inches=figure.get_tightbbox().padded(0.1), metadata={"Description": caption}
        )


def draw_dots(axes: Axes, transducer: Transducer, colours: np.ndarray, title: str) -> None:
    places, radius = styles.map_layout(transducer)
    axes.add_collection(
        EllipseCollection(
            2 * radius, 2 * radius, 0, units="xy", offsets=places, offset_transform=axes.transData, facecolors=colours
        )
    )
    axes.set(xlim=(-1.13, 1.13), ylim=(-1.13, 1.13), aspect="equal", title=title)
    axes.set_axis_off()
    _sides(axes, AXIAL, "0.4")


def _sides(axes: Axes, plane: Plane, colour: str) -> None:
    for label, place in zip(plane.labels, ((0.03, 0.5), (0.97, 0.5), (0.5, 0.97), (0.5, 0.03)), strict=True):
        axes.text(*place, label, transform=axes.transAxes, ha="center", va="center", color=colour, fontsize=8)


def _legend(axes: Axes, entries: list[tuple[str, str]]) -> None:
    handles = [Patch(label=label, color=colour) for label, colour in entries]
    axes.legend(handles=handles, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=2, frameon=False, fontsize=9)


def element_map(result: RayResult, metric: str = "sdr") -> Figure:
    in_place_of_sdr = "thickness" if result.case.withheld_sdr else "sdr" if result.case.is_head else "active"
    metric = in_place_of_sdr if metric == "sdr" else metric
    style, interval = (
        styles.METRIC_STYLES[metric],
        {"sdr": "sdr_interval", "thickness": "thickness_interval_mm"}.get(metric, ""),
    )
    count = len(result.skulls)
    figure = Figure(figsize=(max(6, 4 * (2 * count - 1)), 5), layout="constrained")
    panels = list(figure.subplots(1, 2 * count - 1, squeeze=False)[0])
    for axes, (kind, metrics) in zip(panels, result.skulls.items(), strict=False):
        draw_dots(
            axes,
            result.plan.transducer,
            style.colours(metrics),
            f"{SKULL_NAMES[kind]}: {metrics.active.sum()} of {len(metrics.active)} active"
            + (
                "\nmean {:.2f} to {:.2f}, 9 times in 10".format(*ends)
                if (ends := metrics.intervals.get(interval))
                else ""
            ),
        )
        if style.categories:
            _legend(axes, list(style.categories))
    if not style.categories:
        label = style.label + "; grey is inactive" * style.dims_inactive
        figure.colorbar(
            ScalarMappable(Normalize(*style.limits), style.colormap),
            ax=panels[:count],
            location="bottom",
            shrink=0.6,
            aspect=40,
            label=label,
        )
    if count == 2:
        draw_agreement(panels[2], result.plan.transducer, result.skulls[RCT].active, result.skulls[SCT].active)
    return figure


def draw_agreement(axes: Axes, transducer: Transducer, rct: np.ndarray, sct: np.ndarray) -> None:
    classes = agreement(rct, sct)
    draw_dots(axes, transducer, styles.agreement_colours(classes), f"Agreement: {np.mean(rct == sct):.1%}")
    _legend(
        axes,
        [(f"{name} ({np.sum(classes == kind)})", colour) for kind, (name, colour) in styles.AGREEMENT_STYLES.items()],
    )


def phase_error_map(transducer: Transducer, errors_rad: Mapping[Correction, np.ndarray]) -> Figure:
    figure = Figure(figsize=(max(6, 4 * len(errors_rad)), 5), layout="constrained")
    panels = figure.subplots(1, len(errors_rad), squeeze=False)[0]
    for axes, (correction, errors) in zip(panels, errors_rad.items(), strict=True):
        colours = styles.scale_colours(
            errors[transducer.rays.element], styles.PHASE_ERROR_COLOURS, styles.PHASE_LIMITS_RAD
        )
        draw_dots(
            axes, transducer, colours, f"{CORRECTION_NAMES[correction]}: mean {np.nanmean(np.abs(errors)):.2f} rad"
        )
    scale = ScalarMappable(Normalize(*styles.PHASE_LIMITS_RAD), styles.PHASE_ERROR_COLOURS)
    figure.colorbar(scale, ax=panels, location="bottom", shrink=0.6, aspect=40, label="Phase error, sCT − rCT (rad)")
    return figure


def draw_anatomy(axes: Axes, hu: Volume, plane: Plane, centre_mm: np.ndarray, width_mm: float) -> tuple[Grid, Any]:
    """A CT slice with axes in mm. Returns its pixels and its extent, for what is drawn over it."""
    pixels, extent = (
        plane.pixels(centre_mm, width_mm / _PIXELS, _PIXELS, _PIXELS),
        np.array([-1, 1, -1, 1]) * width_mm / 2,
    )
    low, high = styles.CT_WINDOW_HU
    axes.imshow(cut(hu, pixels, AIR_HU), "gray", vmin=low, vmax=high, extent=extent)
    axes.tick_params(labelsize=8)
    axes.locator_params(nbins=5, steps=[1, 2, 5, 10])  # ticks take longer to lay out than the images to draw
    if plane.labels:
        _sides(axes, plane, "0.8")
    return pixels, extent


def pressure_figure(result: FieldResult, difference_percent: Volume | None) -> Figure:
    """Each skull's field over its anatomy, through the aim: the whole head, then three planes close up."""
    aim = result.plan.pose.aim_mm
    focus_width_mm = max(16.0, 2.2 * max(max(field.focus.size_mm) for field in result.skulls.values()))
    highest_kpa = max(field.focus.peak for field in result.skulls.values()) / 1e3
    shown = [(SKULL_NAMES[kind], kind, field) for kind, field in result.skulls.items()]
    if delivered := result.distinct_delivered:
        shown.append(("Delivered", RCT, delivered))
    rows = [
        (
            name,
            kind,
            field.amplitude_pa,
            1e-3,
            styles.PRESSURE_COLOURS,
            Normalize(0, highest_kpa),
            "Amplitude (kPa)",
        )
        for name, kind, field in shown
    ]
    if difference_percent:
        reach = max(
            1.0, float(np.abs(cut(difference_percent, CORONAL.pixels(aim, focus_width_mm / 100, 100, 100))).max())
        )
        rows.append(
            (
                "sCT − rCT",
                RCT,
                difference_percent,
                1,
                styles.DIFFERENCE_COLOURS,
                Normalize(-reach, reach),
                "% of the rCT's peak",
            )
        )
    views = [(CORONAL, 220.0), *((plane, focus_width_mm) for plane in (AXIAL, CORONAL, SAGITTAL))]
    figure = Figure(figsize=(13, 3.05 * len(rows) + 0.6), layout="constrained")
    for panels, (name, kind, volume, scale, colormap, norm, unit) in zip(
        figure.subplots(len(rows), 4, squeeze=False), rows, strict=True
    ):
        for axes, (plane, width_mm) in zip(panels, views, strict=True):
            pixels, extent = draw_anatomy(axes, result.case.skulls[kind].anatomy.hu, plane, aim, width_mm)
            values = scale * cut(volume, pixels)
            # No difference is white, so only what was not simulated may show the anatomy.
            opacity = 0.9 * (values != 0) if norm.vmin else np.clip(8 * values / norm.vmax, 0, 1)
            axes.imshow(values, colormap, norm, alpha=opacity, extent=extent)
            axes.plot(0, 0, "+", color=styles.GREEN, markersize=7)
            axes.set_title(f"{name}, {plane.name.lower()} (mm)", fontsize=10, y=1)
        figure.colorbar(ScalarMappable(norm, colormap), ax=panels, label=unit, pad=0.01)
    return figure
