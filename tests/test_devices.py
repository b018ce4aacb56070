"""Devices as they are built: on the scalp, within what they can do, in water and calibrated."""

import datetime
import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from synct_gui import api
from synct_gui.acoustics.settings import DriveSettings
from synct_gui.acoustics.sources import drive
from synct_gui.acoustics.sources.calibration import calibrated, measured_lobe
from synct_gui.acoustics.sources.free_field import free_field, in_water
from synct_gui.acoustics.sources.ring_depths import axial_pressures, nominal_drive
from synct_gui.core import transforms
from synct_gui.core.errors import InputError
from synct_gui.core.sampling import values_at
from synct_gui.io.tank_profiles import read_tank_profiles
from synct_gui.plan.targets import PlanSet
from synct_gui.planner.planner import Planner
from synct_gui.planner.tank import device_in_water
from synct_gui.reports.rows import table_rows
from synct_gui.transducers.catalogue import load_transducer, transducer_names
from synct_gui.transducers.pose import Placement, Pose
from tests import phantoms
from tests.conftest import EGG, summary_in
from tests.phantoms import CENTRE
from tests.realdata import DATA

TANK = DATA / "transducers"
TARGET = tuple(CENTRE + (2, 1, 3))
UNDER_SCALP = phantoms.head_ct().with_data(phantoms.depth_in(phantoms.cube(), EGG) + phantoms.SCALP_MM)


@pytest.fixture
def planner(case, plan):
    return Planner.of(case, PlanSet(plans=(plan.changed(pose={"target_mm": TARGET}),)))


def deepest_in_scalp_mm(placement):
    """Of a fine disc over the pad's face, by the phantom's own formula."""
    device = placement.transducer
    x, y = np.mgrid[-40:40, -40:40].reshape(2, -1)
    disc = np.stack([x, y, np.full(len(x), device.exit_plane_mm - device.pad_mm)], axis=1)
    disc = disc[np.hypot(x, y) <= device.housing.diameter_mm / 2]
    return values_at(UNDER_SCALP, transforms.apply(placement.pose.world_from_device, disc), -99).max()


@pytest.mark.parametrize("options", [{}, {"tilt": (25, -50)}, {"pad_mm": 8}, {"best_tilt": True}])
def test_a_ring_array_rests_on_the_scalp_with_its_depth_on_the_target(planner, options):
    planner.change(transducer="ctx-500", **options)
    placement, device = planner.target().placement, planner.summary(planner.rays())["device"]
    assert -1.3 < deepest_in_scalp_mm(placement) < 0.6
    assert np.linalg.norm(placement.focus_mm - TARGET) < 0.06
    assert device["depth_mm"] == pytest.approx(np.linalg.norm(np.subtract(device["exit_plane_mm"], TARGET)), abs=0.06)
    assert abs(device["gap_mm"]) < 0.8


def test_it_follows_the_target_until_a_standoff_or_a_depth_is_given(planner):
    planner.change(transducer="ctx-500")
    first_mm = planner.target().pose.depth_mm
    planner.change(target=np.add(TARGET, (0, 0, -6)))
    assert planner.target().pose.depth_mm == pytest.approx(first_mm + 6, abs=0.5)
    resting_mm = planner.target().pose.standoff_mm
    planner.change(depth_mm=60)
    assert planner.target().pose.standoff_mm == resting_mm and "beyond the target" in " ".join(planner.rays().notes)
    planner.change(transducer="ctx-250", standoff_mm=4)
    assert planner.target().pose == Pose(target_mm=planner.target().pose.target_mm, standoff_mm=4)


def test_a_target_too_near_for_the_device_is_reached_across_a_gap(planner):
    planner.change(transducer="dpx-500")
    device = planner.summary(planner.rays())["device"]
    assert 50 <= device["depth_mm"] < 50.5 and device["gap_mm"] > 3


def test_the_scalp_gives_a_little_and_a_deeper_cut_is_located(planner):
    planner.change(transducer="ctx-250")
    resting_mm = planner.target().pose.standoff_mm
    assert planner.forecast(standoff_mm=resting_mm - 2).voxels
    with pytest.raises(InputError, match=r"cuts the head by [45]\.\d mm, at \(-\d+.*, 34\d"):
        planner.forecast(standoff_mm=resting_mm - 5)


