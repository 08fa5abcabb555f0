"""The default's second stage: give back what held-out counts show the posterior to have missed.

A prior that favours no basis charges each further eigenvector for its 2(d - 2) parameters. Real
noise has a few directions that the data fix tightly, and that charge can outweigh a signal of many
standard errors. The hedged fit has no such charge, and so it names the directions. Counts that
took no part in naming them say how much weight each one has.

The constants were tuned by simulation. benchmarks/tomography_study.py measures the loss they give.
"""

import numpy as np
from scipy.special import erfcx

from qdecide.estimators.arrays import ComplexArray, FloatArray, dagger, trace
from qdecide.estimators.reconstruction.crossfit import CrossFit, unmeasured_part
from qdecide.estimators.reconstruction.point_fits import maximum_likelihood, nearest_state
from qdecide.estimators.states import from_spectrum, projectors

# The hedged fit always makes up this much of the state, divided by the dimension.
LEAST_SHARE = 0.8
# It makes up all of the state once the posterior has missed this share of the noise.
WHOLE_MISS = 1 / 3
# The even fit makes up the rest once the directions that fall short lack this share of their due.
WHOLE_CROWDING = 0.4
# Its hedge is eight times the usual one. An eigenvalue that grows sixfold with it is the hedge's.
EVEN_HEDGE, UNSEEN_GROWTH = 4.0, 6.0
# The fits keep this much of their shares, even if the counts leave no room for more noise.
LEAST_STEP = 0.3
# The standard errors of weight in the lower half of the spectrum at which a state begins to count
# as one of full rank, and at which it does so wholly. The flat fit then has this share.
FULL_RANK_ERRORS, FLAT_SHARE = (1.0, 4.0), 0.6
# The ratios of the most to the fewest shots at which settings begin to be uneven, and are wholly.
UNEVEN_SHOTS = (10, 100)
UNMIXED_R_HAT = (1.1, 1.5)


def corrected_draws(
    draws: ComplexArray, crossfit: CrossFit, r_hat: float, rng: np.random.Generator
) -> ComplexArray:
    """Move the posterior's draws to the corrected mean, and spread the weight that they gain."""
    held_out, likelihood, posterior = _HeldOut(crossfit), crossfit.likelihood, draws.mean(axis=0)
    mean = held_out.corrected(posterior)
    # Directions that the counts hardly see cannot be checked, so the hedged fit gets half, and
    # all if the chains could not cross them.
    ratio = np.inf if likelihood.undetermined else likelihood.shots.max() / likelihood.shots.min()
    share = np.interp(ratio, UNEVEN_SHOTS, (0, 1)) * np.interp(r_hat, UNMIXED_R_HAT, (0.5, 1))
    mean = mean + share * (crossfit.state - mean)

    after, before = _weights(np.array([mean, posterior]), held_out.vectors)
    spread = np.minimum(held_out.errors, after / 2) * np.sqrt((1 - before / after).clip(0))
    moves = rng.normal(0, spread, (len(draws), len(spread)))
    moves[:, 0] = -moves[:, 1:].sum(axis=1)
    draws = nearest_state(draws + mean - posterior + from_spectrum(moves, held_out.vectors))
    draws += 1e-3 * (mean - draws)
    # Keeping them positive moves their mean, and a map ρ -> T ρ T† for them all takes it back.
    for _ in range(3):
        transport = _power(mean, 0.5) @ _power(draws.mean(axis=0), -0.5)
        draws = transport @ draws @ dagger(transport)
        draws /= trace(draws)[:, None, None]
    return draws


