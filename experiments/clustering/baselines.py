"""The study of a baseline protocol, which measures each system alone."""

from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qdecide.circuits.clustering.local import BASELINE_CIRCUITS, LocalCircuit
from qdecide.circuits.preparation import product_state_angles
from qdecide.estimators.clustering.source import is_same_clustering, system_states
from qdecide.estimators.clustering.strata import draw_source, with_resolution
from qdecide.estimators.clustering.success import clustering_success
from qdecide.estimators.statistics.measured import Tally, pooled
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.tasks import Block, Task
from qdecide.experiments.clustering.limits import PreparedDim, Systems, local_draw_seconds
from qdecide.experiments.clustering.result import ClusteringResult
from qdecide.experiments.clustering.variants import with_source
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.runs.experiment import Choices, Study, vector_parameters
from qdecide.experiments.runs.shared_draws import SharedDrawExperiment, Shots, sharing


class BaselineStudy(Study[ClusteringResult]):
    """A request for a baseline. One for known states is told them, but never the labels."""

    systems: Systems
    dim: PreparedDim
    protocol: Literal["classical", "known_classical", "known_quantum", "unambiguous"]
    shots: Shots | None = None

    @cached_property
    def measurement(self) -> LocalCircuit:
        """The circuit, without the preparation."""
        return BASELINE_CIRCUITS[self.protocol](self.systems, self.dim)

    def resolve(self, device: Device, budget: int) -> "BaselineExperiment":
        seconds = local_draw_seconds(self.measurement, self.dim, device)
        return BaselineExperiment(study=self, **sharing(budget, seconds, self.shots))

    def expectation(self) -> str:
        success = clustering_success(self.systems, self.dim, self.protocol)
        return f"success {success:.4f} without noise"


class BaselineExperiment(SharedDrawExperiment[Tally, ClusteringResult]):
    """Each draw is two random states and a random clustering, and each shot is one guess."""

    # Folders of format 1 know it by this name.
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
        measurement, (bits,) = self.study.measurement, shots
        guesses = measurement.guesses(bits, block.metadata["pairs"])
        right = is_same_clustering(guesses, block.metadata["labels"][:, None])
        return Tally.of((right & measurement.is_conclusive(bits)).mean(axis=1), bits.num_shots)

    def conclude(self, scores: Sequence[Tally], provenance: Provenance) -> ClusteringResult:
        systems, dim, protocol = self.study.systems, self.study.dim, self.study.protocol
        return ClusteringResult(
            systems,
            dim,
            protocol,
            "error",
            self.study.measurement.name,
            with_resolution(pooled(scores)),
            clustering_success(systems, dim, protocol),
            provenance,
            classical=clustering_success(systems, dim, "classical"),
        )
