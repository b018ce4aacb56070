"""An image as it was read. Its volume is turned to the axes nearest RAS, so that no result depends on axis order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from nibabel import orientations

from synct_gui.core.errors import InputError
from synct_gui.core.memory import available_memory
from synct_gui.core.parallel import parallel_map, spans
from synct_gui.core.volume import Volume

MAX_VOXELS = 600_000_000
EXTENT_RANGE_MM = (2.5, 2500.0)
RAS = ("R", "A", "S")
_BYTES_PER_VOXEL_TO_READ = 10

# Keys of what SynCT notes in the images that it writes.
MODEL_NOTE, SLICE_NOTE, SIMULATED_NOTE, BODY_NOTE = "model", "mr_slice_mm", "simulated", "body"
MODEL_DIGEST_NOTE, ACCURACY_NOTE, CREDIT_NOTE = "model_sha256", "model_accuracy", "model_credit"
CONTRAST_NOTE, MARGINS_NOTE, MENDED_NOTE = "contrast", "margins", "painted_mm3"


@dataclass(frozen=True)
class Source:
    """A file from which the scan can be read again. Of a folder of DICOM, it is the first slice."""

    path: Path
    series: str = ""
    """Which one, where the file or its folder holds several."""

    @property
    def address(self) -> Path:
        return Path(f"{self.path}#{self.series}") if self.series else self.path


@dataclass(frozen=True, eq=False)
class Scan:
    volume: Volume
    name: str = "image"
    """For messages only: a file name may identify a patient, so it reaches no export."""
    stored_axes: tuple[str, ...] = RAS
    notes: Mapping[str, Any] = field(default_factory=dict)
    """What SynCT recorded in the header, if it wrote this file."""
    source: Source | None = None
    file_digest: str = ""
    file_size: int = 0
    spaces: Mapping[str, np.ndarray] = field(default_factory=dict)
    """From each of a NIfTI's transforms to the one in use, which is first. They have Brainsight's names."""

    @property
    def model_credit(self) -> list[str]:
        """A sentence on the data behind an sCT's model, if its card names them."""
        return [f"Its data: {credit}"] if (credit := self.notes.get(CREDIT_NOTE)) else []


class NeedsSeries(InputError):
    def __init__(self, message: str, choices: dict[str, Path] | None = None) -> None:
        super().__init__(message)
        self.choices = choices or {}
        """The address of each, by its description."""


def require_readable(shape: Sequence[int], world_from_voxel: np.ndarray, name: object) -> None:
    """All that the header alone can show, before any voxel is read."""
    if len(shape) < 3 or min(shape[:3]) < 2 or any(n != 1 for n in shape[3:]):
        raise InputError(f"{name}: one 3D image is needed, but its shape is {' x '.join(map(str, shape))}.")
    voxels = np.prod(shape, dtype=float)
    if voxels > MAX_VOXELS:
        raise InputError(f"{name}: has more than the limit of {MAX_VOXELS // 10**6} million voxels. Crop it first.")
    if not np.isfinite(world_from_voxel).all() or np.linalg.matrix_rank(world_from_voxel[:3, :3]) < 3:
        raise InputError(f"{name}: its voxel size or orientation is not valid.")
    extent_mm = (np.linalg.norm(world_from_voxel[:3, :3], axis=0) * shape[:3]).max()
    if not EXTENT_RANGE_MM[0] <= extent_mm <= EXTENT_RANGE_MM[1]:
        raise InputError(f"{name}: it spans {extent_mm:.4g} mm, so its voxel size or units are wrong.")
    if (needed := voxels * _BYTES_PER_VOXEL_TO_READ) > (free := available_memory()):
        raise InputError(f"{name}: reading it needs {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} GB is free.")


def no_orientation(name: object, lacking: str) -> InputError:
    return InputError(f"{name}: has no orientation ({lacking}), so left cannot be told from right.")


def as_scan(stored: Volume, name: object, notes: Mapping[str, Any] | None = None) -> Scan:
    """From voxels of any type, in the file's own axis order."""
    if stored.data.dtype.kind not in "iuf":
        raise InputError(f"{name}: its voxels are colours or complex numbers, not intensities.")
    volume = reoriented(stored, RAS)
    axes = orientations.aff2axcodes(stored.world_from_voxel)
    return Scan(volume.with_data(_finite(volume.data, name)), str(name), axes, notes or {})


def _finite(data: np.ndarray, name: object) -> np.ndarray:
    """NaN padding becomes the image's darkest value, which is air in both CT and MR."""
    out = np.empty(data.shape, np.float32)
    # A file's first axis is the fastest and ours is the last; plane by plane, turning it stays in the cache.
    parallel_map(lambda plane: np.copyto(out[:, plane], data[:, plane], casting="unsafe"), spans(data.shape[1], 1))
    if data.dtype.kind != "f" or (finite := np.isfinite(out)).all():
        return out
    if not finite.any():
        raise InputError(f"{name}: holds no numbers.")
    return np.where(finite, out, out.min(where=finite, initial=np.inf))


def reoriented(volume: Volume, axes: tuple[str, ...]) -> Volume:
    change = orientations.ornt_transform(
        orientations.io_orientation(volume.world_from_voxel), orientations.axcodes2ornt(axes)
    )
    return Volume(
        orientations.apply_orientation(volume.data, change),
        volume.world_from_voxel @ orientations.inv_ornt_aff(change, volume.data.shape),
    )
