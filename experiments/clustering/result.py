"""A measured clustering success, or cost, beside the exact one, and how it is shown."""

from dataclasses import dataclass, replace
from typing import Any

from qdecide.estimators.statistics.measured import Measured
from qdecide.experiments.report.comparison import comparison_keys, comparison_table, run_line
from qdecide.experiments.report.content import Section
from qdecide.experiments.runs.study import Provenance


@dataclass(frozen=True)
class ClusteringResult:
    """The share of wholly right guesses or, under another `cost`, the mean cost.

    `analytic` is the protocol's optimum. `noiseless` is the exact value of the `circuit` that ran,
    and `predicted` its exact value under the device's calibrated noise. `classical` is the exact
    success of the best classical protocol, and `classical_measured` its success on the same states.
    """

    systems: int
    dim: int
    protocol: str
    cost: str
    circuit: str | None
    measured: Measured
    analytic: float
    provenance: Provenance
    classical: float | None = None
    classical_measured: Measured | None = None
    noiseless: float | None = None
    predicted: float | None = None

    @property
    def distance(self) -> float:
        """How many standard errors the measured figure lies above the optimum."""
        return self.measured.distance(self.analytic)


def with_resolution(success: Measured) -> Measured:
    """A share of trials that is 0 or 1 has no spread, but is known only to one part in them."""
    if success.stderr == 0 and success.mean in (0, 1):
        return replace(success, stderr=1 / success.trials)
    return success


def clustering_summary(result: ClusteringResult) -> dict[str, Any]:
    """The keys under `--json`."""
    rival = result.classical_measured
    return comparison_keys(result.measured, result.analytic, result.provenance) | {
        "figure": "success" if result.cost == "error" else "cost",
        "classical": result.classical,
        "classical_empirical": rival and rival.mean,
        "classical_stderr": rival and rival.stderr,
        "noiseless": result.noiseless,
        "predicted": result.predicted,
        **{key: getattr(result, key) for key in ("systems", "dim", "protocol", "cost", "circuit")},
    }


def clustering_section(result: ClusteringResult) -> Section:
    """The result for the terminal and the report."""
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
        "Chance of a wholly right guess" if result.cost == "error" else f"Mean {result.cost} cost"
    )
    return Section(
        "Clustering",
        [
            f"{result.systems} systems of dimension {result.dim}, {how}.",
            comparison_table("clustering", caption, rows),
            run_line(found, result.provenance),
        ],
    )
