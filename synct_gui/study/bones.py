"""The bone-metastases paper's study of one patient. Nothing here assumes a skull."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from synct_gui.core import morphology, transforms
from synct_gui.core.errors import InputError
from synct_gui.core.files import file_digest
from synct_gui.core.progress import Progress
from synct_gui.core.sampling import resample_mask
from synct_gui.core.volume import Volume
from synct_gui.imaging.bones import SPACING_MM, filled_bone
from synct_gui.imaging.mr_masks import body_outline
from synct_gui.imaging.posture import shown_by_both
from synct_gui.io.nifti import write_nifti
from synct_gui.io.reading import read_labels, read_mask
from synct_gui.io.scan import Scan
from synct_gui.placement.search import best_pose
from synct_gui.plan.case import BodyPart, Case
from synct_gui.planner.registering import ct_in_posture
from synct_gui.study.settings import CROSS_VALIDATED, LEFT_OUT, Model, StudySettings
from synct_gui.study.steps import Found, Task, key_of, model_key_of
from synct_gui.study.subject import SubjectStudy

if TYPE_CHECKING:
    from synct_gui.learning.training import Options

_BESIDE_LESION_MM, _BESIDE_BONE_MM = 4.0, 2.0


def _pair_key(task: Task) -> str:
    return model_key_of(task.digests_of("mr", "mr2", "ct", "mr_bones", "ct_bones"), task.settings.aligned)


def register_bones(task: Task, progress: Progress) -> Found:
    """On the last echo, which is the one nearest in phase."""
    subject, name = task.subject, f"ct-{_pair_key(task)}.nii.gz"

    def register() -> Found:
        ct, posture = ct_in_posture(subject.ct, subject.channels[-1], subject.mr_bones, subject.ct_bones, progress)
        write_nifti(ct, task.steps.folder / name)
        return {"files": {"ct": name}, "quality": posture.quality}

    return {} if task.settings.aligned else task.steps.get("posture", _pair_key(task), register)


def registered_ct(task: Task, registration: Found) -> Path:
    return task.steps.folder / registration["files"]["ct"] if registration else task.subject.ct


def fold_options(settings: StudySettings) -> "Options":
    from synct_gui.learning.training import Options

    return Options(recipe=settings.recipe, steps=settings.steps, folds=settings.folds, leave_one_out=not settings.folds)


def train_fold(task: Task, progress: Progress) -> Found:
    """The model is kept in the folder of the first subject that it leaves out."""
    fold, settings = task.fold, task.settings
    assert fold
    key = model_key_of(fold.digest, settings.recipe, settings.steps, settings.folds)

    def train() -> Found:
        from synct_gui.learning import training

        options = fold_options(settings)
        split = replace(training.splits(training.subject_count(fold.prepared), options)[fold.index], test=[])
        training.train_split(fold.prepared, task.steps.folder / f"training-{key}", options, split, progress)
        return {"files": {"model": f"training-{key}/{training.MODEL_FILE}"}}

    return task.steps.get("training", key, train)


def study_bones(task: Task, progress: Progress) -> Found:
    study = _BoneStudy(task, register_bones(task, progress.part(0, 0.1)))
    models = study.models
    if task.fold and (path := task.fold.model):
        name = CROSS_VALIDATED if task.settings.folds else LEFT_OUT
        models.append(Model(name=name, path=path, sha256=file_digest(path)))
    return study.finished(models, study.with_model, progress.part(0.1, 1))


class _BoneStudy(SubjectStudy):
    def __init__(self, task: Task, registration: Found) -> None:
        super().__init__(task)
        self._registration = registration

    def require_same_bones(self, ct: Scan, sct: Scan) -> None:
        """The CT was fitted to the MR, so a poor match is the model's, and is to be scored."""

    def _case(self, model: Model, progress: Progress) -> Case:
        ct, subject = registered_ct(self.task, self._registration), self.subject
        inputs = self.inputs(model, ct=ct, lesion=subject.lesion, bones=subject.mr_bones, aligned=True)
        return self.build(inputs, progress, kind=BodyPart)

    def scored_bone(self, case: Case) -> Volume | None:
        """As in the paper, the one that holds the lesion. With no labels, all of the CT's that the MR shows."""
        if not self.subject.mr_bones and (mr := case.mr_in_world):
            anatomy = case.reference.anatomy
            bone = morphology.dilated(filled_bone(anatomy.skull.data), SPACING_MM, _BESIDE_BONE_MM)
            shown = shown_by_both(anatomy.hu, mr, body_outline(mr, is_head=False))
            return anatomy.hu.with_data(shown & resample_mask(anatomy.skull.with_data(bone), anatomy.hu.grid).data)
        if not (self.subject.lesion and self.subject.mr_bones):
            return None
        labels = read_labels(self.subject.mr_bones)
        lesion = resample_mask(read_mask(self.subject.lesion), labels.grid).data
        near = morphology.dilated(lesion, labels.grid.spacing_mm, _BESIDE_LESION_MM) & (labels.data > 0)
        if not near.any():
            raise InputError("The lesion lies in none of the labelled bones. Are both label files in the MR's space?")
        return labels.with_data(
            morphology.components_meeting(labels.data == np.bincount(labels.data[near]).argmax(), near)
        )

    def with_model(self, model: Model, progress: Progress) -> Found:
        key = key_of(_pair_key(self.task), self.task.digests_of("lesion"), model.sha256)
        case = cache(lambda: self._case(model, progress.part(0, 0.7)))
        scores, plan = self.scores(case, key), self.settings.plan

        def aim() -> Found:
            target_mm = self.subject.target_mm or transforms.as_point(np.round(case().first_target_mm, 1))
            pose = plan.pose.changed(target_mm=target_mm)
            try:
                return best_pose(case(), plan.changed(pose=pose), progress.part(0.85, 1, "Aiming")).best.model_dump()
            except InputError:  # the scores stand even where this device reaches nothing
                return pose.model_dump()

        pose = self.steps.get("aim", key_of(key, plan.placement, self.subject.target_mm), aim)
        saved = self.saved_plan(
            case, [plan.changed(name="Lesion" if self.subject.lesion else "Target", pose=pose)], key
        )
        fit = {"bone_fit_mm": None, **self._registration.get("quality", {})}
        scores["rows"] = [row | fit for row in scores["rows"]]
        return {"images": scores, "rays": [], "fields": [], "files": {**scores["files"], "plan": saved}}
