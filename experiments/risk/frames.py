"""The studies that measure single copies along axes that parameters choose: random, or adaptive."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qdecide.circuits.assembly import prepared
from qdecide.circuits.povm.frames import frame_angles, frame_circuit
from qdecide.circuits.preparation import mixed_state_circuit
from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.bayes.one_copy import one_copy_estimate, one_copy_risk
from qdecide.estimators.errors import InputError
from qdecide.estimators.loss import relative_entropy
from qdecide.estimators.states import bloch_vector, haar_unitaries, projectors
from qdecide.estimators.statistics.measured import Tally, pooled
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.tasks import Block, Task, to_integers
from qdecide.experiments.io.estimators import StoredAdaptive
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.risk.experiment import StateStudy
from qdecide.experiments.risk.result import RiskResult
from qdecide.experiments.runs.experiment import (
    Choices,
    Experiment,
    History,
    Round,
    equal_parts,
    vector_parameters,
)
from qdecide.experiments.runs.shared_draws import SharedDrawExperiment, sharing

_MAX_BATCH_TRIALS = 200_000


class UniformRiskStudy(StateStudy):
    """One copy of a qubit in `state`, measured along a uniformly random axis.

    This is the continuous POVM of the estimation paper's Proposition 2.
    """

    def resolve(self, device: Device, budget: int) -> "UniformRiskExperiment":
        return UniformRiskExperiment(study=self, **sharing(budget, 1e-3))

    @property
    def analytic(self) -> float:
        return float(one_copy_risk(self.state))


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
        return self.study.result(pooled(scores), provenance)


class AdaptiveRiskStudy(StateStudy):
    """Each trial measures copies of `state` along X, Y and Z, and then along axes that those chose.

    The budget counts copies, since each round uses a part of every trial.
    """

    unit: ClassVar[str] = "copies"

    strategy: StoredAdaptive

    @property
    def analytic(self) -> float:
        return float(self.strategy.estimator.risk(self.state))

    def budget_for(self, trials: int) -> int:
        return trials * self.strategy.copies

    def resolve(self, device: Device, budget: int) -> "AdaptiveRiskExperiment":
        return AdaptiveRiskExperiment(study=self)


class AdaptiveRiskExperiment(Experiment[IntArray | Tally, RiskResult]):
    """A batch of trials takes two rounds of one block each.

    The first round's score lists its outcomes. Those become the choices of the second: `counts`
    has each different outcome, and `trials` says how many trials had it.
    """

    kind: ClassVar[str] = "adaptive-risk"
    optimise: ClassVar[bool] = True

    study: AdaptiveRiskStudy

    def circuits(self) -> dict[str, QuantumCircuit]:
        return {"axis": prepared(mixed_state_circuit(self.study.state), frame_circuit(), 1)}

    def next_round(self, history: History[IntArray | Tally]) -> Round | None:
        if history.scores and not isinstance(seen := history.scores[-1], Tally):
            return self._second_round(*np.unique(seen, axis=0, return_counts=True))
        trials = min(history.remaining // self.study.strategy.copies, _MAX_BATCH_TRIALS)
        return self._first_round(trials) if trials else None

    def forecast(self, budget: int) -> list[Round]:
        outcomes, rounds = np.array(list(np.ndindex(*[self.study.strategy.first + 1] * 3))), []
        for trials in equal_parts(budget // self.study.strategy.copies, _MAX_BATCH_TRIALS):
            even = np.bincount(np.arange(trials) % len(outcomes))
            rounds += [self._first_round(trials), self._second_round(outcomes[: len(even)], even)]
        return rounds

    def block(self, size: int, choices: Choices, rng: np.random.Generator) -> Block:
        if not choices:
            return Block([_along(np.eye(3), size // 3)])
        estimator = self.study.strategy.estimator
        tasks = [
            _along(axis[None], int(trials) * shots)
            for counts, trials in zip(choices["counts"], choices["trials"], strict=True)
            for axis, shots in zip(estimator.second_axes(counts), estimator.shots[3:], strict=True)
            if shots
        ]
        return Block(tasks, choices)

    def score(self, block: Block, shots: Sequence[BitArray]) -> IntArray | Tally:
        estimator, bits = self.study.strategy.estimator, map(to_integers, shots)
        if not block.metadata:
            return np.asarray(next(bits).reshape(3, -1, estimator.first).sum(axis=2).T)
        rows = []
        for first, trials in zip(block.metadata["counts"], block.metadata["trials"], strict=True):
            second = [
                next(bits).reshape(-1, each).sum(axis=1) if each else np.zeros(int(trials))
                for each in estimator.shots[3:]
            ]
            rows.append(np.column_stack([np.tile(first, (int(trials), 1)), *second]))
        counts, which = np.unique(np.vstack(rows), axis=0, return_inverse=True)
        return Tally.of(relative_entropy(self.study.state, estimator.estimate(counts))[which])

    def conclude(self, scores: Sequence[IntArray | Tally], provenance: Provenance) -> RiskResult:
        if not (tallies := [score for score in scores if isinstance(score, Tally)]):
            raise InputError("no trial has had its second round yet: resume the run first")
        return self.study.result(pooled(tallies), provenance)

    def _first_round(self, trials: int) -> Round:
        return Round(sizes=[trials * 3 * self.study.strategy.first])

    def _second_round(self, counts: IntArray, trials: IntArray) -> Round:
        copies = self.study.strategy.copies - 3 * self.study.strategy.first
        choices = {"counts": counts.astype(float), "trials": trials.astype(float)}
        return Round(sizes=[int(trials.sum()) * copies], choices=choices)


def _along(axes: FloatArray, shots: int) -> Task:
    return Task("axis", shots, vector_parameters(frame=frame_angles(axes[:, None])))
