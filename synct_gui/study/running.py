"""Run a study, or take it up where it stopped."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from synct_gui.core.errors import Cancelled, InputError
from synct_gui.core.files import require_writable, write_text
from synct_gui.core.parallel import parallel_map
from synct_gui.core.progress import SILENT, Progress
from synct_gui.io.reading import address_digest
from synct_gui.learning.cohort import Cohort, Subject
from synct_gui.learning.preparing import UnusablePair, prepare
from synct_gui.options.groups import Hardware, PlanOptions
from synct_gui.planner.atlas import Atlas, template_point
from synct_gui.planner.plan_options import applied
from synct_gui.reports.study import write_study
from synct_gui.sct.card import read_card
from synct_gui.sct.recipes import LIMBS, named_recipe
from synct_gui.study import bones, heads, scheduling
from synct_gui.study.findings import gather
from synct_gui.study.index import INDEX_FILE, StudyIndex
from synct_gui.study.scheduling import Failure, Outcome
from synct_gui.study.settings import StudySettings, named_models
from synct_gui.study.steps import Fold, Found, Steps, Task, model_key_of
from synct_gui.transducers.catalogue import BODY_TRANSDUCER

_BYTES_FOR_RAYS, _BYTES_FOR_FIELDS, _BYTES_FOR_BONES = 3.5e9, 6e9, 6e9
_FEWEST_TO_TRAIN = 3
_Run = Callable[[Sequence[Task], Progress], list[Outcome]]


@dataclass(frozen=True, kw_only=True)
class _StudyOptions(PlanOptions, Hardware):
    pass


def _has_bone_labels(subjects: Sequence[Subject]) -> bool:
    labelled = [subject for subject in subjects if subject.mr_bones or subject.ct_bones or subject.lesion]
    if labelled and (lacking := [subject.name for subject in subjects if not subject.mr_bones]):
        raise InputError(f"Subject {lacking[0]} has no mr_bones, which every subject needs in a study of bones.")
    return bool(labelled)


def study_settings(
    subjects: Sequence[Subject],
    models: Sequence[str | Path],
    targets: Sequence[str],
    recipe_changes: Mapping[str, Any],
    plan_options: Mapping[str, Any],
    **chosen: Any,
) -> StudySettings:
    options = _StudyOptions.checked(**plan_options)
    labelled, named, recipe = _has_bone_labels(subjects), named_models(list(models)), chosen.pop("recipe", None)
    if (named or subjects[0].sct) and (recipe or chosen.get("folds")):
        raise InputError("--recipe and --folds train models, so they do not go with --model or with given sCTs.")
    for_body = any(read_card(model.path).is_for_limbs for model in named)
    body = bool(chosen.pop("body", False) or labelled or for_body or recipe or chosen.get("folds"))
    if body and not options.transducer:
        options = options.changed(transducer=BODY_TRANSDUCER)
    hardware = Hardware(**options.given(Hardware))
    settings = StudySettings.checked(plan=applied(options), hardware=hardware, models=named, body=body, **chosen)
    usual = LIMBS if body and not (labelled or subjects[0].mr2) else settings.recipe
    return settings.changed(
        targets=tuple(dict.fromkeys(targets)) or settings.targets,
        recipe=(named_recipe(recipe) if recipe else usual).changed(**recipe_changes),
    )


def _checked(subjects: Sequence[Subject], settings: StudySettings) -> tuple[StudySettings, bool]:
    """The settings with their defaults, and whether the study trains."""
    of_bones, own_scts = settings.body, [bool(subject.sct) for subject in subjects]
    if not settings.models and any(own_scts) and not all(own_scts):
        raise InputError(
            f"Subject {subjects[own_scts.index(False)].name} has no sCT, although others have. Add it, or name a model."
        )
    trains = of_bones and not (settings.models or any(own_scts))
    if not (of_bones or settings.models or any(own_scts)):
        settings = settings.changed(models=named_models(["default"]))
    if trains and len(subjects) < (fewest := max(_FEWEST_TO_TRAIN, settings.folds or 0)):
        raise InputError(f"Training on the others needs at least {fewest} subjects. Or name a model.")
    for recipe in [settings.recipe] * trains + [read_card(model.path).recipe for model in settings.models]:
        if of_bones and recipe.anatomy == "head":
            raise InputError(f"The {recipe.name} recipe is for heads, and this is a study of bones.")
        most = recipe.channels if of_bones else max(2, recipe.channels)  # a head's second image may be an inversion
        if odd := [subject for subject in subjects if not recipe.channels <= len(subject.channels) <= most]:
            raise InputError(
                f"Subject {odd[0].name} has {len(odd[0].channels)} MR image(s), but the {recipe.name} recipe takes "
                f"{recipe.channels}."
            )
    for name in settings.targets:
        template_point(name, Atlas())
    return settings, trains


def _job(function: Callable[[Task, Progress], Found]) -> str:
    return f"{function.__module__}:{function.__name__}"


def run_study(
    cohort: Cohort,
    folder: Path,
    settings: StudySettings,
    scheduler: str | None = None,
    workers: int | None = None,
    progress: Progress = SILENT,
) -> StudyIndex:
    """A subject that fails is reported, and the rest go on."""
    require_writable(folder := folder.absolute())
    of_bones = settings.body
    settings, trains = _checked(cohort.subjects, settings)
    scheduling.require_findable(scheduler)
    subjects = cohort.coded(folder, progress)
    need = _BYTES_FOR_BONES if of_bones else _BYTES_FOR_FIELDS if settings.stage == "simulate" else _BYTES_FOR_RAYS

    def task_of(subject: Subject) -> Task:
        digests = {role: address_digest(path) for role, path in subject.files.items()}
        steps = Steps(folder / "cases" / subject.code)
        return Task(_job(bones.study_bones if of_bones else heads.study_head), subject, digests, settings, steps)

    def run(tasks: Sequence[Task], part: Progress) -> list[Outcome]:
        done = [task.steps.find("subject", task.key) for task in tasks]
        left = [task for task, found in zip(tasks, done, strict=True) if found is None]
        if scheduler and left:
            new = iter(scheduling.run_on_cluster(left, scheduler, part))
        else:
            new = iter(scheduling.run_locally(left, workers or scheduling.local_workers(len(left), need), part))
        return [next(new) if found is None else found for found in done]

    tasks = parallel_map(task_of, subjects, progress.part(0, 0.02, "Fingerprinting the images"))
    try:
        part = progress.part(0.02, 0.97)
        outcomes = _cross_validated(tasks, folder, run, part) if trains else run(tasks, part)
        progress.report(0.97, "Writing the report")
    except Cancelled:
        raise Cancelled("Cancelled. The finished steps are kept, and the same choices resume the study.") from None
    findings, index = gather(tasks, outcomes, folder, cohort.notes)
    write_study(findings, folder)
    write_text(folder / INDEX_FILE, index.model_dump_json(indent=1))
    return index


def _cross_validated(tasks: list[Task], folder: Path, run: _Run, progress: Progress) -> list[Outcome]:
    """Every model learns from the other subjects, so all are registered first."""
    outcomes = run(
        [replace(task, job=_job(bones.register_bones)) for task in tasks], progress.part(0, 0.15, "Registering")
    )
    pairs = {
        n: replace(task.subject, name=f"case {n + 1}", ct=bones.registered_ct(task, outcome), mr_bones=None)
        for n, (task, outcome) in enumerate(zip(tasks, outcomes, strict=True))
        if not isinstance(outcome, Failure)
    }
    pairs = dict(
        sorted(pairs.items(), key=lambda item: tasks[item[0]].subject.code)
    )  # the table's order changes nothing
    recipe, part, prepared = tasks[0].settings.recipe, progress.part(0.15, 0.2, "Preparing"), None
    while not prepared and len(pairs) >= _FEWEST_TO_TRAIN:
        try:
            prepared = prepare(list(pairs.values()), folder / "prepared", recipe, part, aligned=True)
        except UnusablePair as error:
            unusable = next(n for n, pair in pairs.items() if pair is error.subject)
            outcomes[unusable] = Failure(str(error))
            del pairs[unusable]
    if not prepared:
        return [
            o if isinstance(o, Failure) else Failure("Too few other subjects are left to train on.") for o in outcomes
        ]
    digest = model_key_of([subject.digest for subject in prepared.subjects])
    found = _trained_and_tested([tasks[n] for n in pairs], folder / "prepared", digest, run, progress.part(0.2, 1))
    for n, outcome in zip(pairs, found, strict=True):
        outcomes[n] = outcome
    return outcomes


def _trained_and_tested(tasks: list[Task], prepared: Path, digest: str, run: _Run, progress: Progress) -> list[Outcome]:
    """The tasks are in the prepared set's order."""
    from synct_gui.learning.training import splits

    left_out = [split.test for split in splits(len(tasks), bones.fold_options(tasks[0].settings))]
    folds = [Fold(prepared, index, digest) for index in range(len(left_out))]
    trainings = [replace(tasks[left_out[fold.index][0]], job=_job(bones.train_fold), fold=fold) for fold in folds]
    outcomes: dict[int, Outcome] = {}
    tested = {}
    for fold, training, found in zip(folds, trainings, run(trainings, progress.part(0, 0.8)), strict=True):
        for n in left_out[fold.index]:
            if isinstance(found, Failure):
                outcomes[n] = found
            else:
                tested[n] = replace(tasks[n], fold=replace(fold, model=training.steps.folder / found["files"]["model"]))
    outcomes |= zip(tested, run(list(tested.values()), progress.part(0.8, 1)), strict=True)
    return [outcomes[n] for n in range(len(tasks))]
