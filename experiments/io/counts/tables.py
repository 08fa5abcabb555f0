"""Counts in CSV, as programs write it and as spreadsheets save it again."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import dropwhile

from qdecide.estimators.data.labels import CountTable, whole_count
from qdecide.estimators.errors import InputError
from qdecide.experiments.io.counts.fields import (
    SETTING,
    is_vague,
    parse_count,
    plain_outcome,
    unclear_counts,
)
from qdecide.experiments.io.counts.headers import COMMENT, Columns, find_start, rows_of

_TOTALS = {"total", "totals", "total:", "sum", "grand total"}

# A setting and an outcome, as they are written.
_Label = tuple[str, str]
# A count as it is written, after its row and its label.
_Entry = tuple[int, _Label, str]


def add_table(table: CountTable, text: str) -> None:
    """Add rows of a setting, an outcome and a count; or a column for each outcome or setting."""
    start, separator, columns = find_start(text)
    totals, first_rows = Counter[_Label](), dict[_Label, int]()
    for line, label, amount in _unmerged(_entries(text, start, separator, columns)):
        try:
            totals[label] += whole_count(parse_count(amount, separator))
        except InputError as error:
            raise InputError(f"row {line}: {error}") from None
        first_rows.setdefault(label, line)
    _check_not_totals(totals, columns)

    headings = [columns.header[place] for place in columns.counts if columns.outcome is None]
    outcomes = {each: plain_outcome(each) for each in (*headings, *(label[1] for label in totals))}
    widths = {len(setting) for setting, _ in totals}
    # Spreadsheets read 01 as a number. They do so to every row, so one kept zero rules it out.
    zeros_lost = not any(re.fullmatch("0[0-3 ]+", each) for each in outcomes.values()) and any(
        len(each) in widths for each in outcomes.values()
    )
    for (setting, written), total in totals.items():
        outcome = outcomes[written]
        if zeros_lost and outcome.isdigit():
            outcome = outcome.zfill(len(setting))
        try:
            table.add(setting, [(outcome, total)])
        except InputError as error:
            raise InputError(f"row {first_rows[setting, written]}: {error}") from None


def _entries(text: str, start: int, separator: str, columns: Columns) -> Iterator[_Entry]:
    """Each count of the table's body."""
    header, counted = columns.header, set(columns.counts)
    for line, cells in dropwhile(lambda row: row[0] < start, rows_of(text, separator)):
        if COMMENT.match(cells[0]) or (cells == header and not columns.headless):
            continue
        if len(cells) > len(header):
            raise InputError(
                f"row {line} has {len(cells)} cells, and the table {len(header)} columns"
            )
        if any(_holds_rows(cell, separator) for cell in cells if "\n" in cell):
            raise InputError(f"a quote is left open, and takes in the rows up to row {line}")
        setting, outcome = _cell(cells, columns.setting), _cell(cells, columns.outcome)
        if not _TOTALS.isdisjoint((setting.lower(), outcome.lower())):
            continue
        filled = [place for place, cell in enumerate(cells) if cell and place in counted]
        if columns.setting is None:
            yield from ((line, (header[place], outcome), cells[place]) for place in filled)
        elif columns.outcome is None:
            yield from ((line, (setting, header[place]), cells[place]) for place in filled)
        elif setting or outcome or filled:
            yield line, (setting, outcome), _cell(cells, columns.counts[0])


def _cell(cells: list[str], place: int | None) -> str:
    return cells[place] if place is not None and place < len(cells) else ""


def _unmerged(entries: Iterable[_Entry]) -> Iterator[_Entry]:
    """Fill in the settings of merged cells, of which a spreadsheet saves the first alone."""
    above, outcomes = "", set[str]()
    first_blank, is_repeated = 0, False
    for line, (setting, outcome), amount in entries:
        if setting:
            is_repeated |= setting == above
            above, outcomes = setting, set()
        else:
            first_blank = first_blank or line
        # Where other rows repeat their setting, or an outcome comes again, a blank is a gap.
        if first_blank and (is_repeated or not above or not outcome or outcome in outcomes):
            raise InputError(f"row {first_blank if is_repeated else line} has no setting")
        outcomes.add(outcome)
        yield line, (above, outcome), amount


def _holds_rows(cell: str, separator: str) -> bool:
    """Whether a cell's later lines look like the table's rows, and not like a long remark."""
    rows = (list(map(str.strip, line.split(separator))) for line in cell.split("\n")[1:])
    return any(
        sum(bool(re.fullmatch(f"{SETTING}|[\\d.]+", each)) for each in row) > 2 for row in rows
    )


def _check_not_totals(totals: Counter[_Label], columns: Columns) -> None:
    """Refuse a column of "shots" that is alike for all outcomes, if another could be the counts."""
    name = columns.header[columns.counts[0]]
    if is_vague(name) and columns.skipped:
        settings = {setting for setting, _ in totals}
        if len({(label[0], n) for label, n in totals.items()}) == len(settings) < len(totals):
            raise unclear_counts(name, columns.skipped[0])
