"""Search for the shortest circuits on a line that measure 2 and 3 copies in coherent states.

    python benchmarks/search_collective_circuits.py

A circuit without ancillas serves if each of its effects, on the symmetric subspace, is a multiple
of a coherent state. This tries ever more CZ gates, and writes circuits/schur/collective.json.
"""

import json
import math
from itertools import count, product
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

from qdecide.estimators.states import PAULIS

STORE = Path(__file__).parents[1] / "circuits" / "schur" / "collective.json"
STARTS = 10
X, Y, Z = PAULIS


def minors(angles, copies, pairs):
    """For each row of angles, numbers that all vanish just if the effects are coherent."""
    strings, weights = np.arange(2**copies), np.arange(copies + 1)
    shares = [1 / math.comb(copies, weight) for weight in weights]
    state = np.tile((np.bitwise_count(strings)[:, None] == weights) * shares, (len(angles), 1, 1))
    unused = iter(angles.T[:, :, None, None, None] / 2)

    def rotated(state, qubits, axes):
        for qubit, axis in product(qubits, axes):
            half, split = next(unused), state.reshape(len(angles), -1, 2, copies + 1 << qubit)
            state = (np.cos(half) * split - 1j * np.sin(half) * (axis @ split)).reshape(state.shape)
        return state

    state = rotated(state, range(copies), (Z, Y, Z))
    for a, b in pairs:
        state = rotated(
            state * (1 - 2 * (strings >> a & strings >> b & 1))[:, None], (a, b), (X, Y)
        )
    # The mean amplitudes of a coherent state, by weight, form a geometric sequence.
    products = state[..., :-1, None] * state[..., None, 1:]
    return (products - products.swapaxes(-1, -2)).reshape(len(angles), -1).view(float)


def fit(copies, pairs, rng):
    def jacobian(angles):
        nudges = 1e-6 * np.eye(len(angles))
        ahead, behind = (minors(angles + sign * nudges, copies, pairs) for sign in (1, -1))
        return (ahead - behind).T / 2e-6

    return least_squares(
        lambda angles: minors(angles[None], copies, pairs)[0],
        rng.uniform(-np.pi, np.pi, 3 * copies + 4 * len(pairs)),
        jacobian,
        ftol=1e-9,
        xtol=1e-15,
        gtol=1e-15,
        max_nfev=150,
    )


def shortest(copies, rng):
    couplers = [(qubit, qubit + 1) for qubit in range(copies - 1)]
    for gates in count(1):
        for pairs, _ in product(product(couplers, repeat=gates), range(STARTS)):
            if (found := fit(copies, pairs, rng)).cost < 1e-26:
                print(f"{copies} copies: {gates} CZ")
                angles = (found.x + np.pi) % (2 * np.pi) - np.pi
                return {"copies": copies, "cz": pairs, "angles": angles.tolist()}
    return None


if __name__ == "__main__":
    entries = [json.dumps(shortest(copies, np.random.default_rng(0))) for copies in (2, 3)]
    STORE.write_text("[\n" + ",\n".join(entries) + "\n]\n")