@given(st.tuples(st.floats(-80, 80), st.floats(-170, 170)))
def test_steering_turns_with_the_device(tilt_deg):
    pose = Pose(target_mm=(1, 2, 3), steer_mm=(0, 0, -8)).changed(tilt_deg=tilt_deg)
    np.testing.assert_allclose(pose.steer_mm, -8 * pose.axis, atol=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"transducer": "ctx-500", "steer": (4, 0, 0)}, "only along its axis"),
        ({"transducer": "ctx-500", "steer": (0, 0, -8), "tilt": (30, 0)}, "only along its axis"),
        ({"transducer": "ctx-500", "steer": (0, 0, -40)}, "steers from 33.6 to 82.5"),
        ({"transducer": "ctx-250", "depth_mm": 62.9}, "from 25 to 60"),
        ({"transducer": "ctx-250", "frequency_khz": 3000}, "only at 250"),
        ({"transducer": "h-317", "frequency_khz": 1000}, "from 250 to 825"),
        ({"transducer": "h-317", "steer": (25, 0, 0)}, "20 mm to the side"),
        ({"transducer": "bowl-64", "steer": (0, 0, 3)}, "cannot steer"),
    ],
)
def test_what_a_device_cannot_do_is_refused(planner, options, message):
    before = planner.target()
    with pytest.raises(InputError, match=message):
        planner.change(**options)
    assert planner.target() == before


@pytest.mark.parametrize("name", ["hemisphere-990", "bowl-64", "piston-20"])
def test_the_generic_devices_take_any_frequency(planner, name):
    planner.change(transducer=name, frequency_khz=2900)
    assert planner.target().pose.standoff_mm == 0


def point_source_field(placement, unit_drive, points_mm):
    """Rayleigh's sum, which shares no code with the rings' integrals."""
    sources, owner = placement.elements.scatter(0.15)
    area = (placement.elements.area_mm2 / np.bincount(owner))[owner]
    k = 2 * np.pi * placement.transducer.frequency_khz / 1500
    distance = np.linalg.norm(sources[:, None] - points_mm, axis=-1)
    return np.abs((unit_drive[owner] * area) @ (np.exp(-1j * k * distance) / distance)) * k / (2 * np.pi)


@pytest.mark.parametrize(
    ("name", "pose"),
    [
        ("ctx-500", {"steer_mm": (0, 0, -28)}),
        ("ctx-500", {"depth_mm": 82.5}),
        ("dpx-500", {}),
        ("h-246", {"depth_mm": 40}),
        ("flat-matrix-256", {"steer_mm": (0, 0, 15)}),
    ],
)
def test_the_water_peak_is_the_highest_beyond_the_exit_plane(name, pose):
    placement = Placement(device := load_transducer(name), Pose(target_mm=(0, 0, 0), **pose))
    axis_mm = np.outer(device.exit_plane_mm - np.arange(2, 160, 0.5), (0, 0, 1))
    unit_drive = drive.uncorrected(placement)
    highest = point_source_field(placement, unit_drive, axis_mm).max()
    assert free_field(placement, unit_drive).peak_gain == pytest.approx(highest, rel=0.025)


@pytest.mark.parametrize("name", ["hemisphere-990", "h-317", "ctx-500"])
def test_both_corrections_focus_on_the_target_when_the_device_stands_off(name):
    placement = Placement(load_transducer(name), Pose(target_mm=(0, 0, 0), standoff_mm=10))
    transfers = in_water(placement, np.zeros(3))[:, 0]
    by_rays = drive.ray_corrected(placement, np.zeros(len(transfers)))
    assert abs(by_rays @ transfers) == pytest.approx(np.abs(transfers).sum())


@pytest.mark.long
@pytest.mark.realdata
def test_the_best_entry_is_within_reach_although_a_further_one_is_squarer():
    """From this head's forehead, the amygdala is 11 mm too deep for the device."""
    planner = api.Planner(mr=DATA / "t1" / "uih.nii.gz", transducer="ctx-500", target=(-14.8, 7.4, -11.5))
    planner.change(best_tilt=True)
    placement = planner.target().placement
    assert placement.focus_depth_mm == pytest.approx(placement.target_depth_mm, abs=1) and placement.pose.axis[0] < -0.7


