"""`estimate_state`: from counts to a state, by the method asked for."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from qdecide.estimators.bayes.prior import Prior
from qdecide.estimators.checks import number_between, one_of
from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.dataset import Dataset, Side
from qdecide.estimators.data.forms import as_dataset
from qdecide.estimators.data.likelihood import Likelihood
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.measurement import Measurement
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.reconstruction import methods
from qdecide.estimators.reconstruction.crossfit import HEDGE, CrossFit
from qdecide.estimators.reconstruction.methods import MAX_STEPS, BayesianMean, EstimationMethod
from qdecide.estimators.reconstruction.point_fits import one_thread
from qdecide.estimators.reconstruction.priors import DEFAULT_PRIOR, SpectralPrior
from qdecide.estimators.reconstruction.result import METHODS, StateEstimate
from qdecide.estimators.statistics.seeds import Seed, recorded_seed

__all__ = ["Calibration", "EstimateWarning", "checked_method", "estimate_state"]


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
    number_between("hedge", hedge, 0, methods.MAX_HEDGE)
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
        return methods.HedgedFit(hedge)
    plain = methods.LinearInversion(), methods.MaximumLikelihood(), methods.Minimax()
    return next(each for each in plain if each.name == name)
