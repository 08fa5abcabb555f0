"""The solver's loop: find where the risk peaks, offer those points, and weigh the support anew.

The objective is concave in the prior and its gradient is the risk function. So each prior gives
a lower bound, its own value, and an upper bound, the highest peak of its risk.
"""

import math
import warnings
from dataclasses import dataclass
from functools import cached_property
from itertools import count

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.bayes.prior import Prior
from qdecide.estimators.coordinates import to_coordinates, to_matrices
from qdecide.estimators.minimax.family import Family
from qdecide.estimators.minimax.model import Model, Predictions, StateFunction, curvature
from qdecide.estimators.minimax.search import PeakSearch
from qdecide.estimators.minimax.stopping import (
    Bounds,
    Clock,
    OutOfTime,
    StoppedShortWarning,
    StoppingRule,
    tick,
)

# The solver gives up after this many rounds in which the gap has not shrunk by a tenth.
PATIENCE = 30
MAX_START, LEAST_CANDIDATES = 1500, 100
# The time left is forecast from what a whole run usually takes, and later from its usual rate.
GRID_PASSES, ROUNDS_PER_DIGIT = 150, 3
# SciPy's active-set method cannot be interrupted, and past this size it takes too long for that.
MAX_ACTIVE_SET = 700
MAX_INTERIOR_STEPS = 60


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


@dataclass(frozen=True)
class Solution:
    """A prior with its bounds, and the family's own parameters of its states if it has any."""

    prior: Prior
    parameters: FloatArray | None
    bounds: Bounds


def solve(
    family: Family, model: Model, rule: StoppingRule, baseline: StateFunction | None = None
) -> Solution:
    """Maximise the conditional Holevo information, less the mean `baseline`, over the family."""
    ascent, cause = _Ascent(family, model, rule, baseline), "stalled"
    with ascent.clock.running():
        try:
            ascent.run()
        except OutOfTime:
            cause = "ran out of time"
    solution = ascent.solution()
    if rule.progress:
        rule.progress(solution.bounds)
    if not (bounds := solution.bounds).converged:
        message = (
            f"the solver {cause} with bounds {bounds.upper - bounds.lower:.2g} apart, "
            f"a relative gap of {bounds.gap:.2g}"
        )
        if ascent.best is None:
            message += "; it had checked no estimator yet, so this one ignores the data"
        warnings.warn(message, StoppedShortWarning, stacklevel=3)
    return solution


class _Ascent:
    """One run of the solver, which has a solution to give whenever its clock stops it."""

    def __init__(
        self, family: Family, model: Model, rule: StoppingRule, baseline: StateFunction | None
    ) -> None:
        self.family, self.model, self.rule, self.baseline = family, model, rule, baseline
        self.limit = math.inf if rule.time_limit is None else rule.time_limit
        self.clock = Clock("Solving for the minimax prior", self.limit)
        self.lower = 0.0
        # The prior with the closest bounds so far, and its upper bound.
        self.best: tuple[Mixture, float] | None = None

    def run(self) -> None:
        """Improve the prior until it meets the rule or stalls, or raise `OutOfTime`."""
        tick()
        rule, clock = self.rule, self.clock
        search = PeakSearch(self.family, self.model.resolution, self.model.symmetry)
        share = rule.width / 1000 if self.baseline else rule.gap / 100
        objective, began = Objective(self.model, search, self.baseline, share), clock.elapsed
        mixture = objective.mixture(*_start(search))
        clock.forecast = (
            GRID_PASSES * len(search.grid) * (clock.elapsed - began) / len(mixture.points)
        )
        watched, best, best_width, best_round = mixture.points[:0], mixture, np.inf, 0
        began, margin = clock.elapsed, 0.0

        for round_number in count():
            self.lower = max(self.lower, mixture.value)
            starts = np.concatenate([mixture.points, watched])
            peaks = search.quick(mixture.gradient, starts, mixture.value)
            width = peaks.risks[0] - mixture.value
            if rule.time_limit is not None:
                # Should time run out, this stands in for the peaks that a quick search can miss.
                margin = search.largest_rise(mixture.gradient)
                self._keep(mixture, peaks.risks[0] + margin)
            # A full search costs several rounds, so it waits until it is likely to be the last.
            if rule.is_met(mixture.value, peaks.risks[0], margin=0.7):
                final = _tidied(mixture, peaks.points, rule)
                peaks = search.full(final.gradient, peaks.points, final.value)
                self._keep(final, peaks.risks[0])
                if rule.is_met(final.value, peaks.risks[0]):
                    return
                width = peaks.risks[0] - mixture.value
            if rule.progress:
                rule.progress(_bounds(mixture, peaks.risks[0], converged=False))
            if width < 0.9 * best_width:
                best, best_width, best_round = mixture, width, round_number

            seconds, began = clock.elapsed - began, clock.elapsed
            rounds_left = ROUNDS_PER_DIGIT * rule.digits_left(mixture.value, best_width)
            clock.forecast = began + rounds_left * seconds + search.full_seconds
            if round_number - best_round > PATIENCE:
                self._keep(best, search.full(best.gradient, best.points, best.value).risks[0])
                return
            # With the last of the time, a full search takes the margin off the upper bound.
            if width < margin and began + seconds + search.full_seconds > self.limit:
                highest = search.full(mixture.gradient, peaks.points, peaks.risks[0]).risks[0]
                self._keep(mixture, highest)
            offered = peaks.points[peaks.risks > mixture.value]
            # A prior needs no more points than its operators have entries (Carathéodory).
            useful = min(2 * len(mixture.points), mixture.operators.size)
            offered = offered[: max(useful, LEAST_CANDIDATES)]
            mixture, watched = mixture.improved(offered), offered[:8]

    def solution(self) -> Solution:
        """The best prior with bounds, or else the one whose risk needs no search."""
        if self.best is not None:
            return _solution(*self.best, self.rule)
        # To answer the maximally mixed state costs log d at most, whatever the truth.
        upper = math.log(self.model.dim)
        bounds = Bounds(
            lower=min(self.lower, upper), upper=upper, upper_from="theorem", converged=False
        )
        return Solution(Prior([np.eye(self.family.dim) / self.family.dim]), None, bounds)

    def _keep(self, mixture: Mixture, upper: float) -> None:
        """Keep a prior with a bound on its risk, if its bounds are the closest so far."""
        if self.best is None or upper - mixture.value <= self.best[1] - self.best[0].value:
            self.best = mixture, upper


