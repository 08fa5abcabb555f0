"""The whole optimal clustering measurement: one shot gives one clustering."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit

from qdecide.circuits.bits import bits_value
from qdecide.circuits.clustering.cascade import Cascade
from qdecide.circuits.clustering.permutations import MAX_QUDITS, couple_qudits
from qdecide.circuits.clustering.schur import MAX_QUBITS
from qdecide.circuits.clustering.short import ShortCircuit, short_circuits
from qdecide.circuits.synthesis import circuit_columns
from qdecide.estimators.arrays import IntArray, whole_number
from qdecide.estimators.clustering.costs import Cost, checked_cost
from qdecide.estimators.clustering.guessing import optimal_guessing
from qdecide.estimators.clustering.source import (
    all_clusterings,
    canonical,
    checked_size,
    mean_states,
)
from qdecide.estimators.clustering.success import clustering_success
from qdecide.estimators.errors import InputError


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
        return self.rule(outcomes[..., None] >> np.arange(self.circuit.num_clbits) & 1)


@dataclass(frozen=True)
class SizeCircuit:
    """The first stage alone, which measures the shape (N-k, k)."""

    circuit: QuantumCircuit
    systems: int

    def decode(self, bits: str | int) -> int:
        """k for a key of `get_counts()`: the likeliest size of the smaller cluster, never too large."""
        earlier, last = divmod(bits_value(bits, self.circuit.num_clbits), 2)
        return min(earlier + last, self.systems // 2)


def clustering_circuit(systems: int, dim: int = 2, cost: Cost = "error") -> ClusteringCircuit:
    """The measurement with the least expected `cost`, for up to 64 qubits or 6 qudits.

    System i takes k = ceil(log2 d) qubits from i*k on. The first stage finds the coupling path;
    the second runs the Schur transform backward from it, at the weight to be guessed.
    """
    systems, dim = checked_circuit_size(systems, dim)
    sizes = guess_sizes(systems, dim, cost)
    if dim == 2 and sizes == tuple(range(len(sizes))):
        optimum = clustering_success(systems)
        for short in short_circuits(systems):
            if short.success > optimum - 1e-13:
                return short_measurement(short)
    if (systems, dim, sizes[0]) == (4, 2, 0):
        return _wrapped_four(sizes)
    return second_stage(first_stage(systems, dim), dim, sizes)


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


def guess_sizes(systems: int, dim: int, cost: Cost) -> tuple[int, ...]:
    """The size to guess in each shape, for a cost under which the paper's POVM is optimal."""
    if checked_cost(cost) == "error":
        return tuple(range(systems // 2 + 1))
    guessing = optimal_guessing(systems, dim, cost)
    if not guessing.paper_povm_is_optimal:
        raise InputError(
            "under this cost the optimal measurement is not of the paper's kind, so it has no "
            f"circuit here: optimal_guessing gives its seeds, in the sectors {guessing.sectors}"
        )
    return guessing.sizes


def first_stage(systems: int, dim: int) -> Cascade:
    """A cascade that holds the coupling path of the systems."""
    if dim > 2:
        return couple_qudits(systems, dim)
    cascade = Cascade(QuantumCircuit(systems), range(systems))
    cascade.couple_all()
    return cascade


def second_stage(cascade: Cascade, dim: int, sizes: tuple[int, ...]) -> ClusteringCircuit:
    """Finish a cascade as the covariant measurement that guesses `sizes[k]` in shape k."""
    systems = cascade.systems
    if systems == 2:
        rule = partial(_by_table, np.array([(0, size) for size in sizes]))
        return ClusteringCircuit(measured(cascade.circuit, [cascade.path[1]]), 2, dim, rule)
    # The shape stays behind in its copy, so that two shapes with one guess size cannot interfere.
    weight_bits = shape_bits = cascade.copy_final_shape()
    weights = [size or shape for shape, size in enumerate(sizes)]
    if weights != list(range(len(sizes))):
        weight_bits = cascade.look_up(shape_bits, weights)
    read = cascade.uncouple_all(weight_bits, weights)
    # A guess of size 0 needs no second stage. It runs at weight k there, and the shape overrules it.
    voided = tuple(shape for shape, size in enumerate(sizes) if size == 0 < shape)
    if voided and weight_bits is shape_bits:
        shape_bits = []
    rule = partial(_from_cascade, systems, len(read), voided)
    circuit = measured(cascade.circuit, read + shape_bits * bool(voided))
    return ClusteringCircuit(circuit, systems, dim, rule)


def short_measurement(short: ShortCircuit) -> ClusteringCircuit:
    """A searched circuit for qubits, with the likeliest clustering for each outcome."""
    rows = circuit_columns(short.gates, 2**short.systems)
    chances = np.einsum("oi,xij,oj->ox", rows, mean_states(short.systems, 2), rows.conj()).real
    circuit = measured(short.gates, range(short.gates.num_qubits))
    return tabled_measurement(circuit, short.systems, 2, chances.round(12).argmax(axis=1))


def tabled_measurement(
    circuit: QuantumCircuit, systems: int, dim: int, table: IntArray
) -> ClusteringCircuit:
    """A circuit whose outcome v stands for row `table[v]` of `all_clusterings`."""
    rule = partial(_by_table, all_clusterings(systems)[table])
    return ClusteringCircuit(circuit, systems, dim, rule)


def measured(
    gates: QuantumCircuit, read: Sequence[int], name: str = "clustering"
) -> QuantumCircuit:
    """The gates on one register, followed by a measurement of some qubits."""
    circuit = QuantumCircuit(gates.num_qubits, name=name).compose(gates)
    circuit.add_register(ClassicalRegister(len(read), "outcome"))
    circuit.measure(read, circuit.clbits)
    return circuit


def _wrapped_four(sizes: tuple[int, ...]) -> ClusteringCircuit:
    """Four qubits in a sixth fewer gates, by counting their weight modulo 4.

    Weight 4 then gets a wrong path, but weights 0 and 4 mean shape 0: so read the weight too.
    """
    cascade = Cascade(QuantumCircuit(4), range(4))
    cascade.couple_all(wrap=True)
    inner = second_stage(cascade, 2, sizes)
    read = [
        inner.circuit.find_bit(step.qubits[0]).index
        for step in inner.circuit.get_instructions("measure")
    ]
    labels = inner.guesses(np.arange(2 ** len(read)))
    rule = partial(_by_table, np.vstack([0 * labels, labels, labels, labels]))
    return ClusteringCircuit(measured(cascade.circuit, read + cascade.weight_bits), 4, 2, rule)


def _number(bits: IntArray) -> IntArray:
    return np.asarray(bits @ (1 << np.arange(bits.shape[-1])))


def _by_table(labels: IntArray, bits: IntArray) -> IntArray:
    return np.asarray(labels[_number(bits)])


def _from_cascade(systems: int, read: int, voided: tuple[int, ...], bits: IntArray) -> IntArray:
    """The bits of systems 1 to N-1, then the weight of the first three, then perhaps the shape."""
    weight = _number(bits[..., systems - 1 : read])
    third = np.where(weight % 3 == 0, weight // 3, bits[..., 1])
    pair = weight - third
    second = np.where(pair == 1, bits[..., 0], pair // 2)
    head = np.stack([pair - second, second, third], axis=-1)
    labels = np.concatenate([head, bits[..., 2 : systems - 1]], axis=-1)
    shape = _number(bits[..., read:]) if bits.shape[-1] > read else labels.sum(axis=-1)
    return np.asarray(canonical(labels) * ~np.isin(shape, voided)[..., None])
