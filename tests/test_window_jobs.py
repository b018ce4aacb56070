"""Dose, scores, studies, DICOM and bone lesions in the real window."""

from functools import partial
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QInputDialog

from synct_gui import api
from synct_gui.acoustics.solvers.native import NativeSolver
from synct_gui.core.errors import InputError
from synct_gui.gui.dialogs.evaluation import BoneCaseDialog, EvaluateDialog, ScoresDialog
from synct_gui.gui.dialogs.studies import StudyBrowser, StudyDialog
from synct_gui.gui.panels.metrics import OLDER_PHYSICS
from synct_gui.options.groups import PlanOptions
from synct_gui.plan.results import DoseResult
from synct_gui.planner.plan_options import applied
from tests import dicom_writer, limb, phantoms
from tests.cohorts import write_heads
from tests.conftest import EGG, summary_in
from tests.windows import LEFT, Answer, shown, type_into


def fill(window, action, kind, **paths):
    window.menus.actions[action].trigger()
    dialog = window.findChild(kind)
    for key, path in paths.items():
        dialog.files[key].setText(str(path))
    return dialog


@pytest.mark.long
def test_heating_is_shown_as_reported_and_a_new_timing_solves_nothing(
    window, qtbot, settle, answer, tmp_path, monkeypatch
):
    window.workspace.edit_plan("", partial(applied, PlanOptions.checked(mapping="paper")))
    window.tabs.setCurrentIndex(1)
    for name, text in (("duration_s", "4"), ("after_s", "0")):
        type_into(qtbot, window.dose.numbers[name], text)
    qtbot.mouseClick(window.dose.heat, LEFT)
    settle(window)
    first = window.workspace.planner.latest(DoseResult).skulls["rct"].heating.temperature_rise_c["bone"]
    assert window.dose.charts["sct"].series and "rise" in window.slices._pressure_legend.title

    monkeypatch.delattr(NativeSolver, "field")
    type_into(qtbot, window.dose.duty, "20")
    qtbot.waitUntil(lambda: "Rise in bone (°C)" not in shown(window))
    assert window.dose.state.isVisible()
    answer(tmp_path)
    qtbot.mouseClick(window.dose.report, LEFT)
    qtbot.waitUntil((tmp_path / "summary.json").exists, timeout=120_000)
    settle(window)
    reported = summary_in(tmp_path)["rct"]
    assert reported["temperature_rise_c"]["bone"] == pytest.approx(2 * first, rel=0.01)
    assert shown(window)["Rise in bone (°C)"][0] == f"{reported['temperature_rise_c']['bone']:.2f}"

    # The exported peak lies where the slices show it, and the readout there agrees.
    image, view = nib.load(tmp_path / "pressure_rct.nii.gz"), window.slices.views["Coronal"]
    peak_mm = nib.affines.apply_affine(image.affine, np.unravel_index(image.get_fdata().argmax(), image.shape))
    window.display.set(
        pressure="layer",
        layer="rct",
        crosshair_mm=tuple(peak_mm),
        show_half_maximum=False,
        show_contours=False,
        ct_window=(8000, 9000),
    )
    assert f"{image.get_fdata().max() / 1e3:.0f}"[:-1] in window.slices.readout.text()
    pixels = view.plane.pixels(view.centre_mm, 0.5, 300, 300)
    brightest = np.unravel_index(window.slices._draw_layer(pixels).sum(axis=2, dtype=int).argmax(), (300, 300))
    assert np.linalg.norm(pixels.to_world((0, *brightest)) - peak_mm) < 1.5


def test_the_window_scores_as_the_command_does(window, files, settle, answer, tmp_path):
    fill(window, "evaluate", EvaluateDialog).accept()
    settle(window)
    scores, expected = window.findChild(ScoresDialog), api.evaluate(ct=files["ct"], sct=files["sct"])["comparison"]
    assert (
        scores.table.item(0, 1).text() == f"{expected['mae_hu']:.1f}"
        and window.display.options.skull_colour == "distance"
    )
    answer(tmp_path)
    scores.export.click()
    settle(window)
    assert summary_in(tmp_path)["comparison"]["dice"] == pytest.approx(expected["dice"])


