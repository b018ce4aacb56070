"""Fit a ring array to its axial profiles from a tank. docs/devices.md gives the method and its accuracy."""

import datetime
from dataclasses import dataclass
from itertools import product
from typing import Self

import numpy as np
from scipy.optimize import least_squares

from synct_gui.acoustics.sources.ring_depths import axial_pressures, depth_range_mm, nominal_drive, span_around
from synct_gui.core.errors import InputError
from synct_gui.core.progress import SILENT, Progress
from synct_gui.io.tank_profiles import TankProfile
from synct_gui.tissue.mapping import WATER
from synct_gui.transducers.transducer import Calibration, Transducer

WORST_MISFIT = 0.2
"""The RMS error in amplitude, over the peak, beyond which the profiles are of another device."""
_STEP_MM, _TABLE_STEP_MM = 0.25, 0.5
_BEYOND_MEASURED_MM, _FADING_MM = 5.0, 15.0
TRUSTED_FROM_MM = 4.0  # a hydrophone cannot reach the exit plane, and labs fill that row with zeros
_EDGE_WEIGHT, _PRIOR_WEIGHT, _NEIGHBOUR_WEIGHT = 3.0, 0.03, 0.01
_STARTS = 5


@dataclass(frozen=True)
class Span:
    """Where the intensity is above half of the focus's peak."""

    near_mm: float
    far_mm: float

    @classmethod
    def about(cls, centre_mm: float, length_mm: float) -> Self:
        return cls(centre_mm - length_mm / 2, centre_mm + length_mm / 2)

    @property
    def centre_mm(self) -> float:
        return (self.near_mm + self.far_mm) / 2

    @property
    def length_mm(self) -> float:
        return self.far_mm - self.near_mm


def focal_lobe(depths_mm: np.ndarray, amplitude: np.ndarray, set_mm: float) -> tuple[int, Span]:
    """The peak of the lobe that holds the depth that was set, and its span."""
    peak = int(np.abs(depths_mm - set_mm).argmin())
    while True:
        near_mm, far_mm = span_around(depths_mm, amplitude, peak)
        higher = int((amplitude * (depths_mm >= near_mm) * (depths_mm <= far_mm)).argmax())
        if amplitude[higher] <= amplitude[peak]:
            return peak, Span(near_mm, far_mm)
        peak = higher


def measured_lobe(profile: TankProfile) -> tuple[int, Span]:
    return focal_lobe(profile.depths_mm, np.sqrt(profile.intensity_w_cm2), profile.set_mm)


class _Axis:
    """The device's field along its axis, as a function of how far each ring's phase is from the nominal one."""

    def __init__(self, device: Transducer, deepest_mm: float) -> None:
        self._device, self.depths_mm = device, np.arange(_STEP_MM, deepest_mm, _STEP_MM)
        self._pressures = axial_pressures(device, self.depths_mm)

    def drive(self, set_mm: float, offsets_rad: np.ndarray) -> np.ndarray:
        return nominal_drive(self._device, set_mm) * np.exp(1j * np.append(0, offsets_rad))

    def amplitude(self, set_mm: float, offsets_rad: np.ndarray) -> np.ndarray:
        return np.abs(self.drive(set_mm, offsets_rad) @ self._pressures)

    def nominal_length_mm(self, set_mm: float) -> float:
        amplitude = np.abs(nominal_drive(self._device, set_mm) @ self._pressures)
        return focal_lobe(self.depths_mm, amplitude, set_mm)[1].length_mm

    def span_errors(self, amplitude: np.ndarray, span: Span) -> np.ndarray:
        """All zero if the amplitude has this span. Unlike the span's own ends, they do not jump when lobes merge."""
        within = np.interp(np.linspace(span.near_mm, span.far_mm, 41), self.depths_mm, amplitude)
        excess = within / within.max() - 0.5**0.5
        beside = np.interp((span.near_mm - 1, span.far_mm + 1), self.depths_mm, amplitude) / within.max() - 0.5**0.5
        clearance = 0.01 * np.sin(np.linspace(0, np.pi, 41)[1:-1])
        return _EDGE_WEIGHT * np.concatenate(
            [excess[[0, -1]], np.minimum(0, excess[1:-1] - clearance), np.maximum(0, beside + 0.004)]
        )

    def shape_errors(self, amplitude: np.ndarray, profile: TankProfile) -> np.ndarray:
        """At the best level. Their norm is the RMS error over the peak."""
        trusted = profile.depths_mm >= TRUSTED_FROM_MM
        wanted = np.sqrt(profile.intensity_w_cm2[trusted] / profile.intensity_w_cm2.max())
        found = np.interp(profile.depths_mm[trusted], self.depths_mm, amplitude)
        return (found * (found @ wanted) / (found @ found) - wanted) / np.sqrt(len(wanted))


