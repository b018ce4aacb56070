"""The Visible Human pair, against values from independent scripts. It is for measuring, never for training."""

import numpy as np
import pytest

from synct_gui.core.sampling import mask_at
from synct_gui.imaging.masks import find_anatomy
from synct_gui.learning.simulated_data import CRANIUM, read_cranium
from synct_gui.plan.case import RCT, Head
from synct_gui.plan.targets import Plan
from synct_gui.planner.atlas import atlas_target
from synct_gui.planner.cases import open_case
from synct_gui.planner.measuring import measure
from synct_gui.planner.simulating import compare_corrections
from synct_gui.transducers.pose import Pose
from tests.benchmarks.scorecard import image_scores, ray_scores
from tests.realdata import CT, LEFT_VIM, RIGHT_VIM, T1


@pytest.fixture(scope="module")
def head():
    return open_case(ct=CT, mr=T1)


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("target", "under_20", "under_critical", "thickness_mm"), [(LEFT_VIM, 761, 927, 6.45), (RIGHT_VIM, 787, 929, 6.43)]
)
@pytest.mark.long
def test_the_known_ray_metrics(head, target, under_20, under_critical, thickness_mm):
    rays = measure(head, Plan(pose=Pose(target_mm=target))).skulls[RCT]
    assert np.sum(rays.kranion_incidence_deg < 20) == pytest.approx(under_20, abs=5)
    assert np.sum(rays.kranion_incidence_deg < 28.5) == pytest.approx(under_critical, abs=5)
    assert rays.active_kranion.sum() == pytest.approx(under_critical, rel=0.02)
    assert rays.thickness_mm[rays.kranion_incidence_deg < 20].mean() == pytest.approx(thickness_mm, abs=0.15)
    assert rays.summary()["sdr"] == pytest.approx(0.70, abs=0.01)


@pytest.mark.realdata
@pytest.mark.long
def test_the_registration_and_the_atlas(head):
    np.testing.assert_allclose((head.world_from_mr @ (*LEFT_VIM, 1))[:3], LEFT_VIM, atol=1)
    for name, known in (("vim-left", LEFT_VIM), ("vim-right", RIGHT_VIM)):
        assert np.linalg.norm(np.subtract(atlas_target(head, name), known)) < 3


@pytest.mark.realdata
@pytest.mark.long
def test_both_corrections_raise_the_target_pressure(head):
    """The pressures are those of version 0.1.0, at which the ray correction gains 27%."""
    plan = Plan(pose=Pose(target_mm=LEFT_VIM), solve={"grid": "draft"})
    pressure = compare_corrections(Head({RCT: head.reference}), plan).skulls[RCT].target_pressure_pa
    assert pressure == pytest.approx({"none": 1202.6e3, "ray": 1529.5e3, "time-reversal": 4278.4e3}, rel=0.01)
    assert 1.2 * pressure["none"] < pressure["ray"] < pressure["time-reversal"] / 2


@pytest.mark.realdata
@pytest.mark.long
def test_the_default_model_keeps_the_figures_of_its_card(head):
    found = image_scores(head) | ray_scores(head, Plan(pose=Pose(target_mm=LEFT_VIM)))
    assert (found["mae_hu"], found["vault_mae_hu"]) == pytest.approx((394, 347), abs=5)
    assert (found["vault_dice"], found["sdr_error"]) == pytest.approx((0.83, 0.074), abs=0.01)
    assert found["thickness_mm_error"] == pytest.approx(0.54, abs=0.1)
    assert found["overlap_percent"] == pytest.approx(91.4, abs=1)
    assert found["sdr_held"] and found["thickness_mm_held"] and found["map_holds_percent"] >= 90


@pytest.mark.skipif(not CRANIUM.is_file(), reason="Debian's invesalius-examples is not installed")
def test_masks_on_a_real_head_with_a_holder_and_a_defect():
    ct = read_cranium()
    anatomy = find_anatomy(ct)
    assert 1300 < anatomy.cavity.data.sum() * anatomy.cavity.grid.voxel_volume_mm3 / 1e3 < 1650
    assert mask_at(anatomy.head, anatomy.hu.grid.to_world(np.argwhere(anatomy.hu.data > 700))).all()
