"""Putting circuits together: a preparation, gates on each system, and the final measurement."""

from collections.abc import Sequence

from qiskit import ClassicalRegister, QuantumCircuit

# Marks where the states are ready. No gate of a preparation can merge into the measurement.
READY = "ready"


def prepared(
    preparation: QuantumCircuit, measurement: QuantumCircuit, inputs: int
) -> QuantumCircuit:
    """A preparation, then a measurement, that share their first `inputs` qubits alone.

    The measurement's classical bits come first.
    """
    width = measurement.num_qubits
    circuit = QuantumCircuit(width + preparation.num_qubits - inputs, name=measurement.name)
    circuit.add_register(*measurement.cregs)
    append_on(circuit, preparation, [*range(inputs), *range(width, circuit.num_qubits)])
    circuit.barrier(label=READY)
    circuit.compose(measurement, range(width), range(measurement.num_clbits), inplace=True)
    return circuit


def ready_position(circuit: QuantumCircuit) -> int:
    """The index of the barrier that `prepared` set, also after transpiling."""
    return max(index for index, step in enumerate(circuit.data) if step.label == READY)


def is_prepared(circuit: QuantumCircuit) -> bool:
    """Whether a circuit has the barrier that `prepared` sets."""
    return any(step.label == READY for step in circuit.get_instructions("barrier"))


def ready_qubits(circuit: QuantumCircuit) -> list[int]:
    """Where the qubits of a `prepared` circuit stand at its barrier, also after transpiling."""
    return [circuit.find_bit(qubit).index for qubit in circuit.data[ready_position(circuit)].qubits]


def with_preparation(compiled: QuantumCircuit, preparation: QuantumCircuit) -> QuantumCircuit:
    """The very gates that measure in `compiled`, after another preparation on the same device."""
    circuit = compiled.copy_empty_like()
    circuit.compose(preparation, range(preparation.num_qubits), inplace=True)
    for instruction in compiled.data[ready_position(compiled) :]:
        circuit.append(instruction)
    return circuit


def append_on(circuit: QuantumCircuit, part: QuantumCircuit, qubits: Sequence[int]) -> None:
    """Append `part` on some qubits, with classical bits of its own."""
    first = circuit.num_clbits
    if part.num_clbits:
        circuit.add_register(ClassicalRegister(part.num_clbits, f"midway{first}"))
    circuit.compose(part, qubits, range(first, circuit.num_clbits), inplace=True)


def measured(gates: QuantumCircuit, read: Sequence[int], name: str) -> QuantumCircuit:
    """The gates on one register, followed by a measurement of some qubits."""
    circuit = QuantumCircuit(gates.num_qubits, name=name).compose(gates)
    circuit.add_register(ClassicalRegister(len(read), "outcome"))
    circuit.measure(read, circuit.clbits)
    return circuit


def measured_alike(gates: QuantumCircuit, systems: int, width: int, name: str) -> QuantumCircuit:
    """The same gates on each system of `width` qubits, with ancillas of its own after all systems.

    Each system's bits are read together, its ancillas' last; `split_outcomes` parts them again.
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
