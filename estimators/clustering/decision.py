"""One decision from many trials: the most probable clustering, and how sure it is."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy.special import comb, logsumexp

from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.clustering.source import all_clusterings, canonical, first_appearance
from qdecide.estimators.progress import report_progress
from qdecide.estimators.statistics.interval import Interval

Clustering: TypeAlias = tuple[int, ...]

MAX_ENUMERATED_SYSTEMS = 16
# Data that two pure states made are said not to fit them at most about this often.
FALSE_ALARM = 1e-3
_LEADERS, _STEPS = 5, 20
_SAMPLES_AT_A_DISTANCE = 300


class MisfitWarning(UserWarning):
    """Two pure states do not explain the trials: the states are mixed, or more than two."""


@dataclass(frozen=True)
class Decision:
    """The most probable clustering, given all the trials.

    Attributes:
        best: A label for each system, numbered from 0 in order of first appearance.
        confidence: The probability that `best` is right.
        runners_up: The next most probable clusterings, each with its probability.
        overlap: The size of the inner product of the two states, not squared, in its 95% interval,
            if `best` is right. For noisy systems it is that of the two pure states which white
            noise would turn into them. It is None unless `best` has two clusters.
        fits: Whether two pure states explain the trials. Where they do not, the other figures
            allow for that.
    """

    best: Clustering
    confidence: float
    runners_up: dict[Clustering, float]
    overlap: Interval | None
    fits: bool


def most_probable(
    log_weights: Callable[[IntArray], FloatArray], similarity: FloatArray, kinds: int = 2
) -> dict[Clustering, float]:
    """Find the leading clusterings and their posterior probabilities, from the best down.

    Up to 16 systems every split in two is weighed. Other clusterings are found by changing single
    labels of the leaders, and the splits that this misses are summed from a random sample.

    Args:
        log_weights: Gives the log of prior times likelihood for each row of labels.
        similarity: A matrix that is larger for systems that are alike. It starts the search.
        kinds: The most clusters.

    Returns:
        The five leaders, or all clusterings if there are fewer.
    """
    systems = len(similarity)
    is_listed = systems <= MAX_ENUMERATED_SYSTEMS
    waiting = all_clusterings(systems) if is_listed else _spectral_cuts(similarity)
    if kinds > 2:
        waiting = np.vstack([waiting, _around_outliers(similarity, kinds)])
    found: dict[Clustering, float] = {}
    changes = np.eye(systems, dtype=int) * np.arange(1, kinds)[:, None, None]
    for step in range(_STEPS):
        report_progress("Weighing the clusterings", step, _STEPS)
        if not (new := sorted({tuple(each) for each in waiting.tolist()} - found.keys())):
            break
        found.update(zip(new, log_weights(np.array(new)).round(9).tolist(), strict=True))
        leaders = heapq.nlargest(_LEADERS, found, found.__getitem__)
        climbers = np.array(leaders if is_listed else leaders[:2])
        changed = (climbers[:, None, None] + changes) % kinds
        waiting = first_appearance(changed.reshape(-1, systems))
    total = logsumexp(list(found.values()))
    if not is_listed:
        split = max((each for each in found if max(each) < 2), key=found.__getitem__)
        distances = np.arange(1, systems // 2 + 1).repeat(_SAMPLES_AT_A_DISTANCE)
        flips = np.random.default_rng(0).permuted(np.arange(systems) < distances[:, None], axis=1)
        others = canonical(split ^ flips)
        ways = comb(systems, distances) / (1 + (2 * distances == systems)) / _SAMPLES_AT_A_DISTANCE
        ways *= [tuple(each) not in found for each in others.tolist()]
        total = np.logaddexp(total, logsumexp(log_weights(others), b=ways))
    report_progress("Weighing the clusterings", _STEPS, _STEPS)
    return {each: float(np.exp(found[each] - total)) for each in leaders}


def _spectral_cuts(similarity: FloatArray) -> IntArray:
    """Each cut of two rankings of the systems: by the leading eigenvector, and by company."""
    systems, pairs = len(similarity), similarity.astype(float)
    np.fill_diagonal(pairs, pairs[np.triu_indices(systems, 1)].mean())
    centred = pairs - pairs.mean(axis=0) - pairs.mean(axis=1, keepdims=True) + pairs.mean()
    rankings = np.argsort(np.argsort([np.linalg.eigh(centred)[1][:, -1], pairs.sum(axis=1)]))
    cuts = rankings[:, None] < np.arange(systems)[:, None]
    return canonical(cuts.reshape(-1, systems).astype(int))


def _around_outliers(similarity: FloatArray, kinds: int) -> IntArray:
    """Cluster around ever more centres, each the system that is farthest from the earlier ones."""
    distances = np.linalg.norm(similarity[:, None] - similarity, axis=-1)
    centres = [distances.sum(axis=1).argmax()]
    for _ in range(kinds - 1):
        centres.append(distances[centres].min(axis=0).argmax())
    nearest = [distances[centres[:count]].argmin(axis=0) for count in range(2, kinds + 1)]
    return first_appearance(np.array(nearest))
