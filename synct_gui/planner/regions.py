"""A mask or an fMRI map as a target's region."""

from collections.abc import Callable

import numpy as np

from synct_gui.core.errors import InputError
from synct_gui.core.sampling import mask_at
from synct_gui.core.volume import Volume
from synct_gui.io.reading import read_mask, read_scan, source_of
from synct_gui.options.groups import RegionOptions
from synct_gui.plan.case import Case
from synct_gui.plan.region import Region

_LEAST_SHARE_IN_HEAD = 0.9


def _mask(options: RegionOptions) -> Volume:
    path, threshold = options.region, options.region_threshold
    assert path
    if threshold is None and (source_of(path).series or path.name.lower().endswith(".seg.nrrd")):
        return read_mask(path)
    volume = read_scan(path).volume
    if threshold is None:
        inside = volume.data != 0
        if inside.any() and np.ptp(volume.data[inside]) > 0:
            raise InputError(
                f"{path}: holds values from {volume.data.min():.3g} to {volume.data.max():.3g}. For a map, give a "
                "threshold (--region-threshold); for labels, add #NUMBER to its name."
            )
    else:
        inside = volume.data <= threshold if threshold < 0 else volume.data >= max(threshold, 1e-30)
    if not inside.any():
        raise InputError(f"{path}: the region is empty. Its highest value is {volume.data.max():.3g}.")
    return volume.with_data(inside)


def read_region(case: Case, options: RegionOptions, world_from_mni: Callable[[], np.ndarray]) -> Region:
    mask, space, own = _mask(options), options.region_space, case.mr or case.reference.scan
    if space is None and not mask.grid.matches(own.volume.grid):
        raise InputError(
            f"{options.region}: is not on the MR's grid, so say which space it is in: --region-space mr or mni."
        )
    mask = mask.moved(world_from_mni() if space == "mni" else case.world_from_mr)
    if mask_at(case.reference.anatomy.head, mask.grid.to_world(np.argwhere(mask.data))).mean() < _LEAST_SHARE_IN_HEAD:
        raise InputError(f"{options.region}: much of it lies outside the {case.noun}. Is it in another space?")
    return Region.of(mask)
