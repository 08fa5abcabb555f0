"""The decision from guesses of the optimal measurement, whatever the two states may be.

The measurement treats all orders of the systems alike. So under a clustering, a guess's probability
depends only on its cell: its size, and how many systems it shares with the smaller cluster. Two
models give the cells' probabilities:

- The pure model has two pure states and no noise. Only their overlap is unknown.
- The tolerant model replaces a share of those guesses by blind ones, and draws the cells'
  probabilities from a Dirichlet distribution around the result. That allows for any two mixed
  states, so with many trials only the cells themselves tell the clusterings apart.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from scipy.special import chdtrc, comb, gammaln, logit, logsumexp

from qdecide.estimators.arrays import FloatArray, IntArray, row_chunks
from qdecide.estimators.checks import number_between, real_array
from qdecide.estimators.clustering.costs import CostFunction
from qdecide.estimators.clustering.decision import FALSE_ALARM, Clustering, Decision, most_probable
from qdecide.estimators.clustering.distribution import guess_tables
from qdecide.estimators.clustering.guessing import MAX_GUESSING_SYSTEMS, guess_sizes
from qdecide.estimators.clustering.source import canonical, checked_size, smaller_as_ones, together
from qdecide.estimators.errors import InputError
from qdecide.estimators.statistics.interval import LEVEL, Interval

# The prior is that of random states, but for this weight on each of two allowances: an overlap that
# is rare in the dimension, and the tolerant model where no noise is expected.
_ALLOWANCE = 0.005
_BLIND_SHARES = np.array([0.01, 0.08, 0.25, 0.5, 0.85])
# How the probability of a blind guess falls with each further system in its smaller cluster.
_DECAYS = np.array([1, 1 / 6])
# Edges of intervals of the squared overlap, closer at both ends.
_COARSE_EDGES = np.sin(np.linspace(0, np.pi / 2, 25)) ** 2
_FINE_EDGES = np.sin(np.linspace(0, np.pi / 2, 193)) ** 2


def decide_clustering(
    guesses: ArrayLike, *, dim: int = 2, cost: CostFunction = "error", noise: float = 0
) -> Decision:
    """Combine guesses of the optimal measurement, all for the same systems, into one decision.

    The most frequent guess is no answer, since overlapping states most often give a single cluster.
    Every split in two is equally likely beforehand, and the two states are taken as random. Where
    the guesses rule out any two states, the confidence is close to 0.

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
    return decide_from_counts(distinct, counts, dim, sizes, noise)


def decide_from_counts(
    guesses: IntArray, counts: IntArray, dim: int, sizes: Sequence[int], noise: float
) -> Decision:
    """Decide as `decide_clustering` does, from distinct guesses and how often each came."""
    guesses = smaller_as_ones(guesses)
    model = cache(partial(_CellModel, guesses, dim, sizes, noise))

    def log_weights(counts: FloatArray, clusterings: IntArray) -> FloatArray:
        clusterings, logs = smaller_as_ones(clusterings), np.zeros(len(clusterings))
        own = clusterings.sum(axis=1)
        for size in np.unique(own).tolist():
            pure, tolerant = model(size).evidence(clusterings[own == size], counts)
            logs[own == size] = np.logaddexp(pure.total, tolerant.total)
        return logs

    def leaders(counts: FloatArray) -> tuple[dict[Clustering, float], IntArray]:
        found = most_probable(partial(log_weights, counts), together(guesses, counts))
        return found, smaller_as_ones(np.array(list(found)[:1]))

    found, labels = leaders(weights := counts.astype(float))
    dispersion, p_value = model(labels.sum()).dispersion(labels, weights)
    evenness = min(10 * p_value / FALSE_ALARM, 1)
    if noise and dispersion > 1:
        # A device's errors favour some places in the circuit, which no number of trials averages
        # out. So the counts are scaled down to the scatter that they show within the cells.
        found, labels = leaders(weights := weights / dispersion)
    elif not noise:
        # Without those errors, any two states leave the cells even.
        found = {each: probability * evenness for each, probability in found.items()}
    (best, confidence), *others = found.items()
    pure, tolerant = model(labels.sum()).evidence(labels, weights)
    log_bayes_factor = pure.total[0] - tolerant.total[0] - logit(model(0).pure_prior)
    fits = bool(evenness == 1 and log_bayes_factor > np.log(FALSE_ALARM))
    overlap = _overlap_interval(pure, tolerant) if any(best) else None
    return Decision(best, confidence, dict(others), overlap, fits)


