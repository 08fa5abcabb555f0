"""The Fourier transform over the symmetric group, for a few systems and any number of rows.

Each step turns a coset and a basis vector of the earlier shape into a branch, which says where the
new box goes, and a basis vector of the new shape. A further register numbers the shape. With two
rows it holds k, and a branch is a path bit.
"""

import math
from collections import defaultdict
from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Qubit
from scipy.linalg import block_diag

from qdecide.circuits.bits import qubits_for
from qdecide.circuits.components import CARRY, Component
from qdecide.circuits.schur.cosine_sine import steer
from qdecide.circuits.schur.multiplexor import prepare_amplitudes
from qdecide.circuits.synthesis import completed, isometry_circuit
from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.symmetric_group.fourier import fourier_step
from qdecide.estimators.symmetric_group.young import Path, Shape, partitions, shape_of, tableaux

# On up to this many qubits, Qiskit's synthesis with complex gates is about as short as `steer`, and
# needs no carry.
_DENSE_QUBITS = 4


class FourierStep(Component):
    """The step of the Fourier transform over the symmetric group that adds one system.

    Its registers are `shape`, `work` and `carry`. From its lowest bit, `work` holds the coset and
    the basis vector before the step, and the branch and the new basis vector after it.

    Args:
        coupled: The number of earlier systems.
        rows: The largest number of rows that can occur.
        count: Whether to bring `shape` up to date.
        packed: Whether to number all the outputs of an earlier shape in one run, up to signs.

    Attributes:
        branch_bits: The width of the branch.
        basis_bits: The width of the new basis vector. All later bits of `work` end in 0.
    """

    def __init__(self, coupled: int, rows: int, *, count: bool, packed: bool) -> None:
        controls, basis_bits = _widths(coupled, rows)
        inputs = coupled.bit_length() + basis_bits
        self.branch_bits = 0 if packed else _branch_width(coupled, rows)
        self.basis_bits = inputs if packed else _widths(coupled + 1, rows)[1]
        work = max(inputs, self.branch_bits + self.basis_bits)
        # The first branch becomes the shape counter, so it needs no counting.
        step = _Step(coupled, rows, count and coupled > 1, packed, controls, work)
        name = f"fourier_{coupled}_in_{rows}_rows" + "_uncounted" * (not count) + "_packed" * packed
        super().__init__(name, f"Fourier {coupled}", step.registers, step.append_to)


class _Branch(NamedTuple):
    """A way to add a box: its number, and the values of the shape counter before and after."""

    number: int
    old: int
    new: int


class _Step(NamedTuple):
    """What decides the gates of a `FourierStep`. `controls` and `work` are numbers of qubits."""

    coupled: int
    rows: int
    counts: bool
    packed: bool
    controls: int
    work: int

    @property
    def is_dense(self) -> bool:
        return self.controls + self.work <= _DENSE_QUBITS

    @property
    def registers(self) -> dict[str, int]:
        shape = _widths(self.coupled + self.counts, self.rows)[0]
        return {"shape": shape, "work": self.work, CARRY: int(not (self.is_dense or self.packed))}

    def append_to(self, circuit: QuantumCircuit) -> None:
        circuit.compose(_gates(self), inplace=True)


def path_bits(path: Path, rows: int) -> tuple[int, int]:
    """Give the values that stand for a path, once its last system has been counted.

    Args:
        path: The row of each system.
        rows: The `rows` of `couple_qudits`. With 2, this also describes the cascade for qubits.

    Returns:
        The values of the `shape` and `branches` qubits.
    """
    branches = 0
    for n in range(len(path) - 1, 1, -1):
        branch = _branches(n, rows)[shape_of(path[:n]), path[n]].number
        branches = branches << _branch_width(n, rows) | branch
    return _numbers(len(path), rows)[shape_of(path)][0], branches


def packed_shapes(systems: int, rows: int) -> list[list[Shape]]:
    """Give the meaning of the output of a packed last step.

    Args:
        systems: The number of systems.
        rows: The `rows` of `couple_qudits`.

    Returns:
        For each value of the step's `shape` register, the shape for each value of its `work`.
    """
    shapes: dict[int, list[Shape]] = defaultdict(list)
    for (shape, row), branch in _branches(systems - 1, rows).items():
        grown = _grown(shape, row)
        shapes[branch.old] += [grown] * len(tableaux(grown))
    return list(shapes.values())


