"""Sampling a noisy circuit from density matrices that branch as its qubits are measured.

Aer either holds the density matrix of all qubits for each row, or repeats the circuit for each
shot. Here a qubit joins the state at its first gate and leaves it at its last, groups of qubits
stay apart until a gate joins them, and all shots share one state until their parameter values or
their outcomes differ. At a measurement, each branch's shots are dealt out by the Born rule.

States are vectors of Pauli expectation values, on which gates and noise act as transfer matrices.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.progress import report_progress
from qdecide.experiments.backends.samplers import Method, Outcomes, Rows, shuffled
from qdecide.experiments.backends.stages import Stage

MAX_JOINT_QUBITS = 12
# The numbers in the states of the branches that are carried along together, and their rows.
_BATCH_NUMBERS, _BATCH_ROWS = 2**19, 8192

# Under each group of qubits, its state in every branch. The first qubit has the highest digit.
_States: TypeAlias = dict[tuple[int, ...], FloatArray]
# Gives the part of each weight that goes to the outcome 1, from that outcome's probability.
_Deal: TypeAlias = Callable[[NDArray[Any], FloatArray], NDArray[Any]]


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
class BranchingSampler(Method):
    """Samples a circuit that `stages_of` has turned into `stages`."""

    stages: Sequence[Stage]

    def seconds(self, rows: Rows) -> float:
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
                keys, branch = _renumbered(branch * len(matrices) + kinds[cells.row])
            if len(keys) > 1 and len(keys) * 4**stage.width > _BATCH_NUMBERS:
                for half in (branch >= len(keys) // 2, branch < len(keys) // 2):
                    part = cells.take(np.flatnonzero(half))
                    used, renumbered = _renumbered(part.branch)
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
    used, branch = _renumbered(2 * cells.branch + outcomes)
    return used, cells._replace(branch=branch, weight=weights[kept])


def _renumbered(keys: IntArray) -> tuple[IntArray, IntArray]:
    """The distinct keys, and the index of each key among them."""
    return np.unique(keys, return_inverse=True)


def _taken(states: _States, branches: IntArray) -> _States:
    return {group: state[branches] for group, state in states.items()}


def _product(left: FloatArray, right: FloatArray) -> FloatArray:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), -1)
