"""Wave simulation for a plan: its cost beforehand, a quick preview, and the solves."""

from dataclasses import dataclass, replace

import numpy as np

from synct_gui.acoustics.media.scan_medium import ScanMedium
from synct_gui.acoustics.preview import Preview, preview_focus
from synct_gui.acoustics.problem import Problem
from synct_gui.acoustics.settings import NO_SHEAR
from synct_gui.acoustics.simulation import Corrections, Simulator, make_solver, require_fit
from synct_gui.acoustics.sources import drive
from synct_gui.acoustics.sources.abilities import require_possible
from synct_gui.core.errors import InputError
from synct_gui.core.progress import SILENT, Progress, describe_duration
from synct_gui.core.sampling import mask_at
from synct_gui.core.transforms import describe_point
from synct_gui.options.choices import Correction
from synct_gui.options.groups import Hardware
from synct_gui.placement.constraints import cuts_head, require_in_head
from synct_gui.plan.case import RCT, SCT, SKULL_NAMES, Case, Skull
from synct_gui.plan.results import CorrectionResult, FieldResult, RayResult
from synct_gui.plan.store import ONLY_THE_LAST_SOLVE, Store
from synct_gui.plan.targets import Plan
from synct_gui.planner.measuring import describe_cut, measure
from synct_gui.planner.plan_options import describe_elements
from synct_gui.rays.access import MOST_UNSEEN_SHARE, AccessTracer
from synct_gui.rays.metal import rays_meeting

_INSET_MM, _INSET_UNDER_ELEMENTS_MM, _RECESSED_MM = 2.5, 5.0, 1.5
_CLEAR_OF_SKIN_MM = 6.0


@dataclass(frozen=True)
class Forecast:
    solver: str
    ppw: float
    cell_mm: float
    voxels: int
    memory_bytes: float
    seconds: float

    def __str__(self) -> str:
        return (
            f"{self.ppw:g} points per wavelength ({self.cell_mm:.2f} mm, {self.voxels / 1e6:.0f} M voxels); "
            f"estimated {self.memory_bytes / 1e9:.1f} GB and {describe_duration(self.seconds)} ({self.solver})"
        )


def medium_of(skull: Skull, plan: Plan, *, for_heat: bool = False) -> ScanMedium:
    """Under a dome the scalp adds much to the solve, so where it is only water it is left out unless it is heated."""
    device = plan.transducer
    if not skull.anatomy.is_head:
        advanced_mm = plan.placement.surface_points_mm() - _CLEAR_OF_SKIN_MM * plan.pose.axis
        return skull.medium(plan.solve, _INSET_UNDER_ELEMENTS_MM * mask_at(skull.anatomy.head, advanced_mm).any())
    if device.is_dome and not (for_heat or plan.solve.mapping.scalp):
        return skull.medium(plan.solve)
    recess_mm = device.surface_points_mm[:, 2].min() - device.exit_plane_mm + device.pad_mm
    may_touch = not device.is_dome and recess_mm < _RECESSED_MM
    return skull.medium(plan.solve, _INSET_UNDER_ELEMENTS_MM if may_touch else _INSET_MM)


def problem_of(
    case: Case, plan: Plan, kind: str, hardware: Hardware = Hardware(), *, for_heat: bool = False
) -> Problem:
    return Problem(medium_of(case.skulls[kind], plan, for_heat=for_heat), plan.placement, plan.solve, hardware)


def simulator_of(
    case: Case,
    plan: Plan,
    kind: str,
    advances_s: np.ndarray,
    store: Store,
    hardware: Hardware,
    *,
    for_heat: bool = False,
) -> Simulator:
    key = FieldResult.physics(), case.skulls[kind].anatomy.hu.digest
    return Simulator(problem_of(case, plan, kind, hardware, for_heat=for_heat), advances_s, store.solves, key)


def advances_s(rays: RayResult, kind: str) -> np.ndarray:
    speed_m_s = rays.case.skulls[kind].medium(rays.plan.solve).mean_skull_speed_m_s
    return drive.ray_advances_s(rays.plan.placement, rays.skulls[kind].thickness_mm, speed_m_s)


def require_solvable_head(case: Case, aim_mm: np.ndarray) -> None:
    """For one solve that serves every pose."""
    if not case.is_head:
        raise InputError("Live pressure and placement maps are for heads. Elsewhere, simulate each pose.")
    _require_solvable_images(case, aim_mm)


