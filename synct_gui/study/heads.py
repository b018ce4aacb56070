"""The skull paper's study of one head."""

from collections.abc import Callable
from functools import cache

import numpy as np

from synct_gui.comparison.cohort import FIELD_MEASURES
from synct_gui.comparison.results import difference_map_percent, phase_difference_rad
from synct_gui.core import transforms
from synct_gui.core.progress import Progress
from synct_gui.io.scan import Scan
from synct_gui.options.choices import Correction
from synct_gui.placement.search import best_pose
from synct_gui.plan.case import RCT, SCT, Case, Head
from synct_gui.plan.store import ONLY_THE_LAST_SOLVE, Store
from synct_gui.plan.targets import Plan, PlanSet
from synct_gui.planner.atlas import atlas_target
from synct_gui.planner.measuring import measure
from synct_gui.planner.planner import Planner
from synct_gui.reports import summaries
from synct_gui.reports.figures import plans as figures
from synct_gui.study.settings import Model
from synct_gui.study.steps import Found, Task, key_of, model_key_of
from synct_gui.study.subject import SubjectStudy


def study_head(task: Task, progress: Progress) -> Found:
    study = _HeadStudy(task)
    return study.finished(study.models, study.with_model, progress)


def _flat(summary: summaries.Summary, names: tuple[str, ...] = ()) -> Found:
    """The two skulls' numbers side by side, and then their comparison's."""
    shared = [
        name for name, value in summary[RCT].items() if name in summary[SCT] and not isinstance(value, tuple | bool)
    ]
    row = {f"{kind}_{name}": summary[kind][name] for name in names or shared for kind in (RCT, SCT)}
    for name in () if names else ("sdr_interval", "thickness_interval_mm"):
        low, high = summary[SCT].get(name, (None, None))
        row |= {f"sct_{name}_low": low, f"sct_{name}_high": high}
    return row | {name: value for name, value in summary["comparison"].items() if not isinstance(value, list | dict)}


class _HeadStudy(SubjectStudy):
    @property
    def _pair_key(self) -> str:
        return model_key_of(self.task.digests_of("mr", "ct"), self.settings.aligned)

    def register(self, moving: Scan, ct: Scan, progress: Progress) -> np.ndarray:
        fit = super().register
        found = self.steps.get("registration", self._pair_key, lambda: {"matrix": fit(moving, ct, progress).tolist()})
        return np.array(found["matrix"])

    def _targets(self, case: Callable[[], Case], progress: Progress) -> dict[str, list[float]]:
        if self.subject.target_mm:
            return {"given": list(self.subject.target_mm)}
        names = self.settings.targets
        return self.steps.get(
            "targets",
            key_of(self._pair_key, names),
            lambda: {name: atlas_target(case(), name, progress=progress) for name in names},
        )

    def with_model(self, model: Model, progress: Progress) -> Found:
        stage, key = self.settings.stage, key_of(self._pair_key, self.sct_key(model.sha256))
        early = progress.part(0, 0.1 if stage == "simulate" else 1)
        case = cache(
            lambda: self.build(self.inputs(model, aligned=self.settings.aligned), early.part(0, 0.6), kind=Head)
        )
        scores = self.scores(case, key)
        found: Found = {"images": scores, "rays": [], "fields": [], "files": dict(scores["files"])}
        template, plans = self.settings.plan, []
        targets = {} if stage == "images" else self._targets(case, early.part(0.7, 0.9, "Finding the targets"))
        for (name, target_mm), part in zip(targets.items(), progress.part(0.1, 1).each(targets), strict=True):
            plan = template.changed(name=name[:80], pose=template.pose.changed(target_mm=target_mm))
            rays = self._rays(case, plan, key)
            plans.append(plan := plan.changed(pose=rays["pose"]))
            found["rays"].append({"target": name, **rays})
            solves = Store(memory_bytes=ONLY_THE_LAST_SOLVE)
            for correction, share in zip(Correction, part.each(Correction), strict=True) if stage == "simulate" else ():
                field = self._field(
                    case, plan.changed(drive=plan.drive.changed(correction=correction)), key, solves, share
                )
                found["fields"].append({"target": name, "correction": correction, **field["row"]})
                found["files"] |= {f"field {name}": file for file in field["files"].values()}
        if not plans:
            centre_mm = self.steps.get("centre", key, lambda: {"mm": case().first_target_mm.round().tolist()})["mm"]
            plans = [template.changed(pose=template.pose.changed(target_mm=centre_mm))]
        found["files"]["plan"] = self.saved_plan(case, plans, key)
        return found

    def _rays(self, case: Callable[[], Case], plan: Plan, key: str) -> Found:
        def work() -> Found:
            pose = best_pose(case(), plan).best
            result = measure(case(), plan.changed(pose=pose))
            real, synthetic = result.skulls[RCT], result.skulls[SCT]
            shared = real.active_kranion & synthetic.active_kranion
            drives = (shared * np.exp(1j * metrics.kranion_phase_rad) for metrics in (real, synthetic))
            place = dict(zip(("x_mm", "y_mm", "z_mm"), transforms.as_point(pose.target_mm), strict=True))
            return {
                "pose": pose.model_dump(),
                "active": ["".join(map(str, metrics.active.astype(int))) for metrics in (real, synthetic)],
                "row": place
                | {
                    "tilt_x_deg": pose.tilt_deg[0],
                    "tilt_y_deg": pose.tilt_deg[1],
                    **_flat(summaries.ray_summary(result)),
                }
                | {"kranion_phase_difference_rad": phase_difference_rad(*drives) if shared.any() else None},
            }

        return self.steps.get("rays", key_of(key, plan.placement, plan.rays), work)

    def _field(self, case: Callable[[], Case], plan: Plan, key: str, solves: Store, progress: Progress) -> Found:
        key = key_of(key, plan.placement, plan.solve, plan.drive, plan.rays)

        def work() -> Found:
            planner = Planner.of(case(), PlanSet(plans=(plan,)), (), solves, self.settings.hardware)
            result, files = planner.simulate(progress=progress), {}
            solves.forget(plan)
            if plan.drive.correction is Correction.TIME_REVERSAL:
                files["field"] = f"field-{key}.svg"
                figure = figures.pressure_figure(result, difference_map_percent(*result.skulls.values()))
                figures.save_figure(figure, result.case.caption, self.steps.folder / files["field"])
            return {"row": _flat(summaries.field_summary(result), FIELD_MEASURES), "files": files}

        return self.steps.get("field", key, work)
