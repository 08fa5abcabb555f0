"""The Bayesian estimate: the posterior's draws and their mean."""

from dataclasses import dataclass, replace

import numpy as np

from qdecide.estimators.arrays import dagger
from qdecide.estimators.bayes.prior import Prior
from qdecide.estimators.checks import whole_number
from qdecide.estimators.data.limits import MAX_DIM, MAX_QUBITS
from qdecide.estimators.errors import InputError
from qdecide.estimators.reconstruction.intervals.crossfit import CrossFit
from qdecide.estimators.reconstruction.methods import EstimationMethod, HedgedFit
from qdecide.estimators.reconstruction.posterior.chains import Budget
from qdecide.estimators.reconstruction.posterior.discrete import reweighted, systematic_draws
from qdecide.estimators.reconstruction.posterior.held_out import corrected_draws
from qdecide.estimators.reconstruction.posterior.priors import (
    DEFAULT_PRIOR,
    SpectralPrior,
    prior_name,
    spectral_prior,
)
from qdecide.estimators.reconstruction.posterior.sampler import POOR_R_HAT, ChainSampler
from qdecide.estimators.reconstruction.result import StateEstimate

MAX_STEPS = 200_000
# Effective draws times d². Up to ten draws are kept for each effective one: 330 MB at this limit.
MAX_DRAWN_ENTRIES = 2**21
LEAST_EFFECTIVE_DRAWS = 20
# A finite prior whose posterior rests on fewer states than this cannot resolve an interval.
FEW_STATES = 20


@dataclass(frozen=True)
class BayesianMean(EstimationMethod):
    """The mean of the posterior, which is the Bayesian predictive state and has full rank.

    Args:
        prior: `"adaptive"`, `"broad"`, `"hilbert-schmidt"` or `"bures"`. Or your own: a finite
            `Prior`, or a function from eigenvalues to their log-density and its gradient. Your
            own prior gives credible intervals.
        effective_draws: How many independent draws the sample should be worth. The default is 400
            up to two qubits, 100 up to six and 20 beyond.
        max_steps: The gradients that each chain may take before `ConvergenceError` is raised.
            The adaptive prior settles for the draws that it has long before the default.

    Raises:
        InputError: If an option makes no sense.

    Examples:
        >>> from qdecide.estimators import estimate_state
        >>> counts = {"X": {"0": 50, "1": 50}, "Y": {"0": 50, "1": 50}, "Z": {"0": 90, "1": 10}}
        >>> estimate_state(counts, method=BayesianMean("bures"), seed=1).prior
        'bures'
    """

    prior: str | Prior | SpectralPrior = DEFAULT_PRIOR
    effective_draws: int | None = None
    max_steps: int = MAX_STEPS
    name = "bayes"

    def __post_init__(self) -> None:
        if not self._is_own:
            object.__setattr__(self, "prior", prior_name(self.prior))
        if self.effective_draws is not None:
            checked_draws(self.effective_draws, 2)
        whole_number("max_steps", self.max_steps)

    @property
    def _is_own(self) -> bool:
        return isinstance(self.prior, Prior) or callable(self.prior)

    def _estimate(self, crossfit: CrossFit, seed: int) -> StateEstimate:
        dim = crossfit.likelihood.dim
        if dim > MAX_DIM:
            return self._unsampled(crossfit)
        usual = 400 if dim <= 4 else 100 if dim <= 64 else LEAST_EFFECTIVE_DRAWS
        wanted = checked_draws(self.effective_draws or usual, dim)
        if isinstance(self.prior, Prior):
            return replace(
                _under_finite_prior(crossfit, self.prior, self.effective_draws), seed=seed
            )
        is_adaptive = self.prior == DEFAULT_PRIOR
        draws, convergence = ChainSampler(
            spectral_prior(self.prior, dim),
            wanted,
            np.random.default_rng(seed),
            Budget(self.max_steps),
            insists=not is_adaptive,
        ).sample(crossfit.likelihood)
        draws = corrected_draws(draws, crossfit) if is_adaptive else (draws + dagger(draws)) / 2
        remarks = []
        if convergence.explored < 1:
            remarks.append(
                "The draws explored the unmeasured parameters as if with "
                f"{convergence.explored:.2g} of the counts, so they can spread too widely."
            )
        if convergence.r_hat > POOR_R_HAT:
            remarks.append(
                f"The sampler's chains still differ (R-hat {convergence.r_hat:.2f}), so the draws "
                "show the posterior only roughly. The confidence intervals do not rest on them."
            )
        return StateEstimate(
            state=draws.mean(axis=0),
            method=self.name,
            crossfit=crossfit,
            prior=self.prior if isinstance(self.prior, str) else "given",
            draws=draws,
            convergence=convergence,
            seed=seed,
            remarks=tuple(remarks),
            is_credible=self._is_own,
        )

    def _unsampled(self, crossfit: CrossFit) -> StateEstimate:
        limit = f"posterior is sampled for at most {MAX_QUBITS} qubits"
        if self != BayesianMean():
            raise InputError(f"the {limit}: use the method 'hedged' or 'ml'")
        remark = f"The {limit}, so the matrix is the hedged fit. The intervals are the same."
        return StateEstimate(
            state=crossfit.state, method=HedgedFit.name, crossfit=crossfit, remarks=(remark,)
        )


def checked_draws(effective_draws: int, dim: int) -> int:
    """The effective draws asked for, if they can show an interval and fit in memory."""
    most = max(MAX_DRAWN_ENTRIES // dim**2, LEAST_EFFECTIVE_DRAWS)
    return whole_number("effective_draws", effective_draws, LEAST_EFFECTIVE_DRAWS, most)


def _under_finite_prior(crossfit: CrossFit, prior: Prior, draws: int | None) -> StateEstimate:
    posterior = reweighted(prior, crossfit.likelihood)
    support = 1 / (posterior.weights @ posterior.weights)
    remark = (
        f"The posterior rests on about {support:.0f} of the prior's {len(prior):,} states: "
        "its intervals hold only if the truth is one of them."
    )
    return StateEstimate(
        state=np.tensordot(posterior.weights, posterior.states, 1),
        method=BayesianMean.name,
        crossfit=crossfit,
        prior="given",
        draws=systematic_draws(posterior, draws or min(1000, MAX_DRAWN_ENTRIES // prior.dim**2)),
        remarks=(remark,) if support < FEW_STATES else (),
        is_credible=True,
    )
