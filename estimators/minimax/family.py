"""Families of states: the set Θ in which the truth is known to lie."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.checks import TOLERANCE, real_array, require_function
from qdecide.estimators.coordinates import to_coordinates
from qdecide.estimators.errors import InputError
from qdecide.estimators.minimax.stopping import tick
from qdecide.estimators.minimax.symmetry import Symmetry
from qdecide.estimators.states import density_matrices, density_matrix, from_spectrum, state_list

MAX_PARAMETERS = 16
# A mesh past this size gives way to a random sample.
MAX_MESH, SAMPLE_SIZE = 300_000, 4000


class Family(ABC):
    """A compact set of states in which the truth is known to lie.

    Functions such as `parametric_family` and `bloch_cap` make one. Its methods serve the solver.
    There a point is a real vector whose meaning is the family's own, and distances are about twice
    the Bures angle, which is radians on the Bloch sphere.

    Attributes:
        dim: The dimension of the states.
        marks: Matrices such that any symmetry that permutes them also keeps the family, or None if
            no symmetry is known.
        is_finite: Whether `grid` is the whole family.
    """

    dim: int
    marks: ComplexArray | None = None
    is_finite = False

    @abstractmethod
    def states(self, points: FloatArray) -> ComplexArray:
        """The density matrix at each point."""

    @abstractmethod
    def grid(self, spacing: float, symmetry: Symmetry) -> FloatArray:
        """Points about `spacing` apart, whose images under the symmetry cover the family."""

    @abstractmethod
    def reserve(self) -> FloatArray:
        """The support of μ in Lemma 3: points that give every outcome that the family can."""

    @abstractmethod
    def freedom(self, points: FloatArray) -> IntArray:
        """The number of directions in which each point can move."""

    def move(self, points: FloatArray, steps: FloatArray) -> FloatArray:
        """Where steps of shape (points, tries, freedom) lead, from points of equal freedom."""
        return np.asarray(points[:, None] + steps)

    def parameters(self, points: FloatArray) -> FloatArray | None:
        """What the user calls each point, where the user gave the family."""
        return None


class FiniteFamily(Family):
    """A list of states. A point is an index into it."""

    is_finite = True

    def __init__(self, states: ComplexArray) -> None:
        self._states, self.dim = states, states.shape[-1]

    def states(self, points: FloatArray) -> ComplexArray:
        return self._states.take(points[:, 0].astype(int), axis=0)

    def grid(self, spacing: float, symmetry: Symmetry) -> FloatArray:
        return self.reserve()

    def reserve(self) -> FloatArray:
        return np.arange(len(self._states), dtype=float)[:, None]

    def freedom(self, points: FloatArray) -> IntArray:
        return np.zeros(len(points), dtype=np.int64)

    def parameters(self, points: FloatArray) -> FloatArray:
        return points


class BoxFamily(Family):
    """The image of a box of parameters under `function`, which takes them one set a row.

    A bounded parameter is the sine of its coordinate, so no step leaves the box and a peak on a
    wall is a stationary point. A `periodic` one runs on past its ends.
    """

    def __init__(
        self,
        function: Callable[[FloatArray], ComplexArray],
        bounds: FloatArray,
        periodic: tuple[int, ...] = (),
        marks: ComplexArray | None = None,
    ) -> None:
        self._function, self._bounds, self.marks = function, bounds, marks
        self._periodic = np.isin(np.arange(len(bounds)), periodic)
        self._lengths: FloatArray = np.ones(len(bounds))
        self.dim = self.states(self._lengths[None] / 2).shape[-1]
        self._lengths = self._measured_lengths()

    def states(self, points: FloatArray) -> ComplexArray:
        return self._function(self._in_box(points))

    def grid(self, spacing: float, symmetry: Symmetry) -> FloatArray:
        sizes = [math.ceil(length / spacing) + 1 for length in self._lengths]
        if math.prod(sizes) > (MAX_MESH if len(sizes) <= 3 else SAMPLE_SIZE):
            return self._sample(SAMPLE_SIZE)
        axes = map(np.linspace, np.zeros(len(sizes)), self._lengths, sizes)
        mesh = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(sizes))
        if len(symmetry) == 1:
            return mesh
        return mesh[symmetry.in_domain(to_coordinates(self.states(mesh)), spacing / 4)]

    def reserve(self) -> FloatArray:
        return self._sample(64)

    def freedom(self, points: FloatArray) -> IntArray:
        return np.full(len(points), len(self._bounds))

    def parameters(self, points: FloatArray) -> FloatArray | None:
        return self._in_box(points) if self.marks is None else None

    def _in_box(self, points: FloatArray) -> FloatArray:
        turns, (low, high) = points / self._lengths, self._bounds.T
        shares = np.where(self._periodic, turns % 1, np.sin(np.pi / 2 * turns) ** 2)
        return np.asarray(np.clip(low + (high - low) * shares, low, high))

    def _sample(self, count: int) -> FloatArray:
        """Random points, some of them on the walls."""
        shares = np.random.default_rng(0).uniform(-0.1, 1.1, (count, len(self._bounds)))
        return np.asarray(shares.clip(0, 1) * self._lengths)

    def _measured_lengths(self) -> FloatArray:
        """The length of each side of the box, were the state to move at its fastest throughout."""
        step, count = 1e-3, len(self._bounds)
        probes = self._sample(48)[:, None] + step * np.eye(count + 1, count, -1)
        values, vectors = np.linalg.eigh(self.states(probes.reshape(-1, count)))
        roots = from_spectrum(np.sqrt(values.clip(0)), vectors).reshape(len(probes), count + 1, -1)
        speeds = np.linalg.norm(roots[:, 1:] - roots[:, :1], axis=-1).max(axis=0) / step
        return np.asarray(np.maximum(math.sqrt(2) * speeds, np.pi))


def finite_family(states: ArrayLike) -> Family:
    """The family of a list of states. Bounds over it are exhaustive.

    Args:
        states: Density matrices of shape (points, d, d).

    Returns:
        The family.

    Raises:
        InputError: If a matrix is not a state.
    """
    return FiniteFamily(state_list(states))


def parametric_family(function: Callable[..., ArrayLike], bounds: ArrayLike) -> Family:
    """The states that a function gives on a box of parameters.

    Args:
        function: Takes the parameters as separate arguments, and returns a unit vector or a density
            matrix. It should be smooth inside the box.
        bounds: A (low, high) pair for each of 1 to 16 parameters.

    Returns:
        The family.

    Raises:
        InputError: If the bounds are not such pairs, or the function does not give a state.

    Examples:
        >>> import numpy as np
        >>> parametric_family(lambda angle: [np.cos(angle), np.sin(angle)], [(0, 1)]).dim
        2
    """
    require_function("function", function)
    box = real_array("bounds", bounds)
    if box.ndim != 2 or box.shape[1] != 2 or not 1 <= len(box) <= MAX_PARAMETERS:
        raise InputError(
            f"bounds must be 1 to {MAX_PARAMETERS} (low, high) pairs, not of shape {box.shape}"
        )
    if (box[:, 0] >= box[:, 1]).any():
        raise InputError("each pair of bounds must have low < high")

    def state_at(parameters: list[float]) -> ComplexArray:
        return density_matrix(f"the state at {parameters}", function(*parameters))

    shape = state_at(box.mean(axis=1).tolist()).shape

    def states(rows: FloatArray) -> ComplexArray:
        given = []
        for row in rows.tolist():
            tick()
            given.append(function(*row))
        try:
            arrays = [np.asarray(each, dtype=complex) for each in given]
            matrices = [each if each.ndim > 1 else np.outer(each, each.conj()) for each in arrays]
            return density_matrices("states", matrices).reshape(len(rows), *shape)
        except (TypeError, ValueError, OverflowError):
            # One check of the stack is quick; one for each state names the parameters at fault.
            for row in rows.tolist():
                state_at(row)
            raise InputError("the family's states must all have one dimension") from None

    return BoxFamily(states, box)


def classical_family(function: Callable[..., ArrayLike], bounds: ArrayLike) -> Family:
    """The diagonal states of the distributions that a function gives on a box of parameters.

    With it, the solver treats classical prediction, Eqs. (1) to (6) of the estimation paper.

    Args:
        function: Takes the parameters as separate arguments, and returns the probabilities p(y),
            or a table p(x, y).
        bounds: A (low, high) pair for each of 1 to 16 parameters.

    Returns:
        The family.

    Raises:
        InputError: If the bounds are not such pairs, or the function does not give a distribution.
    """
    require_function("function", function)

    def diagonal(*parameters: float) -> FloatArray:
        entries = real_array("the distribution", function(*parameters)).ravel()
        if entries.min(initial=0) < -TOLERANCE or abs(entries.sum() - 1) > TOLERANCE:
            raise InputError(f"the probabilities at {list(parameters)} are not a distribution")
        return np.diag(entries)

    return parametric_family(diagonal, bounds)
