"""A U-Net, and a pass over a whole head that needs little memory and leaves no seams."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

from synct_gui.core.progress import Progress

_BLOCK_REACH = 2
_SLAB_VALUES = 12_000_000
AIR_MARGIN = 8


def _block(inputs: int, outputs: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for channels in (inputs, outputs):
        layers += [nn.Conv3d(channels, outputs, 3, padding=1, bias=False), nn.BatchNorm3d(outputs), nn.ReLU(True)]
    return nn.Sequential(*layers)


class UNet(nn.Module):
    def __init__(self, channels: int, widths: Sequence[int], outputs: int = 1) -> None:
        super().__init__()
        self.widths = widths
        self.down = nn.ModuleList(_block(a, b) for a, b in pairwise((channels, *widths)))
        self.up = nn.ModuleList(nn.ConvTranspose3d(b, a, 2, 2) for a, b in pairwise(widths))
        self.merge = nn.ModuleList(_block(width, width) for width in widths[:-1])
        self.head = nn.Conv3d(widths[0], outputs, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = [self.down[0](x)]
        for level in range(1, len(self.down)):
            skips.append(self.down[level](functional.max_pool3d(skips[-1], 2)))
        x = skips.pop()
        for level in reversed(range(len(self.merge))):
            x = self.merge[level](self.up[level](x) + skips.pop())
        return self._finish(x)

    def _finish(self, features: Tensor) -> Tensor:
        return torch.tanh(self.head(features).float())

    def predict(
        self, image: Tensor, progress: Progress, margin: int = AIR_MARGIN, slab_values: int = _SLAB_VALUES
    ) -> Tensor:
        """`forward` on one image (channels, x, y, z) with a margin of air. The result is (outputs, x, y, z).

        Each block runs slab by slab with its own two-voxel halo. Tiling the whole network would need a halo of 100.
        """
        multiple = 2 ** len(self.merge)
        padding = [side for n in image.shape[:0:-1] for side in (margin, margin + -(n + 2 * margin) % multiple)]
        x = functional.pad(image, padding, value=-1.0)[None]
        work = [width**2 / 8**level for level, width in enumerate(self.widths)]
        shares = [*work, *work[-2::-1]]
        ends = pairwise(sum(shares[:stage]) / sum(shares) for stage in range(len(shares) + 1))
        stages = (progress.part(*span) for span in ends)

        skips: list[Tensor] = []
        for level, block in enumerate(self.down):
            above = skips[-1] if skips else x

            def pooled(a: int, b: int, above: Tensor = above, level: int = level) -> Tensor:
                return functional.max_pool3d(above[:, :, 2 * a : 2 * b], 2).float() if level else above[:, :, a:b]

            shape, voxels = [n >> level for n in x.shape[2:]], slab_values // self.widths[level]
            skips.append(_by_slabs(pooled, block, Tensor.half, shape, voxels, next(stages)))  # most of the memory

        x = skips.pop()
        for level in reversed(range(len(self.merge))):
            skip, voxels = skips.pop(), slab_values // self.widths[level]

            def joined(a: int, b: int, below: Tensor = x, skip: Tensor = skip, level: int = level) -> Tensor:
                return self.up[level](below[:, :, a // 2 : b // 2].float()).add_(skip[:, :, a:b])

            finish = Tensor.float if level else self._finish
            x = _by_slabs(joined, self.merge[level], finish, skip.shape[2:], voxels, next(stages))
        a, b, c = (slice(margin, margin + n) for n in image.shape[1:])
        return x[0, :, a, b, c]


class FoldedUNet(UNet):
    """Takes each 2 x 2 x 2 block of voxels as eight channels, which loses nothing and halves the work.

    Its outputs are the CT, the logarithm of that value's expected error, and the log odds of air and of bone.
    """

    def __init__(self, channels: int, widths: Sequence[int]) -> None:
        super().__init__(8 * channels, widths, outputs=8 * 4)
        nn.init.zeros_(self.head.weight)

    def forward(self, x: Tensor) -> Tensor:
        return _unfolded(super().forward(_folded(x)))

    def _finish(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):  # bfloat16 would round to 8 HU
            return self.head(features.float())

    def predict(
        self, image: Tensor, progress: Progress, margin: int = AIR_MARGIN, slab_values: int = _SLAB_VALUES
    ) -> Tensor:
        even = functional.pad(image, [side for n in image.shape[:0:-1] for side in (0, n % 2)], value=-1.0)
        found = _unfolded(super().predict(_folded(even[None])[0], progress, margin, slab_values)[None])[0]
        _, x, y, z = image.shape
        return found[:, :x, :y, :z]


def _folded(x: Tensor) -> Tensor:
    batch, channels, *sides = x.shape
    blocks = x.reshape(batch, channels, *(n for side in sides for n in (side // 2, 2)))
    return blocks.permute(0, 2, 4, 6, 1, 3, 5, 7).flatten(4).movedim(-1, 1)


def _unfolded(x: Tensor) -> Tensor:
    blocks = x.unflatten(1, (-1, 2, 2, 2)).permute(0, 1, 5, 2, 6, 3, 7, 4)
    return blocks.reshape(*blocks.shape[:2], *(2 * side for side in x.shape[2:]))


def _by_slabs(
    planes: Callable[[int, int], Tensor],
    block: nn.Module,
    finish: Callable[[Tensor], Tensor],
    shape: Sequence[int],
    voxels: int,
    progress: Progress,
) -> Tensor:
    """`finish(block(x))`, where `planes(first, end)` gives a slab of x. Each convolution uses up one plane of halo."""
    layers: list[Any] = list(block.children())
    convolutions = [fuse_conv_bn_eval(conv, norm) for conv, norm, _ in (layers[:3], layers[3:])]
    length = shape[0]
    thickness = max(2, voxels // (shape[1] * shape[2]) // 2 * 2)
    whole = None
    for start in range(0, length, thickness):
        progress.report(start / length)
        stop = min(length, start + thickness)
        first, end = max(0, start - _BLOCK_REACH), min(length, stop + _BLOCK_REACH)
        slab, at_a_face = planes(first, end), first == 0 or end == length
        for conv in convolutions:
            slab = functional.conv3d(slab, conv.weight, conv.bias, padding=(int(at_a_face), 1, 1)).relu_()
        slab = finish(slab[:, :, start - first : stop - first] if at_a_face else slab)
        if whole is None:
            size = (*slab.shape[:2], *shape)
            whole = torch.empty(size, dtype=slab.dtype, device=slab.device, memory_format=torch.channels_last_3d)
        whole[:, :, start:stop] = slab
    assert whole is not None
    return whole
