"""The ways in which an outcome is written: bits, words, signs, hexadecimal or decimal."""

import re
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qdecide.estimators.arrays import IntArray
from qdecide.estimators.data.labels import is_tuple, setting_letters, text_of, worded_outcomes
from qdecide.estimators.data.reading import Notation, Reading
from qdecide.estimators.data.rows import Rows
from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted


def as_bits(rows: Rows, reading: Reading) -> Rows:
    """Write outcomes that are words as bits, and tuples in the order of their settings.

    Args:
        rows: Rows with outcomes.
        reading: The caller's options.

    Returns:
        The same rows.

    Raises:
        InputError: If an outcome is "bright" or "dark", and nothing says which of them is 0.
    """
    texts = {each: text_of(each) for each in {*rows["outcome"]} if not str(each).isdecimal()}
    bits: dict[Any, str] = worded_outcomes(texts)
    if any(re.match("(?i:dark|bright)|[BD ]+$", texts[each]) for each in bits):
        if reading.bright is None:
            raise InputError(
                "laboratories differ in whether the bright state is 0 or 1: say which with "
                "bright= or --bright, or in a line such as 'bright: 1'"
            )
        table = str.maketrans("01", "01" if reading.bright else "10")
        bits = {each: text.translate(table) for each, text in bits.items()}
    # Beside a basis, H and V alone name the two ports of the polariser.
    if re.fullmatch("[HV ]+", "".join(texts.values())):
        bits = {each: text.translate(str.maketrans("HV", "01")) for each, text in texts.items()}
    first = rows["setting"][0]
    if reading.qubit0 == "right" and is_tuple(first) and setting_letters(first):
        bits |= {each: " ".join(texts[each].split()[::-1]) for each in filter(is_tuple, texts)}
    return rows.having({"outcome": [*map(bits.get, rows["outcome"], rows["outcome"])]})


def digits_of(rows: Rows, width: int, base: int) -> tuple[list[str], bool]:
    """Write outcomes as strings of digits.

    Args:
        rows: Rows whose outcomes are digits, in a tuple or with any spaces between them;
            hexadecimal; integers; or eigenvalues, with + or -, or 1, +1 or -1 for each qubit.
        width: The number of systems, for each of which a number gets a digit.
        base: The most outcomes that a system has.

    Returns:
        The digits of each row, and whether they were eigenvalues.

    Raises:
        InputError: If an outcome has none of these forms.
    """
    text = "".join(map(str, outcomes := {*rows["outcome"]}))
    if {*map(type, outcomes)} == {str} and all(outcomes) and not text.strip("0123456789"):
        return list(rows["outcome"]), False
    is_signed = bool(re.search("[-+−]", text))

    def digits(outcome: object) -> str:
        text = re.sub(r"[\s_]", "", text_of(outcome) if is_tuple(outcome) else str(outcome)).lower()
        if is_signed:
            signs = re.findall(r"[-+]1?|\S", text_of(outcome) or text)
            if not signs or {*signs} - {"+", "-", "1", "+1", "-1"}:
                raise InputError(f"beside signs, an outcome is {width} of +1 and -1")
            return "".join("1" if "-" in sign else "0" for sign in signs)
        if re.fullmatch("[0-9]+" if isinstance(outcome, Integral) else "0x[0-9a-f]+|0b[01]+", text):
            if (number := int(text, 0)) >= base**width:
                raise InputError(f"it is out of range for a setting of width {width}")
            return np.base_repr(number, base).zfill(width)
        if not re.fullmatch("[0-9]+", text):
            raise InputError("an outcome is a string of bits, or hexadecimal such as 0x2")
        return text

    return rows.parsed("outcome", digits, "setting", "outcome"), is_signed


def outcome_table(
    rows: Rows, shapes: IntArray, group: IntArray, reading: Reading
) -> tuple[NDArray[np.uint8], bool]:
    """Read the outcomes of whole settings.

    Args:
        rows: The rows, after `as_bits`.
        shapes: For each setting, the number of outcomes on each system.
        group: The setting of each row.
        reading: The caller's options.

    Returns:
        Each row's outcome on each system, with 0 for one that was not measured; and whether only
        their parity is known.

    Raises:
        InputError: If an outcome is wrong, or they can be read in two ways.
    """
    width, base, is_read = shapes.shape[1], max(2, int(shapes.max())), (shapes > 1)[group]
    texts, is_signed = digits_of(rows, width, base)
    table, lengths = np.zeros(is_read.shape, dtype=np.uint8), np.array([*map(len, texts)])
    # One sign for several qubits is the eigenvalue of their whole Pauli string.
    if is_signed and lengths.max() == 1 < width:
        table[np.arange(len(rows)), is_read.argmax(axis=1)] = np.array(texts) == "1"
        return table * is_read, True
    # A qubit that was not measured may have a digit in all outcomes of its setting, or in none.
    is_short = (lengths == is_read.sum(axis=1)) & (np.bincount(group, lengths == width) == 0)[group]
    is_plain = is_signed or (is_short | (lengths == width)).all()
    notation = reading.outcomes or ("bits" if is_plain else _notation({*texts}, width, base))
    if notation != "bits":
        spelt = [int(text[:4000]) if notation == "decimal" else text.zfill(width) for text in texts]
        texts, _ = digits_of(rows.having({"outcome": spelt}), width, base)
        lengths, is_short = np.array([*map(len, texts)]), np.zeros(len(rows), dtype=bool)
    reason = f"it has width {{}}, and the setting has width {width}"
    if lengths.max() > width:
        reason += "; to keep some bits or condition on one, give qubits or postselect"
    rows.require(is_short | (lengths == width), lambda row: reason.format(lengths[row]))
    step, digits = 1 if reading.qubit0 == "left" else -1, "".join(texts).encode()
    is_written = (is_read | ~is_short[:, None])[:, ::step]
    table[:, ::step][is_written] = np.frombuffer(digits, dtype=np.uint8) - ord("0")
    is_fine = (table < np.where(shapes > 1, shapes, base).astype(np.uint16)[group]).all(axis=1)
    kind = "bits" if base == 2 else f"digits from 0 to {base - 1}"
    rows.require(is_fine, lambda _: f"an outcome is a string of {kind}")
    return table * is_read, False


def _notation(texts: set[str], width: int, base: int) -> Notation:
    """How outcomes are written that do not have a digit for each system."""
    # A program that drops leading zeros drops them all.
    if any((text[0] == "0" and len(text) > 1) or len(text) > width for text in texts):
        return "bits"
    if max("".join(texts)) >= str(base):
        return "decimal" if max(map(int, texts)) < base**width else "unpadded"
    if width not in map(len, texts):
        raise InputError(
            f"no outcome has the width {width} of its setting, as in {quoted(max(texts))}: say "
            "with outcomes= or --outcomes whether they are 'decimal' or 'unpadded' bits"
        )
    return "unpadded"