class _HeldOut:
    """The hedged fit's leading eigenvalues and eigenvectors, and what held-out counts say of them.

    Attributes:
        means: The true weight in each of those directions.
        errors: Its standard error.
        least_leading: The least weight that the first may be given.
        fullness: How sure it is that the state has weight in all directions, from 0 to 1.
    """

    def __init__(self, crossfit: CrossFit) -> None:
        self.crossfit, dim = crossfit, len(crossfit.state)
        self.values, vectors = _spectrum(crossfit.state)
        # Local noise makes a few directions for each qubit, and each costs a solve.
        count = min(2 * dim.bit_length() + 2, dim)
        self.vectors, tail = vectors[:, :count], vectors[:, dim // 2 :]
        asked = [*projectors(self.vectors.T), tail @ dagger(tail)]
        measured = np.array([each - unmeasured_part(crossfit, each) for each in asked])
        errors = crossfit.fishers[0].variance(measured).clip(1e-30) ** 0.5
        weights = _weights(crossfit.unbiased, _spectrum(crossfit.pilots)[1]).mean(axis=0)
        self.means, self.errors = _positive_mean(weights[:count], errors[:count]), errors[:count]
        self.least_leading = float(1 - _positive_mean(1 - weights[0], errors[0]))
        evidence = weights[dim // 2 :].sum() / errors[-1] if dim > 4 else 0
        self.fullness = float(np.interp(evidence, FULL_RANK_ERRORS, (0, 1)))

    def corrected(self, mean: ComplexArray) -> ComplexArray:
        """Mix a posterior mean with the fits that suit what the counts show.

        At full rank, the posterior and the usual fit both take the noise in the smallest
        eigenvalues too seriously. A hedge of d does not, much like the Hilbert-Schmidt prior.
        """
        state = self._with_missed_noise(mean) if self.fullness < 1 else mean
        if not self.fullness:
            return state
        flat = _with_leading(self._fit(len(mean)), self.least_leading)
        return np.asarray(state + self.fullness * (mean + FLAT_SHARE * (flat - mean) - state))

    def _with_missed_noise(self, mean: ComplexArray) -> ComplexArray:
        """Mix in hedged fits, and raise the directions that still fall short."""
        weights = _weights(mean, self.vectors)
        # Noise that the posterior has missed calls for the hedged fit.
        missing = self._shortfalls(mean).sum()
        missed = missing / (missing + 1 - weights[0])
        share = min(LEAST_SHARE / len(mean) + (missed / WHOLE_MISS) ** 2, 1)
        # Noise that it has crowded into too few directions calls for a fit that spreads it.
        even = self._even_fit()
        lacking = (np.minimum(self.means, _weights(even, self.vectors)) - weights)[1:].clip(0)
        crowded = lacking @ (lacking / (lacking + weights[1:])) / (lacking.sum() + 1e-300)
        even_share = (1 - share) * min(crowded / WHOLE_CROWDING, 1) ** 3
        step = share * (self.crossfit.state - mean) + even_share * (even - mean)
        # The fits overrate the noise of a pure state, so they enter as far as the counts allow.
        cost, room = -_weights(step, self.vectors)[0], max(weights[0] - self.least_leading, 0)
        mixed = mean + step * (max(room / cost, LEAST_STEP) if cost > room else 1)
        mixed = _with_leading(mixed, min(self.least_leading, np.linalg.eigvalsh(mean)[-1]))
        raised = self._shortfalls(mixed)
        return np.asarray((1 - raised.sum()) * mixed + from_spectrum(raised, self.vectors[:, 1:]))

    def _shortfalls(self, state: ComplexArray) -> FloatArray:
        """What a state lacks in each direction but the first, as far as the first can spare it."""
        weights = _weights(state, self.vectors)
        lacking = (np.minimum(self.means, self.values[: len(weights)]) - weights)[1:].clip(0)
        room = max(weights[0] - self.least_leading, 0)
        return np.asarray(lacking * min(1, room / (lacking.sum() + 1e-300)))

    def _even_fit(self) -> ComplexArray:
        """A strongly hedged fit, with no more noise in all than the usual one has.

        The counts can fix the total of a few small eigenvalues far better than its division. A
        maximum then divides it too unevenly, where the mean over all that fits would not.
        """
        values, vectors = _spectrum(self._fit(EVEN_HEDGE))
        rest = np.where(values > UNSEEN_GROWTH * self.values, self.values, values)[1:]
        return _with_leading(
            from_spectrum(np.append(1 - rest.sum(), rest), vectors), self.values[0]
        )

    def _fit(self, hedge: float) -> ComplexArray:
        likelihood, start = self.crossfit.likelihood, self.crossfit.state
        return maximum_likelihood(likelihood, hedge=hedge, tolerance=len(start) / 100, start=start)


def _spectrum(states: ComplexArray) -> tuple[FloatArray, ComplexArray]:
    """The eigenvalues and eigenvectors, from the largest down."""
    values, vectors = np.linalg.eigh(states)
    return values[..., ::-1], vectors[..., ::-1]


def _with_leading(state: ComplexArray, least: float) -> ComplexArray:
    """Shrink the other eigenvalues alike, until the largest is at least `least`."""
    values, vectors = _spectrum(state)
    rest = values[1:] * min(1, (1 - least) / values[1:].sum())
    return from_spectrum(np.append(1 - rest.sum(), rest), vectors)


def _weights(states: ComplexArray, vectors: ComplexArray) -> FloatArray:
    """<v|ρ|v> for each column v."""
    return np.asarray((vectors.conj() * (states @ vectors)).real.sum(axis=-2))


def _positive_mean(values: FloatArray, errors: FloatArray) -> FloatArray:
    """The posterior mean of a weight that cannot be negative, under a flat prior."""
    return np.asarray(values + errors * (2 / np.pi) ** 0.5 / erfcx(-values / errors / 2**0.5))


def _power(state: ComplexArray, exponent: float) -> ComplexArray:
    values, vectors = np.linalg.eigh(state)
    return from_spectrum(values.clip(1e-16) ** exponent, vectors)
