"""The one way in which a measured figure is set beside its exact value."""

from collections.abc import Iterable
from typing import Any

from qdecide.estimators.statistics.measured import Measured
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.report.content import Table

# A label, a measured figure and its exact value.
Comparison = tuple[str, Measured, float]


def comparison_table(
    name: str, caption: str, rows: Iterable[Comparison], *, shown: bool = True
) -> Table:
    """A table of labelled measured figures, their exact values and the distance between them."""
    cells = [(label, found, exact, round(found.distance(exact), 1)) for label, found, exact in rows]
    return Table(name, caption, ("what", "measured", "exact", "distance/stderr"), cells, shown)


def comparison_keys(found: Measured, exact: float, provenance: Provenance) -> dict[str, Any]:
    """The keys that every comparison has under `--json`."""
    return {
        "empirical": found.mean,
        "stderr": found.stderr,
        "analytic": exact,
        "distance": found.distance(exact),
        "trials": found.trials,
        "draws": found.draws,
        "backend": provenance.backend,
        "seed": provenance.seed,
    }


def run_line(found: Measured, provenance: Provenance) -> str:
    """One sentence on the run behind a figure."""
    draws = f" in {found.draws:,} independent draws" if found.draws != found.trials else ""
    caution = " So few draws make the standard error itself rough." * (found.draws < 200)
    return (
        f"{found.trials:,} trials{draws} on {provenance.backend}, seed {provenance.seed}.{caution}"
    )
