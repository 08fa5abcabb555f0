"""Merging runs of gates into matrices, once, for a circuit that Aer will run many times.

Aer repeats its own fusion for every set of parameters, and has none for matrix product states,
where each gate between distant qubits costs a chain of decompositions.
"""

from functools import lru_cache

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Qubit
from qiskit.circuit.library import UnitaryGate
from qiskit.quantum_info import Operator

from qdecide.circuits.transforms.channels import KRAUS, channel
from qdecide.circuits.transforms.definitions import STANDARD
from qdecide.circuits.transforms.rewriting import with_instructions
from qdecide.circuits.transforms.structure import tracked
from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.transfer_matrices import kraus_operators, transfer_matrix

_RESET = np.array([[[1, 0], [0, 0]], [[0, 1], [0, 0]]], dtype=complex)


def fused(circuit: QuantumCircuit, width: int) -> QuantumCircuit:
    """Merge each run of gates without parameters into one matrix.

    Args:
        circuit: Any circuit.
        width: The most qubits that a run may span.

    Returns:
        A circuit that acts in the same way.
    """
    result = circuit.copy_empty_like()
    run: list[CircuitInstruction] = []
    qubits: dict[Qubit, None] = {}

    def flush() -> None:
        # A qubit that no joint gate touches stays apart, or the matrix would tie it to the rest.
        joint = {qubit for each in run if len(each.qubits) > 1 for qubit in each.qubits}
        merged = [each for each in run if not joint.isdisjoint(each.qubits)]
        is_worthwhile = len(merged) > len(joint)
        for instruction in run:
            if not is_worthwhile or joint.isdisjoint(instruction.qubits):
                result.append(instruction, copy=False)
        if is_worthwhile:
            span = [qubit for qubit in qubits if qubit in joint]
            block = QuantumCircuit.from_instructions(merged, qubits=span)
            result.append(UnitaryGate(Operator(block), check_input=False), span, copy=False)
        run.clear()
        qubits.clear()

    for instruction in tracked(circuit, "Merging gates"):
        is_fixed_gate = instruction.is_standard_gate() and not instruction.is_parameterized()
        if not is_fixed_gate or len(qubits.keys() | set(instruction.qubits)) > width:
            flush()
        if is_fixed_gate:
            run.append(instruction)
            qubits.update(dict.fromkeys(instruction.qubits))
        else:
            result.append(instruction, copy=False)
    flush()
    return result


def fused_channels(circuit: QuantumCircuit) -> QuantumCircuit:
    """Merge the gates and the noise on each qubit, or pair of qubits, into one channel.

    Args:
        circuit: A circuit without control flow or barriers.

    Returns:
        A circuit that acts in the same way. Gates with parameters stay as they are.
    """
    runs: list[list[CircuitInstruction]] = []
    # The run that a qubit's next instruction may join, and the qubits of that run.
    open_runs: dict[Qubit, tuple[list[CircuitInstruction], set[Qubit]]] = {}
    for instruction in tracked(circuit, "Merging gates"):
        qubits = set(instruction.qubits)
        is_channel = instruction.is_standard_gate() or instruction.name in (
            KRAUS,
            "reset",
            "unitary",
        )
        if not is_channel or instruction.is_parameterized() or len(qubits) > 2:
            runs.append([instruction])
            for qubit in qubits:
                open_runs.pop(qubit, None)
            continue
        earlier = [open_runs.get(qubit, ([], set())) for qubit in instruction.qubits]
        if earlier[0][0] and all(run is earlier[0][0] for run, _ in earlier):
            earlier[0][0].append(instruction)
            continue
        runs.append([])
        for run, own in earlier:
            if len(own) == 1:
                runs[-1] += run
                run.clear()
        runs[-1].append(instruction)
        open_runs |= dict.fromkeys(qubits, (runs[-1], qubits))
    return with_instructions(circuit, (_as_channel(run) for run in runs if run))


def instruction_transfer_matrix(instruction: CircuitInstruction) -> FloatArray:
    """Give the Pauli transfer matrix of one instruction.

    Args:
        instruction: A gate without unbound parameters, a Kraus channel or a reset.

    Returns:
        The matrix, which must not be changed.
    """
    if instruction.is_standard_gate():
        return _gate_transfer_matrix(instruction.name, *instruction.params)
    kraus = _RESET if instruction.name == "reset" else np.array(instruction.operation.params)
    return transfer_matrix(kraus)


@lru_cache(maxsize=1000)
def _gate_transfer_matrix(name: str, *angles: float) -> FloatArray:
    return transfer_matrix(STANDARD[name].base_class(*angles).to_matrix()[None])


def _as_channel(run: list[CircuitInstruction]) -> CircuitInstruction:
    if len(run) == 1:
        return run[0]
    qubits = max((instruction.qubits for instruction in run), key=len)
    total = np.eye(4 ** len(qubits))
    for instruction in run:
        matrix = instruction_transfer_matrix(instruction)
        if instruction.qubits == qubits:
            total = matrix @ total
        elif len(instruction.qubits) == 2:
            total = matrix.reshape(4, 4, 4, 4).transpose(1, 0, 3, 2).reshape(16, 16) @ total
        else:
            # The second qubit has the higher digit.
            shape = (4, 64) if instruction.qubits[0] == qubits[1] else (4, 4, 16)
            total = (matrix @ total.reshape(shape)).reshape(16, 16)
    kraus = kraus_operators(total)
    operation = channel(kraus) if len(kraus) > 1 else UnitaryGate(kraus[0], check_input=False)
    return CircuitInstruction(operation, qubits)


def on_a_line(circuit: QuantumCircuit) -> QuantumCircuit:
    """Add swaps, so that each gate acts on neighbours in a chain.

    Qubits start in the order of their first use, and those of a gate move to the one that has
    waited longest. A cascade's counters so travel past its systems, which keeps the bonds of a
    matrix product state small. Aer's own reordering can be a hundred times slower.

    Args:
        circuit: Any circuit.

    Returns:
        A circuit with the same outcomes.
    """
    joint = [
        instruction
        for instruction in circuit.data
        if instruction.name != "barrier" and len(instruction.qubits) > 1
    ]
    chain = list(
        dict.fromkeys([*(q for instruction in joint for q in instruction.qubits), *circuit.qubits])
    )
    last_used = dict.fromkeys(chain, -1)
    result = circuit.copy_empty_like()
    for time, instruction in enumerate(circuit.data):
        if instruction.name == "barrier":
            continue
        places = sorted(map(chain.index, instruction.qubits))
        anchor = min(range(len(places)), key=lambda i: (last_used[chain[places[i]]], -i))
        for i in sorted(range(len(places)), key=lambda i: abs(i - anchor)):
            goal, direction = places[anchor] + i - anchor, 1 if i < anchor else -1
            for here in range(places[i], goal, direction):
                chain[here], chain[here + direction] = chain[here + direction], chain[here]
                result.swap(here, here + direction)
        if len(places) > 1:
            last_used |= dict.fromkeys(instruction.qubits, time)
        result.append(
            instruction.operation,
            [chain.index(q) for q in instruction.qubits],
            instruction.clbits,
            copy=False,
        )
    return result
