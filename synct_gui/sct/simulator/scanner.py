"""What an MR scanner does to a signal: shading, blur, noise, thick slices and the vendor's filters."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from synct_gui.sct.simulator.lattice import Lattice, between, blurred, filtered


@dataclass(frozen=True)
class Scanner:
    shading: float = between(0.0, 0.2, 0.04)
    blur_mm: float = between(0.0, 0.75, 0.35)
    sharpening: float = between(-1.5, 1.0, 0.0)
    """None when negative."""
    noise: float = between(0.005, 0.07, 0.02, log=True)
    black_level: float = between(-0.2, 0.1, 0.0)
    white_level: float = between(1.3, 5.0, 4.0)
    gamma: float = between(0.8, 1.25, 1.0, log=True)


def thick_slices(image: Tensor, spacing_mm: float, axis: int, lattice: Lattice) -> Tensor:
    """Averaged over slices, perhaps with gaps between them, then brought back to 1 mm as inference does it."""
    length = image.shape[axis]
    centres = (np.arange(math.ceil(length / spacing_mm) + 2) - lattice.random.random()) * spacing_mm
    half_width = spacing_mm / 2 * lattice.random.uniform(0.6, 1.1)
    profile = 1 / (1 + np.exp(np.minimum(50, (np.abs(centres[:, None] - np.arange(length)) - half_width) / 0.35)))
    position = (np.arange(length) - centres[0]) / spacing_mm
    cubic = np.stack(
        [ndimage.map_coordinates(unit, [position], mode="nearest") for unit in np.eye(len(centres))], axis=1
    )
    return filtered(image, torch.from_numpy(cubic @ (profile / profile.sum(axis=1, keepdims=True))).float(), axis)


def acquired(signal: Tensor, scanner: Scanner, lattice: Lattice) -> Tensor:
    image = blurred(signal * torch.exp(scanner.shading * lattice.noise(70)), scanner.blur_mm)
    if scanner.sharpening > 0:
        image = image + scanner.sharpening * (image - blurred(image, 1.0))
    image = torch.hypot(image + scanner.noise * lattice.white(), scanner.noise * lattice.white())
    return (image - max(0.0, scanner.black_level)).clamp(0, scanner.white_level) ** scanner.gamma
