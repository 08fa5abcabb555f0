"""The guesses for a user's own systems."""

from dataclasses import dataclass

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.clustering.source import sorting_order
from qdecide.estimators.statistics.measured import Measured
from qdecide.experiments.provenance import Provenance

Guess = tuple[int, ...]


@dataclass(frozen=True)
class InputResult:
    """How often each guess came, the most frequent first, and how often each pair was together.

    `exact` holds the chance of each of those guesses without noise. It is None unless the systems
    are at most ten, in pure states that span no more than a qubit. `names` are those of the
    systems' circuits, and `dropped` counts their final measurements, which were left out.
    """

    guesses: dict[Guess, Measured]
    together: FloatArray
    together_stderr: FloatArray
    exact: dict[Guess, float] | None
    provenance: Provenance
    names: tuple[str, ...] = ()
    dropped: int = 0

    @property
    def best(self) -> Guess:
        """The most frequent guess."""
        return next(iter(self.guesses))

    @property
    def order(self) -> tuple[int, ...]:
        """The systems as that guess sorts them: the larger cluster, then the smaller."""
        return sorting_order(self.best)
