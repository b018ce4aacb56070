import subprocess
import sys
from pathlib import Path
from threading import Event
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import load_file

from synct_gui.core.errors import Cancelled, InputError
from synct_gui.core.progress import Progress
from synct_gui.learning import training
from synct_gui.learning.cohort import read_cohort
from synct_gui.sct.card import model_path, read_card
from synct_gui.sct.intensities import to_hu
from synct_gui.sct.recipes import RECIPES
from synct_gui.sct.training.loop import is_best
from synct_gui.sct.training.self_taught import SelfTaughtPatches, TaughtHead
from tests import phantoms
from tests.conftest import summary_in

SMALL = {
    "folded": {"widths": [24, 32], "patch": [24, 24, 24], "learning_rate": 0.006, "batch": 2},
    "compact": {"widths": [8, 16], "patch": [24, 24, 24], "learning_rate": 0.01},
    "skull-cgan": {"widths": [8, 12], "patch": [24, 24, 24], "learning_rate": 0.0008, "bone_share": 1, "overlap": 0},
    "skull-autoencoder": {
        "widths": [8, 12],
        "patch": [24, 24, 24],
        "learning_rate": 0.0008,
        "bone_share": 1,
        "overlap": 0,
    },
    "bone-unet": {"widths": [8, 16], "batch": 2, "learning_rate": 0.01},
}


def write_pairs(folder, echoes=1):
    """In SynthRAD's layout."""
    grid = phantoms.cube(cell_mm=2)
    for index in range(4):
        subject, radii = folder / "brain" / f"1BA00{index}", (38.0 + index, 44.0 - index, 41.0)
        subject.mkdir(parents=True)
        mr = phantoms.head_mr(grid, radii)
        images = {"mr": mr, "ct": phantoms.head_ct(grid, radii), "mask": mr} | (
            {"mr2": mr.with_data(np.sqrt(mr.data))} if echoes == 2 else {}
        )
        for name, volume in images.items():
            phantoms.save(volume, subject / f"{name}.nii.gz")
    return folder


@pytest.fixture(autouse=True)
def _one_thread(monkeypatch):
    """On networks this small, torch's threads only wait for a core that another test holds."""
    monkeypatch.setenv("SYNCT_THREADS", "1")


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    return write_pairs(tmp_path_factory.mktemp("pairs"))


def small_options(name="skull-cgan", **values):
    recipe = RECIPES[name].changed(**SMALL[name], spacing_mm=(2, 2, 2))
    return training.Options(
        **{"recipe": recipe, "steps": 6, "validate_every": 2, "validation_patches": 2, "aligned": True} | values
    )


def small_arguments(name):
    changes = [f"--set={key}={value}" for key, value in (SMALL[name] | {"spacing_mm": [2, 2, 2]}).items()]
    return ["--recipe", name, *changes, "--aligned"]


@pytest.mark.parametrize("name", sorted(SMALL.keys() - {"skull-autoencoder"}))  # the cGAN, less two losses
@pytest.mark.long
def test_each_recipe_learns_from_the_command_line(name, synct, tmp_path):
    """Narrow networks on small phantoms; tests/benchmarks/models.py does the same on simulated heads."""
    pairs = write_pairs(tmp_path / "pairs", RECIPES[name].channels)
    assert synct("prepare", pairs, "--out", tmp_path / "set", *small_arguments(name))[0] == 0
    assert len(list((tmp_path / "set").glob("*.png"))) == 4
    short = ["--steps", 200, "--validate-every", 100, "--validation-patches", 6]
    assert synct("train", tmp_path / "set", "--out", tmp_path, *short)[0] == 0
    trained = summary_in(tmp_path)
    assert trained["validation_mae_hu"] < 0.6 * trained["validation_mae_hu_at_start"]
    assert (tmp_path / "curves.png").exists() and read_card(tmp_path / "model.safetensors").accuracy[
        "test_mae_hu"
    ] == trained["test_mae_hu"]
    key = pd.read_csv(tmp_path / "set-key.csv", index_col="code")
    subject = pairs / key["subject"][trained["split"]["test"][0]]
    status, said = synct(
        "synthesize",
        *sorted(subject.glob("mr*")),
        "--model",
        tmp_path / "model.safetensors",
        "--overlap",
        0.25,
        "--out",
        tmp_path / "sct.nii",
    )
    assert status == 0, said
    assert synct("evaluate", "--ct", subject / "ct.nii.gz", "--sct", tmp_path / "sct.nii", "--out", tmp_path)[0] == 0
    assert summary_in(tmp_path)["comparison"]["dice"] > 0.7


