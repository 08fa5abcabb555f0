"""An estimator in a file: as its prior if it is Bayesian, else as its estimates."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import FiniteFloat, PlainSerializer, PlainValidator

from qdecide.estimators.arrays import ComplexArray
from qdecide.estimators.bayes.predictive import BayesEstimator, Estimator, design_of, is_bayesian
from qdecide.estimators.bayes.prior import Prior
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.design import Design
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.minimax.adaptive import AdaptiveEstimator
from qdecide.estimators.minimax.stopping import Bounds, Evidence
from qdecide.estimators.schema import ComplexField, FloatField, Record


class StoredEstimator(Record):
    """A design, and a prior's states and weights; without weights, the estimate for each count."""

    settings: list[ComplexField]
    shots: int
    states: ComplexField
    weights: FloatField | None

    @classmethod
    def of(cls, estimator: Estimator, **more: Any) -> Self:
        """The record of an estimator; `more` fills the fields of a subclass."""
        design = estimator.design
        if is_bayesian(estimator):
            states, weights = estimator.prior.states, estimator.prior.weights
        else:
            states, weights = estimator.estimate(design.all_counts()), None
        settings = [setting.effects for setting in design.settings]
        return cls(settings=settings, shots=design.shots, states=states, weights=weights, **more)

    def design(self) -> Design:
        """The stored design."""
        return Design(tuple(map(Povm, self.settings)), self.shots)

    def prior(self) -> Prior:
        """The stored prior."""
        prior = Prior(self.states, self.weights)
        # Normalising a second time would change the last digits of a resumed result.
        if self.weights is not None and np.allclose(
            prior.weights, self.weights, rtol=1e-12, atol=0
        ):
            prior.states, prior.weights = self.states, self.weights
        return prior


class StoredBounds(Record):
    """The bounds on a minimax risk."""

    lower: FiniteFloat
    upper: FiniteFloat
    upper_from: Evidence
    converged: bool

    def model_post_init(self, context: Any) -> None:
        if self.lower > self.upper:
            raise InputError("the lower bound lies above the upper one")

    @classmethod
    def of(cls, bounds: Bounds) -> Self:
        """The record of an estimator's bounds."""
        return cls(**{name: getattr(bounds, name) for name in cls.model_fields})


class StoredAdaptive(Record):
    """The rounds, the prior and the bounds of an `AdaptiveEstimator`."""

    copies: int
    first: int
    across: int
    states: ComplexField
    weights: FloatField
    bounds: StoredBounds

    @classmethod
    def of(cls, estimator: AdaptiveEstimator, **more: Any) -> Self:
        """The record of an estimator; `more` fills the fields of a subclass."""
        rounds = {name: getattr(estimator, name) for name in ("copies", "first", "across")}
        return cls(**rounds, **vars(estimator.prior), bounds=StoredBounds.of(estimator), **more)

    @cached_property
    def estimator(self) -> AdaptiveEstimator:
        """The stored estimator."""
        prior = Prior(self.states, self.weights)
        return AdaptiveEstimator(self.copies, self.first, self.across, prior, **dict(self.bounds))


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
    return StoredEstimator.of(estimator).model_dump(mode="json")


def _restored(value: Any) -> Any:
    if not isinstance(value, dict):
        design_of(value)
        return value
    record = StoredEstimator.model_validate(value)
    if record.weights is None:
        return _Lookup(record.design(), record.states)
    return BayesEstimator(record.prior(), record.design())


EstimatorField = Annotated[
    Estimator, PlainValidator(_restored), PlainSerializer(_stored, when_used="json")
]
