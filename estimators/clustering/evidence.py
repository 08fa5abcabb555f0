"""How likely a user's guesses are under each clustering, whatever the two states may be.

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
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array
from scipy.special import comb, gammaln, logsumexp

from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.clustering.distribution import guess_tables

# The prior is that of random states, but for this weight on each of two allowances: an overlap that
# is rare in the dimension, and the tolerant model where no noise is expected.
_ALLOWANCE = 0.005
_BLIND_SHARES = np.array([0.01, 0.08, 0.25, 0.5, 0.85])
# How the probability of a blind guess falls with each further system in its smaller cluster.
_DECAYS = np.array([1, 1 / 6])
# Edges of intervals of the squared overlap, closer at both ends.
_COARSE_EDGES = np.sin(np.linspace(0, np.pi / 2, 25)) ** 2
_FINE_EDGES = np.sin(np.linspace(0, np.pi / 2, 193)) ** 2


@dataclass(frozen=True)
class OverlapEvidence:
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
class CellModel:
    """The two models, for the clusterings whose smaller cluster has one size.

    Attributes:
        size: The size of the smaller cluster.
        systems: The number of systems.
        dim: Their dimension, which sets the prior of the overlap.
        sizes: The size that the measurement guesses in each shape.
        noise: The share of trials that an error is expected to strike.
    """

    size: int
    systems: int
    dim: int
    sizes: Sequence[int]
    noise: float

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

    def pure(self, counts: FloatArray) -> OverlapEvidence:
        """Weigh each row of cell counts under the pure model."""
        edges = _FINE_EDGES
        while True:
            tables = self._probabilities(edges) / np.maximum(self.members, 1)
            logs = counts @ np.log(np.maximum(tables, 1e-300)).T
            # Many trials make the likelihood a narrow peak, around which the intervals are cut.
            row, peak = np.unravel_index(logs.argmax(), logs.shape)
            first, last = max(int(peak) - 4, 0), min(int(peak) + 5, len(edges) - 1)
            if np.ptp(logs[row, first:last]) < 0.5 or edges[last] - edges[first] < 1e-11:
                return OverlapEvidence(
                    edges, logs + self._log_masses(edges) + np.log(self.pure_prior)
                )
            finer = np.linspace(edges[first], edges[last], 65)
            edges = np.concatenate([edges[:first], finer, edges[last + 1 :]])

    def tolerant(self, counts: FloatArray) -> OverlapEvidence:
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
        return OverlapEvidence(_COARSE_EDGES, by_overlap)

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
