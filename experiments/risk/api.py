"""From a user's arguments to a study of an estimator's risk."""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from qdecide.circuits.schur.spin import MAX_READOUT_QUBITS
from qdecide.estimators.arrays import ComplexArray
from qdecide.estimators.bayes.predictive import Estimator, design_of
from qdecide.estimators.bayes.risk import QubitStrategy
from qdecide.estimators.checks import one_of, whole_number
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.design import MEASUREMENT_NAMES, Design, measurement_design
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.minimax import AdaptiveEstimator, CollectiveEstimator, minimax_estimator
from qdecide.estimators.states import (
    bloch_state,
    bloch_vector,
    density_matrix,
    haar_vectors,
    projectors,
)
from qdecide.estimators.statistics.seeds import Seed, generator
from qdecide.experiments.io.estimators import StoredAdaptive
from qdecide.experiments.risk.collective import CollectiveRiskStudy, ShortRiskStudy
from qdecide.experiments.risk.experiment import RiskStudy
from qdecide.experiments.risk.frames import AdaptiveRiskStudy, UniformRiskStudy
from qdecide.experiments.risk.result import RiskResult
from qdecide.experiments.runs.experiment import (
    MAX_SHOTS,
    Study,
)
from qdecide.experiments.runs.options import RunOptions, checked_options
from qdecide.experiments.runs.plan import plan

_STRATEGY_NAMES: dict[type, str] = {
    CollectiveEstimator: "collective",
    AdaptiveEstimator: "adaptive",
}
_NAMES = (*MEASUREMENT_NAMES, "uniform", "collective", "short-collective", "adaptive")


def measure_risk(
    measurement: str | Povm | None = None,
    *,
    copies: int | None = None,
    bloch: ArrayLike | None = None,
    state: ArrayLike | None = None,
    dim: int | None = None,
    estimator: Estimator | QubitStrategy | None = None,
    trials: int = 100_000,
    **options: Unpack[RunOptions],
) -> RiskResult:
    """Measure an estimator's risk on sampled circuits, beside the exact risk.

    Each trial prepares fresh copies of the true state, measures them, and scores the estimate by
    its relative entropy from the truth.

    Args:
        measurement: A name that `measurement_design` takes, or a `Povm` for each copy; `"sic"` by
            default. A qubit also has `"uniform"` (one copy along a random axis), `"collective"`
            (the best of all measurements), `"short-collective"` (its worst risk in a few gates,
            for two or three copies) and `"adaptive"` (single copies in two rounds).
        copies: The copies that each trial measures; 1 by default.
        bloch: The true state of a qubit, as a Bloch vector.
        state: The true state, as a vector or a density matrix. Without `bloch` or `state`, a pure
            state is drawn from the seed.
        dim: The dimension of each copy, where no state tells it.
        estimator: An estimator of your own, which brings its measurement with it. By default it is
            the minimax estimator.
        trials: The number of trials.
        **options: The backend, seed, folder, executor and progress, as `RunOptions` describes.

    Returns:
        The measured and the exact risk, in nats.

    Raises:
        InputError: If an argument is wrong, the arguments contradict each other, or the size is
            beyond the limits of the solver or the backend.

    Examples:
        >>> result = measure_risk("collective", copies=3, bloch=(0, 0.6, 0.8), trials=2000, seed=1)
        >>> round(result.analytic, 4), abs(result.distance) < 4
        (0.5004, True)
    """
    options = checked_options(trials, options)
    study = risk_study(
        measurement,
        copies=copies,
        bloch=bloch,
        state=state,
        dim=dim,
        estimator=estimator,
        seed=options["seed"],
    )
    return plan(study, budget_for(study, trials), **options).run()


