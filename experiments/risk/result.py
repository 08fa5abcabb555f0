"""A measured risk beside the exact one, and how it is shown."""

from dataclasses import dataclass
from typing import Any

from qdecide.estimators.statistics.measured import Measured
from qdecide.experiments.report.comparison import comparison_keys, comparison_table, run_line
from qdecide.experiments.report.content import Section
from qdecide.experiments.runs.study import Provenance


@dataclass(frozen=True)
class NoisyRisk:
    """What a device's calibration data adds to a result.

    `calibrated` is measured on the same shots, with the estimator for the POVM that the device
    really performs. The predictions are the exact risks of the two estimators under its noise.
    """

    calibrated: Measured
    predicted: float
    calibrated_predicted: float


@dataclass(frozen=True)
class RiskResult:
    """The mean relative entropy loss in nats: measured, and exact without noise."""

    description: str
    measured: Measured
    analytic: float
    provenance: Provenance
    noisy: NoisyRisk | None = None

    @property
    def distance(self) -> float:
        """How many standard errors the measured risk lies above the exact one."""
        return self.measured.distance(self.analytic)


def risk_summary(result: RiskResult) -> dict[str, Any]:
    """The keys under `--json`."""
    summary = comparison_keys(result.measured, result.analytic, result.provenance)
    if (noisy := result.noisy) is not None:
        summary |= {
            "predicted": noisy.predicted,
            "calibrated_empirical": noisy.calibrated.mean,
            "calibrated_stderr": noisy.calibrated.stderr,
            "calibrated_predicted": noisy.calibrated_predicted,
        }
    return summary


def risk_section(result: RiskResult) -> Section:
    """The result for the terminal and the report."""
    rows = [("risk", result.measured, result.analytic)]
    if (noisy := result.noisy) is not None:
        rows = [
            ("ideal POVM, vs. no noise", result.measured, result.analytic),
            ("ideal POVM, vs. prediction", result.measured, noisy.predicted),
            ("calibrated POVM, vs. prediction", noisy.calibrated, noisy.calibrated_predicted),
        ]
    table = comparison_table("risk", "Relative entropy loss, in nats", rows)
    return Section(
        "Risk", [result.description, table, run_line(result.measured, result.provenance)]
    )
