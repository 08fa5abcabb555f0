"""The study of a rival protocol, which measures each system alone."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
from qiskit import QuantumCircuit

from qdecide.circuits.bits import qubits_for
from qdecide.circuits.clustering.local import (
    LocalCircuit,
    helstrom_circuit,
    symbol_circuit,
    unambiguous_circuit,
)
from qdecide.circuits.preparation import parameter_rows, product_state_angles
from qdecide.estimators.arrays import IntArray
from qdecide.estimators.clustering.classical import classical_guesses
from qdecide.estimators.clustering.known import likelier_distribution
from qdecide.estimators.clustering.source import draw_source, is_same_clustering, system_states
from qdecide.estimators.clustering.success import clustering_success
from qdecide.estimators.statistics.measured import Tally, pooled
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.simulation import CHEAP_NOISY_QUBITS
from qdecide.experiments.clustering.fields import PreparedDim, Systems
from qdecide.experiments.clustering.result import (
    ClusteringResult,
    clustering_section,
    clustering_summary,
    with_resolution,
)
from qdecide.experiments.clustering.variants import with_source
from qdecide.experiments.report.content import Section
from qdecide.experiments.runs.study import Block, Provenance, SharedDrawStudy

_CIRCUITS = {
    "classical": ("computational-basis", symbol_circuit),
    "known_classical": ("computational-basis", symbol_circuit),
    "known_quantum": ("Helstrom", helstrom_circuit),
    "unambiguous": ("unambiguous", unambiguous_circuit),
}


class RivalStudy(SharedDrawStudy[Tally, ClusteringResult]):
    """A protocol for known states is told the two states, but never which system is in which."""

    kind: ClassVar[str] = "cluster-rival"

    systems: Systems
    dim: PreparedDim
    protocol: Literal["classical", "known_classical", "known_quantum", "unambiguous"]

    @cached_property
    def measurement(self) -> LocalCircuit:
        """The circuit, without the preparation."""
        return _CIRCUITS[self.protocol][1](self.systems, self.dim)

    def adapted(self, device: Device, budget: int) -> Self:
        circuit = self.measurement.circuit
        seconds = 3e-4 + 2e-5 * (circuit.size() + 2 * self.systems * self.dim)
        if device.kind == "fake":
            # The systems are simulated apart, a few qubits at a time.
            width = max(CHEAP_NOISY_QUBITS, circuit.num_qubits // self.systems)
            seconds += 2e-8 * circuit.size() * 4.0**width
        return self.sharing(budget, seconds)

    def circuits(self) -> list[QuantumCircuit]:
        return [with_source(self.measurement.circuit, self.systems, self.dim)]

    def draw(self, size: int, rng: np.random.Generator) -> Block:
        draws, shots = self.block_shape(size)
        pairs, labels = draw_source(self.systems, self.dim, draws, rng)
        states = product_state_angles(system_states(pairs, labels))
        rows = parameter_rows(state=states, **self.measurement.settings(pairs))
        return Block((rows,), shots, {"pairs": pairs, "labels": labels})

    def score(self, block: Block, bits: Sequence[IntArray]) -> Tally:
        readings = self.measurement.readings(bits[0])
        if self.protocol == "classical":
            guesses = classical_guesses(readings)
        elif self.protocol == "known_classical":
            guesses = likelier_distribution(block.truths["pairs"], readings)
        else:
            guesses = np.sign(readings)
        right = is_same_clustering(guesses, block.truths["labels"][:, None])
        conclusive = (readings >> qubits_for(self.dim) == 0).all(axis=-1)
        return Tally.of((right & conclusive).mean(axis=1), block.shots)

    def conclude(self, scores: Sequence[Tally], provenance: Provenance) -> ClusteringResult:
        exact = clustering_success(self.systems, self.dim, self.protocol)
        return ClusteringResult(
            self.systems,
            self.dim,
            self.protocol,
            "error",
            _CIRCUITS[self.protocol][0],
            with_resolution(pooled(scores)),
            exact,
            provenance,
            classical=clustering_success(self.systems, self.dim, "classical"),
        )

    def expectation(self) -> str:
        return (
            f"success {clustering_success(self.systems, self.dim, self.protocol):.4f} without noise"
        )

    def summary(self, result: ClusteringResult) -> dict[str, Any]:
        return clustering_summary(result)

    def section(self, result: ClusteringResult) -> Section:
        return clustering_section(result)
