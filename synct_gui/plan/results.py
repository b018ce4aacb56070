"""Results, each of which knows all that it was computed from."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from synct_gui.acoustics.simulation import Corrections, Simulation
from synct_gui.acoustics.sources.free_field import FreeField, in_water
from synct_gui.core import transforms
from synct_gui.core.revision import revision
from synct_gui.plan.case import RCT, SCT, Case
from synct_gui.plan.targets import Plan
from synct_gui.rays.metrics import RayMetrics
from synct_gui.thermal.heating import Heating
from synct_gui.thermal.indices import Indices
from synct_gui.transducers.pose import Pose

AS_PLANNED, MAPPING, UNCERTAINTY, POSITION = "as planned", "HU mapping", "sCT uncertainty", "positioning"
_RAY_CODE = (
    *(f"core/{name}*.py" for name in ("hounsfield", "morphology", "sampling", "transforms", "volume")),
    "imaging/masks.py",
    "imaging/ct_faults.py",
    "transducers/*.py",
    "rays/*.py",
)
_WAVE_CODE = (*_RAY_CODE, "options/choices.py", "tissue/*.py", "acoustics/**/*.py", "planner/simulating.py")
_HEAT_CODE = (*_WAVE_CODE, "thermal/*.py", "planner/dosing.py", "planner/ranges.py")


def _placed(case: Case, plan: Plan) -> tuple:
    return case.key, plan.transducer, plan.pose.geometry, sorted(plan.elements_off)


@dataclass(frozen=True, eq=False)
class Result:
    case: Case
    plan: Plan
    notes: list[str]
    """What its reader should know."""
    stored_revision: str | None = field(default=None, kw_only=True)
    """Of the physics that computed it, if it was read from a file."""

    code: ClassVar[tuple[str, ...]]

    @classmethod
    def physics(cls) -> str:
        """The revision of the code that computes this kind of result."""
        return revision(*cls.code)

    @classmethod
    def inputs(cls, case: Case, plan: Plan) -> tuple:
        """All in a case and a plan that this kind of result depends on."""
        raise NotImplementedError

    @property
    def revision(self) -> str:
        return self.stored_revision or self.physics()

    @property
    def is_of_older_physics(self) -> bool:
        return self.revision != self.physics()

    def holds_for(self, case: Case, plan: Plan) -> bool:
        """Whether computing it again would give the same."""
        return not self.is_of_older_physics and self.inputs(self.case, self.plan) == self.inputs(case, plan)


@dataclass(frozen=True, eq=False)
class Contact:
    """Distances are along the axis, from the scalp to the face of the pad. They are negative where that cuts it."""

    gap_mm: float
    """The least."""
    where_mm: np.ndarray
    """On the scalp."""
    axial_gap_mm: float
    entry_mm: np.ndarray
    """Where the axis meets the scalp."""

    @property
    def is_pressed(self) -> bool:
        """By more than the scalp's place is known to."""
        return self.gap_mm < -0.75


@dataclass(frozen=True, eq=False)
class RayResult(Result):
    skulls: dict[str, RayMetrics]
    contact: Contact | None = None
    """A dome has none."""

    code = _RAY_CODE

    @property
    def driven_but_inactive(self) -> np.ndarray:
        """The elements that are on, but have no active ray on the skull that plans."""
        placement = self.plan.placement
        return placement.switched_on & (placement.element_means(self.skulls[self.case.planning_kind].active) == 0)

    @classmethod
    def inputs(cls, case: Case, plan: Plan) -> tuple:
        return *_placed(case, plan), plan.rays


@dataclass(frozen=True, eq=False)
class CorrectionResult(Result):
    skulls: dict[str, Corrections]

    code = _WAVE_CODE

    @property
    def target_pressure_pa(self) -> dict[str, float]:
        """Of each skull, under the plan's correction."""
        return {kind: found.target_pressure_pa[self.plan.drive.correction] for kind, found in self.skulls.items()}

    @cached_property
    def over_water(self) -> dict[str, np.ndarray]:
        """What each element brings to the aim through each skull, over what it would bring in water: complex."""
        water = in_water(self.plan.placement, self.plan.pose.aim_mm)[:, 0]
        return {kind: found.transfers / water for kind, found in self.skulls.items() if found.transfers is not None}

    @property
    def delivered_target_pressure_pa(self) -> float | None:
        """The sCT's drive through the rCT, under the plan's correction."""
        delivered_pa = self.skulls[RCT].under_drives_of(self.skulls[SCT]) if len(self.skulls) == 2 else None
        return delivered_pa[self.plan.drive.correction] if delivered_pa else None

    @classmethod
    def inputs(cls, case: Case, plan: Plan) -> tuple:
        """The chosen correction counts only where it decides the level."""
        drive = plan.drive
        return *_placed(case, plan), plan.solve, drive.level, drive.target_pressure_pa and drive.correction


