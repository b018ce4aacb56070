import subprocess
import sys

import nibabel as nib
import numpy as np
import pandas as pd
import pytest

from synct_gui.acoustics.validation.published import PUBLISHED_PEAKS
from synct_gui.core import transforms
from tests import phantoms
from tests.conftest import summary_in
from tests.phantoms import CENTRE
from tests.realdata import DATA


@pytest.fixture
def scene(files):
    return ["--ct", files["ct"], "--sct", files["sct"], "--target", *(CENTRE + (15, 0, 5))]


def test_help_imports_nothing_heavy():
    code = (
        "import sys, synct_gui.cli.main; sys.exit(bool({'numpy', 'torch', 'PySide6', 'pydantic'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_rays_writes_its_files_and_a_plan_gives_the_same_numbers(synct, scene, tmp_path):
    options = ["--tilt", -5, 3, "--elements-off", "0-4,9"]
    assert synct("rays", *scene, *options, "--out", tmp_path / "direct")[0] == 0
    summary, table = summary_in(tmp_path / "direct"), pd.read_csv(tmp_path / "direct" / "elements.csv")
    assert summary["rct"]["sdr"] == pytest.approx(table["rct_sdr"][table["rct_active"] == 1].mean())
    assert summary["sct"]["sdr"] > summary["rct"]["sdr"] + 0.1 and not table["sct_active"][:5].any()
    assert summary["comparison"]["element_overlap_percent"] == pytest.approx(
        100 * table["agreement"].isin(["both", "neither"]).mean()
    )
    assert {path.name for path in (tmp_path / "direct").iterdir()} == {
        "summary.json",
        "elements.csv",
        "element_map.png",
        "element_map.svg",
    }
    assert not any(b"Jane" in path.read_bytes() for path in (tmp_path / "direct").iterdir())
    assert synct("plan", *scene, *options, "--out", tmp_path / "a.synct")[0] == 0
    assert synct("rays", tmp_path / "a.synct", "--out", tmp_path / "planned")[0] == 0
    assert summary_in(tmp_path / "planned") == summary


@pytest.mark.long
def test_the_exported_field_has_its_peak_where_the_summary_says(synct, scene, tmp_path):
    options = ["--frequency-khz", 200, "--ppw", 5, "--tilt", 20, -15, "--rms"]
    status, said = synct("simulate", *scene, *options, "--out", tmp_path)
    assert status == 0 and "5 points per wavelength" in said
    summary = summary_in(tmp_path)
    for kind in ("rct", "sct"):
        image = nib.load(tmp_path / f"pressure_{kind}.nii.gz")
        data = image.get_fdata()
        position = nib.affines.apply_affine(image.affine, np.unravel_index(data.argmax(), data.shape))
        assert np.linalg.norm(position - summary[kind]["peak_position_mm"]) < 1.3
        assert 0.9 < data.max() / summary[kind]["peak_pressure_pa"] < 1.001
        assert nib.load(tmp_path / f"pressure_rms_{kind}.nii.gz").get_fdata().max() == pytest.approx(
            data.max() / 2**0.5, rel=1e-3
        )
    peaks = [summary[kind]["peak_pressure_pa"] for kind in ("rct", "sct")]
    assert summary["comparison"]["peak_pressure_difference_percent"] == pytest.approx(100 * (peaks[1] / peaks[0] - 1))
    assert len(pd.read_csv(tmp_path / "drive.csv")["sct_phase_rad"]) == 990


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--target", 0, 0, 0], "outside the head"),
        (["--target", *(CENTRE * (-1, -1, 1))], "looks like LPS"),
        (["--target", "nan", 0, 0], "finite"),
        (["--ct", "gone.nii"], "gone.nii: no such file"),
        (["--transducer", "nothing"], "hemisphere-990"),
        (["--frequency-khz", 650_000], "kilohertz"),
        (["--elements-off", "990"], "no element 990"),
        (["--tilt", 1, 1, "--best-tilt"], "only one"),
        (["--ppw", 1], "ppw"),
    ],
)
def test_bad_input_exits_with_2_and_one_message(synct, scene, tmp_path, options, cause):
    status, said = synct("simulate", *scene, *options, "--out", tmp_path / "out")
    assert status == 2 and cause in said.splitlines()[-1] and "Traceback" not in said
    assert not (tmp_path / "out").exists()


@pytest.mark.long
def test_skulls_that_do_not_overlap_are_registered_or_refused(synct, files, tmp_path):
    away = phantoms.head_ct(radii=(40, 44, 42)).moved(transforms.affine(offset=(30, -10, 5)))
    images = ["--ct", files["ct"], "--sct", phantoms.save(away, tmp_path / "away.nii"), "--out", tmp_path]
    for refused in (["rays", "--aligned", "--target", *CENTRE], ["evaluate"]):
        status, said = synct(*refused, *images)
        assert status == 2 and "do not overlap" in said
    assert synct("rays", *images, "--target", *CENTRE)[0] == 0
    np.testing.assert_allclose(
        transforms.apply(np.array(summary_in(tmp_path)["provenance"]["world_from_mr"]), CENTRE + (30, -10, 5)),
        CENTRE,
        atol=0.3,
    )


@pytest.mark.realdata
@pytest.mark.long
def test_validate_compares_with_the_published_field(synct, tmp_path):
    status, text = synct("validate", "--only", "itrusst-4-bowl", "--published", DATA / "itrusst", "--out", tmp_path)
    found = summary_in(tmp_path)["itrusst-4-bowl"]["from_published"]
    assert status == 0 and "316.7 kPa" in text
    assert found["published_peak_pa"] == pytest.approx(PUBLISHED_PEAKS["itrusst-4-bowl"].peak_pa, rel=2e-4)
    assert abs(found["pressure_percent"]) < 10 and found["rms_percent"] < 10
    assert "holds no published field" in synct("validate", "--published", tmp_path)[1]
