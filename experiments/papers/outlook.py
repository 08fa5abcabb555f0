"""What the clustering paper's outlook asks for: more kinds, mixed states, and the states after."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from qdecide.estimators.clustering.success import clustering_success
from qdecide.estimators.statistics.claims import Alternative
from qdecide.experiments.clustering.api import measure_clustering
from qdecide.experiments.clustering.survival import measure_survival
from qdecide.experiments.papers.clustering import quantum_point
from qdecide.experiments.papers.evidence import BARS, Chapter, Point, claims_of, points_table
from qdecide.experiments.report.content import Plot, Section
from qdecide.experiments.report.style import exact_curve, measured_points
from qdecide.experiments.runs.options import RunOptions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

KINDS = 3
# The draws of the states for each (N, d), and for each (N, radius). A small lead needs many.
_KINDS_DRAWS = {(3, 3): 2500, (3, 4): 1500, (3, 8): 400, (4, 4): 350}
_MIXED_DRAWS = {(3, 0.7): 20_000, (3, 0.9): 6000, (4, 0.9): 7000}
_SURVIVAL_SYSTEMS = (4, 5)


def kinds_and_mixed(options: RunOptions) -> list[Section]:
    """The exact optimum and its circuit for three kinds of state, and for mixed qubits."""
    kinds, mixed = {}, {}
    for (n, dim), draws in _KINDS_DRAWS.items():
        run = measure_clustering(n, dim, kinds=KINDS, trials=100 * draws, shots=100, **options)
        kinds[n, dim] = quantum_point(run, f"{KINDS} kinds, N = {n}, d = {dim}")
    for (n, radius), draws in _MIXED_DRAWS.items():
        run = measure_clustering(n, radius=radius, trials=10 * draws, shots=10, **options)
        mixed[n, radius] = quantum_point(run, f"Mixed qubits, N = {n}, r = {radius}")
    more = Chapter.NEW_CLUSTERING.section(
        "More than two kinds of state",
        [
            "With $K$ unknown states, the two steps that the paper expects are optimal: measure "
            r"the shape $\lambda$, then a covariant POVM. With $s_\lambda$ and $\nu_\lambda$ the "
            "dimensions of the shape's two irreps, the success is "
            r"$$P=\sum_\lambda s_\lambda\,\nu_\lambda\max_\mu\frac{\eta_\mu}{D_\mu}.$$ "
            r"Here $\mu$ runs over the cluster sizes that $\lambda$ dominates, $\eta_\mu$ is the "
            r"prior probability of one such clustering, and $D_\mu$ is the rank of its mean state.",
            Plot(
                "kinds",
                f"Clustering with {KINDS} kinds of state. Lines are exact, and points are sampled "
                f"circuits of controlled swaps. {BARS}",
                partial(_draw_kinds, kinds),
                (9.5, 3.8),
            ),
            points_table("kinds", list(kinds.values())),
        ],
        claims_of(list(kinds.values())),
    )
    noisy = Chapter.NEW_CLUSTERING.section(
        "Mixed states",
        [
            "If both states are mixed qubits of Bloch radius $r$, the paper's own measurement "
            "stays optimal. Its lead over the classical protocol shrinks with the radius, and both "
            "become a blind guess at $r=0$.",
            Plot(
                "mixed",
                "Clustering mixed qubits. Lines are exact. Points are the circuit of seven CZ "
                f"gates for $N=3$, and the Schur transform and its inverse for $N=4$. {BARS}",
                partial(_draw_mixed, mixed),
                (9.5, 3.8),
            ),
            points_table("mixed", list(mixed.values())),
        ],
        claims_of(list(mixed.values())),
    )
    return [more, noisy]


def after_clustering(options: RunOptions) -> list[Section]:
    """What the measurement leaves of the states, and an estimate made from that."""
    points = []
    for n in _SURVIVAL_SYSTEMS:
        left = measure_survival(n, trials=10_000, shots=20, **options)
        found = measure_survival(n, estimate=True, trials=10_000, shots=20, **options)
        tested, read = "clustering, then a test of one qubit", "clustering, then coherent states"
        erased = Alternative("the measurement erases the states", 1 / 2)
        unhelpful = Alternative("a right guess tells nothing", left.analytic)
        single = Alternative("an estimate from one perfect copy", 2 / 3)
        points += [
            Point(f"A surviving qubit, N = {n}", left.measured, left.analytic, erased, tested),
            Point(f"The same after a right guess, N = {n}", left.when_right, 1, unhelpful, tested),
            Point(f"The estimate, N = {n}", found.measured, found.analytic, single, read),
        ]
    section = Chapter.NEW_CLUSTERING.section(
        "The states after clustering",
        [
            "The paper notes that its measurement does not erase the states. The circuit sets a "
            "register aside, from which qubits can be handed on. With unequal clusters and a right "
            "guess, each is an exact copy of the larger cluster's state. Or the same circuit can "
            "end with the collective measurement of that register, and so give a guess and an "
            "estimate of the state in one shot.",
            points_table("survival", points, "The mean fidelity with the larger cluster's state."),
        ],
        claims_of(points),
    )
    return [section]


def _draw_kinds(points: dict[tuple[int, int], Point], figure: "Figure") -> None:
    for axes, n in zip(figure.subplots(1, 2), (3, 4), strict=True):
        own = {dim: point.measured for (systems, dim), point in points.items() if systems == n}
        dims = range(2, max(own) + 1)
        for series, protocol in enumerate(("quantum", "classical")):
            exact = [clustering_success(n, dim, protocol, kinds=KINDS) for dim in dims]
            exact_curve(axes, dims, exact, series, f"{protocol}, exact")
        measured_points(axes, list(own), list(own.values()), 0, "quantum circuit")
        axes.set(xlabel="dimension $d$", ylabel="success", title=f"$N$ = {n}", xticks=dims)
    figure.axes[0].legend()


def _draw_mixed(points: dict[tuple[int, float], Point], figure: "Figure") -> None:
    radii = np.linspace(0, 1, 41).tolist()
    for axes, n in zip(figure.subplots(1, 2), (3, 4), strict=True):
        for series, protocol in enumerate(("quantum", "classical")):
            exact = [clustering_success(n, 2, protocol, radius=radius) for radius in radii]
            exact_curve(axes, radii, exact, series, f"{protocol}, exact")
        own = {
            radius: point.measured for (systems, radius), point in points.items() if systems == n
        }
        measured_points(axes, list(own), list(own.values()), 0, "quantum circuit")
        axes.set(xlabel="Bloch radius $r$", ylabel="success", title=f"$N$ = {n}")
    figure.axes[0].legend()
