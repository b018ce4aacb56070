"""Targets and poses in the files of other programs, chosen by the ending of the file's name."""

import csv
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from synct_gui.core import transforms
from synct_gui.core.errors import InputError, naming
from synct_gui.core.files import read_text, write_text
from synct_gui.io.navigators import brainsight, itk, kplan, localite, slicer
from synct_gui.io.navigators.trajectory import Origin, Trajectory

_MAX_BYTES = 100_000_000  # a log of triggers is far longer than any other text
_DAMAGE = ValueError, TypeError, LookupError, AttributeError, RecursionError, csv.Error, ElementTree.ParseError


class NeedsOffset(InputError):
    """A Localite instrument marker gives the tool's origin, and only the lab's calibration says where that is."""


@dataclass(frozen=True)
class Format:
    name: str
    read: Callable[[Path], Iterator[Trajectory]]
    write: Callable[[Sequence[Trajectory], Path], None]
    holds_one: bool = False
    """Whether its program reads only the first."""


def _of_text(
    name: str, read: Callable[[str], Iterator[Trajectory]], write: Callable[[Sequence[Trajectory]], str]
) -> Format:
    return Format(
        name,
        lambda path: read(read_text(path, _MAX_BYTES)),
        lambda trajectories, path: write_text(path, write(trajectories)),
    )


def _read_txt(text: str) -> Iterator[Trajectory]:
    """BabelBrain takes ITK transforms only under this ending."""
    return itk.read_babelbrain(text) if text.lstrip().startswith("#Insight") else brainsight.read(text)


FORMATS = {
    ".mrk.json": _of_text("Slicer markups", slicer.read_markups, slicer.write_markups),
    ".fcsv": _of_text("Slicer fiducials", slicer.read_fcsv, slicer.write_fcsv),
    ".tfm": _of_text("ITK transform", itk.read_transforms, itk.write_transforms),
    ".babelbrain.txt": replace(_of_text("BabelBrain", _read_txt, itk.write_babelbrain), holds_one=True),
    ".txt": _of_text("Brainsight", _read_txt, brainsight.write),
    ".xml": _of_text("Localite", localite.read, localite.write),
    ".kps": Format("k-Plan", kplan.read, kplan.write),
}


def format_of(path: Path) -> Format | None:
    return next((known for ending, known in FORMATS.items() if path.name.lower().endswith(ending)), None)


def required_format(path: Path) -> Format:
    if known := format_of(path):
        return known
    raise InputError(f"{path}: a file of targets must end in one of {', '.join(FORMATS)}.")


def _read_all(path: Path) -> list[Trajectory]:
    known = required_format(path)
    try:
        with naming(path):
            found = list(known.read(path))
    except _DAMAGE as error:
        raise InputError(
            f"{path}: not a whole {known.name} file ({type(error).__name__}: {str(error)[:80]})."
        ) from None
    if not found:
        raise InputError(f"{path}: holds no targets.")
    for trajectory in found:
        axes = trajectory.world_from_target[:3, :3]
        if not (
            np.isfinite(trajectory.world_from_target).all()
            and np.allclose(axes.T @ axes, np.eye(3), atol=0.02)
            and np.linalg.det(axes) > 0
        ):
            raise InputError(
                f"{path}: a pose in it is not numbers, or is scaled, sheared or mirrored, where a rigid one is needed."
            )
    return found


def holds_only_recorded(path: Path) -> bool:
    return all(each.origin is Origin.RECORDED for each in _read_all(path))


def _at_target(trajectory: Trajectory, offset_mm: float | None) -> Trajectory:
    if offset_mm is None or trajectory.origin not in (Origin.INSTRUMENT, Origin.RECORDED):
        return trajectory
    matrix = trajectory.world_from_target @ transforms.affine(offset=(0, 0, -offset_mm))
    return replace(trajectory, world_from_target=matrix, origin=Origin.TARGET)


def read_trajectories(
    path: Path, instrument_offset_mm: float | None = None, *, recorded: bool = False
) -> list[Trajectory]:
    """A file's planned poses or, if asked, its recorded ones. One that holds only the other kind gives those."""
    found = _read_all(path)
    found = [each for each in found if (each.origin is Origin.RECORDED) == recorded] or found
    if instrument_offset_mm is None and not recorded and any(each.origin is Origin.INSTRUMENT for each in found):
        raise NeedsOffset(
            f"{path}: it gives the instrument's origin, so the distance from there to the target is needed."
        )
    return [_at_target(each, instrument_offset_mm) for each in found]


def write_trajectories(trajectories: Sequence[Trajectory], path: Path) -> None:
    required_format(path).write(trajectories, path)
