"""The study that clusters systems which a user's own circuits prepare."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field
from qiskit import QuantumCircuit

from qdecide.circuits.assembly import append_on, prepared
from qdecide.circuits.bits import qubits_for
from qdecide.circuits.clustering.measurement import (
    ClusteringCircuit,
    circuit_for_sizes,
)
from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.clustering.distribution import MAX_DENSE_SYSTEMS, product_guess_chances
from qdecide.estimators.clustering.source import MAX_DIM, clustering_index, together
from qdecide.estimators.states import purity
from qdecide.estimators.statistics.measured import ROUNDING, share
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.ideal import ideal_state
from qdecide.experiments.clustering.simulation_cost import check_simulable, method_for
from qdecide.experiments.clustering.user_circuits.result import (
    Guess,
    InputResult,
    input_section,
    input_summary,
)
from qdecide.experiments.io.circuit_files import CircuitField
from qdecide.experiments.report.content import Section
from qdecide.experiments.runs.study import (
    MAX_SHOTS,
    NO_PARAMETERS,
    Block,
    Provenance,
    Study,
    equal_parts,
)

# A system of more qubits takes too long to diagonalise.
_MAX_EXACT_QUBITS = 10


class InputStudy(Study[Counter[Guess], InputResult]):
    """Each source prepares a system on its first `qubits` qubits; `sizes` is the guessing rule."""

    kind: ClassVar[str] = "cluster-inputs"

    sources: list[CircuitField]
    qubits: Annotated[int, Field(gt=0, le=qubits_for(MAX_DIM))]
    sizes: tuple[int, ...]
    dropped: int

    @cached_property
    def measurement(self) -> ClusteringCircuit:
        """The circuit, without the preparation."""
        return circuit_for_sizes(len(self.sources), 2**self.qubits, self.sizes)

    def adapted(self, device: Device, budget: int) -> Self:
        check_simulable(len(self.sources), 2**self.qubits, device)
        return self

    def simulation_method(self) -> str:
        return method_for(self.measurement)

    def circuits(self) -> list[QuantumCircuit]:
        inputs = self.qubits * len(self.sources)
        source = QuantumCircuit(sum(each.num_qubits for each in self.sources))
        spare = iter(range(inputs, source.num_qubits))
        for first, each in zip(range(0, inputs, self.qubits), self.sources, strict=True):
            others = [next(spare) for _ in range(each.num_qubits - self.qubits)]
            append_on(source, each, [*range(first, first + self.qubits), *others])
        return [prepared(source, self.measurement.circuit, inputs)]

    def block_sizes(self, budget: int) -> list[int]:
        return equal_parts(budget, MAX_SHOTS)

    def draw(self, size: int, rng: np.random.Generator) -> Block:
        return Block((NO_PARAMETERS,), size)

    def score(self, block: Block, bits: Sequence[IntArray]) -> Counter[Guess]:
        outcomes, repeats = np.unique_counts(bits[0])
        counts = Counter[Guess]()
        for guess, count in zip(self.measurement.guesses(outcomes).tolist(), repeats, strict=True):
            counts[tuple(guess)] += int(count)
        return counts

    def conclude(self, scores: Sequence[Counter[Guess]], provenance: Provenance) -> InputResult:
        counts = Counter[Guess]()
        for score in scores:
            counts.update(score)
        ranked, trials = sorted(counts, key=lambda guess: (-counts[guess], guess)), counts.total()
        pairs = together(np.array(ranked), np.array([counts[guess] for guess in ranked]))
        chances = self._exact_chances()
        exact = None
        if chances is not None:
            exact = dict(
                zip(ranked, chances[clustering_index(np.array(ranked))].tolist(), strict=True)
            )
        return InputResult(
            {guess: share(counts[guess], trials) for guess in ranked},
            pairs / trials,
            np.array([[share(count, trials).stderr for count in row] for row in pairs.tolist()]),
            exact,
            provenance,
        )

    def summary(self, result: InputResult) -> dict[str, Any]:
        return input_summary(result, self.dropped)

    def section(self, result: InputResult) -> Section:
        return input_section(result, [each.name for each in self.sources], self.dropped)

    def _exact_chances(self) -> FloatArray | None:
        if len(self.sources) > MAX_DENSE_SYSTEMS or self.qubits > _MAX_EXACT_QUBITS:
            return None
        states = [ideal_state(each, 2**self.qubits) for each in self.sources]
        if any(state is None or purity(state) < 1 - ROUNDING for state in states):
            return None
        return product_guess_chances(np.linalg.eigh(np.array(states))[1][..., -1], self.sizes)
