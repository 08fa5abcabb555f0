"""The study that clusters systems which a user's own circuits prepare."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, NonNegativeInt, PrivateAttr
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qdecide.circuits.assembly import append_on, prepared
from qdecide.circuits.bits import qubits_for
from qdecide.circuits.clustering.measurement import ClusteringCircuit, circuit_for_sizes
from qdecide.circuits.clustering.survival import EstimatingCircuit, estimating_circuit
from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.clustering.decision import Clustering, decide_from_counts, varied_orders
from qdecide.estimators.clustering.distribution import exact_guess_probabilities
from qdecide.estimators.clustering.source import MAX_DIM, canonical, clustering_index, together
from qdecide.estimators.clustering.survivors import cluster_state, direction_moments
from qdecide.estimators.statistics.measured import share
from qdecide.experiments.backends.compiling import compile_for, total_error
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.prediction import ideal_state
from qdecide.experiments.backends.tasks import Block, Task, to_integers
from qdecide.experiments.clustering.fields import Probability
from qdecide.experiments.clustering.simulation_cost import check_simulable, method_for
from qdecide.experiments.clustering.user_circuits.result import InputResult
from qdecide.experiments.io.circuit_files import CircuitField
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.runs.experiment import Choices, Experiment, Study

# A system of more qubits takes too long to diagonalise.
_MAX_EXACT_QUBITS = 10
# The share of shots that errors are taken to strike, where there may be noise of unknown size.
_UNKNOWN_NOISE = 0.1


class InputStudy(Study[InputResult]):
    """A request to cluster a user's systems. `input_study` makes it.

    Attributes:
        sources: For each system, a circuit that prepares it on its first qubits.
        qubits: The number of those qubits.
        sizes: The size to guess in each shape.
        dropped: The number of final measurements that were left out of the circuits.
        estimate: Whether the larger cluster's state is estimated too.
        may_be_mixed: Whether a source has further qubits, channels, resets or measurements.
    """

    sources: list[CircuitField]
    qubits: Annotated[int, Field(gt=0, le=qubits_for(MAX_DIM))]
    sizes: tuple[int, ...]
    dropped: int
    estimate: bool = False
    may_be_mixed: bool = False

    @cached_property
    def measurement(self) -> ClusteringCircuit:
        """The circuit, without the preparation."""
        if self.estimate:
            return estimating_circuit(len(self.sources))
        return circuit_for_sizes(len(self.sources), 2**self.qubits, self.sizes)

    def resolve(self, device: Device, budget: int) -> "InputExperiment":
        check_simulable(len(self.sources), 2**self.qubits, device)
        noise = _UNKNOWN_NOISE * (
            self.may_be_mixed or (device.is_noisy and not device.is_calibrated)
        )
        orders = varied_orders(len(self.sources)) if device.is_noisy else []
        compiled = InputExperiment(study=self, orders=orders).compile(device)
        if device.is_calibrated:
            noise = 1 - (1 - noise) * math.exp(-total_error(compiled["order 0"], device.target))
        experiment = InputExperiment(study=self, orders=orders, noise=noise)
        experiment._compiled = compiled
        return experiment

    def expectation(self) -> str:
        return f"a clustering of {len(self.sources)} systems"

    def circuit(self, order: Sequence[int]) -> QuantumCircuit:
        """Build the whole circuit, with the system `order[i]` at place i of the measurement."""
        sources, inputs = [self.sources[system] for system in order], self.qubits * len(order)
        source = QuantumCircuit(sum(each.num_qubits for each in sources))
        spare = iter(range(inputs, source.num_qubits))
        for first, each in zip(range(0, inputs, self.qubits), sources, strict=True):
            others = [next(spare) for _ in range(each.num_qubits - self.qubits)]
            append_on(source, each, [*range(first, first + self.qubits), *others])
        return prepared(source, self.measurement.circuit, inputs)

    def ideal_states(self) -> ComplexArray | None:
        """Compute the systems' states without noise, if possible. No decision sees them."""
        if self.qubits > _MAX_EXACT_QUBITS:
            return None
        states = [ideal_state(each, 2**self.qubits) for each in self.sources]
        return None if any(state is None for state in states) else np.array(states)


