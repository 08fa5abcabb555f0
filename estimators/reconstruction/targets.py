"""Targets and observables as matrices, from arrays, labels and Qiskit's objects.

This layer imports no Qiskit, so those objects are known by their attributes.
"""

import re
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, get_args

import numpy as np

from qdecide.estimators.arrays import ComplexArray, dagger
from qdecide.estimators.checks import TOLERANCE, complex_array, one_of
from qdecide.estimators.data.dataset import Side
from qdecide.estimators.errors import InputError
from qdecide.estimators.loss import ZERO_WEIGHT
from qdecide.estimators.states import PAULIS, density_matrix
from qdecide.estimators.text import quoted

_LETTERS = dict(zip("IXYZ", (np.eye(2, dtype=complex), *PAULIS), strict=True))
# A circuit's state is simulated, which takes 16 MB at this size.
MAX_TARGET_QUBITS = 20


def target_matrix(target: Any, dim: int) -> ComplexArray:
    """A vector, a matrix, a circuit or any of Qiskit's states, as a checked density matrix."""
    if _is_circuit(target):
        target = _prepared(target, dim)
    elif hasattr(target, "clifford"):
        target = _prepared(target.clifford.to_circuit(), dim)
    elif hasattr(target, "to_matrix") and not hasattr(target, "__array__"):
        target = target.to_matrix()
    array = complex_array("target", target)
    if array.ndim in (1, 2):
        _check_size("target", array, (dim,) * array.ndim)
    return density_matrix("target", array)


def observable_matrix(observable: Any, dim: int) -> ComplexArray:
    """A Pauli label, a matrix or a Qiskit operator, as a checked Hermitian matrix."""
    if isinstance(observable, str):
        label, qubits = observable.strip().upper(), qubit_count(np.empty((0, dim), complex))
        if not re.fullmatch(f"[IXYZ]{{{qubits}}}", label):
            raise InputError(
                f"the observable {quoted(observable)} needs one of I, X, Y, Z for each qubit, "
                f"{qubits} in all"
            )
        observable = reduce(np.kron, [_LETTERS[letter] for letter in label])
    matrix = complex_array("observable", observable)
    _check_size("observable", matrix, (dim, dim))
    if np.abs(matrix - dagger(matrix)).max() > TOLERANCE * np.abs(matrix).max():
        raise InputError("the observable is not Hermitian")
    return (matrix + dagger(matrix)) / 2


def checked_side(qubit0: object) -> str | None:
    """The side on which a user says that qubit 0 stands, if they say so."""
    return None if qubit0 is None else one_of("qubit0", qubit0, get_args(Side))


def reversed_systems(matrix: ComplexArray, dims: Sequence[int]) -> ComplexArray:
    """A matrix whose left factor is system 0, in Qiskit's order. `dims` starts at system 0."""
    axes = np.arange(2 * len(dims)).reshape(2, -1)[:, ::-1].ravel()
    return matrix.reshape(*dims, *dims).transpose(axes).reshape(matrix.shape)


def _check_size(name: str, array: ComplexArray, shape: tuple[int, ...]) -> None:
    if array.shape != shape:
        raise InputError(
            f"the {name} has the shape {array.shape}, and the state has dimension {shape[0]}"
        )


def _is_circuit(value: object) -> bool:
    return hasattr(value, "find_bit") and hasattr(value, "data")


def _prepared(circuit: Any, dim: int) -> ComplexArray:
    """The state that a circuit prepares from zeros, before its final measurements."""
    places = circuit.layout.final_index_layout() if circuit.layout else range(circuit.num_qubits)
    if 2 ** len(places) != dim:
        raise InputError(
            f"the target circuit has {len(places)} qubits, and the state has dimension {dim}"
        )
    if circuit.num_parameters:
        raise InputError("the target circuit has parameters without values: assign them first")
    steps = list(_gates(circuit, range(circuit.num_qubits)))
    # A transpiled circuit is as wide as its device, and most of those qubits are idle.
    wires = list(dict.fromkeys([*places, *(qubit for _, qubits in steps for qubit in qubits)]))
    if len(wires) > MAX_TARGET_QUBITS:
        raise InputError(f"the target circuit uses more than {MAX_TARGET_QUBITS} qubits")
    vector = np.eye(1, 2 ** len(wires), dtype=complex).reshape((2,) * len(wires))
    used: set[int] = set()
    measured: set[int] = set()
    for operation, qubits in steps:
        if operation.name == "measure" and operation.num_clbits:
            measured.update(qubits)
        elif hasattr(operation, "__array__") and measured.isdisjoint(qubits):
            axes = [len(wires) - 1 - wires.index(qubit) for qubit in qubits[::-1]]
            front = np.moveaxis(vector, axes, range(len(axes)))
            turned = np.asarray(operation, dtype=complex) @ front.reshape(2 ** len(axes), -1)
            vector = np.moveaxis(turned.reshape(front.shape), range(len(axes)), axes)
            used.update(qubits)
        elif operation.name != "reset" or not used.isdisjoint(qubits):
            raise InputError(
                f"the target circuit's instruction {quoted(operation.name)} is no gate, or "
                "follows a measurement: give the target as a Statevector or a DensityMatrix"
            )
    rows = vector.reshape(-1, dim)
    return np.asarray(rows.T @ rows.conj())


def _gates(circuit: Any, wires: Sequence[int]) -> Iterator[tuple[Any, list[int]]]:
    """The instructions on their wires, opened until they have a matrix or no definition."""
    for instruction in circuit.data:
        operation = instruction.operation
        qubits = [wires[circuit.find_bit(qubit).index] for qubit in instruction.qubits]
        if hasattr(operation, "__array__") and len(qubits) <= 8:
            yield operation, qubits
        elif getattr(operation, "definition", None) is not None:
            yield from _gates(operation.definition, qubits)
        elif operation.name != "barrier":
            yield operation, qubits


def qubit_count(states: ComplexArray) -> int:
    """The number of qubits that the states are of."""
    dim: int = states.shape[-1]
    if dim.bit_count() != 1:
        raise InputError(f"a state of dimension {dim} is not made of qubits")
    return dim.bit_length() - 1


def target_root(target: ComplexArray) -> ComplexArray:
    """A matrix R for which R R† is the target, with one column if that is pure."""
    values, vectors = np.linalg.eigh(target)
    return np.asarray((vectors * np.sqrt(values.clip(0)))[:, values > ZERO_WEIGHT])


def ordered(
    name: str,
    given: object,
    matrix: ComplexArray,
    qubit0: Side | None,
    dataset_side: Side,
    dims: Sequence[int],
) -> ComplexArray:
    """The matrix of a user's target or observable, with qubit 0 as its right factor."""
    side = checked_side(qubit0)
    # Qiskit's objects fix their own order.
    if hasattr(given, "num_qubits") or hasattr(given, "to_matrix"):
        if side == "left":
            raise InputError(f"this {name} has Qiskit's order, so qubit0='left' cannot apply")
        return matrix
    if side == "right" or (side is None and dataset_side == "right"):
        return matrix
    turned = reversed_systems(matrix, dims)
    if side is None and np.abs(turned - matrix).max() > TOLERANCE * np.abs(matrix).max():
        raise InputError(
            f"the counts had qubit 0 on the left, so the {name} could mean either order: "
            "give qubit0='left' or qubit0='right' beside it, or give a Qiskit object"
        )
    return turned
