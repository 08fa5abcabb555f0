"""The study of the quantum clustering protocol, with the classical one beside it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from qiskit import QuantumCircuit

from qdecide.circuits.clustering.local import symbol_circuit
from qdecide.circuits.clustering.measurement import ClusteringCircuit
from qdecide.circuits.preparation import product_state_angles
from qdecide.estimators.arrays import IntArray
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
from qdecide.experiments.clustering.fields import Chance, PreparedDim, Systems
from qdecide.experiments.clustering.result import (
    ClusteringResult,
    clustering_section,
    clustering_summary,
    with_resolution,
)
from qdecide.experiments.clustering.simulation_cost import check_simulable, draw_seconds, method_for
from qdecide.experiments.clustering.variants import OPTIMAL, choose, variant_circuit, with_source
from qdecide.experiments.report.content import Section
from qdecide.experiments.runs.study import Block, Provenance, SharedDrawStudy


class ClusteringStudy(SharedDrawStudy[list[Tally], ClusteringResult]):
    """Each draw is two random states and a random clustering; each shot is one guess.

    The fields from `table` on are set by `adapted`.
    """

    kind: ClassVar[str] = "cluster"

    systems: Systems
    dim: PreparedDim
    cost: str = "error"
    variant: str = "auto"
    table: IntField | None = None
    noiseless: Chance | None = None
    predicted: Chance | None = None
    with_classical: bool = False

    @cached_property
    def measurement(self) -> ClusteringCircuit:
        """The quantum circuit, without the preparation."""
        variant = OPTIMAL if self.variant == "auto" else self.variant
        return variant_circuit(variant, self.systems, self.dim, self.cost)

    @cached_property
    def analytic(self) -> float:
        """The optimal success, or the least expected cost."""
        if self.cost == "error":
            return clustering_success(self.systems, self.dim)
        return optimal_guessing(self.systems, self.dim, self.cost).expected_cost

    def adapted(self, device: Device, budget: int) -> Self:
        check_simulable(self.systems, self.dim, device)
        if self.cost != "error":
            study = self.replaced(variant=OPTIMAL)
        else:
            choice = choose(self.variant, self.systems, self.dim, device)
            # The rival of a noisy run is the exact classical optimum, not a noisy classical run.
            study = self.replaced(**vars(choice), with_classical=not device.is_noisy)
        # Under noise the lead over the classical protocol is small, and takes more draws to show.
        seconds = 20 if device.is_noisy else 10
        return study.sharing(budget, draw_seconds(study.measurement, device), seconds)

    def simulation_method(self) -> str:
        return method_for(self.measurement)

    def circuits(self) -> list[QuantumCircuit]:
        rival = [symbol_circuit(self.systems, self.dim).circuit] * self.with_classical
        return [
            with_source(each, self.systems, self.dim) for each in (self.measurement.circuit, *rival)
        ]

    def draw(self, size: int, rng: np.random.Generator) -> Block:
        draws, shots = self.block_shape(size)
        pairs, labels = draw_source(self.systems, self.dim, draws, rng)
        angles = product_state_angles(system_states(pairs, labels))
        return Block(
            (angles,) * (1 + self.with_classical), shots, {"pairs": pairs, "labels": labels}
        )

    def score(self, block: Block, bits: Sequence[IntArray]) -> list[Tally]:
        if self.table is None:
            guesses = [self.measurement.guesses(bits[0])]
        else:
            guesses = [all_clusterings(self.systems)[self.table[bits[0]]]]
        if self.with_classical:
            guesses.append(
                classical_guesses(symbol_circuit(self.systems, self.dim).readings(bits[1]))
            )
        truth = block.truths["labels"][:, None]
        if self.cost == "error":
            scores = [is_same_clustering(guess, truth) for guess in guesses]
        else:
            scores = [costs_of(cost_table(self.systems, self.dim, self.cost), guesses[0], truth)]
        return [Tally.of(each.mean(axis=1), block.shots) for each in scores]

    def conclude(self, scores: Sequence[list[Tally]], provenance: Provenance) -> ClusteringResult:
        found = [with_resolution(pooled(tallies)) for tallies in zip(*scores, strict=True)]
        is_success = self.cost == "error"
        return ClusteringResult(
            self.systems,
            self.dim,
            "quantum",
            self.cost,
            self.variant,
            found[0],
            self.analytic,
            provenance,
            classical=clustering_success(self.systems, self.dim, "classical")
            if is_success
            else None,
            classical_measured=found[1] if self.with_classical else None,
            noiseless=self.noiseless,
            predicted=self.predicted,
        )

    def expectation(self) -> str:
        if self.cost != "error":
            return f"mean cost {self.analytic:.4f} without noise"
        noisy = "unknown" if self.predicted is None else f"{self.predicted:.4f}"
        return (
            f"success {noisy} with noise and {self.noiseless:.4f} without, by the {self.variant} "
            f"circuit; optimum {self.analytic:.4f}, "
            f"classical {clustering_success(self.systems, self.dim, 'classical'):.4f}"
        )

    def summary(self, result: ClusteringResult) -> dict[str, Any]:
        return clustering_summary(result)

    def section(self, result: ClusteringResult) -> Section:
        return clustering_section(result)
