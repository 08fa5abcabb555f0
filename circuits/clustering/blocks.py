"""Clustering large systems in blocks of up to three, with a short circuit on each bit of a block.

The classical success collapses as the dimension grows. These circuits keep most of their success,
and are short enough for today's devices.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from qiskit import ClassicalRegister, QuantumCircuit
from qiskit.primitives import BitArray
from qiskit.quantum_info import Operator

from qdecide.circuits.bits import qubits_for
from qdecide.circuits.clustering.short import short_circuits
from qdecide.circuits.line_preparation import line_state_circuit
from qdecide.estimators.clustering.blocks import BlockDecoder

# On a pair this is a Bell measurement of each bit, which is the swap test in any dimension. On
# three systems a search found no better circuit without an ancilla.
_SHORT = {2: "short-1", 3: "short-5"}
MAX_BLOCK_SYSTEMS = max(_SHORT)


def block_decoder(sizes: Sequence[int], dim: int, intact: float) -> BlockDecoder:
    """Make the joint decoding of blocks of these sizes. `BlockDecoder` describes `intact`."""
    unitaries = [Operator(_bit_gates(size)).data for size in sizes]
    return BlockDecoder(unitaries, qubits_for(dim), intact)


def block_circuit(sizes: Sequence[int], dim: int, *, on_line: bool) -> QuantumCircuit:
    """Build blocks that share no gate. Each prepares its systems and, past a barrier, reads them.

    Args:
        sizes: The number of systems in each block, from 1 to 3.
        dim: Their dimension.
        on_line: Whether only neighbours share gates. Swaps then bring equal bits together.

    Returns:
        The circuit, with the parameters of `line_state_circuit` and the bits of `BlockDecoder`.
    """
    circuit, width, first = line_state_circuit(sum(sizes), dim), qubits_for(dim), 0
    circuit.name = "clustering"
    circuit.add_register(ClassicalRegister(circuit.num_qubits, "outcome"))
    for size in sizes:
        own = range(first, first := first + size * width)
        circuit.barrier(own)
        circuit.compose(block_measurement(size, width, on_line=on_line), own, own, inplace=True)
    return circuit


def _bit_gates(size: int) -> QuantumCircuit:
    """The gates on one bit of a block. A single system is only read."""
    found = (short.gates for short in short_circuits(size) if short.name == _SHORT[size])
    return next(found, QuantumCircuit(1))


def swap_test_fails(shots: BitArray, width: int) -> NDArray[np.bool_]:
    """Tell whether each shot of a block of two has found an odd number of singlets."""
    bits = shots.to_bool_array(order="little")[..., : 2 * width]
    # The short circuit takes a singlet to a 1 on its first qubit and a 0 on its second.
    return np.asarray(np.logical_xor.reduce(bits[..., ::2] & ~bits[..., 1::2], axis=-1))


def block_measurement(size: int, width: int, *, on_line: bool) -> QuantumCircuit:
    """Build the measurement of one block, whose systems have `width` qubits each."""
    circuit = QuantumCircuit(size * width, size * width)
    # For each qubit, the clbit that will hold its reading.
    clbits = [size * bit + system for system in range(size) for bit in range(width)]
    while on_line and clbits != sorted(clbits):
        for low in [low for low in range(len(clbits) - 1) if clbits[low] > clbits[low + 1]]:
            # Transpilers take out a swap gate, and would then route the circuit in their own way.
            circuit.cx([low, low + 1, low], [low + 1, low, low + 1])
            clbits[low : low + 2] = clbits[low + 1], clbits[low]
    for first in range(0, len(clbits), size):
        qubits = [clbits.index(first + system) for system in range(size)]
        circuit.compose(_bit_gates(size), qubits, inplace=True)
    circuit.measure(circuit.qubits, clbits)
    return circuit
