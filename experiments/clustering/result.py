"""A measured clustering success, or cost, beside the exact one."""

from dataclasses import dataclass, replace

from qdecide.estimators.statistics.measured import Measured
from qdecide.experiments.provenance import Provenance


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


@dataclass(frozen=True)
class SurvivalResult:
    """The fidelity of a qubit that the measurement leaves, with the larger cluster's state.

    `measured` and `analytic` are over all trials with unequal clusters. `when_right` is over those
    with a right guess, where theory gives 1.
    """

    measured: Measured
    analytic: float
    when_right: Measured
    provenance: Provenance
    systems: int
