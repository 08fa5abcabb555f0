"""Intervals for a user's own function, of which nothing is known but its values."""

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, dagger
from qdecide.estimators.progress import report_progress
from qdecide.estimators.reconstruction.intervals.crossfit import FOLDS, CrossFit
from qdecide.estimators.reconstruction.intervals.margins import Estimate, normal_quantile
from qdecide.estimators.reconstruction.intervals.nonlinear import unsure_share
from qdecide.estimators.reconstruction.intervals.source import StackFunction
from qdecide.estimators.reconstruction.point_fits import nearest_state
from qdecide.estimators.reconstruction.subsystems import Subsystem
from qdecide.estimators.reconstruction.witnesses import largest_eigenvalue
from qdecide.estimators.states import purity

# Users' functions need not be defined on the boundary, so states keep this share of the fit.
_INSIDE = 1e-9


def function_ends(
    crossfit: CrossFit, part: Subsystem, function: StackFunction, noise: ComplexArray, level: float
) -> FloatArray:
    """The estimate, both ends and the standard error of a function of `part`."""
    estimate, flat = _linearised(crossfit, part, function, noise)
    fit = part.reduce(crossfit.state)
    # The function's range is unknown, but the mean can keep to values that states do give.
    tried = function(_varied_states(fit, part.reduce(crossfit.unbiased)))
    least, most = tried.min(axis=0), tried.max(axis=0)
    # A function that is flat at its least value, as the negativity is, goes no lower.
    floor = np.where((tried[:2] == least).all(axis=0), least, -np.inf)
    (mean, low, high), std = estimate.ends(level, floor), estimate.std
    if np.any(is_blind := (flat > 0) & (least < most)):
        # A flat tangent says nothing of a jump or a kink nearby, so a bootstrap looks for one.
        drawn = nearest_state(fit + part.reduce(noise).reshape(-1, *fit.shape))
        values = function(drawn + _INSIDE * (fit - drawn))
        below, above = np.quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=0)
        # A difference across a jump is huge, so the ends keep to the values that were seen.
        low = np.where(is_blind, np.clip(low, np.minimum(least, below), below), low)
        high = np.where(is_blind, np.clip(high, above, np.maximum(most, above)), high)
        std = np.where(is_blind, (high - low) / (2 * normal_quantile(level)), std)
    return np.array([mean.clip(least, most).clip(low, high), low, high, std])


def _varied_states(fit: ComplexArray, unbiased: ComplexArray) -> ComplexArray:
    """Two states near the maximally mixed one, then those at the edges of what was seen."""
    mixed, folds = np.eye(len(fit)) / len(fit), nearest_state(unbiased)
    pure = largest_eigenvalue(np.array([fit, *folds]))
    states = np.array([mixed, 0.999 * mixed + 0.001 * fit, fit, *folds, *pure])
    return np.asarray(states + _INSIDE * (fit - states))


def _linearised(
    crossfit: CrossFit,
    part: Subsystem,
    function: StackFunction,
    noise: ComplexArray,
) -> tuple[Estimate, FloatArray]:
    """Estimate any function as `convex_estimate` does, with finite differences for the tangents.

    A function may have thousands of values, so their errors come from the slopes along `noise`,
    which holds draws of the error of the whole matrix, the same number for each fold. The second
    result counts the pilots at which the function is flat.
    """
    state, pilots = part.reduce(crossfit.state), part.reduce(crossfit.pilots)
    likely = 0.99 * part.reduce(crossfit.most_likely) + 0.01 * state
    values = function(np.array([state, likely, *pilots]))
    noise = part.reduce(noise)
    ahead = np.stack([part.reduce(crossfit.unbiased), np.broadcast_to(state, pilots.shape)], axis=1)
    along = np.concatenate([ahead - pilots[:, None], noise], axis=1)
    slopes = np.array([_slopes(function, *each) for each in zip(pilots, along, strict=True)])
    errors = slopes[:, 2:].reshape(-1, *values.shape[1:])

    shifts = [part.reduce(shift) for shift in crossfit.shifts()]
    along = np.array([likely - state, *shifts, *noise.reshape(-1, *state.shape)])
    to_likely, moved, central = np.split(_slopes(function, state, along), [1, 1 + len(shifts)])
    gap = FOLDS * (values[0] - values[2:] - slopes[:, 1]).mean(axis=0)
    gap += values[1] - values[0] - to_likely[0]

    # The factor is about that by which Student's t widens an interval from so few draws.
    variance = (errors**2).mean(axis=0) * (1 + 2.5 / len(errors)) + (moved**2).sum(axis=0)
    step = (errors**2 / np.maximum(variance, 1e-300) * errors).mean(axis=0)
    # So few draws show only a strong skew.
    step *= step**2 > 40 / len(errors) * variance
    lower = Estimate((values[2:] + slopes[:, 0]).mean(axis=0), variance, step, step)
    scatter, size = ((errors - central) ** 2).mean(axis=0), (central**2).mean(axis=0)
    return lower.debiased(gap, unsure_share(scatter, size)), (slopes == 0).all(axis=1).sum(axis=0)


def shot_noise(crossfit: CrossFit) -> ComplexArray:
    """Draws of the unbiased estimate's error, of shape (folds, draws, d, d)."""
    fisher, rng = crossfit.fisher(crossfit.state), crossfit.generator(1)
    means = fisher.shots * fisher.probabilities
    count = int(np.clip(2**21 // len(crossfit.state) ** 2, 20, 400)) // FOLDS
    draws = []
    for fold in range(FOLDS):
        report_progress("Drawing the shot noise", fold, FOLDS)
        counts = rng.gamma(means, size=(count, len(means)))
        draws.append(fisher.solve(fisher.score(counts - means), tolerance=3e-3))
    report_progress("Drawing the shot noise", FOLDS, FOLDS)
    return np.array(draws)


def _slopes(function: StackFunction, state: ComplexArray, along: ComplexArray) -> FloatArray:
    """Central differences, by steps that stay well among the states."""
    values, vectors = np.linalg.eigh(state)
    whitening = vectors / np.sqrt(values.clip(1e-15))
    reach = np.sqrt(purity(dagger(whitening) @ along @ whitening))
    steps = 1 / np.maximum(10 * reach, 10)
    moves = steps[:, None, None] * along
    rise = function(state + moves) - function(state - moves)
    return np.asarray((rise.T / (2 * steps)).T)
