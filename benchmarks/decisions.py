"""Whether the decision on a user's systems is right, and its confidence honest."""

import numpy as np
from harness import Row

from qdecide.estimators import decide_clustering, sample_guesses
from qdecide.estimators.clustering.swap_tests import SwapTests, shots_of_test


def decisions(systems, trials, sources, rng, most=1):
    """Whether each decision is right, and its confidence, for random qubit sources."""
    found = []
    for squared in rng.uniform(0, most, sources):
        truth = rng.integers(2, size=systems)
        decision = decide_clustering(sample_guesses(truth, squared**0.5, trials, seed=rng))
        found.append((decision.best == tuple(truth ^ truth[0]), decision.confidence))
    return np.transpose(found)


def noisy_bloch_vectors(states, labels, noise, rng):
    bloch = states[labels]
    if noise == "white":
        return bloch * rng.uniform(0.6, 1, len(states))[labels, None]
    if noise == "unequal white":
        return bloch * rng.uniform(0.7, 1, (len(labels), 1))
    loss = rng.uniform(0, 0.25, (len(labels), 1))
    return bloch * (1 - loss) ** [0.5, 0.5, 1] + loss * [0, 0, 1]


def noisy_decisions(kinds, noise, trials, sources, rng):
    """The same for six noisy qubits, from swap tests with the exact probabilities."""
    found = []
    shots = np.full((6, 6), shots_of_test(trials, 6, is_self_test=False))
    np.fill_diagonal(shots, shots_of_test(trials, 6, is_self_test=True))
    for count in rng.choice(kinds, sources):
        states, labels = rng.normal(size=(count, 3)), rng.integers(count, size=6)
        states /= np.linalg.norm(states, axis=1, keepdims=True)
        bloch = noisy_bloch_vectors(states, labels, noise, rng)
        failed = np.triu(rng.binomial(shots, (1 - bloch @ bloch.T).clip(min=0) / 4))
        decision = SwapTests(failed + np.triu(failed, 1).T, shots, 2).decide(0)
        truth = tuple(map(list(dict.fromkeys(labels)).index, labels))
        found.append((decision.best == truth, decision.confidence))
    return np.transpose(found)


def rows():
    rng = np.random.default_rng()
    for systems in (4, 6, 8, 10, 12):
        right, _ = decisions(systems, 20_000, 200, rng, most=0.85)
        what = f"N = {systems}, 20,000 trials, squared overlap up to 0.85"
        yield Row(what, f"right for {right.sum():.0f} of 200 sources", "99%", right.mean() >= 0.99)
    for trials in (1, 4, 30):
        right, confidence = np.hstack([decisions(n, trials, 3000, rng) for n in (3, 4, 6)])
        thirds = np.array_split(np.argsort(confidence, kind="stable"), 3)
        pairs = [(confidence[third].mean(), right[third].mean()) for third in thirds]
        text = "; ".join(f"{said:.3f} said, {found:.3f} right" for said, found in pairs)
        what = f"Confidence at trials = {trials}: 9,000 sources of N = 3, 4 and 6, in thirds"
        yield Row(what, text, "within 0.03", np.ptp(pairs, axis=1).max() <= 0.03)
    for what, kinds, noise in (
        ("two states, white noise", [2], "white"),
        ("two states, white noise unequal by system", [2], "unequal white"),
        ("two states, damping unequal by system", [2], "damping"),
        ("three states in one source of five", [2, 2, 2, 2, 3], "unequal white"),
        ("always three states", [3], "unequal white"),
        ("always one state", [1], "unequal white"),
    ):
        cells = [noisy_decisions(kinds, noise, n, 500, rng).mean(axis=1) for n in (30, 300, 4000)]
        text = "; ".join(f"{said:.2f} said, {right:.2f} right" for right, said in cells)
        yield Row(f"Swap tests of 6 qubits, at 30, 300 and 4,000 trials: {what}", text)