@dataclass(frozen=True)
class _Evidence:
    """The log of prior times likelihood under one model, for each interval of the squared overlap.

    Attributes:
        edges: The ends of the intervals.
        logs: One row for each clustering, and one column for each interval.
    """

    edges: FloatArray
    logs: FloatArray

    @property
    def total(self) -> FloatArray:
        """The log evidence of each clustering."""
        return np.asarray(logsumexp(self.logs, axis=1))


@dataclass(frozen=True)
class _CellModel:
    """The two models, for the clusterings whose smaller cluster has one size.

    Attributes:
        guesses: The distinct guesses. In these and in the clusterings, the smaller cluster is 1.
        dim: The systems' dimension, which sets the prior of the overlap.
        sizes: The size that the measurement guesses in each shape.
        noise: The share of trials that an error is expected to strike.
        size: The size of the smaller cluster.
    """

    guesses: IntArray
    dim: int
    sizes: Sequence[int]
    noise: float
    size: int

    @property
    def systems(self) -> int:
        """The number of systems."""
        return int(self.guesses.shape[1])

    @property
    def pure_prior(self) -> float:
        """The prior probability of the pure model."""
        return _ALLOWANCE if self.noise else 1 - _ALLOWANCE

    def cells(self, guessed: IntArray, shared: IntArray) -> IntArray:
        """Number the cells. A guess of two equal halves may call either of them the smaller."""
        other_half = np.minimum(shared, self.size - shared)
        return np.asarray(
            guessed * (self.size + 1) + np.where(2 * guessed == self.systems, other_half, shared)
        )

    @cached_property
    def members(self) -> FloatArray:
        """The number of guesses in each cell."""
        guessed, shared = np.indices((self.systems // 2 + 1, self.size + 1))
        ways = comb(self.size, shared) * comb(self.systems - self.size, guessed - shared)
        return self._by_cell(ways / (1 + (2 * guessed == self.systems)))

    def evidence(self, clusterings: IntArray, counts: FloatArray) -> tuple[_Evidence, _Evidence]:
        """Weigh clusterings under the pure and the tolerant model."""
        rows = [
            np.bincount(cells, counts, len(self.members))
            for chunk in row_chunks(len(clusterings), len(counts))
            for cells in self._cells_under(clusterings[chunk])
        ]
        return self._pure(np.array(rows)), self._tolerant(np.array(rows))

    def dispersion(self, clustering: IntArray, counts: FloatArray) -> tuple[float, float]:
        """Give Pearson's statistic for even cells, over its degrees of freedom, and its p-value."""
        (cells,) = self._cells_under(clustering)
        totals = np.bincount(cells, counts, len(self.members))
        means = totals / np.maximum(self.members, 1)
        # The statistic follows its law only where a few counts are expected.
        is_full = means >= 2
        freedom, kept = (self.members[is_full] - 1).sum(), is_full[cells]
        statistic = max((counts[kept] ** 2 / means[cells[kept]]).sum() - totals[is_full].sum(), 0)
        return (statistic / freedom, float(chdtrc(freedom, statistic))) if freedom else (1, 1)

    def _cells_under(self, clusterings: IntArray) -> IntArray:
        shared = clusterings.astype(np.float32) @ self.guesses.T.astype(np.float32)
        return self.cells(self.guesses.sum(axis=1), shared.astype(int))

    def _pure(self, counts: FloatArray) -> _Evidence:
        """Weigh each row of cell counts under the pure model."""
        edges = _FINE_EDGES
        while True:
            tables = self._probabilities(edges) / np.maximum(self.members, 1)
            logs = counts @ np.log(np.maximum(tables, 1e-300)).T
            # Many trials make the likelihood a narrow peak, around which the intervals are cut.
            row, peak = np.unravel_index(logs.argmax(), logs.shape)
            first, last = max(int(peak) - 4, 0), min(int(peak) + 5, len(edges) - 1)
            if np.ptp(logs[row, first:last]) < 0.5 or edges[last] - edges[first] < 1e-11:
                return _Evidence(edges, logs + self._log_masses(edges) + np.log(self.pure_prior))
            finer = np.linspace(edges[first], edges[last], 65)
            edges = np.concatenate([edges[:first], finer, edges[last + 1 :]])

    def _tolerant(self, counts: FloatArray) -> _Evidence:
        """Weigh each row of cell counts under the tolerant model."""
        log_priors, weights = self._dirichlet_weights
        # Clusterings share most of their counts, so each distinct one is looked at once.
        rows, cells = counts.nonzero()
        distinct, which = np.unique(cells + 1j * counts[rows, cells], return_inverse=True)
        own, count = distinct.real.astype(int), distinct.imag[:, None]
        terms = gammaln(weights[own] + count) - gammaln(weights[own])
        terms -= count * np.log(self.members[own, None])
        logs = csr_array((np.ones(len(rows)), (rows, which))) @ terms
        strengths = weights.sum(axis=0)
        logs += gammaln(strengths) - gammaln(strengths + counts[0].sum()) + log_priors
        by_overlap = logsumexp(logs.reshape(len(counts), len(_COARSE_EDGES) - 1, -1), axis=2)
        return _Evidence(_COARSE_EDGES, by_overlap)

    @cached_property
    def _dirichlet_weights(self) -> tuple[FloatArray, FloatArray]:
        """A log prior and a column of weights for each overlap, decay, blind share and strength."""
        shares, priors = _BLIND_SHARES, np.ones(len(_BLIND_SHARES))
        if self.noise:
            expected = np.clip(self.noise * np.array([0.5, 1, 2]), 1e-3, 0.95)
            shares, priors = np.r_[shares, expected], np.r_[priors, 8, 16, 8]
        guessed = np.arange(self.systems // 2 + 1).repeat(self.size + 1)
        within_size = self.members / np.bincount(guessed, self.members)[guessed]
        blind = within_size[:, None] * _DECAYS ** np.maximum(guessed[:, None], 1)
        blind /= blind.sum(axis=0)
        pure = self._probabilities(_COARSE_EDGES).T
        centres = pure[:, :, None, None] * (1 - shares) + blind[:, None, :, None] * shares
        weights = centres[..., None] * np.minimum(np.array([3, 30]) / shares[:, None], 500)
        priors = np.broadcast_to(priors[:, None], weights.shape[2:]).ravel()
        priors = priors * (1 - self.pure_prior) / priors.sum()
        log_priors = self._log_masses(_COARSE_EDGES)[:, None] + np.log(priors)
        return log_priors.ravel(), weights.reshape(len(blind), -1)

    def _probabilities(self, edges: FloatArray) -> FloatArray:
        """`[interval, cell]`: the pure model's probabilities, at the middle of each interval."""
        middles = (edges[1:] + edges[:-1]) / 2
        return self._by_cell(guess_tables(self.systems, self.size, middles, self.sizes))

    def _by_cell(self, tables: FloatArray) -> FloatArray:
        cells = self.cells(*np.indices(tables.shape[-2:])).ravel()
        merging = csr_array((np.ones(len(cells)), (range(len(cells)), cells)), (len(cells),) * 2)
        return np.asarray(tables.reshape(*tables.shape[:-2], -1) @ merging)

    def _log_masses(self, edges: FloatArray) -> FloatArray:
        above = (1 - _ALLOWANCE) * (1 - edges) ** (self.dim - 1) + _ALLOWANCE * (1 - edges)
        return np.asarray(np.log(np.maximum(-np.diff(above), 1e-300)))


def _overlap_interval(*models: _Evidence) -> Interval:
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