def test_a_steered_focus_and_the_target_each_get_their_own_figures(planner):
    planner.change(frequency_khz=150, steer=(0, 0, -10))
    result = planner.simulate()
    field, summary = result.skulls["rct"], planner.summary(result)
    own = summary["rct"]
    assert own["own_target_pressure_pa"] == pytest.approx(
        values_at(field.amplitude_pa, TARGET), abs=0.05 * field.focus.peak
    )
    assert own["own_target_to_peak_mm"] == pytest.approx(10, abs=2) and own["focal_shift_mm"] < 2
    labels = [row[0] for row in table_rows(summary, result.plan)]
    assert {"Steered focus (kPa)", "Target itself (kPa)"} <= set(labels) and "Target (kPa)" not in labels


def test_the_catalogue_has_twenty_devices():
    assert len(transducer_names()) >= 20


@pytest.mark.parametrize("name", transducer_names())
def test_every_device_focuses_in_water_where_it_is_set(name):
    device = load_transducer(name)
    result = device_in_water(device)
    found = result.summary()
    if device.steers_depth:
        assert found["centre_depth_mm"] == pytest.approx(found["depth_mm"], abs=0.3)
    elif not device.is_flat:
        assert abs(found["peak_depth_mm"] - device.exit_plane_mm) < found["length_3db_mm"] / 2


def test_water_gives_oneils_figures_for_the_benchmarks_bowl(synct, tmp_path):
    assert synct("water", "--transducer", "bowl-64", "--out", tmp_path)[0] == 0
    found, rim_mm = summary_in(tmp_path), 64 - np.sqrt(64**2 - 32**2)
    assert found["peak_depth_mm"] + rim_mm == pytest.approx(61.9, abs=0.1)
    assert found["peak_pressure_pa"] == pytest.approx(1094.4e3, rel=1e-3)
    assert pd.read_csv(tmp_path / "axial.csv")["pressure_pa"].max() == pytest.approx(1094.4e3, rel=1e-3)
    assert (tmp_path / "water.png").is_file()


def test_freely_facing_elements_are_read_and_focus(tmp_path):
    turns = Rotation.from_rotvec(np.random.default_rng(0).normal(0, 0.05, (49, 3)))
    x, y = 7.0 * np.mgrid[-3:4, -3:4].reshape(2, -1)
    centres = np.stack([x, y, (x**2 + 2 * y**2) / 150], axis=1)
    axes = turns.apply(transforms.unit((0, 0, 60) - centres))
    table = pd.DataFrame(np.hstack([centres, axes]), columns=["x", "y", "z", "nx", "ny", "nz"]).assign(diameter=5)
    table.to_csv(tmp_path / "free.csv", index=False)
    device = load_transducer(tmp_path / "free.csv", 400)
    np.testing.assert_allclose(device.elements.axis, axes * (-1, 1, -1), atol=1e-9)
    placement = Placement(device, Pose(target_mm=(0, 0, 0)))
    at_focus = point_source_field(placement, drive.uncorrected(placement), np.zeros((1, 3)))
    assert at_focus == pytest.approx(np.abs(in_water(placement, np.zeros(3))).sum(), rel=0.01)


@pytest.mark.realdata
def test_the_sample_element_tables():
    flat = load_transducer(TANK / "flat-matrix.csv", 476)
    assert len(flat.elements) == 256 and (flat.elements.axis == (0, 0, -1)).all() and flat.rests_on_scalp
    igt = load_transducer(TANK / "igt64-elements.csv", 500)
    np.testing.assert_allclose(igt.elements.apex_mm, load_transducer("igt-64").elements.apex_mm, atol=0.01)
    assert "largest that fit" in igt.source
    with pytest.raises(InputError, match="inches"):
        load_transducer(TANK / "h317-elements-in-inches.csv", 700)


def made_up_profiles():
    """Of a CTX-500 whose outer ring lags by 40°, at 70 kPa."""
    device, depths_mm = load_transducer("ctx-500"), np.arange(0, 121, 2.0)
    drives = nominal_drive(device, [45, 60]) * np.exp(1j * np.radians([0, 0, 0, -40]))
    intensities = (70e3 * np.abs(drives @ axial_pressures(device, depths_mm + 1e-3))) ** 2 / 3e10
    return pd.DataFrame({"Distance (mm)": depths_mm, "45": intensities[0], "60": intensities[1]}).round(3)


