"""What a run of tomography should give, worked out before any shot is taken."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from qiskit import QuantumCircuit

from qdecide.circuits.reconstruction.calibration import CalibrationCircuits
from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.data.calibration import Calibration, Detector
from qdecide.estimators.design.allocation import expected_calibration
from qdecide.estimators.design.optimal import Question
from qdecide.estimators.design.rounds import QUANTILE, Outlook, Standing, as_fitted
from qdecide.estimators.reconstruction.fisher import inner
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.prediction import Prediction, is_predictable
from qdecide.experiments.reconstruction.request import TomographyRequest, with_values
from qdecide.experiments.reconstruction.schedule import Schedule
from qdecide.experiments.reconstruction.variants import read_qubits

# Beyond this, the prediction would take about as long as a simulation of the run.
_MOST_QUBITS = 7


@dataclass(frozen=True)
class Rehearsal:
    """The first state of a request and its calibration, as the device's properties predict them.

    Attributes:
        request: What is asked.
        device: The device.
        circuits: The compiled circuits.
        saved: A calibration that the run takes as given.
    """

    request: TomographyRequest
    device: Device
    circuits: Mapping[str, QuantumCircuit]
    saved: Calibration | None

    def of_schedule(self, schedule: Schedule) -> str:
        """Predict the value and its error bar after the shots of a schedule."""
        if self._state is None:
            return self.request.expectation()
        own = schedule.points == 0
        shots = schedule.shots[own].astype(float)
        question = self._question(shots.sum(), schedule.known_shots, schedule.gate_shots)
        if not self.request.determines_state:
            return self._sentence(question, "")
        others = question.calibration_variances()
        variance = (question.variances(schedule.settings[own], shots) + others.sum(axis=0)).max()
        return self._sentence(question, f" ± {QUANTILE * variance**0.5:.2g}")

    def of_rounds(self, first: FloatArray, budget: int, precision: float | None) -> str:
        """Predict the error bar for a budget, or the shots for a precision.

        Args:
            first: The first round's shots of a setting, of a known state and of a sequence.
            budget: The shots in all, or their cap.
            precision: The precision at which the run stops, if any.

        Returns:
            A phrase for the plan.
        """
        if self._state is None:
            return self.request.expectation()
        request, settings = self.request, self.request.settings
        calibration = first[1:] * CalibrationCircuits(request.readout).counts
        spent = first[0] * request.rows + calibration.sum()
        question = self._question(10 * first[0] * len(settings), *first[1:])
        standing = Standing(question, settings, np.full(len(settings), first[0]))
        shots = min(budget - spent, 10 * spent) / request.points
        errors = Outlook(
            [standing], calibration if first[1] else None, shots, np.random.default_rng(0)
        ).budget.repeated(request.points)
        needed = np.inf if precision is None else errors.shots_for((precision / QUANTILE) ** 2)
        if spent + needed <= budget:
            return self._sentence(
                question,
                f" ± {precision:g} after about {float(f'{spent + needed:.2g}'):,.0f} shots",
            )
        margin = QUANTILE * errors.variance(budget - spent) ** 0.5
        short = f" at the cap, short of {precision}" * (precision is not None)
        return self._sentence(question, f" ± {margin:.2g}{short}")

    @cached_property
    def _compiled(self) -> QuantumCircuit:
        return next(iter(self.circuits.values()))

    @cached_property
    def _has_noise(self) -> bool:
        """Whether the device's noise on this circuit can be computed."""
        has_bits = self.request.source(0).preparation.num_clbits > 0
        return self.device.is_calibrated and not has_bits and is_predictable(self._compiled)

    @cached_property
    def _state(self) -> ComplexArray | None:
        request = self.request
        if request.qubits > _MOST_QUBITS or not (
            request.observables or request.target(0) is not None
        ):
            return None
        if not self._has_noise:
            return request.ideal(0)
        compiled = with_values(self._compiled, request.values_at(0))
        prediction = Prediction(compiled, self.device.target, request.qubits)
        return np.asarray(prediction.prepared({}, [range(request.qubits)])[0, 0])

    def _question(self, shots: float, known_shots: float, gate_shots: float) -> Question:
        state = as_fitted(np.asarray(self._state), shots)
        return self.request.question(0, state, self._detectors(known_shots, gate_shots))

    def _detectors(self, known_shots: float, gate_shots: float) -> list[Detector]:
        readout, calibration = self.request.readout, self.saved
        if known_shots:
            places = read_qubits(self.circuits, readout)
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

    def _sentence(self, question: Question, margin: str) -> str:
        name = next(iter(self.request.named_observables()), None)
        name = f"<{name}>" if name and not self.request.targets else "fidelity"
        value = float(inner(question.operators[0], np.asarray(self._state)))
        where = " at the first point" * self.request.is_sweep
        blind = ", if the device adds no noise" * (self.device.is_noisy and not self._has_noise)
        return f"{name} {value:z.4f}{margin}{where}{blind}"
