"""The state that a user's circuit prepares without noise, to stand beside what was measured."""

from collections.abc import Sequence

from qiskit import QuantumCircuit
from qiskit.circuit import Gate
from qiskit.exceptions import QiskitError
from qiskit.quantum_info import Statevector

from qdecide.circuits.bits import qubits_for
from qdecide.circuits.transforms.cutting import light_cone
from qdecide.circuits.transforms.user import user_state
from qdecide.estimators.arrays import ComplexArray

MAX_IDEAL_QUBITS = 20


def ideal_state(circuit: QuantumCircuit, dim: int) -> ComplexArray | None:
    """The state of dimension `dim` on a circuit's first qubits, if one statevector gives it."""
    if circuit.has_control_flow_op():
        return None
    own = range(qubits_for(dim))
    circuit = user_state(light_cone(circuit, own), own).circuit
    width = circuit.num_qubits
    if width > MAX_IDEAL_QUBITS or not _is_deterministic(circuit, set(), range(width)):
        return None
    try:
        amplitudes = Statevector(circuit).data.reshape(-1, dim)
    except QiskitError:
        return None
    state: ComplexArray = amplitudes.T @ amplitudes.conj()
    return state


def _is_deterministic(circuit: QuantumCircuit, used: set[int], places: Sequence[int]) -> bool:
    """Whether one statevector is the whole outcome: Qiskit would draw a reset's at random."""
    for instruction in circuit.data:
        operation = instruction.operation
        qubits = [places[circuit.find_bit(qubit).index] for qubit in instruction.qubits]
        if instruction.clbits or instruction.is_control_flow():
            return False
        if operation.name == "reset" and not used.isdisjoint(qubits):
            return False
        if isinstance(operation, Gate):
            used.update(qubits)
        elif (inner := getattr(operation, "definition", None)) and not _is_deterministic(
            inner, used, qubits
        ):
            return False
    return True
