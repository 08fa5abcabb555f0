"""Cutting a circuit down, so that a simulator holds fewer qubits and repeats less.

No cut changes the probability of any outcome. Noise must be written into the circuit first.
"""

from collections.abc import Iterable

from qiskit import QuantumCircuit
from qiskit.circuit import Clbit, Qubit

from qdecide.circuits.transforms.rewriting import on_qubits, with_instructions
from qdecide.circuits.transforms.structure import WAITING, bits_of, ready_position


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
    instructions = [each for each in circuit.data if each.name not in WAITING and each.qubits]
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
