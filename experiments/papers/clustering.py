"""What the clustering paper says: success against N and d, its other protocols, and its tables."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

import numpy as np

from qdecide.estimators import papers
from qdecide.estimators.clustering.costs import COSTS, cost_table, costs_of
from qdecide.estimators.clustering.guessing import optimal_guessing
from qdecide.estimators.clustering.source import all_clusterings, smaller_as_ones
from qdecide.estimators.clustering.success import PROTOCOLS, clustering_success, success_asymptote
from qdecide.estimators.statistics.claims import Alternative, Claim
from qdecide.experiments.clustering.api import (
    clustering_study,
    clustering_without_circuits,
    measure_clustering,
)
from qdecide.experiments.clustering.result import ClusteringResult
from qdecide.experiments.papers.evidence import (
    Chapter,
    Panel,
    Point,
    Series,
    chart,
    lead,
    tabulated,
)
from qdecide.experiments.report.content import Cell, Plot, Section, Table
from qdecide.experiments.runs.options import RunOptions
from qdecide.experiments.runs.plan import plan

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_section = Chapter.CLUSTERING.section
COST_NAMES = {
    "error": "any error",
    "hamming": "misplaced systems",
    "trace": "trace distance",
    "infidelity": "infidelity",
}
_SCHUR = "Schur transform, then its inverse"
_WITHOUT_CIRCUITS = {12: 10**6, 16: 10**6, 32: 12 * 10**6}
# The name of each limit, and the systems, dimension and protocol at which it is checked.
_LIMITS = {
    "Eq. (1), d = 3": (10**6, 3, "quantum"),
    "Eq. (1), d = N (Appendix C)": (10**5, 10**5, "quantum"),
    "Eq. (1), d = N² (Appendix C)": (1000, 10**6, "quantum"),
    "Eq. (6), d = 3": (10**6, 3, "known_quantum"),
    "Eq. (8)": (10**6, 2, "classical"),
    "Eq. (9), d = 3, for unknown distributions": (1600, 3, "classical"),
    "Eq. (9), d = 4, for known distributions": (10**6, 4, "known_classical"),
    "Eq. (46), d = 3": (10**6, 3, "unambiguous"),
}


def optimal_run(trials: int, options: RunOptions, **study: Any) -> ClusteringResult:
    """Sample the optimal circuit, without the classical one that would share its few draws."""
    ready = plan(clustering_study(**study), trials, **options)
    alone = ready.experiment.model_copy(update={"with_classical": False})
    return replace(ready, experiment=alone).run()


def quantum_point(run: ClusteringResult, label: str) -> Point:
    """A run of the optimal circuit, which must rule out the best classical protocol."""
    circuit = _SCHUR
    if run.circuit is None:
        circuit = "none: drawn from the exact distribution"
    elif run.dim > 2:
        circuit = "swaps controlled by a register of permutations"
    elif run.kinds == 2 and run.systems <= 3:
        circuit = ("a Bell measurement", "7 CZ gates, found by search")[run.systems - 2]
    best = clustering_success(run.systems, run.dim, "classical", kinds=run.kinds, radius=run.radius)
    classical = Alternative("the classical optimum", best)
    return Point(label, run.measured, run.analytic, classical, circuit)


def success_curves(
    x: Sequence[float], success: Callable[[Any, str], float], *points: Mapping[Any, Point]
) -> list[Series]:
    """Each protocol's `success(x, protocol)`, with the quantum points and any classical ones."""
    names = zip_longest(("quantum", "classical"), points)
    return [
        Series(look, name, x, [success(each, name) for each in x], own or {})
        for look, (name, own) in enumerate(names)
    ]


