"""The phases that set a ring array to a depth: from its exit plane to the middle of its −3 dB span in water."""

from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from synct_gui.acoustics.sources.radiation import element_pressures
from synct_gui.core.errors import InputError
from synct_gui.tissue.mapping import WATER
from synct_gui.transducers.transducer import Transducer

_AXIS_STEP_MM, _DEEPEST_MM = 0.25, 400.0
_CURVATURES = 241


def axial_pressures(transducer: Transducer, depths_mm: np.ndarray) -> np.ndarray:
    """(elements, depths), in water, at unit surface pressure."""
    points_mm = np.outer(transducer.exit_plane_mm - depths_mm, (0, 0, 1))
    return element_pressures(transducer.elements, WATER.wavenumber_per_mm(transducer.frequency_hz), points_mm)


def span_around(
    depths_mm: np.ndarray, amplitude: np.ndarray, peak: int, share: float = 0.5**0.5
) -> tuple[float, float]:
    """Where the amplitude first falls to this share of its value at `peak`, on either side; or the profile's end."""
    near, far = (
        float(np.interp(-share * amplitude[peak], -np.minimum.accumulate(amplitude[side]), depths_mm[side]))
        for side in (slice(peak, None, -1), slice(peak, None))
    )
    return near, far


def focusing_phasors(transducer: Transducer, curvatures_per_mm: ArrayLike) -> np.ndarray:
    """(..., rings): towards a point on the axis, given as 1 over its distance from the apex."""
    elements, curvature = transducer.elements, np.asarray(curvatures_per_mm)[..., None]
    radius_mm = np.sqrt(np.mean(elements.radii_mm**2, axis=1))
    sag_mm = elements.sag_mm(radius_mm)
    # The ring's way to that point less the apex's, in a form that holds at infinity too.
    squared = curvature * (radius_mm**2 + sag_mm**2) - 2 * sag_mm
    longer_mm = squared / (1 + np.sqrt(1 + curvature * squared))
    return np.exp(1j * WATER.wavenumber_per_mm(transducer.frequency_hz).real * longer_mm)


@lru_cache(maxsize=8)
def _reachable(transducer: Transducer) -> tuple[np.ndarray, np.ndarray]:
    """Rising depths, and the curvature for each. It follows one lobe from the natural focus while that leads."""
    depths_mm = np.arange(1.0, _DEEPEST_MM, _AXIS_STEP_MM)
    pressures = axial_pressures(transducer, depths_mm)
    natural = 1 / transducer.focal_length_mm
    found = {}
    for end in (2.5 / transducer.aperture_mm + natural, 0.0):
        peak = int(np.abs(focusing_phasors(transducer, natural) @ pressures).argmax())
        last_mm = None
        for curvature in np.linspace(natural, end, _CURVATURES):
            amplitude = np.abs(focusing_phasors(transducer, curvature) @ pressures)
            near_mm, far_mm = span_around(depths_mm, amplitude, peak)
            peak = int((amplitude * (depths_mm >= near_mm) * (depths_mm <= far_mm)).argmax())
            centre_mm = float(np.mean(span_around(depths_mm, amplitude, peak)))
            if last_mm is not None and (centre_mm - last_mm) * (natural - end) <= 0:
                break
            if amplitude[peak] < 0.5**0.5 * amplitude.max():
                break
            found[last_mm := centre_mm] = curvature
    centres_mm, curvatures = np.transpose(sorted(found.items()))
    return centres_mm, curvatures


def depth_range_mm(transducer: Transducer) -> tuple[float, float]:
    """The maker's, as far as the rings reach it."""
    if table := transducer.calibration:
        return table.depths_mm[0], table.depths_mm[-1]
    centres_mm, _ = _reachable(transducer)
    low, high = np.clip(
        transducer.depth_range_mm or (0, np.inf), np.ceil(10 * centres_mm[0]) / 10, np.floor(10 * centres_mm[-1]) / 10
    )
    return float(low), float(high)


def drive_for_depth(transducer: Transducer, depths_mm: ArrayLike) -> np.ndarray:
    """(..., rings), of unit amplitude."""
    low, high = depth_range_mm(transducer)
    if np.min(depths_mm) < low or np.max(depths_mm) > high:
        raise InputError(f"{transducer.name} can be set to depths from {low:g} to {high:g} mm from its exit plane.")
    if table := transducer.calibration:
        # The nearest row: between two whose lobes differ, a blend would focus at neither depth.
        rows = np.rint(np.interp(np.asarray(depths_mm, float), table.depths_mm, np.arange(len(table.depths_mm))))
        return np.exp(1j * np.radians(table.phases_deg)[rows.astype(int)])
    return nominal_drive(transducer, depths_mm)


def nominal_drive(transducer: Transducer, depths_mm: ArrayLike) -> np.ndarray:
    """As near to those depths as geometry alone gets."""
    return focusing_phasors(transducer, np.interp(np.asarray(depths_mm, float), *_reachable(transducer)))
