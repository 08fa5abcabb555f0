"""What is not a gate: channels, resets and given states, and how gates can stand for them."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import chain

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Clbit, Instruction, Operation, Qubit
from qiskit.circuit.library import CXGate, Initialize, StatePreparation, UnitaryGate

from qdecide.circuits.bits import qubits_for
from qdecide.circuits.synthesis import lowered, state_circuit
from qdecide.circuits.transforms.structure import WAITING, on_qubits, substituted, with_instructions
from qdecide.estimators.arrays import ComplexArray
from qdecide.estimators.errors import InputError
from qdecide.estimators.transfer_matrices import positive_factor

# Qiskit's and Aer's name for a channel.
KRAUS = "kraus"
GIVEN_STATE = "given_state"
MAX_SYNTHESISED_QUBITS = 10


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


def starting_in(
    state: ComplexArray, qubits: Iterable[int], circuit: QuantumCircuit
) -> QuantumCircuit:
    """Put a given state in front of a circuit.

    Args:
        state: A density matrix.
        qubits: The indices of its qubits in the circuit.
        circuit: Any circuit.

    Returns:
        The new circuit.
    """
    places = [circuit.qubits[index] for index in qubits]
    start = CircuitInstruction(given_state(positive_factor(state)), places)
    return with_instructions(circuit, [start, *circuit.data])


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


def dilated(circuit: QuantumCircuit, most: float = math.inf) -> QuantumCircuit | None:
    """Replace resets, channels and mid-circuit measurements by gates on further qubits.

    Args:
        circuit: A circuit without control flow.
        most: The most qubits that the result may have.

    Returns:
        A circuit with further qubits after its own, which one statevector describes until its
        measurements; or None if that would be too wide. They all come last. The outcomes are the
        same, and so is the final state of the qubits that have no final measurement.
    """
    if circuit.num_qubits + circuit.count_ops().get(KRAUS, 0) > most:
        return None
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
    used = dict.fromkeys(chain(circuit.qubits, *(each.qubits for each in instructions)))
    return on_qubits(circuit, used, instructions) if len(used) <= most else None


def _stacked(blocks: ComplexArray) -> tuple[ComplexArray, list[Qubit]]:
    """Matrices one below the other, and the new qubits that say which is meant."""
    extra = qubits_for(len(blocks))
    padded = np.pad(blocks, ((0, 2**extra - len(blocks)), (0, 0), (0, 0)))
    return padded.reshape(-1, blocks.shape[-1]), [Qubit() for _ in range(extra)]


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
            _check_width(vector)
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
        _check_width(vector)
        if instruction.name == "state_preparation":
            return lowered(instruction.operation.definition)
        resets = QuantumCircuit(len(instruction.qubits))
        resets.reset(resets.qubits)
        return resets.compose(state_circuit(vector))

    return substituted(circuit, gates)


def _check_width(vector: ComplexArray) -> None:
    if (width := qubits_for(len(vector))) > MAX_SYNTHESISED_QUBITS:
        raise InputError(
            f"a state of {width} qubits is given by its amplitudes, and at most "
            f"{MAX_SYNTHESISED_QUBITS} can be prepared from gates"
        )
