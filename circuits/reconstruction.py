"""The circuits of tomography: a user's state under Pauli settings or a POVM, and calibrations."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import ParameterVector

from qdecide.circuits.povm.naimark import PovmCircuit
from qdecide.estimators.arrays import FloatArray, IntArray

# The label of the barrier between a state's preparation and its measurement.
HANDOVER = "tomography"
# The polar angle and the azimuth of the eigenstates +X, -X, +Y, -Y, +Z and -Z.
_EIGENSTATES = np.pi / 2 * np.array([(1, 0), (1, 2), (1, 1), (1, 3), (0, 0), (2, 0)])


@dataclass(frozen=True)
class Readout:
    """How `qubits` qubits are measured: by `dilation` on each of its systems, or by Paulis.

    Pauli settings are one circuit whose parameters choose the bases, so all of them are compiled
    once and meet the same physical qubits.
    """

    qubits: int
    dilation: PovmCircuit | None = None

    @cached_property
    def system_qubits(self) -> int:
        """The qubits that one copy of the measurement takes."""
        return 1 if self.dilation is None else self.dilation.povm.dim.bit_length() - 1

    @cached_property
    def systems(self) -> int:
        """The number of copies of the measurement."""
        return self.qubits // self.system_qubits

    @cached_property
    def outcomes(self) -> int:
        """The number of outcomes on one system."""
        return 2 if self.dilation is None else len(self.dilation.povm)

    @cached_property
    def system_bits(self) -> int:
        """The qubits that are read for one system, ancillas included."""
        return 1 if self.dilation is None else int(self.dilation.circuit.num_qubits)

    def circuit(self, preparation: QuantumCircuit) -> QuantumCircuit:
        """Measure the first qubits of `preparation`. Ancillas come last, and outcome bits first."""
        spare = self.system_bits - self.system_qubits
        names = [register.name for register in preparation.cregs]
        bits = ClassicalRegister(self.systems * self.system_bits, _unused("outcome", names))
        width = preparation.num_qubits
        whole = QuantumCircuit(QuantumRegister(width + self.systems * spare, _unused("q", names)))
        whole.add_register(bits)
        whole.add_bits(preparation.clbits)
        whole.add_register(*preparation.cregs)
        whole.compose(preparation, range(width), preparation.clbits, inplace=True)
        whole.barrier(label=HANDOVER)
        if self.dilation is None:
            angles = ParameterVector("basis", 2 * self.qubits)
            for qubit in range(self.qubits):
                whole.u(-angles[2 * qubit], 0, -angles[2 * qubit + 1], qubit)
            whole.measure(range(self.qubits), bits)
            return whole
        for system in range(self.systems):
            own = _part(system, self.system_qubits) + _part(system, spare, start=width)
            whole.compose(self.dilation.circuit, own, _part(system, self.system_bits), inplace=True)
        return whole

    def settings(self) -> FloatArray:
        """The parameters of `circuit`: a row for each setting from X...X to Z...Z, or one row."""
        if self.dilation is None:
            return _all_products(_EIGENSTATES[::2], self.qubits)
        return np.zeros((1, 0))

    def known_states(self) -> FloatArray:
        """The parameters of a calibration circuit: a row for each state of one system."""
        if self.dilation is not None:
            return np.tile(_all_products(_EIGENSTATES, self.system_qubits), self.systems)
        preparations = np.tile(_EIGENSTATES[4:], self.qubits)
        return np.hstack([np.zeros_like(preparations), preparations])

    def decode(self, bits: IntArray) -> IntArray:
        """The outcome on each system, along a new first axis, for values of the measured bits."""
        shifts = self.system_bits * np.arange(self.systems)
        own = (bits >> shifts.reshape(-1, *(1,) * bits.ndim)) & (2**self.system_bits - 1)
        return np.asarray(own if self.dilation is None else self.dilation.outcomes[own])


def known_state_circuit(qubits: int) -> QuantumCircuit:
    """Prepare any product state, from a polar angle and an azimuth for each qubit."""
    angles = ParameterVector("prepare", 2 * qubits)
    circuit = QuantumCircuit(qubits)
    for qubit in range(qubits):
        circuit.u(angles[2 * qubit], angles[2 * qubit + 1], 0, qubit)
    return circuit


def handover_qubits(compiled: QuantumCircuit) -> list[int]:
    """Where the qubits of `Readout.circuit` stand, after transpiling, as its measurement begins."""
    barrier = compiled.data[_handover(compiled)]
    return [compiled.find_bit(qubit).index for qubit in barrier.qubits]


def with_preparation(compiled: QuantumCircuit, preparation: QuantumCircuit) -> QuantumCircuit:
    """The very gates that measure in `compiled`, after another preparation on the same device."""
    circuit = compiled.copy_empty_like()
    circuit.compose(preparation, range(preparation.num_qubits), inplace=True)
    for instruction in compiled.data[_handover(compiled) :]:
        circuit.append(instruction)
    return circuit


def _handover(compiled: QuantumCircuit) -> int:
    return max(i for i, each in enumerate(compiled.data) if each.label == HANDOVER)


def _all_products(angles: FloatArray, qubits: int) -> FloatArray:
    """Every choice of a row of `angles` for each qubit, with qubit 0's changing fastest."""
    choices = np.indices((len(angles),) * qubits).reshape(qubits, -1)[::-1].T
    return np.asarray(angles[choices].reshape(len(choices), -1))


def _part(index: int, size: int, start: int = 0) -> list[int]:
    return list(range(start + index * size, start + (index + 1) * size))


def _unused(name: str, taken: list[str]) -> str:
    return _unused(f"{name}_", taken) if name in taken else name
