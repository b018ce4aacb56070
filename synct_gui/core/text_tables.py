"""Tables as people save them: any separator, a title above the header, empty rows, any letter case."""

import csv
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from synct_gui.core.errors import InputError
from synct_gui.core.files import read_text

_SEPARATORS = ",;\t| "


def parse_number(text: str, where: str) -> float:
    """A decimal comma is read as a point: no number in these files is large enough to have thousands marked."""
    try:
        value = float(text.strip().replace("−", "-").replace(",", "."))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{where}: {text.strip()[:40]!r} is not a number.")
    return value


@dataclass(frozen=True)
class TableRow:
    where: str
    cells: Mapping[str, str]

    def number(self, column: str) -> float:
        return parse_number(self.cells[column], f"{self.where}, column {column}")


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.casefold())


def read_table(path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str]) -> list[TableRow]:
    """`columns` gives the other headings that each column may have. Cells are keyed by the column's own name."""
    names = {_plain(heading): name for name, headings in columns.items() for heading in (name, *headings)}
    lines = read_text(path).splitlines()
    for separator in _SEPARATORS:
        try:
            rows = list(enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True), start=1))
        except csv.Error:
            continue
        for start, header in rows:
            found = [names.get(_plain(heading)) for heading in header]
            if set(required) <= set(found):
                return _rows_under(path, found, [(line, row) for line, row in rows[start:] if row != header])
    raise InputError(f"{path}: no row has the headings {', '.join(required)}.")


def _rows_under(path: Path, header: list[str | None], rows: list[tuple[int, list[str]]]) -> list[TableRow]:
    if repeated := [name for name in header if name and header.count(name) > 1]:
        raise InputError(f"{path}: has two columns for {repeated[0]}.")
    table = []
    for line, row in rows:
        cells = [cell.strip() for cell in row]
        if not any(cells) or cells[0].startswith("# "):  # a spreadsheet's #N/A is no comment
            continue
        if any(cells[len(header) :]):
            raise InputError(f"{path}, line {line}: has more cells than there are headings.")
        cells += [""] * (len(header) - len(cells))
        table.append(
            TableRow(f"{path}, line {line}", {name: cell for name, cell in zip(header, cells, strict=False) if name})
        )
    if not table:
        raise InputError(f"{path}: has headings but no rows.")
    return table
