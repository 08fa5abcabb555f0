"""Counts in CSV, as programs write it and as spreadsheets save it again."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from qdecide.estimators.checks import quoted
from qdecide.estimators.errors import InputError
from qdecide.estimators.reconstruction.data.labels import CountTable

# What people call the three fields, in order of preference.
FIELD_NAMES = {
    "setting": ("setting", "basis", "bases", "pauli", "measurement"),
    "outcome": ("outcome", "bitstring", "bits", "result", "state"),
    "count": ("count", "frequency", "occurrence", "n", "shots"),
}
_SEPARATORS = ",;\t| "
# How many rows of title and notes may stand above the header.
_PREAMBLE_ROWS = 50
_OUTCOME = r"[0-3 ]+|0x[0-9a-f]+|0b[01]+"


class _Entry(NamedTuple):
    line: int
    setting: str
    outcome: str
    amount: str


def find_field(names: list[str], field: str) -> int | None:
    """The place among `names` of the one that stands for `field`, whatever its case or number."""
    words = [re.sub(r"[^a-z]", "", name.lower()).removesuffix("s") for name in names]
    for wanted in (name.removesuffix("s") for name in FIELD_NAMES[field]):
        if words.count(wanted) > 1:
            raise InputError(f"more than one column is named {quoted(names[words.index(wanted)])}")
        if wanted in words:
            return words.index(wanted)
    return None


def add_table(table: CountTable, text: str) -> None:
    """Add rows of a setting, an outcome and a count; or rows with a column for each outcome."""
    separator, entries = _entries(text)
    # Spreadsheets read 01 as a number. They do so to every row, so one kept zero rules it out.
    zeros_lost = not any(re.fullmatch("0[0-3 ]+", each.outcome) for each in entries) and any(
        len(each.outcome) == len(each.setting) for each in entries
    )
    for line, setting, outcome, amount in entries:
        try:
            if zeros_lost and outcome.isdigit():
                outcome = outcome.zfill(len(setting))
            table.add(setting, [(outcome, parse_count(amount, separator))])
        except InputError as error:
            raise InputError(f"row {line}: {error}") from None


def parse_count(text: str, separator: str = "") -> float:
    """A number as people type it. Its sign and wholeness are for `CountTable` to judge."""
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text) and not separator == text[-4] == ",":
        raise InputError(
            f"the count {quoted(text)} may be a fraction or thousands: write digits alone"
        )
    if grouped := re.fullmatch(r"([1-9]\d{0,2}([.,'’\s])\d{3}(?:\2\d{3})*)((?!\2)[.,]\d+)?", text):
        text = grouped[1].replace(grouped[2], "") + (grouped[3] or "")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise InputError(f"the count {quoted(text)} is not a number") from None


def _entries(text: str) -> tuple[str, list[_Entry]]:
    """The separator under which the text has a header or a row of counts, and its entries."""
    starts = []
    for separator in _SEPARATORS:
        for index, (line, cells) in enumerate(islice(_rows(text, separator), _PREAMBLE_ROWS)):
            if (columns := _columns(cells)) is not None:
                starts.append((line, _SEPARATORS.index(separator), index, columns))
                break
    if not starts:
        raise InputError("no header names the columns setting, outcome and count")
    _, choice, index, columns = min(starts)
    rows = list(_rows(text, _SEPARATORS[choice]))
    header = rows[index][1]
    if columns.headless and index:
        raise InputError(
            f"row {rows[index - 1][0]} is neither counts nor a header with known names"
        )
    body = [row for row in rows[index:] if columns.headless or row[1] != header]
    return _SEPARATORS[choice], [each for row in body for each in _read(*row, header, columns)]


class _Columns(NamedTuple):
    """Where the fields stand. Without an `outcome` column, the headings of `counts` are those."""

    setting: int
    outcome: int | None
    counts: tuple[int, ...]
    headless: bool = False


def _columns(cells: list[str]) -> _Columns | None:
    if re.fullmatch("[XYZS]+", cells[0].upper()) and len(cells) == 3 and cells[1][:1].isdigit():
        return _Columns(0, 1, (2,), headless=True)
    setting, outcome, count = (find_field(cells, field) for field in FIELD_NAMES)
    if setting is not None and outcome is not None and count is not None:
        return _Columns(setting, outcome, (count,))
    wide = tuple(i for i, cell in enumerate(cells) if re.fullmatch(_OUTCOME, _outcome(cell)))
    if len(wide) > 1 and (setting is not None or not cells[0]) and outcome is None:
        ignored = [cell for i, cell in enumerate(cells) if i not in wide and cell[:1].isdigit()]
        if ignored:
            raise InputError(f"the column {quoted(ignored[0])} is not an outcome in bits")
        return _Columns(setting or 0, None, wide)
    return None


def _read(line: int, cells: list[str], header: list[str], columns: _Columns) -> Iterator[_Entry]:
    if len(cells) > len(header):
        raise InputError(f"row {line} has {len(cells)} cells, and the table {len(header)} columns")
    cells = cells + [""] * (len(header) - len(cells))
    used = {columns.setting, columns.outcome, *columns.counts}
    if not any(cell for place, cell in enumerate(cells) if place in used):
        return  # A remark in another column.
    for place in columns.counts:
        if columns.outcome is not None:
            yield _Entry(
                line, cells[columns.setting], _outcome(cells[columns.outcome]), cells[place]
            )
        else:
            yield _Entry(line, cells[columns.setting], _outcome(header[place]), cells[place] or "0")


def _outcome(cell: str) -> str:
    """An outcome without the marks that keep it text in a spreadsheet, or that make it a float."""
    return re.sub(r"[.,]0+$", "", cell.strip("='\"|>⟩")).lower()


def _rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The numbered rows that are neither empty nor comments, without their trailing blanks."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells and not cells[0].startswith("#"):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"row {reader.line_num} is not CSV: {error}") from None
