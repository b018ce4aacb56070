"""Simulated pairs of T1 and CT: whole heads, and patches for training."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from synct_gui.core.hounsfield import AIR_HU, HU_RANGE
from synct_gui.core.progress import Progress
from synct_gui.core.volume import Grid, Volume
from synct_gui.sct.simulator.brains import Brain, colin_brain
from synct_gui.sct.simulator.contrast import Contrast, SpinEcho, combined, water_and_fat, with_real_scalp
from synct_gui.sct.simulator.lattice import Lattice
from synct_gui.sct.simulator.scanner import Scanner, Slices, acquired
from synct_gui.sct.simulator.templates import DrawnTemplate, ScannedTemplate, Template, drawn_head
from synct_gui.sct.simulator.tissues import Subject, Tissues, drawn_tissues, scanned_tissues

_THICK_SLICE_SHARE = 0.45
_SPIN_ECHO_SHARE_OF_THICK, _SPIN_ECHO_SHARE_OF_THIN = 0.75, 0.1
_FAT_SUPPRESSED_SHARE = 0.08
_MASKED_SHARE = 0.2
_CUT_OFF_SHARE = 0.15
_VAULT_HEAD_SINUS_SHARES = (0.15, 0.4, 0.45)
_SHRINK_TO_FIT = 1.08
_WHITE_MATTER_VALUE = 400


@dataclass(frozen=True)
class Session:
    """Who is scanned, and how."""

    subject: Subject = Subject()  # noqa: RUF009
    contrast: Contrast = Contrast()  # noqa: RUF009
    scanner: Scanner = Scanner()  # noqa: RUF009
    slices: Slices | None = None
    masked: bool = False
    """Whether the background is set to zero."""


@dataclass(frozen=True, eq=False)
class Pair:
    t1: Tensor
    """White matter is near 1."""
    hu: Tensor
    tissues: Tissues
    slices: Slices | None


def random_slices(random: np.random.Generator, least_usual_most_mm: tuple[float, float, float]) -> Slices:
    """Most thick slices are axial."""
    return Slices(random.triangular(*least_usual_most_mm), int(random.choice(3, p=(0.12, 0.08, 0.8))))


def random_session(lattice: Lattice) -> Session:
    random, thick = lattice.random, lattice.chance(_THICK_SLICE_SHARE)
    spin_echo = lattice.chance(_SPIN_ECHO_SHARE_OF_THICK if thick else _SPIN_ECHO_SHARE_OF_THIN)
    contrast = lattice.draw(SpinEcho if spin_echo else Contrast)
    if lattice.chance(_FAT_SUPPRESSED_SHARE):
        contrast = replace(contrast, fat=contrast.fat / 4)
    slices = random_slices(random, (1.3, 5.0, 6.5)) if thick else None
    return Session(lattice.draw(Subject), contrast, lattice.draw(Scanner), slices, lattice.chance(_MASKED_SHARE))


def _tissues(template: Template, subject: Subject, points: Tensor, lattice: Lattice) -> Tissues:
    if isinstance(template, ScannedTemplate):
        return scanned_tissues(template, subject, points, lattice)
    assert isinstance(template, DrawnTemplate)
    return drawn_tissues(template, subject, points, lattice)


def _pair(template: Template, brain: Brain, points: Tensor, lattice: Lattice, session: Session) -> Pair:
    tissues, contrast = _tissues(template, session.subject, points, lattice), session.contrast
    in_plane = [axis for axis in range(3) if not session.slices or axis != session.slices.axis]
    water, fat = water_and_fat(brain, tissues, session.subject, contrast, lattice, int(lattice.random.choice(in_plane)))
    signal, hu = combined(water, fat, contrast.fat_phase_rad), tissues.hu
    grafted = isinstance(template, DrawnTemplate) and template.real_scalp is not None
    if isinstance(template, DrawnTemplate) and grafted:
        signal, hu = with_real_scalp(template, tissues, contrast, signal, lattice)
    t1 = acquired(signal, session.scanner, lattice, session.slices)
    if session.masked and not grafted:
        t1 = t1 * (tissues.under_skin_mm > -lattice.random.uniform(0, 5))
    return Pair(t1, hu.clamp(*HU_RANGE), tissues, session.slices)


def warped_points(lattice: Lattice, centre: np.ndarray, turn_rad: float, size_spread: float, bend_mm: float) -> Tensor:
    """The lattice's voxels in the template: turned, perhaps mirrored, scaled and bent."""
    random = lattice.random
    scale = random.uniform(1 - size_spread, 1 + size_spread, 3) * (random.choice((-1, 1)), 1, 1)
    matrix = torch.from_numpy(Rotation.from_rotvec(random.normal(0, turn_rad, 3)).as_matrix() * scale).float()
    points = torch.einsum("ij,jxyz->ixyz", matrix, lattice.offsets) + torch.from_numpy(centre).float().view(3, 1, 1, 1)
    return (
        points
        + random.uniform(0, bend_mm) * lattice.vector_noise(45)
        + random.uniform(0, bend_mm / 6) * lattice.vector_noise(14)
    )


