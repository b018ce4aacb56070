"""A skull that would give a plausible wrong answer is measured rightly, or refused."""

from dataclasses import replace

import numpy as np
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate
from scipy import ndimage
from scipy.spatial.transform import Rotation

from synct_gui import api
from synct_gui.core import transforms
from synct_gui.core.errors import InputError
from synct_gui.core.sampling import resample
from synct_gui.core.volume import Volume
from synct_gui.imaging.modality import require_ct
from synct_gui.io.nifti import write_nifti
from synct_gui.io.reading import read_scan
from synct_gui.io.scan import MODEL_NOTE, Scan
from synct_gui.plan.case import RCT, Head
from synct_gui.plan.targets import Plan
from synct_gui.planner.atlas import atlas_target
from synct_gui.planner.cases import find_skull
from synct_gui.planner.measuring import measure
from synct_gui.planner.simulating import forecast
from synct_gui.rays.tracer import RayTracer
from synct_gui.reports.rows import table_rows
from synct_gui.reports.summaries import ray_summary
from tests import dicom_writer, phantoms
from tests.conftest import EGG
from tests.phantoms import CENTRE
from tests.realdata import CT, DATA, LEFT_VIM, UNPAIRED_T1

SMALL = phantoms.head_ct(phantoms.cube(54, 3.0))


def head_of(ct):
    return Head({RCT: find_skull(Scan(ct))})


@pytest.fixture(scope="module")
def visible_human():
    return read_scan(CT).volume


def test_incidence_is_against_the_true_normal():
    ct = phantoms.head_ct(phantoms.cube(82), radii=(74.6,) * 3)
    rays = RayTracer(ct).trace(Plan(pose={"target_mm": tuple(CENTRE + (33, 0, 0))}).placement)
    assert rays.active_20_degrees.sum() == pytest.approx(361, abs=7)
    assert np.sum(rays.kranion_incidence_deg < 20) == pytest.approx(215, abs=10)


def test_a_slice_with_no_rescale_tags_is_named(tmp_path):
    images = dicom_writer.slices(SMALL)
    del images[20].RescaleSlope, images[20].RescaleIntercept
    with pytest.raises(InputError, match=rf"IM{images[20].SOPInstanceUID[-12:].replace('.', '')}: .* rescale"):
        read_scan(dicom_writer.save(images, tmp_path))


def test_a_slice_that_is_stored_twice_is_read_once_and_a_rival_is_named(tmp_path):
    whole = read_scan(dicom_writer.save(dicom_writer.slices(SMALL), tmp_path)).volume
    assert read_scan(dicom_writer.save(dicom_writer.slices(SMALL, indices=[0]), tmp_path)).volume.digest == whole.digest
    (rival,) = dicom_writer.slices(SMALL.with_data(SMALL.data + 5), indices=[9])
    with pytest.raises(InputError, match=rf"IM{rival.SOPInstanceUID[-12:].replace('.', '')}.* one position"):
        read_scan(dicom_writer.save([rival], tmp_path))


def test_a_codec_that_cannot_be_read_is_named(tmp_path):
    images = dicom_writer.slices(SMALL)
    for image in images:
        image.file_meta.TransferSyntaxUID, image.BitsStored, image.HighBit = uid.JPEGExtended12Bit, 12, 11
        image.PixelData = encapsulate([b"\xff\xd8\xff\xd9"])
    with pytest.raises(InputError, match="12-bit pixels are compressed as JPEG Extended"):
        read_scan(dicom_writer.save(images, tmp_path))


@pytest.mark.parametrize("padding", [-2000, -1024])
def test_a_ct_without_its_intercept_is_refused_whatever_its_padding(padding):
    ct = phantoms.head_ct()
    outside = np.linalg.norm((ct.grid.points_mm() - CENTRE)[..., :2], axis=-1) > 51
    require_ct(Scan(ct.with_data(np.where(outside, padding, ct.data))))
    with pytest.raises(InputError, match="intercept"):
        require_ct(Scan(ct.with_data(np.where(outside, padding, ct.data + 1024))))


@pytest.mark.realdata
@pytest.mark.parametrize("voxel_mm", [(1, 1, 3), (1, 1, 5), (2, 2, 2)])
def test_a_coarse_ct_gets_an_interval_that_holds_the_truth(visible_human, voxel_mm):
    averaged = visible_human.with_data(ndimage.uniform_filter(visible_human.data, voxel_mm))
    case = head_of(resample(averaged, averaged.grid.respaced(voxel_mm)))
    summary = ray_summary(measure(case, plan := Plan(pose={"target_mm": LEFT_VIM})))
    low, high = summary["rct"]["sdr_interval"]
    assert low < 0.70 < summary["rct"]["sdr"] - 0.1 < high
    assert ("SDR, 90% interval", f"{low:.2f}–{high:.2f}", "", "estimate") in table_rows(summary, plan)


