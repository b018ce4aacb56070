"""One solve in reverse against forward solves, and the placements that rest on it."""

import numpy as np
import pandas as pd
import pytest
from PySide6.QtCore import QPoint
from scipy.spatial.transform import Rotation

from synct_gui.acoustics.domain import Domain
from synct_gui.acoustics.response import facing_aim
from synct_gui.acoustics.solvers.reverse import ReverseSolver
from synct_gui.acoustics.sources.drive import uncorrected
from synct_gui.acoustics.sources.ring_depths import depth_range_mm
from synct_gui.api import InputError, Planner
from synct_gui.core import transforms
from synct_gui.core.sampling import values_at
from synct_gui.io.scan import Scan
from synct_gui.placement.candidates import candidates
from synct_gui.placement.constraints import cuts_head
from synct_gui.placement.keep_out import organs
from synct_gui.plan.case import RCT, SCT, Head
from synct_gui.plan.store import Store
from synct_gui.plan.targets import Ball, PlanSet
from synct_gui.planner.cases import find_skull, open_case
from synct_gui.transducers.catalogue import load_transducer
from tests import phantoms
from tests.conftest import EGG, summary_in
from tests.phantoms import CENTRE
from tests.realdata import CT
from tests.windows import LEFT, NO_KEYS, drag, on_screen, shown

TARGET = tuple(CENTRE + (12, 3, 9))
KHZ = 200
DEPTH = phantoms.head_ct().with_data(phantoms.depth_in(phantoms.cube(), EGG))
EYES_MM = (-282, -168, 1631), (-223, -167, 1631)
"""The Visible Human's, model-labelled on its slices."""


@pytest.fixture(scope="module")
def store():
    return Store()


@pytest.fixture
def planner(case, plan, store):
    """Every one shares the two solves in reverse."""
    return Planner.of(
        case, PlanSet(plans=(plan.changed(pose={"target_mm": TARGET}, solve={"ppw": 5, "extent": "head"}),)), (), store
    )


def using(planner, device, **options):
    any_frequency = load_transducer(device, KHZ).changed(frequency_range_khz=None, housing=None)
    planner.edit(lambda plans: plans.with_current(plans.current.with_transducer(any_frequency)))
    planner.change(**options)
    return planner


@pytest.mark.parametrize(
    ("device", "options"),
    [
        ("bowl-64", {"standoff_mm": 3}),
        pytest.param("ctx-250", {"tilt": (20, 50), "depth_mm": 45, "standoff_mm": 2}, marks=pytest.mark.long),
        pytest.param(
            "hemisphere-990",
            {"tilt": (6, -4), "correction": "time-reversal", "elements_off": "0-99"},
            marks=pytest.mark.long,
        ),
    ],
)
def test_live_pressure_is_that_of_a_forward_solve(planner, device, options):
    using(planner, device, **options)
    live, forward = planner.live(), planner.simulate()
    for kind in (RCT, SCT):
        assert live.target_pressure_pa[kind] == pytest.approx(forward.skulls[kind].focus.at_aim, rel=0.02)
    assert live.delivered_target_pressure_pa == pytest.approx(forward.delivered.focus.at_aim, rel=0.02)


@pytest.mark.long
def test_live_pressure_is_that_of_a_forward_solve_at_a_tilt(planner):
    """A tilted box is another grid, and two grids agree to 2% in this resonant phantom only from the standard one."""
    planner = Planner.of(Head({RCT: planner.case.reference}), planner.plans)
    using(planner, "bowl-64", tilt=(-10, 35), standoff_mm=3, grid="standard")
    forward = planner.simulate().skulls[RCT].focus.at_aim
    assert planner.live().target_pressure_pa[RCT] == pytest.approx(forward, rel=0.02)


@pytest.mark.long
def test_an_arrays_table_gives_what_the_shell_does(planner):
    response = planner.responses().skulls[RCT]
    device, directions = response.transducer, -planner.target().placement.elements.axis
    direct = response.field.transfers(facing_aim(device, response.field.aim_mm, directions, 150))
    assert np.linalg.norm(response.table.at(directions) - direct) < 0.02 * np.linalg.norm(direct)
    beyond = planner.live(tilt=(40, 0)).skulls[RCT].transfers
    assert np.abs(beyond).sum() == pytest.approx(np.abs(direct).sum(), rel=0.2)


def test_another_pose_device_or_drive_solves_nothing_again(planner, monkeypatch):
    first = using(planner, "ctx-250", standoff_mm=5).live().target_pressure_pa[RCT]
    monkeypatch.delattr(ReverseSolver, "solve")
    assert planner.live(source_pressure_pa=120e3).target_pressure_pa[RCT] == pytest.approx(2 * first)
    assert planner.live(correction="time-reversal").target_pressure_pa[RCT] > first
    assert planner.live(target_pressure_pa=1e5).target_pressure_pa[SCT] == pytest.approx(1e5)
    assert planner.live(transducer="bowl-64", frequency_khz=KHZ, standoff_mm=5).target_pressure_pa[RCT] > 0
    with pytest.raises(InputError, match="cuts the head"):
        planner.live(transducer="bowl-64", frequency_khz=KHZ, standoff_mm=-30)
    with pytest.raises(AttributeError):
        planner.live(frequency_khz=KHZ + 1)


