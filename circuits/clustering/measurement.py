"""The whole optimal clustering measurement, of which one shot gives one clustering."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from qiskit import QuantumCircuit

from qdecide.circuits.bits import bits_value, checked_outcomes, qubits_for, split_outcomes
from qdecide.circuits.clustering.kinds import guess_kinds
from qdecide.circuits.clustering.short import ShortCircuit, short_circuits
from qdecide.circuits.clustering.stages import Rule, by_table, copy_shape, first_stage, second_stage
from qdecide.circuits.components import StageBuilder, StagedCircuit, flattened, named
from qdecide.circuits.schur.cascade import MAX_QUBITS
from qdecide.circuits.schur.permutations import MAX_ANY_ROWS, MAX_QUDITS
from qdecide.circuits.synthesis import circuit_columns
from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.checks import whole_number
from qdecide.estimators.clustering.costs import CostFunction, checked_cost
from qdecide.estimators.clustering.guessing import guess_sizes
from qdecide.estimators.clustering.kinds import checked_kinds
from qdecide.estimators.clustering.source import all_clusterings, checked_size, mean_states
from qdecide.estimators.clustering.success import clustering_success
from qdecide.estimators.errors import InputError


@dataclass(frozen=True)
class ClusteringCircuit(StagedCircuit):
    """A circuit that clusters the systems on its first qubits. All others start in 0.

    Every bit string decodes, also one that only noise can give.

    Attributes:
        circuit: The circuit in standard gates.
        stages: The same circuit as named gates, for drawing.
        systems: The number of systems.
        dim: Their dimension.
        rule: A function from the measured bits, with classical bit 0 first along the last axis,
            to the labels. It sees nothing else.
    """

    systems: int
    dim: int
    rule: Rule

    def decode(self, bits: str | int) -> tuple[int, ...]:
        """Decode one shot.

        Args:
            bits: A key of `get_counts()`, or its value as a number.

        Returns:
            The guess: a label for each system, numbered from 0 in order of first appearance.

        Raises:
            InputError: If `bits` is not a string of the circuit's classical bits.
        """
        return tuple(self.guesses(np.array(bits_value(bits, self.circuit.num_clbits))).tolist())

    def guesses(self, outcomes: IntArray) -> IntArray:
        """Decode many shots.

        Args:
            outcomes: The bit strings as numbers, in an array of any shape.

        Returns:
            The labels of `decode`, along a new last axis.

        Raises:
            InputError: If the outcomes are not values of the circuit's classical bits.
        """
        width = self.circuit.num_clbits
        return self.rule(split_outcomes(checked_outcomes(outcomes, width), width, 1))


def clustering_circuit(
    systems: int, dim: int = 2, cost: CostFunction = "error", *, kinds: int = 2
) -> ClusteringCircuit:
    """Build the measurement with the least expected cost.

    For two kinds of state it is the POVM of Eqs. (4), (13) and (26) of the clustering paper. The
    first stage finds the coupling path of the systems. The second runs the Schur transform
    backward from it, at the weight to be guessed.

    Args:
        systems: The number of systems: up to 64 qubits or 32 qudits, or 6 of more than two kinds.
        dim: Their dimension d. System i takes k = ceil(log2 d) qubits, from qubit i*k on.
        cost: `"error"`, `"hamming"`, `"trace"`, `"infidelity"` or a function, as for
            `optimal_guessing`. With more than two kinds it must be `"error"`.
        kinds: The number of unknown states, of which each system takes one at random.

    Returns:
        The circuit, with its decoder.

    Raises:
        InputError: If an argument has the wrong type or is out of range, or if under this cost
            the optimal measurement is not of the paper's kind.

    Examples:
        >>> [stage.label for stage in clustering_circuit(5).stages.data[:3]]
        ['Schur transform', 'Copy shape', 'Inverse Schur']
    """
    systems, dim = checked_circuit_size(systems, dim, kinds)
    if kinds == 2:
        return circuit_for_sizes(systems, dim, guess_sizes(systems, dim, cost))
    if checked_cost(cost) != "error":
        raise InputError('with more than two kinds of state, the cost must be "error"')
    builder, read, labels = _for_kinds(systems, dim, int(kinds))
    return _finished(builder, read, systems, dim, partial(by_table, labels))


def circuit_for_sizes(systems: int, dim: int, sizes: Sequence[int]) -> ClusteringCircuit:
    """Build the covariant measurement that guesses a given size of cluster in each shape.

    Args:
        systems: The number of systems.
        dim: Their dimension.
        sizes: For each shape k, the size of the smaller cluster to guess: 0, or from k to N/2.

    Returns:
        The circuit, with its decoder.
    """
    if dim == 2 and tuple(sizes) == tuple(range(len(sizes))):
        optimum = clustering_success(systems)
        for short in short_circuits(systems):
            if short.success > optimum - 1e-13:
                return short_measurement(short)
    # A weight counter that wraps at N gives weight N a wrong path. But w = 0 then means shape 0, so
    # where that guesses one cluster it is enough to read the counter too.
    wrap = dim == 2 and systems > 2 and systems.bit_count() == 1 and sizes[0] == 0
    builder, path = first_stage(systems, dim, wrap=wrap)
    read, rule = second_stage(builder, path, copy_shape(builder, path), sizes)
    return _finished(builder, read + path.rest * wrap, systems, dim, rule)


def circuit_width(systems: int, dim: int, kinds: int = 2) -> int:
    """Count the qubits of the optimal circuit from its stages, without building their gates.

    Args:
        systems: The number of systems, which `checked_circuit_size` has accepted.
        dim: Their dimension.
        kinds: The number of unknown states.

    Returns:
        An upper bound on the qubits of `clustering_circuit`, at the cost `"error"`. It is exact
        for qudits. Other costs can add a second counter for the shape.
    """
    if kinds > 2:
        return len(_for_kinds(systems, dim, kinds)[0].roles)
    builder, path = first_stage(systems, dim)
    second_stage(builder, path, copy_shape(builder, path), range(systems // 2 + 1))
    return len(builder.roles)


def checked_circuit_size(systems: int, dim: int, kinds: int = 2) -> tuple[int, int]:
    """Check that a circuit can be built for a clustering problem.

    Args:
        systems: The number of systems.
        dim: Their dimension.
        kinds: The number of unknown states.

    Returns:
        The number of systems and the dimension, as Python's integers.

    Raises:
        InputError: If an argument is not a whole number, or is out of range.
    """
    systems, dim = checked_size(systems, dim)
    what, most = ("qubits", MAX_QUBITS) if dim == 2 else ("qudits", MAX_QUDITS)
    if checked_kinds(kinds) > 2:
        what, most = "more than two kinds of state", MAX_ANY_ROWS
    return whole_number(f"systems, on a circuit for {what},", systems, most=most), dim


def short_measurement(short: ShortCircuit, dim: int = 2) -> ClusteringCircuit:
    """Finish a circuit that a search found, with the likeliest clustering for each outcome.

    Args:
        short: The circuit for qubits.
        dim: The dimension. A copy of the circuit acts on each bit of a qudit, and the copies are
            decoded together.

    Returns:
        The circuit, with its decoder.
    """
    systems, width = short.systems, qubits_for(dim)
    builder, size = StageBuilder(systems * width), width * short.gates.num_qubits
    builder.take("ancilla", size - systems * width)
    stage = named(f"cluster_{systems}_{short.name}".replace("-", "_"), short.name, short.gates)
    for bit in range(width):
        builder.add(stage, range(bit, size, width))
    stages = builder.measured(range(size), "clustering")
    circuit = flattened(stages)
    likeliest = noiseless_probabilities(circuit, systems, dim).round(12).argmax(axis=0)
    rule = partial(by_table, all_clusterings(systems)[likeliest])
    return ClusteringCircuit(circuit, systems, dim, rule, stages=stages)


def noiseless_probabilities(circuit: QuantumCircuit, systems: int, dim: int) -> FloatArray:
    """Compute the probability of each outcome of a circuit in each clustering, without noise.

    Args:
        circuit: A circuit that measures all its qubits, in their order.
        systems: The number of systems.
        dim: Their dimension.

    Returns:
        A table with a row for each of `all_clusterings`, and a column for each outcome.
    """
    width = qubits_for(dim)
    levels = split_outcomes(np.arange(2 ** (width * systems)), systems, width)
    rows = circuit_columns(circuit, len(levels))[:, (levels < dim).all(axis=1)]
    return np.asarray(((rows @ mean_states(systems, dim)) * rows.conj()).sum(axis=-1).real)


def _for_kinds(systems: int, dim: int, kinds: int) -> tuple[StageBuilder, list[int], IntArray]:
    builder, path = first_stage(systems, dim, rows=min(systems, dim, kinds), count=True)
    return builder, *guess_kinds(builder, path, systems, dim, kinds)


def _finished(
    builder: StageBuilder, read: Sequence[int], systems: int, dim: int, rule: Rule
) -> ClusteringCircuit:
    stages = builder.measured(read, "clustering")
    return ClusteringCircuit(flattened(stages), systems, dim, rule, stages=stages)
