"""The study of the quantum clustering protocol, with the classical one beside it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qdecide.circuits.clustering.local import symbol_circuit
from qdecide.circuits.clustering.measurement import ClusteringCircuit
from qdecide.circuits.preparation import product_state_angles
from qdecide.estimators.clustering.classical import classical_guesses
from qdecide.estimators.clustering.costs import cost_table, costs_of
from qdecide.estimators.clustering.guessing import optimal_guessing
from qdecide.estimators.clustering.source import (
    all_clusterings,
    draw_source,
    is_same_clustering,
    system_states,
)
from qdecide.estimators.clustering.success import clustering_success
from qdecide.estimators.schema import IntField
from qdecide.estimators.statistics.measured import Tally, pooled
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.tasks import Block, Task, to_integers
from qdecide.experiments.clustering.fields import Chance, PreparedDim, Systems
from qdecide.experiments.clustering.result import (
    ClusteringResult,
    with_resolution,
)
from qdecide.experiments.clustering.simulation_cost import check_simulable, draw_seconds, method_for
from qdecide.experiments.clustering.variants import OPTIMAL, choose, variant_circuit, with_source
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


class ClusteringStudy(Study[ClusteringResult]):
    """Each draw is two random states and a random clustering; each shot is one guess."""

    systems: Systems
    dim: PreparedDim
    cost: str = "error"
    variant: str = "auto"
    shots: Shots | None = None

    @cached_property
    def analytic(self) -> float:
        """The optimal success, or the least expected cost."""
        if self.cost == "error":
            return clustering_success(self.systems, self.dim)
        return optimal_guessing(self.systems, self.dim, self.cost).expected_cost

    @cached_property
    def classical(self) -> float | None:
        """The success of the best classical protocol, where the cost is the error."""
        is_success = self.cost == "error"
        return clustering_success(self.systems, self.dim, "classical") if is_success else None

    def resolve(self, device: Device, budget: int) -> "ClusteringExperiment":
        check_simulable(self.systems, self.dim, device)
        chosen: dict[str, Any] = {"variant": OPTIMAL}
        if self.cost == "error":
            choice = choose(self.variant, self.systems, self.dim, device)
            # A noisy run is set beside the exact classical optimum, not a noisy classical run.
            chosen = vars(choice) | {"with_classical": not device.is_noisy}
        measurement = variant_circuit(chosen["variant"], self.systems, self.dim, self.cost)
        # Under noise the lead over the classical protocol is small, and takes more draws to show.
        seconds = 20 if device.is_noisy else 10
        shared = sharing(budget, draw_seconds(measurement, device), self.shots, seconds)
        return ClusteringExperiment(study=self, **chosen, **shared)

    def expectation(self) -> str:
        if self.classical is None:
            return f"mean cost {self.analytic:.4f} without noise"
        return f"optimum {self.analytic:.4f}, classical {self.classical:.4f}"


class ClusteringExperiment(SharedDrawExperiment[list[Tally], ClusteringResult]):
    """The circuit that was chosen for a device, its decoding table and its exact successes."""

    kind: ClassVar[str] = "cluster"

    study: ClusteringStudy
    variant: str
    table: IntField | None = None
    noiseless: Chance | None = None
    predicted: Chance | None = None
    with_classical: bool = False

    @cached_property
    def measurement(self) -> ClusteringCircuit:
        """The quantum circuit, without the preparation."""
        return variant_circuit(self.variant, self.study.systems, self.study.dim, self.study.cost)

    def simulation_method(self) -> str:
        return method_for(self.measurement)

    def circuits(self) -> dict[str, QuantumCircuit]:
        size, circuits = (self.study.systems, self.study.dim), {"quantum": self.measurement.circuit}
        if self.with_classical:
            circuits["classical"] = symbol_circuit(*size).circuit
        return {name: with_source(each, *size) for name, each in circuits.items()}

    def block(self, size: int, choices: Choices, rng: np.random.Generator) -> Block:
        draws, shots = self.block_shape(size)
        pairs, labels = draw_source(self.study.systems, self.study.dim, draws, rng)
        states = vector_parameters(state=product_state_angles(system_states(pairs, labels)))
        names = ("quantum", "classical")[: 1 + self.with_classical]
        tasks = [Task(name, shots, states) for name in names]
        return Block(tasks, {"pairs": pairs, "labels": labels})

    def score(self, block: Block, shots: Sequence[BitArray]) -> list[Tally]:
        systems, dim, cost = self.study.systems, self.study.dim, self.study.cost
        outcomes = [to_integers(bits) for bits in shots]
        if self.table is None:
            guesses = [self.measurement.guesses(outcomes[0])]
        else:
            guesses = [all_clusterings(systems)[self.table[outcomes[0]]]]
        if self.with_classical:
            guesses.append(classical_guesses(symbol_circuit(systems, dim).readings(outcomes[1])))
        truth = block.metadata["labels"][:, None]
        if cost == "error":
            scores = [is_same_clustering(guess, truth) for guess in guesses]
        else:
            scores = [costs_of(cost_table(systems, dim, cost), guesses[0], truth)]
        return [Tally.of(each.mean(axis=1), shots[0].num_shots) for each in scores]

    def conclude(self, scores: Sequence[list[Tally]], provenance: Provenance) -> ClusteringResult:
        study = self.study
        found = [with_resolution(pooled(tallies)) for tallies in zip(*scores, strict=True)]
        return ClusteringResult(
            study.systems,
            study.dim,
            "quantum",
            study.cost,
            self.variant,
            found[0],
            study.analytic,
            provenance,
            classical=study.classical,
            classical_measured=found[1] if self.with_classical else None,
            noiseless=self.noiseless,
            predicted=self.predicted,
        )

    def expectation(self) -> str:
        if self.noiseless is None:
            return self.study.expectation()
        noisy = "unknown" if self.predicted is None else f"{self.predicted:.4f}"
        return (
            f"success {noisy} with noise and {self.noiseless:.4f} without, by the {self.variant} "
            f"circuit; {self.study.expectation()}"
        )
