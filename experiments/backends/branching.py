"""Sampling a noisy circuit from density matrices that branch as its qubits are measured.

Aer either holds the density matrix of all qubits for each row, or repeats the circuit for each
shot. Here a qubit joins the state at its first gate and leaves it at its last, groups of qubits
stay apart until a gate joins them, and all shots share one state until their parameter values or
their outcomes differ. At a measurement, each branch's shots are dealt out by the Born rule.

States are vectors of Pauli expectation values, on which gates and noise act as transfer matrices.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, ParameterExpression

from qdecide.circuits.transforms.channels import GIVEN_STATE
from qdecide.circuits.transforms.simplifying import instruction_transfer_matrix
from qdecide.circuits.transforms.structure import STANDARD, indices_of
from qdecide.estimators.arrays import FloatArray, IntArray, dagger
from qdecide.estimators.progress import report_progress
from qdecide.estimators.transfer_matrices import pauli_vector, transfer_matrix
from qdecide.experiments.backends.samplers import Outcomes, Rows, Sampler, distinct_rows, shuffled

_MAX_GATE_QUBITS = 4
# The gates whose transfer matrix is A + B cos θ + C sin θ.
_ROTATIONS = {"rx", "ry", "rz", "p", "u1", "cp", "rxx", "ryy", "rzx", "rzz"}
_ZERO, _TRACE = np.array([[1.0], [0], [0], [1]]), np.array([[1.0, 0, 0, 0]])
# The probabilities of 0 and 1, and the states that they leave, one below the other.
_READ = np.array([[0.5, 0, 0, 0.5], [0.5, 0, 0, -0.5]])
_MEASURE = np.vstack([2 * np.outer(effect, effect) for effect in _READ])
MAX_JOINT_QUBITS = 12
# The numbers in the states of the branches that are carried along together, and their rows.
_BATCH_NUMBERS, _BATCH_ROWS = 2**19, 8192

# Under each group of qubits, its state in every branch. The first qubit has the highest digit.
_States: TypeAlias = dict[tuple[int, ...], FloatArray]
# Gives the part of each weight that goes to the outcome 1, from that outcome's probability.
_Deal: TypeAlias = Callable[[NDArray[Any], FloatArray], NDArray[Any]]


class _Rotation(NamedTuple):
    """A gate whose angle is `offset`, plus each parameter times its slope."""

    name: str
    offset: float
    slopes: dict[str, float]

    def matrices(self, parameters: Mapping[str, FloatArray]) -> FloatArray:
        angles = self.offset + sum(slope * parameters[name] for name, slope in self.slopes.items())
        weights = np.stack([np.ones_like(angles), np.cos(angles), np.sin(angles)], axis=-1)
        return np.tensordot(weights, _rotation_terms(self.name), 1)


@dataclass(frozen=True)
class Stage:
    """Instructions on a few qubits that act as one matrix.

    Attributes:
        inputs: The qubits that it takes from the state, with the highest digit first. A qubit's
            first stage has none.
        outputs: The qubits that it gives back. A qubit's last stage has none.
        factors: The matrices and rotations, in the order in which they act.
        clbit: The bit that it measures into, if any. The matrix then gives both outcomes' states.
        width: The number of qubits in the joint state that it acts on.
    """

    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    factors: Sequence[FloatArray | _Rotation]
    clbit: int | None
    width: int

    @property
    def parameters(self) -> list[str]:
        """The names of the parameters that it depends on."""
        rotations = (each for each in self.factors if isinstance(each, _Rotation))
        return list(dict.fromkeys(name for each in rotations for name in each.slopes))

    def matrices(self, parameters: Mapping[str, FloatArray]) -> tuple[FloatArray, IntArray]:
        """Give its distinct matrices for some rows of values, and the index of each row's."""
        kinds, own = np.zeros(0, dtype=np.int64), {}
        if names := self.parameters:
            firsts, kinds = distinct_rows(parameters[name] for name in names)
            own = {name: parameters[name][firsts] for name in names}
        factors = [f.matrices(own) if isinstance(f, _Rotation) else f[None] for f in self.factors]
        return reduce(lambda earlier, later: later @ earlier, factors), kinds


def stages_of(circuit: QuantumCircuit) -> list[Stage] | None:
    """Turn a circuit into stages.

    Args:
        circuit: A circuit from `finishing_early`.

    Returns:
        The stages. They are None if a joint state would have more than 12 qubits, a gate more
        than four, or an unbound angle is anything but a linear function in a rotation.
    """
    last = {qubit: index for index, each in enumerate(circuit.data) for qubit in each.qubits}
    builder = _Builder()
    for position, instruction in enumerate(circuit.data):
        qubits = indices_of(circuit, reversed(instruction.qubits))
        ending = indices_of(circuit, (q for q in instruction.qubits if last[q] == position))
        if instruction.name == "measure":
            builder.measure(qubits[0], circuit.find_bit(instruction.clbits[0]).index, bool(ending))
            continue
        if instruction.name == GIVEN_STATE and len(qubits) <= MAX_JOINT_QUBITS:
            factor = instruction.params[0]
            builder.start(qubits, pauli_vector(factor @ dagger(factor))[:, None])
        elif (gate := _factor(instruction)) is not None:
            builder.apply(qubits, gate)
        else:
            return None
        for qubit in ending:
            builder.discard(qubit)
    return (
        builder.stages if all(stage.width <= MAX_JOINT_QUBITS for stage in builder.stages) else None
    )