def _start(search: PeakSearch) -> tuple[FloatArray, FloatArray]:
    """Even weights on a coarse grid."""
    points = search.family.grid(2.5 * search.spacing, search.symmetry)
    if not len(points):
        points = search.grid
    if len(points) > MAX_START:
        points = np.random.default_rng(0).choice(points, MAX_START, replace=False)
    return points, np.full(len(points), 1 / len(points))


def _tidied(mixture: Mixture, peaks: FloatArray, rule: StoppingRule) -> Mixture:
    """The plainest form of a prior that still seems to meet the rule."""
    search = mixture.objective.search
    for simplify in (Mixture.merged, Mixture.without_reserve):
        if (plain := simplify(mixture)) is not mixture:
            risks = search.values(plain.gradient, np.concatenate([peaks, search.grid]))
            if rule.is_met(plain.value, risks.max(), margin=0.75):
                mixture = plain
    return mixture


def _bounds(mixture: Mixture, upper: float, converged: bool) -> Bounds:
    lower = mixture.value if mixture.objective.baseline else max(mixture.value, 0.0)
    return Bounds(
        lower=lower,
        upper=max(lower, float(upper)),
        upper_from="exhaustive" if mixture.objective.search.family.is_finite else "search",
        converged=converged,
    )


def _solution(mixture: Mixture, upper: float, rule: StoppingRule) -> Solution:
    """The whole prior: every image of each support point, and each state once."""
    search, (points, weights) = mixture.objective.search, mixture.support()
    images = search.symmetry.orbits(to_coordinates(search.family.states(points)))
    images, weights = images.reshape(-1, images.shape[-1]), weights.repeat(images.shape[1])
    names = np.rint(images * 1e10).astype(np.int64) @ search.digits
    _, first, position = np.unique(names, return_index=True, return_inverse=True)
    weights = np.asarray(np.bincount(position, weights), dtype=float)
    parameters = search.family.parameters(points)
    order = np.argsort(-weights) if parameters is None else np.lexsort(parameters[first].T[::-1])
    bounds = _bounds(mixture, upper, rule.is_met(mixture.value, upper))
    prior = Prior(to_matrices(images[first[order]]), weights[order])
    return Solution(prior, None if parameters is None else parameters[first[order]], bounds)


def newton_weights(curvature: FloatArray, slopes: FloatArray, weights: FloatArray) -> FloatArray:
    """The weights that maximise the quadratic model with these derivatives at `weights`."""
    # The objective is linear along the weights themselves, so a penalty can hold their sum.
    penalty = 10 * (weights @ np.diag(curvature).clip(max=1) + np.abs(slopes).max()) + 1e-12
    scale = (np.diag(curvature) + penalty) ** -0.5
    matrix = (curvature + penalty) * scale * scale[:, None]
    matrix[np.diag_indices_from(matrix)] += 1e-12
    method = _active_set if len(scale) <= MAX_ACTIVE_SET else _interior_point
    new = scale * method(matrix, slopes * scale, weights / scale)
    return np.asarray(new / new.sum())


def _active_set(matrix: FloatArray, slopes: FloatArray, origin: FloatArray) -> FloatArray:
    """The x >= 0 that minimises (x - origin) matrix (x - origin)/2 - slopes x."""
    from scipy.linalg import cholesky, solve_triangular
    from scipy.optimize import nnls

    root = cholesky(matrix)
    target = root @ origin + solve_triangular(root, slopes, trans="T")
    return np.asarray(nnls(root, target, maxiter=50 * len(origin))[0])


def _interior_point(matrix: FloatArray, slopes: FloatArray, origin: FloatArray) -> FloatArray:
    """The same minimum, by Mehrotra's predictor-corrector method."""
    from scipy.linalg import cho_factor, cho_solve

    def reach(*pairs: tuple[FloatArray, FloatArray]) -> float:
        return 1 / max(1, *(float((-change / value).max()) / 0.995 for value, change in pairs))

    x = origin + origin.mean()
    dual = np.full(len(x), np.abs(matrix @ (x - origin) - slopes).max())
    for _ in range(MAX_INTERIOR_STEPS):
        tick()
        gradient, gap = matrix @ (x - origin) - slopes, x @ dual
        if gap < 1e-16:
            break
        factor = cho_factor((matrix + np.diag(dual / x)).T, overwrite_a=True, check_finite=False)
        target = np.zeros(len(x))
        for _ in ("predictor", "corrector"):
            step = cho_solve(factor, target / x - gradient, check_finite=False)
            dual_step = (target - dual * step) / x - dual
            length = reach((x, step), (dual, dual_step))
            shrink = (x + length * step) @ (dual + length * dual_step) / gap
            target = shrink**3 * gap / len(x) - step * dual_step
        x, dual = x + length * step, dual + length * dual_step
    return np.where(x > dual, x, 0)
