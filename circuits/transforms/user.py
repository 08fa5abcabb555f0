"""A user's circuit, read as the preparation of a state."""

from collections.abc import Sequence
from dataclasses import dataclass

from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import Clbit, Qubit

from qdecide.circuits.transforms.inlining import inlined
from qdecide.circuits.transforms.structure import active_qubits
from qdecide.estimators.checks import qubit_indices, require_type
from qdecide.estimators.errors import InputError
from qdecide.estimators.text import printable, quoted


@dataclass(frozen=True)
class UserState:
    """A circuit with the state of interest on its first `qubits` qubits, and no idle others.

    `origin[i]` is the index that qubit i had in the user's circuit: a physical qubit, if
    `laid_out`. `dropped` counts the final measurements that were removed.
    """

    circuit: QuantumCircuit
    qubits: int
    origin: tuple[int, ...]
    laid_out: bool
    dropped: int


def user_state(circuit: QuantumCircuit, qubits: Sequence[int] | None = None) -> UserState:
    """The state that `circuit` leaves on `qubits` (all by default), in that order.

    For a transpiled circuit, `qubits` number those of the circuit that it was transpiled from.
    """
    require_type("the circuit", circuit, QuantumCircuit)
    if circuit.parameters:
        names = ", ".join(parameter.name for parameter in circuit.parameters[:5])
        raise InputError(f"the circuit has unbound parameters ({names}): assign them first")
    if not circuit.num_qubits:
        raise InputError(f"the circuit {quoted(circuit.name)} has no qubits")
    # OpenQASM 3's physical qubits come with a layout, but with no circuit that it maps from.
    layout, is_physical = circuit.layout, circuit.layout is not None and not circuit.qregs
    places = (
        layout.final_index_layout() if layout and not is_physical else range(circuit.num_qubits)
    )
    if qubits is None:
        qubits = active_qubits(circuit) if is_physical else range(len(places))
    chosen = [places[qubit] for qubit in qubit_indices(qubits, len(places))]

    kept, dropped = [], 0
    needed: set[Qubit | Clbit] = set()
    for instruction in reversed(inlined(circuit).data):
        bits = {*instruction.qubits, *instruction.clbits}
        if instruction.name == "barrier" or (instruction.name == "measure" and not bits & needed):
            dropped += instruction.name == "measure"
            kept += [instruction] * (instruction.name == "barrier")
            continue
        kept.append(instruction)
        # Waiting after a measurement, as scheduling adds, does not make it a mid-circuit one.
        if instruction.name != "delay":
            needed |= bits

    used = [index for index, qubit in enumerate(circuit.qubits) if qubit in needed]
    origin = tuple(dict.fromkeys(chosen + used))
    result = QuantumCircuit(len(origin), name=printable(circuit.name))
    if any(isinstance(bit, Clbit) for bit in needed):
        _copy_classical(circuit, result)
    moved = {circuit.qubits[old]: new for old, new in zip(origin, result.qubits, strict=True)}
    for instruction in reversed(kept):
        targets = [moved[qubit] for qubit in instruction.qubits if qubit in moved]
        if targets and instruction.name == "barrier":
            result.barrier(targets)
        elif targets:
            result.append(instruction.operation, targets, instruction.clbits)
    return UserState(result, len(chosen), origin, layout is not None, dropped)


def _copy_classical(source: QuantumCircuit, target: QuantumCircuit) -> None:
    target.add_bits(source.clbits)
    target.add_register(*source.cregs)
    # Samplers report registers only.
    if loose := [bit for bit in source.clbits if not source.find_bit(bit).registers]:
        target.add_register(ClassicalRegister(bits=loose))
