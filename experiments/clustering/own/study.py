"""The study that clusters systems which a user's own circuits prepare."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import Any, ClassVar, Self, Unpack

import numpy as np
from qiskit import QuantumCircuit
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Operator

from qdecide.circuits.assembly import append_on, prepared
from qdecide.circuits.clustering.measurement import (
    ClusteringCircuit,
    checked_circuit_size,
    circuit_for_sizes,
)
from qdecide.circuits.user import user_state
from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.clustering.costs import Cost
from qdecide.estimators.clustering.distribution import product_guess_chances
from qdecide.estimators.clustering.guessing import guess_sizes
from qdecide.estimators.clustering.source import clustering_index, sorting_order, together
from qdecide.estimators.errors import InputError
from qdecide.estimators.statistics.measured import Measured, share
from qdecide.experiments.circuit_files import CircuitField, read_circuit
from qdecide.experiments.clustering.effort import check_simulable, method_for
from qdecide.experiments.report.comparison import run_line
from qdecide.experiments.report.content import Section, Table
from qdecide.experiments.runs.options import RunOptions
from qdecide.experiments.runs.plan import plan
from qdecide.experiments.runs.study import (
    MAX_SHOTS,
    NO_PARAMETERS,
    Block,
    Provenance,
    Study,
    equal_parts,
)
from qdecide.experiments.sampling.device import Device

Guess = tuple[int, ...]
_SHOWN_GUESSES = 10


@dataclass(frozen=True)
class InputResult:
    """How often each guess came, the most frequent first, and how often each pair was together.

    `exact` holds the chance of each of those guesses without noise. It is None unless the systems
    are at most ten, in pure states that span no more than a qubit.
    """

    guesses: dict[Guess, Measured]
    together: FloatArray
    together_stderr: FloatArray
    exact: dict[Guess, float] | None
    provenance: Provenance

    @property
    def best(self) -> Guess:
        """The most frequent guess."""
        return next(iter(self.guesses))

    @property
    def order(self) -> tuple[int, ...]:
        """The systems as that guess sorts them: the larger cluster, then the smaller."""
        return sorting_order(self.best)


def cluster_circuits(
    circuits: Sequence[QuantumCircuit | str | PathLike[str]],
    *,
    cost: Cost = "error",
    trials: int = 4000,
    **options: Unpack[RunOptions],
) -> InputResult:
    """Cluster the systems that these circuits, or OpenQASM or QPY files, prepare: one each."""
    return plan(input_study(circuits, cost=cost), trials, **options).run()


def input_study(
    circuits: Sequence[QuantumCircuit | str | PathLike[str]], *, cost: Cost = "error"
) -> "InputStudy":
    """The study behind `cluster_circuits`, for `plan`."""
    if isinstance(circuits, str | QuantumCircuit) or not isinstance(circuits, Sequence):
        raise InputError("give a list of circuits, one for each system")
    checked_circuit_size(len(circuits), 2)
    states = [user_state(read_circuit(c) if isinstance(c, str | PathLike) else c) for c in circuits]
    for state in states:
        if state.qubits != states[0].qubits:
            raise InputError(
                f"the systems differ in dimension: {states[0].circuit.name} has "
                f"{states[0].qubits} qubits, and {state.circuit.name} has {state.qubits}"
            )
    systems, dim = checked_circuit_size(len(states), 2 ** states[0].qubits)
    return InputStudy(
        sources=[state.circuit for state in states],
        qubits=states[0].qubits,
        sizes=guess_sizes(systems, dim, cost),
        dropped=sum(state.dropped for state in states),
    )


class InputStudy(Study[Counter[Guess], InputResult]):
    """Each source prepares a system on its first `qubits` qubits; `sizes` is the guessing rule."""

    kind: ClassVar[str] = "cluster-inputs"

    sources: list[CircuitField]
    qubits: int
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
        return Counter(map(tuple, self.measurement.guesses(bits[0][0]).tolist()))

    def conclude(self, scores: Sequence[Counter[Guess]], provenance: Provenance) -> InputResult:
        counts = sum(scores, Counter[Guess]())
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
        exact = result.exact or {}
        return {
            "guesses": [
                {
                    "labels": guess,
                    "empirical": found.mean,
                    "stderr": found.stderr,
                    "analytic": exact.get(guess),
                }
                for guess, found in result.guesses.items()
            ],
            "together": result.together,
            "together_stderr": result.together_stderr,
            "order": result.order,
            "dropped_measurements": self.dropped,
            "trials": result.guesses[result.best].trials,
            "backend": result.provenance.backend,
            "seed": result.provenance.seed,
        }

    def section(self, result: InputResult) -> Section:
        names, exact = [each.name for each in self.sources], result.exact or {}
        columns = ("labels", "share", "stderr", "exact")
        rows = [
            (" ".join(map(str, guess)), found.mean, found.stderr, exact.get(guess))
            for guess, found in result.guesses.items()
        ]
        pairs = [
            (i, name, *row)
            for i, (name, row) in enumerate(
                zip(names, result.together.round(3).tolist(), strict=True)
            )
        ]
        error = result.together_stderr.max()
        caption = f"Chance that two systems are put together, each ± {error:.3f} or less"
        notes = [f"{self.dropped} final measurements were dropped."] * (self.dropped > 0)
        return Section(
            "Clustering your systems",
            [
                *notes,
                Table(
                    "likeliest-guesses", "The most frequent guesses", columns, rows[:_SHOWN_GUESSES]
                ),
                Table("guesses", "Every guess", columns, rows, shown=False),
                Table(
                    "together", caption, ("system", "circuit", *map(str, range(len(names)))), pairs
                ),
                f"Sorted by the first guess: {', '.join(names[i] for i in result.order)}.",
                run_line(result.guesses[result.best], result.provenance),
            ],
        )

    def _exact_chances(self) -> FloatArray | None:
        try:
            if any(each.num_qubits > min(self.qubits, 10) for each in self.sources):
                return None
            # Operator refuses a circuit that measures or resets, whose state need not be pure.
            vectors = [Operator(each).data[:, 0] for each in self.sources]
        except QiskitError:
            return None
        return product_guess_chances(np.array(vectors), self.sizes)
