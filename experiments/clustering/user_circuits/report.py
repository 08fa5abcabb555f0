"""How the guesses for a user's own systems are shown."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from qdecide.estimators.arrays import FloatArray
from qdecide.experiments.clustering.user_circuits.result import MISFIT, InputResult
from qdecide.experiments.report.content import Cell, Section, Table
from qdecide.experiments.report.presenting import section_of, summary_of

_SHOWN_GUESSES = 5


@summary_of.register
def input_summary(result: InputResult) -> dict[str, Any]:
    """Give the keys under `--json`."""
    exact = result.exact or {}
    return {
        "best": result.best,
        "confidence": result.confidence,
        "runners_up": [
            {"labels": labels, "probability": probability}
            for labels, probability in result.runners_up.items()
        ],
        "overlap": result.overlap
        and dict(zip(("mean", "low", "high"), result.overlap, strict=True)),
        "fits": result.fits,
        "state": result.state and asdict(result.state),
        "guesses": [
            {
                "labels": guess,
                "empirical": found.mean,
                "stderr": found.stderr,
                "analytic": exact.get(guess),
            }
            for guess, found in result.guesses.items()
        ],
        "distances": result.distances,
        "together": result.together,
        "together_stderr": result.together_stderr,
        "order": result.order,
        "dropped_measurements": result.dropped,
        "trials": result.trials,
        "backend": result.provenance.backend,
        "seed": result.provenance.seed,
    }


@section_of.register
def input_section(result: InputResult) -> Section:
    """Lay out the result for the terminal and the report."""
    ranking, exact = {result.best: result.confidence, **result.runners_up}, result.exact or {}
    clusterings = [(_spaced(labels), round(share, 6)) for labels, share in ranking.items()]
    tables = [
        Table("clusterings", "Most probable clusterings", ("labels", "probability"), clusterings)
    ]
    if result.distances is not None:
        caption = "Squared Hilbert-Schmidt distances, from the swap tests"
        tables.append(_by_pair("distances", caption, result.names, result.distances))
    if result.guesses:
        columns, error = ("labels", "share", "stderr", "exact"), result.together_stderr.max()
        rows = [
            (_spaced(guess), found.mean, found.stderr, exact.get(guess))
            for guess, found in result.guesses.items()
        ]
        caption = f"How often a guess put two systems together, each ± {error:.3f} or less"
        tables += [
            Table(
                "likeliest-guesses", "Most frequent single guesses", columns, rows[:_SHOWN_GUESSES]
            ),
            Table("guesses", "Every guess", columns, rows, shown=False),
            _by_pair("together", caption, result.names, result.together),
        ]
    run = f"{result.trials:,} trials on {result.provenance.backend}, seed {result.provenance.seed}."
    return Section("Clustering your systems", [*_findings(result), *tables, run])


def _by_pair(name: str, caption: str, names: Sequence[str], matrix: FloatArray) -> Table:
    rows: list[tuple[Cell, ...]] = [
        (i, names[i], *row) for i, row in enumerate(matrix.round(3).tolist())
    ]
    return Table(name, caption, ("system", "circuit", *map(str, range(len(names)))), rows)


def _findings(result: InputResult) -> Iterator[str]:
    sure = "above 0.9999" if result.confidence > 0.9999 else f"of {result.confidence:.4g}"
    yield f"The best clustering is {_spaced(result.best)}, with a confidence {sure}."
    yield f"Sorted by it: {', '.join(result.names[index] for index in result.order)}."
    if result.overlap is not None:
        yield f"The two states' overlap, not squared, is {result.overlap}."
    if not result.fits:
        yield MISFIT
    if (state := result.state) is not None:
        bloch = ", ".join(f"{each:z.3f}" for each in state.bloch)
        yield f"The larger cluster's Bloch vector is about ({bloch}), from {state.trials:,} trials."
        if (found := state.fidelity) is not None:
            exact = "" if state.exact is None else f", and exactly {state.exact:.4f} without noise"
            mean = f"{found.mean:.4f} ± {found.stderr:.2g}"
            yield f"One trial's own estimate has the mean fidelity {mean}{exact}."
    if result.dropped:
        yield f"{result.dropped} final measurements were dropped."


def _spaced(labels: tuple[int, ...]) -> str:
    return " ".join(map(str, labels))
