"""The picture in a slice view: a layer of anatomy, then pressure and contours. No Qt."""

from dataclasses import dataclass
from functools import cache
from weakref import WeakKeyDictionary

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_rgb

from synct_gui.core.hounsfield import AIR_BELOW_HU, AIR_HU
from synct_gui.core.planes import cut
from synct_gui.core.volume import Grid, Volume
from synct_gui.gui.state.display import Options
from synct_gui.plan.case import RCT, SCT, Case
from synct_gui.reports import styles

DIFFERENCE_HU, UNCERTAINTY_HU = 1000.0, 1500.0
_CHECKER_MM = 24.0
_KEPT_CUTS = 10  # five views, coarse and sharp
_CUTS: WeakKeyDictionary[Volume, dict[tuple, np.ndarray]] = WeakKeyDictionary()


@dataclass(frozen=True, eq=False)
class Overlay:
    """A field, less `minus` if that is a difference."""

    field: Volume
    full_scale: float
    half_maximum: float | None = None
    minus: Volume | None = None
    faded: bool = False
    colormap: str = styles.PRESSURE_COLOURS
    log_from: float | None = None


def layers_of(case: Case) -> dict[str, str]:
    both = len(case.skulls) == 2
    offered = {
        RCT: ("rCT", RCT in case.skulls),
        SCT: ("sCT", SCT in case.skulls),
        "mr": ("MR", case.mr),
        "fused": ("MR and sCT, fused", case.mr and SCT in case.skulls),
        "difference": ("sCT − rCT", both),
        "checkerboard": ("Checkerboard with the rCT", both),
        "uncertainty": ("sCT uncertainty", SCT in case.skulls and case.skulls[SCT].uncertainty_hu),
    }
    return {key: name for key, (name, available) in offered.items() if available}


def skull_of_layer(case: Case, layer: str) -> str:
    return SCT if SCT in case.skulls and (RCT not in case.skulls or layer in (SCT, "fused", "uncertainty")) else RCT


def _cut(volume: Volume, pixels: Grid, outside: float = 0.0) -> np.ndarray:
    """A change of colours samples nothing again."""
    kept, key = _CUTS.setdefault(volume, {}), (pixels.shape, pixels.world_from_voxel.tobytes(), outside)
    kept[key] = found = kept.pop(key) if key in kept else cut(volume, pixels, outside)
    if len(kept) > _KEPT_CUTS:
        del kept[next(iter(kept))]
    return found


@cache
def _table(colormap: str) -> np.ndarray:
    return (255 * colormaps[colormap](np.arange(256))[:, :3]).astype(np.float32)


def _coloured(values: np.ndarray, low: float, high: float, colormap: str = "gray") -> np.ndarray:
    return _table(colormap).take(np.clip((values - low) * (255 / (high - low)), 0, 255).astype(np.uint8), axis=0)


def _blend(picture: np.ndarray, colours: np.ndarray, opacity: np.ndarray) -> None:
    picture += (colours - picture) * np.clip(opacity, 0, 1)[..., None]


def _outline(picture: np.ndarray, inside: np.ndarray, colour: str) -> None:
    edge = (inside[1:, 1:] != inside[:-1, 1:]) | (inside[1:, 1:] != inside[1:, :-1])
    picture[1:, 1:][edge] = 255 * np.array(to_rgb(colour))


def _anatomy(
    case: Case, layer: str, options: Options, pixels: Grid, hu: dict[str, np.ndarray], bone_colours: str
) -> np.ndarray:
    def mr() -> np.ndarray:
        if not case.mr_in_world:
            return _coloured(hu[SCT], *options.ct_window)
        return _coloured(_cut(case.mr_in_world, pixels) / case.mr_white_level, *options.mr_window)

    if layer in hu:
        return _coloured(hu[layer], *options.ct_window)
    if layer == "difference":
        return _coloured(hu[SCT] - hu[RCT], -DIFFERENCE_HU, DIFFERENCE_HU, styles.DIFFERENCE_COLOURS)
    if layer == "uncertainty" and (uncertainty := case.skulls[SCT].uncertainty_hu):
        return _coloured(_cut(uncertainty, pixels), 0, UNCERTAINTY_HU, "magma")
    picture = mr()
    if layer == "fused":
        _blend(
            picture,
            _coloured(hu[SCT], -1500, 2200, bone_colours),
            (hu[SCT] - 150) / 400 if case.is_head else (hu[SCT] - 100) / 150,
        )
    elif layer == "checkerboard":
        rows, columns = (
            np.indices(pixels.shape[1:], sparse=True)[axis] * pixels.spacing_mm[1] // _CHECKER_MM for axis in range(2)
        )
        picture = np.where(((rows + columns) % 2 == 0)[..., None], picture, _coloured(hu[RCT], *options.ct_window))
    return picture


def for_mending(case: Case, layer: str, options: Options, pixels: Grid, sct_hu: np.ndarray) -> np.ndarray:
    """RGB bytes, with the outlines of an sCT that is being painted on."""
    picture = _anatomy(case, layer, options, pixels, {SCT: sct_hu}, "copper")
    _outline(picture, sct_hu < AIR_BELOW_HU, styles.BLUE)
    _outline(picture, sct_hu >= options.threshold_hu, styles.SKULL_COLOURS[SCT])
    return picture.astype(np.uint8)


def compose(
    case: Case, layer: str, options: Options, pixels: Grid, overlay: Overlay | None, region: Volume | None = None
) -> np.ndarray:
    """RGB bytes."""
    hu = {kind: _cut(skull.anatomy.hu, pixels, AIR_HU) for kind, skull in case.skulls.items()}
    # Under a field, copper would read as pressure or heat.
    picture = _anatomy(case, layer, options, pixels, hu, "GnBu_r" if overlay else "copper")
    if overlay:
        values = _cut(overlay.field, pixels)
        strength = (0.35 if overlay.faded else 1.0) * options.overlay_opacity_percent / 100
        if overlay.log_from:
            values = (
                overlay.full_scale
                * np.log(np.maximum(1, values / overlay.log_from))
                / np.log(overlay.full_scale / overlay.log_from)
            )
        if overlay.minus:
            other = _cut(overlay.minus, pixels)
            values = (values - other) * ((values > 0) & (other > 0))
            colours = _coloured(values, -overlay.full_scale, overlay.full_scale, styles.DIFFERENCE_COLOURS)
        else:
            colours = _coloured(values, 0, overlay.full_scale, overlay.colormap)
        percent = np.abs(values) * (100 / overlay.full_scale)
        _blend(picture, colours, strength * np.minimum(1, 0.22 * percent) * (percent >= options.overlay_from_percent))
        if overlay.half_maximum and options.show_half_maximum and not overlay.faded:
            _outline(picture, values >= overlay.half_maximum, "white")
    if options.show_contours:
        for kind, values in hu.items():
            if kind != layer:
                _outline(picture, values >= options.threshold_hu, styles.SKULL_COLOURS[kind])
    if region:
        _outline(picture, _cut(region, pixels) >= 0.5, styles.REGION)
    if case.lesion_in_world:
        _outline(picture, _cut(case.lesion_in_world, pixels) >= 0.5, styles.LESION)
    return picture.astype(np.uint8)
