"""What a circuit does with its qubits."""

from qiskit import QuantumCircuit
from qiskit.circuit import Qubit


def active_qubits(circuit: QuantumCircuit) -> list[int]:
    """The indices of the qubits on which a circuit does more than wait."""
    used = {
        qubit
        for instruction in circuit.data
        if instruction.name not in ("barrier", "delay")
        for qubit in instruction.qubits
    }
    return [index for index, qubit in enumerate(circuit.qubits) if qubit in used]


def measures_last(circuit: QuantumCircuit) -> bool:
    """Whether a circuit is static, and does nothing to a qubit that it has measured."""
    if circuit.has_control_flow_op():
        return False
    measured: set[Qubit] = set()
    for step in circuit.data:
        if step.name not in ("barrier", "delay") and not measured.isdisjoint(step.qubits):
            return False
        if step.name == "measure":
            measured.update(step.qubits)
    return True


def two_qubit_gates(circuit: QuantumCircuit) -> int:
    """The number of gates on two or more qubits."""
    return int(circuit.num_nonlocal_gates())