def risk_study(
    measurement: str | Povm | None = None,
    *,
    copies: int | None = None,
    bloch: ArrayLike | None = None,
    state: ArrayLike | None = None,
    dim: int | None = None,
    estimator: Estimator | QubitStrategy | None = None,
    seed: Seed = None,
) -> Study[RiskResult]:
    """Describe the experiment of `measure_risk`, for `plan`.

    Args:
        measurement: A name that `measurement_design` takes, or a `Povm` for each copy; `"sic"` by
            default. A qubit also has `"uniform"` (one copy along a random axis), `"collective"`
            (the best of all measurements), `"short-collective"` (its worst risk in a few gates,
            for two or three copies) and `"adaptive"` (single copies in two rounds).
        copies: The copies that each trial measures; 1 by default.
        bloch: The true state of a qubit, as a Bloch vector.
        state: The true state, as a vector or a density matrix. Without `bloch` or `state`, a pure
            state is drawn from the seed.
        dim: The dimension of each copy, where no state tells it.
        estimator: An estimator of your own, which brings its measurement with it. By default it is
            the minimax estimator.
        seed: An integer or a NumPy generator, which draws the true state if none is given.

    Returns:
        The study. Its budget counts trials, or for `"adaptive"` the copies of all trials.

    Raises:
        InputError: If an argument is wrong, the arguments contradict each other, or the size is
            beyond the limits of the solver or the backend.

    Examples:
        >>> risk_study("sic", bloch=(0, 0, 1)).expectation()
        'risk 0.6365 without noise'
    """
    truth = _given_state(bloch, state)
    if dim is None:
        dim = 2 if truth is None else len(truth)
    dim = whole_number("dim", dim, least=2)
    if copies is not None:
        copies = whole_number("copies", copies, most=MAX_SHOTS)
    if isinstance(measurement, str):
        measurement = one_of("measurement", measurement, _NAMES, besides="a Povm")
    generator(seed)  # Refuses a bad seed, even where no state is drawn.
    if isinstance(estimator, QubitStrategy) or (
        isinstance(measurement, str) and measurement not in MEASUREMENT_NAMES
    ):
        if dim != 2:
            raise InputError(f"this measurement is for a qubit, not for dimension {dim}")
        return _strategy_study(measurement, copies, estimator, _truth(truth, 2, seed))

    if estimator is None:
        measurement = "sic" if measurement is None else measurement
        design = measurement_design(measurement, copies or 1, dim=dim)
    else:
        design = _matching_design(estimator, measurement, copies)
        if dim not in (2, design.dim):
            raise InputError(f"the estimator is for dimension {design.dim}, not {dim}")
    truth = _truth(truth, design.dim, seed)
    design.check_enumerable()
    name = measurement if isinstance(measurement, str) else "given"
    description = _describe(name, design.copies, "given" if estimator else "minimax", truth)
    return RiskStudy(
        description=description, state=truth, estimator=estimator or minimax_estimator(design)
    )


def budget_for(study: Study[RiskResult], trials: int) -> int:
    """The budget with which a study of a risk runs so many trials."""
    return trials * study.strategy.copies if isinstance(study, AdaptiveRiskStudy) else trials


def _strategy_study(
    name: str | Povm | None, copies: int | None, estimator: object, truth: ComplexArray
) -> Study[RiskResult]:
    """The study of a measurement that is no design, and has an estimator of its own."""
    if estimator is not None:
        own = _STRATEGY_NAMES.get(type(estimator))
        if not isinstance(estimator, QubitStrategy) or own is None or name not in (None, own):
            raise InputError("the estimator is for another measurement than the one given")
        if copies not in (None, estimator.copies):
            raise InputError(f"the estimator is for {estimator.copies} copies, not {copies}")
        name, copies = own, estimator.copies
    copies = whole_number("copies", 1 if copies is None else copies)
    description = _describe(str(name), copies, "minimax", truth)
    if name == "uniform":
        if copies != 1:
            raise InputError(f"the uniform POVM takes one copy of a qubit, not {copies}")
        return UniformRiskStudy(description=description, state=truth)
    if name == "adaptive":
        if not isinstance(estimator, AdaptiveEstimator):
            estimator = minimax_estimator("adaptive", copies)
        strategy = StoredAdaptive.of(estimator)
        return AdaptiveRiskStudy(description=description, state=truth, strategy=strategy)
    if name == "collective":
        whole_number("copies", copies, most=MAX_READOUT_QUBITS)
        return CollectiveRiskStudy(description=description, state=truth, copies=copies)
    whole_number("copies", copies, least=2, most=3)
    return ShortRiskStudy(description=description, state=truth, copies=copies)


def _given_state(bloch: ArrayLike | None, state: ArrayLike | None) -> ComplexArray | None:
    if bloch is not None and state is not None:
        raise InputError("give the truth as bloch or as state, not both")
    given = state if bloch is None else bloch_state(bloch)
    return None if given is None else density_matrix("the true state", given)


def _truth(given: ComplexArray | None, dim: int, seed: Seed) -> ComplexArray:
    if given is None:
        return projectors(haar_vectors(dim, 1, generator(seed))[0])
    if len(given) != dim:
        raise InputError(f"the true state has dimension {len(given)}, and the measurement {dim}")
    return given


def _matching_design(
    estimator: Estimator, measurement: str | Povm | None, copies: int | None
) -> Design:
    design = design_of(estimator)
    whole_number("the estimator's copies", design.copies, most=MAX_SHOTS)
    if copies not in (None, design.copies):
        raise InputError(f"the estimator is for {design.copies} copies, not {copies}")
    if measurement is not None:
        asked = measurement_design(measurement, design.copies, dim=design.dim).effects
        if asked.shape != design.effects.shape or not np.allclose(asked, design.effects):
            raise InputError("the estimator is for another measurement than the one given")
    return design


def _describe(measurement: str, copies: int, estimator: str, truth: ComplexArray) -> str:
    where = f"a state of dimension {len(truth)}"
    if len(truth) == 2:
        where = (
            f"the Bloch vector ({', '.join(f'{x:z.4g}' for x in bloch_vector(truth).round(12))})"
        )
    amount = "one copy" if copies == 1 else f"{copies} copies"
    return (
        f"The {estimator} estimator, from {amount} under the {measurement} measurement, at {where}."
    )
