"""Counts under the labels of their settings and outcomes, as Qiskit and people write them."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.data.dataset import Side
from qdecide.estimators.data.outcomes import (
    SIGN,
    Notation,
    OutcomeError,
    as_digits,
    digit_table,
    notation_of,
    sign_digits,
)
from qdecide.estimators.data.projectors import input_of
from qdecide.estimators.data.records import CountRecord, is_count, outcome_rows
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.measurement import LETTERS, Measurement, Preparation
from qdecide.estimators.text import quoted

# How far rounded probabilities may be from summing to 1, and an expectation value beyond ±1.
_ROUNDED = 0.02
_MARKS = re.compile(r"[\s,;_⊗*-]")


@dataclass(frozen=True)
class Tally:
    """The numbers of one setting, as they were written.

    Attributes:
        setting: A label such as "XZ", a tuple of letters from qubit 0 on, or a `Measurement`.
        outcomes: The label of each value. None means all outcomes, in rising order.
        values: Counts or probabilities, or one expectation value.
        shots: The shots of the setting, if they are given.
        prepared: The label of the input, for a process.
        rows: The row of a file on which each value stands.
    """

    setting: object
    outcomes: Sequence[object] | None
    values: Sequence[Any]
    shots: float | None = None
    prepared: object = None
    rows: Sequence[int] | None = None

    @property
    def row(self) -> str:
        """How a refusal of the whole setting starts."""
        return f"row {self.rows[0]}: " if self.rows else ""

    def refusal(self, reason: object, index: int | None = None) -> InputError:
        """Return an error that names the setting, and the value at `index` if there is one."""
        place = f"row {self.rows[index or 0]}: " if self.rows else ""
        place += f"setting {quoted(self.setting)}"
        if index is not None and self.outcomes is not None:
            place += f", outcome {quoted(self.outcomes[index])}"
        return InputError(f"{place}: {reason}")


def tally_records(
    tallies: Sequence[Tally],
    qubit0: Side = "right",
    notation: Notation | None = None,
    *,
    heralds: Collection[int] = (),
    qubits: Sequence[int] = (),
) -> list[CountRecord]:
    """Read counts, or probabilities with their shots.

    Args:
        tallies: The settings.
        qubit0: The end of the labels at which qubit 0 stands.
        notation: How outcomes are written. By default the outcomes themselves must show it.
        heralds: Bits that an outcome may have without a letter in its setting.
        qubits: The bits that a setting's letters stand for, if its outcomes are wider.

    Returns:
        A record for each setting, in Qiskit's order.

    Raises:
        InputError: If a label or a number is wrong, or can be read in two ways.
    """
    measurements, counts = _measurements(tallies, qubit0), _counts(tallies)
    if heralds or qubits:
        measurements = _widened(measurements, tallies, heralds, qubits)
    shapes = [each.shape if qubit0 == "left" else each.shape[::-1] for each in measurements]
    is_signed = any(map(SIGN.search, {str(key) for each in tallies for key in each.outcomes or ()}))
    texts = [_digits(*pair, is_signed) for pair in zip(tallies, shapes, strict=True)]
    # One sign for several qubits is the eigenvalue of their whole Pauli string.
    is_parity = is_signed and {len(text) for each in texts for text in each} == {1}
    shapes = [(2,)] * len(shapes) if is_parity and len(shapes[0]) > 1 else shapes
    notation = notation or notation_of(texts, shapes)
    records = []
    for tally, measurement, shape, text, values in zip(
        tallies, measurements, shapes, texts, counts, strict=True
    ):
        try:
            table = digit_table(text, shape, notation)
        except OutcomeError as error:
            raise tally.refusal(error, error.index) from None
        parity, prepared = len(shape) < len(measurement.parts), _input(tally, measurement, qubit0)
        outcomes = table if qubit0 == "left" else table[:, ::-1]
        rows = _parities(measurement, table[:, 0]) if parity else outcomes
        records.append(CountRecord(measurement, rows, values, prepared=prepared, parity=parity))
    return records


def expectation_records(tallies: Sequence[Tally], qubit0: Side = "right") -> list[CountRecord]:
    """Read expectation values of Pauli strings, as the counts of +1 and of -1 behind each.

    Args:
        tallies: The strings, each with one value and its shots.
        qubit0: The end of the labels at which qubit 0 stands.

    Returns:
        A record of parities for each string but the identity.

    Raises:
        InputError: If a value lies outside -1 to 1, or has no shots.
    """
    records = []
    for tally, measurement in zip(tallies, _measurements(tallies, qubit0), strict=True):
        if len(tally.values) != 1:
            raise tally.refusal("beside expectation values, each string must have one number")
        (value,), shape = _numbers(tally), np.array(measurement.shape)
        if shape.max() == 1 and abs(value - 1) <= _ROUNDED:
            continue
        if shape.max() != 2 or abs(value) > 1 + 1e-9:
            raise tally.refusal(
                f"{value:g} is no expectation value of this Pauli string. For counts, map each "
                'outcome to its count, as in {"XZ": {"00": 480, "11": 520}}'
            )
        shots, outcomes = _shots(tally, "an expectation value"), _parities(measurement, [0, 1])
        even = np.rint(shots * (1 + min(max(value, -1), 1)) / 2)
        counts, prepared = np.array([even, shots - even]), _input(tally, measurement, qubit0)
        records.append(CountRecord(measurement, outcomes, counts, prepared=prepared, parity=True))
    return records


def setting_letters(label: object) -> str | None:
    """Read the label of a setting.

    Args:
        label: Anything. Letter case, and marks between the letters, do not matter.

    Returns:
        X, Y, Z or I for each qubit, or S or I for each; or None if it is no such label.
    """
    letters = _MARKS.sub("", label.strip("'\"<>⟨⟩ ")).upper() if isinstance(label, str) else ""
    is_signed = isinstance(label, str) and "-" in (label.strip()[:1], label.strip()[-1:])
    return letters if re.fullmatch("[XYZI]+|[SI]+", letters) and not is_signed else None


def _measurements(tallies: Sequence[Tally], qubit0: Side) -> list[Measurement]:
    found: list[Measurement] = []
    for tally in tallies:
        setting, step = tally.setting, -1 if qubit0 == "left" else 1
        if isinstance(setting, tuple | list) and all(isinstance(each, str) for each in setting):
            setting, step = "".join(setting), -1
        if letters := setting_letters(setting):
            setting = Measurement.from_label(letters[::step])
        if not isinstance(setting, Measurement):
            raise InputError(
                f"{tally.row}unknown setting {quoted(tally.setting)}: write X, Y, Z or I for each "
                "qubit, or S for each under the SIC"
            )
        found.append(setting)
        if len(setting.parts) != len(found[0].parts):
            raise InputError(
                f"{tally.row}setting {quoted(tally.setting)} has width {len(setting.parts)}, "
                f"but the settings before it have width {len(found[0].parts)}"
            )
    return found


def _widened(
    measurements: list[Measurement],
    tallies: Sequence[Tally],
    heralds: Collection[int],
    qubits: Sequence[int],
) -> list[Measurement]:
    """Give a letter to the bits that outcomes have and settings lack: Z to a herald, else I."""
    keys = [key for tally in tallies for key in (tally.outcomes or ())[:1] if isinstance(key, str)]
    widths = [len(digits) for key in keys if (digits := re.sub("[ _]", "", key)).isdecimal()]
    letters = len(measurements[0].parts) if measurements else 0
    # Hexadecimal outcomes show their width only by their size.
    texts = {key for tally in tallies for key in tally.outcomes or () if isinstance(key, str)}
    sizes = [int(text, 16).bit_length() for text in texts if re.fullmatch("0x[0-9a-f]+", text)]
    width = max(widths, default=max([*sizes, max([*heralds, *qubits]) + 1]))
    places = sorted(qubits) if len(qubits) == letters else sorted({*range(width)} - {*heralds})
    if width <= letters or len(places) != letters or max([*places, *heralds]) >= width:
        return measurements
    if len(qubits) == letters and places != list(qubits):
        raise InputError(
            "the settings have letters for the chosen qubits alone, and which is whose is then "
            "unclear: list the qubits in rising order, or give every bit a letter, such as I"
        )
    blank = {bit: LETTERS["Z" if bit in heralds else "I"] for bit in range(width)}
    return [
        Measurement(tuple((blank | dict(zip(places, each.parts, strict=True))).values()))
        for each in measurements
    ]


def _digits(tally: Tally, shape: tuple[int, ...], is_signed: bool) -> Sequence[str]:
    if tally.outcomes is not None:
        try:
            return (sign_digits if is_signed else as_digits)(tally.outcomes, shape)
        except OutcomeError as error:
            raise tally.refusal(error, error.index) from None
    full = tuple(max(size, 2) for size in shape)
    for sizes in (full, shape):
        if len(tally.values) == np.prod(sizes, dtype=float):
            rows = outcome_rows(np.arange(len(tally.values)), sizes[::-1])[:, ::-1]
            return ["".join(map(str, row)) for row in rows.tolist()]
    raise tally.refusal(
        f"a list needs {np.prod(full, dtype=float):g} counts, one for each outcome in rising "
        f"order, not {len(tally.values)}"
    )


def _counts(tallies: Sequence[Tally]) -> list[FloatArray]:
    """The counts of each setting. Values that sum to 1 in every setting are probabilities."""
    arrays = [_numbers(tally) for tally in tallies]
    sums = np.array([array.sum() for array in arrays if array.any()])
    is_whole = is_count(np.abs(np.concatenate([[], *arrays]))).all()
    # A certain outcome has the probability 1.0, and a single shot has the count 1.
    has_shots = any(t.shots and isinstance(max(t.values, default=0), float) for t in tallies)
    whole = 1 if is_whole or (sums < 2).all() else 100
    are_shares = (np.abs(sums / whole - 1) <= _ROUNDED).all() and (has_shots or not is_whole)
    counts = []
    for tally, array in zip(tallies, arrays, strict=True):
        if array.min(initial=0) < -1e-9:
            raise tally.refusal(
                f"a count must be a whole number from 0 up, not {array.min():g}; in place of "
                "mitigated values, give the raw counts and their calibration",
                int(array.argmin()),
            )
        if are_shares and array.any():
            array = np.rint(array.clip(0) * (_shots(tally, "a probability") / array.sum()))
        elif not is_whole and not (is_fine := is_count(array)).all():
            raise tally.refusal(
                f"the count {array[is_fine.argmin()]:g} is fractional: give whole counts, or "
                "probabilities that sum to 1 in every setting, with their shots",
                int(is_fine.argmin()),
            )
        counts.append(array)
    return counts


def _numbers(tally: Tally) -> FloatArray:
    values = tally.values
    if not {*map(type, values)} <= {int, float} or not all(map(_is_finite, values)):
        for index, value in enumerate(values):
            if isinstance(value, bool) or not isinstance(value, Real) or not _is_finite(value):
                reason = f"a count must be a whole number from 0 up, not {quoted(value)}"
                raise tally.refusal(reason, index)
    # Python's own whole numbers may be too large for a float.
    return np.array(values, dtype=object).clip(-1e100, 1e100).astype(float)


def _is_finite(number: Any) -> bool:
    return bool(abs(number) < np.inf)


def _shots(tally: Tally, what: str) -> float:
    if tally.shots is None:
        raise tally.refusal(
            f"{what} is not a count, and needs the number of shots behind it: "
            "give shots= or --shots, or a column or key 'shots'"
        )
    return tally.shots


def _input(tally: Tally, measurement: Measurement, qubit0: Side) -> Preparation | None:
    try:
        return input_of(tally.prepared, len(measurement.parts), qubit0)
    except InputError as error:
        raise tally.refusal(error) from None


def _parities(measurement: Measurement, signs: ArrayLike) -> IntArray:
    """An outcome of each parity, from 0 for +1 and 1 for -1."""
    outcomes = np.zeros((np.size(signs), len(measurement.parts)), dtype=np.int64)
    outcomes[:, np.argmax(measurement.shape)] = signs
    return outcomes
