"""The guesses for a user's own systems, and how they are shown."""

from dataclasses import dataclass
from typing import Any

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.clustering.source import sorting_order
from qdecide.estimators.statistics.measured import Measured
from qdecide.experiments.report.comparison import run_line
from qdecide.experiments.report.content import Cell, Section, Table
from qdecide.experiments.runs.study import (
    Provenance,
)

Guess = tuple[int, ...]
_SHOWN_GUESSES = 10


@dataclass(frozen=True)
class InputResult:
    """How often each guess came, the most frequent first, and how often each pair was together.

    `exact` holds the chance of each of those guesses without noise. It is None unless the systems
    are at most ten, in pure states that span no more than a qubit.
    """

    guesses: dict[Guess, Measured]
    together: FloatArray
    together_stderr: FloatArray
    exact: dict[Guess, float] | None
    provenance: Provenance

    @property
    def best(self) -> Guess:
        """The most frequent guess."""
        return next(iter(self.guesses))

    @property
    def order(self) -> tuple[int, ...]:
        """The systems as that guess sorts them: the larger cluster, then the smaller."""
        return sorting_order(self.best)


def input_summary(result: InputResult, dropped: int) -> dict[str, Any]:
    """The keys under `--json`."""
    exact = result.exact or {}
    return {
        "guesses": [
            {
                "labels": guess,
                "empirical": found.mean,
                "stderr": found.stderr,
                "analytic": exact.get(guess),
            }
            for guess, found in result.guesses.items()
        ],
        "together": result.together,
        "together_stderr": result.together_stderr,
        "order": result.order,
        "dropped_measurements": dropped,
        "trials": result.guesses[result.best].trials,
        "backend": result.provenance.backend,
        "seed": result.provenance.seed,
    }


def input_section(result: InputResult, names: list[str], dropped: int) -> Section:
    """The result for the terminal and the report, given the name of each system's circuit."""
    exact = result.exact or {}
    columns = ("labels", "share", "stderr", "exact")
    rows = [
        (" ".join(map(str, guess)), found.mean, found.stderr, exact.get(guess))
        for guess, found in result.guesses.items()
    ]
    pairs: list[tuple[Cell, ...]] = [
        (i, name, *row)
        for i, (name, row) in enumerate(zip(names, result.together.round(3).tolist(), strict=True))
    ]
    error = result.together_stderr.max()
    caption = f"Chance that two systems are put together, each ± {error:.3f} or less"
    notes = [f"{dropped} final measurements were dropped."] * (dropped > 0)
    return Section(
        "Clustering your systems",
        [
            *notes,
            Table("likeliest-guesses", "The most frequent guesses", columns, rows[:_SHOWN_GUESSES]),
            Table("guesses", "Every guess", columns, rows, shown=False),
            Table("together", caption, ("system", "circuit", *map(str, range(len(names)))), pairs),
            f"Sorted by the first guess: {', '.join(names[i] for i in result.order)}.",
            run_line(result.guesses[result.best], result.provenance),
        ],
    )
