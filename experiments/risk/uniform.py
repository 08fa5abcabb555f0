"""The study that measures the risk under the uniform POVM, by a random frame for each trial."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qdecide.circuits.assembly import prepared
from qdecide.circuits.povm.frames import frame_angles, frame_circuit
from qdecide.circuits.preparation import mixed_state_circuit
from qdecide.estimators.bayes.one_copy import one_copy_estimate, one_copy_risk
from qdecide.estimators.loss import relative_entropy
from qdecide.estimators.schema import ComplexField
from qdecide.estimators.states import bloch_vector, haar_unitaries, projectors
from qdecide.estimators.statistics.measured import Tally, pooled
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.tasks import Block, Task, to_integers
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.risk.result import RiskResult
from qdecide.experiments.runs.experiment import (
    Choices,
    Study,
    vector_parameters,
)
from qdecide.experiments.runs.shared_draws import (
    SharedDrawExperiment,
    sharing,
)


class UniformRiskStudy(Study[RiskResult]):
    """One copy of a qubit in `state`, measured along a uniformly random axis.

    This is the continuous POVM of the estimation paper's Proposition 2.
    """

    description: str
    state: ComplexField

    def resolve(self, device: Device, budget: int) -> "UniformRiskExperiment":
        return UniformRiskExperiment(study=self, **sharing(budget, 1e-3))

    def expectation(self) -> str:
        return f"risk {one_copy_risk(self.state):.4f} without noise"


class UniformRiskExperiment(SharedDrawExperiment[Tally, RiskResult]):
    """Each draw is one axis."""

    kind: ClassVar[str] = "uniform-risk"

    study: UniformRiskStudy

    def circuits(self) -> dict[str, QuantumCircuit]:
        return {"frame": prepared(mixed_state_circuit(self.study.state), frame_circuit(), 1)}

    def block(self, size: int, choices: Choices, rng: np.random.Generator) -> Block:
        draws, shots = self.block_shape(size)
        frames = haar_unitaries(2, draws, rng)
        angles = frame_angles(bloch_vector(projectors(frames[:, :1])))
        return Block([Task("frame", shots, vector_parameters(frame=angles))], {"frames": frames})

    def score(self, block: Block, shots: Sequence[BitArray]) -> Tally:
        losses = relative_entropy(self.study.state, one_copy_estimate(block.metadata["frames"]))
        means = np.take_along_axis(losses, to_integers(shots[0]), axis=1).mean(axis=1)
        return Tally.of(means, shots[0].num_shots)

    def conclude(self, scores: Sequence[Tally], provenance: Provenance) -> RiskResult:
        exact = float(one_copy_risk(self.study.state))
        return RiskResult(self.study.description, pooled(scores), exact, provenance)
