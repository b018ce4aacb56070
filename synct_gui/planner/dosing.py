"""Exposure indices and heating, of one sonication or of several in turn. Each is the worst over the HU mappings."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np

from synct_gui.acoustics.media.scan_medium import ScanMedium
from synct_gui.acoustics.simulation import Simulation
from synct_gui.acoustics.sources import drive
from synct_gui.acoustics.sources.free_field import FreeField, free_field
from synct_gui.core.errors import InputError
from synct_gui.core.progress import SILENT, Progress
from synct_gui.core.volume import Volume
from synct_gui.options.groups import MAX_TOTAL_S, Hardware
from synct_gui.plan.case import SKULL_NAMES, BodyPart, Case, Head, Skull
from synct_gui.plan.results import Dose, DoseResult, FieldResult, Sonication
from synct_gui.plan.store import Store
from synct_gui.plan.targets import Plan
from synct_gui.planner.measuring import measure
from synct_gui.planner.simulating import forecast, medium_of, simulate, simulator_of
from synct_gui.thermal.deposition import Deposition, deposition
from synct_gui.thermal.heating import heat_grid, heat_head, heat_on, labels_on, worst_of
from synct_gui.thermal.indices import Indices, exposure_indices, worst_indices
from synct_gui.thermal.levels import MECHANICAL_INDEX_LEVEL, boils, longest_duration_s
from synct_gui.thermal.protocol import Protocol
from synct_gui.tissue.mapping import Mapping

MOST_IN_SEQUENCE = 20
_QUIETEST_PA = {"source_pressure_pa": 200.0, "free_field_peak_pa": 5000.0, "target_pressure_pa": 5000.0}


def require_dosable(plan: Plan) -> None:
    """A level typed in kPa or MPa would give a report with no heat in it."""
    plan.protocol.require_cycles(plan.transducer.frequency_hz)
    name, value = plan.drive.level
    if value < _QUIETEST_PA.get(name, 0):
        raise InputError(f"{name} is in pascals, and {value:g} Pa is too low for any sonication. Was it kPa or MPa?")


@dataclass(frozen=True, eq=False)
class Exposure:
    """One sonication of one skull, under one mapping."""

    plan: Plan
    medium: ScanMedium
    deposition: Deposition
    indices: Indices
    at_focus: dict[str, float]


def exposure_of(skull: Skull, plan: Plan, field: Simulation, free: FreeField, progress: Progress = SILENT) -> Exposure:
    placement, medium = plan.placement, medium_of(skull, plan, for_heat=True)
    found = deposition(medium, field, plan.transducer.frequency_hz, plan.protocol.absorbed_share, progress)
    outer_mm = skull.tracer.trace(placement, plan.rays).outer_mm
    indices = exposure_indices(field, free, placement, outer_mm, medium.bulk, plan.protocol, found.peak_pa)
    focus = field.focus
    at_focus = {"peak_pressure_pa": focus.peak, "target_pressure_pa": focus.at_aim, "focal_shift_mm": focus.shift_mm}
    return Exposure(plan, medium, found, indices, at_focus)


def repeated(
    kind: str,
    skull: Skull,
    plan: Plan,
    planned: Simulation,
    aim_mm: np.ndarray,
    store: Store,
    hardware: Hardware,
    progress: Progress,
) -> Simulation:
    """The planned drive, with another medium or pose."""
    alone = (Head if skull.anatomy.is_head else BodyPart)({kind: skull})
    forecast(alone, plan, hardware, for_heat=True)
    simulator = simulator_of(alone, plan, kind, np.zeros(0), store, hardware, for_heat=True)
    return simulator.repeating(planned, aim_mm, progress)


@dataclass(frozen=True, eq=False)
class _Exposed:
    fields: FieldResult
    free_field: FreeField
    skulls: dict[str, dict[str, Exposure]]
    """By skull, and then by mapping."""


def _exposed(
    case: Case, plan: Plan, mappings: Sequence[Mapping], store: Store, hardware: Hardware, progress: Progress
) -> _Exposed:
    """The plan's own mapping decides the drive, and the others get the same."""
    own_share = 1 / len(mappings)
    fields = simulate(case, plan, store, progress.part(0, 0.9 * own_share), hardware, for_heat=True)
    free = free_field(plan.placement, drive.uncorrected(plan.placement))
    pairs = [(kind, mapping) for kind in case.skulls for mapping in mappings]
    parts = progress.part(0.9 * own_share, 1).each(f"{SKULL_NAMES[kind]}, {mapping.name}" for kind, mapping in pairs)
    skulls: dict[str, dict[str, Exposure]] = {kind: {} for kind in case.skulls}
    for (kind, mapping), part in zip(pairs, parts, strict=True):
        field, mapped = fields.as_treated[kind], plan.changed(solve=plan.solve.changed(mapping=mapping))
        if mapping != plan.solve.mapping:
            field = repeated(
                kind, case.skulls[kind], mapped, field, plan.pose.aim_mm, store, hardware, part.part(0, 0.85)
            )
        skulls[kind][mapping.name] = exposure_of(case.skulls[kind], mapped, field, free, part.part(0.85, 1))
    return _Exposed(fields, free, skulls)


