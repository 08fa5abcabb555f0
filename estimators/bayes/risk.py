"""The exact risk of an estimator, as a sum over all the counts that it can meet."""

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.bayes.predictive import Estimator, design_of, row_chunks
from qdecide.estimators.loss import ZERO_WEIGHT, entropy, log_and_kernel
from qdecide.estimators.measurements.design import LOG_ZERO
from qdecide.estimators.states import density_matrices


def exact_risk(estimator: Estimator, states: ArrayLike) -> FloatArray:
    """The mean relative entropy loss at each true state, of shape (..., d, d).

    It is infinite where some possible counts, however unlikely, give an infinite loss.
    """
    truths, design = density_matrices("states", states), design_of(estimator)
    flat = truths.reshape(-1, *truths.shape[-2:])
    log_chances = design.log_probabilities(flat).T
    entries = flat.reshape(len(flat), -1).view(float).T
    counts = design.all_counts()
    risk = -entropy(flat)
    for part in row_chunks(len(counts), max(len(flat), design.dim**2)):
        rows = counts[part]
        log_likelihood = rows @ log_chances + design.log_multiplicity(rows)[:, None]
        cross, missed = (
            matrices.reshape(len(rows), -1).view(float) @ entries
            for matrices in log_and_kernel(np.asarray(estimator.estimate(rows), dtype=complex))
        )
        risk -= np.einsum("ij,ij->j", np.exp(log_likelihood), cross)
        risk[((missed > ZERO_WEIGHT) & (log_likelihood > LOG_ZERO / 2)).any(axis=0)] = np.inf
    return np.asarray(np.maximum(risk, 0).reshape(truths.shape[:-2]))
