"""Exposure indices and heating for a plan, and how far they move when its assumptions do."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from synct_gui.acoustics.simulation import Simulation
from synct_gui.acoustics.sources import drive
from synct_gui.acoustics.sources.free_field import FreeField, free_field
from synct_gui.core import transforms
from synct_gui.core.errors import InputError
from synct_gui.core.files import catalogue
from synct_gui.core.progress import SILENT, Progress
from synct_gui.core.sampling import resample
from synct_gui.options.groups import Hardware
from synct_gui.placement.constraints import cuts_head
from synct_gui.plan.case import SCT, SKULL_NAMES, Case, Head, Skull
from synct_gui.plan.results import AS_PLANNED, Dose, DoseResult, Variation
from synct_gui.plan.store import ONLY_THE_LAST_SOLVE, Store
from synct_gui.plan.targets import Plan
from synct_gui.planner.simulating import forecast, simulate, simulator_of
from synct_gui.thermal.heating import heat_head
from synct_gui.thermal.indices import exposure_indices
from synct_gui.tissue.mapping import load_mapping

POSITION_ERROR_MM = 2.0
MAPPING, UNCERTAINTY, POSITION = "HU mapping", "sCT uncertainty", "positioning"
_DEVIATIONS = 2.0
_SHARE_OF_BOUND = 0.5  # about a voxel's mean error: not every voxel errs by its bound, and the same way
_QUIETEST_PA = {"source_pressure_pa": 200.0, "free_field_peak_pa": 5000.0, "target_pressure_pa": 5000.0}


def require_dosable(plan: Plan) -> None:
    """A level typed in kPa or MPa would give a report with no heat in it."""
    plan.protocol.require_cycles(plan.transducer.frequency_hz)
    name, value = plan.drive.level
    if value < _QUIETEST_PA.get(name, 0):
        raise InputError(f"{name} is in pascals, and {value:g} Pa is too low for any sonication. Was it kPa or MPa?")


def _dose(skull: Skull, plan: Plan, field: Simulation, free: FreeField, progress: Progress) -> Dose:
    placement = plan.placement
    outer_mm = skull.tracer.trace(placement, plan.rays).outer_mm
    return Dose(
        exposure_indices(field, free, placement, outer_mm, plan.solve.mapping.brain, plan.protocol),
        heat_head(skull.medium(plan.solve), skull.anatomy.head, placement, field, plan.protocol, progress),
    )


def dose(
    case: Case,
    plan: Plan,
    store: Store | None = None,
    progress: Progress = SILENT,
    hardware: Hardware = Hardware(),
) -> DoseResult:
    require_dosable(plan)
    fields = simulate(case, plan, store, progress.part(0, 0.6), hardware)
    free = free_field(plan.placement, drive.uncorrected(plan.placement))
    parts = progress.part(0.6, 1, "Heating").each(SKULL_NAMES[kind] for kind in case.skulls)
    skulls = {
        kind: _dose(skull, plan, fields.as_treated[kind], free, part)
        for (kind, skull), part in zip(case.skulls.items(), parts, strict=True)
    }
    notes = list(fields.notes)
    if fields.distinct_delivered:
        notes.append("The rCT's indices, heating and ranges are those that the sCT's drive delivers through it.")
    cycles, settling = (
        plan.protocol.cycles(plan.transducer.frequency_hz),
        max(f.periods for f in fields.skulls.values()),
    )
    if cycles < settling:
        notes.append(
            f"A pulse of {cycles:.0f} cycles is shorter than the {settling} that the field took to settle, so it may "
            "not build the standing waves that these figures include."
        )
    return DoseResult(case, plan, notes, skulls, fields, free)


@dataclass(frozen=True, eq=False)
class _Trial:
    kind: str
    cause: str
    change: str
    skull: Skull
    plan: Plan


def _shifted_hu(skull: Skull, share: float) -> Skull:
    """Denser or lighter everywhere at once, which moves the bone's surfaces too."""
    assert skull.uncertainty_hu
    hu = skull.anatomy.hu
    shifted = hu.with_data(hu.data + np.float32(share) * resample(skull.uncertainty_hu, hu.grid).data)
    return replace(skull, anatomy=replace(skull.anatomy, hu=shifted))


