"""Clustering symbols from two unknown distributions: Appendix F of the clustering paper."""

import math
from collections.abc import Hashable, Iterable

import numpy as np

from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.clustering.source import canonical, checked_size
from qdecide.estimators.errors import InputError

MAX_SYMBOLS = 100_000
# The exact success visits each partition of N into at most d parts.
MAX_PARTITIONS = 3_000_000


def cluster_symbols(symbols: Iterable[Hashable]) -> tuple[int, ...]:
    """Cluster symbols that come from two unknown distributions, with the optimal rule.

    Equal symbols stay together, and the two clusters are as equal in size as that allows. This is
    Appendix F of the clustering paper.

    Args:
        symbols: A string, or any hashable values.

    Returns:
        A 0 or a 1 for each symbol. The first label is 0.

    Raises:
        InputError: If the symbols are not hashable, fewer than 2, or more than 100,000.

    Examples:
        >>> cluster_symbols("abacca")
        (0, 1, 0, 1, 1, 0)
    """
    numbers: dict[Hashable, int] = {}
    try:
        string = [numbers.setdefault(symbol, len(numbers)) for symbol in symbols]
    except TypeError:
        raise InputError("symbols must be a string, or a list of hashable values") from None
    if not 2 <= len(string) <= MAX_SYMBOLS:
        raise InputError(f"clustering takes 2 to {MAX_SYMBOLS:,} symbols, not {len(string):,}")
    sides = balanced_split(np.bincount(string).tolist())
    return tuple(canonical(np.array(sides)[string]).tolist())


def classical_guesses(strings: IntArray) -> IntArray:
    """Apply `cluster_symbols` to each string along the last axis."""
    distinct, which = np.unique(strings.reshape(-1, strings.shape[-1]), axis=0, return_inverse=True)
    guesses = np.array([cluster_symbols(string) for string in distinct.tolist()])
    return np.asarray(guesses[which].reshape(strings.shape))


def balanced_split(sizes: list[int]) -> list[int]:
    """Solve the partition problem exactly: a side for each group, with the least difference."""
    # Groups of one size go in bundles of 1, 2, 4, ..., so there are about √N steps, not N.
    groups: dict[int, list[int]] = {}
    for index, size in enumerate(sizes):
        groups.setdefault(size, []).append(index)
    bundles = [
        members[2**power - 1 : 2 ** (power + 1) - 1]
        for members in groups.values()
        for power in range(len(members).bit_length())
    ]
    reachable = [1]  # Bit s is set where the bundles so far can sum to s.
    for bundle in bundles:
        reachable.append(reachable[-1] | reachable[-1] << len(bundle) * sizes[bundle[0]])
    left = _largest_up_to(reachable.pop(), sum(sizes) // 2)
    sides = [0] * len(sizes)
    for bundle in reversed(bundles):
        if not reachable.pop() >> left & 1:
            left -= len(bundle) * sizes[bundle[0]]
            for index in bundle:
                sides[index] = 1
    return sides


def unknown_distribution_success(systems: int, dim: int) -> float:
    """Average the success of `cluster_symbols` over two uniformly random distributions.

    This is Eq. (F13) of the clustering paper.

    Args:
        systems: The length of the string.
        dim: The number of different symbols.

    Returns:
        The probability of a wholly right guess.

    Raises:
        InputError: If the sum has more than three million terms.
    """
    systems, dim = checked_size(systems, dim)
    if partition_count(systems, dim, MAX_PARTITIONS) > MAX_PARTITIONS:
        raise InputError(
            f"the exact classical success for {systems:,} systems in dimension {dim:,} needs more "
            f"than {MAX_PARTITIONS:,} terms; success_asymptote gives its limit"
        )
    splits, log_counts = _best_splits(systems, dim)
    # log((d-1+n)!/(d-1)!), which stays accurate for large d.
    rising = np.concatenate([[0], np.cumsum(np.log(np.arange(dim, dim + systems)))])
    scale = math.lgamma(systems + 1) - (systems - 1) * math.log(2)
    return float(np.exp(scale + log_counts - rising[splits] - rising[systems - splits]).sum())


def _largest_up_to(reachable: int, most: int) -> int:
    return (reachable & (2 << most) - 1).bit_length() - 1


def _best_splits(systems: int, dim: int) -> tuple[IntArray, FloatArray]:
    """For each partition: its best split, and the log of the ways to give its parts symbols."""
    left, last, run = np.array([systems]), np.array([systems + 1]), np.array([0])
    log_ways, sums = np.zeros(1), np.array([1], dtype=object)
    splits, log_counts = [], []
    for slots in range(dim, max(dim - systems, 0), -1):
        least, most = -(-left // slots), np.minimum(last, left)
        parent = np.repeat(np.arange(len(left)), most - least + 1)
        part = least[parent] + np.arange(len(parent)) - np.searchsorted(parent, parent)
        run = np.where(part == last[parent], run[parent] + 1, 1)
        left, log_ways = left[parent] - part, log_ways[parent] + np.log(slots / run)
        sums = sums[parent] | sums[parent] << part.astype(object)
        done = left == 0
        splits += [_largest_up_to(each, systems // 2) for each in sums[done]]
        log_counts.append(log_ways[done])
        left, last, run, log_ways, sums = (x[~done] for x in (left, part, run, log_ways, sums))
    return np.array(splits), np.concatenate(log_counts)


def partition_count(total: int, parts: int, limit: int) -> float:
    """Count the partitions of `total` into at most `parts` parts, stopping once past `limit`."""
    ways = np.ones(total + 1)
    for size in range(2, min(parts, total) + 1):
        if ways[total] > limit:
            break
        for start in range(size):
            ways[start::size] = np.cumsum(ways[start::size])
    return float(ways[total])
