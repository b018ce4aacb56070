import gzip
from itertools import permutations, product

import nibabel as nib
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from synct_gui.core import morphology, transforms
from synct_gui.core.errors import InputError
from synct_gui.core.sampling import mask_at
from synct_gui.core.volume import Volume
from synct_gui.imaging.masks import find_anatomy
from synct_gui.imaging.modality import require_ct, require_mr
from synct_gui.imaging.registration import register_rigid
from synct_gui.io.nifti import write_nifti
from synct_gui.io.reading import read_scan
from synct_gui.io.scan import Scan
from synct_gui.sct.soundness import inspect_vault
from tests import phantoms
from tests.phantoms import CENTRE, OUTER_MM, THICKNESS_MM

AXES = ["".join(codes) for order in permutations(("LR", "PA", "IS")) for codes in product(*order)]
SMALL = Volume(np.arange(60, dtype=np.float32).reshape(3, 4, 5), transforms.affine((1, 2, 3), (5, -6, 7)))
CAVITY_MM3 = 4 / 3 * np.pi * (OUTER_MM - THICKNESS_MM) ** 3


@given(st.sampled_from(AXES))
def test_any_axis_order_reads_alike_and_is_written_back(tmp_path_factory, axes):
    path = phantoms.save(SMALL, tmp_path_factory.mktemp("axes") / "in.nii", axes)
    scan = read_scan(path)
    assert scan.volume.digest == SMALL.digest
    write_nifti(scan, path.with_name("out.nii.gz"))
    written, original = nib.load(path.with_name("out.nii.gz")), nib.load(path)
    np.testing.assert_array_equal(written.get_fdata(), original.get_fdata())
    np.testing.assert_allclose(written.affine, original.affine)


@pytest.mark.parametrize("form", ["nifti2", "qform", "metres", "fourth axis", "big-endian", "scaled", "UPPER"])
def test_other_forms_of_nifti_read_alike(tmp_path, form):
    data, affine = SMALL.data[..., None] if form == "fourth axis" else SMALL.data, SMALL.world_from_voxel
    header = nib.Nifti1Header(endianness=">") if form == "big-endian" else None
    image = (nib.Nifti2Image if form == "nifti2" else nib.Nifti1Image)(
        data, transforms.affine(1e-3 if form == "metres" else 1) @ affine, header
    )
    image.header.set_xyzt_units("meter" if form == "metres" else "mm")
    if form == "qform":
        image.set_qform(affine, 1)
        image.set_sform(None, 0)
    image.set_data_dtype(np.int16 if form == "scaled" else np.float32)
    nib.save(image, tmp_path / "é a.nii.gz")
    path = (tmp_path / "é a.nii.gz").rename(tmp_path / ("É A.NII.GZ" if form == "UPPER" else "é b.nii.gz"))
    volume = read_scan(path).volume
    np.testing.assert_allclose(volume.data, SMALL.data, atol=1e-3)
    assert volume.grid.matches(SMALL.grid)


