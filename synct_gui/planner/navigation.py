"""Poses to and from a navigator's file: the frame that it uses, the point that it means, and the device's side."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from synct_gui.acoustics.sources.abilities import reach_mm, require_possible
from synct_gui.core import transforms
from synct_gui.core.errors import InputError, naming
from synct_gui.core.sampling import mask_at
from synct_gui.io.navigators.trajectory import OTHER_SIDE, Origin, Trajectory, aimed
from synct_gui.io.scan import Scan
from synct_gui.io.trajectories import read_trajectories, required_format, write_trajectories
from synct_gui.options.groups import DeviceSide, Frame
from synct_gui.placement.seating import last_in, seated
from synct_gui.plan.case import Case
from synct_gui.plan.targets import Delivery, Plan, with_distinct_names
from synct_gui.transducers.pose import Pose

_MUCH_NEARER = 0.75
_ON_SCALP_MM = 30.0
_SAME_MM = 0.01


class NeedsSide(InputError):
    pass


def frames_differ(case: Case) -> bool:
    return not np.allclose(case.world_from_mr, np.eye(4), atol=1e-6)


def _image(case: Case, frame: Frame | None, path: Path) -> tuple[Scan, np.ndarray]:
    """A navigator usually holds the MR while the plan is on the CT, so where they differ there is no safe default."""
    if frame is None and frames_differ(case):
        raise InputError(
            f"{path}: the MR was registered to the CT, so say whose coordinates this file uses: --frame ct or "
            "--frame mr."
        )
    if frame == "ct":
        return case.reference.scan if "rct" in case.skulls else case.mr or case.reference.scan, np.eye(4)
    return case.mr or case.skulls[case.planning_kind].scan, case.world_from_mr


def _scan_from_space(scan: Scan, space: str) -> np.ndarray:
    """A NIfTI file has two transforms, and Brainsight names the one that it used; before version 14, by its code."""
    wanted = space.casefold()
    named = [
        matrix
        for name, matrix in scan.spaces.items()
        if name[:2].casefold() == wanted[:2] or name[2:].casefold() == wanted
    ]
    possible = named or list(scan.spaces.values())
    if space and any(not np.allclose(matrix, possible[0], atol=_SAME_MM) for matrix in possible):
        raise InputError(
            f"it is in NIfTI:{space}, which does not say whether that is the image's qform or its sform, and those "
            "differ. Export it again from Brainsight 2.5.3 or later."
        )
    return possible[0] if space and possible else np.eye(4)


def _in_world(case: Case, path: Path, frame: Frame | None, found: list[Trajectory]) -> list[Trajectory]:
    scan, world_from_scan = _image(case, frame, path)
    with naming(path):
        world_from_file = world_from_scan @ _scan_from_space(scan, found[0].space)
    return [
        replace(
            each,
            world_from_target=world_from_file @ each.world_from_target,
            other_end_mm=None if each.other_end_mm is None else transforms.apply(world_from_file, each.other_end_mm),
        )
        for each in found
    ]


def _scalp_mm(case: Case, matrix: np.ndarray) -> float:
    """From a pose's origin outwards; NaN if that meets no head."""
    return float(last_in(case.reference.anatomy.head, matrix[:3, 3], matrix[:3, 2]))


def _facing_right_way(case: Case, trajectory: Trajectory, side: DeviceSide | None) -> np.ndarray:
    matrix = trajectory.world_from_target
    if (other_mm := trajectory.other_end_mm) is not None:
        anatomy, ends_mm = case.reference.anatomy, np.array([matrix[:3, 3], other_mm])
        outerness = np.linalg.norm(ends_mm - anatomy.cavity_centre_mm, axis=1) - 1e3 * mask_at(anatomy.cavity, ends_mm)
        return aimed(*ends_mm[outerness.argsort()])
    if not trajectory.stored_side or side == trajectory.stored_side:
        return matrix
    if side:
        return matrix @ OTHER_SIDE
    assumed_mm, other_side_mm = _scalp_mm(case, matrix), _scalp_mm(case, matrix @ OTHER_SIDE)
    if other_side_mm < _MUCH_NEARER * assumed_mm:
        raise NeedsSide(
            f"its ending puts the device on {trajectory.stored_side}, {assumed_mm:.0f} mm from the target, but on the "
            f"other side the scalp is only {other_side_mm:.0f} mm away. Say which is meant: --device-side plus-z or "
            "minus-z."
        )
    return matrix


