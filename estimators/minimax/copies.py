"""Copies of one state, measured by a design, with the counts as the outcome."""

import math
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.coordinates import to_coordinates
from qdecide.estimators.loss import entropy
from qdecide.estimators.measurements.design import Design, compositions, safe_log
from qdecide.estimators.minimax.model import StateFunction, resolution_for
from qdecide.estimators.minimax.stopping import tick, ticking_chunks
from qdecide.estimators.minimax.symmetry import Symmetry, find_symmetry, fingerprint_digits

# States taken at once: enough for fast matrix products, few enough to stay in the cache.
BATCH, MAX_BATCH_ENTRIES = 96, 8_000_000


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


class CopiesModel:
    """The model S_θ(x) = p(x|σ) σ, for the counts x of a design.

    Counts are independent Poisson variables, given their sums. So the likelihood is a product of
    a factor for the first effects and one for the rest, and sums over all counts are matrix
    products of two short tables: the full table of likelihoods is never formed.

    The model is reduced by the design's symmetry that also keeps a family's `marks`. Its tables
    are built on first use, so that the solver's time limit covers them.
    """

    def __init__(self, design: Design, marks: ComplexArray | None = None) -> None:
        self.design, self.dim, self._marks = design, design.dim, marks
        self.resolution = resolution_for(design.copies)
        self._effects = to_coordinates(design.effects)

    @cached_property
    def symmetry(self) -> Symmetry:
        return find_symmetry(self.design, self._marks)

    @property
    def counts(self) -> IntArray:
        """The count vector that stands for each outcome."""
        return self._table.counts(self._orbits[:, self._identity])

    def mix(self, states: ComplexArray, weights: FloatArray) -> FloatArray:
        coordinates, width = to_coordinates(states), self.dim**2
        total = np.zeros((len(self._table), width))
        for part in self._batches(len(states)):
            lefts, rights = self._factors(coordinates[part])
            weighted = weights[part] * coordinates[part].T
            for rows, left, right in self._table.blocks():
                product = (lefts[left, None] * weighted).reshape(-1, lefts.shape[1])
                sums = (product @ rights[right].T).reshape(len(product) // width, width, -1)
                total[rows] += sums.swapaxes(1, 2).reshape(-1, width)
        if len(self.symmetry) == 1:
            return total
        mixed = np.empty((len(self._orbits), width))
        for part in ticking_chunks(len(mixed), len(self._maps)):
            images = total.take(self._orbits[part], axis=0).reshape(-1, len(self._maps))
            mixed[part] = images @ self._maps * self._shares[part, None]
        return mixed

    def operators(self, states: ComplexArray, outcomes: IntArray) -> FloatArray:
        images = self.symmetry.orbits(to_coordinates(states))
        counts = self._table.counts(self._orbits[outcomes, self._identity])
        constant = self.design.log_multiplicity(counts) + np.log(self._shares[outcomes])
        exponents = np.vstack([counts.T, constant])
        operators = np.empty((len(states), images.shape[-1], len(outcomes)))
        for part in ticking_chunks(len(states), len(self.symmetry) * len(outcomes)):
            logs = safe_log(images[part] @ self._effects.T)
            padded = np.concatenate([logs, np.ones((*logs.shape[:2], 1))], axis=-1)
            operators[part] = images[part].swapaxes(1, 2) @ _exponential(padded @ exponents)
        return np.ascontiguousarray(operators.T)

    def entropies(self, states: ComplexArray) -> FloatArray:
        return entropy(states)

    def risk(self, logarithms: FloatArray) -> StateFunction:
        width = logarithms.shape[1]
        table = np.empty((len(self._table), width))
        for part in ticking_chunks(len(logarithms), len(self._maps)):
            table[self._orbits[part].ravel()] = (logarithms[part] @ self._maps.T).reshape(-1, width)
        matrices = [
            np.moveaxis(table[rows].reshape(left.stop - left.start, -1, width), 1, 2).reshape(
                -1, right.stop - right.start
            )
            for rows, left, right in self._table.blocks()
        ]

        def mean_logarithms(coordinates: FloatArray) -> FloatArray:
            lefts, rights = self._factors(coordinates)
            means = np.zeros((width, len(coordinates)))
            for (_, left, right), matrix in zip(self._table.blocks(), matrices, strict=True):
                sums = (matrix @ rights[right]).reshape(-1, *means.shape)
                means += np.einsum("lk,lck->ck", lefts[left], sums)
            return means

        def risk(states: ComplexArray) -> FloatArray:
            coordinates, values = to_coordinates(states), -entropy(states)
            for part in self._batches(len(states)):
                values[part] -= np.vecdot(mean_logarithms(coordinates[part]).T, coordinates[part])
            return values

        return risk

    @cached_property
    def _table(self) -> CountTable:
        return CountTable(self.design)

    @cached_property
    def _orbits(self) -> IntArray:
        return self._table.orbits(self.symmetry.permutations)

    @cached_property
    def _identity(self) -> int:
        """The place of the identity in the group."""
        return int(np.trace(self.symmetry.maps, axis1=1, axis2=2).argmax())

    @cached_property
    def _shares(self) -> FloatArray:
        """One over the number of times that an orbit's list of images holds each member."""
        return np.asarray(1 / (self._orbits == self._orbits[:, :1]).sum(axis=1))

    @cached_property
    def _maps(self) -> FloatArray:
        return self.symmetry.maps.swapaxes(1, 2).reshape(-1, self.dim**2)

    @cached_property
    def _poisson_constants(self) -> FloatArray:
        """-log k! for each count k, less an effect's share of the log probability of the sums."""
        design, shots = self.design, self.design.shots
        of_sum = shots * math.log(max(shots, 1)) - shots - design.log_factorials[-1]
        share = len(design.settings) / len(design.effects)
        return np.asarray(-design.log_factorials - share * of_sum)[:, None]

    def _batches(self, states: int) -> list[slice]:
        size = min(BATCH, max(MAX_BATCH_ENTRIES // max(map(len, self._table.halves)), 1))
        return [slice(start, start + size) for start in range(0, states, size)]

    def _factors(self, coordinates: FloatArray) -> list[FloatArray]:
        """The left and the right factors of the likelihood, each of shape (halves, states)."""
        means = (self.design.shots * self._effects @ coordinates.T)[:, None]
        numbers = np.arange(self.design.shots + 1.0)[:, None]
        poisson = _exponential(numbers * safe_log(means) - means + self._poisson_constants)
        factors: list[FloatArray] = []
        for half, tables in zip(
            self._table.halves, np.split(poisson, [self._table.cut]), strict=True
        ):
            product = np.ones((1, len(coordinates)))
            for table, column in zip(tables, half.T, strict=True):
                taken = table.take(column, axis=0)
                product = np.multiply(taken, product, out=taken)
            factors.append(product)
        return factors


def _exponential(exponents: FloatArray) -> FloatArray:
    return np.asarray(np.exp(exponents, out=exponents))
