"""What a circuit gives exactly: its ideal state, and its outcomes under a device's noise."""

from collections.abc import Mapping, Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Qubit
from qiskit.circuit.library import CXGate
from qiskit.transpiler import Target

from qdecide.circuits.bits import qubits_for
from qdecide.circuits.transforms.channels import (
    KRAUS,
    channel,
    dilated,
    given_state,
    with_pure_states,
)
from qdecide.circuits.transforms.simplifying import (
    finishing_early,
    fused_channels,
    independent_parts,
    light_cone,
)
from qdecide.circuits.transforms.structure import (
    WAITING,
    active_qubits,
    halves,
    measures_last,
    on_qubits,
    with_instructions,
)
from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.errors import InputError
from qdecide.estimators.transfer_matrices import positive_factor
from qdecide.experiments.backends.aer import aer_result, with_aer_states, with_initial_statevector
from qdecide.experiments.backends.branching import MAX_JOINT_QUBITS, BranchingSampler, stages_of
from qdecide.experiments.backends.compiling import for_aer
from qdecide.experiments.backends.noise import with_noise

MAX_STATEVECTOR_QUBITS = 26
MAX_IDEAL_QUBITS = 20
_MAX_WANTED_QUBITS = 12
_IMPOSSIBLE = 1e-12
# A measurement whose outcome is forgotten.
_DEPHASING = channel(np.array([np.diag([1, 0j]), np.diag([0j, 1])]))
MAX_PREDICTED_QUBITS = 10
_MAX_PART_BITS = 20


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


def is_predictable(compiled: QuantumCircuit) -> bool:
    """Tell whether `Prediction` takes a circuit.

    Args:
        compiled: A compiled circuit.

    Returns:
        Whether its measurements are all final, and it is narrow enough to be computed in seconds.
    """
    circuit = with_aer_states(compiled)
    # Aer's density matrices take no `initialize`, which a wide given state needs.
    is_static = measures_last(circuit) and "initialize" not in circuit.count_ops()
    return is_static and len(active_qubits(circuit)) <= MAX_PREDICTED_QUBITS


def part_probabilities(
    compiled: QuantumCircuit, target: Target, values: Mapping[str, FloatArray]
) -> list[tuple[list[int], FloatArray]]:
    """Compute the probability of every outcome of each independent part of a noisy circuit.

    Args:
        compiled: A circuit that was compiled for `target`, whose measurements are all final.
        target: The device's properties.
        values: A column under each parameter's name. Without parameters there is one row.

    Returns:
        For each part, its classical bits in ascending order, and an array of shape (rows,
        outcomes). The first of those bits is an outcome's lowest. Readout errors are included.

    Raises:
        InputError: If a measurement is not final, or a part is too wide.
    """
    if not measures_last(compiled):
        raise InputError("only a circuit whose measurements are all final can be predicted")
    parts = independent_parts(light_cone(with_noise(compiled, target)), 0)
    return [_exact(fused_channels(part), values) for part in parts]


def _exact(
    circuit: QuantumCircuit, values: Mapping[str, FloatArray]
) -> tuple[list[int], FloatArray]:
    """The measured bits of a circuit without barriers, and their probabilities in each row."""
    clbits = sorted({circuit.find_bit(bit).index for each in circuit.data for bit in each.clbits})
    stages = stages_of(finishing_early(circuit), MAX_JOINT_QUBITS)
    if stages is None or len(clbits) > _MAX_PART_BITS:
        raise InputError(f"the noise on {circuit.num_qubits} entangled qubits cannot be predicted")
    probabilities = np.zeros((next(map(len, values.values()), 1), 2 ** len(clbits)))
    for cells in BranchingSampler(circuit, stages).exact(values, len(probabilities)):
        bits = np.unpackbits(cells.bits[:, ::-1], axis=1, bitorder="little")[:, clbits]
        np.add.at(probabilities, (cells.row, bits @ 2 ** np.arange(len(clbits))), cells.weight)
    return clbits, probabilities


class Prediction:
    """A noisy circuit, cut at the barrier where its inputs are ready.

    Args:
        compiled: A `prepared` circuit, compiled for `target`, whose measurements are all final.
        target: The device's properties.
        inputs: The number of qubits that its preparation hands to its measurement.
    """

    def __init__(self, compiled: QuantumCircuit, target: Target, inputs: int) -> None:
        self._inputs = inputs
        self._head, self._tail = map(fused_channels, halves(with_noise(compiled, target)))

    def prepared(
        self, values: Mapping[str, FloatArray], groups: Sequence[Sequence[int]]
    ) -> ComplexArray:
        """Compute the states that the noisy preparation leaves on some groups of qubits.

        Args:
            values: A column under each parameter's name. Without parameters there is one row.
            groups: The qubits of each group, numbered as before compiling. All have one size.

        Returns:
            The density matrices, indexed by the row and then the group.
        """
        from qiskit_aer import AerSimulator
        from qiskit_aer.library import SaveDensityMatrix

        head = with_aer_states(self._head).copy()
        for index, group in enumerate(groups):
            head.append(SaveDensityMatrix(len(group), label=str(index)), group)
        columns = {each: values[each.name].tolist() for each in head.parameters}
        seconds = 3e-9 * next(map(len, columns.values()), 1) * len(head) * 4.0**head.num_qubits
        simulator = AerSimulator(method="density_matrix")
        result = aer_result(simulator, head, seconds, shots=1, parameter_binds=[columns])
        saved = [result.data(row) for row in range(len(result.results))]
        return np.array([[own[str(index)] for index in range(len(groups))] for own in saved])

    def probabilities(self, states: ComplexArray) -> FloatArray:
        """Compute the outcome probabilities for some states of the inputs at the barrier.

        Args:
            states: Density matrices of all the inputs together.

        Returns:
            The probabilities, readout errors included, indexed by the state and then the outcome.
        """
        qubits = self._tail.qubits
        instructions = [each for each in self._tail.data if each.name != "barrier"]
        # The measurement's other qubits are still in 0, unless the preparation has used them.
        if used := [index for index in active_qubits(self._head) if index >= self._inputs]:
            at_rest = {each.name: np.zeros(1) for each in self._head.parameters}
            others = self.prepared(at_rest, [used])[0, 0]
            instructions.insert(0, _start(others, [qubits[index] for index in used]))
        circuits = (
            with_instructions(self._tail, [_start(state, qubits[: self._inputs]), *instructions])
            for state in states
        )
        return np.vstack([_exact(circuit, {})[1] for circuit in circuits])


def _start(state: ComplexArray, qubits: Sequence[Qubit]) -> CircuitInstruction:
    return CircuitInstruction(given_state(positive_factor(state)), qubits)
