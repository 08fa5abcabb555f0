"""`estimate_state`, and the methods of reconstruction, each an object with its own options."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, dagger, row_chunks
from qdecide.estimators.bayes.prior import Prior
from qdecide.estimators.checks import number_between, one_of, whole_number
from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.dataset import MAX_DIM, MAX_QUBITS, Dataset, Side
from qdecide.estimators.data.forms import as_dataset
from qdecide.estimators.data.likelihood import Likelihood
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.design import Design
from qdecide.estimators.measurements.measurement import Measurement
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.reconstruction.crossfit import HEDGE, CrossFit
from qdecide.estimators.reconstruction.held_out import corrected_draws
from qdecide.estimators.reconstruction.point_fits import (
    linear_inversion,
    maximum_likelihood,
    one_thread,
)
from qdecide.estimators.reconstruction.priors import (
    DEFAULT_PRIOR,
    SpectralPrior,
    prior_name,
    spectral_prior,
)
from qdecide.estimators.reconstruction.result import METHODS, StateEstimate
from qdecide.estimators.reconstruction.sampler import Budget, ChainSampler
from qdecide.estimators.statistics.seeds import Seed, recorded_seed

__all__ = ["Calibration", "estimate_state"]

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
        solved, shots = self.estimator, likelihood.shots
        is_one = len(likelihood.dims) == 1 and not likelihood.cells.is_listed
        if not is_one or (solved is None and likelihood.dim != 2):
            raise InputError("the minimax estimator takes one qubit, by Pauli settings or a Povm")
        is_pauli = all(each.label in ("X", "Y", "Z") for each in likelihood.measurements)
        if np.ptp(shots) or (solved is None and is_pauli and len(shots) < 3):
            where = "X, Y and Z" if is_pauli else "each setting"
            raise InputError(f"the minimax estimator needs equally many shots in {where}")
        own = Design(tuple(each.parts[0] for each in likelihood.measurements), int(shots[0]))
        solved = solved or minimax_estimator(own, own.copies)
        counts = [
            likelihood.counts[likelihood.settings == place]
            for wanted in solved.design.settings
            for place, povm in enumerate(own.settings)
            if povm.effects.shape == wanted.effects.shape
            and np.allclose(povm.effects, wanted.effects)
        ]
        if not len(counts) == len(own.settings) == len(solved.design.settings):
            raise InputError(
                "the estimator was made for another measurement than that of the counts"
            )
        if own.shots != solved.design.shots:
            raise InputError(
                f"the estimator takes {solved.design.copies} copies, and there are {own.copies}"
            )
        return np.asarray(solved.estimate(np.concatenate(counts)))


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
            count = self.effective_draws or min(1000, MAX_DRAWN_ENTRIES // dim**2)
            return replace(_under_finite_prior(crossfit, self.prior, count), seed=seed)
        is_adaptive = self.prior == DEFAULT_PRIOR
        density, rng = spectral_prior(self.prior, dim), np.random.default_rng(seed)
        sampler = ChainSampler(density, wanted, rng, Budget(self.max_steps), not is_adaptive)
        draws, convergence = sampler.sample(crossfit.likelihood)
        draws = corrected_draws(draws, crossfit, convergence.r_hat, rng) if is_adaptive else draws
        # Heavy tails reach below the rounding error, where a user's logarithm would fail.
        draws += 1e-9 * (draws.mean(axis=0) - draws)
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


def _under_finite_prior(crossfit: CrossFit, prior: Prior, draws: int) -> StateEstimate:
    """Bayes' rule on a finite set of states, which needs no sampler."""
    likelihood = crossfit.likelihood
    if prior.dim != likelihood.dim:
        raise InputError(f"the prior is in dimension {prior.dim}, the counts in {likelihood.dim}")
    states, weights = prior.states[prior.weights > 0], prior.weights[prior.weights > 0]
    chunks = row_chunks(len(states), len(likelihood.counts))
    fits = np.concatenate([likelihood.evaluate(states[part])[0] for part in chunks])
    weights = weights * np.exp(fits - fits.max())
    weights /= weights.sum()
    support = 1 / (weights @ weights)
    remark = (
        f"The posterior rests on about {support:.0f} of the prior's {len(prior):,} states: "
        "its intervals hold only if the truth is one of them."
    )
    return StateEstimate(
        state=np.tensordot(weights, states, 1),
        method=BayesianMean.name,
        crossfit=crossfit,
        prior="given",
        # States in proportion to their weights, to within one draw each.
        draws=states[np.searchsorted(np.cumsum(weights), (np.arange(draws) + 0.5) / draws)],
        remarks=(remark,) if support < FEW_STATES else (),
        is_credible=True,
    )


class EstimateWarning(UserWarning):
    """An estimate needs care: the settings do not determine a state, say, or none fits."""


