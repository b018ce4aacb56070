"""How close a synthetic CT is to the real one, voxel by voxel and surface to surface."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from synct_gui.core import morphology
from synct_gui.core.errors import InputError
from synct_gui.core.hounsfield import BONE_HU, HU_RANGE
from synct_gui.core.sampling import CUBIC, coverage, resample, resample_mask
from synct_gui.core.volume import Volume

LESION_MARGIN_MM = 30.0


@dataclass(frozen=True)
class ImageErrors:
    mae_hu: float
    mean_difference_hu: float
    dice: float | None
    surface_rms_mm: float | None
    voxels: int


def overlap(first: np.ndarray, second: np.ndarray) -> float | None:
    """Dice's coefficient."""
    total = np.count_nonzero(first) + np.count_nonzero(second)
    return 2 * np.count_nonzero(first & second) / total if total else None


def surface_points_mm(hu: Volume, threshold_hu: float, region: np.ndarray) -> np.ndarray:
    """Where the image crosses the threshold between two neighbouring voxels of the region."""
    above, crossings = hu.data >= threshold_hu, []
    for axis in range(3):
        here, following = (
            tuple(side if a == axis else slice(None) for a in range(3)) for side in (slice(-1), slice(1, None))
        )
        crossed = (above[here] != above[following]) & region[here] & region[following]
        first, second = hu.data[here][crossed], hu.data[following][crossed]
        crossings.append(np.argwhere(crossed) + np.outer((threshold_hu - first) / (second - first), np.eye(3)[axis]))
    return hu.grid.to_world(np.concatenate(crossings))


class ImagePair:
    """The sCT on the CT's grid, over all that both cover."""

    def __init__(self, ct: Volume, sct: Volume, threshold_hu: float = BONE_HU) -> None:
        self.threshold_hu = threshold_hu
        self.ct = ct.with_data(np.clip(ct.data, *HU_RANGE))
        self.sct = ct.with_data(np.clip(resample(sct, ct.grid, CUBIC, HU_RANGE[0]).data, *HU_RANGE))
        self.covered = coverage(sct, ct.grid)

    @property
    def difference_hu(self) -> Volume:
        return self.ct.with_data((self.sct.data - self.ct.data) * self.covered)

    def bone_dice(self) -> float:
        return self._dice(self.covered) or 0.0

    def _dice(self, region: np.ndarray) -> float | None:
        return overlap(*((image.data >= self.threshold_hu) & region for image in (self.ct, self.sct)))

    def errors(
        self, mask: Volume | None = None, *, surface_margin_mm: float = 0.0, within: np.ndarray | None = None
    ) -> ImageErrors:
        """With no mask, HU errors are over the CT's bone and the rest over all that is covered, or `within` that."""
        region = self.covered if within is None else self.covered & within
        if mask is None:
            measured = region & (self.ct.data >= self.threshold_hu)
        else:
            measured = region = region & resample_mask(mask, self.ct.grid).data
        if not measured.any():
            raise InputError("There is nothing to compare: no voxel of the mask, or no bone, lies in both images.")
        difference = self.sct.data[measured].astype(float) - self.ct.data[measured]
        around = (
            self.covered & morphology.dilated(region, self.ct.grid.spacing_mm, surface_margin_mm)
            if surface_margin_mm
            else region
        )
        return ImageErrors(
            float(np.abs(difference).mean()),
            float(difference.mean()),
            self._dice(region),
            self._surface_rms_mm(around),
            difference.size,
        )

    def _surface_rms_mm(self, region: np.ndarray) -> float | None:
        """Symmetric: from every point of each surface to the nearest of the other."""
        real, synthetic = (surface_points_mm(image, self.threshold_hu, region) for image in (self.ct, self.sct))
        if not (len(real) and len(synthetic)):
            return None
        distances = [
            KDTree(to, balanced_tree=False).query(start, workers=-1)[0]
            for start, to in ((real, synthetic), (synthetic, real))
        ]
        return float(np.sqrt(np.mean(np.concatenate(distances) ** 2)))
