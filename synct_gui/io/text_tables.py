"""Tables as people save them: a spreadsheet or any separator, a title above the header, empty rows, any letter case."""

import csv
import io
import math
import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from synct_gui.core.errors import InputError
from synct_gui.core.files import read_text

_SEPARATORS = ",;\t| "
_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
_MAX_SHEET_BYTES, _MOST_ROWS, _MOST_COLUMNS = 50_000_000, 50_000, 200


class NoHeadings(InputError):
    pass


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
    unread: tuple[str, ...] = ()
    """The table's other headings."""

    def number(self, column: str) -> float:
        return parse_number(self.cells[column], f"{self.where}, column {column}")


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]+", "", heading.casefold())


def read_table(path: Path, columns: Mapping[str, Sequence[str]], required: Sequence[str]) -> list[TableRow]:
    """`columns` gives the other headings that each column may have. Cells are keyed by the column's own name."""
    names = {_plain(heading): name for name, headings in columns.items() for heading in (name, *headings)}
    for grid in grids_in(path):
        rows = list(enumerate(grid, start=1))
        for start, header in rows:
            found = [names.get(_plain(heading)) for heading in header]
            if set(required) <= set(found):
                unread = tuple(filter(None, (text.strip() for text in header if _plain(text) not in names)))
                table = _rows_under(path, found, [(line, row) for line, row in rows[start:] if row != header])
                return [replace(row, unread=unread) for row in table]
    raise NoHeadings(f"{path}: no row has the headings {', '.join(required)}.")


def grids_in(path: Path) -> Iterable[list[list[str]]]:
    """Each sheet of a workbook, or each way that a text file could be split into cells."""
    return _sheets(path) if path.suffix.lower() in _SPREADSHEETS else _splittings(path)


def _splittings(path: Path) -> Iterator[list[list[str]]]:
    text = read_text(path)
    for separator in _SEPARATORS:
        with suppress(csv.Error):
            yield list(csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True))


def _sheets(path: Path) -> list[list[list[str]]]:
    """With the values that formulas last had."""
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > _MAX_SHEET_BYTES:
                raise InputError(f"{path}: unpacks to more than the limit of {_MAX_SHEET_BYTES // 10**6} MB.")
        with closing(openpyxl.load_workbook(path, read_only=True, data_only=True)) as book:
            return [
                [
                    ["" if cell is None else str(cell) for cell in row]
                    for row in islice(sheet.iter_rows(max_col=_MOST_COLUMNS, values_only=True), _MOST_ROWS)
                ]
                for sheet in book.worksheets
            ]
    except InputError:
        raise
    except Exception:  # openpyxl raises whatever its XML parser does
        raise InputError(f"{path}: not a whole .xlsx workbook. Save it as .xlsx or as CSV.") from None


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
