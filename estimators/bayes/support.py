"""Keeping the support of a Bayesian estimate, which rounding would otherwise lose."""

from collections.abc import Callable

import numpy as np

from qdecide.estimators.arrays import ComplexArray, IntArray, trace
from qdecide.estimators.loss import ZERO_EIGENVALUE
from qdecide.estimators.states import from_spectrum

# The loss can tell an eigenvalue of this size from zero.
LEAST_EIGENVALUE = 10 * ZERO_EIGENVALUE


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
