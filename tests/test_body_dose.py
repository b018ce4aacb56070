"""Sound and heat away from the head, in flat layers of fat, muscle, cortex and marrow."""

import numpy as np
import pytest

from synct_gui import api
from synct_gui.acoustics.media.layered_medium import Layers
from synct_gui.acoustics.validation.exact import plates_on_axis
from synct_gui.core import transforms
from synct_gui.core.errors import InputError
from synct_gui.core.sampling import values_at
from synct_gui.core.volume import Grid, Volume
from synct_gui.plan.targets import Plan
from synct_gui.planner import dosing, simulating
from synct_gui.planner.cases import open_case
from synct_gui.thermal.deposition import deposition
from synct_gui.tissue.body import FAT, MARROW, MUSCLE
from synct_gui.tissue.mapping import Material, load_mapping
from synct_gui.transducers.catalogue import load_transducer
from synct_gui.transducers.pose import Pose
from tests import phantoms

CORTEX_HU, BONE_AT_MM, HZ = 800, 30.0, 400e3
HU_FROM_DEPTH = {-99: -1000, 0: -100, 10: 45, BONE_AT_MM: CORTEX_HU, 36: 0}


def layered_ct(cortex_hu=CORTEX_HU):
    """The skin is at z = 0. A shell of cortex, too far off for the beam, shuts the marrow in."""
    grid = Grid((80, 80, 170), transforms.affine((1.25, 1.25, 0.5), (-49.375, -49.375, -72.25)))
    x, y, z = np.moveaxis(grid.points_mm(), 3, 0)
    hu = np.array(list(HU_FROM_DEPTH.values()), np.float32)[np.digitize(-z, list(HU_FROM_DEPTH)) - 1]
    side = np.maximum(abs(x), abs(y))
    hu[(z < -BONE_AT_MM) & ((side > 42) | (z < -62))] = CORTEX_HU
    hu[(z < -BONE_AT_MM) & ((side > 46) | (z < -66))] = 45
    return Volume(np.where(hu == CORTEX_HU, np.float32(cortex_hu), hu), grid.world_from_voxel)


@pytest.fixture(scope="module")
def layered(tmp_path_factory):
    path = phantoms.save(layered_ct(), tmp_path_factory.mktemp("layers") / "ct.nii")
    plan = Plan(
        pose=Pose(target_mm=(0, 0, -BONE_AT_MM)),
        transducer=load_transducer("bowl-64", frequency_khz=HZ / 1e3),
        drive={"source_pressure_pa": 60e3},
    )
    case = open_case(ct=path, body=True)
    return path, case, plan, simulating.simulate(case, plan).skulls["rct"]


def exact_pa(depths_mm, hu=CORTEX_HU, hz=HZ):
    cortex = Material(**dict(zip(Material.model_fields, map(float, load_mapping().bone(hu)), strict=True)))
    layers = Layers(((0.0, FAT), (10.0, MUSCLE), (BONE_AT_MM, cortex), (36.0, MARROW)))
    return 60e3 * np.abs(plates_on_axis(layers, hz, 32, 64, 64 - BONE_AT_MM, depths_mm)), cortex


def test_the_field_is_the_exact_layered_one(layered):
    *_, field = layered
    nodes_mm = -BONE_AT_MM + field.amplitude_pa.grid.spacing_mm[0] * np.arange(-28, 40)
    found = values_at(field.amplitude_pa, np.outer(nodes_mm, (0, 0, 1)))
    exact, _ = exact_pa(-nodes_mm)
    assert np.abs(found - exact).max() < 0.04 * exact.max()
    assert found.max() == pytest.approx(exact.max(), rel=0.03)


def test_each_layer_absorbs_as_its_own_tissue(layered):
    _, case, plan, field = layered
    heat = deposition(simulating.medium_of(case.reference, plan), field, HZ).heat_w_m3[0]
    for depth_mm, tissue in ((6.25, FAT), (20, MUSCLE), (33.125, exact_pa(np.ones(1))[1]), (42.5, MARROW)):
        point = heat.grid.to_world(np.rint(heat.grid.to_voxel((0, 0, -depth_mm))))
        absorption_np_m = -1e3 * tissue.wavenumber_per_mm(HZ).imag
        wanted = absorption_np_m * values_at(field.amplitude_pa, point) ** 2 / tissue.density_kg_m3 / tissue.speed_m_s
        assert values_at(heat, point) == pytest.approx(wanted, rel=0.02)


def test_a_dose_names_the_bodys_tissues_and_heats_the_cortex_most(layered, tmp_path):
    path, *_ = layered
    scene = {"ct": path, "sct": phantoms.save(layered_ct(700), tmp_path / "sct.nii"), "body": True, "ppw": 4}
    scene |= {"target": (0, 0, -BONE_AT_MM), "transducer": "bowl-64", "frequency_khz": 250, "mapping": "paper"}
    found = api.dose(**scene, out=tmp_path / "out", duration_s=5, after_s=1, source_pressure_pa=60e3)
    rises = found["rct"]["temperature_rise_c"]
    assert list(rises) == ["skin", "bone", "fat", "muscle", "marrow"] and max(rises, key=rises.get) == "bone"
    assert found["rct"]["hottest_mm"]["bone"] == pytest.approx((0, 0, -33), abs=3)
    for kind, hu in (("rct", CORTEX_HU), ("sct", 700)):
        (wanted_pa,), _ = exact_pa(np.array([BONE_AT_MM]), hu, 250e3)
        assert found[kind]["target_pressure_pa"] == pytest.approx(wanted_pa, rel=0.08)  # on a coarse grid
    report = (tmp_path / "out" / "report.html").read_text()
    assert "Shear waves are not modelled" in report and "Rise in marrow" in report
    assert "brain" not in report.casefold().replace("babelbrain", "") and "cranial" not in report


def test_a_beam_through_unscanned_tissue_and_a_skulls_tools_are_refused(layered):
    _, case, plan, _ = layered
    with pytest.raises(InputError, match="scan's edge"):
        simulating.forecast(case, plan.changed(pose=plan.pose.changed(tilt_deg=(0, 50), standoff_mm=25)))
    with pytest.raises(InputError, match="is for a skull"):
        dosing.dose(case, plan.changed(drive=plan.drive.changed(correction="ray")))