def _around(offsets_rad: np.ndarray) -> np.ndarray:
    """Places to start a fit from."""
    scatter = np.random.default_rng(0).normal(0, 0.6, (_STARTS, len(offsets_rad)))
    return np.vstack([offsets_rad, np.zeros_like(offsets_rad), offsets_rad + scatter])


def _fitted_offsets(axis: _Axis, profile: TankProfile, neighbour: np.ndarray) -> np.ndarray:
    """Several sets of phases give nearly one profile, so the set nearest the last depth's is preferred."""
    span = measured_lobe(profile)[1]

    def errors(offsets_rad: np.ndarray) -> np.ndarray:
        amplitude = axis.amplitude(profile.set_mm, offsets_rad)
        pull = _NEIGHBOUR_WEIGHT * (offsets_rad - neighbour)
        return np.concatenate([axis.shape_errors(amplitude, profile), axis.span_errors(amplitude, span), pull])

    def shape_alone(offsets_rad: np.ndarray) -> np.ndarray:
        return axis.shape_errors(axis.amplitude(profile.set_mm, offsets_rad), profile)

    shaped = (least_squares(shape_alone, start, max_nfev=15).x for start in _around(neighbour))
    fits = [least_squares(errors, start, max_nfev=40) for start in shaped]
    return min(fits, key=lambda fit: fit.cost).x


def _table_row(axis: _Axis, set_mm: float, prior_rad: np.ndarray, wanted: Span) -> np.ndarray:
    """Where two lobes part, the rings may have no span of the wanted length. The centre then matters more."""

    def errors(offsets_rad: np.ndarray, span: Span) -> np.ndarray:
        of_span = axis.span_errors(axis.amplitude(set_mm, offsets_rad), span)
        return np.append(of_span, _PRIOR_WEIGHT * (offsets_rad - prior_rad))

    def miss_mm(offsets_rad: np.ndarray) -> float:
        found = focal_lobe(axis.depths_mm, axis.amplitude(set_mm, offsets_rad), set_mm)[1]
        return abs(found.centre_mm - wanted.centre_mm)

    tried = []
    for share, start in product((1, 0.95, 0.9, 0.8, 0.7), _around(prior_rad)[:4]):
        span = Span.about(wanted.centre_mm, share * wanted.length_mm)
        tried.append(least_squares(errors, start, max_nfev=40, args=(span,)).x)
        if miss_mm(tried[-1]) < _TABLE_STEP_MM / 2:
            break
    return np.degrees(np.angle(axis.drive(set_mm, min(tried, key=miss_mm))))


def _require_fitting(device: Transducer, profiles: list[TankProfile]) -> None:
    if not device.steers_depth:
        raise InputError(f"Only a ring array has phases to calibrate, and {device.name} is none.")
    for profile in profiles:
        span, (first_mm, last_mm) = measured_lobe(profile)[1], profile.depths_mm[[0, -1]]
        if span.far_mm >= last_mm or span.near_mm <= first_mm:
            raise InputError(f"The profile set to {profile.set_mm:g} mm does not fall to half its peak on both sides.")
        if abs(span.centre_mm - profile.set_mm) > max(5.0, span.length_mm / 3):
            raise InputError(
                f"The profile set to {profile.set_mm:g} mm has its focus at {span.centre_mm:.1f} mm. Distances must be "
                "in millimetres from the exit plane."
            )


