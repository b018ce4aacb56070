"""NIfTI in and out. Volumes are turned to the axes nearest RAS on reading, so that no result depends on axis order."""

import json
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from nibabel import orientations
from nibabel.filebasedimages import ImageFileError
from nibabel.nifti1 import Nifti1Extension
from nibabel.spatialimages import HeaderDataError

from synct_gui.core import transforms
from synct_gui.core.errors import InputError
from synct_gui.core.files import atomic_path, file_digest
from synct_gui.core.parallel import parallel_map, spans
from synct_gui.core.volume import Volume

MAX_VOXELS = 600_000_000
MAX_EXTENT_MM = 2500.0
RAS = ("R", "A", "S")
ENDINGS = (".nii", ".nii.gz")

_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}
_COMMENT_CODE = 6
_NOTES_MARK = b"synct:"
_READ_ERRORS = (OSError, EOFError, ValueError, zlib.error, ImageFileError, HeaderDataError)


@dataclass(frozen=True, eq=False)
class Scan:
    volume: Volume
    name: str = "image"
    """For messages only: a file name may identify a patient, so it reaches no export."""
    stored_axes: tuple[str, ...] = RAS
    notes: Mapping[str, Any] = field(default_factory=dict)
    """What SynCT recorded in the header, if it wrote this file."""
    path: Path | None = None
    file_digest: str = ""
    file_size: int = 0


def read_nifti(path: Path) -> Scan:
    if not path.is_file():
        raise InputError(f"{path}: {'is a folder, not a NIfTI file' if path.is_dir() else 'no such file'}.")
    try:
        image = nib.load(path, mmap=False)
        if not isinstance(image, nib.Nifti1Pair):
            raise ImageFileError
        world_from_voxel = _checked_geometry(image, path)
        data = np.asanyarray(image.dataobj).reshape(image.shape[:3])
        notes = _notes(image)
    except ImageFileError:
        raise InputError(f"{path}: not a NIfTI image (.nii or .nii.gz).") from None
    except _READ_ERRORS as error:
        raise InputError(f"{path}: the file is cut short or damaged ({str(error).splitlines()[0]}).") from None
    stored_axes = orientations.aff2axcodes(world_from_voxel)
    volume = reoriented(Volume(data, world_from_voxel), RAS)
    return Scan(
        volume.with_data(_finite(volume.data, path)),
        str(path),
        stored_axes,
        notes,
        path.absolute(),
        file_digest(path),
        path.stat().st_size,
    )


def _checked_geometry(image: Any, path: Path) -> np.ndarray:
    shape = image.shape
    if len(shape) < 3 or min(shape[:3]) < 2 or any(n != 1 for n in shape[3:]):
        raise InputError(f"{path}: one 3D image is needed, but its shape is {' x '.join(map(str, shape))}.")
    if image.get_data_dtype().kind not in "iuf":
        raise InputError(f"{path}: its voxels are colours or complex numbers, not intensities.")
    if np.prod(shape, dtype=float) > MAX_VOXELS:
        raise InputError(f"{path}: has more than the limit of {MAX_VOXELS // 10**6} million voxels. Crop it first.")
    if not (image.header["sform_code"] or image.header["qform_code"]):
        raise InputError(f"{path}: has no orientation (no qform and no sform), so left cannot be told from right.")
    matrix = transforms.affine(_MM_PER_UNIT.get(image.header.get_xyzt_units()[0], 1.0)) @ image.affine
    if not np.isfinite(matrix).all() or abs(np.linalg.det(matrix)) < 1e-9:
        raise InputError(f"{path}: its voxel size or orientation is not valid.")
    extent_mm = (np.linalg.norm(matrix[:3, :3], axis=0) * shape[:3]).max()
    if extent_mm > MAX_EXTENT_MM:
        raise InputError(f"{path}: it spans {extent_mm:.0f} mm, so its voxel size or units are wrong.")
    return matrix


def _finite(data: np.ndarray, path: Path) -> np.ndarray:
    """NaN padding becomes the image's darkest value, which is air in both CT and MR."""
    whole_numbers = data.dtype.kind != "f"
    out = np.empty(data.shape, np.float32)
    # NIfTI's first axis is the fastest and ours is the last; plane by plane, turning it stays in the cache.
    parallel_map(lambda plane: np.copyto(out[:, plane], data[:, plane], casting="unsafe"), spans(data.shape[1], 1))
    data = out
    if whole_numbers:
        return data
    finite = np.isfinite(data)
    if not finite.any():
        raise InputError(f"{path}: holds no numbers.")
    return data if finite.all() else np.where(finite, data, data[finite].min())


def _notes(image: Any) -> dict[str, Any]:
    for extension in image.header.extensions:
        if extension.get_code() == _COMMENT_CODE and extension.content.startswith(_NOTES_MARK):
            return dict(json.loads(extension.content.removeprefix(_NOTES_MARK)))
    return {}


def reoriented(volume: Volume, axes: tuple[str, ...]) -> Volume:
    change = orientations.ornt_transform(
        orientations.io_orientation(volume.world_from_voxel), orientations.axcodes2ornt(axes)
    )
    return Volume(
        orientations.apply_orientation(volume.data, change),
        volume.world_from_voxel @ orientations.inv_ornt_aff(change, volume.data.shape),
    )


def require_nifti_name(path: Path) -> None:
    if not path.name.lower().endswith(ENDINGS):
        raise InputError(f"{path}: the name must end in .nii or .nii.gz.")


def beside(path: Path, addition: str, ending: str | None = None) -> Path:
    """The name of a file that goes with this NIfTI file."""
    cut = path.name.lower().rfind(".nii")
    return path.with_name(path.name[:cut] + addition + (ending or path.name[cut:]))


def write_nifti(scan: Scan, path: Path, description: str = "") -> None:
    """The header is new, so nothing from a scanner's header is carried over."""
    require_nifti_name(path)
    volume = reoriented(scan.volume, scan.stored_axes)
    image = nib.Nifti1Image(volume.data, volume.world_from_voxel)
    image.set_sform(volume.world_from_voxel, code="scanner")
    image.set_qform(volume.world_from_voxel, code="scanner")
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = description.encode("ascii", "replace")[:79]
    if scan.notes:
        image.header.extensions.append(Nifti1Extension(_COMMENT_CODE, _NOTES_MARK + json.dumps(scan.notes).encode()))
    with atomic_path(path) as partial:
        nib.save(image, partial)
