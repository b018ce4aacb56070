"""Small heads with known answers."""

import nibabel as nib
import numpy as np
from nibabel import orientations
from scipy.special import ndtr

from synct_gui.core import transforms
from synct_gui.core.volume import Grid, Volume

CENTRE = np.array([-40.0, 25.0, 300.0])
OUTER_MM, THICKNESS_MM, TABLE_HU, DIPLOE_HU, SCALP_MM = 40.0, 8.0, 1400.0, 840.0, 5.0


def cube(reach_mm=52.0, cell_mm=1.0, centre=CENTRE, rotation=None):
    cell = np.broadcast_to(cell_mm, 3)
    shape = np.rint(2 * reach_mm / cell).astype(int)
    axes = (np.eye(3) if rotation is None else rotation) * cell
    return Grid(tuple(shape.tolist()), transforms.affine(axes, centre - axes @ (shape - 1) / 2))


def layers(depth_mm, steps, blur_mm=0.5):
    return sum(rise * ndtr((depth_mm - start) / blur_mm) for start, rise in steps)


def depth_in(grid, radii=(OUTER_MM,) * 3):
    return (1 - np.linalg.norm((grid.points_mm() - CENTRE) / radii, axis=-1)) * min(radii)


def head_hu(depth_mm, diploe_hu=DIPLOE_HU):
    """Air, scalp, two tables of 2.5 mm around the diploë, and brain. Each surface is at 700 HU, half the tables'."""
    dip = TABLE_HU - diploe_hu
    steps = ((-SCALP_MM, 1000), (0, TABLE_HU), (2.5, -dip), (THICKNESS_MM - 2.5, dip), (THICKNESS_MM, -TABLE_HU))
    return layers(depth_mm, steps) - 1000


def head_ct(grid=None, radii=(OUTER_MM,) * 3, diploe_hu=DIPLOE_HU):
    grid = grid or cube()
    return Volume(head_hu(depth_in(grid, radii), diploe_hu).astype(np.float32), grid.world_from_voxel)


def head_mr(grid=None, radii=(OUTER_MM,) * 3):
    """Bright scalp, dark tables around marrow, dark fluid, grey and white matter."""
    grid = grid or cube()
    steps = ((-SCALP_MM, 600), (0, -580), (2.5, 230), (5.5, -230), (THICKNESS_MM, 60), (10, 160), (14, 140))
    noise = np.random.default_rng(0).normal(0, 6, grid.shape)
    return Volume(np.abs(layers(depth_in(grid, radii), steps) + noise).astype(np.float32), grid.world_from_voxel)


def save(volume, path, axes="RAS"):
    """With nibabel alone, as another program would."""
    image = nib.Nifti1Image(volume.data, volume.world_from_voxel)
    change = orientations.ornt_transform(orientations.io_orientation(image.affine), orientations.axcodes2ornt(axes))
    nib.save(image.as_reoriented(change), path)
    return path
