"""A table's columns, parsed once for all its experiments."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.checks import complex_array
from qdecide.estimators.data.reading import Reading
from qdecide.estimators.data.records import amounts
from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted
from qdecide.experiments.io.counts.cells import (
    decimal_mark,
    label_of,
    parse_amplitudes,
    parse_number,
    plain_outcome,
)
from qdecide.experiments.io.counts.columns import VALUE_ROLES, Column, Table, words
from qdecide.experiments.io.counts.documents import parse_document
from qdecide.experiments.io.counts.fields import SETTLE, Fields
from qdecide.experiments.io.counts.units import hertz_of, seconds_of

# What gives a column its place in a label: a number, a letter, or the first letter of a name.
_RANK = re.compile(r"\b(?:\d+\b|[a-d]\b|a(?=lice)|b(?=ob)|c(?=harlie))")
_NEEDS_TIMES = "needs its time: give a column 'seconds', or exposures= or --seconds"


@dataclass(frozen=True)
class Entries:
    """Each row's labels and numbers. A property raises `InputError` for the first bad cell.

    Attributes:
        table: The table.
        fields: Its columns by their use.
        reading: The caller's options, with the conventions that the file states.
        as_process: Whether inputs are part of a row's setting.
    """

    table: Table
    fields: Fields
    reading: Reading
    as_process: bool

    def __len__(self) -> int:
        return len(self.table.columns[0].cells)

    @property
    def kind(self) -> str:
        """The role of the values, or "" if each row is one shot."""
        if (column := self.fields.value) is None:
            return ""
        return column.role if column.role in VALUE_ROLES else "count"

    @cached_property
    def settings(self) -> Sequence[Any]:
        """The setting or the projector of each row, or the text of its ket."""
        label = cache(lambda cell: label_of(cell) or cell)
        columns = [list(map(label, self._unmerged(c))) for c in self.ordered(self.fields.labels)]
        return _joined(columns, "") or [""] * len(self)

    @cached_property
    def outcomes(self) -> Sequence[Any]:
        """The outcome of each row, or None."""
        plain = cache(plain_outcome)
        columns = [list(map(plain, _hashable(c))) for c in self.ordered(self.fields.outcomes)]
        return _joined(columns, " ") or [None] * len(self)

    @cached_property
    def inputs(self) -> Sequence[Any]:
        """The input of each row of a process, or None."""
        if not self.as_process:
            return [None] * len(self)
        return list(map(plain_outcome, self._unmerged(self.fields.extras["input"])))

    @cached_property
    def values(self) -> list[Any]:
        """The number of each row, with rates turned into counts."""
        if (column := self.fields.value) is None:
            return []
        if self.kind != "rate":
            return self._parsed(column, is_count=self.kind == "count")
        if self.times is None:
            raise InputError(f"a rate {_NEEDS_TIMES}")
        return list(np.rint(self._amounts(column) * self.times))

    @cached_property
    def shots(self) -> FloatArray | None:
        """The shots of each row's setting, or 0 where a cell is blank."""
        if (shots := self._extra("shots", blank=0)) is not None and (shots % 1).any():
            raise self.table.refusal(int((shots % 1).argmax()), "shots must be a whole number")
        return shots

    @cached_property
    def efficiencies(self) -> FloatArray | None:
        """The relative efficiency of each row's detectors."""
        return self._extra("efficiency")

    @cached_property
    def has_exposures(self) -> bool:
        """Whether a column is clearly of exposures. A plain "time" may be a clock or a sweep."""
        column = self.fields.extras.get("exposure")
        # Beside Pauli counts, a duration is more often that of a circuit or of a job.
        clear = "expos|integr|acq|second|count|meas" + "|durat" * self.fields.has_projectors
        return column is not None and (
            column.is_certain or bool(re.search(clear, words(column.name)))
        )

    @cached_property
    def times(self) -> FloatArray | None:
        """How long each row was counted."""
        times = self._extra("exposure")
        rises = times is not None and len(times) > 3 and (np.diff(times) > 0).all()
        if rises and not self.has_exposures:
            name = quoted(self.fields.extras["exposure"].name)
            raise InputError(f"{name} always rises, so it may be a clock or exposures: {SETTLE}")
        return self._or_option("exposures", times)

    @cached_property
    def background(self) -> FloatArray | None:
        """The accidental counts expected in each row."""
        counts, rates = self._extra("background"), self._extra("background rate")
        column = self.fields.extras.get("background")
        if (
            column
            and self.kind == "rate"
            and not (column.is_certain or "count" in words(column.name))
        ):
            raise InputError(
                f"beside rates, {quoted(column.name)} may be a 'background' in counts or a "
                f"'background rate': {SETTLE}"
            )
        if counts is None and rates is not None:
            if self.times is None:
                raise InputError(f"a rate of accidentals {_NEEDS_TIMES}")
            counts = rates * self.times
        return self._or_option("background", counts)

    def ket(self, row: int) -> ComplexArray:
        """Return the ket or the effect of one row, whose first column is the left factor."""
        try:
            cells = [parse_amplitudes(column.cells[row]) for column in self.fields.labels]
            return reduce(np.kron, [complex_array("a ket", cell) for cell in cells])
        except InputError as error:
            raise self.table.refusal(row, error) from None

    def ordered(self, columns: list[Column]) -> list[Column]:
        """Put columns of single qubits in the order of a label. Numbers from 0 name qubits."""
        found = [_RANK.findall(words(column.name))[-1:] for column in columns]
        ranked = {each[0].zfill(9): c for each, c in zip(found, columns, strict=True) if each}
        if len(ranked) < len(columns):
            return columns
        rising = [ranked[rank] for rank in sorted(ranked)]
        is_from_zero = min(ranked, default="") == "0" * 9
        # A whole label beside these columns is in the order in which they stand.
        if not is_from_zero and 1 in (len(self.fields.labels), len(self.fields.outcomes)):
            return columns
        return rising[::-1] if is_from_zero and self.reading.qubit0 == "right" else rising

    def _or_option(self, name: str, own: FloatArray | None) -> FloatArray | None:
        if (value := getattr(self.reading, name)) is None:
            return own
        if own is not None:
            raise InputError(f"the file has its own {name}, so give none beside it")
        return amounts(name, value, len(self))

    def _extra(self, role: str, blank: Any = "") -> FloatArray | None:
        column = self.fields.extras.get(role)
        return None if column is None else self._amounts(column, blank)

    def _amounts(self, column: Column, blank: Any = "") -> FloatArray:
        numbers = self._parsed(column, is_count=column.role == "shots", blank=blank)
        for row, number in enumerate(numbers):
            if type(number) not in (int, float) or not 0 <= number < 1e100:
                reason = f"{quoted(column.name)} must be a number from 0 up, not {quoted(number)}"
                raise self.table.refusal(row, reason)
        # Times are in seconds and rates per second, unless the heading names a unit.
        unit = {"exposure": seconds_of, "rate": hertz_of, "background rate": hertz_of}
        scale = unit[column.role](column.name) if column.role in unit else None
        return np.asarray(np.array(numbers, dtype=float) * (scale or 1))

    def _parsed(self, column: Column, *, is_count: bool, blank: Any = "") -> list[Any]:
        numbers = []
        for row, cell in enumerate(column.cells):
            try:
                if isinstance(cell, str) and cell.startswith(("{", "[")):
                    cell = parse_document(cell)
                numbers.append(parse_number(blank if cell == "" else cell, self._mark, is_count))
            except InputError as error:
                raise self.table.refusal(row, f"under {quoted(column.name)}, {error}") from None
        return numbers

    @cached_property
    def _mark(self) -> str:
        columns = filter(None, [self.fields.value, *self.fields.extras.values()])
        return decimal_mark((cell for c in columns for cell in c.cells), self.table.separator)

    def _unmerged(self, column: Column) -> Sequence[Any]:
        """Fill in merged cells, of which a spreadsheet saves the first alone."""
        if "" not in (cells := _hashable(column)):
            return cells
        lines = self.table.rows or range(len(cells))
        is_new = [True, *(above != line for above, line in pairwise(lines))]
        firsts = [cell for cell, new in zip(cells, is_new, strict=True) if new]
        # Where other rows repeat their label, or an outcome comes again, a blank is a gap.
        is_repeated = any(above != "" and above == cell for above, cell in pairwise(firsts))
        is_whole_label = [column] == self.fields.labels
        filled, seen = list[Any](), set[Any]()
        for row, (cell, outcome) in enumerate(zip(cells, self.outcomes, strict=True)):
            if cell != "":
                seen = set() if is_new[row] else seen
            elif is_repeated or not filled or (is_whole_label and outcome in (*seen, "")):
                raise self.table.refusal(row, f"its {column.role or 'setting'} is blank")
            filled.append(filled[-1] if cell == "" else cell)
            seen.add(outcome)
        return filled


def _joined(columns: list[list[Any]], between: str) -> list[Any]:
    if len(columns) == 1:
        return columns[0]
    return [between.join(map(str, cells)) for cells in zip(*columns, strict=True)]


def _hashable(column: Column) -> Sequence[Any]:
    """The cells, with what JSON holds beside text written as text."""
    if set(map(type, column.cells)) == {str}:
        return column.cells
    return [cell if isinstance(cell, str | tuple) else str(cell) for cell in column.cells]
