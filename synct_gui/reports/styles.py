"""How each metric is named, scaled and coloured, in the window and in exported figures alike."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import ListedColormap, to_rgba_array

from synct_gui.comparison.results import Agreement, phase_errors_rad
from synct_gui.options.choices import Correction
from synct_gui.plan.case import RCT, SCT
from synct_gui.plan.results import CorrectionResult, DoseResult, RayResult
from synct_gui.rays.metrics import RayMetrics
from synct_gui.transducers.transducer import Transducer

# From Okabe and Ito's palette, which readers with any colour blindness can tell apart.
GREY, BLUE, ORANGE, PINK, GREEN = "#8a9099", "#56b4e9", "#e69f00", "#cc79a7", "#009e73"
AGREEMENT_STYLES = {
    Agreement.BOTH: ("both", BLUE),
    Agreement.NEITHER: ("neither", GREY),
    Agreement.RCT_ONLY: ("rCT only", ORANGE),
    Agreement.SCT_ONLY: ("sCT only", PINK),
}
LESION = METAL = RED = "#e5484d"
DEVICE, PAD, REGION, SCALP = "#f0e442", BLUE, "#5fe3c0", "#d9b38c"
SKULL_COLOURS = {RCT: ORANGE, SCT: PINK}
PRESSURE_COLOURS, DIFFERENCE_COLOURS = "synct_pressure", "RdBu_r"
# More colours at the low end, or the beam would be invisible beside its focus.
colormaps.register(ListedColormap(colormaps["inferno"](np.linspace(0, 1, 256) ** 0.62), PRESSURE_COLOURS))
DISTANCE_COLOURS, DISTANCE_LIMITS_MM = "YlOrBr", (0.0, 4.0)
HEAT_COLOURS, SCORE_COLOURS = "inferno", "viridis"
KEPT_OUT_COLOURS = {
    "painted": PINK,
    "metal": METAL,
    "eyes": "#a9745b",
    "ears": "#d9b38c",
    "sinuses": "#9aa0a8",
    "face or neck": "#c9ccd1",
    "cuts the head": "#6b7078",
}
PHASE_ERROR_COLOURS, PHASE_LIMITS_RAD = "twilight_shifted", (-np.pi, np.pi)
TISSUE_COLOURS = {
    "skin": PINK,
    "bone": ORANGE,
    "brain": BLUE,
    "muscle": BLUE,
    "fat": "#c9b400",
    "marrow": "#8c6d5a",
    "target": GREEN,
}
_OFF_OPACITY = 0.2
CT_WINDOW_HU, BODY_WINDOW_HU = (-300.0, 2000.0), (-200.0, 900.0)


@dataclass(frozen=True)
class MetricStyle:
    label: str
    values: Callable[[RayMetrics], np.ndarray]
    limits: tuple[float, float] = (0, 1)
    colormap: str = "viridis"
    categories: tuple[tuple[str, str], tuple[str, str]] | None = None
    """The name and colour of false and of true, for a metric that is one or the other."""
    dims_inactive: bool = True

    def colours(self, metrics: RayMetrics) -> np.ndarray:
        """RGBA from 0 to 1. What is inactive or was not measured is grey."""
        values = self.values(metrics)
        if self.categories:
            return to_rgba_array([colour for _, colour in self.categories])[values.astype(int)]
        return scale_colours(
            np.where(metrics.active | (not self.dims_inactive), values, np.nan), self.colormap, self.limits
        )


def scale_colours(values: np.ndarray, colormap: str, limits: tuple[float, float]) -> np.ndarray:
    low, high = limits
    colours = colormaps[colormap]((np.nan_to_num(values) - low) / (high - low))
    return np.where(np.isfinite(values)[:, None], colours, to_rgba_array(GREY))


METRIC_STYLES = {
    "sdr": MetricStyle("SDR", lambda m: m.sdr, (0.2, 1.0)),
    "thickness": MetricStyle("Thickness (mm)", lambda m: m.thickness_mm, (2, 12), "plasma"),
    "incidence": MetricStyle("Incidence (°)", lambda m: m.incidence_deg, (0, 35), "viridis_r", dims_inactive=False),
    "active": MetricStyle("Active", lambda m: m.active, categories=(("inactive", GREY), ("active", BLUE))),
    "phase": MetricStyle("Kranion's phase (rad)", lambda m: m.kranion_phase_rad, (-np.pi, np.pi), "twilight"),
    "uncertainty": MetricStyle(
        "sCT uncertainty (HU·mm)", lambda m: m.uncertainty_hu_mm, (0, 10_000), "magma", dims_inactive=False
    ),
    "air": MetricStyle("Crosses air", lambda m: m.crosses_air, categories=(("clear", GREY), ("crosses air", ORANGE))),
    "metal": MetricStyle(
        "Crosses metal", lambda m: m.crosses_metal, categories=(("clear", GREY), ("crosses metal", METAL))
    ),
}


@dataclass(frozen=True)
class WaveStyle:
    """Of a figure that each element gets from the full wave."""

    label: str
    values: Callable[[CorrectionResult, str], np.ndarray]
    limits: tuple[float, float]
    colormap: str


def _phase_error_rad(result: CorrectionResult, kind: str) -> np.ndarray:
    """How far from the others each element's sound arrives in this skull, with the phases of the skull that plans."""
    drive = result.skulls[result.case.planning_kind].drive_pa[result.plan.drive.correction]
    return phase_errors_rad(result.skulls[kind].drive_pa[Correction.TIME_REVERSAL], drive)


