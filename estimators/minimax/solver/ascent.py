"""The solver's loop: find where the risk peaks, offer those points, and weigh the support anew.

The objective is concave in the prior and its gradient is the risk function. So each prior gives
a lower bound, its own value, and an upper bound, the highest peak of its risk.
"""

import math
import warnings
from dataclasses import dataclass
from itertools import count

import numpy as np

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.bayes.prior import Prior
from qdecide.estimators.coordinates import to_coordinates, to_matrices
from qdecide.estimators.minimax.clock import Clock, OutOfTime, tick
from qdecide.estimators.minimax.models.family import Family
from qdecide.estimators.minimax.models.model import Model, StateFunction
from qdecide.estimators.minimax.solver.bounds import Bounds, StoppedShortWarning, StoppingRule
from qdecide.estimators.minimax.solver.mixture import Mixture, Objective
from qdecide.estimators.minimax.solver.search import PeakSearch

# The solver gives up after this many rounds in which the gap has not shrunk by a tenth.
PATIENCE = 30
MAX_START, LEAST_CANDIDATES = 1500, 100
# The time left is forecast from what a whole run usually takes, and later from its usual rate.
GRID_PASSES, ROUNDS_PER_DIGIT = 150, 3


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
            offered = offered[: max(2 * len(mixture.points), LEAST_CANDIDATES)]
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