class _Builder:
    """Gathers what happens to a qubit alone into one stage, and tracks the joint states."""

    def __init__(self) -> None:
        self.stages: list[Stage] = []
        self._pending: dict[int, list[FloatArray | _Rotation]] = {}
        self._groups: dict[int, set[int]] = {}

    def apply(self, qubits: tuple[int, ...], factor: FloatArray | _Rotation) -> None:
        if len(qubits) == 1:
            self._own(qubits[0]).append(factor)
            return
        for qubit in qubits:
            self._flush(qubit, (qubit,))
        self._add(qubits, qubits, [factor])

    def measure(self, qubit: int, clbit: int, is_last: bool) -> None:
        self._own(qubit).append(_READ if is_last else _MEASURE)
        self._flush(qubit, () if is_last else (qubit,), clbit)

    def discard(self, qubit: int) -> None:
        self._own(qubit).append(_TRACE)
        self._flush(qubit, ())

    def start(self, qubits: tuple[int, ...], state: FloatArray) -> None:
        for qubit in qubits:
            if qubit in self._groups or qubit in self._pending:
                self.discard(qubit)
        self._add((), qubits, [state])

    def _own(self, qubit: int) -> list[FloatArray | _Rotation]:
        return self._pending.setdefault(qubit, [] if qubit in self._groups else [_ZERO])

    def _flush(self, qubit: int, outputs: tuple[int, ...], clbit: int | None = None) -> None:
        if factors := self._own(qubit):
            self._add((qubit,) if qubit in self._groups else (), outputs, factors, clbit)
        del self._pending[qubit]

    def _add(
        self,
        inputs: tuple[int, ...],
        outputs: tuple[int, ...],
        factors: list[FloatArray | _Rotation],
        clbit: int | None = None,
    ) -> None:
        group = set(outputs).union(*map(self._groups.pop, inputs))
        self.stages.append(Stage(inputs, outputs, factors, clbit, len(group)))
        group -= set(inputs) - set(outputs)
        self._groups |= dict.fromkeys(group, group)


def _factor(instruction: CircuitInstruction) -> FloatArray | _Rotation | None:
    if len(instruction.qubits) > _MAX_GATE_QUBITS or instruction.name == GIVEN_STATE:
        return None
    if not instruction.is_parameterized():
        return instruction_transfer_matrix(instruction)
    if instruction.name not in _ROTATIONS:
        return None
    angle = instruction.params[0]
    slopes = {each.name: angle.gradient(each) for each in angle.parameters}
    if any(isinstance(each, ParameterExpression) and each.parameters for each in slopes.values()):
        return None
    offset = float(angle.bind(dict.fromkeys(angle.parameters, 0)))
    return _Rotation(
        instruction.name, offset, {name: float(slopes[name]) for name in sorted(slopes)}
    )


@cache
def _rotation_terms(name: str) -> FloatArray:
    gates = (STANDARD[name].base_class(angle) for angle in (0, np.pi / 2, np.pi))
    none, quarter, half = (transfer_matrix(gate.to_matrix()[None]) for gate in gates)
    return np.array([none + half, none - half, 2 * quarter - none - half]) / 2


class Cells(NamedTuple):
    """Groups of shots that share a row and all outcomes so far.

    Attributes:
        row: Each group's row.
        branch: The branch that holds its state.
        weight: Its number of shots, or its probability.
        bits: Its outcomes.
    """

    row: IntArray
    branch: IntArray
    weight: NDArray[Any]
    bits: Outcomes

    def take(self, which: NDArray[Any]) -> "Cells":
        """Keep the groups at some indices."""
        return Cells._make(column.take(which, axis=0) for column in self)


