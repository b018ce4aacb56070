"""How a simulated field lies in a region."""

import numpy as np
from scipy import ndimage

from synct_gui.acoustics.simulation import Simulation
from synct_gui.core.sampling import resample, resample_mask, values_at
from synct_gui.core.volume import Volume

_MOST_SAMPLES = 2_000_000


def _focus_mm(field: Simulation, cavity: Volume) -> np.ndarray:
    """Points that fill the connected region above half the peak, within the cavity."""
    amplitude, peak_mm = field.amplitude_pa, np.array(field.focus.peak_position_mm)
    reach = 2 * np.array(field.focus.size_mm) / amplitude.grid.spacing_mm + 4
    near = amplitude.cropped(amplitude.grid.box_around(peak_mm, reach))
    # The solver's cells are a good part of a focus's width.
    cell_mm = max(
        amplitude.grid.spacing_mm[0] / 3, np.cbrt(near.grid.size * near.grid.voxel_volume_mm3 / _MOST_SAMPLES)
    )
    near = resample(near, near.grid.respaced(cell_mm))
    labels, _ = ndimage.label((near.data >= field.focus.peak / 2) & resample_mask(cavity, near.grid).data)
    points_mm = near.grid.to_world(np.argwhere(labels))
    if not len(points_mm):
        return peak_mm[None]
    of_points = labels[labels > 0]
    return points_mm[of_points == of_points[np.linalg.norm(points_mm - peak_mm, axis=1).argmin()]]


def region_figures(field: Simulation, region: Volume, cavity: Volume) -> dict[str, float]:
    """`region` is 1 inside. Beyond the solved box there is taken to be no sound."""
    grid = region.grid.respaced(np.minimum(region.grid.spacing_mm, 1.0))
    points_mm = grid.to_world(np.argwhere(resample_mask(region.with_data(region.data > 0), grid).data))
    pressure_pa = values_at(field.amplitude_pa, points_mm)
    return {
        "region_focus_percent": 100 * float(np.mean(values_at(region, _focus_mm(field, cavity)) >= 0.5)),
        "region_mean_pressure_pa": float(pressure_pa.mean()),
        "region_peak_pressure_pa": float(pressure_pa.max()),
        "region_solved_percent": 100 * float(np.mean(pressure_pa > 0)),
    }
