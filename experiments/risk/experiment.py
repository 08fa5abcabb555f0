"""The study that measures an estimator's risk at one true state."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from qiskit import QuantumCircuit

from qdecide.circuits.assembly import prepared
from qdecide.circuits.bits import qubits_for
from qdecide.circuits.povm.naimark import PovmCircuit, povm_circuit
from qdecide.circuits.preparation import mixed_state_circuit
from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.bayes.predictive import BayesEstimator, is_bayesian
from qdecide.estimators.bayes.risk import exact_risk, risk_at_chances
from qdecide.estimators.loss import relative_entropy
from qdecide.estimators.measurements.design import Design
from qdecide.estimators.schema import ComplexField
from qdecide.estimators.statistics.measured import Tally, pooled
from qdecide.experiments.backends.device import Device
from qdecide.experiments.report.content import Section
from qdecide.experiments.risk.result import NoisyRisk, RiskResult, risk_section, risk_summary
from qdecide.experiments.risk.stored import EstimatorField
from qdecide.experiments.runs.study import (
    MAX_SHOTS,
    NO_PARAMETERS,
    Block,
    Provenance,
    Study,
    equal_parts,
)

_MAX_CALIBRATED_DIM = 4


class RiskStudy(Study[list[Tally], RiskResult]):
    """Each trial measures fresh copies of `state`, and scores the estimate from their counts.

    On a device with calibration data, `adapted` adds the estimator with the same prior for the
    POVM that the device really performs, and the exact risks of both under its noise.
    """

    kind: ClassVar[str] = "risk"

    description: str
    state: ComplexField
    estimator: EstimatorField
    calibrated: EstimatorField | None = None
    predicted: tuple[float, float] | None = None

    @cached_property
    def measurements(self) -> list[PovmCircuit]:
        """A dilation of each of the design's settings."""
        return [povm_circuit(setting) for setting in self.estimator.design.settings]

    @cached_property
    def analytic(self) -> float:
        """The exact risk, without noise."""
        return float(exact_risk(self.estimator, self.state))

    def adapted(self, device: Device, budget: int) -> Self:
        ideal = self.estimator
        is_small = len(self.state) <= _MAX_CALIBRATED_DIM
        if not (device.is_calibrated and is_small and is_bayesian(ideal)):
            return self
        from qdecide.experiments.backends.prediction import is_predictable
        from qdecide.experiments.risk.calibration import calibrate

        compiled = self.compiled(device)
        if not all(map(is_predictable, compiled)):
            return self
        found = [calibrate(*pair, device) for pair in zip(self.measurements, compiled, strict=True)]
        povms, chances = zip(*found, strict=True)
        calibrated = BayesEstimator(ideal.prior, Design(povms, ideal.design.shots))
        risks = [risk_at_chances(each, self.state, list(chances)) for each in (ideal, calibrated)]
        return self.replaced(calibrated=calibrated, predicted=risks)

    def circuits(self) -> list[QuantumCircuit]:
        source, inputs = mixed_state_circuit(self.state), qubits_for(len(self.state))
        return [prepared(source, each.circuit, inputs) for each in self.measurements]

    def block_sizes(self, budget: int) -> list[int]:
        return equal_parts(budget, MAX_SHOTS // self.estimator.design.shots)

    def draw(self, size: int, rng: np.random.Generator) -> Block:
        design = self.estimator.design
        return Block((NO_PARAMETERS,) * len(design.settings), size * design.shots)

    def losses(self, bits: Sequence[IntArray]) -> list[FloatArray]:
        """The loss in each trial, for the estimator and then for the calibrated one."""
        outcomes = [m.outcomes[shots] for m, shots in zip(self.measurements, bits, strict=True)]
        counts, which = self.estimator.design.distinct_counts(outcomes)
        return [
            relative_entropy(self.state, estimator.estimate(counts))[which]
            for estimator in (self.estimator, self.calibrated)
            if estimator is not None
        ]

    def score(self, block: Block, bits: Sequence[IntArray]) -> list[Tally]:
        return [Tally.of(losses) for losses in self.losses(bits)]

    def conclude(self, scores: Sequence[list[Tally]], provenance: Provenance) -> RiskResult:
        found = [pooled(tallies) for tallies in zip(*scores, strict=True)]
        noisy = None if self.predicted is None else NoisyRisk(found[1], *self.predicted)
        return RiskResult(self.description, found[0], self.analytic, provenance, noisy)

    def expectation(self) -> str:
        noisy = "" if self.predicted is None else f"{self.predicted[0]:.4f} with noise and "
        return f"risk {noisy}{self.analytic:.4f} without noise"

    def summary(self, result: RiskResult) -> dict[str, Any]:
        return risk_summary(result)

    def section(self, result: RiskResult) -> Section:
        return risk_section(result)
