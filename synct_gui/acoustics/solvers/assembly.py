"""Put a domain on the native solver's grid.

Only the body is solved. The transducer's field in water is known exactly, and enters through a shell around the body;
outside that shell there is only scattered sound, which a border that follows the body's shape absorbs.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from synct_gui.acoustics.domain import Domain
from synct_gui.acoustics.media.medium import band_limited
from synct_gui.acoustics.solvers import assembly_kernels
from synct_gui.acoustics.solvers.cpu_stepper import CpuStepper
from synct_gui.acoustics.solvers.stencil import Coefficients, Scheme, Stepper, largest_eigenvalue, scheme_for
from synct_gui.acoustics.solvers.update_kernels import LANES, REACH
from synct_gui.acoustics.sources.radiation import Coupling
from synct_gui.core import morphology
from synct_gui.core.memory import aligned_zeros
from synct_gui.core.parallel import parallel_map, spans
from synct_gui.core.progress import Progress
from synct_gui.core.sampling import resample, resample_mask
from synct_gui.core.volume import Box, Grid, Volume
from synct_gui.transducers.elements import Elements

BORDER_WAVELENGTHS, BEYOND_BORDER = 3.0, 2.0
_BODY_SLACK_MM = 1.0
_FILTER_TAIL_CELLS = 2.0
_ROUGH_FROM_MM, _ROUGH_CELLS = 1.2, 0.9


@dataclass(frozen=True, eq=False)
class Assembly:
    """On the CPU. Nodes are flat indices."""

    grid: Grid
    wanted: Box
    """The domain's own grid within this one."""
    coefficients: Coefficients
    scale: Any
    """q / p."""
    regions: Any
    shell: np.ndarray
    """Its nodes, rising."""

    def points_mm(self, nodes: np.ndarray) -> np.ndarray:
        return self.grid.to_world(np.stack(np.unravel_index(nodes, self.grid.shape), axis=-1))

    def read(self, array: Any, nodes: np.ndarray) -> np.ndarray:
        return array.ravel()[nodes]

    def stepper(self, nodes: np.ndarray, strengths: np.ndarray) -> Stepper:
        return CpuStepper(self.coefficients, nodes, strengths)

    def coupling(self, elements: Elements, wavenumber_per_mm: complex) -> Coupling:
        """With the shell."""
        return Coupling(elements, wavenumber_per_mm, self.points_mm(self.shell))

    def across_shell(self, values: np.ndarray) -> np.ndarray:
        """The source on the shell for a field with these values there."""
        out = np.empty(len(self.shell), np.complex64)
        scratch = np.zeros(self.grid.shape, np.complex64)  # only the pages that the shell touches take memory
        scratch.ravel()[self.shell] = values
        weights = self.coefficients.scheme.weights
        parallel_map(
            lambda part: assembly_kernels.across_shell(scratch, self.regions, weights, self.shell[part], out[part]),
            spans(len(out)),
        )
        return out

    def pressure(self, levels: Iterable[tuple[np.complex64, Any]]) -> np.ndarray:
        """Complex, on the domain's grid, from one period's time levels with their weights."""
        pressure = np.zeros(self.grid.shape, np.complex64)

        def add(weight: np.complex64, level: np.ndarray, part: slice) -> None:
            out, values, scale, regions = (a[part].ravel() for a in (pressure, level, self.scale, self.regions))
            assembly_kernels.accumulate(out, values, weight, scale, regions)

        for weight, level in levels:
            parallel_map(partial(add, weight, level), spans(len(pressure), 32))
        return pressure[self.wanted]


def solver_grid(domain: Domain) -> tuple[Grid, Box]:
    """The domain's grid with its border, and where it lies within that."""
    pad = int(np.ceil(BORDER_WAVELENGTHS * domain.ppw)) + REACH
    nx, ny, nz = (n + 2 * pad for n in domain.grid.shape)
    # Odd numbers of cache lines in a row and in a plane keep the stencil's neighbours in different cache sets.
    shape = (nx, ny | 1, (-(-nz // LANES) | 1) * LANES)
    wanted = tuple(slice(pad, pad + n) for n in domain.grid.shape)
    return domain.grid.cropped(tuple(slice(-pad, n - pad) for n in shape)), wanted


def border_depth(domain: Domain, grid: Grid) -> np.ndarray:
    return resample(border_around(domain, grid), grid, outside=BEYOND_BORDER).data


def border_around(domain: Domain, grid: Grid) -> Volume:
    """How deep each point about `grid` lies in the border around the body: 0 where that starts, 1 where it ends."""
    start_mm = _BODY_SLACK_MM + _FILTER_TAIL_CELLS * domain.cell_mm
    thickness_mm = BORDER_WAVELENGTHS * domain.wavelength_mm
    reach_mm = start_mm + thickness_mm + 2
    body = domain.medium.body
    # The cost grows with the fourth power of the fineness, and a coarse grid has no use for the mask's own.
    rough_mm = _ROUGH_CELLS * grid.spacing_mm[0]
    around = body.grid.respaced(rough_mm) if rough_mm > max(_ROUGH_FROM_MM, body.grid.spacing_mm.min()) else body.grid
    margin = int(reach_mm / around.spacing_mm.min()) + 1
    around = around.padded(margin)
    padded = resample_mask(body, around.cropped(around.box_around(grid.corners_mm, margin + 1)))
    distance = morphology.distance_to(padded.data, around.spacing_mm, reach_mm)
    depth = (distance - np.float32(start_mm)) / np.float32(thickness_mm)
    return Volume(depth, padded.world_from_voxel)


def face_depths(domain: Domain, grid: Grid, wanted: Box) -> list[np.ndarray]:
    """Along each axis, how deep each node lies in the border beyond the box's faces."""
    cells = BORDER_WAVELENGTHS * domain.ppw
    return [
        np.maximum(0, np.maximum(side.start - np.arange(n), np.arange(n) - side.stop + 1)) / cells
        for side, n in zip(wanted, grid.shape, strict=True)
    ]


def step_constants(domain: Domain, scheme: Scheme) -> tuple[float, float, float, float]:
    return (
        domain.cell_mm**2,
        (2 * np.pi / scheme.ppw) ** 2,
        scheme.step_rad,
        largest_eigenvalue(np.array(scheme.weights)),
    )


def assemble(domain: Domain, progress: Progress) -> Assembly:
    grid, wanted = solver_grid(domain)
    scheme = scheme_for(domain.ppw)
    own, memory, scale, air = band_limited(domain.medium, grid, domain.frequency_hz, progress.part(0, 0.8))
    np.reciprocal(np.sqrt(scale, out=scale), out=scale)
    depth = border_depth(domain, grid)
    x, y, z = face_depths(domain, grid, wanted)
    spread, regions = aligned_zeros(grid.shape), np.empty(grid.shape, np.uint8)
    constants = step_constants(domain, scheme)
    parallel_map(
        lambda part: assembly_kernels.assemble(
            (own, memory, scale, air),
            depth,
            (x, y, z),
            scheme.weights,
            constants,
            spread,
            regions,
            part.start,
            part.stop,
        ),
        spans(len(own), 32),
        progress.part(0.8, 0.95),
    )
    on_shell = np.zeros(grid.shape, np.uint8)
    parallel_map(
        lambda part: assembly_kernels.mark_shell(regions, on_shell, part.start + REACH, part.stop + REACH),
        spans(len(own) - 2 * REACH, 32),
    )
    shell = np.flatnonzero(on_shell.view(bool))
    return Assembly(
        grid, wanted, Coefficients(scheme, own, spread, memory), scale, regions, shell[spread.ravel()[shell] != 0]
    )
