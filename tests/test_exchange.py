import numpy as np
import pandas as pd
import pydicom
import pytest
import pyvista as pv
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from synct_gui.core import transforms
from synct_gui.core.errors import InputError
from synct_gui.core.volume import Volume
from synct_gui.io.dicom_writing import write_dicom_series
from synct_gui.io.navigators.trajectory import Trajectory
from synct_gui.io.scan import Scan
from synct_gui.io.trajectories import FORMATS, NeedsOffset, read_trajectories, write_trajectories
from synct_gui.planner import exchange, navigation
from synct_gui.planner.measuring import measure
from synct_gui.reports.tables import write_csv
from tests.phantoms import CENTRE
from tests.realdata import DATA

SAMPLES = DATA / "formats"
TEXT_FORMATS = [ending for ending in FORMATS if ending != ".kps"]


@pytest.mark.parametrize("ending", TEXT_FORMATS)
@given(
    seed=st.integers(0, 10_000), name=st.text('ab ,;"<&é', min_size=1).map(lambda text: "x" + "_".join(text.split()))
)
def test_every_target_survives_a_round_trip(tmp_path_factory, ending, seed, name):
    random, path = np.random.default_rng(seed), tmp_path_factory.mktemp("trip") / f"targets{ending.upper()}"
    sent = [
        Trajectory(name, transforms.affine(turn, random.uniform(-2000, 2000, 3)))
        for turn in Rotation.random(3, rng=seed).as_matrix()
    ]
    write_trajectories(sent, path)
    # Localite's pairs of points hold no roll, and ITK's transforms no names.
    probes = [(0, 0, 0), (0, 0, 150)] + [(150, 0, 0)] * (ending != ".xml")
    for before, after in zip(sent, read_trajectories(path), strict=True):
        np.testing.assert_allclose(
            transforms.apply(after.world_from_target, probes),
            transforms.apply(before.world_from_target, probes),
            atol=1e-3,
        )
        assert after.name == ("" if ending in (".tfm", ".babelbrain.txt") else name)


@pytest.mark.parametrize("ending", TEXT_FORMATS)
@given(cut=st.floats(0, 1), junk=st.text('0x-,"<{#\t\n', max_size=3))
def test_a_damaged_file_reads_or_is_refused_but_never_crashes(tmp_path_factory, ending, cut, junk):
    path = tmp_path_factory.mktemp("damaged") / f"targets{ending}"
    write_trajectories([Trajectory("a", np.eye(4))], path)
    text = path.read_text()
    path.write_text(text[: int(cut * len(text))] + junk + text[int(cut * len(text)) + 3 :])
    try:
        assert all(np.isfinite(found.world_from_target).all() for found in read_trajectories(path))
    except InputError as error:
        assert str(path) in str(error)


@pytest.mark.realdata
@pytest.mark.parametrize(
    ("name", "count", "target", "outward"),
    [
        ("brainsight_v14_qform_sections.txt", 2, (34.466, 26.188, 63.467), (0.3499, 0, 0.9368)),
        ("brainsight_v14_sform_target.txt", 1, (-18.2934, 50.6605, 8.0074), (0.0155, -0.1241, 0.9921)),
        ("localite_entry_target.xml", 1, (-25.798, -27.9844, 77.6875), (-0.2356, -0.0785, 0.9687)),
        ("localite_instrument_RAS.xml", 6, (-37.9325, -10.4385, 94.1481), (-0.7002, 0.1643, 0.6949)),
        ("slicer_afids_valid.fcsv", 32, (-0.076, 3.275, -4.2797), (0, 0, 1)),
        ("slicer_afids_valid.mrk.json", 32, (-0.2049, 2.7229, -4.8811), (0, 0, 1)),
        ("itk_affine.tfm", 1, (-4.0026, -0.4559, 2.1843), (0.0002, 0.7833, 0.6216)),
    ],
)
def test_the_samples_read_correctly(name, count, target, outward):
    found = read_trajectories(SAMPLES / name, instrument_offset_mm=10)
    assert len(found) == count
    np.testing.assert_allclose(found[0].world_from_target[:3, 2:].T, [outward, target], atol=2e-3)


@pytest.mark.realdata
def test_ambiguous_and_empty_samples_are_refused():
    with pytest.raises(NeedsOffset):
        read_trajectories(SAMPLES / "localite_instrument_RAS.xml")
    with pytest.raises(InputError, match="no targets"):
        read_trajectories(SAMPLES / "brainsight_v7_empty.txt")


