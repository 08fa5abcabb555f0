"""Counts under the labels of their settings and outcomes, as Qiskit and people write them."""

import re
from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.checks import one_of
from qdecide.estimators.data.limits import check_qubits, check_total
from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted

# The end of a label at which qubit 0 stands. Qiskit's is the right.
Side: TypeAlias = Literal["right", "left"]
LabelledCounts: TypeAlias = dict[str, dict[str, int]]


def checked_side(qubit0: Side) -> Side:
    """The side that a caller named."""
    return "left" if one_of("qubit0", qubit0, get_args(Side)) == "left" else "right"


class CountTable:
    """Counts gathered one entry at a time, in Qiskit's order. Repeated entries add up.

    A setting has a letter for each qubit: X, Y or Z, with a bit for each in its outcomes; or S
    on every qubit for the SIC, with a digit from 0 to 3 that indexes `sic_povm(2).effects`.
    """

    def __init__(self, qubit0: Side = "right") -> None:
        self._direction = 1 if checked_side(qubit0) == "right" else -1
        self._rows: dict[str, list[int]] = {}
        self._indices: dict[Any, int] = {}
        self.qubits, self.is_sic = 0, False

    @classmethod
    def of(cls, counts: Mapping[Any, Any], qubit0: Side = "right") -> "CountTable":
        """The table of a mapping from settings to their counts."""
        table = cls(qubit0)
        for setting, outcomes in counts.items():
            if not isinstance(outcomes, Mapping):
                raise InputError(
                    f"setting {quoted(setting)} must map outcomes to counts, "
                    'as in {"XZ": {"00": 480, "11": 520}}'
                )
            table.add(setting, outcomes.items())
        return table

    @property
    def base(self) -> int:
        """The number of outcomes on one qubit."""
        return 4 if self.is_sic else 2

    def add(self, setting: object, outcomes: Iterable[tuple[Any, Any]]) -> None:
        """Add pairs of an outcome and its count. An outcome is digits, hexadecimal or an int."""
        row, indices = self._row(setting), self._indices
        for outcome, count in outcomes:
            try:
                if type(outcome) is not str or (index := indices.get(outcome)) is None:
                    indices[outcome] = index = self._index(outcome)
                row[index] += whole_count(count)
            except InputError as error:
                place = f"setting {quoted(setting)}, outcome {quoted(outcome)}"
                raise InputError(f"{place}: {error}") from None

    def labelled(self) -> LabelledCounts:
        """The counts as `estimate_state` takes them, without the zeros."""
        self._check_total()
        return {
            setting: {self._digits(index): count for index, count in enumerate(row) if count}
            for setting, row in sorted(self._rows.items())
        }

    def array(self) -> FloatArray:
        """The counts, with a row for each possible setting from X...X to Z...Z, or one for SICs."""
        self._check_total()
        table = np.zeros((1 if self.is_sic else 3**self.qubits, self.base**self.qubits))
        for setting, row in self._rows.items():
            table[int(setting.translate(str.maketrans("XYZS", "0120")), 3)] = row
        return table

    def _row(self, setting: object) -> list[int]:
        label = "".join(setting.split()).upper() if isinstance(setting, str) else ""
        if not re.fullmatch("[XYZ]+|S+", label):
            raise InputError(
                f"unknown setting {quoted(setting)}: write X, Y or Z for each qubit, "
                "or S for each under the SIC"
            )
        check_qubits(len(label))
        if not self._rows:
            self.qubits, self.is_sic = len(label), "S" in label
        if len(label) != self.qubits:
            raise InputError(
                f"setting {quoted(setting)} has width {len(label)}, "
                f"but the settings before it have width {self.qubits}"
            )
        if self.is_sic != ("S" in label):
            raise InputError(f"setting {quoted(setting)}: Pauli and SIC counts cannot be mixed")
        return self._rows.setdefault(label[:: self._direction], [0] * self.base**self.qubits)

    def _index(self, outcome: object) -> int:
        if isinstance(outcome, str):
            digits = "".join(outcome.split()).replace("_", "").lower()
            if re.fullmatch("0x[0-9a-f]+|0b[01]+", digits):
                outcome = int(digits, 0)
        if isinstance(outcome, Integral) and not isinstance(outcome, bool):
            if not 0 <= int(outcome) < self.base**self.qubits:
                raise InputError(f"it is out of range for a setting of width {self.qubits}")
            digits = self._digits(int(outcome))
        elif not isinstance(outcome, str) or not re.fullmatch(f"[0-{self.base - 1}]+", digits):
            kind = "digits from 0 to 3" if self.is_sic else "bits"
            raise InputError(f"an outcome is a string of {kind}, or hexadecimal such as 0x2")
        if len(digits) != self.qubits:
            raise InputError(f"it has width {len(digits)}, and the setting has width {self.qubits}")
        return int(digits[:: self._direction], self.base)

    def _digits(self, index: int) -> str:
        return np.base_repr(index, self.base).zfill(self.qubits)

    def _check_total(self) -> None:
        check_total(sum(map(sum, self._rows.values())))


def whole_count(count: Any) -> int:
    """Return a count as an int, however it is typed."""
    if type(count) is int and count >= 0:
        return count
    is_number = issubclass(type(count), Real) and type(count) is not bool
    if not is_number or not 0 <= count < np.inf:
        raise InputError(f"a count must be a whole number from 0 up, not {quoted(count)}")
    if count % 1:
        raise InputError(f"the count {count} is fractional: give counts, not probabilities")
    return int(count)
