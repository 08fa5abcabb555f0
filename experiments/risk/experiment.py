"""The study that measures an estimator's risk at one true state."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar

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
from qdecide.estimators.measurements.design import Design
from qdecide.estimators.schema import ComplexField
from qdecide.estimators.statistics.measured import Tally, pooled
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.tasks import Block, Task, to_integers
from qdecide.experiments.io.estimators import EstimatorField
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.risk.result import NoisyRisk, RiskResult
from qdecide.experiments.runs.experiment import (
    MAX_SHOTS,
    Choices,
    Experiment,
    Study,
    equal_parts,
)

_MAX_CALIBRATED_DIM = 4


class RiskStudy(Study[RiskResult]):
    """Each trial measures fresh copies of `state`, and scores the estimate from their counts."""

    description: str
    state: ComplexField
    estimator: EstimatorField

    @cached_property
    def measurements(self) -> list[PovmCircuit]:
        """A dilation of each of the design's settings."""
        return [povm_circuit(setting) for setting in self.estimator.design.settings]

    @cached_property
    def analytic(self) -> float:
        """The exact risk, without noise."""
        return float(exact_risk(self.estimator, self.state))

    def resolve(self, device: Device, budget: int) -> "RiskExperiment":
        plain, ideal = RiskExperiment(study=self), self.estimator
        is_small = len(self.state) <= _MAX_CALIBRATED_DIM
        if not (device.is_calibrated and is_small and is_bayesian(ideal)):
            return plain
        from qdecide.experiments.backends.prediction import is_predictable
        from qdecide.experiments.risk.noisy_povm import noisy_povm

        compiled = plain.compile(device).values()
        if not all(map(is_predictable, compiled)):
            return plain
        found = [
            noisy_povm(*pair, device) for pair in zip(self.measurements, compiled, strict=True)
        ]
        povms, born = zip(*found, strict=True)
        calibrated = BayesEstimator(ideal.prior, Design(povms, ideal.design.shots))
        own, best = (risk_under_noise(e, self.state, list(born)) for e in (ideal, calibrated))
        return RiskExperiment(study=self, calibrated=calibrated, predicted=(own, best))

    def expectation(self) -> str:
        return f"risk {self.analytic:.4f} without noise"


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
        noisy = None if self.predicted is None else NoisyRisk(found[1], *self.predicted)
        study, predicted = self.study, None if noisy is None else noisy.predicted
        return RiskResult(study.description, found[0], study.analytic, provenance, noisy, predicted)

    def expectation(self) -> str:
        noisy = "" if self.predicted is None else f", and {self.predicted[0]:.4f} with noise"
        return self.study.expectation() + noisy
