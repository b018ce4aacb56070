"""The choices behind a wave simulation."""

from enum import StrEnum
from pathlib import Path

from pydantic import Field

from synct_gui.core.files import Record
from synct_gui.tissue.mapping import Mapping, load_mapping

PPW_RANGE = (3.0, 16.0)


class Correction(StrEnum):
    NONE = "none"
    RAY = "ray"
    TIME_REVERSAL = "time-reversal"


class GridPreset(StrEnum):
    DRAFT = "draft"
    STANDARD = "standard"
    FINE = "fine"

    def ppw(self, wavelength_mm: float) -> float:
        """Points per wavelength in water. A longer wave gets more, because to it the skull's edges are sharper."""
        cell_mm, fewest, most = {"draft": (0.6, 4.0, 5.0), "standard": (0.5, 5.0, 6.5), "fine": (0.375, 6.5, 9.0)}[self]
        return round(min(most, max(fewest, wavelength_mm / cell_mm)), 2)


class SolverName(StrEnum):
    NATIVE = "native"
    KWAVE = "kwave"


class Device(StrEnum):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"


class Extent(StrEnum):
    BEAM = "beam"
    """The beam's path through the head, to well past the focus."""
    HEAD = "head"
    """The whole skull, with the echoes from its far side."""


class KWaveSetup(StrEnum):
    OFF_GRID = "off-grid"
    """Band-limited sources and medium, as the native solver has."""
    PAPER = "paper"
    """Staircased bowls from make_multi_bowl, in a point-sampled medium."""


class SolveSettings(Record):
    """Everything that changes the solved field, for a given pose and drive."""

    grid: GridPreset = GridPreset.STANDARD
    ppw: float | None = Field(default=None, ge=PPW_RANGE[0], le=PPW_RANGE[1])
    """Points per wavelength in water, in place of the preset's."""
    extent: Extent = Extent.BEAM
    mapping: Mapping = Field(default_factory=load_mapping)
    air_as_water: bool = False
    """Flood the sinuses, as the paper does. Otherwise their air reflects all sound."""
    solver: SolverName = SolverName.NATIVE
    device: Device = Device.AUTO
    kwave_setup: KWaveSetup = KWaveSetup.OFF_GRID
    kwave_binary: Path | None = None


class DriveSettings(Record):
    correction: Correction = Correction.NONE
    source_pressure_pa: float = Field(default=60e3, gt=0, le=1e7)
    free_field_peak_pa: float | None = Field(default=None, gt=0, le=1e9)
    """A peak measured in water, which then sets the surface pressure."""
