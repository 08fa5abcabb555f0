"""From a user's arguments to a study of an estimator's risk."""

from typing import Unpack

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray
from qdecide.estimators.bayes.predictive import Estimator, design_of
from qdecide.estimators.checks import whole_number
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.design import Design, measurement_design
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.minimax import minimax_estimator
from qdecide.estimators.states import (
    bloch_state,
    bloch_vector,
    density_matrix,
    haar_vectors,
    projectors,
)
from qdecide.estimators.statistics.seeds import Seed, generator
from qdecide.experiments.risk.experiment import RiskStudy
from qdecide.experiments.risk.result import RiskResult
from qdecide.experiments.risk.uniform import UniformRiskStudy
from qdecide.experiments.runs.experiment import (
    MAX_SHOTS,
    Study,
)
from qdecide.experiments.runs.options import RunOptions, checked_options
from qdecide.experiments.runs.plan import plan


def measure_risk(
    measurement: str | Povm | None = None,
    *,
    copies: int | None = None,
    bloch: ArrayLike | None = None,
    state: ArrayLike | None = None,
    dim: int | None = None,
    estimator: Estimator | None = None,
    trials: int = 100_000,
    **options: Unpack[RunOptions],
) -> RiskResult:
    """Measure an estimator's risk on sampled circuits, beside the exact risk.

    `risk_study` describes the first arguments, and `plan` the options.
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
    return plan(study, trials, **options).run()


def risk_study(
    measurement: str | Povm | None = None,
    *,
    copies: int | None = None,
    bloch: ArrayLike | None = None,
    state: ArrayLike | None = None,
    dim: int | None = None,
    estimator: Estimator | None = None,
    seed: Seed = None,
) -> Study[RiskResult]:
    """The study behind `measure_risk`, for `plan`.

    The truth is a Bloch vector or a `state` (a vector or a matrix); given neither, a pure state
    is drawn from `seed`. Each trial spends `copies` (1) on `measurement` (`"sic"`), and uses the
    minimax estimator. An `estimator` of your own brings its design with it.
    """
    truth = _given_state(bloch, state)
    if dim is None:
        dim = 2 if truth is None else len(truth)
    dim = whole_number("dim", dim, least=2)
    if isinstance(measurement, str) and measurement.lower() == "uniform":
        if (copies or 1, dim, estimator) != (1, 2, None) or copies == 0:
            raise InputError("the uniform POVM takes one copy of a qubit, and its own estimator")
        truth = _truth(truth, 2, seed)
        return UniformRiskStudy(description=_describe("uniform", 1, "minimax", truth), state=truth)

    if estimator is None:
        copies = whole_number("copies", 1 if copies is None else copies, most=MAX_SHOTS)
        measurement = "sic" if measurement is None else measurement
        design = measurement_design(measurement, copies, dim=dim)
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