class _Heater:
    """One skull, with the heat of each sonication on one grid."""

    def __init__(self, by_mapping: dict[str, list[Exposure]]) -> None:
        self._by_mapping, first = by_mapping, next(iter(by_mapping.values()))
        self._protocols = [exposure.plan.protocol for exposure in first]
        depositions = [exposure.deposition for in_turn in by_mapping.values() for exposure in in_turn]
        self._grid = heat_grid(first[0].medium.head, depositions, self._protocols)

    def _prepared(self, mapping: str) -> tuple[ScanMedium, Volume, list[np.ndarray]]:
        in_turn = self._by_mapping[mapping]
        labels = labels_on(self._grid, in_turn[0].medium, self._protocols[0])
        return in_turn[0].medium, labels, [heat_on(self._grid, exposure.deposition) for exposure in in_turn]

    def dose(self, aim_mm: np.ndarray, progress: Progress) -> Dose:
        doses, by_mapping = [], {}
        for (name, in_turn), part in zip(self._by_mapping.items(), progress.each(self._by_mapping), strict=True):
            medium, labels, heats = self._prepared(name)
            heating = heat_head(medium, labels, list(zip(heats, self._protocols, strict=True)), aim_mm, part)
            doses.append(Dose(worst_indices([exposure.indices for exposure in in_turn]), heating))
            at_focus = {key: max(exposure.at_focus[key] for exposure in in_turn) for key in in_turn[0].at_focus}
            by_mapping[name] = at_focus | asdict(doses[-1].indices) | heating.summary()
        return Dose(
            worst_indices([each.indices for each in doses]), worst_of([each.heating for each in doses]), by_mapping
        )

    def longest_s(self, aim_mm: np.ndarray, progress: Progress) -> tuple[float, bool]:
        prepared = [self._prepared(name) for name in self._by_mapping]

        def highest_rise_c(protocol: Protocol) -> float:
            part = progress.part(0, 0, f"trying {protocol.duration_s:.3g} s")
            heatings = (
                heat_head(medium, labels, [(heat, protocol)], aim_mm, part) for medium, labels, (heat,) in prepared
            )
            return max(max(heating.temperature_rise_c.values()) for heating in heatings)

        return longest_duration_s(self._protocols[0], highest_rise_c)


def dose_of(exposure: Exposure, aim_mm: np.ndarray, progress: Progress) -> Dose:
    return _Heater({exposure.plan.solve.mapping.name: [exposure]}).dose(aim_mm, progress)


