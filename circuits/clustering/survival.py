"""Clustering qubits, and using what that leaves of the two states.

The measurement does not touch the total spin j = N/2 - k of the qubits. That is 2j qubits in a
symmetric state, and after a right guess they are exact copies of the larger cluster's state.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from qdecide.circuits.bits import bits_value, checked_outcomes, qubits_for
from qdecide.circuits.clustering.measurement import ClusteringCircuit, checked_circuit_size
from qdecide.circuits.clustering.stages import Rule, copy_shape, second_stage
from qdecide.circuits.components import StageBuilder, flattened, register
from qdecide.circuits.preparation import unprepare_circuit
from qdecide.circuits.schur.cascade import Counters, PathQubits, couple_qubits
from qdecide.circuits.schur.spin import (
    MAX_READOUT_QUBITS,
    coherent_directions,
    coherent_readout,
    release,
)
from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.checks import whole_number


@dataclass(frozen=True)
class SurvivorCircuit(ClusteringCircuit):
    """A `ClusteringCircuit` that hands the surviving copies on, as qubits that it does not measure.

    Attributes:
        survivors: The indices of those qubits. `surviving` tells how many of them hold a copy;
            those come first, and the others stay in 0.
    """

    survivors: tuple[int, ...]

    def surviving(self, bits: str | int) -> int:
        """Count the qubits that hold a copy after one shot.

        Args:
            bits: A key of `get_counts()`, or its value as a number.

        Returns:
            The difference between the sizes of the guessed clusters, if there are that many
            `survivors`, and else their number.

        Raises:
            InputError: If `bits` is not a string of the circuit's classical bits.
        """
        return min(abs(self.systems - 2 * sum(self.decode(bits))), len(self.survivors))


@dataclass(frozen=True)
class EstimatingCircuit(ClusteringCircuit):
    """A `ClusteringCircuit` whose bits also estimate the state of the larger cluster.

    Attributes:
        guess_bits: The number of classical bits, from the lowest, that hold the guess.
    """

    guess_bits: int

    def direction(self, bits: str | int) -> FloatArray:
        """Decode the estimate of one shot.

        Args:
            bits: A key of `get_counts()`, or its value as a number.

        Returns:
            A unit Bloch vector. It says nothing if the guessed clusters have equal sizes.

        Raises:
            InputError: If `bits` is not a string of the circuit's classical bits.
        """
        return self.directions(np.array(bits_value(bits, self.circuit.num_clbits)))

    def directions(self, outcomes: IntArray) -> FloatArray:
        """Decode the estimates of many shots.

        Args:
            outcomes: The bit strings as numbers, in an array of any shape.

        Returns:
            The vectors of `direction`, along a new last axis.

        Raises:
            InputError: If the outcomes are not values of the circuit's classical bits.
        """
        values = checked_outcomes(outcomes, self.circuit.num_clbits)
        ones = self.guesses(values).sum(axis=-1)
        spin_bits = np.asarray(values >> self.guess_bits, dtype=np.int64)
        latitudes, weights = np.divmod(spin_bits, 2 ** qubits_for(self.systems + 2))
        shapes = np.minimum(ones, self.systems - ones)
        return coherent_directions(self.systems, shapes, weights, latitudes)


def survivor_circuit(systems: int, copies: int | None = None) -> SurvivorCircuit:
    """Build the optimal clustering measurement of qubits, handing on the copies that survive it.

    If it guesses clusters of sizes N - k and k, then N - 2k qubits survive. After a right guess,
    each is exactly in the state of the larger cluster.

    Args:
        systems: The number N of qubits to cluster, from 2 to 64.
        copies: The largest number of qubits to hand on, from 1 to N, which is the default. Each
            adds a qubit to the circuit.

    Returns:
        The circuit, with its decoder.

    Raises:
        InputError: If an argument is not a whole number, or is out of range.

    Examples:
        >>> len(survivor_circuit(5, copies=2).survivors)
        2
    """
    systems = checked_circuit_size(systems, 2)[0]
    copies = systems if copies is None else whole_number("copies", copies, most=systems)
    builder, _, read, rule = _with_survivors(systems, copies)
    stages = builder.measured(read, "survivors")
    survivors = tuple(stages.find_bit(qubit).index for qubit in register(stages, "survivor"))
    return SurvivorCircuit(flattened(stages), systems, 2, rule, survivors, stages=stages)


def estimating_circuit(systems: int) -> EstimatingCircuit:
    """Build the optimal clustering measurement of qubits, with an estimate of the larger cluster.

    It measures the surviving copies in coherent states. After a right guess with M survivors the
    mean fidelity is (M + 1) / (M + 2), which is the best that M copies allow.

    Args:
        systems: The number of qubits to cluster, from 2 to 32.

    Returns:
        The circuit, with its decoder.

    Raises:
        InputError: If `systems` is not a whole number in that range.
    """
    systems = whole_number("systems", systems, 2, MAX_READOUT_QUBITS)
    builder, path, shape, signs = _coupled(systems)
    readout = coherent_readout(systems, signs)
    weight = path.rest + builder.take("weight", readout.registers["weight"] - len(path.rest))
    latitude = builder.take("latitude", readout.registers["latitude"])
    builder.add(readout, weight, shape, latitude)
    read, rule = second_stage(builder, path, shape, range(systems // 2 + 1))
    stages = builder.measured(read + weight + latitude, "estimating")
    rule = partial(_on_lowest_bits, rule, len(read))
    return EstimatingCircuit(flattened(stages), systems, 2, rule, len(read), stages=stages)


def survival_circuit(systems: int) -> ClusteringCircuit:
    """Build a circuit that clusters qubits, then tests one survivor against a given state.

    Args:
        systems: The number of qubits to cluster.

    Returns:
        The circuit, whose last classical bit is 0 if the survivor passes. Its parameters `test`
        are those of `unprepare_circuit`.
    """
    builder, survivors, read, rule = _with_survivors(systems, 1)
    builder.add(unprepare_circuit(2, "test"), survivors)
    stages = builder.measured(read + survivors, "survival")
    rule = partial(_on_lowest_bits, rule, len(read))
    return ClusteringCircuit(flattened(stages), systems, 2, rule, stages=stages)


def _coupled(systems: int) -> tuple[StageBuilder, PathQubits, list[int], Mapping[Counters, int]]:
    builder = StageBuilder(systems)
    path, signs = couple_qubits(builder, systems)
    return builder, path, copy_shape(builder, path), signs


def _with_survivors(systems: int, copies: int) -> tuple[StageBuilder, list[int], list[int], Rule]:
    builder, path, shape, signs = _coupled(systems)
    survivors = builder.take("survivor", copies)
    builder.add(release(systems, copies, signs), path.rest, shape, survivors)
    return builder, survivors, *second_stage(builder, path, shape, range(systems // 2 + 1))


def _on_lowest_bits(rule: Rule, width: int, bits: IntArray) -> IntArray:
    return rule(bits[..., :width])
