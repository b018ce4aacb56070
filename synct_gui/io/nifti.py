"""NIfTI in and out, and FreeSurfer's MGZ in, through nibabel."""

import gzip
import json
import struct
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import nibabel as nib
import numpy as np
from isal import igzip
from nibabel.filebasedimages import ImageFileError
from nibabel.freesurfer.mghformat import MGHError
from nibabel.nifti1 import Nifti1Extension
from nibabel.openers import ImageOpener
from nibabel.spatialimages import HeaderDataError
from nibabel.wrapstruct import WrapStructError

from synct_gui.core import transforms
from synct_gui.core.errors import InputError
from synct_gui.core.files import atomic_path
from synct_gui.core.volume import Volume
from synct_gui.io.scan import Scan, as_scan, no_orientation, reoriented, require_readable

ENDINGS = (".nii", ".nii.gz")
MGH_ENDINGS = (".mgz", ".mgh")

_MM_PER_UNIT = {"meter": 1000.0, "micron": 0.001}
_SPACE_NAMES = {1: "Scanner", 2: "Aligned", 3: "Talairach", 4: "MNI-152"}
_COMMENT_CODE = 6
_NOTES_MARK = b"synct:"
_MGH_START = struct.Struct(">7ih")
_DAMAGE = (
    *(OSError, EOFError, ValueError, KeyError, TypeError, OverflowError, zlib.error, struct.error),
    *(HeaderDataError, MGHError, WrapStructError),
)


def read_nifti(path: Path) -> Scan:
    try:
        if path.name.lower().endswith(MGH_ENDINGS):
            _check_mgh(path)
        image: Any = nib.load(path, mmap=False)
        world_from_voxel = _geometry(image, path)
        require_readable(image.shape, world_from_voxel, path)
        data = np.asanyarray(image.dataobj).reshape(image.shape[:3])
        return replace(as_scan(Volume(data, world_from_voxel), path, _notes(image)), spaces=_spaces(image))
    except ImageFileError:
        raise InputError(f"{path}: not a NIfTI image, or one that is cut short within its header.") from None
    except _DAMAGE as error:
        raise InputError(f"{path}: the file is cut short or damaged ({str(error).splitlines()[0][:120]}).") from None


def _check_mgh(path: Path) -> None:
    """nibabel unpacks the whole file to reach its footer, and invents an orientation where there is none."""
    with (gzip.open if path.suffix.lower() == ".mgz" else ImageOpener)(str(path)) as file:
        _, *shape, _, _, oriented = _MGH_START.unpack(file.read(_MGH_START.size))
    require_readable(shape, np.eye(4), path)
    if oriented <= 0:
        raise no_orientation(path, "its RAS flag is not set")


def _geometry(image: Any, path: Path) -> np.ndarray:
    if isinstance(image, nib.MGHImage):
        return image.affine.astype(float)
    if not isinstance(image, nib.Nifti1Pair):
        raise no_orientation(path, "it is an Analyze image")
    if not (image.header["sform_code"] or image.header["qform_code"]):
        raise no_orientation(path, "no qform and no sform")
    return transforms.affine(_MM_PER_UNIT.get(image.header.get_xyzt_units()[0], 1.0)) @ image.affine


def _spaces(image: Any) -> dict[str, np.ndarray]:
    if not isinstance(image, nib.Nifti1Pair):
        return {}
    spaces = {}
    for letter, read in (("S", image.header.get_sform), ("Q", image.header.get_qform)):
        with suppress(ValueError, HeaderDataError):  # a damaged qform beside a good sform
            matrix, code = read(coded=True)
            if code:
                spaces[f"{letter}:{_SPACE_NAMES.get(int(code), 'Other')}"] = image.affine @ np.linalg.inv(matrix)
    return spaces


def _notes(image: Any) -> dict[str, Any]:
    for extension in getattr(image.header, "extensions", ()):
        if extension.get_code() == _COMMENT_CODE and extension.content.startswith(_NOTES_MARK):
            return dict(json.loads(extension.content.removeprefix(_NOTES_MARK)))
    return {}


def require_nifti_name(path: Path) -> None:
    if not path.name.lower().endswith(ENDINGS):
        raise InputError(f"{path}: the name must end in .nii or .nii.gz.")


def beside(path: Path, addition: str, ending: str | None = None) -> Path:
    """The name of a file that goes with this NIfTI file."""
    cut = path.name.lower().rfind(".nii")
    return path.with_name(path.name[:cut] + addition + (ending or path.name[cut:]))


def write_nifti(scan: Scan, path: Path, description: str = "", space: str = "scanner") -> None:
    """The header is new, so nothing from a scanner's header is carried over."""
    require_nifti_name(path)
    volume = reoriented(scan.volume, scan.stored_axes)
    image = nib.Nifti1Image(volume.data, volume.world_from_voxel)
    image.set_sform(volume.world_from_voxel, code=space)
    # A qform cannot hold shear, and a reader that prefers it would misplace the image.
    image.set_qform(volume.world_from_voxel, code=space if volume.grid.squared().matches(volume.grid) else "unknown")
    image.header.set_xyzt_units("mm")
    image.header["descrip"] = description.encode("ascii", "replace")[:79]
    if scan.notes:
        image.header.extensions.append(Nifti1Extension(_COMMENT_CODE, _NOTES_MARK + json.dumps(scan.notes).encode()))
    with atomic_path(path) as partial, partial.open("wb") as file:
        if path.suffix.lower() != ".gz":
            image.to_stream(file)
            return
        with igzip.IGzipFile("", "wb", 1, file, mtime=0) as packed:  # several times faster than zlib
            image.to_stream(packed)
