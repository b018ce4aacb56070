"""The sound beyond the far face of the solved box, carried on to the far bone by the hybrid angular spectrum.

Each step diffracts the field as soft tissue would, and then applies that plane's own delay and loss. There are no
echoes, so all that reaches bone enters it.
"""

import numpy as np
from scipy import fft

from synct_gui.acoustics.domain import points_filling
from synct_gui.acoustics.media.medium import AIR, COMPRESSIBILITY, DENSITY, LOSS
from synct_gui.acoustics.media.scan_medium import ScanMedium
from synct_gui.core import transforms
from synct_gui.core.progress import SILENT, Progress
from synct_gui.core.sampling import resample_mask
from synct_gui.core.volume import Grid, Volume
from synct_gui.tissue.mapping import WATER

_FEWEST_PPW = 2.4
_BORDER_CELLS, _PLANES_AT_ONCE = 16, 16


def _border(length: int) -> np.ndarray:
    """It absorbs what would wrap round."""
    from_edge = np.minimum(np.arange(length), np.arange(length)[::-1])
    return np.sin(np.pi / 2 * np.minimum(1, (from_edge + 1) / _BORDER_CELLS)).astype(np.float32)


def onward_field(medium: ScanMedium, face: Volume, frequency_hz: float, progress: Progress = SILENT) -> Volume | None:
    """The amplitude in the head beyond `face`: one plane of complex pressure, which the sound leaves along −z."""
    bulk = medium.bulk
    stride = max(1, int(bulk.wavelength_mm(frequency_hz) / face.grid.spacing_mm[0] / _FEWEST_PPW))
    plane = face.data[::stride, ::stride, 0]
    lattice = Grid((*plane.shape, 1), face.world_from_voxel @ transforms.affine(stride))
    voxels = lattice.to_voxel(points_filling(medium.body))
    if not len(beyond := voxels[voxels[:, 2] < -1]):
        return None
    low = np.minimum(np.floor(beyond.min(axis=0)), 0).astype(int) - (_BORDER_CELLS, _BORDER_CELLS, 2)
    high = np.maximum(np.ceil(beyond.max(axis=0))[:2], plane.shape).astype(int) + _BORDER_CELLS
    nx, ny = (fft.next_fast_len(int(n)) for n in high - low[:2])
    grid = lattice.cropped((slice(low[0], low[0] + nx), slice(low[1], low[1] + ny), slice(low[2], 0)))

    cell_mm, k_bulk = float(grid.spacing_mm[0]), bulk.wavenumber_per_mm(frequency_hz).real
    across = np.add.outer(*((2 * np.pi * fft.fftfreq(n, cell_mm)) ** 2 for n in (nx, ny)))
    diffraction = np.exp(-cell_mm * np.sqrt(across - k_bulk**2 + 0j)).astype(np.complex64)
    border = np.outer(_border(nx), _border(ny))
    field = np.zeros((nx, ny), np.complex64)
    field[-low[0] : plane.shape[0] - low[0], -low[1] : plane.shape[1] - low[1]] = plane
    amplitude = np.empty(grid.shape, np.float32)
    bulk_admittance = np.float32(k_bulk * WATER.density_kg_m3 / bulk.density_kg_m3)
    for end in range(grid.shape[2], 0, -_PLANES_AT_ONCE):
        progress.report(1 - end / grid.shape[2])
        planes = slice(max(0, end - _PLANES_AT_ONCE), end)
        slab = grid.cropped((slice(0, nx), slice(0, ny), planes))
        sampled = np.moveaxis(np.broadcast_to(medium.sample(slab, frequency_hz), (4, *slab.shape)), 3, 0)
        for index in reversed(range(len(sampled))):
            here = np.ascontiguousarray(sampled[index])
            k = np.sqrt(here[DENSITY] * here[COMPRESSIBILITY])
            delay = (np.float32(k_bulk) - k) * np.float32(cell_mm)
            kept = np.exp(-np.float32(cell_mm / 4) * here[DENSITY] * here[LOSS] / k) * (1 - here[AIR])
            field = fft.ifft2(fft.fft2(field) * diffraction) * (kept * border)
            # The same power in a stiffer tissue is a higher pressure.
            amplitude[..., planes.start + index] = np.abs(field) * np.sqrt(bulk_admittance * here[DENSITY] / k)
            field *= kept * (np.cos(delay) + 1j * np.sin(delay))
    return Volume(amplitude * resample_mask(medium.solved, grid).data, grid.world_from_voxel)
