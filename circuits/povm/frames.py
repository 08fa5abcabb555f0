"""Projective qubit measurements along a direction that parameters choose."""

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import ParameterVector

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.checks import real_array, whole_number
from qdecide.estimators.errors import InputError


def frame_circuit(qubits: int = 1) -> QuantumCircuit:
    """Build a circuit that measures each qubit along a direction that parameters choose.

    With uniformly random directions this is the uniform POVM of Proposition 2 of the estimation
    paper. With the axes it is a Pauli setting.

    Args:
        qubits: The number of qubits, up to 10,000.

    Returns:
        A circuit whose parameters `frame_angles` gives. A bit 0 means the direction itself, and a
        bit 1 its opposite.

    Raises:
        InputError: If `qubits` is not a whole number in that range.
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
    """Compute the parameters with which `frame_circuit` measures along given directions.

    Args:
        directions: Bloch vectors, in an array of shape (rows, qubits, 3). Their lengths do not
            matter.

    Returns:
        The rows of parameters, in the order of the circuit's `parameters`.

    Raises:
        InputError: If the array has another shape, or a vector is zero or not real and finite.

    Examples:
        >>> frame_angles([[(0, 1, 0)]]).round(3).tolist()
        [[-1.571, -1.571]]
    """
    vectors = real_array("directions", directions)
    if vectors.ndim != 3 or vectors.shape[-1] != 3 or not vectors.size:
        raise InputError(f"directions must have the shape (rows, qubits, 3), not {vectors.shape}")
    if not vectors.any(axis=-1).all():
        raise InputError("directions must not hold a zero vector, which points nowhere")
    x, y, z = np.moveaxis(vectors, -1, 0)
    angles = np.stack([np.arctan2(y, x), np.arctan2(np.hypot(x, y), z)], axis=-1)
    return np.asarray(-angles.reshape(len(vectors), -1))
