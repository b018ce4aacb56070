"""Exposure indices, in water and in place."""

import dataclasses
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from synct_gui.acoustics.simulation import Simulation
from synct_gui.acoustics.sources.drive import acoustic_power_w
from synct_gui.acoustics.sources.free_field import FreeField
from synct_gui.thermal.protocol import Protocol
from synct_gui.tissue.mapping import WATER, Material
from synct_gui.transducers.pose import Placement

_DERATING_DB_CM_MHZ = 0.3
_TIC_MW_PER_CM = 40.0


@dataclass(frozen=True)
class Indices:
    """Unless its name says otherwise, each is at the highest pressure in the brain. Averages are over a sonication."""

    mechanical_index: float
    """The transcranial one."""
    mechanical_index_water: float
    mechanical_index_derated: float
    """In water, less 0.3 dB/cm/MHz over the depth below the skull's surface."""
    isppa_w_cm2: float
    ispta_w_cm2: float
    isppa_target_w_cm2: float
    isppa_water_w_cm2: float
    ispta_water_w_cm2: float
    water_peak_pressure_pa: float
    acoustic_power_w: float
    """During a pulse."""
    thermal_index_cranial: float
    """By the beam's width where it meets the skull."""
    thermal_index_cranial_water: float
    """By the transducer's aperture."""
    mechanical_index_by_tissue: dict[str, float] = dataclasses.field(default_factory=dict)


def worst_indices(found: Sequence[Indices]) -> Indices:
    tissues = found[0].mechanical_index_by_tissue
    by_tissue = {tissue: max(each.mechanical_index_by_tissue[tissue] for each in found) for tissue in tissues}
    plain = (name for name, value in vars(found[0]).items() if not isinstance(value, dict))
    highest = {name: max(getattr(each, name) for each in found) for name in plain}
    return Indices(**highest, mechanical_index_by_tissue=by_tissue)


def mechanical_index(pressure_pa: float, frequency_hz: float) -> float:
    return pressure_pa / 1e6 / math.sqrt(frequency_hz / 1e6)


def exposure_indices(
    field: Simulation,
    free: FreeField,
    placement: Placement,
    outer_mm: np.ndarray,
    brain: Material,
    protocol: Protocol,
    peak_pa: dict[str, float],
) -> Indices:
    """`outer_mm` is where each ray meets the skull; NaN where it meets none. `peak_pa` is each tissue's."""
    transducer, duty = placement.transducer, protocol.duty_cycle * protocol.share_of_full_pulse
    hz, water_pa = transducer.frequency_hz, free.peak_gain * field.source_pressure_pa
    power_w = acoustic_power_w(placement, field.source_pressure_pa)
    depths_mm = np.linalg.norm(outer_mm - placement.rays.end_mm, axis=1)
    depth_mm = float(np.nanmean(depths_mm)) if np.isfinite(depths_mm).any() else transducer.focal_length_mm
    narrowing = 1.0 if transducer.is_flat else depth_mm / transducer.focal_length_mm
    waist_mm = min(transducer.aperture_mm, free.widths_6db_mm[0])
    beam_cm = max(narrowing * transducer.aperture_mm, waist_mm) / 10
    below_skull_mm = max(
        0.0, depth_mm + float((placement.pose.geometric_focus_mm - free.peak_mm) @ placement.pose.axis)
    )
    derating = 10 ** (-_DERATING_DB_CM_MHZ * below_skull_mm / 10 * hz / 1e6 / 20)
    return Indices(
        mechanical_index_by_tissue={tissue: mechanical_index(pa, hz) for tissue, pa in peak_pa.items()},
        mechanical_index=mechanical_index(field.focus.peak, hz),
        mechanical_index_water=mechanical_index(water_pa, hz),
        mechanical_index_derated=mechanical_index(water_pa * derating, hz),
        isppa_w_cm2=brain.intensity_w_cm2(field.focus.peak),
        ispta_w_cm2=brain.intensity_w_cm2(field.focus.peak) * duty,
        isppa_target_w_cm2=brain.intensity_w_cm2(field.focus.at_aim),
        isppa_water_w_cm2=WATER.intensity_w_cm2(water_pa),
        ispta_water_w_cm2=WATER.intensity_w_cm2(water_pa) * duty,
        water_peak_pressure_pa=water_pa,
        acoustic_power_w=power_w,
        thermal_index_cranial=1e3 * power_w * duty / (_TIC_MW_PER_CM * beam_cm),
        thermal_index_cranial_water=1e3 * power_w * duty / (_TIC_MW_PER_CM * transducer.aperture_mm / 10),
    )
