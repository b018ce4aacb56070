"""No option, target or column is passed over in silence, and no folder keeps another run's results."""

import shutil
from threading import Event

import numpy as np
import pandas as pd
import pytest

from synct_gui import api
from synct_gui.core import transforms
from synct_gui.io.trajectories import Trajectory, write_trajectories
from synct_gui.learning.cohort import read_cohort
from synct_gui.options.groups import OPTIONS
from tests.conftest import summary_in
from tests.phantoms import CENTRE

POINTS = {"a": CENTRE + (8, 0, 0), "b/..": CENTRE + (0, 9, 0), "c": CENTRE + (0, 0, 10)}


def names_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def three(tmp_path):
    path = tmp_path / "three.mrk.json"
    write_trajectories([Trajectory(name, transforms.affine(offset=at), 50) for name, at in POINTS.items()], path)
    return path


@pytest.fixture
def saved(scene, tmp_path):
    planner = api.Planner(**scene, elements_off="1-2")
    planner.rename("Target", "left")
    planner.save(tmp_path / "a.synct")
    return tmp_path / "a.synct"


def test_every_target_of_a_file_or_a_plan_is_computed_unless_one_is_named(scene, three, solves, synct, tmp_path):
    out = tmp_path / "out"
    summary = api.simulate(**scene | {"target": None}, targets=three, tilt=(4, 0), out=out)
    assert summary == summary_in(out) and list(summary["targets"]) == list(POINTS) and len(solves) == 6
    assert summary["rct"] == summary["targets"]["a"]["rct"] and (out / "pressure_rct.nii.gz").is_file()
    for folder, (name, point) in zip(("01_a", "02_b", "03_c"), POINTS.items(), strict=True):
        pose = summary_in(out / "targets" / folder)["provenance"]["plan"]["pose"]
        assert pose["tilt_deg"] == [4, 0] and np.allclose(pose["target_mm"], point), name
    table = pd.read_csv(out / "targets.csv", index_col="target")
    assert table["sct_peak_pressure_pa"]["c"] == pytest.approx(summary["targets"]["c"]["sct"]["peak_pressure_pa"])

    api.save_plan(**scene | {"target": None}, targets=three, out=tmp_path / "a.synct")
    status, said = synct("rays", tmp_path / "a.synct", "--out", out)
    assert status == 0 and said.count("Thickness (mm)") == 3
    assert "targets" not in api.rays(tmp_path / "a.synct", target_name="C", out=out)
    assert names_in(out) == {"summary.json", "elements.csv", "element_map.png", "element_map.svg"}


def test_a_target_that_cannot_be_simulated_is_named_before_any_is(scene, three, solves):
    with pytest.raises(api.InputError, match=r"Target a .*cuts the head"):
        api.simulate(ct=scene["ct"], targets=three, transducer="bowl-64", standoff_mm=-25)
    assert not solves


def test_a_second_head_leaves_none_of_the_first_ones_results(scene, solves, tmp_path):
    out = tmp_path / "out"
    api.dose(**scene, out=out)
    api.export(**scene, what="kranion", out=out)
    api.export(**scene, what="meshes", out=out)
    (out / "mine.txt").write_text("kept")
    first_solves = names_in(out / "solves")
    second = scene | {"ct": None, "sct": scene["ct"]}
    api.dose(**second, out=out)
    api.export(**second, what="kranion", out=out)
    api.export(**second, what="meshes", out=out)
    assert not [name for name in names_in(out) if "rct" in name or "difference" in name]
    assert len(names_in(out / "solves")) == 2 < len(first_solves)  # one for each mapping
    api.rays(**scene, out=out)
    assert not {"report.html", "report.pdf", "drive.csv", "pressure_sct.nii.gz"} & names_in(out)
    assert (out / "mine.txt").read_text() == "kept"


def test_the_rays_of_the_same_scene_stay_beside_its_fields(scene, solves, tmp_path):
    api.rays(**scene, out=tmp_path)
    api.simulate(**scene, correction="ray", out=tmp_path)
    assert {"elements.csv", "pressure_rct.nii.gz"} <= names_in(tmp_path)
    api.simulate(**scene, tilt=(1, 0), out=tmp_path)
    assert "elements.csv" not in names_in(tmp_path)


def test_a_cancel_while_writing_leaves_the_folder_as_it_was(scene, solves, tmp_path):
    api.rays(**scene, out=tmp_path)
    before, cancelled = {name: (tmp_path / name).read_bytes() for name in names_in(tmp_path)}, Event()
    progress = api.Progress(lambda _, stage: cancelled.set() if "Writing" in stage else None, cancelled)
    with pytest.raises(api.Cancelled, match="Nothing was changed"):
        api.simulate(**scene, tilt=(3, 0), out=tmp_path, progress=progress)
    assert {name: (tmp_path / name).read_bytes() for name in names_in(tmp_path)} == before


