"""The Fourier transform over the symmetric group, for a few systems and any number of rows.

Each step turns a coset and a basis vector of the earlier shape into a branch, which says where the
new box goes, and a basis vector of the new shape. A further register numbers the shape. With two
rows it holds k, and a branch is a path bit.
"""

from collections import defaultdict
from functools import cache
from itertools import count

import numpy as np
from qiskit import QuantumCircuit
from scipy.linalg import block_diag

from qdecide.circuits.bits import qubits_for
from qdecide.circuits.components import CARRY, Component, register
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
        self._coupled, self._rows, self._packed = coupled, rows, packed
        self._counts = count and coupled > 1
        inputs = coupled.bit_length() + _widths(coupled, rows)[1]
        self.branch_bits = 0 if packed else _branch_width(coupled, rows)
        self.basis_bits = inputs if packed else _widths(coupled + 1, rows)[1]
        self._controls = _widths(coupled, rows)[0]
        self._work = max(inputs, self.branch_bits + self.basis_bits)
        self._is_dense = self._controls + self._work <= _DENSE_QUBITS
        registers = {
            "shape": _widths(coupled + self._counts, rows)[0],
            "work": self._work,
            CARRY: int(not self._is_dense and not packed),
        }
        name = f"fourier_{coupled}_in_{rows}_rows" + "_uncounted" * (not count) + "_packed" * packed
        super().__init__(name, f"Fourier {coupled}", registers, self._append_gates)

    def _append_gates(self, circuit: QuantumCircuit) -> None:
        shape, work = register(circuit, "shape"), register(circuit, "work")
        controls, counter = shape[: self._controls], circuit.copy_empty_like()
        start, goal = self._states()
        if self._counts:
            goal *= self._count(counter)[:, None]
        if self._is_dense:
            circuit.compose(_dense(start, goal, len(controls)), [*work, *controls], inplace=True)
        else:
            signs = steer(circuit, [*controls, *work], start, goal)
            if not self._packed:
                used = np.flatnonzero(goal.any(axis=1)).tolist()
                corrections = {row: [signs[row]] for row in used}
                prepare_amplitudes(circuit, [*controls, *work], circuit.qubits[-1:], corrections)
        circuit.compose(counter, inplace=True)

    def _states(self) -> tuple[FloatArray, FloatArray]:
        """The states that can occur and their images, on the controls and then `work`."""
        n, starts, levels = self._coupled, [], []
        filled: dict[int, int] = defaultdict(int)
        for (shape, row), branch in _branches(n, self._rows).items():
            number, offset = _numbers(n, self._rows)[shape]
            amplitudes = fourier_step(shape, row)
            later, earlier, cosets = amplitudes.shape
            start = np.zeros(
                (later, 2**self._work >> n.bit_length(), 2 ** n.bit_length(), 2**self._controls)
            )
            start[:, offset : offset + earlier, :cosets, number] = amplitudes
            starts.append(start.reshape(later, -1))
            basis = _numbers(n + 1, self._rows)[_grown(shape, row)][1] + np.arange(later)
            own = (
                filled[number] + np.arange(later)
                if self._packed
                else basis << self.branch_bits | branch
            )
            filled[number] += later
            levels.append(own << self._controls | number)
        start = np.concatenate(starts).T
        return start, np.eye(len(start))[:, np.concatenate(levels)]

    def _count(self, circuit: QuantumCircuit) -> FloatArray:
        """Append the counter's gates, and return their sign for each row of `_states`."""
        n, rows, bits = self._coupled, self._rows, self.branch_bits
        qubits = [*register(circuit, "work")[:bits], *register(circuit, "shape")]
        moves = [
            (branch, _numbers(n, rows)[shape][0], _numbers(n + 1, rows)[_grown(shape, row)][0])
            for (shape, row), branch in _branches(n, rows).items()
        ]
        branch, old, new = np.array(moves).T
        levels, signs = np.eye(2 ** len(qubits)), np.ones((2**bits, 2**self._controls))
        before, after = old << bits | branch, new << bits | branch
        signs[branch, old] = steer(circuit, qubits, levels[:, before], levels[:, after])[after]
        return np.tile(signs.ravel(), 2 ** (self._work - bits))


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
        branch = _branches(n, rows)[shape_of(path[:n]), path[n]]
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
    for shape, row in _branches(systems - 1, rows):
        grown = _grown(shape, row)
        shapes[_numbers(systems - 1, rows)[shape][0]] += [grown] * len(tableaux(grown))
    return list(shapes.values())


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
def _branches(systems: int, rows: int) -> dict[tuple[Shape, int], int]:
    """A branch for each shape and row, such that either shape counter tells the other."""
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
                branches[shape, row] = branch
    return branches


def _branch_width(systems: int, rows: int) -> int:
    return max(_branches(systems, rows).values()).bit_length()


def _dense(start: FloatArray, goal: FloatArray, controls: int) -> QuantumCircuit:
    """Qiskit's circuit for the map of `FourierStep._states`, with the controls last."""
    rng, blocks = np.random.default_rng(0), []
    for number in range(2**controls):
        before, after = (each[number :: 2**controls].astype(complex) for each in (start, goal))
        own = after.any(axis=0)
        blocks.append(completed(after[:, own], rng) @ completed(before[:, own], rng).T)
    return isometry_circuit(block_diag(*blocks))
