"""Limbs with no labels: their registration, their model, and telling them from heads."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PySide6.QtWidgets import QMessageBox

from synct_gui import api
from synct_gui.comparison.images import overlap
from synct_gui.core import transforms
from synct_gui.core.errors import Cancelled, InputError
from synct_gui.core.sampling import resample
from synct_gui.core.volume import Volume
from synct_gui.imaging.body_part import is_head
from synct_gui.imaging.icp import turned
from synct_gui.imaging.mr_masks import body_outline
from synct_gui.imaging.posture import register_posture
from synct_gui.io.reading import read_scan
from synct_gui.io.scan import Scan
from synct_gui.learning import training
from synct_gui.learning.preparing import read_training_set
from synct_gui.planner import samples
from synct_gui.planner.synthetic_ct import make_sct
from synct_gui.sct.recipes import LIMBS
from synct_gui.sct.training.optimiser import Muon
from synct_gui.study import scheduling
from synct_gui.study.bones import fold_options
from tests import limb
from tests.realdata import DATA, T1, UNPAIRED_T1

THIGH = DATA / "limbs" / "sts-022"


def without_fat(mr):
    """Simulated: muscle keeps its signal, and all that is brighter loses it."""
    fat = np.percentile(mr.data, 97)
    return mr.with_data(np.interp(mr.data, (0, 0.4 * fat, 0.8 * fat), (0, 0.4 * fat, 0.17 * fat)).astype(np.float32))


@pytest.mark.long
def test_a_bent_joint_is_followed_with_no_labels(synct, tmp_path):
    files = limb.write(tmp_path, 2)
    assert synct("register", files["ct"], "--to", files["mr2"], "--body", "--out", tmp_path / "posed.nii")[0] == 0
    before, after = (
        api.evaluate(ct=files["truth"], sct=path, threshold=150, aligned=True)["comparison"]["dice"]
        for path in (files["ct"], tmp_path / "posed.nii")
    )
    assert before < 0.85 and after > 0.93


@pytest.mark.realdata
@pytest.mark.long
def test_a_real_femur_lands_in_the_same_place_from_another_start():
    ct, mr = (read_scan(THIGH / name).volume for name in ("ct.nii.gz", "mr.nii.gz"))
    move = turned(ct.grid.corners_mm.mean(axis=0), np.radians([5, -4, 6]), np.array([300.0, -40, 90]))
    plain, moved = (register_posture(each, mr) for each in (ct, ct.moved(move)))
    bone = plain.bones[0]
    points_mm = bone.grid.to_world(np.argwhere(bone.data)[::50])
    apart_mm = moved.ct_points_mm(points_mm) - transforms.apply(move, plain.ct_points_mm(points_mm))
    assert np.linalg.norm(apart_mm, axis=1).mean() < 1.5 and plain.quality["bone_likeness"] > 0.8


@pytest.mark.realdata
@pytest.mark.long
def test_prepare_names_and_leaves_out_a_pair_that_cannot_be_registered(synct, tmp_path):
    rows = [f"{name},{DATA}/limbs/{name}/mr.nii.gz,{DATA}/limbs/{name}/ct.nii.gz" for name in ("sts-005", "sts-006")]
    (tmp_path / "pairs.csv").write_text("\n".join(["subject,mr,ct", *rows]))
    status, said = synct("prepare", tmp_path / "pairs.csv", "--recipe", "limbs", "--out", tmp_path / "set")
    prepared = read_training_set(tmp_path / "set")
    assert status == 0 and "sts-005 is left out" in said
    assert prepared.left_out == ("sts-005",) and [subject.name for subject in prepared.subjects] == ["sts-006"]
    assert (tmp_path / "set" / "case_0001.png").is_file()


@given(st.integers(4, 40), st.integers(2, 4), st.integers(0, 9))
def test_folds_test_every_subject_once_and_never_on_what_they_saw(count, folds, seed):
    found = training.splits(count, training.Options(recipe=LIMBS, folds=folds, seed=seed))
    assert sorted(index for split in found for index in split.test) == list(range(count))
    for split in found:
        assert split.training and split.validation
        assert sorted(split.training + split.validation + split.test) == list(range(count))


def test_muon_steps_as_torchs_own_does():
    torch.manual_seed(0)
    start, gradients = torch.randn(24, 96), torch.randn(3, 24, 96)
    ours, theirs = start.clone(), start.clone()
    steppers = Muon([ours]), torch.optim.Muon([theirs], weight_decay=0.03, adjust_lr_fn="match_rms_adamw")
    for gradient in gradients:
        for weight, stepper in zip((ours, theirs), steppers, strict=True):
            weight.grad, stepper.param_groups[0]["lr"] = gradient.clone(), 0.01
            stepper.step()
    assert (ours - theirs).norm() < 0.03 * (theirs - start).norm()  # theirs is rounded to bfloat16


@pytest.mark.realdata
def test_real_heads_and_limbs_are_told_apart():
    def looks_like_a_head(path):
        return is_head(mr := read_scan(path).volume, body_outline(mr))

    assert all(map(looks_like_a_head, (T1, UNPAIRED_T1, samples.real_sample().mr)))
    assert not any(map(looks_like_a_head, DATA.glob("limbs/*/mr.nii.gz")))


@pytest.mark.realdata
def test_each_model_refuses_the_others_part(tmp_path):
    with pytest.raises(InputError, match="use --model limbs"):
        api.synthesize(THIGH / "mr.nii.gz", out=tmp_path / "sct.nii")
    with pytest.raises(InputError, match="looks like a head"):
        api.synthesize(T1, model="limbs", out=tmp_path / "sct.nii")
    with pytest.raises(InputError, match="fat-suppressed"):
        make_sct([Scan(without_fat(read_scan(THIGH / "mr.nii.gz").volume))], "limbs")


@pytest.mark.realdata
@pytest.mark.long
def test_the_limbs_model_takes_any_scale_and_crop_and_two_legs():
    """The model has seen this thigh, so this shows no accuracy."""
    mr = read_scan(THIGH / "mr.nii.gz").volume
    whole = make_sct([Scan(mr)], "limbs")[0].volume
    bone_by_slice = np.count_nonzero(whole.data >= 150, axis=(0, 1))
    assert bone_by_slice[:9].max() < 1.5 * bone_by_slice[15]  # the scan's end draws no false bone
    part = mr.cropped((slice(30, 130), slice(20, 150), slice(10, 40)))
    far_apart = np.concatenate([mr.data, np.zeros_like(mr.data[:30]), 0.9 * mr.data[::-1]])
    for changed in (part.with_data(37.5 * part.data), Volume(far_apart, mr.world_from_voxel)):
        sct = make_sct([Scan(changed)], "limbs")[0].volume
        assert overlap(*(resample(each, part.grid).data >= 150 for each in (whole, sct))) > 0.9
    first, second = (np.count_nonzero(half >= 700) for half in np.array_split(sct.data, 2))
    assert second == pytest.approx(first, rel=0.1)


@pytest.mark.realdata
@pytest.mark.long
def test_the_window_offers_the_limbs_model(new_window, answer, settle, monkeypatch):
    window, asked = new_window(), []
    answer(THIGH / "mr.nii.gz")
    monkeypatch.setattr(QMessageBox, "question", lambda *told: asked.append(told[2]) or QMessageBox.StandardButton.Yes)
    window.menus.actions["open_mr"].trigger()
    settle(window)
    settle(window)
    assert "limbs" in asked[0] and not window.workspace.case.is_head and "synct-limbs" in window.caption.text()
    assert window.workspace.plan.transducer.name == "body-256" and window.simulation.run.isVisible()


def test_a_study_in_folds_trains_once_for_each_and_tests_on_those_left_out(tmp_path, monkeypatch):
    """The workers are stood in for; tests/test_bones.py runs real ones."""
    rows, jobs = ["subject,mr,ct"], []
    for seed in range(4):
        files = limb.write(tmp_path / f"p{seed}", seed)
        rows.append(f"p{seed},{files['mr2']},{files['truth']}")
    (tmp_path / "cohort.csv").write_text("\n".join(rows))

    def run(tasks, workers, progress):
        jobs.append(tasks)
        if tasks[0].job.endswith("study_bones"):
            raise Cancelled
        return [{"files": {"model": "model"}} if task.fold else {} for task in tasks]

    monkeypatch.setattr(scheduling, "run_locally", run)
    with pytest.raises(Cancelled):
        api.study(tmp_path / "cohort.csv", out=tmp_path / "out", folds=2, aligned=True)
    _, trainings, tests = jobs
    assert len(trainings) == 2 and trainings[0].settings.recipe == LIMBS
    splits = training.splits(4, fold_options(tests[0].settings))
    in_set = sorted((task.subject for task in tests), key=lambda subject: subject.code)
    for task in tests:
        assert in_set.index(task.subject) in splits[task.fold.index].test
        assert task.fold.model.parent == trainings[task.fold.index].steps.folder
