"""How the results of clustering random systems are shown."""

from typing import Any

from qdecide.experiments.clustering.result import ClusteringResult, SurvivalResult
from qdecide.experiments.report.comparison import comparison_keys, comparison_table, run_line
from qdecide.experiments.report.content import Section
from qdecide.experiments.report.presenting import section_of, summary_of

_FIELDS = (
    *("noiseless", "predicted", "predicted_stderr"),
    *("systems", "dim", "kinds", "radius", "protocol", "cost", "circuit"),
)


@summary_of.register
def clustering_summary(result: ClusteringResult) -> dict[str, Any]:
    """Give the keys under `--json`."""
    sampled = result.classical_measured
    return comparison_keys(result.measured, result.analytic, result.provenance) | {
        "figure": "success" if result.cost == "error" else "cost",
        "classical": result.classical,
        "classical_empirical": sampled and sampled.mean,
        "classical_stderr": sampled and sampled.stderr,
        **{key: getattr(result, key) for key in _FIELDS},
    }


@section_of.register
def clustering_section(result: ClusteringResult) -> Section:
    """Lay out the result for the terminal and the report."""
    found = result.measured
    rows = [(result.protocol.replace("_", " "), found, result.analytic)]
    if result.noiseless is not None and abs(result.noiseless - result.analytic) > 1e-9:
        rows.append(("vs. this circuit, no noise", found, result.noiseless))
    if result.predicted is not None:
        rows.append(("vs. predicted noise", found, result.predicted))
    if result.classical is not None and result.protocol != "classical":
        rows.append(("vs. classical optimum", found, result.classical))
        if result.classical_measured is not None:
            rows.append(("classical", result.classical_measured, result.classical))
    how = f"by the {result.circuit} circuit"
    if result.circuit is None:
        how = "sampled from the exact distribution of guesses: no circuit was run"
    caption = (
        "Probability of a wholly right guess"
        if result.cost == "error"
        else f"Mean {result.cost} cost"
    )
    source = f"{result.systems} systems of dimension {result.dim}"
    source += f" in {result.kinds} kinds of state" * (result.kinds > 2)
    source += f" in mixed states of Bloch radius {result.radius:g}" * (result.radius < 1)
    notes = []
    if result.predicted_stderr is not None:
        notes = [f"The prediction is itself a sampled sum, ± {result.predicted_stderr:.2g}."]
    return Section(
        "Clustering",
        [
            f"{source}, {how}.",
            comparison_table("clustering", caption, rows),
            *notes,
            run_line(found, result.provenance),
        ],
    )


@summary_of.register
def survival_summary(result: SurvivalResult) -> dict[str, Any]:
    """Give the keys under `--json`."""
    keys = comparison_keys(result.measured, result.analytic, result.provenance)
    return keys | {
        "when_right": result.when_right.mean,
        "when_right_stderr": result.when_right.stderr,
        "when_right_analytic": result.analytic_when_right,
    }


@section_of.register
def survival_section(result: SurvivalResult) -> Section:
    """Lay out the result for the terminal and the report."""
    rows = [
        ("any guess", result.measured, result.analytic),
        ("right guess", result.when_right, result.analytic_when_right),
    ]
    what = "the estimate" if result.estimate else "a surviving qubit"
    caption = f"Fidelity of {what} with the larger cluster's state, N = {result.systems}"
    table = comparison_table("survival", caption, rows)
    return Section("What survives", [table, run_line(result.measured, result.provenance)])
