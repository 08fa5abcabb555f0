"""The clustering paper's Tables I and II and Figure 3, and the misprints of both papers."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from qdecide.estimators.clustering.costs import COSTS, cost_table, costs_of
from qdecide.estimators.clustering.guessing import optimal_guessing
from qdecide.estimators.clustering.source import all_clusterings, smaller_as_ones
from qdecide.estimators.clustering.success import clustering_success
from qdecide.estimators.loss import relative_entropy
from qdecide.estimators.misprints import (
    equation_g7,
    printed_equation_5,
    printed_no_observation_risk,
)
from qdecide.estimators.states import bloch_state
from qdecide.estimators.statistics.claims import Claim
from qdecide.experiments.clustering.asking import measure_clustering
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
# As printed, for d = 3 and N = 2 to 6.
_TABLE_TWO = {
    "classical": (7 / 12, 11 / 30, 0.250, 0.176, 0.130),
    "known_classical": (3 / 5, 2 / 5, 0.283, 0.210, 0.160),
}
_MISPRINTED_CELL = ("known_classical", 4)
_BEYOND = (8, 16, 18, 40)


def costs(options: RunOptions) -> list[Section]:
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


def table_two_and_misprints(options: RunOptions) -> list[Section]:
    """Table II, and the evidence against four printed formulas and figures."""
    cells = [
        (protocol, systems, printed, clustering_success(systems, 3, protocol))
        for protocol, row in _TABLE_TWO.items()
        for systems, printed in enumerate(row, 2)
    ]
    claims = [
        Claim(f"Table II, {protocol}, N = {systems}", printed, value, tolerance=5e-4)
        for protocol, systems, printed, value in cells
        if (protocol, systems) != _MISPRINTED_CELL
    ]
    _, _, printed_cell, cell = next(each for each in cells if each[:2] == _MISPRINTED_CELL)
    pair = measure_clustering(2, trials=2000, **options)
    halfway = float(relative_entropy(bloch_state([0, 0, 0.5]), bloch_state([0, 0, 0])))
    eq5, g7, g0 = (
        printed_equation_5(2, 2),
        equation_g7(2, printed=True),
        printed_no_observation_risk(0.5),
    )
    claims += [
        Claim("Eq. (5) is wrong: a circuit beats it at N = 2", eq5, pair.measured, ">"),
        Claim("Eq. (G7) is wrong: it is negative at N = 2", 0, g7, "<"),
        Claim(
            "Eq. (G7) with a plus, against Eq. (G2) at N = 4", cell, equation_g7(4, printed=False)
        ),
        Claim("Table II is wrong for known distributions at N = 4", printed_cell, cell, ">", 5e-4),
        Claim("g0(r) as printed is wrong at r = 1/2", g0, halfway, ">"),
    ]
    misprints = [
        ("Clustering, Eq. (5), at N = 2", eq5, pair.analytic, "Use Eq. (27)"),
        (
            "Clustering, Eq. (G7), at N = 2",
            g7,
            equation_g7(2, printed=False),
            "A plus before the second term",
        ),
        ("Clustering, Table II, known, N = 4", printed_cell, cell, "It rounds to 0.284"),
        ("Estimation, g0(r), at r = 1/2", g0, halfway, "h((1+r)/2) in place of h(r)"),
    ]
    parts = [
        Table(
            "table-2",
            "Table II: classical success for d = 3.",
            ("protocol", "N", "printed", "computed"),
            cells,
        ),
        Table(
            "misprints",
            "Misprints. The claims below hold the evidence.",
            ("where", "printed", "right", "correction"),
            misprints,
        ),
    ]
    return [Section("Table II, and misprints", parts, claims)]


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
