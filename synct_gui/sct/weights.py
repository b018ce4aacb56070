"""Build a recipe's network, and load and save its weights."""

import pickle
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from synct_gui.core.errors import InputError
from synct_gui.core.files import atomic_path
from synct_gui.sct.card import METADATA_KEY, ModelCard, is_torch_checkpoint
from synct_gui.sct.recipes import Recipe
from synct_gui.sct.resnet import ResNetGenerator
from synct_gui.sct.unet import UNet


def build_network(recipe: Recipe) -> nn.Module:
    network = (UNet if recipe.network == "unet" else ResNetGenerator)(recipe.channels, recipe.widths)
    return network.to(memory_format=torch.channels_last_3d)  # type: ignore[call-overload]


def load_network(path: Path, recipe: Recipe) -> nn.Module:
    try:
        weights = (
            torch.load(path, map_location="cpu", weights_only=True) if is_torch_checkpoint(path) else load_file(path)
        )
    except (RuntimeError, EOFError, OSError, KeyError, IndexError, ValueError, pickle.UnpicklingError, SafetensorError):
        raise InputError(f"{path}: damaged, or holds more than plain weights.") from None
    network = build_network(recipe)
    try:
        network.load_state_dict(weights)
    except (RuntimeError, TypeError, AttributeError):
        raise InputError(f"{path}: its weights do not fit the {recipe.name} network.") from None
    if not all(parameter.isfinite().all() for parameter in network.parameters()):
        raise InputError(f"{path}: damaged; some of its weights are not numbers.")
    return network.eval()


def save_model(weights: Mapping[str, Tensor], card: ModelCard, path: Path) -> None:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in weights.items()}
    with atomic_path(path) as partial:
        partial.write_bytes(save(tensors, {METADATA_KEY: card.model_dump_json()}))