def _settings_of(plan: Plan, file_from_world: np.ndarray) -> dict[str, float]:
    pose = plan.pose
    steer_mm = zip(("steer_x_mm", "steer_y_mm", "steer_z_mm"), pose.steer_in_device_mm.round(9).tolist(), strict=True)
    optional = {
        "depth_mm": pose.depth_mm,
        "pad_mm": plan.transducer.pad_mm,
        "roll_deg": pose.moved(file_from_world).roll_deg,
        **dict(steer_mm),
    }
    always = {"focal_length_mm": plan.transducer.focal_length_mm, "standoff_mm": pose.standoff_mm}
    return always | {name: value for name, value in optional.items() if value}


def _as_exported(case: Case, plan: Plan, settings: dict[str, float], world_from_file: np.ndarray) -> Plan:
    """It goes on following the scalp only if that leaves it where it was."""
    in_file = plan.pose.moved(np.linalg.inv(world_from_file)).changed(roll_deg=settings.get("roll_deg", 0))
    pose = in_file.moved(world_from_file)
    pose = pose.changed(
        standoff_mm=settings.get("standoff_mm", 0),
        depth_mm=settings.get("depth_mm"),
        steer_mm=transforms.as_point(pose.rotation @ [settings.get(f"steer_{axis}_mm", 0) for axis in "xyz"]),
    )
    following = plan.changed(pose=pose, transducer=plan.transducer.changed(pad_mm=settings.get("pad_mm", 0)))
    fixed = following.changed(pose=pose.changed(on_scalp=False, focus_on_target=False))
    now, was = seated(case, following).placement, fixed.placement
    return following if np.allclose((now.exit_mm, now.focus_mm), (was.exit_mm, was.focus_mm), atol=_SAME_MM) else fixed


def _at_device(plan: Plan, exit_matrix: np.ndarray) -> Plan:
    """A file that says where the device is leaves its depth open: it is the one that is set, or its natural focus."""
    device = plan.transducer
    is_set = plan.pose.depth_mm and not plan.pose.focus_on_target
    depth_mm = plan.pose.depth_mm if is_set else float(np.clip(device.exit_plane_mm, *reach_mm(device)))
    assert depth_mm is not None
    pose = plan.pose.placed(exit_matrix @ transforms.affine(offset=(0, 0, -depth_mm)))
    return plan.changed(pose=pose.changed(standoff_mm=depth_mm - device.exit_plane_mm, on_scalp=False))


def _is_on_scalp(case: Case, matrix: np.ndarray) -> bool:
    """Outside the head or nearly, and facing it from close by."""
    sunk = matrix @ transforms.affine(offset=(0, 0, -_ON_SCALP_MM))
    return bool(_scalp_mm(case, sunk) < _ON_SCALP_MM)


