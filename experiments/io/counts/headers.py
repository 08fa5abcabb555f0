"""Finding the header of a table of counts, and what stands in each column."""

import csv
import io
import re
from collections.abc import Iterator
from typing import NamedTuple

from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted
from qdecide.experiments.io.counts.fields import (
    FIELD_NAMES,
    OUTCOME,
    SETTING,
    find_field,
    is_vague,
    plain_outcome,
    unclear_counts,
    word,
)

_SEPARATORS = ",;\t| "
# How many rows of title and notes may stand above the header.
_PREAMBLE_ROWS = 50
# A spreadsheet's error values start as comments do.
COMMENT = re.compile(r"#(?!N/A$|NAME\?|(REF|VALUE|NUM|NULL|DIV/0)!)")


class Columns(NamedTuple):
    """Where the fields stand. A `setting` or `outcome` of None is in the headings of `counts`."""

    header: list[str]
    setting: int | None
    outcome: int | None
    counts: tuple[int, ...]
    headless: bool = False

    @property
    def skipped(self) -> list[str]:
        """The headings of the columns that are not read."""
        used = {self.setting, self.outcome, *self.counts}
        return [name for place, name in enumerate(self.header) if name and place not in used]


def find_start(text: str) -> tuple[int, str, Columns]:
    """The first row that is a header or counts, under the separator that makes it one."""
    # A comment, or a row of settings, is the header only where no plain header follows.
    starts, doubtful = [], []
    for rank, separator in enumerate(_SEPARATORS):
        before, others = 0, 0
        for line, cells in rows_of(text, separator):
            if COMMENT.match(cells[0]):
                # NumPy writes its header as a comment, and people head a column of numbers "#".
                columns = _columns([cells[0].lstrip("# "), *cells[1:]])
                if columns is not None and len(columns.counts) == 1 and not columns.headless:
                    doubtful.append((line, separator, columns))
            elif (columns := _columns(cells)) is not None and columns.setting is None:
                doubtful.append((line, separator, columns))
            elif columns is not None:
                starts.append((line, rank, before, columns))
                break
            elif (others := others + 1) == _PREAMBLE_ROWS:
                break
            else:
                before = line
    if doubtful and not starts:
        return doubtful[0]
    if not starts:
        raise InputError("no header names the columns setting, outcome and count")
    line, rank, before, columns = min(starts)
    for found in doubtful if columns.headless else ():
        if found[1] == _SEPARATORS[rank] and len(found[2].header) == len(columns.header):
            return found
    if columns.headless and before:
        raise InputError(f"row {before} is neither counts nor a header with known names")
    return line, _SEPARATORS[rank], columns


def rows_of(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The numbered rows that are not empty, without their trailing blanks."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"row {reader.line_num} is not CSV: {error}") from None


def _columns(cells: list[str]) -> Columns | None:
    """The columns, if this row is a header, or is counts that need none."""
    if re.fullmatch("[XYZS]+", cells[0].upper()) and len(cells) == 3 and cells[1][:1].isdigit():
        return Columns(cells, 0, 1, (2,), headless=True)
    setting, outcome, count = (find_field(cells, field) for field in FIELD_NAMES)
    if setting is not None and outcome is not None and count is not None:
        columns = Columns(cells, setting, outcome, (count,))
        for name in columns.skipped if is_vague(cells[count]) else ():
            if re.search("count|hit|prob|freq|event|click", word(name)):
                raise unclear_counts(cells[count], name)
        if word(cells[outcome]) == "state" and "measured" in map(word, columns.skipped):
            raise InputError("the outcomes may be under 'state' or 'measured': name one 'outcome'")
        return columns

    outcomes = _places(OUTCOME, list(map(plain_outcome, cells)))
    if len(outcomes) > 1 and outcome is None and (setting is not None or not cells[0]):
        return _without_misprints(
            Columns(cells, setting or 0, None, outcomes), "an outcome in bits"
        )
    settings = _places(SETTING, cells)
    if len(settings) > 1 and setting is None and (outcome is not None or not cells[0]):
        return _without_misprints(Columns(cells, None, outcome or 0, settings), "a setting")
    return None


def _places(pattern: str, cells: list[str]) -> tuple[int, ...]:
    return tuple(place for place, cell in enumerate(cells) if re.fullmatch(pattern, cell))


def _without_misprints(columns: Columns, kind: str) -> Columns:
    """Refuse a heading that looks like a mistyped label, since its counts would be lost."""
    width = len(columns.header[columns.counts[0]])
    lookalike = "[XYZI]" if columns.setting is None else "[01Oo]"
    for name in columns.skipped:
        if name[0].isdigit() or re.fullmatch(f"{lookalike}{{{width}}}", name):
            raise InputError(f"the column {quoted(name)} is not {kind}")
    return columns
