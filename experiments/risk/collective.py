"""The studies that measure the risk of the collective measurement of qubit copies."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, TypeAlias

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray
from qiskit.quantum_info import DensityMatrix

from qdecide.circuits.assembly import prepared
from qdecide.circuits.preparation import (
    mixed_state_circuit,
    product_state_angles,
    product_state_circuit,
)
from qdecide.circuits.schur.collective import (
    CollectiveCircuit,
    ShortCollectiveCircuit,
    collective_circuit,
    short_collective_circuit,
)
from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.bayes.strata import flip_probabilities, stratified_mean, stratum_sizes
from qdecide.estimators.errors import InputError
from qdecide.estimators.loss import relative_entropy
from qdecide.estimators.minimax.collective import CollectiveEstimator
from qdecide.estimators.statistics.measured import Tally, pooled
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.tasks import Block, Task, to_integers
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.risk.experiment import StateStudy
from qdecide.experiments.risk.result import RiskResult
from qdecide.experiments.runs.experiment import (
    Choices,
    Experiment,
    equal_parts,
    vector_parameters,
)

# The losses of a block, by the number of their stratum.
Strata: TypeAlias = dict[int, Tally]

# A simulator's time goes into the state and not the shots, so one block takes many.
_BLOCK_TRIALS = 1_200_000


class CollectiveRiskStudy(StateStudy):
    """Each trial measures the total spin of `copies` copies of `state`, and then its direction."""

    copies: int

    @cached_property
    def measurement(self) -> CollectiveCircuit:
        """The circuit, with its decoder."""
        return collective_circuit(self.copies)

    @cached_property
    def analytic(self) -> float:
        return float(CollectiveEstimator(self.copies).risk(self.state))

    def resolve(self, device: Device, budget: int) -> "CollectiveRiskExperiment":
        return CollectiveRiskExperiment(study=self, purified=device.is_noisy)


class ShortRiskStudy(StateStudy):
    """Each trial measures the direction of two or three copies of `state` by a short circuit."""

    copies: int

    @cached_property
    def measurement(self) -> ShortCollectiveCircuit:
        """The circuit, with its frames."""
        return short_collective_circuit(self.copies)

    @cached_property
    def losses(self) -> FloatArray:
        """The loss for each frame and outcome."""
        directions = self.measurement.directions
        spins = np.full(directions.shape[:-1], self.copies / 2)
        estimates = CollectiveEstimator(self.copies).estimate(spins, directions)
        return relative_entropy(self.state, estimates)

    @cached_property
    def analytic(self) -> float:
        gates = self.measurement.circuit.remove_final_measurements(inplace=False)
        copies = DensityMatrix(self.state)
        for _ in range(self.copies - 1):
            copies = copies.tensor(self.state)
        frames = map(gates.assign_parameters, self.measurement.frames)
        return self.risk_given(np.array([copies.evolve(each).probabilities() for each in frames]))

    def risk_given(self, probabilities: FloatArray) -> float:
        """The risk if the outcomes of each frame have these probabilities."""
        return float(np.average(self.losses, weights=probabilities))

    def resolve(self, device: Device, budget: int) -> "ShortRiskExperiment":
        plain = ShortRiskExperiment(study=self)
        if not device.is_calibrated:
            return plain
        from qdecide.experiments.backends.prediction import part_probabilities

        frames = vector_parameters(frame=self.measurement.frames)
        ((_, noisy),) = part_probabilities(plain.compile(device)["short"], device.target, frames)
        return ShortRiskExperiment(study=self, predicted=self.risk_given(noisy))


class _StratifiedExperiment(Experiment[Strata, RiskResult]):
    """An experiment whose trials are divided between strata in advance, and weighted afterwards."""

    optimise: ClassVar[bool] = True
    study: CollectiveRiskStudy | ShortRiskStudy
    predicted: float | None = None

    @property
    @abstractmethod
    def weights(self) -> FloatArray:
        """The probability of each stratum."""

    def check_budget(self, budget: int) -> None:
        if len(self.weights) > 1 and budget < (least := 2 * len(self.weights)):
            raise InputError(f"this measurement needs at least {least} trials, not {budget}")

    def block_sizes(self, budget: int) -> list[int]:
        return equal_parts(budget, _BLOCK_TRIALS)

    def conclude(self, scores: Sequence[Strata], provenance: Provenance) -> RiskResult:
        tallies = defaultdict(list)
        for stratum, tally in (item for score in scores for item in score.items()):
            tallies[stratum].append(tally)
        measured = stratified_mean(self.weights[list(tallies)], list(map(pooled, tallies.values())))
        return self.study.result(measured, provenance, predicted=self.predicted)

    def expectation(self) -> str:
        return self.study.expectation(self.predicted)


class CollectiveRiskExperiment(_StratifiedExperiment):
    """The collective measurement on one device.

    A mixed copy is one of its two eigenvectors at random. Without noise only the number of copies
    in the rarer one matters, so each number is a stratum, which spares a simulator a purifying
    qubit for each copy. Under noise it matters which copies they are, so there they are `purified`.
    """

    kind: ClassVar[str] = "collective-risk"

    study: CollectiveRiskStudy
    purified: bool

    @cached_property
    def weights(self) -> FloatArray:
        study = self.study
        return np.ones(1) if self.purified else flip_probabilities(study.state, study.copies)

    def circuits(self) -> dict[str, QuantumCircuit]:
        study = self.study
        source = _purified(study) if self.purified else product_state_circuit(study.copies, 2)
        return {"collective": prepared(source, study.measurement.circuit, study.copies)}

    def block(self, size: int, choices: Choices, rng: np.random.Generator) -> Block:
        if self.purified:
            return Block([Task("collective", size)], {"strata": np.zeros(1, dtype=int)})
        sizes, tasks = stratum_sizes(self.weights, size), []
        eigenvectors = np.linalg.eigh(self.study.state)[1].T
        for flips in np.flatnonzero(sizes):
            vectors = eigenvectors[1 * (rng.permutation(self.study.copies) >= flips)]
            angles = vector_parameters(state=product_state_angles(vectors[None]))
            tasks.append(Task("collective", int(sizes[flips]), angles))
        return Block(tasks, {"strata": np.flatnonzero(sizes)})

    def score(self, block: Block, shots: Sequence[BitArray]) -> Strata:
        study, tallies = self.study, {}
        measurement, estimator = study.measurement, CollectiveEstimator(study.copies)
        for stratum, bits in zip(block.metadata["strata"].tolist(), shots, strict=True):
            seen, which = np.unique(to_integers(bits), return_inverse=True)
            estimates = estimator.estimate(measurement.spins(seen), measurement.directions(seen))
            tallies[stratum] = Tally.of(relative_entropy(study.state, estimates)[which])
        return tallies


class ShortRiskExperiment(_StratifiedExperiment):
    """The short circuit on one device. Each frame is a stratum."""

    kind: ClassVar[str] = "short-collective-risk"

    study: ShortRiskStudy

    @cached_property
    def weights(self) -> FloatArray:
        frames = len(self.study.measurement.frames)
        return np.full(frames, 1 / frames)

    def circuits(self) -> dict[str, QuantumCircuit]:
        study = self.study
        return {"short": prepared(_purified(study), study.measurement.circuit, study.copies)}

    def block(self, size: int, choices: Choices, rng: np.random.Generator) -> Block:
        frames = self.study.measurement.frames
        each, rest = divmod(size, len(frames))
        parts = ((each, frames), (1, frames[:rest]))
        sized = ((shots, rows) for shots, rows in parts if shots * len(rows))
        return Block([Task("short", shots, vector_parameters(frame=rows)) for shots, rows in sized])

    def score(self, block: Block, shots: Sequence[BitArray]) -> Strata:
        losses = defaultdict(list)
        for frame, outcomes in (row for bits in shots for row in enumerate(to_integers(bits))):
            losses[frame].append(self.study.losses[frame, outcomes])
        return {frame: Tally.of(np.concatenate(own)) for frame, own in losses.items()}


def _purified(study: CollectiveRiskStudy | ShortRiskStudy) -> QuantumCircuit:
    """Prepare the copies on the first qubits, and any purifying qubits after them."""
    one = mixed_state_circuit(study.state)
    circuit = QuantumCircuit(study.copies * one.num_qubits)
    for copy in range(study.copies):
        circuit.compose(one, range(copy, circuit.num_qubits, study.copies), inplace=True)
    return circuit
