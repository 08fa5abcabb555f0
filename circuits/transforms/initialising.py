"""Resets and state preparations, which cost less on qubits that nothing has touched yet."""

from collections.abc import Collection

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Operation, Qubit
from qiskit.circuit.library import Initialize, StatePreparation

from qdecide.circuits.synthesis import lowered, state_circuit
from qdecide.circuits.transforms.channels import given_state
from qdecide.circuits.transforms.rewriting import substituted
from qdecide.circuits.transforms.structure import WAITING
from qdecide.estimators.arrays import ComplexArray
from qdecide.estimators.errors import InputError

MAX_SYNTHESISED_QUBITS = 10


def amplitudes(operation: Operation) -> ComplexArray | None:
    """Read the state that Qiskit's `initialize` or `prepare_state` is given.

    Args:
        operation: Any operation.

    Returns:
        The unit vector. It is None for any other operation, and for a state that is given as a
        label or an integer.
    """
    is_preparation = type(operation) is StatePreparation and operation.name == "state_preparation"
    if not (is_preparation or type(operation) is Initialize):
        return None
    if len(operation.params) == 1 or isinstance(operation.params[0], str):
        return None
    vector = np.array(operation.params, dtype=complex)
    return np.asarray(vector / np.linalg.norm(vector))


def opened(
    circuit: QuantumCircuit, *, exact: Collection[str] = (), keep_resets: bool = False
) -> QuantumCircuit:
    """Simplify what a circuit does first to each qubit, given that all start in 0.

    Args:
        circuit: A whole circuit, in front of which nothing will be put.
        exact: Which of `"initialize"` and `"state_preparation"` become a `given_state`, outside
            control flow. All others become gates.
        keep_resets: Whether to keep the resets of untouched qubits, which matter only where a
            reset is noisy.

    Returns:
        A circuit without `initialize` or `prepare_state`, which prepares the same state.

    Raises:
        InputError: If a state of too many qubits would have to be made from gates.
    """
    names = circuit.count_ops().keys()
    if names.isdisjoint(["reset", "initialize", "state_preparation"]):
        return without_preparations(circuit) if circuit.has_control_flow_op() else circuit
    result = circuit.copy_empty_like()
    touched: set[Qubit] = set()
    for instruction in circuit.data:
        is_first = touched.isdisjoint(instruction.qubits)
        if is_first and instruction.name == "reset" and not keep_resets:
            continue
        if instruction.name not in WAITING and not (is_first and instruction.name == "reset"):
            touched.update(instruction.qubits)
        # On used qubits, `prepare_state` is a unitary that its amplitudes do not determine.
        is_state = is_first or instruction.name == "initialize"
        if not is_state or (vector := amplitudes(instruction.operation)) is None:
            result.append(instruction, copy=False)
            continue
        if not is_first:
            result.reset(instruction.qubits)
        if instruction.name in exact:
            result.append(given_state(vector[:, None]), instruction.qubits, copy=False)
        else:
            _check_width(instruction)
            result.compose(state_circuit(vector), instruction.qubits, inplace=True)
    return without_preparations(result)


def without_preparations(circuit: QuantumCircuit) -> QuantumCircuit:
    """Write each `initialize` and `prepare_state` as resets and gates, right for any input.

    Args:
        circuit: Any circuit.

    Returns:
        A circuit that acts in the same way.

    Raises:
        InputError: If one of them has too many qubits.
    """

    def gates(instruction: CircuitInstruction) -> QuantumCircuit | None:
        if instruction.is_standard_gate() or (vector := amplitudes(instruction.operation)) is None:
            return None
        _check_width(instruction)
        if instruction.name == "state_preparation":
            return lowered(instruction.operation.definition)
        resets = QuantumCircuit(len(instruction.qubits))
        resets.reset(resets.qubits)
        return resets.compose(state_circuit(vector))

    return substituted(circuit, gates)


def _check_width(instruction: CircuitInstruction) -> None:
    if len(instruction.qubits) > MAX_SYNTHESISED_QUBITS:
        raise InputError(
            f"a state of {len(instruction.qubits)} qubits is given by its amplitudes, and at most "
            f"{MAX_SYNTHESISED_QUBITS} can be prepared from gates"
        )
