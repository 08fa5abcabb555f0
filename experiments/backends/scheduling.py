"""When each instruction of a compiled circuit runs, and how long its qubits wait in between.

Every instruction runs as late as it can. Qiskit's scheduler does the same, but takes no control
flow. Here control flow is given the time of its longest branch, and the waiting that falls into
that time is moved into the branches, so that a qubit waits only as long as the branch taken lasts.
"""

from collections import defaultdict, deque
from typing import NamedTuple

from qiskit import QuantumCircuit
from qiskit.circuit import (
    CircuitInstruction,
    Clbit,
    Delay,
    ParameterExpression,
    Qubit,
)
from qiskit.transpiler import Target
from qiskit.utils import apply_prefix

from qdecide.circuits.transforms.rewriting import on_qubits, with_instructions
from qdecide.circuits.transforms.structure import WAITING, bits_of, nested_instructions

# Shorter waits, in seconds, are rounding errors.
_INSTANT = 1e-13


class _Slot(NamedTuple):
    start: float
    end: float
    instruction: CircuitInstruction
    # The scheduled blocks of control flow, each with its duration.
    branches: list[tuple[QuantumCircuit, float]]


def scheduled(compiled: QuantumCircuit, target: Target) -> QuantumCircuit:
    """Write all the waiting in a circuit as delays.

    Args:
        compiled: A circuit that was compiled for `target`.
        target: The device's instructions and their durations.

    Returns:
        The circuit with a delay, in seconds, wherever a qubit waits between its first and its last
        operation.
    """
    return _padded(compiled, _slots(compiled, target, _indices(compiled)), is_branch=False)


def duration(compiled: QuantumCircuit, target: Target) -> float:
    """Find how long one shot of a circuit takes.

    Args:
        compiled: A circuit that was compiled for `target`.
        target: The device's instructions and their durations.

    Returns:
        The time in seconds, through the longest branches and one turn of each loop. A delay whose
        length is an unbound parameter counts as none.
    """
    return _length(_slots(compiled, target, _indices(compiled)))


def timing_parameters(circuit: QuantumCircuit) -> list[str]:
    """Name the parameters on which the length of a delay depends.

    Args:
        circuit: Any circuit.

    Returns:
        Their names, sorted.
    """
    lengths = (each.params[0] for each in nested_instructions(circuit) if each.name == "delay")
    unbound = (each for each in lengths if isinstance(each, ParameterExpression))
    return sorted({parameter.name for each in unbound for parameter in each.parameters})


def _indices(circuit: QuantumCircuit) -> dict[Qubit, int]:
    return {qubit: index for index, qubit in enumerate(circuit.qubits)}


def _slots(circuit: QuantumCircuit, target: Target, physical: dict[Qubit, int]) -> list[_Slot]:
    """The instructions in the order in which they start. The circuit ends at time 0."""
    free: dict[Qubit | Clbit, float] = defaultdict(float)
    slots = []
    for instruction in reversed(circuit.data):
        qubits, branches = tuple(physical[qubit] for qubit in instruction.qubits), []
        if instruction.is_control_flow():
            for block in instruction.operation.blocks:
                inner = _slots(block, target, dict(zip(block.qubits, qubits, strict=True)))
                branches.append((_padded(block, inner, is_branch=True), _length(inner)))
            seconds = max(length for _, length in branches)
        else:
            seconds = _seconds(instruction, qubits, target)
        bits = bits_of(instruction)
        end = min((free[bit] for bit in bits), default=0.0)
        free |= dict.fromkeys(bits, end - seconds)
        slots.append(_Slot(end - seconds, end, instruction, branches))
    # The sort is stable, so instructions that take no time keep their order.
    slots.reverse()
    return sorted(slots, key=lambda slot: slot.start)


def _length(slots: list[_Slot]) -> float:
    return -slots[0].start if slots else 0.0


def _seconds(instruction: CircuitInstruction, qubits: tuple[int, ...], target: Target) -> float:
    if instruction.name == "delay":
        length, unit = instruction.params[0], instruction.operation.unit
        if isinstance(length, ParameterExpression):
            return 0.0
        return float(length * (target.dt or 0) if unit == "dt" else apply_prefix(length, unit))
    properties = target[instruction.name].get(qubits) if instruction.name in target else None
    return getattr(properties, "duration", None) or 0.0


def _padded(circuit: QuantumCircuit, slots: list[_Slot], *, is_branch: bool) -> QuantumCircuit:
    """In a branch, the qubits are in use from its start to its end."""
    since = dict.fromkeys(circuit.qubits if is_branch else (), -_length(slots))
    upcoming: dict[Qubit, deque[float]] = defaultdict(deque)
    for slot in slots:
        for qubit in slot.instruction.qubits if slot.instruction.name not in WAITING else ():
            upcoming[qubit].append(slot.start)
    for qubit in since:
        upcoming[qubit].append(0.0)
    instructions: list[CircuitInstruction] = []

    def wait(qubit: Qubit, until: float) -> None:
        if qubit in since and upcoming[qubit] and until > since[qubit]:
            instructions.extend(_delay(qubit, until - since[qubit]))
            since[qubit] = until

    for slot in slots:
        instruction = slot.instruction
        if instruction.name == "delay":
            continue
        for qubit in instruction.qubits:
            wait(qubit, slot.start)
        if slot.branches:
            overlaps = {}
            for qubit in (each for each in since if each not in instruction.qubits):
                wait(qubit, slot.start)
                until = min(slot.end, upcoming[qubit][0]) if upcoming[qubit] else since[qubit]
                if until - since[qubit] > _INSTANT:
                    overlaps[qubit], since[qubit] = until - since[qubit], until
            instruction = _with_bystanders(slot, overlaps)
        instructions.append(instruction)
        for qubit in slot.instruction.qubits if instruction.name != "barrier" else ():
            since[qubit] = slot.end
            upcoming[qubit].popleft()
    for qubit in circuit.qubits:
        wait(qubit, 0.0)
    return with_instructions(circuit, instructions)


def _with_bystanders(slot: _Slot, overlaps: dict[Qubit, float]) -> CircuitInstruction:
    """Control flow that also holds the qubits that wait for it, each for so many seconds."""
    blocks = []
    for block, length in slot.branches:
        saved, qubits = slot.end - slot.start - length, [Qubit() for _ in overlaps]
        waits = [
            delay
            for qubit, seconds in zip(qubits, overlaps.values(), strict=True)
            for delay in _delay(qubit, seconds - saved)
        ]
        blocks.append(on_qubits(block, [*block.qubits, *qubits], [*waits, *block.data]))
    instruction = slot.instruction
    operation = instruction.operation.replace_blocks(blocks)
    return instruction.replace(operation=operation, qubits=[*instruction.qubits, *overlaps])


def _delay(qubit: Qubit, seconds: float) -> list[CircuitInstruction]:
    return [CircuitInstruction(Delay(seconds, "s"), [qubit])] if seconds > _INSTANT else []
