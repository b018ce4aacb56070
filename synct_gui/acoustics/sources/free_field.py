"""What a hydrophone would find in water, with no skull and so no correction."""

from dataclasses import dataclass

import numpy as np

from synct_gui.acoustics.sources.radiation import element_pressures
from synct_gui.acoustics.sources.ring_depths import span_around
from synct_gui.core import transforms
from synct_gui.tissue.mapping import WATER
from synct_gui.transducers.pose import Placement

_SAMPLES = 161
_CLEAR_OF_FACE_MM = 1.0
_AS_HIGH = 0.98


@dataclass(frozen=True, eq=False)
class FreeField:
    peak_gain: float
    """The highest pressure beyond the exit plane, over the surface pressure."""
    peak_mm: np.ndarray
    """Of the focus."""
    from_apex_mm: float
    widths_3db_mm: transforms.Point
    """Along the device's x, y and beam axes."""
    widths_6db_mm: transforms.Point


@dataclass(frozen=True, eq=False)
class Peak:
    gain: float
    place_mm: np.ndarray


def in_water(placement: Placement, points_mm: np.ndarray) -> np.ndarray:
    return element_pressures(placement.elements, WATER.wavenumber_per_mm(placement.transducer.frequency_hz), points_mm)


def _apex_mm(placement: Placement) -> np.ndarray:
    return transforms.apply(placement.pose.world_from_device, (0, 0, placement.transducer.focal_length_mm))


def focal_size_mm(placement: Placement) -> np.ndarray:
    """Roughly, along the device's axes."""
    device = placement.transducer
    edge_mm = device.surface_points_mm[np.linalg.norm(device.surface_points_mm[:, :2], axis=1).argmax()]
    f_number = np.linalg.norm(transforms.apply(placement.pose.world_from_device, edge_mm) - placement.focus_mm)
    f_number /= device.aperture_mm
    return WATER.wavelength_mm(device.frequency_hz) * np.array([1.4 * f_number, 1.4 * f_number, 7 * f_number**2])


def _highest_on(placement: Placement, drive: np.ndarray, middle_mm: np.ndarray, reach_mm: np.ndarray) -> Peak:
    """Of a short line."""
    points_mm = middle_mm + np.linspace(-1, 1, 17)[:, None] * reach_mm
    amplitude = np.abs(drive @ in_water(placement, points_mm))
    return Peak(float(amplitude.max()), points_mm[amplitude.argmax()])


def water_peaks(placement: Placement, drive: np.ndarray) -> tuple[Peak, Peak]:
    """That of the focus, and the highest. A ring array that is set deep can have a higher one near its face."""
    device, axis, focus_mm = placement.transducer, placement.pose.axis, placement.focus_mm
    to_apex = transforms.unit(_apex_mm(placement) - focus_mm)
    size_mm, wavelength_mm = focal_size_mm(placement), WATER.wavelength_mm(device.frequency_hz)
    step_mm = wavelength_mm / 4
    to_face_mm = (placement.focus_depth_mm - _CLEAR_OF_FACE_MM) / (to_apex @ axis)
    nearest_mm = size_mm[2] if device.is_dome else max(0.0, to_face_mm)
    offsets_mm = np.arange(nearest_mm, -min(size_mm[2], device.focal_length_mm), -step_mm)
    amplitude = np.abs(drive @ in_water(placement, focus_mm + offsets_mm[:, None] * to_apex))

    def refined(sample: int) -> Peak:
        peak = _highest_on(placement, drive, focus_mm + offsets_mm[sample] * to_apex, step_mm * to_apex)
        is_off_axis = device.is_array and np.hypot(*placement.pose.steer_in_device_mm[:2]) > 0
        for across in placement.pose.rotation.T[:2] if is_off_axis else ():
            peak = _highest_on(placement, drive, peak.place_mm, size_mm[0] / 4 * across)
        return peak

    near_mm, far_mm = span_around(offsets_mm, amplitude, int(np.abs(offsets_mm).argmin()), _AS_HIGH)
    of_focus = int((amplitude * (offsets_mm <= near_mm) * (offsets_mm >= far_mm)).argmax())
    focal = refined(of_focus)
    highest = focal if amplitude[of_focus] > _AS_HIGH * amplitude.max() else refined(int(amplitude.argmax()))
    return (focal if placement.pose.depth_mm is not None or device.is_flat else highest), highest


def free_field(placement: Placement, drive: np.ndarray) -> FreeField:
    focal, highest = water_peaks(placement, drive)
    from_apex_mm = float(np.linalg.norm(_apex_mm(placement) - focal.place_mm))
    widths, wavelength_mm = [], WATER.wavelength_mm(placement.transducer.frequency_hz)
    for axis, size_mm in zip(placement.pose.rotation.T, focal_size_mm(placement), strict=True):
        reach_mm = 3 * max(size_mm, 2 * wavelength_mm)
        sides = [np.linspace(0, end, _SAMPLES) for end in (-reach_mm, min(reach_mm, 0.95 * from_apex_mm))]
        profiles = [
            np.abs(drive @ in_water(placement, focal.place_mm + side[:, None] * axis)) / focal.gain for side in sides
        ]
        widths.append([sum(map(_reach_mm, sides, profiles, [level] * 2)) for level in (0.5**0.5, 0.5)])
    return FreeField(highest.gain, focal.place_mm, from_apex_mm, *map(transforms.as_point, np.transpose(widths)))


def _reach_mm(offsets_mm: np.ndarray, profile: np.ndarray, level: float) -> float:
    """To where the profile first falls to the level."""
    falling = np.minimum.accumulate(profile)
    return abs(float(np.interp(-level, -falling, offsets_mm)))
