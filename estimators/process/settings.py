"""The inputs and bases of process tomography, and their choice for a target.

A setting is a product basis of the Choi state, as a row of angles with the outputs' first. A bit
for each input follows, which says which of its basis's two states is meant. The state that is
prepared is the complex conjugate of that one.
"""

from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.design.bases import axes_of, pauli_angles
from qdecide.estimators.design.optimal import Allocation, Question
from qdecide.estimators.measurements.measurement import Preparation
from qdecide.estimators.process.spam import tilt_error
from qdecide.estimators.states import bloch_state

# The numbers that a setting has for each qubit.
_WIDTH = 5


def pauli_settings(qubits: int) -> FloatArray:
    """List all six Pauli states on each input with all three Pauli bases on each output.

    Examples:
        >>> [preparation_at(each).label for each in pauli_settings(1)[::3]]
        ['+', '-', 'l', 'r', '0', '1']
    """
    return _with_each_input(pauli_angles(map("".join, product("XYZ", repeat=2 * qubits))))


def output_angles(settings: FloatArray) -> FloatArray:
    """Give the angles of the bases in which the outputs are measured."""
    return settings[..., : 2 * settings.shape[-1] // _WIDTH]


def input_angles(settings: FloatArray) -> FloatArray:
    """Give the polar angle and the azimuth of each input's conjugate state."""
    qubits = settings.shape[-1] // _WIDTH
    angles, bits = settings[..., 2 * qubits : 4 * qubits].copy(), settings[..., 4 * qubits :]
    angles[..., ::2] = np.abs(np.pi * bits - angles[..., ::2])
    angles[..., 1::2] += np.pi * bits
    return angles


def preparation_at(setting: FloatArray) -> Preparation:
    """Make the input of one setting."""
    return _preparation(tuple(input_angles(setting).tolist()))


@lru_cache(maxsize=2**12)
def _preparation(angles: tuple[float, ...]) -> Preparation:
    axes = axes_of(np.array(angles)) * (1, -1, 1)
    return Preparation(list(bloch_state(np.where(np.abs(axes) < 1e-12, 0, axes))))


@dataclass(frozen=True)
class ProcessQuestion(Question):
    """A question about a Choi state, whose settings name their inputs.

    The states of an input basis get equal shots, and so they count as one measurement.
    """

    def variances(self, settings: FloatArray, shots: FloatArray) -> FloatArray:
        bases, places = _bases(settings)
        return super().variances(bases, np.bincount(places, shots).astype(float))

    def tilted(self, settings: FloatArray) -> NDArray[np.bool_]:
        return super().tilted(output_angles(settings))

    def allocate(
        self, settings: FloatArray, spent: FloatArray, shots: float, rng: np.random.Generator
    ) -> Allocation:
        bases, places = _bases(settings)
        arguments = bases, np.bincount(places, spent).astype(float), shots, rng
        # Tilted bases need one more pulse, whose error is partly unknown and may outweigh them.
        floor = tilt_error(self.detectors, discount=1) ** 2
        found = Question.allocate(replace(self, tilts=self.tilts and not floor), *arguments)
        if self.tilts and 0 < floor < found.variances.max() / 2:
            found = super().allocate(*arguments)
        settings = _with_each_input(found.settings)
        inputs = len(settings) // len(found.settings)
        return Allocation(settings, np.repeat(found.shares / inputs, inputs), found.variances)


def _with_each_input(bases: FloatArray) -> FloatArray:
    bits = np.array(list(product((0, 1), repeat=bases.shape[1] // 4)))
    return np.hstack([np.repeat(bases, len(bits), axis=0), np.tile(bits, (len(bases), 1))])


def _bases(settings: FloatArray) -> tuple[FloatArray, IntArray]:
    """The distinct bases of the Choi state, and the place of each setting's among them."""
    return np.unique(settings[:, : -settings.shape[1] // _WIDTH], axis=0, return_inverse=True)
