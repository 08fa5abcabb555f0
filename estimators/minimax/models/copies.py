"""Copies of one state, measured by a design, with the counts as the outcome."""

import math
from dataclasses import dataclass

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray, row_chunks
from qdecide.estimators.coordinates import to_coordinates
from qdecide.estimators.loss import entropy
from qdecide.estimators.measurements.design import Design, log_chances
from qdecide.estimators.minimax.models.model import StateFunction
from qdecide.estimators.minimax.models.symmetry import Symmetry, fingerprint_digits

# States taken at once: enough for fast matrix products, few enough to stay in the cache.
BATCH = 96


@dataclass(frozen=True)
class _Block:
    """Rows of the table of counts that pair each of some left halves with each right half."""

    rows: slice
    left: slice
    right: slice


class CopiesModel:
    """The model S_θ(x) = p(x|σ) σ, for the counts x of a design.

    Counts are independent Poisson variables, given their sums. So the likelihood is a product of
    a factor for the first effects and one for the rest, and sums over all counts are matrix
    products of two short tables: the full table of likelihoods is never formed.
    """

    def __init__(self, design: Design, symmetry: Symmetry) -> None:
        self.design, self.symmetry = design, symmetry
        self.resolution = 1 / math.sqrt(design.copies + 10)
        self._effects = to_coordinates(design.effects)
        settings = design.settings
        self._cut = sum(map(len, settings[: len(settings) // 2])) or len(settings[0]) // 2
        counts = design.all_counts()
        counts = counts[np.argsort(counts[:, : self._cut].sum(axis=1), kind="stable")]
        self._size = len(counts)
        self._blocks, self._halves = _split(counts, self._cut)
        self._numbers = np.arange(design.shots + 1.0)[:, None]
        self._constants = _poisson_constants(design)[:, None]

        representatives, self._orbits = _orbits(counts, symmetry.permutations)
        # One count vector of each orbit.
        self.counts = counts[representatives]
        self._shares = 1 / (self._orbits == representatives[:, None]).sum(axis=1)
        self._maps = symmetry.maps.swapaxes(1, 2).reshape(-1, design.dim**2)

    def mix(self, states: ComplexArray, weights: FloatArray) -> FloatArray:
        coordinates = to_coordinates(states)
        total = np.zeros((self._size, coordinates.shape[1]))
        for start in range(0, len(states), BATCH):
            part = slice(start, start + BATCH)
            left, right = self._factors(coordinates[part])
            weighted = weights[part] * coordinates[part].T
            for block in self._blocks:
                product = (left[block.left, None] * weighted).reshape(-1, left.shape[1])
                sums = (product @ right[block.right].T).reshape(
                    -1, len(weighted), len(right[block.right])
                )
                total[block.rows] += sums.swapaxes(1, 2).reshape(-1, len(weighted))
        gathered = total.take(self._orbits, axis=0).reshape(len(self._orbits), -1)
        return np.asarray(gathered @ self._maps * self._shares[:, None])

    def operators(self, states: ComplexArray, outcomes: IntArray) -> FloatArray:
        images, counts = self.symmetry.orbits(to_coordinates(states)), self.counts[outcomes]
        constant = self.design.log_multiplicity(counts) + np.log(self._shares[outcomes])
        exponents = np.vstack([counts.T, constant])
        operators = np.empty((len(states), images.shape[-1], len(outcomes)))
        for part in row_chunks(len(states), len(self.symmetry) * len(outcomes)):
            logs = log_chances(images[part] @ self._effects.T)
            padded = np.concatenate([logs, np.ones((*logs.shape[:2], 1))], axis=-1)
            operators[part] = images[part].swapaxes(1, 2) @ _exponential(padded @ exponents)
        return np.ascontiguousarray(operators.T)

    def entropies(self, states: ComplexArray) -> FloatArray:
        return entropy(states)

    def risk(self, logarithms: FloatArray) -> StateFunction:
        width = logarithms.shape[1]
        table = np.empty((self._size, width))
        table[self._orbits] = (logarithms @ self._maps.T).reshape(*self._orbits.shape, width)
        matrices = [
            table[block.rows]
            .reshape(-1, block.right.stop - block.right.start, width)
            .transpose(0, 2, 1)
            .reshape(-1, block.right.stop - block.right.start)
            for block in self._blocks
        ]

        def cross(coordinates: FloatArray) -> FloatArray:
            left, right = self._factors(coordinates)
            means = np.zeros((width, len(coordinates)))
            for block, matrix in zip(self._blocks, matrices, strict=True):
                sums = (matrix @ right[block.right]).reshape(-1, *means.shape)
                means += np.einsum("lk,lck->ck", left[block.left], sums)
            return np.asarray(np.einsum("ck,kc->k", means, coordinates))

        def risk(states: ComplexArray) -> FloatArray:
            coordinates, values = to_coordinates(states), -entropy(states)
            for start in range(0, len(states), BATCH):
                values[start : start + BATCH] -= cross(coordinates[start : start + BATCH])
            return values

        return risk

    def _factors(self, coordinates: FloatArray) -> list[FloatArray]:
        """The left and the right factors of the likelihood, each of shape (halves, states)."""
        means = (self.design.shots * self._effects @ coordinates.T)[:, None]
        poisson = _exponential(self._numbers * log_chances(means) - means + self._constants)
        factors: list[FloatArray] = []
        for half, tables in zip(self._halves, np.split(poisson, [self._cut]), strict=True):
            product = np.ones((1, len(coordinates)))
            for table, column in zip(tables, half.T, strict=True):
                taken = table.take(column, axis=0)
                product = np.multiply(taken, product, out=taken)
            factors.append(product)
        return factors


def _poisson_constants(design: Design) -> FloatArray:
    """-log k! for each count k, less an effect's share of the log chance of the settings' sums."""
    shots, log_factorials = design.shots, design.log_factorials
    chance_of_sum = shots * math.log(max(shots, 1)) - shots - log_factorials[-1]
    return np.asarray(-log_factorials - chance_of_sum * len(design.settings) / len(design.effects))


def _exponential(exponents: FloatArray) -> FloatArray:
    return np.asarray(np.exp(exponents, out=exponents))


def _split(counts: IntArray, cut: int) -> tuple[list[_Block], tuple[IntArray, IntArray]]:
    """The blocks of a table sorted by its left halves' sums, and the halves that they pair."""
    blocks, lefts, rights = [], [], []
    left_end = right_end = 0
    ends = np.cumsum(np.unique_counts(counts[:, :cut].sum(axis=1)).counts).tolist()
    for start, end in zip([0, *ends], ends, strict=False):
        rows = counts[start:end]
        width = int((rows[:, :cut] == rows[0, :cut]).all(axis=1).sum())
        lefts.append(rows[::width, :cut])
        rights.append(rows[:width, cut:])
        left = slice(left_end, left_end := left_end + len(rows) // width)
        blocks.append(
            _Block(slice(start, end), left, slice(right_end, right_end := right_end + width))
        )
    return blocks, (np.concatenate(lefts), np.concatenate(rights))


def _orbits(counts: IntArray, permutations: IntArray) -> tuple[IntArray, IntArray]:
    """One row of each orbit, and the row of each of its images, of shape (orbits, group)."""
    chosen: IntArray = np.arange(len(counts))
    if len(permutations) == 1:
        return chosen, chosen[:, None]
    digits = fingerprint_digits(counts.shape[1])
    keys, permuted = counts @ digits, digits[np.argsort(permutations, axis=1)]
    for image in permuted:
        chosen = chosen[keys[chosen] <= counts[chosen] @ image]
    order = np.argsort(keys)
    return chosen, order[np.searchsorted(keys[order], counts[chosen] @ permuted.T)]
