"""Projective qubit measurements along a direction that parameters choose."""

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import ParameterVector

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.checks import real_array, whole_number
from qdecide.estimators.errors import InputError


def frame_circuit(qubits: int = 1) -> QuantumCircuit:
    """Measure each qubit along a direction of its own; bit 0 means that direction itself.

    With uniformly random directions this is the uniform POVM of Proposition 2. With the axes it
    is a Pauli setting.
    """
    qubits = whole_number("qubits", qubits, most=10_000)
    angles = ParameterVector("frame", 2 * qubits)
    circuit = QuantumCircuit(
        QuantumRegister(qubits, "system"), ClassicalRegister(qubits, "outcome"), name="frame"
    )
    for qubit in range(qubits):
        circuit.rz(angles[2 * qubit], qubit)
        circuit.ry(angles[2 * qubit + 1], qubit)
    circuit.measure(circuit.qubits, circuit.clbits)
    return circuit


def frame_angles(directions: FloatArray) -> FloatArray:
    """Parameter rows of `frame_circuit`, for unit Bloch vectors of shape (rows, qubits, 3)."""
    vectors = real_array("directions", directions)
    if vectors.ndim != 3 or vectors.shape[-1] != 3:
        raise InputError(f"directions must have the shape (rows, qubits, 3), not {vectors.shape}")
    x, y, z = np.moveaxis(vectors, -1, 0)
    angles = np.stack([np.arctan2(y, x), np.arctan2(np.hypot(x, y), z)], axis=-1)
    return np.asarray(-angles.reshape(len(vectors), -1))
