"""Poses through navigators' files and back, the poses that were delivered, and anatomy."""

import gzip
from dataclasses import replace

import h5py
import nibabel as nib
import numpy as np
import pandas as pd
import pytest
import SimpleITK as sitk
from scipy.spatial.transform import Rotation

from synct_gui import api
from synct_gui.core import transforms
from synct_gui.core.errors import InputError
from synct_gui.core.sampling import values_at
from synct_gui.io.navigators import brainsight
from synct_gui.io.navigators.itk import itk_text
from synct_gui.io.navigators.trajectory import Trajectory, aimed
from synct_gui.io.trajectories import FORMATS, read_trajectories
from synct_gui.plan.targets import PlanSet
from synct_gui.planner import atlas
from synct_gui.planner import planner as planner_module
from synct_gui.planner.cases import open_case
from synct_gui.planner.delivering import delivered_placement
from synct_gui.planner.navigation import NeedsSide, export_targets, import_targets
from synct_gui.planner.planner import Planner
from synct_gui.transducers.catalogue import load_transducer
from tests import phantoms
from tests.conftest import EGG, summary_in
from tests.phantoms import CENTRE
from tests.realdata import CT, DATA

SAMPLES = DATA / "formats"
TARGET = tuple(CENTRE + (6, 2, 8))
WORLD_FROM_MNI = transforms.affine(Rotation.from_rotvec((0.2, 0, 0.1)).as_matrix() * (0.5, 0.45, 0.55), CENTRE)


@pytest.fixture
def planner(case, plan):
    return Planner.of(case, PlanSet(plans=(plan.changed(pose={"target_mm": TARGET}),)))


@pytest.fixture
def known_fit(monkeypatch):
    for module in (atlas, planner_module):
        monkeypatch.setattr(module, "world_from_template", lambda *_, **__: WORLD_FROM_MNI)


def write_samples(path, exits, of_target="(null)"):
    lines = brainsight.write([Trajectory(f"Sample {n}", matrix) for n, matrix in enumerate(exits)]).splitlines()
    heading = lines[6].replace("Target Name", "Sample Name") + "\tAssoc. Target"
    path.write_text("\n".join([*lines[:6], heading, *(f"{line}\t{of_target}" for line in lines[7:])]))
    return path


def exit_of(plan, shift_mm=(0, 0, 0), turn_deg=0):
    error = transforms.affine(Rotation.from_euler("x", turn_deg, degrees=True).as_matrix(), shift_mm)
    return transforms.affine(plan.pose.rotation, plan.placement.exit_mm) @ error


@pytest.mark.parametrize("ending", FORMATS)
@pytest.mark.parametrize(
    ("device", "options"),
    [
        ("hemisphere-990", {"standoff_mm": 10, "tilt": (4, -7), "steer": (2, 1, -3)}),
        ("ctx-500", {"tilt": (20, 60), "pad_mm": 6}),
        ("ctx-250", {"tilt": (-30, 10), "standoff_mm": 9, "depth_mm": 40}),
    ],
)
def test_an_export_puts_the_device_in_the_same_place(planner, ending, device, options, tmp_path):
    moved = planner.case.realigned(transforms.affine(Rotation.from_rotvec((0, 0.03, 0.02)).as_matrix(), (-8, 1, 0)))
    like = planner.target().with_transducer(load_transducer(device))
    planner.change(transducer=device, **options)
    sent = planner.target().changed(pose=planner.target().pose.changed(roll_deg=25))
    export_targets(moved, [sent], path := tmp_path / f"targets{ending}", "mr")
    (back,) = import_targets(moved, like, path, "mr")
    np.testing.assert_allclose(back.placement.surface_points_mm(), sent.placement.surface_points_mm(), atol=2e-3)
    np.testing.assert_allclose(back.placement.focus_mm, sent.placement.focus_mm, atol=2e-3)
    assert back.transducer == sent.transducer


def test_a_command_reads_back_the_standoff_and_the_device_that_it_exported(files, tmp_path):
    scene = {"ct": files["ct"], "transducer": "ctx-500"}
    api.export(**scene, target=TARGET, tilt=(10, 40), standoff_mm=10, what="targets", out=tmp_path / "t.txt")
    pose = api.rays(**scene, targets=tmp_path / "t.txt")["provenance"]["plan"]["pose"]
    assert (pose["standoff_mm"], pose["depth_mm"]) == (10, None)


