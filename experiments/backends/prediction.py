"""What a circuit gives exactly: its ideal state, and its outcomes under a device's noise."""

from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Qubit
from qiskit.circuit.library import CXGate
from qiskit.transpiler import Target

from qdecide.circuits.bits import qubits_for
from qdecide.circuits.transforms.channels import (
    channel,
    dilated,
    starting_in,
    with_pure_states,
)
from qdecide.circuits.transforms.simplifying import (
    finishing_early,
    independent_parts,
    light_cone,
)
from qdecide.circuits.transforms.structure import (
    WAITING,
    active_qubits,
    halves,
    indices_of,
    measures_last,
    on_qubits,
    with_instructions,
)
from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.errors import InputError
from qdecide.experiments.backends.aer import aer_result, with_aer_states, with_initial_statevector
from qdecide.experiments.backends.branching import BranchingSampler, stages_of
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
    if (states := reduced_states(light_cone(cut, wanted), [wanted], {})) is None:
        return None
    first = dim * sum(value << place for place, value in enumerate(postselect.values()))
    state = states[0, 0, first : first + dim, first : first + dim]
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


def reduced_states(
    circuit: QuantumCircuit,
    groups: Sequence[Sequence[int]],
    values: Mapping[str, FloatArray],
    most: int = MAX_IDEAL_QUBITS,
) -> ComplexArray | None:
    """Compute the states that a circuit leaves on some groups of qubits.

    Args:
        circuit: A circuit of Aer's instructions, channels and given states.
        groups: The indices of each group's qubits, from its qubit 0 on. All have one size.
        values: A column under each parameter's name. Without parameters there is one row.
        most: The most qubits of a statevector. A density matrix may have half as many.

    Returns:
        The density matrices, indexed by the row and then the group. They are None if the circuit
        has control flow or is too wide.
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
    wanted = [[circuit.qubits[index] for index in group] for group in groups]
    used = dict.fromkeys(chain(*wanted, *(each.qubits for each in instructions)))
    mixed = with_pure_states(on_qubits(circuit, used, instructions))
    method, ready, width = "density_matrix", with_aer_states(mixed), 2 * mixed.num_qubits
    # Aer's density matrices take no `initialize`, which a wide given state needs.
    if "initialize" in ready.count_ops():
        width = most + 1
    if (pure := dilated(mixed, min(width, most))) is not None:
        method, ready, width = "statevector", with_initial_statevector(pure), pure.num_qubits
    if width > most:
        return None
    for label, group in enumerate(wanted):
        ready.append(SaveDensityMatrix(len(group), label=str(label)), group)
    rows = next(map(len, values.values()), 1)
    seconds = 1e-9 * rows * 2**width * (len(ready) + 2 ** len(groups[0]))
    simulator = AerSimulator(method=method, enable_truncation=False)
    result = aer_result(simulator, ready, seconds, values, shots=1)
    saved = map(result.data, range(len(result.results)))
    return np.array([[own[str(label)] for label in range(len(groups))] for own in saved])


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
    return [_exact(part, values) for part in parts]


def _exact(
    circuit: QuantumCircuit, values: Mapping[str, FloatArray]
) -> tuple[list[int], FloatArray]:
    """The measured bits of a circuit without barriers, and their probabilities in each row."""
    clbits = sorted(indices_of(circuit, {bit for each in circuit.data for bit in each.clbits}))
    stages = stages_of(finishing_early(circuit))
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
        self._head, self._tail = halves(with_noise(compiled, target))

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
        return np.asarray(reduced_states(self._head, groups, values))

    def probabilities(self, states: ComplexArray) -> FloatArray:
        """Compute the outcome probabilities for some states of the inputs at the barrier.

        Args:
            states: Density matrices of all the inputs together.

        Returns:
            The probabilities, readout errors included, indexed by the state and then the outcome.
        """
        tail = with_instructions(self._tail, (i for i in self._tail.data if i.name != "barrier"))
        # The measurement's other qubits are still in 0, unless the preparation has used them.
        if used := [index for index in active_qubits(self._head) if index >= self._inputs]:
            at_rest = {each.name: np.zeros(1) for each in self._head.parameters}
            tail = starting_in(self.prepared(at_rest, [used])[0, 0], used, tail)
        circuits = (starting_in(state, range(self._inputs), tail) for state in states)
        return np.vstack([_exact(circuit, {})[1] for circuit in circuits])
