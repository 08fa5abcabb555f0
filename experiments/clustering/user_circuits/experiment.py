"""The study that clusters systems which a user's own circuits prepare."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from itertools import combinations_with_replacement
from operator import add
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeInt, PrivateAttr
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qdecide.circuits.assembly import append_on, prepared, ready_qubits
from qdecide.circuits.bits import qubits_for
from qdecide.circuits.clustering.blocks import block_measurement, swap_test_fails
from qdecide.circuits.clustering.measurement import ClusteringCircuit, circuit_for_sizes
from qdecide.circuits.clustering.survival import EstimatingCircuit, estimating_circuit
from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.clustering.decision import Clustering, Decision
from qdecide.estimators.clustering.distribution import MAX_DENSE_SYSTEMS, exact_guess_probabilities
from qdecide.estimators.clustering.evidence import decide_from_counts
from qdecide.estimators.clustering.source import MAX_DIM, canonical, clustering_index, together
from qdecide.estimators.clustering.survivors import cluster_state, direction_moments
from qdecide.estimators.clustering.swap_tests import SwapTests, shots_of_test
from qdecide.estimators.errors import InputError
from qdecide.estimators.progress import report_progress
from qdecide.estimators.statistics.measured import share
from qdecide.experiments.backends.compiling import compile_for, total_error
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.prediction import ideal_state
from qdecide.experiments.backends.tasks import Block, Task, to_integers
from qdecide.experiments.clustering.limits import (
    MAX_SIMULATED_WIDTH,
    Probability,
    check_simulable,
    is_simulable,
    is_within,
    method_for,
)
from qdecide.experiments.clustering.placement import Chip
from qdecide.experiments.clustering.user_circuits.result import InputResult
from qdecide.experiments.io.circuit_files import CircuitField
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.runs.experiment import (
    MAX_SHOTS,
    Choices,
    Experiment,
    History,
    Round,
    Study,
)

# A system of more qubits takes too long to diagonalise.
_MAX_EXACT_QUBITS = 10
# On a device, the guesses of a wider optimal circuit are only noise.
_MAX_NOISY_WIDTH = 11
# The trials that have swap tests while those only stand by.
_STANDBY_TRIALS = 4000.0
# A shot from a matrix product state takes as long as the whole circuit on this many amplitudes.
_AMPLITUDES_FOR_A_SHOT = 50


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
        """The optimal circuit, without the preparation."""
        if self.estimate:
            return estimating_circuit(len(self.sources))
        return circuit_for_sizes(len(self.sources), 2**self.qubits, self.sizes)

    def resolve(self, device: Device, budget: int) -> "InputExperiment":
        size = len(self.sources), 2**self.qubits
        has_cost = self.sizes != tuple(range(len(self.sizes)))
        if device.is_builtin_simulator and 2 * self.qubits > MAX_SIMULATED_WIDTH:
            raise InputError(
                f"systems of {self.qubits} qubits cannot be simulated: the limit is "
                f"{MAX_SIMULATED_WIDTH // 2}; give the qubits that hold each system as qubits"
            )
        if self.estimate or has_cost:
            check_simulable(*size, device)
            guessing = True
        elif device.is_noisy:
            guessing = is_within(_MAX_NOISY_WIDTH, *size) and self._fits(device)
        else:
            guessing = is_simulable(*size, device)
        is_plain = guessing and not (device.is_noisy or self.may_be_mixed or has_cost)
        on_line = self.qubits > 1 and Chip(device.target).needs_routing
        swap_test = block_measurement(2, self.qubits, on_line=on_line)
        compiled = self._compiled_tests(swap_test, device)
        errors = max(total_error(each, device.target) for each in compiled.values())
        amplitudes = _AMPLITUDES_FOR_A_SHOT * min(budget, MAX_SHOTS)
        experiment = InputExperiment(
            study=self,
            orders=[list(range(len(self.sources)))] * guessing,
            swap_tests="stand by" if is_plain else "decide",
            noise=min(errors, 1),
            dense=is_plain and 2**self.measurement.circuit.num_qubits < amplitudes,
        )
        experiment._tests = compiled
        return experiment

    def expectation(self) -> str:
        return f"a clustering of {len(self.sources)} systems"

    def circuit(
        self, systems: Sequence[int], measurement: QuantumCircuit, width: int = 0
    ) -> QuantumCircuit:
        """Prepare some systems, each on at least `width` qubits, and measure them."""
        sources, inputs = [self.sources[system] for system in systems], self.qubits * len(systems)
        source = QuantumCircuit(sum(max(each.num_qubits, width) for each in sources))
        spare = iter(range(inputs, source.num_qubits))
        for first, each in zip(range(0, inputs, self.qubits), sources, strict=True):
            others = [next(spare) for _ in range(max(each.num_qubits, width) - self.qubits)]
            append_on(
                source, each, [*range(first, first + self.qubits), *others][: each.num_qubits]
            )
        return prepared(source, measurement, inputs)

    def ideal_states(self) -> ComplexArray | None:
        """Compute the systems' states without noise, if possible. No decision sees them."""
        if self.qubits > _MAX_EXACT_QUBITS:
            return None
        distinct = {id(each): each for each in self.sources}
        states = {key: ideal_state(each, 2**self.qubits) for key, each in distinct.items()}
        if any(state is None for state in states.values()):
            return None
        return np.array([states[id(each)] for each in self.sources])

    @property
    def pairs(self) -> dict[str, tuple[int, int]]:
        """The two systems of each swap test, under the name of its circuit."""
        pairs = combinations_with_replacement(range(len(self.sources)), 2)
        return {f"swap {first} {second}": (first, second) for first, second in pairs}

    def _fits(self, device: Device) -> bool:
        spare = sum(each.num_qubits - self.qubits for each in self.sources)
        return bool(
            self.measurement.circuit.num_qubits + spare <= (device.target.num_qubits or np.inf)
        )

    def _compiled_tests(self, test: QuantumCircuit, device: Device) -> dict[str, QuantumCircuit]:
        """Put all tests on the same qubits, so that the device's errors favour no system."""
        sources, width = self.sources, max(each.num_qubits for each in self.sources)
        hardest = max(range(len(sources)), key=lambda i: (sources[i].num_qubits, sources[i].size()))
        placed = compile_for(device, self.circuit([hardest] * 2, test, width), optimise=False)
        layout, firsts = ready_qubits(placed), [*map(id, sources)]

        @cache
        def compiled(*pair: int) -> QuantumCircuit:
            circuit = self.circuit(pair, test, width)
            return compile_for(device, circuit, layout=layout, optimise=False, at_barrier=True)

        tests = {}
        for done, (name, pair) in enumerate((pairs := self.pairs).items(), 1):
            # A circuit that is given several times is transpiled once.
            tests[name] = compiled(*(firsts.index(firsts[system]) for system in pair))
            report_progress("Transpiling the swap tests", done, len(pairs))
        return tests