def calibrated(
    device: Transducer, profiles: list[TankProfile], serial: str, date: datetime.date, progress: Progress = SILENT
) -> Transducer:
    """`profiles` are in order of depth. The result works only at the frequency that it was measured at."""
    _require_fitting(device, profiles)
    nominal, set_mm = device.changed(calibration=None), np.array([profile.set_mm for profile in profiles])
    low_mm, high_mm = depth_range_mm(nominal)
    low_mm = min(low_mm, max(TRUSTED_FROM_MM, set_mm[0] - _BEYOND_MEASURED_MM))
    high_mm = max(high_mm, set_mm[-1] + _BEYOND_MEASURED_MM)
    axis = _Axis(nominal, max(2.5 * high_mm, *(profile.depths_mm[-1] for profile in profiles)))

    offsets_rad = [np.zeros(len(device.elements) - 1)]
    for index, profile in enumerate(profiles):
        progress.report(0.5 * index / len(profiles), f"{profile.set_mm:g} mm")
        offsets_rad.append(_fitted_offsets(axis, profile, offsets_rad[-1]))
        misfit = np.linalg.norm(axis.shape_errors(axis.amplitude(profile.set_mm, offsets_rad[-1]), profile))
        if misfit > WORST_MISFIT:
            raise InputError(
                f"No phases of {device.name} give the profile set to {profile.set_mm:g} mm: the best is {misfit:.0%} "
                "of the peak off. Is it of another device or frequency, or not in W/cm²?"
            )

    peaks, spans = zip(*map(measured_lobe, profiles), strict=True)
    peaks_w_cm2 = np.array([profile.intensity_w_cm2[peak] for profile, peak in zip(profiles, peaks, strict=True)])
    steps_mm = np.linspace(low_mm, high_mm, int((high_mm - low_mm) / _TABLE_STEP_MM) + 1).round(2)
    depths_mm, rows = np.union1d(steps_mm, set_mm), []
    for index, depth_mm in enumerate(depths_mm):
        progress.report(0.5 + 0.5 * index / len(depths_mm), "Filling the table")
        # Beyond the measured depths, what was learnt at the last of them fades into the nominal device.
        last_mm = float(np.clip(depth_mm, set_mm[0], set_mm[-1]))
        trust = np.exp(-(((depth_mm - last_mm) / _FADING_MM) ** 2))
        prior_rad = trust * np.array([np.interp(depth_mm, set_mm, ring) for ring in np.transpose(offsets_rad[1:])])
        centre_mm = depth_mm + trust * np.interp(depth_mm, set_mm, [span.centre_mm for span in spans] - set_mm)
        stretch = np.interp(depth_mm, set_mm, [span.length_mm for span in spans]) / axis.nominal_length_mm(last_mm)
        length_mm = axis.nominal_length_mm(depth_mm) * stretch**trust
        rows.append(_table_row(axis, depth_mm, prior_rad, Span.about(centre_mm, length_mm)))
    calibration = Calibration.checked(
        serial=serial,
        date=date,
        measured_depths_mm=set_mm.tolist(),
        isppa_w_cm2=float(np.median(peaks_w_cm2)),
        depths_mm=depths_mm.tolist(),
        phases_deg=np.round(rows, 2).tolist(),
        peak_pressure_pa=np.sqrt(np.interp(depths_mm, set_mm, peaks_w_cm2) / WATER.intensity_w_cm2(1)).round().tolist(),
    )
    model = device.name.removesuffix(f" {device.calibration.serial}") if device.calibration else device.name
    return device.changed(
        name=f"{model} {serial or 'calibrated'}"[:80],
        calibration=calibration,
        frequency_range_khz=(device.frequency_khz,) * 2,
    )
