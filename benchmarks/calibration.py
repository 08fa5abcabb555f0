"""Whether the standard errors are honest: over many seeds, distances should have unit variance."""

from functools import partial

import numpy as np
from harness import Row

from qdecide.experiments import measure_clustering, measure_risk


def spread(what, run, seeds):
    # Every run draws its own seed. Rows that shared seeds would share their states, and their luck.
    distances = np.array([run().distance for _ in range(seeds)])
    allowed = 3 * (2 / seeds) ** 0.5
    text = f"mean {distances.mean():+.2f}, variance {distances.var():.2f} over {seeds} seeds"
    return Row(what, text, f"1 ± {allowed:.2f}", abs(distances.var() - 1) <= allowed)


def rows():
    for name in ("sic", "pauli6", "uniform"):
        yield spread(f"Risk, {name}", partial(measure_risk, name, trials=500), 300)
    for systems, seeds in {2: 400, 3: 400, 4: 300, 5: 200, 6: 100, 7: 60, 8: 40}.items():
        run = partial(measure_clustering, systems, trials=2000, shots=10)
        yield spread(f"Clustering, N = {systems}, 200 draws of 10 shots", run, seeds)
