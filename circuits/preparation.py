"""Circuits that prepare the unknown states, with parameters where many states share a circuit."""

from collections.abc import Iterator, Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector

from qdecide.circuits.bits import qubits_for
from qdecide.circuits.synthesis import isometry_circuit, padded, state_circuit
from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.loss import ZERO_EIGENVALUE


def mixed_state_circuit(state: ComplexArray) -> QuantumCircuit:
    """Build a circuit that prepares a density matrix.

    Args:
        state: The density matrix, of any dimension.

    Returns:
        A circuit with the state on its first qubits. Further qubits purify a mixed one.
    """
    values, vectors = np.linalg.eigh(state)
    kept = values > ZERO_EIGENVALUE
    system = isometry_circuit(padded(vectors[:, kept]))
    if kept.sum() == 1:
        return system
    weights = state_circuit(np.sqrt(values[kept]).astype(complex))
    circuit = QuantumCircuit(system.num_qubits + weights.num_qubits)
    purifier = range(system.num_qubits, circuit.num_qubits)
    circuit.compose(weights, purifier, inplace=True)
    circuit.cx(purifier, range(len(purifier)))
    return circuit.compose(system, range(system.num_qubits))


def product_state_circuit(systems: int, dim: int, *, name: str = "state") -> QuantumCircuit:
    """Build a circuit that prepares any pure state on each system.

    Args:
        systems: The number of systems.
        dim: The dimension of each, which takes the lowest levels of its qubits.
        name: The name of the parameter vector, whose values `product_state_angles` gives.

    Returns:
        The circuit, with system 0 on the lowest qubits.
    """
    width = qubits_for(dim)
    each = 2 ** (width + 1) - 2
    angles = ParameterVector(name, systems * each)
    circuit = QuantumCircuit(systems * width)
    for system in range(systems):
        own = angles[system * each : (system + 1) * each]
        qubits = range(system * width, (system + 1) * width)
        (_schmidt_gates if width == 2 else _tree_gates)(circuit, qubits, own)
    return circuit


def unprepare_circuit(dim: int, name: str) -> QuantumCircuit:
    """Build a circuit that takes any state of one system to 0.

    Args:
        dim: The dimension of the system.
        name: The name of the parameter vector, whose values are the negated `product_state_angles`.

    Returns:
        The circuit.
    """
    return product_state_circuit(1, dim, name=name).reverse_ops()


def product_state_angles(vectors: ComplexArray) -> FloatArray:
    """Compute the parameters of `product_state_circuit`.

    Args:
        vectors: Unit vectors, of shape (rows, systems, dim).

    Returns:
        A row of parameters for each row of vectors.
    """
    rows, _, dim = vectors.shape
    width = qubits_for(dim)
    flat = np.pad(vectors.reshape(-1, dim), ((0, 0), (0, 2**width - dim)))
    return (_schmidt_angles if width == 2 else _tree_angles)(flat).reshape(rows, -1)


def _schmidt_gates(circuit: QuantumCircuit, qubits: range, angles: Sequence[Parameter]) -> None:
    """Any state of two qubits, in one CX."""
    circuit.ry(angles[0], qubits[0])
    circuit.rz(angles[1], qubits[0])
    circuit.cx(*qubits)
    for qubit, tilt, turn in zip(qubits, angles[2::2], angles[3::2], strict=True):
        circuit.ry(tilt, qubit)
        circuit.rz(turn, qubit)


def _schmidt_angles(vectors: ComplexArray) -> FloatArray:
    matrices = vectors.reshape(-1, 2, 2)
    high, _, low = np.linalg.svd(matrices)
    frames = [_tree_angles(low[:, 0, :]), _tree_angles(high[:, :, 0])]
    low_frame, high_frame = (_frame(angles).conj() for angles in frames)
    weights = np.einsum("nhl,nhk,nlk->nk", matrices, high_frame, low_frame)
    return np.hstack([_tree_angles(weights), *frames])


def _frame(angles: FloatArray) -> ComplexArray:
    """The matrices Rz(turn) Ry(tilt)."""
    cos, sin = np.cos(angles[:, 0] / 2), np.sin(angles[:, 0] / 2)
    phases = np.exp(0.5j * angles[:, 1:] * np.array([-1, 1]))
    return np.asarray(phases[:, :, None] * np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1))


def append_multiplexed(
    circuit: QuantumCircuit,
    axis: str,
    controls: Sequence[int],
    target: int,
    angles: Iterator[Parameter],
) -> None:
    """Rotate about Y or Z by an angle for each value of the controls; see `multiplexed_angles`."""
    for step in range(1, 2 ** len(controls) + 1):
        (circuit.ry if axis == "y" else circuit.rz)(next(angles), target)
        if controls:
            circuit.cx(controls[min((step & -step).bit_length(), len(controls)) - 1], target)


def multiplexed_angles(wanted: FloatArray) -> FloatArray:
    """Compute rows of parameters for `append_multiplexed`, from each control value's angle."""
    values = np.arange(wanted.shape[1])
    gray_parity = np.bitwise_count(values[:, None] & (values ^ values >> 1)) % 2
    return np.asarray(wanted @ np.where(gray_parity, -1, 1) / len(values))


def _tree_gates(circuit: QuantumCircuit, qubits: range, angles: Sequence[Parameter]) -> None:
    """From the highest qubit down, a multiplexed Ry and Rz split each amplitude in two."""
    unused = iter(angles)
    for target in reversed(range(len(qubits))):
        for axis in "yz":
            append_multiplexed(circuit, axis, qubits[target + 1 :], qubits[target], unused)


def _tree_angles(vectors: ComplexArray) -> FloatArray:
    sizes: FloatArray = np.abs(vectors)
    phases: FloatArray = np.angle(vectors)
    columns: list[FloatArray] = []
    while sizes.shape[1] > 1:
        tilts, turns = 2 * np.arctan2(sizes[:, 1::2], sizes[:, ::2]), np.diff(phases)[:, ::2]
        columns = [multiplexed_angles(tilts), multiplexed_angles(turns), *columns]
        sizes, phases = np.hypot(sizes[:, ::2], sizes[:, 1::2]), phases[:, ::2] + turns / 2
    return np.hstack(columns)
