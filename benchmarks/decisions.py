"""Whether the decision on a user's systems is right, and its confidence honest."""

import numpy as np
from harness import Row

from qdecide.estimators import decide_clustering, sample_guesses


def decisions(systems, trials, sources, rng, most=1):
    """Whether each decision is right, and its confidence, for random qubit sources."""
    found = []
    for squared in rng.uniform(0, most, sources):
        truth = rng.integers(2, size=systems)
        decision = decide_clustering(sample_guesses(truth, squared**0.5, trials, seed=rng))
        found.append((decision.best == tuple(truth ^ truth[0]), decision.confidence))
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