def _require_solvable_images(case: Case, aim_mm: np.ndarray) -> None:
    """Whatever the device and its pose."""
    if RCT in case.skulls and (clipped_hu := case.skulls[RCT].clipped_at_hu):
        raise InputError(
            f"The CT's values stop at {clipped_hu:.0f} HU, so sound would cross its skull too easily. Use the scan "
            "with its whole range."
        )
    for kind, skull in case.skulls.items():
        if not mask_at(skull.anatomy.body, aim_mm):
            part = f"{SKULL_NAMES[kind]}'s {'skull' if case.is_head else 'body'}"
            raise InputError(f"The focus {describe_point(aim_mm)} is outside the {part}, where no field is computed.")


def _require_known_path(case: Case, plan: Plan) -> None:
    if plan.drive.correction is Correction.RAY:
        raise InputError("The ray correction is for a skull. Away from the head, choose none or time reversal.")
    for skull in case.skulls.values():
        assert isinstance(skull.tracer, AccessTracer)
        if (unseen := skull.tracer.unseen(plan.placement)).mean() > MOST_UNSEEN_SHARE:
            elements = describe_elements(plan.placement.rays.element[unseen])
            advice = f", or switch off elements {elements}" if plan.transducer.is_array and not unseen.all() else ""
            raise InputError(
                f"{unseen.mean():.0%} of the beam enters through the scan's edge, across tissue that was not scanned. "
                f"Move the device{advice}."
            )


def require_solvable(case: Case, plan: Plan) -> None:
    require_in_head(case, plan.pose.target_mm)
    require_in_head(case, plan.pose.aim_mm, "steered focus")
    if not case.is_head:
        _require_known_path(case, plan)
    _require_solvable_images(case, plan.pose.aim_mm)
    require_possible(plan.placement)
    drive.uncorrected(plan.placement)
    if cuts_head(case, plan.placement):
        raise InputError(f"{describe_cut(case, plan.placement)}, so it cannot be simulated. Back it off or tilt it.")
    if len(case.metal_mm) and (met := rays_meeting(case.metal_mm, plan.placement)).any():
        elements = describe_elements(plan.placement.rays.element[met])
        advice = f", or switch off elements {elements}" if plan.transducer.is_array and not met.all() else ""
        raise InputError(f"The beam crosses metal in the CT, which cannot be simulated. Move the device{advice}.")


def forecast(
    case: Case, plan: Plan, hardware: Hardware = Hardware(), solves: int | None = None, *, for_heat: bool = False
) -> Forecast:
    """What a run will take. Raises `InputError` for whatever would stop it."""
    require_solvable(case, plan)
    costs = []
    for kind in case.skulls:
        problem = problem_of(case, plan, kind, hardware, for_heat=for_heat)
        solver = make_solver(problem)
        costs.append(solver.cost())
        require_fit(problem.domain, costs[-1])
    largest = max(costs, key=lambda cost: cost.memory_bytes)
    return Forecast(
        solver.description,
        problem.domain.ppw,
        problem.domain.cell_mm,
        largest.voxels,
        largest.memory_bytes,
        (solves or 1 + (plan.drive.correction is Correction.TIME_REVERSAL)) * sum(cost.seconds for cost in costs)
        + (costs[0].seconds if not solves and _may_deliver_otherwise(case, plan) else 0),
    )


def preview(rays: RayResult) -> dict[str, Preview]:
    """An estimate, never a result."""
    previews = {}
    for kind, metrics in rays.skulls.items() if rays.case.is_head else ():
        settings, solve = rays.plan.drive, rays.plan.solve
        problem = Problem(rays.case.skulls[kind].medium(solve), rays.plan.placement, solve)
        pressure_pa = drive.source_pressure_pa(problem.placement, settings)
        previews[kind] = preview_focus(
            problem, metrics.outer_mm, metrics.normal, advances_s(rays, kind), settings.correction, pressure_pa
        )
    if previews and (wanted_pa := rays.plan.drive.target_pressure_pa):
        factor = np.float32(wanted_pa / max(1e-9, previews[rays.case.planning_kind].target_pressure_pa))
        return {kind: Preview(p.amplitude_pa.with_data(p.amplitude_pa.data * factor)) for kind, p in previews.items()}
    return previews


def _begin(rays: RayResult, hardware: Hardware, progress: Progress, solves: int | None = None) -> None:
    progress.report(0, "Preparing")
    progress.announce(str(forecast(rays.case, rays.plan, hardware, solves)))


def _simulator(rays: RayResult, kind: str, store: Store, hardware: Hardware, for_heat: bool = False) -> Simulator:
    return simulator_of(rays.case, rays.plan, kind, advances_s(rays, kind), store, hardware, for_heat=for_heat)


