"""Read the vault again, along rays and at half a millimetre, and blend that into the first stage's CT."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from synct_gui.core import morphology, transforms
from synct_gui.core.sampling import resample, values_at
from synct_gui.core.volume import Volume
from synct_gui.imaging.masks import rough_cavity
from synct_gui.sct.charts import INSIDE_WALL_MM, Chart
from synct_gui.sct.intensities import to_hu
from synct_gui.sct.recipes import Recipe
from synct_gui.sct.thick_slices import with_tables, without_terraces

_SECOND_STAGE_SHARE = 0.55
"""With thin slices, where the two stages err differently and their mean is better than either.

It falls to none with thick ones. There the second stage draws too even a skull, which promises too much pressure.
"""
_FACES = ((0, 0, 1), (1, 0, 0.15), (-1, 0, 0.15), (0, 1, 0.15), (0, -1, 0.15))
_WALL_HU, _AIR_HU = 600.0, -250.0
# Each pair is where trust is whole, and where it has gone.
_OFF_AXIS_RAD = (0.7, 1.05)
_ELEVATION_SINE = (-0.3, -0.5)
_WALL_SLOPE = (0.65, 0.95)
_INSIDE_MM, _OUTSIDE_MM = (-3.5, -5.5), (13.0, 16.0)
_FROM_AIR_MM = (3.5, 1.5)


def _trust(values: np.ndarray, ends: tuple[float, float]) -> np.ndarray:
    return np.clip((values - ends[1]) / (ends[0] - ends[1]), 0, 1)


def _unblurred(profiles: np.ndarray, step_mm: float) -> np.ndarray:
    """The network learnt profiles that were read between 1 mm voxels, and they are read between samples again here."""
    variance_mm2 = (1 + step_mm**2) / 6
    curvature = ndimage.correlate1d(profiles, [1.0, -2.0, 1.0], axis=0, mode="nearest") / step_mm**2
    return (profiles - variance_mm2 / 2 * curvature).clip(0)


def _charts(centre_mm: np.ndarray, radius_mm: float, recipe: Recipe) -> list[Chart]:
    pitch_rad, multiple = recipe.spacing_mm[1] / radius_mm, 2 ** (len(recipe.widths) - 1)
    side = multiple * int(np.ceil(2 * (_OFF_AXIS_RAD[1] + 0.05) / pitch_rad / multiple))
    charts = []
    for axis in transforms.unit(_FACES):
        across = transforms.unit(np.cross(axis, (0, 1, 0) if axis[2] > 0.9 else (0, 0, 1)))
        charts.append(Chart(centre_mm, np.stack([across, np.cross(axis, across), axis]), pitch_rad, side))
    return charts


def with_vault_read_again(
    hu: Volume, mr: Volume, slice_step_mm: np.ndarray, recipe: Recipe, network: Callable[[np.ndarray], np.ndarray]
) -> Volume:
    """`mr` is normalised, on the grid of `hu`. The skull base, and all near air, stay as they are."""
    rough = rough_cavity(hu)
    rough_mm = float(rough.grid.spacing_mm[0])
    outside_mm = resample(rough.with_data(morphology.signed_distance(rough.data, rough_mm, 20.0)), hu.grid, outside=20)
    inside = (outside_mm.data < -3) | (outside_mm.data < 5) & (hu.data < _WALL_HU) & (hu.data > _AIR_HU)
    cavity = hu.with_data(inside.astype(np.float32))
    centre_mm = rough.grid.to_world(np.argwhere(rough.data).mean(axis=0))
    radius_mm = 1.1 * (rough.data.sum() * rough.grid.voxel_volume_mm3 * 3 / (4 * np.pi)) ** (1 / 3)

    from_air_mm = morphology.distance_to(hu.data < _AIR_HU, hu.grid.spacing_mm, _FROM_AIR_MM[0])
    index = np.nonzero((outside_mm.data > -5) & (outside_mm.data < 17) & (from_air_mm > _FROM_AIR_MM[1]))
    offsets = (hu.grid.to_world(np.transpose(index)) - centre_mm).astype(np.float32)
    radii = np.linalg.norm(offsets, axis=1)
    directions = offsets / radii[:, None]
    total, trusted, weights = np.zeros((3, len(radii)), np.float32)
    for chart in _charts(centre_mm, radius_mm, recipe):
        wall_mm = chart.wall_mm(cavity, 0.3 * radius_mm, 1.6 * radius_mm, recipe.spacing_mm[1])
        sheet = chart.sheet(mr, wall_mm, slice_step_mm, recipe)
        read = chart.profiles(hu, wall_mm, recipe, 0.0).clip(0)
        thickness = min(1.0, round(float(sheet[1].max()), 3))
        if thickness < 1:
            read = read + _SECOND_STAGE_SHARE * (1 - thickness) * (to_hu(network(sheet)).clip(0) - read)
        if thickness:
            read = with_tables(without_terraces(read, sheet[2, 0]), thickness, recipe.spacing_mm[0])
        profiles = Volume(_unblurred(read, recipe.spacing_mm[0]), np.eye(4))
        slope = np.hypot(*np.gradient(wall_mm)) / (wall_mm * chart.pitch_rad)
        of_ray = ndimage.gaussian_filter(
            _trust(slope, _WALL_SLOPE) * _trust(chart.directions[..., 2], _ELEVATION_SINE), 2
        )

        off_axis = np.arccos((directions @ chart.axes[2].astype(np.float32)).clip(-1, 1))
        seen = np.flatnonzero((off_axis < _OFF_AXIS_RAD[1]) & (directions[:, 2] > _ELEVATION_SINE[1] - 0.1))
        pixels = np.pad(chart.pixels(directions[seen]), ((0, 0), (1, 0)))
        wall_here, ray_trust = (values_at(Volume(np.stack([m, m]), np.eye(4)), pixels) for m in (wall_mm, of_ray))
        depth_mm = radii[seen] - wall_here
        pixels[:, 0] = (depth_mm + INSIDE_WALL_MM) / recipe.spacing_mm[0]
        weight = _trust(off_axis[seen], _OFF_AXIS_RAD)
        trust = weight * ray_trust * _trust(depth_mm, _INSIDE_MM) * _trust(depth_mm, _OUTSIDE_MM)
        weights[seen] += weight
        trusted[seen] += trust
        total[seen] += trust * values_at(profiles, pixels)

    first, out = hu.data[index], hu.data.copy()
    share = _trust(from_air_mm[index], _FROM_AIR_MM) / np.maximum(weights, 0.2)
    out[index] = first + share * (total - trusted * first.clip(0))  # the second stage knows nothing of fat
    return hu.with_data(out)
