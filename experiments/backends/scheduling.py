"""When each instruction of a compiled circuit runs, and how long its qubits wait in between.

Every instruction runs as late as it can. Qiskit's scheduler does the same, but takes no control
flow. Here control flow is given the time of its longest branch, and the waiting that falls into
that time is moved into the branches, so that a qubit waits only as long as the branch taken lasts.
"""

import math
from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Clbit, Delay, ParameterExpression, Qubit
from qiskit.transpiler import Target
from qiskit.utils import apply_prefix

from qdecide.circuits.transforms.structure import (
    WAITING,
    bits_of,
    nested_instructions,
    on_qubits,
    substituted,
    with_instructions,
)

# Shorter waits, in seconds, are rounding errors.
_INSTANT = 1e-13


class _Slot(NamedTuple):
    instruction: CircuitInstruction
    bits: list[Qubit | Clbit]
    # The scheduled blocks of control flow, each with its duration.
    branches: list[tuple[QuantumCircuit, float]]
    seconds: float
    start: float = 0.0


def scheduled(
    circuit: QuantumCircuit,
    target: Target,
    places: Sequence[int],
    *,
    has_begun: bool,
    goes_on: bool,
) -> QuantumCircuit:
    """Write all the waiting in a circuit, or in a part of one, as delays.

    Args:
        circuit: A circuit of the device's instructions.
        target: Those instructions and their durations.
        places: The physical qubit of each of the circuit's.
        has_begun: Whether the qubits are in use from its start, or only from their first operation.
        goes_on: Whether they are in use until its end, or only until their last operation.

    Returns:
        The circuit with a delay, in seconds, wherever a qubit waits while it is in use.
    """
    return _padded(circuit, _slots(circuit, target, places), has_begun=has_begun, goes_on=goes_on)


def duration(compiled: QuantumCircuit, target: Target) -> float:
    """Find how long one shot of a circuit takes.

    Args:
        compiled: A circuit that was compiled for `target`.
        target: The device's instructions and their durations.

    Returns:
        The time in seconds, through the longest branches and one turn of each loop. A delay whose
        length is an unbound parameter counts as none.
    """
    return _length(_slots(compiled, target, range(compiled.num_qubits)))


def aligned_delays(circuit: QuantumCircuit, target: Target) -> QuantumCircuit:
    """Round each delay to a device's grid, of a few nanoseconds. Qiskit would refuse it instead.

    Args:
        circuit: Any circuit. A delay of unbound length stays as it is.
        target: The device, whose clock defines the unit `dt`.

    Returns:
        The circuit, with those delays in that unit.
    """
    grid = math.lcm(target.pulse_alignment, target.acquire_alignment)

    def aligned(each: CircuitInstruction) -> Delay | None:
        if each.name != "delay" or each.operation.is_parameterized():
            return None
        return Delay(grid * round(_delay_seconds(each, target) / target.dt / grid))

    return substituted(circuit, aligned) if target.dt else circuit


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


def _slots(circuit: QuantumCircuit, target: Target, places: Sequence[int]) -> list[_Slot]:
    """The instructions in the order in which they start. The circuit ends at time 0."""
    slots, physical = [], dict(zip(circuit.qubits, places, strict=True))
    for instruction in circuit.data:
        qubits, branches = tuple(physical[qubit] for qubit in instruction.qubits), []
        for block in _blocks(instruction):
            inner = _slots(block, target, qubits)
            branches.append((_padded(block, inner, has_begun=True, goes_on=True), _length(inner)))
        seconds = max((each for _, each in branches), default=_seconds(instruction, qubits, target))
        slots.append(_Slot(instruction, bits_of(instruction), branches, seconds))
    starts = _latest_starts(slots, [slot.seconds for slot in slots])
    timed = (slot._replace(start=start) for slot, start in zip(slots, starts, strict=True))
    # The sort is stable, so instructions that take no time keep their order.
    return sorted(timed, key=lambda slot: slot.start)


def _blocks(instruction: CircuitInstruction) -> list[QuantumCircuit]:
    """The blocks of control flow, with an `else` for a lone `if`: qubits can wait there too."""
    blocks = list(instruction.operation.blocks) if instruction.is_control_flow() else []
    if instruction.name == "if_else" and len(blocks) == 1:
        blocks.append(blocks[0].copy_empty_like())
    return blocks


