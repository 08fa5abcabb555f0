"""The studies of random systems: the quantum protocol beside the classical one, or a baseline."""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, PrivateAttr
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qdecide.circuits.clustering.local import BASELINE_CIRCUITS, LocalCircuit, classical_circuit
from qdecide.circuits.clustering.measurement import ClusteringCircuit
from qdecide.circuits.clustering.short import read_three_times
from qdecide.circuits.line_preparation import line_state_angles
from qdecide.circuits.preparation import product_state_angles
from qdecide.estimators.arrays import IntArray
from qdecide.estimators.clustering.costs import cost_table, costs_of
from qdecide.estimators.clustering.guessing import optimal_guessing
from qdecide.estimators.clustering.kinds import MAX_KINDS
from qdecide.estimators.clustering.source import all_clusterings, is_same_clustering
from qdecide.estimators.clustering.strata import (
    Source,
    StratumTallies,
    draw_source,
    with_resolution,
)
from qdecide.estimators.clustering.success import clustering_success
from qdecide.estimators.statistics.measured import Tally, pooled
from qdecide.experiments.backends.compiling import compile_for
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.tasks import Block, Task, to_integers
from qdecide.experiments.clustering.limits import (
    PreparedDim,
    Probability,
    Systems,
    block_draw_seconds,
    check_simulable,
    draw_seconds,
    local_draw_seconds,
    method_for,
)
from qdecide.experiments.clustering.result import ClusteringResult
from qdecide.experiments.clustering.variants import (
    AUTO,
    OPTIMAL,
    Blocks,
    Choice,
    choose,
    variant_circuit,
    with_source,
)
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.runs.experiment import Choices, Study, vector_parameters
from qdecide.experiments.runs.shared_draws import SharedDrawExperiment, Shots, sharing

# With fewer draws than this, an error taken across them would itself be rough.
_SOUND_DRAWS = 300
# The classical draws for each quantum one, where those are few.
_CLASSICAL_REPEATS = 20


