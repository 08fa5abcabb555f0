"""One decision from many guesses: the most probable clustering, and how sure it is.

The most frequent guess is no answer, since overlapping states most often give a single cluster.
"""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import chdtrc, comb, logit, logsumexp, softmax

from qdecide.estimators.arrays import FloatArray, IntArray, row_chunks
from qdecide.estimators.checks import number_between, real_array
from qdecide.estimators.clustering.costs import CostFunction
from qdecide.estimators.clustering.evidence import CellModel, OverlapEvidence
from qdecide.estimators.clustering.guessing import MAX_GUESSING_SYSTEMS, guess_sizes
from qdecide.estimators.clustering.source import (
    all_clusterings,
    canonical,
    checked_size,
    smaller_as_ones,
    together,
)
from qdecide.estimators.errors import InputError
from qdecide.estimators.progress import report_progress
from qdecide.estimators.statistics.interval import LEVEL, Interval

Clustering: TypeAlias = tuple[int, ...]

MAX_ENUMERATED_SYSTEMS = 16
_RUNNERS_UP = 4
_MAX_BALANCED_SYSTEMS, _RANDOM_ORDERS = 5, 16
_SAMPLES_AT_A_DISTANCE = 300
# Guesses that two pure states made are said not to fit them at most about this often.
_FALSE_ALARM = 1e-3


class MisfitWarning(UserWarning):
    """Two pure states do not explain the guesses: the states are mixed, or more than two."""


@dataclass(frozen=True)
class Decision:
    """The most probable clustering, given all the trials.

    Attributes:
        best: A 0 or a 1 for each system. The first label is 0.
        confidence: The probability that `best` is right.
        runners_up: The next most probable clusterings, each with its probability.
        overlap: The size of the inner product of the two states, not squared, in its 95% interval,
            if `best` is right. It is None where `best` is a single cluster.
        fits: Whether two pure states, measured without noise, explain the guesses. Where they do
            not, the other figures allow for that.
    """

    best: Clustering
    confidence: float
    runners_up: dict[Clustering, float]
    overlap: Interval | None
    fits: bool


def decide_clustering(
    guesses: ArrayLike, *, dim: int = 2, cost: CostFunction = "error", noise: float = 0
) -> Decision:
    """Combine guesses of the optimal measurement, all for the same systems, into one decision.

    Every clustering is equally likely beforehand, and the two states are taken as random. Up to 16
    systems every clustering is weighed. Past that a search finds the best, and its confidence is
    estimated from a random sample of the others.

    Args:
        guesses: One guess in each row, as `clustering_circuit` decodes them, of up to 64 systems.
        dim: The dimension of each system.
        cost: The cost that the measurement was made for, as in `optimal_guessing`.
        noise: The share of trials that an error of the device is expected to strike.

    Returns:
        The most probable clustering, with its confidence.

    Raises:
        InputError: If `guesses` is no table of zeros and ones, or an argument is out of range.

    Examples:
        >>> from qdecide.estimators import sample_guesses
        >>> decision = decide_clustering(sample_guesses([0, 1, 0, 1], 0.7, trials=2000))
        >>> decision.best, decision.confidence > 0.999
        ((0, 1, 0, 1), True)
    """
    table = real_array("guesses", guesses)
    if table.ndim != 2 or not table.size or not np.isin(table, (0, 1)).all():
        raise InputError("guesses must be one or more rows, with a 0 or a 1 for each system")
    systems, dim = checked_size(table.shape[1], dim, MAX_GUESSING_SYSTEMS)
    noise, sizes = number_between("noise", noise, 0, 1), guess_sizes(systems, dim, cost)
    distinct, counts = np.unique(canonical(table.astype(np.int64)), axis=0, return_counts=True)
    return decide_from_counts(distinct, counts[None], dim, sizes, noise)


