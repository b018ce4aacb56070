import re
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import openpyxl
import pandas as pd
import psutil
import pytest
from distributed import LocalCluster
from scipy import stats

from synct_gui import api
from synct_gui.core.errors import InputError
from synct_gui.learning.cohort import read_cohort
from synct_gui.study import scheduling
from tests.cohorts import write_heads

NAMES = ["<script>alert(1)</script>", "=HYPERLINK(1)", "../../escape", "$\\frac{", "Zoë", "007", "broken"]
QUICK = {"stage": "rays", "aligned": True}


def steps_of(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("cases/*/steps/[!.]*")}


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """Killed on the way, and then run again. One subject's CT is an MR."""
    folder = tmp_path_factory.mktemp("study")
    table, out = write_heads(folder / "data", NAMES), folder / "deep" / "out"
    shutil.copy(folder / "data" / "Doe_6_mr.nii", folder / "data" / "Doe_6_ct.nii")
    command = [sys.executable, "-m", "synct_gui", "study", table, "--out", out, "--stage", "rays", "--aligned"]
    first = psutil.Popen(command)
    wait_for(lambda: list(out.glob("cases/*/steps/rays-*")))
    children = first.children(recursive=True)
    first.kill()
    first.wait()
    assert not psutil.wait_procs(children, 20)[1] or all(
        child.status() == "zombie" for child in children if child.is_running()
    )
    before = steps_of(out)
    return table, out, before, subprocess.run(command, capture_output=True, text=True)


@pytest.mark.long
def test_a_kill_loses_nothing_and_a_failed_subject_stops_no_other(finished):
    _, out, before, run = finished
    assert before.items() < steps_of(out).items()
    assert run.returncode == 1 and "Subject broken failed: its CT: this does not look like a CT" in run.stderr
    assert list(pd.read_csv(out / "tables" / "subjects.csv")["status"]) == ["done"] * 6 + ["failed"]


@pytest.mark.long
def test_statistics_equal_scipys_on_the_exported_table(finished):
    rays, found = (pd.read_csv(finished[1] / "tables" / f"{name}.csv") for name in ("rays", "statistics"))
    for row in found.query("measure in ('sdr', 'thickness_mm', 'active_elements')").itertuples():
        real, synthetic = rays[f"rct_{row.measure}"], rays[f"sct_{row.measure}"]
        expected = (*stats.pearsonr(real, synthetic), stats.wilcoxon(real, synthetic).pvalue, np.mean(synthetic - real))
        assert (row.pearson_r, row.pearson_p, row.wilcoxon_p, row.bias) == pytest.approx(expected, rel=1e-6)


@pytest.mark.long
def test_names_stay_text_and_no_file_name_is_written(finished):
    out = finished[1]
    report = (out / "report.html").read_text()
    assert "<script" not in report and "&lt;script&gt;" in report and not re.search(r'(src|href)="(?!data:|#)', report)
    assert "'=HYPERLINK(1)" in list(pd.read_csv(out / "tables" / "rays.csv")["subject"])
    assert [path.name for path in out.parent.iterdir()] == ["out"]
    assert all(re.fullmatch(r"[0-9a-f]{12}", path.name) for path in (out / "cases").iterdir())
    assert not any("Doe_" in path.read_text() for path in out.rglob("*") if path.suffix in (".csv", ".json", ".html"))
    assert len(list(out.glob("figures/*.svg"))) == 7


@pytest.mark.long
def test_only_what_a_change_outdates_is_redone(finished, tmp_path, monkeypatch):
    data, out = shutil.copytree(finished[0].parent, tmp_path / "data"), shutil.copytree(finished[1], tmp_path / "out")
    (data / "cohort.csv").write_text("".join(finished[0].read_text().splitlines(keepends=True)[:3]))
    shutil.copy(data / "Doe_1_ct.nii", data / "Doe_1_sct.nii")
    started, attempt = [], scheduling.attempt
    monkeypatch.setattr(
        scheduling, "attempt", lambda task, *rest: started.append(task.subject.name) or attempt(task, *rest)
    )
    index = api.study(data / "cohort.csv", out=out, **QUICK)
    old, new = (pd.read_csv(folder / "tables" / "rays.csv") for folder in (finished[1], out))
    assert started == [NAMES[1]] and list(new["sct_sdr"] == old["sct_sdr"][:2]) == [True, False]
    assert "too few subjects" in (out / "report.html").read_text()
    assert pd.read_csv(out / "tables" / "statistics.csv")["wilcoxon_p"].isna().all()
    assert api.rays(out / index["cases"][1]["plans"]["given sCT"])["sct"]["sdr"] == pytest.approx(new["sct_sdr"][1])


@pytest.mark.long
def test_one_subject_through_every_stage_with_two_scts(scene, tmp_path):
    table = write_heads(tmp_path, ["one"])
    api.study(table, out=tmp_path / "out", models=["default"], transducer=scene["transducer"], ppw=3)
    fields, models = (pd.read_csv(tmp_path / "out" / "tables" / f"{name}.csv") for name in ("fields", "models"))
    assert list(fields["correction"]) == ["none", "ray", "time-reversal"] * 2
    assert fields["rct_target_pressure_pa"][:3].idxmax() == 2 and fields["phase_difference_rad"][0] == 0
    apart = pd.read_csv(tmp_path / "out" / "tables" / "statistics.csv").groupby("measure")["absolute_percent_mean"]
    assert apart.count()["focal_shift_mm"] == 0 < apart.count()["focal_volume_mm3"]
    assert models["bias"][0] < 0 and models["t_test_p"].isna().all()
    assert (tmp_path / "out" / "figures" / "model_2_field.svg").is_file()


@pytest.mark.long
def test_a_dask_cluster_survives_the_death_of_a_worker(finished, tmp_path):
    table = write_heads(tmp_path, NAMES[:2])
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        ThreadPoolExecutor(1) as pool,
    ):
        worker = psutil.Process(next(iter(cluster.workers.values())).pid)
        study = pool.submit(api.study, table, out=tmp_path / "out", scheduler=cluster.scheduler_address, **QUICK)
        wait_for(lambda: worker.children() or study.done())
        worker.kill()
        assert not any(case["failure"] for case in study.result()["cases"])
    here, there = (pd.read_csv(folder / "tables" / "rays.csv") for folder in (finished[1], tmp_path / "out"))
    pd.testing.assert_frame_equal(there, here[:2], check_dtype=False)


def test_spreadsheets_and_folders_give_the_same_subjects_and_missing_files_are_named(tmp_path):
    table, book = write_heads(tmp_path, ["7", "b"], 8), openpyxl.Workbook()
    sheet = book.create_sheet()
    for row in (["Our cohort"], [], *pd.read_csv(table).T.reset_index().T.to_numpy().tolist()):
        sheet.append(row)
    sheet["A4"] = 7
    book.save(tmp_path / "cohort.xlsx")
    assert read_cohort(tmp_path / "cohort.xlsx") == read_cohort(table)
    assert [subject.files for subject in read_cohort(tmp_path).subjects] == [
        subject.files for subject in read_cohort(table).subjects
    ]
    for name in ("Doe_0_sct.nii", "Doe_1_ct.nii"):
        (tmp_path / name).unlink()
    with pytest.raises(InputError, match=r"(?s)Doe_0_sct\.nii: no such file, for subject 7.*Doe_1_ct\.nii"):
        api.study(table, out=tmp_path / "out")
    assert not (tmp_path / "out").exists()
