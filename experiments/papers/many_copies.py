"""Minimax estimators on sampled circuits: against the copies, and against the dimension."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from qdecide.estimators.bayes.one_copy import one_copy_risk
from qdecide.estimators.minimax import all_states, minimax_estimator
from qdecide.estimators.states import haar_vectors, projectors
from qdecide.estimators.statistics.claims import Claim
from qdecide.experiments.minimax.report import estimator_figures
from qdecide.experiments.report.comparison import Comparison, comparison_claims, comparison_table
from qdecide.experiments.report.content import Plot, Section
from qdecide.experiments.report.style import exact_curve, measured_points
from qdecide.experiments.risk.api import measure_risk
from qdecide.experiments.runs.options import RunOptions

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

COPIES = (1, 2, 5, 10, 20, 50)
BLOCH = {"mixed": (0.3, -0.2, 0.4), "pure": (2 / 7, -3 / 7, 6 / 7)}
DIMENSIONS, SOLVED_DIMENSIONS = (2, 3, 4, 5, 6, 8, 11, 16), (3, 4)
# The weight of a pure state in its mixture with the maximally mixed one.
PURE_SHARES = {"mixed": 0.5, "pure": 1.0}


def copies_section(sampling: RunOptions) -> Section:
    """The risk of the n-copy minimax estimator under the qubit SIC, measured and exact."""
    estimators = [minimax_estimator("sic", count) for count in COPIES]
    series: dict[str, list[Comparison]] = {name: [] for name in BLOCH}
    for name, bloch in BLOCH.items():
        for count, estimator in zip(COPIES, estimators, strict=True):
            run = measure_risk(estimator=estimator, bloch=bloch, trials=1500, **sampling)
            series[name].append((f"Risk at n = {count}, {name} state", run.measured, run.analytic))
    rows, uppers = [*series["mixed"], *series["pure"]], [each.upper for each in estimators]
    claims = [
        Claim(f"The bounds meet within 1e-4 at n = {count}", 1e-4, each.gap, "<", 0)
        for count, each in zip(COPIES, estimators, strict=True)
    ]

    def draw(figure: "Figure") -> None:
        axes = _against(figure, COPIES, series, "copies n")
        exact_curve(axes, COPIES, uppers, 3, "minimax risk")
        axes.legend()

    return Section(
        "Many copies",
        [
            "The solver finds the latent information prior for n copies under the qubit SIC. Its "
            "estimator is run on sampled circuits at a mixed and at a pure state. With "
            f"{COPIES[-1]} copies the minimax risk is {uppers[-1]:.5f}.",
            Plot("copies", "Measured risks, with bars of two standard errors.", draw),
            comparison_table("copies", "The points of the figure.", rows, shown=False),
            *estimator_figures(estimators[-1], "copies"),
        ],
        [*claims, *comparison_claims(rows)],
    )


def dimension_section(sampling: RunOptions) -> Section:
    """The paper's open question: SICs are minimax for one copy in every dimension."""
    series: dict[str, list[Comparison]] = {name: [] for name in PURE_SHARES}
    for dim in DIMENSIONS:
        pure = projectors(haar_vectors(dim, 1, np.random.default_rng(dim))[0])
        for name, share in PURE_SHARES.items():
            state = share * pure + (1 - share) * np.eye(dim) / dim
            run = measure_risk("sic", state=state, trials=4000, **sampling)
            label = f"One-copy risk of the SIC, d = {dim}, {name} state"
            series[name].append((label, run.measured, float(one_copy_risk(state))))
    rows = [*series["mixed"], *series["pure"]]
    claims = comparison_claims(rows)
    for dim in SOLVED_DIMENSIONS:
        found = minimax_estimator("sic", 1, dim=dim, family=all_states(dim), gap=1e-6)
        formula = float(one_copy_risk(np.diag(np.eye(dim)[0])))
        claims += [
            Claim(f"The solver's {end} bound is the formula, d = {dim}", formula, value, "=", 2e-6)
            for end, value in (("lower", found.lower), ("upper", found.upper))
        ]
    return Section(
        "SICs in higher dimensions",
        [
            "The estimation paper asks whether SICs are minimax beyond a qubit. They are. On "
            "outcome ψ the estimate (I + |ψ><ψ|)/(d+1) has the risk -S(σ) + log(d+1) - log 2 "
            "(1 + Tr σ²)/(d+1), which is highest on pure states, and no POVM has a lower Bayes "
            "risk under the uniform prior on them. The solver, which is not told this, agrees.",
            Plot(
                "sic-dimensions",
                "One copy under the SIC circuit, with bars of two standard errors. The mixed "
                "state is half a pure one and half the maximally mixed one.",
                partial(_draw_dimensions, series),
            ),
            comparison_table("sic-dimensions", "The points of the figure.", rows, shown=False),
        ],
        claims,
    )


def _draw_dimensions(series: dict[str, list[Comparison]], figure: "Figure") -> None:
    _against(figure, DIMENSIONS, series, "dimension d").legend()


def _against(
    figure: "Figure", sizes: Sequence[int], series: dict[str, list[Comparison]], label: str
) -> "Axes":
    axes = figure.subplots()
    for index, (name, rows) in enumerate(series.items()):
        _, measured, exact = zip(*rows, strict=True)
        exact_curve(axes, sizes, exact, index, f"{name} state, exact")
        measured_points(axes, sizes, measured, index, f"{name} state, measured")
    axes.set(xscale="log", xlabel=label, ylabel="risk (nats)")
    axes.set_xticks(sizes, map(str, sizes))
    axes.set_xticks([], minor=True)
    return axes
