"""Full-wave pressure at the target for any pose, from one solve in reverse for each skull."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from synct_gui.acoustics.domain import Domain
from synct_gui.acoustics.response import Response, SphereTable, sphere_radius_mm
from synct_gui.acoustics.shell_field import ShellField
from synct_gui.acoustics.simulation import Corrections, require_fit
from synct_gui.acoustics.solvers.reverse import ReverseSolver
from synct_gui.acoustics.sources import drive
from synct_gui.core import transforms
from synct_gui.core.cache import ArrayCache, Arrays
from synct_gui.core.errors import InputError
from synct_gui.core.progress import SILENT, Progress
from synct_gui.core.sampling import mask_at
from synct_gui.options.choices import SolverName
from synct_gui.options.groups import Hardware
from synct_gui.plan.case import SKULL_NAMES, Case, Skull
from synct_gui.plan.results import CorrectionResult, RayResult
from synct_gui.plan.targets import Plan
from synct_gui.planner import simulating
from synct_gui.transducers.pose import Placement

_TABLE_SHARE = 0.15


def _place_of(plan: Plan) -> list[float]:
    return (plan.pose.aim_mm.round(6) + 0).tolist()


def solve_inputs(case: Case, plan: Plan) -> tuple:
    """All that the solves in reverse depend on."""
    return case.key, _place_of(plan), plan.transducer.frequency_hz, plan.solve


@dataclass(frozen=True, eq=False)
class Responses:
    """Of each skull, for one aim and one device."""

    inputs: tuple
    skulls: dict[str, Response]

    @staticmethod
    def inputs_of(case: Case, plan: Plan) -> tuple:
        return *solve_inputs(case, plan), plan.transducer

    def holds_for(self, case: Case, plan: Plan) -> bool:
        return self.inputs == self.inputs_of(case, plan)


def _arrays_of(made: Any) -> Arrays:
    return {each.name: getattr(made, each.name) for each in fields(made)}


def _values_in(arrays: Arrays) -> dict[str, Any]:
    return {name: array if array.ndim else array.item() for name, array in arrays.items()}


def _response(skull: Skull, plan: Plan, cache: ArrayCache, hardware: Hardware, progress: Progress) -> Response:
    """Another device of the same frequency finds the same solve."""
    device, radius_mm = plan.transducer, sphere_radius_mm(plan.transducer)
    medium = simulating.medium_of(skull, plan) if plan.solve.mapping.scalp else skull.medium(plan.solve)
    solved_in = skull.anatomy.hu.digest, medium.scalp_inset_mm, plan.solve
    key = CorrectionResult.physics(), solved_in, _place_of(plan), device.frequency_hz
    solving = 1 - _TABLE_SHARE if radius_mm else 1

    def solve() -> Arrays:
        progress.report(0, "preparing")
        domain = Domain.over_vault(medium, device.frequency_hz, plan.solve, plan.pose.aim_mm)
        solver = ReverseSolver(domain, hardware.device)
        require_fit(domain, solver.cost())
        return _arrays_of(solver.solve(progress.part(0, solving)))

    field = ShellField(**_values_in(cache.get(solve, key, "shell")))
    if not radius_mm:
        field.transfers(
            device.elements.moved(transforms.affine(offset=field.aim_mm))
        )  # so that no drag waits for tables
        return Response(field, device, None)
    part = progress.part(solving, 1, "every tilt")
    table = cache.get(lambda: _arrays_of(SphereTable.of(field, device, radius_mm, part)), key, device)
    return Response(field, device, SphereTable(**_values_in(table)))


def solve_responses(
    case: Case, plan: Plan, cache: ArrayCache, hardware: Hardware = Hardware(), progress: Progress = SILENT
) -> Responses:
    simulating.require_solvable_head(case, plan.pose.aim_mm)
    if plan.solve.solver is not SolverName.NATIVE:
        raise InputError("Live pressure and placement maps need the native solver.")
    parts = progress.each(SKULL_NAMES[kind] for kind in case.skulls)
    return Responses(
        Responses.inputs_of(case, plan),
        {
            kind: _response(skull, plan, cache, hardware, part)
            for (kind, skull), part in zip(case.skulls.items(), parts, strict=True)
        },
    )


def require_over_vault(skull: Skull, placement: Placement, floor_mm: float) -> None:
    aim_mm = placement.pose.aim_mm
    origins_mm = placement.rays.origin_mm[placement.switched_on[placement.rays.element]]
    ways_mm = aim_mm + (origins_mm[origins_mm[:, 2] < floor_mm, None] - aim_mm) * np.linspace(0, 1, 60)[:, None]
    if mask_at(skull.anatomy.body, ways_mm[ways_mm[..., 2] < floor_mm]).any():
        raise InputError("This beam crosses the jaw or the neck, which the live solve leaves out. Simulate it instead.")


def live(rays: RayResult, responses: Responses) -> CorrectionResult:
    case, plan = rays.case, rays.plan
    placement = plan.placement
    simulating.require_solvable(case, plan)
    pressure_pa = drive.source_pressure_pa(plan.placement, plan.drive)
    found = {}
    for kind, response in responses.skulls.items():
        require_over_vault(case.skulls[kind], placement, response.field.floor_mm)
        transfers = response.transfers(placement.elements)
        found[kind] = Corrections.of(placement, transfers, simulating.advances_s(rays, kind), pressure_pa)
    return CorrectionResult(case, plan, simulating.solve_notes(rays), simulating.at_wanted_level(found, case, plan))
