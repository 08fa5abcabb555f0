"""The posterior under a user's finite set of states, which needs no sampler."""

import numpy as np

from qdecide.estimators.arrays import ComplexArray, row_chunks
from qdecide.estimators.bayes.prior import Prior
from qdecide.estimators.data.likelihood import Likelihood
from qdecide.estimators.errors import InputError


def reweighted(prior: Prior, likelihood: Likelihood) -> Prior:
    """The prior's states under their posterior weights."""
    if prior.dim != likelihood.dim:
        raise InputError(f"the prior is in dimension {prior.dim}, the counts in {likelihood.dim}")
    states, weights = prior.states[prior.weights > 0], prior.weights[prior.weights > 0]
    chunks = row_chunks(len(states), len(likelihood.counts))
    fits = np.concatenate([likelihood.evaluate(states[part])[0] for part in chunks])
    return Prior(states, weights * np.exp(fits - fits.max()))


def systematic_draws(posterior: Prior, count: int) -> ComplexArray:
    """States in proportion to their weights, to within one draw each."""
    marks = (np.arange(count) + 0.5) / count
    return posterior.states[np.searchsorted(np.cumsum(posterior.weights), marks)]