@dataclass(frozen=True)
class _Score:
    """The guesses, the moments of their estimates, and the failures and shots of the swap tests."""

    trials: int
    counts: Counter[Clustering]
    moments: FloatArray
    tests: IntArray

    def __add__(self, other: "_Score") -> "_Score":
        return _Score(*map(add, vars(self).values(), vars(other).values()))


class InputExperiment(Experiment[_Score, InputResult]):
    """A trial is one shot of the optimal circuit, and an equal share of the swap tests.

    Attributes:
        orders: The orders in which the systems enter the optimal circuit, in equal shares of the
            trials. There are none where it does not run. A folder may leave the given order unsaid.
        swap_tests: Whether they decide, or stand by for guesses that two pure states do not fit.
            Older folders have none.
        noise: The share of the deciding shots that an error of the device may strike.
        dense: Whether a block has so many shots that one statevector costs less than they would
            from a matrix product state.
    """

    kind: ClassVar[str] = "cluster-inputs"

    study: InputStudy
    orders: list[list[NonNegativeInt]] = Field(default_factory=list)
    swap_tests: Literal["none", "stand by", "decide"] = "none"
    noise: Probability = 0
    dense: bool = False
    _tests: dict[str, QuantumCircuit] = PrivateAttr(default_factory=dict)

    @cached_property
    def _orders(self) -> dict[str, list[int]]:
        given = [list(range(len(self.study.sources)))] * (self.swap_tests == "none")
        return {f"order {index}": order for index, order in enumerate(self.orders or given)}

    @cached_property
    def _pairs(self) -> dict[str, tuple[int, int]]:
        return {} if self.swap_tests == "none" else self.study.pairs

    def simulation_method(self) -> str:
        is_wide = self._orders and not self.dense
        return method_for(self.study.measurement) if is_wide else "statevector"

    def circuits(self) -> dict[str, QuantumCircuit]:
        study, test = self.study, block_measurement(2, self.study.qubits, on_line=False)
        return self._optimal() | {n: study.circuit(pair, test) for n, pair in self._pairs.items()}

    def compile(self, device: Device) -> dict[str, QuantumCircuit]:
        optimal = self._optimal().items()
        return {n: compile_for(device, each, optimise=False) for n, each in optimal} | self._tests

    def next_round(self, history: History[_Score]) -> Round:
        sizes = self.block_sizes(history.remaining)
        if self.swap_tests != "stand by":
            return Round(sizes=sizes)
        if history.budget - history.remaining < _STANDBY_TRIALS:
            return Round(sizes=sizes[:1], choices={"tested": np.array(_STANDBY_TRIALS)})
        is_settled = self._decision(history.scores).fits
        return Round(sizes=sizes, choices={"tested": np.zeros(())} if is_settled else {})

    def block(self, size: int, choices: Choices, rng: np.random.Generator) -> Block:
        names, systems = list(self._orders)[:size], len(self.study.sources)
        tasks = [Task(name, len(range(i, size, len(names)))) for i, name in enumerate(names)]
        tested = min(size, int(choices.get("tested", size)))
        tasks += [
            Task(name, shots_of_test(tested, systems, is_self_test=first == second))
            for name, (first, second) in self._pairs.items()
            if tested
        ]
        return Block(tasks, {} if names else {"trials": np.array(size)})

    def score(self, block: Block, shots: Sequence[BitArray]) -> _Score:
        study, counts = self.study, Counter[Clustering]()
        moments = np.zeros((len(study.sizes), 4, 4))
        tests = np.zeros((2, len(study.sources), len(study.sources)), dtype=np.int64)
        for task, bits in zip(block.tasks, shots, strict=True):
            if pair := self._pairs.get(task.circuit):
                failed = swap_test_fails(bits, study.qubits).sum()
                tests[:, pair, pair[::-1]] = [[failed], [bits.num_shots]]
                continue
            measurement = study.measurement
            read = bits.slice_bits(range(measurement.circuit.num_clbits))
            outcomes, repeats = np.unique_counts(to_integers(read))
            places = np.argsort(self._orders[task.circuit])
            guesses = canonical(measurement.guesses(outcomes)[:, places])
            for guess, count in zip(guesses.tolist(), repeats.tolist(), strict=True):
                counts[tuple(guess)] += count
            if isinstance(measurement, EstimatingCircuit):
                moments += direction_moments(guesses, measurement.directions(outcomes), repeats)
        return _Score(counts.total() or int(block.metadata["trials"]), counts, moments, tests)

    def conclude(self, scores: Sequence[_Score], provenance: Provenance) -> InputResult:
        study, total, decision = self.study, reduce(add, scores), self._decision(scores)
        ranked, trials = sorted(total.counts, key=lambda x: (-total.counts[x], x)), total.trials
        guesses, counts = np.array(ranked), np.array([total.counts[guess] for guess in ranked])
        failed, shots = total.tests
        distances = 4 * SwapTests(failed, shots, 2**study.qubits).gaps if self._pairs else None
        if ranked:
            joined, shots = together(guesses, counts), trials
        else:
            joined = np.where(np.eye(len(shots)), shots, shots - failed)
        is_small = len(study.sources) <= MAX_DENSE_SYSTEMS
        states = study.ideal_states() if study.estimate or (ranked and is_small) else None
        exact = state = None
        if (
            states is not None
            and (known := exact_guess_probabilities(states, study.sizes)) is not None
        ):
            exact = dict(zip(ranked, known[clustering_index(guesses)].tolist(), strict=True))
        if study.estimate and max(decision.best) < 2:
            state = cluster_state(total.moments, np.array(decision.best), states)
        return InputResult(
            **vars(decision),
            distances=distances,
            guesses={guess: share(total.counts[guess], trials) for guess in ranked},
            together=joined / shots,
            together_stderr=np.vectorize(lambda k, n: share(k, n).stderr)(joined, shots),
            exact=exact,
            trials=trials,
            provenance=provenance,
            names=tuple(each.name for each in study.sources),
            dropped=study.dropped,
            state=state,
        )

    def _optimal(self) -> dict[str, QuantumCircuit]:
        study, orders = self.study, self._orders.items()
        return {name: study.circuit(order, study.measurement.circuit) for name, order in orders}

    def _decision(self, scores: Sequence[_Score]) -> Decision:
        total, dim = reduce(add, scores), 2**self.study.qubits
        tests = SwapTests(total.tests[0], total.tests[1], dim)
        if self.swap_tests == "decide":
            return tests.decide(self.noise)
        guesses, counts = map(np.array, zip(*sorted(total.counts.items()), strict=True))
        found = decide_from_counts(guesses, counts, dim, self.study.sizes, self.noise)
        return found if found.fits or not self._pairs else replace(tests.decide(0), fits=False)
