"""The first stage for qudits: moving the coupling path of the systems into a register of qubits.

A register in the superposition of all permutations permutes the systems, by controlled swaps whose
number grows as log d. A Fourier transform of that register, which does not depend on d, then
holds the path, as the Schur transform of qubits would.
"""

from functools import cache

import numpy as np
from qiskit import QuantumCircuit
from scipy.linalg import block_diag

from qdecide.circuits.bits import qubits_for
from qdecide.circuits.schur.cascade import Cascade, shape_width
from qdecide.circuits.synthesis import completed, isometry_circuit, state_circuit
from qdecide.estimators.symmetric_group.fourier import coset_swaps, fourier_step
from qdecide.estimators.symmetric_group.irreps import paths

MAX_QUDITS = 6


def couple_qudits(systems: int, dim: int) -> Cascade:
    """A cascade whose path qubits hold the path of the systems, as after `couple_all`."""
    width = qubits_for(dim)
    circuit = QuantumCircuit(systems * width + sum(n.bit_length() for n in range(systems)))
    free = iter(range(systems * width, circuit.num_qubits))
    digits = [[next(free) for _ in range(n.bit_length())] for n in range(systems)]
    for n in range(1, systems):
        circuit.compose(state_circuit(np.full(n + 1, (n + 1) ** -0.5)), digits[n], inplace=True)
        for control, swaps in zip(digits[n], coset_swaps(n), strict=True):
            for first, second in swaps:
                for level in range(width):
                    circuit.cswap(control, first * width + level, second * width + level)

    # System 0 has no path bit. Each later step leaves its own on the first qubit of its digit.
    cascade = Cascade(circuit, [0, *(digit[0] for digit in digits[1:])])
    basis_bits: list[int] = []
    for n in range(1, systems):
        targets, controls = [*digits[n], *basis_bits], cascade.shape_bits[: shape_width(n)]
        circuit.compose(_step(n), [*targets, *controls], inplace=True)
        basis_bits = targets[1:][: _basis_width(n + 1)]
        if n + 1 < systems:
            cascade.count_path_bit(n)
    return cascade


def _basis_width(systems: int) -> int:
    return qubits_for(max(len(paths(systems, shape)) for shape in range(systems // 2 + 1)))


@cache
def _step(n: int) -> QuantumCircuit:
    """(coset, basis vector) -> (path bit, new basis vector), under the control of the shape."""
    cosets, bases = 2 ** n.bit_length(), 2 ** _basis_width(n)
    rng, blocks = np.random.default_rng(0), []
    for shape in range(2 ** shape_width(n)):
        rows = np.zeros((bases * cosets // 2, 2, bases, cosets), dtype=complex)
        for row, amplitudes in fourier_step(n, shape).items() if 2 * shape <= n else ():
            later, earlier, _ = amplitudes.shape
            rows[:later, row, :earlier, : n + 1] = amplitudes
        # The other rows are shapes that two states cannot give, so any unitary ending serves.
        matrix = rows.reshape(bases * cosets, -1)
        given = matrix.any(axis=1)
        unitary = completed(matrix[given].T, rng).T
        matrix[~given] = unitary[given.sum() :]
        blocks.append(matrix)
    return isometry_circuit(block_diag(*blocks))