def test_targets_go_out_in_the_frame_that_is_asked_for(case, plan, tmp_path):
    moved, path = case.realigned(transforms.affine(offset=(3, 0, 0))), tmp_path / "targets.fcsv"
    with pytest.raises(InputError, match="--frame"):
        navigation.export_targets(moved, [plan], path)
    navigation.export_targets(moved, [plan], path, "mr")
    np.testing.assert_allclose(
        read_trajectories(path)[0].world_from_target[:3, 3], np.subtract(plan.pose.target_mm, (3, 0, 0))
    )
    assert navigation.import_targets(moved, plan, path, "mr") == (plan,)


def test_dicom_keeps_geometry_and_says_it_is_synthetic(tmp_path):
    data = np.full((6, 7, 8), -1000, np.float32)
    data[1, 2, 3] = 1234
    volume = Volume(
        data, transforms.affine(Rotation.from_rotvec((0.2, 0.1, 0)).as_matrix() * (0.8, 0.9, 1.0), (-20, 5, 9))
    )
    write_dicom_series(Scan(volume), "sCT model: test", tmp_path / "series")
    images = [pydicom.dcmread(path) for path in sorted((tmp_path / "series").iterdir())]
    image = max(images, key=lambda image: image.pixel_array.max())
    (row,), (column,) = np.nonzero(image.pixel_array + image.RescaleIntercept == 1234)
    along_row, down_column = np.reshape(np.array(image.ImageOrientationPatient, float), (2, 3))
    lps = (
        np.array(image.ImagePositionPatient, float)
        + column * image.PixelSpacing[1] * along_row
        + row * image.PixelSpacing[0] * down_column
    )
    np.testing.assert_allclose(lps * (-1, -1, 1), volume.grid.to_world((1, 2, 3)), atol=1e-4)
    assert (image.Modality, image.ImageType[0], image.SyntheticData, image.PixelRepresentation) == (
        "CT",
        "DERIVED",
        "YES",
        0,
    )
    assert len({each.SOPInstanceUID for each in images}) == 8 and len({each.SeriesInstanceUID for each in images}) == 1


def test_meshes_are_closed_and_in_place(case, tmp_path):
    exchange.export_meshes(case, tmp_path, 700)
    mesh = pv.read(tmp_path / "skull_rct.stl")
    np.testing.assert_allclose(
        np.reshape(mesh.bounds, (3, 2)), CENTRE[:, None] + np.outer((40, 44, 42), (-1, 1)), atol=0.2
    )
    corners = mesh.points[mesh.regular_faces] - CENTRE
    signed_volume = np.sum(corners[:, 0] * np.cross(corners[:, 1], corners[:, 2])) / 6
    assert signed_volume == pytest.approx(4 / 3 * np.pi * 40 * 44 * 42 * (1 - 0.8**3), rel=0.02)


def test_kranions_files_hold_the_measured_values(case, plan, tmp_path):
    rays = measure(case, plan)
    exchange.export_kranion(rays, tmp_path)
    metrics = rays.skulls["sct"]
    table = pd.read_csv(tmp_path / "skull_parameters_sct.txt", sep="\t", skiprows=3, index_col=False)
    np.testing.assert_allclose(table["sdr5x5"], np.where(metrics.active_kranion, metrics.sdr, -1), atol=1e-3)
    square = metrics.incidence_deg.argmin()
    passed = 1 - ((1879 * 3103 - 993 * 1482) / (1879 * 3103 + 993 * 1482)) ** 2
    absorbed = np.exp(-2e-3 * (152.28 * 2.8 + 148.28 * (metrics.refracted_path_mm[square] - 2.8)))
    assert table["transCoeff"][square] == pytest.approx(passed * absorbed, rel=0.02)
    lines = (tmp_path / "phases_sct_research_only.act").read_text().splitlines()
    assert (
        lines[3] == f"CH0\t=\t{int(metrics.active_kranion[0])}\t{metrics.kranion_phase_rad[0]:.4f}"
        and "RESEARCH ONLY" in lines[-1]
    )


def test_text_never_becomes_a_formula(tmp_path):
    write_csv({"name": ["=1+1", "@a", "plain"], "value": [-1.5, 2, 3]}, tmp_path / "table.csv")
    assert (tmp_path / "table.csv").read_text().splitlines()[1:] == ["'=1+1,-1.5", "'@a,2", "plain,3"]
