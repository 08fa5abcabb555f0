"""The default's second stage: give back what held-out counts show the posterior to have missed.

A prior that favours no basis charges each further eigenvector for its 2(d - 2) parameters. Real
noise has a few directions that the data fix tightly, and that charge can outweigh a signal of many
standard errors. The hedged fit has no such charge, and so it names the directions. Counts that
took no part in naming them say how much weight each one has.

The constants were tuned by simulation. benchmarks/tomography_study.py measures the loss they give.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import erfcx

from qdecide.estimators.arrays import ComplexArray, FloatArray, dagger, trace
from qdecide.estimators.reconstruction.crossfit import CrossFit, unmeasured_part
from qdecide.estimators.reconstruction.point_fits import maximum_likelihood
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
# The even fit makes up the rest once the directions that fall short lack this share of their due.
WHOLE_CROWDING = 0.4
# Its hedge, and the standard errors by which its eigenvalues may pass those of the usual fit.
EVEN_HEDGE, MOST_EVENED = 4.0, 0.7
# That hedge is eight times the usual one. An eigenvalue that grows more than this follows it.
UNSEEN_GROWTH = 6.0


def corrected_draws(draws: ComplexArray, crossfit: CrossFit) -> ComplexArray:
    """Carry the posterior's draws to the corrected mean, by one map ρ -> T ρ T† for them all."""
    root = _power(corrected_mean(draws.mean(axis=0), crossfit), 0.5)
    # Giving each draw the trace 1 again moves their mean a little, so the map is refined.
    for _ in range(4):
        transport = root @ _power(draws.mean(axis=0), -0.5)
        moved = transport @ draws @ dagger(transport)
        draws = (moved + dagger(moved)) / (2 * trace(moved)[:, None, None])
    return draws


def corrected_mean(mean: ComplexArray, crossfit: CrossFit) -> ComplexArray:
    """Mix a posterior mean with hedged fits, and raise the directions that still fall short."""
    noise = _Noise.of(crossfit)
    weights = _weights(mean, noise.vectors)
    # Noise that the posterior has missed calls for the hedged fit.
    missing = noise.shortfalls(mean).sum()
    missed = missing / (missing + 1 - weights[0])
    share = min(LEAST_SHARE / len(mean) + (missed / WHOLE_MISS) ** 2, 1)
    # Noise that it has crowded into too few directions calls for a fit that spreads it.
    even = _even_fit(crossfit, noise)
    lacking = (np.minimum(noise.means, _weights(even, noise.vectors)) - weights)[1:].clip(0)
    crowded = lacking @ (lacking / (lacking + weights[1:])) / (lacking.sum() + 1e-300)
    even_share = (1 - share) * min(crowded / WHOLE_CROWDING, 1) ** 3
    step = share * (crossfit.state - mean) + even_share * (even - mean)
    # The fits overrate the noise of a pure state, so they enter only as far as the counts allow.
    cost, room = -_weights(step, noise.vectors)[0], max(weights[0] - noise.least_leading, 0)
    mixed = mean + step * (room / cost if cost > room else 1)
    raised = noise.shortfalls(mixed)
    return np.asarray((1 - raised.sum()) * mixed + from_spectrum(raised, noise.vectors[:, 1:]))


@dataclass(frozen=True)
class _Noise:
    """The hedged fit's leading eigenvalues and eigenvectors, and what held-out counts say of them.

    `means` and `errors` describe the true weight in each direction. `least_leading` is the least
    that the first may be given.
    """

    values: FloatArray
    vectors: ComplexArray
    means: FloatArray
    errors: FloatArray
    least_leading: float

    @classmethod
    def of(cls, crossfit: CrossFit) -> Self:
        # Local noise makes a few directions for each qubit, and each costs a solve.
        leading = slice(None, -2 * len(crossfit.state).bit_length() - 3, -1)
        values, vectors = (each[..., leading] for each in np.linalg.eigh(crossfit.state))
        own = np.linalg.eigh(crossfit.pilots)[1][..., leading]
        held_out = _weights(crossfit.unbiased, own).mean(axis=0)
        measured = (each - unmeasured_part(crossfit, each) for each in projectors(vectors.T))
        errors = (
            np.array([crossfit.fishers[0].variance(each) for each in measured]).clip(1e-30) ** 0.5
        )
        means = _positive_mean((1 - IN_SAMPLE) * held_out + IN_SAMPLE * values, errors)
        most_noise = _positive_mean(1 - held_out[0], errors[0]) + SLACK * errors[0]
        return cls(values, vectors, means, errors, 1 - float(most_noise))

    def shortfalls(self, state: ComplexArray) -> FloatArray:
        """What a state lacks in each direction but the first, as far as the first can spare it."""
        weights = _weights(state, self.vectors)
        lacking = (np.minimum(self.means, MOST_RAISED * self.values) - weights)[1:].clip(0)
        room = max(weights[0] - self.least_leading, 0)
        return np.asarray(lacking * min(1, room / (lacking.sum() + 1e-300)))


def _even_fit(crossfit: CrossFit, noise: _Noise) -> ComplexArray:
    """A strongly hedged fit, with no more noise in all than the usual one has.

    The counts can fix the total of a few small eigenvalues far better than its division. A maximum
    then divides it too unevenly, where the mean over all that fits would not.
    """
    likelihood, dim = crossfit.likelihood, len(crossfit.state)
    fit = maximum_likelihood(
        likelihood, hedge=EVEN_HEDGE, tolerance=dim / 100, start=crossfit.state
    )
    values, vectors = (each[..., ::-1] for each in np.linalg.eigh(fit))
    limits = np.pad(noise.values + MOST_EVENED * noise.errors, (0, dim - len(noise.values)), "edge")
    # An eigenvalue that grows almost as the hedge does is that of outcomes that were never seen.
    usual = np.linalg.eigvalsh(crossfit.state)[::-1]
    rest = np.where(values > UNSEEN_GROWTH * usual, usual, np.minimum(values, limits))[1:]
    rest *= min(1, (1 - noise.values[0]) / rest.sum())
    return from_spectrum(np.array([1 - rest.sum(), *rest]), vectors)


def _weights(states: ComplexArray, vectors: ComplexArray) -> FloatArray:
    """<v|ρ|v> for each column v."""
    return np.asarray((vectors.conj() * (states @ vectors)).real.sum(axis=-2))


def _positive_mean(values: FloatArray, errors: FloatArray) -> FloatArray:
    """The posterior mean of a weight that cannot be negative, under a flat prior."""
    return np.asarray(values + errors * (2 / np.pi) ** 0.5 / erfcx(-values / errors / 2**0.5))


def _power(state: ComplexArray, exponent: float) -> ComplexArray:
    values, vectors = np.linalg.eigh(state)
    return from_spectrum(values.clip(1e-16) ** exponent, vectors)
