"""One case with its targets and results. The window, the commands, studies and scripts all plan through this."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from synct_gui.acoustics.sources.abilities import require_possible
from synct_gui.core.errors import InputError
from synct_gui.core.files import require_writable
from synct_gui.core.progress import SILENT, Progress
from synct_gui.options.groups import Frame, Hardware, PlanOptions, RegionOptions, Scene, Signing
from synct_gui.placement.constraints import require_in_head
from synct_gui.placement.seating import seated
from synct_gui.plan.case import RCT, Case
from synct_gui.plan.file import PLAN_ENDING, write_plan
from synct_gui.plan.results import (
    CorrectionResult,
    DeliveryResult,
    DoseResult,
    FieldResult,
    PlacementResult,
    RayResult,
    Result,
    Solved,
)
from synct_gui.plan.store import Store
from synct_gui.plan.targets import Plan, PlanSet
from synct_gui.planner import dosing, simulating
from synct_gui.planner.atlas import atlas_target, world_from_template
from synct_gui.planner.cases import CaseBuilder
from synct_gui.planner.delivering import compare_deliveries
from synct_gui.planner.live import Responses, live, solve_responses
from synct_gui.planner.measuring import measure
from synct_gui.planner.navigation import with_deliveries
from synct_gui.planner.placing import rank_placements
from synct_gui.planner.plan_files import require_nothing_lost
from synct_gui.planner.plan_options import aimed
from synct_gui.planner.ranges import checked_error_mm, with_ranges
from synct_gui.planner.regions import read_region
from synct_gui.planner.scenes import load_scene
from synct_gui.reports import summaries
from synct_gui.reports.staging import results_folder

File = str | Path


@dataclass(frozen=True)
class Contents:
    """All that a plan's file holds."""

    case: Case
    plans: PlanSet
    results: list[Solved]

    def write(self, path: Path) -> None:
        write_plan(path, self.case, self.plans, self.results)


