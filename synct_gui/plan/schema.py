"""What plan.json holds. A change to it, or to a record within it, needs a new format and a migration."""

from typing import Any, Literal

from pydantic import ConfigDict, Field

from synct_gui import __version__
from synct_gui.acoustics.focus import Focus
from synct_gui.acoustics.settings import DriveSettings, SolveSettings
from synct_gui.core.files import Record
from synct_gui.core.transforms import Point
from synct_gui.options.choices import Correction
from synct_gui.plan.library import ImageMark
from synct_gui.plan.region import Region
from synct_gui.plan.results import Variation
from synct_gui.plan.targets import Ball, Delivery, Plan, PlanSet
from synct_gui.rays.settings import RaySettings
from synct_gui.thermal.indices import Indices
from synct_gui.thermal.protocol import Protocol
from synct_gui.transducers.pose import Pose
from synct_gui.transducers.transducer import Transducer

FORMAT_VERSION = 3


class StoredTarget(Record):
    id: str
    name: str
    pose: Pose
    transducer: Transducer
    elements_off: tuple[int, ...]
    rays: RaySettings
    drive: DriveSettings
    solve: SolveSettings
    protocol: Protocol
    keep_out: tuple[Ball, ...] = ()
    mapping_is_named: bool = False
    region: Region | None = None
    deliveries: tuple[Delivery, ...] = ()

    @classmethod
    def of(cls, plan: Plan) -> "StoredTarget":
        return cls.checked(**dict(plan) | {"elements_off": sorted(plan.elements_off)})

    def restored(self) -> Plan:
        return Plan.checked(**dict(self))


class StoredTargets(Record):
    """All that an edit changes, which the window saves by itself after each."""

    format_version: int = FORMAT_VERSION
    targets: tuple[StoredTarget, ...]
    chosen: int

    @classmethod
    def of(cls, plans: PlanSet, **others: Any) -> Any:
        return cls(targets=tuple(map(StoredTarget.of, plans.plans)), chosen=plans.chosen, **others)

    def restored(self) -> PlanSet:
        return PlanSet.checked(plans=tuple(target.restored() for target in self.targets), chosen=self.chosen)


class _Figures(Record):
    """A figure that overflowed must not stop a plan from being saved."""

    model_config = ConfigDict(allow_inf_nan=True, ser_json_inf_nan="constants")


class StoredField(_Figures):
    focus: Focus
    source_pressure_pa: float
    water_target_pressure_pa: float
    periods: int
    solver: str
    covers_scalp: bool = False


class StoredHeating(_Figures):
    curves: tuple[str, ...]
    temperature_rise_c: dict[str, float]
    peak_temperature_c: dict[str, float]
    cem43: dict[str, float]
    hottest_mm: dict[str, Point]


class StoredSkull(_Figures):
    field: StoredField | None = None
    target_pressure_pa: dict[Correction, float] | None = None
    indices: Indices | None = None
    heating: StoredHeating | None = None
    by_mapping: dict[str, dict[str, Any]] = Field(default_factory=dict)
    longest_duration_s: float | None = None
    duration_is_limited: bool = True


class StoredDose(_Figures):
    fields: int
    """Which of the results it was computed from."""
    peak_gain: float
    peak_mm: Point
    from_apex_mm: float
    widths_3db_mm: Point
    widths_6db_mm: Point
    variations: tuple[Variation, ...]
    position_error_mm: float | None


class StoredResult(_Figures):
    target: StoredTarget
    """As it was when this was computed."""
    revision: str
    notes: list[str]
    skulls: dict[str, StoredSkull]
    delivered: StoredSkull | Literal["as the rCT's"] | None = None
    dose: StoredDose | None = None


class StoredSct(Record):
    stored_axes: tuple[str, ...]
    notes: dict[str, Any]


class Manifest(StoredTargets):
    synct_version: str = __version__
    images: dict[str, ImageMark]
    sct: StoredSct | None
    is_head: bool
    world_from_mr: tuple[tuple[float, float, float, float], ...]
    results: list[StoredResult]
