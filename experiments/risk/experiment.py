"""The study that measures an estimator's risk at one true state."""

from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qdecide.circuits.assembly import prepared
from qdecide.circuits.bits import qubits_for
from qdecide.circuits.povm.naimark import PovmCircuit, povm_circuit
from qdecide.circuits.preparation import mixed_state_circuit
from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.bayes.predictive import BayesEstimator, is_bayesian
from qdecide.estimators.bayes.risk import exact_risk, risk_under_noise
from qdecide.estimators.loss import relative_entropy
from qdecide.estimators.measurements.channels import povm_from_probabilities, probe_vectors
from qdecide.estimators.measurements.design import Design
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.schema import ComplexField
from qdecide.estimators.states import projectors
from qdecide.estimators.statistics.measured import Measured, Tally, pooled
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.tasks import Block, Task, to_integers
from qdecide.experiments.io.estimators import EstimatorField
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.risk.result import NoisyRisk, RiskResult
from qdecide.experiments.runs.experiment import MAX_SHOTS, Choices, Experiment, Study, equal_parts

_MAX_CALIBRATED_DIM = 4


class StateStudy(Study[RiskResult]):
    """A request for the risk of some measurement and estimator at the true `state`."""

    description: str
    state: ComplexField

    @property
    @abstractmethod
    def analytic(self) -> float:
        """The exact risk, without noise."""

    def expectation(self, predicted: float | None = None) -> str:
        noisy = "" if predicted is None else f", and {predicted:.4f} with noise"
        return f"risk {self.analytic:.4f} without noise{noisy}"

    def result(self, measured: Measured, provenance: Provenance, **noise: Any) -> RiskResult:
        """A measured risk beside the exact one."""
        return RiskResult(self.description, measured, self.analytic, provenance, **noise)


class RiskStudy(StateStudy):
    """Each trial measures fresh copies of `state`, and scores the estimate from their counts."""

    estimator: EstimatorField

    @cached_property
    def measurements(self) -> list[PovmCircuit]:
        """A dilation of each of the design's settings."""
        return [povm_circuit(setting) for setting in self.estimator.design.settings]

    @cached_property
    def analytic(self) -> float:
        return float(exact_risk(self.estimator, self.state))

    def resolve(self, device: Device, budget: int) -> "RiskExperiment":
        plain, ideal = RiskExperiment(study=self), self.estimator
        is_small = len(self.state) <= _MAX_CALIBRATED_DIM
        if not (device.is_calibrated and is_small and is_bayesian(ideal)):
            return plain
        from qdecide.experiments.backends.prediction import is_predictable

        compiled = plain.compile(device).values()
        if not all(map(is_predictable, compiled)):
            return plain
        found = map(partial(_noisy_povm, device=device), self.measurements, compiled)
        povms, born = zip(*found, strict=True)
        calibrated = BayesEstimator(ideal.prior, Design(povms, ideal.design.shots))
        own, best = (risk_under_noise(e, self.state, list(born)) for e in (ideal, calibrated))
        return RiskExperiment(study=self, calibrated=calibrated, predicted=(own, best))


class RiskExperiment(Experiment[list[Tally], RiskResult]):
    """A study of a risk on one device.

    Where the device reports its noise, `calibrated` is the estimator with the same prior for the
    POVM that the device really performs, and `predicted` holds the exact risks of both estimators
    under its noise.
    """

    kind: ClassVar[str] = "risk"
    optimise: ClassVar[bool] = True

    study: RiskStudy
    calibrated: EstimatorField | None = None
    predicted: tuple[float, float] | None = None

    def circuits(self) -> dict[str, QuantumCircuit]:
        source, inputs = mixed_state_circuit(self.study.state), qubits_for(len(self.study.state))
        return {
            f"setting {number}": prepared(source, each.circuit, inputs)
            for number, each in enumerate(self.study.measurements)
        }

    def block_sizes(self, budget: int) -> list[int]:
        return equal_parts(budget, MAX_SHOTS // self.study.estimator.design.shots)

    def block(self, size: int, choices: Choices, rng: np.random.Generator) -> Block:
        design = self.study.estimator.design
        settings = range(len(design.settings))
        return Block([Task(f"setting {number}", size * design.shots) for number in settings])

    def losses(self, shots: Sequence[BitArray]) -> list[FloatArray]:
        """The loss in each trial, for the estimator and then for the calibrated one."""
        study = self.study
        outcomes = [
            measurement.outcomes[to_integers(bits)]
            for measurement, bits in zip(study.measurements, shots, strict=True)
        ]
        counts, which = study.estimator.design.distinct_counts(outcomes)
        return [
            relative_entropy(study.state, estimator.estimate(counts))[which]
            for estimator in (study.estimator, self.calibrated)
            if estimator is not None
        ]

    def score(self, block: Block, shots: Sequence[BitArray]) -> list[Tally]:
        return [Tally.of(losses) for losses in self.losses(shots)]

    def conclude(self, scores: Sequence[list[Tally]], provenance: Provenance) -> RiskResult:
        found = [pooled(tallies) for tallies in zip(*scores, strict=True)]
        if self.predicted is None:
            return self.study.result(found[0], provenance)
        noisy = NoisyRisk(found[1], *self.predicted)
        return self.study.result(found[0], provenance, noisy=noisy, predicted=noisy.predicted)

    def expectation(self) -> str:
        return self.study.expectation(self.predicted[0] if self.predicted else None)


def _noisy_povm(
    measurement: PovmCircuit, compiled: QuantumCircuit, device: Device
) -> tuple[Povm, FloatArray]:
    """The noisy POVM of a compiled experiment, and the probability of each outcome in it.

    The POVM comes from probe states, so it knows nothing of the state that the experiment makes.
    The probabilities are for that state, with the noise of its preparation.
    """
    from qdecide.experiments.backends.prediction import Prediction

    dim, width = measurement.povm.dim, qubits_for(measurement.povm.dim)
    prediction, probes = Prediction(compiled, device.target, width), probe_vectors(dim)
    embedded = projectors(np.pad(probes, ((0, 0), (0, 2**width - dim))))
    made = prediction.prepared({}, [range(width)])[0]
    by_string = prediction.probabilities(np.concatenate([embedded, made]))
    table = by_string @ np.eye(len(measurement.povm))[measurement.outcomes]
    return povm_from_probabilities(projectors(probes), table[:-1]), table[-1]
