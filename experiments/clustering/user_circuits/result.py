"""The decision on a user's own systems, and the guesses behind it."""

from dataclasses import dataclass

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.clustering.decision import Clustering, Decision
from qdecide.estimators.clustering.source import sorting_order
from qdecide.estimators.clustering.survivors import ClusterState
from qdecide.estimators.statistics.measured import Measured
from qdecide.experiments.provenance import Provenance

MISFIT = (
    "Two pure states do not fit the guesses: the states are mixed, the device is noisy, or there "
    "are more than two. The decision is the best split in two, and allows for noise."
)


@dataclass(frozen=True)
class InputResult(Decision):
    """The most probable clustering of a user's systems, with the fields of a `Decision`.

    Attributes:
        guesses: How often each single guess came, the most frequent first.
        together: How often a single guess put each pair of systems together.
        together_stderr: The standard errors of those shares.
        exact: The probability of each of `guesses` without noise. It is None unless the systems are
            at most ten, in pure states that span no more than a qubit.
        provenance: The backend, the seed and the folder of the run.
        names: The name of each system's circuit.
        dropped: The number of final measurements that were left out of those circuits.
        state: The larger cluster's state, if `estimate` asked for it and one cluster is larger.
    """

    guesses: dict[Clustering, Measured]
    together: FloatArray
    together_stderr: FloatArray
    exact: dict[Clustering, float] | None
    provenance: Provenance
    names: tuple[str, ...]
    dropped: int
    state: ClusterState | None

    @property
    def order(self) -> tuple[int, ...]:
        """The systems as `best` sorts them: the larger cluster, then the smaller."""
        return sorting_order(self.best)
