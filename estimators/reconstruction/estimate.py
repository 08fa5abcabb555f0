"""`estimate_state`: from counts to a state, by the method asked for."""

import warnings
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray
from qdecide.estimators.bayes.prior import Prior
from qdecide.estimators.checks import one_of
from qdecide.estimators.data.calibration import (
    Calibration,
)
from qdecide.estimators.data.labels import Side
from qdecide.estimators.data.observations import Observations, observations
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.reconstruction.bayesian import (
    MAX_STEPS,
    bayesian_estimate,
)
from qdecide.estimators.reconstruction.point_fits import (
    linear_inversion,
    maximum_likelihood,
)
from qdecide.estimators.reconstruction.posterior.priors import SpectralPrior
from qdecide.estimators.reconstruction.result import METHODS, StateEstimate
from qdecide.estimators.statistics.seeds import Seed, recorded_seed
from qdecide.estimators.text import quoted

__all__ = ["Calibration", "EstimateWarning", "checked_method", "estimate_state"]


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
    method, seed = checked_method(method, prior), recorded_seed(seed)
    data = observations(counts, measurement, effects, calibration, qubit0)
    if method == "bayes":
        estimate = bayesian_estimate(data, prior, effective_draws, max_steps, seed)
    else:
        estimate = StateEstimate(
            state=_point_fit(data, method, hedge),
            method=method,
            likelihood=data.likelihood,
            detectors=data.detectors,
        )
    for doubt in estimate.doubts(test_fit=method != "linear"):
        warnings.warn(doubt, EstimateWarning, stacklevel=2)
    return estimate


def checked_method(method: str, prior: object) -> str:
    """The key of `METHODS` that a user's word stands for, if it goes with the prior."""
    name = one_of("method", method, METHODS)
    if name != "bayes" and not (isinstance(prior, str) and prior == "broad"):
        raise InputError(f"a prior applies to the method 'bayes', not to {name!r}")
    return name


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
