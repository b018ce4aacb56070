"""Indices by hand, heat in the right tissue, and the report."""

import html
import math
from dataclasses import replace

import nibabel as nib
import numpy as np
import pandas as pd
import pytest
from scipy import ndimage

from synct_gui import api
from synct_gui.acoustics.solvers.native import NativeSolver
from synct_gui.acoustics.sources.free_field import in_water
from synct_gui.core.sampling import values_at
from synct_gui.options.groups import PlanOptions
from synct_gui.plan.case import RCT, SCT
from synct_gui.plan.store import Store
from synct_gui.planner import dosing, ranges
from synct_gui.planner.plan_options import applied
from synct_gui.planner.simulating import medium_of
from synct_gui.thermal import deposition
from tests.conftest import summary_in
from tests.phantoms import CENTRE

TARGET = CENTRE + (0, 0, 8)
BOWL = {
    "target": tuple(TARGET),
    "transducer": "bowl-64",
    "frequency_khz": 250,
    "ppw": 6,
    "duration_s": 20,
    "after_s": 5,
    "mapping": "paper",
}
QUICK_BOWL = BOWL | {"target": tuple(CENTRE + (0, 0, 20)), "ppw": 3, "duration_s": 5, "after_s": 0}


@pytest.fixture(scope="module")
def result(case):
    return dosing.dose(case, applied(PlanOptions.checked(**BOWL, duty_cycle=0.3)))


@pytest.fixture
def again(result, monkeypatch):
    """The same plan with other options. A wave solve would fail the test."""
    monkeypatch.delattr(NativeSolver, "field")
    (store := Store()).keep(result.fields)
    return lambda **options: dosing.dose(result.case, applied(PlanOptions.checked(**options), result.plan), store)


def test_indices_by_hand(result):
    found, field = result.skulls[RCT].indices, result.fields.skulls[RCT]
    peak_pa = field.focus.peak
    assert np.linalg.norm(field.focus.peak_position_mm - CENTRE) < 32
    assert found.mechanical_index == pytest.approx(peak_pa / 1e6 / 0.5)
    assert (found.isppa_w_cm2, found.ispta_w_cm2) == pytest.approx(
        np.array([1, 0.3]) * peak_pa**2 / (2 * 1030 * 1560) / 1e4
    )
    z, depth, k = np.linspace(40, 63.9, 2000), 64 - math.sqrt(64**2 - 32**2), 2 * np.pi / 6
    oneil = np.abs(2 * 60e3 / (1 - z / 64) * np.sin(k / 2 * (np.hypot(z - depth, 32) - z)))
    assert (found.water_peak_pressure_pa, result.free_field.from_apex_mm) == pytest.approx(
        (oneil.max(), z[oneil.argmax()]), rel=0.003
    )
    assert found.mechanical_index_water == pytest.approx(oneil.max() / 1e6 / 0.5, rel=0.003)
    assert found.isppa_water_w_cm2 == pytest.approx(oneil.max() ** 2 / 3e10, rel=0.006)
    power_w = 60e3**2 / 3e6 * 2 * np.pi * 64 * depth * 1e-6
    assert (found.acoustic_power_w, found.thermal_index_cranial_water) == pytest.approx(
        (power_w, 300 * power_w / 40 / 6.4), rel=1e-3
    )
    assert found.thermal_index_cranial == pytest.approx(found.thermal_index_cranial_water * 64 / 34.5, rel=0.03)


def test_each_tissue_gets_its_own_heat(result):
    skull, plan, field = result.case.skulls[RCT], result.plan, result.fields.skulls[RCT]
    medium = medium_of(skull, plan, for_heat=True)
    heat = deposition.deposition(medium, field, 250e3).heat_w_m3[0].data
    labels = field.amplitude_pa.with_data(deposition.tissues_on(medium, field.amplitude_pa.grid, 250e3)[0])
    ct = skull.scan.volume
    porosity = 1 - ndimage.map_coordinates(ct.data, ct.grid.to_voxel(CENTRE + (0, 0, 38))[:, None])[0] / 2000
    for height_mm, label, db_cm_mhz, impedance in (
        (8, deposition.BRAIN, 0.38, 1030 * 1560),
        (38, deposition.BONE, 0.2 + 7.8 * porosity**0.5, (2200 - 1200 * porosity) * (3100 - 1600 * porosity)),
    ):
        point = CENTRE + (0, 0, height_mm)
        cell = tuple(np.rint(labels.grid.to_voxel(point)).astype(int))
        by_hand = db_cm_mhz * 0.25 * 100 / 8.686 * values_at(field.amplitude_pa, point) ** 2 / impedance
        assert labels.data[cell] == label and heat[cell] == pytest.approx(by_hand, rel=0.02)
    scalp = (labels.data == deposition.SKIN) & (field.amplitude_pa.data > 0)
    scalp &= values_at(ct, labels.grid.points_mm()) < 100
    points = labels.grid.points_mm()
    outer = (labels.data == deposition.SKIN) & (field.amplitude_pa.data == 0) & (points[..., 2] > CENTRE[2] + 38)
    incident = np.abs(60e3 * in_water(plan.placement, points[outer])) ** 2
    assert 1 < heat[outer].sum() / (0.4 * 0.25 * 100 / 8.686 * incident.sum() / (1090 * 1610)) < 3
    squared = field.amplitude_pa.data[scalp].astype(float) ** 2
    assert squared.max() > 60e3**2
    assert heat[scalp].sum() == pytest.approx(0.4 * 0.25 * 100 / 8.686 * squared.sum() / (1090 * 1610), rel=0.02)
    assert not heat[labels.data > deposition.BRAIN].any()
    found = result.skulls[RCT].heating
    assert found.temperature_rise_c["bone"] > found.temperature_rise_c["skin"] > 0
    depth_mm = {name: 42 - np.linalg.norm(place - CENTRE) for name, place in found.hottest_mm.items()}
    assert depth_mm["skin"] < 0.5 < depth_mm["bone"] < 8 < depth_mm["brain"] + 0.5


