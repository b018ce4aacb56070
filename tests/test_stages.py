"""The parts of the default model: the folded U-Net, the vault's charts, and the calibration of its errors."""

import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors import safe_open
from safetensors.torch import load_file, save_file

from synct_gui.core import transforms
from synct_gui.core.progress import SILENT
from synct_gui.core.volume import Volume
from synct_gui.io.scan import Scan
from synct_gui.plan.targets import Plan
from synct_gui.planner.measuring import measure
from synct_gui.planner.synthetic_ct import make_sct
from synct_gui.rays.tracer import RayTracer
from synct_gui.reports.rows import table_rows
from synct_gui.reports.summaries import ray_summary
from synct_gui.sct import vault
from synct_gui.sct.calibration import Calibration, Margins
from synct_gui.sct.card import model_path, read_card
from synct_gui.sct.charts import Chart
from synct_gui.sct.intensities import HU_PER_UNIT, from_hu
from synct_gui.sct.recipes import FOLDED, VAULT
from synct_gui.sct.simulator.lattice import blurred, read, stacked
from synct_gui.sct.simulator.restoration import blur_mm, restored
from synct_gui.sct.thick_slices import with_tables, without_terraces
from synct_gui.sct.weights import load_network
from tests import phantoms

MARGINS = Margins(sdr=(0.3, 0.1), thickness_mm=(2, 1), map_gain=2)


def test_the_folded_network_gives_the_same_in_slabs_and_for_odd_sides():
    network = load_network(model_path(), FOLDED)
    image = torch.from_numpy(phantoms.head_mr().data[None, 4:99, 36:68, 52:99] / 300 - 1)
    padded = torch.nn.functional.pad(image, (16, 17, 16, 16, 16, 17), value=-1)
    with torch.inference_mode():
        whole = network(padded[None])[0, :, 16:-17, 16:-16, 16:-17]
        slabs = network.predict(image, SILENT, slab_values=300_000)
    assert whole[0].std() * HU_PER_UNIT > 300
    assert (slabs - whole)[0].abs().max() * HU_PER_UNIT < 5


@given(st.floats(-1, 1), st.floats(-1, 1))
def test_a_charts_pixels_and_directions_are_inverses(x, y):
    axis = transforms.unit((x, y, 1))
    across = transforms.unit(np.cross(axis, (0, 1, 0)))
    chart = Chart(np.zeros(3), np.stack([across, np.cross(axis, across), axis]), 0.1, 20)
    pixels = chart.pixels(chart.directions.reshape(-1, 3))
    np.testing.assert_allclose(pixels, np.argwhere(np.ones((20, 20))), atol=1e-6)


def test_the_second_stages_profiles_land_where_they_were_read(monkeypatch):
    """The stand-in network hands back its input, and that input is the true CT."""
    monkeypatch.setattr(vault, "_SECOND_STAGE_SHARE", 1.0)
    radii = (40.0, 44.0, 42.0)
    true, first = phantoms.head_ct(radii=radii), phantoms.head_ct(radii=radii, diploe_hu=1400)
    both = vault.with_vault_read_again(first, true.with_data(from_hu(true.data)), np.eye(3)[2], VAULT, lambda s: s[0])
    placement = Plan(pose={"target_mm": tuple(phantoms.CENTRE)}).placement
    wanted, found = (RayTracer(ct).trace(placement).summary() for ct in (true, both))
    assert found["sdr"] == pytest.approx(wanted["sdr"], abs=0.02)
    assert found["thickness_mm"] == pytest.approx(wanted["thickness_mm"], abs=0.05)
    assert np.array_equal(both.data[..., :20], first.data[..., :20])  # the base is left alone


def test_maps_are_read_as_torch_reads_them():
    random = torch.Generator().manual_seed(0)
    maps, points = torch.rand(3, 9, 8, 7, generator=random), torch.rand(3, 5, 6, 11, generator=random) * 12 - 2
    grid = (2 * points / torch.tensor([8.0, 7, 6]).view(3, 1, 1, 1) - 1).flip(0).movedim(0, -1)
    wanted = torch.nn.functional.grid_sample(maps[None], grid[None], align_corners=True, padding_mode="border")[0]
    torch.testing.assert_close(read(stacked(*maps), points), wanted, atol=5e-3, rtol=0)


