"""Exact outcome probabilities under the noise that a device's properties describe."""

from collections.abc import Mapping

import numpy as np
from qiskit import QuantumCircuit
from qiskit.transpiler import Target
from qiskit_aer import AerSimulator
from qiskit_aer.library import SaveDensityMatrix, SaveProbabilities, SetDensityMatrix

from qdecide.circuits.transforms.cutting import halves, independent_parts, light_cone
from qdecide.circuits.transforms.narrowing import finishing_early
from qdecide.circuits.transforms.rewriting import with_instructions
from qdecide.circuits.transforms.structure import active_qubits, measures_last
from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.errors import InputError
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
    rows, parts = next(map(len, values.values()), 1), []
    for part in independent_parts(light_cone(with_noise(compiled, target)), 0):
        clbits = sorted({part.find_bit(bit).index for each in part.data for bit in each.clbits})
        stages = stages_of(finishing_early(fused_channels(part)), MAX_JOINT_QUBITS)
        if stages is None or len(clbits) > _MAX_PART_BITS:
            raise InputError(f"the noise on {part.num_qubits} entangled qubits cannot be predicted")
        probabilities = np.zeros((rows, 2 ** len(clbits)))
        for cells in BranchingSampler(part, stages).exact(values, rows):
            bits = np.unpackbits(cells.bits[:, ::-1], axis=1, bitorder="little")[:, clbits]
            np.add.at(probabilities, (cells.row, bits @ 2 ** np.arange(len(clbits))), cells.weight)
        parts.append((clbits, probabilities))
    return parts


class Prediction:
    """A noisy circuit, cut at the barrier where its inputs are ready, on Aer's density matrices.

    Args:
        compiled: A `prepared` circuit, compiled for `target`, whose measurements are all final.
        target: The device's properties.
        inputs: The number of qubits that its preparation hands to its measurement.
    """

    def __init__(self, compiled: QuantumCircuit, target: Target, inputs: int) -> None:
        self._simulator, self._inputs = AerSimulator(method="density_matrix"), inputs
        self._head, tail = map(fused_channels, halves(with_noise(compiled, target)))
        read = {
            tail.find_bit(each.clbits[0]).index: tail.find_bit(each.qubits[0]).index
            for each in tail.get_instructions("measure")
        }
        self._tail = with_instructions(tail, (each for each in tail.data if not each.clbits))
        self._read = [read[clbit] for clbit in sorted(read)]

    def prepared(self, values: Mapping[str, FloatArray], groups: list[range]) -> ComplexArray:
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
        result = aer_result(self._simulator, head, seconds, shots=1, parameter_binds=[columns])
        saved = [result.data(row) for row in range(len(result.results))]
        return np.array([[own[str(index)] for index in range(len(groups))] for own in saved])

    def probabilities(self, states: ComplexArray) -> FloatArray:
        """Compute the outcome probabilities for some states of the inputs at the barrier.

        Args:
            states: Density matrices of all the inputs together.

        Returns:
            The probabilities, readout errors included, indexed by the state and then the outcome.
        """
        width = self._head.num_qubits
        others = np.ones((1, 1), dtype=complex)
        if width > self._inputs:
            at_rest = {each.name: np.zeros(1) for each in self._head.parameters}
            others = self.prepared(at_rest, [range(self._inputs, width)])[0, 0]
        rows = []
        for state in states:
            circuit = self._tail.copy_empty_like()
            circuit.append(SetDensityMatrix(np.kron(others, state)), circuit.qubits)
            circuit.compose(self._tail, inplace=True, copy=False)
            circuit.append(SaveProbabilities(len(self._read)), self._read)
            rows.append(aer_result(self._simulator, circuit, shots=1).data()["probabilities"])
        return np.array(rows)
