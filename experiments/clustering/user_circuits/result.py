"""The decision on a user's own systems, and the guesses behind it."""

from dataclasses import dataclass

import numpy as np

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.clustering.decision import Clustering, Decision
from qdecide.estimators.clustering.source import by_cluster
from qdecide.estimators.clustering.survivors import ClusterState
from qdecide.estimators.statistics.measured import Measured
from qdecide.experiments.provenance import Provenance

MISFIT = (
    "Two pure states do not fit the trials: the states are mixed, or there are more than two. The "
    "decision allows for that."
)


@dataclass(frozen=True)
class InputResult(Decision):
    """The most probable clustering of a user's systems, with the fields of a `Decision`.

    Attributes:
        distances: The squared Hilbert-Schmidt distance between every two systems, as the swap
            tests estimate it without bias. It is None for a folder that has no such tests.
        guesses: How often each guess of the optimal circuit came, the most frequent first. It is
            empty where that circuit is too large for the backend.
        together: How often such a guess put each pair of systems together. Without guesses, it is
            how often they passed their swap test.
        together_stderr: The standard errors of those shares.
        exact: The probability of each of `guesses` without noise. It is None unless the systems are
            at most ten, in pure states that span no more than a qubit.
        trials: The number of trials.
        provenance: The backend, the seed and the folder of the run.
        names: The name of each system's circuit.
        dropped: The number of final measurements that were left out of those circuits.
        state: The larger cluster's state, if `estimate` asked for it and one cluster is larger.
    """

    distances: FloatArray | None
    guesses: dict[Clustering, Measured]
    together: FloatArray
    together_stderr: FloatArray
    exact: dict[Clustering, float] | None
    trials: int
    provenance: Provenance
    names: tuple[str, ...]
    dropped: int
    state: ClusterState | None

    @property
    def order(self) -> tuple[int, ...]:
        """The systems as `best` sorts them, from the largest cluster down."""
        return by_cluster(np.array(self.best))
