"""Exact outcome probabilities under a device's calibrated noise, from density matrices."""

from collections.abc import Mapping

import numpy as np
from qiskit import QuantumCircuit
from qiskit.transpiler import Target
from qiskit_aer import AerSimulator
from qiskit_aer.library import SaveDensityMatrix, SaveProbabilities, SetDensityMatrix

from qdecide.circuits.transforms.cutting import halves
from qdecide.circuits.transforms.structure import active_qubits
from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.experiments.backends.noise import with_noise
from qdecide.experiments.backends.samplers import aer_result

MAX_PREDICTED_QUBITS = 10


def is_predictable(compiled: QuantumCircuit) -> bool:
    """Whether a circuit is narrow enough for its noise to be computed in seconds."""
    return len(active_qubits(compiled)) <= MAX_PREDICTED_QUBITS


class Prediction:
    """A compiled, static circuit under noise, cut at the barrier where its inputs are ready.

    `inputs` counts the qubits that its preparation hands to its measurement.
    """

    def __init__(self, compiled: QuantumCircuit, target: Target, inputs: int) -> None:
        self._noisy, self._inputs = with_noise(compiled, target), inputs
        self._simulator = AerSimulator(method="density_matrix", noise_model=self._noisy.model)
        self._head, tail = halves(self._noisy.circuit)
        read = {
            tail.find_bit(step.clbits[0]).index: tail.find_bit(step.qubits[0]).index
            for step in tail.get_instructions("measure")
        }
        self._tail = tail.remove_final_measurements(inplace=False)
        self._read = [read[clbit] for clbit in sorted(read)]

    def prepared(self, values: Mapping[str, FloatArray], groups: list[range]) -> ComplexArray:
        """`[row, group]`: the states that the noisy preparation leaves on some groups of qubits.

        `values` has a column under each parameter's name; without parameters there is one row.
        """
        head = self._head.copy()
        for index, group in enumerate(groups):
            head.append(SaveDensityMatrix(len(group), label=str(index)), group)
        columns = {each: values[each.name].tolist() for each in head.parameters}
        result = aer_result(self._simulator, head, shots=1, parameter_binds=[columns])
        saved = [result.data(row) for row in range(len(result.results))]
        return np.array([[own[str(index)] for index in range(len(groups))] for own in saved])

    def chances(self, states: ComplexArray) -> FloatArray:
        """`[s, v]`: the chance of the outcome v when the inputs are in state s at the barrier."""
        width = self._head.num_qubits
        others = np.ones((1, 1), dtype=complex)
        if width > self._inputs:
            at_rest = {each.name: np.zeros(1) for each in self._head.parameters}
            others = self.prepared(at_rest, [range(self._inputs, width)])[0, 0]
        rows = []
        for state in states:
            circuit = self._tail.copy_empty_like()
            circuit.append(SetDensityMatrix(np.kron(others, state)), circuit.qubits)
            circuit.compose(self._tail, inplace=True)
            circuit.append(SaveProbabilities(len(self._read)), self._read)
            rows.append(aer_result(self._simulator, circuit, shots=1).data()["probabilities"])
        chances = np.array(rows)
        for clbit, qubit in enumerate(self._read):
            flip, flipped = self._noisy.flips[qubit], np.arange(chances.shape[1]) ^ 1 << clbit
            chances = (1 - flip) * chances + flip * chances[:, flipped]
        return chances
