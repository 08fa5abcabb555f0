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
    r"""The risk of the minimax estimator from one copy under a SIC, in any dimension.

    It is $R(\sigma) = -S(\sigma) + \log(d+1) - (1 + \mathrm{Tr}\,\sigma^2) \log 2 / (d+1)$, and
    holds for every other POVM that is a 2-design too.

    Args:
        states: The true states, as density matrices of shape (..., d, d).

    Returns:
        The risks in nats, of shape (...).

    Raises:
        InputError: If a matrix is not a state.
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
    """The risk $g(r)$, Eq. (17) of the estimation paper, of one copy under an optimal POVM.

    Args:
        radius: The Bloch radius of the true state, from 0 to 1, or an array of them.

    Returns:
        The risk in nats, in the shape of `radius`.

    Raises:
        InputError: If a radius lies outside that range.

    Examples:
        >>> from qdecide.estimators import qubit_risk
        >>> qubit_risk([0, 1]).round(4).tolist()
        [0.0589, 0.6365]
    """
    return one_copy_risk(_on_axis(radius))


def no_observation_risk(radius: ArrayLike) -> FloatArray:
    r"""The risk $g_0(r) = \log 2 - h((1+r)/2)$ of always answering the maximally mixed state.

    The estimation paper misprints it with $h(r)$.

    Args:
        radius: The Bloch radius of the true state, from 0 to 1, or an array of them.

    Returns:
        The risk in nats, in the shape of `radius`.

    Raises:
        InputError: If a radius lies outside that range.
    """
    return math.log(2) - entropy(_on_axis(radius))


def rank_one_risk(povm: Povm, bloch: ArrayLike) -> FloatArray:
    """The risk from one qubit under any POVM of rank one (Lemma 4 of the estimation paper).

    The estimator is that of the optimal class of priors.

    Args:
        povm: A qubit POVM whose effects have rank one.
        bloch: The Bloch vectors of the true states, of shape (..., 3).

    Returns:
        The risks in nats, of shape (...).

    Raises:
        InputError: If the POVM is not of that kind, or a vector lies outside the Bloch ball.
    """
    moments = second_moments(*bloch_form(povm))
    if abs(np.trace(moments) - 1) > 1e-8:
        raise InputError("Lemma 4 needs effects of rank one; exact_risk takes any POVM")
    states = bloch_state(bloch)
    vectors = bloch_vector(states)
    quadratic = np.einsum("...i,ij,...j->...", vectors, moments, vectors)
    return np.asarray((math.log(9 / 2) - math.log(2) * quadratic) / 2 - entropy(states))


def _on_axis(radius: ArrayLike) -> ComplexArray:
    radii = real_array("radius", radius)
    if (radii < 0).any():
        raise InputError(f"radius must not be negative, as {radii.min():g} is")
    return bloch_state(radii[..., None] * np.array([0, 0, 1]))
