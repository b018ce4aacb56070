"""What makes a dose err on the safe side: both mappings, every tissue, the far bone, and whole protocols."""

import html
from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate

from synct_gui import api
from synct_gui.acoustics.media.medium import material_properties
from synct_gui.core import transforms
from synct_gui.core.errors import InputError
from synct_gui.core.files import catalogue
from synct_gui.core.sampling import values_at
from synct_gui.core.volume import Grid, Volume
from synct_gui.options.groups import PlanOptions
from synct_gui.plan.case import RCT
from synct_gui.plan.results import POSITION
from synct_gui.plan.store import Store
from synct_gui.planner import dosing, ranges
from synct_gui.planner.plan_options import applied
from synct_gui.planner.simulating import medium_of
from synct_gui.reports.rows import table_rows
from synct_gui.reports.summaries import dose_summary
from synct_gui.thermal import deposition, heating
from synct_gui.thermal.protocol import Protocol
from synct_gui.tissue.mapping import SKIN, WATER, load_mapping
from tests.conftest import summary_in
from tests.phantoms import CENTRE

BOWL = {"target": tuple(CENTRE + (0, 0, 20)), "transducer": "bowl-64", "frequency_khz": 250, "ppw": 4}
BOWL |= {"duration_s": 4, "after_s": 1}


@pytest.fixture(scope="module")
def head(case):
    return replace(case, skulls={RCT: case.skulls[RCT]})


@pytest.fixture(scope="module")
def store():
    return Store()


def planned(**options):
    return applied(PlanOptions.checked(**BOWL | options))


@pytest.fixture(scope="module")
def dose(head, store):
    return lambda longest=False, **options: dosing.dose(head, planned(**options), store, longest=longest)


def figures(result):
    return dose_summary(result)[RCT]


def test_with_no_mapping_named_the_worse_of_two_is_judged(dose):
    both, alone = figures(dose()), {name: figures(dose(mapping=name)) for name in ("paper", "k-plan")}
    assert list(both["by_mapping"]) == list(alone) and list(alone["paper"]["by_mapping"]) == ["paper"]
    for key in ("temperature_rise_c", "mechanical_index_by_tissue"):
        for tissue, value in both[key].items():
            assert value == pytest.approx(max(each[key][tissue] for each in alone.values()), rel=0.01)
    # A level at which the paper's mapping passes and k-Plan's does not.
    cool, hot = (alone[name]["temperature_rise_c"]["bone"] for name in alone)
    assert hot > 1.1 * cool
    level = {"source_pressure_pa": 60e3 * (2 / np.sqrt(cool * hot)) ** 0.5}
    assert "temperature_rise_c.bone" in figures(dose(**level))["above_levels"]
    assert "temperature_rise_c.bone" not in figures(dose(mapping="paper", **level))["above_levels"]


def test_only_the_papers_mapping_has_its_brain_and_a_scalp_of_water(head):
    for mapping in map(load_mapping, catalogue("mappings")):
        is_papers = mapping.name == "paper"
        assert mapping.brain.attenuation_db_cm_mhz == (0.38 if is_papers else 0.6)
        medium = medium_of(head.skulls[RCT], planned(mapping=mapping.name, transducer="ctx-250"), for_heat=True)
        world_from_voxel = np.eye(4)
        world_from_voxel[:3, 3] = CENTRE + (0, 0, 43.7)
        np.testing.assert_allclose(
            medium.sample(Grid((1, 1, 1), world_from_voxel), 250e3).ravel(),
            material_properties(WATER if is_papers else SKIN, 250e3),
            rtol=1e-4,
        )


def test_each_tissue_has_its_own_mechanical_index(dose):
    result = dose(mapping="k-plan", target=tuple(CENTRE + (0, 0, 36)))
    amplitude, found = result.fields.skulls[RCT].amplitude_pa, figures(result)["mechanical_index_by_tissue"]
    for tissue, heights_mm in (("skin", (42.75, 46)), ("bone", (34.5, 41.5))):
        on_axis = values_at(amplitude, CENTRE + np.outer(np.linspace(*heights_mm, 30), (0, 0, 1))).max()
        assert 0.99 <= found[tissue] / (on_axis / 1e6 / 0.5) < 1.5
    assert found["bone"] > found["brain"] == pytest.approx(result.fields.skulls[RCT].focus.peak / 1e6 / 0.5)


