"""Whether the standard errors are honest: over many seeds, distances should have unit variance."""

from dataclasses import replace
from functools import partial

import numpy as np
from harness import Row
from scipy.stats import binom

from qdecide.experiments import clustering_study, measure_risk, plan

# The systems, their dimension, the backend, the trials, the shots of a draw, and the runs.
CLUSTERING = [
    (3, 2, "aer", 4000, 12, 100),
    (6, 2, "aer", 40_000, 1000, 150),
    (8, 2, "aer", 40_000, 2000, 40),
    (4, 2, "fake_boston", 9000, 30, 300),
    (4, 8, "fake_boston", 6000, 20, 60),
]


def spread(what, distance, runs):
    # Every run draws its own seed. Rows that shared seeds would share their states, and their luck.
    distances = np.array([distance() for _ in range(runs)])
    allowed, low = 3 * (2 / runs) ** 0.5, int((distances < -3).sum())
    text = f"mean {distances.mean():+.2f}, variance {distances.var():.2f}, {low} of {runs} below -3"
    met = abs(distances.var() - 1) <= allowed and low <= binom.ppf(0.99, runs, 0.004)
    return Row(what, text, f"1 ± {allowed:.2f}; 0.4%", met)


def risk_distance(name):
    return measure_risk(name, trials=500).distance


def clustering_distance(ready):
    seed = int(np.random.default_rng().integers(2**53))
    result = replace(ready, manifest=ready.manifest.model_copy(update={"seed": seed})).run()
    return result.measured.distance(result.predicted or result.analytic)


def rows():
    for name in ("sic", "pauli6", "uniform"):
        yield spread(f"Risk, {name}", partial(risk_distance, name), 200)
    for systems, dim, backend, trials, shots, runs in CLUSTERING:
        ready = plan(clustering_study(systems, dim, shots=shots), trials, backend=backend)
        what = (
            f"Clustering, N = {systems}, d = {dim}, {backend}, {trials // shots} draws of {shots}"
        )
        yield spread(what, partial(clustering_distance, ready), runs)
