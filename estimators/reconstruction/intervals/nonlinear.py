"""Estimates of nonlinear functions of the state, without the bias of putting a fit into them."""

from dataclasses import replace

import numpy as np

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.reconstruction.fisher import inner, traceless
from qdecide.estimators.reconstruction.intervals.crossfit import FOLDS, CrossFit
from qdecide.estimators.reconstruction.intervals.margins import Estimate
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
    spread = unsure_share(purity(traceless(folds - central)).mean(), purity(traceless(central)))

    # Two standard errors up, along the direction in which the data say least about the function.
    direction = part.reduce(crossfit.fishers[0].solve(part.embed(central)))
    scale = 2 * np.sqrt(lower.variance) / max(inner(direction, central), 1e-300)
    far = nearest_state(states[0] + scale * direction)
    return replace(lower.debiased(gap, spread), bend=float(inner(witness(far) - central, far)) / 4)


def unsure_share(scatter: FloatArray, size: FloatArray) -> FloatArray:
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
