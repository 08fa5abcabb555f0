"""Qubit measurements, and the estimation paper's optimal class of them (its Section 4)."""

from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import FloatArray, trace
from qdecide.estimators.checks import TOLERANCE, number_between, one_of, real_array, require_type
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.states import bloch_state, bloch_vector

_GOLDEN = (1 + 5**0.5) / 2
_VERTICES: dict[str, ArrayLike] = {
    "tetrahedron": [(1, 1, 1), (-1, -1, 1), (1, -1, -1), (-1, 1, -1)],
    "octahedron": [sign * axis for axis in np.eye(3) for sign in (1, -1)],
    "cube": list(product((1, -1), repeat=3)),
    "icosahedron": [
        np.roll((0, short, long), shift)
        for shift, short, long in product(range(3), (1, -1), (_GOLDEN, -_GOLDEN))
    ],
}
POLYHEDRA = tuple(_VERTICES)


def polyhedron(name: str) -> FloatArray:
    """The unit vectors to the vertices of a regular polyhedron."""
    vertices = np.array(_VERTICES[one_of("polyhedron", name, POLYHEDRA)], dtype=float)
    return np.asarray(vertices / np.linalg.norm(vertices, axis=1, keepdims=True))


def bloch_povm(directions: ArrayLike, *, weights: ArrayLike | None = None) -> Povm:
    """Make a qubit's POVM with the effects μ (I + ω·σ).

    Args:
        directions: The Bloch vector ω of each effect.
        weights: The μ of each, which sum to 1. By default they are equal.

    Returns:
        The POVM.

    Raises:
        InputError: If a vector is too long, or the weighted vectors do not sum to zero.

    Examples:
        >>> len(bloch_povm([(0, 0, 1), (0, 0, -1)]))
        2
    """
    states = bloch_state(directions)
    shares = (
        np.ones(len(states)) / len(states) if weights is None else real_array("weights", weights)
    )
    if shares.shape != states.shape[:-2] or not shares.size:
        raise InputError("give a list of directions, and one weight for each")
    return Povm(2 * shares[..., None, None] * states)


def polyhedron_povm(name: str) -> Povm:
    """Make a qubit's POVM on the vertices of a regular polyhedron.

    Args:
        name: `"tetrahedron"`, `"octahedron"`, `"cube"` or `"icosahedron"`.

    Returns:
        The POVM, with equal weights.

    Raises:
        InputError: If the name is unknown.
    """
    return bloch_povm(polyhedron(name))


def pauli_povm() -> Povm:
    """Make the measurement of one qubit in a random Pauli basis.

    Returns:
        The POVM with six outcomes, in the order +X, -X, +Y, -Y, +Z, -Z.
    """
    return polyhedron_povm("octahedron")


def pauli_settings() -> tuple[Povm, ...]:
    """The projective measurements of X, Y and Z, each with its +1 outcome first."""
    return tuple(bloch_povm([axis, -axis]) for axis in np.eye(3))


def bloch_form(povm: Povm) -> tuple[FloatArray, FloatArray]:
    """The weights μ and Bloch vectors ω of a qubit POVM's effects μ (I + ω·σ)."""
    require_type("povm", povm, Povm)
    if povm.dim != 2:
        raise InputError(f"a qubit measurement is needed, not one in dimension {povm.dim}")
    traces = trace(povm.effects)
    return traces / 2, bloch_vector(povm.effects) / np.where(traces > 0, traces, 1)[:, None]


def second_moments(weights: FloatArray, vectors: FloatArray) -> FloatArray:
    """The matrix E[ω ωᵀ] of a distribution of Bloch vectors."""
    return np.asarray((weights * vectors.T) @ vectors)


def is_isotropic(weights: FloatArray, vectors: FloatArray, tolerance: float = TOLERANCE) -> bool:
    """Whether Bloch vectors have mean 0 and second moments I/3, which makes them unit vectors."""
    excess = np.append(weights @ vectors, second_moments(weights, vectors) - np.eye(3) / 3)
    return bool(np.abs(excess).max() <= number_between("tolerance", tolerance, 0, 1))


def is_optimal_povm(povm: Povm, *, tolerance: float = TOLERANCE) -> bool:
    """Test whether a qubit's POVM is minimax for one copy, by Theorem 4 of the estimation paper.

    Args:
        povm: The POVM.
        tolerance: How far its Bloch vectors' mean may be from 0, and their second moments from I/3.

    Returns:
        Whether it is in the theorem's class.

    Raises:
        InputError: If it is no POVM of a qubit.

    Examples:
        >>> is_optimal_povm(pauli_povm())
        True
    """
    return is_isotropic(*bloch_form(povm), tolerance)
