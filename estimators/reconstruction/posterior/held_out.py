"""The default's second stage: give back what held-out counts show the posterior to have missed.

A prior that favours no basis charges each further eigenvector for its 2(d - 2) parameters. Real
noise has a few directions that the data fix tightly, and that charge can outweigh a signal of many
standard errors. The hedged fit has no such charge, and so it names the directions. Counts that
took no part in naming them say how much weight each one has.
"""

import numpy as np
from scipy.special import erfcx

from qdecide.estimators.arrays import ComplexArray, FloatArray, dagger, trace
from qdecide.estimators.reconstruction.intervals.crossfit import CrossFit
from qdecide.estimators.reconstruction.intervals.region import unmeasured_part
from qdecide.estimators.states import from_spectrum, projectors

# The share of a direction's weight that is read from the fit itself, as the folds' eigenvectors
# point a little apart.
IN_SAMPLE = 0.3
# No direction is raised above this multiple of its eigenvalue in the fit.
MOST_RAISED = 1.3
# All directions but the leading one may together weigh this many standard errors too much.
SLACK = 0.3
# The fit always makes up this much of the state, divided by the dimension.
LEAST_SHARE = 0.8
# It makes up all of the state once the posterior has missed this share of the noise.
WHOLE_MISS = 1 / 3


def corrected_draws(draws: ComplexArray, crossfit: CrossFit) -> ComplexArray:
    """Carry the posterior's draws to the corrected mean, by one map ρ -> T ρ T† for them all."""
    mean = draws.mean(axis=0)
    transport = _power(corrected_mean(mean, crossfit), 0.5) @ _power(mean, -0.5)
    moved = transport @ draws @ dagger(transport)
    return np.asarray((moved + dagger(moved)) / (2 * trace(moved)[:, None, None]))


def corrected_mean(mean: ComplexArray, crossfit: CrossFit) -> ComplexArray:
    """Mix a posterior mean with the hedged fit, and raise the directions that still fall short."""
    # Local noise makes a few directions for each qubit, and each costs a solve.
    count = min(len(mean), 2 * len(mean).bit_length() + 2)
    values, vectors = (each[..., : -count - 1 : -1] for each in np.linalg.eigh(crossfit.state))
    own = np.linalg.eigh(crossfit.pilots)[1][..., : -count - 1 : -1]
    held_out = _weights(crossfit.unbiased, own).mean(axis=0)
    measured = [each - unmeasured_part(crossfit, each) for each in projectors(vectors.T)]
    errors = np.sqrt([crossfit.fishers[0].variance(each) for each in measured]) + 1e-300
    seen = (1 - IN_SAMPLE) * held_out + IN_SAMPLE * values
    wanted = np.minimum(_positive_mean(seen, errors), MOST_RAISED * values)[1:]
    least_leading = 1 - _positive_mean(1 - held_out[0], errors[0]) - SLACK * errors[0]

    def shortfalls(state: ComplexArray) -> tuple[FloatArray, float]:
        weights = _weights(state, vectors)
        missing, room = (wanted - weights[1:]).clip(0), max(weights[0] - least_leading, 0)
        return missing * min(1, room / (missing.sum() + 1e-300)), weights[0]

    missing, leading = shortfalls(mean)
    missed = missing.sum() / (missing.sum() + 1 - leading)
    share = min(LEAST_SHARE / len(mean) + (missed / WHOLE_MISS) ** 2, 1)
    if values[0] < min(leading, least_leading):
        share = min(share, max(leading - least_leading, 0) / (leading - values[0]))
    mixed = (1 - share) * mean + share * crossfit.state
    missing, _ = shortfalls(mixed)
    return np.asarray((1 - missing.sum()) * mixed + from_spectrum(missing, vectors[:, 1:]))


def _weights(states: ComplexArray, vectors: ComplexArray) -> FloatArray:
    """<v|ρ|v> for each column v."""
    return np.asarray((vectors.conj() * (states @ vectors)).real.sum(axis=-2))


def _positive_mean(values: FloatArray, errors: FloatArray) -> FloatArray:
    """The posterior mean of a weight that cannot be negative, under a flat prior."""
    return np.asarray(values + errors * (2 / np.pi) ** 0.5 / erfcx(-values / errors / 2**0.5))


def _power(state: ComplexArray, exponent: float) -> ComplexArray:
    values, vectors = np.linalg.eigh(state)
    return from_spectrum(values.clip(1e-16) ** exponent, vectors)
