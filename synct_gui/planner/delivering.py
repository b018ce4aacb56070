"""Planned against delivered: how far each recorded pose was off, and the pressure that the planned target got."""

import numpy as np

from synct_gui.core import transforms
from synct_gui.core.errors import InputError
from synct_gui.core.progress import SILENT, Progress
from synct_gui.core.sampling import mask_at
from synct_gui.plan.case import Case
from synct_gui.plan.results import CorrectionResult, DeliveryResult, Miss
from synct_gui.plan.targets import Delivery, Plan
from synct_gui.planner.live import Responses, require_over_vault
from synct_gui.transducers.pose import Placement


def delivered_placement(plan: Plan, delivery: Delivery) -> Placement:
    """The device where it was, set as it was planned."""
    planned = plan.placement
    at_target = delivery.exit.world_from_target @ transforms.affine(offset=(0, 0, -planned.target_depth_mm))
    return Placement(plan.transducer, plan.pose.placed(at_target), plan.elements_off)


def _miss(plan: Plan, delivery: Delivery, pressures_pa: dict[str, float]) -> Miss:
    planned, delivered = plan.placement, delivered_placement(plan, delivery)
    offset_mm = np.subtract(delivered.pose.target_mm, plan.pose.target_mm)
    deeper_mm = -float(offset_mm @ delivered.pose.axis)
    sine, cosine = np.linalg.norm(np.cross(plan.pose.axis, delivered.pose.axis)), plan.pose.axis @ delivered.pose.axis
    return Miss(
        name=delivery.name,
        device_miss_mm=float(np.linalg.norm(delivered.exit_mm - planned.exit_mm)),
        angle_deg=float(np.degrees(np.arctan2(sine, cosine))),
        target_miss_mm=float(np.linalg.norm(offset_mm)),
        across_mm=float(np.linalg.norm(offset_mm + deeper_mm * delivered.pose.axis)),
        deeper_mm=deeper_mm,
        target_pressure_pa=pressures_pa,
    )


def _pressures_pa(case: Case, placement: Placement, responses: Responses, drive_pa: np.ndarray) -> dict[str, float]:
    """Empty for a pose that no device could have had."""
    found = {}
    for kind, response in responses.skulls.items():
        if mask_at(case.skulls[kind].anatomy.body, placement.surface_points_mm()).any():
            return {}
        try:
            require_over_vault(case.skulls[kind], placement, response.field.floor_mm)
        except InputError:
            return {}
        found[kind] = float(abs(drive_pa @ response.transfers(placement.elements)))
    return found


def compare_deliveries(planned: CorrectionResult, responses: Responses, progress: Progress = SILENT) -> DeliveryResult:
    """`responses` are solved from the target. Every pose has the drive that was planned."""
    case, plan = planned.case, planned.plan
    drive_pa = planned.skulls[case.planning_kind].drive_pa[plan.drive.correction]
    misses = []
    for index, delivery in enumerate(plan.deliveries):
        progress.report(index / len(plan.deliveries))
        misses.append(
            _miss(plan, delivery, _pressures_pa(case, delivered_placement(plan, delivery), responses, drive_pa))
        )
    notes = list(planned.notes)
    if count := sum(not miss.target_pressure_pa for miss in misses):
        notes.append(f"Poses with no pressure, since the device is in the skull or its beam crosses the neck: {count}.")
    return DeliveryResult(case, plan, notes, _pressures_pa(case, plan.placement, responses, drive_pa), tuple(misses))
