"""What the user chose: the targets, and how each is to be reached."""

from __future__ import annotations

from functools import cache
from itertools import count
from typing import Any, Self
from uuid import uuid4

import numpy as np
from pydantic import Field, field_validator, model_validator

from synct_gui.acoustics.settings import DriveSettings, SolveSettings
from synct_gui.core import transforms
from synct_gui.core.errors import InputError
from synct_gui.core.files import Record
from synct_gui.plan.region import Region
from synct_gui.rays.settings import RaySettings
from synct_gui.thermal.protocol import Protocol
from synct_gui.tissue.mapping import CAUTIOUS_MAPPING, DEFAULT_MAPPING, Mapping, load_mapping
from synct_gui.transducers.catalogue import load_transducer
from synct_gui.transducers.pose import Placement, Pose
from synct_gui.transducers.transducer import Transducer

MAX_TARGETS, MAX_BALLS, MAX_DELIVERIES = 500, 2000, 2000


@cache
def _cautious_mapping() -> Mapping:
    return load_mapping(CAUTIOUS_MAPPING)


def new_id() -> str:
    return uuid4().hex


class Ball(Record):
    centre_mm: transforms.Point
    radius_mm: float = Field(gt=0, le=100)


class Delivery(Record):
    name: str = Field(max_length=80)
    exit: Pose
    """The device's axes, with the middle of its exit plane in place of a target."""

    def moved(self, new_from_old: np.ndarray) -> Delivery:
        return self.changed(exit=self.exit.moved(new_from_old))


class Plan(Record):
    """One target, and how it is to be reached."""

    id: str = Field(default_factory=new_id, max_length=32)
    """Its results hang on this, so they survive a change of name."""
    name: str = Field(default="Target", min_length=1, max_length=80)
    pose: Pose
    transducer: Transducer = Field(default_factory=load_transducer)
    elements_off: frozenset[int] = frozenset()
    rays: RaySettings = RaySettings()
    drive: DriveSettings = DriveSettings()
    solve: SolveSettings = Field(default_factory=SolveSettings)
    protocol: Protocol = Protocol()
    keep_out: tuple[Ball, ...] = Field(default=(), max_length=MAX_BALLS)
    """What the user has painted for placements to avoid."""
    mapping_is_named: bool = False
    """Whether the paper's was asked for, and is not just the default."""
    region: Region | None = None
    deliveries: tuple[Delivery, ...] = Field(default=(), max_length=MAX_DELIVERIES)
    """Where a navigator recorded the device while this target was sonicated."""

    @property
    def placement(self) -> Placement:
        return Placement(self.transducer, self.pose, self.elements_off)

    @property
    def dose_mappings(self) -> tuple[Mapping, ...]:
        """With none named, a dose is judged on the worse of two."""
        own = self.solve.mapping
        return (own,) if self.mapping_is_named or own.name != DEFAULT_MAPPING else (own, _cautious_mapping())

    def recorded(self) -> dict[str, Any]:
        """Every setting, as JSON."""
        return self.model_dump(mode="json", exclude={"id", "region", "deliveries"}) | {
            "elements_off": sorted(self.elements_off),
            "region_sha256": self.region and self.region.mask.digest,
        }

    def moved(self, new_from_old: np.ndarray) -> Plan:
        keep_out = [
            ball.changed(centre_mm=transforms.as_point(transforms.apply(new_from_old, ball.centre_mm)))
            for ball in self.keep_out
        ]
        return self.changed(
            pose=self.pose.moved(new_from_old),
            keep_out=keep_out,
            region=self.region and self.region.moved(new_from_old),
            deliveries=[delivery.moved(new_from_old) for delivery in self.deliveries],
        )

    def at_another_target(self, name: str, pose: Pose) -> Plan:
        """With this one's device and settings."""
        return self.changed(name=name[:80], pose=pose, region=None, deliveries=())

    def with_transducer(self, transducer: Transducer) -> Plan:
        """Other elements start afresh, all on and unsteered, and on the scalp if the device is made for that."""
        drive, pose = self.drive, self.pose
        if transducer.calibration and drive.level == DriveSettings().level:
            drive = drive.at_level("free_field_isppa_w_cm2", transducer.calibration.isppa_w_cm2)
        if transducer.layout == self.transducer.layout:
            return self.changed(transducer=transducer, drive=drive)
        standoff_mm = 0 if pose.on_scalp else pose.standoff_mm
        follows = transducer.rests_on_scalp and not standoff_mm
        stays_steered = transducer.is_dome and not pose.focus_on_target
        pose = pose.changed(
            standoff_mm=standoff_mm,
            steer_mm=pose.steer_mm if stays_steered else (0, 0, 0),
            depth_mm=None,
            on_scalp=follows,
            focus_on_target=follows,
        )
        return self.changed(transducer=transducer, elements_off=frozenset(), pose=pose, drive=drive)


class PlanSet(Record):
    """Every target of one head."""

    plans: tuple[Plan, ...] = Field(min_length=1, max_length=MAX_TARGETS)
    chosen: int = 0

    @field_validator("plans")
    @classmethod
    def _a_copy_is_another_target(cls, plans: tuple[Plan, ...]) -> tuple[Plan, ...]:
        by_id: dict[str, Plan] = {}
        for plan in plans:
            own = plan.changed(id=new_id()) if plan.id in by_id else plan
            by_id[own.id] = own
        return tuple(by_id.values())

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not 0 <= self.chosen < len(self.plans):
            raise ValueError("the chosen target does not exist")
        if len({plan.name.casefold() for plan in self.plans}) < len(self.plans):
            raise ValueError("two targets have the same name")
        return self

    @property
    def current(self) -> Plan:
        return self.plans[self.chosen]

    def with_current(self, plan: Plan) -> PlanSet:
        return self.changed(plans=(*self.plans[: self.chosen], plan, *self.plans[self.chosen + 1 :]))

    def with_changed(self, plan: Plan) -> PlanSet:
        return self.changed(plans=tuple(plan if each.id == plan.id else each for each in self.plans))

    def added(self, *plans: Plan) -> PlanSet:
        """The first of them becomes the chosen one."""
        new = (plan.changed(id=new_id()) for plan in plans)
        return self.changed(plans=with_distinct_names((*self.plans, *new)), chosen=len(self.plans))

    def without_current(self) -> PlanSet:
        return self.changed(
            plans=self.plans[: self.chosen] + self.plans[self.chosen + 1 :], chosen=max(0, self.chosen - 1)
        )

    def choosing(self, name: str) -> PlanSet:
        names = [plan.name.casefold() for plan in self.plans]
        if name.casefold() not in names:
            raise InputError(
                f"There is no target called {name}. There are: {', '.join(plan.name for plan in self.plans)}."
            )
        return self.changed(chosen=names.index(name.casefold()))

    def moved(self, new_from_old: np.ndarray) -> PlanSet:
        return self.changed(plans=tuple(plan.moved(new_from_old) for plan in self.plans))


def with_distinct_names(plans: tuple[Plan, ...]) -> tuple[Plan, ...]:
    named: dict[str, Plan] = {}
    for plan in plans:
        names = (plan.name if copy == 1 else f"{plan.name[:74]} {copy}" for copy in count(1))
        name = next(name for name in names if name.casefold() not in named)
        named[name.casefold()] = plan.changed(name=name)
    return tuple(named.values())
