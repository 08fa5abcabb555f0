"""The exact distribution of the optimal measurement's guesses, computed without a circuit.

Written in a basis that holds the larger cluster's state, the smaller cluster has a binomial number
of ones. That fixes the chances of the shapes, and a shape fixes those of the guesses.
"""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh_tridiagonal
from scipy.special import gammaln, softmax, xlogy

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.checks import number_between, whole_number
from qdecide.estimators.clustering.costs import Cost, cost_table
from qdecide.estimators.clustering.guessing import guess_sizes
from qdecide.estimators.clustering.source import (
    all_clusterings,
    canonical,
    checked_labels,
    checked_size,
    smaller_as_ones,
)
from qdecide.estimators.clustering.success import fair_binomial
from qdecide.estimators.statistics.seeds import Seed, generator
from qdecide.estimators.symmetric_group.irreps import coupling_matrix, paths, schur_vector

MAX_DISTRIBUTION_SYSTEMS = 10_000
MAX_DENSE_SYSTEMS = 10


def guess_distribution(
    systems: int, size: int, overlap: float, *, dim: int = 2, cost: Cost = "error"
) -> FloatArray:
    """`[n, i]`: the chance of guessing a cluster of n systems, i of them from the true smaller one.

    The true smaller cluster has `size` systems, and the two states have |<φ0|φ1>| = `overlap`.
    All guesses with the same n and i are equally likely.
    """
    systems, dim = checked_size(systems, dim, MAX_DISTRIBUTION_SYSTEMS)
    size = whole_number("size", size, least=0, most=systems // 2)
    same, ones = number_between("overlap", overlap, 0, 1) ** 2, np.arange(size + 1)
    binomial = softmax(_log_comb(size, ones) + xlogy(ones, 1 - same) + xlogy(size - ones, same))
    shapes = np.zeros(size + 1)
    for count in np.flatnonzero(binomial).tolist():
        shapes[: count + 1] += binomial[count] * shape_chances(systems, size, count)
    table, sizes = np.zeros((systems // 2 + 1, size + 1)), guess_sizes(systems, dim, cost)
    for shape in np.flatnonzero(shapes):
        guessed = sizes[shape]
        shared = _shared_chances(systems, size, shape, guessed)
        table[guessed, : len(shared)] += shapes[shape] * shared
    return table


def sample_guesses(
    truth: ArrayLike,
    overlap: float,
    trials: int,
    *,
    dim: int = 2,
    cost: Cost = "error",
    seed: Seed = None,
) -> IntArray:
    """Draw guesses, one a row, from `guess_distribution`. No circuit is run."""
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
    systems: int, dim: int, cost: Cost, trials: int, rng: np.random.Generator
) -> FloatArray:
    """The cost in each of some whole trials, of the source and then the optimal measurement."""
    labelled = rng.binomial(systems, 0.5, trials)
    size = np.minimum(labelled, systems - labelled)
    ones = rng.binomial(size, rng.beta(dim - 1, 1, trials))
    sizes, costs = np.array(guess_sizes(systems, dim, cost)), np.ones(trials)
    # A shape is at most the number of ones, so with too few the guess has the wrong size.
    open_trials = ones == size if cost == "error" else np.full(trials, True)
    size, ones = size[open_trials], ones[open_trials]
    shape = _draw_each(partial(shape_chances, systems), (size, ones), rng)
    guessed = sizes[shape]
    shared = _draw_each(partial(_shared_chances, systems), (size, shape, guessed), rng)
    if cost != "error":
        return np.asarray(cost_table(systems, dim, cost)[guessed, size, shared])
    costs[open_trials] = (guessed + size - 2 * shared) % systems > 0
    return costs


def shape_chances(systems: int, size: int, ones: int) -> FloatArray:
    """The chance of each shape, if `ones` ones lie symmetrically among `size` of the qubits."""
    k = np.arange(ones + 1)
    falling = gammaln(systems - ones - k + 1) + gammaln(size - k + 1)
    falling -= gammaln(ones - k + 1) + gammaln(systems - size - k + 1)
    dimension = _log_comb(systems, k) + np.log((systems - 2 * k + 1) / (systems - k + 1))
    return np.asarray(softmax(dimension + falling))


def product_guess_chances(vectors: ComplexArray, sizes: tuple[int, ...]) -> FloatArray | None:
    """The chance of each of `all_clusterings`, for systems in these pure states, (systems, dim).

    None if the systems are too many, or if their states span more than a qubit.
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
            chances = np.abs(amplitudes @ ends) ** 2
            strings += chances if guessed else chances.sum() * (np.arange(2**systems) == 0)
    values = all_clusterings(systems) @ (1 << np.arange(systems))
    return np.asarray(strings[values] + strings[~values])


def survivor_fidelity(systems: int) -> float:
    """The mean fidelity of a qubit left by the measurement with the larger cluster's state.

    The mean is over unequal clusters. Where the guess is right the fidelity is 1, since the shape
    then pairs each qubit of the smaller cluster into a singlet with one of the larger.
    """
    sizes = range((systems + 1) // 2)
    means = []
    for size in sizes:
        by_ones = []
        for ones in range(size + 1):
            k = np.arange(ones + 1)
            by_ones.append(
                shape_chances(systems, size, ones) @ ((systems - k - ones) / (systems - 2 * k))
            )
        means.append(np.mean(by_ones))
    return float(np.average(means, weights=fair_binomial(systems)[: len(sizes)]))


def _draw_each(
    chances: Callable[..., FloatArray], arguments: tuple[IntArray, ...], rng: np.random.Generator
) -> IntArray:
    """One draw from `chances(*row)` for each row of the arguments; equal rows share the call."""
    keys = np.ravel_multi_index(arguments, [each.max(initial=0) + 1 for each in arguments])
    order, drawn = np.argsort(keys, kind="stable"), np.zeros(len(keys), dtype=np.int64)
    for rows in np.split(order, np.unique(keys[order], return_index=True)[1])[1:]:
        own = chances(*(int(each[rows[0]]) for each in arguments))
        drawn[rows] = rng.choice(len(own), len(rows), p=own)
    return drawn


@lru_cache(maxsize=1024)
def _shared_chances(systems: int, size: int, shape: int, guessed: int) -> FloatArray:
    """Squared Clebsch-Gordan coefficients: how the guessed ones divide between the clusters."""
    if min(size, guessed) == 0:
        return np.ones(1)
    _, diagonal, beside = coupling_matrix(size, systems - size, guessed)
    index = len(diagonal) - 1 - shape
    vector = eigh_tridiagonal(diagonal, beside, select="i", select_range=(index, index))[1]
    return np.asarray(vector[:, 0] ** 2)


def _log_comb(total: int, chosen: IntArray) -> FloatArray:
    return np.asarray(gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1))
