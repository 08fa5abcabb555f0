"""Finding the header of a table of counts, and what stands in each column."""

import re
from typing import NamedTuple

from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted
from qdecide.experiments.reconstruction.files.fields import (
    FIELD_NAMES,
    OUTCOME,
    SETTING,
    find_field,
    is_vague,
    plain_outcome,
    unclear_counts,
    word,
)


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


def columns_of(cells: list[str]) -> Columns | None:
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
