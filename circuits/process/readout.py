"""The circuit of process tomography: an input, the process, and a measurement in some bases."""

from dataclasses import dataclass

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector

from qdecide.circuits.assembly import append_on, ready_qubits
from qdecide.circuits.reconstruction.readout import BasisReadout, Translation, basis_gates, placed
from qdecide.circuits.transforms.structure import extend, ready_position, with_instructions
from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.data.calibration.gates import pulses_for
from qdecide.estimators.design.bases import axes_of
from qdecide.estimators.measurements.measurement import Measurement, Preparation
from qdecide.estimators.process.settings import (
    input_angles,
    output_angles,
    pauli_settings,
    preparation_at,
)

# Marks where the inputs are ready. No gate that prepares them can merge into the process.
START = "start"
# The parameter vectors of the inputs and of the bases.
PARAMETERS = ("prepare", "basis")


@dataclass(frozen=True)
class ProcessReadout(BasisReadout):
    """Each qubit starts along one axis, and is measured along another.

    A variant is named after the pulses of the bases and of the inputs, as in `10 after x1`.
    """

    def circuit(self, preparation: QuantumCircuit) -> QuantumCircuit:
        """Put inputs before a process on the first qubits of a circuit, and measure after it."""
        whole = preparation.copy_empty_like()
        whole.compose(input_gates("2" * self.qubits), range(self.qubits), inplace=True)
        whole.barrier(label=START)
        extend(whole, preparation, whole.qubits, whole.clbits)
        return super().circuit(whole)

    def settings(self) -> FloatArray:
        return pauli_settings(self.qubits)

    def measurement(self, setting: FloatArray) -> Measurement:
        return super().measurement(output_angles(setting))

    def preparation(self, setting: FloatArray) -> Preparation:
        return preparation_at(setting)

    def variants(self, settings: FloatArray) -> list[str]:
        axes = axes_of(input_angles(settings))
        kinds = np.where(pulses_for(-axes) == 0, "x", pulses_for(axes).astype(str)).tolist()
        pairs = zip(super().variants(output_angles(settings)), kinds, strict=True)
        return [bases and f"{bases} after {''.join(inputs)}" for bases, inputs in pairs]

    def parameters(self, settings: FloatArray, variant: str) -> dict[str, FloatArray]:
        bases, inputs = self._split(variant)
        columns = super().parameters(input_angles(settings), inputs.replace("x", "0"))
        renamed = {name.replace("basis", "prepare"): each for name, each in columns.items()}
        return renamed | super().parameters(output_angles(settings), bases)

    def ending(self, compiled: QuantumCircuit, variant: str, native: Translation) -> QuantumCircuit:
        return super().ending(compiled, self._split(variant)[0], native)

    def opening(
        self, compiled: QuantumCircuit, variant: str, native: Translation
    ) -> QuantumCircuit:
        """Build the gates that prepare the inputs, in a variant of a compiled `circuit`."""
        places = ready_qubits(compiled)[: self.qubits]
        return native(placed(input_gates(self._split(variant)[1]), places))

    def _split(self, variant: str) -> tuple[str, str]:
        bases, _, inputs = variant.partition(" after ")
        return bases, inputs or "2" * self.qubits


def input_gates(kinds: str) -> QuantumCircuit:
    """Prepare each qubit with the gates that measure its conjugate state, in reverse order.

    Args:
        kinds: From qubit 0 on, the number of √X pulses as in `basis_gates`, or `x` for the state 1.

    Returns:
        Gates with the parameters `prepare[...]`, which stand as those of `basis_gates` do.

    Examples:
        >>> dict(input_gates("x0").count_ops())
        {'x': 1}
    """
    gates = basis_gates([int(kind) for kind in kinds.replace("x", "0")]).reverse_ops()
    angles = ParameterVector("prepare", 2 * len(kinds))
    gates.assign_parameters({each: angles[each.index] for each in gates.parameters}, inplace=True)
    for qubit, kind in enumerate(kinds):
        if kind == "x":
            gates.x(qubit)
    return gates


def start_position(circuit: QuantumCircuit) -> int:
    """Find the barrier after the inputs, among the instructions of a readout's `circuit`."""
    return next(index for index, each in enumerate(circuit.data) if each.label == START)


def process_alone(circuit: QuantumCircuit) -> QuantumCircuit:
    """Cut what lies between the inputs and the measurement out of a readout's `circuit`."""
    between = circuit.data[start_position(circuit) + 1 : ready_position(circuit)]
    return with_instructions(circuit, between)


def choi_circuit(process: QuantumCircuit, qubits: int) -> QuantumCircuit:
    """Apply a process to halves of Bell pairs.

    Args:
        process: A circuit whose first qubits are the input and the output.
        qubits: The number of those.

    Returns:
        A circuit that leaves the Choi state on its first `2 * qubits` qubits.
    """
    circuit = QuantumCircuit(qubits + process.num_qubits)
    outputs, inputs = range(qubits), range(qubits, 2 * qubits)
    circuit.h(inputs)
    circuit.cx(inputs, outputs)
    append_on(circuit, process, [*outputs, *range(2 * qubits, circuit.num_qubits)])
    return circuit
