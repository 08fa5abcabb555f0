"""A measured risk beside the exact one."""

from dataclasses import dataclass

from qdecide.estimators.statistics.measured import Measured
from qdecide.experiments.provenance import Provenance


@dataclass(frozen=True)
class NoisyRisk:
    """What a device's properties add to the risk of a Bayesian estimator.

    Attributes:
        calibrated: The risk, on the same shots, of the estimator with the same prior for the POVM
            that the device really performs.
        predicted: The exact risk of the original estimator under the device's noise.
        calibrated_predicted: The exact risk of the calibrated estimator under that noise.
    """

    calibrated: Measured
    predicted: float
    calibrated_predicted: float


@dataclass(frozen=True)
class RiskResult:
    """An estimator's risk: its mean relative entropy loss, in nats.

    Attributes:
        description: What was measured, in a sentence.
        measured: The mean loss over the trials, with its standard error.
        analytic: The exact risk without noise.
        provenance: The run that gave the result.
        noisy: The calibrated estimator's figures, where the device's noise is known.
        predicted: The exact risk under the device's noise, where that can be computed.
    """

    description: str
    measured: Measured
    analytic: float
    provenance: Provenance
    noisy: NoisyRisk | None = None
    predicted: float | None = None

    @property
    def distance(self) -> float:
        """How many standard errors the measured risk lies above the exact one."""
        return self.measured.distance(self.analytic)
