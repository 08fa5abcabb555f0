"""Channels on a few qubits as Pauli transfer matrices, and the channels of a device's noise.

Element (i, j) of a transfer matrix is Tr(P_i Λ(P_j)) / d. A Pauli's index has one digit in base 4
for each qubit, in the order I, X, Y, Z, and qubit 0 has the lowest digit. A Choi state has the
trace 1, and the input as its left factor.
"""

import math
from collections.abc import Sequence
from functools import cache, reduce
from itertools import product

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.states import PAULIS

_ONE_QUBIT_BASIS = np.array([np.eye(2), *PAULIS])
# Eigenvalues below this are rounding errors.
_NEGLIGIBLE = 1e-14


def pauli_labels(qubits: int) -> list[str]:
    """List the Paulis in the order of a transfer matrix, with qubit 0 rightmost."""
    return ["".join(letters) for letters in product("IXYZ", repeat=qubits)]


@cache
def pauli_matrices(dim: int) -> ComplexArray:
    """Stack the Paulis in the order of `pauli_labels`."""
    return np.asarray(reduce(np.kron, [_ONE_QUBIT_BASIS] * (dim.bit_length() - 1)))


def kraus_state(operators: ComplexArray) -> ComplexArray:
    """Compute the Choi state of a stack of Kraus operators."""
    vectors = operators.mT.reshape(len(operators), -1)
    return np.asarray(vectors.T @ vectors.conj() / operators.shape[-1])


def transfer_matrices(states: ComplexArray) -> FloatArray:
    """Compute the Pauli transfer matrix Tr(P_i Λ(P_j)) / d of each Choi state in a stack."""
    dim = math.isqrt(states.shape[-1])
    paulis = pauli_matrices(dim).reshape(dim**2, -1)
    blocks = np.einsum("...aibj->...ijab", states.reshape(*states.shape[:-2], *(dim,) * 4))
    return np.asarray((paulis.conj() @ blocks.reshape(states.shape) @ paulis.T).real)


def transfer_matrix(kraus: ComplexArray) -> FloatArray:
    """Convert a stack of Kraus operators to a transfer matrix.

    Examples:
        >>> transfer_matrix(PAULIS[:1]).diagonal().tolist()
        [1.0, 1.0, -1.0, -1.0]
    """
    return transfer_matrices(kraus_state(kraus))


def kraus_operators(transfer: FloatArray) -> ComplexArray:
    """Convert a transfer matrix to as few Kraus operators as possible.

    Args:
        transfer: The matrix of a completely positive map.

    Returns:
        The operators, of shape (operators, d, d), with the largest first.
    """
    dim = math.isqrt(len(transfer))
    paulis = pauli_matrices(dim).reshape(transfer.shape)
    superoperator = (paulis.T @ transfer @ paulis.conj() / dim).reshape((dim,) * 4)
    choi = superoperator.swapaxes(1, 2).reshape(transfer.shape)
    return np.ascontiguousarray(positive_factor(choi).T).reshape(-1, dim, dim)


def positive_factor(matrix: ComplexArray) -> ComplexArray:
    """Factor a positive matrix as F F†.

    Args:
        matrix: A positive semidefinite matrix.

    Returns:
        F, which has as many orthogonal columns as the matrix has rank, with the longest first.
    """
    values, vectors = np.linalg.eigh(matrix)
    kept = np.flatnonzero(values > _NEGLIGIBLE)[::-1]
    return np.asarray(vectors[:, kept] * np.sqrt(values[kept]), dtype=complex)


def pauli_vector(state: ComplexArray) -> FloatArray:
    """Expand a density matrix in Pauli operators.

    Args:
        state: A density matrix of one or more qubits.

    Returns:
        Tr(P ρ) for every Pauli P: the vector on which transfer matrices act.
    """
    blocks = state[None]
    while (half := blocks.shape[-1] // 2) >= 1:
        blocks = blocks.reshape(-1, 2, half, 2, half)
        blocks = np.einsum("pji,niajb->npab", _ONE_QUBIT_BASIS, blocks).reshape(-1, half, half)
    return np.ascontiguousarray(blocks.real.ravel())


def relaxation(seconds: float, t1: float, t2: float) -> FloatArray:
    """Describe a qubit that relaxes towards 0.

    Args:
        seconds: How long it relaxes.
        t1: The lifetime of its population, which may be infinite.
        t2: The lifetime of its coherence. More than 2 `t1` is impossible, and counts as that.

    Returns:
        The transfer matrix.
    """
    population, coherence = np.exp(-seconds / t1), np.exp(-seconds / min(t2, 2 * t1))
    transfer = np.diag([1, coherence, coherence, population])
    transfer[3, 0] = 1 - population
    return transfer


def gate_noise(
    error: float, seconds: float, lifetimes: Sequence[tuple[float, float]]
) -> FloatArray:
    """Describe the noise after a gate, as Aer models it from a device's properties.

    The qubits depolarise and then relax. The depolarisation makes up what relaxation leaves of the
    reported error.

    Args:
        error: The gate's average infidelity.
        seconds: The gate's duration.
        lifetimes: T1 and T2 of each of its qubits.

    Returns:
        The transfer matrix.
    """
    relaxed: FloatArray = reduce(np.kron, [relaxation(seconds, *each) for each in lifetimes[::-1]])
    dim = 2 ** len(lifetimes)
    fidelity = (np.trace(relaxed) / dim + 1) / (dim + 1)
    excess = min(error, dim / (dim + 1)) - (1 - fidelity)
    if excess > 0:
        relaxed[:, 1:] *= 1 - min(dim * excess / (dim * fidelity - 1), dim**2 / (dim**2 - 1))
    return relaxed
