"""The ways in which an outcome is written: bits, signs, hexadecimal, decimal, or short of zeros.

A `shape` here has the number of outcomes on each system in the order in which a label is written.
"""

import re
from collections.abc import Sequence
from numbers import Integral
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted

# "bits" has a digit for each qubit. "unpadded" is the same without leading zeros, which is what a
# spreadsheet leaves. "decimal" is the number that the bits spell.
Notation: TypeAlias = Literal["bits", "unpadded", "decimal"]
SIGN = re.compile("[-+−]")


class OutcomeError(InputError):
    """One outcome of a setting is wrong: the one at `index`."""

    def __init__(self, reason: str, index: int = 0) -> None:
        super().__init__(reason)
        self.index = index


def as_digits(outcomes: Sequence[Any], shape: tuple[int, ...]) -> Sequence[str]:
    """Write a setting's outcomes as strings of digits.

    Args:
        outcomes: Strings of digits, which may have spaces between registers; hexadecimal
            strings; or integers.
        shape: The setting's shape.

    Returns:
        The strings. Those that were numbers have a digit for each system.

    Raises:
        OutcomeError: If an outcome has none of these forms.
    """
    if (
        set(map(type, outcomes)) == {str}
        and all(outcomes)
        and re.fullmatch("[0-9]+", "".join(outcomes))
    ):
        return outcomes
    base, texts = max(2, *shape), []
    for index, outcome in enumerate(outcomes):
        text = re.sub(r"[\s_]", "", outcome).lower() if isinstance(outcome, str) else ""
        number = int(text, 0) if re.fullmatch("0x[0-9a-f]+|0b[01]+", text) else outcome
        if isinstance(number, Integral) and not isinstance(number, bool):
            if not 0 <= int(number) < base ** len(shape):
                raise OutcomeError(f"it is out of range for a setting of width {len(shape)}", index)
            text = np.base_repr(int(number), base).zfill(len(shape))
        if not re.fullmatch("[0-9]+", text):
            raise _not_digits(shape, index)
        texts.append(text)
    return texts


def sign_digits(outcomes: Sequence[Any], shape: tuple[int, ...]) -> Sequence[str]:
    """Write eigenvalues as bits.

    Args:
        outcomes: For each qubit, + or -, or 1, +1 or -1.
        shape: The setting's shape.

    Returns:
        Strings with 0 for +1 and 1 for -1.

    Raises:
        OutcomeError: If an outcome has another form.
    """
    texts = []
    for index, outcome in enumerate(outcomes):
        signs = re.findall(r"[-+−]1?|\S", str(outcome).replace(",", " "))
        if not signs or not all(SIGN.match(sign) or sign == "1" for sign in signs):
            raise OutcomeError(f"beside signs, an outcome is {len(shape)} of +1 and -1", index)
        texts.append("".join("0" if sign[0] in "+1" else "1" for sign in signs))
    return texts


def notation_of(texts: Sequence[Sequence[str]], shapes: Sequence[tuple[int, ...]]) -> Notation:
    """Tell how the outcomes of a dataset are written.

    Args:
        texts: Each setting's outcomes, from `as_digits`.
        shapes: Each setting's shape.

    Returns:
        The one notation that all outcomes fit, or "bits" if they fit none.

    Raises:
        InputError: If they fit two.
    """
    pairs = zip(texts, shapes, strict=True)
    if all(set(map(len, each)) in ({len(s)}, {len(s) - s.count(1)}, set()) for each, s in pairs):
        return "bits"
    distinct = {text for each in texts for text in each}
    width, base = len(shapes[0]), max(2, *map(max, shapes))
    # A program that drops leading zeros drops them all.
    if any((text[0] == "0" and len(text) > 1) or len(text) > width for text in distinct):
        return "bits"
    are_digits = max("".join(distinct)) < str(base)
    is_in_range = max(map(int, distinct)) < base**width
    if are_digits and width in map(len, distinct):
        return "unpadded"
    if are_digits:
        raise InputError(
            f"no outcome has the width {width} of its setting, as in {quoted(max(distinct))}: say "
            "with outcomes= or --outcomes whether they are 'decimal' or 'unpadded' bits"
        )
    return "decimal" if is_in_range else "unpadded"


def digit_table(
    texts: Sequence[str], shape: tuple[int, ...], notation: Notation
) -> NDArray[np.uint8]:
    """Read a setting's outcomes.

    Args:
        texts: The outcomes, from `as_digits`.
        shape: The setting's shape.
        notation: How they are written.

    Returns:
        A row for each outcome, with a column for each system in the order of writing. A system
        that was not measured has 0, whether or not it was given a digit.

    Raises:
        OutcomeError: If an outcome has the wrong width or a wrong digit.
    """
    width, base, is_read = len(shape), max(2, *shape), np.array(shape) > 1
    if notation == "decimal":
        texts = as_digits([int(text[:4000]) for text in texts], shape)
    elif notation == "unpadded":
        texts = [text.zfill(width) for text in texts]
    widths = set(map(len, texts))
    columns = is_read if widths == {width - shape.count(1)} else np.ones(width, dtype=bool)
    if widths - {columns.sum()}:
        index = next(index for index, text in enumerate(texts) if len(text) != width)
        raise OutcomeError(
            f"it has width {len(texts[index])}, and the setting has width {width}"
            + "; to keep some bits or condition on one, give qubits or postselect"
            * (len(texts[index]) > width),
            index,
        )
    table = np.zeros((len(texts), width), dtype=np.uint8)
    digits = np.frombuffer("".join(texts).encode(), dtype=np.uint8) - ord("0")
    table[:, columns] = digits.reshape(len(texts), columns.sum())
    if (is_wrong := table >= np.where(is_read, shape, base)).any():
        raise _not_digits(shape, int(is_wrong.any(axis=1).argmax()))
    return np.asarray(table * is_read)


def _not_digits(shape: tuple[int, ...], index: int) -> OutcomeError:
    kind = "bits" if max(shape) <= 2 else f"digits from 0 to {max(shape) - 1}"
    return OutcomeError(f"an outcome is a string of {kind}, or hexadecimal such as 0x2", index)
