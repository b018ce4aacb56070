import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from synct_gui.core import transforms
from synct_gui.core.errors import InputError
from synct_gui.core.files import catalogue
from synct_gui.tissue.mapping import NEPER_PER_M_PER_DB_PER_CM, load_mapping
from synct_gui.transducers.catalogue import load_transducer, save_transducer, transducer_names
from synct_gui.transducers.pose import Pose
from tests.realdata import DATA


def test_tilts_are_right_handed_about_x_and_then_y():
    np.testing.assert_allclose(Pose(target_mm=(0, 0, 0), tilt_deg=(90, 0)).axis, (0, -1, 0), atol=1e-12)
    np.testing.assert_allclose(Pose(target_mm=(0, 0, 0), tilt_deg=(30, 90)).axis, (np.sqrt(3) / 2, -0.5, 0), atol=1e-12)
    np.testing.assert_allclose(Pose(target_mm=(1, 2, 3), standoff_mm=5).geometric_focus_mm, (1, 2, 8))


@given(st.integers(0, 10_000))
def test_any_rigid_matrix_is_a_pose(seed):
    matrix = transforms.affine(Rotation.random(rng=seed).as_matrix(), (3, -4, 5))
    np.testing.assert_allclose(Pose(target_mm=(0, 0, 0)).placed(matrix).world_from_target, matrix, atol=1e-8)


@pytest.mark.parametrize("name", transducer_names())
def test_every_transducer_has_a_source_and_survives_its_file(name, tmp_path):
    device = load_transducer(name.upper())
    save_transducer(device, tmp_path / "mine.json")
    assert device.source and load_transducer(tmp_path / "mine.json") == device
    to_focus_mm = device.rays.origin_mm - device.rays.end_mm
    distances_mm = to_focus_mm[:, 2] if device.has_own_axes else np.linalg.norm(to_focus_mm, axis=1)
    np.testing.assert_allclose(distances_mm, device.focal_length_mm, atol=1e-3)


def test_hertz_typed_as_kilohertz_is_refused():
    with pytest.raises(InputError, match="kilohertz"):
        load_transducer(frequency_khz=650_000)


@pytest.mark.parametrize(
    ("header", "separator", "decimal", "from_apex"),
    [
        ("x,y,z,diameter", ",", ".", False),
        ("My array\n\nX (mm);Y (mm);Z (mm);Diameter", ";", ",", False),
        ("x\ty\tz\tdiameter_mm", "\t", ".", True),
    ],
)
def test_a_table_of_positions_reads_as_people_save_it(tmp_path, header, separator, decimal, from_apex):
    centres = load_transducer().rays.origin_mm[::40]
    stored = centres * (-1, 1, -1) + (0, 0, 150) if from_apex else centres
    rows = [separator.join(f"{value:.6f}".replace(".", decimal) for value in (*point, 8)) for point in stored]
    (tmp_path / "array.CSV").write_text("\r\n".join([header, *rows, "", separator * 3]), encoding="utf-8-sig")
    np.testing.assert_allclose(load_transducer(tmp_path / "array.CSV", 650).rays.origin_mm, centres, atol=1e-4)


@pytest.mark.realdata
def test_kranions_own_file_is_the_catalogues_array():
    theirs, ours = load_transducer(DATA / "formats" / "kranion_generic_1024.ini"), load_transducer("kranion-1024")
    np.testing.assert_allclose(theirs.rays.origin_mm, ours.rays.origin_mm, atol=0.02)
    np.testing.assert_allclose(theirs.elements.radii_mm, ours.elements.radii_mm, atol=1e-3)


def test_the_mappings_give_their_published_values():
    assert catalogue("mappings") == ["k-plan", "marsac", "mcdannold", "paper"]
    np.testing.assert_allclose(load_mapping().bone([1500, 3000]), [[2700, 3100], [1900, 2200], [4.1, 0.2]])
    np.testing.assert_allclose(load_mapping("k-plan").bone(1000), [1.33 * 1530 + 167, 1530, 13.3])
    np.testing.assert_allclose(load_mapping("marsac").bone(2000)[:2], [3360, 2100])
    speed, density, attenuation = load_mapping("mcdannold").bone(974.3)
    np.testing.assert_allclose(
        [speed, density, attenuation * 0.66 * NEPER_PER_M_PER_DB_PER_CM], [2860, 2000, 166], rtol=0.005
    )


def test_a_mapping_in_the_wrong_unit_is_refused(tmp_path):
    (tmp_path / "mine.json").write_text(
        load_mapping().model_dump_json().replace("3100.0", "3.1").replace("1500.0", "1.5")
    )
    with pytest.raises(InputError, match=r"mine\.json: speed_m_s .* check its unit"):
        load_mapping(tmp_path / "mine.json")


def test_a_spreadsheet_error_is_not_taken_for_a_comment(tmp_path):
    (tmp_path / "array.csv").write_text("x,y,z,diameter\n# the apex\n0,0,150,8\n#N/A,0,149,8\n")
    with pytest.raises(InputError, match="line 4, column x"):
        load_transducer(tmp_path / "array.csv", 650)