def solve_notes(rays: RayResult) -> list[str]:
    notes = list(rays.notes)
    if rays.plan.transducer.is_array and (count := rays.driven_but_inactive.sum()):
        notes.append(f"Inactive elements that are driven too: {count}.")
    notes.append(rays.plan.solve.treatment_of_air)
    if not rays.case.is_head:
        notes.append(NO_SHEAR)
    if rays.plan.pose.aims_off_target:
        aim = describe_point(rays.plan.pose.aim_mm)
        notes.append(
            f"The focus is steered off the target, to {aim}. Corrections and a wanted pressure are for that point."
        )
    if rays.plan.drive.target_pressure_pa and len(rays.skulls) == 2:
        notes.append("The drive's level was solved on the sCT, and the rCT gets the same.")
    return notes


def _may_deliver_otherwise(case: Case, plan: Plan) -> bool:
    """Whether the sCT's drive can differ from the rCT's by more than a common phase."""
    corrected = plan.drive.correction is not Correction.NONE
    return len(case.skulls) == 2 and corrected and plan.placement.switched_on.sum() > 1


def _solved(rays: RayResult, store: Store, hardware: Hardware, progress: Progress, for_heat: bool) -> FieldResult:
    """The sCT goes first, so that the rCT's medium is built once for both of its drives."""
    case, plan = rays.case, rays.plan
    _begin(rays, hardware, progress)
    twice = _may_deliver_otherwise(case, plan)
    share = (0.8 if twice else 1) / len(case.skulls)
    fields, delivered = {}, None
    for index, kind in enumerate(sorted(case.skulls, key=lambda kind: kind == RCT)):
        simulator = _simulator(rays, kind, store, hardware, for_heat)
        simulator.is_last_solve = not (twice and kind == RCT)
        fields[kind] = simulator.simulate(
            plan.drive, progress.part(index * share, (index + 1) * share, SKULL_NAMES[kind])
        )
    if len(fields) == 2:
        delivered, simulator.is_last_solve = fields[RCT], True
        if twice and not np.allclose(fields[SCT].drive_pa, fields[RCT].drive_pa):
            delivered = simulator.repeating(fields[SCT], plan.pose.aim_mm, progress.part(0.8, 1, "Delivered"))
    return FieldResult(case, plan, [], {kind: fields[kind] for kind in case.skulls}, delivered)


def simulate(
    case: Case,
    plan: Plan,
    store: Store | None = None,
    progress: Progress = SILENT,
    hardware: Hardware = Hardware(),
    *,
    for_heat: bool = False,
) -> FieldResult:
    """A field in the store that differs only in its drive level is scaled, and nothing is solved."""
    rays, store = measure(case, plan), store or Store(memory_bytes=ONLY_THE_LAST_SOLVE)
    usable = (each for each in store.of_kind(FieldResult) if each.covers_scalp or not for_heat)
    known = next((result for result in usable if result.scales_to(case, plan)), None)
    result = known or _solved(rays, store, hardware, progress, for_heat)
    planning = result.skulls[case.planning_kind]
    if plan.drive.target_pressure_pa:
        factor = plan.drive.target_pressure_pa / planning.focus.at_aim
    else:
        factor = drive.source_pressure_pa(plan.placement, plan.drive) / planning.source_pressure_pa
    return replace(result.scaled(factor), case=case, plan=plan, notes=solve_notes(rays))


def compare_corrections(
    case: Case, plan: Plan, store: Store | None = None, progress: Progress = SILENT, hardware: Hardware = Hardware()
) -> CorrectionResult:
    """The target pressure under all three corrections, from one solve for each skull."""
    rays, store = measure(case, plan), store or Store()
    _begin(rays, hardware, progress, 1)
    parts = progress.each(SKULL_NAMES[kind] for kind in case.skulls)
    found = {
        kind: _simulator(rays, kind, store, hardware).corrections(plan.drive, part)
        for kind, part in zip(case.skulls, parts, strict=True)
    }
    return CorrectionResult(case, plan, solve_notes(rays), at_wanted_level(found, case, plan))


def at_wanted_level(found: dict[str, Corrections], case: Case, plan: Plan) -> dict[str, Corrections]:
    if not (wanted_pa := plan.drive.target_pressure_pa):
        return found
    factor = wanted_pa / found[case.planning_kind].target_pressure_pa[plan.drive.correction]
    return {kind: corrections.scaled(factor) for kind, corrections in found.items()}
