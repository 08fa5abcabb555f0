"""Product bases of qubits. A setting is a row of each qubit's polar angle and azimuth in turn."""

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.measurements.measurement import Measurement
from qdecide.estimators.measurements.povm import Povm

PAULI_ANGLES = {"X": (np.pi / 2, 0.0), "Y": (np.pi / 2, np.pi / 2), "Z": (0.0, 0.0)}


def pauli_angles(labels: Iterable[str]) -> FloatArray:
    """Write Pauli settings as rows of angles.

    Args:
        labels: X, Y or Z for each qubit, with qubit 0 rightmost.

    Returns:
        A row for each label, from qubit 0 on.
    """
    rows = [[PAULI_ANGLES[letter] for letter in reversed(label)] for label in labels]
    return np.array(rows).reshape(len(rows), -1)


def axes_of(settings: FloatArray) -> FloatArray:
    """Compute the Bloch vector of each qubit's outcome 0, along a new last axis."""
    polar, azimuth = settings[..., ::2], settings[..., 1::2]
    level = np.sin(polar)
    return np.stack([level * np.cos(azimuth), level * np.sin(azimuth), np.cos(polar)], axis=-1)


def measurement_at(setting: FloatArray) -> Measurement:
    """Make the measurement of one setting. Thousands of settings share their few bases."""
    return Measurement(tuple(_basis(*pair) for pair in setting.reshape(-1, 2).tolist()))


@lru_cache(maxsize=2**14)
def _basis(polar: float, azimuth: float) -> Povm:
    return Measurement.from_angles([[polar, azimuth]]).parts[0]