def test_a_run_that_learns_nothing_says_so(synct, pairs, tmp_path):
    still = [*small_arguments("skull-autoencoder"), "--set=learning_rate=1e-30", "--split", 3, 1, 0]
    status, said = synct("train", pairs, "--out", tmp_path, *still, "--steps", 2, "--validation-patches", 2)
    assert status == 0 and "did not lower the validation error" in said


@pytest.mark.parametrize(("fine_tuning", "kept_hu"), [(False, 1100), (True, 1000)])
def test_random_weights_are_never_kept_as_the_best(fine_tuning, kept_hu):
    history = [1000, 1200, 1100, 1150]
    assert [value for n, value in enumerate(history) if is_best(value, history[:n], fine_tuning)][-1] == kept_hu


@pytest.mark.long
def test_resuming_is_exact_and_refuses_other_settings(pairs, tmp_path):
    training.train(pairs, tmp_path / "whole", small_options())
    stop = Event()
    with pytest.raises(Cancelled):
        training.train(
            pairs, tmp_path / "broken", small_options(), Progress(lambda _, text: "step 2" in text and stop.set(), stop)
        )
    training.train(pairs, tmp_path / "broken", small_options())
    whole, resumed = (torch.load(tmp_path / run / "checkpoint.pt", weights_only=True) for run in ("whole", "broken"))
    torch.testing.assert_close(resumed["networks"], whole["networks"], rtol=0, atol=0)
    assert resumed["kept"][0] == whole["kept"][0]
    with pytest.raises(InputError, match="other data or settings"):
        training.train(pairs, tmp_path / "broken", small_options(seed=1))


@pytest.mark.long
def test_two_processes_train_as_one_with_twice_the_batch(pairs, tmp_path):
    """With frozen statistics, as in fine-tuning, the two are the same sum."""
    training.train(pairs, tmp_path / "start", small_options("compact"))
    start, prepared = tmp_path / "start" / "model.safetensors", tmp_path / "start" / "prepared"
    command = [
        "train",
        prepared,
        "--from",
        start,
        "--steps",
        "3",
        "--precision",
        "full",
        "--validation-patches",
        "2",
        "--set",
        "batch=1",
    ]
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        "2",
        "--master-addr",
        "127.0.0.1",
        "--master-port",
        "29617",
    ]
    subprocess.run([*torchrun, "-m", "synct_gui", *command, "--out", tmp_path / "two"], check=True)
    training.train(
        prepared, tmp_path / "one", small_options("compact", start=start, steps=3, precision="full", validate_every=250)
    )
    one, two = (torch.load(tmp_path / run / "checkpoint.pt", weights_only=True)["networks"] for run in ("one", "two"))
    torch.testing.assert_close(two, one, atol=2e-4, rtol=0)
    assert not torch.equal(one["generator.head.weight"], load_file(start)["head.weight"])


@pytest.mark.long
def test_the_search_keeps_the_best_weights(pairs, tmp_path):
    training.train(pairs, tmp_path, small_options("skull-autoencoder", search=True, steps=2))
    trials = pd.read_csv(tmp_path / "search.csv")
    assert trials["l1_weight"].tolist() == [50, 100, 200]
    assert read_card(tmp_path / "model.safetensors").accuracy["validation_mae_hu"] == pytest.approx(
        trials["validation_mae_hu"].min()
    )


