"""Estimates of nonlinear functions of the state, without the bias of putting a fit into them."""

from dataclasses import replace

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, dagger
from qdecide.estimators.progress import report_progress
from qdecide.estimators.reconstruction.fisher import inner, traceless
from qdecide.estimators.reconstruction.intervals.crossfit import FOLDS, CrossFit
from qdecide.estimators.reconstruction.intervals.margins import Estimate
from qdecide.estimators.reconstruction.intervals.source import StackFunction
from qdecide.estimators.reconstruction.point_fits import nearest_state
from qdecide.estimators.reconstruction.subsystems import Subsystem
from qdecide.estimators.reconstruction.witnesses import Witness
from qdecide.estimators.states import purity


def convex_estimate(crossfit: CrossFit, part: Subsystem, witness: Witness) -> Estimate:
    """Estimate a convex function of `part` by the witnesses at the pilots.

    Each witness meets counts that it has not seen, so their estimate can only fall short, by the
    gap between the function and the tangent at a pilot. That gap grows with the square of the
    pilot's error, and the jackknife measures it. The gap that the hedge leaves is added.
    """
    states = part.reduce(np.array([crossfit.state, crossfit.most_likely, *crossfit.pilots]))
    tangents = witness(states)
    central, folds = tangents[0], tangents[2:]
    lower = crossfit.estimate(part.embed(folds))
    gap = FOLDS * inner(central - folds, states[0]).mean() + inner(tangents[1] - central, states[1])
    spread = doubt(purity(traceless(folds - central)).mean(), purity(traceless(central)))

    # Two standard errors up, along the direction in which the data say least about the function.
    direction = part.reduce(crossfit.fishers[0].solve(part.embed(central)))
    scale = 2 * np.sqrt(lower.variance) / max(inner(direction, central), 1e-300)
    far = nearest_state(states[0] + scale * direction)
    return replace(lower.debiased(gap, spread), bend=float(inner(witness(far) - central, far)) / 4)


def doubt(scatter: FloatArray, size: FloatArray) -> FloatArray:
    """The share of a jackknife's correction that may not be due, from 0 to 1.

    The correction is exact where the function is smooth on the scale of the noise. At a kink, such
    as a product state's negativity, none of it is due, and the tangents scatter widely.

    Args:
        scatter: The mean square distance of the pilots' tangents from that of the whole fit.
        size: The square size of that tangent.
    """
    return np.minimum(2 * FOLDS * scatter / np.maximum(size, 1e-300), 1)


def purity_estimate(crossfit: CrossFit, part: Subsystem) -> Estimate:
    """An unbiased estimate of the purity of `part`.

    Plain least squares makes the folds' estimates independent, so products of different ones are
    unbiased. A term with the mean zero then trades its weights for the best ones.
    """
    plain = crossfit.fisher(crossfit.state, uniform=True)
    residuals = crossfit.residuals(plain.probabilities)
    pooled = residuals.mean(axis=0)
    mean = part.reduce(crossfit.state + plain.solve(plain.score(pooled)))
    noise = part.reduce(plain.solve(plain.score((residuals - pooled) / np.sqrt(crossfit.bessel))))
    value = purity(mean) - purity(noise).mean() / (FOLDS - 1)

    slopes = part.embed(2 * part.reduce(crossfit.pilots))
    traded = zip(crossfit.fishers, plain.weights(plain.solve(slopes)), strict=True)
    control = crossfit.weights(slopes) - [fisher.centred(weights) for fisher, weights in traded]
    others = plain.weights(plain.solve(part.embed(2 * (mean - noise / (FOLDS - 1)))))
    return crossfit.with_errors(float(value) + crossfit.weigh(control), control + others, slopes)


def function_estimate(
    crossfit: CrossFit,
    part: Subsystem,
    function: StackFunction,
    noise: ComplexArray,
) -> Estimate:
    """Estimate any function as `convex_estimate` does, with finite differences for the tangents.

    A function may have thousands of values, so their errors come from the slopes along `noise`,
    which holds draws of the error of the whole matrix, the same number for each fold.
    """
    state, pilots = part.reduce(crossfit.state), part.reduce(crossfit.pilots)
    # Users' functions need not be defined on the boundary.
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
    variance = (errors**2).mean(axis=0) * (1 + 2.5 / len(errors)) + (moved**2).sum(axis=0) + 1e-300
    step = (errors**3).mean(axis=0) / variance
    # So few draws show only a strong skew.
    step *= step**2 > 40 / len(errors) * variance
    lower = Estimate((values[2:] + slopes[:, 0]).mean(axis=0), variance, step, step)
    scatter, size = ((errors - central) ** 2).mean(axis=0), (central**2).mean(axis=0)
    return lower.debiased(gap, doubt(scatter, size))


def shot_noise(crossfit: CrossFit) -> ComplexArray:
    """Fixed draws of the unbiased estimate's error, of shape (folds, draws, d, d)."""
    fisher, rng = crossfit.fisher(crossfit.state), np.random.default_rng(0)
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
