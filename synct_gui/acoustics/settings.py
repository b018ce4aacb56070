"""The choices behind a wave simulation."""

from dataclasses import fields
from typing import Self

from pydantic import Field, model_validator

from synct_gui.options.choices import Correction, Extent, GridPreset, KWaveSetup, SolverName
from synct_gui.options.groups import LevelOptions
from synct_gui.options.settings import Settings, usual
from synct_gui.tissue.mapping import Mapping, load_mapping

DRIVE_LEVELS = tuple(level.name for level in fields(LevelOptions))


class SolveSettings(Settings):
    """Everything that changes the solved field, for a given pose and drive."""

    grid: GridPreset = usual("grid")
    ppw: float | None = None
    extent: Extent = usual("extent")
    mapping: Mapping = Field(default_factory=lambda: load_mapping(usual("mapping")))
    air_as_water: bool = usual("air_as_water")
    solver: SolverName = usual("solver")
    kwave_setup: KWaveSetup = usual("kwave_setup")

    @property
    def method(self) -> str:
        """For a report's methods."""
        solver = "k-Wave" if self.solver is SolverName.KWAVE else "finite differences in time"
        region = "the whole head" if self.extent is Extent.HEAD else "the beam's path"
        return (
            f"The steady field was solved by {solver} over {region}, with the {self.mapping.name} mapping from HU. "
            f"{self.treatment_of_air}"
        )

    @property
    def treatment_of_air(self) -> str:
        flooded = self.air_as_water or self.solver is SolverName.KWAVE
        return "Enclosed air is simulated as water." if flooded else "Enclosed air reflects all sound."


NO_SHEAR = "Shear waves are not modelled. Where the beam meets bone obliquely, they add heat that is missing here."
MODEL_LIMITS = "The model is linear, has no shear waves and has not been compared with a hydrophone."


class DriveSettings(Settings):
    """At most one level besides the surface pressure is set, and it then decides that. All are during a pulse."""

    correction: Correction = usual("correction")
    source_pressure_pa: float = usual("source_pressure_pa")
    free_field_peak_pa: float | None = None
    free_field_isppa_w_cm2: float | None = None
    acoustic_power_w: float | None = None
    target_pressure_pa: float | None = None
    """On the skull that plans the treatment. The other gets the same drive."""

    @model_validator(mode="after")
    def _one_level(self) -> Self:
        if sum(getattr(self, name) is not None for name in DRIVE_LEVELS[1:]) > 1:
            raise ValueError("the drive can be set in only one way")
        return self

    @property
    def level(self) -> tuple[str, float]:
        """The name and value of the one that decides."""
        name = next(name for name in reversed(DRIVE_LEVELS) if getattr(self, name) is not None)
        return name, getattr(self, name)

    def at_level(self, name: str, value: float) -> Self:
        return self.changed(**dict.fromkeys(DRIVE_LEVELS[1:]) | {name: value})
