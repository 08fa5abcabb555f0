"""All count vectors of a design, held as two short tables of their left and right halves."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from qdecide.estimators.arrays import IntArray
from qdecide.estimators.measurements.design import Design, compositions
from qdecide.estimators.minimax.clock import tick, ticking_chunks
from qdecide.estimators.minimax.models.symmetry import fingerprint_digits


class CountTable:
    """The table of all count vectors, which is never formed as a whole.

    Its rows come in blocks. A block pairs each left half of one sum with each right half that
    makes up the rest of the copies.

    Attributes:
        cut: The number of effects in the left half.
        halves: The left halves and the right halves, each in the order of their sums.
    """

    def __init__(self, design: Design) -> None:
        design.check_enumerable()
        settings, shots, middle = design.settings, design.shots, len(design.settings) // 2
        if middle:
            halves = [Design(s, shots).all_counts() for s in (settings[:middle], settings[middle:])]
        else:
            sizes = len(settings[0]) // 2, (len(settings[0]) + 1) // 2
            halves = [compositions(shots, size + 1)[:, :size] for size in sizes]
        self.halves = [half[np.argsort(half.sum(axis=1), kind="stable")] for half in halves]
        self.cut, self._width = halves[0].shape[1], len(design.effects)
        left_sums, right_sums = (half.sum(axis=1) for half in self.halves)
        # For each left half: its first partner, its number of partners, and its first row.
        self._partner = np.searchsorted(right_sums, design.copies - left_sums)
        numbers = np.bincount(right_sums)[design.copies - left_sums]
        self._starts = np.append(0, np.cumsum(numbers))
        self._blocks = []
        for first, end in pairwise(
            np.flatnonzero(np.diff(left_sums, prepend=-1, append=-1)).tolist()
        ):
            tick()
            partner, partners = int(self._partner[first]), int(numbers[first])
            rows = slice(int(self._starts[first]), int(self._starts[end]))
            self._blocks.append((rows, slice(first, end), slice(partner, partner + partners)))

    def __len__(self) -> int:
        return int(self._starts[-1])

    def blocks(self) -> Iterator[tuple[slice, slice, slice]]:
        """For each block: its rows, its left halves and its right halves."""
        for number, block in enumerate(self._blocks):
            if not number % 16:
                tick()
            yield block

    def counts(self, rows: IntArray) -> IntArray:
        """The count vectors in these rows."""
        left = np.searchsorted(self._starts, rows, side="right") - 1
        right = rows - self._starts[left] + self._partner[left]
        return np.hstack([self.halves[0][left], self.halves[1][right]])

    def orbits(self, permutations: IntArray) -> IntArray:
        """For each orbit under permutations of the effects, the row of every image of one member.

        The result has the shape (orbits, permutations).
        """
        if len(permutations) == 1:
            return np.arange(len(self))[:, None]
        digits, inverses = fingerprint_digits(self._width), np.argsort(permutations, axis=1)
        in_left = np.arange(self._width) < self.cut
        keys = [self.halves[0] @ digits[in_left], self.halves[1] @ digits[~in_left]]
        orders = [np.argsort(own) for own in keys]
        keys = [own[order] for own, order in zip(keys, orders, strict=True)]
        found = []
        for part in ticking_chunks(len(self), self._width):
            counts = self.counts(np.arange(*part.indices(len(self))))
            # The member with the least fingerprint stands for its orbit.
            for inverse in inverses:
                counts = counts[counts @ digits <= counts @ digits[inverse]]
            left, right = (
                order[np.searchsorted(own, counts @ (digits * side)[inverses].T)]
                for own, order, side in zip(keys, orders, (in_left, ~in_left), strict=True)
            )
            found.append(self._starts[left] + right - self._partner[left])
        return np.concatenate(found)