@dataclass(frozen=True)
class _Score:
    """The guesses in each order of the systems, and the moments of any estimates of the state."""

    counts: list[Counter[Clustering]]
    moments: FloatArray


class InputExperiment(Experiment[_Score, InputResult]):
    """Each shot is one guess.

    Attributes:
        orders: The orders in which the systems enter the measurement, in equal shares of the shots.
            A device's errors favour some places, and must not favour some systems. Without any, the
            systems enter as they were given.
        noise: The share of shots that an error is expected to strike.
    """

    kind: ClassVar[str] = "cluster-inputs"

    study: InputStudy
    orders: list[list[NonNegativeInt]] = Field(default_factory=list)
    noise: Probability = 0
    # The circuits, where counting their errors has transpiled them already.
    _compiled: dict[str, QuantumCircuit] | None = PrivateAttr(None)

    @property
    def _named_orders(self) -> dict[str, list[int]]:
        orders = self.orders or [list(range(len(self.study.sources)))]
        return {f"order {index}": order for index, order in enumerate(orders)}

    def simulation_method(self) -> str:
        return method_for(self.study.measurement)

    def circuits(self) -> dict[str, QuantumCircuit]:
        return {name: self.study.circuit(order) for name, order in self._named_orders.items()}

    def compile(self, device: Device) -> dict[str, QuantumCircuit]:
        if self._compiled is not None:
            return self._compiled
        # Orders that differ only in the places of one repeated circuit are transpiled once.
        identities = [id(source) for source in self.study.sources]
        firsts = [identities.index(each) for each in identities]
        compiled = cache(
            lambda order: compile_for(device, self.study.circuit(order), optimise=False)
        )
        return {
            name: compiled(tuple(firsts[system] for system in order))
            for name, order in self._named_orders.items()
        }

    def block(self, size: int, choices: Choices, rng: np.random.Generator) -> Block:
        names = list(self._named_orders)[:size]
        return Block([Task(name, len(range(i, size, len(names)))) for i, name in enumerate(names)])

    def score(self, block: Block, shots: Sequence[BitArray]) -> _Score:
        measurement = self.study.measurement
        counts = [Counter[Clustering]() for _ in self._named_orders]
        moments = np.zeros((len(self.study.sizes), 4, 4))
        for own, order, bits in zip(counts, self._named_orders.values(), shots, strict=False):
            read = bits.slice_bits(range(measurement.circuit.num_clbits))
            outcomes, repeats = np.unique_counts(to_integers(read))
            guesses = canonical(measurement.guesses(outcomes)[:, np.argsort(order)])
            for guess, count in zip(guesses.tolist(), repeats.tolist(), strict=True):
                own[tuple(guess)] += count
            if isinstance(measurement, EstimatingCircuit):
                moments += direction_moments(guesses, measurement.directions(outcomes), repeats)
        return _Score(counts, moments)

    def conclude(self, scores: Sequence[_Score], provenance: Provenance) -> InputResult:
        study, nothing = self.study, Counter[Clustering]()
        by_order = [sum(own, nothing) for own in zip(*(x.counts for x in scores), strict=True)]
        pooled = sum(by_order, nothing)
        ranked, trials = sorted(pooled, key=lambda guess: (-pooled[guess], guess)), pooled.total()
        guesses = np.array(ranked)
        counts = np.array([[own[guess] for guess in ranked] for own in by_order if own])
        decision = decide_from_counts(guesses, counts, 2**study.qubits, study.sizes, self.noise)
        pairs, states = together(guesses, counts.sum(axis=0)), study.ideal_states()
        probabilities = None if states is None else exact_guess_probabilities(states, study.sizes)
        exact = state = None
        if probabilities is not None:
            exact = dict(
                zip(ranked, probabilities[clustering_index(guesses)].tolist(), strict=True)
            )
        if study.estimate:
            moments = np.sum([score.moments for score in scores], axis=0)
            state = cluster_state(moments, np.array(decision.best), states)
        return InputResult(
            **vars(decision),
            guesses={guess: share(pooled[guess], trials) for guess in ranked},
            together=pairs / trials,
            together_stderr=np.array(
                [[share(n, trials).stderr for n in row] for row in pairs.tolist()]
            ),
            exact=exact,
            provenance=provenance,
            names=tuple(each.name for each in study.sources),
            dropped=study.dropped,
            state=state,
        )
