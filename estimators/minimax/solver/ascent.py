"""The solver's loop: find where the risk peaks, offer those points, and weigh the support anew.

The objective is concave in the prior and its gradient is the risk function. So each prior gives
a lower bound, its own value, and an upper bound, the highest peak of its risk.
"""

import time
import warnings
from dataclasses import dataclass
from itertools import count

import numpy as np

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.bayes.prior import Prior
from qdecide.estimators.coordinates import to_coordinates, to_matrices
from qdecide.estimators.minimax.models.family import Family
from qdecide.estimators.minimax.models.model import Model, StateFunction
from qdecide.estimators.minimax.solver.bounds import Bounds, Goal, StoppedShortWarning
from qdecide.estimators.minimax.solver.mixture import Mixture, Objective
from qdecide.estimators.minimax.solver.search import Landscape

# The solver gives up after this many rounds in which the gap has not shrunk by a tenth.
PATIENCE = 30
MAX_START, LEAST_CANDIDATES = 1500, 100


@dataclass(frozen=True)
class Solution:
    """A prior with its bounds, and the family's own parameters of its states if it has any."""

    prior: Prior
    parameters: FloatArray | None
    bounds: Bounds


def solve(
    family: Family, model: Model, goal: Goal, handicap: StateFunction | None = None
) -> Solution:
    """Maximise the conditional Holevo information, less the mean `handicap`, over the family."""
    began, landscape = time.monotonic(), Landscape(family, model)
    share = goal.width / 1000 if handicap else goal.gap / 100
    mixture = Objective(model, landscape, handicap, share).mixture(*_start(landscape))
    watched, best, best_width, best_round = mixture.points[:0], mixture, np.inf, 0

    for round_number in count():
        starts = np.concatenate([mixture.points, watched])
        peaks = landscape.scout(mixture.gradient, starts, mixture.value)
        # A full search costs several rounds, so it waits until it is likely to be the last.
        if goal.is_met(mixture.value, peaks.risks[0], margin=0.7):
            final = _tidied(mixture, peaks.points, goal)
            peaks = landscape.survey(final.gradient, peaks.points, final.value)
            if goal.is_met(final.value, peaks.risks[0]):
                return _solution(final, peaks.risks[0], goal)
        if goal.progress:
            goal.progress(_bounds(mixture, peaks.risks[0], converged=False))
        if (width := peaks.risks[0] - mixture.value) < 0.9 * best_width:
            best, best_width, best_round = mixture, width, round_number
        late = goal.time_limit is not None and time.monotonic() - began >= goal.time_limit
        if late or round_number - best_round > PATIENCE:
            break
        offered = peaks.points[peaks.risks > mixture.value]
        offered = offered[: max(2 * len(mixture.points), LEAST_CANDIDATES)]
        mixture, watched = mixture.improved(offered), offered[:8]

    upper = landscape.survey(best.gradient, best.points, best.value).risks[0]
    solution = _solution(best, upper, goal)
    if not solution.bounds.converged:
        warnings.warn(
            f"the solver {'ran out of time' if late else 'stalled'} with bounds "
            f"{upper - best.value:.2g} apart, a relative gap of {solution.bounds.gap:.2g}",
            StoppedShortWarning,
            stacklevel=3,
        )
    return solution


def _start(landscape: Landscape) -> tuple[FloatArray, FloatArray]:
    """Even weights on a coarse grid."""
    points = landscape.family.grid(2.5 * landscape.spacing, landscape.symmetry)
    if not len(points):
        points = landscape.grid
    if len(points) > MAX_START:
        points = np.random.default_rng(0).choice(points, MAX_START, replace=False)
    return points, np.full(len(points), 1 / len(points))


def _tidied(mixture: Mixture, peaks: FloatArray, goal: Goal) -> Mixture:
    """The plainest form of a prior that still seems to meet the goal."""
    landscape = mixture.objective.landscape
    for simplify in (Mixture.merged, Mixture.without_reserve):
        if (plain := simplify(mixture)) is not mixture:
            risks = landscape.values(plain.gradient, np.concatenate([peaks, landscape.grid]))
            if goal.is_met(plain.value, risks.max(), margin=0.75):
                mixture = plain
    return mixture


def _bounds(mixture: Mixture, upper: float, converged: bool) -> Bounds:
    lower = mixture.value if mixture.objective.handicap else max(mixture.value, 0.0)
    return Bounds(
        lower=lower,
        upper=max(lower, float(upper)),
        upper_from="exhaustive" if mixture.objective.landscape.family.is_finite else "search",
        converged=converged,
    )


def _solution(mixture: Mixture, upper: float, goal: Goal) -> Solution:
    """The whole prior: every image of each support point, and each state once."""
    landscape, (points, weights) = mixture.objective.landscape, mixture.support()
    images = landscape.symmetry.orbits(to_coordinates(landscape.family.states(points)))
    images, weights = images.reshape(-1, images.shape[-1]), weights.repeat(images.shape[1])
    names = np.rint(images * 1e10).astype(np.int64) @ landscape.digits
    _, first, position = np.unique(names, return_index=True, return_inverse=True)
    weights = np.asarray(np.bincount(position, weights), dtype=float)
    parameters = landscape.family.parameters(points)
    order = np.argsort(-weights) if parameters is None else np.lexsort(parameters[first].T[::-1])
    bounds = _bounds(mixture, upper, goal.is_met(mixture.value, upper))
    if goal.progress:
        goal.progress(bounds)
    prior = Prior(to_matrices(images[first[order]]), weights[order])
    return Solution(prior, None if parameters is None else parameters[first[order]], bounds)
