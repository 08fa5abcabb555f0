"""The methods of reconstruction, each an object with its own options."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from qdecide.estimators.arrays import ComplexArray, dagger, row_chunks
from qdecide.estimators.bayes.prior import Prior
from qdecide.estimators.checks import number_between, whole_number
from qdecide.estimators.data.likelihood import Likelihood
from qdecide.estimators.data.limits import MAX_DIM, MAX_QUBITS
from qdecide.estimators.errors import InputError
from qdecide.estimators.reconstruction.crossfit import HEDGE, CrossFit
from qdecide.estimators.reconstruction.held_out import corrected_draws
from qdecide.estimators.reconstruction.point_fits import linear_inversion, maximum_likelihood
from qdecide.estimators.reconstruction.priors import (
    DEFAULT_PRIOR,
    SpectralPrior,
    prior_name,
    spectral_prior,
)
from qdecide.estimators.reconstruction.result import StateEstimate
from qdecide.estimators.reconstruction.sampler import Budget, ChainSampler

MAX_HEDGE = 1e6
MAX_STEPS = 200_000
# Effective draws times d². Up to ten draws are kept for each effective one: 330 MB at this limit.
MAX_DRAWN_ENTRIES = 2**21
LEAST_EFFECTIVE_DRAWS = 20
# The default effective draws by qubits. A prior of the user's own needs more, for its intervals.
USUAL_DRAWS = (400, 400, 100, 100, 50, 25, 20, 20)
OWN_DRAWS = (1000, 1000, 400, 400, 100, 100, 20, 20)
# A finite prior whose posterior rests on fewer states than this cannot resolve an interval.
FEW_STATES = 20


class EstimationMethod(ABC):
    """A way to choose the density matrix, for the `method` of `estimate_state`."""

    name: ClassVar[str]

    @abstractmethod
    def _estimate(self, crossfit: CrossFit, seed: int) -> StateEstimate: ...


class _PointFit(EstimationMethod):
    @abstractmethod
    def _fit(self, crossfit: CrossFit) -> ComplexArray: ...

    def _estimate(self, crossfit: CrossFit, seed: int) -> StateEstimate:
        state = self._fit(crossfit)
        return StateEstimate(state=state, method=self.name, crossfit=crossfit, reports_fit=True)


@dataclass(frozen=True)
class LinearInversion(_PointFit):
    """The state nearest to the least-squares fit of the frequencies."""

    name = "linear"

    def _fit(self, crossfit: CrossFit) -> ComplexArray:
        return linear_inversion(crossfit.likelihood)


@dataclass(frozen=True)
class MaximumLikelihood(_PointFit):
    """The most likely state, which often has eigenvalues of zero."""

    name = "ml"

    def _fit(self, crossfit: CrossFit) -> ComplexArray:
        return crossfit.most_likely.copy()


@dataclass(frozen=True)
class HedgedFit(_PointFit):
    r"""The state that maximises the likelihood times $\det(ρ)^β$, and so has full rank.

    Args:
        hedge: The exponent β.

    Raises:
        InputError: If it is not above 0 and up to a million.
    """

    hedge: float = HEDGE
    name = "hedged"

    def __post_init__(self) -> None:
        if not number_between("hedge", self.hedge, 0, MAX_HEDGE):
            raise InputError("hedge must be above 0: without it, the method is 'ml'")

    def _fit(self, crossfit: CrossFit) -> ComplexArray:
        return maximum_likelihood(crossfit.likelihood, hedge=float(self.hedge))


@dataclass(frozen=True)
class Minimax(_PointFit):
    """For a few copies of one qubit, the estimator with the least worst-case relative entropy.

    Args:
        estimator: One that is solved already, for these settings and shots, in any dimension. It
            may come from `minimax_estimator` or `load_estimator`. By default it is solved here.

    Raises:
        InputError: If that is no estimator.
    """

    estimator: Any = None
    name = "minimax"

    def __post_init__(self) -> None:
        is_estimator = hasattr(self.estimator, "design") and hasattr(self.estimator, "estimate")
        if self.estimator is not None and not is_estimator:
            kind = type(self.estimator).__name__
            raise InputError(f"estimator must be a solved estimator, not of type {kind}")

    def _fit(self, crossfit: CrossFit) -> ComplexArray:
        from qdecide.estimators.minimax import minimax_estimator

        likelihood = crossfit.likelihood
        if likelihood.detectors:
            raise InputError("the minimax estimator takes no calibration")
        if (solved := self.estimator) is not None:
            return np.asarray(solved.estimate(likelihood.dataset.counts_for(solved.design)))
        if likelihood.dim != 2 or likelihood.cells.is_listed:
            raise InputError("the minimax estimator takes one qubit, by Pauli settings or a Povm")
        is_pauli = all(each.label in ("X", "Y", "Z") for each in likelihood.measurements)
        if is_pauli and (len(likelihood.shots) < 3 or np.ptp(likelihood.shots)):
            raise InputError("the minimax estimator needs equally many shots in X, Y and Z")
        design, counts = likelihood.dataset.design()
        return np.asarray(minimax_estimator(design, int(likelihood.total)).estimate(counts))


@dataclass(frozen=True)
class BayesianMean(EstimationMethod):
    """The mean of the posterior, which is the Bayesian predictive state and has full rank.

    Args:
        prior: `"adaptive"`, `"broad"`, `"hilbert-schmidt"` or `"bures"`. Or your own: a finite
            `Prior`, or a function from eigenvalues to their log-density and its gradient. Your
            own prior gives credible intervals.
        effective_draws: How many independent draws the sample should be worth. The default falls
            from 400 for one qubit to 20 for seven, and from 1000 under a prior of your own.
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
        usual = (OWN_DRAWS if self._is_own else USUAL_DRAWS)[(dim - 1).bit_length() - 1]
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
        draws = corrected_draws(draws, crossfit, convergence.r_hat) if is_adaptive else draws
        draws = (draws + dagger(draws)) / 2
        return StateEstimate(
            state=draws.mean(axis=0),
            method=self.name,
            crossfit=crossfit,
            prior=self.prior if isinstance(self.prior, str) else "given",
            draws=draws,
            convergence=convergence,
            seed=seed,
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


def reweighted(prior: Prior, likelihood: Likelihood) -> Prior:
    """The prior's states under their posterior weights."""
    if prior.dim != likelihood.dim:
        raise InputError(f"the prior is in dimension {prior.dim}, the counts in {likelihood.dim}")
    states, weights = prior.states[prior.weights > 0], prior.weights[prior.weights > 0]
    chunks = row_chunks(len(states), len(likelihood.counts))
    fits = np.concatenate([likelihood.evaluate(states[part])[0] for part in chunks])
    return Prior(states, weights * np.exp(fits - fits.max()))


def systematic_draws(posterior: Prior, count: int) -> ComplexArray:
    """States in proportion to their weights, to within one draw each."""
    marks = (np.arange(count) + 0.5) / count
    return posterior.states[np.searchsorted(np.cumsum(posterior.weights), marks)]
