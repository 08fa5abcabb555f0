"""Quantum states as arrays. Every function takes stacks: leading axes are carried through."""

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, FloatArray, dagger, trace
from qdecide.estimators.checks import TOLERANCE, complex_array, positive_matrices, real_array
from qdecide.estimators.errors import InputError

PAULIS: ComplexArray = np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])


def density_matrices(name: str, value: ArrayLike) -> ComplexArray:
    """Return `value`, of shape (..., d, d), as checked density matrices."""
    states = positive_matrices(name, value)
    traces = trace(states)
    worst = traces.flat[np.abs(traces - 1).argmax()]
    if abs(worst - 1) > TOLERANCE:
        raise InputError(f"{name} must have trace 1, not {worst:.9g}")
    return np.asarray(states / traces[..., None, None])


def state_list(states: ArrayLike) -> ComplexArray:
    """Return `states` as checked density matrices of shape (points, d, d)."""
    checked = density_matrices("states", states)
    if checked.ndim != 3:
        raise InputError(f"states must have the shape (points, d, d), not {checked.shape}")
    return checked


def density_matrix(name: str, value: ArrayLike) -> ComplexArray:
    """Return one state, given as a unit vector or as a matrix, as a checked density matrix."""
    array = complex_array(name, value)
    if array.ndim not in (1, 2):
        raise InputError(f"{name} must be a vector or a matrix, not of shape {array.shape}")
    if array.ndim == 1 and abs(np.vdot(array, array).real - 1) > TOLERANCE:
        raise InputError(f"{name} must have norm 1, not {np.linalg.norm(array):.9g}")
    return density_matrices(name, projectors(array) if array.ndim == 1 else array)


def projectors(vectors: ComplexArray) -> ComplexArray:
    """|v><v| for each vector along the last axis."""
    return vectors[..., :, None] * vectors[..., None, :].conj()


def bloch_state(bloch: ArrayLike) -> ComplexArray:
    """Make the qubit state (I + θ·σ)/2 of a Bloch vector θ.

    Args:
        bloch: A vector (x, y, z) in the unit ball, or a stack of them.

    Returns:
        The density matrices, of shape (..., 2, 2).

    Raises:
        InputError: A vector has not three real components, or is longer than 1.

    Examples:
        >>> bloch_state([0, 0, 0.5]).real.diagonal().tolist()
        [0.75, 0.25]
    """
    vectors = real_array("the Bloch vector", bloch)
    if vectors.shape[-1:] != (3,):
        raise InputError(f"a Bloch vector has three components, not the shape {vectors.shape}")
    lengths = np.hypot.reduce(vectors, axis=-1, keepdims=True)
    if (lengths > 1 + TOLERANCE).any():
        raise InputError(
            f"the Bloch vector lies outside the unit ball: its length is {lengths.max():.9g}"
        )
    return np.asarray((np.eye(2) + np.tensordot(vectors / np.maximum(lengths, 1), PAULIS, 1)) / 2)


def bloch_vector(matrices: ArrayLike) -> FloatArray:
    """Compute Tr(M σ) for σ = X, Y and Z, which is the Bloch vector of a qubit state M.

    Args:
        matrices: A 2 by 2 matrix, or a stack of them.

    Returns:
        The vectors, of shape (..., 3).

    Raises:
        InputError: The matrices are not 2 by 2.
    """
    array = complex_array("matrices", matrices)
    if array.shape[-2:] != (2, 2):
        raise InputError(f"a Bloch vector needs 2 by 2 matrices, not shape {array.shape}")
    return np.asarray(np.einsum("...ij,kji->...k", array, PAULIS).real)


def haar_vectors(dim: int, shape: int | tuple[int, ...], rng: np.random.Generator) -> ComplexArray:
    """Uniformly random unit vectors, of shape (*shape, dim)."""
    vectors = rng.standard_normal((*np.atleast_1d(shape), 2 * dim)).view(np.complex128)
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True))


def haar_unitaries(dim: int, count: int, rng: np.random.Generator) -> ComplexArray:
    """Uniformly random unitaries, of shape (count, dim, dim)."""
    return nearest_isometry(rng.standard_normal((count, dim, 2 * dim)).view(np.complex128))


def nearest_isometry(matrices: ComplexArray) -> ComplexArray:
    """The matrix with orthonormal columns that lies closest to each given one."""
    left, _, right = np.linalg.svd(matrices, full_matrices=False)
    return np.asarray(left @ right)


def from_spectrum(values: FloatArray, vectors: ComplexArray) -> ComplexArray:
    """The Hermitian matrices with these eigenvalues and eigenvectors: the inverse of `eigh`."""
    return (vectors * values[..., None, :]) @ dagger(vectors)


def purity(states: ComplexArray) -> FloatArray:
    """Tr ρ²."""
    return np.asarray((np.abs(states) ** 2).sum(axis=(-2, -1)))
