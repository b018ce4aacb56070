"""A device in water alone, as a tank would show it. Depths are from its exit plane."""

from dataclasses import dataclass

import numpy as np

from synct_gui.acoustics.settings import DriveSettings
from synct_gui.acoustics.sources import drive
from synct_gui.acoustics.sources.calibration import Span, focal_lobe
from synct_gui.acoustics.sources.free_field import FreeField, focal_size_mm, free_field, in_water
from synct_gui.acoustics.sources.radiation import Coupling
from synct_gui.tissue.mapping import WATER
from synct_gui.transducers.pose import Placement

_AXIAL_SAMPLES, _PICTURE_ROWS, _PICTURE_COLUMNS = 801, 81, 241
_PICTURE_STEP_RAD = 0.6


@dataclass(frozen=True, eq=False)
class WaterResult:
    placement: Placement
    """Untilted, with its geometric focus at the origin."""
    source_pressure_pa: float
    free_field: FreeField
    depths_mm: np.ndarray
    axial_pa: np.ndarray
    """Along the line through the focus that is parallel to the axis."""
    span: Span
    across_mm: np.ndarray
    plane_pa: np.ndarray
    """(across, along): over `across_mm` and from the first depth to the last."""

    def summary(self) -> dict[str, object]:
        device, free = self.placement.transducer, self.free_field
        peak_pa = free.peak_gain * self.source_pressure_pa
        return {
            "transducer": device.name,
            "frequency_khz": device.frequency_khz,
            "depth_mm": self.placement.pose.depth_mm,
            "peak_depth_mm": device.exit_plane_mm - float(free.peak_mm[2]),
            "centre_depth_mm": self.span.centre_mm,
            "length_3db_mm": self.span.length_mm,
            "width_3db_mm": free.widths_3db_mm[0],
            "width_6db_mm": free.widths_6db_mm[0],
            "peak_pressure_pa": peak_pa,
            "isppa_w_cm2": WATER.intensity_w_cm2(peak_pa),
            "source_pressure_pa": self.source_pressure_pa,
            "acoustic_power_w": drive.acoustic_power_w(self.placement, self.source_pressure_pa),
        }


def sound_in_water(placement: Placement, settings: DriveSettings) -> WaterResult:
    device, unit_drive = placement.transducer, drive.uncorrected(placement)
    free, source_pa = free_field(placement, unit_drive), drive.source_pressure_pa(placement, settings)
    peak_depth_mm, size_mm = device.exit_plane_mm - free.peak_mm[2], focal_size_mm(placement)
    reach_mm = 1.5 * max(size_mm[2], free.widths_6db_mm[2])
    first_mm = peak_depth_mm - reach_mm if device.is_dome else 0.5
    depths_mm = np.linspace(first_mm, peak_depth_mm + reach_mm, _AXIAL_SAMPLES)

    def points_mm(across_mm: np.ndarray | float, along_mm: np.ndarray) -> np.ndarray:
        x, y, z = np.broadcast_arrays(free.peak_mm[0] + across_mm, free.peak_mm[1], device.exit_plane_mm - along_mm)
        return np.stack([x, y, z], axis=-1).reshape(-1, 3)

    axial_pa = source_pa * np.abs(unit_drive @ in_water(placement, points_mm(0.0, depths_mm)))
    half_mm = reach_mm / 2 if device.is_dome else min(reach_mm, 0.55 * device.aperture_mm)
    across_mm = np.linspace(-half_mm, half_mm, _PICTURE_ROWS)
    plane_mm = points_mm(across_mm[:, None], np.linspace(depths_mm[0], depths_mm[-1], _PICTURE_COLUMNS))
    coupling = Coupling(placement.elements, WATER.wavenumber_per_mm(device.frequency_hz), plane_mm, _PICTURE_STEP_RAD)
    plane_pa = source_pa * np.abs(coupling.radiate(unit_drive)).reshape(_PICTURE_ROWS, -1)
    span = focal_lobe(depths_mm, axial_pa, peak_depth_mm)[1]
    return WaterResult(placement, source_pa, free, depths_mm, axial_pa, span, across_mm, plane_pa)
