"""The exact distribution of the optimal measurement's guesses, computed without a circuit.

Written in a basis that holds the larger cluster's state, the smaller cluster has a binomial number
of ones. That fixes the probabilities of the shapes, and a shape fixes those of the guesses.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache, partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh_tridiagonal
from scipy.special import gammaln, softmax, xlogy

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.checks import number_between, whole_number
from qdecide.estimators.clustering.costs import CostFunction, cost_table
from qdecide.estimators.clustering.guessing import guess_sizes
from qdecide.estimators.clustering.source import (
    all_clusterings,
    canonical,
    checked_labels,
    checked_size,
    smaller_as_ones,
)
from qdecide.estimators.states import purity
from qdecide.estimators.statistics.measured import ROUNDING
from qdecide.estimators.statistics.seeds import Seed, generator
from qdecide.estimators.symmetric_group.irreps import coupling_matrix, paths, schur_vector

MAX_DISTRIBUTION_SYSTEMS = 10_000
MAX_DENSE_SYSTEMS = 10


def guess_distribution(
    systems: int, size: int, overlap: float, *, dim: int = 2, cost: CostFunction = "error"
) -> FloatArray:
    """Compute the distribution of the optimal measurement's guesses for one source.

    Args:
        systems: The number of systems, at most 10,000.
        size: The size of the true smaller cluster.
        overlap: The size of the inner product of the two states, not squared.
        dim: The dimension that the measurement is made for.
        cost: The cost that it is made for, as in `optimal_guessing`.

    Returns:
        At `[n, i]`, the probability of guessing a smaller cluster of n systems, i of them from the
        true one. All guesses with the same n and i are equally likely.

    Raises:
        InputError: If an argument is out of range.

    Examples:
        >>> guess_distribution(2, size=1, overlap=0).round(3).tolist()
        [[0.5, 0.0], [0.25, 0.25]]
    """
    systems, dim = checked_size(systems, dim, MAX_DISTRIBUTION_SYSTEMS)
    size = whole_number("size", size, least=0, most=systems // 2)
    squared = np.array([number_between("overlap", overlap, 0, 1) ** 2])
    return np.asarray(guess_tables(systems, size, squared, guess_sizes(systems, dim, cost))[0])


def guess_tables(systems: int, size: int, squared: FloatArray, sizes: Sequence[int]) -> FloatArray:
    """Stack `guess_distribution` over squared overlaps, for the rule that guesses `sizes[k]`."""
    ones = ones_probabilities(size, squared)
    shapes = np.zeros_like(ones)
    for count in np.flatnonzero(ones.any(axis=0)).tolist():
        shapes[:, : count + 1] += np.outer(
            ones[:, count], shape_probabilities(systems, size, count)
        )
    tables = np.zeros((len(squared), systems // 2 + 1, size + 1))
    for shape in np.flatnonzero(shapes.any(axis=0)).tolist():
        shared = _shared(systems, size, shape, sizes[shape])
        tables[:, sizes[shape], : len(shared)] += np.outer(shapes[:, shape], shared)
    return tables


def sample_guesses(
    truth: ArrayLike,
    overlap: float,
    trials: int,
    *,
    dim: int = 2,
    cost: CostFunction = "error",
    seed: Seed = None,
) -> IntArray:
    """Draw guesses of the optimal measurement from `guess_distribution`, without a circuit.

    Args:
        truth: A 0 or a 1 for each system.
        overlap: The size of the inner product of the two states, not squared.
        trials: The number of guesses.
        dim: The dimension that the measurement is made for.
        cost: The cost that it is made for, as in `optimal_guessing`.
        seed: An integer or a generator that decides the draws.

    Returns:
        One guess in each row.

    Raises:
        InputError: If an argument is out of range, or the guesses hold more than 10^8 labels.

    Examples:
        >>> sample_guesses([0, 1, 1], overlap=1, trials=2).tolist()
        [[0, 0, 0], [0, 0, 0]]
    """
    labels, rng = checked_labels("truth", truth), generator(seed)
    trials = whole_number("trials", trials, most=10**8 // len(labels))
    smaller = smaller_as_ones(labels).astype(bool)
    table = guess_distribution(len(labels), int(smaller.sum()), overlap, dim=dim, cost=cost)
    drawn = rng.choice(table.size, size=(trials, 1), p=table.ravel())
    guessed, shared = np.divmod(drawn, table.shape[1])
    guesses = np.zeros((trials, len(labels)), dtype=np.int64)
    for members, count in ((smaller, shared), (~smaller, guessed - shared)):
        guesses[:, members] = rng.permuted(np.arange(members.sum()) < count, axis=1)
    return canonical(guesses)


def sample_costs(
    systems: int, dim: int, cost: CostFunction, trials: int, rng: np.random.Generator
) -> FloatArray:
    """Draw whole trials, of the source and then the optimal measurement, and give their costs."""
    labelled = rng.binomial(systems, 0.5, trials)
    size = np.minimum(labelled, systems - labelled)
    ones = rng.binomial(size, rng.beta(dim - 1, 1, trials))
    sizes, costs = np.array(guess_sizes(systems, dim, cost)), np.ones(trials)
    # A shape is at most the number of ones, so with too few the guess has the wrong size.
    open_trials = ones == size if cost == "error" else np.full(trials, True)
    size, ones = size[open_trials], ones[open_trials]
    shape = _draw_each(partial(shape_probabilities, systems), (size, ones), rng)
    guessed = sizes[shape]
    shared = _draw_each(partial(_shared, systems), (size, shape, guessed), rng)
    if cost != "error":
        return np.asarray(cost_table(systems, dim, cost)[guessed, size, shared])
    costs[open_trials] = (guessed + size - 2 * shared) % systems > 0
    return costs


def shape_probabilities(systems: int, size: int, ones: int) -> FloatArray:
    """Give the probability of each shape, if `ones` ones lie evenly among `size` qubits."""
    k = np.arange(ones + 1)
    falling = gammaln(systems - ones - k + 1) + gammaln(size - k + 1)
    falling -= gammaln(ones - k + 1) + gammaln(systems - size - k + 1)
    dimension = _log_comb(systems, k) + np.log((systems - 2 * k + 1) / (systems - k + 1))
    return np.asarray(softmax(dimension + falling))


def product_guess_probabilities(vectors: ComplexArray, sizes: tuple[int, ...]) -> FloatArray | None:
    """Give the probability of each of `all_clusterings`, for pure states of shape (systems, dim).

    The result is None if the systems are too many, or if their states span more than a qubit.
    """
    systems = len(vectors)
    left, strengths, _ = np.linalg.svd(vectors, full_matrices=False)
    if systems > MAX_DENSE_SYSTEMS or (strengths[2:] > 1e-9).any():
        return None
    state = np.ones(1, dtype=complex)
    for qubit in (left * strengths)[:, :2]:
        state = np.kron(qubit, state)
    strings = np.zeros(2**systems)
    for shape, guessed in enumerate(sizes):
        ends = np.array([schur_vector(path, guessed or shape) for path in paths(systems, shape)])
        for weight in range(shape, systems - shape + 1):
            amplitudes = [schur_vector(path, weight) @ state for path in paths(systems, shape)]
            probabilities = np.abs(amplitudes @ ends) ** 2
            strings += (
                probabilities if guessed else probabilities.sum() * (np.arange(2**systems) == 0)
            )
    values = all_clusterings(systems) @ (1 << np.arange(systems))
    return np.asarray(strings[values] + strings[~values])


def exact_guess_probabilities(states: ComplexArray, sizes: tuple[int, ...]) -> FloatArray | None:
    """Apply `product_guess_probabilities` to density matrices, or give None if any is mixed."""
    if purity(states).min() < 1 - ROUNDING:
        return None
    return product_guess_probabilities(np.linalg.eigh(states)[1][..., -1], sizes)


def _draw_each(
    probabilities: Callable[..., FloatArray],
    arguments: tuple[IntArray, ...],
    rng: np.random.Generator,
) -> IntArray:
    """Draw from `probabilities(*row)` for each row of the arguments. Equal rows share a call."""
    keys = np.ravel_multi_index(arguments, [each.max(initial=0) + 1 for each in arguments])
    order, drawn = np.argsort(keys, kind="stable"), np.zeros(len(keys), dtype=np.int64)
    for rows in np.split(order, np.unique(keys[order], return_index=True)[1])[1:]:
        own = probabilities(*(int(each[rows[0]]) for each in arguments))
        drawn[rows] = rng.choice(len(own), len(rows), p=own)
    return drawn


@lru_cache(maxsize=1024)
def _shared(systems: int, size: int, shape: int, guessed: int) -> FloatArray:
    """Squared Clebsch-Gordan coefficients: how the guessed ones divide between the clusters."""
    if min(size, guessed) == 0:
        return np.ones(1)
    _, diagonal, beside = coupling_matrix(size, systems - size, guessed)
    index = len(diagonal) - 1 - shape
    vector = eigh_tridiagonal(diagonal, beside, select="i", select_range=(index, index))[1]
    return np.asarray(vector[:, 0] ** 2)


def ones_probabilities(size: int, squared: FloatArray) -> FloatArray:
    """Give, at `[overlap, w]`, the binomial probability of w ones in the smaller cluster."""
    ones, same = np.arange(size + 1), squared[:, None]
    logs = _log_comb(size, ones) + xlogy(ones, 1 - same) + xlogy(size - ones, same)
    return np.asarray(softmax(logs, axis=1))


def _log_comb(total: int, chosen: IntArray) -> FloatArray:
    return np.asarray(gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1))
