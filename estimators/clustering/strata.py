"""Stratified draws from the source, which give a precise mean without bias for any circuit.

Averaged over the frame of the two states and the places of the systems, any score depends only on
the size n of the smaller cluster and on the squared overlap, as a polynomial of degree n. So a few
Gauss-Jacobi nodes for each size give the exact mean, and only frames and places stay random.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.special import roots_jacobi

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.clustering.distribution import guess_tables
from qdecide.estimators.clustering.kinds import size_probabilities
from qdecide.estimators.clustering.source import all_clusterings, smaller_as_ones
from qdecide.estimators.states import haar_vectors
from qdecide.estimators.statistics.measured import Measured, Tally, pooled
from qdecide.estimators.symmetric_group.young import Shape

# What a run stores of some draws, and each system's state, of shape (draws, systems, dim). Stored
# are the state of each kind as `pairs`, each system's kind as `labels`, and any `strata`.
Draws: TypeAlias = tuple[dict[str, NDArray[Any]], ComplexArray]


@dataclass(frozen=True)
class Stratum:
    """A class of draws.

    Attributes:
        sizes: The sizes of the clusters.
        squared_overlap: That of the two states, or None where the states are wholly random.
        weight: The stratum's share of the mean.
        clusterings: Those that it holds, or None if it holds all with these sizes.
        whole_blocks: The number of blocks that those leave unsplit.
    """

    sizes: Shape
    squared_overlap: float | None
    weight: float
    clusterings: IntArray | None = None
    whole_blocks: int = 0


@dataclass(frozen=True)
class StratumTallies:
    """The scores of one block of draws.

    Attributes:
        tallies: The tally of each stratum that was drawn, under its index.
        is_covering: Whether the block was spread over all strata, and not drawn at random.
    """

    tallies: dict[int, Tally]
    is_covering: bool

    @classmethod
    def of(
        cls, scores: NDArray[Any], strata: IntArray, is_covering: bool, *, by_shot: bool = False
    ) -> Self:
        """Tally scores of shape (draws, shots). `by_shot` takes each shot as a draw of its own."""
        scores_of = {index: scores[strata == index] for index in np.unique(strata).tolist()}
        tallies = {
            index: Tally.of(own) if by_shot else Tally.of(own.mean(axis=1), own.shape[1])
            for index, own in scores_of.items()
        }
        return cls(tallies, is_covering)


@dataclass(frozen=True)
class Source:
    """Systems that each take one of some uniformly random states, at random.

    Attributes:
        systems: The number of systems.
        dim: Their dimension.
        kinds: The number of states.
        radius: The Bloch radius of qubits. Each mixed one is drawn as one of its two eigenstates.
        blocks: The sizes of the blocks that the systems are measured in, if any. Their success
            depends strongly on how many a clustering splits, so the strata tell that apart too.
    """

    systems: int
    dim: int
    kinds: int = 2
    radius: float = 1
    blocks: tuple[int, ...] = ()

    @cached_property
    def strata(self) -> list[Stratum]:
        """The strata: each set of cluster sizes, and for two kinds each node in the overlap."""
        by_sizes = size_probabilities(self.systems, self.kinds).items()
        strata = [Stratum(sizes, None, weight) for sizes, weight in by_sizes]
        if self.blocks:
            strata = [part for whole in strata for part in self._by_whole_blocks(whole)]
        if self.kinds == 2:
            strata = [part for whole in strata for part in self._by_overlap(whole)]
        return strata

    @property
    def weights(self) -> FloatArray:
        """The weight of each stratum."""
        return np.array([stratum.weight for stratum in self.strata])

    def is_covered(self, draws: int, least: int) -> bool:
        """Tell whether some draws are enough to give each stratum `least` of them."""
        return draws >= least * len(self.strata)

    def allocate(self, draws: int, least: int, rng: np.random.Generator) -> IntArray:
        """Give each of some draws a stratum: `least` to each, and the rest where they tell most.

        Neyman's rule goes by the spread that the optimal measurement's success has in a stratum,
        with a floor that suits other circuits and costs. Too few draws take random strata.
        """
        shares = self.weights
        if not self.is_covered(draws, least):
            return rng.choice(len(shares), draws, p=shares)
        if self.blocks:
            shares = shares * np.array([1.5**stratum.whole_blocks for stratum in self.strata])
        elif self.kinds == 2:
            success = np.array([self._optimal_success(stratum) for stratum in self.strata])
            shares = shares * np.sqrt(success * (1 - success) + shares @ success / 8)
        # A further draw lowers the variance by the square of its gain.
        counts = np.arange(least, draws + 1)
        gains = shares[:, None] / np.sqrt(counts * (counts + 1))
        further = np.argsort(-gains, axis=None, kind="stable")[: draws - least * len(shares)]
        return np.concatenate([np.arange(len(shares)).repeat(least), further // len(counts)])

    def draw(self, strata: IntArray, rng: np.random.Generator) -> Draws:
        """Make one draw in each of some strata, with a random frame and random places."""
        ordered = np.array([np.arange(len(each.sizes)).repeat(each.sizes) for each in self.strata])
        labels = rng.permuted(ordered[strata], axis=1)
        for row, index in enumerate(strata.tolist()):
            if (clusterings := self.strata[index].clusterings) is not None:
                labels[row] = rng.choice(clusterings)
        if self.kinds > 2:
            states = haar_vectors(self.dim, (len(strata), min(self.kinds, self.systems)), rng)
        else:
            squared = np.array([each.squared_overlap for each in self.strata])
            states = pairs_with_overlap(self.dim, squared[strata], rng)
        systems = states[np.arange(len(labels))[:, None], labels]
        if self.radius < 1:
            is_flipped = rng.random((*labels.shape, 1)) < (1 - self.radius) / 2
            systems = np.where(is_flipped, systems[..., ::-1].conj() * [1, -1], systems)
        return {"pairs": states, "labels": labels, "strata": strata}, systems

    def mean(self, blocks: Sequence[StratumTallies]) -> Measured:
        """Weigh the strata's means together, or pool all draws if none were spread over them."""
        if not any(block.is_covering for block in blocks):
            return with_resolution(pooled(x for block in blocks for x in block.tallies.values()))
        parts = [
            pooled(block.tallies[index] for block in blocks if index in block.tallies)
            for index in range(len(self.strata))
        ]
        trials = sum(part.trials for part in parts)
        return Measured(
            float(self.weights @ [part.mean for part in parts]),
            math.hypot(*(self.weights * [part.stderr for part in parts])) or 1 / trials,
            trials,
            sum(part.draws for part in parts),
        )

    def _by_whole_blocks(self, stratum: Stratum) -> Iterator[Stratum]:
        every = smaller_as_ones(all_clusterings(self.systems))
        own = every[every.sum(axis=1) == self.systems - stratum.sizes[0]]
        parts = np.split(own, np.cumsum(self.blocks)[:-1], axis=1)
        whole = np.sum([np.ptp(part, axis=1) == 0 for part in parts], axis=0)
        for count in np.unique(whole).tolist():
            weight = stratum.weight * float(np.mean(whole == count))
            yield Stratum(stratum.sizes, None, weight, own[whole == count], count)

    def _by_overlap(self, stratum: Stratum) -> Iterator[Stratum]:
        nodes, shares = roots_jacobi((self.systems - stratum.sizes[0]) // 2 + 1, self.dim - 2, 0)
        for node, share in zip(nodes.tolist(), (shares / shares.sum()).tolist(), strict=True):
            yield replace(stratum, squared_overlap=(1 + node) / 2, weight=stratum.weight * share)

    def _optimal_success(self, stratum: Stratum) -> float:
        size, rule = self.systems - stratum.sizes[0], range(self.systems // 2 + 1)
        table = guess_tables(self.systems, size, np.array([stratum.squared_overlap]), rule)[0]
        return min(float(table[size, size]) * (1 + (2 * size == self.systems)), 1)


def draw_source(systems: int, dim: int, draws: int, rng: np.random.Generator) -> Draws:
    """Draw two states and a label for each system, without strata."""
    pairs, labels = haar_vectors(dim, (draws, 2), rng), rng.integers(2, size=(draws, systems))
    return {"pairs": pairs, "labels": labels}, pairs[np.arange(draws)[:, None], labels]


def pairs_with_overlap(dim: int, squared: FloatArray, rng: np.random.Generator) -> ComplexArray:
    """Draw a uniformly random pair of states, (pairs, 2, dim), with each squared overlap."""
    first, other = haar_vectors(dim, (2, len(squared)), rng)
    other = other - (first.conj() * other).sum(axis=1, keepdims=True) * first
    other *= np.sqrt(1 - squared[:, None]) / np.linalg.norm(other, axis=1, keepdims=True)
    return np.stack([first, np.sqrt(squared[:, None]) * first + other], axis=1)


def with_resolution(success: Measured) -> Measured:
    """Give an error to a share of 0 or 1, which has no spread but is known only to one trial."""
    if success.stderr == 0 and success.mean in (0, 1):
        return replace(success, stderr=1 / success.trials)
    return success
