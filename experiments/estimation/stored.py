"""An estimator inside a run's record: as its prior if it is Bayesian, else as its estimates."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import PlainSerializer, PlainValidator

from qdecide.estimators.arrays import ComplexArray
from qdecide.estimators.bayes.predictive import BayesEstimator, Estimator
from qdecide.estimators.bayes.prior import Prior
from qdecide.estimators.measurements.design import Design
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.schema import ComplexField, FloatField, Record


class _Stored(Record):
    settings: list[ComplexField]
    shots: int
    states: ComplexField
    weights: FloatField | None


@dataclass(frozen=True)
class _Lookup:
    """An estimate for each row of `design.all_counts()`."""

    design: Design
    estimates: ComplexArray

    @cached_property
    def _rows(self) -> dict[tuple[int, ...], int]:
        return {tuple(row): index for index, row in enumerate(self.design.all_counts().tolist())}

    def estimate(self, counts: ArrayLike) -> ComplexArray:
        checked = self.design.checked_counts(counts)
        rows = [self._rows[tuple(row)] for row in checked.reshape(-1, checked.shape[-1]).tolist()]
        return np.asarray(self.estimates[np.reshape(rows, checked.shape[:-1])])


def _stored(estimator: Estimator) -> dict[str, Any]:
    design = estimator.design
    if isinstance(estimator, BayesEstimator):
        states, weights = estimator.prior.states, estimator.prior.weights
    else:
        states, weights = estimator.estimate(design.all_counts()), None
    settings = [setting.effects for setting in design.settings]
    record = _Stored(settings=settings, shots=design.shots, states=states, weights=weights)
    return record.model_dump(mode="json")


def _restored(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    record = _Stored.model_validate(value)
    design = Design(tuple(map(Povm, record.settings)), record.shots)
    if record.weights is None:
        return _Lookup(design, record.states)
    prior = Prior(record.states, record.weights)
    # They were normalised once. Doing so again would change a resumed result's last digits.
    prior.states, prior.weights = record.states, record.weights
    return BayesEstimator(prior, design)


EstimatorField = Annotated[
    Estimator, PlainValidator(_restored), PlainSerializer(_stored, when_used="json")
]
