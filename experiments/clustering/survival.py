"""The study of what the clustering measurement leaves of the two states."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, Unpack

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qdecide.circuits.clustering.measurement import ClusteringCircuit, checked_circuit_size
from qdecide.circuits.clustering.survival import survival_circuit
from qdecide.circuits.preparation import product_state_angles
from qdecide.estimators.clustering.distribution import survivor_fidelity
from qdecide.estimators.clustering.source import draw_source, is_same_clustering, system_states
from qdecide.estimators.errors import InputError
from qdecide.estimators.statistics.measured import Tally, pooled
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.tasks import Block, Task, to_integers
from qdecide.experiments.clustering.fields import Systems
from qdecide.experiments.clustering.result import SurvivalResult
from qdecide.experiments.clustering.simulation_cost import check_simulable, draw_seconds, method_for
from qdecide.experiments.clustering.variants import with_source
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.runs.experiment import (
    Choices,
    Study,
    vector_parameters,
)
from qdecide.experiments.runs.options import RunOptions
from qdecide.experiments.runs.plan import plan
from qdecide.experiments.runs.shared_draws import (
    SharedDrawExperiment,
    Shots,
    checked_shots,
    sharing,
)


def measure_survival(
    systems: int, *, trials: int = 20_000, shots: int | None = None, **options: Unpack[RunOptions]
) -> SurvivalResult:
    """Cluster qubits, then test a qubit from the register set aside against the larger cluster."""
    study = SurvivalStudy(systems=checked_circuit_size(systems, 2)[0], shots=checked_shots(shots))
    return plan(study, trials, **options).run()


class SurvivalStudy(Study[SurvivalResult]):
    """The true state sets only the final test, which comes after the guess is made."""

    systems: Systems
    shots: Shots | None = None

    @cached_property
    def measurement(self) -> ClusteringCircuit:
        """The circuit, without the preparation."""
        return survival_circuit(self.systems)

    def resolve(self, device: Device, budget: int) -> "SurvivalExperiment":
        check_simulable(self.systems, 2, device)
        seconds = draw_seconds(self.measurement, device)
        return SurvivalExperiment(study=self, **sharing(budget, seconds, self.shots))

    def expectation(self) -> str:
        return f"fidelity {survivor_fidelity(self.systems):.4f} without noise"


class SurvivalExperiment(SharedDrawExperiment[list[list[Tally]], SurvivalResult]):
    """Each draw is two random states and a random clustering."""

    kind: ClassVar[str] = "cluster-survival"

    study: SurvivalStudy

    def simulation_method(self) -> str:
        return method_for(self.study.measurement)

    def circuits(self) -> dict[str, QuantumCircuit]:
        return {"survival": with_source(self.study.measurement.circuit, self.study.systems, 2)}

    def block(self, size: int, choices: Choices, rng: np.random.Generator) -> Block:
        draws, shots = self.block_shape(size)
        pairs, labels = draw_source(self.study.systems, 2, draws, rng)
        larger = (2 * labels.sum(axis=1, keepdims=True) > self.study.systems).astype(np.int64)
        parameters = vector_parameters(
            state=product_state_angles(system_states(pairs, labels)),
            test=-product_state_angles(system_states(pairs, larger)),
        )
        return Block([Task("survival", shots, parameters)], {"pairs": pairs, "labels": labels})

    def score(self, block: Block, shots: Sequence[BitArray]) -> list[list[Tally]]:
        outcomes = to_integers(shots[0])
        labels = block.metadata["labels"]
        passed = outcomes >> shots[0].num_bits - 1 == 0
        unequal = np.broadcast_to(
            2 * labels.sum(axis=1, keepdims=True) != self.study.systems, passed.shape
        )
        right = is_same_clustering(self.study.measurement.guesses(outcomes), labels[:, None])
        tallies = []
        for counted in (unequal, unequal & right):
            trials, passes = counted.sum(axis=1), (counted & passed).sum(axis=1)
            used = trials > 0
            tallies.append(
                [Tally.of(passes[used] / trials[used], trials[used])] if used.any() else []
            )
        return tallies

    def conclude(
        self, scores: Sequence[list[list[Tally]]], provenance: Provenance
    ) -> SurvivalResult:
        overall, right = ([t for block in scores for t in block[figure]] for figure in (0, 1))
        if not right:
            raise InputError("no trial had unequal clusters and a right guess: ask for more trials")
        systems = self.study.systems
        return SurvivalResult(
            pooled(overall), survivor_fidelity(systems), pooled(right), provenance, systems
        )
