"""Named families: all states, the pure ones, and parts of the Bloch ball."""

import math
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.checks import flag, number_between, real_array, whole_number
from qdecide.estimators.coordinates import to_coordinates, to_matrices, traces
from qdecide.estimators.errors import InputError
from qdecide.estimators.minimax.family import BoxFamily, Family
from qdecide.estimators.minimax.symmetry import Symmetry
from qdecide.estimators.states import bloch_state, haar_vectors

MAX_DIM = 4
# A state with an eigenvalue below this moves among the states of lower rank.
RANK_THRESHOLD = 1e-6


class StateSpace(Family):
    """The states of rank at most `rank`, shrunk towards the centre by the factor `shrink`.

    The entropy falls infinitely steeply at each loss of rank, so the risk has peaks of every rank,
    some with very thin basins. A point therefore keeps its rank when it moves, and the grid holds
    all ranks. A point is the coordinates of the state before shrinking.
    """

    def __init__(self, dim: int, rank: int, shrink: float = 1.0) -> None:
        self.dim, self.rank, self.shrink = dim, rank, shrink
        self.marks = np.zeros((0, dim, dim), dtype=complex)
        self._centre = np.eye(dim).ravel() / dim

    def states(self, points: FloatArray) -> ComplexArray:
        return to_matrices(self.shrink * points + (1 - self.shrink) * self._centre)

    def grid(self, spacing: float, symmetry: Symmetry) -> FloatArray:
        if self.dim > 2:
            return self._sample(math.ceil((16 + 240 / len(symmetry) ** 0.5) / spacing**2 / 4))
        shells = math.ceil(np.pi / 2 / spacing)
        radii = np.cos(np.pi / 2 * np.arange(shells if self.rank > 1 else 1) / shells)
        vectors = [
            radius * sphere_points(math.ceil(13 * (radius / spacing) ** 2)) for radius in radii
        ]
        centre = np.zeros((self.rank - 1, 3))
        points = to_coordinates(bloch_state(np.concatenate([*vectors, centre])))
        return points[symmetry.in_domain(points, spacing / 4)]

    def reserve(self) -> FloatArray:
        return self._centre[None] if self.rank == self.dim else self._sample(2 * self.dim**2)

    def freedom(self, points: FloatArray) -> IntArray:
        ranks = (np.linalg.eigvalsh(to_matrices(points)) > RANK_THRESHOLD).sum(axis=-1)
        return np.asarray(ranks * (2 * self.dim - ranks) - 1)

    def move(self, points: FloatArray, steps: FloatArray) -> FloatArray:
        """Add the steps to the Cholesky factor of each state in its own eigenbasis."""
        rank = self.dim - math.isqrt(self.dim**2 - 1 - steps.shape[-1])
        values, vectors = np.linalg.eigh(to_matrices(points))
        roots = np.sqrt(values[:, None, None, ::-1][..., :rank].clip(0))
        shifts = (steps @ _factor_steps(self.dim, rank)).view(complex)
        factors = shifts.reshape(*steps.shape[:2], self.dim, rank) + np.eye(self.dim, rank) * roots
        return _from_factors(np.einsum("kij,ksjr->ksir", vectors[..., ::-1], factors))

    def _sample(self, count: int) -> FloatArray:
        """Random states: `count` pure ones, and fewer of each higher rank."""
        rng = np.random.default_rng(0)
        samples = [
            _from_factors(haar_vectors(rank, (math.ceil(count / rank**2), self.dim), rng) * scales)
            for rank in range(1, self.rank + 1)
            for scales in [rng.rayleigh(size=(math.ceil(count / rank**2), self.dim, 1))]
        ]
        return np.concatenate([*samples, self._centre[None][: self.rank == self.dim]])


def all_states(dim: int = 2) -> Family:
    """The family of all states.

    Args:
        dim: The dimension, which is 2, 3 or 4.

    Returns:
        The family.

    Raises:
        InputError: If the dimension is another.
    """
    dim = whole_number("dim", dim, least=2, most=MAX_DIM)
    return StateSpace(dim, dim)


