"""Linear maps learnt from what they do to probe states: noisy preparations and measurements."""

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, dagger
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.measurements.sic import sic_povm
from qdecide.estimators.states import from_spectrum


def probe_vectors(dim: int) -> ComplexArray:
    """d² pure states that fix any linear map, and weigh all states alike: those of a SIC."""
    return np.asarray(np.linalg.eigh(sic_povm(dim).effects)[1][:, :, -1])


def linear_map(inputs: ComplexArray, outputs: ComplexArray | FloatArray) -> ComplexArray:
    """`[i, j, ...]`: the image of |i><j| under the map that takes these states to these outputs."""
    images = np.linalg.solve(inputs.reshape(len(inputs), -1), outputs.reshape(len(outputs), -1))
    return np.asarray(images.reshape(*inputs.shape[1:], *outputs.shape[1:]))


def povm_from_probabilities(inputs: ComplexArray, probabilities: FloatArray) -> Povm:
    """The POVM that gives each probe state its row of outcome probabilities."""
    return Povm(linear_map(inputs, probabilities).T)


def apply_to_each(channels: list[ComplexArray], states: ComplexArray) -> ComplexArray:
    """Send each system of joint states, (count, D, D), through a `linear_map` of its own.

    System 0 varies fastest.
    """
    for channel in channels:
        dim, rest = len(channel), states.shape[-1] // len(channel)
        # Each system moves to the slowest place, so that all end where they began.
        moved = np.einsum("saibj,ijkl->skalb", states.reshape(-1, rest, dim, rest, dim), channel)
        states = moved.reshape(len(states), rest * channel.shape[-1], -1)
    values, vectors = np.linalg.eigh((states + dagger(states)) / 2)
    kept = np.maximum(values, 0)
    return from_spectrum(kept / kept.sum(axis=-1, keepdims=True), vectors)
