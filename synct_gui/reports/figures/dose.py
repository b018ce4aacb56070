"""The figures of a sonication's report."""

from itertools import repeat

import numpy as np
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from synct_gui.core.planes import AXIAL, CORONAL, SAGITTAL, Plane, cut
from synct_gui.plan.case import SKULL_NAMES
from synct_gui.plan.results import DoseResult, FieldResult
from synct_gui.reports import styles
from synct_gui.reports.device_marks import device_marks
from synct_gui.reports.figures.plans import draw_anatomy

_CLOSE_UP_MM = 90.0


def placement_figure(result: FieldResult) -> Figure:
    """The device on the head, in two planes along its beam; and the focus over the MR, through the target."""
    case, plan, kind = result.case, result.plan, result.case.planning_kind
    placement, pose, field = plan.placement, plan.pose, result.skulls[kind]
    target_mm = np.array(pose.target_mm)
    whole_mm = 340.0 if plan.transducer.is_dome else 2 * placement.target_depth_mm + 110
    beams = [Plane(f"Along the beam, {name}", pose.rotation[:, axis], pose.axis) for axis, name in enumerate("xy")]
    figure = Figure(figsize=(11, 9), layout="constrained")
    upper, lower = figure.subfigures(2, 1, height_ratios=(3, 2.2))
    views = [
        *zip(upper.subplots(1, 2), beams, repeat(whole_mm), repeat(target_mm + 0.12 * whole_mm * pose.axis)),
        *zip(lower.subplots(1, 3), (AXIAL, CORONAL, SAGITTAL), repeat(_CLOSE_UP_MM), repeat(target_mm)),
    ]
    norm = Normalize(0, field.focus.peak / 1e3)
    for axes, plane, width_mm, centre_mm in views:
        pixels, extent = draw_anatomy(axes, case.skulls[kind].anatomy.hu, plane, centre_mm, width_mm)
        if mr := case.mr_in_world:
            axes.imshow(cut(mr, pixels), "gray", vmin=0, vmax=case.mr_white_level, extent=extent)
        kpa = cut(field.amplitude_pa, pixels) / 1e3
        opacity = np.clip(3 * kpa / norm.vmax - 0.3, 0, 0.85)
        axes.imshow(kpa, styles.PRESSURE_COLOURS, norm, alpha=opacity, extent=extent)
        in_plane = np.transpose([plane.right, plane.up])
        if plan.region and (inside := cut(plan.region.mask, pixels)).max() > 0.5:
            axes.contour(inside[::-1], [0.5], colors=styles.REGION, linewidths=1, extent=extent)
        for mark in device_marks(placement, plane, centre_mm + 1e-3):
            axes.plot(
                *((mark.points_mm - centre_mm) @ in_plane).T, "-" if mark.in_plane else ":", color=mark.colour, lw=1
            )
        near = np.abs((placement.elements.apex_mm - centre_mm) @ plane.normal) < 6
        if plan.transducer.is_dome:
            axes.plot(*((placement.elements.apex_mm[near] - centre_mm) @ in_plane).T, "s", color=styles.DEVICE, ms=3)
        at = (target_mm - centre_mm) @ in_plane
        axes.plot(*at, "+", color=styles.GREEN, markersize=10)
        axes.annotate(plan.name, at, (12, -16), textcoords="offset points", color="white", fontsize=9, parse_math=False)
        axes.set(xlim=extent[:2], ylim=extent[2:])
        axes.set_title(f"{plane.name} (mm)", fontsize=10, y=1)
    label = f"Pressure amplitude, {SKULL_NAMES[kind]} (kPa)"
    upper.colorbar(ScalarMappable(norm, styles.PRESSURE_COLOURS), ax=upper.axes, label=label, shrink=0.8)
    return figure


def curves_figure(result: DoseResult) -> Figure:
    figure = Figure(figsize=(11, 3.8), layout="constrained")
    panels = figure.subplots(1, len(result.skulls), sharey=True, squeeze=False)[0]
    for axes, (kind, dose) in zip(panels, result.skulls.items(), strict=True):
        for tissue, curve in dose.heating.curves_c.items():
            axes.plot(dose.heating.times_s, curve, color=styles.TISSUE_COLOURS[tissue], label=tissue)
        axes.set(title=SKULL_NAMES[kind], xlabel="Time (s)")
        axes.grid(color="0.92")
    panels[0].set(ylabel="Temperature rise (°C)", ylim=(0, None))
    panels[-1].legend(frameon=False)
    return figure


def heat_figure(result: DoseResult) -> Figure:
    """Along the beam through the aim; then, closer, through the hottest place."""
    pose, heatings = result.plan.pose, {kind: dose.heating for kind, dose in result.skulls.items()}
    plane = Plane("Beam", pose.rotation[:, 0], pose.axis)
    rise = Normalize(0, styles.highest_rise_c(result))
    dose = LogNorm(*styles.dose_limits(result), clip=True)
    figure = Figure(figsize=(12, 3.7 * len(heatings) + 1.5), layout="constrained")
    rows = figure.subplots(len(heatings), 3, squeeze=False)
    for panels, (kind, heating) in zip(rows, heatings.items(), strict=True):
        tissue = max(heating.temperature_rise_c, key=heating.temperature_rise_c.__getitem__)
        hottest = np.array(heating.hottest_mm[tissue])
        width_mm = float(np.clip(heating.rise_c.grid.spacing_mm[0] * heating.rise_c.grid.shape[0], 110, 220))
        views = (
            ("rise, along the beam", pose.aim_mm + 0.15 * width_mm * pose.axis, width_mm, heating.rise_c, rise),
            (f"rise, at the hottest {tissue}", hottest, 50, heating.rise_c, rise),
            (f"dose, at the hottest {tissue}", hottest, 50, heating.dose_cem43, dose),
        )
        for axes, (title, centre_mm, span_mm, volume, norm) in zip(panels, views, strict=True):
            pixels, extent = draw_anatomy(axes, result.case.skulls[kind].anatomy.hu, plane, centre_mm, span_mm)
            shares = np.clip(np.ma.filled(norm(cut(volume, pixels) + 1e-30), 0), 0, 1)
            axes.imshow(shares, styles.HEAT_COLOURS, vmin=0, vmax=1, alpha=np.minimum(0.92, 8 * shares), extent=extent)
            axes.set_title(f"{SKULL_NAMES[kind]}: {title} (mm)", fontsize=10, y=1)
        panels[0].plot(0, -0.15 * width_mm, "+", color=styles.GREEN)
    for norm, columns, label in ((rise, rows[:, :2], "Highest rise (°C)"), (dose, rows[:, 2], "CEM43 (min)")):
        scale = ScalarMappable(norm, styles.HEAT_COLOURS)
        bar = figure.colorbar(scale, ax=columns, location="top", label=label, aspect=20 * columns.ndim, shrink=0.8)
        bar.minorticks_off()
        bar.set_ticks(ticks := norm.inverse(np.linspace(0, 1, 3)).tolist(), labels=[f"{tick:.2g}" for tick in ticks])
    return figure
