"""The bone-metastases path, on a jointed phantom and on the real pelvis."""

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.transform import Rotation

from synct_gui import api
from synct_gui.core import transforms
from synct_gui.core.errors import InputError
from synct_gui.imaging.blending import blended
from synct_gui.imaging.icp import turned
from synct_gui.imaging.posture import register_posture
from synct_gui.io.reading import read_scan
from tests import limb, pelvis, phantoms


def test_dual_quaternions_blend_along_the_screw():
    pivot, point = np.array([10.0, 5, 0]), np.array([[30.0, 5, 0]])
    halfway = blended(
        [np.eye(4), turned(pivot, np.array([0, 0, np.pi / 2]), np.array([0, 0, 8]))], np.array([[1.0, 1]]), point
    )
    np.testing.assert_allclose(halfway[0], pivot + (20 / 2**0.5, 20 / 2**0.5, 4))
    any_pose = transforms.affine(Rotation.random(rng=0).as_matrix(), (3, -70, 9))
    np.testing.assert_allclose(
        blended([np.eye(4), any_pose], np.array([[0, 2.0]]), point), transforms.apply(any_pose, point)
    )


@pytest.mark.realdata
@pytest.mark.long
def test_a_30_degree_hip_rotation_is_recovered_on_the_real_pelvis():
    patient = pelvis.patient(0, "mixed", cell_mm=2.5)
    posture = register_posture(patient.ct, patient.echoes[1], patient.bones)
    for label in (pelvis.PELVIS_LABEL, *pelvis.FEMUR_LABELS):
        bone = patient.bones.data == label
        found = posture.ct_points_mm(patient.bones.grid.points_mm()[bone])
        assert np.percentile(np.linalg.norm(found - patient.true_ct_points_mm[bone], axis=1), 99) < 2


def test_the_command_follows_a_bent_joint_with_the_cts_own_labels(synct, tmp_path):
    files = limb.write(tmp_path, 0)
    labels = ["--bones", files["bones"], "--moving-bones", files["ct_bones"]]
    assert synct("register", files["ct"], "--to", files["mr2"], *labels, "--out", tmp_path / "posed.nii")[0] == 0
    scores = api.evaluate(ct=files["truth"], sct=tmp_path / "posed.nii", threshold=150)["comparison"]
    assert scores["dice"] > 0.95 and scores["surface_rms_mm"] < 0.6
    fused = read_scan(files["bones"]).volume
    ball = fused.with_data((phantoms.depth_in(fused.grid, (35,) * 3) > 0).astype(np.uint8))
    with pytest.raises(InputError, match="fits nothing in the CT"):
        api.register(
            files["ct"], to=files["mr2"], bones=phantoms.save(ball, tmp_path / "ball.nii"), out=tmp_path / "no.nii"
        )


@pytest.mark.long
def test_a_study_of_bones_trains_on_the_others_and_aims_at_the_lesion(tmp_path):
    rows = ["patient;echo 1;echo 2;CT;bones;lesion;type"]
    for seed, kind in enumerate(("Osteolytic", "blastic", "lytic")):
        files = limb.write(tmp_path / f"p{seed}", seed, blastic=kind == "blastic")
        rows.append(
            ";".join([f"p{seed}", *(str(files[role]) for role in ("mr", "mr2", "ct", "bones", "lesion")), kind])
        )
    (tmp_path / "cohort.csv").write_text("\n".join(rows))
    small = {"widths": [8, 16], "spacing_mm": [2, 2, 2], "learning_rate": 0.005, "patch": [16, 16, 16], "batch": 6}
    index = api.study(tmp_path / "cohort.csv", out=tmp_path / "out", steps=150, recipe_changes=small)
    assert not any(case["failure"] for case in index["cases"])
    table = pd.read_csv(tmp_path / "out" / "tables" / "images.csv")
    assert list(table["region"]) == ["bone", "lesion"] * 3 and list(table["lesion_type"][::2]) == [
        "lytic",
        "blastic",
        "lytic",
    ]
    assert (table["dice"][::2] > 0.75).all() and (table["threshold_hu"] == 150).all()
    assert "simulated data" in (tmp_path / "out" / "report.html").read_text()
    plan = tmp_path / "out" / index["cases"][0]["plans"]["leave-one-out"]
    summary = api.rays(plan, out=tmp_path / "rays")
    assert "sdr" not in summary["rct"]
    np.testing.assert_allclose(summary["provenance"]["aim_mm"], limb.lesion_mm(0), atol=1)
    assert api.rays(plan, tilt=(0, 0))["rct"]["clear_rays"] < summary["rct"]["clear_rays"] / 2
    with pytest.raises(InputError, match="are for heads"):
        api.placements(plan, transducer="bowl-64")
