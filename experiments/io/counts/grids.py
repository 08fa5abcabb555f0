"""From a text or a workbook to numbered rows of cells."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeAlias

from qdecide.estimators.errors import InputError
from qdecide.experiments.io.counts.cells import is_number, label_of

# A row's number in its file, and its cells without the blank ones at its end.
Row: TypeAlias = tuple[int, list[str]]

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_SEPARATORS = ",;\t| :=&"


def sheets(content: bytes) -> dict[str, list[Row]]:
    """Read the rows of each sheet of a workbook."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        found = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names)
        return {sheet.name: numbered(sheet.to_python(skip_empty_area=False)) for sheet in found}
    except CalamineError as error:
        raise InputError(f"it cannot be read as a workbook: {error}") from None


def numbered(values: Iterable[Iterable[Any]]) -> list[Row]:
    """Turn rows of numbers and text into the rows that a text file would give."""
    return [(line, _trimmed(map(_cell_text, row))) for line, row in enumerate(values, start=1)]


def separator_of(text: str) -> str:
    """The separator under which the start of a text has the most labels and numbers."""

    def score(separator: str) -> int:
        try:
            rows = [cells for _, cells in islice(rows_of(text[:200_000], separator), 150)]
        except InputError:
            return 0
        # Wide rows must not decide, since a title splits into many words.
        fits = [
            [is_number(cell) or bool(label_of(cell)) for cell in cells if cell]
            for cells in rows
            if len(cells) > 1 and any(map(is_number, cells))
        ]
        # Spaces and colons also stand inside cells, so they must do clearly better.
        trust = 2 if separator in " :=" else 3
        return trust * sum(min(sum(row), 2) + (sum(row) > 1 and all(row)) for row in fits)

    return max(_SEPARATORS, key=score)


def rows_of(text: str, separator: str) -> Iterator[Row]:
    """Split a text into rows."""
    if separator in " &":
        # Aligned columns mix tabs with spaces, and LaTeX ends its rows.
        text = re.sub(r"\\\\|\\hline", "", text).replace("\t", " ")
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            yield reader.line_num, _trimmed(row)
    except csv.Error as error:
        raise InputError(f"row {reader.line_num} is not CSV: {error}") from None


def _trimmed(row: Iterable[str]) -> list[str]:
    cells = list(map(str.strip, row))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _cell_text(value: Any) -> str:
    if isinstance(value, float):
        # With an exponent, no fraction can be taken for thousands.
        return str(int(value)) if value.is_integer() else f"{value:.17e}"
    return "" if value is None else str(value)
