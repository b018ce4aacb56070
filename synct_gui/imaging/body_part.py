"""Tell a head from any other part in an MR: only a head has dark bone close under nearly all of its skin."""

import numpy as np

from synct_gui.core import morphology, transforms
from synct_gui.core.errors import InputError
from synct_gui.core.sampling import mask_at, resample, values_at
from synct_gui.core.volume import Volume
from synct_gui.io.scan import Scan

_HEAD_FROM, _BODY_UP_TO = 0.8, 0.5
"""Of `skull_share`. Between them it is a head if it ends in a dome, and no limb is cut across."""
_RAYS, _FEWEST_RAYS, _STEP_MM = 500, 30, 1.0
_SKULL_STEPS, _DEEP_STEPS = slice(4, 22), slice(24, 40)
_DARKER_THAN_DEEP, _DIMMEST_FAT = 0.7, 1.5


class NotAHead(InputError):
    """The limbs' model may suit it."""


def skull_share(mr: Volume, outline: Volume) -> float:
    """Of the rays that leave through the skin, upwards or sideways, those that cross a dark layer just under it."""
    depth = morphology.distance_to(np.pad(~outline.data, 1, constant_values=True), outline.grid.spacing_mm, 70.0)
    centre_mm = outline.grid.to_world(np.argwhere(depth >= 0.9 * depth.max()).mean(axis=0) - 1)
    directions = transforms.unit(np.random.default_rng(0).normal(size=(_RAYS, 3)))
    directions[:, 2] = np.abs(directions[:, 2])
    points = centre_mm + directions[:, None] * np.arange(220, -_DEEP_STEPS.stop, -_STEP_MM)[:, None]
    values = values_at(mr, points, np.nan)
    skin = mask_at(outline, points).argmax(axis=1)
    lines = np.take_along_axis(values, (skin[:, None] + np.arange(-2, _DEEP_STEPS.stop)).clip(0, len(values.T) - 1), 1)
    lines = lines[np.isfinite(lines).all(axis=1), 2:]
    if len(lines) < _FEWEST_RAYS:
        return 0.0
    darkest, deep = lines[:, _SKULL_STEPS].min(axis=1), np.median(lines[:, _DEEP_STEPS], axis=1)
    return float(np.mean(darkest < _DARKER_THAN_DEEP * deep))


def is_head(mr: Volume, outline: Volume) -> bool:
    share, areas = skull_share(mr, outline), np.trim_zeros(outline.data.sum(axis=(0, 1)))
    return share >= _HEAD_FROM or bool(share > _BODY_UP_TO and areas[-3:].max() < areas.max() / 2)


def fat_over_muscle(mr: Volume, outline: Volume) -> float | None:
    """The signal just under the skin, against that further in. None if the scan shows too little of either."""
    depth_mm = morphology.distance_to(~outline.data, outline.grid.spacing_mm, 30.0)
    values = resample(mr, outline.grid).data
    shallow, deep = values[(depth_mm > 2) & (depth_mm < 9)], values[depth_mm > 15]
    if min(shallow.size, deep.size) < 200:
        return None
    return float(np.percentile(shallow, 75) / max(1e-9, np.percentile(deep, 35)))


def require_head(scan: Scan, outline: Volume) -> None:
    if not is_head(scan.volume, outline):
        raise NotAHead(
            f"{scan.name}: this does not look like a head, and the model is for heads. For a T1 of a limb or a pelvis, "
            "use --model limbs. If it is a head, --contrast says so."
        )


def require_body_t1(scan: Scan, outline: Volume) -> None:
    if is_head(scan.volume, outline):
        raise InputError(
            f"{scan.name}: this looks like a head, or else is fat-suppressed. The model is for a plain T1 of a limb or "
            "a pelvis. For a head, name no model."
        )
    if (contrast := fat_over_muscle(scan.volume, outline)) is not None and contrast < _DIMMEST_FAT:
        raise InputError(
            f"{scan.name}: the fat under its skin is dim, so it looks fat-suppressed. The model needs a plain T1."
        )