def test_inactive_elements_are_named_as_driven_until_they_are_switched_off(planner):
    planner.change(target=tuple(CENTRE + (20, 0, 5)))
    rays = planner.rays()
    inactive = np.flatnonzero(~rays.skulls[SCT].active)
    assert planner.summary(rays)[SCT]["inactive_elements_driven"] == len(inactive) > 0
    planner.change(elements_off="Inactive")
    assert planner.target().elements_off == set(inactive)
    assert planner.summary(planner.rays())[SCT]["inactive_elements_driven"] == 0


@pytest.mark.parametrize("name", ["ctx-250", "ctx-500", "dpx-500"])
def test_a_depth_is_the_middle_of_the_3_db_span_from_the_exit_plane(planner, name):
    """Against a sum over point sources, which shares no code with the rings' integrals."""
    device = load_transducer(name)
    points, owner = device.elements.scatter(0.3)
    depths = np.arange(12, 260, 0.25)
    distance = np.linalg.norm(points[:, None] - np.outer(device.exit_plane_mm - depths, (0, 0, 1)), axis=-1)
    waves = np.exp(-2j * np.pi * device.frequency_khz / 1500 * distance) / distance
    assert depth_range_mm(device) == device.depth_range_mm
    for depth_mm in device.depth_range_mm:
        planner.change(transducer=name, depth_mm=depth_mm, standoff_mm=depth_mm - device.exit_plane_mm)
        amplitude = np.abs(uncorrected(planner.target().placement)[owner] @ waves)
        peak = (amplitude * (depths > depth_mm / 2)).argmax()  # set deep, it has a stronger lobe near its face
        low = np.flatnonzero(amplitude < amplitude[peak] / 2**0.5)
        assert depths[[low[low < peak].max(), low[low > peak].min()]].mean() == pytest.approx(depth_mm, abs=0.5)
        np.testing.assert_allclose(planner.target().placement.focus_mm, TARGET)
    with pytest.raises(InputError, match="can be set to depths from"):
        planner.change(depth_mm=device.depth_range_mm[1] + 1)
    with pytest.raises(InputError, match="Only a ring array"):
        planner.change(transducer="bowl-64", depth_mm=50)


