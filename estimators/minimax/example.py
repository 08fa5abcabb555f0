"""A worked model in the estimation paper's general setting, in which every state is entangled."""

import numpy as np

from qdecide.estimators.arrays import ComplexArray

# The ranges of the angle and of the phase.
PAIR_BOUNDS = ((np.pi / 8, 3 * np.pi / 8), (-np.pi / 3, np.pi / 3))


def phased_pair(angle: float, phase: float) -> ComplexArray:
    """The vector cos(angle)|00> + exp(i phase) sin(angle)|11>, maximally entangled at π/4."""
    return np.array([np.cos(angle), 0, 0, np.exp(1j * phase) * np.sin(angle)])
