"""The Bayesian predictive density operator, Eq. (7) of the estimation paper."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeGuard

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray, row_chunks, trace
from qdecide.estimators.bayes.prior import Prior
from qdecide.estimators.checks import require_type
from qdecide.estimators.errors import InputError
from qdecide.estimators.loss import ZERO_EIGENVALUE
from qdecide.estimators.measurements.design import LOG_ZERO, Design
from qdecide.estimators.states import density_matrices, from_spectrum
from qdecide.estimators.text import quoted

# The loss can tell an eigenvalue of this size from zero.
LEAST_EIGENVALUE = 10 * ZERO_EIGENVALUE


class Estimator(Protocol):
    """A rule that turns the counts of a design into a state.

    Any object with these two members serves, and need not inherit from this class.
    """

    @property
    def design(self) -> Design:
        """The measurements whose counts it takes."""

    def estimate(self, counts: ArrayLike) -> ComplexArray:
        """Estimate the state from counts.

        Args:
            counts: Counts in the order of the design's effects, of shape (..., outcomes).

        Returns:
            Density matrices of shape (..., d, d).

        Raises:
            InputError: If the design cannot give these counts.
        """


def design_of(estimator: Estimator) -> Design:
    """The design of a caller's estimator, which is refused if it has none."""
    if not hasattr(estimator, "design") or not callable(getattr(estimator, "estimate", None)):
        raise InputError(
            f"an estimator has a design and an estimate method, unlike {quoted(estimator)}; "
            "load_estimator reads one from a file"
        )
    require_type("the estimator's design", estimator.design, Design)
    return estimator.design


def checked_estimates(estimator: Estimator, counts: IntArray) -> ComplexArray:
    """The estimates for rows of counts, which are refused unless each is a state."""
    if is_bayesian(estimator):
        return estimator.estimate(counts)
    table, dim = density_matrices("estimates", estimator.estimate(counts)), estimator.design.dim
    if table.shape != (len(counts), dim, dim):
        raise InputError(
            f"the estimator must map {len(counts)} rows of counts to the shape "
            f"{(len(counts), dim, dim)}, not {table.shape}"
        )
    return table


@dataclass(frozen=True)
class BayesEstimator:
    """The posterior mean state, Eq. (7) of the estimation paper.

    Of all estimators, it has the least mean relative entropy loss under its prior. Counts that
    the prior rules out give the maximally mixed state, which is the limit of the estimates when
    that state joins the prior with a vanishing weight. An eigenvalue that is not exactly zero is
    at least 1e-13, so that rounding never makes a loss infinite.

    Args:
        prior: The prior on the unknown state.
        design: The measurements whose counts it takes.

    Raises:
        InputError: If the prior and the design differ in dimension.

    Examples:
        >>> from qdecide.estimators import BayesEstimator, measurement_design, sphere_prior
        >>> estimator = BayesEstimator(sphere_prior(), measurement_design("projective", 1))
        >>> estimator.estimate([1, 0]).diagonal().real.round(4).tolist()
        [0.6667, 0.3333]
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
        """Estimate the state from counts.

        Args:
            counts: Counts in the order of the design's effects, of shape (..., outcomes).

        Returns:
            Density matrices of shape (..., d, d).

        Raises:
            InputError: If the design cannot give these counts.
        """
        checked, dim = self.design.checked_counts(counts), self.design.dim
        rows = checked.reshape(-1, checked.shape[-1]).astype(float)
        support = self.prior.weights > 0
        states, log_weights = self.prior.states[support], np.log(self.prior.weights[support])
        log_probabilities = self.design.log_probabilities(states).T
        entries = states.reshape(len(states), -1).view(float)

        def mean_states(weights: FloatArray) -> ComplexArray:
            mean = weights @ entries / weights.sum(axis=1, keepdims=True)
            return np.asarray(mean.view(complex).reshape(-1, dim, dim))

        def posterior_means(counts: FloatArray) -> ComplexArray:
            log_joint = counts @ log_probabilities + log_weights
            peak = log_joint.max(axis=1, keepdims=True)
            means = mean_states(np.exp(log_joint - peak))
            means[peak[:, 0] < LOG_ZERO / 2] = np.eye(dim) / dim
            return with_full_support(
                means, lambda rows: mean_states(1.0 * (log_joint[rows] > LOG_ZERO / 2))
            )

        means = np.empty((len(rows), dim, dim), dtype=complex)
        for part in row_chunks(len(rows), len(states)):
            means[part] = posterior_means(rows[part])
        return means.reshape(*checked.shape[:-1], dim, dim)


def is_bayesian(estimator: object) -> TypeGuard[BayesEstimator]:
    """Whether a prior alone decides an estimator: a subclass may estimate in its own way."""
    return getattr(type(estimator), "estimate", None) is BayesEstimator.estimate


def with_full_support(
    means: ComplexArray, even_means: Callable[[IntArray], ComplexArray]
) -> ComplexArray:
    """Posterior means, each positive on all that the states left possible by its data span.

    A state of posterior weight 1e-20 vanishes from a mean in double precision, and the loss at
    that state would then be infinite. `even_means` gives, for some rows of `means`, the mean of
    the same states with equal weights, in which none vanishes.
    """
    rows = np.flatnonzero(np.linalg.eigvalsh(means)[:, 0] < LEAST_EIGENVALUE)
    if rows.size:
        values, vectors = np.linalg.eigh(even_means(rows))
        raised = means[rows] + from_spectrum(LEAST_EIGENVALUE * (values > ZERO_EIGENVALUE), vectors)
        means[rows] = raised / trace(raised)[:, None, None]
    return means
