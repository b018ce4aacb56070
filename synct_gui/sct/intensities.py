"""Between scanner values and the networks' range."""

from typing import Any

import numpy as np

from synct_gui.core.hounsfield import HU_RANGE
from synct_gui.sct.recipes import Recipe

HU_PER_UNIT = (HU_RANGE[1] - HU_RANGE[0]) / 2
MIDDLE_HU = (HU_RANGE[1] + HU_RANGE[0]) / 2
BRIGHTEST_OVER_MEDIAN = 3.0
_FAT_VALUE = 2.0


def to_hu(values: Any) -> Any:
    return values * HU_PER_UNIT + MIDDLE_HU


def from_hu(hu: Any) -> Any:
    return (hu - MIDDLE_HU) / HU_PER_UNIT


def normalised(mr: np.ndarray, recipe: Recipe) -> np.ndarray:
    """`mr` is (channels, x, y, z). Channels share one scale, which keeps the ratio between two echoes."""
    if recipe.normalisation == "median":
        return np.clip(mr / np.median(mr[mr > mr.mean()]), 0, BRIGHTEST_OVER_MEDIAN) - 1
    if recipe.normalisation == "fat":
        # In a T1 the brightest tissue is fat, however much air or muscle a crop holds.
        tissue = mr[mr > mr.mean() / 2]
        return np.clip(mr * np.float32(_FAT_VALUE / np.percentile(tissue, 97)), 0, BRIGHTEST_OVER_MEDIAN) - 1
    if recipe.normalisation == "95th-percentile":
        low, high = mr.min(), np.percentile(mr, 95)
    else:
        # As the published model was trained: exact zeros stay out of the z-score, and so turn grey.
        inside = mr != 0
        mr = np.where(inside, (mr - mr[inside].mean()) / mr[inside].std(), 0)
        low, high = np.percentile(mr, (0.01, 99.9))
    return np.clip((mr - np.float32(low)) * np.float32(2 / max(high - low, 1e-9)) - 1, -1, 1)
