"""The one door through which a user's circuit, or a state in its place, enters an experiment."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.circuit import CircuitInstruction, Clbit, Qubit
from qiskit.quantum_info import DensityMatrix, Statevector

from qdecide.circuits.transforms.channels import given_state
from qdecide.circuits.transforms.inlining import inlined
from qdecide.circuits.transforms.structure import WAITING, active_qubits, alone, bits_of
from qdecide.estimators.checks import (
    TOLERANCE,
    complex_array,
    flag,
    qubit_indices,
    require_type,
    whole_number,
)
from qdecide.estimators.errors import InputError
from qdecide.estimators.states import density_matrix
from qdecide.estimators.text import printable, quoted
from qdecide.estimators.transfer_matrices import positive_factor

StateSource: TypeAlias = QuantumCircuit | Statevector | DensityMatrix

# The most qubits of a state that is given in place of a circuit.
MAX_VECTOR_QUBITS, MAX_MATRIX_QUBITS = 20, 10
_NATIVE = {
    "rz",
    "sx",
    "x",
    "id",
    "rx",
    "cx",
    "cz",
    "ecr",
    "rzz",
    "measure",
    "reset",
    "if_else",
    *WAITING,
}


@dataclass(frozen=True)
class UserState:
    """A user's circuit, ready to be put in front of a measurement.

    Attributes:
        circuit: The circuit in standard operations, without its final measurements and its idle
            qubits. The state of interest is on its first qubits.
        qubits: The number of those qubits.
        origin: The index that each qubit had in the user's circuit.
        laid_out: Whether those indices are physical qubits, as the user has transpiled the circuit.
        dropped: The number of final measurements that were removed.
    """

    circuit: QuantumCircuit
    qubits: int
    origin: tuple[int, ...]
    laid_out: bool
    dropped: int


def user_state(
    source: StateSource,
    qubits: Sequence[int] | None = None,
    *,
    keep_parameters: bool = False,
    keep_clbits: Collection[int] = (),
) -> UserState:
    """Read a user's circuit as the preparation of a state.

    Args:
        source: A circuit. On a simulator, a `Statevector` or `DensityMatrix` may stand for one.
        qubits: The qubits whose state is wanted, in that order; by default all. For a transpiled
            circuit they number the qubits of the circuit that it was transpiled from.
        keep_parameters: Whether the circuit may have unbound parameters, as for a sweep.
        keep_clbits: The indices of classical bits that herald the state. Measurements into them
            are kept, and a qubit whose last operation is one is not wanted by default.

    Returns:
        The circuit, with those qubits first.

    Raises:
        InputError: If the source is no circuit or state, has an operation without a meaning, is too
            long, lacks one of the qubits, or may have lost gates when it was transpiled.

    Examples:
        >>> circuit = QuantumCircuit(5)
        >>> _ = circuit.cx(3, 1)
        >>> user_state(circuit, [1]).origin
        (1, 3)
    """
    circuit = _state_circuit(source) if isinstance(source, Statevector | DensityMatrix) else source
    if not isinstance(circuit, QuantumCircuit):
        raise InputError(
            "the circuit must be a QuantumCircuit, a Statevector or a DensityMatrix, "
            f"not of type {type(source).__name__}"
        )
    if not flag("keep_parameters", keep_parameters) and circuit.parameters:
        names = printable(", ".join(parameter.name for parameter in circuit.parameters[:5]))
        raise InputError(f"the circuit has unbound parameters ({names}): assign them first")
    if not circuit.num_qubits:
        raise InputError(f"the circuit {quoted(circuit.name)} has no qubits")
    chosen = _chosen(circuit, qubits)
    written = inlined(circuit)
    heralds = _herald_bits(written, keep_clbits)
    kept, dropped = _without_final_measurements(written, heralds)
    if qubits is None and heralds:
        chosen = _unheralded(written, kept, chosen, heralds)
    if _is_transpiled(written):
        _check_last_gates(written, dropped, chosen)
    origin = tuple(dict.fromkeys(chosen + _needed_qubits(written, kept)))
    result = _reordered(written, kept, origin)
    return UserState(result, len(chosen), origin, circuit.layout is not None, len(dropped))


def user_process(
    circuit: QuantumCircuit, qubits: Sequence[int] | None = None, *, keep_parameters: bool = False
) -> UserState:
    """Read a user's circuit as a channel on some of its qubits, while the others start in 0.

    Args:
        circuit: The circuit.
        qubits: As in `user_state`.
        keep_parameters: As in `user_state`.

    Returns:
        The circuit, with the channel's qubits first.

    Raises:
        InputError: As `user_state` does, and if routing has moved one of those qubits.
    """
    require_type("the circuit", circuit, QuantumCircuit)
    state = user_state(circuit, qubits, keep_parameters=keep_parameters)
    if circuit.layout is not None:
        ends = circuit.layout.routing_permutation()
        if any(ends[qubit] != qubit for qubit in state.origin[: state.qubits]):
            raise InputError(
                "transpiling has moved the circuit's qubits, so its outputs are not where its "
                "inputs were: give the circuit as it was before"
            )
    return state


def _state_circuit(state: Statevector | DensityMatrix) -> QuantumCircuit:
    name, is_vector = type(state).__name__, isinstance(state, Statevector)
    most = MAX_VECTOR_QUBITS if is_vector else MAX_MATRIX_QUBITS
    if not 1 <= (state.num_qubits or 0) <= most:
        raise InputError(
            f"a {name} in place of a circuit must be of 1 to {most} qubits, "
            f"not of the dimensions {quoted(state.dims())}"
        )
    if is_vector:
        factor = complex_array(f"the {name}", state.data)[:, None]
        if abs((norm := np.linalg.norm(factor)) - 1) > TOLERANCE:
            raise InputError(f"the {name} must have norm 1, not {norm:.9g}")
    else:
        factor = positive_factor(density_matrix(f"the {name}", state.data))
    circuit = alone(given_state(factor / np.linalg.norm(factor)))
    circuit.name = name
    return circuit


def _chosen(circuit: QuantumCircuit, qubits: Sequence[int] | None) -> list[int]:
    """The indices in `circuit` at which the wanted qubits end."""
    everything = range(circuit.num_qubits)
    if circuit.layout is None:
        return qubit_indices(everything if qubits is None else qubits, len(everything))
    # OpenQASM 3's physical qubits come with a layout, but with no circuit that it maps from.
    if not circuit.qregs:
        return qubit_indices(active_qubits(circuit) if qubits is None else qubits, len(everything))
    places = circuit.layout.final_index_layout()
    indices = qubit_indices(range(len(places)) if qubits is None else qubits, len(everything))
    if (index := max(indices)) >= len(places):
        hint = f"is its qubit {places.index(index)}" if index in places else "holds none of them"
        raise InputError(
            f"the circuit is transpiled, so qubits are numbered 0 to {len(places) - 1} as in the "
            f"original circuit, and not as on the device: physical qubit {index} {hint}"
        )
    return [places[index] for index in indices]


def _needed_qubits(circuit: QuantumCircuit, instructions: list[CircuitInstruction]) -> list[int]:
    """The qubits with gates, and those whose delays keep others waiting at a barrier."""
    needed: set[Qubit] = set()
    waits: dict[Qubit, list[tuple[str, object]]] = {qubit: [] for qubit in circuit.qubits}
    for position, instruction in enumerate(instructions):
        if instruction.name == "delay":
            operation = instruction.operation
            waits[instruction.qubits[0]].append(("delay", (operation.duration, operation.unit)))
        elif instruction.name == "barrier":
            for qubit in instruction.qubits:
                waits[qubit].append(("barrier", position))
        else:
            needed.update(instruction.qubits)
    # A scheduled circuit has the same delays on all idle qubits, and one of them is enough.
    clocks = {
        tuple(own): qubit
        for qubit, own in reversed(waits.items())
        if qubit not in needed and {name for name, _ in own} == {*WAITING}
    }
    needed.update(clocks.values())
    return [index for index, qubit in enumerate(circuit.qubits) if qubit in needed]


def _reordered(
    circuit: QuantumCircuit, instructions: list[CircuitInstruction], origin: tuple[int, ...]
) -> QuantumCircuit:
    result = QuantumCircuit(len(origin), name=printable(circuit.name))
    if any(each.clbits or each.is_control_flow() for each in instructions):
        result.add_bits(circuit.clbits)
        result.add_register(*circuit.cregs)
        # Samplers report registers only.
        if loose := [bit for bit in circuit.clbits if not circuit.find_bit(bit).registers]:
            result.add_register(ClassicalRegister(bits=loose))
    moved = {circuit.qubits[old]: new for old, new in zip(origin, result.qubits, strict=True)}
    for instruction in instructions:
        targets = [moved[qubit] for qubit in instruction.qubits if qubit in moved]
        if targets and instruction.name == "barrier":
            result.barrier(targets)
        elif targets:
            result.append(instruction.replace(qubits=targets), copy=False)
    return result


def _herald_bits(circuit: QuantumCircuit, indices: Collection[int]) -> set[Clbit]:
    """The classical bits on which shots are selected."""
    written = {bit for each in circuit.data for bit in each.clbits}
    for index in indices:
        number = whole_number("a classical bit's index", index, least=0)
        if number >= circuit.num_clbits or circuit.clbits[number] not in written:
            raise InputError(f"the circuit measures nothing into the classical bit {number}")
    return {circuit.clbits[index] for index in indices}


def _unheralded(
    circuit: QuantumCircuit, kept: list[CircuitInstruction], chosen: list[int], heralds: set[Clbit]
) -> list[int]:
    """Leave out of `chosen` the qubits that end in a herald's measurement."""
    ends = {
        qubit: each.name.startswith("measure") and each.clbits[0] in heralds
        for each in kept
        if each.name not in WAITING
        for qubit in each.qubits
    }
    if not (others := [index for index in chosen if not ends.get(circuit.qubits[index])]):
        raise InputError("every qubit is measured to select shots, so none is left for the state")
    return others