def _latest_starts(slots: list[_Slot], seconds: list[float]) -> list[float]:
    free: dict[Qubit | Clbit, float] = defaultdict(float)
    starts = []
    for slot, length in zip(slots[::-1], seconds[::-1], strict=True):
        starts.append(min((free[bit] for bit in slot.bits), default=0.0) - length)
        free |= dict.fromkeys(slot.bits, starts[-1])
    return starts[::-1]


def _length(slots: list[_Slot]) -> float:
    return -slots[0].start if slots else 0.0


def _seconds(instruction: CircuitInstruction, qubits: tuple[int, ...], target: Target) -> float:
    if instruction.name == "delay":
        return _delay_seconds(instruction, target)
    properties = target[instruction.name].get(qubits) if instruction.name in target else None
    return getattr(properties, "duration", None) or 0.0


def _padded(
    circuit: QuantumCircuit, slots: list[_Slot], *, has_begun: bool, goes_on: bool
) -> QuantumCircuit:
    # For each qubit: the time up to which it is accounted for, and its last and coming slots.
    since = dict.fromkeys(circuit.qubits if has_begun else (), -_length(slots))
    last: dict[Qubit, int] = {}
    coming: dict[Qubit, deque[int]] = defaultdict(deque)
    for index, slot in enumerate(slots):
        for qubit in slot.instruction.qubits if slot.instruction.name not in WAITING else ():
            coming[qubit].append(index)
    instructions: list[CircuitInstruction] = []

    def wait(qubit: Qubit, until: float) -> None:
        if qubit in since and (goes_on or coming[qubit]) and until > since[qubit]:
            instructions.extend(_delay(qubit, until - since[qubit]))
            since[qubit] = until

    for index, slot in enumerate(slots):
        instruction, end = slot.instruction, slot.start + slot.seconds
        if instruction.name == "delay":
            continue
        for qubit in instruction.qubits:
            wait(qubit, slot.start)
        if slot.branches:
            overlaps = {qubit: slot.seconds for qubit in instruction.qubits if qubit in since}
            for qubit in [each for each in since if each not in overlaps]:
                wait(qubit, slot.start)
                until = min([end, *(slots[each].start for each in islice(coming[qubit], 1))])
                if (goes_on or coming[qubit]) and until - since[qubit] > _INSTANT:
                    overlaps[qubit], since[qubit] = until - since[qubit], until
            instruction = _with_waits(slots, index, overlaps, last)
        instructions.append(instruction)
        for qubit in slot.instruction.qubits if instruction.name != "barrier" else ():
            since[qubit], last[qubit] = end, coming[qubit].popleft()
    for qubit in circuit.qubits:
        wait(qubit, 0.0)
    return with_instructions(circuit, instructions)


def _with_waits(
    slots: list[_Slot], index: int, overlaps: dict[Qubit, float], last: dict[Qubit, int]
) -> CircuitInstruction:
    """Control flow that holds the time which each qubit spends on it, in each of its branches.

    `overlaps` is that time in the longest branch. A shorter one saves a qubit as much as its `last`
    instruction could then start later. Other control flow is taken to be skipped meanwhile.
    """
    slot, blocks = slots[index], []
    own = slot.instruction.qubits
    bystanders = [qubit for qubit in overlaps if qubit not in own]

    def starts(length: float) -> list[float]:
        seconds = [0.0 if each.branches else each.seconds for each in slots]
        return _latest_starts(slots, [*seconds[:index], length, *seconds[index + 1 :]])

    longest = starts(slot.seconds)
    for block, length in slot.branches:
        shorter, qubits, waits = starts(length), [*block.qubits, *(Qubit() for _ in bystanders)], []
        for outer, inner in zip([*own, *bystanders], qubits, strict=True):
            if outer in overlaps:
                before = last.get(outer, 0)
                seconds = overlaps[outer] - (shorter[before] - longest[before])
                waits += _delay(inner, seconds - length * (outer in own))
        blocks.append(on_qubits(block, qubits, [*waits, *block.data]))
    operation = slot.instruction.operation.replace_blocks(blocks)
    return slot.instruction.replace(operation=operation, qubits=[*own, *bystanders])


def _delay(qubit: Qubit, seconds: float) -> list[CircuitInstruction]:
    return [CircuitInstruction(Delay(seconds, "s"), [qubit])] if seconds > _INSTANT else []


def _delay_seconds(delay: CircuitInstruction, target: Target) -> float:
    """The length of a delay in any unit of time, which is 0 if it is an unbound parameter."""
    length, unit = delay.params[0], delay.operation.unit
    if isinstance(length, ParameterExpression):
        return 0.0
    return float(length * (target.dt or 0) if unit == "dt" else apply_prefix(length, unit))