def test_itk_itself_reads_the_transform_and_kplan_gets_the_apex_in_metres(planner, tmp_path):
    planner.change(transducer="ctx-500", tilt=(0, 90))
    plan = planner.target()
    for name in ("t.tfm", "t.kps"):
        export_targets(planner.case, [plan], tmp_path / name)
    in_lps = np.multiply(TARGET, (-1, -1, 1))
    np.testing.assert_allclose(sitk.ReadTransform(tmp_path / "t.tfm").TransformPoint(in_lps), 0, atol=1e-9)
    with h5py.File(tmp_path / "t.kps") as file:
        matrix = file["1/position_transform"][0].T
    np.testing.assert_allclose(1000 * matrix[:3, 3], plan.placement.elements.apex_mm[0], atol=1e-3)
    np.testing.assert_allclose(matrix[:3, 2], (1, 0, 0), atol=1e-6)


def test_a_transform_that_could_mean_either_side_is_settled_or_asked_about(case, plan, tmp_path):
    left_mm = CENTRE - (20, 0, 0)
    to_the_right = itk_text([aimed(left_mm, left_mm + (1, 0, 0))])
    for name in ("slicer.txt", "slicer.tfm"):
        (tmp_path / name).write_text(to_the_right)
    np.testing.assert_allclose(import_targets(case, plan, tmp_path / "slicer.txt")[0].pose.axis, (-1, 0, 0), atol=1e-9)
    with pytest.raises(NeedsSide, match="--device-side"):
        import_targets(case, plan, tmp_path / "slicer.tfm")
    for side, x in (("plus-z", 1), ("minus-z", -1)):
        assert import_targets(case, plan, tmp_path / "slicer.tfm", side=side)[0].pose.axis[0] == pytest.approx(x)


@pytest.mark.parametrize(
    ("codes", "space", "shift_mm"),
    [((1, 2), "Q:Scanner", 10), ((1, 2), "S:Aligned", 0), ((1, 2), "Scanner", 10), ((2, 2), "Aligned", None)],
)
def test_brainsights_named_frame_is_kept_both_ways(plan, codes, space, shift_mm, tmp_path):
    ct = phantoms.head_ct(phantoms.cube(cell_mm=2), EGG)
    image = nib.Nifti1Image(ct.data, None)
    image.set_qform(transforms.affine(offset=(-10, 0, 0)) @ ct.world_from_voxel, codes[0])
    image.set_sform(ct.world_from_voxel, codes[1])
    nib.save(image, tmp_path / "ct.nii")
    case, path = open_case(ct=tmp_path / "ct.nii"), tmp_path / "targets.txt"
    path.write_text(brainsight.write([Trajectory("a", transforms.affine(offset=CENTRE), space=space)]))
    if shift_mm is None:
        with pytest.raises(InputError, match="qform or its sform"):
            import_targets(case, plan, path)
        return
    np.testing.assert_allclose(import_targets(case, plan, path)[0].pose.target_mm, CENTRE + (shift_mm, 0, 0))
    export_targets(case, [plan], path)
    assert "NIfTI:S:Aligned" in path.read_text()


def test_a_pose_recorded_at_the_devices_face_puts_the_face_there(planner, tmp_path):
    planner.change(transducer="ctx-500", tilt=(15, -40))
    plan = planner.target()
    (tmp_path / "target.txt").write_text(brainsight.write([Trajectory("face", exit_of(plan, (0, 0, 1)))]))
    for path in (tmp_path / "target.txt", write_samples(tmp_path / "samples.txt", [exit_of(plan, (0, 0, 1))])):
        (found,) = import_targets(planner.case, plan, path)
        np.testing.assert_allclose(found.placement.exit_mm, plan.placement.exit_mm + plan.pose.axis, atol=1e-6)


