"""A measured risk beside the exact one, and how it is shown."""

from dataclasses import dataclass
from typing import Any

from qdecide.estimators.measured import Measured
from qdecide.experiments.report.comparison import comparison_keys, comparison_table, run_line
from qdecide.experiments.report.content import Section
from qdecide.experiments.runs.study import Provenance


@dataclass(frozen=True)
class RiskResult:
    """The mean relative entropy loss in nats, measured and exact.

    On a device with calibration data, `predicted` is the exact risk under its noise, and
    `calibrated` is measured on the same shots with the estimator for the POVM that it really
    performs.
    """

    description: str
    measured: Measured
    analytic: float
    provenance: Provenance
    predicted: float | None = None
    calibrated: Measured | None = None
    calibrated_predicted: float | None = None

    @property
    def distance(self) -> float:
        """How many standard errors the measured risk lies above the exact one."""
        return self.measured.distance(self.analytic)


def risk_summary(result: RiskResult) -> dict[str, Any]:
    """The keys under `--json`."""
    summary = comparison_keys(result.measured, result.analytic, result.provenance)
    if result.calibrated is not None:
        summary |= {
            "predicted": result.predicted,
            "calibrated_empirical": result.calibrated.mean,
            "calibrated_stderr": result.calibrated.stderr,
            "calibrated_predicted": result.calibrated_predicted,
        }
    return summary


def risk_section(result: RiskResult) -> Section:
    """The result for the terminal and the report."""
    rows = [("risk", result.measured, result.analytic)]
    if (
        result.calibrated
        and result.predicted is not None
        and result.calibrated_predicted is not None
    ):
        rows = [
            ("ideal POVM, against no noise", result.measured, result.analytic),
            ("ideal POVM, against predicted noise", result.measured, result.predicted),
            (
                "calibrated POVM, against predicted noise",
                result.calibrated,
                result.calibrated_predicted,
            ),
        ]
    table = comparison_table("risk", "Relative entropy loss, in nats", rows)
    return Section(
        "Risk", [result.description, table, run_line(result.measured, result.provenance)]
    )
