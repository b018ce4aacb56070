"""Run a model on prepared voxels. This is the part that needs torch, and it runs in a child process."""

from pathlib import Path
from time import perf_counter

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from synct_gui.core.parallel import thread_count
from synct_gui.core.progress import Progress, describe_duration
from synct_gui.sct.recipes import Recipe
from synct_gui.sct.unet import UNet
from synct_gui.sct.weights import load_network
from synct_gui.sct.windows import window_boxes

_TIMING_SIDE = 96


@torch.inference_mode()
def predict(
    model: Path, recipe: Recipe, image: np.ndarray, occupied: np.ndarray, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """The prediction and its spread, for an image of shape (channels, x, y, z)."""
    torch.set_num_threads(thread_count())
    torch.backends.cudnn.deterministic, torch.backends.cudnn.allow_tf32 = True, False
    device = "cuda" if torch.cuda.is_available() else "cpu"
    network, x = load_network(model, recipe).to(device), torch.from_numpy(image).to(device)
    mean, spread = (
        mirrored_passes(network, x, progress)
        if isinstance(network, UNet)
        else sliding_window(network, x, occupied, recipe, progress)
    )
    return mean.contiguous().cpu().numpy(), spread.contiguous().cpu().numpy()


def mirrored_passes(network: UNet, x: Tensor, progress: Progress) -> tuple[Tensor, Tensor]:
    """A head mirrored is still a head, so where the two answers differ the network is guessing."""
    straight = network.predict(x, progress.part(0, 0.5))
    mirrored = network.predict(x.flip(1), progress.part(0.5, 1)).flip(0)
    return (straight + mirrored) / 2, (straight - mirrored).abs() / 2**0.5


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
