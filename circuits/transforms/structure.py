"""What a circuit does with its qubits and its classical bits."""

from collections.abc import Iterator

from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import CircuitInstruction, Clbit, Qubit
from qiskit.circuit.classical import expr

from qdecide.estimators.progress import report_progress

# Instructions that take or mark time, and change no state unless a device relaxes meanwhile.
WAITING = ("barrier", "delay")
# Marks where the states are ready. No gate of a preparation can merge into the measurement.
READY = "ready"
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
