"""What a circuit does with its bits, and how to build one from the instructions of another."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import Bit, CircuitError, CircuitInstruction, Clbit, Operation, Qubit
from qiskit.circuit.classical import expr
from qiskit.circuit.library import get_standard_gate_name_mapping

from qdecide.estimators.errors import InputError
from qdecide.estimators.progress import report_progress

# Instructions that take or mark time, and change no state unless a device relaxes meanwhile.
WAITING = ("barrier", "delay")
# Marks where the states are ready. No gate of a preparation can merge into the measurement.
READY = "ready"
STANDARD: dict[str, Any] = get_standard_gate_name_mapping()
_LONG = 20_000


def active_qubits(circuit: QuantumCircuit) -> list[int]:
    """List the qubits on which a circuit does more than wait.

    Args:
        circuit: Any circuit.

    Returns:
        Their indices, in ascending order.
    """
    used = {
        qubit
        for instruction in circuit.data
        if instruction.name not in WAITING
        for qubit in instruction.qubits
    }
    return [index for index, qubit in enumerate(circuit.qubits) if qubit in used]


def measures_last(circuit: QuantumCircuit) -> bool:
    """Tell whether all of a circuit's measurements are final.

    Args:
        circuit: Any circuit.

    Returns:
        Whether it has no control flow, and does nothing to a qubit that it has measured.
    """
    if circuit.has_control_flow_op():
        return False
    measured: set[Qubit] = set()
    for instruction in circuit.data:
        if instruction.name not in WAITING and not measured.isdisjoint(instruction.qubits):
            return False
        if instruction.name == "measure":
            measured.update(instruction.qubits)
    return True


def two_qubit_gates(circuit: QuantumCircuit) -> int:
    """Count a circuit's gates on two or more qubits.

    Args:
        circuit: Any circuit.

    Returns:
        Their number.
    """
    return int(circuit.num_nonlocal_gates())


def ready_position(circuit: QuantumCircuit) -> int:
    """Find the barrier that `prepared` set.

    Args:
        circuit: A circuit from `prepared`, which may have been transpiled.

    Returns:
        The barrier's index among the instructions.
    """
    return max(index for index, each in enumerate(circuit.data) if each.label == READY)


def bits_of(instruction: CircuitInstruction) -> list[Qubit | Clbit]:
    """List all bits that an instruction uses.

    Args:
        instruction: Any instruction.

    Returns:
        Its qubits and classical bits, and those of its condition, which Qiskit may leave out.
    """
    bits = [*instruction.qubits, *instruction.clbits]
    if instruction.is_control_flow():
        operation = instruction.operation
        test = getattr(operation, "condition", None) or getattr(operation, "target", None)
        if isinstance(test, expr.Expr):
            tested = [variable.var for variable in expr.iter_vars(test)]
        else:
            tested = [test[0] if isinstance(test, tuple) else test]
        for each in tested:
            if isinstance(each, ClassicalRegister | Clbit):
                bits += each if isinstance(each, ClassicalRegister) else [each]
    return bits


def tracked(circuit: QuantumCircuit, work: str) -> Iterator[CircuitInstruction]:
    """Go through a circuit, and report the progress if it is long.

    Args:
        circuit: Any circuit.
        work: The name of what is done to it.

    Yields:
        Its instructions.
    """
    total = len(circuit)
    for done, instruction in enumerate(circuit.data, 1):
        yield instruction
        if total > _LONG and (done % _LONG == 0 or done == total):
            report_progress(work, done, total)


def nested_instructions(circuit: QuantumCircuit) -> Iterator[CircuitInstruction]:
    """Walk through a circuit and the blocks of its control flow.

    Args:
        circuit: Any circuit.

    Yields:
        Each instruction, followed by those inside it.
    """
    for instruction in circuit.data:
        yield instruction
        if instruction.is_control_flow():
            for block in instruction.operation.blocks:
                yield from nested_instructions(block)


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


def with_values(circuit: QuantumCircuit, values: Mapping[str, float]) -> QuantumCircuit:
    """Assign those of some values that a circuit has parameters for.

    Args:
        circuit: Any circuit.
        values: A number under each name.

    Returns:
        The new circuit.

    Raises:
        InputError: If a value divides by zero, or gives a delay a length that it cannot have.
    """
    own = {each: float(values[each.name]) for each in circuit.parameters if each.name in values}
    try:
        whole = {each: int(value) for each, value in own.items() if value.is_integer()}
        bound = circuit.assign_parameters(own | whole) if own else circuit
        # Qiskit checks a delay's length only once the delay is looked at.
        _ = [each.operation for each in nested_instructions(bound) if each.name == "delay"]
    except (CircuitError, ArithmeticError, RuntimeError, TypeError) as error:
        raise InputError(f"a parameter's value is wrong: {error.args[0]}") from None
    return bound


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
            _filled(result, [instruction.replace(operation=new)])
    return result


def halves(circuit: QuantumCircuit) -> tuple[QuantumCircuit, QuantumCircuit]:
    """Cut a circuit at the barrier where its states are ready.

    Args:
        circuit: A circuit from `prepared`, which may have been transpiled.

    Returns:
        The preparation and the measurement, both on all its bits, and without that barrier.
    """
    cut = ready_position(circuit)
    head, tail = circuit.data[:cut], circuit.data[cut + 1 :]
    return with_instructions(circuit, head), with_instructions(circuit, tail)


def alone(operation: Operation) -> QuantumCircuit:
    """Put an operation in a circuit of its own.

    Args:
        operation: Any operation.

    Returns:
        A circuit of that one instruction.
    """
    circuit = QuantumCircuit(operation.num_qubits, operation.num_clbits)
    circuit.append(operation, circuit.qubits, circuit.clbits, copy=False)
    return circuit


def indices_of(circuit: QuantumCircuit, bits: Iterable[Bit]) -> tuple[int, ...]:
    """Number some of a circuit's bits.

    Args:
        circuit: Any circuit.
        bits: Some of its qubits, or of its classical bits.

    Returns:
        The index of each.
    """
    return tuple(circuit.find_bit(bit).index for bit in bits)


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


def _filled(circuit: QuantumCircuit, instructions: Iterable[CircuitInstruction]) -> QuantumCircuit:
    for instruction in instructions:
        # Qiskit documents this as the fast way for instructions that are known to be valid.
        circuit._append(instruction)
    return circuit
