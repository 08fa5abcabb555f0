"""Rows with roles: what a program's data and every format of file become before they are judged."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from numbers import Real
from typing import Any, Self

import numpy as np

from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.data.dataset import Side
from qdecide.estimators.data.labels import measurement_of, setting_letters, state_letters
from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted

_MANY = (Mapping, list, tuple, np.ndarray)


@dataclass(frozen=True)
class Rows:
    """Entries of data, each with one number.

    Attributes:
        cells: A cell for each row under each role. "setting" is always there, and holds
            projectors too. The other roles are "outcome", "ket", "input", "value", "shots",
            "exposure" (in seconds), "efficiency", "background", "background rate", and the "line"
            of a file. Without values, each row is one shot. Other keys are only carried along.
        kind: What the values are: "count", "rate" (per second), "probability", "expectation", or
            "value" if they must show it themselves.
    """

    cells: Mapping[Any, Sequence[Any]]
    kind: str = "value"

    def __len__(self) -> int:
        return len(self.cells["setting"])

    def __contains__(self, role: Hashable) -> bool:
        return role in self.cells

    def __getitem__(self, role: Hashable) -> Sequence[Any]:
        return self.cells[role] if role in self.cells else [None] * len(self)

    def take(self, rows: Sequence[int]) -> Self:
        """Return the rows at some indices."""
        cells = {role: [*map(each.__getitem__, rows)] for role, each in self.cells.items()}
        return replace(self, cells=cells)

    def having(self, cells: Mapping[Any, Sequence[Any]]) -> Self:
        """Return the rows with further cells, or with other ones under some roles."""
        return replace(self, cells={**self.cells, **cells})

    def settings(self) -> IntArray:
        """Return the number of each row's setting, with its input, in order of appearance."""
        own = self["setting"]
        return numbered(zip(self["input"], own, strict=True) if "input" in self else own)

    def groups(self, *roles: Hashable) -> list[list[int]]:
        """Return the indices of the rows that agree under some roles, in order of appearance."""
        found: dict[Hashable, list[int]] = {}
        for row, key in enumerate(zip(*(self[role] for role in roles), strict=True)):
            found.setdefault(key, []).append(row)
        return list(found.values())

    def refusal(self, row: int, reason: object, *roles: str) -> InputError:
        """Return an error that names a row by its line, and by its cells under some roles."""
        named = ", ".join(f"{role} {quoted(self[role][row])}" for role in roles if role in self)
        line = f"row {self['line'][row]}" if "line" in self else ""
        return InputError(": ".join(filter(None, [line, named, str(reason)])))

    def require(self, is_fine: Any, reason: Callable[[int], str]) -> None:
        """Refuse the first row that is not fine, for the reason that its index gives."""
        if not np.all(is_fine):
            row = int(np.argmin(is_fine))
            raise self.refusal(row, reason(row), *(("setting", "outcome") * ("outcome" in self)))

    def parsed(self, role: Hashable, parse: Callable[[Any], Any], *named: str) -> list[Any]:
        """Return the cells of a role after `parse`, which sees each different one once."""
        cells, found = self[role], {}
        for cell in dict.fromkeys(cells):
            try:
                found[cell] = parse(cell)
            except InputError as error:
                raise self.refusal(cells.index(cell), error, *named) from None
        return list(map(found.__getitem__, cells))

    def numbers(self, role: str) -> FloatArray:
        """Return the cells of a role as finite numbers."""
        cells = self[role]
        kinds = {*map(type, cells)}
        wrong = {kind for kind in kinds if kind is bool or not issubclass(kind, Real)}
        own = [math.nan if type(cell) in wrong else cell for cell in cells] if wrong else cells
        values = np.array(own)
        reason = "a count must be a whole number from 0 up, not "
        self.require(np.abs(values) < math.inf, lambda row: reason + quoted(cells[row]))
        # Python's own whole numbers may be too large for a float.
        return np.asarray(values.clip(-1e100, 1e100) if values.dtype == object else values, float)

    def shots(self, what: str) -> FloatArray:
        """Return the shots of each row's setting, of which a table may fill in one row alone."""
        setting = self.settings()
        own, most = np.array(self.cells.get("shots", 0), dtype=float), np.zeros(len(self))
        np.maximum.at(most, setting, own)
        reason = "and needs the number of shots: give shots= or --shots, or a column or key 'shots'"
        self.require(most[setting] > 0, lambda _: f"{what} is not a count, {reason}")
        return np.where(own > 0, own, most[setting])

    def watched(self) -> tuple[FloatArray, FloatArray | None]:
        """Return each row's exposure times its efficiency, and any background."""
        factors = [self.cells.get(role, np.ones(len(self))) for role in ("exposure", "efficiency")]
        background = self.numbers("background") if "background" in self else None
        return np.prod(factors, axis=0), background

    def unpacked(self, qubit0: Side) -> Self:
        """Give a row to each outcome, where one value holds all the counts of its setting."""
        if not any(issubclass(kind, _MANY) for kind in {*map(type, self["value"])}):
            return self
        origins, outcomes, values = list[int](), list[Any](), list[Any]()
        for row, (held, outcome) in enumerate(zip(self["value"], self["outcome"], strict=True)):
            try:
                counts = _by_outcome(self["setting"][row], outcome, held, qubit0)
            except InputError as error:
                raise self.refusal(row, error, "setting") from None
            origins += [row] * len(counts)
            outcomes += counts.keys()
            values += counts.values()
        return self.take(origins).having({"outcome": outcomes, "value": values})


def numbered(keys: Iterable[Hashable]) -> IntArray:
    """Number different keys in order of appearance.

    Args:
        keys: The keys.

    Returns:
        The number of each.
    """
    own = list(keys)
    numbers = {key: number for number, key in enumerate(dict.fromkeys(own))}
    return np.fromiter(map(numbers.__getitem__, own), np.int64, len(own))


def _by_outcome(setting: object, outcome: object, held: Any, qubit0: Side) -> Mapping[Any, Any]:
    """One row's value as a mapping. A list holds shots, or the counts in rising order."""
    if isinstance(held, Mapping):
        return held
    if not (isinstance(held, _MANY) and np.iterable(held)):
        if outcome in (None, ""):
            raise InputError("it must map outcomes to counts, as the other settings do")
        return {outcome: held}
    if len(held) and all(isinstance(each, str | tuple) for each in held):
        return Counter(held)
    if state_letters(setting) and not setting_letters(setting):
        raise InputError("a projector has one count: give each run a key or a column of its own")
    shape = measurement_of(setting, qubit0).shape[:: 1 if qubit0 == "left" else -1]
    # A qubit that was not measured may have a bit or none.
    for sizes in (full := [max(size, 2) for size in shape], shape):
        if len(held) == math.prod(sizes):
            outcomes = product(*([str(digit) for digit in range(size)] for size in sizes))
            return dict(zip(map("".join, outcomes), held, strict=True))
    reason = f"one for each outcome in rising order, not {len(held)}"
    raise InputError(f"a list needs {np.prod(full, dtype=float):g} counts, {reason}")