def test_a_calibration_recovers_the_device_that_made_its_profiles(synct, tmp_path):
    (table := made_up_profiles()).to_csv(tmp_path / "tank.csv", index=False)
    out = tmp_path / "mine.json"
    command = "calibrate", tmp_path / "tank.csv", "--transducer", "ctx-500", "--out", out
    assert synct(*command, "--serial", "007", "--date", "2026-05-04")[0] == 0
    assert json.loads(out.read_text())["calibration"]["date"] == "2026-05-04" and out.with_suffix(".png").is_file()
    device = load_transducer(out)
    assert device.name == "ctx-500 007"
    result = device_in_water(device, 60)
    found = np.interp(table["Distance (mm)"], result.depths_mm, result.axial_pa) ** 2 / 3e10
    np.testing.assert_allclose(found[3:45], table["60"][3:45], atol=0.06 * table["60"].max())
    assert result.source_pressure_pa == pytest.approx(70e3, rel=0.03)
    assert api.water(transducer=out, depth_mm=60, acoustic_power_w=1)["acoustic_power_w"] == pytest.approx(1)
    status, printed = synct(*command[:3], "ctx-250", *command[4:])
    assert status == 2 and "another device" in printed


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        lambda text: "Tank, May 2026\n\n" + text.replace(",", "\t") + "\t\t\nMax\t1\t2\n",
        lambda text: "".join(f",{line},#REF!\n" for line in text.splitlines()),
        lambda text: text.replace("45,60", "45 mm,Focus 60mm", 1),
    ],
)
def test_profiles_read_as_people_save_them(saved, tmp_path):
    table = made_up_profiles()
    (tmp_path / "tank.csv").write_text(saved(table.to_csv(index=False)), encoding="utf-8-sig")
    profiles = read_tank_profiles(tmp_path / "tank.csv")
    assert [profile.set_mm for profile in profiles] == [45, 60]
    np.testing.assert_allclose([p.intensity_w_cm2 for p in profiles], table[["45", "60"]].T)


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (lambda table: table.to_csv(index=False, header=False), "depth that a profile was set to"),
        (lambda table: table.to_csv(index=False).replace("(mm)", "(cm)"), "millimetres"),
        (lambda table: table.to_csv(index=False).replace("\n50.0,", "\n5O.0,"), "line 27"),
        (lambda table: table.assign(**{"45": np.log10(table["45"] / 999 + 1e-5)}).to_csv(index=False), "dB"),
    ],
)
def test_doubtful_profiles_are_refused(saved, message, tmp_path):
    (tmp_path / "tank.csv").write_text(saved(made_up_profiles()))
    with pytest.raises(InputError, match=message):
        read_tank_profiles(tmp_path / "tank.csv")


def test_a_calibrated_device_brings_its_level_to_a_new_plan(plan, tmp_path):
    made_up_profiles().iloc[:, :2].to_csv(tmp_path / "tank.csv", index=False)
    (profile,) = read_tank_profiles(tmp_path / "tank.csv")
    device = calibrated(load_transducer("ctx-500"), [profile], "", datetime.date(2026, 1, 1))
    assert plan.with_transducer(device).drive.level == ("free_field_isppa_w_cm2", profile.intensity_w_cm2.max())
    chosen = DriveSettings(acoustic_power_w=2)
    assert plan.changed(drive=chosen).with_transducer(device).drive == chosen


@pytest.mark.long
@pytest.mark.realdata
@pytest.mark.parametrize("left_out", [0, 4, 6])
def test_a_depth_left_out_of_a_real_calibration_is_predicted(left_out):
    """tests/benchmarks/calibration.py leaves out each of the ten."""
    profiles = read_tank_profiles(TANK / "ctx-250-001-axial-profiles.csv")
    assert len(profiles) == 10
    measured = profiles.pop(left_out)
    device = calibrated(load_transducer("ctx-250"), profiles, "001", datetime.date(2026, 1, 1))
    found, true = device_in_water(device, measured.set_mm).span, measured_lobe(measured)[1]
    assert found.centre_mm == pytest.approx(true.centre_mm, abs=1)
    assert found.length_mm == pytest.approx(true.length_mm, rel=0.15)
