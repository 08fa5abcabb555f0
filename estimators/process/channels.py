"""Functions of a channel's Choi state, which has the trace 1 and the input as its left factor."""

import math

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.checks import positive_matrices
from qdecide.estimators.choi import input_marginal, trace_neutral
from qdecide.estimators.errors import InputError
from qdecide.estimators.states import projectors, purity
from qdecide.estimators.transfer_matrices import kraus_state, pauli_matrices

# A target that is typed to six digits counts as exact.
_TYPED = 1e-5
_POLAR_STEPS = 20


def checked_choi_state(array: ComplexArray, dim: int) -> ComplexArray:
    """Read a user's target.

    Args:
        array: A unitary, a stack of Kraus operators, or a Choi matrix of the trace `dim`.
        dim: The dimension of the process.

    Returns:
        Its Choi state.

    Raises:
        InputError: If it has another size, or is not completely positive and trace preserving.

    Examples:
        >>> checked_choi_state(np.array([[0, 1], [1, 0j]]), 2).diagonal().real.tolist()
        [0.0, 0.5, 0.5, 0.0]
    """
    if array.shape == (dim**2, dim**2):
        state = positive_matrices("the target, as a Choi matrix,", array) / dim
        fault = "the target, as a Choi matrix, does not preserve the trace"
    elif array.shape[-2:] == (dim, dim) and array.ndim <= 3 and array.size:
        state = kraus_state(array.reshape(-1, dim, dim))
        fault = "the target " + ("is not unitary" if array.ndim == 2 else "changes the trace")
    else:
        raise InputError(
            f"the target has the shape {array.shape}, and a unitary of this process {(dim, dim)}"
        )
    if np.abs(dim * input_marginal(state, dim) - np.eye(dim)).max() > _TYPED:
        raise InputError(fault)
    return np.asarray(state / np.trace(state).real)


def is_unitary(state: ComplexArray) -> bool:
    """Tell whether a Choi state is that of a unitary gate."""
    return bool(purity(state) > 1 - 1e-10)


def unital_part(matrices: ComplexArray) -> ComplexArray:
    """Project on what a transfer matrix holds outside its first row and its first column."""
    dim = math.isqrt(matrices.shape[-1])
    neutral = trace_neutral(matrices, dim)
    outputs = np.einsum("...aiaj->...ij", neutral.reshape(*neutral.shape[:-2], *(dim,) * 4))
    return np.asarray(neutral - np.kron(np.eye(dim) / dim, outputs))


def nearest_unitaries(states: ComplexArray) -> ComplexArray:
    """Find the unitary with which each channel in a stack has the highest fidelity.

    From the leading Kraus operator, each step takes the unitary that is best for the fidelity's
    tangent. That never lowers the fidelity, and near a gate it settles at once.
    """
    dim, vectors = math.isqrt(states.shape[-1]), np.linalg.eigh(states)[1][..., -1:]
    for _ in range(_POLAR_STEPS):
        left, _, right = np.linalg.svd(vectors.reshape(*states.shape[:-2], dim, dim))
        vectors = states @ (left @ right).reshape(vectors.shape)
    return np.asarray((left @ right).mT)


def nearest_unitary_states(states: ComplexArray) -> ComplexArray:
    """Give the Choi states of `nearest_unitaries`, which are the tangents of that fidelity."""
    unitaries = nearest_unitaries(states)
    return projectors(unitaries.mT.reshape(states.shape[:-1]) / unitaries.shape[-1] ** 0.5)


def pauli_errors(state: ComplexArray, target: ComplexArray) -> tuple[FloatArray, FloatArray]:
    """Share a channel's infidelity out among the Pauli errors that follow a gate.

    Args:
        state: The channel's Choi state.
        target: The gate's.

    Returns:
        For each Pauli but the identity, the part of its probability that is due to the channel's
        nearest unitary, and the rest. All of them add up to the infidelity.
    """
    gate, nearest = nearest_unitaries(target), nearest_unitary_states(state)
    errors = (pauli_matrices(len(gate))[1:] @ gate).mT.reshape(len(state) - 1, -1)
    both = np.array([state, nearest * np.vdot(nearest, state).real])
    whole, coherent = np.einsum("pi,sij,pj->sp", errors.conj(), both, errors).real / len(gate)
    return np.minimum(coherent, whole), np.maximum(whole - coherent, 0)


def reversed_qubits(state: ComplexArray) -> ComplexArray:
    """Number the qubits of a channel from the other end."""
    qubits = (len(state).bit_length() - 1) // 2
    axes = np.arange(4 * qubits).reshape(4, -1)[:, ::-1].ravel()
    return state.reshape((2,) * 4 * qubits).transpose(axes).reshape(state.shape)
