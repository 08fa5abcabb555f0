"""Adding a qubit to a binary counter, with gates that are right up to known signs."""

from functools import cache
from math import pi

import numpy as np
from qiskit import QuantumCircuit
from qiskit.quantum_info import Operator

from qdecide.circuits.components import CARRY, Component
from qdecide.estimators.arrays import IntArray
from qdecide.estimators.checks import whole_number

MAX_COUNTER_BITS = 20
# A counter of more bits than this passes its carry through spare qubits, which is then cheaper.
_DIRECT_BITS = 3


class Increment(Component):
    r"""Add a qubit to a counter: $|x, v\rangle \to s_{x,v} |x, v + x \bmod 2^b\rangle$.

    It takes 1, 4 and 10 CX for one to three bits, and 7 for each further bit. The signs $s$ are
    the price of that; the Schur transform absorbs them into its rotations.

    Its registers are `control`, `counter` (from the lowest bit) and, past three bits, `carry`,
    which starts and ends in 0.

    Args:
        bits: The width b of the counter, from 1 to 20.

    Attributes:
        signs: The table of the signs, indexed by `[x, v]`.

    Raises:
        InputError: If `bits` is not a whole number in that range.

    Examples:
        >>> Increment(4).registers
        {'control': 1, 'counter': 4, 'carry': 1}
    """

    def __init__(self, bits: int) -> None:
        self.bits = bits = whole_number("bits", bits, most=MAX_COUNTER_BITS)
        registers = {"control": 1, "counter": bits, CARRY: carry_width(bits)}
        super().__init__(f"increment_{bits}", "+1", registers, self._append_gates)
        self.signs = _signs(bits)

    def _append_gates(self, circuit: QuantumCircuit) -> None:
        circuit.compose(_gates(self.bits), inplace=True)


def carry_width(bits: int) -> int:
    """Count the carry qubits of a counter.

    Args:
        bits: The counter's width.

    Returns:
        The size of the `carry` register of `Increment(bits)`.
    """
    return max(0, bits - _DIRECT_BITS)


def margolus() -> QuantumCircuit:
    """Build Margolus's gate, in three CZ.

    Returns:
        A Toffoli gate on qubit 2, but for the sign -1 where just qubits 1 and 2 are set.
    """
    circuit = QuantumCircuit(3)
    _turn_by_both(circuit, 2, -pi / 4)
    return circuit


@cache
def _gates(bits: int) -> QuantumCircuit:
    circuit = QuantumCircuit(1 + bits + carry_width(bits))
    if bits > _DIRECT_BITS:
        carry = [0, 1, bits + 1]
        upper = [bits + 1, *range(2, bits + 1), *range(bits + 2, circuit.num_qubits)]
        circuit.compose(margolus(), carry, inplace=True)
        circuit.compose(_gates(bits - 1), upper, inplace=True)
        circuit.compose(margolus().inverse(), carry, inplace=True)
    elif bits == 2:
        circuit.compose(margolus(), inplace=True)
    elif bits == 3:
        # The top bit flips if the middle one falls. So it makes half of the turn if a carry enters
        # the middle bit, and half for the difference between that bit before and after.
        _turn_by_both(circuit, 3, pi / 8)
        circuit.cz(2, 3)
        circuit.ry(pi / 4, 3)
        circuit.cz(2, 3)
        circuit.compose(margolus(), range(3), inplace=True)
        circuit.cz(2, 3)
        circuit.ry(-pi / 4, 3)
    circuit.cx(0, 1)
    return circuit


@cache
def _signs(bits: int) -> IntArray:
    if bits <= _DIRECT_BITS:
        signs = (
            Operator(_gates(bits)).data.real.sum(axis=0).round().astype(np.int64).reshape(-1, 2).T
        )
    else:
        added, values = np.ogrid[:2, : 2**bits]
        signs = _signs(bits - 1)[added & values & 1, values >> 1]
    signs.flags.writeable = False
    return np.asarray(signs)


def _turn_by_both(circuit: QuantumCircuit, target: int, angle: float) -> None:
    """Rotate by four times `angle` if qubits 0 and 1 are set, and leave a CZ with qubit 1."""
    circuit.ry(angle, target)
    for control, sign in ((0, -1), (1, 1), (0, -1)):
        circuit.cz(control, target)
        circuit.ry(sign * angle, target)
