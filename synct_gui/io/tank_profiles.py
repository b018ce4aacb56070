"""Axial profiles from a hydrophone tank: a column of distances, and a column of W/cm² for each depth that was set."""

import re
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np

from synct_gui.core.errors import InputError
from synct_gui.io.text_tables import grids_in, parse_number

MOST_PROFILES = 200
_FEWEST_SAMPLES = 10
_DEPTH = re.compile(r"\d+(?:[.,]\d+)?")
_DEPTH_IN_NAME = re.compile(r"(\d+(?:[.,]\d+)?)\s*mm", re.IGNORECASE)
_SUMMARY_ROW = re.compile(r"max|min|mean|average|peak|sum", re.IGNORECASE)
_NOT_MM = re.compile(r"[(\[\s_](cm|m|in|inch|inches)[)\]]?$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class TankProfile:
    set_mm: float
    """The depth that the console was set to."""
    depths_mm: np.ndarray
    """From the exit plane, rising."""
    intensity_w_cm2: np.ndarray


def _is_number(text: str) -> bool:
    try:
        parse_number(text, "")
    except InputError:
        return False
    return True


def _without_empty_columns(grid: list[list[str]]) -> list[list[str]]:
    columns = [column for column in zip_longest(*grid, fillvalue="") if "".join(column).strip()]
    return [[cell.strip() for cell in row] for row in zip(*columns, strict=True)]


def _is_sample(row: list[str]) -> bool:
    return len(row) > 1 and _is_number(row[0]) and any(map(_is_number, row[1:]))


def _set_depth_mm(heading: str, path: Path, is_only: bool, given_mm: float | None) -> float:
    """From the option, the heading or the file's name."""
    if given_mm is not None:
        if not is_only:
            raise InputError(f"{path}: holds several profiles, so one depth does not apply.")
        return given_mm
    in_heading = _DEPTH.findall(re.sub(r"cm\W?[2²]", "", heading, flags=re.IGNORECASE))
    found = in_heading or (_DEPTH_IN_NAME.findall(path.stem) if is_only else [])
    if len(found) != 1 or parse_number(found[0], str(path)) <= 0:  # the zero of #DIV/0! is no depth
        raise InputError(
            f"{path}: the depth that a profile was set to is not known. Head its column with that depth in mm, or give "
            "--depth-mm for a single profile."
        )
    return parse_number(found[0], str(path))


def read_tank_profiles(path: Path, set_mm: float | None = None) -> list[TankProfile]:
    """In order of depth. Rows of summaries and columns that hold no signal are passed over."""
    # With decimal commas, a comma splits the rows too, but into cells that are not all numbers.
    rows = max(
        map(_without_empty_columns, grids_in(path)),
        key=lambda grid: sum(_is_sample(row) and all(map(_is_number, filter(None, row))) for row in grid),
        default=[],
    )
    lines = [number for number, row in enumerate(rows) if _is_sample(row)]
    if len(lines) < _FEWEST_SAMPLES:
        raise InputError(
            f"{path}: needs a column of distances and one of intensities, with {_FEWEST_SAMPLES} rows or more."
        )
    headings = next((row for row in reversed(rows[: lines[0]]) if any(row[1:])), [""] * len(rows[0]))
    if _NOT_MM.search(headings[0]):
        raise InputError(f"{path}: its distances must be in millimetres, and are headed {headings[0][:40]!r}.")
    for number, row in enumerate(rows[lines[0] : lines[-1]], start=lines[0] + 1):
        if any(row[1:]) and row != headings and not _SUMMARY_ROW.match(row[0]):
            parse_number(row[0], f"{path}, line {number}")

    columns = {}
    for column in range(1, len(headings)):
        filled = [line for line in lines if rows[line][column]]
        if any(_is_number(rows[line][column]) and parse_number(rows[line][column], "") for line in filled):
            cells = [[parse_number(rows[line][c], f"{path}, line {line + 1}") for c in (0, column)] for line in filled]
            columns[column] = np.array(sorted(cells))
    if not 0 < len(columns) <= MOST_PROFILES:
        raise InputError(f"{path}: must hold from 1 to {MOST_PROFILES} profiles that are not all zero.")
    profiles = []
    for column, samples in columns.items():
        depths_mm, intensity = samples.T
        if (
            len(samples) < _FEWEST_SAMPLES
            or (np.diff(depths_mm) == 0).any()
            or intensity.min() < -0.05 * intensity.max()
        ):
            raise InputError(
                f"{path}, column {column + 1}: a profile needs each distance once, and intensities, not dB."
            )
        depth_mm = _set_depth_mm(headings[column], path, len(columns) == 1, set_mm)
        profiles.append(TankProfile(depth_mm, depths_mm, intensity.clip(0)))
    if len({profile.set_mm for profile in profiles}) < len(profiles):
        raise InputError(f"{path}: two of its profiles are set to the same depth.")
    return sorted(profiles, key=lambda profile: profile.set_mm)
