"""The product bases in which one more shot would lower a variance most."""

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray

_STEPS = 20
# An axis this close to Z or to the equator is as good as one exactly there.
_NEAR = 0.06
_OFF_AXIS = 1e-3


def best_bases(
    starts: FloatArray, state: ComplexArray, directions: ComplexArray, confusion: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Climb from some settings to local maxima of the gain.

    The gain of a setting with the effects E is the sum of $(Tr E L)^2 / Tr E ρ$. It is the rate at
    which its shots lower the variance $Tr C L$, where $L = F^{-1} C$.

    Args:
        starts: The settings to start from.
        state: The state ρ, of full rank.
        directions: A stack of matrices L, whose gains add up.
        confusion: The probability of each reading (a column) for each true outcome (a row).

    Returns:
        The settings that were reached, and their gains.
    """
    matrices = np.concatenate([state[None], directions])
    half, phase = starts[:, ::2] / 2, np.exp(1j * starts[:, 1::2])
    bras = np.stack([np.cos(half) + 0j, np.sin(half) * phase.conj()], axis=-1)
    (gains, slopes), steps = _gains(bras, matrices, confusion), np.full(len(starts), 0.3)
    for _ in range(_STEPS):
        turns = slopes * (steps / (np.linalg.norm(slopes, axis=1) + 1e-300))[:, None]
        moved = bras + turns[..., None] * _opposite(bras)
        moved /= np.linalg.norm(moved, axis=-1, keepdims=True)
        found, found_slopes = _gains(moved, matrices, confusion)
        is_better = found > gains
        bras[is_better], gains[is_better] = moved[is_better], found[is_better]
        slopes[is_better] = found_slopes[is_better]
        steps *= np.where(is_better, 1.2, 0.4)
    return _settings(bras), gains


def _opposite(bras: ComplexArray) -> ComplexArray:
    return np.asarray(bras[..., ::-1].conj() * [-1, 1])


def _gains(
    bras: ComplexArray, matrices: ComplexArray, confusion: FloatArray
) -> tuple[FloatArray, ComplexArray]:
    """Each setting's gain, and for each qubit the way to turn outcome 0 towards outcome 1."""
    (count, qubits, _), frames = bras.shape, np.stack([bras, _opposite(bras)], axis=-2)
    rows = np.ones((count, 1, 1), dtype=complex)
    for qubit in range(qubits):
        rows = frames[:, qubit, :, None, :, None] * rows[:, None, :, None, :]
        rows = rows.reshape(count, 2 << qubit, -1)
    turned = rows @ matrices[:, None] @ rows.conj().mT
    read = np.einsum("...ii->...i", turned).real @ confusion
    weights = read[1:] / read[0].clip(1e-12)
    pulls = np.concatenate([-(weights**2).sum(axis=0)[None], 2 * weights]) @ confusion.T
    outcomes, bits = np.arange(2**qubits), 1 << np.arange(qubits)
    zeros = np.array([outcomes[outcomes & bit == 0] for bit in bits])
    ones = zeros + bits[:, None]
    slopes = ((pulls[..., zeros] - pulls[..., ones]) * turned[..., zeros, ones]).sum(axis=(0, -1))
    return (weights * read[1:]).sum(axis=(0, -1)), slopes


def _settings(bras: ComplexArray) -> FloatArray:
    """Write bases as angles, with every axis of a setting tilted or none, so few circuits do."""
    polar = 2 * np.arctan2(np.abs(bras[..., 1]), np.abs(bras[..., 0]))
    azimuth = np.angle(bras[..., 0] * bras[..., 1].conj())
    # The opposite axis is the same basis.
    polar, azimuth = np.minimum(polar, np.pi - polar), azimuth + np.pi * (polar > np.pi / 2)
    snapped = np.pi / 2 * (polar > np.pi / 4)
    is_level = (np.abs(polar - snapped) < _NEAR).all(axis=1, keepdims=True)
    polar = np.where(is_level, snapped, polar.clip(_OFF_AXIS, np.pi / 2 - _OFF_AXIS))
    return np.stack([polar, azimuth * (polar > 0)], axis=-1).reshape(len(bras), -1)
