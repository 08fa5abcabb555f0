"""Minimax estimators on sampled circuits: against the copies, and against the dimension."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from qdecide.estimators.alternatives import blind_risk
from qdecide.estimators.bayes.one_copy import one_copy_risk
from qdecide.estimators.minimax import all_states, minimax_estimator
from qdecide.estimators.states import bloch_state, haar_vectors, projectors
from qdecide.estimators.statistics.claims import Alternative, Claim
from qdecide.experiments.minimax.report import estimator_figures
from qdecide.experiments.papers.evidence import BARS, BLIND, Chapter, Point, claims_of, points_table
from qdecide.experiments.report.content import Plot, Section
from qdecide.experiments.report.style import exact_curve, log_ticks, measured_points
from qdecide.experiments.risk.api import measure_risk
from qdecide.experiments.runs.options import RunOptions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COPIES, PICTURED_COPIES = (1, 2, 5, 10, 20, 50), 20
BLOCH = {"mixed": (0.3, -0.2, 0.4), "pure": (2 / 7, -3 / 7, 6 / 7)}
DIMENSIONS, SOLVED_DIMENSIONS = (2, 3, 4, 5, 6, 8, 11, 16), (3, 4)
# The weight of a pure state in its mixture with the maximally mixed one.
PURE_SHARES = {"mixed": 0.5, "pure": 1.0}


def many_copies(options: RunOptions) -> list[Section]:
    """The risk of the n-copy minimax estimator under the qubit SIC, measured and exact."""
    estimators = {count: minimax_estimator("sic", count) for count in COPIES}
    series: dict[str, list[Point]] = {name: [] for name in BLOCH}
    for name, bloch in BLOCH.items():
        for count, estimator in estimators.items():
            run = measure_risk(estimator=estimator, bloch=bloch, trials=4000, **options)
            blind = Alternative(BLIND, blind_risk(estimator, bloch_state(bloch)))
            label = f"Risk at n = {count}, {name} state"
            series[name].append(Point(label, run.measured, run.analytic, blind, "dilation of sic"))
    points, uppers = [*series["mixed"], *series["pure"]], [e.upper for e in estimators.values()]
    claims = [
        Claim(f"Theorem 2: the bounds meet within 1e-4 at n = {count}", 1e-4, each.gap, "<", 0)
        for count, each in estimators.items()
    ]
    section = Chapter.ESTIMATION.section(
        "Many copies",
        [
            "By Theorem 2, the minimax risk is the most conditional Holevo information that any "
            r"prior $\pi$ has, $$\min_\rho\max_\sigma R(\sigma,\rho)=\max_\pi I(\pi),$$ and that "
            "prior's Bayes estimator attains it. The paper solves this for one copy. Here a solver "
            "does so for $n$ copies under the qubit SIC, and the estimator is run on circuits.",
            Plot(
                "copies",
                "The minimax estimator at a mixed and at a pure state, on the SIC's circuit. "
                f"{BARS}",
                partial(_draw, COPIES, series, "copies $n$", uppers),
            ),
            points_table("copies", points),
            f"For {PICTURED_COPIES} copies, the prior and the risk look like this. The prior sits "
            "where the risk peaks.",
            *estimator_figures(estimators[PICTURED_COPIES], "copies"),
        ],
        [*claims, *claims_of(points)],
    )
    return [section]


def higher_dimensions(options: RunOptions) -> list[Section]:
    """The paper's open question: SICs are minimax for one copy in every dimension."""
    series: dict[str, list[Point]] = {name: [] for name in PURE_SHARES}
    for dim in DIMENSIONS:
        pure = projectors(haar_vectors(dim, 1, np.random.default_rng(dim))[0])
        estimator, circuit = minimax_estimator("sic", 1, dim=dim), f"dilation of the SIC, d = {dim}"
        for name, share in PURE_SHARES.items():
            state = share * pure + (1 - share) * np.eye(dim) / dim
            found = measure_risk(estimator=estimator, state=state, trials=6000, **options).measured
            label = f"One-copy risk of the SIC, d = {dim}, {name} state"
            blind = Alternative(BLIND, blind_risk(estimator, state))
            series[name].append(Point(label, found, float(one_copy_risk(state)), blind, circuit))
    points = [*series["mixed"], *series["pure"]]
    claims = claims_of(points)
    for dim in SOLVED_DIMENSIONS:
        solved = minimax_estimator("sic", 1, dim=dim, family=all_states(dim), gap=1e-6)
        formula = minimax_estimator("sic", 1, dim=dim).upper
        claims += [
            Claim(f"The solver's {end} bound is the formula, d = {dim}", formula, value, "=", 2e-6)
            for end, value in (("lower", solved.lower), ("upper", solved.upper))
        ]
    section = Chapter.NEW_ESTIMATION.section(
        "SICs are minimax in every dimension",
        [
            r"The estimation paper asks whether SICs are minimax beyond a qubit. They are. On the "
            r"outcome $\psi$, the estimate $(I+|\psi\rangle\langle\psi|)/(d+1)$ has the risk "
            r"$$R(\sigma)=\log(d+1)-S(\sigma)-\frac{1+\mathrm{Tr}\,\sigma^2}{d+1}\log 2,$$ which "
            "is highest on pure states, and no POVM has a lower Bayes risk under the uniform prior "
            "on them. The solver, which is not told this, agrees.",
            Plot(
                "sic-dimensions",
                "One copy, on the circuit of each dimension's SIC. The mixed state is half a pure "
                f"one and half the maximally mixed one. {BARS}",
                partial(_draw, DIMENSIONS, series, "dimension $d$", None),
            ),
            points_table("sic-dimensions", points),
        ],
        claims,
    )
    return [section]


def _draw(
    sizes: Sequence[int],
    series: dict[str, list[Point]],
    label: str,
    uppers: list[float] | None,
    figure: "Figure",
) -> None:
    axes = figure.subplots()
    for index, (name, points) in enumerate(series.items()):
        exact_curve(axes, sizes, [p.exact for p in points], index, f"{name} state, exact")
        measured_points(axes, sizes, [p.measured for p in points], index, f"{name} state, sampled")
    if uppers:
        exact_curve(axes, sizes, uppers, 3, "minimax risk")
    axes.set(xlabel=label, ylabel="risk (nats)")
    log_ticks(axes, sizes)
    axes.legend()
