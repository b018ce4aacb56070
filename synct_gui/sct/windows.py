"""Where a sliding window stops. Planning needs no torch."""

from itertools import product

import numpy as np

from synct_gui.core.volume import Box
from synct_gui.sct.recipes import Recipe


def window_boxes(occupied: np.ndarray, recipe: Recipe) -> list[Box]:
    """Windows that hold some of the body. The array is at least one window large."""
    sides = []
    for length, size in zip(occupied.shape, recipe.patch, strict=True):
        stride = max(1, int(size * (1 - recipe.overlap)))
        sides.append([slice(start, start + size) for start in (*range(0, length - size, stride), length - size)])
    return [box for box in product(*sides) if occupied[box].any()]
