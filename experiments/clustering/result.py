"""What a run on random systems measured, beside the exact values."""

from dataclasses import dataclass

from qdecide.estimators.statistics.measured import Measured
from qdecide.experiments.provenance import Provenance


@dataclass(frozen=True)
class ClusteringResult:
    """The probability of a wholly right guess or, under another cost, the mean cost.

    Attributes:
        systems: The number of systems.
        dim: Their dimension.
        protocol: The protocol that ran.
        cost: The name of the cost.
        circuit: The name of the circuit that ran, or None if none did.
        measured: The sampled figure, with its standard error.
        analytic: The protocol's exact optimum.
        provenance: The backend, the seed and the folder of the run.
        classical: The exact success of the best protocol that measures in one fixed basis.
        classical_measured: Its sampled success, in runs without noise on two kinds of state.
        noiseless: The success of the circuit that ran, without noise.
        predicted: Its success under the noise that the device reports.
        predicted_stderr: The error of `predicted` for blocks, where that and `noiseless` are Monte
            Carlo sums. For other circuits both are exact, and this is None.
        kinds: The number of unknown states.
        radius: Their Bloch radius, which is 1 for pure states.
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
    predicted_stderr: float | None = None
    kinds: int = 2
    radius: float = 1

    @property
    def distance(self) -> float:
        """How many standard errors the measured figure lies above the optimum."""
        return self.measured.distance(self.analytic)


@dataclass(frozen=True)
class SurvivalResult:
    """The fidelity of what clustering leaves with the larger cluster's state.

    Attributes:
        measured: The sampled fidelity, over all trials with unequal clusters.
        analytic: Its exact value.
        when_right: The sampled fidelity over those trials whose guess is right.
        provenance: The backend, the seed and the folder of the run.
        systems: The number of qubits.
        analytic_when_right: The exact value of `when_right`, which is 1 for a surviving qubit.
        estimate: Whether the fidelity is that of an estimate, and not of a surviving qubit.
    """

    measured: Measured
    analytic: float
    when_right: Measured
    provenance: Provenance
    systems: int
    analytic_when_right: float
    estimate: bool
