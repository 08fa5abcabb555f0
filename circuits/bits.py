"""Bit strings as Qiskit reports them, and the qubits that hold a system."""

import re
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import IntArray
from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted


def qubits_for(dim: int) -> int:
    """Count the qubits whose lowest levels hold a system.

    Args:
        dim: The system's dimension.

    Returns:
        The least number of qubits with that many levels.
    """
    return (dim - 1).bit_length()


def bits_value(bits: str | int, width: int) -> int:
    """Read a key of `get_counts()` as a number. Bit 0 is the rightmost character.

    Args:
        bits: A binary or hexadecimal string, or the number itself.
        width: The number of bits.

    Returns:
        The number.

    Raises:
        InputError: If `bits` is not a value of that many bits.

    Examples:
        >>> bits_value("10 1", 3), bits_value("0x5", 3)
        (5, 5)
    """
    if isinstance(bits, Integral) and not isinstance(bits, bool) and 0 <= int(bits) < 2**width:
        return int(bits)
    if isinstance(bits, str):
        digits = bits.replace(" ", "")
        if re.fullmatch(f"[01]{{{width}}}", digits):
            return int(digits, 2)
        if re.fullmatch("0x[0-9a-fA-F]+", digits) and int(digits, 16) < 2**width:
            return int(digits, 16)
    raise InputError(f"expected a string of {width} bits, not {quoted(bits)}")


def checked_outcomes(outcomes: ArrayLike, width: int) -> IntArray:
    """Check an array of bit strings that are given as numbers.

    Args:
        outcomes: Whole numbers, in an array of any shape.
        width: The number of bits.

    Returns:
        The same numbers: as 64-bit integers if those hold the width, and else as Python's.

    Raises:
        InputError: If any is not a value of that many bits.
    """
    refusal = InputError(f"outcomes must be an array of whole numbers from 0 to {2**width - 1}")
    try:
        values = np.asarray(outcomes)
    except ValueError:
        raise refusal from None
    is_whole = values.dtype.kind in "iu" or all(type(value) is int for value in values.flat)
    if not is_whole or (values.size and not 0 <= int(values.min()) <= int(values.max()) < 2**width):
        raise refusal
    return values.astype(np.int64 if width < 64 else object, copy=False)


def split_outcomes(outcomes: IntArray, systems: int, width: int) -> IntArray:
    """Split outcomes into the bits that belong to each system.

    Args:
        outcomes: Bit strings as numbers, with system 0 in the lowest bits.
        systems: The number of systems.
        width: The number of bits of each.

    Returns:
        Each system's own outcome, along a new last axis.
    """
    parts = outcomes[..., None] >> width * np.arange(systems) & 2**width - 1
    return np.asarray(parts, dtype=np.int64)


def joined_bits(bits: IntArray) -> IntArray:
    """Read bits as numbers.

    Args:
        bits: Up to 63 bits along the last axis, from the lowest.

    Returns:
        The numbers, without that axis.
    """
    return np.asarray(bits @ (1 << np.arange(bits.shape[-1])))
