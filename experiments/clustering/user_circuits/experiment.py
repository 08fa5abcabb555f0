"""The study that clusters systems which a user's own circuits prepare."""

from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qdecide.circuits.assembly import append_on, prepared
from qdecide.circuits.bits import qubits_for
from qdecide.circuits.clustering.measurement import (
    ClusteringCircuit,
    circuit_for_sizes,
)
from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.clustering.distribution import MAX_DENSE_SYSTEMS, product_guess_chances
from qdecide.estimators.clustering.source import MAX_DIM, clustering_index, together
from qdecide.estimators.states import purity
from qdecide.estimators.statistics.measured import ROUNDING, share
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.ideal import ideal_state
from qdecide.experiments.backends.tasks import Block, Task, to_integers
from qdecide.experiments.clustering.simulation_cost import check_simulable, method_for
from qdecide.experiments.clustering.user_circuits.result import (
    Guess,
    InputResult,
)
from qdecide.experiments.io.circuit_files import CircuitField
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.runs.experiment import (
    Choices,
    Experiment,
    Study,
)

# A system of more qubits takes too long to diagonalise.
_MAX_EXACT_QUBITS = 10


class InputStudy(Study[InputResult]):
    """Each source prepares a system on its first `qubits` qubits; `sizes` is the guessing rule."""

    sources: list[CircuitField]
    qubits: Annotated[int, Field(gt=0, le=qubits_for(MAX_DIM))]
    sizes: tuple[int, ...]
    dropped: int

    @cached_property
    def measurement(self) -> ClusteringCircuit:
        """The circuit, without the preparation."""
        return circuit_for_sizes(len(self.sources), 2**self.qubits, self.sizes)

    def resolve(self, device: Device, budget: int) -> "InputExperiment":
        check_simulable(len(self.sources), 2**self.qubits, device)
        return InputExperiment(study=self)

    def expectation(self) -> str:
        return f"a clustering of {len(self.sources)} systems"

    def exact_probabilities(self) -> FloatArray | None:
        """The probability of each guess without noise, where it can be computed."""
        if len(self.sources) > MAX_DENSE_SYSTEMS or self.qubits > _MAX_EXACT_QUBITS:
            return None
        states = [ideal_state(each, 2**self.qubits) for each in self.sources]
        if any(state is None or purity(state) < 1 - ROUNDING for state in states):
            return None
        return product_guess_chances(np.linalg.eigh(np.array(states))[1][..., -1], self.sizes)


class InputExperiment(Experiment[Counter[Guess], InputResult]):
    """Each shot is one guess."""

    kind: ClassVar[str] = "cluster-inputs"

    study: InputStudy

    def simulation_method(self) -> str:
        return method_for(self.study.measurement)

    def circuits(self) -> dict[str, QuantumCircuit]:
        sources, qubits = self.study.sources, self.study.qubits
        inputs = qubits * len(sources)
        source = QuantumCircuit(sum(each.num_qubits for each in sources))
        spare = iter(range(inputs, source.num_qubits))
        for first, each in zip(range(0, inputs, qubits), sources, strict=True):
            others = [next(spare) for _ in range(each.num_qubits - qubits)]
            append_on(source, each, [*range(first, first + qubits), *others])
        return {"clustering": prepared(source, self.study.measurement.circuit, inputs)}

    def block(self, size: int, choices: Choices, rng: np.random.Generator) -> Block:
        return Block([Task("clustering", size)])

    def score(self, block: Block, shots: Sequence[BitArray]) -> Counter[Guess]:
        measurement = self.study.measurement
        read = shots[0].slice_bits(range(measurement.circuit.num_clbits))
        outcomes, repeats = np.unique_counts(to_integers(read))
        counts = Counter[Guess]()
        for guess, count in zip(measurement.guesses(outcomes).tolist(), repeats, strict=True):
            counts[tuple(guess)] += int(count)
        return counts

    def conclude(self, scores: Sequence[Counter[Guess]], provenance: Provenance) -> InputResult:
        counts = Counter[Guess]()
        for score in scores:
            counts.update(score)
        ranked, trials = sorted(counts, key=lambda guess: (-counts[guess], guess)), counts.total()
        pairs = together(np.array(ranked), np.array([counts[guess] for guess in ranked]))
        chances = self.study.exact_probabilities()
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
            tuple(each.name for each in self.study.sources),
            self.study.dropped,
        )
