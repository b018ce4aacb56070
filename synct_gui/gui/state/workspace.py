"""A `Planner` in signals, undo and background jobs. Views only read this and call its methods."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QUndoCommand, QUndoStack

from synct_gui.acoustics.preview import Preview
from synct_gui.core.errors import Cancelled, InputError
from synct_gui.core.progress import Progress
from synct_gui.gui.state.jobs import Work, Worker
from synct_gui.gui.state.live import Live
from synct_gui.gui.state.mni import MniFit
from synct_gui.options.groups import Hardware
from synct_gui.plan.case import Case
from synct_gui.plan.results import DeliveryResult, DoseResult, PlacementResult, RayResult, Solved
from synct_gui.plan.targets import Plan, PlanSet
from synct_gui.planner import simulating
from synct_gui.planner.measuring import measure
from synct_gui.planner.planner import Contents, Planner
from synct_gui.transducers.transducer import Transducer


@dataclass(frozen=True, eq=False)
class _State:
    case: Case
    plans: PlanSet


@dataclass(frozen=True)
class HeatRequest:
    position_error_mm: float | None = None
    """With one, ranges are found too."""
    longest: bool = False
    in_sequence: bool = False


class _Edit(QUndoCommand):
    """Edits that share a gesture, such as one drag, undo together."""

    def __init__(
        self, text: str, before: _State, after: _State, gesture: object, restore: Callable[[_State], None]
    ) -> None:
        super().__init__(text)
        self.before, self.after, self.gesture, self._restore = before, after, gesture, restore

    def id(self) -> int:
        return 1

    def mergeWith(self, other: QUndoCommand) -> bool:
        if self.gesture is None or not isinstance(other, _Edit) or other.gesture != self.gesture:
            return False
        self.after = other.after
        return True

    def redo(self) -> None:
        self._restore(self.after)

    def undo(self) -> None:
        self._restore(self.before)


class Workspace(QObject):
    opened = Signal()
    """Another head."""
    case_changed = Signal()
    plan_changed = Signal()
    rays_changed = Signal()
    preview_changed = Signal()
    results_changed = Signal()
    placements_changed = Signal()
    selection_changed = Signal()
    modified_changed = Signal()
    told = Signal(str, bool)
    """A message for the user, and whether it is an error."""

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._planner: Planner | None = None
        self.hardware = Hardware()
        self.rays: RayResult | None = None
        self.previews: dict[str, Preview] = {}
        self.placements: PlacementResult | None = None
        """Those on show, which may be out of date."""
        self.selected_ray: int | None = None
        self.history = QUndoStack(self)
        self.job, self.saving, self._tracing, self._previewing = (Worker(self) for _ in range(4))
        for worker in (self.job, self.saving, self._tracing):
            worker.failed.connect(self.tell_error)
        self._previewing.failed.connect(lambda _error: self._show_previews({}))
        self.live, self.mni = Live(self), MniFit(self)
        self.first_world_from_mr = np.eye(4)
        """Before any nudge."""

    @property
    def is_open(self) -> bool:
        return self._planner is not None

    @property
    def planner(self) -> Planner:
        assert self._planner
        return self._planner

    @property
    def case(self) -> Case:
        return self.planner.case

    @property
    def plans(self) -> PlanSet:
        return self.planner.plans

    @property
    def plan(self) -> Plan:
        return self.plans.current

    @property
    def is_modified(self) -> bool:
        return self.is_open and self.planner.is_modified

    def mark_saved(self, planner: Planner, contents: Contents, path: Path) -> None:
        """`planner` may have been closed while its file was written."""
        planner.mark_saved(contents, path)
        self.modified_changed.emit()

    def open(self, planner: Planner) -> None:
        self._planner = planner
        self._start_afresh()

    def take_case(self, case: Case) -> None:
        """More images of the same head, or another sCT. Results stay, out of date."""
        self.planner.take_case(case)
        self._start_afresh()

    def _start_afresh(self) -> None:
        self.history.clear()
        self.first_world_from_mr = self.case.world_from_mr
        self.show_placements(None)
        self._show(None)
        self.opened.emit()

    @property
    def _state(self) -> _State:
        return _State(self.case, self.plans)

    def edit(self, text: str, change: Callable[[PlanSet], PlanSet], gesture: object = None) -> None:
        """A change that is refused leaves the plan as it was, and the views are told to show that again."""
        trial = self.planner.frozen()
        try:
            trial.edit(change)
        except InputError as error:
            self.tell_error(error)
            self.plan_changed.emit()
            return
        if trial.plans != self.plans:
            self.history.push(_Edit(text, self._state, _State(self.case, trial.plans), gesture, self._restore))

    def edit_plan(self, text: str, change: Callable[[Plan], Plan], gesture: object = None) -> None:
        self.edit(text, lambda plans: plans.with_current(change(plans.current)), gesture)

    def edit_part(self, text: str, part: str, gesture: object = None, **values: Any) -> None:
        """`part` is pose, transducer, rays, drive, solve or protocol."""
        self.edit_plan(text, lambda plan: plan.changed(**{part: getattr(plan, part).changed(**values)}), gesture)

    def use_transducer(self, transducer: Transducer) -> None:
        self.edit_plan("Change the transducer", lambda plan: plan.with_transducer(transducer))

    def place_on_scalp(self, entry_mm: np.ndarray, gesture: object = None) -> None:
        """The device comes to rest there, facing the target."""

        def place(plan: Plan) -> Plan:
            tilt_deg = np.round(plan.pose.through(entry_mm).tilt_deg, 1).tolist()
            return plan.changed(pose=plan.pose.changed(tilt_deg=tilt_deg, on_scalp=True))

        self.edit_plan("Place the transducer", place, gesture)

    def replace_case(self, text: str, case: Case) -> None:
        """With another of the same head, which can be undone."""
        self.history.push(_Edit(text, self._state, _State(case, self.plans), None, self._restore))

    def realign(self, world_from_mr: np.ndarray) -> None:
        self.replace_case("Nudge the registration", self.case.realigned(world_from_mr))

    def _restore(self, state: _State) -> None:
        before = self._state
        self.planner.case, self.planner.plans = state.case, state.plans
        self._show(before)

    def _show(self, before: _State | None) -> None:
        new_case = not before or before.case is not self.case
        if new_case or (before and before.plans.current.transducer != self.plan.transducer):
            self.rays, self.previews, self.selected_ray = None, {}, None
        if new_case:
            self.case_changed.emit()
        case, plan = self.case, self.plan
        self._tracing.request(lambda _: measure(case, plan), self._show_rays)
        self.plan_changed.emit()
        self.modified_changed.emit()
        if not self.rays:
            self.rays_changed.emit()

    def _fits(self, rays: RayResult) -> bool:
        return rays.case is self.case and rays.plan.transducer == self.plan.transducer

    def _show_rays(self, rays: RayResult) -> None:
        if self._fits(rays):
            self.rays = rays
            self.rays_changed.emit()
            self._previewing.request(
                lambda _: simulating.preview(rays), lambda found: self._show_previews(found if self._fits(rays) else {})
            )

    def _show_previews(self, previews: dict[str, Preview]) -> None:
        self.previews = previews
        self.preview_changed.emit()

    def select(self, ray: int | None) -> None:
        self.selected_ray = ray
        self.selection_changed.emit()

    def toggle_rays(self, rays: Sequence[int]) -> None:
        """Switch their elements off; or on, if all are off already."""
        elements = frozenset(self.plan.transducer.rays.element[list(rays)].tolist())
        off = self.plan.elements_off
        self.edit_plan(
            "Switch elements",
            lambda plan: plan.changed(elements_off=off - elements if elements <= off else off | elements),
        )

    def current[Kind: Solved](self, kind: type[Kind]) -> Kind | None:
        return self.planner.store.current(kind, self.case, self.plan)

    def run(self, label: str, work: Work, on_done: Callable[[Any], None]) -> None:
        if self.job.busy:
            self.told.emit("Another job is running. Wait for it, or cancel it.", True)
        else:
            self.job.request(lambda progress: work(progress.part(0, 1, label)), on_done)

    def for_job(self) -> Planner:
        """Edits that are made while the job runs do not reach it."""
        planner = self.planner.frozen()
        planner.hardware = self.hardware
        return planner

    def _show_results(self, _result: object = None) -> None:
        self.results_changed.emit()
        self.modified_changed.emit()

    def _run_solve(self, label: str, work: Work, on_done: Callable[[Any], None]) -> None:
        self.run(label, self.live.taking_turns(work, goes_first=not self.job.busy), on_done)

    def rank_placements(self) -> None:
        planner = self.for_job()
        work = self.live.taking_turns(lambda progress: planner.placements(progress=progress), goes_first=False)
        self.run("Placements", work, self.show_placements)

    def show_placements(self, result: PlacementResult | None) -> None:
        self.placements = result
        self.placements_changed.emit()

    @property
    def current_placements(self) -> PlacementResult | None:
        return self.placements if self.placements and self.planner.is_current(self.placements) else None

    def take_placement(self, index: int) -> None:
        if result := self.current_placements:
            self.edit_plan("Take a placement", lambda plan: plan.changed(pose=result.pose(index)))

    def simulate(self) -> None:
        planner = self.for_job()
        self._run_solve("Simulating", lambda progress: planner.simulate(progress=progress), self._show_results)

    def compare_corrections(self) -> None:
        planner = self.for_job()
        self._run_solve(
            "Comparing corrections", lambda progress: planner.corrections(progress=progress), self._show_results
        )

    def compare_deliveries(self, then: Callable[[DeliveryResult], None]) -> None:
        planner = self.for_job()
        work = self.live.taking_turns(lambda progress: planner.deliveries(progress=progress), goes_first=False)
        self.run("Delivered poses", work, then)

    def heat(self, request: HeatRequest, then: Callable[[DoseResult], None] | None = None) -> None:
        planner, error_mm = self.for_job(), request.position_error_mm

        def work(progress: Progress) -> DoseResult:
            if request.in_sequence and len(planner.names) > 1:
                return planner.sequence(progress=progress)
            return planner.dose(
                ranges=error_mm is not None, position_error_mm=error_mm, longest=request.longest, progress=progress
            )

        def done(result: DoseResult) -> None:
            self._show_results()
            if then:
                then(result)

        self._run_solve("", work, done)

    def tell_error(self, error: Exception) -> None:
        self.told.emit(str(error), not isinstance(error, Cancelled))