def decide_from_counts(
    guesses: IntArray, counts: IntArray, dim: int, sizes: Sequence[int], noise: float
) -> Decision:
    """Decide as `decide_clustering` does, from counted guesses.

    A device's errors favour some places in the circuit, and no number of trials averages that out.
    So the counts are scaled down by how much more they scatter, within a cell and between random
    orders, than shot noise explains.

    Args:
        guesses: The distinct guesses, one in each row.
        counts: How often each came, with a row for each of `varied_orders`, or with one row.
        dim: The dimension of each system.
        sizes: The size that the measurement guesses in each shape.
        noise: The share of trials that an error is expected to strike.

    Returns:
        The decision.
    """
    if guesses.shape[1] <= _MAX_BALANCED_SYSTEMS:
        counts = counts.sum(axis=0, keepdims=True)
    trials = _Trials(smaller_as_ones(guesses), counts, dim, sizes, noise)
    candidates, posterior = trials.weigh()
    dispersion, p_value = trials.dispersion(candidates[posterior.argmax()])
    is_even = p_value > _FALSE_ALARM / 10
    if dispersion > 1 and (noise or not is_even):
        trials = replace(trials, scale=1 / dispersion)
        candidates, posterior = trials.weigh()
    ranked = np.argsort(-np.log(posterior + 1e-300).round(9), kind="stable")[: 1 + _RUNNERS_UP]
    clusterings = map(tuple, canonical(candidates[ranked]).tolist())
    (best, confidence), *others = zip(clusterings, posterior[ranked].tolist(), strict=True)
    pure, tolerant = trials.evidence(candidates[ranked[:1]])
    log_bayes_factor = pure.total[0] - tolerant.total[0] - logit(trials.models[0].pure_prior)
    fits = bool(is_even and log_bayes_factor > np.log(_FALSE_ALARM))
    overlap = _overlap_interval(pure, tolerant) if any(best) else None
    return Decision(best, confidence, dict(others), overlap, fits)


def varied_orders(systems: int) -> list[list[int]]:
    """Choose the orders in which systems enter a noisy measurement.

    Up to five systems, they put every pair on every two places equally often, so that a device's
    bias towards some places cancels. Past that they are random.
    """
    if systems < _MAX_BALANCED_SYSTEMS:
        return [list(order) for order in permutations(range(systems))]
    places = np.arange(systems)
    if systems == _MAX_BALANCED_SYSTEMS:
        return [((a * places + b) % systems).tolist() for a in places[1:] for b in places]
    rng = np.random.default_rng(0)
    return [rng.permutation(places).tolist() for _ in range(_RANDOM_ORDERS)]


