"""What a user asks of tomography, as it is stored in a run's folder."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from qiskit import QuantumCircuit

from qdecide.circuits.povm.naimark import povm_circuit
from qdecide.circuits.reconstruction.readout import BasisReadout, PovmReadout, Readout
from qdecide.circuits.transforms.structure import with_values
from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.data.calibration import Calibration, Detector
from qdecide.estimators.data.dataset import MAX_QUBITS
from qdecide.estimators.data.effects import span
from qdecide.estimators.design.bases import pauli_angles
from qdecide.estimators.design.optimal import Question, steadied
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.reconstruction.quantities import fidelity_operator
from qdecide.estimators.reconstruction.result import StateEstimate
from qdecide.estimators.reconstruction.targets import observable_matrix
from qdecide.estimators.schema import ComplexField, FloatField, Record
from qdecide.experiments.backends.prediction import ideal_state
from qdecide.experiments.io.circuit_files import CircuitField
from qdecide.experiments.runs.experiment import Study

SHOTS = 1000
UNITS = ("shots", "total shots")
MAX_REPEATS = 1000
MAX_POINTS = 1000


class Source(Record):
    """A user's circuit, as `UserState` describes it."""

    preparation: CircuitField
    origin: tuple[NonNegativeInt, ...]
    laid_out: bool
    dropped: NonNegativeInt


