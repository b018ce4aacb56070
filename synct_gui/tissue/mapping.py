"""Acoustic properties of tissue, and mappings from HU to those of bone. Mappings are data files."""

from __future__ import annotations

from pathlib import Path
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, NonNegativeFloat, model_validator

from synct_gui.core.files import Record, load_record
from synct_gui.core.hounsfield import BONE_HU, HU_RANGE

DEFAULT_MAPPING, CAUTIOUS_MAPPING = "paper", "k-plan"
NEPER_PER_M_PER_DB_PER_CM = 100 * np.log(10) / 20
SPEED_RANGE_M_S = (1000.0, 5000.0)
DENSITY_RANGE_KG_M3 = (800.0, 3500.0)
MAX_ATTENUATION_DB_CM_MHZ = 150.0


class Material(Record):
    speed_m_s: float = Field(ge=SPEED_RANGE_M_S[0], le=SPEED_RANGE_M_S[1])
    density_kg_m3: float = Field(ge=DENSITY_RANGE_KG_M3[0], le=DENSITY_RANGE_KG_M3[1])
    attenuation_db_cm_mhz: NonNegativeFloat = 0.0

    def wavenumber_per_mm(self, frequency_hz: float) -> complex:
        return complex(wavenumber_per_mm(self.speed_m_s, self.attenuation_db_cm_mhz, frequency_hz))

    def intensity_w_cm2(self, amplitude_pa: float) -> float:
        """Of a plane wave."""
        return 1e-4 * amplitude_pa**2 / (2 * self.density_kg_m3 * self.speed_m_s)

    def wavelength_mm(self, frequency_hz: float) -> float:
        return 1e3 * self.speed_m_s / frequency_hz


WATER = Material(speed_m_s=1500, density_kg_m3=1000)
# As in the ITRUSST benchmarks (Aubry et al. 2022).
BRAIN = Material(speed_m_s=1560, density_kg_m3=1040, attenuation_db_cm_mhz=0.6)
SKIN = Material(speed_m_s=1610, density_kg_m3=1090, attenuation_db_cm_mhz=0.4)


def wavenumber_per_mm(speed_m_s: ArrayLike, attenuation_db_cm_mhz: ArrayLike, frequency_hz: float) -> np.ndarray:
    """k = ω/c − iα, with absorption linear in frequency."""
    attenuation_np_m = np.multiply(attenuation_db_cm_mhz, NEPER_PER_M_PER_DB_PER_CM * frequency_hz / 1e6)
    return 1e-3 * (2 * np.pi * frequency_hz / np.asarray(speed_m_s) - 1j * attenuation_np_m)


class Curve(Record):
    """A property as a function of one variable: straight lines through `points`, or a sum of power `terms`."""

    of: Literal["hu", "porosity", "density"] = "hu"
    points: tuple[tuple[float, float], ...] = ()
    terms: tuple[tuple[float, float], ...] = ()
    """Pairs of coefficient and exponent."""
    reciprocal: bool = False
    scale: float = 1.0

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if bool(self.points) == bool(self.terms):
            raise ValueError("give either points or terms")
        if len({x for x, _ in self.points}) < len(self.points):
            raise ValueError("two points have the same first value")
        return self

    def __call__(self, variables: dict[str, np.ndarray]) -> np.ndarray:
        x = variables[self.of]
        with np.errstate(all="ignore"):  # the mapping's range check names what comes of these
            if self.points:
                value = np.interp(x, *np.transpose(sorted(self.points)))
            else:
                value = np.sum([coefficient * x**exponent for coefficient, exponent in self.terms], axis=0)
            return self.scale * (1 / value if self.reciprocal else value)


class Mapping(Record):
    name: str = Field(min_length=1, max_length=80)
    source: str = ""
    citation: str = ""
    """Short, for a methods paragraph."""
    bone_from_hu: float = Field(default=BONE_HU, ge=100, le=1000)
    max_hu: float = Field(default=2000.0, gt=1000, le=HU_RANGE[1])
    """Higher values, metal among them, count as this. Porosity is 1 − HU / max_hu."""
    density_kg_m3: Curve
    speed_m_s: Curve
    attenuation_db_cm_mhz: Curve
    brain: Material = BRAIN
    scalp: Material | None = SKIN
    """None makes it water, as the paper does."""

    @model_validator(mode="after")
    def _physical(self) -> Self:
        if self.density_kg_m3.of == "density":
            raise ValueError("density cannot be a function of itself")
        limits = {
            "speed_m_s": SPEED_RANGE_M_S,
            "density_kg_m3": DENSITY_RANGE_KG_M3,
            "attenuation_db_cm_mhz": (0.0, MAX_ATTENUATION_DB_CM_MHZ),
        }
        hu = np.arange(self.max_hu + 1)
        for (name, (low, high)), values in zip(limits.items(), self.bone(hu), strict=True):
            if (wrong := ~((values >= low) & (values <= high))).any():
                raise ValueError(
                    f"{name} is {values[wrong][0]:.4g} at {hu[wrong][0]:g} HU, outside {low:g} to {high:g}; check "
                    "its unit"
                )
        return self

    def bone(self, hu: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Speed, density and attenuation."""
        capped = np.clip(np.asarray(hu, float), 0, self.max_hu)
        variables = {"hu": capped, "porosity": 1 - capped / self.max_hu}
        variables["density"] = self.density_kg_m3(variables)
        return self.speed_m_s(variables), variables["density"], self.attenuation_db_cm_mhz(variables)


def load_mapping(name_or_path: str | Path = DEFAULT_MAPPING) -> Mapping:
    return load_record(Mapping, "mappings", name_or_path)