def _trials(case: Case, plan: Plan, error_mm: float) -> Iterator[_Trial]:
    for kind, skull in case.skulls.items():
        for (name, axis), sign in product(zip(("x", "y", "axis"), plan.pose.rotation.T, strict=True), (-1, 1)):
            target_mm = transforms.as_point(plan.pose.target_mm + sign * error_mm * axis)
            moved = plan.changed(pose=plan.pose.changed(target_mm=target_mm))
            if error_mm:
                yield _Trial(kind, POSITION, f"{sign * error_mm:+g} mm along the device's {name}", skull, moved)
        for mapping in map(load_mapping, catalogue("mappings")):
            if mapping != plan.solve.mapping:
                yield _Trial(
                    kind, MAPPING, mapping.name, skull, plan.changed(solve=plan.solve.changed(mapping=mapping))
                )
        share, unit = (_SHARE_OF_BOUND, "of its bound") if skull.uncertainty_is_bound else (_DEVIATIONS, "deviations")
        for signed in (-share, share) if skull.uncertainty_hu else ():
            yield _Trial(kind, UNCERTAINTY, f"{signed:+g} {unit}", _shifted_hu(skull, signed), plan)


def _figures(field: Simulation, found: Dose) -> dict[str, float]:
    heating = found.heating
    return {
        "peak_pressure_pa": field.focus.peak,
        "target_pressure_pa": field.focus.at_aim,
        "focal_shift_mm": field.focus.shift_mm,
        **{name: getattr(found.indices, name) for name in ("mechanical_index", "isppa_w_cm2", "ispta_w_cm2")},
        **{f"temperature_rise_c_{tissue}": value for tissue, value in heating.temperature_rise_c.items()},
        **{f"cem43_{tissue}": value for tissue, value in heating.cem43.items()},
    }


def checked_error_mm(ranges: bool, error_mm: float | None) -> float:
    if error_mm is not None and not ranges:
        raise InputError("--position-error-mm applies only with --ranges.")
    if error_mm is not None and not 0 <= error_mm <= 20:
        raise InputError(f"The positioning error is in millimetres and must lie between 0 and 20, not {error_mm:g}.")
    return POSITION_ERROR_MM if error_mm is None else error_mm


def with_ranges(
    result: DoseResult,
    error_mm: float = POSITION_ERROR_MM,
    store: Store | None = None,
    progress: Progress = SILENT,
    hardware: Hardware = Hardware(),
) -> DoseResult:
    """One assumption changes at a time. The elements keep their planned drive, and the target its planned place."""
    planned, notes = result.fields.as_treated, [note for note in result.notes if "range leaves" not in note]
    variations = [
        Variation(kind, AS_PLANNED, "", _figures(planned[kind], found)) for kind, found in result.skulls.items()
    ]
    trials = list(_trials(result.case, result.plan, error_mm))
    for trial, part in zip(trials, progress.each(f"{SKULL_NAMES[t.kind]}, {t.change}" for t in trials), strict=True):
        alone, field = Head({trial.kind: trial.skull}), planned[trial.kind]
        if cuts_head(result.case, trial.plan.placement):
            notes.append(f"The {SKULL_NAMES[trial.kind]}'s range leaves out {trial.change}, which would cut the head.")
            continue
        forecast(alone, trial.plan, hardware)
        kept = store or Store(memory_bytes=ONLY_THE_LAST_SOLVE)
        simulator = simulator_of(alone, trial.plan, trial.kind, np.zeros(0), kept, hardware)
        varied = simulator.repeating(field, result.plan.pose.aim_mm, part.part(0, 0.7))
        found = _dose(trial.skull, trial.plan, varied, result.free_field, part.part(0.7, 1, "heating"))
        variations.append(Variation(trial.kind, trial.cause, trial.change, _figures(varied, found)))
    if SCT in result.skulls and not result.case.skulls[SCT].uncertainty_hu:
        notes.append("This sCT came with no uncertainty map, so its range leaves that out.")
    return replace(result, notes=notes, variations=tuple(variations), position_error_mm=error_mm)
