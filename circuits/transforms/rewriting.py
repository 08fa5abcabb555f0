"""Building a circuit from the instructions of another."""

from collections.abc import Callable, Iterable, Iterator

from qiskit import QuantumCircuit
from qiskit.circuit import Bit, CircuitInstruction, Clbit, Operation, Qubit

from qdecide.circuits.transforms.structure import bits_of, tracked


def with_instructions(
    circuit: QuantumCircuit, instructions: Iterable[CircuitInstruction]
) -> QuantumCircuit:
    """Make a circuit on the same bits, with other instructions.

    Args:
        circuit: The circuit whose bits, registers, name and layout are kept.
        instructions: The new instructions, which are not copied.

    Returns:
        The new circuit.
    """
    return _filled(circuit.copy_empty_like(), instructions)


def on_qubits(
    circuit: QuantumCircuit, qubits: Iterable[Qubit], instructions: Iterable[CircuitInstruction]
) -> QuantumCircuit:
    """Make a circuit on the same classical bits, with other qubits and instructions.

    Args:
        circuit: The circuit whose classical bits, their registers and name are kept.
        qubits: The new circuit's qubits, in order.
        instructions: The new instructions, which are not copied.

    Returns:
        The new circuit.
    """
    empty = QuantumCircuit(list(qubits), circuit.clbits, *circuit.cregs, name=circuit.name)
    return _filled(empty, instructions)


def extend(
    circuit: QuantumCircuit,
    part: QuantumCircuit,
    qubits: Iterable[Qubit | int],
    clbits: Iterable[Clbit | int] = (),
) -> None:
    """Append one circuit to another. Qiskit's `compose` mistakes the bits of nested conditions.

    Args:
        circuit: The circuit that is changed.
        part: The circuit to append, whose operations are not copied.
        qubits: Where its qubits go.
        clbits: Where its classical bits go.
    """
    if not part.has_control_flow_op():
        circuit.compose(part, list(qubits), list(clbits), inplace=True, copy=False)
        return
    places = [circuit.qubits[each] if isinstance(each, int) else each for each in qubits]
    places += [circuit.clbits[each] if isinstance(each, int) else each for each in clbits]
    moved = dict(zip([*part.qubits, *part.clbits], places, strict=True))
    _filled(circuit, list(_moved(part, moved, circuit)))


def substituted(
    circuit: QuantumCircuit,
    substitute: Callable[[CircuitInstruction], Operation | QuantumCircuit | None],
) -> QuantumCircuit:
    """Replace some of a circuit's operations, also inside its control flow.

    Args:
        circuit: Any circuit.
        substitute: Gives the operation or the circuit that replaces an instruction on the same
            bits, or None to keep it.

    Returns:
        The new circuit.
    """
    result = circuit.copy_empty_like()
    for instruction in tracked(circuit, "Rewriting the circuit"):
        if instruction.is_control_flow():
            operation = instruction.operation
            new = operation.replace_blocks(substituted(b, substitute) for b in operation.blocks)
        else:
            new = substitute(instruction)
        if isinstance(new, QuantumCircuit):
            result.compose(new, instruction.qubits, instruction.clbits, inplace=True, copy=False)
        else:
            result.append(instruction.replace(operation=new), copy=False)
    return result


def _moved(
    source: QuantumCircuit, places: dict[Bit, Bit], whole: QuantumCircuit
) -> Iterator[CircuitInstruction]:
    """Instructions on the bits of `whole`, inside their blocks too, as Aer needs them."""
    for instruction in source.data:
        bits = list(dict.fromkeys(places[bit] for bit in bits_of(instruction)))
        qubits, clbits = bits[: len(instruction.qubits)], bits[len(instruction.qubits) :]
        operation = instruction.operation
        if instruction.is_control_flow():
            blocks = []
            for block in operation.blocks:
                inner = dict(zip([*block.qubits, *block.clbits], bits, strict=False))
                data = list(_moved(block, inner, whole))
                registers = [each for each in whole.cregs if set(each) <= set(clbits)]
                blocks.append(_filled(QuantumCircuit(qubits, clbits, *registers), data))
            # Without its blocks, the operation's own condition is moved rightly by `compose`.
            shell = QuantumCircuit(source.clbits, *source.cregs)
            shell.append(operation.replace_blocks([QuantumCircuit() for _ in blocks]))
            whole.compose(shell, [], [places[bit] for bit in source.clbits], inplace=True)
            operation = whole.data.pop().operation.replace_blocks(blocks)
        yield CircuitInstruction(operation, qubits, clbits)


def _filled(empty: QuantumCircuit, instructions: Iterable[CircuitInstruction]) -> QuantumCircuit:
    for instruction in instructions:
        empty.append(instruction, copy=False)
    return empty
