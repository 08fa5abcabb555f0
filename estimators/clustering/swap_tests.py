"""The decision from a swap test of every two systems, and of each system with itself.

The test of systems i and j fails with the probability p_ij = (1 - Tr ρ_i ρ_j)/2. So for any states,
p_ij - (p_ii + p_jj)/2 is a quarter of their squared Hilbert-Schmidt distance, here called their
gap. A clustering says that the gap is 0 within each cluster, and takes one unknown value between
each two. The model is linear, and its unknowns are normal and integrated out. How much the purities
differ, and how far the states scatter within a cluster, is averaged over a few noise models.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import bdtrc, log_ndtr, logsumexp, stirling2

from qdecide.estimators.arrays import FloatArray, IntArray, row_chunks
from qdecide.estimators.clustering.decision import FALSE_ALARM, Decision, most_probable
from qdecide.estimators.statistics.interval import LEVEL, Interval

MAX_CLUSTERS = 8
# For each noise model: the standard deviation of p_ii/2, and the mean gap within a cluster.
_SPREADS, _SCATTERS = np.reshape(
    np.meshgrid([0.003, 0.015, 0.06], [0, 3e-4, 1e-3, 4e-3, 0.015]), (2, -1, 1)
)
# The prior of a gap between clusters. Orthogonal pure states have 0.5.
_GAP_MEAN, _GAP_STD = 0.1, 0.15
# Splits in two share a prior weight of 1. A single cluster is one of them, but has at least the
# first weight here. Each cluster past the second multiplies the weight by the other.
_SINGLE, _FURTHER = 0.05, 0.2
# Within a cluster, scatter leaves at most the first gap, and unequal noise at most the second.
_MOST_SCATTER, _MOST_NOISE = 0.025, 0.06
# Noise such as damping leaves up to this many times the gap of white noise.
_NOISE_FACTOR = 6
_OVERLAP_DRAWS = 20_000


def shots_of_test(trials: int, systems: int, *, is_self_test: bool) -> int:
    """Give each pair one in N of the trials. A self-test enters N gaps, so it gets more."""
    return -(-trials // systems) * (math.isqrt(systems) if is_self_test else 1)


@dataclass(frozen=True)
class SwapTests:
    """The counts of the tests, as symmetric matrices.

    Attributes:
        failed: At `[i, j]`, how often the test of systems i and j failed.
        shots: How often it ran, which is at least once.
        dim: The dimension of each system.
    """

    failed: IntArray
    shots: IntArray
    dim: int

    @cached_property
    def gaps(self) -> FloatArray:
        """An unbiased estimate of a quarter of each squared Hilbert-Schmidt distance."""
        rates = self._rates
        return np.asarray(rates - (rates.diagonal() + rates.diagonal()[:, None]) / 2)

    def decide(self, noise: float) -> Decision:
        """Find the best clustering, where a device's errors may strike `noise` of the tests."""
        kinds = min(len(self.shots), MAX_CLUSTERS)
        (best, confidence), *others = most_probable(self._log_weights, -self.gaps, kinds).items()
        labels = np.array(best)
        within = np.triu(labels == labels[:, None])
        tail = bdtrc(self.failed[within].sum() - 1, self.shots[within].sum(), noise)
        fits = bool(max(best) < 2 and tail > FALSE_ALARM)
        overlap = self._overlap(labels) if max(best) == 1 else None
        return Decision(best, confidence, dict(others), overlap, fits)

    @cached_property
    def _rates(self) -> FloatArray:
        return self.failed / self.shots

    @cached_property
    def _variances(self) -> FloatArray:
        """Agresti and Coull's variances, which are sound also for a test that never failed."""
        rates = (self.failed + 2) / (self.shots + 4)
        return rates * (1 - rates) / (self.shots + 4)

    @cached_property
    def _lengths(self) -> FloatArray:
        """The distance of each state from the fully mixed one."""
        return np.asarray(np.sqrt((1 - 2 * self._rates.diagonal() - 1 / self.dim).clip(min=0)))

    @cached_property
    def _radial(self) -> FloatArray:
        """The gaps that white noise would leave between copies of one state at these lengths."""
        return (self._lengths - self._lengths[:, None]) ** 2 / 4

    @cached_property
    def _log_too_far(self) -> FloatArray:
        """What it costs to put each pair in one cluster, where no scatter explains their gap."""
        own = self._variances.diagonal() / 4
        errors = np.sqrt(self._variances + own + own[:, None])
        excess = self.gaps - (_NOISE_FACTOR * self._radial).clip(_MOST_SCATTER, _MOST_NOISE)
        return np.asarray((excess / errors - 2).clip(min=0)[np.triu_indices(len(own))] ** 2 / 2)

    def _log_weights(self, clusterings: IntArray) -> FloatArray:
        systems, counts = len(self.shots), clusterings.max(axis=1) + 1
        logs, (first, second) = np.zeros(len(counts)), np.triu_indices(systems)
        for count in np.unique(counts).tolist():
            prior = max(2.0 ** (1 - systems), _SINGLE * (count == 1))
            if count > 2:
                prior = _FURTHER ** (count - 2) / stirling2(systems, count, exact=True)
            # One bit for each label, so that the bits of two systems name their two clusters.
            pairs = np.bitwise_or(*(1 << np.array(np.triu_indices(count, 1))))[:, None]
            rows = np.flatnonzero(counts == count)
            for chunk in row_chunks(len(rows), 4 * len(first) * count**2):
                bits = 1 << clusterings[rows[chunk], None]
                between = (bits[..., first] | bits[..., second] == pairs).astype(float)
                logs[rows[chunk]] = self._log_evidence(between) + np.log(prior)
                logs[rows[chunk]] -= (1 - between.sum(axis=1)) @ self._log_too_far
        return logs

    @cached_property
    def _models(self) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
        """What each noise model, along the first axis, makes of the tests before any gap.

        The inverse covariance of the rates is `diag(weights) - factor factor'`, by Woodbury's
        identity. With those come its product with the rates, and their log evidence.
        """
        first, second = cells = np.triu_indices(len(self.shots))
        # A weight that followed its own test's shot noise would favour the models with scatter.
        gaps = (self.gaps - 3 * np.sqrt(self._variances))[cells].clip(min=0)
        # A scattered state moves its gap to a far one much more than to a near one.
        offsets = _SCATTERS * (first != second)
        weights = 1 / (self._variances[cells] + offsets * (_SCATTERS + 2 * gaps))
        members = np.eye(len(self.shots))[first] + np.eye(len(self.shots))[second]
        shared = np.insert(_SPREADS[..., None] * members, 0, 0.5, axis=2)
        weighted, rates = shared.mT * weights[:, None], self._rates[cells] - offsets
        root = np.linalg.cholesky(weighted @ shared + np.eye(shared.shape[2]))
        factor = np.linalg.solve(root, weighted).mT
        pull = weights * rates - np.matvec(factor, np.vecmat(rates, factor))
        logs = (np.log(weights) - rates * pull).sum(axis=1) / 2 - np.linalg.slogdet(root)[1]
        return weights, factor, pull, logs

    def _log_evidence(self, between: FloatArray) -> FloatArray:
        """Weigh clusterings, given at `[clustering, gap, test]` whether a test has that gap."""
        (weights, factor, pull, logs), count = self._models, between.shape[1]
        own, pulls = (between @ weights.T).mT, (between @ pull.T).mT
        explained = between.reshape(-1, between.shape[2]) @ factor
        explained = explained.reshape(len(factor), len(between), count, factor.shape[2]).swapaxes(
            0, 1
        )
        precision = (own + _GAP_STD**-2)[..., None] * np.eye(count) - explained @ explained.mT
        covariance, pulls = np.linalg.inv(precision), pulls + _GAP_MEAN / _GAP_STD**2
        means, least = np.matvec(covariance, pulls), self._least_gaps(between)
        margins = (means - least) / np.sqrt(np.linalg.diagonal(covariance))
        # Further clusters would fit any fault of the model, so each must show its own gaps.
        kept = np.where((margins > 0) | (count < 2), log_ndtr(margins), -1e15)
        kept -= log_ndtr((_GAP_MEAN - least) / _GAP_STD)
        terms = kept + (means * pulls - (_GAP_MEAN / _GAP_STD) ** 2) / 2 - np.log(_GAP_STD)
        logs = logs + terms.sum(axis=2) - np.linalg.slogdet(precision)[1] / 2
        return np.asarray(logsumexp(logs, axis=1))

    def _least_gaps(self, between: FloatArray) -> FloatArray:
        """Where the prior of each gap is cut off, since unequal noise alone leaves such gaps."""
        radial = self._radial
        if between.shape[1] > 1:
            means = between @ radial[np.triu_indices(len(radial))] / between.sum(axis=2)
            least = (_NOISE_FACTOR * means).clip(0.03 * self.gaps.max(), _MOST_NOISE)
            return np.asarray(np.maximum(least[:, None], 8 * _SCATTERS))
        # Two states may differ in purity alone, so this stays below the largest such gap.
        variances = self._variances.diagonal() / (self._lengths**2).clip(min=0.1) / 4
        clear = (np.sqrt(radial) - 3 * np.sqrt(variances + variances[:, None])).max().clip(min=0)
        return np.asarray(np.maximum(min(0.7 * clear**2, 0.02), 3 * _SCATTERS))

    def _overlap(self, labels: IntArray) -> Interval:
        """White noise shortens the two clusters' mean Bloch vectors, and keeps their angle."""
        rng, products, flat = np.random.default_rng(0), [], 1 / self.dim
        for one, other in ((0, 0), (1, 1), (0, 1)):
            cells = np.outer(labels == one, labels == other)
            weights = np.triu(1.0 * cells + cells.T - np.diag(cells.diagonal())) / cells.sum()
            rate = min(np.vdot(weights, self._rates), 1)
            shots = 1 / (weights**2 / self.shots).sum()
            rates = rng.beta(rate * shots + 0.5, (1 - rate) * shots + 0.5, _OVERLAP_DRAWS)
            products.append(1 - 2 * rates - flat)
        cosines = products[2] / np.sqrt((products[0] * products[1]).clip(min=1e-12))
        overlaps = np.sqrt((flat + (1 - flat) * cosines).clip(0, 1))
        low, high = np.quantile(overlaps, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]).tolist()
        return Interval(overlaps.mean(), low, high, overlaps.std(), "credible")
