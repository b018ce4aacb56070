"""Run a model on prepared voxels. This is the part that needs torch, and it runs in a child process."""

from contextlib import suppress
from pathlib import Path
from time import perf_counter

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from synct_gui.core.errors import InputError
from synct_gui.core.hounsfield import AIR_HU
from synct_gui.core.parallel import thread_count
from synct_gui.core.progress import Progress, describe_duration
from synct_gui.core.volume import Volume
from synct_gui.sct.card import ModelCard
from synct_gui.sct.intensities import HU_PER_UNIT, from_hu, to_hu
from synct_gui.sct.networks.unet import AIR_MARGIN, FoldedUNet, UNet
from synct_gui.sct.recipes import Recipe
from synct_gui.sct.vault import with_vault_read_again
from synct_gui.sct.weights import load_network
from synct_gui.sct.windows import window_boxes

_TIMING_SIDE, _CONTINUED_VOXELS = 96, 6
_LIKELY_BONE = 0.45


def _device() -> str:
    torch.set_num_threads(thread_count())
    torch.backends.cudnn.deterministic, torch.backends.cudnn.allow_tf32 = True, False
    return "cuda" if torch.cuda.is_available() else "cpu"


@torch.inference_mode()
def predict(
    model: Path, recipe: Recipe, image: np.ndarray, occupied: np.ndarray, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """The prediction and its spread, for an image of shape (channels, x, y, z)."""
    device = _device()
    # A limb goes on beyond the scan. Air there would draw false bone in the end slices.
    margin = _CONTINUED_VOXELS * (recipe.network == "folded-unet" and recipe.anatomy != "head")
    image = np.pad(image, [(0, 0), *[(margin, margin)] * 3], "edge") if margin else image
    network, x = load_network(model, recipe).to(device), torch.from_numpy(image).to(device)
    mean, spread = (
        mirrored_passes(network, x, recipe, progress)
        if isinstance(network, UNet)
        else sliding_window(network, x, occupied, recipe, progress)
    )
    box = tuple(slice(margin, n - margin) for n in mean.shape)
    return mean[box].contiguous().cpu().numpy(), spread[box].contiguous().cpu().numpy()


@torch.inference_mode()
def predict_hu(
    model: Path, card: ModelCard, image: np.ndarray, body: Volume, slice_step_mm: np.ndarray, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """Through both stages, if the model has two. The spread is in HU too."""
    mean, spread = predict(model, card.recipe, image, body.data, progress.part(0, 0.6 if card.vault else 1))
    hu, spread = to_hu(mean), HU_PER_UNIT * spread
    if not card.vault:
        return hu, spread
    device = _device()
    network = load_network(model, card.vault).to(device)

    def read(sheet: np.ndarray) -> np.ndarray:
        progress.check()
        return network(torch.from_numpy(sheet)[None].to(device))[0, 0].contiguous().cpu().numpy()

    with suppress(InputError):  # no cavity, which is reported where the skull is used
        both = with_vault_read_again(body.with_data(hu), body.with_data(image[0]), slice_step_mm, card.vault, read).data
        hu, spread = both, np.hypot(spread, both - hu)
    return hu, spread


def mirrored_passes(network: UNet, x: Tensor, recipe: Recipe, progress: Progress) -> tuple[Tensor, Tensor]:
    """A head mirrored is still a head, so where the two answers differ the network is guessing."""
    # The folded network learnt from patches, and a head comes with air around it.
    margin = 0 if isinstance(network, FoldedUNet) and recipe.anatomy == "head" else AIR_MARGIN
    straight = network.predict(x, progress.part(0, 0.5), margin)
    mirrored = network.predict(x.flip(1), progress.part(0.5, 1), margin).flip(1)
    mean, spread = (straight + mirrored) / 2, (straight[0] - mirrored[0]).abs() / 2**0.5
    if len(mean) == 1:
        return mean[0], spread
    air, bone = mean[2:].sigmoid_()
    return _with_classes(mean[0], air, bone, recipe.bone_from_hu), torch.hypot(spread, mean[1].exp())


def _with_classes(value: Tensor, air: Tensor, bone: Tensor, bone_hu: float) -> Tensor:
    """Where air or bone is the likeliest tissue, the value is at least past that tissue's threshold."""
    value = torch.maximum(value, torch.where(bone > 0.15, from_hu(bone_hu * (bone / _LIKELY_BONE).clamp(max=1.5)), -1))
    return torch.lerp(value, torch.tensor(from_hu(AIR_HU), device=value.device), ((air - 0.3) / 0.4).clamp(0, 1))


def sliding_window(
    network: nn.Module, x: Tensor, occupied: np.ndarray, recipe: Recipe, progress: Progress
) -> tuple[Tensor, Tensor]:
    """Equal weights, as in the paper. The spread is between the windows that share a voxel, and costs no extra pass."""
    shape = occupied.shape
    lacking = [max(0, side - n) for side, n in zip(recipe.patch, shape, strict=True)]
    x = functional.pad(x, [n for extra in reversed(lacking) for n in (0, extra)], value=-1.0)
    occupied = np.pad(occupied, [(0, extra) for extra in lacking])
    boxes = window_boxes(occupied, recipe)
    total, squares, count = (torch.zeros_like(x[0]) for _ in range(3))

    def run(window: Tensor) -> tuple[Tensor, float]:
        start = perf_counter()
        y = network(window[None].contiguous(memory_format=torch.channels_last_3d))[0, 0]
        y.sum().item()  # a GPU has not finished until it is asked
        return y, (perf_counter() - start) / y.numel()

    small = x[(slice(None), *(slice(min(side, _TIMING_SIDE)) for side in recipe.patch))]
    seconds_per_voxel = min(run(small)[1] for _ in range(2))
    for done, box in enumerate(boxes):
        left = describe_duration((len(boxes) - done) * np.prod(recipe.patch) * seconds_per_voxel)
        progress.report(done / len(boxes), f"window {done + 1} of {len(boxes)}, about {left} left")
        y, seconds_per_voxel = run(x[(slice(None), *box)])
        total[box] += y
        squares[box] += y * y
        count[box] += 1
    total, squares, count = (values[tuple(map(slice, shape))] for values in (total, squares, count))
    mean = total / count
    return mean.nan_to_num(-1.0), (squares / count - mean**2).clamp(min=0).sqrt().nan_to_num(0.0)
