"""Decoding short circuits: a small one by a table of its outcomes, and blocks of systems jointly.

A block has one circuit on each of its bits. The mean state of a clustering is a sum of the
permutations inside its clusters, and a permutation of the systems acts on each of their bits apart.
So an outcome's probability is a sum, over those permutations, of a product of small traces. No
matrix of size d^N is needed.
"""

import math
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import combinations, permutations

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray, row_chunks
from qdecide.estimators.clustering.source import all_clusterings, clustering_index, mean_states
from qdecide.estimators.clustering.strata import pairs_with_overlap
from qdecide.estimators.measurements.channels import apply_to_each, linear_map
from qdecide.estimators.states import projectors
from qdecide.estimators.statistics.measured import Measured

MAX_BLOCKED_SYSTEMS = 16


def permuted_strings(systems: int) -> IntArray:
    """`[π, j]`: the string that each permutation makes of the string j of one bit per system."""
    bits = np.arange(2**systems)[:, None] >> np.arange(systems) & 1
    return np.asarray((bits @ (1 << np.array(list(permutations(range(systems))))).T).T)


def permutation_weights(systems: int, dim: int, intact: float = 1) -> FloatArray:
    """Expand the mean state of each of `all_clusterings` in the permutations of the systems.

    Args:
        systems: The number of systems.
        dim: Their dimension.
        intact: The probability that a system keeps its state, and is not fully depolarised.

    Returns:
        The weight of each permutation, in a row, for each clustering, in a column.
    """

    def weight(size: int, moved: int) -> float:
        return sum(
            math.comb(size - moved, kept - moved)
            * intact**kept
            * ((1 - intact) / dim) ** (size - kept)
            / math.perm(dim + kept - 1, kept)
            for kept in range(moved, size + 1)
        )

    table = np.array([[weight(n, m) for m in range(systems + 1)] for n in range(systems + 1)])
    orders, labels = np.array(list(permutations(range(systems)))), all_clusterings(systems)
    moved = (orders != np.arange(systems)).astype(int)
    first, second = (table[side.sum(axis=1), moved @ side.T] for side in (labels, 1 - labels))
    return np.asarray(first * second * (labels[:, orders] == labels[:, None]).all(axis=-1).T)


