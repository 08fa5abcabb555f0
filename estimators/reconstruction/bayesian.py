"""The Bayesian estimate: the posterior's draws and their mean."""

from dataclasses import replace

import numpy as np

from qdecide.estimators.arrays import dagger
from qdecide.estimators.bayes.prior import Prior
from qdecide.estimators.checks import whole_number
from qdecide.estimators.data.calibration import (
    is_uncertain,
    with_calibration_noise,
)
from qdecide.estimators.data.likelihood import Likelihood
from qdecide.estimators.data.observations import Observations
from qdecide.estimators.reconstruction.point_fits import (
    nearest_state,
    one_thread,
)
from qdecide.estimators.reconstruction.posterior.chains import Budget
from qdecide.estimators.reconstruction.posterior.discrete import reweighted, systematic_draws
from qdecide.estimators.reconstruction.posterior.priors import SpectralPrior, spectral_prior
from qdecide.estimators.reconstruction.posterior.sampler import Sampler
from qdecide.estimators.reconstruction.result import StateEstimate
from qdecide.estimators.statistics.seeds import generator

MAX_STEPS = 200_000
# Effective draws times d². Up to ten draws are kept for each effective one: 330 MB at this limit.
MAX_DRAWN_ENTRIES = 2**21
# A finite prior whose posterior rests on fewer states than this cannot resolve an interval.
FEW_STATES = 20


def bayesian_estimate(
    data: Observations,
    prior: str | Prior | SpectralPrior,
    effective_draws: int | None,
    max_steps: int,
    seed: int,
) -> StateEstimate:
    """The posterior under any kind of prior. `estimate_state` describes the arguments."""
    likelihood, dim, rng = data.likelihood, data.likelihood.dim, generator(seed)
    if effective_draws is None:
        effective_draws = 100 if dim > 16 else 400 if dim > 4 or likelihood.undetermined else 1000
    draws = checked_draws(effective_draws, dim)
    budget = Budget(whole_number("max_steps", max_steps))
    with one_thread():
        if isinstance(prior, Prior):
            estimate = _under_finite_prior(likelihood, prior, draws)
        else:
            estimate = _sampled(likelihood, prior, draws, budget, rng)
        widened = None
        if estimate.draws is not None and is_uncertain(data.detectors):
            widened = nearest_state(with_calibration_noise(estimate.draws, data.detectors, rng))
    return replace(estimate, widened=widened, detectors=data.detectors, seed=seed)


def checked_draws(effective_draws: int, dim: int) -> int:
    """The effective draws asked for, if they can show an interval and fit in memory."""
    return whole_number("effective_draws", effective_draws, 20, MAX_DRAWN_ENTRIES // dim**2)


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
