"""Adding a qubit to a binary counter, with gates that are right up to known signs."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from qiskit import QuantumCircuit

from qdecide.circuits.schur.multiplexor import multiplexor
from qdecide.estimators.arrays import IntArray

# A counter of more bits than this passes its carry through spare qubits, which is then cheaper.
_DIRECT_BITS = 3


@dataclass(frozen=True)
class Increment:
    """|x, v> -> signs[x, v] |x, v + x mod 2^bits>.

    Its qubits are x, the counter from its lowest bit, and spares that start and end in 0.
    """

    circuit: QuantumCircuit
    signs: IntArray


def spares_for(bits: int) -> int:
    """How many spare qubits a counter of this width needs."""
    return max(0, bits - _DIRECT_BITS)


@cache
def increment(bits: int) -> Increment:
    """A controlled increment: 1, 4 and 11 CX for 1 to 3 bits, and 7 for each further bit."""
    circuit = QuantumCircuit(1 + bits + spares_for(bits))
    added, values = np.ogrid[:2, : 2**bits]
    signs = np.ones((2, 2**bits), dtype=np.int64)
    if spares_for(bits):
        upper, carry = increment(bits - 1), _flip_if_all(2)[0]
        circuit.compose(carry, [0, 1, bits + 1], inplace=True)
        rest = [bits + 1, *range(2, bits + 1), *range(bits + 2, circuit.num_qubits)]
        circuit.compose(upper.circuit, rest, inplace=True)
        circuit.compose(carry.inverse(), [0, 1, bits + 1], inplace=True)
        signs = upper.signs[added & values & 1, values >> 1]
    else:
        for target in range(bits, 1, -1):
            flip, flip_signs = _flip_if_all(target)
            circuit.compose(flip, range(target + 1), inplace=True)
            signs = signs * flip_signs[(added | values << 1) % 2 ** (target + 1)]
    circuit.cx(0, 1)
    return Increment(circuit, signs)


@cache
def _flip_if_all(controls: int) -> tuple[QuantumCircuit, IntArray]:
    """Flip the last qubit if all others are set, and the sign that each input string gains."""
    patterns = range(2**controls)
    gates, circuit = multiplexor(frozenset(patterns), controls), QuantumCircuit(controls + 1)
    angles = {pattern: np.pi / 2 * (pattern == patterns[-1]) for pattern in patterns}
    gates.append(circuit, range(controls), controls, angles)
    from_zero = [1] * patterns[-1] + [gates.end_sign(patterns[-1])]
    from_one = [*map(gates.end_sign, patterns[:-1]), -1]
    return circuit, np.array(from_zero + from_one)
