"""Figures of images and of training."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from synct_gui.comparison.images import Evaluation
from synct_gui.core import transforms
from synct_gui.core.hounsfield import BONE_HU
from synct_gui.core.planes import AXIAL, CORONAL, SAGITTAL, Plane, cut
from synct_gui.imaging.surfaces import Surface
from synct_gui.reports import styles
from synct_gui.sct.intensities import to_hu

_AROUND_LESION_MM = 140.0


def pair_figure(values: np.ndarray, spacing_mm: Sequence[float], bone_hu: float = BONE_HU) -> Figure:
    """A prepared pair: the CT's bone outlined on the MR, and the CT below."""
    figure = Figure(figsize=(11, 7.5), layout="constrained")
    for axis, (upper, lower) in enumerate(figure.subplots(2, 3).T):
        most_bone = (to_hu(values[-1]) >= bone_hu).sum(axis=tuple(np.delete((0, 1, 2), axis))).argmax()
        of_head = values.shape[axis + 1] * (2 if axis == 2 else 1) // (3 if axis == 2 else 2)
        middle = values.take(of_head if bone_hu >= BONE_HU else most_bone, axis + 1)
        across, up = np.delete(spacing_mm, axis)
        hu, shown = to_hu(middle[-1].T), {"cmap": "gray", "origin": "lower", "aspect": up / across}
        upper.imshow(middle[0].T, vmin=-1, vmax=np.percentile(middle[0], 99.5), **shown)
        if hu.max() > bone_hu:
            upper.contour(hu, [bone_hu], colors=styles.ORANGE, linewidths=0.7)
        lower.imshow(hu, vmin=-1000, vmax=styles.CT_WINDOW_HU[1], **shown)
        upper.set_axis_off()
        lower.set_axis_off()
    return figure


def difference_figure(evaluation: Evaluation) -> Figure:
    pair, centre_mm = evaluation.pair, evaluation.centre_mm
    window_hu = styles.CT_WINDOW_HU if pair.threshold_hu >= BONE_HU else styles.BODY_WINDOW_HU
    figure = Figure(figsize=(12, 11), layout="constrained")
    pixel_mm = (_AROUND_LESION_MM if evaluation.lesion else np.ptp(pair.ct.grid.corners_mm, axis=0).max()) / 400
    rows = (
        ("CT", pair.ct, "gray", window_hu),
        ("sCT", pair.sct, "gray", window_hu),
        ("sCT − CT", pair.difference_hu, styles.DIFFERENCE_COLOURS, (-1000, 1000)),
    )
    for panels, (name, volume, colormap, (low, high)) in zip(figure.subplots(3, 3), rows, strict=True):
        for axes, plane in zip(panels, (AXIAL, CORONAL, SAGITTAL), strict=True):
            image = axes.imshow(
                cut(volume, plane.pixels(centre_mm, pixel_mm, 400, 400), low * (colormap == "gray")),
                colormap,
                vmin=low,
                vmax=high,
            )
            axes.set_title(f"{name}, {plane.name.lower()} ({plane.labels[0]} to {plane.labels[1]})", fontsize=10, y=1)
            axes.set_axis_off()
        figure.colorbar(image, ax=panels, label="HU", shrink=0.8)
    return figure


def surface_figure(surface: Surface, distance_mm: np.ndarray) -> Figure:
    """Each pixel shows its nearest point, which needs no OpenGL and so works on a server."""
    figure, scale = (
        Figure(figsize=(12, 4.6), layout="constrained"),
        ScalarMappable(Normalize(*styles.DISTANCE_LIMITS_MM), styles.DISTANCE_COLOURS),
    )
    views = (
        Plane("From the front", (-1, 0, 0), (0, 0, 1), "RL"),
        Plane("From the left", (0, -1, 0), (0, 0, 1), "AP"),
        Plane("From behind", (1, 0, 0), (0, 0, 1), "LR"),
    )
    panels, colours = figure.subplots(1, 3), scale.to_rgba(distance_mm)[:, :3]
    for axes, view in zip(panels, views, strict=True):
        order = np.argsort(surface.points_mm @ view.normal)
        places = surface.points_mm[order] @ np.transpose([view.up, view.right]) / 1.05
        pixels = np.rint(places - places.min(axis=0)).astype(int)
        light = np.abs(
            transforms.unit(surface.normals[order] + 1e-9) @ transforms.unit(view.normal + 0.4 * np.array(view.up))
        )
        picture = np.ones((*pixels.max(axis=0) + 1, 3))
        picture[tuple(pixels.T)] = colours[order] * (0.3 + 0.65 * light[:, None])
        axes.imshow(picture, origin="lower", interpolation="bilinear")
        axes.set_title(f"{view.name} ({view.labels[0]} to {view.labels[1]})", fontsize=10, y=1)
        axes.set_axis_off()
    figure.colorbar(scale, ax=panels, label="From the sCT's bone to the CT's (mm)", shrink=0.8, extend="max")
    return figure


def loss_curves(history: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    losses, validation = figure.subplots(1, 2)
    for name in history.columns.drop(["step", "validation_mae_hu"]):
        losses.plot(
            history["step"], history[name].rolling(max(1, len(history) // 50), min_periods=1).mean(), label=name
        )
    losses.set(xlabel="Step", ylabel="Weighted loss, smoothed", yscale="log")
    if losses.lines:
        losses.legend(frameon=False)
    measured = history.dropna(subset="validation_mae_hu")
    validation.plot(measured["step"], measured["validation_mae_hu"], "o-")
    validation.set(xlabel="Step", ylabel="Validation MAE in bone (HU)")
    return figure
