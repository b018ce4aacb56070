"""The Planner's bookkeeping, on stubbed physics."""

import random
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from synct_gui import api
from synct_gui.core import revision, transforms
from synct_gui.plan.results import CorrectionResult, DoseResult, FieldResult
from synct_gui.planner import cases
from synct_gui.planner.cases import CaseBuilder, Known
from synct_gui.planner.mending import mended
from synct_gui.reports.summaries import figures_of
from synct_gui.sct.mending import Stroke
from tests import phantoms
from tests.conftest import EGG
from tests.phantoms import CENTRE

KINDS = {"simulate": FieldResult, "corrections": CorrectionResult, "dose": DoseResult}


@pytest.fixture(scope="module")
def coarse(scene, tmp_path_factory):
    folder, grid = tmp_path_factory.mktemp("coarse"), phantoms.cube(52, 2.0)
    images = {role: phantoms.head_ct(grid, EGG, hu) for role, hu in (("ct", 840), ("sct", 1000))}
    return scene | {role: phantoms.save(image, folder / f"{role}.nii") for role, image in images.items()}


@pytest.fixture
def planner(coarse, solves):
    return api.Planner(**coarse)


def numbers(summary):
    if isinstance(summary, dict):
        return [number for value in summary.values() for number in numbers(value)]
    return [] if summary is None else [each for each in np.ravel(summary).tolist() if not isinstance(each, str)]


def an_edit(choose):
    return choose(
        [
            {"tilt": (choose((0, 5)), 0)},
            {"target": CENTRE + (choose((0, 4)), 0, 5)},
            {"steer": (0, 0, choose((0, 2)))},
            {"elements_off": choose(("", "3"))},
            {"correction": choose(("none", "ray", "time-reversal"))},
            {choose(("source_pressure_pa", "target_pressure_pa")): choose((1e5, 3e5))},
            {"acoustic_power_w": 2},
            {"mapping": choose(("paper", "k-plan"))},
            {"frequency_khz": choose((100, 110))},
            {"active_rule": choose(("kranion", "20-degrees"))},
            {"duty_cycle": choose((0.1, 0.2))},
        ]
    )