@pytest.mark.parametrize(
    "device",
    [
        "bowl-64",
        pytest.param("ctx-250", marks=pytest.mark.long),
        pytest.param("hemisphere-990", marks=pytest.mark.long),
    ],
)
def test_a_row_given_back_is_that_placement(planner, device, tmp_path):
    result = using(planner, device, acoustic_power_w=2).placements()
    planner.write(result, tmp_path)
    rows = pd.read_csv(tmp_path / "placements.csv")
    assert len(rows) >= 2000 and rows["score_pa"].is_monotonic_decreasing
    assert summary_in(tmp_path)["placements"]["count"] == len(rows) and (tmp_path / "placements.png").is_file()
    for row in rows.iloc[:: len(rows) // 5].itertuples():
        options = {"entry": (row.entry_x_mm, row.entry_y_mm, row.entry_z_mm), "standoff_mm": row.standoff_mm}
        found = planner.live(**options, depth_mm=row.depth_mm if device == "ctx-250" else None)
        assert found.target_pressure_pa == pytest.approx(
            {RCT: row.rct_target_pressure_pa, SCT: row.sct_target_pressure_pa}, rel=0.003
        )
        assert abs(phantoms.SCALP_MM + values_at(DEPTH, options["entry"])) < 1.5


def test_the_score_is_the_mean_under_each_error(planner):
    """The device is moved by hand, and its elements are sent to the shell one pose at a time."""
    result = using(planner, "bowl-64").placements()
    field, entry_mm = planner.responses().skulls[SCT].field, result.entry_mm[0]
    placement = planner.target().changed(pose=result.pose()).placement
    axes = placement.pose.rotation.T
    turns = [Rotation.from_rotvec(3 * sign * axis, degrees=True).as_matrix() for axis in axes[:2] for sign in (1, -1)]
    errors = [transforms.affine(offset=2 * sign * axis) for axis in axes for sign in (1, -1)]
    errors += [transforms.affine(turn, entry_mm - turn @ entry_mm) for turn in turns]
    pressures = [60e3 * abs(field.transfers(placement.elements.moved(error)).sum()) for error in errors]
    assert result.score_pa[0] == pytest.approx(np.mean(pressures), rel=0.01)
    assert not cuts_head(planner.case, placement)


@pytest.mark.long
def test_placements_keep_out_of_paint_air_and_metal(planner):
    best = using(planner, "bowl-64").placements()
    ball = Ball(centre_mm=tuple(best.entry_mm[0]), radius_mm=8)
    planner.edit(lambda plans: plans.with_current(plans.current.changed(keep_out=(ball,))))
    assert not planner.is_current(best)
    assert np.linalg.norm(planner.placements().entry_mm - ball.centre_mm, axis=1).min() > 16

    ct = phantoms.head_ct()
    depth, offset = phantoms.depth_in(ct.grid), ct.grid.points_mm() - CENTRE
    sinus = (np.abs(depth - 4) < 2) & (np.hypot(offset[..., 0], offset[..., 1]) < 8) & (offset[..., 2] > 0)
    screw = np.linalg.norm(offset - (0, -36, 8), axis=-1) < 2.5
    case = Head({RCT: find_skull(Scan(ct.with_data(np.select([sinus, screw], [-1000, 6000], ct.data).astype("f4"))))})
    planner = Planner.of(case, planner.plans)
    found = candidates(case, planner.target().changed(keep_out=()))
    assert {"sinuses", "metal"} <= set(found.kept_out)
    for tilt, standoff_mm in zip(found.tilt_deg[::40], found.standoff_mm[::40], strict=True):
        rays = planner.rays(tilt=tuple(tilt), standoff_mm=standoff_mm).skulls[RCT]
        assert not rays.crosses_air.any() and not rays.crosses_metal.any()


def test_placements_refuse_a_pose(synct, files, tmp_path):
    status, text = synct("placements", "--ct", files["ct"], "--target", *TARGET, "--tilt", 1, 2, "--out", tmp_path)
    assert status == 2 and "--tilt does not apply" in text


@pytest.mark.realdata
def test_the_eyes_are_found_in_a_real_head_and_its_solve_stops_before_the_far_echo():
    case = open_case(ct=CT)
    for eye in organs(case.reference.anatomy)["eyes"]:
        assert min(np.linalg.norm(np.subtract(eye.centre_mm, known)) for known in EYES_MM) < 10
    plan = Planner.of(case, PlanSet(plans=({"pose": {"target_mm": (-263, -244, 1685)}},))).target()
    domain = Domain.over_vault(case.reference.medium(plan.solve), 500e3, plan.solve, plan.pose.aim_mm)
    assert not ReverseSolver(domain).waits_for_echoes


@pytest.mark.long
def test_the_window_follows_the_pose_with_the_full_wave(qtbot, new_window, planner, settle):
    window = new_window()
    workspace = window.workspace
    workspace.open(planner)
    settle(window)
    assert "Target, estimate (kPa)" in shown(window)
    window.simulation.live.click()
    qtbot.waitUntil(lambda: "Target, live (kPa)" in shown(window), timeout=120_000)
    for change in ({"tilt_deg": (5, -3)}, {"standoff_mm": 4}):
        workspace.edit_part("Move", "pose", **change)
        settle(window)
        expected = planner.live()
        assert shown(window)["Target, live (kPa)"][:2] == tuple(
            f"{pa / 1e3:.0f}" for pa in expected.target_pressure_pa.values()
        )
        assert shown(window)["Delivered, live (kPa)"][0] == f"{expected.delivered_target_pressure_pa / 1e3:.0f}"
    window.display.set(metric="amplitude")
    assert len(np.unique(window.metrics.maps[RCT].colours, axis=0)) > 10
    workspace.edit_part("Move", "pose", target_mm=tuple(CENTRE))
    assert "Target, live (kPa)" not in shown(window)
    qtbot.waitUntil(lambda: "Solving" in workspace.live.status, timeout=20_000)
    window.simulation.live.click()
    assert not workspace.live.status


@pytest.mark.long
def test_the_window_goes_to_a_clicked_placement_and_avoids_paint(qtbot, new_window, planner, settle):
    window = new_window()
    workspace, dialog = window.workspace, window.placements
    workspace.open(using(planner, "bowl-64"))
    window.menus.actions["placements"].trigger()
    settle(window)
    result = workspace.placements
    qtbot.mouseClick(dialog.map, LEFT, NO_KEYS, dialog.map.position_of(dialog.map.chart.places_deg[40]).toPoint())
    assert workspace.plan.pose == result.pose(40) and "Rank 41 of" in dialog.text.text()
    camera_mm = np.array(window.viewport.scenes[RCT].renderer.camera.position)
    nearest = np.linalg.norm(result.entry_mm - camera_mm, axis=1).argmin()
    qtbot.mouseClick(window.viewport.plotter, LEFT, NO_KEYS, on_screen(window, result.entry_mm[nearest]))
    assert workspace.plan.pose == result.pose(nearest)
    dialog.paint.click()
    start = dialog.map.position_of(dialog.map.chart.places_deg[0]).toPoint()
    drag(qtbot, dialog.map, start, start + QPoint(10, 0))
    settle(window)
    assert np.linalg.norm(workspace.placements.entry_mm - result.entry_mm[0], axis=1).min() > 16
    workspace.edit_part("Move", "pose", target_mm=tuple(CENTRE))
    assert "Out of date" in dialog.text.text() and not window.viewport.placements
