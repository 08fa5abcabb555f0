"""The circuits of tomography: a user's state under Pauli settings or a POVM, and calibrations."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from qiskit import QuantumCircuit

from qdecide.circuits.assembly import measured, measured_alike, prepared
from qdecide.circuits.bits import qubits_for, split_outcomes
from qdecide.circuits.povm.naimark import PovmCircuit
from qdecide.circuits.preparation import product_state_circuit
from qdecide.estimators.arrays import FloatArray, IntArray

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
        return 1 if self.dilation is None else qubits_for(self.dilation.povm.dim)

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
        """Measure the first qubits of `preparation`. Ancillas follow them, and then its others."""
        if self.dilation is None:
            turns = product_state_circuit(self.qubits, 2, name="basis").inverse()
            measurement = measured(turns, range(self.qubits), "tomography")
        else:
            gates = self.dilation.circuit.remove_final_measurements(inplace=False)
            measurement = measured_alike(gates, self.systems, self.system_qubits, "tomography")
        return prepared(preparation, measurement, self.qubits)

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
        own = np.moveaxis(split_outcomes(bits, self.systems, self.system_bits), -1, 0)
        return np.asarray(own if self.dilation is None else self.dilation.outcomes[own])


def known_state_circuit(qubits: int) -> QuantumCircuit:
    """Prepare any product state, from a polar angle and an azimuth for each qubit."""
    return product_state_circuit(qubits, 2, name="prepare")


def _all_products(angles: FloatArray, qubits: int) -> FloatArray:
    """Every choice of a row of `angles` for each qubit, with qubit 0's changing fastest."""
    choices = np.indices((len(angles),) * qubits).reshape(qubits, -1)[::-1].T
    return np.asarray(angles[choices].reshape(len(choices), -1))
