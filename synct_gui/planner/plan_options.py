"""Flat options, as a command or a script gives them, and what they change in a plan."""

from typing import Any

import numpy as np

from synct_gui.acoustics.sources.abilities import require_frequency, require_possible
from synct_gui.acoustics.sources.ring_depths import drive_for_depth
from synct_gui.core.errors import InputError
from synct_gui.core.progress import SILENT, Progress
from synct_gui.options.choices import SolverName
from synct_gui.options.declaring import Options
from synct_gui.options.groups import LevelOptions, PlanOptions, ProtocolOptions, SolveOptions
from synct_gui.placement.constraints import require_in_head
from synct_gui.placement.search import best_pose
from synct_gui.placement.seating import seated
from synct_gui.plan.case import Case
from synct_gui.plan.targets import Plan
from synct_gui.planner.measuring import measure
from synct_gui.tissue.mapping import load_mapping
from synct_gui.transducers.catalogue import load_transducer
from synct_gui.transducers.pose import Pose

_POSE_FIELDS = {"target": "target_mm", "tilt": "tilt_deg", "steer": "steer_mm"} | {
    name: name for name in ("standoff_mm", "depth_mm")
}
_INACTIVE = "inactive"


def parse_elements(text: str) -> frozenset[int]:
    """Numbers from 0 and ranges, such as 0-9,42."""
    try:
        ranges = [[int(end) for end in part.split("-")] for part in text.replace(",", " ").split()]
        if any(len(ends) > 2 or not ends[0] <= ends[-1] < 100_000 for ends in ranges):
            raise ValueError
    except ValueError:
        raise InputError(f"{text}: elements are given as numbers and ranges, such as 0-9,42.") from None
    return frozenset(index for ends in ranges for index in range(ends[0], ends[-1] + 1))


def describe_elements(elements: np.ndarray) -> str:
    """The inverse of `parse_elements`."""
    numbers = np.unique(elements)
    runs = np.split(numbers, np.flatnonzero(np.diff(numbers) > 1) + 1)
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def _of(options: Options, *names: str) -> dict[str, Any]:
    return {name: value for name, value in options.given().items() if name in names}


def _wants_inactive_off(options: PlanOptions) -> bool:
    return (options.elements_off or "").strip().casefold() == _INACTIVE


def _no_longer_following(options: PlanOptions, is_new_device: bool) -> dict[str, Any]:
    """What is given outright no longer follows the scalp or the target."""
    pose: dict[str, Any] = {}
    if options.standoff_mm is not None:
        pose["on_scalp"] = False
    if options.steer is not None:
        pose |= {"focus_on_target": False, "depth_mm": None}
    if options.depth_mm is not None:
        pose |= {"focus_on_target": False, "steer_mm": (0, 0, 0)}
    if is_new_device and (options.standoff_mm is not None or options.steer is not None):  # as a bare bowl is placed
        pose |= {"on_scalp": False, "focus_on_target": False}
    return pose


def applied(options: PlanOptions, plan: Plan | None = None) -> Plan:
    """All but the entry, the best tilt and inactive elements, which depend on where the target turns out to be."""
    if (options.tilt is not None) + options.best_tilt + (options.entry is not None) > 1:
        raise InputError("Give only one of --tilt, --best-tilt and --entry.")
    if len(levels := options.given(LevelOptions)) > 1:
        raise InputError(f"Set the drive in only one way, not by {' and '.join(levels)}.")
    plan = plan or Plan(pose=Pose(target_mm=(0, 0, 0)))
    layout = plan.transducer.layout
    if options.transducer:
        plan = plan.with_transducer(load_transducer(options.transducer, options.frequency_khz))
    is_new_device = plan.transducer.layout != layout
    solve = ({"ppw": None} if options.grid else {}) | options.given(SolveOptions)
    if options.mapping:
        solve["mapping"] = load_mapping(options.mapping)
    drive = plan.drive.changed(**_of(options, "correction"))
    pose = {_POSE_FIELDS[name]: value for name, value in _of(options, *_POSE_FIELDS).items()}
    pose = _no_longer_following(options, is_new_device) | pose
    listed = None if _wants_inactive_off(options) else options.elements_off
    plan = plan.changed(
        pose=plan.pose.changed(**pose),
        transducer=plan.transducer.changed(**_of(options, "frequency_khz", "pad_mm")),
        elements_off=plan.elements_off if listed is None else parse_elements(listed),
        rays=plan.rays.changed(**_of(options, "active_rule")),
        solve=plan.solve.changed(**solve),
        mapping_is_named=plan.mapping_is_named or bool(options.mapping),
        drive=drive.at_level(*levels.popitem()) if levels else drive,
        protocol=plan.protocol.retimed(**options.given(ProtocolOptions)),
    )
    if options.kwave_setup and plan.solve.solver is not SolverName.KWAVE:
        raise InputError("--kwave-setup applies only with --solver kwave.")
    require_frequency(plan.transducer)
    if (depth_mm := plan.placement.pose.depth_mm) is not None and not plan.pose.focus_on_target:
        drive_for_depth(plan.transducer, depth_mm)
    return plan


def aimed(options: PlanOptions, case: Case, plan: Plan, progress: Progress = SILENT) -> Plan:
    """With every option, on this case."""
    before, plan = plan.placement, applied(options, plan)
    require_in_head(case, plan.pose.target_mm)
    if options.entry:
        plan = plan.changed(pose=plan.pose.through(options.entry))
    if options.best_tilt:
        plan = plan.changed(pose=best_pose(case, plan, progress.part(0, 1, "Finding the best pose")).best)
    if options.steer is not None:  # it is along the world's axes, whatever tilt was found
        plan = plan.changed(pose=plan.pose.changed(steer_mm=options.steer))
    plan = seated(case, plan)
    if plan.placement != before:  # an old plan that holds what no device can do still opens
        require_possible(plan.placement)
    return with_inactive_off(case, plan) if _wants_inactive_off(options) else plan


def with_inactive_off(case: Case, plan: Plan) -> Plan:
    """In this pose, on the skull that plans. Those that are off stay off."""
    inactive = np.flatnonzero(measure(case, plan).driven_but_inactive)
    if len(inactive) == plan.placement.switched_on.sum():
        raise InputError("No element is active in this pose, so none would be left on.")
    return plan.changed(elements_off=plan.elements_off | set(inactive.tolist()))
