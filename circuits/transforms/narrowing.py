"""Reordering a circuit so that a simulator need hold only a few of its qubits at a time."""

from collections import defaultdict, deque
from collections.abc import Iterator
from heapq import heappop, heappush

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Clbit, Qubit, Reset

from qdecide.circuits.transforms.rewriting import on_qubits, with_instructions
from qdecide.circuits.transforms.structure import active_qubits, bits_of


def finishing_early(circuit: QuantumCircuit) -> QuantumCircuit:
    """Reorder a circuit so that few qubits are between their first and last instruction at once.

    The next qubit to be finished is always the one that needs the fewest qubits to be started. A
    shallow chain is so swept from one end to the other, whatever its length. Before a gate joins
    two groups of qubits, all that can be done inside each group is done.

    Args:
        circuit: A circuit without control flow or barriers.

    Returns:
        The same instructions, in an order that gives the same outcomes.
    """
    return with_instructions(circuit, _joining_late(_by_light_cones(circuit)))


def reusing_qubits(circuit: QuantumCircuit) -> QuantumCircuit:
    """Reset each qubit after its last instruction, and let it stand for one that starts later.

    Args:
        circuit: A circuit without control flow or barriers, best from `finishing_early`.

    Returns:
        A circuit with the same outcomes, on as few qubits as this order of instructions allows.
    """
    last = {qubit: index for index, each in enumerate(circuit.data) for qubit in each.qubits}
    places: dict[Qubit, Qubit] = defaultdict(Qubit)
    free: list[Qubit] = []
    instructions = []
    for position, instruction in enumerate(circuit.data):
        for qubit in instruction.qubits:
            if qubit not in places and free:
                places[qubit] = free.pop()
                instructions.append(CircuitInstruction(Reset(), [places[qubit]]))
        instructions.append(instruction.replace(qubits=[places[q] for q in instruction.qubits]))
        free += [places[qubit] for qubit in instruction.qubits if last[qubit] == position]
    return on_qubits(circuit, dict.fromkeys(places.values()), instructions)


def _by_light_cones(circuit: QuantumCircuit) -> list[CircuitInstruction]:
    instructions = list(circuit.data)
    last: dict[Qubit | Clbit, int] = {}
    parents: list[list[int]] = []
    # The qubits on which each instruction depends, as the bits of an integer.
    cones: list[int] = []
    masks = {qubit: 1 << index for index, qubit in enumerate(circuit.qubits)}
    for position, instruction in enumerate(instructions):
        bits = bits_of(instruction)
        parents.append([last[bit] for bit in bits if bit in last])
        cone = sum(masks[qubit] for qubit in instruction.qubits)
        for parent in parents[-1]:
            cone |= cones[parent]
        cones.append(cone)
        last |= dict.fromkeys(bits, position)

    unfinished = [circuit.qubits[index] for index in active_qubits(circuit)]
    order: dict[int, None] = {}
    started = 0
    while unfinished:
        candidates = [qubit for qubit in unfinished if masks[qubit] & started] or unfinished
        qubit = min(candidates, key=lambda each: (cones[last[each]] & ~started).bit_count())
        unfinished.remove(qubit)
        started |= cones[last[qubit]]
        due, stack = set(), [last[qubit]]
        while stack:
            if (position := stack.pop()) not in order and position not in due:
                due.add(position)
                stack += parents[position]
        order |= dict.fromkeys(sorted(due))
    return [instructions[position] for position in order]


def _joining_late(instructions: list[CircuitInstruction]) -> Iterator[CircuitInstruction]:
    bits = [bits_of(instruction) for instruction in instructions]
    queues: dict[Qubit | Clbit, deque[int]] = defaultdict(deque)
    for position, own in enumerate(bits):
        for bit in own:
            queues[bit].append(position)
    groups: dict[Qubit, frozenset[Qubit]] = {}

    def is_due(position: int) -> bool:
        return all(queues[bit] and queues[bit][0] == position for bit in bits[position])

    def take(position: int) -> CircuitInstruction:
        for bit in bits[position]:
            queues[bit].popleft()
        return instructions[position]

    for position, instruction in enumerate(instructions):
        if not is_due(position):
            continue
        joined = {groups.get(qubit, frozenset([qubit])): None for qubit in instruction.qubits}
        if len(joined) > 1:
            for group in joined:
                waiting = sorted(queues[qubit][0] for qubit in group if queues[qubit])
                while waiting:
                    inner = instructions[first := heappop(waiting)]
                    if is_due(first) and group.issuperset(inner.qubits):
                        yield take(first)
                        for qubit in filter(queues.get, inner.qubits):
                            heappush(waiting, queues[qubit][0])
            union = frozenset[Qubit]().union(*joined)
            groups |= dict.fromkeys(union, union)
        yield take(position)
