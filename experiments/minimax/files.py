"""An estimator as a versioned JSON file: its measurement, its prior and its bounds."""

from typing import Literal, TypeAlias

from pydantic import BaseModel, ValidationError

from qdecide.estimators.bayes.predictive import BayesEstimator, is_bayesian
from qdecide.estimators.errors import InputError
from qdecide.estimators.minimax import AdaptiveEstimator, CollectiveEstimator, MinimaxEstimator
from qdecide.estimators.schema import FloatField, Record, first_fault
from qdecide.experiments.io.estimators import StoredAdaptive, StoredBounds, StoredEstimator
from qdecide.experiments.io.files import PathLike, as_path, read_text, write_atomically

MAX_MEGABYTES = 200
Savable: TypeAlias = BayesEstimator | CollectiveEstimator | AdaptiveEstimator


class _Header(BaseModel):
    """What says how to read the rest. Version 1 has designs alone."""

    format: Literal["qdecide-estimator"]
    version: Literal[1, 2]
    measurement: Literal["design", "collective", "adaptive"] = "design"


class _Mark(Record):
    format: str = "qdecide-estimator"
    version: int = 2


class _DesignFile(StoredEstimator, _Mark):
    version: int = 1
    bounds: StoredBounds | None = None
    weights: FloatField
    parameters: FloatField | None = None


class _CollectiveFile(_Mark):
    measurement: str = "collective"
    copies: int


class _AdaptiveFile(StoredAdaptive, _Mark):
    measurement: str = "adaptive"


def save_estimator(estimator: Savable, path: PathLike) -> None:
    """Write an estimator to a JSON file, with its bounds if it is minimax.

    Args:
        estimator: A `BayesEstimator`, or any result of `minimax_estimator`.
        path: The file, which is replaced at once if it exists.

    Raises:
        InputError: If the estimator is of another kind.

    Examples:
        >>> from qdecide.estimators import minimax_estimator
        >>> save_estimator(minimax_estimator("sic", 2), "sic-2.json")
        >>> round(load_estimator("sic-2.json").upper, 3)
        0.588
    """
    record: Record
    if isinstance(estimator, CollectiveEstimator):
        record = _CollectiveFile(copies=estimator.copies)
    elif isinstance(estimator, AdaptiveEstimator):
        record = _AdaptiveFile.of(estimator)
    elif not is_bayesian(estimator):
        raise InputError(
            f"only a Bayesian or a minimax estimator can be saved, not a {type(estimator).__name__}"
        )
    elif isinstance(estimator, MinimaxEstimator):
        bounds = StoredBounds.of(estimator)
        record = _DesignFile.of(estimator, bounds=bounds, parameters=estimator.parameters)
    else:
        record = _DesignFile.of(estimator)
    write_atomically(as_path(path), record.model_dump_json())


def load_estimator(path: PathLike) -> Savable:
    """Read an estimator that `save_estimator` or `qdecide minimax --out` wrote.

    Args:
        path: The file.

    Returns:
        The estimator. One that was saved with bounds has them again.

    Raises:
        InputError: If the file cannot be read, or does not hold a valid estimator.
    """
    try:
        content = read_text(path, MAX_MEGABYTES)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    try:
        return _parsed(content)
    except ValidationError as error:
        raise InputError(f"{path} is not an estimator file: {_main_fault(error)}") from None
    except InputError as error:
        raise InputError(f"{path} does not hold a valid estimator: {error}") from None


def _parsed(content: str | bytes) -> Savable:
    measurement = _Header.model_validate_json(content).measurement
    if measurement == "collective":
        return CollectiveEstimator(_CollectiveFile.model_validate_json(content).copies)
    if measurement == "adaptive":
        return _AdaptiveFile.model_validate_json(content).estimator
    record = _DesignFile.model_validate_json(content)
    design, prior = record.design(), record.prior()
    if record.parameters is not None and record.parameters.shape[:-1] != (len(prior),):
        raise InputError("its parameters are not one row for each state of the prior")
    if record.bounds is None:
        return BayesEstimator(prior, design)
    return MinimaxEstimator(prior, design, record.parameters, **dict(record.bounds))


def _main_fault(error: ValidationError) -> str:
    """Another format or version explains every other fault, so it is named first."""
    places = {fault["loc"] for fault in error.errors()}
    if ("format",) in places:
        return "it lacks the format mark that save_estimator writes"
    if ("version",) in places:
        return "its version is not 1 or 2, the ones that this release reads"
    return first_fault(error)
