"""What only a simulator can do: apply a channel, or start from a given state."""

from collections import defaultdict

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Clbit, Instruction, Qubit
from qiskit.circuit.library import CXGate, UnitaryGate

from qdecide.circuits.bits import qubits_for
from qdecide.circuits.transforms.rewriting import on_qubits
from qdecide.circuits.transforms.structure import WAITING
from qdecide.estimators.arrays import ComplexArray

# Qiskit's and Aer's name for a channel.
KRAUS = "kraus"
GIVEN_STATE = "given_state"


def channel(kraus: ComplexArray) -> Instruction:
    """Make the instruction that applies a channel.

    Args:
        kraus: Its Kraus operators, of shape (operators, d, d).

    Returns:
        An instruction that Aer runs.
    """
    # Aer silently misreads a matrix that is a slice of a larger one.
    return Instruction(KRAUS, qubits_for(kraus.shape[-1]), 0, list(np.ascontiguousarray(kraus)))


def given_state(factor: ComplexArray) -> Instruction:
    """Make the instruction that puts unused qubits into a state, exactly and at once.

    Args:
        factor: A matrix F for the state F F†. A pure state has one column.

    Returns:
        An instruction whose one parameter is that matrix.
    """
    return Instruction(GIVEN_STATE, qubits_for(len(factor)), 0, [factor])


def isometry_gate(columns: ComplexArray) -> UnitaryGate:
    """Make a gate that acts as an isometry while its highest qubits are 0.

    Args:
        columns: Orthonormal columns, with a power of two of rows.

    Returns:
        A gate whose matrix starts with those columns.
    """
    matrix = np.linalg.qr(columns, mode="complete")[0]
    matrix[:, : columns.shape[1]] = columns
    # The label keeps a noise model from taking it for one of the user's gates.
    return UnitaryGate(matrix, label="exact", check_input=False)


def with_pure_states(circuit: QuantumCircuit) -> QuantumCircuit:
    """Purify each given state that is mixed.

    Args:
        circuit: Any circuit.

    Returns:
        A circuit with further qubits after its own, whose given states are all pure.
    """
    qubits, instructions = list(circuit.qubits), []
    for instruction in circuit.data:
        if instruction.name == GIVEN_STATE:
            vector, extra = _stacked(instruction.params[0].T[..., None])
            instruction = CircuitInstruction(given_state(vector), [*instruction.qubits, *extra])
            qubits += extra
        instructions.append(instruction)
    return on_qubits(circuit, qubits, instructions)


def dilated(circuit: QuantumCircuit) -> QuantumCircuit:
    """Replace resets, channels and mid-circuit measurements by gates on further qubits.

    Args:
        circuit: A circuit without control flow.

    Returns:
        A circuit with further qubits after its own, which one statevector describes until its
        measurements. They all come last. The outcomes are the same, and so is the final state of
        the qubits that have no final measurement.
    """
    circuit = with_pure_states(circuit)
    # Going backwards, a reset hands the qubit's earlier history to a new one.
    places = defaultdict(Qubit, {qubit: qubit for qubit in circuit.qubits})
    gates: list[CircuitInstruction] = []
    measurements: dict[Clbit, CircuitInstruction] = {}
    busy: set[Qubit] = set()
    for instruction in reversed(circuit.data):
        if instruction.name in WAITING:
            continue
        if instruction.name == "reset":
            places.pop(instruction.qubits[0], None)
            continue
        qubits = [places[qubit] for qubit in instruction.qubits]
        if instruction.name == KRAUS:
            isometry, extra = _stacked(np.array(instruction.params))
            gates.append(CircuitInstruction(isometry_gate(isometry), [*qubits, *extra]))
        elif instruction.name != "measure":
            gates.append(instruction.replace(qubits=qubits))
        else:
            read = Qubit() if qubits[0] in busy else qubits[0]
            if read != qubits[0]:
                gates.append(CircuitInstruction(CXGate(), [*qubits, read]))
            measurements.setdefault(instruction.clbits[0], instruction.replace(qubits=[read]))
        busy.update(qubits)
    instructions = [*reversed(gates), *measurements.values()]
    used = (qubit for instruction in instructions for qubit in instruction.qubits)
    return on_qubits(circuit, dict.fromkeys([*circuit.qubits, *used]), instructions)


def _stacked(blocks: ComplexArray) -> tuple[ComplexArray, list[Qubit]]:
    """Matrices one below the other, and the new qubits that say which is meant."""
    extra = qubits_for(len(blocks))
    padded = np.pad(blocks, ((0, 2**extra - len(blocks)), (0, 0), (0, 0)))
    return padded.reshape(-1, blocks.shape[-1]), [Qubit() for _ in range(extra)]
