"""An estimator as a versioned JSON file: its design, its prior and its bounds."""

from dataclasses import fields
from typing import Literal

from pydantic import FiniteFloat, ValidationError

from qdecide.estimators.bayes.predictive import BayesEstimator, is_bayesian
from qdecide.estimators.errors import InputError
from qdecide.estimators.minimax.estimator import MinimaxEstimator
from qdecide.estimators.minimax.solver.bounds import Bounds, Evidence
from qdecide.estimators.schema import FloatField, Record, first_fault
from qdecide.experiments.io.files import PathLike, as_path, read_text, write_atomically
from qdecide.experiments.risk.stored import StoredEstimator

MAX_MEGABYTES = 200


class _Bounds(Record):
    lower: FiniteFloat
    upper: FiniteFloat
    upper_from: Evidence
    converged: bool


class _File(StoredEstimator):
    format: Literal["qdecide-estimator"]
    version: Literal[1]
    bounds: _Bounds | None = None
    weights: FloatField
    parameters: FloatField | None = None


def save_estimator(estimator: BayesEstimator, path: PathLike) -> None:
    """Write a Bayesian estimator, with its bounds if it is minimax, replacing the file at once."""
    if not is_bayesian(estimator):
        raise InputError(
            f"only a Bayesian estimator can be saved, not a {type(estimator).__name__}"
        )
    bounds = parameters = None
    if isinstance(estimator, MinimaxEstimator):
        bounds = _Bounds(**{field.name: getattr(estimator, field.name) for field in fields(Bounds)})
        parameters = estimator.parameters
    record = _File.of(
        estimator, format="qdecide-estimator", version=1, bounds=bounds, parameters=parameters
    )
    write_atomically(as_path(path), record.model_dump_json())


def load_estimator(path: PathLike) -> BayesEstimator:
    """Read what `save_estimator` wrote: a `MinimaxEstimator` if the file has bounds."""
    try:
        content = read_text(path, MAX_MEGABYTES)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    try:
        record = _File.model_validate_json(content)
        design, prior = record.design(), record.prior()
        if record.bounds is None:
            return BayesEstimator(prior, design)
        return MinimaxEstimator(prior, design, record.parameters, **dict(record.bounds))
    except ValidationError as error:
        raise InputError(f"{path} is not an estimator file: {_main_fault(error)}") from None
    except InputError as error:
        raise InputError(f"{path} does not hold a valid estimator: {error}") from None


def _main_fault(error: ValidationError) -> str:
    """Another format or version explains every other fault, so it is named first."""
    places = {fault["loc"] for fault in error.errors()}
    if ("format",) in places:
        return "it lacks the format mark that save_estimator writes"
    if ("version",) in places:
        return "its version is not 1, the one that this release reads"
    return first_fault(error)
