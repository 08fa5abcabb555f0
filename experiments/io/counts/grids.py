"""From a file's bytes to numbered rows of cells."""

import csv
import io
import math
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeAlias

from charset_normalizer import from_bytes

from qdecide.estimators.errors import InputError
from qdecide.experiments.io.counts.cells import is_number, label_of

# A row's number in its file, and its cells without the blank ones at its end.
Row: TypeAlias = tuple[int, list[str]]

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
# In order of preference. A few headings are too little text to guess an encoding from.
_ENCODINGS = ["ascii", "utf_8", "utf_16", "cp1252", "latin_1", "utf_16_le"]
_SEPARATORS = ",;\t| :="


def decoded(content: bytes) -> str:
    """Turn bytes into text, in whichever encoding they have."""
    readings = from_bytes(content, cp_isolation=_ENCODINGS, threshold=math.inf)
    texts = [str(each) for each in sorted(readings, key=lambda r: _ENCODINGS.index(r.encoding))]
    if (text := next((each for each in texts if "\0" not in each), None)) is None:
        raise InputError("it is neither text nor a workbook with a suffix such as .xlsx")
    return text


def sheets(content: bytes) -> dict[str, list[Row]]:
    """Read the rows of each sheet of a workbook."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        return {
            name: numbered(
                book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
            )
            for name in book.sheet_names
        }
    except CalamineError as error:
        raise InputError(f"it cannot be read as a workbook: {error}") from None


def numbered(values: Iterable[Iterable[Any]]) -> list[Row]:
    """Turn rows of numbers and text into the rows that a text file would give."""
    rows = ([_cell_text(value) for value in row] for row in values)
    return [(line, _trimmed(cells)) for line, cells in enumerate(rows, start=1)]


def separator_of(text: str) -> str:
    """The separator under which the start of a text has the most labels and numbers."""

    def score(separator: str) -> int:
        try:
            rows = [cells for _, cells in islice(rows_of(text[:200_000], separator), 150)]
        except InputError:
            return 0
        # Wide rows must not decide, since a title splits into many words.
        fits = [
            [is_number(cell) or label_of(cell) is not None for cell in cells if cell]
            for cells in rows
            if len(cells) > 1 and any(map(is_number, cells))
        ]
        # Spaces and colons also stand inside cells, so they must do clearly better.
        trust = 2 if separator in " :=" else 3
        return trust * sum(min(sum(row), 2) + (sum(row) > 1 and all(row)) for row in fits)

    return max(_SEPARATORS, key=score)


def rows_of(text: str, separator: str) -> Iterator[Row]:
    """Split a text into rows."""
    lines = io.StringIO(text.replace("\t", " ") if separator == " " else text, newline=None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            yield reader.line_num, _trimmed(list(map(str.strip, row)))
    except csv.Error as error:
        raise InputError(f"row {reader.line_num} is not CSV: {error}") from None


def _trimmed(cells: list[str]) -> list[str]:
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _cell_text(value: Any) -> str:
    if isinstance(value, float):
        # With an exponent, no fraction can be taken for thousands.
        return str(int(value)) if value.is_integer() else f"{value:.17e}"
    return "" if value is None else str(value).strip()
