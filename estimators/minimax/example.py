"""A worked model with entanglement, and what is known of it in closed form."""

import numpy as np

from qdecide.estimators.arrays import ComplexArray
from qdecide.estimators.minimax.checks import number_between
from qdecide.estimators.minimax.models.family import Family, parametric_family


def phased_pair(angle: float, phase: float) -> ComplexArray:
    """The vector cos(angle)|00> + exp(i phase) sin(angle)|11>, maximally entangled at π/4."""
    return np.array([np.cos(angle), 0, 0, np.exp(1j * phase) * np.sin(angle)])


def phased_pairs(widest_phase: float) -> Family:
    """`phased_pair` with any angle, and a phase of at most `widest_phase` either way."""
    widest = number_between("widest_phase", widest_phase, 1e-3, np.pi)
    return parametric_family(phased_pair, [(0, np.pi / 2), (-widest, widest)])