def test_unreadable_files_are_refused_by_name_and_cause(tmp_path):
    whole = phantoms.save(phantoms.head_mr(phantoms.cube(20)), tmp_path / "whole.nii.gz").read_bytes()
    unoriented = nib.Nifti1Image(SMALL.data, None)
    huge = nib.Nifti1Image(SMALL.data, np.eye(4)).header
    huge.set_data_shape((1000, 1000, 1000))
    for cause, content in {
        "cut short": whole[: len(whole) // 2],
        "not a NIfTI": b"hello",
        "no orientation": gzip.compress(unoriented.to_bytes()),
        "one 3D image": gzip.compress(nib.Nifti1Image(np.zeros((4, 4, 4, 2), np.uint8), np.eye(4)).to_bytes()),
        "limit": gzip.compress(huge.binaryblock + bytes(4)),
    }.items():
        (tmp_path / "bad.nii.gz").write_bytes(content)
        with pytest.raises(InputError, match=f"bad.nii.gz: .*{cause}"):
            read_scan(tmp_path / "bad.nii.gz")


def test_mr_and_ct_cannot_be_swapped():
    ct, mr = phantoms.head_ct(), phantoms.head_mr()
    for check, volume, cause in (
        (require_mr, ct, "looks like a CT"),
        (require_ct, mr, "Hounsfield"),
        (require_ct, ct.with_data(ct.data + 1024), "Hounsfield"),
        (require_ct, ct.with_data(np.pad(ct.data + 1024, 60)), "Hounsfield"),
        (require_ct, mr.with_data(np.pad(2 * mr.data, 60)), "Hounsfield"),
    ):
        with pytest.raises(InputError, match=cause):
            check(Scan(volume))
    require_ct(Scan(ct.with_data(np.maximum(ct.data, 0))))


def _with_holder(ct):
    """Dense, larger than the skull, and touching the scalp."""
    offset = ct.grid.points_mm() - CENTRE
    return ct.with_data(np.where((offset[..., 1] < -45) & (offset[..., 1] > -52), np.float32(1500), ct.data))


def _with_defect(ct):
    offset = ct.grid.points_mm() - CENTRE
    return ct.with_data(
        np.where(
            (np.hypot(offset[..., 1], offset[..., 2] - 15) < 14) & (offset[..., 0] > 0),
            np.minimum(ct.data, 40),
            ct.data,
        )
    )


def _skull_only(ct):
    return ct.with_data(np.where(morphology.dilated(ct.data > 400, 1, 2), ct.data, np.float32(-1024)))


@pytest.mark.parametrize("spoil", [lambda ct: ct, _with_holder, _with_defect, _skull_only])
def test_the_cavity_survives(spoil):
    anatomy = find_anatomy(spoil(phantoms.head_ct()))
    assert anatomy.cavity.data.sum() == pytest.approx(CAVITY_MM3, rel=0.07)
    np.testing.assert_allclose(anatomy.cavity_centre_mm, CENTRE, atol=2)
    in_holder = CENTRE + (0, -48, 0)
    assert not mask_at(anatomy.skull, in_holder)
    assert not mask_at(anatomy.hu.with_data(anatomy.hu.data > 400), in_holder)


def test_a_cut_off_scan_keeps_its_cavity_and_is_flagged():
    cut = phantoms.head_ct().cropped((slice(0, 104), slice(0, 104), slice(42, 76)))
    anatomy = find_anatomy(cut)
    assert anatomy.cavity.data.sum() == pytest.approx(np.sum(phantoms.depth_in(cut.grid) > THICKNESS_MM), rel=0.05)
    assert "cuts off" in inspect_vault(anatomy, cut.grid).faults()[0]


def test_only_a_vault_with_a_hole_is_flagged():
    ct = phantoms.head_ct()
    assert not inspect_vault(find_anatomy(ct), ct.grid).faults()
    assert "holes" in inspect_vault(find_anatomy(_with_defect(ct)), ct.grid).faults()[0]


@pytest.mark.long
def test_registration_recovers_a_known_move_and_repeats_exactly(afresh):
    radii, grid = (34.0, 52.0, 42.0), phantoms.cube(62, 2)
    turn = Rotation.from_rotvec((9, -6, 12), degrees=True).as_matrix()
    move = transforms.affine(turn, CENTRE - turn @ CENTRE + (120, -80, -290))
    mr, ct = phantoms.head_mr(grid, radii).moved(move), phantoms.head_ct(grid, radii)
    ct_from_mr = register_rigid(mr, ct)
    points = CENTRE + 30 * np.eye(3)
    assert np.linalg.norm(transforms.apply(ct_from_mr @ move, points) - points, axis=1).max() < 1.0
    np.testing.assert_array_equal(register_rigid(mr, ct), ct_from_mr)
