"""Making a circuit cheaper to simulate: fewer qubits at once, and fewer instructions.

Nothing here changes the probability of any outcome. Noise must be written into the circuit first.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Clbit, Qubit, Reset
from qiskit.circuit.library import UnitaryGate
from qiskit.quantum_info import Operator

from qdecide.circuits.transforms.channels import KRAUS, channel
from qdecide.circuits.transforms.structure import (
    STANDARD,
    active_qubits,
    bits_of,
    on_qubits,
    tracked,
    with_instructions,
)
from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.transfer_matrices import kraus_operators, transfer_matrix

_CHANNELS = (KRAUS, "reset", "unitary")
_RESET = np.array([[[1, 0], [0, 0]], [[0, 1], [0, 0]]], dtype=complex)


def light_cone(circuit: QuantumCircuit, qubits: Iterable[int] = ()) -> QuantumCircuit:
    """Keep only the instructions that can affect a measurement, or the state of some qubits.

    Args:
        circuit: Any circuit.
        qubits: The indices of the qubits whose final state matters.

    Returns:
        A circuit on the same bits. It keeps the barriers, and has no delays.
    """
    needed, kept = {circuit.qubits[index] for index in qubits}, []
    for instruction in reversed(circuit.data):
        if instruction.name == "barrier":
            kept.append(instruction)
        elif instruction.name != "delay" and (
            instruction.clbits or not needed.isdisjoint(instruction.qubits)
        ):
            needed.update(instruction.qubits)
            kept.append(instruction)
    return with_instructions(circuit, reversed(kept))


def independent_parts(circuit: QuantumCircuit, width: int) -> list[QuantumCircuit]:
    """Split a circuit into circuits that share no bit.

    Args:
        circuit: Any circuit.
        width: Small parts are joined again, up to this many qubits.

    Returns:
        Each part on its own qubits alone, with all the classical bits, and without barriers.
    """
    instructions = [each for each in circuit.data if each.name != "barrier" and each.qubits]
    groups: dict[Qubit | Clbit, set[Qubit | Clbit]] = {}
    for instruction in instructions:
        joined = [groups.setdefault(bit, {bit}) for bit in bits_of(instruction)]
        largest = max(joined, key=len)
        for group in joined:
            if group is not largest:
                largest |= group
                groups |= dict.fromkeys(group, largest)
    parts: list[set[Qubit]] = []
    for qubit in circuit.qubits:
        if qubit in groups and not any(qubit in part for part in parts):
            qubits = groups[qubit] - set(circuit.clbits)
            if parts and len(parts[-1]) + len(qubits) <= width:
                parts[-1] |= qubits
            else:
                parts.append(qubits)
    return [
        on_qubits(
            circuit,
            (qubit for qubit in circuit.qubits if qubit in part),
            (each for each in instructions if each.qubits[0] in part),
        )
        for part in parts
    ]


def finishing_early(circuit: QuantumCircuit) -> QuantumCircuit:
    """Reorder a circuit so that few qubits are between their first and last instruction at once.

    The next qubit to be finished is always the one that needs the fewest qubits to be started. A
    shallow chain is so swept from one end to the other, whatever its length.

    Args:
        circuit: A circuit without control flow or barriers.

    Returns:
        The same instructions, in an order that gives the same outcomes.
    """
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
    return with_instructions(circuit, (instructions[position] for position in order))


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


def fused(circuit: QuantumCircuit, width: int) -> QuantumCircuit:
    """Merge each run of gates without parameters into one matrix.

    Args:
        circuit: Any circuit.
        width: The most qubits that a run may span.

    Returns:
        A circuit that acts in the same way.
    """
    result = circuit.copy_empty_like()
    run: list[CircuitInstruction] = []
    qubits: dict[Qubit, None] = {}

    def flush() -> None:
        # A qubit that no joint gate touches stays apart, or the matrix would tie it to the rest.
        joint = {qubit for each in run if len(each.qubits) > 1 for qubit in each.qubits}
        merged = [each for each in run if not joint.isdisjoint(each.qubits)]
        is_worthwhile = len(merged) > len(joint)
        for instruction in run:
            if not is_worthwhile or joint.isdisjoint(instruction.qubits):
                result.append(instruction, copy=False)
        if is_worthwhile:
            span = [qubit for qubit in qubits if qubit in joint]
            block = QuantumCircuit.from_instructions(merged, qubits=span)
            result.append(UnitaryGate(Operator(block), check_input=False), span, copy=False)
        run.clear()
        qubits.clear()

    for instruction in tracked(circuit, "Merging gates"):
        is_fixed_gate = instruction.is_standard_gate() and not instruction.is_parameterized()
        if not is_fixed_gate or len(qubits.keys() | set(instruction.qubits)) > width:
            flush()
        if is_fixed_gate:
            run.append(instruction)
            qubits.update(dict.fromkeys(instruction.qubits))
        else:
            result.append(instruction, copy=False)
    flush()
    return result


def fused_channels(circuit: QuantumCircuit) -> QuantumCircuit:
    """Merge the gates and the noise on each qubit, or pair of qubits, into one channel.

    Args:
        circuit: Any circuit. Nothing is merged across a barrier, or inside control flow.

    Returns:
        A circuit that acts in the same way. Gates with parameters stay as they are.
    """
    runs: list[list[CircuitInstruction]] = []
    # The run that a qubit's next instruction may join, and the qubits of that run.
    open_runs: dict[Qubit, tuple[list[CircuitInstruction], set[Qubit]]] = {}
    for instruction in tracked(circuit, "Merging gates"):
        qubits = set(instruction.qubits)
        is_channel = instruction.is_standard_gate() or instruction.name in _CHANNELS
        if not is_channel or instruction.is_parameterized() or len(qubits) > 2:
            runs.append([instruction])
            for qubit in qubits:
                open_runs.pop(qubit, None)
            continue
        earlier = [open_runs.get(qubit, ([], set())) for qubit in instruction.qubits]
        if earlier[0][0] and all(run is earlier[0][0] for run, _ in earlier):
            earlier[0][0].append(instruction)
            continue
        runs.append([])
        for run, own in earlier:
            if len(own) == 1:
                runs[-1] += run
                run.clear()
        runs[-1].append(instruction)
        open_runs |= dict.fromkeys(qubits, (runs[-1], qubits))
    return with_instructions(circuit, (_as_channel(run) for run in runs if run))


def instruction_transfer_matrix(instruction: CircuitInstruction) -> FloatArray:
    """Give the Pauli transfer matrix of one instruction.

    Args:
        instruction: A gate without unbound parameters, a Kraus channel or a reset.

    Returns:
        The matrix, which must not be changed.
    """
    if instruction.is_standard_gate():
        return _gate_transfer_matrix(instruction.name, *instruction.params)
    kraus = _RESET if instruction.name == "reset" else np.array(instruction.operation.params)
    return transfer_matrix(kraus)


@lru_cache(maxsize=1000)
def _gate_transfer_matrix(name: str, *angles: float) -> FloatArray:
    return transfer_matrix(STANDARD[name].base_class(*angles).to_matrix()[None])


def _as_channel(run: list[CircuitInstruction]) -> CircuitInstruction:
    if len(run) == 1:
        return run[0]
    qubits = max((instruction.qubits for instruction in run), key=len)
    total = np.eye(4 ** len(qubits))
    for instruction in run:
        matrix = instruction_transfer_matrix(instruction)
        if instruction.qubits == qubits:
            total = matrix @ total
        elif len(instruction.qubits) == 2:
            total = matrix.reshape(4, 4, 4, 4).transpose(1, 0, 3, 2).reshape(16, 16) @ total
        else:
            # The second qubit has the higher digit.
            shape = (4, 64) if instruction.qubits[0] == qubits[1] else (4, 4, 16)
            total = (matrix @ total.reshape(shape)).reshape(16, 16)
    kraus = kraus_operators(total)
    operation = channel(kraus) if len(kraus) > 1 else UnitaryGate(kraus[0], check_input=False)
    return CircuitInstruction(operation, qubits)


def on_a_line(circuit: QuantumCircuit) -> QuantumCircuit:
    """Add swaps, so that each gate acts on neighbours in a chain.

    Qubits start in the order of their first use, and those of a gate move to the one that has
    waited longest. A cascade's counters so travel past its systems, which keeps the bonds of a
    matrix product state small. Aer's own reordering can be a hundred times slower.

    Args:
        circuit: Any circuit.

    Returns:
        A circuit with the same outcomes.
    """
    instructions = [each for each in circuit.data if each.name != "barrier"]
    joint = (qubit for each in instructions if len(each.qubits) > 1 for qubit in each.qubits)
    chain = list(dict.fromkeys([*joint, *circuit.qubits]))
    last_used = dict.fromkeys(chain, -1)
    result = circuit.copy_empty_like()
    for time, instruction in enumerate(instructions):
        places = sorted(map(chain.index, instruction.qubits))
        anchor = min(range(len(places)), key=lambda i: (last_used[chain[places[i]]], -i))
        for i in sorted(range(len(places)), key=lambda i: abs(i - anchor)):
            goal, direction = places[anchor] + i - anchor, 1 if i < anchor else -1
            for here in range(places[i], goal, direction):
                chain[here], chain[here + direction] = chain[here + direction], chain[here]
                result.swap(here, here + direction)
        if len(places) > 1:
            last_used |= dict.fromkeys(instruction.qubits, time)
        moved = [result.qubits[chain.index(qubit)] for qubit in instruction.qubits]
        result.append(instruction.replace(qubits=moved), copy=False)
    return result
