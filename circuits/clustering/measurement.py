"""The whole optimal clustering measurement: one shot gives one clustering."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from qiskit import QuantumCircuit

from qdecide.circuits.assembly import measured
from qdecide.circuits.bits import bits_value, qubits_for, split_outcomes
from qdecide.circuits.clustering.short import ShortCircuit, short_circuits
from qdecide.circuits.schur.cascade import Cascade
from qdecide.circuits.schur.permutations import MAX_QUDITS, couple_qudits
from qdecide.circuits.schur.transform import MAX_QUBITS
from qdecide.circuits.synthesis import circuit_columns
from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.checks import whole_number
from qdecide.estimators.clustering.costs import Cost
from qdecide.estimators.clustering.guessing import guess_sizes
from qdecide.estimators.clustering.source import (
    all_clusterings,
    canonical,
    checked_size,
    mean_states,
)
from qdecide.estimators.clustering.success import clustering_success


@dataclass(frozen=True)
class ClusteringCircuit:
    """A circuit that clusters the systems on its first qubits; all others start in 0.

    `rule` maps measured bits, clbit 0 first along the last axis, to labels. It sees nothing else.
    """

    circuit: QuantumCircuit
    systems: int
    dim: int
    rule: Callable[[IntArray], IntArray]

    def decode(self, bits: str | int) -> tuple[int, ...]:
        """The guess for a key of `get_counts()`: a 0 or 1 for each system, the first one 0."""
        width = self.circuit.num_clbits
        value = bits_value(bits, width)
        return tuple(self.rule(np.array([value >> bit & 1 for bit in range(width)])).tolist())

    def guesses(self, outcomes: IntArray) -> IntArray:
        """`decode` for an array of outcomes as numbers; the labels form a new last axis."""
        return self.rule(split_outcomes(outcomes, self.circuit.num_clbits, 1))


@dataclass(frozen=True)
class SizeCircuit:
    """The first stage alone, which measures the shape (N-k, k)."""

    circuit: QuantumCircuit
    systems: int

    def decode(self, bits: str | int) -> int:
        """k for a key of `get_counts()`. Without noise, no cluster is smaller."""
        earlier, last = divmod(bits_value(bits, self.circuit.num_clbits), 2)
        return min(earlier + last, self.systems // 2)


def clustering_circuit(systems: int, dim: int = 2, cost: Cost = "error") -> ClusteringCircuit:
    """The measurement with the least expected `cost`, for up to 64 qubits or 6 qudits.

    System i takes k = ceil(log2 d) qubits from i*k on. The first stage finds the coupling path;
    the second runs the Schur transform backward from it, at the weight to be guessed.
    """
    systems, dim = checked_circuit_size(systems, dim)
    return circuit_for_sizes(systems, dim, guess_sizes(systems, dim, cost))


def circuit_for_sizes(systems: int, dim: int, sizes: tuple[int, ...]) -> ClusteringCircuit:
    """The covariant measurement that guesses `sizes[k]`, 0 or at least k, in shape k."""
    if dim == 2 and sizes == tuple(range(len(sizes))):
        optimum = clustering_success(systems)
        for short in short_circuits(systems):
            if short.success > optimum - 1e-13:
                return short_measurement(short)
    # A weight counter that wraps at N gives weight N a wrong path. But w = 0 then means shape 0, so
    # where that guesses one cluster it is enough to read the counter too.
    wrap = dim == 2 and systems > 2 and systems.bit_count() == 1 and sizes[0] == 0
    return second_stage(first_stage(systems, dim, wrap=wrap), dim, sizes, wrapped=wrap)


def size_circuit(systems: int, dim: int = 2) -> SizeCircuit:
    """Estimate the sizes of the clusters, without finding their members."""
    cascade = first_stage(*checked_circuit_size(systems, dim))
    read = [cascade.path[-1], *cascade.shape_bits[: len(cascade.shape_bits) * (systems > 2)]]
    return SizeCircuit(measured(cascade.circuit, read, "sizes"), systems)


def checked_circuit_size(systems: int, dim: int) -> tuple[int, int]:
    """The size of a clustering problem, if a circuit can be built for it."""
    systems, dim = checked_size(systems, dim)
    kind, most = ("qubits", MAX_QUBITS) if dim == 2 else ("qudits", MAX_QUDITS)
    return whole_number(f"systems, on a circuit for {kind},", systems, most=most), dim


def first_stage(systems: int, dim: int, *, wrap: bool = False) -> Cascade:
    """A cascade that holds the coupling path of the systems."""
    if dim > 2:
        return couple_qudits(systems, dim)
    cascade = Cascade(QuantumCircuit(systems), range(systems))
    cascade.couple_all(wrap=wrap)
    return cascade


def second_stage(
    cascade: Cascade, dim: int, sizes: tuple[int, ...], *, wrapped: bool = False
) -> ClusteringCircuit:
    """Finish a cascade as the covariant measurement that guesses `sizes[k]` in shape k."""
    systems = cascade.systems
    if systems == 2:
        rule = partial(_by_table, np.array([(0, size) for size in sizes]))
        return ClusteringCircuit(
            measured(cascade.circuit, [cascade.path[1]], "clustering"), 2, dim, rule
        )
    # The shape stays behind in its copy, so that two shapes with one guess size cannot interfere.
    weight_bits = shape_bits = cascade.copy_final_shape()
    weights = [size or shape for shape, size in enumerate(sizes)]
    if weights != list(range(len(sizes))):
        weight_bits = cascade.look_up(shape_bits, weights)
    read = cascade.uncouple_all(weight_bits, weights)
    # A guess of size 0 needs no second stage: that runs at weight k, and the shape overrules it.
    voided = tuple(shape for shape, size in enumerate(sizes) if size == 0 < shape)
    shape_read = shape_bits if voided and weight_bits is not shape_bits else []
    rule = partial(_from_cascade, systems, (len(read), len(read + shape_read)), voided)
    all_read = read + shape_read + cascade.weight_bits * wrapped
    circuit = measured(cascade.circuit, all_read, "clustering")
    return ClusteringCircuit(circuit, systems, dim, rule)


def short_measurement(short: ShortCircuit, dim: int = 2) -> ClusteringCircuit:
    """A searched circuit, with the likeliest clustering for each outcome.

    For qudits a copy of it acts on each bit of the systems, and the copies are decoded together.
    """
    systems, width = short.systems, qubits_for(dim)
    gates = QuantumCircuit(width * short.gates.num_qubits)
    for bit in range(width):
        gates.compose(short.gates, range(bit, gates.num_qubits, width), inplace=True)
    circuit = measured(gates, range(gates.num_qubits), "clustering")
    likeliest = noiseless_chances(circuit, systems, dim).round(12).argmax(axis=0)
    rule = partial(_by_table, all_clusterings(systems)[likeliest])
    return ClusteringCircuit(circuit, systems, dim, rule)


def noiseless_chances(circuit: QuantumCircuit, systems: int, dim: int) -> FloatArray:
    """`[x, v]`: the chance that a circuit which measures all its qubits gives v in clustering x."""
    width = qubits_for(dim)
    levels = split_outcomes(np.arange(2 ** (width * systems)), systems, width)
    rows = circuit_columns(circuit, len(levels))[:, (levels < dim).all(axis=1)]
    return np.asarray(((rows @ mean_states(systems, dim)) * rows.conj()).sum(axis=-1).real)


def _number(bits: IntArray) -> IntArray:
    return np.asarray(bits @ (1 << np.arange(bits.shape[-1])))


def _by_table(labels: IntArray, bits: IntArray) -> IntArray:
    return np.asarray(labels[_number(bits)])


def _from_cascade(
    systems: int, ends: tuple[int, int], voided: tuple[int, ...], bits: IntArray
) -> IntArray:
    """Read systems 1 to N-1, the weight of the first three, and perhaps the shape and w."""
    own, weight_bits, shape_bits, counter = np.split(bits, [systems - 1, *ends], axis=-1)
    weight = _number(weight_bits)
    third = np.where(weight % 3 == 0, weight // 3, own[..., 1])
    pair = weight - third
    second = np.where(pair == 1, own[..., 0], pair // 2)
    labels = np.concatenate([np.stack([pair - second, second, third], -1), own[..., 2:]], axis=-1)
    blank = np.isin(_number(shape_bits) if shape_bits.size else labels.sum(axis=-1), voided)
    if counter.size:
        blank |= ~counter.any(axis=-1)
    return np.asarray(canonical(labels) * ~blank[..., None])
