"""The measurements that end a user's circuit: which are dropped, and when that is not safe."""

from collections.abc import Collection

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Clbit, Qubit

from qdecide.circuits.transforms.structure import WAITING, bits_of
from qdecide.estimators.checks import whole_number
from qdecide.estimators.errors import InputError


def herald_bits(circuit: QuantumCircuit, indices: Collection[int]) -> set[Clbit]:
    """Find the classical bits on which shots are selected.

    Args:
        circuit: A user's circuit.
        indices: Their indices.

    Returns:
        The bits.

    Raises:
        InputError: If the circuit measures nothing into one of them.
    """
    written = {bit for each in circuit.data for bit in each.clbits}
    for index in indices:
        number = whole_number("a classical bit's index", index, least=0)
        if number >= circuit.num_clbits or circuit.clbits[number] not in written:
            raise InputError(f"the circuit measures nothing into the classical bit {number}")
    return {circuit.clbits[index] for index in indices}


def unheralded(
    circuit: QuantumCircuit, kept: list[CircuitInstruction], chosen: list[int], heralds: set[Clbit]
) -> list[int]:
    """Leave out the qubits that end in a herald's measurement.

    Args:
        circuit: A user's circuit.
        kept: Its instructions without the final measurements.
        chosen: The indices of some qubits.
        heralds: The classical bits on which shots are selected.

    Returns:
        The other indices.

    Raises:
        InputError: If none is left.
    """
    ends = {
        qubit: each.name.startswith("measure") and each.clbits[0] in heralds
        for each in kept
        if each.name not in WAITING
        for qubit in each.qubits
    }
    if not (others := [index for index in chosen if not ends.get(circuit.qubits[index])]):
        raise InputError("every qubit is measured to select shots, so none is left for the state")
    return others


def without_final_measurements(
    circuit: QuantumCircuit, heralds: set[Clbit]
) -> tuple[list[CircuitInstruction], list[int]]:
    """Drop the measurements that nothing follows.

    Args:
        circuit: A user's circuit, written out.
        heralds: The classical bits whose measurements stay.

    Returns:
        The instructions that stay, and the positions of the dropped measurements.
    """
    dropped: list[int] = []
    needed: set[Qubit | Clbit] = set(heralds)
    # The qubits that a barrier still follows, and the delays that nothing follows.
    fenced, trailing = set[Qubit](), set[int]()
    for position, instruction in reversed(list(enumerate(circuit.data))):
        if instruction.name == "measure" and needed.isdisjoint(bits_of(instruction)):
            dropped.insert(0, position)
        elif instruction.name == "barrier":
            fenced.update(instruction.qubits)
        # The delays that scheduling adds do not make a measurement a mid-circuit one.
        elif instruction.name != "delay" or circuit.layout is None:
            needed.update(bits_of(instruction))
        elif instruction.qubits[0] not in needed and instruction.qubits[0] not in fenced:
            trailing.add(position)
    kept, measured, final = [], set[Qubit](), set(dropped)
    for position, instruction in enumerate(circuit.data):
        if position in final:
            measured.update(instruction.qubits)
        elif position not in trailing or measured.isdisjoint(instruction.qubits):
            kept.append(instruction)
    return kept, dropped


def check_last_gates(circuit: QuantumCircuit, dropped: list[int], chosen: list[int]) -> None:
    """Refuse a transpiled circuit that may lack gates which its measurements could not see.

    Only `measure_all` is known to be safe: after a barrier of the user's own, a gate may be gone.

    Args:
        circuit: A laid-out circuit, written out.
        dropped: The positions of its final measurements.
        chosen: The indices of the qubits whose state is wanted.

    Raises:
        InputError: If one of those qubits has a final measurement of any other origin.
    """
    previous: dict[Qubit, CircuitInstruction] = {}
    wanted, final = {circuit.qubits[index] for index in chosen}, set(dropped)
    for position, instruction in enumerate(circuit.data):
        if position in final and (qubit := instruction.qubits[0]) in wanted:
            wanted.remove(qubit)
            if not _is_from_measure_all(circuit, instruction, previous.get(qubit)):
                raise InputError(
                    "the circuit was transpiled with its final measurements, which can remove the "
                    "diagonal gates before them: give the circuit as it was before, or transpile "
                    "it without the measurements"
                )
        if instruction.name != "delay":
            previous |= dict.fromkeys(instruction.qubits, instruction)


def _is_from_measure_all(
    circuit: QuantumCircuit, measurement: CircuitInstruction, before: CircuitInstruction | None
) -> bool:
    """Whether it reads qubit i of a barrier on all qubits into bit i of a last register `meas`."""
    if before is None or before.name != "barrier" or not circuit.cregs:
        return False
    register = circuit.cregs[-1]
    width = len(circuit.layout.final_index_layout()) if circuit.qregs else len(register)
    return (
        register.name.rstrip("0123456789") == "meas"
        and len(register) == len(before.qubits) == width
        and register[before.qubits.index(measurement.qubits[0])] == measurement.clbits[0]
    )
