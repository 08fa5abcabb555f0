"""Bit strings as Qiskit reports them, and the qubits that hold a system."""

import re
from numbers import Integral

import numpy as np

from qdecide.estimators.arrays import IntArray
from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted


def qubits_for(dim: int) -> int:
    """The number of qubits whose lowest levels hold a system of dimension `dim`."""
    return (dim - 1).bit_length()


def bits_value(bits: str | int, width: int) -> int:
    """The number that a key of `get_counts()` stands for: bit 0 is the rightmost character."""
    if isinstance(bits, Integral) and 0 <= int(bits) < 2**width:
        return int(bits)
    if isinstance(bits, str):
        digits = bits.replace(" ", "")
        if re.fullmatch(f"[01]{{{width}}}", digits):
            return int(digits, 2)
        if re.fullmatch("0x[0-9a-fA-F]+", digits) and int(digits, 16) < 2**width:
            return int(digits, 16)
    raise InputError(f"expected a string of {width} bits, not {quoted(bits)}")


def split_outcomes(outcomes: IntArray, systems: int, width: int) -> IntArray:
    """Each system's own `width` bits of these outcomes, as numbers along a new last axis."""
    return np.asarray(outcomes[..., None] >> width * np.arange(systems) & 2**width - 1)
