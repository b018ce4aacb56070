"""The tissues of one simulated head, and its CT."""

from dataclasses import dataclass

import torch
from torch import Tensor

from synct_gui.core.hounsfield import AIR_HU, SOFT_TISSUE_HU
from synct_gui.sct.simulator.atlas import in_vault
from synct_gui.sct.simulator.face import smooth_cut, smooth_union
from synct_gui.sct.simulator.lattice import Lattice, between, edge, read
from synct_gui.sct.simulator.restoration import TABLE_HU
from synct_gui.sct.simulator.templates import DrawnTemplate, ScannedTemplate

_FAT_HU = -95.0


@dataclass(frozen=True)
class Subject:
    """Lengths are in mm. The defaults are the sample head's."""

    skull_mm: float = between(4.5, 9.5, 7.0)
    temple_thinning: float = between(0.0, 0.55, 0.35)
    thickness_spread: float = between(0.08, 0.25, 0.11)
    outer_table_mm: float = between(1.4, 2.5, 1.9)
    inner_table_mm: float = between(1.1, 2.2, 1.6)
    table_hu: float = between(1600, 2000, 1780)
    diploe_share: float = between(0.2, 0.8, 0.56)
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
    scanned_skull_stretch: float = between(-0.38, 0.25, 0.0)
    scanned_scalp_stretch: float = between(-0.5, 0.2, 0.0)
    """Negative is thicker."""
    base_bend_mm: float = between(0.0, 2.0, 0.0)
    """Sinuses and the skull base differ far more between people than the smooth vault does."""
    redrawn_diploe: float = between(-0.2, 1.3, 0.0)
    """How far the scanned tables and diploë are replaced by drawn ones, from 0 to 1."""
    sinus_fluid: float = between(-3.0, 0.3, -3.0)
    """In deviations of the noise that decides where: at 0, half of the air is filled."""
    loose_layer_mm: float = between(-5.0, 6.0, 0.0)
    """In places, a dim layer between the skull and the fat, which can pass for the outer table; none when negative."""
    mucosa: float = between(-0.3, 0.5, 0.1)


@dataclass(frozen=True, eq=False)
class Tissues:
    """Shares are of each voxel."""

    atlas_voxels: Tensor
    hu: Tensor
    cavity_depth: Tensor
    soft: Tensor
    """The share that is neither air, bone nor marrow."""
    marrow: Tensor
    fat: Tensor
    """Of the soft share."""
    under_skin_mm: Tensor
    outside_skull_mm: Tensor


def _pores(hu: Tensor, solid_hu: float) -> Tensor:
    return (1 - (hu - SOFT_TISSUE_HU) / (solid_hu - SOFT_TISSUE_HU)).clamp(0, 1)


def _diploe_share(subject: Subject, lattice: Lattice) -> Tensor:
    texture = 0.08 * lattice.noise(20) + 0.07 * lattice.noise(5) + 0.05 * lattice.noise(2)
    return (subject.diploe_share + texture).clamp(0.05, 0.95)


