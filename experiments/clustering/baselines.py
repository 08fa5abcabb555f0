"""The study of a baseline protocol, which measures each system alone."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qdecide.circuits.bits import qubits_for
from qdecide.circuits.clustering.local import (
    LocalCircuit,
    helstrom_circuit,
    symbol_circuit,
    unambiguous_circuit,
)
from qdecide.circuits.preparation import product_state_angles
from qdecide.estimators.clustering.classical import classical_guesses
from qdecide.estimators.clustering.known import likelier_distribution
from qdecide.estimators.clustering.source import draw_source, is_same_clustering, system_states
from qdecide.estimators.clustering.success import clustering_success
from qdecide.estimators.statistics.measured import Tally, pooled
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.simulation import CHEAP_NOISY_QUBITS
from qdecide.experiments.backends.tasks import Block, Task, to_integers
from qdecide.experiments.clustering.fields import PreparedDim, Systems
from qdecide.experiments.clustering.result import (
    ClusteringResult,
    with_resolution,
)
from qdecide.experiments.clustering.variants import with_source
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.runs.experiment import (
    Choices,
    Study,
    vector_parameters,
)
from qdecide.experiments.runs.shared_draws import (
    SharedDrawExperiment,
    Shots,
    sharing,
)

_CIRCUITS = {
    "classical": ("computational-basis", symbol_circuit),
    "known_classical": ("computational-basis", symbol_circuit),
    "known_quantum": ("Helstrom", helstrom_circuit),
    "unambiguous": ("unambiguous", unambiguous_circuit),
}


class BaselineStudy(Study[ClusteringResult]):
    """A protocol for known states is told the two states, but never which system is in which."""

    systems: Systems
    dim: PreparedDim
    protocol: Literal["classical", "known_classical", "known_quantum", "unambiguous"]
    shots: Shots | None = None

    @cached_property
    def measurement(self) -> LocalCircuit:
        """The circuit, without the preparation."""
        return _CIRCUITS[self.protocol][1](self.systems, self.dim)

    def resolve(self, device: Device, budget: int) -> "BaselineExperiment":
        circuit = self.measurement.circuit
        seconds = 3e-4 + 2e-5 * (circuit.size() + 2 * self.systems * self.dim)
        if device.is_simulator and device.is_calibrated:
            # The systems are simulated apart, a few qubits at a time.
            width = max(CHEAP_NOISY_QUBITS, circuit.num_qubits // self.systems)
            seconds += 2e-8 * circuit.size() * 4.0**width
        return BaselineExperiment(study=self, **sharing(budget, seconds, self.shots))

    def expectation(self) -> str:
        success = clustering_success(self.systems, self.dim, self.protocol)
        return f"success {success:.4f} without noise"


class BaselineExperiment(SharedDrawExperiment[Tally, ClusteringResult]):
    """Each draw is two random states and a random clustering."""

    kind: ClassVar[str] = "cluster-rival"

    study: BaselineStudy

    def circuits(self) -> dict[str, QuantumCircuit]:
        study = self.study
        return {"baseline": with_source(study.measurement.circuit, study.systems, study.dim)}

    def block(self, size: int, choices: Choices, rng: np.random.Generator) -> Block:
        draws, shots = self.block_shape(size)
        pairs, labels = draw_source(self.study.systems, self.study.dim, draws, rng)
        states = product_state_angles(system_states(pairs, labels))
        parameters = vector_parameters(state=states, **self.study.measurement.settings(pairs))
        return Block([Task("baseline", shots, parameters)], {"pairs": pairs, "labels": labels})

    def score(self, block: Block, shots: Sequence[BitArray]) -> Tally:
        readings = self.study.measurement.readings(to_integers(shots[0]))
        if self.study.protocol == "classical":
            guesses = classical_guesses(readings)
        elif self.study.protocol == "known_classical":
            guesses = likelier_distribution(block.metadata["pairs"], readings)
        else:
            guesses = np.sign(readings)
        right = is_same_clustering(guesses, block.metadata["labels"][:, None])
        conclusive = (readings >> qubits_for(self.study.dim) == 0).all(axis=-1)
        return Tally.of((right & conclusive).mean(axis=1), shots[0].num_shots)

    def conclude(self, scores: Sequence[Tally], provenance: Provenance) -> ClusteringResult:
        systems, dim, protocol = self.study.systems, self.study.dim, self.study.protocol
        return ClusteringResult(
            systems,
            dim,
            protocol,
            "error",
            _CIRCUITS[protocol][0],
            with_resolution(pooled(scores)),
            clustering_success(systems, dim, protocol),
            provenance,
            classical=clustering_success(systems, dim, "classical"),
        )
