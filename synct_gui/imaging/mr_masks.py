"""What an MR alone says about the body in it."""

import numpy as np
from skimage.filters import threshold_otsu

from synct_gui.core import morphology
from synct_gui.core.errors import InputError
from synct_gui.core.sampling import coarsened, resample_mask
from synct_gui.core.volume import Volume
from synct_gui.io.scan import Scan

_SPACING_MM = 2.0
_SHALLOWEST_SKULL_DIP = 0.04


def body_outline(mr: Volume, *, is_head: bool = True) -> Volume:
    """A coarse mask of all that lies under the skin. Away from the head that may be two legs."""
    rough = coarsened(mr, _SPACING_MM)
    values = np.clip(rough.data, 0, np.percentile(rough.data, 99))
    bright = values > threshold_otsu(values) / 2.5
    solid = morphology.closed(bright, _SPACING_MM, 6.0)
    kept = morphology.largest_component(solid) if is_head else morphology.large_components(solid)
    return rough.with_data(morphology.filled_slices(kept))


def require_skull(scan: Scan, outline: Volume) -> None:
    """Under the skin of a whole head, bright scalp gives way to dark bone. A stripped brain only brightens inwards."""
    values = coarsened(scan.volume, _SPACING_MM).data
    depth = morphology.distance_to(~outline.data, _SPACING_MM, 40.0)
    upper = outline.data & (np.arange(depth.shape[2]) > np.argwhere(outline.data)[:, 2].max() - 70 / _SPACING_MM)
    shells = [values[upper & (np.abs(depth - middle) < 1)] for middle in np.arange(2.5, 24, 1.0)]
    profile = np.array([np.median(shell) for shell in shells if shell.size])
    outside = scan.volume.data[~resample_mask(outline, scan.volume.grid).data]
    blank_around = outside.size and np.mean(outside == outside.min()) > 0.9
    if profile.size < 5 or (
        blank_around and (np.maximum.accumulate(profile) - profile).max() < _SHALLOWEST_SKULL_DIP * profile.max()
    ):
        raise InputError(
            f"{scan.name}: no scalp or skull is visible, so this looks skull-stripped. Use the T1 as it was scanned."
        )


def scanned_part(mr: Volume) -> Volume:
    """All but the zeros that pad a scan which was cropped or resampled."""
    return mr.with_data(morphology.closed(mr.data != 0, mr.grid.spacing_mm, 6.0))
