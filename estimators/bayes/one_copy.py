"""Closed forms for one copy: Section 4 of the estimation paper, and its extension to any d."""

import math

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, FloatArray, trace
from qdecide.estimators.bayes.prior import Prior
from qdecide.estimators.checks import real_array
from qdecide.estimators.errors import InputError
from qdecide.estimators.loss import entropy
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.measurements.qubit import bloch_form, second_moments
from qdecide.estimators.states import (
    bloch_state,
    bloch_vector,
    density_matrices,
    projectors,
    purity,
)


def one_copy_estimate(outcomes: ComplexArray) -> ComplexArray:
    """(I + |ψ><ψ|)/(d+1): the estimate of Theorem 3 when a rank-one POVM gives the vector ψ."""
    dim = outcomes.shape[-1]
    return np.asarray((np.eye(dim) + projectors(outcomes)) / (dim + 1))


def one_copy_risk(states: ArrayLike) -> FloatArray:
    """The risk of `one_copy_estimate` under a SIC or any other 2-design POVM, in any dimension.

    R(σ) = -S(σ) + log(d+1) - log 2 (1 + Tr σ²)/(d+1).
    """
    truths = density_matrices("states", states)
    dim = truths.shape[-1]
    overlap = (1 + purity(truths)) / (dim + 1)
    return np.asarray(math.log(dim + 1) - entropy(truths) - math.log(2) * overlap)


def effect_prior(povm: Povm) -> Prior:
    """The effects as states, weighted by trace: for a 2-design, a latent information prior."""
    sizes = trace(povm.effects)
    used = sizes > 0
    return Prior(povm.effects[used] / sizes[used, None, None], sizes[used])


def qubit_risk(radius: ArrayLike) -> FloatArray:
    """g(r), Eq. (17): the minimax estimator's risk at Bloch radius r, for an optimal POVM."""
    return one_copy_risk(_on_axis(radius))


def no_observation_risk(radius: ArrayLike) -> FloatArray:
    """g0(r) = log 2 - h((1+r)/2): the risk of answering I/2. The paper misprints it with h(r)."""
    return math.log(2) - entropy(_on_axis(radius))


def rank_one_risk(povm: Povm, bloch: ArrayLike) -> FloatArray:
    """Lemma 4: the risk of an optimal prior's estimator under any rank-one qubit POVM."""
    moments = second_moments(*bloch_form(povm))
    if abs(np.trace(moments) - 1) > 1e-8:
        raise InputError("Lemma 4 needs effects of rank one; exact_risk takes any POVM")
    states = bloch_state(bloch)
    vectors = bloch_vector(states)
    quadratic = np.einsum("...i,ij,...j->...", vectors, moments, vectors)
    return np.asarray((math.log(9 / 2) - math.log(2) * quadratic) / 2 - entropy(states))


def _on_axis(radius: ArrayLike) -> ComplexArray:
    return bloch_state(real_array("radius", radius)[..., None] * np.array([0, 0, 1]))
