"""Exact outcome probabilities under a device's calibrated noise, from density matrices."""

from collections.abc import Mapping

import numpy as np
from qiskit import QuantumCircuit
from qiskit.transpiler import Target
from qiskit_aer import AerSimulator
from qiskit_aer.library import SaveDensityMatrix, SaveProbabilities, SetDensityMatrix

from qdecide.circuits.assembly import ready_position
from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.experiments.sampling.compiling import active_qubits
from qdecide.experiments.sampling.noise import with_noise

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
        whole = self._noisy.circuit
        cut = ready_position(whole)
        self._head, self._tail = QuantumCircuit(whole.qubits), QuantumCircuit(whole.qubits)
        read = {}
        for position, step in enumerate(whole.data):
            if step.name == "measure":
                read[whole.find_bit(step.clbits[0]).index] = whole.find_bit(step.qubits[0]).index
            else:
                (self._head if position < cut else self._tail).append(step, copy=False)
        self._read = [read[clbit] for clbit in sorted(read)]

    def prepared(self, values: Mapping[str, float], groups: list[range]) -> list[ComplexArray]:
        """The states that the noisy preparation leaves on some groups of qubits."""
        head = self._head.assign_parameters({p: values[p.name] for p in self._head.parameters})
        for index, group in enumerate(groups):
            head.append(SaveDensityMatrix(len(group), label=str(index)), group)
        saved = self._simulator.run(head, shots=1).result().data()
        return [np.asarray(saved[str(index)]) for index in range(len(groups))]

    def chances(self, states: ComplexArray) -> FloatArray:
        """`[s, v]`: the chance of the outcome v when the inputs are in state s at the barrier."""
        width = self._head.num_qubits
        others = np.ones((1, 1), dtype=complex)
        if width > self._inputs:
            at_rest = dict.fromkeys((p.name for p in self._head.parameters), 0.0)
            (others,) = self.prepared(at_rest, [range(self._inputs, width)])
        rows = []
        for state in states:
            circuit = self._tail.copy_empty_like()
            circuit.append(SetDensityMatrix(np.kron(others, state)), circuit.qubits)
            circuit.compose(self._tail, inplace=True)
            circuit.append(SaveProbabilities(len(self._read)), self._read)
            rows.append(self._simulator.run(circuit, shots=1).result().data()["probabilities"])
        chances = np.array(rows)
        for clbit, qubit in enumerate(self._read):
            flip, flipped = self._noisy.flips[qubit], np.arange(chances.shape[1]) ^ 1 << clbit
            chances = (1 - flip) * chances + flip * chances[:, flipped]
        return chances
