"""What the studies of heads and of bones do alike for one subject. Nothing is read until a step needs it."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from synct_gui.core.files import file_digest
from synct_gui.core.progress import Progress
from synct_gui.core.volume import Volume
from synct_gui.imaging.modality import read_ct
from synct_gui.io.scan import Scan
from synct_gui.options.contrasts import Contrast
from synct_gui.options.groups import Inputs
from synct_gui.plan.case import Case
from synct_gui.plan.file import write_plan
from synct_gui.plan.targets import Plan, PlanSet
from synct_gui.planner.cases import CaseBuilder
from synct_gui.planner.evaluating import evaluate_case
from synct_gui.planner.synthetic_ct import read_uncertainty, save_sct
from synct_gui.reports import meshes
from synct_gui.reports.figures import images as image_figures
from synct_gui.reports.figures.plans import save_figure
from synct_gui.study.settings import GIVEN, Model
from synct_gui.study.steps import Found, Task, key_of, model_key_of


class SubjectStudy(CaseBuilder):
    """It builds cases as any planner does, but keeps the slow steps in the subject's folder."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.task, self.subject, self.settings, self.steps = task, task.subject, task.settings, task.steps
        for partial in self.steps.folder.rglob(".*"):  # left by a kill
            partial.unlink(missing_ok=True)

    @property
    def models(self) -> list[Model]:
        own = self.subject.sct
        return [*self.settings.models, *([Model(name=GIVEN, path=own, sha256=self.task.digests["sct"])] if own else [])]

    @property
    def contrast(self) -> Contrast | None:
        return self.subject.contrast or self.settings.contrast

    def sct_key(self, model_sha256: str) -> str:
        return model_key_of(self.task.digests_of("mr", "mr2"), model_sha256, self.contrast)

    def inputs(self, model: Model, **others: Any) -> Inputs:
        made = {"model": model.path, "mr2": self.subject.mr2, "contrast": self.contrast}
        sct = {"sct": model.path} if model.name == GIVEN else made
        return Inputs.checked(**{"mr": self.subject.mr, "ct": self.subject.ct, **sct, **others})

    def synthesize(self, inputs: Inputs, mr: Scan, progress: Progress) -> tuple[Scan, Volume | None]:
        assert inputs.model
        key, make = self.sct_key(file_digest(inputs.model)), super().synthesize

        def work() -> Found:
            save_sct(*make(inputs, mr, progress), self.steps.folder / f"sct-{key}.nii.gz")
            return {"files": {"sct": f"sct-{key}.nii.gz"}}

        sct = replace(read_ct(self.steps.folder / self.steps.get("sct", key, work)["files"]["sct"]), name="the sCT")
        return sct, read_uncertainty(sct)

    def scored_bone(self, case: Case) -> Volume | None:
        """None for all that there is."""
        return None

    def scores(self, case: Callable[[], Case], key: str) -> Found:
        def evaluate() -> Found:
            evaluation = evaluate_case(case(), self.scored_bone(case()))
            figures = {"difference": image_figures.difference_figure(evaluation)}
            if len((surface := meshes.distance_surface(evaluation))[1]):
                figures["surface"] = image_figures.surface_figure(*surface)
            for kind, figure in figures.items():
                save_figure(figure, evaluation.caption, self.steps.folder / f"{kind}-{key}.svg")
            regions = {case().bone_noun: evaluation.bone, "lesion": evaluation.lesion}
            return {
                "rows": [{"region": name, **asdict(errors)} for name, errors in regions.items() if errors],
                "files": {kind: f"{kind}-{key}.svg" for kind in figures},
                "simulated": case().is_simulated,
                "notes": case().notes(),
            }

        return self.steps.get("images", key, evaluate)

    def saved_plan(self, case: Callable[[], Case], plans: list[Plan], key: str) -> str:
        """Each set of inputs has a file of its own, so a plan that the user has edited is never written over."""
        path = self.steps.folder / f"plan-{key_of(key, [plan.recorded() for plan in plans])}.synct"
        if not path.is_file():
            write_plan(path, case(), PlanSet.checked(plans=tuple(plans)))
        return path.name

    def finished(self, models: list[Model], study: Callable[[Model, Progress], Found], progress: Progress) -> Found:
        def work() -> Found:
            parts = progress.each(model.name * (len(models) > 1) for model in models)
            found = {model.name: study(model, part) for model, part in zip(models, parts, strict=True)}
            return {"models": found, "files": {file: file for of in found.values() for file in of["files"].values()}}

        return self.steps.get("subject", self.task.key, work)