@pytest.mark.realdata
def test_a_clipped_ct_gives_no_sdr_and_no_field(visible_human):
    case, plan = head_of(visible_human.with_data(visible_human.data.clip(max=1023))), Plan(pose={"target_mm": LEFT_VIM})
    found = ray_summary(measure(case, plan))["rct"]
    assert found["sdr"] is None and "1023" in found["sdr_withheld"]
    with pytest.raises(InputError, match="stop at 1023"):
        forecast(case, plan)


@pytest.mark.realdata
def test_a_head_of_the_wrong_size_is_refused(visible_human, tmp_path):
    small = Volume(visible_human.data[::2, ::2, ::2], transforms.affine(0.4))
    with pytest.raises(InputError, match="size of its voxels is wrong"):
        api.Planner(ct=phantoms.save(small, tmp_path / "small.nii"))


@pytest.mark.long
@pytest.mark.realdata
def test_an_atlas_target_follows_a_head_that_is_turned(visible_human):
    upright = head_of(visible_human)
    target_mm = atlas_target(upright, "vim-left")
    turn = transforms.affine(Rotation.from_rotvec((-45, 0, 90), degrees=True).as_matrix())
    turned = replace(upright, skulls={RCT: upright.reference.moved(turn)})
    assert np.linalg.norm(atlas_target(turned, "vim-left") - transforms.apply(turn, target_mm)) < 2


@pytest.mark.long
@pytest.mark.realdata
def test_another_persons_mr_is_refused_by_planning_studies_and_training(synct, tmp_path):
    (table := tmp_path / "cohort.csv").write_text(f"mr,ct\n{UNPAIRED_T1},{CT}\n")
    for command in (
        ["rays", "--ct", CT, "--mr", UNPAIRED_T1, "--target", *LEFT_VIM],
        ["study", table],
        ["prepare", table],
    ):
        status, said = synct(*command, "--out", tmp_path / command[0])
        assert status and "differ too much to be one person's" in said


@pytest.mark.long
@pytest.mark.realdata
def test_another_persons_skull_is_refused_as_an_sct():
    with pytest.raises(InputError, match="differ too much"):
        api.Planner(ct=DATA / "skulls" / "1BA091.nii.gz", sct=DATA / "skulls" / "1BC039.nii.gz")


@pytest.mark.parametrize("shift_mm", [(15, 0, 0), (0, 0, -15), (60, 0, 0)])
def test_an_sct_that_is_not_in_its_mrs_space_is_refused(files, shift_mm, tmp_path):
    away = phantoms.head_ct(radii=EGG).moved(transforms.affine(offset=shift_mm))
    with pytest.raises(InputError, match="must be in its MR's space"):
        api.Planner(mr=files["mr"], sct=phantoms.save(away, tmp_path / "away.nii"))


def test_an_sct_is_refused_as_the_real_ct(files, tmp_path):
    write_nifti(Scan(phantoms.head_ct(radii=EGG), notes={MODEL_NOTE: "a model"}), sct := tmp_path / "sct.nii")
    for refused in (lambda: api.Planner(ct=sct), lambda: api.evaluate(ct=sct, sct=files["sct"])):
        with pytest.raises(InputError, match="marked as a synthetic CT"):
            refused()


def test_a_beam_through_a_plate_is_refused_until_its_elements_are_off(plan):
    ct = phantoms.head_ct(radii=EGG)
    plate = np.linalg.norm((ct.grid.points_mm() - CENTRE - (0, 0, 42)) / (8, 8, 1.5), axis=-1) < 1
    case = head_of(ct.with_data(np.where(plate, np.float32(9000), ct.data)))
    rays = measure(case, plan)
    met = rays.skulls[RCT].crosses_metal
    assert 10 < met.sum() < 150 and "cross metal" in rays.notes[0]
    assert np.linalg.norm(rays.skulls[RCT].outer_mm[met] - CENTRE - (0, 0, 42), axis=1).max() < 15
    with pytest.raises(InputError, match=r"crosses metal.*switch off elements \d"):
        forecast(case, plan)
    assert forecast(case, plan.changed(elements_off=set(np.flatnonzero(met).tolist())))


def test_a_lead_that_ends_on_the_target_is_found_and_the_target_is_in_the_cavity(plan):
    ct = phantoms.head_ct(radii=EGG)
    offset = ct.grid.points_mm() - plan.pose.target_mm
    lead = (np.hypot(offset[..., 0], offset[..., 1]) < 1) & (offset[..., 2] > -1) & (offset[..., 2] < 32)
    rays = measure(head_of(ct.with_data(np.where(lead, np.float32(3071), ct.data))), plan)
    assert rays.skulls[RCT].crosses_metal.all() and not any("outside" in note for note in rays.notes)
