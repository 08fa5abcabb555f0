"""Matrices to standard gates, each result checked against its matrix."""

from collections.abc import Callable, Iterator

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.equivalence_library import SessionEquivalenceLibrary
from qiskit.circuit.library import Isometry, UnitaryGate
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Statevector
from qiskit.transpiler import PassManager
from qiskit.transpiler.passes import (
    BasisTranslator,
    Optimize1qGatesDecomposition,
    UnrollCustomDefinitions,
)

from qdecide.circuits.bits import qubits_for
from qdecide.estimators.arrays import ComplexArray, dagger
from qdecide.estimators.errors import QdecideError
from qdecide.estimators.states import haar_unitaries, nearest_isometry

SYNTHESIS_ERROR = 1e-11


def lowered(circuit: QuantumCircuit) -> QuantumCircuit:
    """Translate a circuit without `transpile`, which spends seconds on loading its plugins.

    Args:
        circuit: Any circuit.

    Returns:
        The circuit in `u` and `cx`, right for any input state.
    """
    basis = ["u", "cx"]
    passes = [
        UnrollCustomDefinitions(SessionEquivalenceLibrary, basis),
        BasisTranslator(SessionEquivalenceLibrary, basis),
        Optimize1qGatesDecomposition(basis),
    ]
    return PassManager(passes).run(circuit)


def circuit_columns(circuit: QuantumCircuit, columns: int) -> ComplexArray:
    """Compute the first columns of a circuit's matrix, without building the others.

    Args:
        circuit: A circuit of gates. Its final measurements are ignored.
        columns: The number of columns.

    Returns:
        A matrix with a row for each value of the qubits.
    """
    start = np.zeros((2 ** qubits_for(columns), 2**circuit.num_qubits), dtype=complex)
    np.fill_diagonal(start[:columns], 1)
    gates = circuit.remove_final_measurements(inplace=False)
    end = Statevector(start.ravel()).evolve(gates, qargs=list(range(circuit.num_qubits)))
    return np.asarray(end.data.reshape(start.shape)[:columns].T)


def isometry_circuit(isometry: ComplexArray) -> QuantumCircuit:
    """Synthesise an isometry.

    Qiskit's synthesis can raise or go wrong near sparse or special matrices, so ever more generic
    and more costly routes are tried until one reproduces the matrix.

    Args:
        isometry: Orthonormal columns, whose length is a power of two.

    Returns:
        A circuit in `u` and `cx` whose first columns are these, up to a global phase.

    Raises:
        QdecideError: If every route fails.
    """
    target = nearest_isometry(isometry)
    for route in _routes(target):
        try:
            circuit = lowered(route())
        except (QiskitError, ValueError):
            continue
        built = circuit_columns(circuit, target.shape[1])
        phase = np.exp(1j * np.angle(np.vdot(built, target)))
        if np.abs(built * phase - target).max() < SYNTHESIS_ERROR:
            return circuit
    raise QdecideError(f"Qiskit could not synthesise an isometry of shape {target.shape}")


def state_circuit(vector: ComplexArray) -> QuantumCircuit:
    """Synthesise the preparation of a state.

    Args:
        vector: A unit vector of any length.

    Returns:
        A circuit that prepares it in the lowest levels of as few qubits as hold it.
    """
    return isometry_circuit(padded(vector[:, None]))


def unitary_circuit(unitary: ComplexArray) -> QuantumCircuit:
    """Synthesise a unitary.

    Args:
        unitary: A unitary matrix of any size.

    Returns:
        A circuit that acts as it on the lowest levels of as few qubits as hold it.
    """
    return isometry_circuit(padded(unitary))


def completed(columns: ComplexArray, rng: np.random.Generator) -> ComplexArray:
    """Complete an isometry to a unitary.

    Args:
        columns: Orthonormal columns.
        rng: The source of the other columns.

    Returns:
        A unitary that starts with the columns, and is otherwise random.
    """
    spare = np.linalg.svd(columns)[0][:, columns.shape[1] :]
    return np.hstack([columns, spare @ haar_unitaries(spare.shape[1], 1, rng)[0]])


def padded(columns: ComplexArray) -> ComplexArray:
    """Embed vectors in the lowest levels of some qubits.

    Args:
        columns: The vectors, as columns.

    Returns:
        The columns with zeros added below, up to a power of two.
    """
    rows = max(2, 2 ** qubits_for(len(columns)))
    return np.pad(np.asarray(columns, dtype=complex), ((0, rows - len(columns)), (0, 0)))


def _routes(target: ComplexArray) -> Iterator[Callable[[], QuantumCircuit]]:
    rows, columns = target.shape
    inputs = 2 ** qubits_for(columns)
    rng = np.random.default_rng(0)

    def chain(*matrices: ComplexArray) -> QuantumCircuit:
        circuit = QuantumCircuit(qubits_for(rows))
        for matrix in map(nearest_isometry, matrices):
            square = matrix.shape[1] == rows
            circuit.append(
                UnitaryGate(matrix) if square else Isometry(matrix, 0, 0), circuit.qubits
            )
        return circuit

    # From half the columns on, a whole unitary takes fewer gates than Qiskit's isometry.
    if 2 * inputs < rows or inputs == 1 or rows == 2 * inputs == 4:
        yield lambda: chain(completed(target, rng)[:, :inputs])
    yield lambda: chain(completed(target, rng))

    def scrambled() -> QuantumCircuit:
        mixer = haar_unitaries(rows, 1, rng)[0]
        return chain(dagger(mixer) @ completed(target, rng), mixer)

    yield from [scrambled] * 3