def random_patch(
    template: Template, brain: Brain, shape: Sequence[int], seed: Sequence[int], *, vault_only: bool = False
) -> Pair:
    """With `vault_only`, the middle of the patch lies on the vault's inner wall."""
    lattice = Lattice(shape, seed)
    random = lattice.random
    centres = template.vault_voxels
    if isinstance(template, ScannedTemplate) and not vault_only:
        centres = (centres, template.head_voxels, template.sinus_voxels)[random.choice(3, p=_VAULT_HEAD_SINUS_SHARES)]
    centre = centres[random.integers(len(centres))] + random.normal(0, 0.5 if vault_only else min(shape) / 9, 3)
    pair = _pair(template, brain, warped_points(lattice, centre, 0.16, 0.12, 2.2), lattice, random_session(lattice))
    if not lattice.chance(_CUT_OFF_SHARE):  # by the edge of the scan, or by defacing
        return pair
    normal = random.choice(((0, 0, 1), (0, 0, 1), (0, 0, -1), (0, -1, 0), (1, 0, 0))) + random.normal(0, 0.15, 3)
    height = torch.einsum("i,ixyz->xyz", torch.from_numpy(normal / np.linalg.norm(normal)).float(), lattice.offsets)
    seen = height > -random.uniform(0.1, 0.45) * min(shape)
    return replace(pair, t1=pair.t1 * seen, hu=torch.where(seen, pair.hu, AIR_HU))


def _volumes(mr: Sequence[Tensor], hu: Tensor, grid: Grid) -> list[Volume]:
    images = (*(_WHITE_MATTER_VALUE * image for image in mr), hu)
    return [Volume(values.round().numpy(), grid.world_from_voxel) for values in images]


def _middle(lattice: Lattice) -> Tensor:
    return (torch.tensor(lattice.shape).view(3, 1, 1, 1) - 1) / 2


def whole_head(template: Template, brain: Brain, session: Session, seed: int = 0) -> list[Volume]:
    """The T1 and CT of the template where it lies. Its voxels are read between, as a patch's are."""
    lattice = Lattice(template.grid.shape, seed)
    pair = _pair(template, brain, lattice.offsets + _middle(lattice) + 0.2, lattice, session)
    return _volumes([pair.t1], pair.hu, template.grid)


def sample_head(progress: Progress) -> list[Volume]:
    """The T1 and CT of the typical subject, in MNI space."""
    template = drawn_head()
    progress.report(0.5)
    return whole_head(template, colin_brain(), Session())


def random_head(
    template: DrawnTemplate, brain: Brain, seed: int, slice_mm: float = 1.0, two_echoes: bool = False
) -> list[Volume]:
    """The MR and then the CT of a random subject on a random scanner, near MNI space.

    Of two echoes, the first has fat and water opposed and the second has them in phase.
    """
    lattice = Lattice(template.grid.shape, seed)
    points = _middle(lattice) + _SHRINK_TO_FIT * warped_points(lattice, np.zeros(3), 0.05, 0.04, 1.5)
    subject, contrast, scanner = lattice.draw(Subject), lattice.draw(Contrast), lattice.draw(Scanner)
    tissues = drawn_tissues(template, subject, points, lattice)
    water, fat = water_and_fat(brain, tissues, subject, contrast, lattice)
    echoes = torch.stack([(water - fat).abs(), water + fat] if two_echoes else [water + fat])
    images = acquired(echoes, scanner, lattice, Slices(slice_mm, -1) if slice_mm > 1 else None)
    return _volumes(list(images), tissues.hu.clamp(*HU_RANGE), template.grid)
