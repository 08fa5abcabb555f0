"""What a backend is asked to run, and the shots that come back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from qiskit.primitives import BitArray

from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.checks import require_type
from qdecide.estimators.errors import InputError


@dataclass(frozen=True)
class Task:
    """One circuit, run at one or more rows of parameter values.

    Attributes:
        circuit: The circuit's name, which is its key in `Experiment.circuits`.
        shots: The shots of each row.
        parameters: For each parameter's name, its value in every row. A circuit without parameters
            runs as one row.
    """

    circuit: str
    shots: int
    parameters: Mapping[str, FloatArray] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        """The number of rows of parameter values."""
        return len(next(iter(self.parameters.values()), [0]))

    @property
    def total_shots(self) -> int:
        """The shots of all rows together."""
        return self.rows * self.shots


@dataclass(frozen=True)
class Block:
    """Tasks that are sampled, stored and scored together.

    Attributes:
        tasks: What to run. Each gives a `BitArray` of shape `(rows,)`, with its `shots`.
        metadata: Named arrays of numbers that are stored with the block and never sent, such as
            the unknowns that were drawn or the labels of the rows.
    """

    tasks: Sequence[Task]
    metadata: Mapping[str, NDArray[Any]] = field(default_factory=dict)


def to_integers(bits: BitArray) -> IntArray:
    """Turn shots into integers, with clbit 0 as the lowest bit.

    Args:
        bits: Shots of at most 63 bits each.

    Returns:
        An array of the shape `(*bits.shape, bits.num_shots)`.

    Raises:
        InputError: `bits` is not a `BitArray`, or its shots are wider than 63 bits.

    Examples:
        >>> to_integers(BitArray.from_samples(["011", "100"])).tolist()
        [3, 4]
    """
    require_type("bits", bits, BitArray)
    if bits.num_bits > 63:
        raise InputError(f"{bits.num_bits} bits do not fit an integer: take a slice of them")
    outcomes: IntArray = np.zeros(bits.array.shape[:-1], dtype=np.int64)
    for byte in range(bits.array.shape[-1]):
        outcomes <<= 8
        outcomes |= bits.array[..., byte]
    return outcomes


def from_integers(outcomes: IntArray, num_bits: int) -> BitArray:
    """The inverse of `to_integers`."""
    octets = outcomes.astype(">u8", order="C")[..., None].view(np.uint8)
    return BitArray(np.ascontiguousarray(octets[..., 8 - (num_bits + 7) // 8 :]), num_bits)