def test_any_drive_or_timing_reuses_the_solve(result, again):
    before = result.skulls[RCT]
    by_power = again(acoustic_power_w=4 * before.indices.acoustic_power_w, duty_cycle=0.15).skulls[RCT]
    assert by_power.indices.mechanical_index == pytest.approx(2 * before.indices.mechanical_index)
    assert by_power.heating.temperature_rise_c["bone"] == pytest.approx(
        2 * before.heating.temperature_rise_c["bone"], rel=0.002
    )
    assert again(free_field_isppa_w_cm2=30, duration_s=1).skulls[RCT].indices.isppa_water_w_cm2 == pytest.approx(30)
    wanted = again(target_pressure_pa=5e5, duration_s=1).fields.skulls
    assert wanted[SCT].focus.at_aim == pytest.approx(5e5)
    assert wanted[RCT].source_pressure_pa == wanted[SCT].source_pressure_pa


def test_water_cools_the_skull_more_than_the_brain(result, again):
    cooled, plain = again(water_c=15).skulls[RCT].heating, result.skulls[RCT].heating
    in_bone, in_brain = (
        values_at(cooled.dose_cem43, CENTRE + (0, 0, z)) / values_at(plain.dose_cem43, CENTRE + (0, 0, z))
        for z in (38, 0)
    )
    assert in_bone < 1e-3 and in_brain == pytest.approx(1, abs=0.05)


@pytest.mark.long
def test_the_command_writes_ranges_and_a_report(synct, files, tmp_path, monkeypatch):
    api.save_plan(ct=files["ct"], out=tmp_path / "a.synct", **QUICK_BOWL)
    options = ["dose", tmp_path / "a.synct", "--out", tmp_path / "out"]
    assert synct(*options, "--ranges", "--source-pressure-pa", 3e5)[0] == 0
    found, tried = summary_in(tmp_path / "out")["rct"], pd.read_csv(tmp_path / "out" / "ranges.csv")
    assert tried["cause"].value_counts().to_dict() == {"positioning": 6, "HU mapping": 3, "as planned": 1}
    low, high = found["ranges"]["temperature_rise_c_bone"]
    assert low < found["temperature_rise_c"]["bone"] < high == pytest.approx(tried["temperature_rise_c_bone"].max())
    assert tried.query("cause == 'positioning'")["target_pressure_pa"].min() < 0.9 * found["target_pressure_pa"]
    rise = nib.load(tmp_path / "out" / "temperature_rise_rct.nii.gz")
    hottest = nib.affines.apply_affine(rise.affine, np.unravel_index(rise.get_fdata().argmax(), rise.shape))
    assert rise.get_fdata().max() == pytest.approx(max(found["temperature_rise_c"].values()), rel=1e-3)
    assert min(abs(hottest[2] - place[2]) for place in found["hottest_mm"].values()) < 1
    report = html.unescape((tmp_path / "out" / "report.html").read_text())
    words = " ".join(part for part in report.split() if len(part) < 100)
    assert "safe" not in words.lower() and "Jane" not in words and 'src="http' not in words and "ABOVE" in words
    assert "linear, has no shear waves and has not been compared with a hydrophone" in words
    assert f"{found['mechanical_index']:.3g} (" in words
    assert (tmp_path / "out" / "report.pdf").read_bytes().startswith(b"%PDF")

    monkeypatch.delattr(NativeSolver, "field")
    assert synct(*options, "--duty-cycle", 0.2, "--source-pressure-pa", 1.5e5)[0] == 0
    assert summary_in(tmp_path / "out")["rct"]["ispta_w_cm2"] == pytest.approx(found["ispta_w_cm2"] / 2)
    assert not (tmp_path / "out" / "ranges.csv").exists()


@pytest.mark.long
def test_the_scts_uncertainty_widens_its_range(case, monkeypatch):
    skull = case.skulls[SCT]
    unsure = replace(skull, uncertainty_hu=skull.anatomy.hu.with_data(np.float32(100) * (skull.anatomy.hu.data > 100)))
    monkeypatch.setattr(ranges, "catalogue", lambda _: [])
    planned = dosing.dose(
        replace(case, skulls={SCT: unsure}), applied(PlanOptions.checked(**BOWL | {"ppw": 4, "duration_s": 2}))
    )
    middle, lighter, denser = (v.figures["target_pressure_pa"] for v in ranges.with_ranges(planned, 0).variations)
    assert min(lighter, denser) < middle < max(lighter, denser) and abs(lighter / denser - 1) > 0.02


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--duty-cycle", 10], "fraction"),
        (["--source-pressure-pa", 60], "Was it kPa"),
        (["--pulse-ms", 0.001], "milliseconds"),
        (["--acoustic-power-w", 1, "--target-pressure-pa", 1e6], "only one way"),
        (["--ranges", "--position-error-mm", 200], "millimetres"),
    ],
)
def test_wrong_units_are_refused_before_any_image_is_read(synct, tmp_path, options, cause):
    status, said = synct("dose", "--ct", "unread.nii", "--target", 0, 0, 0, "--out", tmp_path, *options)
    assert status == 2 and cause in said
