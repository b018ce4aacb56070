"""The real window, driven by mouse and key events."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import psutil
import pytest
from PySide6.QtCore import QMimeData, QPoint, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent, QImage, QWheelEvent
from PySide6.QtWidgets import QApplication

from synct_gui.gui.dialogs.planning import NudgeDialog, SearchDialog, TransducerEditor
from synct_gui.gui.panels.metrics import OUT_OF_DATE
from synct_gui.gui.state import autosave
from synct_gui.gui.views.scene import tilt_handle_mm
from synct_gui.gui.views.slice_picture import layers_of
from synct_gui.imaging.surfaces import VTK_TURN
from synct_gui.plan.results import FieldResult
from synct_gui.reports.rows import table_rows
from tests.conftest import summary_in
from tests.phantoms import CENTRE
from tests.windows import LEFT, NO_KEYS, Answer, drag, on_screen, shown, type_into


@pytest.mark.long
def test_the_whole_job_shows_the_numbers_that_it_exports(new_window, files, qtbot, answer, settle, tmp_path):
    window = new_window()
    actions = window.menus.actions
    for action, path in (("open_mr", files["mr"]), ("open_ct", files["ct"])):
        answer(path)
        actions[action].trigger()
        settle(window)
    assert list(window.workspace.case.skulls) == ["rct", "sct"] and "trained on simulated MR" in window.caption.text()
    assert window.width() <= 1366 and window.height() <= 740
    for number, text in zip(
        (*window.plan.target, window.plan.tilt[0], window.plan.frequency),
        (*map(str, CENTRE + (15, 0, 5)), "6", "200"),
        strict=True,
    ):
        type_into(qtbot, number, text)
    qtbot.keyClick(window.simulation.correction, Qt.Key.Key_Down)
    qtbot.keyClick(window.simulation.grid, Qt.Key.Key_Up)
    qtbot.waitUntil(lambda: "1.50 mm" in window.simulation.forecast.text(), timeout=60_000)
    qtbot.mouseClick(window.simulation.run, LEFT)
    assert window.cancel.isVisible()
    settle(window)

    for action, path in (
        ("export_maps", "maps"),
        ("export_fields", "fields"),
        ("export_sct", "sct"),
        ("screenshot", "shot.png"),
    ):
        answer(tmp_path / path)
        actions[action].trigger()
        settle(window)
    exported = summary_in(tmp_path / "fields")
    planned = exported["provenance"]["plan"]
    assert planned["drive"]["correction"] == "ray" and planned["pose"]["tilt_deg"] == [6, pytest.approx(0, abs=0.5)]
    on_screen_now = shown(window)
    assert on_screen_now.pop("Target, estimate (kPa)")
    assert on_screen_now == {row[0]: row[1:] for row in table_rows(exported, window.workspace.plan)}
    assert on_screen_now["Peak (kPa)"][1] == f"{exported['sct']['peak_pressure_pa'] / 1e3:.0f}"
    elements = pd.read_csv(tmp_path / "maps" / "elements.csv")
    assert on_screen_now["Active, under 20°"][:2] == (
        str(elements["rct_active"].sum()),
        str(elements["sct_active"].sum()),
    )
    assert (
        "simulated MR" in elements["sct_model"][0]
        and "simulated MR" in (tmp_path / "maps" / "element_map.svg").read_text()
    )
    assert (tmp_path / "sct.nii.gz").exists() and "simulated MR" in QImage(str(tmp_path / "shot.png")).text(
        "Description"
    )
    picture = window.viewport.plotter.screenshot(return_img=True)
    assert all((half.max(axis=2) > 150).mean() > 0.02 for half in np.array_split(picture, 2, axis=1))


def test_dragging_the_handles_moves_and_tilts_and_undoes_as_one_step(window, qtbot, settle, plan):
    workspace, plotter, before = window.workspace, window.viewport.plotter, shown(window)
    start = on_screen(window, plan.pose.target_mm)
    drag(qtbot, plotter, start, start + QPoint(2, 3), start + QPoint(5, 6))
    assert (on_screen(window, workspace.plan.pose.target_mm) - start - QPoint(5, 6)).manhattanLength() <= 2
    moved = workspace.plan.pose
    start = on_screen(window, tilt_handle_mm(workspace.plan.placement), "sct")
    drag(qtbot, plotter, start, start + QPoint(20, 0))
    settle(window)
    assert workspace.plan.pose.target_mm == moved.target_mm and np.hypot(*workspace.plan.pose.tilt_deg) > 3
    assert shown(window) != before and window.plan.tilt[0].value() == workspace.plan.pose.tilt_deg[0]
    for expected in (moved, plan.pose):
        qtbot.keyClick(window, Qt.Key.Key_Z, Qt.KeyboardModifier.ControlModifier)
        assert workspace.plan.pose == expected
    settle(window)
    assert shown(window) == before and not workspace.is_modified
    window.menus.actions["redo"].trigger()
    assert workspace.plan.pose == moved


def test_slices_target_scroll_and_nudge_and_refuse_a_point_outside(window, qtbot, plan):
    view, workspace = window.slices.views["Axial"], window.workspace
    wanted = np.add(plan.pose.target_mm, (-20, 8, 0))
    qtbot.mouseDClick(view, LEFT, NO_KEYS, view.position_of(wanted).toPoint())
    np.testing.assert_allclose(workspace.plan.pose.target_mm, wanted, atol=1.5)
    target = np.array(workspace.plan.pose.target_mm)
    qtbot.keyClick(view, Qt.Key.Key_Right)
    qtbot.keyClick(view, Qt.Key.Key_PageUp, Qt.KeyboardModifier.ShiftModifier)
    np.testing.assert_allclose(workspace.plan.pose.target_mm, target + (1, 0, 0.1))
    QApplication.sendEvent(
        view,
        QWheelEvent(
            QPointF(5, 5),
            QPointF(),
            QPoint(),
            QPoint(0, 240),
            Qt.MouseButton.NoButton,
            NO_KEYS,
            Qt.ScrollPhase.NoScrollPhase,
            False,
        ),
    )
    assert view.centre_mm[2] == pytest.approx(target[2] + 2.1) and "rCT 0 HU" in window.slices.readout.text().replace(
        "-0", "0"
    )
    type_into(qtbot, window.plan.target[2], "900")
    assert "outside the head" in window.banner.text.text() and window.plan.target[2].value() == pytest.approx(
        target[2] + 0.1, abs=0.06
    )


def test_an_element_is_selected_everywhere_and_a_lasso_switches_elements_off(window, qtbot, settle):
    maps, workspace = window.metrics.maps, window.workspace
    qtbot.mouseClick(maps["sct"], LEFT, NO_KEYS, maps["sct"].position_of(400).toPoint())
    assert [each.selected for each in maps.values()] == [400] * 3
    assert [len(series.marked) for series in window.metrics.profile.series] == [3, 3]
    origins = workspace.plan.placement.rays.origin_mm
    furthest = int(window.viewport.project(origins, window.viewport.scenes["rct"])[:, 2].argmax())
    qtbot.mouseClick(window.viewport.plotter, LEFT, NO_KEYS, on_screen(window, origins[furthest]))
    assert workspace.selected_ray == furthest
    middle, right, bottom = maps["rct"].width() // 2, maps["rct"].width() - 1, maps["rct"].height() - 1
    drag(qtbot, maps["rct"], QPoint(middle, 1), QPoint(right, 1), QPoint(right, bottom), QPoint(middle, bottom))
    settle(window)
    off = sorted(workspace.plan.elements_off)
    assert len(off) == pytest.approx(495, abs=15) and (workspace.plan.transducer.rays.origin_mm[off, 0] > -3).all()
    assert not workspace.rays.skulls["sct"].active[off].any()


def test_a_field_is_never_shown_or_exported_as_current_for_another_pose(window, qtbot, settle, answer, tmp_path):
    workspace = window.workspace
    qtbot.mouseClick(window.simulation.run, LEFT)
    qtbot.keyClick(window.viewport.plotter, Qt.Key.Key_Left)
    assert workspace.job.busy
    settle(window)
    labels = list(shown(window))
    assert labels.index(OUT_OF_DATE) < labels.index("Peak (kPa)")
    assert window.slices.views["Coronal"].warning and "kPa" not in window.slices.readout.text()
    answer(tmp_path / "stale")
    window.menus.actions["export_fields"].trigger()
    assert "Simulate first" in window.banner.text.text() and not (tmp_path / "stale").exists()
    workspace.history.undo()
    assert (
        OUT_OF_DATE not in shown(window)
        and not window.slices.views["Coronal"].warning
        and "kPa" in window.slices.readout.text()
    )

    window.menus.actions["nudge_registration"].trigger()
    qtbot.mouseClick(window.findChild(NudgeDialog).buttons[0, 1], LEFT)
    assert workspace.case.world_from_mr[0, 3] == 0.5 and OUT_OF_DATE in shown(window)


def test_a_cancelled_job_or_a_bad_file_loses_nothing(window, qtbot, settle, answer, tmp_path, case):
    before = shown(window)
    qtbot.mouseClick(window.simulation.run, LEFT)
    qtbot.mouseClick(window.cancel, LEFT)
    settle(window)
    assert "Cancelled" in window.banner.text.text() and not window.workspace.planner.store.results
    (tmp_path / "<b>bad.nii").write_text("no")
    answer(tmp_path / "<b>bad.nii")
    window.menus.actions["open_ct"].trigger()
    settle(window)
    assert "<b>bad.nii: not a NIfTI" in window.banner.text.text() and window.banner.isVisible()
    assert window.workspace.case is case and shown(window) == before


def test_closing_during_inference_leaves_nothing_running(new_window, files, qtbot, afresh):
    window, before = new_window(), len(psutil.Process().children())
    dropped = QMimeData()
    dropped.setUrls([QUrl.fromLocalFile(files["mr"])])
    window.dropEvent(QDropEvent(QPointF(), Qt.DropAction.CopyAction, dropped, LEFT, NO_KEYS))
    qtbot.waitUntil(lambda: len(psutil.Process().children()) > before, timeout=60_000)
    assert window.close() and not window.workspace.is_open


@pytest.mark.long
def test_closing_asks_and_the_saved_plan_reopens_with_its_results(
    window, new_window, qtbot, settle, answer, synct, tmp_path
):
    window.menus.actions["add_target"].trigger()
    qtbot.mouseClick(window.simulation.run, LEFT)
    settle(window)
    before = shown(window)
    answer(button=Answer.Cancel)
    assert not window.close()
    answer(tmp_path / "plan", Answer.Save)
    window.close()
    qtbot.waitUntil(window.isHidden, timeout=60_000)

    again = new_window()
    again.open_files(again.documents.recent[:1])
    settle(again)
    assert shown(again) == before and again.workspace.planner.is_current(again.workspace.planner.latest(FieldResult))
    assert again.plan.targets.count() == 2 and not again.isWindowModified()
    assert synct("simulate", tmp_path / "plan.synct", "--out", tmp_path / "out")[0] == 0
    assert all(
        before[label] == tuple(cells)
        for label, *cells in table_rows(summary_in(tmp_path / "out"), window.workspace.plan)
    )


def test_work_is_recovered_after_a_kill(window, new_window, qtbot, settle, answer):
    def saved(name):
        return list(autosave._root().glob(f"*/{name}"))

    for name in ("whole.synct", "targets.json"):
        qtbot.keyClick(window.viewport.plotter, Qt.Key.Key_Up)
        qtbot.waitUntil(lambda name=name: bool(saved(name)) and window.is_idle, timeout=60_000)
    assert not autosave.abandoned()
    # A copy without the live lock is what a killed window leaves.
    shutil.copytree(saved("whole.synct")[0].parent, autosave._root() / "killed", ignore=shutil.ignore_patterns("lock"))
    again = new_window()
    answer(button=Answer.Yes)
    assert again.documents.offer_recovery()
    settle(again)
    assert again.workspace.plans == window.workspace.plans and again.isWindowModified()


def test_the_editor_and_the_search_change_the_plan(window, qtbot, settle):
    window.menus.actions["edit_transducer"].trigger()
    editor = window.findChild(TransducerEditor)
    qtbot.keyClick(editor.kind, Qt.Key.Key_Down)
    editor.rings.setPlainText("0 40\n30 60")
    editor.accept()
    assert "overlap" in editor.problem.text()
    editor.rings.setPlainText("0 40\n41,5 60")
    editor.accept()
    assert window.workspace.plan.transducer.layout.diameters_mm == ((0, 40), (41.5, 60))
    qtbot.mouseClick(window.plan.best, LEFT)
    settle(window)
    assert window.workspace.plan.pose.tilt_deg[1] > 30 and not window.findChild(SearchDialog).grab().isNull()


def test_every_view_option_changes_the_picture(window, settle, qtbot):
    options = [{"layer": layer} for layer in list(layers_of(window.workspace.case))[1:]]
    options += [{"skull_colour": colour} for colour in ("thickness", "sdr", "distance", "bone")]
    options += [
        {"overlaid": True},
        {"clip": "axial"},
        {"opacity_percent": 40},
        {"show_rays": True},
        {"threshold_hu": 1200},
        {"show_near_elements": True},
    ]
    for option in [*options, {"metric": "active"}]:
        before = window.centralWidget().grab().toImage()
        window.display.set(**option)
        settle(window)
        qtbot.waitUntil(lambda before=before: window.centralWidget().grab().toImage() != before)


def test_no_other_thread_makes_vtk_objects_during_a_render(window):
    """The two would deadlock, over the GIL and VTK's collector."""

    def is_free():
        if taken := VTK_TURN.acquire(blocking=False):
            VTK_TURN.release()
        return taken

    during = []
    with ThreadPoolExecutor(1) as other:
        renderer = window.viewport.scenes["rct"].renderer
        tag = renderer.AddObserver("StartEvent", lambda *_: during.append(other.submit(is_free).result()))
        window.viewport.plotter.render()
        renderer.RemoveObserver(tag)
        assert during and not any(during)
        assert other.submit(is_free).result()
