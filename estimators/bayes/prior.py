"""Discrete priors over states, and the estimation paper's optimal class of them."""

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import FloatArray, row_chunks
from qdecide.estimators.checks import TOLERANCE, real_array, require_type, whole_number
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.qubit import is_isotropic, polyhedron
from qdecide.estimators.states import (
    bloch_state,
    bloch_vector,
    haar_vectors,
    projectors,
    state_list,
)
from qdecide.estimators.statistics.seeds import Seed, generator

MAX_DEGREE = 201


class Prior:
    """A discrete prior: weights on a list of density matrices.

    Args:
        states: Density matrices of shape (points, d, d).
        weights: One for each state, none negative. They are scaled to sum to 1. Without them the
            states are a sample, with equal weights.

    Attributes:
        states: The density matrices.
        weights: Their probabilities.

    Raises:
        InputError: If a matrix is not a state, or the weights do not fit the states.

    Examples:
        >>> from qdecide.estimators import Prior, bloch_state
        >>> Prior(bloch_state([(0, 0, 1), (0, 0, -1)]), [3, 1]).weights.tolist()
        [0.75, 0.25]
    """

    def __init__(self, states: ArrayLike, weights: ArrayLike | None = None) -> None:
        self.states = state_list(states)
        shares = np.ones(len(self)) if weights is None else real_array("weights", weights)
        if shares.shape != (len(self),):
            raise InputError(f"{len(self)} states need as many weights, not shape {shares.shape}")
        if shares.min() < 0 or shares.sum() == 0:
            raise InputError("weights must not be negative, nor all zero")
        self.weights = shares / shares.sum()

    @property
    def dim(self) -> int:
        """The dimension of the states."""
        return int(self.states.shape[-1])

    def __len__(self) -> int:
        return len(self.states)

    def __repr__(self) -> str:
        return f"<Prior on {len(self)} states in dimension {self.dim}>"


def polyhedron_prior(name: str) -> Prior:
    """Equal weights on the pure states at a polyhedron's vertices.

    By Proposition 5 of the estimation paper, each is a latent information prior for one copy.

    Args:
        name: `"tetrahedron"`, `"octahedron"`, `"cube"` or `"icosahedron"`.

    Returns:
        The prior.

    Raises:
        InputError: If the name is none of these.
    """
    return Prior(bloch_state(polyhedron(name)))


def sphere_prior(*, degree: int = 2) -> Prior:
    """The uniform prior on the Bloch sphere (Proposition 4 of the estimation paper).

    Args:
        degree: The highest degree of the moments that are exact, at most 2000. The estimate from
            n copies needs the degree n + 1.

    Returns:
        A discrete prior with those moments.

    Raises:
        InputError: If the degree is not a whole number in that range.
    """
    degree = whole_number("degree", degree, most=2000)
    heights, weights = np.polynomial.legendre.leggauss(degree // 2 + 1)
    around = np.exp(2j * np.pi * np.arange(degree + 1) / (degree + 1))
    plane = np.outer(np.sqrt(1 - heights**2), around).ravel()
    vectors = np.column_stack([plane.real, plane.imag, np.repeat(heights, degree + 1)])
    return Prior(bloch_state(vectors), np.repeat(weights, degree + 1))


def haar_prior(dim: int, points: int, *, seed: Seed = None) -> Prior:
    """A sample of uniformly random pure states, with equal weights.

    Args:
        dim: The dimension of the states.
        points: The size of the sample.
        seed: An integer or a NumPy generator. By default the sample is new each time.

    Returns:
        The prior.

    Raises:
        InputError: If the dimension exceeds 1024, or the sample would hold over 1e8 numbers.
    """
    dim = whole_number("dim", dim, least=2, most=1024)
    points = whole_number("points", points, most=10**8 // dim**2)
    return Prior(projectors(haar_vectors(dim, points, generator(seed))))


def is_optimal_prior(prior: Prior, *, tolerance: float = TOLERANCE) -> bool:
    """Whether a qubit prior is a latent information prior for one copy.

    By Theorem 3 of the estimation paper, these are the priors whose Bloch vectors have the mean 0
    and the second moments I/3.

    Args:
        prior: A prior on qubit states.
        tolerance: How far each moment may be from those values.

    Returns:
        Whether the prior is in that class.

    Raises:
        InputError: If the prior is not on a qubit, or the tolerance is negative.

    Examples:
        >>> from qdecide.estimators import is_optimal_prior, polyhedron_prior
        >>> is_optimal_prior(polyhedron_prior("cube"))
        True
    """
    require_type("prior", prior, Prior)
    if prior.dim != 2:
        raise InputError(f"a qubit prior is needed, not one in dimension {prior.dim}")
    return is_isotropic(prior.weights, bloch_vector(prior.states), tolerance)


def direction_density(prior: Prior, directions: FloatArray, width: float) -> FloatArray:
    """How a qubit prior's weight is spread over directions, smoothed by `width` radians.

    The density is relative to an even spread. The more mixed a state is, the wider it spreads.
    """
    vectors, sharpness = bloch_vector(prior.states), width**-2
    radii = np.linalg.norm(vectors, axis=1).clip(1e-9)
    # Each state adds a von Mises-Fisher density, which is flat at the centre of the ball.
    heights = prior.weights * 2 * sharpness * radii / -np.expm1(-2 * sharpness * radii)
    parts = (directions[part] for part in row_chunks(len(directions), len(prior)))
    return np.concatenate(
        [np.exp(sharpness * (own @ vectors.T - radii)) @ heights for own in parts]
    )


def hilbert_schmidt_prior(*, degree: int) -> Prior:
    """The uniform prior on the Bloch ball, as a quadrature rule.

    Args:
        degree: The highest degree of the moments that are exact, at most 201. The estimate from
            n copies needs the degree n + 1.

    Returns:
        A discrete prior with those moments.

    Raises:
        InputError: If the degree is not a whole number in that range.
    """
    return _radial_prior(degree, 0.0)


def bures_prior(*, degree: int) -> Prior:
    r"""The prior with the density $1/\sqrt{1 - r^2}$ on the Bloch ball, as a quadrature rule.

    Args:
        degree: The highest degree of the moments that are exact, at most 201. The estimate from
            n copies needs the degree n + 1.

    Returns:
        A discrete prior with those moments.

    Raises:
        InputError: If the degree is not a whole number in that range.
    """
    return _radial_prior(degree, -0.5)


def _radial_prior(degree: int, exponent: float) -> Prior:
    """The density (1 - r²)^exponent. Odd moments vanish, so the rule is Gauss-Jacobi's in r²."""
    from scipy.special import roots_jacobi

    degree = whole_number("degree", degree, most=MAX_DEGREE)
    nodes, weights = roots_jacobi(degree // 4 + 1, exponent, 0.5)
    radii, sphere = np.sqrt((1 + nodes) / 2)[:, None, None, None], sphere_prior(degree=degree)
    states = radii * sphere.states + (1 - radii) * np.eye(2) / 2
    return Prior(states.reshape(-1, 2, 2), np.outer(weights, sphere.weights).ravel())