def estimate_state(
    counts: Dataset | Mapping[Any, Any] | ArrayLike,
    *,
    measurement: str | Povm | Measurement | None = None,
    effects: ArrayLike | Sequence[ArrayLike | Povm] | None = None,
    calibration: Calibration | None = None,
    qubit0: Side = "right",
    qubits: Iterable[int] | None = None,
    method: str | EstimationMethod = "bayes",
    prior: str | Prior | SpectralPrior = DEFAULT_PRIOR,
    hedge: float = HEDGE,
    effective_draws: int | None = None,
    max_steps: int = MAX_STEPS,
    seed: Seed = None,
    **data: Any,
) -> StateEstimate:
    """Estimate a state from counts, with intervals that hold whatever the state is.

    It takes up to 8 qubits, or 10 under one POVM on each.

    Args:
        counts: A mapping such as `{"XZ": {"00": 480, "11": 520}}`, or `{"SS": {"03": 12}}` for a
            SIC on each qubit. Or an array, in the order of `measurement` or of `effects`. Or a
            `Dataset`.
        measurement: A `Povm` or a name, on one system or on each of several. System 0's outcome
            varies fastest along the counts.
        effects: Positive matrices or kets, one for each count, that share one unknown intensity
            and need not sum to the identity. Lists of such lists are several settings.
        calibration: What the device measured on known states.
        qubit0: The end of the settings' and outcomes' labels at which qubit 0 stands.
        qubits: The qubits to estimate, out of wider counts. The first becomes qubit 0.
        method: How to choose the density matrix: `"bayes"`, `"linear"`, `"ml"`, `"hedged"` or
            `"minimax"`. Or an object such as `BayesianMean`, which holds its own options.
        prior: The prior of `"bayes"`, as in `BayesianMean`.
        hedge: The exponent of `"hedged"`, as in `HedgedFit`.
        effective_draws: The size of the sample of `"bayes"`, as in `BayesianMean`.
        max_steps: The limit on the sampler of `"bayes"`, as in `BayesianMean`.
        seed: Decides the posterior's draws. By default one is drawn, and kept in the result.
        **data: The other options of `as_dataset`, such as `shots`, `exposures` or `postselect`.

    Returns:
        The estimate.

    Raises:
        InputError: If the counts cannot be read, or an option makes no sense, even an unused one.
        ConvergenceError: If the sampler takes more than `max_steps`.

    Warns:
        EstimateWarning: If the settings do not determine a state, or no state fits the counts.
            Linear inversion leaves the second test until its `notes` are read.

    Examples:
        >>> counts = {"X": {"0": 980, "1": 20}, "Y": {"0": 49, "1": 51}, "Z": {"0": 52, "1": 48}}
        >>> print(estimate_state(counts).fidelity([0.5**0.5, 0.5**0.5]))
        0.980 [0.970, 0.988]
    """
    chosen = _method(method, prior, hedge, effective_draws, max_steps)
    seed = recorded_seed(seed)
    data |= {"measurement": measurement, "effects": effects, "calibration": calibration}
    dataset = as_dataset(counts, qubit0=qubit0, qubits=qubits, **data)
    if dataset.is_process:
        raise InputError("these counts name the inputs of a process, so they are of no one state")
    with one_thread():
        estimate = chosen._estimate(CrossFit(Likelihood.of(dataset)), seed)
        estimate = replace(estimate, remarks=(*dataset.notes, *estimate.remarks))
        for warning in estimate.doubts(test_fit=estimate.method != "linear"):
            warnings.warn(warning, EstimateWarning, stacklevel=2)
    return estimate


def checked_method(method: str, prior: Any) -> str:
    """The key of `METHODS` that a user's word stands for, if it goes with the prior."""
    return _method(one_of("method", method, METHODS), prior, HEDGE, None, MAX_STEPS).name


def _method(
    method: str | EstimationMethod,
    prior: Any,
    hedge: float,
    effective_draws: int | None,
    max_steps: int,
) -> EstimationMethod:
    """The method that the arguments describe. Those that it does not use are checked too."""
    bayesian = BayesianMean(prior, effective_draws, max_steps)
    number_between("hedge", hedge, 0, MAX_HEDGE)
    if isinstance(method, EstimationMethod):
        if bayesian != BayesianMean() or hedge != HEDGE:
            raise InputError(
                f"a {type(method).__name__} holds its own options: give none beside it"
            )
        return method
    name = one_of("method", method, METHODS, besides="an EstimationMethod")
    if name == "bayes":
        return bayesian
    if bayesian.prior not in (DEFAULT_PRIOR, "broad"):
        raise InputError(f"a prior applies to the method 'bayes', not to {name!r}")
    if name == "hedged":
        return HedgedFit(hedge)
    plain = LinearInversion(), MaximumLikelihood(), Minimax()
    return next(each for each in plain if each.name == name)
