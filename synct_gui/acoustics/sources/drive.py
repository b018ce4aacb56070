"""The phase of each element under the three corrections, and the surface pressure."""

import numpy as np

from synct_gui.acoustics.settings import DriveSettings
from synct_gui.acoustics.sources.free_field import in_water, water_peaks
from synct_gui.acoustics.sources.ring_depths import drive_for_depth
from synct_gui.core.errors import InputError
from synct_gui.options.choices import Correction
from synct_gui.tissue.mapping import WATER
from synct_gui.transducers.pose import Placement


def time_reversed(placement: Placement, transfers: np.ndarray) -> np.ndarray:
    """Phases only, as in the paper: amplitudes stay equal."""
    return placement.switched_on * np.exp(-1j * np.angle(transfers))


def focused_in_water(placement: Placement, point_mm: np.ndarray) -> np.ndarray:
    return time_reversed(placement, in_water(placement, point_mm)[:, 0])


def uncorrected(placement: Placement) -> np.ndarray:
    """In phase, or, when steered or set to a depth, focused as if in water."""
    if not placement.switched_on.any():
        raise InputError("Every element is switched off.")
    if placement.pose.is_steered or placement.transducer.has_own_axes:
        return focused_in_water(placement, placement.focus_mm)
    if placement.pose.depth_mm is not None:
        return placement.switched_on * drive_for_depth(placement.transducer, placement.pose.depth_mm)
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
    in_water_drive, aim_mm = uncorrected(placement), placement.pose.aim_mm
    if len(in_water_drive) > 1 and (placement.pose.depth_mm or not np.allclose(placement.focus_mm, aim_mm, rtol=0)):
        in_water_drive = focused_in_water(placement, aim_mm)  # every correction focuses on the aim
    return in_water_drive * np.exp(2j * np.pi * placement.transducer.frequency_hz * advances_s)


def unit_drive(
    correction: Correction, placement: Placement, advances_s: np.ndarray, transfers: np.ndarray | None
) -> np.ndarray:
    if correction is Correction.TIME_REVERSAL:
        assert transfers is not None
        return time_reversed(placement, transfers)
    return ray_corrected(placement, advances_s) if correction is Correction.RAY else uncorrected(placement)


def water_gain_at_aim(placement: Placement) -> float:
    """Pressure over surface pressure, with no skull and so no correction."""
    return float(abs(uncorrected(placement) @ in_water(placement, placement.pose.aim_mm)[:, 0]))


def acoustic_power_w(placement: Placement, source_pressure_pa: float) -> float:
    """During a pulse. Elements many wavelengths across radiate as a plane wave does."""
    area_cm2 = float(placement.elements.area_mm2[placement.switched_on].sum()) / 100
    return WATER.intensity_w_cm2(source_pressure_pa) * area_cm2


def source_pressure_pa(placement: Placement, settings: DriveSettings) -> float:
    """A wanted pressure at the target takes a solve, so until then the nominal one stands in."""
    name, value = settings.level
    if name == "acoustic_power_w":
        return (value / acoustic_power_w(placement, 1.0)) ** 0.5
    if name.startswith("free_field"):
        peak_pa = value if name == "free_field_peak_pa" else (value / WATER.intensity_w_cm2(1.0)) ** 0.5
        return peak_pa / water_peaks(placement, uncorrected(placement))[0].gain
    return settings.source_pressure_pa
