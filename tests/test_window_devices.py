"""A device on the scalp, and the viewer, in the real window."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint, Qt

from synct_gui.core import transforms
from synct_gui.core.sampling import values_at
from synct_gui.gui.dialogs.planning import NudgeDialog
from synct_gui.gui.dialogs.tank import WaterDialog
from synct_gui.plan.case import Head
from synct_gui.plan.results import FieldResult
from synct_gui.plan.targets import PlanSet
from synct_gui.planner.planner import Planner
from synct_gui.planner.tank import device_in_water
from synct_gui.reports.device_marks import device_marks
from synct_gui.transducers.catalogue import load_transducer
from tests.phantoms import CENTRE
from tests.windows import LEFT, NO_KEYS, drag, on_screen, shown, type_into


@pytest.fixture
def window(new_window, case, plan, settle):
    """With an sCT alone, and a CTX-500."""
    window, plan = new_window(), plan.changed(pose={"target_mm": tuple(CENTRE)})
    window.workspace.open(Planner.of(Head({"sct": case.skulls["sct"]}, case.mr), PlanSet(plans=(plan,))))
    window.workspace.use_transducer(load_transducer("ctx-500"))
    settle(window)
    return window


def test_the_device_goes_where_the_scalp_is_clicked_and_slides_over_it(window, qtbot, settle):
    workspace, plotter = window.workspace, window.viewport.plotter
    outward = transforms.unit((-0.8, 0.5, 0.1))
    qtbot.mouseClick(plotter, LEFT, NO_KEYS, on_screen(window, CENTRE + 46 * outward, "sct"))
    settle(window)
    assert workspace.plan.pose.axis @ outward > np.cos(np.radians(4)) and abs(workspace.rays.contact.gap_mm) < 0.8
    assert window.plan.ring_depth.value() == pytest.approx(workspace.plan.placement.target_depth_mm, abs=0.06)
    clicked = workspace.plan

    held = on_screen(window, clicked.placement.exit_mm + 15 * clicked.pose.axis + (0, 0, 22), "sct")
    drag(qtbot, plotter, held, held + QPoint(4, -10), held + QPoint(8, -20))
    assert workspace.plan.pose.axis[2] > clicked.pose.axis[2] + 0.2 and workspace.plan.pose.target_mm == tuple(CENTRE)
    workspace.history.undo()
    assert workspace.plan == clicked

    type_into(qtbot, window.plan.standoff, f"{clicked.pose.standoff_mm - 5:.1f}")
    settle(window)
    assert not window.plan.on_scalp.isChecked() and "into the head" in window.plan.contact.text()
    assert "cuts the head by" in window.metrics.notes.text()


def test_a_bowl_on_an_sct_alone_shows_neither_element_counts_nor_rct_columns(window):
    assert "Incidence (°)" in shown(window) and "Active, under 20°" not in shown(window)
    assert [window.metrics.table.isColumnHidden(column) for column in range(4)] == [False, True, False, True]
    assert not window.metrics.maps["rct"].isVisible() and not window.slices.beams["rct"].isVisible()


def test_a_slice_through_the_axis_shows_the_housing_and_pad_at_their_sizes(window):
    window.plan.pad.setValue(7)
    placement = window.workspace.plan.placement
    housing, pad, axis = device_marks(placement, window.slices.views["Coronal"].plane, CENTRE + (0, 0.01, 0))
    np.testing.assert_allclose(
        [np.ptp(m.points_mm, axis=0) for m in (housing, pad)], [(66, 0, 30), (66, 0, 7)], atol=0.3
    )
    assert housing.points_mm[:, 2].min() == pytest.approx(placement.exit_mm[2]) and axis.in_plane
    assert not device_marks(placement, window.slices.views["Axial"].plane, CENTRE)[0].in_plane


def test_any_view_is_maximised_and_restored_and_four_share_the_space(window, qtbot):
    views = {"3D": window.viewport, **window.slices.views, "sct": window.slices.beams["sct"]}
    for layout, usual in (("stacked", set(views)), ("two_by_two", set(views) - {"sct"})):
        window.menus.actions[layout].trigger()
        for name in usual:
            window.arrangement.buttons[name].click()
            qtbot.waitUntil(lambda name=name: views[name].width() == window.arrangement.width())
            assert [key for key, view in views.items() if view.isVisible()] == [name]
            window.arrangement.buttons[name].click()
            assert {key for key, view in views.items() if view.isVisible()} == usual
    qtbot.waitUntil(lambda: all(abs(views[name].width() - window.arrangement.width() / 2) < 5 for name in usual))


def test_the_ruler_measures_millimetres(window, qtbot):
    view = window.slices.views["Axial"]
    start, end = (view.position_of(view.centre_mm + (x, 0, 0)).toPoint() for x in (-20, 20))
    qtbot.mousePress(view, LEFT, Qt.KeyboardModifier.ShiftModifier, start)
    qtbot.mouseMove(view, end)
    qtbot.mouseRelease(view, LEFT, NO_KEYS, end)
    assert view.ruler_length_mm == pytest.approx(40, abs=1) and window.display.options.crosshair_mm == tuple(CENTRE)


def test_the_overlay_has_a_threshold_and_the_focus_a_profile(window, plan, settle):
    window.workspace.use_transducer(plan.transducer.changed(frequency_khz=120))
    window.workspace.simulate()
    settle(window)
    field, view = window.workspace.current(FieldResult).skulls["sct"], window.slices.views["Axial"]
    (series,) = window.metrics.focus.chart.series
    assert 1e3 * series.y.max() == pytest.approx(field.focus.peak, rel=0.12)
    assert series.y.min() > 0
    pixels = view.plane.pixels(CENTRE, 1.0, 60, 60)
    window.display.set(show_half_maximum=False, overlay_from_percent=100)
    bare = view._draw(pixels)
    window.display.set(overlay_from_percent=50)
    strong = values_at(field.amplitude_pa, pixels.points_mm()[0]) >= field.focus.peak / 2
    np.testing.assert_array_equal((view._draw(pixels) != bare).any(axis=2), strong)


def test_the_water_dialog_shows_what_the_command_does(window, qtbot):
    window.menus.actions["water"].trigger()
    dialog = window.findChild(WaterDialog)
    type_into(qtbot, dialog.depth_mm, "70")
    qtbot.waitUntil(lambda: "Set to (mm): 70.0" in dialog.figures.text(), timeout=60_000)
    assert dialog.result_shown.summary() == device_in_water(load_transducer("ctx-500"), 70).summary()
    dialog.close()


def test_the_registration_dialog_scores_and_resets(new_window, case, plan):
    window = new_window()
    window.workspace.open(Planner.of(case, PlanSet(plans=(plan,))))
    window.menus.actions["nudge_registration"].trigger()
    dialog = window.findChild(NudgeDialog)
    before = dialog.fit.text()
    for _ in range(4):
        dialog.buttons[0, 1].click()
    assert "2.0 mm and 0.0°" in dialog.fit.text() and dialog.fit.text().split(",")[0] < before.split(",")[0]
    dialog.reset.click()
    assert dialog.fit.text() == before and np.array_equal(window.workspace.case.world_from_mr, np.eye(4))
