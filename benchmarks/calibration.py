"""Whether the standard errors are honest: over many seeds, distances should have unit variance."""

import numpy as np
from harness import Row, print_rows

from qdecide.experiments import measure_clustering, measure_risk


def spread(what, run, seeds):
    distances = np.array([run(seed).distance for seed in range(seeds)])
    allowed = 3 * (2 / seeds) ** 0.5
    text = f"mean {distances.mean():+.2f}, variance {distances.var():.2f} over {seeds} seeds"
    return Row(what, text, f"1 ± {allowed:.2f}", abs(distances.var() - 1) <= allowed)


def rows():
    for name in ("sic", "pauli6", "uniform"):
        yield spread(
            f"Risk, {name}", lambda seed, name=name: measure_risk(name, trials=500, seed=seed), 300
        )
    for systems, seeds in {2: 200, 3: 200, 4: 200, 5: 100, 6: 100, 7: 60, 8: 40}.items():
        yield spread(
            f"Clustering, N = {systems}, 200 draws of 10 shots",
            lambda seed, n=systems: measure_clustering(n, trials=2000, shots=10, seed=seed),
            seeds,
        )


if __name__ == "__main__":
    print_rows(rows())
