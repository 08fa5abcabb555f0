"""The clustering paper's other costs: its Table I, its Figure 3 and its conjecture."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from qdecide.estimators.clustering.costs import COSTS, cost_table, costs_of
from qdecide.estimators.clustering.guessing import optimal_guessing
from qdecide.estimators.clustering.source import all_clusterings, smaller_as_ones
from qdecide.estimators.statistics.claims import Claim
from qdecide.experiments.clustering.api import measure_clustering
from qdecide.experiments.report.comparison import comparison_claims, comparison_table
from qdecide.experiments.report.content import Plot, Section, Table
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
_BEYOND = (8, 16, 18, 40)


def other_costs(options: RunOptions) -> list[Section]:
    """Table I, Figure 3, sampled runs under each cost, and the paper's conjecture beyond N = 8."""
    ours = {
        cost: [
            " ".join(",".join(map(str, tie)) for tie in optimal_guessing(systems, 2, cost).ties)
            for systems in range(4, 9)
        ]
        for cost in COSTS
    }
    claims = [
        Claim(f"Table I, {cost}: columns that agree", 5, sum(map(str.__eq__, ours[cost], printed)))
        for cost, printed in _TABLE_ONE.items()
    ]
    runs = [
        measure_clustering(5, cost=cost, trials=6000, shots=10, **options) for cost in COSTS[1:]
    ]
    rows = [(f"Least mean {run.cost} cost, N = 5", run.measured, run.analytic) for run in runs]
    found = {(cost, n): optimal_guessing(n, 2, cost) for cost in COSTS for n in _BEYOND}
    at_eight = sum(len(found[cost, 8].condition_failures) for cost in COSTS)
    claims += [Claim("Failures of condition (D5) at N = 8", 0, at_eight), *comparison_claims(rows)]
    beyond = [
        (
            cost,
            n,
            len(rule.condition_failures),
            "yes" if rule.paper_povm_is_optimal else "no",
            rule.expected_cost,
        )
        for (cost, n), rule in found.items()
    ]
    parts: list[Any] = [
        "Under another cost the same kind of measurement guesses other sizes.",
        Table(
            "table-1",
            "Table I, computed: the size of the smaller cluster to guess in shapes k = 0, 1, …",
            ("cost", *(f"N = {n}" for n in range(4, 9))),
            [(cost, *cells) for cost, cells in ours.items()],
        ),
        comparison_table("costs", "Mean costs on sampled circuits.", rows),
        Plot(
            "figure-3",
            "The paper's Figure 3: Hamming distances between the clusterings of eight systems.",
            partial(_draw_distances, 8),
            (5.8, 4.8),
        ),
        "The paper checks its sufficient condition (D5) up to N = 8 and conjectures it beyond. The "
        "table counts the pairs of guess size and shape at which it fails, and says apart from "
        "that whether the paper's kind of POVM is still optimal.",
        Table(
            "conjecture",
            "Qubits, beyond N = 8.",
            ("cost", "N", "(D5) fails at", "paper's POVM optimal", "least cost"),
            beyond,
        ),
    ]
    return [Section("Other costs", parts, claims)]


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
