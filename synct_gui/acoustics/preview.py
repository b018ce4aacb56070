"""An estimate of the focus from rays, fast enough to follow the mouse. It has no diffraction and no echoes."""

from dataclasses import dataclass

import numpy as np

from synct_gui.acoustics import preview_kernels
from synct_gui.acoustics.media.head_medium import HeadMedium
from synct_gui.acoustics.problem import Problem
from synct_gui.acoustics.sources import drive as drives
from synct_gui.core import transforms
from synct_gui.core.parallel import parallel_map, spans
from synct_gui.core.volume import Grid, Volume
from synct_gui.options.choices import Correction

_LEAD_MM = 2.0
_DEPTH_MM = 18.0
_SAMPLES_PER_WAVELENGTH = 8
_SIDE = 17


@dataclass(frozen=True, eq=False)
class Preview:
    amplitude_pa: Volume
    """A small block around the aim."""

    @property
    def target_pressure_pa(self) -> float:
        return float(self.amplitude_pa.data[(_SIDE // 2,) * 3])

    @property
    def peak_pressure_pa(self) -> float:
        return float(self.amplitude_pa.data.max())


def preview_focus(
    problem: Problem,
    outer_mm: np.ndarray,
    normal: np.ndarray,
    advances_s: np.ndarray,
    correction: Correction,
    pressure_pa: float,
) -> Preview:
    """`outer_mm` and `normal` are where each ray meets the skull and the way into it; NaN where it meets none."""
    medium, placement = problem.medium, problem.placement
    assert isinstance(medium, HeadMedium)
    rays, aim, k = placement.rays, placement.pose.aim_mm, problem.wavenumber_per_mm.real
    hit = np.isfinite(outer_mm[:, 0])
    outer, inward = outer_mm[hit], normal[hit]
    cosine = np.sum(transforms.unit(rays.end_mm - rays.origin_mm)[hit] * inward, axis=1).clip(0.2, 1)
    step_mm = problem.wavelength_mm / _SAMPLES_PER_WAVELENGTH
    head, count = medium.kernel_arguments(np.eye(4), problem.frequency_hz), int(_DEPTH_MM / step_mm)
    starts, steps, across = outer - _LEAD_MM * inward, step_mm * inward, k * np.sqrt(1 - cosine**2)
    through = np.empty(len(outer), complex)
    parallel_map(
        lambda part: preview_kernels.plate_transmissions(
            head, starts[part], steps[part], count, across[part], k, through[part]
        ),
        spans(len(through)),
    )
    in_brain_mm = np.maximum(0, np.linalg.norm(outer - aim, axis=1) - (_DEPTH_MM - _LEAD_MM) / cosine)
    gain = np.ones(len(rays), complex)
    gain[hit] = through * np.exp(-1j * (medium.mapping.brain.wavenumber_per_mm(problem.frequency_hz) - k) * in_brain_mm)
    gain *= (placement.elements.area_mm2 / np.bincount(rays.element))[rays.element] * k / (2 * np.pi)

    drive = (
        drives.ray_corrected(placement, advances_s) if correction is Correction.RAY else drives.uncorrected(placement)
    )
    if correction is Correction.TIME_REVERSAL:
        at_aim = gain * np.exp(-1j * k * np.linalg.norm(rays.origin_mm - aim, axis=1))
        drive = drives.time_reversed(
            placement, placement.element_means(at_aim.real) + 1j * placement.element_means(at_aim.imag)
        )
    strengths = pressure_pa * gain * drive[rays.element]

    cell_mm = np.maximum(problem.focal_size_mm * (2.6, 2.6, 1.6), 3 * problem.wavelength_mm) / _SIDE
    cell_mm[2] = min(cell_mm[2], placement.transducer.focal_length_mm / _SIDE)
    grid = Grid((_SIDE,) * 3, problem.world_from_beam @ transforms.affine(cell_mm, -cell_mm * (_SIDE // 2)))
    amplitude = np.empty(grid.size, np.float32)
    preview_kernels.point_source_sum(
        np.ascontiguousarray((rays.origin_mm - aim).T, np.float32),
        np.array([strengths.real, strengths.imag], np.float32),
        (grid.points_mm().reshape(-1, 3) - aim).astype(np.float32),
        np.float32(k),
        amplitude,
    )
    return Preview(Volume(amplitude.reshape(grid.shape), grid.world_from_voxel))
