"""Thermal properties of tissue. They are a data file, which names its sources."""

from functools import cache

from pydantic import NonNegativeFloat, PositiveFloat

from synct_gui.core.files import Record, load_record

TISSUES = ("skin", "bone", "brain", "fat", "muscle", "marrow")
"""Of heads and of other parts, in the order of their labels."""


class ThermalTissue(Record):
    density_kg_m3: PositiveFloat
    specific_heat_j_kg_k: PositiveFloat
    conductivity_w_m_k: NonNegativeFloat
    perfusion_ml_min_kg: NonNegativeFloat


class ThermalProperties(Record):
    source: str
    water: ThermalTissue
    skin: ThermalTissue
    bone: ThermalTissue
    brain: ThermalTissue
    fat: ThermalTissue
    muscle: ThermalTissue
    marrow: ThermalTissue
    blood_density_kg_m3: PositiveFloat
    blood_specific_heat_j_kg_k: PositiveFloat

    def perfusion_w_m3_k(self, tissue: ThermalTissue) -> float:
        per_second = tissue.perfusion_ml_min_kg * 1e-6 / 60 * tissue.density_kg_m3
        return per_second * self.blood_density_kg_m3 * self.blood_specific_heat_j_kg_k


@cache
def thermal_properties() -> ThermalProperties:
    return load_record(ThermalProperties, "thermal", "tissues")
