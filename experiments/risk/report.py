"""How a measured risk is shown."""

from typing import Any

from qdecide.experiments.report.comparison import comparison_keys, comparison_table, run_line
from qdecide.experiments.report.content import Section
from qdecide.experiments.report.presenting import section_of, summary_of
from qdecide.experiments.risk.result import RiskResult


@summary_of.register
def risk_summary(result: RiskResult) -> dict[str, Any]:
    """The keys under `--json`."""
    summary = comparison_keys(result.measured, result.analytic, result.provenance)
    if result.predicted is not None:
        summary["predicted"] = result.predicted
    if (noisy := result.noisy) is not None:
        summary |= {
            "calibrated_empirical": noisy.calibrated.mean,
            "calibrated_stderr": noisy.calibrated.stderr,
            "calibrated_predicted": noisy.calibrated_predicted,
        }
    return summary


@section_of.register
def risk_section(result: RiskResult) -> Section:
    """The result for the terminal and the report."""
    rows = [("risk", result.measured, result.analytic)]
    if (noisy := result.noisy) is not None:
        rows = [
            ("ideal POVM, vs. no noise", result.measured, result.analytic),
            ("ideal POVM, vs. prediction", result.measured, noisy.predicted),
            ("calibrated POVM, vs. prediction", noisy.calibrated, noisy.calibrated_predicted),
        ]
    elif result.predicted is not None:
        rows = [
            ("vs. no noise", result.measured, result.analytic),
            ("vs. prediction", result.measured, result.predicted),
        ]
    table = comparison_table("risk", "Relative entropy loss, in nats", rows)
    return Section(
        "Risk", [result.description, table, run_line(result.measured, result.provenance)]
    )
