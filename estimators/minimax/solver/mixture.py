"""A prior in the making, and the steps that raise its information."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.minimax.models.model import Model, StateFunction
from qdecide.estimators.minimax.solver.posterior import Posterior, curvature
from qdecide.estimators.minimax.solver.search import Landscape


class Objective:
    """I(π) - ∫ handicap dπ, over the priors εμ + (1-ε)π of the paper's Lemma 2.

    Without a handicap that is Eq. (11); with an estimator's risk as the handicap it is -D_ρ(π),
    Eq. (10). The reserve μ keeps every marginal positive, so that the estimates have their limits.
    """

    def __init__(
        self, model: Model, landscape: Landscape, handicap: StateFunction | None, share: float
    ) -> None:
        self.model, self.landscape, self.handicap, self.share = model, landscape, handicap, share
        self.reserve = landscape.family.reserve()
        states = landscape.family.states(self.reserve)
        self.reserve_operators = model.mix(states, np.full(len(states), 1 / len(states)))
        self.reserve_cost = float(self.costs(states).mean())

    def costs(self, states: ComplexArray) -> FloatArray:
        """The part of the objective that is linear in the weights, negated."""
        return self.model.entropies(states) + (self.handicap(states) if self.handicap else 0)

    def mixture(self, points: FloatArray, weights: FloatArray) -> "Mixture":
        """The prior with these weights, joined by the reserve."""
        operators = self.model.mix(self.landscape.family.states(points), weights)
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
    def posterior(self) -> Posterior:
        """Its predictions."""
        reserve = self.objective.reserve_operators
        return Posterior((1 - self.share) * self.operators + self.share * reserve)

    @cached_property
    def value(self) -> float:
        """The objective: a lower bound on its maximum."""
        objective = self.objective
        cost = self.weights @ objective.costs(objective.landscape.family.states(self.points))
        spent = (1 - self.share) * cost + self.share * objective.reserve_cost
        return float(self.posterior.entropy - spent)

    @cached_property
    def gradient(self) -> StateFunction:
        """The risk of its predictions less the handicap, whose maximum is an upper bound."""
        risk = self.objective.model.risk(self.posterior.logarithms)
        handicap = self.objective.handicap
        return (lambda states: risk(states) - handicap(states)) if handicap else risk

    def improved(self, candidates: FloatArray) -> "Mixture":
        """One Newton step in the weights of the support and the candidates, kept non-negative."""
        objective, points = self.objective, np.concatenate([self.points, candidates])
        states = objective.landscape.family.states(points)
        old = np.append(self.weights, np.zeros(len(candidates)))
        slopes = self.gradient(states)
        slopes -= old @ slopes
        new = _newton_weights(curvature(objective.model, self.posterior, states), slopes, old)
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
        landscape, points, weights = self.objective.landscape, [], []
        if landscape.family.is_finite:
            return self
        for rows, freedom in landscape.by_freedom(self.points):
            members, masses = self.points[rows], self.weights[rows]
            while len(members):
                offsets = np.linalg.norm(members - members[masses.argmax()], axis=1)
                near = offsets < 0.25 * landscape.spacing
                centre = np.average(members[near], axis=0, weights=masses[near])
                points.append(landscape.family.move(centre[None], np.zeros((1, 1, freedom)))[0, 0])
                weights.append(masses[near].sum())
                members, masses = members[~near], masses[~near]
        if len(points) == len(self.points):
            return self
        return self.objective.mixture(np.array(points), np.array(weights)).improved(self.points[:0])

    def without_reserve(self) -> "Mixture":
        """The prior alone, unless the reserve decides some prediction (Theorem 2(2))."""
        bare = Mixture(self.objective, self.points, self.weights, self.operators, 0.0)
        change = np.abs(bare.posterior.logarithms - self.posterior.logarithms).max()
        starved = (bare.posterior.chances < self.posterior.chances / 2).any()
        return self if starved or change > 0.1 else bare

    def support(self) -> tuple[FloatArray, FloatArray]:
        """All points and their weights, the reserve's included."""
        if not self.share:
            return self.points, self.weights
        reserve = self.objective.reserve
        spread = np.full(len(reserve), self.share / len(reserve))
        return np.concatenate([self.points, reserve]), np.append(
            (1 - self.share) * self.weights, spread
        )


def _newton_weights(bend: FloatArray, slopes: FloatArray, weights: FloatArray) -> FloatArray:
    """The maximum of the quadratic model over the simplex, by non-negative least squares."""
    from scipy.linalg import cholesky, solve_triangular
    from scipy.optimize import nnls

    # The objective is linear along the weights themselves, so a penalty can hold their sum.
    matrix = bend + 10 * (weights @ np.diag(bend).clip(max=1) + np.abs(slopes).max()) + 1e-12
    scale = np.diag(matrix) ** -0.5
    root = cholesky(matrix * scale * scale[:, None] + 1e-12 * np.eye(len(scale)))
    target = root @ (weights / scale) + solve_triangular(root, slopes * scale, trans="T")
    new = scale * nnls(root, target, maxiter=50 * len(scale))[0]
    return np.asarray(new / new.sum())
