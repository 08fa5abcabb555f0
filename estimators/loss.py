"""The relative entropy loss, Eq. (8) of the estimation paper, in nats."""

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.errors import InputError
from qdecide.estimators.states import density_matrices, from_spectrum

# Eigenvalues below this cannot be told from zero in double precision.
ZERO_EIGENVALUE = 1e-14
# Weight on an estimate's kernel below this is rounding, not a missed part of the truth.
ZERO_WEIGHT = 1e-12


def shannon_terms(probabilities: FloatArray) -> FloatArray:
    """-p log p for each entry, which is 0 at p = 0."""
    return np.asarray(-probabilities * np.log(np.where(probabilities > 0, probabilities, 1)))


def entropy(states: ComplexArray) -> FloatArray:
    """The von Neumann entropy of each state."""
    return np.asarray(shannon_terms(np.linalg.eigvalsh(states)).sum(axis=-1))


def log_and_kernel(states: ComplexArray) -> tuple[ComplexArray, ComplexArray]:
    """Each state's logarithm on its support, and the projector on its kernel."""
    values, vectors = np.linalg.eigh(states)
    null = values < ZERO_EIGENVALUE
    logarithm = from_spectrum(np.log(np.where(null, 1, values)), vectors)
    return logarithm, from_spectrum(null.astype(float), vectors)


def relative_entropy(truth: ArrayLike, estimate: ArrayLike) -> FloatArray:
    r"""Compute the loss of Eq. (8) of the estimation paper.

    It is $\operatorname{Tr} σ (\log σ - \log ρ)$ for the truth σ and the estimate ρ.

    Args:
        truth: A density matrix, or a stack of them.
        estimate: The same. The two stacks broadcast.

    Returns:
        The loss in nats. It is infinite where the truth has weight outside the estimate's support,
        and never NaN.

    Raises:
        InputError: A matrix is no state, or the shapes do not agree.

    Examples:
        >>> print(relative_entropy(np.diag([1, 0]), np.eye(2) / 2).round(4))
        0.6931
    """
    truths, estimates = density_matrices("truth", truth), density_matrices("estimate", estimate)
    try:
        np.broadcast_shapes(truths.shape, estimates.shape)
    except ValueError:
        raise InputError(
            f"truth has the shape {truths.shape}, but estimate has {estimates.shape}"
        ) from None
    cross, missed = (
        np.einsum("...ij,...ji->...", truths, part).real for part in log_and_kernel(estimates)
    )
    return np.where(missed > ZERO_WEIGHT, np.inf, np.maximum(-entropy(truths) - cross, 0))