@given(st.integers(3, 120), st.booleans())
def test_no_subject_is_in_two_parts_of_a_split(count, leave_one_out):
    found = training.splits(count, small_options(leave_one_out=leave_one_out))
    for split in found:
        assert split.training and split.validation
        assert sorted(split.training + split.validation + split.test) == list(range(count))
    assert not leave_one_out or [split.test for split in found] == [[n] for n in range(count)]


def test_the_papers_split():
    assert [len(part) for part in vars(training.splits(86, small_options())[0]).values()] == [66, 10, 10]


def test_tables_and_flat_folders_name_what_is_missing(pairs, tmp_path):
    table = pairs / "pairs.csv"
    table.write_text("Our cohort\nID;T1;CT\n\n../=x;brain/1BA000/mr.nii.gz;brain\\1BA000\\ct.nii.gz\n")
    assert [(subject.name, subject.ct.name) for subject in read_cohort(table).subjects] == [("../=x", "ct.nii.gz")]
    table.write_text("mr,ct\nbrain/1BA000/mr.nii.gz,gone.nii\n")
    with pytest.raises(InputError, match=r"gone\.nii: no such file"):
        read_cohort(table)
    for name in ("sub-01_T1w.nii", "sub-01_CT.nii.gz", "sub-02_T1w.nii"):
        (tmp_path / name).touch()
    with pytest.raises(InputError, match="sub-02 has no CT"):
        read_cohort(tmp_path)


@pytest.mark.long
def test_both_stages_train_on_the_simulator_into_one_model(synct, files, tmp_path):
    ct = phantoms.save(phantoms.head_ct(phantoms.cube(70), radii=(55, 62, 58)), tmp_path / "ct.nii")
    short = ["--steps", 2, "--vault-steps", 2, "--validation-patches", 1, "--set=patch=[32,32,32]"]
    thick = phantoms.save(phantoms.head_mr(phantoms.cube(cell_mm=(1, 1, 4))), tmp_path / "thick.nii")
    assert "about 1 mm" in synct("train", "--simulated", "--simulator-t1", thick, "--out", tmp_path)[1]
    short += ["--simulator-t1", files["mr"]]
    status, said = synct("train", "--simulated", "--simulator-ct", ct, "--from", "default", *short, "--out", tmp_path)
    assert status == 0, said
    card, trained, shipped = (
        read_card(tmp_path / "model.safetensors"),
        load_file(tmp_path / "model.safetensors"),
        load_file(model_path()),
    )
    assert card.vault and card.for_t1 and not card.calibration and "real T1s" in card.trained_on
    for name in ("head.weight", "vault.head.weight"):
        assert 0 < (trained[name] - shipped[name]).abs().max() < 0.02


def test_a_cut_checkpoint_or_a_full_disk_gets_one_message(pairs, tmp_path, monkeypatch):
    options = small_options("compact", steps=1)
    training.train(pairs, tmp_path, options)
    (path := tmp_path / "checkpoint.pt").write_bytes(path.read_bytes()[:2000])
    with pytest.raises(InputError, match=r"checkpoint\.pt: cut short"):
        training.train(pairs, tmp_path, options)
    path.unlink()
    write_bytes = Path.write_bytes
    monkeypatch.setattr(Path, "write_bytes", lambda _, content: write_bytes(Path("/dev/full"), content))
    with pytest.raises(InputError, match=r"checkpoint\.pt: cannot be written \(No space"):
        training.train(pairs, tmp_path, options)


def test_a_quarter_of_the_patches_are_of_the_real_t1_and_its_dark_tables_lie_on_the_bone():
    mr, recipe = phantoms.head_mr().data, RECIPES["folded"].changed(patch=(32, 32, 32))
    head = TaughtHead.of(mr / 380 - 1, phantoms.head_ct().data)
    patches = SelfTaughtPatches([head], SimpleNamespace(patch=lambda _: None), recipe)
    real = torch.stack([patch for n in range(120) if (patch := patches.patch((n,))) is not None])
    assert 20 <= len(real) <= 40 and real.isfinite().all()
    t1, hu = real[:, 0] + 1, to_hu(real[:, 1])
    assert t1[hu > 1100].mean() < 0.6 * t1[hu.abs() < 50].mean()