@pytest.mark.realdata
def test_the_sample_files_mean_what_their_programs_do(plan, tmp_path):
    head, to_entry = open_case(ct=CT), transforms.unit((-37, 0, 45))
    text = (SAMPLES / "slicer_line.mrk.json").read_text()
    swapped = text.replace("300", "X").replace("263", "300").replace("X", "263")
    (tmp_path / "swapped.mrk.json").write_text(
        swapped.replace("1705", "X").replace("1660", "1705").replace("X", "1660")
    )
    for path, axis in (
        (SAMPLES / "babelbrain_slicer_from_left.txt", (-1, 0, 0)),
        (SAMPLES / "localite_gum_entry_target.xml", to_entry),
        (SAMPLES / "slicer_line.mrk.json", to_entry),
        (tmp_path / "swapped.mrk.json", to_entry),
    ):
        (found,) = import_targets(head, plan, path)
        np.testing.assert_allclose([found.pose.target_mm, found.pose.axis], [(-263, -244, 1660), axis], atol=1e-6)
    (mirrored,), (same,) = (
        read_trajectories(SAMPLES / name)
        for name in ("babelbrain_slicer_transform.txt", "brainsight_v14_sform_target.txt")
    )
    np.testing.assert_allclose(mirrored.world_from_target, same.world_from_target, atol=0.01)
    assert len(read_trajectories(SAMPLES / "slicer_units_code.mrk.json")) == 2
    samples = read_trajectories(SAMPLES / "brainsight_samples_only.txt", recorded=True)
    assert samples[1].of_target == "Sample 1"
    np.testing.assert_allclose(samples[0].world_from_target[:3, 3], (-44.198, 75.810, 65.742))
    (tmp_path / "triggers.xml").write_bytes(gzip.decompress((SAMPLES / "localite_triggers.xml.gz").read_bytes()))
    series = read_trajectories(tmp_path / "triggers.xml")
    assert 1 < len(series) < 20 and all(each.world_from_target[2, 2] > 0.8 for each in series)
    with pytest.raises(InputError, match="registration"):
        read_trajectories(SAMPLES / "localite_registration.xml", 10)


@pytest.mark.long
def test_a_delivered_pose_gets_its_miss_and_the_pressure_of_a_forward_solve(planner, tmp_path):
    planner = Planner.of(replace(planner.case, skulls={"rct": planner.case.reference}), planner.plans)
    rings = load_transducer("ctx-250", 200).changed(frequency_range_khz=None)
    planner.edit(lambda plans: plans.with_current(plans.current.with_transducer(rings)))
    planner.change(tilt=(0, 20), pad_mm=4, ppw=6, extent="head")
    plan = planner.target()
    at_focus = exit_of(plan, (0, 3, -plan.placement.target_depth_mm))
    log = write_samples(
        tmp_path / "log.txt", [exit_of(plan), exit_of(plan, (2, 0, 0), 3), at_focus, exit_of(plan, (0, 0, -20))]
    )
    planner.load_deliveries(log)
    result = planner.deliveries()
    same, off, beside, sunk = result.misses
    assert same.target_pressure_pa == pytest.approx(result.target_pressure_pa, rel=1e-4)
    swung_mm = 2 * plan.placement.target_depth_mm * np.sin(np.radians(1.5))
    assert (off.device_miss_mm, off.angle_deg, off.target_miss_mm) == pytest.approx((2, 3, np.hypot(2, swung_mm)))
    assert (beside.across_mm, beside.deeper_mm) == pytest.approx((3, 0), abs=1e-6)
    assert sunk.deeper_mm == pytest.approx(20) and not sunk.target_pressure_pa

    as_delivered = plan.changed(pose=delivered_placement(plan, planner.target().deliveries[1]).pose)
    forward = Planner.of(planner.case, PlanSet(plans=(as_delivered,))).simulate().skulls["rct"]
    assert off.target_pressure_pa["rct"] == pytest.approx(values_at(forward.amplitude_pa, TARGET), rel=0.05)
    assert off.target_pressure_pa["rct"] < 0.9 * result.target_pressure_pa["rct"]

    planner.write(result, tmp_path / "out")
    assert pd.read_csv(tmp_path / "out" / "deliveries.csv")["angle_deg"][1] == pytest.approx(3)
    planner.save(tmp_path / "plan.synct")
    assert Planner(tmp_path / "plan.synct").target().deliveries == planner.target().deliveries


def test_a_recorded_pose_joins_the_target_that_it_names_or_else_the_nearest(planner, tmp_path):
    planner.change(transducer="ctx-500")
    planner.add_target("Side", target=CENTRE, tilt=(0, 90))
    side = exit_of(planner.target("Side"))
    planner.load_deliveries(write_samples(tmp_path / "a.txt", [side]))
    planner.load_deliveries(tmp_path / "a.txt")
    assert [len(planner.target(name).deliveries) for name in planner.names] == [0, 1]
    planner.load_deliveries(write_samples(tmp_path / "b.txt", [side], "target"))
    assert [len(planner.target(name).deliveries) for name in planner.names] == [1, 1]