@dataclass(frozen=True)
class BranchingSampler(Sampler):
    """Samples a circuit that `stages_of` has turned into `stages`."""

    stages: Sequence[Stage]

    def seconds(self, rows: Rows) -> float:
        """Estimate the time of `draw`."""
        values = {p.name: len(np.unique(rows.parameters[p.name])) for p in self.circuit.parameters}
        kinds, outcomes, seconds, shots = 1.0, 1.0, 0.0, float(rows.shots.sum())
        for stage in self.stages:
            for name in stage.parameters:
                kinds = min(kinds * values.pop(name, 1), len(rows.shots))
            seconds += 2e-5 + min(kinds * outcomes, shots) * (2e-7 + 4e-9 * 4.0**stage.width)
            outcomes = min(outcomes * (1 + (stage.clbit is not None)), shots)
        return seconds

    def draw(self, rows: Rows, rng: np.random.Generator, threads: int) -> Outcomes:
        leaves, done, is_long = [], 0, self.seconds(rows) > 3
        for cells in self._leaves(rows, rng.binomial):
            leaves.append(cells)
            if is_long:
                report_progress("Simulating", done := done + cells.weight.sum(), rows.shots.sum())
        cells = Cells(*map(np.concatenate, zip(*leaves, strict=True)))
        cells = cells.take(np.argsort(cells.row, kind="stable"))
        return shuffled(cells.bits, cells.weight, rows.shots, rng)

    def exact(self, parameters: Mapping[str, FloatArray], rows: int) -> Iterator[Cells]:
        """Follow every outcome of so many rows, with its probability as its weight."""
        return self._leaves(Rows(parameters, np.ones(rows, dtype=np.int64)), np.multiply)

    def _leaves(self, rows: Rows, deal: _Deal) -> Iterator[Cells]:
        for first in range(0, len(rows.shots), _BATCH_ROWS):
            batch = rows.take(slice(first, first + _BATCH_ROWS))
            count = len(batch.shots)
            start = Cells(np.arange(count), np.zeros(count, int), batch.shots, self.blank(count))
            for cells in self._walk(batch, start, deal):
                yield cells._replace(row=cells.row + first)

    def _walk(self, rows: Rows, start: Cells, deal: _Deal) -> Iterator[Cells]:
        """Go through the stages depth first, halving the branches wherever they grow too many."""
        variants = [stage.matrices(rows.parameters) for stage in self.stages]
        stack: list[tuple[int, _States, Cells]] = [(0, {}, start)]
        while stack:
            position, states, cells = stack.pop()
            if position == len(self.stages):
                yield cells
                continue
            stage, (matrices, kinds) = self.stages[position], variants[position]
            keys, branch = np.arange(cells.branch.max() + 1), cells.branch
            if len(matrices) > 1:
                keys, branch = np.unique(
                    branch * len(matrices) + kinds[cells.row], return_inverse=True
                )
            if len(keys) > 1 and len(keys) * 4**stage.width > _BATCH_NUMBERS:
                for half in (branch >= len(keys) // 2, branch < len(keys) // 2):
                    part = cells.take(np.flatnonzero(half))
                    used, renumbered = np.unique(part.branch, return_inverse=True)
                    stack.append((position, _taken(states, used), part._replace(branch=renumbered)))
                continue
            if len(matrices) > 1:
                parents, chosen = np.divmod(keys, len(matrices))
                states, matrices = _taken(states, parents), matrices[chosen]
            cells = cells._replace(branch=branch)
            stack.append((position + 1, *_applied(stage, matrices, states, cells, len(keys), deal)))


def _applied(
    stage: Stage, matrices: FloatArray, states: _States, cells: Cells, branches: int, deal: _Deal
) -> tuple[_States, Cells]:
    touched = [group for group in states if not set(group).isdisjoint(stage.inputs)]
    qubits = [qubit for group in touched for qubit in group]
    joint = reduce(_product, map(states.pop, touched)) if touched else np.ones((branches, 1))
    others = [qubit for qubit in qubits if qubit not in stage.inputs]
    axes = [0, *(1 + qubits.index(qubit) for qubit in (*stage.inputs, *others))]
    tensor = joint.reshape(branches, *(4,) * len(qubits)).transpose(axes)
    state = (matrices @ tensor.reshape(branches, 4 ** len(stage.inputs), -1)).reshape(branches, -1)
    if stage.clbit is not None:
        # Each outcome's state follows the other's, and starts with its trace.
        state = state.reshape(2 * branches, -1)
        traces = state[:, 0].reshape(branches, 2).clip(min=0)
        used, cells = _dealt(cells, traces[:, 1] / traces.sum(axis=1), stage.clbit, deal)
        state, states = state[used] / state[used, :1], _taken(states, used // 2)
    if group := (*stage.outputs, *others):
        states[group] = state
    return states, cells


def _dealt(cells: Cells, ones: FloatArray, clbit: int, deal: _Deal) -> tuple[IntArray, Cells]:
    """Split each cell by the outcome. Branch b becomes 2b and 2b + 1, of which some are used."""
    weights = deal(cells.weight, ones[cells.branch])
    weights = np.stack([cells.weight - weights, weights], axis=1).ravel()
    kept = np.flatnonzero(weights)
    cells, outcomes = cells.take(kept >> 1), (kept & 1).astype(np.uint8)
    byte, place = cells.bits[:, -1 - clbit // 8], clbit % 8
    byte[:] = byte & ~np.uint8(1 << place) | outcomes << place
    used, branch = np.unique(2 * cells.branch + outcomes, return_inverse=True)
    return used, cells._replace(branch=branch, weight=weights[kept])


def _taken(states: _States, branches: IntArray) -> _States:
    return {group: state[branches] for group, state in states.items()}


def _product(left: FloatArray, right: FloatArray) -> FloatArray:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)
