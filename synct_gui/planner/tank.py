"""A device with no head: its field in water, and its calibration."""

import datetime
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from synct_gui.acoustics.settings import DriveSettings
from synct_gui.acoustics.sources.abilities import reach_mm, require_frequency, require_possible
from synct_gui.acoustics.sources.calibration import TRUSTED_FROM_MM, calibrated, measured_lobe
from synct_gui.acoustics.water import WaterResult, sound_in_water
from synct_gui.core import transforms
from synct_gui.core.errors import InputError, naming
from synct_gui.core.progress import SILENT, Progress
from synct_gui.io.tank_profiles import TankProfile, read_tank_profiles
from synct_gui.options.groups import LevelOptions, WaterOptions
from synct_gui.reports.water import write_fit_picture
from synct_gui.tissue.mapping import WATER
from synct_gui.transducers.catalogue import load_transducer, save_transducer
from synct_gui.transducers.pose import Placement, Pose
from synct_gui.transducers.transducer import Transducer


def device_in_water(
    device: Transducer,
    depth_mm: float | None = None,
    steer_mm: transforms.Point = (0, 0, 0),
    drive: DriveSettings | None = None,
) -> WaterResult:
    """An array is steered to the depth. With no `drive`, a calibrated device has the level that it had in the tank."""
    if depth_mm is not None and any(steer_mm):
        raise InputError("Give either a depth or a steer, not both.")
    if device.steers_depth and depth_mm is None and not any(steer_mm):
        depth_mm = float(np.clip(round(device.exit_plane_mm, 1), *reach_mm(device)))
    if device.is_array and depth_mm is not None:
        steer_mm = (0, 0, device.exit_plane_mm - depth_mm)
        depth_mm = None
    placement = Placement(device, Pose.checked(target_mm=(0, 0, 0), depth_mm=depth_mm, steer_mm=steer_mm))
    require_possible(placement)
    if drive is None and (table := device.calibration):
        peak_pa = np.interp(placement.focus_depth_mm, table.depths_mm, table.peak_pressure_pa)
        drive = DriveSettings(free_field_peak_pa=float(peak_pa))
    if drive and drive.target_pressure_pa:
        drive = drive.at_level("free_field_peak_pa", drive.target_pressure_pa)
    return sound_in_water(placement, drive or DriveSettings())


def water_of(options: WaterOptions) -> WaterResult:
    if not options.transducer:
        raise InputError("Name a device with --transducer. `synct transducers` lists them.")
    if len(levels := options.given(LevelOptions)) > 1:
        raise InputError(f"Set the drive in only one way, not by {' and '.join(levels)}.")
    device = load_transducer(options.transducer, options.frequency_khz)
    drive = DriveSettings().at_level(*levels.popitem()) if levels else None
    return device_in_water(device, options.depth_mm, options.steer or (0, 0, 0), drive)


@dataclass(frozen=True, eq=False)
class Fit:
    """A calibrated device, with each measured profile beside the one that it now gives."""

    device: Transducer
    pairs: list[tuple[TankProfile, WaterResult]]

    def write(self, path: Path) -> None:
        write_fit_picture(self.pairs, path.with_suffix(".png"))
        save_transducer(self.device, path)

    def rows(self) -> list[dict[str, float]]:
        rows = []
        for measured, fitted in self.pairs:
            span, amplitude = measured_lobe(measured)[1], np.sqrt(measured.intensity_w_cm2)
            found = np.sqrt(WATER.intensity_w_cm2(1.0)) * np.interp(
                measured.depths_mm, fitted.depths_mm, fitted.axial_pa
            )
            shown = (measured.depths_mm >= TRUSTED_FROM_MM) & (measured.depths_mm <= fitted.depths_mm[-1])
            rows.append(
                {
                    "depth_mm": measured.set_mm,
                    "measured_centre_mm": span.centre_mm,
                    "fitted_centre_mm": fitted.span.centre_mm,
                    "measured_length_mm": span.length_mm,
                    "fitted_length_mm": fitted.span.length_mm,
                    "rms_error_percent": float(
                        100 * np.sqrt(np.mean((found - amplitude)[shown] ** 2)) / amplitude.max()
                    ),
                    "source_pressure_pa": fitted.source_pressure_pa,
                }
            )
        return rows


def calibrate(
    path: Path,
    device: Transducer,
    serial: str = "",
    date: str | None = None,
    depth_mm: float | None = None,
    progress: Progress = SILENT,
) -> Fit:
    """`date` is that of the measurement, and by default today's."""
    require_frequency(device)
    try:
        day = datetime.date.fromisoformat(date.strip()) if date else datetime.date.today()
    except ValueError:
        raise InputError(f"{date}: give the date as YYYY-MM-DD.") from None
    profiles = read_tank_profiles(path, depth_mm)
    with naming(path):
        device = calibrated(device, profiles, serial.strip(), day, progress)
    return Fit(device, [(profile, device_in_water(device, profile.set_mm)) for profile in profiles])
