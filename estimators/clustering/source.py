"""The source: each system is in one of two uniformly random pure states, by a fair coin."""

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.checks import real_array, whole_number
from qdecide.estimators.errors import InputError
from qdecide.estimators.states import haar_vectors

MAX_SYSTEMS = 10**7
MAX_DIM = 10**6


def checked_size(systems: int, dim: int, most: int = MAX_SYSTEMS) -> tuple[int, int]:
    """The number of systems and their dimension, if they make a clustering problem."""
    return whole_number("systems", systems, 2, most), whole_number("dim", dim, 2, MAX_DIM)


def checked_labels(name: str, labels: ArrayLike) -> IntArray:
    """One clustering: a 0 or a 1 for each of two or more systems."""
    values = real_array(name, labels)
    if values.ndim != 1 or len(values) < 2 or not np.isin(values, (0, 1)).all():
        raise InputError(f"{name} must be a 0 or a 1 for each of two or more systems")
    return values.astype(np.int64)


def draw_source(
    systems: int, dim: int, draws: int, rng: np.random.Generator
) -> tuple[ComplexArray, IntArray]:
    """Pairs of states, (draws, 2, dim), and which of the two each system is in."""
    return haar_vectors(dim, (draws, 2), rng), rng.integers(2, size=(draws, systems))


def system_states(pairs: ComplexArray, labels: IntArray) -> ComplexArray:
    """The state of each system, (draws, systems, dim)."""
    return np.take_along_axis(pairs, labels[:, :, None], axis=1)


def canonical(labels: IntArray) -> IntArray:
    """The same clusterings, with the first system's cluster called 0."""
    return np.asarray(labels ^ labels[..., :1])


def smaller_as_ones(labels: IntArray) -> IntArray:
    """The same clusterings, with the smaller cluster called 1. Equal ones keep their labels."""
    return np.asarray(labels ^ (2 * labels.sum(axis=-1, keepdims=True) > labels.shape[-1]))


def is_same_clustering(first: IntArray, second: IntArray) -> np.ndarray:
    """Whether two lists of labels split the systems alike."""
    return np.asarray((canonical(first) == canonical(second)).all(axis=-1))


def all_clusterings(systems: int) -> IntArray:
    """The 2^(N-1) canonical clusterings, one a row."""
    return np.asarray(2 * np.arange(2 ** (systems - 1))[:, None] >> np.arange(systems) & 1)


def clustering_index(labels: IntArray) -> IntArray:
    """The row of `all_clusterings` for each list of labels."""
    return np.asarray(canonical(labels)[..., 1:] @ (1 << np.arange(labels.shape[-1] - 1)))


def together(guesses: IntArray, counts: IntArray) -> IntArray:
    """`[i, j]`: how many of the counted guesses put systems i and j in one cluster."""
    signs = 1 - 2 * guesses
    return np.asarray(((counts * signs.T) @ signs + counts.sum()) // 2)


def sorting_order(guess: ArrayLike) -> tuple[int, ...]:
    """The systems in sorted order: those of the larger cluster, then those of the smaller."""
    smaller = smaller_as_ones(canonical(checked_labels("guess", guess)))
    return tuple(np.argsort(smaller, kind="stable").tolist())


def mean_states(systems: int, dim: int) -> FloatArray:
    """Eq. (3) as dense matrices, one for each of `all_clusterings`; system 0 varies fastest."""
    digits = np.array(np.unravel_index(np.arange(dim**systems), (dim,) * systems))[::-1].T
    states = []
    for labels in all_clusterings(systems):
        # Two strings are joined if each cluster holds the same symbols in both.
        contents = np.sort(digits + dim * labels, axis=1)
        joined = (contents[:, None] == contents).all(axis=-1)
        projector = joined / joined.sum(axis=1)
        states.append(projector / np.trace(projector))
    return np.array(states)
