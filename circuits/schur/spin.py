"""Gates on the spin j that a cascade leaves in its counters: a direction, or its qubits back."""

import math
from collections.abc import Mapping
from functools import cache, partial

import numpy as np
from qiskit import QuantumCircuit

from qdecide.circuits.bits import qubits_for
from qdecide.circuits.components import CARRY, Component, named, place, register
from qdecide.circuits.povm.structured import fourier_readout
from qdecide.circuits.schur.cascade import Counters, shape_width
from qdecide.circuits.schur.counter import Increment, carry_width
from qdecide.circuits.schur.multiplexor import prepare_amplitudes
from qdecide.estimators.arrays import FloatArray, IntArray

# The readout's multiplexors have about N³/24 angles, and solving for them takes the cube of that.
MAX_READOUT_QUBITS = 32


def coherent_readout(systems: int, signs: Mapping[Counters, int]) -> Component:
    r"""Give the gate that turns a measurement of its qubits into one of the spin's direction.

    The effects are spin-coherent states on a grid of Gauss-Legendre latitudes and equally spaced
    longitudes. With at least $j + 1$ and $2j + 2$ of these, the mean direction is exactly
    $\langle J \rangle / (j + 1)$, as for the continuous measurement.

    Args:
        systems: The number of qubits that were coupled.
        signs: The `signs` of the last coupling step, which must not wrap.

    Returns:
        A gate on `weight`, which may be one bit wider than the cascade's, the final `shape`, and
        `latitude`, which starts in 0. `coherent_directions` decodes its output.
    """
    registers = {
        "weight": qubits_for(systems + 2),
        "shape": shape_width(systems),
        "latitude": qubits_for(len(_latitudes(systems)[0])),
    }
    build = partial(_append_readout, systems, dict(signs))
    return Component(f"coherent_readout_{systems}", "Direction", registers, build)


def coherent_directions(
    systems: int, shapes: IntArray, weights: IntArray, latitudes: IntArray
) -> FloatArray:
    """Decode the output of `coherent_readout`.

    Args:
        systems: The number of qubits that were coupled.
        shapes: The values of k, up to N/2.
        weights: The values read from the `weight` register.
        latitudes: The values read from the `latitude` register. One that only noise can give
            counts as the nearest that a state can.

    Returns:
        Unit Bloch vectors, along a new last axis.
    """
    levels = 2 ** qubits_for(len(_latitudes(systems)[0]))
    nodes = [_latitudes(systems - 2 * shape)[0] for shape in range(systems // 2 + 1)]
    table = np.array([np.pad(own, (0, levels - len(own)), "edge") for own in nodes])
    heights = table[shapes, latitudes]
    # The Fourier readout leaves the longitude with its bits reversed.
    turns = sum((weights >> bit & 1) / 2 ** (bit + 1) for bit in range(qubits_for(systems + 2)))
    sideways = np.sqrt(1 - heights**2) * np.exp(2j * np.pi * turns)
    return np.stack([sideways.real, sideways.imag, heights], axis=-1)


def release(systems: int, copies: int, signs: Mapping[Counters, int]) -> Component:
    """Give the gate that splits qubits off the spin, which is 2j qubits in a symmetric state.

    Args:
        systems: The number of qubits that were coupled.
        copies: How many qubits to split off. Those past the first 2j stay in 0.
        signs: The `signs` of the last coupling step, which must not wrap.

    Returns:
        A gate on `weight`, the final `shape`, `survivor`, which starts in 0, and `carry`.
    """
    registers = {
        "weight": systems.bit_length(),
        "shape": shape_width(systems),
        "survivor": copies,
        CARRY: carry_width(systems.bit_length()),
    }
    build = partial(_append_release, systems, dict(signs))
    return Component(f"release_{copies}_of_{systems}", "Release", registers, build)


@cache
def _latitudes(twice_j: int) -> tuple[FloatArray, FloatArray]:
    """The heights and weights of a rule that is exact up to the degree 2j + 1."""
    return np.polynomial.legendre.leggauss((twice_j + 3) // 2)


def _append_readout(systems: int, signs: Mapping[Counters, int], circuit: QuantumCircuit) -> None:
    weight = register(circuit, "weight")
    counters = [*weight[: systems.bit_length()], *register(circuit, "shape")]
    amplitudes = {}
    for k in range(systems // 2 + 1):
        twice_j = systems - 2 * k
        heights, shares = _latitudes(twice_j)
        for ones in range(twice_j + 1):
            overlaps = ((1 + heights) / 2) ** (twice_j - ones) * ((1 - heights) / 2) ** ones
            state = np.sqrt(shares * math.comb(twice_j, ones) * overlaps) * signs[k, k + ones]
            amplitudes[k + ones | k << systems.bit_length()] = state.tolist()
    qubits = [*counters, *register(circuit, "latitude")]
    gates = QuantumCircuit(qubits)
    prepare_amplitudes(gates, counters, qubits[len(counters) :], amplitudes)
    place(circuit, named(f"latitude_{systems}", "Latitude", gates), qubits)
    longitude = fourier_readout(2 ** len(weight))
    place(circuit, named(f"longitude_{systems}", "Longitude", longitude), weight)


def _append_release(systems: int, signs: Mapping[Counters, int], circuit: QuantumCircuit) -> None:
    weight, shape = register(circuit, "weight"), register(circuit, "shape")
    for done, survivor in enumerate(register(circuit, "survivor")):
        # The largest weight falls by one with each qubit, but not below the largest k.
        weight = weight[: max(systems - done, systems // 2).bit_length()]
        counter = Increment(len(weight))
        amplitudes = {}
        for k in range(systems // 2 + 1):
            left = max(systems - 2 * k - done, 0)
            for w in range(k, k + left + 1):
                sign, share = signs[k, w] if done == 0 else 1, (w - k) / max(left, 1)
                amplitudes[w | k << len(weight)] = [
                    sign * counter.signs[0, w] * math.sqrt(1 - share),
                    sign * counter.signs[1, w - 1] * math.sqrt(share),
                ]
        prepare_amplitudes(circuit, [*weight, *shape], [survivor], amplitudes)
        place(circuit, counter.inverse(), [survivor], weight)
