"""A prior in the making, and the steps that raise its information."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.minimax.clock import tick
from qdecide.estimators.minimax.models.model import Model, StateFunction
from qdecide.estimators.minimax.solver.predictions import Predictions, curvature
from qdecide.estimators.minimax.solver.search import PeakSearch
from qdecide.estimators.minimax.solver.weights import newton_weights


class Objective:
    """I(π) - ∫ baseline dπ, over the priors εμ + (1-ε)π of the estimation paper's Lemma 2.

    Without a baseline that is Eq. (11); with an estimator's risk as the baseline it is -D_ρ(π),
    Eq. (10). The reserve μ, a fixed prior with the small `share` ε,
    keeps every marginal positive, so that the estimates have their limits.
    """

    def __init__(
        self, model: Model, search: PeakSearch, baseline: StateFunction | None, share: float
    ) -> None:
        self.model, self.search, self.baseline, self.share = model, search, baseline, share
        self.reserve = search.family.reserve()
        states = search.family.states(self.reserve)
        self.reserve_operators = model.mix(states, np.full(len(states), 1 / len(states)))
        self.reserve_cost = float(self.costs(states).mean())

    def costs(self, states: ComplexArray) -> FloatArray:
        """The part of the objective that is linear in the weights, negated."""
        return self.model.entropies(states) + (self.baseline(states) if self.baseline else 0)

    def mixture(self, points: FloatArray, weights: FloatArray) -> "Mixture":
        """The prior with these weights, joined by the reserve."""
        operators = self.model.mix(self.search.family.states(points), weights)
        return Mixture(self, points, weights, operators, self.share)


@dataclass(frozen=True)
class Mixture:
    """Weights on points with their `operators` S_π(x), and the `share` ε of the reserve."""

    objective: Objective
    points: FloatArray
    weights: FloatArray
    operators: FloatArray
    share: float

    @cached_property
    def predictions(self) -> Predictions:
        """The Bayesian predictions of this prior with its reserve."""
        reserve = self.objective.reserve_operators
        return Predictions((1 - self.share) * self.operators + self.share * reserve)

    @cached_property
    def value(self) -> float:
        """The objective: a lower bound on its maximum."""
        objective = self.objective
        cost = self.weights @ objective.costs(objective.search.family.states(self.points))
        spent = (1 - self.share) * cost + self.share * objective.reserve_cost
        return float(self.predictions.entropy - spent)

    @cached_property
    def gradient(self) -> StateFunction:
        """The risk of its predictions less the baseline, whose maximum is an upper bound."""
        risk = self.objective.model.risk(self.predictions.logarithms)
        baseline = self.objective.baseline
        return (lambda states: risk(states) - baseline(states)) if baseline else risk

    def improved(self, candidates: FloatArray) -> "Mixture":
        """One Newton step in the weights of the support and the candidates, kept non-negative."""
        objective, points = self.objective, np.concatenate([self.points, candidates])
        states = objective.search.family.states(points)
        old = np.append(self.weights, np.zeros(len(candidates)))
        slopes = self.gradient(states)
        slopes -= old @ slopes
        new = newton_weights(curvature(objective.model, self.predictions, states), slopes, old)
        target = objective.model.mix(states[new > 0], new[new > 0])
        promise = slopes @ new
        for length in 0.5 ** np.arange(12):
            weights = (1 - length) * old + length * new
            operators = (1 - length) * self.operators + length * target
            kept = weights > 0
            step = Mixture(objective, points[kept], weights[kept], operators, self.share)
            if step.value >= self.value + 0.1 * length * promise - 1e-14:
                break
        return step

    def merged(self) -> "Mixture":
        """Each cluster of support points as one point, at its centre of mass."""
        search, points, weights = self.objective.search, [], []
        if search.family.is_finite:
            return self
        for rows, freedom in search.by_freedom(self.points):
            members, masses = self.points[rows], self.weights[rows]
            while len(members):
                tick()
                offsets = np.linalg.norm(members - members[masses.argmax()], axis=1)
                near = offsets < 0.25 * search.spacing
                centre = np.average(members[near], axis=0, weights=masses[near])
                points.append(search.family.move(centre[None], np.zeros((1, 1, freedom)))[0, 0])
                weights.append(masses[near].sum())
                members, masses = members[~near], masses[~near]
        if len(points) == len(self.points):
            return self
        return self.objective.mixture(np.array(points), np.array(weights)).improved(self.points[:0])

    def without_reserve(self) -> "Mixture":
        """The prior alone, unless the reserve decides some prediction (Theorem 2(2))."""
        bare = Mixture(self.objective, self.points, self.weights, self.operators, 0.0)
        mine, alone = self.predictions, bare.predictions
        starved = (alone.probabilities < mine.probabilities / 2).any()
        if starved or alone.is_singular or np.abs(alone.logarithms - mine.logarithms).max() > 0.1:
            return self
        return bare

    def support(self) -> tuple[FloatArray, FloatArray]:
        """All points and their weights, the reserve's included."""
        if not self.share:
            return self.points, self.weights
        reserve = self.objective.reserve
        spread = np.full(len(reserve), self.share / len(reserve))
        return np.concatenate([self.points, reserve]), np.append(
            (1 - self.share) * self.weights, spread
        )