def qubits(options: RunOptions) -> Section:
    """Eq. (27) and the classical protocol for qubits, with their asymptotes."""
    sampled = _both_protocols({n: (n, 2) for n in range(2, 9)}, 120_000, options)
    drawn, limits = {}, []
    for n, trials in _WITHOUT_CIRCUITS.items():
        run = clustering_without_circuits(n, trials=trials, seed=options.get("seed"))
        drawn[n] = quantum_point(run, f"Quantum, Eq. (27), N = {n}, d = 2")
    for name, size in _LIMITS.items():
        # The first corrections to each limit are of relative order 1/√N.
        ratio = clustering_success(*size) / success_asymptote(*size)
        text = f"Exact over asymptote at N = {size[0]:,}: {name}"
        limits.append(Claim(text, 1, ratio, tolerance=3 / size[0] ** 0.5))
    near, far = (
        success_curves(x, lambda n, name: clustering_success(n, 2, name), *sampled)
        for x in (range(2, 9), np.unique(np.geomspace(2, 300, 60).astype(int)).tolist())
    )
    far.append(Series(2, "quantum, drawn without a circuit", points=drawn))
    far.append(Series(3, "the limit of Eqs. (1) and (8)", [2, 300], [8 / 2**2, 8 / 300**2]))
    panel, ticks = partial(Panel, xlabel="systems $N$"), (2, 4, 8, 16, 32, 64, 256)
    return _section(
        "Clustering qubits",
        "Each of $N$ systems of dimension $d$ is in one of two unknown states, and one measurement "
        "of them all must say which systems share a state. The paper derives the highest "
        "probability of a wholly right answer, which for many systems tends to "
        r"$$P\approx\frac{8(d-1)}{(2d+N)\,N}.$$ The classical protocol measures each system alone.",
        *chart(
            "success-against-systems",
            "The probability of a wholly right guess for qubits. Right: multiplied by $N^2$, which "
            "parts the curves; both tend to 8. From $N=4$ the circuit is a Schur transform and "
            "then its inverse. For $N=2$ it is a Bell measurement, and for $N=3$ seven CZ gates "
            "that a search found.",
            panel(*near, ylabel="success", ylim=(0, 0.7)),
            panel(*far, ylabel="$N^2$ × success", scale=np.square, log=ticks, legend="lower right"),
        ),
        *limits,
    )


def qudits(options: RunOptions) -> Section:
    """The paper's headline: dimension helps the quantum protocol, and hurts the classical one."""
    panels, found = [], {}
    for n, dims in {3: (2, 3, 4, 6, 8, 12, 16), 4: (2, 3, 4, 8)}.items():
        found[n] = _both_protocols({dim: (n, dim) for dim in dims}, 30_000, options)
        series = success_curves(range(2, dims[-1] + 1), partial(clustering_success, n), *found[n])
        labels: Any = {"title": f"$N$ = {n}", "xlabel": "dimension $d$", "ylabel": "success"}
        panels.append(Panel(*series, **labels, ylim=(0, 0.6), xticks=dims, legend="lower left"))
    quantum, classical = found[3]
    high, low = (Alternative("the same as for qubits", own[2].exact) for own in found[3])
    return _section(
        "Clustering qudits",
        "In a higher dimension two random states overlap less, which helps the quantum protocol. "
        "But each measured system then shows one of more symbols, which hurts the classical one.",
        lead("Quantum gains from dimension: N = 3, d = 16", quantum[16].measured, ">", high),
        lead("Classical loses from dimension: N = 3, d = 16", classical[16].measured, "<", low),
        *chart(
            "success-against-dimension",
            "Dimension helps quantum clustering and hurts classical clustering. For $d>2$ a "
            "register in the superposition of all permutations swaps the systems, and is then "
            "measured alone.",
            *panels,
        ),
    )


def protocols(options: RunOptions) -> Section:
    """The protocols that know more than the optimal one or do less, and Table II."""
    exact, points = {name: clustering_success(3, 3, name) for name in PROTOCOLS}, []
    for name in PROTOCOLS[1:]:
        trials = 100_000 if "classical" in name else 20_000
        run = measure_clustering(3, 3, protocol=name, trials=trials, shots=10, **options)
        nearest = min(exact.keys() - {name}, key=lambda other: abs(exact[other] - exact[name]))
        label, other = (each.replace("_", " ") for each in (name, nearest))
        alternative = Alternative(f"the {other} protocol", exact[nearest])
        points.append(Point(label, run.measured, run.analytic, alternative, str(run.circuit)))
    rows, claims = [], []
    for name, row in papers.TABLE_TWO.items():
        cells = [(n, printed, clustering_success(n, 3, name)) for n, printed in row.items()]
        rows.append(
            (name.replace("_", " "), *(f"{ours:.5f} ({theirs:.3f})" for _, theirs, ours in cells))
        )
        claims += [
            Claim(f"Table II, {name}, N = {n}", printed, ours, tolerance=5e-4)
            for n, printed, ours in cells
            if (name, n) != ("known_classical", 4)  # That one is a misprint.
        ]
    return _section(
        "Protocols that know the states",
        "Knowing the two states allows a Helstrom measurement on each system (Eq. (45)), or an "
        "unambiguous one, which never errs but may give up (Eq. (46)). Knowing the two "
        "distributions helps the classical protocol a little (Appendix G).",
        *tabulated(
            "protocols",
            points,
            "The probability of a wholly right clustering of three qutrits. The optimum for "
            f"unknown states is {exact['quantum']:.4f}.",
        ),
        Table(
            "table-2",
            "The paper's Table II: the classical success for $d=3$, computed, with the printed "
            "value in brackets.",
            ("protocol", *(f"N = {n}" for n in range(2, 7))),
            rows,
        ),
        *claims,
    )


