"""How the guesses for a user's own systems are shown."""

from typing import Any

from qdecide.experiments.clustering.user_circuits.result import InputResult
from qdecide.experiments.report.comparison import run_line
from qdecide.experiments.report.content import Cell, Section, Table
from qdecide.experiments.report.presenting import section_of, summary_of

_SHOWN_GUESSES = 10


@summary_of.register
def input_summary(result: InputResult) -> dict[str, Any]:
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
        "dropped_measurements": result.dropped,
        "trials": result.guesses[result.best].trials,
        "backend": result.provenance.backend,
        "seed": result.provenance.seed,
    }


@section_of.register
def input_section(result: InputResult) -> Section:
    """The result for the terminal and the report."""
    names, dropped = result.names, result.dropped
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