class ClusteringStudy(Study[ClusteringResult]):
    """A request to cluster random systems. `clustering_study` describes its fields."""

    systems: Systems
    dim: PreparedDim
    cost: str = "error"
    variant: str = AUTO
    shots: Shots | None = None
    kinds: Annotated[int, Field(ge=2, le=MAX_KINDS)] = 2
    radius: Probability = 1

    @cached_property
    def analytic(self) -> float:
        """The optimal success, or the least expected cost."""
        if self.cost == "error":
            return self._success("quantum")
        return optimal_guessing(self.systems, self.dim, self.cost).expected_cost

    @cached_property
    def classical(self) -> float | None:
        """The success of the best classical protocol, where the cost is the error."""
        return self._success("classical") if self.cost == "error" else None

    def resolve(self, device: Device, budget: int) -> "ClusteringExperiment":
        is_two_pure = (self.kinds, self.radius) == (2, 1)
        if self.cost == "error" and is_two_pure:
            choice, compiled = choose(self.variant, self.systems, self.dim, device)
        else:
            check_simulable(self.systems, self.dim, device, self.kinds)
            noiseless = self.analytic if self.cost == "error" else None
            choice, compiled = Choice(variant=OPTIMAL, noiseless=noiseless), None
        if choice.blocks is None:
            seconds = draw_seconds(self.measurement(choice.variant), device)
        else:
            seconds = block_draw_seconds(choice.blocks.sizes, self.dim, device)
        is_symmetric = is_two_pure and choice.variant == OPTIMAL and not device.is_noisy
        experiment = ClusteringExperiment(
            study=self,
            **dict(choice),
            **self._sharing(budget, seconds, self.source(choice.blocks), is_symmetric=is_symmetric),
            # A noisy run is set beside the exact classical optimum, not a noisy classical run.
            with_classical=self.cost == "error" and self.kinds == 2 and not device.is_noisy,
            stratified=True,
        )
        experiment._compiled = compiled
        return experiment

    def expectation(self) -> str:
        if self.classical is None:
            return f"mean cost {self.analytic:.4f} without noise"
        return f"optimum {self.analytic:.4f}, classical {self.classical:.4f}"

    def source(self, blocks: Blocks | None) -> Source:
        """Describe the source, with the strata that suit any blocks."""
        return Source(
            self.systems, self.dim, self.kinds, self.radius, blocks.sizes if blocks else ()
        )

    def measurement(self, variant: str) -> ClusteringCircuit:
        """Build the optimal circuit or a short one, without the preparation."""
        return variant_circuit(variant, self.systems, self.dim, self.cost, self.kinds)

    def _success(self, protocol: str) -> float:
        return clustering_success(
            self.systems, self.dim, protocol, kinds=self.kinds, radius=self.radius
        )

    def _sharing(
        self, budget: int, seconds: float, source: Source, *, is_symmetric: bool
    ) -> dict[str, Any]:
        """Choose the shots of a draw and the draws of a block, which must cover the strata."""
        shared, strata = sharing(budget, seconds, self.shots), len(source.strata)
        shots = shared["shots"]
        few = self.shots or math.ceil(budget / (3 * strata))
        if is_symmetric and strata * few <= budget < _SOUND_DRAWS * shots:
            return {"shots": few, "block_draws": 3 * strata, "independent_shots": True}
        shots = self.shots or min(shots, max(1, budget // max(_SOUND_DRAWS, 6 * strata)))
        # Neyman's rule needs room in a block, unless that would take too many shots.
        draws = max(shared["block_draws"], (8 if shots < 1000 else 2) * strata)
        return {"shots": shots, "block_draws": draws}


class ClusteringExperiment(Choice, SharedDrawExperiment[list[StratumTallies], ClusteringResult]):
    """The circuit that was chosen for a device. Each draw is a source, and each shot one guess.

    A block's score holds the tallies of the quantum circuit, then any of the classical one.

    Attributes:
        with_classical: Whether the classical protocol runs too.
        stratified: Whether the draws are stratified. In folders of format 1 they are not.
        independent_shots: Whether errors are taken across shots, which needs few draws. Without
            noise the optimal measurement treats all draws of a stratum exactly alike.
    """

    kind: ClassVar[str] = "cluster"

    study: ClusteringStudy
    with_classical: bool = False
    stratified: bool = False
    independent_shots: bool = False
    # The quantum circuit, where choosing it has transpiled it already.
    _compiled: QuantumCircuit | None = PrivateAttr(None)

    @cached_property
    def measurement(self) -> ClusteringCircuit:
        """The quantum circuit without the preparation, unless it is in blocks."""
        return self.study.measurement(self.variant)

    @cached_property
    def source(self) -> Source:
        """The source of the systems."""
        return self.study.source(self.blocks)

    def simulation_method(self) -> str:
        return "statevector" if self.blocks else method_for(self.measurement)

    def circuits(self) -> dict[str, QuantumCircuit]:
        size = self.study.systems, self.study.dim
        if self.blocks:
            circuits = {"quantum": self.blocks.circuit()}
        else:
            circuit = read_three_times(self.measurement.circuit, self.repeated)
            circuits = {"quantum": with_source(circuit, *size)}
        if self.with_classical:
            circuits["classical"] = with_source(classical_circuit(*size).circuit, *size)
        return circuits

    def compile(self, device: Device) -> dict[str, QuantumCircuit]:
        ready = {} if self._compiled is None else {"quantum": self._compiled}
        return {
            name: ready[name] if name in ready else compile_for(device, circuit)
            for name, circuit in self.circuits().items()
        }

    def block(self, size: int, choices: Choices, rng: np.random.Generator) -> Block:
        (draws, shots), source = self.block_shape(size), self.source
        if self.stratified:
            strata = source.allocate(draws, self._least_draws, rng)
            drawn, states = source.draw(strata, rng)
        else:
            drawn, states = draw_source(source.systems, source.dim, draws, rng)
        angles = (line_state_angles if self.blocks else product_state_angles)(states)
        tasks = [Task("quantum", shots, vector_parameters(state=angles))]
        if self.with_classical:
            if self.independent_shots:
                # The classical success does vary within a stratum, so it takes draws of its own.
                own, states = source.draw(strata.repeat(_CLASSICAL_REPEATS), rng)
                drawn["classical_labels"], shots = own["labels"], -(-shots // _CLASSICAL_REPEATS)
            angles = product_state_angles(states)
            tasks.append(Task("classical", shots, vector_parameters(state=angles)))
        return Block(tasks, drawn)

    def score(self, block: Block, shots: Sequence[BitArray]) -> list[StratumTallies]:
        study, labels = self.study, block.metadata["labels"]
        strata = block.metadata.get("strata", np.zeros(len(labels), dtype=np.int64))
        is_covering = self.stratified and self.source.is_covered(len(labels), self._least_draws)
        guesses = self._guesses(shots[0])
        if study.cost == "error":
            scores: Any = is_same_clustering(guesses, labels[:, None])
        else:
            table = cost_table(study.systems, study.dim, study.cost)
            scores = costs_of(table, guesses, labels[:, None])
        quantum = StratumTallies.of(scores, strata, is_covering, by_shot=self.independent_shots)
        if not self.with_classical:
            return [quantum]
        guesses = classical_circuit(study.systems, study.dim).guesses(
            shots[1], block.metadata["pairs"]
        )
        truths = block.metadata.get("classical_labels", labels)
        scores = is_same_clustering(guesses, truths[:, None])
        strata = strata.repeat(len(truths) // len(labels))
        return [quantum, StratumTallies.of(scores, strata, is_covering)]

    def conclude(
        self, scores: Sequence[list[StratumTallies]], provenance: Provenance
    ) -> ClusteringResult:
        study = self.study
        quantum, *classical = map(self.source.mean, zip(*scores, strict=True))
        return ClusteringResult(
            study.systems,
            study.dim,
            "quantum",
            study.cost,
            self.variant,
            quantum,
            study.analytic,
            provenance,
            classical=study.classical,
            classical_measured=classical[0] if classical else None,
            noiseless=self.noiseless,
            predicted=self.predicted,
            predicted_stderr=self.predicted_stderr,
            kinds=study.kinds,
            radius=study.radius,
        )

    def expectation(self) -> str:
        if self.noiseless is None:
            return self.study.expectation()
        noisy = "unknown" if self.predicted is None else f"{self.predicted:.4f}"
        return (
            f"success {noisy} with noise and {self.noiseless:.4f} without, by the {self.variant} "
            f"circuit; {self.study.expectation()}"
        )

    @property
    def _least_draws(self) -> int:
        """The draws that a stratum needs for its error."""
        return 1 if self.independent_shots and self.shots > 1 else 2

    def _guesses(self, shots: BitArray) -> IntArray:
        if self.blocks:
            return self.blocks.decoder(shots.to_bool_array(order="little"))
        if self.table is not None:
            return all_clusterings(self.study.systems)[self.table[to_integers(shots)]]
        return self.measurement.guesses(to_integers(shots))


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
        drawn, states = draw_source(self.study.systems, self.study.dim, draws, rng)
        settings = self.study.measurement.settings(drawn["pairs"])
        parameters = vector_parameters(state=product_state_angles(states), **settings)
        return Block([Task("baseline", shots, parameters)], drawn)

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
