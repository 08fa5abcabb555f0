"""Which column holds what, once the cells have had their say beside the headings."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted
from qdecide.experiments.io.counts.cells import is_number, is_projector, label_of, plain_outcome
from qdecide.experiments.io.counts.columns import NUMBER_ROLES, VALUE_ROLES, Column, Table, words

SETTLE = "say what each holds with columns= or --column"
_PLAIN = ("setting", "outcome", "count")
# A column for each qubit's bit, as in q0 or ion 2.
_BIT = re.compile(r"(q|qubit|bit|c|ion|m|atom) \d+")


@dataclass(frozen=True)
class Fields:
    """The columns of a table by their use.

    Attributes:
        labels: The setting, projector or ket, in one column or in one for each qubit.
        outcomes: The outcome likewise. Projectors and expectation values have none.
        value: The number of each row, or None if each row is one shot.
        extras: The columns that go with it, under their roles.
        others: The rest, which may tell experiments apart.
    """

    labels: list[Column]
    outcomes: list[Column]
    value: Column | None
    extras: dict[str, Column]
    others: list[Column]

    @cached_property
    def has_kets(self) -> bool:
        """Whether the rows bring their own kets or effects."""
        return any(each.role == "ket" and not _mostly(each, label_of) for each in self.labels)

    @cached_property
    def has_projectors(self) -> bool:
        """Whether each row is the count behind one projector."""
        return any(_mostly(each, _is_projector_cell) for each in self.outcomes or self.labels)

    @classmethod
    def of(cls, table: Table) -> Self:
        """Assign the columns.

        Args:
            table: Any table.

        Returns:
            Its columns by their use.

        Raises:
            InputError: If the counts or their labels are missing, or may be in two places.
        """
        free = [column for column in table.columns if column.sample()]
        if {*_PLAIN} <= {column.name.lower() for column in free if not column.is_certain}:
            # Beside the plain headings, a column such as "result" or "bits" is only a remark.
            for column in free:
                if column.role in (*_PLAIN, "ket") and column.name.lower() not in _PLAIN:
                    column.role = column.role if column.is_certain else ""

        def take(columns: list[Column]) -> list[Column]:
            free[:] = [column for column in free if column not in columns]
            return columns

        labels = take(_labels(free))
        paulis = [each for each in labels if _mostly(each, _is_pauli_cell)]
        if paulis or not any(_mostly(each, label_of) for each in labels):
            outcomes = take(_outcomes(free))
        else:
            # Beside projectors, q1 is a wave plate's angle and "state" the one that was prepared.
            outcomes = take([c for c in _named(free, "outcome") if _mostly(c, _is_projector_cell)])
        if paulis and not outcomes:
            # Beside a Pauli setting, H, V and the others name its outcomes.
            labels, outcomes = paulis, [each for each in labels if each not in paulis]
        value = _value(free, labels, outcomes)
        if stray := [each for each in _named(free, "outcome") if each is not value]:
            raise InputError(f"projectors have no outcomes, as under {quoted(stray[0].name)}")
        if value is None and (blank := _named(table.columns, *VALUE_ROLES)):
            raise InputError(f"the column {quoted(blank[0].name)} is empty")
        take([value] if value else [])
        extras = {}
        for role in (*NUMBER_ROLES, "qubit0", "circular", "input"):
            found = [
                each for each in _named(free, role) if role not in NUMBER_ROLES or _is_numeric(each)
            ]
            found = [each for each in found if "shot" in each.name.lower()] or found
            if value and "coinc" in value.name.lower():
                # A detector's dark counts are no background to coincidences.
                found = [
                    each for each in found if each.is_certain or "dark" not in each.name.lower()
                ]
            if role == "qubit0":
                found = [each for each in found if not _is_numeric(each)]
            if extra := _single(found, role):
                extras[role] = extra
        take([*extras.values()])
        return cls(labels, outcomes, value, extras, free)


def is_index(column: Column) -> bool:
    """Whether a column only numbers the rows."""
    first = [str(cell) for cell in column.cells[:4]]
    return first in ([str(start + n) for n in range(len(first))] for start in (0, 1))


def _named(columns: Sequence[Column], *roles: str) -> list[Column]:
    """The columns with one of these roles; only the certain ones, if there are any."""
    found = [column for column in columns if column.role in roles]
    return [column for column in found if column.is_certain] or found


def _single(columns: Sequence[Column], what: str) -> Column | None:
    if len(columns) > 1:
        first, second = (quoted(column.name) for column in columns[:2])
        raise InputError(
            f"more than one column may hold the {what}, {first} and {second}: {SETTLE}"
        )
    return columns[0] if columns else None


def _mostly(column: Column, test: Callable[[Any], object]) -> bool:
    cells = [cell for cell in column.sample() if isinstance(cell, str | int | float | tuple)]
    return 2 * sum(bool(test(cell)) for cell in cells) >= max(len(column.sample()), 1)


def _is_projector_cell(cell: Any) -> bool:
    return is_projector(label_of(cell))


def _is_pauli_cell(cell: Any) -> bool:
    return label_of(cell) is not None and not is_projector(label_of(cell))


def _is_numeric(column: Column) -> bool:
    return _mostly(column, lambda cell: is_number(str(cell)))


def _is_constant(column: Column) -> bool:
    return all(cell == column.cells[0] for cell in column.sample())


def _labels(columns: list[Column]) -> list[Column]:
    if kets := [each for each in _named(columns, "ket") if not _mostly(each, label_of)]:
        return kets
    lettered = [each for each in columns if _mostly(each, label_of)]
    single = [
        each for each in lettered if _mostly(each, lambda cell: len(label_of(cell) or "") == 1)
    ]
    unnamed = [each for each in _named(lettered, "", "qubit0", "ket") if not _is_constant(each)]
    found = _named(lettered, "setting") or unnamed or _named(lettered, "outcome", "experiment")[-1:]
    if whole := [each for each in found if each not in single]:
        found = [each for each in whole if not _is_constant(each)] or whole[:1]
        if len({_mostly(each, _is_pauli_cell) for each in found}) < len(found):
            _single(found, "settings")
    elif found and not found[0].is_certain:
        # Each qubit has a column, and not all their headings need be known.
        found = [each for each in single if each in (*found, *unnamed)]
    # A plain list of counts has no labels: the caller names its measurement.
    if found or any(isinstance(each.cells[0], list) for each in _named(columns, *VALUE_ROLES)):
        return found
    if named := _named(columns, "setting"):
        return named[:1]
    raise InputError(f"no header names a column of settings or projectors: {SETTLE}")


def _outcomes(columns: list[Column]) -> list[Column]:
    def is_bits(cell: Any) -> bool:
        return bool(re.fullmatch(r"[01 ]+|[-+]+1?|0x\w+", str(plain_outcome(cell))))

    def is_bit(cell: Any) -> bool:
        return str(plain_outcome(cell)) in ("0", "1", "+", "-", "+1", "-1")

    found = _named(columns, "outcome")
    bits = [each for each in columns if _BIT.fullmatch(words(each.name)) and not each.is_certain]
    found = found or [each for each in bits if all(map(is_bit, each.sample()))]
    if len(found) > 1 and all(_mostly(each, is_bit) for each in found):
        return found
    found = found or [
        each
        for each in columns
        if re.fullmatch("(basis |measured )?states?|measured|measurements?", words(each.name))
        and not each.is_certain
        and (all(map(is_bits, each.sample())) or _mostly(each, _is_projector_cell))
    ]
    return [column] if (column := _single(found, "outcomes")) else []


def _value(columns: list[Column], labels: list[Column], outcomes: list[Column]) -> Column | None:
    """The column of values, or None if each row is one shot."""
    named = _named(columns, *VALUE_ROLES)
    for role in VALUE_ROLES:
        found = _named(named, role)
        if found := [each for each in found if "coinc" in each.name.lower()] or found:
            return _single(found, "counts")
    unknown = [
        each
        for each in columns
        if each.role in ("", "outcome")
        and _is_numeric(each)
        and not is_index(each)
        and not _is_constant(each)
    ]
    # The one rule for a column such as "shots": it holds the counts if no other column could.
    if shots := _named(columns, "shots"):
        is_stated = _is_constant(shots[0]) and len(shots[0].cells) > 4
        if unknown or not is_stated:
            return _single([*shots, *unknown], "counts")
    if not outcomes and not unknown:
        raise InputError(
            "no column holds raw counts, rates, probabilities or expectation values: " + SETTLE
        )
    if not outcomes:
        return _single(unknown, "counts")
    rows = zip(*(map(str, each.cells) for each in labels + outcomes), strict=True)
    if unknown and len(outcomes[0].cells) < 4 * len(set(rows)):
        raise InputError(
            f"each row may be one shot, or {quoted(unknown[0].name)} its count: {SETTLE}"
        )
    return None
