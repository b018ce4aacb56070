"""Register one file to another: rigidly, or a CT to an MR across a change of posture."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from synct_gui.core.errors import naming
from synct_gui.core.files import write_text
from synct_gui.core.hounsfield import HU_RANGE
from synct_gui.core.progress import SILENT, Progress
from synct_gui.core.sampling import resample
from synct_gui.imaging.modality import read_ct, read_mr
from synct_gui.imaging.posture import Posture, posed_ct, register_posture
from synct_gui.imaging.registration import register_rigid
from synct_gui.io.navigators.itk import itk_text
from synct_gui.io.nifti import beside, write_nifti
from synct_gui.io.reading import read_labels, read_scan
from synct_gui.io.scan import BODY_NOTE, SLICE_NOTE, Scan


def register_files(moving_path: Path, fixed_path: Path, out: Path, progress: Progress = SILENT) -> Path:
    """Write the moving image on the fixed one's grid, and return where the transform was written."""
    moving, fixed = read_scan(moving_path), read_scan(fixed_path)
    fixed_from_moving = register_rigid(moving.volume, fixed.volume, progress)
    volume = resample(
        moving.volume.moved(fixed_from_moving), fixed.volume.grid, outside=float(moving.volume.data.min())
    )
    sample = moving.volume.data[::2, ::2, ::2]
    if np.ptp(sample) > 1000 and np.abs(moving.volume.data).max() < 2**15 and np.array_equal(sample, np.rint(sample)):
        volume = volume.with_data(np.rint(volume.data).astype(np.int16))  # as it came, and far quicker to compress
    # Finer voxels do not bring back what thick slices hid.
    notes = {SLICE_NOTE: round(float(moving.volume.grid.spacing_mm.max()), 2), **moving.notes}
    write_nifti(replace(moving, volume=volume, stored_axes=fixed.stored_axes, notes=notes), out)
    write_text(beside(out, "", ".tfm"), itk_text([fixed_from_moving]))
    return beside(out, "", ".tfm")


def ct_in_posture(
    ct_path: Path, mr_path: Path, mr_bones: Path | None, ct_bones: Path | None, progress: Progress = SILENT
) -> tuple[Scan, Posture]:
    """The CT on the MR's grid."""
    ct, mr = read_ct(ct_path), read_mr(mr_path)
    of_mr, of_ct = (read_labels(path) if path else None for path in (mr_bones, ct_bones))
    with naming(f"{mr_bones or mr_path} and {ct_path}"):
        posture = register_posture(ct.volume, mr.volume, of_mr, of_ct, progress.part(0, 0.8))
    hu = posed_ct(ct.volume, posture, mr.volume.grid, progress.part(0.8, 1, "Resampling"))
    whole = hu.with_data(np.rint(np.clip(hu.data, *HU_RANGE)).astype(np.int16))
    return Scan(whole, ct.name, mr.stored_axes, {**ct.notes, BODY_NOTE: True}), posture


def register_posture_files(
    ct_path: Path, mr_path: Path, mr_bones: Path | None, ct_bones: Path | None, out: Path, progress: Progress = SILENT
) -> Path:
    """The transform file holds one for each bone, largest first."""
    ct, posture = ct_in_posture(ct_path, mr_path, mr_bones, ct_bones, progress)
    write_nifti(ct, out)
    write_text(beside(out, "", ".tfm"), itk_text([np.linalg.inv(matrix) for matrix in posture.ct_from_mr]))
    return beside(out, "", ".tfm")