def test_a_plan_takes_only_its_own_images(saved, scene, files, tmp_path):
    assert api.rays(saved, ct=shutil.copy(scene["ct"], tmp_path / "copy.nii.gz")) == api.rays(saved)
    for other, cause in (({"ct": files["sct"]}, "is not the one in"), ({"mr": files["mr"]}, "has no MR")):
        with pytest.raises(api.InputError, match=cause):
            api.rays(saved, **other)


@pytest.mark.parametrize(
    "idle",
    [
        {"model": "starter"},
        {"mr2": "inversion.nii"},
        {"contrast": "t1"},
        {"frame": "mr"},
        {"labels": "labels.nii"},
        {"instrument_offset_mm": 5},
        {"kwave_setup": "paper"},
        {"position_error_mm": 3},
    ],
)
def test_an_option_that_would_do_nothing_is_refused(scene, saved, idle):
    for arguments, options in (((), scene), ((saved,), {})):
        with pytest.raises(api.InputError, match="--" + next(iter(idle)).replace("_", "-")):
            api.dose(*arguments, **options, **idle)


def test_a_plans_own_transducer_keeps_its_elements_off_and_a_new_point_gets_a_new_name(saved, scene):
    def plan_of(**options):
        return api.rays(saved, **options)["provenance"]["plan"]

    assert plan_of(transducer=scene["transducer"])["elements_off"] == [1, 2]
    assert plan_of(transducer="hemisphere-990")["elements_off"] == []
    assert plan_of(target=CENTRE + (12, 0, 0))["name"] != "left" == plan_of(target=scene["target"])["name"]
    api.save_plan(saved, target=CENTRE + (12, 0, 0), out=saved)
    assert api.Planner(saved).target("left").pose.target_mm == scene["target"]


@pytest.mark.parametrize(("axes", "point"), [("R,A,S", (1, 2, 3)), ("L,P,S", (-1, -2, 3)), ("x,y,z", (1, 2, 3))])
def test_a_cohorts_columns_are_read_or_named(axes, point, tmp_path):
    (tmp_path / "a.nii").touch()
    (table := tmp_path / "cohort.csv").write_text(f"mr,ct,synthetic_ct,{axes},Age\na.nii,a.nii,a.nii,1,2,3,44\n")
    cohort = read_cohort(table)
    assert cohort.subjects[0].target_mm == point and cohort.subjects[0].sct
    assert cohort.notes == ["These columns of the cohort were not used: Age."]


def test_a_folders_images_are_read_or_named_and_results_are_no_subjects(tmp_path):
    for name in ("1/mprage", "1/headct", "1/synthetic_ct", "2/scan_a", "2/scan_b", "study/cases/0a/steps/sct-1"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / f"{name}.nii.gz").touch()
    said = []
    cohort = read_cohort(tmp_path, progress=api.Progress(on_announce=said.append))
    assert [{role: path.name for role, path in subject.files.items()} for subject in cohort.subjects] == [
        {"mr": "mprage.nii.gz", "ct": "headct.nii.gz", "sct": "synthetic_ct.nii.gz"}
    ]
    assert "scan_a" in said[0] and "scan_b" in said[0] and "2 image(s)" in cohort.notes[0]


@pytest.mark.parametrize("function", ["train", "study", "synthesize", "phantoms", "rays"])
def test_a_mistyped_keyword_is_bad_input(function, files, tmp_path):
    (table := tmp_path / "cohort.csv").write_text(f"mr,ct\n{files['mr']},{files['ct']}\n")
    with pytest.raises(api.InputError, match="stesp"):
        getattr(api, function)(*([] if function == "phantoms" else [table]), out=tmp_path / "out.nii", stesp=3)


def test_a_bad_split_or_scheduler_file_gets_one_message(synct, files, tmp_path):
    (table := tmp_path / "cohort.csv").write_text(f"mr,ct\n{files['mr']},{files['ct']}\n")
    (tmp_path / "other.json").write_text("{}")
    for arguments, cause in (
        (["train", "--split", "nan", 1, 0], "split"),
        (["study", "--scheduler", tmp_path / "gone.json"], "gone.json"),
        (["study", "--scheduler", tmp_path / "other.json"], "not the file of a Dask scheduler"),
    ):
        status, said = synct(*arguments, table, "--out", tmp_path / "out")
        assert status == 2 and cause in said and len(said.splitlines()) == 1


def test_the_help_gives_each_options_own_usual_value(synct, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    said = synct("dose", "--help")[1]
    assert all("--" + name.replace("_", "-") in said for name in OPTIONS) and "By default, 60000." in said
