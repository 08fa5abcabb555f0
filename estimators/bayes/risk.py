"""The exact risk of an estimator, as a sum over all the counts that it can meet."""

from types import SimpleNamespace

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.bayes.predictive import Estimator, design_of
from qdecide.estimators.loss import ZERO_WEIGHT, entropy, log_and_kernel
from qdecide.estimators.measurements.design import LOG_ZERO, Design
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.states import density_matrices


def exact_risk(estimator: Estimator, states: ArrayLike) -> FloatArray:
    """The mean relative entropy loss at each true state, of shape (..., d, d).

    It is infinite where some possible counts, however unlikely, give an infinite loss.
    """
    truths, design = density_matrices("states", states), design_of(estimator)
    flat = truths.reshape(-1, *truths.shape[-2:])
    entries = flat.reshape(len(flat), -1).view(float).T
    risk = -entropy(flat)
    for rows, log_likelihood in design.log_likelihoods(flat, design.dim**2):
        cross, missed = (
            matrices.reshape(len(rows), -1).view(float) @ entries
            for matrices in log_and_kernel(np.asarray(estimator.estimate(rows), dtype=complex))
        )
        risk -= np.einsum("ij,ij->j", np.exp(log_likelihood), cross)
        risk[((missed > ZERO_WEIGHT) & (log_likelihood > LOG_ZERO / 2)).any(axis=0)] = np.inf
    return np.asarray(np.maximum(risk, 0).reshape(truths.shape[:-2]))


def risk_at_chances(estimator: Estimator, state: ComplexArray, chances: list[FloatArray]) -> float:
    """The exact risk at a state, if each setting's outcomes really come with these chances."""
    blind = (Povm(own[:, None, None] * np.eye(len(state))) for own in chances)
    design = Design(tuple(blind), estimator.design.shots)
    return float(exact_risk(SimpleNamespace(design=design, estimate=estimator.estimate), state))
