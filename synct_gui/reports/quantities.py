"""The name, unit and precision of each figure, for the window, the terminal, the reports and the pictures."""

from dataclasses import dataclass

from synct_gui.options.choices import Correction
from synct_gui.tissue.thermal import TISSUES

CORRECTION_NAMES: dict[str, str] = {
    Correction.NONE: "Uncorrected",
    Correction.RAY: "Ray times",
    Correction.TIME_REVERSAL: "Time reversal",
}


@dataclass(frozen=True)
class Quantity:
    label: str
    digits: int
    scale: float = 1.0
    """From the summary's unit to the label's."""
    relative: bool = False
    """Whether the two skulls' difference is given in percent."""

    def text(self, value: float | None, sign: str = "") -> str:
        if value is None:
            return "–"
        shown = value * self.scale
        return (
            f"{shown:{sign}.1e}".replace("e+0", "e").replace("e+", "e")
            if abs(shown) >= 1e6
            else f"{shown:{sign}z.{self.digits * (abs(shown) < 1e3)}f}"
        )


def _pressure(name: str) -> Quantity:
    return Quantity(f"{name} (kPa)", 0, 1e-3, relative=True)


QUANTITIES = {
    "sdr": Quantity("SDR", 2),
    "sdr_interval": Quantity("SDR, 90% interval", 2),
    "thickness_mm": Quantity("Thickness (mm)", 2),
    "thickness_interval_mm": Quantity("Thickness, 90%", 1),
    "incidence_deg": Quantity("Incidence (°)", 1),
    "active_elements": Quantity("Active, under 20°", 0),
    "active_elements_kranion": Quantity("Active, Kranion", 0),
    "inactive_elements_driven": Quantity("Inactive, but driven", 0),
    "clear_rays": Quantity("Clear rays", 0),
    "depth_mm": Quantity("Depth (mm)", 1),
    "element_overlap_percent": Quantity("Element overlap (%)", 1),
    "estimated_target_pressure_pa": _pressure("Target, estimate"),
    "live_target_pressure_pa": _pressure("Target, live"),
    "live_delivered_pressure_pa": _pressure("Delivered, live"),
    "peak_pressure_pa": _pressure("Peak"),
    "target_pressure_pa": _pressure("Target"),
    "focal_shift_mm": Quantity("Focal shift (mm)", 2),
    "own_target_pressure_pa": _pressure("Target itself"),
    "own_target_to_peak_mm": Quantity("Peak to target (mm)", 2),
    "focal_volume_mm3": Quantity("Focal volume (mm³)", 1, relative=True),
    "focal_distance_mm": Quantity("Peak distance (mm)", 2),
    "region_focus_percent": Quantity("Focus in region (%)", 0),
    "region_mean_pressure_pa": _pressure("Mean in region"),
    "delivered_target_pressure_pa": _pressure("Delivered"),
    "delivered_percent": Quantity("Delivered (% of rCT's)", 0),
    "delivered_focal_shift_mm": Quantity("Delivered shift (mm)", 2),
    **{f"target_pressure_by_correction_pa.{kind}": _pressure(name) for kind, name in CORRECTION_NAMES.items()},
    "delivered_target_pressure_by_correction_pa.ray": _pressure("Delivered, rays"),
    "delivered_target_pressure_by_correction_pa.time-reversal": _pressure("Delivered, reversal"),
    "mechanical_index": Quantity("MI, transcranial", 2, relative=True),
    **{f"mechanical_index_by_tissue.{t}": Quantity(f"MI in {t}", 2, relative=True) for t in ("skin", "bone")},
    "isppa_w_cm2": Quantity("ISPPA in tissue (W/cm²)", 2, relative=True),
    "ispta_w_cm2": Quantity("ISPTA in tissue (W/cm²)", 2, relative=True),
    **{f"temperature_rise_c.{tissue}": Quantity(f"Rise in {tissue} (°C)", 2) for tissue in TISSUES},
    **{f"cem43.{tissue}": Quantity(f"CEM43 in {tissue}", 3) for tissue in TISSUES},
}
"""By their keys in a summary, where a dot leads into a dictionary. Tables list them in this order."""
WHEN_STEERED = {
    "estimated_target_pressure_pa": "Steered focus, estimate (kPa)",
    "live_target_pressure_pa": "Steered focus, live (kPa)",
    "target_pressure_pa": "Steered focus (kPa)",
    "focal_shift_mm": "Peak to steered focus (mm)",
}
"""Labels for a focus that is steered off its target."""
OF_ELEMENTS = ("active_elements", "active_elements_kranion", "element_overlap_percent")
"""They count rays, which under a bowl are no elements."""
DEVICE_QUANTITIES = {
    "depth_mm": Quantity("Depth to dial (mm)", 1),
    "target_depth_mm": Quantity("Exit plane to target (mm)", 1),
    "gap_mm": Quantity("Gap, least (mm)", 1),
    "axial_gap_mm": Quantity("Gap on the axis (mm)", 1),
}
WATER_QUANTITIES = {
    "depth_mm": Quantity("Set to (mm)", 1),
    "peak_depth_mm": Quantity("Peak (mm from the exit plane)", 1),
    "centre_depth_mm": Quantity("Middle of the −3 dB span (mm)", 1),
    "length_3db_mm": Quantity("Length, −3 dB (mm)", 1),
    "width_3db_mm": Quantity("Width, −3 dB (mm)", 1),
    "peak_pressure_pa": _pressure("Highest pressure"),
    "isppa_w_cm2": Quantity("ISPPA (W/cm²)", 1),
    "source_pressure_pa": _pressure("Surface"),
    "acoustic_power_w": Quantity("Power (W)", 2),
}
IMAGE_QUANTITIES = {
    "mae_hu": Quantity("Mean absolute difference (HU)", 1),
    "mean_difference_hu": Quantity("Mean difference (HU)", 1),
    "dice": Quantity("Dice", 3),
    "surface_rms_mm": Quantity("Surface RMS (mm)", 2),
}
THRESHOLD = Quantity("Threshold (HU)", 0)


def range_key(key: str) -> str:
    """A range's key has no dot."""
    return key.replace(".", "_")
