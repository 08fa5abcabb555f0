"""The source, which puts each system in one of a few unknown states, and lists of labels."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.checks import real_array, whole_number
from qdecide.estimators.errors import InputError

MAX_SYSTEMS = 10**7
MAX_DIM = 10**6


def checked_size(systems: int, dim: int, most: int = MAX_SYSTEMS) -> tuple[int, int]:
    """Return the number of systems, from 2 to `most`, and their dimension, or refuse them."""
    return whole_number("systems", systems, 2, most), whole_number("dim", dim, 2, MAX_DIM)


def checked_labels(name: str, labels: ArrayLike) -> IntArray:
    """Return one clustering, a 0 or a 1 for each system, or refuse it under `name`."""
    values = real_array(name, labels)
    if values.ndim != 1 or len(values) < 2 or not np.isin(values, (0, 1)).all():
        raise InputError(f"{name} must be a 0 or a 1 for each of two or more systems")
    return values.astype(np.int64)


def canonical(labels: IntArray) -> IntArray:
    """Rename two clusters, along the last axis, so that the first system's is called 0."""
    return np.asarray(labels ^ labels[..., :1])


def first_appearance(labels: IntArray) -> IntArray:
    """Number any clusters, along the last axis, in the order in which they first appear."""
    firsts = (labels[..., :, None] == labels[..., None, :]).argmax(axis=-1)
    opened = np.cumsum(firsts == np.arange(labels.shape[-1]), axis=-1) - 1
    return np.take_along_axis(opened, firsts, axis=-1)


def smaller_as_ones(labels: IntArray) -> IntArray:
    """Rename two clusters so that the smaller is called 1. Equal clusters keep their labels."""
    return np.asarray(labels ^ (2 * labels.sum(axis=-1, keepdims=True) > labels.shape[-1]))


def is_same_clustering(first: IntArray, second: IntArray) -> NDArray[np.bool_]:
    """Tell whether two lists of labels split the systems alike. Leading axes broadcast."""
    renamed = canonical if max(first.max(), second.max()) < 2 else first_appearance
    return np.asarray((renamed(first) == renamed(second)).all(axis=-1))


def all_clusterings(systems: int) -> IntArray:
    """List the ways to split some systems into at most two clusters.

    Args:
        systems: The number of systems, N.

    Returns:
        The $2^{N-1}$ clusterings, one in each row. The first label of each is 0.

    Examples:
        >>> all_clusterings(3).tolist()
        [[0, 0, 0], [0, 1, 0], [0, 0, 1], [0, 1, 1]]

    Raises:
        InputError: If `systems` is not a whole number from 1 to 20.
    """
    systems = whole_number("systems", systems, most=20)
    return np.asarray(2 * np.arange(2 ** (systems - 1))[:, None] >> np.arange(systems) & 1)


def clustering_index(labels: IntArray) -> IntArray:
    """Find the row of `all_clusterings` for each list of labels along the last axis."""
    return np.asarray(canonical(labels)[..., 1:] @ (1 << np.arange(labels.shape[-1] - 1)))


def together(guesses: IntArray, counts: NDArray[Any]) -> FloatArray:
    """Count, at `[i, j]`, the guesses that put systems i and j in one cluster."""
    signs = 1 - 2 * guesses
    return np.asarray(((counts * signs.T) @ signs + counts.sum()) / 2)


def sorting_order(guess: ArrayLike) -> tuple[int, ...]:
    """Sort the systems by a clustering, as in Figure 1 of the clustering paper.

    Args:
        guess: A 0 or a 1 for each system.

    Returns:
        The indices of the systems in the larger cluster, then of those in the smaller.

    Raises:
        InputError: If `guess` is not a list of two or more such labels.

    Examples:
        >>> sorting_order((0, 1, 1, 0, 1))
        (1, 2, 4, 0, 3)
    """
    return by_cluster(canonical(checked_labels("guess", guess)))


def by_cluster(labels: IntArray) -> tuple[int, ...]:
    """Sort the systems of any number of clusters, from the largest cluster down."""
    return tuple(np.lexsort([labels, -np.bincount(labels)[labels]]).tolist())


def mean_states(systems: int, dim: int) -> FloatArray:
    """Average the systems' joint state over the two unknown states.

    This is Eq. (3) of the clustering paper.

    Args:
        systems: The number of systems, N.
        dim: The dimension of each, d.

    Returns:
        A dense matrix of size $d^N$ for each of `all_clusterings`. System 0 varies fastest.

    Raises:
        InputError: If the matrices would hold more than $2^{27}$ numbers.
    """
    systems, dim = checked_size(systems, dim, most=9)
    if (2 * dim**2) ** systems > 2**28:
        raise InputError(f"the mean states of {systems} systems of dimension {dim} are too large")
    digits = np.array(np.unravel_index(np.arange(dim**systems), (dim,) * systems))[::-1].T
    states = []
    for labels in all_clusterings(systems):
        # Two strings are joined if each cluster holds the same symbols in both.
        contents = np.sort(digits + dim * labels, axis=1)
        joined = (contents[:, None] == contents).all(axis=-1)
        projector = joined / joined.sum(axis=1)
        states.append(projector / np.trace(projector))
    return np.array(states)
