"""Covariant costs. Each depends only on the guess's size, the truth's, and their intersection."""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import product
from typing import TypeAlias

import numpy as np

from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.checks import one_of
from qdecide.estimators.clustering.source import smaller_as_ones
from qdecide.estimators.errors import InputError
from qdecide.estimators.symmetric_group.irreps import seed_overlaps, shape_weight

COSTS = ("error", "hamming", "trace", "infidelity")
# A name, or a function of the guess and the truth, each a tuple of 0/1 labels.
CostFunction: TypeAlias = str | Callable[[tuple[int, ...], tuple[int, ...]], float]

_EXHAUSTIVE_SYSTEMS = 7
_SPOT_CHECKS = 4


def checked_cost(cost: CostFunction) -> CostFunction:
    """Return one of `COSTS`, or the function that was given, or refuse the cost."""
    return cost if callable(cost) else one_of("cost", cost, COSTS, besides="a function")


def cost_table(systems: int, dim: int, cost: CostFunction) -> FloatArray:
    """Tabulate a covariant cost.

    Args:
        systems: The number of systems, N.
        dim: The dimension of each.
        cost: One of `COSTS`, or a function. The trace distance is the whole 1-norm, and the
            fidelity is the squared kind.

    Returns:
        At `[n, t, i]`, the cost of guessing n ones when the truth has t, and i of them coincide.
        n and t go up to N/2.

    Raises:
        InputError: If a function is not covariant, or returns anything but a finite number.
    """
    cost = checked_cost(cost)
    return _user_table(systems, cost) if callable(cost) else _named_table(systems, dim, cost)


def costs_of(table: FloatArray, guesses: IntArray, truths: IntArray) -> FloatArray:
    """Look up the cost of each guess; labels run along the last axis, and stacks broadcast."""
    guess, truth = smaller_as_ones(guesses), smaller_as_ones(truths)
    return np.asarray(table[guess.sum(axis=-1), truth.sum(axis=-1), (guess & truth).sum(axis=-1)])


def _orbits(systems: int) -> Iterator[tuple[int, int, int]]:
    for guess, truth in product(range(systems // 2 + 1), repeat=2):
        yield from ((guess, truth, shared) for shared in range(min(guess, truth) + 1))


@lru_cache(maxsize=16)
def _named_table(systems: int, dim: int, cost: str) -> FloatArray:
    sizes = range(systems // 2 + 1)
    weights = np.array([[shape_weight(systems, n, shape, dim) for shape in sizes] for n in sizes])
    table = np.zeros((len(sizes),) * 3)
    for small, large, shared in _orbits(systems):
        if small > large:
            continue
        differing = small + large - 2 * shared
        value = float(min(differing, systems - differing))
        if cost == "error":
            value = min(value, 1)
        elif cost != "hamming" and value:
            # In each shape the two states are pure, so both measures follow from one overlap.
            overlaps = np.zeros(len(sizes))
            overlaps[: small + 1] = seed_overlaps(systems, small, large, shared)
            first, second = weights[small], weights[large]
            if cost == "trace":
                value = np.sqrt((first - second) ** 2 + 4 * first * second * (1 - overlaps)).sum()
            else:
                value = 1 - np.sqrt(first * second * overlaps).sum() ** 2
        table[small, large, shared] = table[large, small, shared] = value
    table.flags.writeable = False
    return table


def _user_table(systems: int, cost: Callable[..., float]) -> FloatArray:
    """Tabulate a function, and test that it is covariant: on all pairs if they are few."""

    def value(guess: IntArray, truth: IntArray) -> float:
        answer = cost(tuple(guess.tolist()), tuple(truth.tolist()))
        if not isinstance(answer, int | float | np.number | np.bool_) or not math.isfinite(answer):
            raise InputError(f"the cost must return a finite number, not {answer!r}")
        return float(answer)

    rng, places = np.random.default_rng(0), np.arange(systems)
    table = np.zeros((systems // 2 + 1,) * 3)
    checks = []
    for guessed, true, shared in _orbits(systems):
        start = guessed - shared
        pair = np.array([places < guessed, (start <= places) & (places < start + true)], dtype=int)
        table[guessed, true, shared] = value(*pair)
        for _ in range(_SPOT_CHECKS):
            checks.append(rng.permutation(pair, axis=1) ^ rng.integers(2, size=(2, 1)))
    if systems <= _EXHAUSTIVE_SYSTEMS:
        checks = list(np.array(list(product((0, 1), repeat=2 * systems))).reshape(-1, 2, systems))
    pairs = np.array(checks)
    for (guess, truth), listed in zip(
        pairs, costs_of(table, pairs[:, 0], pairs[:, 1]), strict=True
    ):
        if not math.isclose(value(guess, truth), listed, rel_tol=1e-9, abs_tol=1e-12):
            raise InputError(
                "the cost is not covariant: reordering the systems, or exchanging the labels 0 "
                f"and 1, changes its value at guess {guess.tolist()} and truth {truth.tolist()}"
            )
    return table
