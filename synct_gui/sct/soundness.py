"""Signs that a skull, above all a synthetic one, should not be trusted."""

from dataclasses import dataclass

import numpy as np

from synct_gui.core.sampling import mask_at
from synct_gui.core.volume import Grid
from synct_gui.imaging.masks import Anatomy
from synct_gui.transducers.transducer import Spiral

_FLAGGED_SHARE = 0.01
_VAULT = Spiral(count=2000, element_diameter_mm=1, half_angle_deg=80)


@dataclass(frozen=True)
class Vault:
    """Shares of the directions upwards from the middle of the cavity."""

    cut_off: float
    holes: float

    def faults(self) -> list[str]:
        found = []
        if self.cut_off > _FLAGGED_SHARE:
            found.append(f"the scan cuts off {self.cut_off:.0%} of the vault")
        if self.holes > _FLAGGED_SHARE:
            found.append(f"{self.holes:.0%} of the vault is holes")
        return found


def inspect_vault(anatomy: Anatomy, scanned: Grid) -> Vault:
    """`scanned` is the field of view of the scan that the skull came from."""
    points = anatomy.cavity_centre_mm + _VAULT.directions()[:, None] * np.arange(0, 140, 0.5)[:, None]
    beyond_scan = (np.abs(2 * scanned.to_voxel(points) + 1 - scanned.shape) > scanned.shape).any(axis=-1)
    open_line = ~mask_at(anatomy.skull, points).any(axis=1)
    # A line is cut off if the scan ends before it has left the skull.
    last_within = np.maximum(0, beyond_scan.argmax(axis=1) - 2)
    cut = beyond_scan.any(axis=1) & mask_at(anatomy.body, points[np.arange(len(points)), last_within])
    return Vault(float(cut.mean()), float((open_line & ~cut).mean()))
