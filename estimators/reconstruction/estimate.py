"""`estimate_state`: from counts to a state, by the method asked for."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from qdecide.estimators.arrays import ComplexArray, Seed, dagger, generator, whole_number
from qdecide.estimators.bayes.prior import Prior
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.reconstruction.data.calibration import (
    Calibration,
    is_uncertain,
    with_calibration_noise,
)
from qdecide.estimators.reconstruction.data.labels import Side, quoted
from qdecide.estimators.reconstruction.data.likelihood import Likelihood
from qdecide.estimators.reconstruction.data.observations import Observations, observations
from qdecide.estimators.reconstruction.point_fits import (
    linear_inversion,
    maximum_likelihood,
    nearest_state,
)
from qdecide.estimators.reconstruction.posterior.chains import Budget
from qdecide.estimators.reconstruction.posterior.discrete import reweighted, systematic_draws
from qdecide.estimators.reconstruction.posterior.priors import SpectralPrior, spectral_prior
from qdecide.estimators.reconstruction.posterior.sampler import Sampler
from qdecide.estimators.reconstruction.result import METHODS, StateEstimate

MAX_STEPS = 200_000
# Effective draws times d². Up to ten draws are kept for each effective one: 330 MB at this limit.
MAX_DRAWN_ENTRIES = 2**21
# A finite prior whose posterior rests on fewer states than this cannot resolve an interval.
FEW_STATES = 20


class EstimateWarning(UserWarning):
    """An estimate needs care: the settings do not determine a state, say, or none fits."""


def estimate_state(
    counts: Mapping[Any, Any] | ArrayLike,
    *,
    measurement: str | Povm | None = None,
    effects: ArrayLike | Sequence[ArrayLike | Povm] | None = None,
    calibration: Calibration | None = None,
    qubit0: Side = "right",
    method: str = "bayes",
    prior: str | Prior | SpectralPrior = "broad",
    hedge: float = 0.5,
    effective_draws: int | None = None,
    max_steps: int = MAX_STEPS,
    seed: Seed = None,
) -> StateEstimate:
    """Estimate a state of up to 6 qubits from counts: by default, its Bayesian predictive state.

    Args:
        counts: a mapping such as `{"XZ": {"00": 480, "11": 520}}`, or `{"SS": {"03": 12}}` for a
            SIC on each qubit. Or an array, in the order of `measurement` or of `effects`.
        measurement: a `Povm` or a name, on one system or on each of several. System 0's outcome
            varies fastest along the counts.
        effects: positive matrices or kets, one for each count, that share one unknown intensity
            and need not sum to the identity. Lists of such lists are several settings.
        calibration: what the device measured on known states.
        qubit0: the end of the settings' and outcomes' labels at which qubit 0 stands.
        method: `"bayes"`; the point fits `"linear"`, `"ml"` and `"hedged"`; or, for a few copies
            of one qubit, `"minimax"`. Only the first gives intervals.
        prior: `"broad"`, `"hilbert-schmidt"`, `"bures"`, a finite `Prior`, or a function from
            eigenvalues to their log-density and its gradient.
        hedge: the exponent β of det ρ in the hedged likelihood.
        effective_draws: how many independent draws the sample must be worth: by default 1000 up
            to two qubits (400 if undetermined), 400 up to four, and 100 beyond.
        max_steps: the sampler raises `ConvergenceError` after this many gradients for each chain.
        seed: decides the sampler's draws. By default one is drawn, and kept in the result.

    Warns:
        EstimateWarning: if the settings do not determine a state, or no state fits the counts.
            Linear inversion leaves the second test until its `notes` are read.
    """
    if seed is None:
        seed = int(generator(None).integers(2**53))
    method, rng = checked_method(method, prior), generator(seed)
    data = observations(counts, measurement, effects, calibration, qubit0)
    likelihood = data.likelihood
    if method == "bayes":
        dim = likelihood.dim
        if effective_draws is None:
            effective_draws = (
                100 if dim > 16 else 400 if dim > 4 or likelihood.undetermined else 1000
            )
        draws = whole_number("effective_draws", effective_draws, 20, MAX_DRAWN_ENTRIES // dim**2)
        budget = Budget(whole_number("max_steps", max_steps))
        # Threads only slow down products of matrices this small.
        with threadpool_limits(1, "blas"):
            if isinstance(prior, Prior):
                estimate = _under_finite_prior(likelihood, prior, draws)
            else:
                estimate = _sampled(likelihood, prior, draws, budget, rng)
            estimate = _widened(estimate, data, rng)
        estimate = replace(estimate, seed=seed if isinstance(seed, int) else None)
    else:
        state = _point_fit(data, method, hedge)
        estimate = StateEstimate(state=state, method=method, likelihood=likelihood)
    estimate = replace(estimate, detectors=data.detectors)
    for doubt in estimate.doubts(test_fit=method != "linear"):
        warnings.warn(doubt, EstimateWarning, stacklevel=2)
    return estimate


def checked_method(method: str, prior: object) -> str:
    """The key of `METHODS` that a user's word stands for, if it goes with the prior."""
    name = str(method).strip().lower()
    if name not in METHODS:
        raise InputError(f"unknown method {quoted(method)}: choose from {', '.join(METHODS)}")
    if name != "bayes" and prior != "broad":
        raise InputError(f"a prior applies to the method 'bayes', not to {name!r}")
    return name


