"""The Schur transform as a cascade of Clebsch-Gordan steps, and its inverse at a chosen weight.

Two counters follow the qubits coupled so far: their Hamming weight w and their shape k. A new qubit
is added to w, rotated by the angle for (k, w) into its path bit, and that is added to k. Qubit 0
is the lowest bit of w, and qubit 1, which holds the first path bit, the lowest bit of k.

The cheap counters and multiplexors leave signs on (k, w). These are tracked, and each rotation
absorbs those of its input, so that no gate is spent on them.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Qubit

from qdecide.circuits.schur.counter import Increment, increment, spares_for
from qdecide.circuits.schur.multiplexor import multiplexor
from qdecide.estimators.symmetric_group.irreps import coupling_angle

# A value (k, w) of the two counters.
Slot = tuple[int, int]


@dataclass(frozen=True)
class _Turn:
    """A rotation by `angle`: its two inputs' signs, and the counters that its outputs join."""

    angle: float
    signs: tuple[int, int]
    outputs: tuple[Slot, Slot]


class Cascade:
    """Builds a circuit step by step. `path[n]` is the qubit on which system n has its path bit."""

    def __init__(self, circuit: QuantumCircuit, path: Sequence[int]) -> None:
        self.circuit, self.path, self.systems = circuit, path, len(path)
        self.shape_bits = [path[1]]
        self.weight_bits = [path[0]]
        # The sign on each value of the counters, against Condon and Shortley's.
        self.signs: dict[Slot, int] = defaultdict(lambda: 1)
        self._spares: list[int] = []
        self._copy_signs = np.ones((2, 2 ** shape_width(self.systems)), dtype=np.int64)
        self._spin_signs: dict[Slot, int] = {}

    def new_qubits(self, count: int) -> list[int]:
        """Take qubits in 0: spare ones first, then ones added to the circuit."""
        taken, self._spares = self._spares[:count], self._spares[count:]
        first = self.circuit.num_qubits
        self.circuit.add_bits([Qubit() for _ in range(count - len(taken))])
        return [*taken, *range(first, self.circuit.num_qubits)]

    def couple_all(self, *, wrap: bool = False) -> None:
        """The Schur transform. The last path bit is not added to k.

        With `wrap`, a weight N that is a power of two takes no further bit: it shows as w = 0 with
        the last path bit set, which nothing else gives. Its sign is filed under that.
        """
        for n in range(1, self.systems):
            is_last = n + 1 == self.systems
            width = (n if is_last and wrap else n + 1).bit_length()
            self.weight_bits += self.new_qubits(width - len(self.weight_bits))
            added = self._add(self.path[n], self.weight_bits).signs
            turns = {
                (k, w): _Turn(
                    -coupling_angle(n, k, w),
                    (
                        self.signs[k, w] * added[0, w],
                        self.signs[k, (w - 1) % 2**width] * added[1, w - 1],
                    ),
                    ((k, w), (k + 1, w)),
                )
                for k in range(n // 2 + 1)
                for w in range(k, min(n + 2 - k, 2**width))
            }
            self._rotate(n, self.weight_bits, turns)
            if not is_last:
                self.count_path_bit(n)
        self._spin_signs = self.signs

    def count_path_bit(self, n: int) -> None:
        """Add path bit n to k."""
        if n > 1:
            self.shape_bits += self.new_qubits(shape_width(n + 1) - len(self.shape_bits))
            self._add(self.path[n], self.shape_bits)

    def copy_final_shape(self) -> list[int]:
        """Write the shape of all the systems into new qubits."""
        copy = self.new_qubits(shape_width(self.systems))
        if self.systems > 2:
            self.circuit.cx(self.shape_bits, copy[: len(self.shape_bits)])
        self._copy_signs = self._copy_signs * self._add(self.path[-1], copy).signs
        return copy

    def look_up(self, source: Sequence[int], table: Sequence[int]) -> list[int]:
        """Write `table[v]`, for the value v of some qubits, into new ones, up to a sign."""
        result = self.new_qubits(max(1, max(table).bit_length()))
        gates = multiplexor(frozenset(range(len(table))), len(source))
        for bit, qubit in enumerate(result):
            angles = {value: math.pi / 2 * (entry >> bit & 1) for value, entry in enumerate(table)}
            gates.append(self.circuit, source, qubit, angles)
        return result

    def uncouple_all(self, weight_bits: list[int], weights: Sequence[int]) -> list[int]:
        """The inverse transform at the weight `weights[k] >= k` for shape k, up to a measurement.

        `weight_bits` holds that weight. Returns the qubits to measure: the
        first three systems are told by their weight, so their steps leave the counter alone.
        """
        self.signs = defaultdict(lambda: 1)
        states = set(enumerate(weights))
        for n in range(self.systems - 1, 1, -1):
            slots = {(k - row, w) for k, w in states for row in (0, 1) if 0 <= k - row <= n // 2}
            if n == 2:
                slots = {(k, w) for k, w in slots if w in (1, 2)}
            self._rotate(n, weight_bits, self._inverse_turns(n, slots))
            states = {(k, w - x) for k, w in slots for x in (0, 1) if k <= w - x <= n - k}
            if n > 2:
                weight_bits = weight_bits[: min(n, max(1, *weights)).bit_length()]
                self._add(self.path[n], weight_bits, sign=-1)
                self._add(self.path[n - 1], self.shape_bits[: shape_width(n)], sign=-1)
        self._rotate(1, [], self._inverse_turns(1, [(0, 1)]))
        return [*self.path[1:], *weight_bits[:2]]

    def release_qubit(self, shape_bits: Sequence[int]) -> int:
        """Split one qubit off the spin j that an unwrapped transform left in w, where j > 0.

        The spin is 2j qubits in a symmetric state, and the new qubit is one of them. `shape_bits`
        is a copy of the final shape.
        """
        (qubit,) = self.new_qubits(1)
        taken = increment(len(self.weight_bits)).signs
        slots = {
            w | k << len(self.weight_bits): (k, w)
            for k in range((self.systems + 1) // 2)
            for w in range(k, self.systems - k + 1)
        }
        controls = [*self.weight_bits, *shape_bits]
        gates = multiplexor(frozenset(slots), len(controls))

        def angle(pattern: int, k: int, w: int) -> float:
            sign, ideal = self._spin_signs[k, w], coupling_angle(self.systems - 1, k, w)
            up = sign * taken[0, w] * math.cos(ideal)
            down = sign * taken[1, w - 1] * gates.end_sign(pattern) * math.sin(ideal)
            return math.atan2(down, up)

        gates.append(
            self.circuit, controls, qubit, {p: angle(p, *slot) for p, slot in slots.items()}
        )
        self._add(qubit, self.weight_bits, sign=-1)
        return qubit

    def _inverse_turns(self, n: int, slots: Iterable[Slot]) -> dict[Slot, _Turn]:
        # Copying the shape left signs on the last path bit, which is the first to be undone.
        copied = self._copy_signs if n + 1 == self.systems else np.ones_like(self._copy_signs)
        return {
            (k, w): _Turn(
                coupling_angle(n, k, w),
                (self.signs[k, w] * copied[0, k], self.signs[k + 1, w] * copied[1, k]),
                ((k, w), (k, w - 1)),
            )
            for k, w in slots
        }

    def _rotate(self, n: int, weight_bits: Sequence[int], turns: dict[Slot, _Turn]) -> None:
        """Rotate qubit n so that outputs which join one value of the counters share one sign."""
        shape_bits = self.shape_bits[: shape_width(n)]
        patterns = {(k, w): (w | k << len(weight_bits)) * bool(weight_bits) for k, w in turns}
        controls = [*weight_bits, *shape_bits]
        gates = multiplexor(frozenset(patterns.values()), len(controls))
        signs: dict[Slot, int] = {}
        angles = {}
        # In this order at most one output has a sign already, and a further π can match it.
        for slot, turn in sorted(turns.items(), key=lambda item: item[0]):
            zero, one = turn.signs
            left = dict(
                zip(turn.outputs, (zero, one * gates.end_sign(patterns[slot])), strict=True)
            )
            flip = next((signs[key] * sign for key, sign in left.items() if key in signs), 1)
            signs |= {key: flip * sign for key, sign in left.items()}
            angles[patterns[slot]] = zero * one * turn.angle + math.pi * (flip < 0)
        gates.append(self.circuit, controls, self.path[n], angles)
        self.signs = defaultdict(lambda: 1, signs)

    def _add(self, control: int, counter: Sequence[int], sign: int = 1) -> Increment:
        step, spares = increment(len(counter)), self.new_qubits(spares_for(len(counter)))
        gates = step.circuit if sign > 0 else step.circuit.inverse()
        self.circuit.compose(gates, [control, *counter, *spares], inplace=True)
        self._spares += spares
        return step


def shape_width(systems: int) -> int:
    """The bits that the shape of this many systems needs."""
    return (systems // 2).bit_length()
