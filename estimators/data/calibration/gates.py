"""The errors of the single-qubit gates that prepare a known state or choose a basis.

Readout happens once a shot, while a gate's error grows with each repetition. That tells the two
apart. Three numbers describe a qubit's gates:

- the flip error, which is the probability that X leaves the qubit in 0;
- the shrinkage of the Bloch vector under one √X;
- the over-rotation of √X, in radians.
"""

import numpy as np

from qdecide.estimators.arrays import FloatArray, IntArray

REPEATS = 16
_AMPLIFIED = 9
# The gates that act on 0 before it is read, each after a turn about Z by the angle beside it. Half
# a turn reverses the gates after it and so cancels their over-rotation, which only the last
# sequence amplifies. The two before it spend as long near 1 as near 0, so that relaxation shrinks
# the Bloch vector and does not move it.
SEQUENCES: dict[str, tuple[tuple[float | None, str], ...]] = {
    "zero": (),
    "one": ((None, "x"),),
    "flips": ((np.pi, "x"),) * REPEATS,
    "turns": ((np.pi, "sx"), *((0.0, "sx"),) * 3) * (REPEATS // 4),
    "angle": ((0.0, "sx"),) * _AMPLIFIED,
}
# Shot noise can leave a sequence with no contrast at all, whose logarithm would be infinite.
_LEAST_CONTRAST = 0.02
_ON_AXIS = 1e-9


def fit_gate_errors(counts: FloatArray) -> FloatArray:
    """Estimate the errors of one qubit's gates.

    Args:
        counts: The counts of 0 and of 1 after each of `SEQUENCES`.

    Returns:
        The flip error, the shrinkage and the over-rotation, above a row of their standard errors.

    Examples:
        >>> perfect = np.array([[900, 100], [100, 900], [900, 100], [900, 100], [500, 500]])
        >>> bool(np.abs(fit_gate_errors(perfect)[0]).max() < 1e-12)
        True
    """
    shots = counts.sum(axis=1)
    ones, smoothed = counts[:, 1] / shots, (counts[:, 1] + 0.5) / (shots + 1)
    steps = np.diag(np.sqrt(smoothed * (1 - smoothed) / shots))
    changes = [(_errors(ones + step) - _errors(ones - step)) / 2 for step in steps]
    return np.array([_errors(ones), np.linalg.norm(changes, axis=0)])


def _errors(ones: FloatArray) -> FloatArray:
    flip = 0.0
    # The readout's contrast and the flip error each need the other, and settle in a few passes.
    for _ in range(4):
        contrast = max((ones[1] - ones[0]) / (1 - flip), _LEAST_CONTRAST)
        heights = 1 - 2 * (ones[2:] - ones[0]) / contrast
        kept = heights[:2].clip(_LEAST_CONTRAST) ** (1 / REPEATS)
        flip = (1 - kept[0]) / 2
    sine = np.clip(-heights[2] / kept[1] ** _AMPLIFIED, -1, 1)
    return np.array([flip, 1 - kept[1], np.arcsin(sine) / _AMPLIFIED])


def expected_heights(error: float) -> FloatArray:
    """Compute the mean of Z after each of `SEQUENCES`, under depolarising gates of this error."""
    lengths = [len(sequence) for sequence in SEQUENCES.values()]
    return np.asarray(np.array([1, -1, 1, 1, 0]) * (1 - 2 * error) ** np.array(lengths))


def pulses_for(axes: FloatArray) -> IntArray:
    """Count the √X gates that a basis needs: none for Z, one on the equator, and otherwise two.

    Args:
        axes: The Bloch vector of each basis's outcome 0, along the last axis.

    Returns:
        The number of gates for each basis.
    """
    heights = axes[..., 2]
    return np.asarray(np.select([heights > 1 - _ON_AXIS, np.abs(heights) < _ON_AXIS], [0, 1], 2))


def real_axes(axes: FloatArray, shrinkage: float, angle: float) -> FloatArray:
    """Find the Bloch vectors that imperfect √X gates measure, or prepare from 0.

    Args:
        axes: The unit vectors that are meant, along the last axis.
        shrinkage: The share of the Bloch vector that one gate loses.
        angle: The over-rotation of one gate.

    Returns:
        The real vectors, in the same shape.
    """
    pulses, heights = pulses_for(axes), axes[..., 2]
    sin, cos = np.cos(angle), -np.sin(angle)
    level = axes[..., 0] + 1j * axes[..., 1]
    sideways = 1j * sin * cos * (1 - heights) * np.exp(1j * np.angle(level))
    level = np.choose(pulses, [level, sin * level, sin * level + sideways])
    heights = np.choose(pulses, [heights, cos, sin**2 * heights + cos**2])
    turned = np.stack([level.real, level.imag, heights], axis=-1)
    return np.asarray(turned * ((1 - shrinkage) ** pulses)[..., None])
