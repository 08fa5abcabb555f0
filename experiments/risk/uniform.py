"""The study that measures the risk under the uniform POVM, by a random frame for each trial."""

from collections.abc import Sequence
from typing import Any, ClassVar, Self

import numpy as np
from qiskit import QuantumCircuit

from qdecide.circuits.assembly import prepared
from qdecide.circuits.povm.frames import frame_angles, frame_circuit
from qdecide.circuits.preparation import mixed_state_circuit
from qdecide.estimators.arrays import IntArray
from qdecide.estimators.bayes.one_copy import one_copy_estimate, one_copy_risk
from qdecide.estimators.loss import relative_entropy
from qdecide.estimators.schema import ComplexField
from qdecide.estimators.states import bloch_vector, haar_unitaries, projectors
from qdecide.estimators.statistics.measured import Tally, pooled
from qdecide.experiments.backends.device import Device
from qdecide.experiments.report.content import Section
from qdecide.experiments.risk.result import RiskResult, risk_section, risk_summary
from qdecide.experiments.runs.study import Block, Provenance, SharedDrawStudy


class UniformRiskStudy(SharedDrawStudy[Tally, RiskResult]):
    """One copy of a qubit in `state`, measured along a uniformly random axis (Proposition 2)."""

    kind: ClassVar[str] = "uniform-risk"

    description: str
    state: ComplexField

    def adapted(self, device: Device, budget: int) -> Self:
        return self.sharing(budget, 1e-3)

    def circuits(self) -> list[QuantumCircuit]:
        return [prepared(mixed_state_circuit(self.state), frame_circuit(), 1)]

    def draw(self, size: int, rng: np.random.Generator) -> Block:
        draws, shots = self.block_shape(size)
        frames = haar_unitaries(2, draws, rng)
        directions = bloch_vector(projectors(frames[:, :1]))
        return Block((frame_angles(directions),), shots, {"frames": frames})

    def score(self, block: Block, bits: Sequence[IntArray]) -> Tally:
        losses = relative_entropy(self.state, one_copy_estimate(block.truths["frames"]))
        return Tally.of(np.take_along_axis(losses, bits[0], axis=1).mean(axis=1), block.shots)

    def conclude(self, scores: Sequence[Tally], provenance: Provenance) -> RiskResult:
        exact = float(one_copy_risk(self.state))
        return RiskResult(self.description, pooled(scores), exact, provenance)

    def expectation(self) -> str:
        return f"risk {one_copy_risk(self.state):.4f} without noise"

    def summary(self, result: RiskResult) -> dict[str, Any]:
        return risk_summary(result)

    def section(self, result: RiskResult) -> Section:
        return risk_section(result)