@dataclass(frozen=True)
class _Trials:
    """Counted guesses. In these and in every clustering here, the smaller cluster is called 1."""

    guesses: IntArray
    counts: IntArray
    dim: int
    sizes: Sequence[int]
    noise: float
    scale: float = 1

    @cached_property
    def models(self) -> list[CellModel]:
        systems = self.guesses.shape[1]
        return [
            CellModel(size, systems, self.dim, self.sizes, self.noise)
            for size in range(systems // 2 + 1)
        ]

    def cells(self, clusterings: IntArray) -> tuple[CellModel, IntArray]:
        """For clusterings of one size: their model, and the cell of each guess under each."""
        model = self.models[clusterings[0].sum()]
        shared = (clusterings.astype(np.float32) @ self.guesses.T.astype(np.float32)).astype(int)
        return model, model.cells(self.guesses.sum(axis=1), shared)

    def evidence(self, clusterings: IntArray) -> tuple[OverlapEvidence, OverlapEvidence]:
        """Weigh clusterings of one size under the pure and the tolerant model."""
        pooled, rows = self.counts.sum(axis=0).astype(float), []
        for chunk in row_chunks(len(clusterings), len(pooled)):
            model, cells = self.cells(clusterings[chunk])
            rows += [np.bincount(own, pooled, len(model.members)) for own in cells]
        counts = np.array(rows) * self.scale
        return model.pure(counts), model.tolerant(counts)

    def log_evidence(self, clusterings: IntArray) -> FloatArray:
        """Weigh any clusterings under both models together."""
        sizes, logs = clusterings.sum(axis=1), np.zeros(len(clusterings))
        for size in np.unique(sizes):
            pure, tolerant = self.evidence(clusterings[sizes == size])
            logs[sizes == size] = np.logaddexp(pure.total, tolerant.total)
            report_progress("Weighing the clusterings", int((sizes <= size).sum()), len(sizes))
        return logs

    def weigh(self) -> tuple[IntArray, FloatArray]:
        """Give clusterings with their posterior probabilities: all, or those of a search."""
        systems = self.guesses.shape[1]
        if systems <= MAX_ENUMERATED_SYSTEMS:
            every = smaller_as_ones(all_clusterings(systems))
            return every, softmax(self.log_evidence(every))
        found, logs = self._search()
        # The others' evidence is summed from random ones at each distance from the best.
        distances = np.arange(1, systems // 2 + 1).repeat(_SAMPLES_AT_A_DISTANCE)
        flips = np.random.default_rng(0).permuted(np.arange(systems) < distances[:, None], axis=1)
        others, known = canonical(found[logs.argmax()] ^ flips), {*map(bytes, found)}
        ways = comb(systems, distances) / (1 + (2 * distances == systems)) / _SAMPLES_AT_A_DISTANCE
        ways *= [bytes(each) not in known for each in others]
        rest = logsumexp(self.log_evidence(smaller_as_ones(others)), b=ways)
        return smaller_as_ones(found), softmax(np.append(logs, rest))[:-1]

    def _search(self) -> tuple[IntArray, FloatArray]:
        """Climb by single labels, from each cut of a spectral ranking and of one by company."""
        pairs = together(self.guesses, self.counts.sum(axis=0)).astype(float)
        systems = len(pairs)
        np.fill_diagonal(pairs, pairs[np.triu_indices(systems, 1)].mean())
        centred = pairs - pairs.mean(axis=0) - pairs.mean(axis=1, keepdims=True) + pairs.mean()
        rankings = np.argsort(np.argsort([np.linalg.eigh(centred)[1][:, -1], pairs.sum(axis=1)]))
        waiting = (rankings[:, None] < np.arange(systems)[:, None]).reshape(-1, systems).astype(int)
        found: dict[Clustering, float] = {}
        while new := sorted({tuple(each) for each in canonical(waiting).tolist()} - found.keys()):
            logs = self.log_evidence(smaller_as_ones(np.array(new)))
            found.update(zip(new, logs.tolist(), strict=True))
            leaders = np.array(heapq.nlargest(1 + _RUNNERS_UP, found, found.__getitem__))
            waiting = (leaders[:, None] ^ np.eye(systems, dtype=int)).reshape(-1, systems)
        return np.array(list(found)), np.array(list(found.values()))

    def dispersion(self, clustering: IntArray) -> tuple[float, float]:
        """Pearson's statistic for even cells, over its degrees of freedom, and its p-value."""
        model, (cells,) = self.cells(clustering[None])
        by_order = self.counts.sum(axis=1, keepdims=True) / self.counts.sum()
        totals = np.bincount(cells, self.counts.sum(axis=0), len(model.members))
        means = totals / np.maximum(model.members, 1)
        # The statistic follows its law only where a few counts are expected.
        is_full = means * by_order.min() >= 2
        freedom = len(by_order) * model.members[is_full].sum() - is_full.sum()
        if freedom < 1:
            return 1, 1
        kept = is_full[cells]
        squares = (self.counts[:, kept] ** 2.0 / (by_order * means[cells[kept]])).sum()
        statistic = max(squares - totals[is_full].sum(), 0)
        return statistic / freedom, chdtrc(freedom, statistic)


def _overlap_interval(*models: OverlapEvidence) -> Interval:
    """The mean overlap, between the ends of the densest 95% of its square, which can reach 0."""
    edges = np.unique(np.concatenate([model.edges for model in models]))
    total = logsumexp([model.total for model in models])
    masses = np.diff(
        sum(
            np.interp(edges, model.edges, np.r_[0, np.exp(model.logs[0] - total).cumsum()])
            for model in models
        )
    )
    densest = np.argsort(-masses / np.diff(edges))
    kept = densest[: np.searchsorted(masses[densest].cumsum(), LEVEL) + 1]
    low, high = np.sqrt(edges[[kept.min(), kept.max() + 1]]).tolist()
    overlaps = np.sqrt((edges[1:] + edges[:-1]) / 2)
    mean = float(masses @ overlaps)
    return Interval(mean, low, high, float(masses @ (overlaps - mean) ** 2) ** 0.5, "credible")
