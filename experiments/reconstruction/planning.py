"""What a run of tomography should give, worked out before any shot is taken."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import PTM, DensityMatrix

from qdecide.circuits.assembly import ready_qubits
from qdecide.circuits.reconstruction.calibration import CalibrationCircuits
from qdecide.circuits.transforms.structure import with_values
from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.data.calibration import Calibration, Detector
from qdecide.estimators.design.allocation import (
    QUANTILE,
    Outlook,
    Standing,
    as_fitted,
    expected_calibration,
)
from qdecide.estimators.design.optimal import Question
from qdecide.estimators.reconstruction.fisher import inner
from qdecide.estimators.states import purity
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.prediction import Prediction, is_predictable
from qdecide.experiments.reconstruction.request import TomographyRequest, circuit_name
from qdecide.experiments.reconstruction.schedule import Schedule

# Beyond this, the prediction would take about as long as a simulation of the run.
_MOST_QUBITS = 7
# The points of a sweep that are rehearsed, evenly spaced.
_MOST_POINTS = 5
# Errors are judged at so many times the first round, whose few counts would overstate rare ones.
_LATER = 4
_PURE = 0.999


class Prospect(NamedTuple):
    """What a run should give, as a phrase for its plan, and the margin that no shots remove."""

    phrase: str
    floor: float = 0.0


@dataclass(frozen=True)
class Rehearsal:
    """The states of a request and their calibration, as the device's properties predict them.

    Attributes:
        request: What is asked.
        device: The device.
        circuits: The compiled circuits.
        saved: A calibration that the run takes as given.
        calibrates: Whether the run takes its own.
    """

    request: TomographyRequest
    device: Device
    circuits: Mapping[str, QuantumCircuit]
    saved: Calibration | None
    calibrates: bool

    @property
    def is_possible(self) -> bool:
        """Whether there is a quantity to predict, and the states can be computed."""
        request = self.request
        if request.groups or request.qubits > _MOST_QUBITS:
            return False
        is_asked = bool(request.observables) or request.target(0) is not None
        return is_asked and all(state is not None for state in self._states.values())

    def of_schedule(self, schedule: Schedule) -> Prospect:
        """Predict the first value and its error bar after the shots of a schedule."""
        own = schedule.points == 0
        shots = schedule.shots[own].astype(float)
        question = self._question(0, shots.sum(), schedule.known_shots, schedule.gate_shots)
        if not self.request.determines_state:
            return Prospect(self._phrase(question, ""))
        others = question.calibration_variances()
        variance = (question.variances(schedule.settings[own], shots) + others.sum(axis=0)).max()
        return Prospect(self._phrase(question, f" ± {QUANTILE * variance**0.5:.2g}"))

    def of_rounds(self, first: FloatArray, budget: int) -> Prospect:
        """Predict the error bar for a budget, and the shots for the request's precision.

        Args:
            first: The first round's shots of a setting, of a known state and of a sequence.
            budget: The shots in all, or their cap.

        Returns:
            The prospect.
        """
        request, settings, precision = self.request, self.request.settings, self.request.precision
        calibration = first[1:] * CalibrationCircuits(request.readout).counts
        spent, even = first[0] * request.rows + calibration.sum(), np.full(len(settings), first[0])
        standings = [
            Standing(
                self._question(point, _LATER * even.sum(), *_LATER * first[1:]), settings, even
            )
            for point in self._states
        ]
        times, rng = request.points / len(standings), np.random.default_rng(0)
        shots = min(budget - spent, 10 * spent) / times
        outlook = Outlook(standings, _LATER * calibration if first[1] else None, shots, rng)
        errors = outlook.budget.repeated(times)
        errors.spent[1:] /= _LATER
        floor = QUANTILE * errors.floor**0.5
        margin = f" ± {QUANTILE * errors.variance(budget - spent) ** 0.5:.2g}"
        if precision is not None and floor >= precision:
            margin += f" at the cap, and never ± {precision:g}: {request.lasting_errors} leave"
            margin += f" ± {floor:.2g}"
        elif precision is not None:
            # The last round overshoots by about a tenth.
            needed = 1.1 * (spent + errors.shots_for((precision / QUANTILE) ** 2))
            reached = f" ± {precision:g} after about {float(f'{needed:.2g}'):,.0f} shots"
            margin = reached if needed <= budget else f"{margin} at the cap, and{reached}"
        return Prospect(self._phrase(standings[0].question, margin), floor)

    def state(self, point: int) -> ComplexArray | None:
        """Compute the state of a point on the device, or without its noise if that is unknown."""
        if not self.has_noise(point):
            return self.request.ideal(point)
        prediction = Prediction(self.compiled(point), self.device.target, self.request.qubits)
        return np.asarray(prediction.prepared({}, [range(self.request.qubits)])[0, 0])

    def compiled(self, point: int) -> QuantumCircuit:
        """Return one of the circuits that measure a point, with that point's values."""
        # Every source has the variant that the first circuit is of.
        variant = next(iter(self.circuits)).partition("pulses ")[2]
        name = circuit_name(point % len(self.request.sources), variant)
        return with_values(self.circuits[name], self.request.values_at(point))

    def has_noise(self, point: int) -> bool:
        """Tell whether the device's noise on the circuit of a point can be computed."""
        has_bits = self.request.source(point).preparation.num_clbits > 0
        return self.device.is_calibrated and not has_bits and is_predictable(self.compiled(point))

    @cached_property
    def _states(self) -> dict[int, ComplexArray | None]:
        """The states that stand for all. Only under a total do their shots depend on each other."""
        points = self.request.points if self.request.is_total else 1
        chosen = np.linspace(0, points - 1, min(points, _MOST_POINTS)).round().astype(int)
        return {point: self._as_read(self.state(point)) for point in chosen.tolist()}

    def _as_read(self, state: ComplexArray | None) -> ComplexArray | None:
        """Without a calibration, a misreading in any basis counts as an error of the state."""
        if state is None or self.calibrates or self.saved is not None:
            return state
        seen = DensityMatrix(state)
        for qubit, place in enumerate(ready_qubits(self.compiled(0))[: self.request.qubits]):
            kept = 1 - 2 * self._error("measure", place)
            seen = seen.evolve(PTM(np.diag([1, kept, kept, kept])), [qubit])
        return np.asarray(seen.data)

    def _question(
        self, point: int, shots: float, known_shots: float, gate_shots: float
    ) -> Question:
        state = as_fitted(np.asarray(self._states[point]), shots)
        return self.request.question(point, state, self.detectors(known_shots, gate_shots))

    def detectors(self, known_shots: float, gate_shots: float) -> list[Detector]:
        """Predict the calibrated measurement, after so many shots of each of its probes."""
        readout, calibration = self.request.readout, self.saved
        if known_shots:
            places = ready_qubits(self.compiled(0))[: readout.bits]
            readings, gates = ([self._error(name, q) for q in places] for name in ("measure", "sx"))
            calibration = expected_calibration(
                self.request.povm, readings, gates[: readout.qubits], known_shots, gate_shots
            )
        return (
            [] if calibration is None else calibration.detectors(self.request.povm, readout.systems)
        )

    def _error(self, name: str, qubit: int) -> float:
        target = self.device.target
        properties = target[name].get((qubit,)) if name in target else None
        return float(getattr(properties, "error", None) or 0)

    def _phrase(self, question: Question, margin: str) -> str:
        name = next(iter(self.request.named_observables()), None)
        name = f"<{name}>" if name and not self.request.targets else "fidelity"
        value = float(inner(question.operators[0], np.asarray(self._states[0])))
        where = "at the first point, " * self.request.is_sweep
        blind = ", if the device adds no noise" * (self.device.is_noisy and not self.has_noise(0))
        # Near a mixed target the fidelity is curved, and a linear prediction leaves that out.
        is_curved = name == "fidelity" and purity(np.asarray(self.request.target(0))) < _PURE
        curved = ", at best, as the target is mixed" if is_curved else ""
        return f"{where}{name} {value:z.4f}{margin}{curved}{blind}"
