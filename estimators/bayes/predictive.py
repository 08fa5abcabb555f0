"""The Bayesian predictive density operator, Eq. (7) of the estimation paper."""

from dataclasses import dataclass
from typing import Protocol, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, row_chunks
from qdecide.estimators.bayes.prior import Prior
from qdecide.estimators.checks import require_type
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.design import LOG_ZERO, Design
from qdecide.estimators.text import quoted


class Estimator(Protocol):
    """A rule that turns the counts of a design into a state."""

    @property
    def design(self) -> Design:
        """The measurements whose counts it takes."""

    def estimate(self, counts: ArrayLike) -> ComplexArray:
        """Map counts of shape (..., outcomes) to density matrices of shape (..., d, d)."""


def design_of(estimator: Estimator) -> Design:
    """The design of a caller's estimator, which is refused if it has none."""
    if not hasattr(estimator, "design") or not callable(getattr(estimator, "estimate", None)):
        raise InputError(
            f"an estimator has a design and an estimate method, unlike {quoted(estimator)}; "
            "load_estimator reads one from a file"
        )
    require_type("the estimator's design", estimator.design, Design)
    return estimator.design


@dataclass(frozen=True)
class BayesEstimator:
    """The posterior mean state, which minimises the mean relative entropy under its prior.

    Counts that the prior rules out give the maximally mixed state: the limit of the estimates
    when that state joins the prior with a vanishing weight.
    """

    prior: Prior
    design: Design

    def __post_init__(self) -> None:
        require_type("prior", self.prior, Prior)
        require_type("design", self.design, Design)
        if self.prior.dim != self.design.dim:
            raise InputError(
                f"the prior is in dimension {self.prior.dim}, the measurement in {self.design.dim}"
            )

    def estimate(self, counts: ArrayLike) -> ComplexArray:
        """Map counts of shape (..., outcomes) to density matrices of shape (..., d, d)."""
        checked, dim = self.design.checked_counts(counts), self.design.dim
        rows = checked.reshape(-1, checked.shape[-1]).astype(float)
        support = self.prior.weights > 0
        states, log_weights = self.prior.states[support], np.log(self.prior.weights[support])
        log_chances = self.design.log_probabilities(states).T
        entries = states.reshape(len(states), -1).view(float)
        means = np.empty((len(rows), dim * dim), dtype=complex)
        for part in row_chunks(len(rows), len(states)):
            log_joint = rows[part] @ log_chances + log_weights
            peak = log_joint.max(axis=1, keepdims=True)
            joint = np.exp(log_joint - peak)
            mean = (joint @ entries / joint.sum(axis=1, keepdims=True)).view(complex)
            means[part] = np.where(peak > LOG_ZERO / 2, mean, np.eye(dim).ravel() / dim)
        return means.reshape(*checked.shape[:-1], dim, dim)


def is_bayesian(estimator: object) -> TypeGuard[BayesEstimator]:
    """Whether a prior alone decides an estimator: a subclass may estimate in its own way."""
    return getattr(type(estimator), "estimate", None) is BayesEstimator.estimate
