"""The clustering paper's other costs: its Table I, its Figure 3 and its conjecture."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from qdecide.estimators.alternatives import blind_cost
from qdecide.estimators.clustering.costs import COSTS, cost_table, costs_of
from qdecide.estimators.clustering.guessing import optimal_guessing
from qdecide.estimators.clustering.source import all_clusterings, smaller_as_ones
from qdecide.estimators.statistics.claims import Alternative, Claim
from qdecide.experiments.clustering.api import measure_clustering
from qdecide.experiments.papers.evidence import Chapter, Point, claims_of, points_table
from qdecide.experiments.report.content import Cell, Plot, Section, Table
from qdecide.experiments.runs.options import RunOptions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# As printed: the size to guess in each shape, for N = 4 to 8.
_TABLE_ONE = {
    "error": ("0 1 2", "0 1 2", "0 1 2 3", "0 1 2 3", "0 1 2 3 4"),
    "hamming": ("0 2 2", "0 2 2", "0 3 2,3 3", "0 3 3 3", "0 4 4 4 4"),
    "trace": ("1 1 2", "1 1 2", "1 1 2 3", "1 2 2 3", "1 2 3 3 4"),
    "infidelity": ("0 1 2", "0 1 2", "0 1 2 3", "0 1 3 3", "0 1 3 4 4"),
}
_COST_NAMES = {
    "error": "any error",
    "hamming": "misplaced systems",
    "trace": "trace distance",
    "infidelity": "infidelity",
}
# The least N at which (D5) fails for qubits is sought up to this.
_MOST_SYSTEMS = 24


def other_costs(options: RunOptions) -> list[Section]:
    """Table I, Figure 3, sampled runs under each cost, and the paper's conjecture beyond N = 8."""
    return [_table_one(options), _conjecture()]


def _table_one(options: RunOptions) -> Section:
    ties = {(cost, n): optimal_guessing(n, 2, cost).ties for cost in COSTS for n in range(4, 9)}
    claims, points = [], []
    for cost, printed in _TABLE_ONE.items():
        ours = [" ".join(",".join(map(str, tie)) for tie in ties[cost, n]) for n in range(4, 9)]
        agreeing = sum(map(str.__eq__, ours, printed))
        claims.append(Claim(f"Table I, {cost}: values of N that agree, of five", 5, agreeing))
    for cost in COSTS[1:]:
        run = measure_clustering(5, cost=cost, trials=100_000, shots=2000, **options)
        blind = Alternative("the best blind guess", blind_cost(5, cost))
        circuit = "Schur transform, then its inverse"
        points.append(
            Point(f"{_COST_NAMES[cost]}, N = 5", run.measured, run.analytic, blind, circuit)
        )
    rows: list[tuple[Cell, ...]] = [
        (
            n,
            f"({n - k}, {k})",
            *(" or ".join(f"{n - size} + {size}" for size in ties[cost, n][k]) for cost in COSTS),
        )
        for n in range(4, 9)
        for k in range(n // 2 + 1)
    ]
    return Chapter.CLUSTERING.section(
        "Other costs",
        [
            "The measurement first finds a shape $(N-k,k)$, which says how symmetric the systems' "
            "joint state is, and then guesses a clustering. If any error costs the same, it "
            "guesses clusters of just those sizes. Under other costs, other sizes are best.",
            Table(
                "table-1",
                "The paper's Table I, computed for qubits. Each cell gives the sizes of the two "
                "clusters to guess, on finding that shape, when the column's cost is to be least.",
                ("N", "shape found", *_COST_NAMES.values()),
                rows,
            ),
            points_table("costs", points, "The least mean costs, sampled."),
            Plot(
                "figure-3",
                "The paper's Figure 3: how many systems must move to turn one clustering of eight "
                "systems into another.",
                partial(_draw_distances, 8),
                (5.8, 4.8),
            ),
        ],
        [*claims, *claims_of(points)],
    )


def _conjecture() -> Section:
    rows, claims = [], []
    for cost in COSTS:
        rules = {n: optimal_guessing(n, 2, cost) for n in range(2, _MOST_SYSTEMS + 1)}
        first = next((n for n, rule in rules.items() if rule.condition_failures), None)
        unfit = sum(not rule.paper_povm_is_optimal for rule in rules.values())
        early = sum(len(rules[n].condition_failures) for n in range(2, 9))
        claims.append(Claim(f"{cost}: failures of (D5) up to N = 8, as the paper checks", 0, early))
        claims.append(
            Claim(f"{cost}: values of N at which the paper's POVM is not optimal", 0, unfit)
        )
        where: tuple[Cell, ...] = ("never", None, None, None)
        if first is not None:
            size, k = rules[first].condition_failures[0]
            best = rules[first].sizes[k]
            where = (
                str(first),
                f"({first - k}, {k})",
                f"{first - size} + {size}",
                f"{first - best} + {best}",
            )
        rows.append((_COST_NAMES[cost], *where, "no" if unfit else "yes"))
    failures = len(optimal_guessing(16, 2, "infidelity").condition_failures)
    claims.append(
        Claim("A counterexample: failures of (D5) under infidelity, N = 16", 0, failures, ">")
    )
    return Chapter.CORRECTIONS.section(
        "The conjecture (D5) is false",
        [
            "To show that its measurement is optimal under other costs, the clustering paper uses "
            "a sufficient condition, (D5): for every shape and every size of guess, its seed "
            "vector must be an eigenvector of the cost operator with the least eigenvalue. It "
            "checks this up to $N=8$ and conjectures it for all $N$. The condition fails, but only "
            "for guesses that would not be made, so the measurement stays optimal.",
            Table(
                "conjecture",
                f"The first counterexample under each cost, for qubits up to $N={_MOST_SYSTEMS}$.",
                (
                    "cost",
                    "first fails at N",
                    "in the shape",
                    "for the guess",
                    "best guess there",
                    "POVM optimal throughout",
                ),
                rows,
            ),
        ],
        claims,
    )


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
