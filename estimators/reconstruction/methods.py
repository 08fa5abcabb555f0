"""The methods of reconstruction that need no prior, each an object with its own options."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from qdecide.estimators.arrays import ComplexArray
from qdecide.estimators.checks import number_between
from qdecide.estimators.errors import InputError
from qdecide.estimators.reconstruction.intervals.crossfit import HEDGE, CrossFit
from qdecide.estimators.reconstruction.point_fits import linear_inversion, maximum_likelihood
from qdecide.estimators.reconstruction.result import StateEstimate

MAX_HEDGE = 1e6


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
        if (solved := self.estimator) is not None:
            return np.asarray(solved.estimate(likelihood.dataset.counts_for(solved.design)))
        if likelihood.dim != 2 or likelihood.cells.is_listed:
            raise InputError("the minimax estimator takes one qubit, by Pauli settings or a Povm")
        is_pauli = all(each.label in ("X", "Y", "Z") for each in likelihood.measurements)
        if is_pauli and (len(likelihood.shots) < 3 or np.ptp(likelihood.shots)):
            raise InputError("the minimax estimator needs equally many shots in X, Y and Z")
        design, counts = likelihood.dataset.design()
        return np.asarray(minimax_estimator(design, int(likelihood.total)).estimate(counts))
