"""Building a circuit from the instructions of another."""

from collections.abc import Callable, Iterable

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Operation, Qubit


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
    for instruction in circuit.data:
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


def _filled(empty: QuantumCircuit, instructions: Iterable[CircuitInstruction]) -> QuantumCircuit:
    for instruction in instructions:
        empty.append(instruction, copy=False)
    return empty
