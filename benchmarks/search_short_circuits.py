"""Search for short clustering circuits: free rotations between CZ gates on a device's couplers.

    python benchmarks/search_short_circuits.py SYSTEMS [--minutes M] [--seed S]

It starts from the circuits in circuits/clustering/short.json, and writes back those that no circuit
with as few gates beats. `--minutes 0` only polishes their angles.

With `--bits B` it searches for a block instead: one circuit on a line, for each of the B bits of
the systems. It starts from random circuits, prints the best of each length, and stores nothing.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

from qdecide.estimators import clustering_success
from qdecide.estimators.clustering.blocks import permutation_weights, permuted_strings

STORE = Path(__file__).parents[1] / "circuits" / "clustering" / "short.json"
GENERATORS = -0.5j * np.array([[[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])
X, Y, Z = range(3)


def rotations(axes, angles):
    half = angles[..., None, None] / 2
    return np.cos(half) * np.eye(2) + 2 * np.sin(half) * GENERATORS[axes]


class Objective:
    """The success of a pattern of CZ gates, with a p-norm for the best guess, and its gradient."""

    def __init__(self, systems, pattern, bits=1):
        self.strings, self.bits = permuted_strings(systems), bits
        self.weights = permutation_weights(systems, 2**bits) / 2 ** (systems - 1)
        self.width = max(systems, 1 + max(map(max, pattern)))
        self.targets = [*range(self.width), *(qubit for pair in pattern for qubit in pair)]
        strings = np.arange(2**self.width)[:, None]
        self.signs = {
            self.width + 2 * step: 1 - 2 * (strings >> a & strings >> b & 1)
            for step, (a, b) in enumerate(pattern)
        }
        # Each slot is three rotations; those after a CZ use two.
        self.axes = np.array([(Z, Y, Z)] * self.width + [(X, Y, Z)] * 2 * len(pattern))
        self.free = np.ones(self.axes.shape, dtype=bool)
        self.free[self.width :, 2] = False

    def __call__(self, angles, power):
        full = np.zeros(self.axes.shape)
        full[self.free] = angles
        first, second, third = rotations(self.axes, full).swapaxes(0, 1)
        gates = third @ second @ first
        columns = self.strings.shape[-1]
        state, inputs = np.eye(2**self.width, columns, dtype=complex), []
        for slot, qubit in enumerate(self.targets):
            if slot in self.signs:
                state = state.reshape(-1, columns) * self.signs[slot]
            inputs.append(state.reshape(-1, 2, columns << qubit))
            state = gates[slot] @ inputs[-1]
        state = state.reshape(-1, columns)
        moved = state[:, self.strings]
        traces = np.einsum("vpj,vj->pv", moved, state.conj())
        others = np.ones((len(traces), 1))
        for _ in range(self.bits - 1):
            others = (others[:, :, None] * traces[:, None]).reshape(len(traces), -1)
        products = (others[:, :, None] * traces[:, None]).real.reshape(len(traces), -1)
        joint = np.maximum(self.weights.T @ products, 1e-30)
        best = joint.max(axis=0)
        if np.isinf(power):
            norms, slopes = best, joint.argmax(axis=0) == np.arange(len(joint))[:, None]
        else:
            norms = best * ((joint / best) ** power).sum(axis=0) ** (1 / power)
            slopes = (joint / norms) ** (power - 1)
        pulled = (self.weights @ slopes).reshape(len(traces), -1, len(state))
        back = (
            2 * self.bits * np.einsum("pv,vpj->vj", (others[:, None] @ pulled)[:, 0], moved).conj()
        )
        pulls = np.empty_like(gates)
        for slot in reversed(range(len(self.targets))):
            back = back.reshape(inputs[slot].shape)
            pulls[slot] = (back @ inputs[slot].swapaxes(1, 2)).sum(axis=0)
            back = gates[slot].T @ back
            if slot in self.signs:
                back = back.reshape(-1, columns) * self.signs[slot]
        turn = GENERATORS[self.axes].swapaxes(0, 1)
        changes = [gates @ turn[0], third @ second @ turn[1] @ first, turn[2] @ gates]
        gradient = np.einsum("asij,sij->sa", np.array(changes), pulls).real
        return -norms.sum(), -gradient[self.free]


def climb(objective, angles, powers, steps, tolerance=1e-9):
    for power in powers:
        options = {"maxiter": steps, "ftol": tolerance, "gtol": tolerance, "maxcor": 30}
        angles = minimize(objective, angles, (power,), "L-BFGS-B", True, options=options).x
    return angles, -objective(angles, np.inf)[0]


def polish(objective, angles):
    """Take the angles to machine precision, and those near a multiple of π/4 onto it.

    Transpilers round angles that are nearly special, which would cost the circuit its exactness.
    """
    angles, success = climb(objective, angles, [np.inf], 2000, 1e-15)
    special = np.round(angles / (np.pi / 4)) * np.pi / 4
    for reach in (2e-2, 1e-3, 0):
        free = np.abs(angles - special) >= reach
        found = newton(objective, np.where(free, angles, special), free)
        if -objective(found, np.inf)[0] >= success - 1e-14:
            angles = found
            break
    return (angles + np.pi) % (2 * np.pi) - np.pi, -objective(angles, np.inf)[0]


def newton(objective, angles, free):
    def slope(point):
        return objective(point, np.inf)[1][free]

    nudges = 1e-5 * np.eye(len(angles))[free]
    for _ in range(8):
        hessian = np.array([slope(angles + h) - slope(angles - h) for h in nudges]) / 2e-5
        angles = angles - np.linalg.lstsq(hessian, slope(angles), 1e-7)[0] @ nudges / 1e-5
    return angles


def mutate(pattern, angles, couplers, rng):
    """Insert or delete a few CZ gates, and jitter the angles."""
    pattern, width = list(pattern), (len(angles) - 4 * len(pattern)) // 3
    head, blocks = list(angles[: 3 * width]), list(np.reshape(angles[3 * width :], (-1, 4)))
    for _ in range(rng.integers(1, 3)):
        place, kind = rng.integers(len(pattern)), rng.choice(3, p=[0.45, 0.25, 0.3])
        if kind == 0 and len(pattern) > 3:
            del pattern[place], blocks[place]
            continue
        place, pair = rng.integers(len(pattern) + 1), couplers[rng.integers(len(couplers))]
        # Two CZ gates cancel, so inserting a pair keeps what has been found.
        for _ in range(max(kind, 1)):
            pattern.insert(place, pair)
            blocks.insert(place, rng.normal(scale=0.2, size=4))
    return pattern, resized(head, blocks, pattern, width, rng)


def resized(head, blocks, pattern, width, rng):
    grown = max(width, 1 + max(map(max, pattern)))
    angles = np.concatenate([head, rng.normal(size=3 * (grown - width)), *blocks])
    return angles + rng.normal(scale=rng.choice([0.03, 0.15, 0.4]), size=len(angles))


def search(systems, stored, minutes, gate_price, rng):
    """Anneal on success less a price for each gate; return the best circuit of each length."""
    best, classical = {}, clustering_success(systems, protocol="classical")

    def note(pattern, angles, success):
        if success > best.get(len(pattern), (0,))[0] + 1e-9:
            best[len(pattern)] = success, pattern, angles

    for entry in stored:
        pattern, angles = [tuple(pair) for pair in entry["cz"]], np.array(entry["angles"])
        if entry["systems"] == systems:
            note(pattern, *climb(Objective(systems, pattern), angles, [np.inf], 200))
    # Random circuits stall at the classical success, so grow those for one system fewer.
    for entry in [] if best else [e for e in stored if e["systems"] == systems - 1] * 8:
        pattern = [(a + 1, b + 1) for a, b in entry["cz"]]
        width = 1 + max(map(max, pattern))
        head, blocks = np.split(entry["angles"], [3 * (width - 1)])
        head, blocks = [*rng.normal(size=3), *head], list(blocks.reshape(-1, 4))
        for place in rng.integers(len(pattern) + 1, size=rng.integers(1, 4)):
            pattern[place:place] = [(0, 1)] * 2
            blocks[place:place] = rng.normal(scale=0.3, size=(2, 4))
        start = resized(head, blocks, pattern, width, rng)
        note(pattern, *climb(Objective(systems, pattern), start, [8, 30, np.inf], 150))

    end, steps = time.process_time() + 60 * minutes, 0
    while time.process_time() < end:
        if steps % 60 == 0:
            # A plain measurement is a deep trap, so circuits that beat it come first.
            ranked = sorted(
                best.values(),
                key=lambda c: (c[0] < classical + 1e-4, gate_price * len(c[1]) - c[0]),
            )
            success, pattern, angles = ranked[min(rng.geometric(0.4), len(ranked)) - 1]
        steps += 1
        couplers = sorted(
            {*pattern, *((q, q + 1) for q in range(systems))} if _is_line(pattern) else {*pattern}
        )
        candidate, start = mutate(pattern, angles, couplers, rng)
        objective = Objective(systems, candidate)
        if len(start) != objective.free.sum():
            continue  # The ancilla has lost its last gate.
        found, value = climb(objective, start, [rng.choice([4, 8, 16]), 30], 60, 1e-7)
        margin = value - success - gate_price * (len(candidate) - len(pattern))
        if margin > -3 * gate_price:
            found, value = climb(objective, found, [np.inf], 150)
            note(candidate, found, value)
            margin = value - success - gate_price * (len(candidate) - len(pattern))
        if margin > -rng.exponential(gate_price):
            success, pattern, angles = value, candidate, found
    highest = max(success for success, _, _ in best.values())
    print(f"{steps} candidates tried; the best success was {highest:.5f}")
    return best


def search_blocks(systems, bits, minutes, rng):
    best, end = {}, time.process_time() + 60 * minutes
    while time.process_time() < end:
        lows = rng.integers(systems - 1, size=rng.integers(2, 4 * systems))
        objective = Objective(systems, [(low, low + 1) for low in lows], bits)
        start = rng.uniform(-np.pi, np.pi, objective.free.sum())
        _, success = climb(objective, start, [4, 16, np.inf], 60, 1e-7)
        best[len(lows)] = max(success, best.get(len(lows), 0))
    for gates in sorted(best):
        print(f"{gates} CZ: {best[gates]:.4f} of {clustering_success(systems, 2**bits):.4f}")


def _is_line(pattern):
    return all(b - a == 1 for a, b in pattern)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("systems", type=int)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--gate-price", type=float, default=4e-4, help="success that a CZ costs")
    parser.add_argument("--bits", type=int, default=1, help="the bits of each system")
    asked = parser.parse_args()
    systems, rng = asked.systems, np.random.default_rng(asked.seed)
    if asked.bits > 1:
        search_blocks(systems, asked.bits, asked.minutes, rng)
        return
    best = search(systems, json.loads(STORE.read_text()), asked.minutes, asked.gate_price, rng)

    kept, bar = [], clustering_success(systems, protocol="classical")
    for gates in sorted(best):
        success, pattern, angles = best[gates]
        if success > bar + asked.gate_price:
            angles, bar = polish(Objective(systems, pattern), angles)
            kept.append(
                {"systems": systems, "success": bar, "cz": pattern, "angles": angles.tolist()}
            )
            print(f"{gates} CZ: {bar:.12f} of {clustering_success(systems):.12f}")
    others = [entry for entry in json.loads(STORE.read_text()) if entry["systems"] != systems]
    entries = sorted(others + kept, key=lambda entry: (entry["systems"], len(entry["cz"])))
    STORE.write_text("[\n" + ",\n".join(map(json.dumps, entries)) + "\n]\n")


if __name__ == "__main__":
    main()
