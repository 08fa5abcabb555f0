"""From a user's arguments to a study of an estimator's risk."""

from typing import Any, Unpack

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
from qdecide.estimators.minimax.adaptive import LEAST_COPIES, MOST_COPIES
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
from qdecide.experiments.risk.experiment import RiskStudy, StateStudy
from qdecide.experiments.risk.frames import AdaptiveRiskStudy, UniformRiskStudy
from qdecide.experiments.risk.result import RiskResult
from qdecide.experiments.runs.experiment import MAX_SHOTS
from qdecide.experiments.runs.options import RunOptions, checked_options
from qdecide.experiments.runs.plan import plan

_STRATEGIES: dict[type, str] = {CollectiveEstimator: "collective", AdaptiveEstimator: "adaptive"}
_MISMATCH = "the estimator is for another measurement than the one given"
# The least and the most copies of each measurement of a qubit that is no design.
_QUBIT_COPIES = {
    "uniform": (1, 1),
    "collective": (1, MAX_READOUT_QUBITS),
    "short-collective": (2, 3),
    "adaptive": (LEAST_COPIES, MOST_COPIES),
}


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
    truth: Any = {"bloch": bloch, "state": state, "dim": dim, "seed": options["seed"]}
    study = risk_study(measurement, copies=copies, estimator=estimator, **truth)
    return plan(study, study.budget_for(trials), **options).run()


def risk_study(
    measurement: str | Povm | None = None,
    *,
    copies: int | None = None,
    bloch: ArrayLike | None = None,
    state: ArrayLike | None = None,
    dim: int | None = None,
    estimator: Estimator | QubitStrategy | None = None,
    seed: Seed = None,
) -> StateStudy:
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
    if bloch is not None and state is not None:
        raise InputError("give the truth as bloch or as state, not both")
    given = state if bloch is None else bloch_state(bloch)
    truth = None if given is None else density_matrix("the true state", given)
    if dim is None:
        dim = 2 if truth is None else len(truth)
    dim, rng = whole_number("dim", dim, least=2), generator(seed)
    if copies is not None:
        copies = whole_number("copies", copies, most=MAX_SHOTS)
    if isinstance(measurement, str):
        names = (*MEASUREMENT_NAMES, *_QUBIT_COPIES)
        measurement = one_of("measurement", measurement, names, besides="a Povm")
    if estimator is None:
        measurement = "sic" if measurement is None else measurement
        name, copies, design = _chosen(measurement, copies or 1, dim)
    else:
        name, copies, design = _chosen_by(estimator, measurement, copies, dim)

    dim = design.dim if design else 2
    if truth is None:
        truth = projectors(haar_vectors(dim, 1, rng)[0])
    if len(truth) != dim:
        raise InputError(f"the true state has dimension {len(truth)}, and the measurement {dim}")
    kind = "given" if design and estimator else "minimax"
    fields: Any = {"description": _describe(name, copies, kind, truth), "state": truth}
    own: Any = estimator
    if design:
        design.check_enumerable()
        return RiskStudy(**fields, estimator=own or minimax_estimator(design))
    if name == "adaptive":
        strategy = StoredAdaptive.of(own or minimax_estimator("adaptive", copies))
        return AdaptiveRiskStudy(**fields, strategy=strategy)
    if name == "uniform":
        return UniformRiskStudy(**fields)
    return (CollectiveRiskStudy if name == "collective" else ShortRiskStudy)(
        **fields, copies=copies
    )


def _chosen(measurement: str | Povm, copies: int, dim: int) -> tuple[str, int, Design | None]:
    """A measurement's name, its copies, and its design if it has one."""
    name = measurement if isinstance(measurement, str) else "given"
    if name not in _QUBIT_COPIES:
        return name, copies, measurement_design(measurement, copies, dim=dim)
    if dim != 2:
        raise InputError(f"the {name} measurement is for a qubit, not for dimension {dim}")
    return name, whole_number(f"copies of the {name} circuit", copies, *_QUBIT_COPIES[name]), None


def _chosen_by(
    estimator: Estimator | QubitStrategy, asked: str | Povm | None, copies: int | None, dim: int
) -> tuple[str, int, Design | None]:
    """The same for the measurement that an estimator brings, which must be any that was asked."""
    if isinstance(estimator, QubitStrategy):
        if (name := _STRATEGIES.get(type(estimator))) is None or asked not in (None, name):
            raise InputError(_MISMATCH)
        _, own, design = _chosen(name, estimator.copies, dim)
    else:
        design, name = design_of(estimator), "given"
        own = whole_number("the estimator's copies", design.copies, most=MAX_SHOTS)
        if dim not in (2, design.dim):
            raise InputError(f"the estimator is for dimension {design.dim}, not {dim}")
    if copies not in (None, own):
        raise InputError(f"the estimator is for {own} copies, not {copies}")
    if design and asked is not None:
        name, _, other = _chosen(asked, own, design.dim)
        effects = other.effects if other else np.zeros(0)
        if effects.shape != design.effects.shape or not np.allclose(effects, design.effects):
            raise InputError(_MISMATCH)
    return name, own, design


def _describe(measurement: str, copies: int, estimator: str, truth: ComplexArray) -> str:
    where = f"a state of dimension {len(truth)}"
    if len(truth) == 2:
        bloch = ", ".join(f"{x:z.4g}" for x in bloch_vector(truth).round(12))
        where = f"the Bloch vector ({bloch})"
    amount = "one copy" if copies == 1 else f"{copies} copies"
    return (
        f"The {estimator} estimator, from {amount} under the {measurement} measurement, at {where}."
    )
