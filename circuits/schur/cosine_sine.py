"""Real orthogonal maps as multiplexed rotations, right only on the states that can occur.

The cosine-sine decomposition splits a map into one on all qubits but the first, a rotation of the
first that the others control, and another map on the others. Between the two, amplitudes are
packed into the lowest levels. So the gates grow with the number of amplitudes in use, and not with
the number of qubits, as those of a general synthesis do.
"""

import math
from collections.abc import Sequence

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Qubit
from scipy.linalg import cossin

from qdecide.circuits.schur.multiplexor import rotate
from qdecide.estimators.arrays import FloatArray

_ZERO = 1e-12


def steer(
    circuit: QuantumCircuit, qubits: Sequence[Qubit], start: FloatArray, goal: FloatArray
) -> FloatArray:
    """Append gates that take some real states to others, up to a sign on each basis state.

    Args:
        circuit: The circuit to extend.
        qubits: The qubits to act on, from the lowest bit. Any that the map leaves unchanged should
            come first, as they then serve only as controls.
        start: The states as columns, with a row for each value of the qubits.
        goal: What they must become. The columns have the same inner products as those of `start`.

    Returns:
        The sign by which each row of the result differs from that of `goal`.
    """
    return _signs(_steer(circuit, list(qubits), 0, start, goal), goal)


def _steer(
    circuit: QuantumCircuit, qubits: list[Qubit], bit: int, start: FloatArray, goal: FloatArray
) -> FloatArray:
    """Act on the qubits from `bit` on, controlled by the earlier ones, and return the states."""
    if bit == len(qubits):
        return start
    # The axes are the later qubits, this qubit, the earlier qubits, and the states.
    axes = (-1, 2, 2**bit, start.shape[1])
    given, wanted = start.reshape(axes), goal.reshape(axes)
    used = np.flatnonzero(np.abs(given).max(axis=(0, 1, 3)) > _ZERO).tolist()
    blocks = {block: _compressed(given[:, :, block], wanted[:, :, block]) for block in used}
    if all(_is_control(*halves) for halves in blocks.values()):
        return _steer(circuit, qubits, bit + 1, start, goal)

    packed = np.zeros_like(given)
    angles: dict[tuple[int, int], float] = {}
    for block, halves in blocks.items():
        pairs, turns = _pairs(*halves)
        packed[: len(pairs), :, block] = pairs
        angles |= {(level, block): turn for level, turn in enumerate(turns.tolist())}
    states = _steer(circuit, qubits, bit + 1, start, packed.reshape(start.shape)).reshape(axes)
    flips = _signs(states, packed).prod(axis=1)
    # An angle matters only modulo π. Reducing it lets `rotate` see which ones are equal.
    turns_by_pattern = {
        level << bit | block: (turn * flips[level, block] + 1) % math.pi - 1
        for (level, block), turn in angles.items()
    }
    signs = rotate(circuit, qubits[:bit] + qubits[bit + 1 :], qubits[bit], turns_by_pattern)
    turned = np.zeros_like(states)
    for pattern, turn in turns_by_pattern.items():
        (level, block), cos, sin = divmod(pattern, 2**bit), math.cos(turn), math.sin(turn)
        matrix = np.array([[cos, -sin], [signs[pattern] * sin, signs[pattern] * cos]])
        turned[level, :, block] = matrix @ states[level, :, block]
    return _steer(circuit, qubits, bit + 1, turned.reshape(start.shape), goal)


def _compressed(given: FloatArray, wanted: FloatArray) -> FloatArray:
    """Both sets of states in few rows, indexed by the set, the qubit's value and the row."""
    halves = np.stack([given, wanted]).swapaxes(1, 2)
    halves = halves[:, :, halves.any(axis=(0, 1, 3))]
    _, values, vectors = np.linalg.svd(halves, full_matrices=False)
    return np.asarray((values[..., None] * vectors)[:, :, (values > _ZERO).any(axis=(0, 1))])


def _is_control(given: FloatArray, wanted: FloatArray) -> bool:
    """Whether the other qubits alone can take each half of the states to its goal."""
    halves = zip(given, wanted, strict=True)
    return all(np.abs(_orthogonal_map(a, b) @ a - b).max() < _ZERO for a, b in halves)


def _pairs(given: FloatArray, wanted: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Pairs of rows that span the two halves of `given`, and the angle by which each must turn."""
    size, whole = given.shape[1], _orthogonal_map(np.concatenate(given), np.concatenate(wanted))
    _, angles, (zero, one) = cossin(whole, size, size, separate=True)
    pairs = np.stack([zero @ given[0], one @ given[1]], axis=1)
    used = np.abs(pairs).max(axis=(1, 2)) > _ZERO
    return pairs[used], angles[used]


def _orthogonal_map(before: FloatArray, after: FloatArray) -> FloatArray:
    """A matrix that takes `before` to `after`, if their columns have the same inner products."""
    # Taking the largest directions first keeps the errors of the smallest ones out of them.
    sources, _, mixing = np.linalg.svd(before, full_matrices=len(before) > before.shape[1])
    images, triangle = np.linalg.qr(after @ mixing.T, mode="complete")
    images[:, np.flatnonzero(triangle.diagonal() < 0)] *= -1
    return np.asarray(images @ sources.T)


def _signs(states: FloatArray, goal: FloatArray) -> FloatArray:
    return np.where((states * goal).sum(axis=-1) < 0, -1.0, 1.0)
