"""The Schur transform as a cascade of Clebsch-Gordan steps, and its inverse at a chosen weight.

Two counters follow the qubits coupled so far: their Hamming weight w and their shape k. A new qubit
is added to w, rotated by the angle for (k, w) into its path bit, and that is added to k. Qubit 0
is the lowest bit of w, and qubit 1, which holds the first path bit, the lowest bit of k.

The cheap counters and multiplexors leave signs on (k, w). These are tracked, and each rotation
absorbs those of its input, so that no gate is spent on them.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from types import MappingProxyType

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Qubit

from qdecide.circuits.components import CARRY, Component, StageBuilder, place, register
from qdecide.circuits.schur.counter import Increment, carry_width
from qdecide.circuits.schur.multiplexor import Multiplexor, multiplexor
from qdecide.estimators.arrays import IntArray
from qdecide.estimators.checks import flag, whole_number
from qdecide.estimators.symmetric_group.irreps import coupling_angle

MAX_QUBITS = 64
# A value (k, w) of the two counters.
Counters = tuple[int, int]


@dataclass(frozen=True)
class _Turn:
    """A rotation by `angle`, the signs that its 0 and 1 gain around it, and where they end."""

    angle: float
    before: tuple[int, int]
    after: tuple[int, int]
    outputs: tuple[Counters, Counters]


@dataclass(frozen=True)
class _Rotation:
    """Turns as one multiplexor, and the sign that they leave on each value of the counters."""

    gates: Multiplexor
    angles: dict[int, float]
    signs: dict[Counters, int]
    weight_bits: int
    shape_bits: int

    def component(self, name: str) -> Component:
        registers = {"qubit": 1, "weight": self.weight_bits, "shape": self.shape_bits}
        return Component(name, "Ry(k, w)", registers, self._append_gates)

    def _append_gates(self, circuit: QuantumCircuit) -> None:
        self.gates.append(circuit, circuit.qubits[1:], circuit.qubits[0], self.angles)


class CouplingStep(Component):
    """One Clebsch-Gordan step, which couples a further qubit to the spin of the earlier ones.

    The spin is held in two binary counters: the weight w = N/2 - m and the shape k = N/2 - j.
    The qubit ends as its path bit, which is 1 if it has lowered j. The step takes the signs that
    the step before it leaves to its own `signs`.

    Its registers are `qubit`, `weight`, `shape` and `carry`. The first step has no `shape`, since
    its path bit is k.

    Args:
        coupled: The number of earlier qubits, from 1 to 63.
        count: Whether to add the path bit to k. A last step can do without.
        wrap: Whether a total weight that is a power of two may overflow its counter, which saves
            a qubit. It then shows as w = 0 with the path bit set, which nothing else gives.

    Raises:
        InputError: If an argument has the wrong type or is out of range.

    Examples:
        >>> CouplingStep(3).registers
        {'qubit': 1, 'weight': 3, 'shape': 2}
    """

    def __init__(self, coupled: int, *, count: bool = True, wrap: bool = False) -> None:
        self.coupled = coupled = whole_number("coupled", coupled, most=MAX_QUBITS - 1)
        self._counts = flag("count", count) and coupled > 1
        self._weight_bits = (coupled + 1 - flag("wrap", wrap)).bit_length()
        registers = {
            "qubit": 1,
            "weight": self._weight_bits,
            "shape": shape_width(coupled + self._counts),
            CARRY: carry_width(self._weight_bits),
        }
        name = f"couple_{coupled}" + _endings(count, wrap)
        super().__init__(name, f"Couple {coupled}", registers, self._append_gates)

    @property
    def signs(self) -> Mapping[Counters, int]:
        """The sign of the output for each (k, w), against Condon and Shortley's."""
        return MappingProxyType(_coupling(self.coupled, self._weight_bits, self._counts).signs)

    def _append_gates(self, circuit: QuantumCircuit) -> None:
        qubit, weight, shape = (register(circuit, name) for name in ("qubit", "weight", "shape"))
        rotation = _coupling(self.coupled, self._weight_bits, self._counts)
        place(circuit, Increment(len(weight)), qubit, weight)
        place(circuit, rotation.component(f"{self.name}_rotation"), qubit, weight, shape)
        if self._counts:
            place(circuit, Increment(len(shape)), qubit, shape)


