"""Drawing independent shots of a compiled circuit, at many parameter values, on this machine."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qdecide.circuits.transforms.structure import with_values
from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.experiments.backends.tasks import Task

# Outcomes along the first axis, each as the bytes that a `BitArray` holds for it.
Outcomes: TypeAlias = NDArray[np.uint8]


class Rows(NamedTuple):
    """Rows of parameter values, each with its own number of shots."""

    parameters: Mapping[str, FloatArray]
    shots: IntArray

    def take(self, which: IntArray | slice) -> "Rows":
        """Keep the rows at some indices."""
        return Rows(
            {name: each[which] for name, each in self.parameters.items()}, self.shots[which]
        )

    def places(self, which: IntArray) -> IntArray:
        """Find where the shots of some rows stand among those of all rows."""
        shots = self.shots[which]
        shifts = np.cumsum(self.shots)[which] - np.cumsum(shots)
        return np.asarray(np.repeat(shifts, shots) + np.arange(shots.sum()))

    def bind(self, circuit: QuantumCircuit, row: int) -> QuantumCircuit:
        """Give a circuit those of its parameters that a row has."""
        return with_values(circuit, {name: each[row] for name, each in self.parameters.items()})


@dataclass(frozen=True)
class Sampler(ABC):
    """One circuit on one simulator. It can be pickled, to go to a worker."""

    circuit: QuantumCircuit

    def sample(
        self, tasks: Sequence[Task], rng: np.random.Generator, *, threads: int = 0
    ) -> list[BitArray]:
        """Run tasks of this circuit together.

        Args:
            tasks: The tasks, which may differ in their shots.
            rng: The source of all randomness.
            threads: The most threads that Aer may use, or 0 for one on each core.

        Returns:
            For each task, an array of shape `(rows,)` with its shots, which are independent.
        """
        names = [parameter.name for parameter in self.circuit.parameters]
        full = [task for task in tasks if task.total_shots]
        outcomes = self.blank(0)
        if full:
            columns = {name: np.concatenate([t.parameters[name] for t in full]) for name in names}
            shots = np.repeat([task.shots for task in full], [task.rows for task in full])
            outcomes = self.draw(Rows(columns, shots), rng, threads)
        parts = np.split(outcomes, np.cumsum([task.total_shots for task in tasks]))
        return [
            BitArray(part.reshape(task.rows, task.shots, part.shape[1]), self.circuit.num_clbits)
            for task, part in zip(tasks, parts, strict=False)
        ]

    @abstractmethod
    def draw(self, rows: Rows, rng: np.random.Generator, threads: int) -> Outcomes:
        """Draw the shots of the first row, then those of the second, and so on."""

    def blank(self, shots: int) -> Outcomes:
        """Make outcomes whose bits are all 0."""
        return np.zeros((shots, (self.circuit.num_clbits + 7) // 8), dtype=np.uint8)


def distinct_rows(columns: Iterable[FloatArray]) -> tuple[IntArray, IntArray]:
    """Sort the rows of a table into kinds that are equal.

    Args:
        columns: One or more columns of equal length.

    Returns:
        The first row of each kind, and the kind of each row.
    """
    table = np.array(list(columns))
    order = np.lexsort(table)
    is_new = np.append(True, np.diff(table[:, order]).any(axis=0))
    kinds = np.empty_like(order)
    kinds[order] = np.cumsum(is_new) - 1
    return order[is_new], kinds


def counted_shots(
    histograms: Sequence[Mapping[str, int]], num_bits: int, rng: np.random.Generator
) -> Outcomes:
    """Turn counts into shots in a random order. Simulators may return them grouped by outcome.

    Args:
        histograms: For each row, the count under each outcome in hexadecimal. All have one total.
        num_bits: The number of bits of an outcome.
        rng: The source of the order.

    Returns:
        The shots, row after row.
    """
    size = (num_bits + 7) // 8
    pairs = [pair for counts in histograms for pair in sorted(counts.items())]
    octets = b"".join([int(key, 16).to_bytes(size) for key, _ in pairs])
    outcomes = np.frombuffer(octets, dtype=np.uint8).reshape(len(pairs), size)
    counts = np.array([count for _, count in pairs])
    shots = np.full(len(histograms), counts.sum() // len(histograms))
    return shuffled(outcomes, counts, shots, rng)


def shuffled(
    outcomes: Outcomes, counts: IntArray, shots: IntArray, rng: np.random.Generator
) -> Outcomes:
    """Repeat outcomes as often as they were counted, in a random order within each row.

    Args:
        outcomes: The outcomes of the first row, then those of the second, and so on.
        counts: How often each was seen.
        shots: The total of each row.
        rng: The source of the order.

    Returns:
        The shots, row after row.
    """
    order, ends = np.repeat(np.arange(len(counts)), counts), np.append(0, np.cumsum(shots))
    for first, stop in pairwise(np.flatnonzero(np.diff(shots, prepend=-1, append=-1))):
        alike = order[ends[first] : ends[stop]].reshape(stop - first, -1)
        rng.permuted(alike, axis=1, out=alike)
    return outcomes.take(order, axis=0)