WAVE_STYLES = {
    "amplitude": WaveStyle("Wave (% of water)", lambda r, kind: 100 * np.abs(r.over_water[kind]), (0, 80), "magma"),
    "arrival": WaveStyle(
        "Wave's phase (rad)", lambda r, kind: np.angle(r.over_water[kind]), PHASE_LIMITS_RAD, "twilight"
    ),
    "phase-error": WaveStyle("Phase error (rad)", _phase_error_rad, PHASE_LIMITS_RAD, PHASE_ERROR_COLOURS),
}


def dose_limits(result: DoseResult) -> tuple[float, float]:
    """For a logarithmic scale, which starts above what a body at rest collects."""
    protocol, highest = result.plan.protocol, max(max(dose.heating.cem43.values()) for dose in result.skulls.values())
    low = max(1.01 * protocol.total_s / 60 * 0.25 ** (43 - protocol.baseline_c), highest / 1e5)
    return low, max(highest, 1.1 * low)


def highest_rise_c(result: DoseResult) -> float:
    return max(1e-9, *(max(dose.heating.temperature_rise_c.values()) for dose in result.skulls.values()))


def agreement_colours(classes: np.ndarray) -> np.ndarray:
    return to_rgba_array([AGREEMENT_STYLES[kind][1] for kind in Agreement])[classes]


def map_layout(transducer: Transducer) -> tuple[np.ndarray, float]:
    """Each ray's place in the unit disc, and a dot's radius. The projection keeps areas, seen from behind the apex."""
    origins = transducer.rays.origin_mm
    across = origins[:, :2]
    if not transducer.is_flat:
        distance = np.linalg.norm(origins, axis=1, keepdims=True)
        across = across / np.sqrt(distance * (distance + origins[:, 2:]))
    radius = min(0.2, 0.8 / np.sqrt(len(origins)))
    return across * (1 - radius) / max(np.linalg.norm(across, axis=1).max(), 1e-9), radius


def ray_colours(rays: RayResult, kind: str, metric: str, live: CorrectionResult | None = None) -> np.ndarray:
    """A figure of the wave is grey until `live` has it."""
    if metric in METRIC_STYLES:
        return faded(rays, METRIC_STYLES[metric].colours(rays.skulls[kind]))
    style, element = WAVE_STYLES[metric], rays.plan.transducer.rays.element
    values = style.values(live, kind)[element] if live else np.full(len(element), np.nan)
    return faded(rays, scale_colours(values, style.colormap, style.limits))


def faded(rays: RayResult, colours: np.ndarray) -> np.ndarray:
    """Where an element is switched off."""
    placement = rays.plan.placement
    colours[~placement.switched_on[placement.rays.element], 3] = _OFF_OPACITY
    return colours
