"""The tissues of one simulated head, and its CT."""

from dataclasses import dataclass

import torch
from torch import Tensor

from synct_gui.core.hounsfield import AIR_HU, SOFT_TISSUE_HU
from synct_gui.sct.simulator.face import smooth_cut, smooth_union
from synct_gui.sct.simulator.lattice import Lattice, between, edge, read
from synct_gui.sct.simulator.templates import Template

_FAT_HU = -95.0


@dataclass(frozen=True)
class Subject:
    """Lengths are in mm. The defaults are the sample head's."""

    skull_mm: float = between(4.5, 9.5, 7.0)
    temple_thinning: float = between(0.0, 0.55, 0.35)
    thickness_spread: float = between(0.08, 0.25, 0.11)
    outer_table_mm: float = between(1.4, 2.5, 1.9)
    inner_table_mm: float = between(1.1, 2.2, 1.6)
    table_hu: float = between(1450, 2000, 1780)
    diploe_share: float = between(0.12, 0.75, 0.56)
    """Of the tables' HU; the main cause of SDR."""
    ct_blur_mm: float = between(0.4, 0.65, 0.5)
    muscle_mm: float = between(0.2, 3.0, 1.0)
    temporal_muscle_mm: float = between(2.0, 16.0, 9.0)
    fat_mm: float = between(1.8, 7.5, 4.0, log=True)
    fascia: float = between(0.0, 0.9, 0.3)
    """How dark the sheet within the fat is."""
    muscle_fat: float = between(0.0, 0.7, 0.15)
    """Fat in a sheet within the temporal muscle, which makes that look like two tables and a diploë."""
    skin_mm: float = between(1.0, 4.0, 2.0)
    csf_mm: float = between(0.4, 4.5, 1.8, log=True)
    scanned_skull_stretch: float = between(-0.3, 0.35, 0.0)
    scanned_scalp_stretch: float = between(-0.35, 0.3, 0.0)
    scanned_diploe_loss: float = between(0.0, 0.65, 0.0)


@dataclass(frozen=True, eq=False)
class Tissues:
    """Shares are of each voxel. Bone includes its marrow."""

    points: Tensor
    """Where each voxel lies in the template."""
    hu: Tensor
    cavity_depth: Tensor
    bone: Tensor
    pores: Tensor
    """The share that is marrow."""
    fat: Tensor
    body: Tensor
    """Not air."""
    outside_skull_mm: Tensor | None = None


def _pores(hu: Tensor, solid_hu: float) -> Tensor:
    return (1 - (hu - SOFT_TISSUE_HU) / (solid_hu - SOFT_TISSUE_HU)).clamp(0, 1)


def scanned_tissues(template: Template, subject: Subject, points: Tensor, lattice: Lattice) -> Tissues:
    """The scanned skull and scalp, each stretched along the surface normal, with more or less bone in the diploë."""
    assert template.scan is not None
    outside = -read(template.cavity[None], points)[0]
    stretch = (subject.scanned_skull_stretch + 0.08 * lattice.noise(30)) * outside.clamp(0, 9)
    points = points + read(template.outward, points) * (
        stretch + subject.scanned_scalp_stretch * (outside - 9).clamp(0, 12)
    )
    hu, in_bone, under_skin = read(template.scan, points)
    mineral = (hu - 100).clamp(min=0)
    diploe = edge(in_bone - subject.outer_table_mm - 0.2, 0.6) * (
        subject.scanned_diploe_loss + 0.1 * lattice.noise(12)
    ).clamp(0, 0.8)
    hu = hu + mineral * (subject.table_hu / 1680 * (1 - diploe) - 1)
    bone = edge(in_bone - 0.4, 0.5)
    fat = edge(-20 - hu, 20) * edge(hu + 220, 40) * edge(under_skin - subject.skin_mm / 2)
    body = ((hu - AIR_HU) / 850).clamp(0, 1).square()
    return Tissues(
        points,
        hu,
        read(template.cavity[None], points)[0],
        bone,
        edge(in_bone - 1, 0.5) * _pores(hu, subject.table_hu),
        fat,
        body,
    )


def drawn_tissues(template: Template, subject: Subject, points: Tensor, lattice: Lattice) -> Tissues:
    """Two tables and the diploë, then muscle, fat and skin, laid over the template's cavity."""
    outward = read(template.outward, points)
    temple = edge(outward[0].abs() - 0.86 - 0.35 * outward[2], 0.14)
    thickness = (
        lattice.varied(subject.skull_mm, subject.thickness_spread, 32) * (1 - subject.temple_thinning * temple)
    ).clamp(1.8, 15)
    depth, smooth_depth = (read(cavity[None], points)[0] for cavity in (template.cavity, template.smooth_cavity))
    if template.real_scalp is None:
        outside = torch.minimum(-smooth_depth - thickness, -depth - 1.8)
    else:
        outside, depth = -depth, depth - thickness
    depth = depth + 0.2 * lattice.noise(7)  # the inner table is rougher than the outer
    under_scalp, not_air, in_orbit = outside, torch.ones(()), torch.zeros(())
    if template.face is not None:
        solid, orbits, airways, eyes, neck = read(template.face, points)
        outside = smooth_union(outside, solid, 9.0)
        under_scalp = smooth_union(outside, neck, 20.0)
        outside = torch.minimum(smooth_cut(outside, torch.minimum(orbits, airways), 3.0), -depth - 1.6)
        not_air, in_orbit = edge(airways), edge(-orbits) * edge(eyes) * edge(-under_scalp)

    inner_table, outer_table = (
        lattice.varied(subject.inner_table_mm, 0.15, 12),
        lattice.varied(subject.outer_table_mm, 0.12, 20),
    )
    in_diploe = torch.minimum(-depth - inner_table, -outside - outer_table)
    table_hu = subject.table_hu + 60 * lattice.noise(15)
    texture = 0.07 * lattice.noise(20) + 0.07 * lattice.noise(5) + 0.05 * lattice.noise(2)
    diploe_hu = table_hu * (subject.diploe_share + texture).clamp(0.05, 0.95)

    muscle = subject.muscle_mm + temple * lattice.varied(subject.temporal_muscle_mm, 0.3, 40)
    fat_end = muscle + lattice.varied(subject.fat_mm, 0.18, 30)
    fascia = subject.fascia * edge(0.5 - (under_scalp - muscle - lattice.varied(1.5, 0.4, 30)).abs())
    sheet = (
        subject.muscle_fat * edge(muscle - 4, 1) * edge(lattice.varied(0.9, 0.6, 12) - (under_scalp - muscle / 2).abs())
    )
    fat = (edge(under_scalp - muscle) * edge(fat_end - under_scalp) * (1 - fascia) + sheet + in_orbit).clamp(max=1)
    body = edge(fat_end + subject.skin_mm - under_scalp) * not_air

    blur = subject.ct_blur_mm
    bone_in_ct = edge(-depth, blur) * edge(-outside, blur)
    soft_hu = AIR_HU + (SOFT_TISSUE_HU - AIR_HU) * body + (_FAT_HU - SOFT_TISSUE_HU) * fat
    hu = torch.lerp(soft_hu, table_hu, bone_in_ct) + edge(in_diploe, blur) * (diploe_hu - table_hu)
    pores = edge(in_diploe) * _pores(diploe_hu, subject.table_hu + 100)
    return Tissues(points, hu, depth, edge(-depth) * edge(-outside), pores, fat, body, outside)
