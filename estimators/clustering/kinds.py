"""Clustering with more than two kinds of state, which the clustering paper leaves open.

Each system takes one of K uniformly random pure states. The mean state of a clustering with the
cluster sizes μ is a multiple of a projector, which reaches just the shapes λ that dominate μ. So
the best measurement finds the shape, and guesses the sizes whose weighted projector is the largest
among those. The best sizes are not always the shape itself.
"""

import math
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations

from qdecide.estimators.checks import whole_number
from qdecide.estimators.clustering.classical import partition_count
from qdecide.estimators.clustering.source import checked_size
from qdecide.estimators.errors import InputError
from qdecide.estimators.symmetric_group.young import Shape, partitions

MAX_KINDS = 10**6
MAX_SHAPES = 50_000
MAX_CLASSICAL_SYSTEMS = 18


def checked_kinds(kinds: int) -> int:
    """Return the number of kinds of state, or refuse it."""
    return whole_number("kinds", kinds, least=2, most=MAX_KINDS)


def size_probabilities(systems: int, kinds: int) -> dict[Shape, float]:
    """Give the probability of each set of cluster sizes, when each system takes a random kind."""
    return {
        sizes: math.exp(
            _log_prior(systems, kinds, len(sizes))
            + _log_factorials(systems)
            - _log_factorials(*sizes, *Counter(sizes).values())
        )
        for sizes in partitions(systems, kinds)
    }


def sizes_to_guess(systems: int, dim: int, kinds: int) -> dict[Shape, Shape]:
    """Find the cluster sizes that the optimal measurement guesses in each shape.

    Args:
        systems: The number of systems.
        dim: Their dimension.
        kinds: The number of unknown states.

    Returns:
        The best sizes for each shape that can occur. The shape itself wins a tie.

    Raises:
        InputError: If an argument is out of range, or there are more than 50,000 sets of sizes.

    Examples:
        >>> sizes_to_guess(3, dim=3, kinds=3)
        {(1, 1, 1): (1, 1, 1), (2, 1): (2, 1), (3,): (2, 1)}
    """
    best = _best_weights(*checked_size(systems, dim), checked_kinds(kinds))
    return {shape: sizes for shape, (_, sizes) in best.items()}


def quantum_kinds_success(systems: int, dim: int, kinds: int) -> float:
    """Sum the optimal success over the shapes, as `clustering_success` describes it."""
    return math.fsum(
        math.exp(log_weight + _log_shape_dimension(shape, dim))
        for shape, (log_weight, _) in _best_weights(systems, dim, kinds).items()
    )


def classical_kinds_success(systems: int, dim: int, kinds: int) -> float:
    """Sum the success of the likeliest guess over the counts of the symbols in a fixed basis.

    The log-likelihood is convex in the number of equal symbols moved between two clusters. So the
    likeliest clustering keeps equal symbols together, but for some that stand alone.
    """
    whole_number("systems, for the classical optimum,", systems, most=MAX_CLASSICAL_SYSTEMS)
    rising = [_log_rising(dim, size) for size in range(systems + 1)]
    priors = [_log_prior(systems, kinds, count) for count in range(min(systems, kinds) + 1)]

    def total(counts: Shape, splits: dict[Shape, float]) -> float:
        """`splits` holds the largest product of factorials for each set of cluster sizes so far."""
        if not (left := systems - sum(counts)):
            likeliest = max(
                value + priors[len(sizes)] - sum(rising[size] for size in sizes)
                for sizes, value in splits.items()
            )
            strings = _log_factorials(systems) - _log_factorials(*counts, *Counter(counts).values())
            return math.exp(likeliest + strings + math.log(math.perm(dim, len(counts))))
        least, most = -(-left // (dim - len(counts))), min((left, *counts))
        return sum(
            total((*counts, count), _with_symbol(splits, count, kinds))
            for count in range(least, most + 1)
        )

    return total((), {(): 0.0})


def _with_symbol(splits: dict[Shape, float], count: int, kinds: int) -> dict[Shape, float]:
    """Place `count` equal symbols: some alone, and the others in one cluster, old or new."""
    grown: dict[Shape, float] = {}
    for alone in range(min(count, kinds)):
        gain = _log_factorials(count - alone)
        for sizes, value in splits.items():
            for size, place in {size: place for place, size in enumerate((*sizes, 0))}.items():
                parts = (*sizes[:place], size + count - alone, *sizes[place + 1 :], *(1,) * alone)
                if len(parts) <= kinds:
                    key = tuple(sorted(parts, reverse=True))
                    grown[key] = max(grown.get(key, 0), value + gain)
    return grown


def _best_weights(systems: int, dim: int, kinds: int) -> dict[Shape, tuple[float, Shape]]:
    """For each shape, the log of the largest prior over a projector's rank, and its sizes."""
    if partition_count(systems, kinds, MAX_SHAPES) > MAX_SHAPES:
        raise InputError(
            f"{systems:,} systems of {kinds:,} kinds have more than {MAX_SHAPES:,} sets of cluster "
            "sizes, which is the limit"
        )
    best: dict[Shape, tuple[float, Shape]] = {}
    # In this order each shape comes after all that it dominates.
    for shape in reversed(partitions(systems, kinds)):
        rank = sum(_log_rising(dim, size) for size in shape) - _log_factorials(*shape)
        own = _log_prior(systems, kinds, len(shape)) - rank, shape
        below = max((best[each] for each in _one_box_lower(shape) if each in best), default=own)
        best[shape] = below if below[0] > own[0] + 1e-10 else own
    return {shape: found for shape, found in best.items() if len(shape) <= dim}


def _one_box_lower(shape: Shape) -> Iterator[Shape]:
    for long, short in combinations(sorted({*shape, 0}, reverse=True), 2):
        if long - short > 1:
            rows = [*shape, 0]
            rows[rows.index(long)] -= 1
            rows[rows.index(short)] += 1
            yield tuple(sorted(filter(None, rows), reverse=True))


def _log_shape_dimension(shape: Shape, dim: int) -> float:
    """The product of a shape's dimensions for U(d) and for the symmetric group, by its hooks."""
    lengths = [row + len(shape) - 1 - index for index, row in enumerate(shape)]
    hooks = _log_factorials(*lengths) - sum(math.log(a - b) for a, b in combinations(lengths, 2))
    contents = sum(_log_rising(dim - index, row) for index, row in enumerate(shape))
    return _log_factorials(sum(shape)) + contents - 2 * hooks


def _log_prior(systems: int, kinds: int, clusters: int) -> float:
    return math.log(math.perm(kinds, clusters)) - systems * math.log(kinds)


@lru_cache(maxsize=4096)
def _log_rising(start: int, count: int) -> float:
    return math.log(math.perm(start + count - 1, count))


def _log_factorials(*numbers: int) -> float:
    return sum(math.lgamma(number + 1) for number in numbers)