def _notes(exposed: _Exposed, skulls: dict[str, Dose]) -> list[str]:
    fields, plan = exposed.fields, exposed.fields.plan
    notes = list(fields.notes)
    if any(boils(dose.heating.peak_temperature_c) for dose in skulls.values()):
        notes.insert(
            0, "Tissue would boil. The model does not hold there: check the level, the duty cycle and the units."
        )
    if fields.distinct_delivered:
        notes.append("The rCT's indices, heating and ranges are those that the sCT's drive delivers through it.")
    cycles = plan.protocol.cycles(plan.transducer.frequency_hz)
    if cycles < (settling := max(field.periods for field in fields.skulls.values())):
        notes.append(
            f"A pulse of {cycles:.0f} cycles is shorter than the {settling} that the field took to settle, so it may "
            "not build the standing waves that these figures include."
        )
    return notes


def _require_one_session(plans: Sequence[Plan]) -> None:
    if len(plans) > MOST_IN_SEQUENCE or sum(plan.protocol.total_s for plan in plans) > MAX_TOTAL_S:
        raise InputError(f"A sequence is limited to {MOST_IN_SEQUENCE} targets and {MAX_TOTAL_S / 3600:g} hours.")
    for plan in plans[1:]:
        for name in ("baseline_c", "water_c", "perfusion"):
            if getattr(plan.protocol, name) != getattr(plans[0].protocol, name):
                raise InputError(f"{plans[0].name} and {plan.name} differ in {name}, and a sequence has one for all.")
        if plan.dose_mappings != plans[0].dose_mappings:
            raise InputError(
                f"{plans[0].name} and {plan.name} have different HU mappings, and a sequence has one head."
            )


def dose_in_turn(
    case: Case,
    plans: Sequence[Plan],
    chosen: int = 0,
    store: Store | None = None,
    progress: Progress = SILENT,
    hardware: Hardware = Hardware(),
    *,
    longest: bool = False,
) -> DoseResult:
    """Each begins when the last one's `after_s` is over. The fields and the target's curve are the chosen plan's."""
    _require_one_session(plans)
    for plan in plans:
        require_dosable(plan)
    store, mappings, plan = store or Store(), plans[0].dose_mappings, plans[chosen]
    parts = progress.part(0, 0.85).each(each.name if len(plans) > 1 else "" for each in plans)
    exposed = [_exposed(case, each, mappings, store, hardware, part) for each, part in zip(plans, parts, strict=True)]
    skulls = {}
    for kind, part in zip(
        case.skulls, progress.part(0.85, 1, "Heating").each(SKULL_NAMES[k] for k in case.skulls), strict=True
    ):
        heater = _Heater({each.name: [one.skulls[kind][each.name] for one in exposed] for each in mappings})
        skulls[kind] = found = heater.dose(plan.pose.aim_mm, part)
        if longest:
            is_too_loud = max(found.indices.mechanical_index_by_tissue.values()) > MECHANICAL_INDEX_LEVEL
            seconds, is_limited = (0.0, True) if is_too_loud else heater.longest_s(plan.pose.aim_mm, part.part(1, 1))
            skulls[kind] = replace(found, longest_duration_s=seconds, duration_is_limited=is_limited)
    sequence = tuple(
        Sonication(
            one.fields,
            one.free_field,
            {kind: worst_indices([each.indices for each in found.values()]) for kind, found in one.skulls.items()},
            measure(case, one.fields.plan).contact,
        )
        for one in (exposed if len(plans) > 1 else ())
    )
    notes = list(dict.fromkeys(note for one in exposed for note in _notes(one, skulls)))
    return DoseResult(case, plan, notes, skulls, exposed[chosen].fields, exposed[chosen].free_field, sequence=sequence)


def dose(
    case: Case,
    plan: Plan,
    store: Store | None = None,
    progress: Progress = SILENT,
    hardware: Hardware = Hardware(),
    *,
    longest: bool = False,
) -> DoseResult:
    return dose_in_turn(case, [plan], 0, store, progress, hardware, longest=longest)