def test_a_blurred_skull_gets_its_tables_back():
    sharp = phantoms.head_ct()
    soft = blurred(torch.from_numpy(sharp.data), 0.9)
    assert blur_mm(soft) == pytest.approx(np.hypot(0.5, 0.9), abs=0.1)
    mended = restored(soft, phantoms.depth_in(sharp.grid) > phantoms.THICKNESS_MM)
    placement = Plan(pose={"target_mm": tuple(phantoms.CENTRE)}).placement
    true, before, after = (
        RayTracer(Volume(np.asarray(hu), sharp.world_from_voxel)).trace(placement).summary()["sdr"]
        for hu in (sharp.data, soft, mended)
    )
    assert abs(after - true) < abs(before - true) / 2


def test_margins_widen_with_thicker_slices_and_a_narrower_beam():
    calibration = Calibration(thin=MARGINS, thick=Margins(sdr=(0.5, 0.2), thickness_mm=(1, 1), map_gain=3))
    assert calibration.at(0.7) == MARGINS
    assert calibration.at(3) == Margins(sdr=(0.4, 0.15), thickness_mm=(2, 1), map_gain=2.5)
    ring = np.stack([np.cos(np.arange(360)), np.sin(np.arange(360)), np.zeros(360)], axis=1)
    assert MARGINS.sdr_interval(0.8, 80 * ring) == pytest.approx((0.7, 0.9))
    assert MARGINS.sdr_interval(0.8, 5 * ring) == pytest.approx((0.5, 1.0))


def test_an_sct_from_elsewhere_gets_intervals_that_are_called_estimates(case, plan):
    summary = ray_summary(measure(case, plan))
    sct, rows = summary["sct"], {row[0]: row[1:] for row in table_rows(summary, plan)}
    assert sct["sdr_interval"][0] < sct["sdr"] < sct["sdr_interval"][1] and not sct["intervals_calibrated"]
    assert rows["Thickness, 90%"] == ("", "{:.1f}–{:.1f}".format(*sct["thickness_interval_mm"]), "estimate")
    assert "sdr_interval" not in summary["rct"]


def test_a_model_of_format_1_opens_and_runs(tmp_path):
    """The starter's file is as release 0.1.0 shipped it. That release's default also named a `diploe_gain`."""
    with safe_open(model_path("starter"), "numpy") as file:
        card = json.loads(file.metadata()["synct"])
    assert card["format_version"] == 1
    card["recipe"]["diploe_gain"] = 0.1
    save_file(load_file(model_path("starter")), tmp_path / "old.safetensors", {"synct": json.dumps(card)})
    assert read_card(tmp_path / "old.safetensors") == read_card(model_path("starter"))
    sct, _ = make_sct([Scan(phantoms.head_mr())], tmp_path / "old.safetensors")
    assert np.mean(sct.volume.data[phantoms.head_ct().data > 700] > 400) > 0.8


def test_terraces_are_smoothed_only_where_the_slices_cross_the_ray():
    steps = 1000 + 200 * np.sin(np.arange(40) * np.pi / 2) * np.ones((8, 40, 1))
    along = np.repeat([0.0, 1.0], 20)[:, None] * np.ones(40)
    smooth = without_terraces(steps, along)
    assert np.array_equal(smooth[:, :20], steps[:, :20]) and np.abs(smooth[:, 20:, 5:-5] - 1000).max() < 25


def test_a_featureless_slab_gets_tables_and_keeps_its_travel_time():
    slab = np.pad(np.full((14, 1, 1), 1300.0), ((20, 30), (0, 0), (0, 0)))
    layered = with_tables(slab, 1.0, 0.5)
    assert layered[26] / layered.max() == pytest.approx(0.65, abs=0.03)
    assert layered.sum() == pytest.approx(slab.sum(), rel=0.07)
    assert np.array_equal(with_tables(slab, 0.0, 0.5), slab)
