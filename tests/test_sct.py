from dataclasses import replace

import nibabel as nib
import numpy as np
import pytest
import torch
from scipy import ndimage

from synct_gui.core.errors import InputError
from synct_gui.core.files import resource
from synct_gui.core.progress import SILENT, Progress
from synct_gui.core.sampling import resample_mask
from synct_gui.io.reading import read_scan
from synct_gui.io.scan import Scan
from synct_gui.planner.synthetic_ct import make_sct
from synct_gui.sct import cleanup
from synct_gui.sct.card import model_path, read_card
from synct_gui.sct.inference import sliding_window
from synct_gui.sct.intensities import HU_PER_UNIT, normalised
from synct_gui.sct.networks.resnet import PatchDiscriminator
from synct_gui.sct.recipes import RECIPES, SKULL_CGAN
from synct_gui.sct.training.losses import sobel
from synct_gui.sct.weights import load_network
from tests import phantoms
from tests.conftest import summary_in
from tests.plain_generator import PlainGenerator


def test_slabs_leave_no_seams():
    network = load_network(model_path("starter"), read_card(model_path("starter")).recipe)
    image = torch.from_numpy(phantoms.head_mr().data[None, 4:84, 36:68, 52:100] / 300 - 1)
    with torch.inference_mode():
        whole = network(torch.nn.functional.pad(image, (8,) * 6, value=-1)[None])[0, 0, 8:-8, 8:-8, 8:-8]
        slabs = network.predict(image, SILENT, slab_values=300_000)[0]
    assert whole.std() * HU_PER_UNIT > 300
    assert (slabs - whole).abs().max() * HU_PER_UNIT < 5  # the skips are held in half precision


@pytest.mark.long
def test_thick_slices_give_a_fine_repeatable_sct_whose_sdr_is_withheld(synct, tmp_path, afresh):
    mr = phantoms.save(phantoms.head_mr(phantoms.cube(cell_mm=(0.8, 0.8, 4))), tmp_path / "t1.nii", "LPS")
    for name in ("a.nii", "b.nii"):
        status, said = synct("synthesize", mr, "--out", tmp_path / name)
        assert status == 0 and "trained on simulated MR" in said
    assert (tmp_path / "a.nii").read_bytes() == (tmp_path / "b.nii").read_bytes()
    image = nib.load(tmp_path / "a.nii")
    assert image.header.get_zooms() == pytest.approx((0.8, 0.8, 1.0)) and nib.aff2axcodes(image.affine) == tuple("LPS")
    assert b"simulated MR" in image.header["descrip"].item()

    assert synct("rays", "--sct", tmp_path / "a.nii", "--target", *phantoms.CENTRE, "--out", tmp_path)[0] == 0
    found = summary_in(tmp_path)["sct"]
    assert found["sdr"] is None and "4.0 mm" in found["sdr_withheld"]
    assert found["intervals_calibrated"] and 0 <= found["sdr_interval"][0] < found["sdr_interval"][1] <= 1
    assert found["thickness_mm"] == pytest.approx(phantoms.THICKNESS_MM, abs=2) and found["uncertainty_hu_mm"] > 0


def test_false_bone_becomes_soft_tissue_never_air():
    ct = phantoms.head_ct()
    spoiled = ct.data.copy()
    spoiled[50:54, 50:54, 50:54] = 900
    cleaned = cleanup.without_false_bone(ct.with_data(spoiled)).data
    assert (cleaned[50:54, 50:54, 50:54] == 40).all()
    assert np.count_nonzero(cleaned != ct.data) == 64


def test_the_published_layout_loads_and_gives_plain_torchs_output(tmp_path):
    """With random weights: the published file is not available to the tests."""
    torch.manual_seed(0)
    plain, path = PlainGenerator().eval(), tmp_path / "best_net_G.pth"
    torch.save(plain.state_dict(), path)
    recipe = read_card(path).recipe
    ours, x = load_network(path, recipe), torch.rand(1, 1, 24, 20, 16) * 2 - 1
    assert (len(ours.state_dict()), sum(p.numel() for p in ours.parameters())) == (48, 34_111_489)
    assert (recipe.spacing_mm, recipe.patch, recipe.overlap) == ((0.45, 0.45, 0.65), (256, 256, 32), 0.75)
    with torch.inference_mode():
        torch.testing.assert_close(ours(x), plain(x), atol=1e-4, rtol=0)
        assert torch.equal(ours(x), ours(x))


def test_the_discriminator_is_the_papers():
    with torch.device("meta"):
        judge = PatchDiscriminator(1, 64)
        assert judge(*[torch.empty(1, 1, 256, 256, 32)] * 2).shape == (1, 1, 30, 30, 2)
    assert sum(p.numel() for p in judge.parameters()) == 11_051_969


def test_the_edge_loss_uses_scipys_sobel():
    image = np.random.default_rng(0).normal(size=(6, 7, 8))
    expected = [ndimage.sobel(image, axis, mode="nearest") for axis in range(3)]
    np.testing.assert_allclose(sobel(torch.from_numpy(image)[None, None])[0], expected, atol=1e-12)


def test_normalisations():
    mr = np.concatenate([np.zeros(1000), np.linspace(1, 101, 9000)]).astype(np.float32).reshape(1, 10, 10, 100)
    published = normalised(mr, SKULL_CGAN).ravel()
    assert (published[1000], published[0], published[-1]) == pytest.approx((-1, 0, 1), abs=0.01)
    assert np.mean(normalised(mr, RECIPES["bone-unet"]) == 1) == pytest.approx(0.05, abs=0.002)


def test_the_sliding_window_skips_air_and_says_how_long_it_will_take():
    x, occupied, calls, said = torch.rand(1, 40, 16, 6), np.zeros((40, 16, 6), bool), [], []
    occupied[:10] = True
    recipe = SKULL_CGAN.changed(patch=(16, 16, 8), adversarial_weight=0)
    mean, _ = sliding_window(
        lambda w: calls.append(1) or w, x, occupied, recipe, Progress(lambda _, text: said.append((len(calls), text)))
    )
    torch.testing.assert_close(mean[:24], x[0, :24])
    assert (mean[24:] == -1).all()
    assert said[0][0] == 2 and said[0][1].startswith("window 1 of 3, about")


def test_bad_models_and_inputs_are_refused(tmp_path):
    mr = Scan(phantoms.head_mr(), "t1")
    (tmp_path / "cut.safetensors").write_bytes(model_path().read_bytes()[:-999])
    with pytest.raises(InputError, match="damaged"):
        make_sct([mr], tmp_path / "cut.safetensors")
    with pytest.raises(InputError, match="takes 1 MR"):
        make_sct([mr, mr])
    for content, cause in (({"other": torch.zeros(1)}, "do not fit"), (PlainGenerator, "more than plain weights")):
        torch.save(content, tmp_path / "model.pth")
        with pytest.raises(InputError, match=cause):
            load_network(tmp_path / "model.pth", SKULL_CGAN)
    colin, mask = (read_scan(resource("samples", name)) for name in ("colin27.nii.gz", "colin27-brain-mask.nii.gz"))
    brain = resample_mask(mask.volume.with_data(mask.volume.data > 0), colin.volume.grid).data
    with pytest.raises(InputError, match="skull-stripped"):
        make_sct([replace(colin, volume=colin.volume.with_data(colin.volume.data * brain))])