class Cascade(Component):
    """All the coupling steps for some qubits.

    Its registers are `system`, the higher bits of `weight` and of `shape`, and `carry`.

    Args:
        qubits: The number of qubits, at least 2.
        count: The last step's `count`.
        wrap: The last step's `wrap`.

    Attributes:
        steps: The `CouplingStep` of each qubit but the first.
    """

    def __init__(self, qubits: int, *, count: bool = False, wrap: bool = False) -> None:
        last = CouplingStep(qubits - 1, count=count, wrap=wrap)
        self.steps = [*map(CouplingStep, range(1, qubits - 1)), last]
        registers = {
            "system": qubits,
            "weight": last.registers["weight"] - 1,
            "shape": last.registers.get("shape", 1) - 1,
            CARRY: last.registers.get(CARRY, 0),
        }
        name = f"schur_cascade_{qubits}" + _endings(count, wrap)
        super().__init__(name, "Schur transform", registers, self._append_steps)

    def _append_steps(self, circuit: QuantumCircuit) -> None:
        system = register(circuit, "system")
        weight = [system[0], *register(circuit, "weight")]
        shape = [system[1], *register(circuit, "shape")]
        for qubit, step in zip(system[1:], self.steps, strict=True):
            place_step(circuit, step, qubit, weight, shape)


@dataclass(frozen=True)
class PathQubits:
    """Where the first stage of a measurement leaves the coupling path.

    Attributes:
        shape: The counter that numbers the shape. It began as the branch of system 1.
        branches: The branches of systems 2 to N-1, one after the other.
        rest: For qubits the weight counter, and for qudits the basis vector of the last shape.
    """

    shape: list[int]
    branches: list[int]
    rest: list[int]


def couple_qubits(
    builder: StageBuilder, systems: int, *, count: bool = False, wrap: bool = False
) -> tuple[PathQubits, Mapping[Counters, int]]:
    """Append the Schur transform as the first stage of a measurement.

    Args:
        builder: A builder with no stages yet, whose input is the qubits.
        systems: The number of qubits, at least 2.
        count: The last step's `count`.
        wrap: The last step's `wrap`.

    Returns:
        The qubits that hold the path, and the last step's `signs`.
    """
    cascade = Cascade(systems, count=count, wrap=wrap)
    weight = builder.take("weight", cascade.registers.get("weight", 0))
    shape = builder.take("shape", cascade.registers.get("shape", 0))
    builder.add(cascade, range(systems), weight, shape)
    return PathQubits([1, *shape], list(range(2, systems)), [0, *weight]), cascade.steps[-1].signs


def place_step(
    circuit: QuantumCircuit,
    step: CouplingStep,
    qubit: Qubit,
    weight: Sequence[Qubit],
    shape: Sequence[Qubit],
) -> None:
    """Append a step on the lowest bits of two counters, which may be wider than it needs.

    Args:
        circuit: The circuit to extend.
        step: The step.
        qubit: The qubit to couple.
        weight: The counter w.
        shape: The counter k.
    """
    sizes = step.registers
    place(circuit, step, [qubit], weight[: sizes["weight"]], shape[: sizes.get("shape", 0)])


