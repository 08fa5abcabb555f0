"""Effects written out in full by `np.kron`, with no code of the product."""

from functools import reduce
from itertools import product

import numpy as np

KETS = {
    "H": [1, 0],
    "V": [0, 1],
    "D": np.array([1, 1]) / 2**0.5,
    "A": np.array([1, -1]) / 2**0.5,
    "R": np.array([1, 1j]) / 2**0.5,
    "L": np.array([1, -1j]) / 2**0.5,
}
BASES = {"X": "DA", "Y": "RL", "Z": "HV"}
# No qubit order, and no conjugation, leaves this state as it is.
PSI = np.array([0.8, 0.36, 0.48j, 0])
RHO = 0.8 * np.outer(PSI, PSI.conj()) + 0.05 * np.eye(4)


def kron(factors):
    return reduce(np.kron, factors)


def ket(label):
    return kron([np.asarray(KETS[letter], dtype=complex) for letter in label])


def born(state, label):
    return np.vdot(ket(label), state @ ket(label)).real


def random_state(dim, rng):
    factor = rng.standard_normal((dim, 2 * dim)).view(complex)
    return factor @ factor.conj().T / np.vdot(factor, factor).real


def labels(letters, width):
    return ["".join(each) for each in product(letters, repeat=width)]


def projector(setting, bits):
    return "".join(BASES[letter][int(bit)] for letter, bit in zip(setting, bits, strict=True))


def pauli_counts(state, shots):
    """The expected counts of every setting, rounded."""
    width = len(state).bit_length() - 1
    return {
        setting: {
            bits: round(
                shots * born(state, [BASES[s][int(b)] for s, b in zip(setting, bits, strict=True)])
            )
            for bits in labels("01", width)
        }
        for setting in labels("XYZ", width)
    }


def written_out(parts):
    """The effects of a product, given from system 0 on, with system 0's outcome fastest."""
    return np.array([kron(each) for each in product(*parts[::-1])])
