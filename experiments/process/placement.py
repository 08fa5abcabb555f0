"""Keeping a process in place: each qubit is prepared and measured on the same physical one."""

import rustworkx
from qiskit import QuantumCircuit
from qiskit.circuit import Barrier, CircuitInstruction

from qdecide.circuits.assembly import ready_qubits
from qdecide.circuits.process.readout import START, start_position
from qdecide.circuits.transforms.structure import with_instructions
from qdecide.experiments.backends.compiling import compile_for, live_target
from qdecide.experiments.backends.device import Device


def in_place(device: Device, compiled: QuantumCircuit, qubits: int) -> QuantumCircuit:
    """Undo the net movement that routing gave a process, by swaps that become part of it.

    The calibration of a physical qubit then holds for both ends of one qubit of the process.

    Args:
        device: The device.
        compiled: A `ProcessReadout`'s circuit, compiled for it.
        qubits: The number of qubits of the process.

    Returns:
        The circuit, unchanged if nothing moved. Otherwise it starts at its first barrier.
    """
    cut, ends = start_position(compiled), ready_qubits(compiled)[:qubits]
    starts = [compiled.find_bit(qubit).index for qubit in compiled.data[cut].qubits[:qubits]]
    if starts == ends:
        return compiled
    couplers = live_target(device.target).build_coupling_map().graph.to_undirected(multigraph=False)
    swaps = QuantumCircuit(compiled.num_qubits)
    for pair in rustworkx.graph_token_swapper(
        couplers, dict(zip(ends, starts, strict=True)), seed=0
    ):
        swaps.swap(*pair)
    moves = compile_for(device, swaps, layout=range(swaps.num_qubits), optimise=False)
    head = compiled.copy_empty_like().compose(moves)
    barrier = CircuitInstruction(Barrier(qubits, label=START), [head.qubits[each] for each in ends])
    return with_instructions(compiled, [barrier, *head.data, *compiled.data[cut + 1 :]])