def scanned_tissues(template: ScannedTemplate, subject: Subject, points: Tensor, lattice: Lattice) -> Tissues:
    """The scanned skull and scalp, each stretched along the surface normal, with another diploë and other fat."""
    layers = read(template.layers, points)
    skull_stretch = subject.scanned_skull_stretch + (0.07 * lattice.noise(30) + 0.03 * lattice.noise(9)) * (
        subject.thickness_spread / 0.2
    )
    points = points + layers[:3] * (skull_stretch * layers[3] + subject.scanned_scalp_stretch * layers[4])
    maps = read(template.scan, points + subject.base_bend_mm * layers[5] * lattice.vector_noise(16))
    (hu, in_bone, under_skin, in_cavity, dry), atlas = maps[:5], maps[5:]
    vault, deep = in_vault(atlas), edge(under_skin - 4)

    hu = hu + (hu - 100).clamp(min=0) * (subject.table_hu / TABLE_HU - 1)
    table_mm = lattice.varied((subject.inner_table_mm + subject.outer_table_mm) / 2, 0.15, 14)
    tables = torch.maximum(
        hu, torch.lerp(hu.clamp(max=SOFT_TISSUE_HU), torch.tensor(float(subject.table_hu)), edge(in_bone - 0.2, 0.55))
    )
    drawn = torch.lerp(tables, subject.table_hu * _diploe_share(subject, lattice), edge(in_bone - table_mm, 0.55))
    hu = torch.lerp(hu, drawn, vault * min(1.0, max(0.0, subject.redrawn_diploe)))
    fluid = edge(lattice.noise(25) + subject.sinus_fluid, 0.1) * deep
    scanned_fat = edge(-25 - hu, 25) * edge(hu + 200, 40)
    hu = hu + fluid * (-100 - hu).clamp(min=0) * 1.15

    outside = -in_bone / (1 + subject.scanned_scalp_stretch * vault)
    under_fat = edge(under_skin - subject.skin_mm - subject.fat_mm * 0.7, 0.6)
    galea = lattice.varied(0.25 + subject.muscle_mm / 2, 0.25, 30)
    loose_mm = max(0.0, subject.loose_layer_mm) * edge(lattice.noise(50) + 0.3, 0.6) * vault
    galea = galea + torch.minimum(loose_mm, (outside + under_skin - 5).clamp(min=0))
    fat = torch.lerp(torch.ones(()), scanned_fat, under_fat) * edge(under_skin - subject.skin_mm / 1.5)
    fat = fat * torch.lerp(torch.ones(()), edge(outside - galea), vault)
    fat = fat + (1 - fat) * subject.muscle_fat * lattice.sheets(12, 1.6) * edge(outside - 1) * deep
    fat = fat * (1 - subject.fascia * edge(0.5 - (outside - galea - lattice.varied(1.5, 0.4, 30)).abs()))

    wet = ((hu - AIR_HU) / 900).clamp(0, 1) * (1 - dry * (1 - fluid) * (1 - max(0.0, subject.mucosa)))
    pores = wet * _pores(hu, subject.table_hu * lattice.random.uniform(0.82, 1.05))
    marrow = edge(in_bone - 1.0, 0.45)
    dim = edge(galea - outside) * edge(-in_cavity - 2) * edge(loose_mm - 1) * lattice.random.uniform(0, 0.6)
    return Tissues(atlas, hu, in_cavity, pores * (1 - marrow) * (1 - dim), pores * marrow, fat, under_skin, outside)


def drawn_tissues(template: DrawnTemplate, subject: Subject, points: Tensor, lattice: Lattice) -> Tissues:
    """Two tables and the diploë, then muscle, fat and skin, laid over the template's cavity."""
    depth, smooth_depth, *outward = read(template.cavity, points)
    temple = edge(outward[0].abs() - 0.86 - 0.35 * outward[2], 0.14)
    thickness = (
        lattice.varied(subject.skull_mm, subject.thickness_spread, 32) * (1 - subject.temple_thinning * temple)
    ).clamp(1.8, 15)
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
    diploe_hu = table_hu * _diploe_share(subject, lattice)

    muscle = subject.muscle_mm + temple * lattice.varied(subject.temporal_muscle_mm, 0.3, 40)
    fat_end = muscle + lattice.varied(subject.fat_mm, 0.18, 30)
    fascia = subject.fascia * edge(0.5 - (under_scalp - muscle - lattice.varied(1.5, 0.4, 30)).abs())
    sheet = (
        subject.muscle_fat * edge(muscle - 4, 1) * edge(lattice.varied(0.9, 0.6, 12) - (under_scalp - muscle / 2).abs())
    )
    fat = (edge(under_scalp - muscle) * edge(fat_end - under_scalp) * (1 - fascia) + sheet + in_orbit).clamp(max=1)
    under_skin = fat_end + subject.skin_mm - under_scalp
    body = edge(under_skin) * not_air

    blur = subject.ct_blur_mm
    bone_in_ct = edge(-depth, blur) * edge(-outside, blur)
    soft_hu = AIR_HU + (SOFT_TISSUE_HU - AIR_HU) * body + (_FAT_HU - SOFT_TISSUE_HU) * fat
    hu = torch.lerp(soft_hu, table_hu, bone_in_ct) + edge(in_diploe, blur) * (diploe_hu - table_hu)
    pores = edge(in_diploe) * _pores(diploe_hu, subject.table_hu + 100)
    soft = body * (1 - edge(-depth) * edge(-outside))
    return Tissues(points, hu, depth, soft, body * pores, fat, under_skin, outside)
