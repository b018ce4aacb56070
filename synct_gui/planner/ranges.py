"""How far a dose's figures move when its assumptions do."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from synct_gui.core import transforms
from synct_gui.core.errors import Cancelled, InputError, SynctError
from synct_gui.core.files import catalogue
from synct_gui.core.progress import SILENT, Progress
from synct_gui.core.sampling import resample
from synct_gui.options.choices import GridPreset
from synct_gui.options.groups import Hardware
from synct_gui.placement.constraints import cuts_head
from synct_gui.plan.case import SCT, SKULL_NAMES, Case, Skull
from synct_gui.plan.results import AS_PLANNED, MAPPING, POSITION, UNCERTAINTY, DoseResult, Variation
from synct_gui.plan.store import ONLY_THE_LAST_SOLVE, Store
from synct_gui.plan.targets import Plan
from synct_gui.planner.dosing import dose_of, exposure_of, repeated
from synct_gui.tissue.mapping import WATER, load_mapping

POSITION_ERROR_MM = 2.0
_DEVIATIONS = 2.0
_SHARE_OF_BOUND = 0.5  # about a voxel's mean error: not every voxel errs by its bound, and the same way
_PLAIN = ("peak_pressure_pa", "target_pressure_pa", "focal_shift_mm", "mechanical_index", "isppa_w_cm2", "ispta_w_cm2")
_BY_TISSUE = ("mechanical_index_by_tissue", "temperature_rise_c", "cem43")

Figures = dict[str, float]


@dataclass(frozen=True, eq=False)
class _Trial:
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


def _trials(skull: Skull, plan: Plan, error_mm: float, solved: Mapping[str, Any]) -> Iterator[_Trial]:
    for (name, axis), sign in product(zip(("x", "y", "axis"), plan.pose.rotation.T, strict=True), (-1, 1)):
        target_mm = transforms.as_point(plan.pose.target_mm + sign * error_mm * axis)
        moved = plan.changed(pose=plan.pose.changed(target_mm=target_mm))
        if error_mm:
            yield _Trial(POSITION, f"{sign * error_mm:+g} mm along the device's {name}", skull, moved)
    for mapping in map(load_mapping, catalogue("mappings")):
        if mapping.name not in solved:
            yield _Trial(MAPPING, mapping.name, skull, plan.changed(solve=plan.solve.changed(mapping=mapping)))
    share, unit = (_SHARE_OF_BOUND, "of its bound") if skull.uncertainty_is_bound else (_DEVIATIONS, "deviations")
    for signed in (-share, share) if skull.uncertainty_hu else ():
        yield _Trial(UNCERTAINTY, f"{signed:+g} {unit}", _shifted_hu(skull, signed), plan)


def _flat(found: Mapping[str, Any]) -> Figures:
    by_tissue = {f"{name}_{tissue}": value for name in _BY_TISSUE for tissue, value in found[name].items()}
    return {name: found[name] for name in _PLAIN} | by_tissue


def _carried_over(trial: Figures, rough: Figures, exact: Figures) -> Figures:
    """A trial changes each exact figure as it changed the rough one."""
    ratios = {name: value / rough[name] if rough[name] else 1.0 for name, value in trial.items()}
    shift_mm = max(0.0, exact["focal_shift_mm"] + trial["focal_shift_mm"] - rough["focal_shift_mm"])
    return {name: exact[name] * ratio for name, ratio in ratios.items()} | {"focal_shift_mm": shift_mm}


def checked_error_mm(ranges: bool, error_mm: float | None) -> float:
    if error_mm is not None and not ranges:
        raise InputError("--position-error-mm applies only with --ranges.")
    if error_mm is not None and not 0 <= error_mm <= 20:
        raise InputError(f"The positioning error is in millimetres and must lie between 0 and 20, not {error_mm:g}.")
    return POSITION_ERROR_MM if error_mm is None else error_mm


def require_rangeable(case: Case) -> None:
    if not case.is_head:
        raise InputError("Ranges vary a skull, so they are for heads alone.")


def _rough(plan: Plan) -> Plan:
    """On the draft grid, unless its own is no finer."""
    wavelength_mm = WATER.wavelength_mm(plan.transducer.frequency_hz)
    is_finer = (plan.solve.ppw or plan.solve.grid.ppw(wavelength_mm)) > GridPreset.DRAFT.ppw(wavelength_mm)
    return plan.changed(solve=plan.solve.changed(grid=GridPreset.DRAFT, ppw=None)) if is_finer else plan


def _variations(
    result: DoseResult,
    kind: str,
    error_mm: float,
    notes: list[str],
    store: Store,
    hardware: Hardware,
    progress: Progress,
) -> Iterator[Variation]:
    """The trials are made under the mapping that heats most."""
    skull, plan, planned = result.case.skulls[kind], result.plan, result.fields.as_treated[kind]
    solved = {name: _flat(found) for name, found in result.skulls[kind].by_mapping.items()}
    own = solved[plan.solve.mapping.name]
    headline = {name: max(each[name] for each in solved.values()) for name in own} | {
        name: own[name] for name in _PLAIN[:3]
    }
    yield Variation(kind, AS_PLANNED, "", headline)
    yield from (Variation(kind, MAPPING, name, figures) for name, figures in solved.items() if len(solved) > 1)

    def figures_of(trial: _Trial, part: Progress) -> Figures:
        if cuts_head(result.case, trial.plan.placement):
            raise InputError("The transducer would cut the head.")
        field = repeated(kind, trial.skull, trial.plan, planned, plan.pose.aim_mm, store, hardware, part.part(0, 0.8))
        exposure = exposure_of(trial.skull, trial.plan, field, result.free_field, part.part(0.8, 0.9))
        (found,) = dose_of(exposure, plan.pose.aim_mm, part.part(0.9, 1, "heating")).by_mapping.values()
        return _flat(found)

    hottest = max(plan.dose_mappings, key=lambda each: solved[each.name]["temperature_rise_c_bone"])
    exact = plan.changed(solve=plan.solve.changed(mapping=hottest))
    trials = list(_trials(skull, base := _rough(exact), error_mm, solved))
    first, *parts = progress.each(["the draft grid", *(trial.change for trial in trials)])
    rough = solved[hottest.name] if base is exact or not trials else figures_of(_Trial("", "", skull, base), first)
    for trial, part in zip(trials, parts, strict=True):
        try:
            figures = _carried_over(
                figures_of(trial, part), rough, solved[hottest.name] if trial.cause == MAPPING else headline
            )
        except Cancelled:
            raise
        except SynctError as error:
            notes.append(f"The {SKULL_NAMES[kind]}'s range leaves out {trial.change}. {error}")
        else:
            yield Variation(kind, trial.cause, trial.change, figures)


def with_ranges(
    result: DoseResult,
    error_mm: float = POSITION_ERROR_MM,
    store: Store | None = None,
    progress: Progress = SILENT,
    hardware: Hardware = Hardware(),
) -> DoseResult:
    """One assumption changes at a time. The elements keep their planned drive, and the target its planned place."""
    require_rangeable(result.case)
    notes, variations = [note for note in result.notes if "range leaves" not in note], list[Variation]()
    kept = store or Store(memory_bytes=ONLY_THE_LAST_SOLVE)
    for kind, part in zip(result.skulls, progress.each(SKULL_NAMES[kind] for kind in result.skulls), strict=True):
        variations += _variations(result, kind, error_mm, notes, kept, hardware, part)
    if SCT in result.skulls and not result.case.skulls[SCT].uncertainty_hu:
        notes.append("This sCT came with no uncertainty map, so its range leaves that out.")
    return replace(result, notes=notes, variations=tuple(variations), position_error_mm=error_mm)