@cache
def _gates(step: _Step) -> QuantumCircuit:
    circuit = QuantumCircuit(sum(step.registers.values()))
    shape = circuit.qubits[: step.registers["shape"]]
    controls, work = shape[: step.controls], circuit.qubits[len(shape) :][: step.work]
    start, goal = _states(step)
    counter = circuit.copy_empty_like()
    if step.counts:
        # The counter comes last, and the transform makes up for its signs beforehand.
        signs = _append_counter(counter, step, work, shape)
        goal *= np.resize(signs, len(goal))[:, None]
    if step.is_dense:
        circuit.compose(_dense(start, goal, step.controls), [*work, *controls], inplace=True)
    else:
        signs = steer(circuit, [*controls, *work], start, goal)
        if not step.packed:
            corrections = {row: [signs[row]] for row in np.flatnonzero(goal.any(axis=1)).tolist()}
            prepare_amplitudes(circuit, [*controls, *work], circuit.qubits[-1:], corrections)
    return circuit.compose(counter)


def _states(step: _Step) -> tuple[FloatArray, FloatArray]:
    """The states that can occur and their images, as columns on the controls and then `work`."""
    n, rows, starts, images = step.coupled, step.rows, [], []
    axes = (2 ** (step.work - n.bit_length()), 2 ** n.bit_length(), 2**step.controls)
    filled: dict[int, int] = defaultdict(int)
    for (shape, row), branch in _branches(n, rows).items():
        amplitudes, first = fourier_step(shape, row), _numbers(n, rows)[shape][1]
        later, earlier, cosets = amplitudes.shape
        start = np.zeros((later, *axes))
        start[:, first : first + earlier, :cosets, branch.old] = amplitudes
        starts.append(start.reshape(later, -1))
        if step.packed:
            levels = filled[branch.old] + np.arange(later)
            filled[branch.old] += later
        else:
            basis = _numbers(n + 1, rows)[_grown(shape, row)][1] + np.arange(later)
            levels = basis << _branch_width(n, rows) | branch.number
        images.append(levels << step.controls | branch.old)
    return np.concatenate(starts).T, np.eye(math.prod(axes))[:, np.concatenate(images)]


def _append_counter(
    circuit: QuantumCircuit, step: _Step, work: list[Qubit], shape: list[Qubit]
) -> FloatArray:
    """Bring the shape up to date. Return the sign for each branch and earlier value of it."""
    bits = _branch_width(step.coupled, step.rows)
    branch, old, new = np.array(list(_branches(step.coupled, step.rows).values())).T
    before, after = old << bits | branch, new << bits | branch
    levels, signs = np.eye(2 ** (bits + len(shape))), np.ones((2**bits, 2**step.controls))
    signs[branch, old] = steer(circuit, work[:bits] + shape, levels[:, before], levels[:, after])[
        after
    ]
    return signs


def _grown(shape: Shape, row: int) -> Shape:
    return shape_of((*tableaux(shape)[0], row))


@cache
def _numbers(systems: int, rows: int) -> dict[Shape, tuple[int, int]]:
    """Each shape's value of the shape counter, and the level of its first basis vector.

    The single row and the single column have one basis vector each, so they share a value.
    """
    shapes = enumerate(partitions(systems, rows))
    return {shape: (0, 1) if len(shape) == systems > 2 else (n, 0) for n, shape in shapes}


def _widths(systems: int, rows: int) -> tuple[int, int]:
    """The bits of the shape counter and of a basis vector."""
    numbers = _numbers(systems, rows)
    levels = max(offset + len(tableaux(shape)) for shape, (_, offset) in numbers.items())
    return max(numbers.values())[0].bit_length(), qubits_for(levels)


@cache
def _branches(systems: int, rows: int) -> dict[tuple[Shape, int], _Branch]:
    """Number the ways to add a box, so that with the number either shape tells the other."""
    branches = {}
    leaving: dict[int, set[int]] = defaultdict(set)
    entering: dict[int, set[int]] = defaultdict(set)
    for shape, (old, _) in _numbers(systems, rows).items():
        for row, length in enumerate((*shape, 0)[:rows]):
            if row == 0 or length < shape[row - 1]:
                new = _numbers(systems + 1, rows)[_grown(shape, row)][0]
                branch = next(b for b in count() if b not in leaving[old] | entering[new])
                leaving[old].add(branch)
                entering[new].add(branch)
                branches[shape, row] = _Branch(branch, old, new)
    return branches


def _branch_width(systems: int, rows: int) -> int:
    return max(_branches(systems, rows).values()).number.bit_length()


def _dense(start: FloatArray, goal: FloatArray, controls: int) -> QuantumCircuit:
    """Qiskit's circuit for the map of `_states`, with the controls last."""
    rng, blocks = np.random.default_rng(0), []
    for number in range(2**controls):
        before, after = (each[number :: 2**controls].astype(complex) for each in (start, goal))
        own = after.any(axis=0)
        blocks.append(completed(after[:, own], rng) @ completed(before[:, own], rng).T)
    return isometry_circuit(block_diag(*blocks))
