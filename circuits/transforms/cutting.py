"""Cutting a circuit down, so that a simulator holds fewer qubits and repeats less.

The cuts are exact for any noise that stays on the qubits of its gate. Qubits keep their indices,
which a noise model needs: Aer leaves out those that stay idle.
"""

from collections.abc import Iterable

from qiskit import QuantumCircuit
from qiskit.circuit import CircuitInstruction

from qdecide.circuits.assembly import ready_position
from qdecide.circuits.transforms.structure import active_qubits


def light_cone(circuit: QuantumCircuit, qubits: Iterable[int] = ()) -> QuantumCircuit:
    """Only the steps that can affect a measurement, or the final state of `qubits`."""
    needed, kept = {circuit.qubits[index] for index in qubits}, []
    for step in reversed(circuit.data):
        if step.name == "barrier":
            kept.append(step)
        elif step.clbits or not needed.isdisjoint(step.qubits):
            needed.update(step.qubits)
            kept.append(step)
    return with_steps(circuit, reversed(kept))


def independent_parts(circuit: QuantumCircuit, width: int) -> list[QuantumCircuit]:
    """Circuits that share no bit and make up this one. Small ones join, up to `width` qubits."""
    active = {circuit.qubits[index] for index in active_qubits(circuit)}
    if len(active) <= width:
        return [circuit]
    from scipy.cluster.hierarchy import DisjointSet

    steps = [step for step in circuit.data if step.name != "barrier" and step.qubits]
    groups = DisjointSet([*circuit.qubits, *circuit.clbits])
    for step in steps:
        for bit in (*step.qubits, *step.clbits):
            groups.merge(step.qubits[0], bit)
    parts: list[set[object]] = []
    for qubits in filter(None, (group & active for group in groups.subsets())):
        if parts and len(parts[-1]) + len(qubits) <= width:
            parts[-1] |= qubits
        else:
            parts.append(qubits)
    return [with_steps(circuit, (s for s in steps if s.qubits[0] in part)) for part in parts]


def halves(circuit: QuantumCircuit) -> tuple[QuantumCircuit, QuantumCircuit]:
    """The preparation and the measurement of a `prepared` circuit, without the barrier between."""
    cut = ready_position(circuit)
    return with_steps(circuit, circuit.data[:cut]), with_steps(circuit, circuit.data[cut + 1 :])


def with_steps(circuit: QuantumCircuit, steps: Iterable[CircuitInstruction]) -> QuantumCircuit:
    """A circuit on the same bits, with other steps."""
    result = circuit.copy_empty_like()
    for step in steps:
        result.append(step, copy=False)
    return result
