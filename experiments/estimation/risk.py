"""The study that measures an estimator's risk at one true state."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from qiskit import QuantumCircuit

from qdecide.circuits.bits import qubits_for
from qdecide.circuits.povm.naimark import PovmCircuit, povm_circuit
from qdecide.circuits.preparation import mixed_state_circuit, prepared
from qdecide.estimators.arrays import IntArray
from qdecide.estimators.bayes.risk import exact_risk
from qdecide.estimators.loss import relative_entropy
from qdecide.estimators.measured import Tally, pooled
from qdecide.estimators.schema import ComplexField
from qdecide.experiments.estimation.result import RiskResult, risk_section, risk_summary
from qdecide.experiments.estimation.stored import EstimatorField
from qdecide.experiments.report.content import Section
from qdecide.experiments.runs.study import (
    MAX_SHOTS,
    NO_PARAMETERS,
    Block,
    Provenance,
    Study,
    equal_parts,
)


class RiskStudy(Study[Tally, RiskResult]):
    """Each trial measures fresh copies of `state`, and scores the estimate from their counts."""

    kind: ClassVar[str] = "risk"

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

    def circuits(self) -> list[QuantumCircuit]:
        source, inputs = mixed_state_circuit(self.state), qubits_for(len(self.state))
        return [prepared(source, each.circuit, inputs) for each in self.measurements]

    def block_sizes(self, budget: int) -> list[int]:
        return equal_parts(budget, MAX_SHOTS // self.estimator.design.shots)

    def draw(self, size: int, rng: np.random.Generator) -> Block:
        design = self.estimator.design
        return Block((NO_PARAMETERS,) * len(design.settings), size * design.shots)

    def score(self, block: Block, bits: Sequence[IntArray]) -> Tally:
        design = self.estimator.design
        outcomes = [
            each.outcomes[shots] for each, shots in zip(self.measurements, bits, strict=True)
        ]
        counts, which = design.distinct_counts(outcomes)
        return Tally.of(relative_entropy(self.state, self.estimator.estimate(counts))[which])

    def conclude(self, scores: Sequence[Tally], provenance: Provenance) -> RiskResult:
        return RiskResult(self.description, pooled(scores), self.analytic, provenance)

    def expectation(self) -> str:
        return f"risk {self.analytic:.4f} without noise"

    def summary(self, result: RiskResult) -> dict[str, Any]:
        return risk_summary(result)

    def section(self, result: RiskResult) -> Section:
        return risk_section(result)