@dataclass(frozen=True, eq=False)
class FieldResult(Result):
    skulls: dict[str, Simulation]
    """Each is focused with its own phases."""
    delivered: Simulation | None = None
    """The drive that was planned on the sCT, through the rCT. It is the rCT's own where the two drives are alike."""

    code = _WAVE_CODE

    @property
    def as_treated(self) -> dict[str, Simulation]:
        """Both under the one drive that would be used."""
        return self.skulls | ({RCT: self.delivered} if self.delivered else {})

    @property
    def covers_scalp(self) -> bool:
        return all(field.covers_scalp for field in self.skulls.values())

    @property
    def distinct_delivered(self) -> Simulation | None:
        return None if self.delivered is self.skulls.get(RCT) else self.delivered

    def scaled(self, factor: float) -> FieldResult:
        skulls = {kind: field.scaled(factor) for kind, field in self.skulls.items()}
        distinct = self.distinct_delivered
        return replace(
            self, skulls=skulls, delivered=distinct.scaled(factor) if distinct else self.delivered and skulls[RCT]
        )

    @classmethod
    def inputs(cls, case: Case, plan: Plan) -> tuple:
        return *_placed(case, plan), plan.solve, plan.drive.correction, plan.drive.level

    def scales_to(self, case: Case, plan: Plan) -> bool:
        """Whether that plan's field differs from this one at most by a factor."""
        return self.holds_for(case, plan.changed(drive=plan.drive.at_level(*self.plan.drive.level)))


@dataclass(frozen=True, eq=False)
class Dose:
    """The worst over the mappings."""

    indices: Indices
    heating: Heating
    by_mapping: dict[str, dict[str, Any]] = field(default_factory=dict)
    """Each one's own figures."""
    longest_duration_s: float | None = None
    """Under the ITRUSST levels, if that was asked for."""
    duration_is_limited: bool = True
    """Otherwise the longest that was tried stays under them too."""


@dataclass(frozen=True, eq=False)
class Sonication:
    """One of a sequence."""

    fields: FieldResult
    free_field: FreeField
    indices: dict[str, Indices]
    contact: Contact | None


@dataclass(frozen=True)
class Variation:
    """The headline figures of one skull, with one assumption changed."""

    skull: str
    cause: str
    change: str
    figures: dict[str, float]


@dataclass(frozen=True, eq=False)
class DoseResult(Result):
    skulls: dict[str, Dose]
    """Both under the drive that was planned on the sCT, where there is one."""
    fields: FieldResult
    free_field: FreeField
    variations: tuple[Variation, ...] = ()
    position_error_mm: float | None = None
    sequence: tuple[Sonication, ...] = ()
    """If there is one, `skulls` are of it all."""

    code = _HEAT_CODE

    @classmethod
    def inputs(cls, case: Case, plan: Plan) -> tuple:
        return *FieldResult.inputs(case, plan), plan.protocol, len(plan.dose_mappings)


@dataclass(frozen=True, eq=False)
class PlacementResult(Result):
    """Places for the device, the best first. Each array has a row for each."""

    tilt_deg: np.ndarray
    entry_mm: np.ndarray
    """Where the axis meets the scalp."""
    standoff_mm: np.ndarray
    depth_mm: np.ndarray
    """What a ring array is set to. For another device, from its exit plane to the target."""
    score_pa: np.ndarray
    """The mean target pressure over the errors of positioning, on the skull that plans."""
    target_pressure_pa: dict[str, np.ndarray]
    delivered_target_pressure_pa: np.ndarray | None
    source_pressure_pa: float
    kept_out: dict[str, np.ndarray]
    """The axes that were left out, as unit vectors from the target, by the reason."""

    code = (*_WAVE_CODE, "planner/live.py", "planner/placing.py", "placement/*.py")

    @classmethod
    def inputs(cls, case: Case, plan: Plan) -> tuple:
        place = plan.pose.target_mm, plan.pose.roll_deg, plan.keep_out
        return case.key, plan.transducer, place, sorted(plan.elements_off), plan.solve, plan.drive

    def pose(self, index: int = 0) -> Pose:
        device, depth_mm = self.plan.transducer, float(self.depth_mm[index])
        pose = self.plan.pose.changed(
            tilt_deg=tuple(self.tilt_deg[index].tolist()),
            standoff_mm=float(self.standoff_mm[index]),
            steer_mm=(0, 0, 0),
            depth_mm=depth_mm if device.steers_depth else None,
            on_scalp=device.rests_on_scalp,
            focus_on_target=device.rests_on_scalp,
        )
        if device.is_array and not device.is_dome:
            return pose.changed(steer_mm=transforms.as_point((device.exit_plane_mm - depth_mm) * pose.axis + 0))
        return pose


@dataclass(frozen=True)
class Miss:
    """One recorded pose, against the planned one."""

    name: str
    device_miss_mm: float
    """At the middle of the exit plane."""
    angle_deg: float
    target_miss_mm: float
    """At the target's depth. The next two are its parts, across the beam and along it."""
    across_mm: float
    deeper_mm: float
    target_pressure_pa: dict[str, float]
    """At the planned target, in each skull."""


@dataclass(frozen=True, eq=False)
class DeliveryResult(Result):
    target_pressure_pa: dict[str, float]
    """In the planned pose."""
    misses: tuple[Miss, ...]

    code = (*_WAVE_CODE, "planner/live.py", "planner/delivering.py")

    @classmethod
    def inputs(cls, case: Case, plan: Plan) -> tuple:
        return *FieldResult.inputs(case, plan), plan.deliveries


Solved = FieldResult | CorrectionResult | DoseResult
"""Those that take long enough to be worth keeping."""
