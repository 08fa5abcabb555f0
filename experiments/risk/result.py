"""A measured risk beside the exact one."""

from dataclasses import dataclass

from qdecide.estimators.statistics.measured import Measured
from qdecide.experiments.provenance import Provenance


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