def _sampled(
    likelihood: Likelihood,
    prior: str | SpectralPrior,
    effective_draws: int,
    budget: Budget,
    rng: np.random.Generator,
) -> StateEstimate:
    density = spectral_prior(prior, likelihood.dim)
    draws, convergence = Sampler(density, effective_draws, rng, budget).sample(likelihood)
    draws = (draws + dagger(draws)) / 2
    remarks = []
    if convergence.explored < 1:
        remarks.append(
            f"The unmeasured parameters were explored as if with {convergence.explored:.2g} of "
            "the counts, so their intervals can be wider than the exact posterior's."
        )
    return StateEstimate(
        state=draws.mean(axis=0),
        method="bayes",
        likelihood=likelihood,
        prior="given" if callable(prior) else density.__name__.replace("_", "-"),
        draws=draws,
        convergence=convergence,
        remarks=tuple(remarks),
    )


def _under_finite_prior(likelihood: Likelihood, prior: Prior, draws: int) -> StateEstimate:
    posterior = reweighted(prior, likelihood)
    support = 1 / (posterior.weights @ posterior.weights)
    remark = (
        f"The posterior rests on about {support:.0f} of the prior's {len(prior):,} states: "
        "its intervals hold only if the truth is one of them."
    )
    return StateEstimate(
        state=np.tensordot(posterior.weights, posterior.states, 1),
        method="bayes",
        likelihood=likelihood,
        prior="given",
        draws=systematic_draws(posterior, draws),
        remarks=(remark,) if support < FEW_STATES else (),
    )


def _widened(
    estimate: StateEstimate, data: Observations, rng: np.random.Generator
) -> StateEstimate:
    if estimate.draws is None or not is_uncertain(data.detectors):
        return estimate
    moved = with_calibration_noise(estimate.draws, data.detectors, rng)
    return replace(estimate, widened=nearest_state(moved))


def _point_fit(data: Observations, method: str, hedge: float) -> ComplexArray:
    if method == "linear":
        return linear_inversion(data.likelihood)
    if method == "ml":
        return maximum_likelihood(data.likelihood)
    if method == "minimax":
        return _minimax(data)
    if not isinstance(hedge, Real) or not 0 < hedge <= 1e6:
        raise InputError(f"hedge must be a number above 0 and up to 1e6, not {quoted(hedge)}")
    return maximum_likelihood(data.likelihood, hedge=float(hedge))


def _minimax(data: Observations) -> ComplexArray:
    from qdecide.estimators.minimax import minimax_estimator

    likelihood = data.likelihood
    if likelihood.dim != 2 or data.design is None or data.detectors:
        raise InputError(
            "the minimax estimator takes one qubit, under Pauli settings or a Povm, "
            "and no calibration"
        )
    if np.ptp(likelihood.shots):
        raise InputError("the minimax estimator needs equally many shots in X, Y and Z")
    estimator = minimax_estimator(data.design, int(likelihood.total))
    return np.asarray(estimator.estimate(likelihood.counts))