def test_the_far_bone_is_heated_as_a_solve_of_the_whole_head_heats_it(head, dose):
    def far_power(result):
        medium = medium_of(head.skulls[RCT], result.plan, for_heat=True)
        heats = deposition.deposition(medium, result.fields.skulls[RCT], 375e3).heat_w_m3
        return [h.data[h.grid.points_mm()[..., 2] < CENTRE[2] - 22].sum() * h.grid.spacing_mm.prod() for h in heats]

    higher = {"mapping": "k-plan", "frequency_khz": 375, "target": tuple(CENTRE + (16, 0, 24))}
    beam = dose(**higher)
    (in_box, beyond), (whole,) = far_power(beam), far_power(dose(**higher, extent="head"))
    assert in_box < 0.1 * whole and in_box + beyond == pytest.approx(whole, rel=0.3)
    rise = beam.skulls[RCT].heating.rise_c
    assert values_at(rise, CENTRE + (16, 0, -32)) > 3 * values_at(rise, CENTRE + (16, 0, -18))


def test_no_power_is_lost_on_the_way_to_a_coarser_heat_grid(head, dose):
    result = dose(mapping="k-plan")
    medium = medium_of(head.skulls[RCT], result.plan, for_heat=True)
    deposited = deposition.deposition(medium, result.fields.skulls[RCT], 250e3)
    power = sum(heat.data.sum() * heat.grid.spacing_mm.prod() for heat in deposited.heat_w_m3)
    own = heating.heat_grid(medium.head, [deposited], [result.plan.protocol])
    for grid in (own, own.respaced(3.0)):
        assert heating.heat_on(grid, deposited).sum() * grid.spacing_mm.prod() == pytest.approx(power, rel=0.02)


def test_the_absorbed_share_and_the_ramps_scale_the_heat(dose):
    timing = {"mapping": "k-plan", "pulse_ms": 10, "repetition_hz": 20, "duration_s": 1}
    whole, half, ramped = (figures(dose(**timing, **each)) for each in ({}, {"absorbed_share": 0.5}, {"ramp_ms": 4}))
    assert half["temperature_rise_c"]["bone"] == pytest.approx(whole["temperature_rise_c"]["bone"] / 2, rel=0.02)
    assert half["target_temperature_rise_c"] == pytest.approx(whole["target_temperature_rise_c"], rel=0.001)
    ramp_energy_ms = integrate.quad(lambda t: np.sin(np.pi * t / 8) ** 4, 0, 4)[0]
    share = (2 + 2 * ramp_energy_ms) / 10
    assert ramped["temperature_rise_c"]["bone"] == pytest.approx(share * whole["temperature_rise_c"]["bone"], rel=1e-3)
    assert ramped["ispta_w_cm2"] == pytest.approx(share * whole["ispta_w_cm2"])
    assert ramped["mechanical_index"] == whole["mechanical_index"]
    with pytest.raises(InputError, match="do not fit"):
        Protocol().changed(pulse_ms=1, ramp_ms=0.6)


@pytest.mark.long
def test_two_sonications_far_apart_are_two_single_ones_and_close_ones_add_up(head, store):
    loud = {"mapping": "k-plan", "frequency_khz": 375, "duty_cycle": 1, "source_pressure_pa": 8e4}

    def heated(count, after_s):
        plan = planned(**loud, duration_s=2, after_s=after_s)
        return dosing.dose_in_turn(head, [plan] * count, store=store).skulls[RCT].heating

    single, apart, close = heated(1, 750), heated(2, 750), heated(2, 0)
    assert single.temperature_rise_c["bone"] > 3
    assert apart.temperature_rise_c["bone"] == pytest.approx(single.temperature_rise_c["bone"], rel=0.002)
    assert apart.cem43["bone"] == pytest.approx(2 * single.cem43["bone"], rel=0.02)
    as_one = planned(**loud, duration_s=4, after_s=0)
    expected = dosing.dose(head, as_one, store).skulls[RCT].heating.temperature_rise_c
    assert close.temperature_rise_c == pytest.approx(expected, rel=0.01)


