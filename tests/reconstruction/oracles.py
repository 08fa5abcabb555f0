"""Slow, obvious twins: Pauli statistics from plain matrices, and random states."""

from functools import reduce
from itertools import product

import numpy as np

# Each row is the bra of an outcome.
BASES = {
    "X": np.array([[1, 1], [1, -1]]) / 2**0.5,
    "Y": np.array([[1, -1j], [1, 1j]]) / 2**0.5,
    "Z": np.eye(2),
}
# Qubit 0 in |+i>, and qubit 1 in |1>.
ASYMMETRIC = np.array([0, 0, 1, 1j]) / 2**0.5


def projector(vector):
    return np.outer(vector, np.conj(vector))


def random_state(dim, rng, rank=None):
    factor = rng.standard_normal((dim, 2 * (rank or dim))).view(complex)
    return factor @ factor.conj().T / np.linalg.norm(factor) ** 2


def noisy_ghz(qubits):
    vector = np.zeros(2**qubits)
    vector[[0, -1]] = 0.5**0.5
    return vector, 0.98 * projector(vector) + 0.02 * np.eye(2**qubits) / 2**qubits


def dephased_ghz(qubits, phase, flips):
    """A GHZ state with a phase, and the state whose sign flips in a share `flips` of the shots."""
    vector = noisy_ghz(qubits)[0] * np.exp(1j * phase * (np.arange(2**qubits) > 0))
    other = vector * np.where(np.arange(2**qubits) > 0, -1, 1)
    return vector, (1 - flips) * projector(vector) + flips * projector(other)


def labels(qubits, letters="XYZ"):
    return ["".join(each) for each in product(letters, repeat=qubits)]


def bras(setting):
    return reduce(np.kron, [BASES[letter] for letter in setting])


def probabilities(state, setting):
    found = np.diag(bras(setting) @ state @ bras(setting).conj().T).real.clip(0)
    return found / found.sum()


def pauli_counts(state, shots, rng, settings=None, confusion=None):
    """Counts by setting. `confusion[read, true]` acts on whole bit strings."""
    qubits = len(state).bit_length() - 1
    confusion = np.eye(len(state)) if confusion is None else confusion
    return {
        setting: {
            f"{bits:0{qubits}b}": int(count)
            for bits, count in enumerate(
                rng.multinomial(shots, confusion @ probabilities(state, setting))
            )
            if count
        }
        for setting in settings or labels(qubits)
    }


def effects_and_counts(counts):
    """Every observed outcome's projector, and its count."""
    pairs = [(s, int(bits, 2), n) for s, outcomes in counts.items() for bits, n in outcomes.items()]
    effects = np.array([projector(bras(setting)[index].conj()) for setting, index, _ in pairs])
    return effects, np.array([count for _, _, count in pairs])


def log_likelihood(states, counts):
    effects, numbers = effects_and_counts(counts)
    return np.log(np.einsum("kij,...ji->...k", effects, states).real) @ numbers
