"""The minimax measurement of n copies of a qubit: their total spin, then its direction."""

from dataclasses import dataclass

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qdecide.circuits.bits import bits_value, checked_outcomes, qubits_for
from qdecide.circuits.components import StageBuilder, StagedCircuit, flattened, named
from qdecide.circuits.schur.cascade import PathQubits, couple_qubits, shape_width
from qdecide.circuits.schur.spin import MAX_READOUT_QUBITS, coherent_directions, coherent_readout
from qdecide.circuits.stored import layered_circuit, stored_entries
from qdecide.circuits.synthesis import circuit_columns
from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.checks import whole_number
from qdecide.estimators.states import bloch_vector, projectors


@dataclass(frozen=True)
class CollectiveCircuit(StagedCircuit):
    """A circuit that measures the total spin of its first qubits, and the spin's direction.

    All other qubits start in 0. Every bit string decodes, also one that only noise can give.

    Attributes:
        circuit: The circuit in standard gates.
        stages: The same circuit as named gates, for drawing.
        copies: The number of qubits that it measures.
    """

    copies: int

    def decode(self, bits: str | int) -> tuple[float, FloatArray]:
        """Decode one shot.

        Args:
            bits: A key of `get_counts()`, or its value as a number.

        Returns:
            The total spin j, and a unit Bloch vector, which says nothing if j is 0.

        Raises:
            InputError: If `bits` is not a string of the circuit's classical bits.
        """
        outcome = np.array(bits_value(bits, self.circuit.num_clbits))
        return float(self.spins(outcome)), self.directions(outcome)

    def spins(self, outcomes: IntArray) -> FloatArray:
        """Decode the total spin of many shots.

        Args:
            outcomes: The bit strings as numbers, in an array of any shape.

        Returns:
            The spin j of each.

        Raises:
            InputError: If the outcomes are not values of the circuit's classical bits.
        """
        return np.asarray(self.copies / 2 - self._fields(outcomes)[0])

    def directions(self, outcomes: IntArray) -> FloatArray:
        """Decode the direction of many shots.

        Args:
            outcomes: The bit strings as numbers, in an array of any shape.

        Returns:
            Unit Bloch vectors, along a new last axis.

        Raises:
            InputError: If the outcomes are not values of the circuit's classical bits.
        """
        return coherent_directions(self.copies, *self._fields(outcomes))

    def _fields(self, outcomes: IntArray) -> tuple[IntArray, IntArray, IntArray]:
        values = checked_outcomes(outcomes, self.circuit.num_clbits)
        values, weights = np.divmod(values, 2 ** qubits_for(self.copies + 2))
        latitudes, shapes = np.divmod(values, 2 ** shape_width(self.copies))
        return np.minimum(shapes, self.copies // 2), weights, latitudes


def collective_circuit(copies: int) -> CollectiveCircuit:
    r"""Build the measurement that attains Eq. (13) of the estimation paper over all POVMs.

    It is the Schur transform, then a measurement of the spin in coherent states. For any input,
    the probability of each spin j and the mean of the direction u given j are exactly those of
    the continuous measurement, and so is the risk of answering $(I + s_j u \cdot \sigma) / 2$.
    It takes $O(n^3)$ gates and $O(\log n)$ ancillas.

    Args:
        copies: The number n of copies, from 1 to 32.

    Returns:
        The circuit, with its decoder.

    Raises:
        InputError: If `copies` is not a whole number in that range.

    Examples:
        >>> [stage.label for stage in collective_circuit(4).stages.data[:2]]
        ['Schur transform', 'Direction']
    """
    copies = whole_number("copies", copies, most=MAX_READOUT_QUBITS)
    builder = StageBuilder(copies)
    if copies > 1:
        path, signs = couple_qubits(builder, copies, count=True)
    else:
        path, signs = PathQubits(shape=[], branches=[], rest=[0]), {(0, 0): 1, (0, 1): 1}
    readout = coherent_readout(copies, signs)
    weight = path.rest + builder.take("weight", readout.registers["weight"] - len(path.rest))
    read = [*weight, *path.shape, *builder.take("latitude", readout.registers["latitude"])]
    builder.add(readout, read)
    stages = builder.measured(read, "collective")
    return CollectiveCircuit(flattened(stages), copies, stages=stages)


@dataclass(frozen=True)
class ShortCollectiveCircuit(StagedCircuit):
    """A circuit without ancillas that measures the direction of two or three copies.

    Its parameters `frame` rotate all the copies alike. Give each trial a row of `frames`, drawn
    uniformly, or give each row equally many trials.

    Attributes:
        circuit: The circuit in standard gates.
        stages: The same circuit with its fixed gates as one named gate, for drawing.
        copies: The number of qubits that it measures.
        frames: The 60 rows of parameters, which are the rotations of an icosahedron.
        directions: For each row of `frames` and each outcome as a number, a unit Bloch vector.
    """

    copies: int
    frames: FloatArray
    directions: FloatArray


def short_collective_circuit(copies: int) -> ShortCollectiveCircuit:
    r"""Build a minimax measurement of two copies in one CZ gate, or of three in four on a line.

    It does not measure the total spin: answer $(I + \frac{n}{n+2} u \cdot \sigma) / 2$ for every
    direction u. Averaged over the frames, the risk at every pure state is that of
    `collective_circuit`. At mixed states the two differ, but both stay below that worst case.

    Args:
        copies: The number n of copies, 2 or 3.

    Returns:
        The circuit, with its frames and its table of directions.

    Raises:
        InputError: If `copies` is neither.

    Examples:
        >>> short_collective_circuit(3).circuit.num_nonlocal_gates()
        4
    """
    from scipy.spatial.transform import Rotation

    copies = whole_number("copies", copies, least=2, most=3)
    entries = stored_entries(__package__, "collective.json")
    gates = layered_circuit(copies, next(e for e in entries if e["copies"] == copies), "zyz", "xy")
    builder, frame = StageBuilder(copies), QuantumCircuit(copies)
    for axis, angle in zip("zyz", ParameterVector("frame", 3), strict=True):
        getattr(frame, f"r{axis}")(angle, frame.qubits)
    builder.add(frame, range(copies))
    builder.add(named(f"short_collective_{copies}", "Direction", gates), range(copies))
    stages = builder.measured(range(copies), "collective")

    # On the symmetric subspace each effect is a product of equal qubits, so any one tells it.
    weights = np.bitwise_count(np.arange(2**copies))
    same_weight = weights[:, None] == weights
    effects = circuit_columns(gates, 2**copies).conj() @ (same_weight / same_weight.sum(axis=0))
    vectors = bloch_vector(projectors(effects.reshape(2**copies, -1, 2)).sum(axis=1))
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    # The group averages polynomials of degree 5 exactly. The tilt keeps Euler's angles unique.
    turns = Rotation.create_group("I") * Rotation.from_euler("y", 1)
    return ShortCollectiveCircuit(
        flattened(stages), copies, turns.as_euler("zyz"), vectors @ turns.as_matrix(), stages=stages
    )