def shape_width(systems: int) -> int:
    """Count the bits of the shape counter.

    Args:
        systems: The number of systems.

    Returns:
        The number of bits that hold any k up to N/2.
    """
    return (systems // 2).bit_length()


def uncoupling(systems: int, weights: Sequence[int]) -> Component:
    """Give the inverse transform at a weight that depends on the shape, up to a measurement.

    It leaves systems 1 to N-1 on the `path` qubits. The first three systems are told by their
    weight, so their steps leave the counter alone and its two lowest bits must be read too.

    Args:
        systems: The number of systems, at least 3.
        weights: The weight for each shape k, from k to N/2.

    Returns:
        A gate on `path` (qubits 1 to N-1 of a `Cascade` that has not counted its last bit), the
        higher bits of `shape`, `weight` and `carry`. It expects the signs that an `Increment`
        leaves when it adds the last path bit to a copy of the shape.
    """
    registers = {
        "path": systems - 1,
        "shape": shape_width(systems - 1) - 1,
        "weight": shape_width(systems),
        CARRY: carry_width(shape_width(systems)),
    }
    name = "_".join(map(str, ["uncouple", systems, *weights]))
    return Component(name, "Inverse Schur", registers, partial(_uncouple, weights))


def _uncouple(weights: Sequence[int], circuit: QuantumCircuit) -> None:
    path, weight = register(circuit, "path"), register(circuit, "weight")
    shape = [path[0], *register(circuit, "shape")]
    states = set(enumerate(weights))
    signs: Mapping[Counters, int] = {}
    for n in range(len(path), 0, -1):
        reached = {(k - row, w) for k, w in states for row in (0, 1) if 0 <= k - row <= n // 2}
        if n <= 2:
            # The other weights already tell these systems. So the last turn needs no control.
            reached = {(k, w) for k, w in reached if w in (1, 2)} if n == 2 else {(0, 1)}
            weight = weight if n == 2 else []
        counted = _counting_signs(n)
        turns = {
            (k, w): _Turn(
                coupling_angle(n, k, w),
                (signs.get((k, w), 1) * counted[0, k], signs.get((k + 1, w), 1) * counted[1, k]),
                (1, 1),
                ((k, w), (k, w - 1)),
            )
            for k, w in reached
        }
        rotation = _rotation(turns, len(weight), shape_width(n))
        place(circuit, rotation.component(f"{circuit.name}_at_{n}"), [path[n - 1]], weight, shape)
        signs = rotation.signs
        states = {(k, w - x) for k, w in reached for x in (0, 1) if k <= w - x <= n - k}
        if n > 2:
            weight, shape = weight[: n.bit_length()], shape[: shape_width(n)]
            place(circuit, Increment(len(weight)).inverse(), [path[n - 1]], weight)
            place(circuit, Increment(len(shape)).inverse(), [path[n - 2]], shape)


def _endings(count: bool, wrap: bool) -> str:
    return "_uncounted" * (not count) + "_wrapped" * wrap


def _counting_signs(coupled: int) -> IntArray:
    """The sign from adding a path bit to k, indexed by both. The first path bit is k itself."""
    return Increment(shape_width(coupled + 1)).signs if coupled > 1 else np.ones((2, 1), np.int64)


@cache
def _coupling(n: int, width: int, count: bool) -> _Rotation:
    signs = _coupling(n - 1, n.bit_length(), n > 2).signs if n > 1 else {}
    added = Increment(width).signs.tolist()
    counted = _counting_signs(n).tolist()
    turns = {
        (k, w): _Turn(
            -coupling_angle(n, k, w),
            (
                signs.get((k, w), 1) * added[0][w],
                signs.get((k, (w - 1) % 2**width), 1) * added[1][w - 1],
            ),
            (counted[0][k], counted[1][k]) if count else (1, 1),
            ((k, w), (k + 1, w)),
        )
        for k in range(n // 2 + 1)
        for w in range(k, min(n + 2 - k, 2**width))
    }
    return _rotation(turns, width, shape_width(n))


def _rotation(turns: Mapping[Counters, _Turn], weight_bits: int, shape_bits: int) -> _Rotation:
    """Choose the angles so that outputs which join one value of the counters share one sign."""
    patterns = {(k, w): (w | k << weight_bits) * bool(weight_bits) for k, w in turns}
    gates = multiplexor(frozenset(patterns.values()), weight_bits + shape_bits)
    signs: dict[Counters, int] = {}
    angles = {}
    # In this order at most one output has a sign already, and a further π can match it.
    for counters in sorted(turns):
        turn, pattern = turns[counters], patterns[counters]
        (zero, one), (first, second) = turn.before, turn.outputs
        left = {first: zero * turn.after[0], second: one * turn.after[1] * gates.end_sign(pattern)}
        flip = next((signs[key] * sign for key, sign in left.items() if key in signs), 1)
        signs |= {key: flip * sign for key, sign in left.items()}
        angles[pattern] = zero * one * turn.angle + math.pi * (flip < 0)
    return _Rotation(gates, angles, signs, weight_bits, shape_bits)
