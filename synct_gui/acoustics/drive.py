"""The phase of each element under the three corrections, and the surface pressure."""

import numpy as np

from synct_gui.acoustics.problem import Problem
from synct_gui.acoustics.radiation import element_pressures
from synct_gui.acoustics.settings import DriveSettings
from synct_gui.core import transforms
from synct_gui.core.errors import InputError
from synct_gui.tissue.mapping import WATER
from synct_gui.transducers.pose import Placement


def _in_water(placement: Placement, points_mm: np.ndarray) -> np.ndarray:
    return element_pressures(placement.elements, WATER.wavenumber_per_mm(placement.transducer.frequency_hz), points_mm)


def time_reversed(placement: Placement, transfers: np.ndarray) -> np.ndarray:
    """Phases only, as in the paper: amplitudes stay equal."""
    return placement.switched_on * np.exp(-1j * np.angle(transfers))


def uncorrected(placement: Placement) -> np.ndarray:
    """In phase, or, when steered, focused as if in water."""
    if not placement.switched_on.any():
        raise InputError("Every element is switched off.")
    if placement.pose.is_steered:
        return time_reversed(placement, _in_water(placement, placement.pose.aim_mm)[:, 0])
    return placement.switched_on.astype(complex)


def ray_advances_s(placement: Placement, thickness_mm: np.ndarray, skull_speed_m_s: float) -> np.ndarray:
    """The paper's equations 9 and 10: each element's travel time, less the shortest."""
    found = np.isfinite(thickness_mm)
    thickness_m = 1e-3 * np.where(found, thickness_mm, thickness_mm[found].mean() if found.any() else 0.0)
    radius_m = 1e-3 * placement.transducer.focal_length_mm
    travel_s = placement.element_means((radius_m - thickness_m) / WATER.speed_m_s + thickness_m / skull_speed_m_s)
    return travel_s - travel_s.min()


def ray_corrected(placement: Placement, advances_s: np.ndarray) -> np.ndarray:
    """An element whose sound takes longer starts earlier. Delaying it would double the aberration."""
    return uncorrected(placement) * np.exp(2j * np.pi * placement.transducer.frequency_hz * advances_s)


def water_gain_at_aim(placement: Placement) -> float:
    """Pressure over surface pressure, with no skull and so no correction."""
    return float(abs(uncorrected(placement) @ _in_water(placement, placement.pose.aim_mm)[:, 0]))


def water_peak_gain(problem: Problem) -> float:
    """What a hydrophone would find: the highest pressure on the line through the focus, clear of the near field."""
    placement, pose = problem.placement, problem.placement.pose
    focus = pose.geometric_focus_mm + pose.steer_mm
    towards_apex = transforms.apply(pose.world_from_device, (0, 0, placement.transducer.focal_length_mm)) - focus
    drive, centre = uncorrected(placement), 0.0
    reach = min(0.6, problem.focal_size_mm[2] / np.linalg.norm(towards_apex))
    for _ in range(2):
        shares = centre + np.linspace(-reach, reach, 33)
        amplitude = np.abs(drive @ _in_water(placement, focus + shares[:, None] * towards_apex))
        centre, reach = shares[amplitude.argmax()], reach / 16
    return float(amplitude.max())


def source_pressure_pa(problem: Problem, settings: DriveSettings) -> float:
    if settings.free_field_peak_pa is None:
        return settings.source_pressure_pa
    return settings.free_field_peak_pa / water_peak_gain(problem)
