"""Register one file to another."""

from dataclasses import replace
from pathlib import Path

from synct_gui.core.files import write_text
from synct_gui.core.progress import SILENT, Progress
from synct_gui.core.sampling import resample
from synct_gui.export.trajectories import itk_text
from synct_gui.imaging.nifti import beside, read_nifti, write_nifti
from synct_gui.imaging.registration import register_rigid
from synct_gui.plan.case import SLICE_NOTE


def register_files(moving_path: Path, fixed_path: Path, out: Path, progress: Progress = SILENT) -> Path:
    """Write the moving image on the fixed one's grid, and return where the transform was written."""
    moving, fixed = read_nifti(moving_path), read_nifti(fixed_path)
    fixed_from_moving = register_rigid(moving.volume, fixed.volume, progress)
    volume = resample(
        moving.volume.moved(fixed_from_moving), fixed.volume.grid, outside=float(moving.volume.data.min())
    )
    # Finer voxels do not bring back what thick slices hid.
    notes = {SLICE_NOTE: round(float(moving.volume.grid.spacing_mm.max()), 2), **moving.notes}
    write_nifti(replace(moving, volume=volume, stored_axes=fixed.stored_axes, notes=notes), out)
    transform_path = beside(out, "", ".tfm")
    write_text(transform_path, itk_text([fixed_from_moving]))
    return transform_path
