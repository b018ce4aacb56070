"""Tell a CT from an MR by its values."""

import numpy as np

from synct_gui.core.errors import InputError
from synct_gui.core.hounsfield import AIR_BELOW_HU, BONE_HU
from synct_gui.core.volume import Volume
from synct_gui.imaging.nifti import Scan


def is_ct(volume: Volume) -> bool:
    """A CT in HU has air near -1000; an MR has no such values."""
    sample = volume.data[::2, ::2, ::2]
    return bool(np.mean(sample < AIR_BELOW_HU) > 0.01)


def require_mr(scan: Scan) -> None:
    if is_ct(scan.volume):
        raise InputError(f"{scan.name}: this looks like a CT (it has air near -1000), but a T1-weighted MR is needed.")
    if np.ptp(scan.volume.data) == 0:
        raise InputError(f"{scan.name}: the image is blank.")


def require_ct(scan: Scan) -> None:
    """A skull in water, or one cut out on a zero background, has no air and is still a CT."""
    sample = scan.volume.data[::2, ::2, ::2]
    if not is_ct(scan.volume):
        water, bone = np.mean(np.abs(sample) < 100), np.mean(sample >= BONE_HU)
        between = np.mean((sample >= 100) & (sample < BONE_HU))
        if bone == 0 or between > bone or bone > 0.3 * water:
            raise InputError(
                f"{scan.name}: this does not look like a CT in Hounsfield units (its values run from "
                f"{sample.min():.0f} to {sample.max():.0f}, with no air near -1000). Is it an MR, or not rescaled?"
            )
    if sample.max() < BONE_HU:
        raise InputError(f"{scan.name}: there is no bone in this CT (nothing reaches {BONE_HU:.0f} HU).")
