"""The minimax estimator for a two-round adaptive measurement of qubit copies."""

import math
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.bayes.predictive import LEAST_EIGENVALUE
from qdecide.estimators.bayes.prior import Prior
from qdecide.estimators.bayes.risk import QubitStrategy
from qdecide.estimators.checks import real_array, require_type, whole_number
from qdecide.estimators.coordinates import basis_changes, to_coordinates, to_matrices
from qdecide.estimators.errors import InputError
from qdecide.estimators.loss import entropy
from qdecide.estimators.minimax.model import Predictions, StateFunction, resolution_for
from qdecide.estimators.minimax.regions import all_states
from qdecide.estimators.minimax.solver import solve
from qdecide.estimators.minimax.stopping import Bounds, StoppingRule, ticking_chunks
from qdecide.estimators.minimax.symmetry import Symmetry
from qdecide.estimators.states import PAULIS, bloch_vector

LEAST_COPIES, MOST_COPIES = 5, 60


class TwoRoundModel:
    """The model S_θ(x) = p(x|σ) σ, where x holds the counts of both rounds.

    A round measures three orthogonal axes, and its counts say how often each gave -1. The first
    round measures X, Y and Z, `first` times each. The second measures the remaining copies along
    the Bloch vector that the first round saw, and `across` times along each of two axes across it.

    The model does not change when a Pauli axis is reversed, so a state stands for the even mixture
    of its eight mirror images. Outcomes are in the lexicographic order of their counts.
    """

    def __init__(self, copies: int, first: int, across: int) -> None:
        self.first, self.across = first, across
        self.dim, self.resolution = 2, resolution_for(copies)
        self.shots = (first, first, first, copies - 3 * first - 2 * across, across, across)

    @cached_property
    def symmetry(self) -> Symmetry:
        turns = basis_changes(np.array([np.eye(2), *PAULIS]))
        transposed = turns[:, [0, 2, 1, 3]]
        return Symmetry(np.concatenate([turns, transposed]), np.zeros((8, 0), dtype=np.int64))

    @cached_property
    def axes(self) -> FloatArray:
        """The three axes of the second round after each outcome of the first, as rows."""
        seen = self.first - 2.0 * np.array(list(product(range(self.first + 1), repeat=3)))
        seen[~seen.any(axis=1)] = 0, 0, 1
        # The Pauli axis furthest from the first makes the choice respect the mirror images.
        second = np.cross(seen, np.eye(3)[np.abs(seen).argmin(axis=1)])
        axes = np.stack([seen, second, np.cross(seen, second)], axis=1)
        return np.asarray(axes / np.linalg.norm(axes, axis=-1, keepdims=True))

    def mix(self, states: ComplexArray, weights: FloatArray) -> FloatArray:
        images = to_matrices(self.symmetry.orbits(to_coordinates(states)).reshape(-1, 4))
        return self.mix_as_given(images, weights.repeat(len(self.symmetry)) / len(self.symmetry))

    def mix_as_given(self, states: ComplexArray, weights: FloatArray) -> FloatArray:
        """`mix` of the states themselves, without their mirror images."""
        total = np.zeros((len(self.axes), self.shots[3] + 1, 4, (self.across + 1) ** 2))
        for part in ticking_chunks(len(states), total[:, 0, 0].size):
            heads, tails = self._factors(states[part])
            weighted = heads[:, :, None] * (weights[part] * to_coordinates(states[part]).T)
            sums = weighted.reshape(len(heads), -1, heads.shape[-1]) @ tails.swapaxes(1, 2)
            total += sums.reshape(total.shape)
        return total.swapaxes(2, 3).reshape(-1, 4)

    def operators(self, states: ComplexArray, outcomes: IntArray) -> FloatArray:
        images = self.symmetry.orbits(to_coordinates(states))
        counts = np.unravel_index(outcomes, [shots + 1 for shots in self.shots])
        branches = outcomes // math.prod(shots + 1 for shots in self.shots[3:])
        axes = [*np.eye(3)[:, None], *self.axes[branches].swapaxes(0, 1)]
        operators = np.empty((len(states), 4, len(outcomes)))
        for part in ticking_chunks(len(states), len(self.symmetry) * len(outcomes)):
            vectors = images[part] @ to_coordinates(PAULIS).T
            table = math.prod(
                _binomial(shots, count, vectors @ axis.T)
                for shots, count, axis in zip(self.shots, counts, axes, strict=True)
            )
            operators[part] = images[part].swapaxes(1, 2) @ table / len(self.symmetry)
        return np.ascontiguousarray(operators.T)

    def entropies(self, states: ComplexArray) -> FloatArray:
        return entropy(states)

    def risk(self, logarithms: FloatArray) -> StateFunction:
        table = logarithms.reshape(len(self.axes), self.shots[3] + 1, -1, 4).swapaxes(2, 3)
        matrices = table.reshape(len(table), -1, table.shape[-1])

        def risk(states: ComplexArray) -> FloatArray:
            values = -entropy(states)
            for part in ticking_chunks(len(states), table[:, 0, 0].size):
                heads, tails = self._factors(states[part])
                sums = (matrices @ tails).reshape(-1, 4, tails.shape[-1])
                means = np.einsum("hk,hck->kc", heads.reshape(len(sums), -1), sums)
                values[part] -= (means * to_coordinates(states[part])).sum(axis=1)
            return values

        return risk

    def _factors(self, states: ComplexArray) -> tuple[FloatArray, FloatArray]:
        """The likelihood as a product, of the first four axes and of the two across.

        Both factors have the shape (outcomes of the first round, further counts, states).
        """
        vectors = bloch_vector(states).T
        means = [*vectors[:, None], *(self.axes @ vectors).swapaxes(0, 1)]
        x, y, z, along, left, right = (
            _binomial(shots, np.arange(shots + 1)[:, None], mean[:, None])
            for shots, mean in zip(self.shots, means, strict=True)
        )
        first = np.einsum("ak,bk,ck->abck", x[0], y[0], z[0]).reshape(-1, 1, len(states))
        return first * along, (left[:, :, None] * right[:, None]).reshape(
            len(left), -1, len(states)
        )