def pure_states(dim: int = 2) -> Family:
    """The family of all pure states.

    Args:
        dim: The dimension, which is 2, 3 or 4.

    Returns:
        The family.

    Raises:
        InputError: If the dimension is another.
    """
    return StateSpace(whole_number("dim", dim, least=2, most=MAX_DIM), 1)


def bounded_purity(purity: float) -> Family:
    r"""The qubit states whose purity is at most a bound: a ball of radius $\sqrt{2 P - 1}$.

    Args:
        purity: The bound P, from 0.5 to 1.

    Returns:
        The family.

    Raises:
        InputError: If the bound lies outside that range.
    """
    return StateSpace(2, 2, math.sqrt(2 * number_between("purity", purity, 0.5, 1) - 1))


def bloch_disc(*, normal: ArrayLike = (0, 1, 0)) -> Family:
    """The qubit states in a plane through the centre of the Bloch ball.

    Args:
        normal: A vector across the plane. The default gives the real states.

    Returns:
        The family.

    Raises:
        InputError: If the normal is not three numbers, or is zero.
    """
    frame = _frame("normal", normal)

    def states(parameters: FloatArray) -> ComplexArray:
        radius, azimuth = parameters.T
        return bloch_state(radius[:, None] * _direction(np.pi / 2, azimuth) @ frame)

    poles = bloch_state([frame[2], -frame[2]])
    return BoxFamily(states, np.array([(0, 1), (0, 2 * np.pi)]), periodic=(1,), marks=poles)


def bloch_cap(angle: float, *, axis: ArrayLike = (0, 0, 1), pure: bool = False) -> Family:
    """The pure qubit states near an axis of the Bloch sphere, and their mixtures.

    Args:
        angle: The largest angle from the axis in radians, from 0 to π.
        axis: A vector to the middle of the cap.
        pure: Whether to leave out the mixtures.

    Returns:
        The family.

    Raises:
        InputError: If the angle lies outside its range, or the axis is not a vector.
    """
    pure = flag("pure", pure)
    angle, frame = number_between("angle", angle, 0, np.pi), _frame("axis", axis)
    base = np.array([0, 0, math.cos(angle)])

    def states(parameters: FloatArray) -> ComplexArray:
        surface = _direction(parameters[:, 0], parameters[:, 1])
        return bloch_state(
            (surface if pure else base + parameters[:, 2:] * (surface - base)) @ frame
        )

    bounds = np.array([(0, angle), (0, 2 * np.pi), (0, 1)][: 2 if pure else 3])
    return BoxFamily(states, bounds, periodic=(1,), marks=bloch_state(frame[2:]))


def sphere_points(count: int) -> FloatArray:
    """Evenly spread unit vectors: the Fibonacci lattice."""
    index = np.arange(count)
    return _direction(np.arccos(1 - (2 * index + 1) / count), np.pi * (3 - math.sqrt(5)) * index)


def _direction(polar: FloatArray | float, azimuth: FloatArray) -> FloatArray:
    ring, height = np.sin(polar), np.broadcast_to(np.cos(polar), azimuth.shape)
    return np.column_stack([ring * np.cos(azimuth), ring * np.sin(azimuth), height])


def _frame(name: str, axis: ArrayLike) -> FloatArray:
    """Three orthonormal rows, the last of them along `axis`."""
    vector = real_array(name, axis)
    if vector.shape != (3,) or not vector.any():
        raise InputError(f"{name} must be three numbers, not all zero")
    unit = vector / np.hypot.reduce(vector)
    return np.vstack([np.linalg.svd(unit[None])[2][1:], unit])


def _from_factors(factors: ComplexArray) -> FloatArray:
    """The coordinates of A A† / Tr A A†."""
    points = to_coordinates(np.einsum("...ir,...jr->...ij", factors, factors.conj()))
    return np.asarray(points / traces(points)[..., None])


@cache
def _factor_steps(dim: int, rank: int) -> FloatArray:
    """The changes to a lower triangular factor that change its state, as rows of real numbers."""
    units = np.eye(dim * rank).reshape(dim, rank, -1) / 2
    below, diagonal = (
        units[np.tri(dim, rank, -1, dtype=bool)],
        units[range(1, rank), range(1, rank)],
    )
    return np.concatenate([below, 1j * below, diagonal]).view(float)
