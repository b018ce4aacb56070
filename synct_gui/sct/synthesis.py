"""From a T1 to a synthetic CT in the same space."""

from pathlib import Path

import numpy as np

from synct_gui.core.child import run_in_child
from synct_gui.core.hounsfield import AIR_HU, HU_RANGE
from synct_gui.core.progress import SILENT, Progress
from synct_gui.core.sampling import CUBIC, resample
from synct_gui.core.volume import Grid, Volume, bounding_box
from synct_gui.sct.card import read_card
from synct_gui.sct.cleanup import without_false_bone

COARSEST_OUTPUT_MM = 1.0


def synthesize(mr: Volume, model: Path, progress: Progress = SILENT) -> Volume:
    card = read_card(model)
    t1 = resample(mr, mr.grid.respaced(card.spacing_mm), CUBIC)
    x = np.clip(t1.data / np.median(t1.data[t1.data > t1.data.mean()]), 0, 3) - 1
    t1 = t1.with_data(x).cropped(bounding_box(x > -0.7, 8))
    y = run_in_child("synct_gui.sct.inference:predict", model, t1.data[None], progress=progress.part(0.05, 0.9))
    hu = resample(t1.with_data(2047.5 * y + 1023.5), output_grid(mr.grid), CUBIC, AIR_HU)
    return without_false_bone(hu.with_data(np.clip(np.rint(hu.data), *HU_RANGE)))


def output_grid(mr: Grid) -> Grid:
    return mr.respaced(np.where(mr.spacing_mm > COARSEST_OUTPUT_MM + 1e-4, COARSEST_OUTPUT_MM, mr.spacing_mm))