@dataclass(frozen=True)
class AdaptiveEstimator(QubitStrategy, Bounds):
    """A two-round measurement of single copies of a qubit, with its minimax estimator.

    The first round measures X, Y and Z. The second measures along the Bloch vector that the first
    saw, and along two axes across it. `minimax_estimator("adaptive", copies)` makes one.

    Attributes:
        copies: The copies that both rounds measure.
        first: The shots of each Pauli axis in the first round.
        across: The shots of each of the two axes across. The axis along takes the rest.
        prior: The latent information prior.
    """

    copies: int
    first: int
    across: int
    prior: Prior

    def __post_init__(self) -> None:
        whole_number("copies", self.copies, LEAST_COPIES, MOST_COPIES)
        whole_number("first", self.first, most=min(self.copies // 3, 5))
        whole_number("across", self.across, least=0, most=(self.copies - 3 * self.first) // 2)
        require_type("prior", self.prior, Prior)
        if self.prior.dim != 2:
            raise InputError(f"a qubit prior is needed, not one in dimension {self.prior.dim}")
        object.__setattr__(self, "resolution", self._model.resolution)

    @property
    def shots(self) -> tuple[int, ...]:
        """The shots along X, Y and Z, and then along the three axes of the second round."""
        return self._model.shots

    def second_axes(self, counts: ArrayLike) -> FloatArray:
        """Choose the axes of the second round.

        Args:
            counts: How often X, Y and Z each gave -1 in the first round, of shape (..., 3).

        Returns:
            Three orthogonal unit vectors as rows, of shape (..., 3, 3).

        Raises:
            InputError: If the first round cannot give these counts.
        """
        return np.asarray(self._model.axes[_outcomes(counts, self.shots[:3])])

    def estimate(self, counts: ArrayLike) -> ComplexArray:
        """Estimate the state from both rounds.

        Args:
            counts: How often each axis gave -1, in the order of `shots`, of shape (..., 6).

        Returns:
            Density matrices of shape (..., 2, 2).

        Raises:
            InputError: If the two rounds cannot give these counts.
        """
        means = to_matrices(self._predictions.states[_outcomes(counts, self.shots)])
        return np.asarray((means + LEAST_EIGENVALUE * np.eye(2)) / (1 + 2 * LEAST_EIGENVALUE))

    def _risk(self, states: ComplexArray) -> FloatArray:
        return np.maximum(self._model.risk(self._predictions.logarithms)(states), 0)

    @cached_property
    def _model(self) -> TwoRoundModel:
        return TwoRoundModel(self.copies, self.first, self.across)

    @cached_property
    def _predictions(self) -> Predictions:
        return Predictions(self._model.mix_as_given(self.prior.states, self.prior.weights))


def adaptive_estimator(copies: int, rule: StoppingRule) -> AdaptiveEstimator:
    """Solve the two-round measurement over all states.

    The copies are split between the axes as was best in scans from 6 to 36 copies.
    """
    first = 1 if whole_number("copies", copies, LEAST_COPIES, MOST_COPIES) < 30 else 3
    across = round(0.37 * (copies - 3 * first))
    found = solve(all_states(), TwoRoundModel(copies, first, across), rule)
    return AdaptiveEstimator(copies, first, across, found.prior, **asdict(found.bounds))


def _outcomes(counts: ArrayLike, shots: tuple[int, ...]) -> IntArray:
    """The number of each row of counts, in lexicographic order."""
    values = real_array("counts", counts)
    if (
        values.shape[-1:] != (len(shots),)
        or ((values < 0) | (values > shots) | (values % 1 > 0)).any()
    ):
        raise InputError(f"counts must be {len(shots)} whole numbers, from 0 up to {shots}")
    columns = tuple(np.moveaxis(values.astype(np.int64), -1, 0))
    return np.asarray(np.ravel_multi_index(columns, [total + 1 for total in shots]))


def _binomial(shots: int, counts: IntArray, means: FloatArray) -> FloatArray:
    """The probability that `counts` of `shots` are -1, where the mean outcome is `means`."""
    ways = np.array([math.comb(shots, count) / 2**shots for count in range(shots + 1)])
    plus, minus = (np.log(np.maximum(1 + sign * means, 1e-300)) for sign in (1, -1))
    return np.asarray(ways[counts] * np.exp(counts * minus + (shots - counts) * plus))
