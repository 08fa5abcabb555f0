"""Placing circuits that need no routing on the qubits where they suffer the fewest errors."""

import heapq
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

import numpy as np
from qiskit import QuantumCircuit
from qiskit.transpiler import Target

from qdecide.estimators.arrays import FloatArray
from qdecide.experiments.backends.compiling import DEAD_ERROR

# How many partial placements, placements of several circuits, and whole placements are kept.
_BEAM, _PLANS, _REPEATED_TRIES = 600, 8, 100


@dataclass(frozen=True)
class Placement:
    """A circuit's place on a chip.

    Attributes:
        errors: The number of errors expected in a shot there.
        qubits: The physical qubits.
        repeated: The circuit's qubits that `read_three_times` copies, onto the last of `qubits`.
    """

    errors: float
    qubits: tuple[int, ...]
    repeated: tuple[int, ...] = ()


@dataclass(frozen=True)
class Chip:
    """The live couplers of a device, with the error rates that it reports."""

    target: Target

    @cached_property
    def couplers(self) -> dict[int, dict[int, float]]:
        """For each qubit, the error of the best gate to each of its neighbours."""
        couplers: dict[int, dict[int, float]] = {q: {} for q in range(self.target.num_qubits or 0)}
        for name in self.target.operation_names:
            for pair, properties in self.target[name].items():
                error = getattr(properties, "error", 0) or 0
                if len(pair or ()) == 2 and error < DEAD_ERROR:
                    for one, other in (pair, pair[::-1]):
                        couplers[one][other] = min(error, couplers[one].get(other, 1))
        return couplers

    @property
    def needs_routing(self) -> bool:
        """Whether some two qubits share no gate."""
        neighbours = min(map(len, self.couplers.values()), default=0)
        return any(self.couplers.values()) and neighbours < len(self.couplers) - 1

    def side_by_side(self, circuits: Sequence[QuantumCircuit]) -> list[Placement] | None:
        """Place connected circuits in turn, each on the best qubits that are left.

        Args:
            circuits: The circuits, whose two-qubit gates must all land on couplers.

        Returns:
            The place of each, or None if they do not all fit.
        """
        # The best place for one circuit can leave no room for the others, so a few are tried.
        plans: list[list[Placement]] = [[]]
        for circuit in circuits:
            grown = {
                frozenset(q for each in (*plan, new) for q in each.qubits): [*plan, new]
                for plan in plans
                for new in self._placements(circuit, {q for each in plan for q in each.qubits})[
                    ::-1
                ]
            }
            plans = heapq.nsmallest(_PLANS, grown.values(), lambda x: sum(p.errors for p in x))
        return plans[0] if plans else None

    def with_repeated_readings(self, circuit: QuantumCircuit, most: int) -> Placement | None:
        """Place a connected circuit, and repeat the readings where two more gates cost less.

        Args:
            circuit: The circuit, whose two-qubit gates must all land on couplers.
            most: The most readings to repeat.

        Returns:
            The best place, or None if the circuit does not fit.
        """
        places = self._placements(circuit, set())[:_REPEATED_TRIES]
        for _ in range(most):
            places = [min(self._repeating(place), key=attrgetter("errors")) for place in places]
        return min(places, key=attrgetter("errors"), default=None)

    def _repeating(self, place: Placement) -> Iterator[Placement]:
        """A placement, and each way to repeat one more of its readings."""
        yield place
        for index, qubit in enumerate(place.qubits[: len(place.qubits) - 2 * len(place.repeated)]):
            for first in self.couplers[qubit].keys() - {*place.qubits}:
                for second in self.couplers[first].keys() - {*place.qubits}:
                    # About two in three errors of the copying gates change the majority.
                    added = (self.couplers[qubit][first] + self.couplers[first][second]) * 2 / 3
                    a, b, c = self._qubit_errors[[qubit, first, second], 0]
                    errors = place.errors + added + a * b + b * c + c * a - a
                    if index not in place.repeated:
                        qubits = (*place.qubits, first, second)
                        yield Placement(errors, qubits, (*place.repeated, index))

    def _placements(self, circuit: QuantumCircuit, taken: set[int]) -> list[Placement]:
        """The best places for one circuit, by a beam search, from the best down."""
        pairs = [
            frozenset(circuit.find_bit(qubit).index for qubit in instruction.qubits)
            for instruction in circuit.data
            if instruction.operation.num_qubits == 2 and instruction.name != "barrier"
        ]
        gates = Counter(pairs)
        order = [0]
        while len(order) < circuit.num_qubits:
            linked = {qubit for pair in gates if pair & {*order} for qubit in pair} - {*order}
            order.append(min(linked or {*range(circuit.num_qubits)} - {*order}))
        depth = circuit.depth(lambda instruction: instruction.operation.num_qubits == 2)
        beam: list[tuple[float, tuple[int, ...]]] = [(0, ())]
        for place, logical in enumerate(order):
            links = [(i, n) for i in range(place) if (n := gates[frozenset((order[i], logical))])]
            busy = sum(logical in pair for pair in pairs)
            own = (self._qubit_errors @ [1, 2 * busy + 2, depth - busy]).tolist()
            grown = (
                (
                    errors + own[new] + sum(n * self.couplers[new][used[i]] for i, n in links),
                    (*used, new),
                )
                for errors, used in beam
                for new in (self.couplers[used[links[0][0]]] if links else self.couplers)
                if new not in used and new not in taken
                if all(used[i] in self.couplers[new] for i, _ in links)
            )
            beam = heapq.nsmallest(_BEAM, grown)
        places = np.argsort(order).tolist()
        return [Placement(errors, tuple(used[place] for place in places)) for errors, used in beam]

    @cached_property
    def _qubit_errors(self) -> FloatArray:
        """For each qubit, the error of a reading, of a pulse, and of waiting through a layer."""
        rows = []
        for qubit in self.couplers:
            reading, pulse = (self.target.get(name, {}).get((qubit,)) for name in ("measure", "sx"))
            own = self.target.qubit_properties and self.target.qubit_properties[qubit]
            rate = sum(n / (getattr(own, t, None) or np.inf) for n, t in ((1, "t1"), (2, "t2"))) / 6
            layer = 4 * (getattr(pulse, "duration", 0) or 0)
            rows.append(
                [getattr(each, "error", 0) or 0 for each in (reading, pulse)] + [rate * layer]
            )
        return np.array(rows)