@pytest.mark.long
def test_the_highest_level_and_the_longest_duration_just_stay_under(dose):
    highest = figures(dose(duty_cycle=0.5))["highest_level"]
    for factor, is_above in ((1, False), (1.02, True)):
        found = figures(dose(duty_cycle=0.5, **{highest["option"]: factor * highest["value"]}))
        assert (highest["limited_by"] in found["above_levels"]) == is_above == bool(found["above_levels"])
    loud = {"duty_cycle": 0.5, highest["option"]: 1.2 * highest["value"]}
    longest_s = dose(longest=True, **loud).skulls[RCT].longest_duration_s
    under, over = (figures(dose(duration_s=f * longest_s, **loud))["temperature_rise_c"]["bone"] for f in (1, 1.05))
    assert under <= 2 < over


@pytest.mark.long
def test_one_position_outside_the_skull_leaves_the_other_ranges(dose, store, monkeypatch):
    monkeypatch.setattr(ranges, "catalogue", lambda _: [])
    found = ranges.with_ranges(dose(mapping="paper", target=tuple(CENTRE + (0, 0, 30))), 15, store)
    assert 4 <= sum(each.cause == POSITION for each in found.variations) < 6
    assert any("range leaves out +15 mm along the device's axis" in note for note in found.notes)


@pytest.mark.long
def test_the_report_is_signed_and_tells_its_methods(synct, files, tmp_path):
    plan = tmp_path / "a.synct"
    api.save_plan(sct=files["sct"], mr=files["mr"], aligned=True, out=plan, **BOWL)
    typed = ["--operator", "<b>A. N. Other</b>", "--participant-code", "P-07", "--study-code", "S1"]
    assert (
        synct("dose", plan, "--out", tmp_path / "out", *typed, "--source-pressure-pa", 2e6, "--duty-cycle", 1)[0] == 0
    )
    page = (tmp_path / "out" / "report.html").read_text()
    assert "&lt;b&gt;A. N. Other" in page and "<b>A. N." not in page
    words = html.unescape(page)
    for part in ("P-07", "Signature", "Mapping: k-plan", "Aubry et al. 2003", "Not varied: the sCT's own error"):
        assert part in words
    assert "boils" in words and "Skull and elements" not in words and "We simulated the sonication of" in words
    assert summary_in(tmp_path / "out")["sct"]["above_levels"]


def test_the_table_marks_what_is_above_its_level_and_gives_no_figure_for_boiling(dose):
    def rise_in_bone(pressure_pa):
        result = dose(mapping="k-plan", duty_cycle=1, source_pressure_pa=pressure_pa)
        return {row[0]: row[1] for row in table_rows(dose_summary(result), result.plan)}["Rise in bone (°C)"]

    assert float(rise_in_bone(1e4)) < 2 < float(rise_in_bone(8e4).removeprefix("▲ "))
    assert rise_in_bone(8e4).startswith("▲") and rise_in_bone(2e6) == "▲ boils"


@pytest.mark.parametrize(
    ("acoustic_mm", "duration_s", "heat_mm"), [(0.5, 5, 0.5), (0.5, 80, 1), (0.6, 80, 1.05), (1.2, 5, 1.05)]
)
def test_a_coarser_field_is_never_heated_on_finer_cells(head, acoustic_mm, duration_s, heat_mm):
    heat = Volume(np.ones((9, 9, 9), np.float32), transforms.affine(acoustic_mm, CENTRE))
    found = [deposition.Deposition([heat], {})]
    grid = heating.heat_grid(head.reference.anatomy.head, found, [Protocol(duration_s=duration_s)])
    assert grid.spacing_mm == pytest.approx([heat_mm] * 3)