@dataclass(frozen=True)
class BlockDecoder:
    """The joint decoding of blocks of consecutive systems.

    An outcome has, for each block in turn and each bit in turn, one reading of each system.

    Attributes:
        unitaries: For each block, the gates that act on each of its bits before they are measured.
        width: The bits of each system.
        intact: The probability that noise leaves a system's state alone.
    """

    unitaries: Sequence[ComplexArray]
    width: int
    intact: float

    @cached_property
    def members(self) -> list[range]:
        """The systems of each block."""
        ends = np.cumsum([len(each).bit_length() - 1 for each in self.unitaries]).tolist()
        return [range(start, end) for start, end in zip([0, *ends], ends, strict=False)]

    def __call__(self, bits: IntArray) -> IntArray:
        """Guess a clustering for measured bits, which run along the last axis from clbit 0."""
        flat = bits.reshape(-1, bits.shape[-1])
        starts = [block.start * self.width for block in self.members[1:]]
        outcomes = [own @ (1 << np.arange(own.shape[1])) for own in np.split(flat, starts, axis=1)]
        return self.guesses(np.transpose(outcomes)).reshape(*bits.shape[:-1], -1)

    def guesses(self, outcomes: IntArray) -> IntArray:
        """Guess a clustering for each row, which holds the outcome of each block as a number.

        The likelihood is exact for one or two blocks. For more it is the product of those of all
        pairs of blocks, divided by each block's own as often as that is counted in excess.
        """
        distinct, which = np.unique(outcomes, axis=0, return_inverse=True)
        logs = np.hstack([self._log_likelihoods(group, distinct) for group in self._groups])
        # Many clusterings tie. A fixed choice among them would be as good on average, but would
        # make the success swing between draws, so a hash of the outcome jitters the terms.
        hashes = np.array([[zlib.crc32(row)] for row in distinct.astype("<i8", order="C")])
        jitter = hashes * (np.arange(1, logs.shape[1] + 1) ** 3 * 40_503 % 2**31) >> 24 & 15
        # Small whole numbers add exactly, so that every machine decodes alike.
        terms = (np.rint(logs * 2**13) + jitter).astype(np.float32)
        chunks = row_chunks(len(terms), 1 + len(self._clusterings) // 16)
        best = np.concatenate([(terms[chunk] @ self._powers).argmax(axis=1) for chunk in chunks])
        return np.asarray(self._clusterings[best[which]])

    def outcome_probabilities(
        self, states: ComplexArray, errors: Sequence[float] | None = None
    ) -> list[FloatArray]:
        """Compute the probability of each outcome of each block.

        Args:
            states: The state of each system, of shape (rows, systems, dim).
            errors: The errors expected in a shot of each block, any of which is taken to make all
                outcomes alike. By default there are none.

        Returns:
            An array of shape (rows, outcomes) for each block.
        """
        clean = np.exp(-np.array(errors or [0] * len(self.members)))
        padded = np.pad(states, ((0, 0), (0, 0), (0, 2**self.width - states.shape[-1])))
        found = []
        for block, unitary, share in zip(self.members, self.unitaries, clean, strict=True):
            clbits = np.arange(self.width * len(block)).reshape(self.width, -1)
            readings = np.arange(2**clbits.size)[:, None, None] >> clbits & 1
            levels = (1 << np.arange(self.width)) @ readings
            amplitudes = padded[:, list(block), levels].prod(axis=-1)
            for _ in range(self.width):
                # The lowest bit is measured and becomes the highest, so all end where they began.
                amplitudes = unitary @ amplitudes.reshape(len(states), -1, len(unitary)).mT
            squares = np.abs(amplitudes.reshape(len(states), -1)) ** 2
            found.append(share * squares + (1 - share) / len(levels))
        return found

    @cached_property
    def _clusterings(self) -> IntArray:
        return all_clusterings(self.members[-1].stop)

    @cached_property
    def _groups(self) -> dict[tuple[int, ...], int]:
        """Single blocks and pairs of blocks, each with the power of its likelihood."""
        blocks = range(len(self.unitaries))
        powers = {1: 2 - len(blocks), 2: 1}
        return {group: n for size, n in powers.items() if n for group in combinations(blocks, size)}

    @cached_property
    def _powers(self) -> FloatArray:
        """The matrix that adds up the groups' log-likelihoods for each whole clustering."""
        rows = []
        for group, power in self._groups.items():
            systems = [system for block in group for system in self.members[block]]
            own = clustering_index(self._clusterings[:, systems])
            rows.append(power * (own == np.arange(2 ** (len(systems) - 1))[:, None]))
        return np.vstack(rows).astype(np.float32)

    @cached_property
    def _expansions(self) -> dict[tuple[int, ...], tuple[ComplexArray, FloatArray]]:
        """For each group, the traces `[reading of a bit, π]` and the weights `[π, clustering]`."""
        expansions = {}
        for group in self._groups:
            rows = reduce(np.kron, [self.unitaries[block] for block in reversed(group)])
            systems = len(rows).bit_length() - 1
            traces = np.einsum("vpj,vj->vp", rows[:, permuted_strings(systems)], rows.conj())
            expansions[group] = traces, permutation_weights(systems, 2**self.width, self.intact)
        return expansions

    def _log_likelihoods(self, group: tuple[int, ...], outcomes: IntArray) -> FloatArray:
        readings = np.zeros((self.width, len(outcomes)), dtype=np.int64)
        for block in reversed(group):
            size = len(self.members[block])
            own = outcomes[:, block] >> size * np.arange(self.width)[:, None] & 2**size - 1
            readings = readings << size | own
        traces, weights = self._expansions[group]
        likelihoods = np.vstack(
            [
                reduce(np.multiply, (traces[each] for each in readings[:, chunk])).real @ weights
                for chunk in row_chunks(len(outcomes), 4 * len(weights))
            ]
        ).clip(min=1e-9 * weights.max())
        return np.asarray(np.log(likelihoods / likelihoods.max(axis=1, keepdims=True)))


def block_success(
    decoder: BlockDecoder,
    dim: int,
    probabilities: Callable[[ComplexArray], Sequence[FloatArray]],
    frames: int,
    samples: int = 60_000,
) -> Measured:
    """Compute the success of blocks from their exact outcome probabilities, by Monte Carlo.

    Blocks are independent once the two states are given. So a few rows, one for each way to label
    the largest block, cover all clusterings, and each sampled outcome is scored by the exact
    probability that its guess is right. The random numbers are the same on every call.

    Args:
        decoder: The blocks and their decoding.
        dim: The dimension of each system.
        probabilities: A function like `decoder.outcome_probabilities`, which may include noise.
        frames: The number of pairs of states. Each lies in its own quantile of the overlap.
        samples: The number of outcomes to sample, over all frames.

    Returns:
        The success, with the standard error of this computation.
    """
    rng, blocks = np.random.default_rng(0), decoder.members
    quantiles = (np.arange(frames) + rng.random(frames)) / frames
    pairs = pairs_with_overlap(dim, 1 - quantiles ** (1 / (dim - 1)), rng)
    labellings = np.arange(2 ** max(map(len, blocks)))
    labels = labellings[:, None] >> np.concatenate([np.arange(len(each)) for each in blocks]) & 1
    found = probabilities(pairs[:, labels].reshape(-1, labels.shape[1], dim))
    tables = [
        each.reshape(frames, len(labellings), -1)[:, : 2 ** len(block)].clip(min=0)
        for each, block in zip(found, blocks, strict=True)
    ]
    mixtures, each = [table.sum(axis=1) for table in tables], samples // frames
    outcomes = [
        np.concatenate([rng.choice(len(row), each, p=row / row.sum()) for row in mixture])
        for mixture in mixtures
    ]
    guesses, frame = decoder.guesses(np.transpose(outcomes)), np.arange(frames).repeat(each)
    right = np.ones((2, len(frame)))
    for block, table, mixture, outcome in zip(blocks, tables, mixtures, outcomes, strict=True):
        guessed = guesses[:, block] @ (1 << np.arange(len(block)))
        right *= table[frame, [guessed, ~guessed], outcome] / mixture[frame, outcome]
    means = right.sum(axis=0).reshape(frames, each).mean(axis=1)
    stderr = math.sqrt(np.mean(np.diff(means) ** 2) / (2 * frames))
    return Measured(float(means.mean()), stderr, len(frame), frames)


def noisy_mean_states(probes: ComplexArray, prepared: ComplexArray) -> ComplexArray:
    """Send `mean_states` through a noisy preparation, which is known by what it makes of probes.

    Args:
        probes: State vectors that fix a linear map, of shape (dim², dim).
        prepared: The density matrix that each probe becomes, at `[probe, system]`.

    Returns:
        The joint state of the systems in each of `all_clusterings`.
    """
    channels = [linear_map(projectors(probes), own) for own in prepared.swapaxes(0, 1)]
    return apply_to_each(channels, mean_states(len(channels), probes.shape[1]).astype(complex))


def table_success(probabilities: FloatArray, table: IntArray) -> float:
    """Compute a table's success, from the probability of each outcome in each clustering."""
    return float(probabilities[table, np.arange(len(table))].sum() / len(probabilities))
