"""One command on a scene: every target that it asks for, into one folder."""

import shutil
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from synct_gui.core.errors import InputError, naming
from synct_gui.core.files import require_writable
from synct_gui.core.progress import Progress
from synct_gui.options.groups import Frame, Hardware, Scene
from synct_gui.plan.results import Result
from synct_gui.plan.store import ONLY_THE_LAST_SOLVE, Store
from synct_gui.plan.targets import Plan
from synct_gui.planner.cases import CaseBuilder
from synct_gui.planner.exchange import export_kranion
from synct_gui.planner.planner import File, Planner
from synct_gui.planner.scenes import load_scene, require_target
from synct_gui.reports.staging import SUMMARY_FILE, require_no_study, results_folder, target_folder
from synct_gui.reports.summaries import Summary, write_json

_BUILDER = CaseBuilder()
"""Holds the last case, so that a script's next call on the same files need not open it again."""
_WRITING_SHARE = 0.08


class Run:
    def __init__(
        self,
        plan: File | None,
        options: Mapping[str, Any],
        progress: Progress,
        *,
        out: File | None = None,
        cache: File | None = None,
        whole_plan: bool = True,
        with_results: bool = True,
        frame_is_for_output: bool = False,
    ) -> None:
        self._out, solves, path = (Path(file) if file else None for file in (out, cache, plan))
        for folder in filter(None, (self._out, solves)):
            require_writable(folder)
            require_no_study(folder)
        scene = Scene.checked(**options)
        require_target(path, scene)
        if scene.frame and not (scene.targets or frame_is_for_output):
            raise InputError(
                "--frame applies only to a file of targets. --target is in the CT's frame, if there is one."
            )
        loaded = load_scene(path, scene, _BUILDER, progress, whole_plan=whole_plan, with_results=with_results)
        store, hardware = Store(solves, ONLY_THE_LAST_SOLVE), Hardware(**scene.given(Hardware))
        self.planner = Planner.of(loaded.case, loaded.plans, loaded.results, store, hardware)
        self.planner.path, self._asked = path, loaded.asked
        self._several = len(self._asked) > 1

    def load_deliveries(self, log: Path, frame: Frame | None, instrument_offset_mm: float | None) -> None:
        """Only the targets that get a pose are run."""
        planner, asked = self.planner, {plan.id for plan in self._asked}
        planner.load_deliveries(log, frame=frame, instrument_offset_mm=instrument_offset_mm)
        self._asked = tuple(plan for plan in planner.plans.plans if plan.id in asked and plan.deliveries)
        if not self._asked:
            raise InputError(f"{log}: all of its poses belong to other targets of the plan.")
        self._several = len(self._asked) > 1
        if not planner.target().deliveries:
            planner.choose(self._asked[0].name)

    def _blaming(self, plan: Plan) -> AbstractContextManager:
        return naming(f"Target {plan.name} (--target-name runs just one)") if self._several else nullcontext()

    def _forecast(self, plan: Plan) -> str:
        with self._blaming(plan):
            return str(self.planner.forecast(plan.name))

    def forecast(self) -> str:
        found = [
            f"{plan.name}: {self._forecast(plan)}" if self._several else self._forecast(plan) for plan in self._asked
        ]
        return "\n".join(found)

    def require_solvable(self, also: Callable[[Plan], None] | None = None) -> None:
        """So that the last target is not refused after the others' work."""
        for plan in self._asked if self._several else ():
            self._forecast(plan)
            with self._blaming(plan):
                if also:
                    also(plan)

    def over_targets(self, compute: Callable[[str, Progress], Result], progress: Progress, **writing: Any) -> Summary:
        """The chosen target's summary. Where there are several, it holds them all under `targets`."""
        planner, found = self.planner, {}
        parts = progress.each(plan.name if self._several else "" for plan in self._asked)
        with results_folder(self._out) if self._out else nullcontext() as staged:
            for number, (plan, part) in enumerate(zip(self._asked, parts, strict=True), start=1):
                with self._blaming(plan):
                    result = compute(plan.name, part.part(0, 1 - _WRITING_SHARE))
                found[plan.name] = planner.summary(result)
                if staged:
                    folder = staged / target_folder(number, plan.name) if self._several else staged
                    planner.write(result, folder, progress=part.part(1 - _WRITING_SHARE, 1, "Writing"), **writing)
                    if self._several and plan.id == planner.target().id:
                        shutil.copytree(folder, staged, dirs_exist_ok=True)
                planner.store.forget(plan)  # many targets' fields would not fit in memory
            summary = found[planner.target().name] | ({"targets": found} if self._several else {})
            if staged and self._several:
                from synct_gui.reports.tables import write_target_table

                write_target_table(found, staged)
                write_json(summary, staged / SUMMARY_FILE)
        return summary

    def in_sequence(self, progress: Progress, **writing: Any) -> Summary:
        result = self.planner.sequence(
            [plan.name for plan in self._asked], progress=progress.part(0, 1 - _WRITING_SHARE)
        )
        if self._out:
            self.planner.write(result, self._out, progress=progress.part(1 - _WRITING_SHARE, 1, "Writing"), **writing)
        return self.planner.summary(result)

    def export_kranion(self, folder: Path) -> None:
        export_kranion(self.planner.rays(), folder)
        for number, plan in enumerate(self._asked if self._several else (), start=1):
            if plan.transducer.is_array:
                export_kranion(self.planner.rays(plan.name), folder / target_folder(number, plan.name))
