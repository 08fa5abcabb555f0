"""Putting circuits together: a preparation, gates on each system, and the final measurement."""

from collections.abc import Sequence

from qiskit import ClassicalRegister, QuantumCircuit

from qdecide.circuits.transforms.structure import READY, extend, ready_position


def prepared(
    preparation: QuantumCircuit, measurement: QuantumCircuit, inputs: int
) -> QuantumCircuit:
    """Join a preparation and a measurement, with a barrier where the states are ready.

    Args:
        preparation: Makes the states on its first `inputs` qubits.
        measurement: Measures them on its first `inputs` qubits.
        inputs: The number of qubits that the two share.

    Returns:
        A circuit on the measurement's qubits, followed by the preparation's other qubits. The
        measurement's classical bits come first too.
    """
    width = measurement.num_qubits
    circuit = QuantumCircuit(width + preparation.num_qubits - inputs, name=measurement.name)
    circuit.add_register(*measurement.cregs)
    append_on(circuit, preparation, [*range(inputs), *range(width, circuit.num_qubits)])
    circuit.barrier(label=READY)
    extend(circuit, measurement, range(width), range(measurement.num_clbits))
    return circuit


def is_prepared(circuit: QuantumCircuit) -> bool:
    """Tell whether a circuit comes from `prepared`.

    Args:
        circuit: Any circuit.

    Returns:
        Whether it has the barrier that `prepared` sets.
    """
    return any(each.label == READY for each in circuit.get_instructions("barrier"))


def ready_qubits(circuit: QuantumCircuit) -> list[int]:
    """Find where the qubits of a `prepared` circuit stand at its barrier.

    Args:
        circuit: A circuit from `prepared`, which may have been transpiled.

    Returns:
        The index, or physical qubit, of each of its original qubits.
    """
    return [circuit.find_bit(qubit).index for qubit in circuit.data[ready_position(circuit)].qubits]


def append_on(circuit: QuantumCircuit, part: QuantumCircuit, qubits: Sequence[int]) -> None:
    """Append a circuit, with classical bits of its own.

    Args:
        circuit: The circuit that is changed.
        part: The circuit to append.
        qubits: Where its qubits go.
    """
    first = circuit.num_clbits
    if part.num_clbits:
        circuit.add_register(ClassicalRegister(part.num_clbits, f"midway{first}"))
    extend(circuit, part, qubits, range(first, circuit.num_clbits))


def measured(gates: QuantumCircuit, read: Sequence[int], name: str) -> QuantumCircuit:
    """Follow some gates by a measurement.

    Args:
        gates: A circuit without classical bits.
        read: The qubits to measure, from the lowest bit of the outcome up.
        name: The new circuit's name.

    Returns:
        The circuit, with one register of qubits and one named `outcome`.
    """
    circuit = QuantumCircuit(gates.num_qubits, name=name).compose(gates)
    circuit.add_register(ClassicalRegister(len(read), "outcome"))
    circuit.measure(read, circuit.clbits)
    return circuit


def measured_alike(gates: QuantumCircuit, systems: int, width: int, name: str) -> QuantumCircuit:
    """Apply the same gates to each of several systems, and measure all qubits.

    Args:
        gates: Act on one system's qubits, followed by its ancillas.
        systems: The number of systems.
        width: The qubits of one system.
        name: The new circuit's name.

    Returns:
        A circuit with all the systems first and their ancillas after them. Each system's bits are
        read together, its ancillas' last; `split_outcomes` parts them again.
    """
    ancillas = gates.num_qubits - width
    circuit, read = QuantumCircuit(systems * gates.num_qubits), []
    for system in range(systems):
        first_ancilla = systems * width + system * ancillas
        own = [
            *range(system * width, (system + 1) * width),
            *range(first_ancilla, first_ancilla + ancillas),
        ]
        circuit.compose(gates, own, inplace=True)
        read += own
    return measured(circuit, read, name)