def _without_final_measurements(
    circuit: QuantumCircuit, heralds: set[Clbit]
) -> tuple[list[CircuitInstruction], list[int]]:
    """The instructions that stay, and the positions of the measurements that nothing follows."""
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


def _is_transpiled(circuit: QuantumCircuit) -> bool:
    """Without a layout, only IBM's native gates and their many Z rotations give it away."""
    names = circuit.count_ops()
    is_native = names.keys() <= _NATIVE and "sx" in names and names.get("rz", 0) > 1
    return is_native or circuit.layout is not None


def _check_last_gates(circuit: QuantumCircuit, dropped: list[int], chosen: list[int]) -> None:
    """Refuse a transpiled circuit that may lack gates which its measurements could not see.

    Only `measure_all` is known to be safe: after a barrier of the user's own, a gate may be gone.
    """
    previous: dict[Qubit, CircuitInstruction] = {}
    wanted, final = {circuit.qubits[index] for index in chosen}, set(dropped)
    for position, instruction in enumerate(circuit.data):
        if position in final and (qubit := instruction.qubits[0]) in wanted:
            wanted.remove(qubit)
            if not _is_from_measure_all(circuit, instruction, previous.get(qubit)):
                raise InputError(
                    f"the circuit {'was' if circuit.layout else 'looks'} transpiled with its final "
                    "measurements, which can remove the diagonal gates before them: give the "
                    "circuit as it was before, or write or transpile it without the measurements"
                )
        if instruction.name != "delay":
            previous |= dict.fromkeys(instruction.qubits, instruction)


def _is_from_measure_all(
    circuit: QuantumCircuit, measurement: CircuitInstruction, before: CircuitInstruction | None
) -> bool:
    """Whether it reads qubit i of a barrier on all qubits into bit i of a last register `meas`."""
    if before is None or before.name != "barrier" or not circuit.cregs:
        return False
    register, layout = circuit.cregs[-1], circuit.layout
    width = len(layout.final_index_layout() if layout and circuit.qregs else register)
    return (
        register.name.rstrip("0123456789") == "meas"
        and len(register) == len(before.qubits) == width
        and register[before.qubits.index(measurement.qubits[0])] == measurement.clbits[0]
    )
