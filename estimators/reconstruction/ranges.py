"""Ranges over the states that the counts allow, for what the settings do not measure."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import gammaincinv

from qdecide.estimators.arrays import ComplexArray, FloatArray, dagger
from qdecide.estimators.choi import nearest_channel
from qdecide.estimators.coordinates import to_coordinates, to_matrices
from qdecide.estimators.data.likelihood import Likelihood
from qdecide.estimators.progress import report_progress
from qdecide.estimators.reconstruction.crossfit import CrossFit, normal_quantile, unmeasured_part
from qdecide.estimators.reconstruction.fisher import inner, traceless
from qdecide.estimators.reconstruction.point_fits import fitted_parameters, maximum_likelihood
from qdecide.estimators.reconstruction.quantities import (
    Quantity,
    StackFunction,
    Subsystem,
    Witness,
    squared_norm,
)
from qdecide.estimators.states import haar_vectors, projectors, purity
from qdecide.estimators.statistics.interval import Interval

# Up to this dimension a search takes milliseconds, so more of them are made.
QUICK_DIM = 16
# The most by which the reward falls from one stage of a search to the next.
STAGE_RATIO = 5.0


@dataclass(frozen=True, eq=False)
class Ranges:
    """Ranges over the region of states that a likelihood ratio test does not reject.

    What the settings do measure keeps its own interval. `state` is the estimate of `part`, whose
    values stand as the means.
    """

    crossfit: CrossFit
    part: Subsystem
    state: ComplexArray
    _explored: dict[float, ComplexArray] = field(default_factory=dict)
    _found: dict[tuple[Quantity, float], Interval] = field(default_factory=dict)

    def interval(self, quantity: Quantity, level: float) -> Interval:
        """The range of a linear or a convex quantity, unless the settings measure it."""
        if quantity.is_linear:
            return self._linear(quantity, level)
        if (quantity, level) not in self._found:
            starts = 4 if self.crossfit.likelihood.dim <= QUICK_DIM else 1
            whole = replace(quantity, witness=self._embedded(quantity.witness))
            low, high = self._ends(whole, level, starts)
            self._found[quantity, level] = _range(float(quantity(self.state)), low, high, level)
        return self._found[quantity, level]

    def function_ends(self, function: StackFunction, level: float) -> FloatArray:
        """Nothing is known of the function, so it is only tried on states all over the region."""
        if level not in self._explored:
            self._explored[level] = self._explore(level)
        values = function(self._explored[level])
        low, high = values.min(axis=0), values.max(axis=0)
        return np.array([values[0], low, high, (high - low) / (2 * normal_quantile(level))])

    def _linear(self, quantity: Quantity, level: float) -> Interval:
        whole, limits = (
            self.part.embed(quantity.witness(self.state)),
            (quantity.least, quantity.most),
        )
        rest = unmeasured_part(self.crossfit, whole)
        measured = self.crossfit.estimate(whole - rest)
        if not rest.any():
            return measured.interval(level, *limits)
        low, high = self._ends(Quantity(lambda _: whole, *limits), level)
        # Where little goes unmeasured, the region's width need only apply to that little.
        if purity(rest) < purity(traceless(whole)) / 2:
            unmeasured = self._ends(Quantity.linear(rest), level)
            parts = (measured.ends(level)[1:] + unmeasured).clip(*limits)
            low, high = parts if 0 < parts[1] - parts[0] < high - low else (low, high)
        return _range(float(quantity(self.state)), low, high, level)

    def _embedded(self, witness: Witness) -> Witness:
        return lambda state: self.part.embed(witness(self.part.reduce(state)))

    def _ends(self, quantity: Quantity, level: float, starts: int = 1) -> FloatArray:
        """The least and the most of a convex function of the whole state."""
        witness, width = quantity.witness, quantity.most - quantity.least
        # The fits are in the region too, should a search stall at a kink.
        fits = np.array([self.crossfit.state, self.crossfit.most_likely])
        values = inner(witness(fits), fits)
        low = min(-self._highest(lambda state: -witness(state), width, level), *values)
        high = max(self._highest(witness, width, level, starts), *values)
        variance = self.crossfit.calibration_variance(witness(fits[0]))
        margin = normal_quantile(level) * variance**0.5
        return np.array([low - margin, high + margin]).clip(quantity.least, quantity.most)

    def _explore(self, level: float) -> ComplexArray:
        """The estimate, the purest and the least pure states, others on the edge, and midpoints."""
        directions = _generic(
            len(self.state), 24 if self.crossfit.likelihood.dim <= QUICK_DIM else 2
        )
        tangents: list[Witness] = [
            squared_norm,
            lambda state: -squared_norm(state),
            *(lambda _, each=each: each for each in (*directions, *-directions)),
        ]
        edge = [[*self._search(self._embedded(each), 1, level, 0)][-1][1] for each in tangents]
        states = np.array([self.state, *self.part.reduce(np.array(edge))])
        # Users' functions need not be defined on the boundary.
        states += 1e-9 * (self.part.reduce(self.crossfit.state) - states)
        return np.concatenate([states, (states + np.roll(states, 1, axis=0)) / 2])

    def _highest(self, witness: Witness, width: float, level: float, starts: int = 1) -> float:
        """The most that a function takes in the region, given by its tangents and its whole range.

        Any reward r for the function f gives the bound f + (allowed - lost)/r, from the state that
        maximises the log-likelihood plus r f, and loses `lost` nats. That is certain for a concave
        f. A convex one has local maxima, so it takes several `starts`.
        """
        searches = (self._search(witness, width, level, start) for start in range(starts))
        return max(min(bound for bound, _ in search) for search in searches)

    def _search(
        self, witness: Witness, width: float, level: float, start: int
    ) -> Iterator[tuple[float, ComplexArray]]:
        """Bounds and their states, under rewards that fall until the state enters the region.

        Coming from outside, the state crosses the unmeasured directions while that is still easy.
        """
        likelihood, centre = self.crossfit.likelihood, self.crossfit.state
        best = likelihood.evaluate(self.crossfit.most_likely)[0]
        # The nats by which the true state may fall below the most likely one.
        allowed = float(gammaincinv(max(self._fitted, 1) / 2, level))
        pure = projectors(haar_vectors(likelihood.dim, (), np.random.default_rng(start)))
        if likelihood.input_dim > 1:
            pure = nearest_channel(pure, likelihood.input_dim)
        state, blur = (0.9 * pure + 0.1 * centre if start else 0.1 * pure + 0.9 * centre), 0.0
        reward = max(likelihood.total, 100 * allowed) / width
        first = reward
        while True:
            state = maximum_likelihood(
                likelihood,
                tolerance=1e-2 * allowed**0.5 + 1e-5 * reward * width,
                start=(1 - blur) * state + blur * centre,
                bonus=lambda each, reward=reward: reward * witness(each),  # type: ignore[misc]
            )
            lost = float(best - likelihood.evaluate(state)[0])
            yield float(inner(witness(state), state)) + (allowed - lost) / reward, state
            done = np.log(first / reward)
            left = np.log(max(lost / allowed / 1.3, 1)) / 2
            report_progress("Searching the states that the data allow", done, done + left)
            if not left or reward * width < allowed / 10:
                return
            reward /= min((lost / allowed) ** 0.5 * 1.05, STAGE_RATIO)
            # An eigenvalue that has reached zero could not grow again.
            blur = 0.05

    @cached_property
    def _fitted(self) -> float:
        return fitted_parameters(self.crossfit.likelihood, self.crossfit.most_likely)


def _generic(dim: int, count: int) -> ComplexArray:
    """Fixed traceless Hermitian matrices that favour no basis, with eigenvalues of about ±1/2."""
    entries = np.random.default_rng(0).standard_normal((count, dim, 2 * dim)).view(complex)
    return traceless((entries + dagger(entries)) / (8 * dim**0.5))


def _range(mean: float, low: float, high: float, level: float) -> Interval:
    std = (high - low) / (2 * normal_quantile(level))
    return Interval(min(max(mean, low), high), low, high, std, "range")


def unmeasured_parameters(crossfit: CrossFit, part: Subsystem) -> int:
    """How many parameters of a part of the state the settings do not measure."""
    dataset = crossfit.likelihood.dataset
    if len(dataset.dims) == part.width and not crossfit.likelihood.cells.is_listed:
        return Likelihood.of(replace(dataset, calibration=None).marginal(part.qubits)).undetermined
    size, rng = 4 ** len(part.qubits), np.random.default_rng(0)
    # Random operators on the part leave independent remainders, until those span all that is left.
    remainders: list[FloatArray] = []
    while True:
        operator = part.embed(to_matrices(rng.standard_normal(size)))
        rest = to_coordinates(part.reduce(unmeasured_part(crossfit, operator)))
        size_before = np.linalg.norm(rest)
        for earlier in remainders:
            rest -= (rest @ earlier) * earlier
        if np.linalg.norm(rest) <= 1e-5 * size_before:
            return len(remainders)
        remainders.append(rest / np.linalg.norm(rest))