def other_costs(options: RunOptions) -> Section:
    """Table I, Figure 3, and sampled runs under each cost."""
    sizes, claims, points = range(4, 9), [], []
    ties = {(cost, n): optimal_guessing(n, 2, cost).ties for cost in COSTS for n in sizes}
    for cost, printed in papers.TABLE_ONE.items():
        ours = [" ".join(",".join(map(str, tie)) for tie in ties[cost, n]) for n in sizes]
        agreeing = sum(map(str.__eq__, ours, printed))
        claims.append(Claim(f"Table I, {cost}: values of N that agree, of five", 5, agreeing))
    for cost in COSTS[1:]:
        run = measure_clustering(5, cost=cost, trials=100_000, shots=2000, **options)
        blind = Alternative("the best blind guess", papers.blind_cost(5, cost))
        points.append(
            Point(f"{COST_NAMES[cost]}, N = 5", run.measured, run.analytic, blind, _SCHUR)
        )
    rows: list[tuple[Cell, ...]] = []
    for n in sizes:
        for k in range(n // 2 + 1):
            guesses = (" or ".join(f"{n - each} + {each}" for each in ties[c, n][k]) for c in COSTS)
            rows.append((n, f"({n - k}, {k})", *guesses))
    return _section(
        "Other costs",
        "The measurement first finds a shape $(N-k,k)$, which says how symmetric the systems' "
        "joint state is, and then guesses a clustering. If any error costs the same, it guesses "
        "clusters of just those sizes. Under other costs, other sizes are best.",
        Table(
            "table-1",
            "The paper's Table I, computed for qubits. Each cell gives the sizes of the two "
            "clusters to guess, on finding that shape, when the column's cost is to be least.",
            ("N", "shape found", *COST_NAMES.values()),
            rows,
        ),
        *claims,
        *tabulated("costs", points, "The least mean costs, sampled."),
        Plot(
            "figure-3",
            "The paper's Figure 3: how many systems must move to turn one clustering of eight "
            "systems into another.",
            partial(_draw_distances, 8),
            (5.8, 4.8),
        ),
    )


def _both_protocols(
    sizes: dict[int, tuple[int, int]], trials: int, options: RunOptions
) -> tuple[dict[int, Point], dict[int, Point]]:
    """The quantum and the classical point for each (N, d)."""
    quantum, classical, circuit = {}, {}, "each system in the computational basis"
    for x, (n, dim) in sizes.items():
        # A draw of large states is slow, and the optimal circuit treats all draws alike.
        draws = 300 if dim**n < 64 else 15
        run = optimal_run(trials, options, systems=n, dim=dim, shots=trials // draws)
        quantum[x] = quantum_point(run, f"Quantum, Eq. (27), N = {n}, d = {dim}")
        other = Alternative("the quantum optimum", run.analytic)
        if dim == 2:
            other = Alternative("a blind guess", papers.blind_success(n))
        # More where the success is close to its alternative, or the trend rests on it.
        many = 24_000 if dim in (2, 16) else 9000
        run = measure_clustering(n, dim, protocol="classical", trials=many, shots=6, **options)
        label = f"Classical, Eq. (F13), N = {n}, d = {dim}"
        classical[x] = Point(label, run.measured, run.analytic, other, circuit)
    return quantum, classical


def _draw_distances(systems: int, figure: "Figure") -> None:
    from matplotlib import colormaps

    labels = smaller_as_ones(all_clusterings(systems))
    sizes = labels.sum(axis=1)
    labels = labels[np.lexsort((*labels.T, sizes))]
    distances = costs_of(cost_table(systems, 2, "hamming"), labels[:, None], labels)
    axes, levels = figure.subplots(), systems // 2 + 1
    shades = colormaps["cividis_r"].resampled(levels)
    image = axes.imshow(distances, shades, vmin=-0.5, vmax=levels - 0.5, interpolation="none")
    ends = np.cumsum(np.bincount(sizes)) - 0.5
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(ends - np.bincount(sizes) / 2, labels=map(str, range(levels)))
        axis.set_label_text("clusterings, by the size of the smaller cluster")
    for end in ends[:-1]:
        axes.axhline(end, color="white", linewidth=0.6)
        axes.axvline(end, color="white", linewidth=0.6)
    axes.grid(False)
    figure.colorbar(image, ticks=range(levels), label="Hamming distance")
