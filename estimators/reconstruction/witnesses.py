"""Convex functions of a state, each given by its witnesses.

The witness at a state σ is the function's tangent there: a Hermitian matrix W for which Tr(W σ)
is the function's value, and Tr(W ρ) is at most its value at every other state ρ. Each function
takes a stack of states.
"""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from qdecide.estimators.arrays import ComplexArray, dagger
from qdecide.estimators.loss import ZERO_EIGENVALUE
from qdecide.estimators.states import PAULIS, from_spectrum, projectors, purity

Witness: TypeAlias = Callable[[ComplexArray], ComplexArray]


def largest_eigenvalue(states: ComplexArray) -> ComplexArray:
    """The projector on the leading eigenvector."""
    return projectors(np.linalg.eigh(states)[1][..., -1])


def squared_norm(states: ComplexArray) -> ComplexArray:
    """The witness of the purity."""
    return 2 * states - purity(states)[..., None, None] * np.eye(states.shape[-1])


def negative_entropy(states: ComplexArray) -> ComplexArray:
    """The logarithm."""
    values, vectors = np.linalg.eigh(states)
    return from_spectrum(np.log(values.clip(ZERO_EIGENVALUE)), vectors)


def negativity(
    transpose: Callable[[ComplexArray], ComplexArray], states: ComplexArray
) -> ComplexArray:
    """The witness of the negativity, for the given partial transpose.

    Where that has no negative eigenvalue, the least one still shows how near the state is to one.
    """
    values, vectors = np.linalg.eigh(transpose(states))
    return -transpose(from_spectrum(1.0 * (values <= values[..., :1].clip(0)), vectors))


def concurrence(states: ComplexArray) -> ComplexArray:
    """The witness of Wootters' λ1 - λ2 - λ3 - λ4, whose positive part is the concurrence."""
    values, vectors = np.linalg.eigh(states)
    roots = np.sqrt(values.clip(ZERO_EIGENVALUE))[..., None, :]
    factor, flip = vectors * roots, np.kron(PAULIS[1], PAULIS[1])
    _, singular, rows = np.linalg.svd(factor.swapaxes(-1, -2) @ flip @ factor)
    return from_spectrum(singular * (1, -1, -1, -1), (vectors / roots) @ dagger(rows))


def negative_fidelity(root: ComplexArray, states: ComplexArray) -> ComplexArray:
    """The witness of minus the fidelity with the target `root @ dagger(root)`."""
    values, vectors = np.linalg.eigh(dagger(root) @ states @ root)
    # A steeper tangent at a zero eigenvalue would magnify rounding errors.
    overlaps = np.sqrt(values.clip(1e-16))
    return -from_spectrum(overlaps.sum(axis=-1, keepdims=True) / overlaps, root @ vectors)