@pytest.mark.long
def test_the_delivered_command_prints_the_miss(scene, synct, tmp_path):
    api.save_plan(**scene, out=tmp_path / "plan.synct")
    log = write_samples(tmp_path / "log.txt", [transforms.affine(offset=np.add(scene["target"], (1.5, 0, 0)))])
    status, printed = synct("delivered", tmp_path / "plan.synct", "--log", log, "--out", tmp_path / "out")
    (found,) = summary_in(tmp_path / "out")["deliveries"]
    assert status == 0 and "Sample" in printed and found["across_mm"] == pytest.approx(1.5)
    assert 50 < found["sct_percent_of_planned"] < 120


def test_named_targets_lie_in_the_templates_brain_on_their_own_side():
    brain = nib.load(atlas.resource("samples", "colin27-brain-mask.nii.gz"))
    assert {"amygdala", "hippocampus", "accumbens", "dacc", "m1", "v1", "stn", "gpi"} <= set(atlas.sites())
    for name, point_mm in atlas.named_points_mm().items():
        assert brain.dataobj[tuple(np.rint(transforms.apply(np.linalg.inv(brain.affine), point_mm)).astype(int))]
        assert (point_mm[0] < 0) == name.endswith("left")
    assert atlas.template_point("Left  Amygdala", atlas.Atlas()) == atlas.named_points_mm()["amygdala-left"]


def test_acpc_coordinates_are_the_subjects_own_millimetres(case, known_fit):
    middle, origin = (np.array(atlas.atlas_target(case, name)) for name in ("mni:0.4,-9.6,-4.8", "acpc:0,0,0"))
    np.testing.assert_allclose(origin, middle, atol=0.02)
    steps = np.array([atlas.atlas_target(case, f"AC-PC: {step}") for step in ("10,0,0", "0,10,0", "0,0,10")]) - origin
    np.testing.assert_allclose(steps @ steps.T, 100 * np.eye(3), atol=0.3)
    assert (np.diag(steps) > 9).all()
    own = atlas.Atlas(ac=tuple(CENTRE + (0, 12, 0)), pc=tuple(CENTRE - (0, 12, 0)))
    np.testing.assert_allclose(atlas.atlas_target(case, "acpc:0,-12,0", own), own.pc, atol=0.01)
    with pytest.raises(InputError, match="in front of the PC"):
        atlas.atlas_target(case, "acpc:0,0,0", atlas.Atlas(ac=own.pc, pc=own.ac))


def test_a_region_holds_its_share_of_the_focus_and_fields_go_to_mni(planner, known_fit, tmp_path):
    planner.change(frequency_khz=150)
    result = planner.simulate()
    field, grid = result.skulls["rct"], phantoms.cube(20, 1.0, np.array(TARGET))
    offsets = grid.points_mm() - field.focus.peak_position_mm
    half_ball = (np.linalg.norm(offsets, axis=-1) < 14) & (offsets[..., 0] > 0)
    statistic = phantoms.Volume(np.where(half_ball, 5, 1 + offsets[..., 1] / 99).astype("f4"), grid.world_from_voxel)
    path = phantoms.save(statistic.moved(np.linalg.inv(WORLD_FROM_MNI)), tmp_path / "map.nii", "LAS")
    for options, message in (
        ({}, "threshold"),
        ({"threshold": 3}, "which space"),
        ({"threshold": 3, "space": "mr"}, "outside"),
    ):
        with pytest.raises(InputError, match=message):
            planner.load_region(path, **options)
    planner.load_region(path, space="mni", threshold=3)
    found = planner.summary(result := planner.simulate())["rct"]
    assert found["region_focus_percent"] == pytest.approx(50, abs=12)
    mean_pa = values_at(field.amplitude_pa, grid.points_mm()[half_ball]).mean()
    assert found["region_mean_pressure_pa"] == pytest.approx(mean_pa, rel=1e-3)
    planner.save(tmp_path / "plan.synct")
    assert Planner(tmp_path / "plan.synct").target().region == planner.target().region

    planner.write(replace(result, delivered=None), tmp_path / "out", mni=True)
    image = nib.load(tmp_path / "out" / "pressure_rct_mni.nii.gz")
    brightest = np.unravel_index(image.get_fdata(dtype="f4").argmax(), image.shape)
    in_world = transforms.apply(WORLD_FROM_MNI @ image.affine, brightest)
    assert image.header["sform_code"] == 4 and np.linalg.norm(in_world - field.focus.peak_position_mm) < 2