@pytest.mark.long
def test_a_study_runs_and_its_case_opens(new_window, settle, qtbot, tmp_path):
    window = new_window()
    dialog = fill(window, "start_study", StudyDialog, cohort=tmp_path / "gone.csv", out=tmp_path / "out")
    dialog.accept()
    assert "gone.csv" in dialog.problem.text()
    dialog.files["cohort"].setText(str(write_heads(tmp_path, ["<b>one</b>"])))
    dialog.aligned.setChecked(True)
    dialog.folds.setValue(3)
    dialog.accept()
    settle(window)
    assert "--folds train models" in window.banner.text.text()
    dialog = fill(window, "start_study", StudyDialog, cohort=tmp_path / "cohort.csv", out=tmp_path / "out")
    dialog.aligned.setChecked(True)
    dialog.accept()
    settle(window)
    browser = window.findChild(StudyBrowser)
    assert browser.table.item(0, 1).text() == "<b>one</b>"
    qtbot.mouseClick(browser.open_case, Qt.MouseButton.LeftButton)
    settle(window)
    assert list(window.workspace.case.skulls) == ["rct", "sct"] and window.workspace.plan.name == "given"


def test_a_dicom_folder_with_two_series_asks_which(new_window, settle, answer, monkeypatch, tmp_path):
    for number, diploe_hu in ((2, 600), (3, 1200)):
        dicom_writer.save(
            dicom_writer.slices(phantoms.head_ct(phantoms.cube(54, 1.5), EGG, diploe_hu), number=number),
            tmp_path / "study",
        )
    monkeypatch.setattr(QInputDialog, "getItem", lambda *arguments, **_: (arguments[3][1], True))
    window = new_window()
    answer(tmp_path / "study")
    window.menus.actions["open_folder"].trigger()
    settle(window)
    assert float(shown(window)["SDR"][0]) > 0.8 and not window.banner.isVisible()


def test_a_bone_lesion_opens_fused_at_150_hu_with_the_transducer_on_it(new_window, settle, tmp_path):
    files, window = limb.write(tmp_path, 0), new_window()
    fill(
        window,
        "open_bones",
        BoneCaseDialog,
        mr=files["mr"],
        sct=files["truth"],
        lesion=files["lesion"],
        bones=files["bones"],
    ).accept()
    settle(window)
    options, scene = window.display.options, window.viewport.scenes["sct"]
    assert (options.layer, options.threshold_hu) == ("fused", 150) and "SDR" not in shown(window)
    for point in (scene.lesion.center, window.workspace.plan.pose.target_mm):
        np.testing.assert_allclose(point, limb.lesion_mm(0), atol=1)
    blocked = int(shown(window)["Clear rays"][1])
    window.menus.actions["best_pose"].trigger()
    settle(window)
    assert blocked < 100 and int(shown(window)["Clear rays"][1]) > 200


def test_an_edit_while_another_case_loads_is_asked_about(window, files, settle, answer, case):
    window.documents.open_images({"ct": files["sct"]})
    window.workspace.edit_part("Tilt", "pose", tilt_deg=(3, 0))
    answer(button=Answer.Cancel)
    settle(window)
    assert window.workspace.case is case and window.workspace.plan.pose.tilt_deg == (3, 0)


def test_a_cancel_that_comes_too_late_says_that_the_export_was_written(window, settle, answer, tmp_path):
    answer(tmp_path)
    window.menus.actions["export_kranion"].trigger()
    window.workspace.job.cancel()
    settle(window)
    assert "Exported" in window.banner.text.text() and (tmp_path / "phases_sct_research_only.act").is_file()


def test_a_released_plans_field_is_shown_as_of_older_physics(new_window, settle):
    window = new_window()
    window.open_files([Path(__file__).with_name("released") / "plan_1" / "plan.synct"])
    settle(window)
    labels = list(shown(window))
    assert labels.index(OLDER_PHYSICS) < labels.index("Peak (kPa)") and shown(window)["Peak (kPa)"][1] == "832"


def test_a_protocol_is_checked_as_a_whole_and_keeps_what_was_typed(window, qtbot):
    window.tabs.setCurrentIndex(1)
    type_into(qtbot, window.dose.numbers["pulse_ms"], "20")
    assert window.dose.numbers["pulse_ms"].value() == 20
    with pytest.raises(InputError, match="does not fit"):
        window.dose.request()
    type_into(qtbot, window.dose.numbers["repetition_hz"], "5")
    protocol = window.workspace.plan.protocol
    assert (protocol.pulse_ms, protocol.repetition_hz) == (20, 5) and window.dose.request()
