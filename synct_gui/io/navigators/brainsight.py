"""Brainsight's text export: targets, and the samples that were recorded in a session."""

import csv
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from synct_gui import __version__
from synct_gui.core import transforms
from synct_gui.core.errors import InputError
from synct_gui.io.navigators.trajectory import Origin, Trajectory, inert, numbers, settings_in

_COLUMNS = ["Target Name", "Loc. X", "Loc. Y", "Loc. Z", *(f"m{m}n{n}" for m in range(3) for n in range(3))]
_MISSING = "(null)"


def _rows(text: str) -> Iterator[tuple[str, dict[str, str]]]:
    heading = re.search(r"^.*Loc\. X.*$", text, re.MULTILINE | re.IGNORECASE)
    separator = max("\t;,", key=heading[0].count) if heading else "\t"
    columns: list[str] = []
    for line, row in enumerate(csv.reader(text.splitlines(), delimiter=separator), start=1):
        cells = [cell.strip() for cell in row]
        if cells and (cells[0].startswith("#") or "loc. x" in map(str.casefold, cells)):
            columns = [cell.lstrip("# ").casefold() for cell in cells]
        elif any(cells):
            yield f"line {line}", dict(zip(columns, cells, strict=False))


def read(text: str) -> Iterator[Trajectory]:
    system = re.search(r"^\W*#\s*Coordinate system\s*:\s*(.*)$", text, re.MULTILINE | re.IGNORECASE)
    if not system:
        raise InputError("it is neither a Brainsight export, which names its coordinate system, nor an ITK transform.")
    if not system[1].casefold().startswith("nifti"):
        raise InputError(
            f"its coordinate system is {system[1].strip()}. Export it from Brainsight in NIfTI coordinates."
        )
    space, targets = system[1].partition(":")[2].strip(',;\t "'), []
    for where, row in _rows(text):
        is_sample = "sample name" in row
        if not (is_sample or "target name" in row) or (is_sample and row.get("loc. x", "").casefold() == _MISSING):
            continue
        values = numbers([row.get(name.casefold(), "") for name in _COLUMNS[1:]], where)
        matrix = transforms.affine(values[3:].reshape(3, 3).T, values[:3])
        if is_sample:
            of_target = row.get("assoc. target", "").replace(_MISSING, "")
            yield Trajectory(row["sample name"], matrix, origin=Origin.RECORDED, of_target=of_target, space=space)
        else:
            targets.append(Trajectory(row["target name"], matrix, space=space))
    notes = re.search(r"^\W*#\s*Notes\s*:.*$", text, re.MULTILINE | re.IGNORECASE)
    settings = settings_in(notes[0] if notes else "")
    if len(settings) == len(targets):  # otherwise the rows were edited, and which is whose cannot be told
        targets = [replace(target, settings=own) for target, own in zip(targets, settings, strict=True)]
    yield from targets


def write(trajectories: Sequence[Trajectory]) -> str:
    lines = [
        "# Version: 14",
        f"# Coordinate system: NIfTI:{trajectories[0].space or 'S:Scanner'}",
        f"# Created by: SynCT {__version__}",
        "# Units: millimetres, degrees, milliseconds, and microvolts",
        "# Encoding: UTF-8",
        " ".join(["# Notes: For research only.", *(each.comment for each in trajectories)]).strip(),
        "# " + "\t".join(_COLUMNS),
    ]
    for trajectory in trajectories:
        matrix = trajectory.world_from_target
        values = (f"{value:.8f}" for value in (*matrix[:3, 3], *matrix[:3, :3].T.ravel()))
        lines.append("\t".join([inert(trajectory.name), *values]))
    return "\n".join(lines) + "\n"