def _imported(
    case: Case, like: Plan, trajectory: Trajectory, side: DeviceSide | None, world_from_file: np.ndarray
) -> Plan:
    matrix, device, settings = _facing_right_way(case, trajectory, side), like.transducer, trajectory.settings
    plan = like.at_another_target(trajectory.name.strip() or "Target", like.pose.changed(steer_mm=(0, 0, 0)))
    is_own = np.isclose(settings.get("focal_length_mm", np.nan), device.focal_length_mm)
    if trajectory.origin is Origin.APEX and settings:
        to_target_mm = settings.get("focal_length_mm", 0) + settings.get("standoff_mm", 0)
        matrix = matrix @ transforms.affine(offset=(0, 0, -to_target_mm))
    elif trajectory.origin is Origin.APEX:
        return _at_device(
            plan, matrix @ transforms.affine(offset=(0, 0, device.exit_plane_mm - device.focal_length_mm))
        )
    elif not device.is_dome and not settings:
        is_recorded = trajectory.origin is Origin.RECORDED and not mask_at(case.reference.anatomy.cavity, matrix[:3, 3])
        if is_recorded or _is_on_scalp(case, matrix):
            return _at_device(plan, matrix)
    plan = plan.changed(pose=plan.pose.placed(matrix))
    if is_own:
        with suppress(InputError):  # another device can have the same focal length
            exported = _as_exported(case, plan, settings, world_from_file)
            require_possible(exported.placement)
            return exported
    return plan


def import_targets(
    case: Case,
    like: Plan,
    path: Path,
    frame: Frame | None = None,
    instrument_offset_mm: float | None = None,
    side: DeviceSide | None = None,
) -> tuple[Plan, ...]:
    """Each gets the transducer and the settings of `like`."""
    found = _in_world(case, path, frame, read_trajectories(path, instrument_offset_mm))
    world_from_file = _image(case, frame, path)[1]
    with naming(path):
        return with_distinct_names(tuple(_imported(case, like, each, side, world_from_file) for each in found))


def export_targets(case: Case, plans: Sequence[Plan], path: Path, frame: Frame | None = None, chosen: int = 0) -> None:
    """A format that holds one target gets the chosen one."""
    scan, world_from_file = _image(case, frame, path)
    file_from_world = np.linalg.inv(world_from_file)
    trajectories = [
        Trajectory(
            plan.name,
            file_from_world @ plan.pose.world_from_target,
            max(1.0, plan.transducer.focal_length_mm + plan.pose.standoff_mm),
            _settings_of(plan, file_from_world),
            space=next(iter(scan.spaces), ""),
        )
        for plan in ([plans[chosen]] if required_format(path).holds_one else plans)
    ]
    write_trajectories(trajectories, path)


def _exit_of(plan: Plan, trajectory: Trajectory) -> np.ndarray:
    """A tool's origin is taken for the exit plane or for the target, whichever it lies nearer along the beam."""
    placement, matrix, device = plan.placement, trajectory.world_from_target, plan.transducer
    height_mm = (matrix[:3, 3] - plan.pose.target_mm) @ plan.pose.axis
    if trajectory.origin is Origin.APEX:
        return matrix @ transforms.affine(offset=(0, 0, device.exit_plane_mm - device.focal_length_mm))
    is_at_exit = trajectory.origin is not Origin.TARGET and height_mm > placement.target_depth_mm / 2
    return matrix if is_at_exit else matrix @ transforms.affine(offset=(0, 0, placement.target_depth_mm))


def with_deliveries(
    case: Case,
    plans: Sequence[Plan],
    path: Path,
    frame: Frame | None = None,
    instrument_offset_mm: float | None = None,
) -> list[Plan]:
    """Each recorded pose joins the target that it names, or else the one whose planned pose it is nearest."""
    attached: dict[str, list[Delivery]] = {plan.id: [] for plan in plans}
    for each in _in_world(case, path, frame, read_trajectories(path, instrument_offset_mm, recorded=True)):
        named = [plan for plan in plans if plan.name.casefold().split() == each.of_target.casefold().split()]
        exits = [(plan, _exit_of(plan, each)) for plan in named or plans]
        plan, matrix = min(exits, key=lambda pair: float(np.linalg.norm(pair[1][:3, 3] - pair[0].placement.exit_mm)))
        pose = Pose(target_mm=(0, 0, 0)).placed(matrix)
        attached[plan.id].append(Delivery(name=each.name.strip()[:80] or "Pose", exit=pose))
    return [plan.changed(deliveries=tuple(dict.fromkeys((*plan.deliveries, *attached[plan.id])))) for plan in plans]
