"""Merging runs of gates into matrices, once, for a circuit that Aer will run many times.

Aer repeats its own fusion for every set of parameters, and has none for matrix product states,
where each gate between distant qubits costs a chain of decompositions.
"""

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction, Qubit
from qiskit.circuit.library import UnitaryGate
from qiskit.quantum_info import Operator


def fused(circuit: QuantumCircuit, width: int) -> QuantumCircuit:
    """The same circuit, with each run of fixed gates on up to `width` qubits as one gate."""
    result = circuit.copy_empty_like()
    run: list[CircuitInstruction] = []
    qubits: dict[Qubit, None] = {}

    def flush() -> None:
        # Gates on single qubits stay apart: one matrix for all would tie unrelated qubits together.
        if len(run) > len(qubits) and any(len(step.qubits) > 1 for step in run):
            block = QuantumCircuit.from_instructions(run, qubits=list(qubits))
            result.append(UnitaryGate(Operator(block), check_input=False), list(qubits), copy=False)
        else:
            for step in run:
                result.append(step, copy=False)
        run.clear()
        qubits.clear()

    for step in circuit.data:
        is_fixed_gate = step.is_standard_gate() and not step.is_parameterized()
        if not is_fixed_gate or len(qubits.keys() | set(step.qubits)) > width:
            flush()
        if is_fixed_gate:
            run.append(step)
            qubits.update(dict.fromkeys(step.qubits))
        else:
            result.append(step, copy=False)
    flush()
    return result


def on_a_line(circuit: QuantumCircuit) -> QuantumCircuit:
    """The same circuit with swaps, so that each gate acts on neighbours in a chain.

    Qubits start in the order of their first use, and those of a gate move to the one that has
    waited longest. A cascade's counters so travel past its systems, which keeps the bonds of a
    matrix product state small. Aer's own reordering can be a hundred times slower.
    """
    joint = [step for step in circuit.data if step.name != "barrier" and len(step.qubits) > 1]
    chain = list(dict.fromkeys([*(q for step in joint for q in step.qubits), *circuit.qubits]))
    last_used = dict.fromkeys(chain, -1)
    result = circuit.copy_empty_like()
    for time, step in enumerate(circuit.data):
        if step.name == "barrier":
            continue
        places = sorted(map(chain.index, step.qubits))
        anchor = min(range(len(places)), key=lambda i: (last_used[chain[places[i]]], -i))
        for i in sorted(range(len(places)), key=lambda i: abs(i - anchor)):
            goal, direction = places[anchor] + i - anchor, 1 if i < anchor else -1
            for here in range(places[i], goal, direction):
                chain[here], chain[here + direction] = chain[here + direction], chain[here]
                result.swap(here, here + direction)
        if len(places) > 1:
            last_used |= dict.fromkeys(step.qubits, time)
        result.append(
            step.operation, [chain.index(q) for q in step.qubits], step.clbits, copy=False
        )
    return result