class TomographyRequest(Study[Any]):
    """The states to measure, how to measure them, and how to estimate them.

    Each state is a point: one of several sources, or the one source at a row of `values`.

    Attributes:
        sources: The circuits. Each has the state on its first `qubits` qubits.
        values: The value of each of the circuit's parameters at every point.
        is_sweep: Whether the result is a list of states, even if there is only one.
        qubits: The number of qubits of a state.
        physical_qubits: Where those must stand on the device.
        postselect: The value that some of the circuit's classical bits must have.
        effects: The POVM on each system. Without one, each qubit is measured in a basis.
        labels: The Pauli settings to measure, if not all.
        weights: The shots of each of those, or their proportions.
        subset: The number of Pauli settings to draw at random, if not all.
        groups: The groups of qubits whose states are wanted in place of the whole, as the user's
            circuit numbers them.
        is_total: Whether the budget counts every shot. Otherwise it counts those of a setting.
        precision: The run stops once no end of a 95% interval lies farther from its estimate.
        calibrate: Whether to calibrate in the run. None leaves that to the device.
        repeats: How many times a setting's shots each known state gets, if the user says.
        calibration: A saved calibration.
        targets: For each point, or once for all, a matrix A whose A A† is the target state.
        observables: The matrices or Pauli labels whose expectations are wanted.
        method: As in `estimate_state`.
        prior: As in `estimate_state`.
        effective_draws: As in `estimate_state`.
    """

    sources: Annotated[list[Source], Field(min_length=1, max_length=MAX_POINTS)]
    values: dict[str, FloatField] = Field(default_factory=dict)
    is_sweep: bool = False
    qubits: PositiveInt
    physical_qubits: tuple[NonNegativeInt, ...] | None = None
    postselect: dict[NonNegativeInt, Literal[0, 1]] = Field(default_factory=dict)
    effects: ComplexField | None = None
    labels: list[Annotated[str, Field(pattern="^[XYZ]+$")]] | None = None
    weights: FloatField | None = None
    subset: PositiveInt | None = None
    groups: list[tuple[NonNegativeInt, ...]] = Field(default_factory=list)
    is_total: bool = False
    precision: PositiveFloat | None = None
    calibrate: bool | None = None
    repeats: Annotated[int, Field(gt=0, le=MAX_REPEATS)] | None = None
    calibration: Calibration | None = None
    targets: list[ComplexField] = Field(default_factory=list)
    observables: list[str | ComplexField] = Field(default_factory=list)
    method: str
    prior: str
    effective_draws: PositiveInt | None = None

    @property
    def unit(self) -> str:  # type: ignore[override]
        """What the budget counts."""
        return UNITS[self.is_total]

    @property
    def usual_shots(self) -> int:
        """The shots of one point in all, unless the user says."""
        return int(SHOTS * 3 ** min(self.qubits, MAX_QUBITS))

    @property
    def points(self) -> int:
        """The number of states."""
        return next((len(column) for column in self.values.values()), len(self.sources))

    @property
    def rows(self) -> int:
        """The number of settings that a round measures alike, over all points."""
        return self.points * (self.subset or len(self.settings))

    @cached_property
    def povm(self) -> Povm | None:
        """The POVM on each system."""
        return None if self.effects is None else Povm(self.effects)

    @cached_property
    def readout(self) -> Readout:
        """The measurement as a circuit."""
        if self.povm is None:
            return BasisReadout(self.qubits)
        return PovmReadout(self.qubits, povm_circuit(self.povm))

    @cached_property
    def settings(self) -> FloatArray:
        """The settings that were listed, or else all of the readout's."""
        return self.readout.settings() if self.labels is None else pauli_angles(self.labels)

    @cached_property
    def grouped_qubits(self) -> list[int]:
        """The qubits of all groups in ascending order, which is how the source has them first."""
        return sorted({qubit for group in self.groups for qubit in group})

    @property
    def condition(self) -> str:
        """What post-selection asks of a shot, in words."""
        return " and ".join(f"classical bit {bit} is {to}" for bit, to in self.postselect.items())

    @property
    def lasting_errors(self) -> str:
        """The errors that no shots of the run remove, in words."""
        is_given = self.calibration is not None
        return "the errors of the " + ("given calibration" if is_given else "gates that measure")

    def source(self, point: int) -> Source:
        """Return the circuit of a point."""
        return self.sources[point % len(self.sources)]

    def values_at(self, point: int) -> dict[str, float]:
        """Return the value of each parameter at a point."""
        return {name: float(column[point]) for name, column in self.values.items()}

    def preparation(self, point: int) -> QuantumCircuit:
        """Return the circuit of a point, with its parameters assigned."""
        return with_values(self.source(point).preparation, self.values_at(point))

    def ideal(self, point: int) -> ComplexArray | None:
        """Compute the state of a point on a perfect device, where `ideal_state` can."""
        if point not in self._ideals:
            dim = 2**self.qubits
            self._ideals[point] = ideal_state(self.preparation(point), dim, self.postselect)
        return self._ideals[point]

    @cached_property
    def _ideals(self) -> dict[int, ComplexArray | None]:
        return {}

    def target(self, point: int) -> ComplexArray | None:
        """Return the target that was given for a point, or else its ideal state."""
        if not self.targets:
            return self.ideal(point)
        factor = self.targets[point % len(self.targets)]
        return np.asarray(factor @ factor.conj().T)

    def named_observables(self) -> dict[str, str | ComplexArray]:
        """Return the observables under their labels, or else their places in the list."""
        named = enumerate(self.observables)
        return {each if isinstance(each, str) else f"observable {i}": each for i, each in named}

    @property
    def determines_state(self) -> bool:
        """Whether the settings measure every parameter of a state."""
        if self.povm is None:
            return bool(self.rows == self.points * 3**self.qubits)
        return span(self.povm.effects) == self.povm.dim**2

    def has_question(self) -> bool:
        """Tell whether there is a fidelity or an expectation for which to choose the shots."""
        if self.labels or not self.determines_state:
            return False
        return bool(self.observables) or all(self.target(p) is not None for p in range(self.points))

    def question(self, point: int, state: ComplexArray, detectors: Sequence[Detector]) -> Question:
        """State what is wanted of a point as linear functions, near a rough `state`."""
        operators = [observable_matrix(each, len(state)) for each in self.observables]
        if (target := self._asked_target(point)) is not None:
            state = steadied(state, target)
            operators.insert(0, fidelity_operator(state, target))
        return Question(state, np.array(operators), detectors, measurement=self.readout.measurement)

    def margin(self, point: int, estimate: StateEstimate) -> float:
        """Find the farthest that an end of an interval that is wanted lies from its estimate."""
        # A point fit's own value is biased, and may lie anywhere between the ends.
        estimate = replace(estimate, reports_fit=False)
        intervals = [estimate.expectation(each) for each in self.observables]
        if (target := self._asked_target(point)) is not None:
            intervals.append(estimate.fidelity(target))
        return max(max(high - mean, mean - low) for mean, low, high in intervals)

    def _asked_target(self, point: int) -> ComplexArray | None:
        """The ideal state stands in for a target only where nothing else was asked."""
        return self.target(point) if self.targets or not self.observables else None

    def expectation(self) -> str:
        if self.groups:
            return (
                f"the states of {len(self.groups):,} groups of qubits, from {self.rows:,} settings"
            )
        states = f"{self.points} states" if self.is_sweep else "the state"
        return f"{states} of {self.qubits} qubit{'s' * (self.qubits > 1)}"


def circuit_name(source: int, variant: str) -> str:
    """Name one variant of the circuit that measures one source."""
    return "state" + f" {source}" * (source > 0) + f" pulses {variant}" * bool(variant)
