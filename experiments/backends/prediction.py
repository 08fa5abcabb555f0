"""Exact outcome probabilities under the noise that a device's properties describe."""

from collections.abc import Mapping, Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Qubit
from qiskit.transpiler import Target
from qiskit_aer import AerSimulator
from qiskit_aer.library import SaveDensityMatrix

from qdecide.circuits.transforms.channels import given_state
from qdecide.circuits.transforms.cutting import halves, independent_parts, light_cone
from qdecide.circuits.transforms.narrowing import finishing_early
from qdecide.circuits.transforms.rewriting import with_instructions
from qdecide.circuits.transforms.structure import active_qubits, measures_last
from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.errors import InputError
from qdecide.estimators.transfer_matrices import positive_factor
from qdecide.experiments.backends.aer import aer_result, with_aer_states
from qdecide.experiments.backends.branching import MAX_JOINT_QUBITS, BranchingSampler
from qdecide.experiments.backends.fusion import fused_channels
from qdecide.experiments.backends.noise import with_noise
from qdecide.experiments.backends.stages import stages_of

MAX_PREDICTED_QUBITS = 10
_MAX_PART_BITS = 20


def is_predictable(compiled: QuantumCircuit) -> bool:
    """Tell whether `Prediction` takes a circuit.

    Args:
        compiled: A compiled circuit.

    Returns:
        Whether its measurements are all final, and it is narrow enough to be computed in seconds.
    """
    circuit = with_aer_states(compiled)
    # Aer's density matrices take no `initialize`, which a wide given state needs.
    is_static = measures_last(circuit) and "initialize" not in circuit.count_ops()
    return is_static and len(active_qubits(circuit)) <= MAX_PREDICTED_QUBITS


def part_probabilities(
    compiled: QuantumCircuit, target: Target, values: Mapping[str, FloatArray]
) -> list[tuple[list[int], FloatArray]]:
    """Compute the probability of every outcome of each independent part of a noisy circuit.

    Args:
        compiled: A circuit that was compiled for `target`, whose measurements are all final.
        target: The device's properties.
        values: A column under each parameter's name. Without parameters there is one row.

    Returns:
        For each part, its classical bits in ascending order, and an array of shape (rows,
        outcomes). The first of those bits is an outcome's lowest. Readout errors are included.

    Raises:
        InputError: If a measurement is not final, or a part is too wide.
    """
    if not measures_last(compiled):
        raise InputError("only a circuit whose measurements are all final can be predicted")
    parts = independent_parts(light_cone(with_noise(compiled, target)), 0)
    return [_exact(fused_channels(part), values) for part in parts]


def _exact(
    circuit: QuantumCircuit, values: Mapping[str, FloatArray]
) -> tuple[list[int], FloatArray]:
    """The measured bits of a circuit without barriers, and their probabilities in each row."""
    clbits = sorted({circuit.find_bit(bit).index for each in circuit.data for bit in each.clbits})
    stages = stages_of(finishing_early(circuit), MAX_JOINT_QUBITS)
    if stages is None or len(clbits) > _MAX_PART_BITS:
        raise InputError(f"the noise on {circuit.num_qubits} entangled qubits cannot be predicted")
    probabilities = np.zeros((next(map(len, values.values()), 1), 2 ** len(clbits)))
    for cells in BranchingSampler(circuit, stages).exact(values, len(probabilities)):
        bits = np.unpackbits(cells.bits[:, ::-1], axis=1, bitorder="little")[:, clbits]
        np.add.at(probabilities, (cells.row, bits @ 2 ** np.arange(len(clbits))), cells.weight)
    return clbits, probabilities


class Prediction:
    """A noisy circuit, cut at the barrier where its inputs are ready.

    Args:
        compiled: A `prepared` circuit, compiled for `target`, whose measurements are all final.
        target: The device's properties.
        inputs: The number of qubits that its preparation hands to its measurement.
    """

    def __init__(self, compiled: QuantumCircuit, target: Target, inputs: int) -> None:
        self._inputs = inputs
        self._head, self._tail = map(fused_channels, halves(with_noise(compiled, target)))

    def prepared(
        self, values: Mapping[str, FloatArray], groups: Sequence[Sequence[int]]
    ) -> ComplexArray:
        """Compute the states that the noisy preparation leaves on some groups of qubits.

        Args:
            values: A column under each parameter's name. Without parameters there is one row.
            groups: The qubits of each group, numbered as before compiling. All have one size.

        Returns:
            The density matrices, indexed by the row and then the group.
        """
        head = with_aer_states(self._head).copy()
        for index, group in enumerate(groups):
            head.append(SaveDensityMatrix(len(group), label=str(index)), group)
        columns = {each: values[each.name].tolist() for each in head.parameters}
        seconds = 3e-9 * next(map(len, columns.values()), 1) * len(head) * 4.0**head.num_qubits
        simulator = AerSimulator(method="density_matrix")
        result = aer_result(simulator, head, seconds, shots=1, parameter_binds=[columns])
        saved = [result.data(row) for row in range(len(result.results))]
        return np.array([[own[str(index)] for index in range(len(groups))] for own in saved])

    def probabilities(self, states: ComplexArray) -> FloatArray:
        """Compute the outcome probabilities for some states of the inputs at the barrier.

        Args:
            states: Density matrices of all the inputs together.

        Returns:
            The probabilities, readout errors included, indexed by the state and then the outcome.
        """
        qubits = self._tail.qubits
        instructions = [each for each in self._tail.data if each.name != "barrier"]
        # The measurement's other qubits are still in 0, unless the preparation has used them.
        if used := [index for index in active_qubits(self._head) if index >= self._inputs]:
            at_rest = {each.name: np.zeros(1) for each in self._head.parameters}
            others = self.prepared(at_rest, [used])[0, 0]
            instructions.insert(0, _start(others, [qubits[index] for index in used]))
        circuits = (
            with_instructions(self._tail, [_start(state, qubits[: self._inputs]), *instructions])
            for state in states
        )
        return np.vstack([_exact(circuit, {})[1] for circuit in circuits])


def _start(state: ComplexArray, qubits: Sequence[Qubit]) -> CircuitInstruction:
    return CircuitInstruction(given_state(positive_factor(state)), qubits)