class Planner:
    """Opens a case once, holds its targets, and computes what each of them would get. docs/python.md has examples.

    A method that takes a `name` acts on the target of that name, or by default on the chosen one. Its `options` are
    the commands' options for a transducer, a pose, a solver, a drive and a protocol.
    """

    case: Case
    plans: PlanSet
    store: Store
    hardware: Hardware

    def __init__(
        self, plan: File | None = None, *, cache: File | None = None, progress: Progress = SILENT, **scene: Any
    ) -> None:
        """Open a saved plan, or images.

        Args:
            plan: A .synct file.
            cache: A folder in which solves are kept between runs.
            scene: The commands' options. Images with no target get one in the middle of the head.
        """
        options = Scene.checked(**scene)
        if cache:
            require_writable(Path(cache))
        loaded = load_scene(Path(plan) if plan else None, options, CaseBuilder(), progress)
        store = Store(Path(cache) if cache else None)
        self._start(loaded.case, loaded.plans, loaded.results, store, Hardware(**options.given(Hardware)))
        self.path = Path(plan) if plan else None

    @classmethod
    def of(
        cls,
        case: Case,
        plans: PlanSet,
        results: Sequence[Solved] = (),
        store: Store | None = None,
        hardware: Hardware = Hardware(),
    ) -> Planner:
        """From a case that is open already."""
        planner = cls.__new__(cls)
        planner._start(case, plans, results, store or Store(), hardware)
        return planner

    def _start(self, case: Case, plans: PlanSet, results: Sequence[Solved], store: Store, hardware: Hardware) -> None:
        self.case, self.plans, self.store, self.hardware = case, plans, store, hardware
        self._responses: Responses | None = None
        store.keep(*results)
        self.mark_saved(self.contents(), None)

    def frozen(self) -> Planner:
        """For a job on another thread: later edits do not reach it, and its results join this planner's."""
        return copy(self)

    @property
    def names(self) -> list[str]:
        """Of the targets."""
        return [plan.name for plan in self.plans.plans]

    def target(self, name: str | None = None) -> Plan:
        """A target with all its settings."""
        return (self.plans if name is None else self.plans.choosing(name)).current

    def edit(self, change: Callable[[PlanSet], PlanSet]) -> None:
        """Change the targets in any way. A change that is refused leaves them as they were."""
        plans = change(self.plans)
        require_in_head(self.case, plans.current.pose.target_mm)
        before = {plan.id: plan.placement for plan in self.plans.plans}
        for plan in plans.plans:
            if plan.placement != before.get(plan.id):
                plans = plans.with_changed(plan := seated(self.case, plan))
                require_possible(plan.placement)
        self.plans = plans

    def add_target(self, name: str, *, progress: Progress = SILENT, **options: Any) -> None:
        """Add a target with the chosen one's settings, and choose it.

        Without `target=(x, y, z)`, the name is one of the atlas's, such as vim-left or mni:-20,0,40.
        """
        if name.casefold() in map(str.casefold, self.names):
            raise InputError(f"There is a target called {name} already.")
        if options.get("target") is None:
            options["target"] = atlas_target(self.case, name, progress=progress)
        plan = self._plan(None, options, progress)
        plan = plan.at_another_target(name, plan.pose).changed(name=name)
        self.edit(lambda plans: plans.added(plan))

    def change(self, name: str | None = None, *, progress: Progress = SILENT, **options: Any) -> None:
        """Change a target for good. `target=(x, y, z)` moves it."""
        plan = self._plan(name, options, progress)
        self.edit(lambda plans: plans.with_changed(plan))

    def choose(self, name: str) -> None:
        """Make this the target that the other methods mean by default."""
        self.plans = self.plans.choosing(name)

    def rename(self, name: str, new_name: str) -> None:
        """The target keeps its results."""
        self.plans = self.plans.with_changed(self.target(name).changed(name=new_name))

    def remove(self, name: str) -> None:
        """Any target but the last."""
        if len(self.names) == 1:
            raise InputError("A plan needs at least one target.")
        chosen, left = self.target().name, self.plans.choosing(name).without_current()
        self.plans = left if chosen.casefold() == name.casefold() else left.choosing(chosen)

    def take_case(self, case: Case) -> None:
        """Go on with more images of the same head, or another sCT. Each device keeps its place on the head."""
        before = self.case
        if RCT not in before.skulls:
            self.plans = self.plans.moved(case.world_from_mr @ np.linalg.inv(before.world_from_mr))
        elif len(before.skulls) == 2 and before.mr and case.mr and before.mr.volume.digest == case.mr.volume.digest:
            case = case.realigned(before.world_from_mr)  # with any nudges
        self.case = case
        self.plans = self.plans.changed(plans=[seated(case, plan) for plan in self.plans.plans])

    def world_from_mni(self, progress: Progress = SILENT) -> np.ndarray:
        """The affine fit of Colin27 to this head."""
        return world_from_template(self.case, progress=progress)

    def load_region(
        self,
        file: File,
        name: str | None = None,
        *,
        space: str | None = None,
        threshold: float | None = None,
        progress: Progress = SILENT,
    ) -> None:
        """Give a target a mask, or a map at a threshold. `space` is mr or mni."""
        options = RegionOptions.checked(region=file, region_space=space, region_threshold=threshold)
        region = read_region(self.case, options, lambda: self.world_from_mni(progress))
        self.plans = self.plans.with_changed(self.target(name).changed(region=region))

    def load_deliveries(
        self, file: File, *, frame: Frame | None = None, instrument_offset_mm: float | None = None
    ) -> None:
        """Attach the poses in a navigator's log to the targets that they were meant for."""
        plans = with_deliveries(self.case, self.plans.plans, Path(file), frame, instrument_offset_mm)
        self.plans = self.plans.changed(plans=plans)

    def _plan(self, name: str | None, options: dict[str, Any], progress: Progress) -> Plan:
        plan = self.target(name)
        return aimed(PlanOptions.checked(**options), self.case, plan, progress.part(0, 0)) if options else plan

    def _kept[Kind: Solved](self, result: Kind) -> Kind:
        """A trial with other options does not displace the target's own result."""
        if any(result.holds_for(self.case, plan) for plan in self.plans.plans if plan.id == result.plan.id):
            self.store.keep(*([result.fields] if isinstance(result, DoseResult) else []), result)
        return result

    def _known[Kind: (FieldResult, CorrectionResult, DoseResult)](self, kind: type[Kind], plan: Plan) -> Kind | None:
        """It is given this very plan, so that what is written of it names today's settings."""
        found = self.store.current(kind, self.case, plan)
        if found is None or (found.case is self.case and found.plan == plan):
            return found
        if isinstance(found, DoseResult):
            found = replace(found, fields=replace(found.fields, case=self.case, plan=plan))
        return replace(found, case=self.case, plan=plan)

    def rays(self, name: str | None = None, *, progress: Progress = SILENT, **options: Any) -> RayResult:
        """Measure each skull along every element's ray. `options` hold for this call only."""
        return measure(self.case, self._plan(name, options, progress))

    def forecast(self, name: str | None = None, **options: Any) -> simulating.Forecast:
        """The grid, memory and time that `simulate` would take. Raises `InputError` for whatever would stop it."""
        return simulating.forecast(self.case, self._plan(name, options, SILENT), self.hardware)

    def simulate(self, name: str | None = None, *, progress: Progress = SILENT, **options: Any) -> FieldResult:
        """The pressure field through each skull. What has been solved before is not solved again."""
        plan = self._plan(name, options, progress)
        known = self._known(FieldResult, plan)
        return self._kept(known or simulating.simulate(self.case, plan, self.store, progress, self.hardware))

    def corrections(self, name: str | None = None, *, progress: Progress = SILENT, **options: Any) -> CorrectionResult:
        """The target pressure and the phases of all three corrections, from one solve for each skull."""
        plan = self._plan(name, options, progress)
        known = self._known(CorrectionResult, plan)
        return self._kept(known or simulating.compare_corrections(self.case, plan, self.store, progress, self.hardware))

    def responses(self, name: str | None = None, *, progress: Progress = SILENT, **options: Any) -> Responses:
        """The solves in reverse that `live` and `placements` rest on. They are made once for each aim and frequency."""
        return self._responses_for(self._plan(name, options, progress), progress)

    def _responses_for(self, plan: Plan, progress: Progress) -> Responses:
        if not (self._responses and self._responses.holds_for(self.case, plan)):
            self._responses = solve_responses(self.case, plan, self.store.solves, self.hardware, progress)
        return self._responses

    def live(self, name: str | None = None, *, progress: Progress = SILENT, **options: Any) -> CorrectionResult:
        """As `corrections`; but after a target's first call, any other pose, elements or drive takes milliseconds."""
        plan = self._plan(name, options, progress)
        if not (self._responses and self._responses.holds_for(self.case, plan)):
            simulating.require_solvable(self.case, plan)
        return live(measure(self.case, plan), self._responses_for(plan, progress))

    def placements(self, name: str | None = None, *, progress: Progress = SILENT, **options: Any) -> PlacementResult:
        """Places for the device, by the full-wave pressure that they bring to the target. The best is first."""
        return rank_placements(
            self.case, self._plan(name, options, progress), self.store.solves, self.hardware, progress
        )

    def deliveries(self, name: str | None = None, *, progress: Progress = SILENT) -> DeliveryResult:
        """How far each recorded pose was off, and the pressure that the planned target got from it."""
        plan = self.target(name)
        if not plan.deliveries:
            raise InputError(f"No recorded pose belongs to {plan.name}. Read a navigator's log first.")
        planned = self.live(name, progress=progress.part(0, 0.5 if plan.pose.aims_off_target else 0.95))
        unsteered = plan.changed(pose=plan.pose.changed(steer_mm=(0, 0, 0)))
        responses = self._responses_for(unsteered, progress.part(0.5, 0.95))
        return compare_deliveries(planned, responses, progress.part(0.95, 1))

    def dose(
        self,
        name: str | None = None,
        *,
        ranges: bool = False,
        position_error_mm: float | None = None,
        longest: bool = False,
        progress: Progress = SILENT,
        **options: Any,
    ) -> DoseResult:
        """Exposure indices and heating. With `ranges`, also how far they move when the assumptions do.

        With `longest`, also the longest sonication that stays under the ITRUSST levels.
        """
        error_mm = checked_error_mm(ranges, position_error_mm)
        plan, share = self._plan(name, options, progress), 0.1 if ranges else 1
        result = self._known(DoseResult, plan)
        if not result or (longest and result.skulls[self.case.planning_kind].longest_duration_s is None):
            result = dosing.dose(self.case, plan, self.store, progress.part(0, share), self.hardware, longest=longest)
        if ranges and error_mm != result.position_error_mm:
            result = with_ranges(result, error_mm, self.store, progress.part(share, 1, "Ranges"), self.hardware)
        return self._kept(result)

    def sequence(self, names: Sequence[str] = (), *, progress: Progress = SILENT) -> DoseResult:
        """The dose of these targets in turn, or of all: heat is carried over, and dose adds up. A name may repeat."""
        plans = [self.target(name) for name in names or self.names]
        chosen = plans.index(self.target()) if self.target() in plans else 0
        result = dosing.dose_in_turn(self.case, plans, chosen, self.store, progress, self.hardware)
        for each in result.sequence:
            self._kept(each.fields)
        return result

    def latest[Kind: Solved](self, kind: type[Kind], name: str | None = None) -> Kind | None:
        """A target's last result of this kind, which may be out of date."""
        return self.store.latest(kind, self.case, self.target(name))

    def is_current(self, result: Result, name: str | None = None) -> bool:
        """Whether computing it for this target now would give the same."""
        return result.holds_for(self.case, self.target(name))

    @staticmethod
    def summary(result: Result) -> summaries.Summary:
        """A result's figures, as summary.json holds them."""
        return summaries.whole(result, _rays_of(result))

    @staticmethod
    def write(
        result: Result,
        out: File,
        *,
        metric: str = "sdr",
        rms: bool = False,
        mni: bool = False,
        progress: Progress = SILENT,
        **signing: str | None,
    ) -> None:
        """Write a result's files to a folder, as its command does. With `mni`, its fields are in that space too.

        A report is headed by `study_code`, `participant_code`, `operator` and `date`.
        """
        from synct_gui.reports.field_files import write_in_mni
        from synct_gui.reports.folders import write_result

        with results_folder(Path(out)) as staged:
            write_result(
                result, _rays_of(result), staged, progress, metric=metric, rms=rms, signing=Signing.checked(**signing)
            )
            if mni and isinstance(result, FieldResult | DoseResult):
                write_in_mni(result, world_from_template(result.case), staged)

    def contents(self) -> Contents:
        return Contents(self.case, self.plans, self.store.worth_saving(self.case, self.plans.plans))

    @property
    def is_modified(self) -> bool:
        """Whether it holds anything that its file does not."""
        saved, now = self._saved, self.contents()
        return not saved or (saved.case, saved.plans.plans, saved.results) != (now.case, now.plans.plans, now.results)

    def mark_saved(self, contents: Contents | None, path: Path | None) -> None:
        """`contents` were taken before the file was written, since the user may go on editing meanwhile."""
        self._saved, self.path = contents, path

    def save(self, out: File) -> None:
        """Write the plan with its results. It replaces another plan only if none of that one's targets is lost."""
        path, contents = plan_to_write(out), self.contents()
        if not (self.path and path.resolve() == self.path.resolve()):
            require_nothing_lost(path, self.case, self.plans)
        contents.write(path)
        self.mark_saved(contents, path)


def _rays_of(result: Result) -> RayResult:
    return result if isinstance(result, RayResult) else measure(result.case, result.plan)


def plan_to_write(out: File) -> Path:
    if (path := Path(out)).suffix.lower() != PLAN_ENDING:
        raise InputError(f"{out}: a plan's name must end in {PLAN_ENDING}.")
    require_writable(path.parent)
    return path
