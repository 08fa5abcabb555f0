"""The stages of the clustering measurement: finding the path, and turning it into a guess."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

import numpy as np
from qiskit import QuantumCircuit

from qdecide.circuits.bits import joined_bits, qubits_for
from qdecide.circuits.components import StageBuilder, named
from qdecide.circuits.schur.cascade import PathQubits, couple_qubits, shape_width, uncoupling
from qdecide.circuits.schur.counter import Increment
from qdecide.circuits.schur.multiplexor import prepare_amplitudes
from qdecide.circuits.schur.permutations import couple_qudits
from qdecide.estimators.arrays import IntArray
from qdecide.estimators.clustering.source import canonical

Rule: TypeAlias = Callable[[IntArray], IntArray]


def first_stage(
    systems: int, dim: int, *, rows: int = 2, count: bool = False, wrap: bool = False
) -> tuple[StageBuilder, PathQubits]:
    """Begin a measurement with the stage that finds the coupling path.

    Args:
        systems: The number of systems.
        dim: Their dimension.
        rows: The largest number of rows that their shape can have.
        count: Whether to bring the shape counter up to date after the last system too.
        wrap: For qubits, the last `CouplingStep`'s `wrap`.

    Returns:
        The builder, and the qubits that hold the path.
    """
    builder = StageBuilder(systems * qubits_for(dim))
    if dim == 2:
        return builder, couple_qubits(builder, systems, count=count, wrap=wrap)[0]
    return builder, couple_qudits(builder, systems, rows, count=count)


def copy_shape(builder: StageBuilder, path: PathQubits) -> list[int]:
    """Write the shape of all the systems into new qubits.

    Args:
        builder: The measurement so far.
        path: The result of a first stage with two rows, whose last path bit is not counted.

    Returns:
        The qubits that hold k. For two systems that is their path bit itself.
    """
    if not path.branches:
        return path.shape
    systems = len(path.branches) + 2
    copy, counter = builder.take("guess", shape_width(systems)), Increment(shape_width(systems))
    gates, first = QuantumCircuit(len(path.shape) + counter.num_qubits), len(path.shape)
    gates.cx(range(first), range(first + 1, 2 * first + 1))
    gates.append(counter, gates.qubits[first:])
    stage = named(f"copy_shape_{systems}", "Copy shape", gates)
    builder.add(stage, path.shape, path.branches[-1:], copy)
    return copy


def second_stage(
    builder: StageBuilder, path: PathQubits, shape: list[int], sizes: Sequence[int]
) -> tuple[list[int], Rule]:
    """Append the stage that turns a path into a guess.

    Args:
        builder: The measurement so far.
        path: The result of the first stage.
        shape: The result of `copy_shape`.
        sizes: As for `circuit_for_sizes`.

    Returns:
        The qubits to measure, and the rule that decodes them.
    """
    if not path.branches:
        return shape, partial(by_table, np.array([(0, size) for size in sizes]))
    # The shape stays behind in its copy, so that two shapes with one guess size cannot interfere.
    systems, weight = len(path.branches) + 2, shape
    weights = [size or k for k, size in enumerate(sizes)]
    if weights != list(range(len(sizes))):
        weight, gates = builder.take("size", len(shape)), QuantumCircuit(2 * len(shape))
        table = {k: [0.0] * w + [1.0] for k, w in enumerate(weights)}
        prepare_amplitudes(gates, gates.qubits[: len(shape)], gates.qubits[len(shape) :], table)
        name = "_".join(map(str, ["choose_size", *weights]))
        builder.add(named(name, "Choose size", gates), shape, weight)
    own = [path.shape[0], *path.branches]
    builder.add(uncoupling(systems, weights), own, path.shape[1:], weight)
    # A guess of size 0 needs no second stage: that runs at weight k, and the shape overrules it.
    voided = tuple(k for k, size in enumerate(sizes) if size == 0 < k)
    read, shape_read = own + weight[:2], shape if voided and weight is not shape else []
    ends = len(read), len(read + shape_read)
    return read + shape_read, partial(_from_cascade, systems, ends, voided)


def by_table(labels: IntArray, bits: IntArray) -> IntArray:
    """Decode by looking up. With the table bound, this is a `Rule`.

    Args:
        labels: The guess for each bit string, taken as a number.
        bits: The measured bits, along the last axis.

    Returns:
        The guesses.
    """
    return np.asarray(labels[joined_bits(bits)])


def _from_cascade(
    systems: int, ends: tuple[int, int], voided: tuple[int, ...], bits: IntArray
) -> IntArray:
    """Read systems 1 to N-1, the weight of the first three, and perhaps the shape and w."""
    own, weight_bits, shape_bits, counter = np.split(bits, [systems - 1, *ends], axis=-1)
    weight = joined_bits(weight_bits)
    third = np.where(weight % 3 == 0, weight // 3, own[..., 1])
    pair = weight - third
    second = np.where(pair == 1, own[..., 0], pair // 2)
    labels = np.concatenate([np.stack([pair - second, second, third], -1), own[..., 2:]], axis=-1)
    blank = np.isin(joined_bits(shape_bits) if shape_bits.size else labels.sum(axis=-1), voided)
    if counter.size:
        blank |= ~counter.any(axis=-1)
    return np.asarray(canonical(labels) * ~blank[..., None])
