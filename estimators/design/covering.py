"""Few Pauli settings on many qubits, among which each of some groups meets all of its own."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np

from qdecide.estimators.arrays import IntArray
from qdecide.estimators.progress import report_progress

_ATTEMPTS = 4


def covering_settings(groups: Sequence[Sequence[int]], qubits: int) -> list[str]:
    """Find shared settings for the tomography of several groups of qubits.

    Groups of k qubits need at least 3^k. That many do for neighbouring pairs on a line, a grid or
    a heavy-hexagon lattice, and `3 + 6 ceil(log3 n)` do for any pairs of n qubits.

    Args:
        groups: The qubits of each group.
        qubits: The number of qubits in all.

    Returns:
        Labels with qubit 0 rightmost, in which each group meets every combination of letters.

    Examples:
        >>> len(covering_settings([(q, q + 1) for q in range(99)], 100))
        9
    """
    size = max(map(len, groups))
    table = _linear(groups, qubits, size)
    if table is None:
        rng = np.random.default_rng(0)
        tables = [
            _greedy(groups, qubits, rng) for _ in range(_ATTEMPTS if len(groups) < 500 else 1)
        ]
        table = min([_by_digits(qubits)] * (size == 2) + tables, key=len)
    return ["".join("XYZ"[letter] for letter in row[::-1]) for row in table]


def _words(length: int) -> IntArray:
    return np.array(list(product(range(3), repeat=length))).reshape(3**length, length)


def _linear(groups: Sequence[Sequence[int]], qubits: int, size: int) -> IntArray | None:
    """Let each letter be a linear form of the setting's number, in base 3 and modulo 3.

    A group whose forms are independent meets all its combinations equally often. The qubit with
    the fewest forms left chooses next, as in Brélaz's colouring of graphs.
    """
    words, places = _words(size), 3 ** np.arange(size)[::-1]
    allowed, forms = np.ones((qubits, len(words)), dtype=bool), np.zeros(qubits, dtype=int)
    allowed[:, 0] = False
    members: list[list[Sequence[int]]] = [[] for _ in range(qubits)]
    for group in groups:
        for qubit in group:
            members[qubit].append(group)
    for _ in range(qubits):
        qubit = int(np.where(forms > 0, len(words), allowed.sum(axis=1)).argmin())
        if not allowed[qubit].any():
            return None
        forms[qubit] = allowed[qubit].argmax()
        for group in members[qubit]:
            taken = words[[forms[each] for each in group if forms[each]]]
            allowed[np.ix_(np.array(group), _words(len(taken)) @ taken % 3 @ places)] = False
    return np.asarray(words @ words[forms].T % 3)


def _by_digits(qubits: int) -> IntArray:
    """Two qubits' numbers differ in some digit, where they meet the six unequal pairs."""
    digits = _words(max(1, math.ceil(math.log(qubits, 3) - 1e-9)))[:qubits].T
    rows = [(sign * row + shift) % 3 for row in digits for sign in (1, 2) for shift in range(3)]
    return np.array([*rows, *np.repeat(_words(1), qubits, axis=1)])


def _greedy(groups: Sequence[Sequence[int]], qubits: int, rng: np.random.Generator) -> IntArray:
    """Add settings one by one, each changed letter by letter to meet most of what is missing."""
    places = np.zeros((len(groups), qubits), dtype=np.int64)
    for row, group in zip(places, groups, strict=True):
        row[list(group)] = 3 ** np.arange(len(group))
    sizes = 3 ** np.count_nonzero(places, axis=1)
    missing, rows = np.arange(sizes.max()) < sizes[:, None], []
    members = [np.flatnonzero(column) for column in places.T]
    while missing.any():
        report_progress("Choosing the settings", sizes.sum() - missing.sum(), sizes.sum())
        # Starting from a missing combination makes sure that each setting adds one.
        first, row = missing.sum(axis=1).argmax(), rng.integers(3, size=qubits)
        row[list(groups[first])] = missing[first].argmax() // places[first, list(groups[first])] % 3
        met = places @ row
        for qubit in np.concatenate([rng.permutation(qubits) for _ in range(4)]):
            own = members[qubit]
            options = met[own, None] + places[own, qubit, None] * (np.arange(3) - row[qubit])
            best = (missing[own[:, None], options].sum(axis=0) + rng.random(3)).argmax()
            row[qubit], met[own] = best, options[:, best]
        missing[np.arange(len(groups)), met] = False
        rows.append(row)
    return np.array(rows)
