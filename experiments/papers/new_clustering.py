"""What the clustering paper's outlook asks for: more kinds, mixed states, and the states after."""

import numpy as np

from qdecide.estimators.clustering.success import clustering_success
from qdecide.estimators.statistics.claims import Alternative
from qdecide.experiments.clustering.survival import measure_survival
from qdecide.experiments.papers.clustering import optimal_run, quantum_point, success_curves
from qdecide.experiments.papers.evidence import Chapter, Panel, Point, chart, tabulated
from qdecide.experiments.report.content import Section
from qdecide.experiments.runs.options import RunOptions

_section = Chapter.NEW_CLUSTERING.section
# For each N, the draws of the states at each dimension or radius. A small lead needs many.
_KINDS_DRAWS = {3: {3: 2500, 4: 1500, 8: 400}, 4: {4: 350}}
_MIXED_DRAWS = {3: {0.7: 20_000, 0.9: 6000}, 4: {0.9: 7000}}


def more_kinds(options: RunOptions) -> Section:
    """The exact optimum and its circuit for three kinds of state."""

    def panel(n: int) -> Panel:
        points, dims = {}, range(2, max(_KINDS_DRAWS[n]) + 1)
        for dim, draws in _KINDS_DRAWS[n].items():
            run = optimal_run(100 * draws, options, systems=n, dim=dim, kinds=3, shots=100)
            points[dim] = quantum_point(run, f"3 kinds, N = {n}, d = {dim}")
        series = success_curves(dims, lambda d, p: clustering_success(n, d, p, kinds=3), points)
        return Panel(
            *series, title=f"$N$ = {n}", xlabel="dimension $d$", ylabel="success", xticks=dims
        )

    caption = "Clustering with 3 kinds of state, by circuits of controlled swaps."
    return _section(
        "More than two kinds of state",
        "With $K$ unknown states, the two steps that the paper expects are optimal: measure the "
        r"shape $\lambda$, then a covariant POVM. With $s_\lambda$ and $\nu_\lambda$ the "
        "dimensions of the shape's two irreps, the success is "
        r"$$P=\sum_\lambda s_\lambda\,\nu_\lambda\max_\mu\frac{\eta_\mu}{D_\mu}.$$ Here $\mu$ runs "
        r"over the cluster sizes that $\lambda$ dominates, $\eta_\mu$ is the prior probability of "
        r"one such clustering, and $D_\mu$ is the rank of its mean state.",
        *chart("kinds", caption, *map(panel, _KINDS_DRAWS)),
    )


def mixed_states(options: RunOptions) -> Section:
    """The exact optimum and its circuit for mixed qubits."""

    def panel(n: int) -> Panel:
        points, radii = {}, np.linspace(0, 1, 41).tolist()
        for radius, draws in _MIXED_DRAWS[n].items():
            run = optimal_run(10 * draws, options, systems=n, radius=radius, shots=10)
            points[radius] = quantum_point(run, f"Mixed qubits, N = {n}, r = {radius}")
        series = success_curves(radii, lambda r, p: clustering_success(n, 2, p, radius=r), points)
        return Panel(*series, title=f"$N$ = {n}", xlabel="Bloch radius $r$", ylabel="success")

    return _section(
        "Mixed states",
        "If both states are mixed qubits of Bloch radius $r$, the paper's own measurement stays "
        "optimal. Its lead over the classical protocol shrinks with the radius, and both become a "
        "blind guess at $r=0$.",
        *chart(
            "mixed",
            "Clustering mixed qubits. Points are the circuit of seven CZ gates for $N=3$, and the "
            "Schur transform and its inverse for $N=4$.",
            *map(panel, _MIXED_DRAWS),
        ),
    )


def after_clustering(options: RunOptions) -> Section:
    """What the measurement leaves of the states, and an estimate made from that."""
    points = []
    for n in (4, 5):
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
    return _section(
        "The states after clustering",
        "The paper notes that its measurement does not erase the states. The circuit sets a "
        "register aside, from which qubits can be handed on. With unequal clusters and a right "
        "guess, each is an exact copy of the larger cluster's state. Or the same circuit can end "
        "with the collective measurement of that register, and so give a guess and an estimate of "
        "the state in one shot.",
        *tabulated("survival", points, "The mean fidelity with the larger cluster's state."),
    )