@pytest.mark.parametrize("seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(2, 6))])
def test_what_is_called_current_equals_a_fresh_computation_and_nothing_is_lost(planner, seed, tmp_path):
    choose, path = random.Random(seed).choice, tmp_path / "a.synct"
    computed = set()  # the targets and kinds that have had a result on this very case
    for step in range(40):
        name = choose(planner.names)
        action = choose([*KINDS, *KINDS, *["edit"] * 7, "try", "add", "rename", "remove", "reopen", "reopen", "case"])
        if action in KINDS:
            getattr(planner, action)(name)
            computed.add((planner.target(name).id, action))
        elif action == "edit":
            planner.change(name, **an_edit(choose))
        elif action == "try":
            planner.simulate(name, **an_edit(choose))
        elif action == "add" and len(planner.names) < 3:
            planner.add_target(f"t{step}", target=planner.target().pose.target_mm)
        elif action == "rename":
            planner.rename(name, f"r{step}")
        elif action == "remove" and len(planner.names) > 1:
            planner.remove(name)
        elif action == "case":
            nudged = planner.case.realigned(transforms.affine(offset=(0.01 * (step + 1), 0, 0)))
            planner.case = mended(nudged, [Stroke("bone", 3, [tuple(CENTRE + (0, 0, 38))])]) if step % 3 else nudged
            computed.clear()
        elif action == "reopen":
            planner.save(path)
            before, planner = planner, api.Planner(path)
            assert not before.is_modified and not planner.is_modified
            assert (planner.plans, planner.case.key, planner.case.mending) == (
                before.plans,
                before.case.key,
                before.case.mending,
            )
        for name in planner.names:
            for method, kind in KINDS.items():
                result = planner.latest(kind, name)
                assert result or (planner.target(name).id, method) not in computed
                if result and planner.is_current(result, name):
                    fresh = getattr(api.Planner.of(planner.case, planner.plans), method)(name)
                    shown, again = figures_of(result), figures_of(fresh)
                    shown = {part: {key: shown[part][key] for key in again[part]} for part in again}
                    assert numbers(shown) == pytest.approx(numbers(again), rel=1e-6, abs=1e-9)


def test_a_second_call_opens_nothing_again(scene, monkeypatch, tmp_path):
    api.save_plan(**scene, out=tmp_path / "a.synct")
    planner, first = api.Planner(tmp_path / "a.synct"), api.rays(tmp_path / "a.synct")
    for name in ("find_anatomy", "read_scan"):
        monkeypatch.delattr(cases, name)
    tilted = planner.rays(tilt=(9, 0))
    assert planner.summary(tilted) == api.rays(tmp_path / "a.synct", tilt=(9, 0)) != first
    assert tilted.skulls["rct"].sdr.shape == (12,) and planner.target().pose.tilt_deg == (0, 0)


def test_a_file_that_has_changed_is_read_again(tmp_path):
    found = []
    for diploe_hu in (500, 1300):
        ct = phantoms.save(phantoms.head_ct(diploe_hu=diploe_hu), tmp_path / "ct.nii")
        found.append(api.rays(ct=ct, target=CENTRE)["rct"]["sdr"])
    assert found[1] > found[0] + 0.4


def test_heating_survives_a_new_name_and_a_reopening(planner, solves, tmp_path):
    heated = planner.dose(ranges=True, position_error_mm=0)
    planner.rename("Target", "Other")
    planner.save(tmp_path / "a.synct")
    solves.clear()
    again = api.Planner(tmp_path / "a.synct").dose("other")
    assert not solves and again.variations == heated.variations
    np.testing.assert_equal(figures_of(again), figures_of(heated))
    np.testing.assert_array_equal(again.skulls["sct"].heating.rise_c.data, heated.skulls["sct"].heating.rise_c.data)


def test_corrections_at_a_wanted_pressure_are_out_of_date_under_another_correction(planner):
    planner.change(target_pressure_pa=5e5)
    before = planner.corrections()
    planner.change(correction="time-reversal")
    assert not planner.is_current(before)
    assert planner.corrections().skulls["sct"].target_pressure_pa["time-reversal"] == pytest.approx(5e5)


def test_what_is_written_names_the_settings_of_its_numbers(planner, solves):
    planner.simulate()
    planner.change(active_rule="kranion")
    solves.clear()
    summary = planner.summary(planner.simulate())
    assert not solves and summary["provenance"]["plan"]["rays"]["active_rule"] == "kranion"


def test_a_change_to_the_solvers_code_outdates_every_stored_field(coarse, solves, monkeypatch, tmp_path):
    package = shutil.copytree(
        revision._PACKAGE, tmp_path / "code", ignore=shutil.ignore_patterns("__pycache__", "resources")
    )
    planner = api.Planner(**coarse, cache=tmp_path / "solves")
    planner.simulate()
    planner.save(tmp_path / "a.synct")
    monkeypatch.setattr(revision, "_PACKAGE", package)
    try:
        for edited, solved in (("gui/window.py", 0), ("acoustics/solvers/stencil.py", 2)):
            with Path(package, edited).open("a") as file:
                file.write("\n")
            revision.revision.cache_clear()
            solves.clear()
            api.simulate(tmp_path / "a.synct", cache=tmp_path / "solves")
            assert len(solves) == solved
            assert api.Planner(tmp_path / "a.synct").latest(FieldResult).is_of_older_physics == bool(solved)
    finally:
        revision.revision.cache_clear()


def test_hardware_is_in_no_plan_and_no_key(coarse, solves, tmp_path):
    api.simulate(**coarse, cache=tmp_path / "solves")
    solves.clear()
    summary = api.simulate(**coarse, cache=tmp_path / "solves", device="cpu")
    assert not solves and "device" not in summary["provenance"]["plan"]["solve"]


def test_adding_a_ct_moves_the_whole_pose(files, tmp_path):
    planner = api.Planner(sct=files["sct"], target=CENTRE + (5, 0, 8), tilt=(10, -20), standoff_mm=4, steer=(1, 2, 3))
    before = planner.target().placement
    turn = transforms.affine(Rotation.from_rotvec((15, 0, 0), degrees=True).as_matrix(), (3, 80, 4))
    ct = phantoms.save(phantoms.head_ct(radii=EGG).moved(turn), tmp_path / "ct.nii")
    known = Known(planner.case.skulls["sct"].scan, world_from_mr=turn)
    planner.take_case(CaseBuilder().build(planner.case.inputs.changed(ct=ct), known=known))
    after = planner.target().placement
    np.testing.assert_allclose(after.elements.apex_mm, transforms.apply(turn, before.elements.apex_mm), atol=1e-6)
    np.testing.assert_allclose(after.pose.aim_mm, transforms.apply(turn, before.pose.aim_mm), atol=1e-6)


def test_a_refused_change_leaves_the_targets_as_they_were(planner):
    before = planner.plans
    for refused in (
        lambda: planner.change(target=(0, 0, 0)),
        lambda: planner.change(elements_off="12"),
        lambda: planner.change(tlit=(1, 1)),
        lambda: planner.add_target("target", target=CENTRE),
        lambda: planner.remove("Target"),
        lambda: planner.rays("nowhere"),
    ):
        with pytest.raises(api.InputError):
            refused()
    assert planner.plans == before
