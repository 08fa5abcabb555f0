"""The state that a circuit prepares on a perfect machine, to stand beside what was measured."""

from collections.abc import Mapping, Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Qubit
from qiskit.circuit.library import CXGate

from qdecide.circuits.bits import qubits_for
from qdecide.circuits.transforms.channels import KRAUS, channel, dilated, with_pure_states
from qdecide.circuits.transforms.cutting import light_cone
from qdecide.circuits.transforms.rewriting import on_qubits
from qdecide.circuits.transforms.structure import WAITING
from qdecide.estimators.arrays import ComplexArray
from qdecide.experiments.backends.aer import aer_result, with_aer_states, with_initial_statevector
from qdecide.experiments.backends.compiling import for_aer

MAX_STATEVECTOR_QUBITS = 26
MAX_IDEAL_QUBITS = 20
_MAX_WANTED_QUBITS = 12
_IMPOSSIBLE = 1e-12
# A measurement whose outcome is forgotten.
_DEPHASING = channel(np.array([np.diag([1, 0j]), np.diag([0j, 1])]))


def ideal_state(
    circuit: QuantumCircuit, dim: int, postselect: Mapping[int, int] | None = None
) -> ComplexArray | None:
    """Compute the state that a circuit leaves on its first qubits, without a device's noise.

    Channels in the circuit are applied, and a reset or a measurement gives the mixture over its
    outcomes.

    Args:
        circuit: A circuit from `user_state`, without unbound parameters.
        dim: The dimension of those qubits together.
        postselect: The value, 0 or 1, that some classical bits must end with, under their indices.

    Returns:
        The density matrix. It is None if control flow or more than 20 qubits bear on the state,
        or if those values cannot occur.

    Examples:
        >>> circuit = QuantumCircuit(2)
        >>> _ = circuit.h(0), circuit.cx(0, 1), circuit.reset(1)
        >>> ideal_state(circuit, 4).diagonal().real.round(3).tolist()
        [0.5, 0.5, 0.0, 0.0]
    """
    postselect = postselect or {}
    own, cut = range(qubits_for(dim)), _with_records(for_aer(circuit), list(postselect))
    wanted = [*own, *range(circuit.num_qubits, cut.num_qubits)]
    if len(wanted) > _MAX_WANTED_QUBITS:
        return None
    if (state := reduced_state(light_cone(cut, wanted), wanted, MAX_IDEAL_QUBITS)) is None:
        return None
    first = dim * sum(value << place for place, value in enumerate(postselect.values()))
    state = state[first : first + dim, first : first + dim]
    return state / probability if (probability := state.trace().real) > _IMPOSSIBLE else None


def _with_records(circuit: QuantumCircuit, clbits: list[int]) -> QuantumCircuit:
    """Copy the last outcome in each of these classical bits to a further qubit."""
    records = {circuit.clbits[index]: Qubit() for index in clbits}
    qubits, instructions = [*circuit.qubits, *records.values()], []
    for each in reversed(circuit.data):
        if each.name == "measure" and each.clbits[0] in records:
            copy = CircuitInstruction(CXGate(), [*each.qubits, records.pop(each.clbits[0])])
            instructions.append(copy)
        else:
            instructions.append(each)
    return on_qubits(circuit, qubits, reversed(instructions))


def reduced_state(circuit: QuantumCircuit, qubits: Sequence[int], most: int) -> ComplexArray | None:
    """Compute the state that a circuit leaves on some qubits.

    Args:
        circuit: A circuit from `for_aer`, without unbound parameters.
        qubits: Their indices. The first is the state's qubit 0.
        most: The most qubits of a statevector. A density matrix may have half as many.

    Returns:
        The density matrix, or None if the circuit has control flow or is too wide.
    """
    from qiskit_aer import AerSimulator
    from qiskit_aer.library import SaveDensityMatrix

    if circuit.has_control_flow_op():
        return None
    instructions = [
        CircuitInstruction(_DEPHASING, each.qubits) if each.name == "measure" else each
        for each in circuit.data
        if each.name not in WAITING
    ]
    wanted = [circuit.qubits[index] for index in qubits]
    used = dict.fromkeys([*wanted, *(qubit for each in instructions for qubit in each.qubits)])
    mixed = with_pure_states(on_qubits(circuit, used, instructions))
    # Each channel takes at least one more qubit.
    is_narrow = mixed.num_qubits + mixed.count_ops().get(KRAUS, 0) <= most
    if is_narrow and (pure := dilated(mixed)).num_qubits <= most:
        method, ready, numbers = "statevector", with_initial_statevector(pure), 2**pure.num_qubits
    elif 2 * mixed.num_qubits <= most and "initialize" not in with_aer_states(mixed).count_ops():
        method, ready, numbers = "density_matrix", with_aer_states(mixed), 4**mixed.num_qubits
    else:
        return None
    ready.append(SaveDensityMatrix(len(wanted), label="state"), wanted)
    simulator = AerSimulator(method=method, enable_truncation=False)
    seconds = 1e-9 * numbers * (len(ready) + 2 ** len(wanted))
    return np.asarray(aer_result(simulator, ready, seconds, shots=1).data()["state"])
