"""The minimax estimator beside the usual ones, by exact risks."""

from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.bayes.ball_priors import bures_prior, hilbert_schmidt_prior
from qdecide.estimators.bayes.predictive import BayesEstimator, Estimator
from qdecide.estimators.bayes.risk import exact_risk
from qdecide.estimators.measurements.design import measurement_design
from qdecide.estimators.minimax import (
    best_hedged_likelihood,
    dominating_estimator,
    failure_chance,
    minimax_estimator,
    worst_case,
)
from qdecide.estimators.states import bloch_state
from qdecide.estimators.statistics.claims import Claim
from qdecide.experiments.papers.evidence import Chapter
from qdecide.experiments.report.content import Plot, Section, Table
from qdecide.experiments.report.style import exact_curve
from qdecide.experiments.runs.options import RunOptions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COPIES, CURVE_COPIES = (2, 4, 8, 16), 8
FAILURE_COPIES = (1, 2, 3, 4, 6, 8, 11, 16, 22, 30)
FAILURE_RADII = (0.0, 0.7, 0.95)
METHODS: tuple[Literal["linear inversion", "maximum likelihood"], ...] = (
    "linear inversion",
    "maximum likelihood",
)
# The line from the state opposite an effect of the SIC to that effect's own.
AXIS, POSITIONS = np.ones(3) / 3**0.5, np.sin(np.linspace(-np.pi / 2, np.pi / 2, 101))


def usual_estimators(options: RunOptions) -> list[Section]:
    """Risk curves and worst risks under the qubit SIC, and the probability that point fits fail."""
    worst: dict[str, list[float]] = {}
    curves: dict[str, FloatArray] = {}
    hedges, claims = [], []
    for copies in COPIES:
        minimax = minimax_estimator("sic", copies)
        hedged = best_hedged_likelihood(design := minimax.design)
        others: dict[str, Estimator] = {
            "hedged likelihood": hedged,
            "Bayes, Hilbert-Schmidt": BayesEstimator(
                hilbert_schmidt_prior(degree=copies + 1), design
            ),
            "Bayes, Bures": BayesEstimator(bures_prior(degree=copies + 1), design),
        }
        hedges.append(hedged.hedge)
        worst.setdefault("minimax", []).append(minimax.upper)
        for name, other in others.items():
            worst.setdefault(name, []).append(worst_case(other).risk)
            text = f"Worst risk at n = {copies}: {name} above minimax"
            claims.append(Claim(text, minimax.upper, worst[name][-1], ">"))
        if copies == CURVE_COPIES:
            line = bloch_state(np.outer(POSITIONS, AXIS))
            curves = {
                name: exact_risk(each, line)
                for name, each in {"minimax": minimax, **others}.items()
            }
            text = (
                f"Theorem 1: a Bayes estimator beats hedged likelihood at every state, n = {copies}"
            )
            claims.append(Claim(text, 0, dominating_estimator(hedged).excess, "<"))

    states = bloch_state(np.outer(FAILURE_RADII, AXIS))
    designs = [measurement_design("sic", copies) for copies in FAILURE_COPIES]
    failures = np.array(
        [[failure_chance(m, design, states) for design in designs] for m in METHODS]
    )
    worst_rows = list(zip(COPIES, *worst.values(), hedges, strict=True))
    curve_rows = np.column_stack([POSITIONS, *curves.values()]).tolist()
    failure_rows = [
        (FAILURE_COPIES[size], FAILURE_RADII[state], *failures[:, size, state].tolist())
        for size, state in np.ndindex(len(designs), len(states))
    ]
    section = Chapter.ESTIMATION.section(
        "Other estimators",
        [
            "By Theorem 1, every estimator is matched at all states by a Bayesian one, and by "
            "Theorem 2 none has a lower worst risk than the minimax one. All risks here are exact "
            "sums over the counts of the qubit SIC. Hedged maximum "
            "likelihood has, for each $n$, the hedge with the least worst risk.",
            Plot(
                "estimators",
                f"Left: the risk from {CURVE_COPIES} copies, along the axis of one effect. "
                "Right: the worst risk over all states.",
                partial(_draw_risks, curves, worst),
                (8.5, 3.8),
            ),
            Table("estimators", "Worst risks, in nats.", ("n", *worst, "hedge"), worst_rows),
            Table(
                "estimator-curves", "The curves:", ("position", *curves), curve_rows, shown=False
            ),
            "Linear inversion often gives a matrix that is no state, and plain maximum likelihood "
            "one that rules out the truth. Their risks are then undefined or infinite. At mixed "
            "states the two fail on the same counts, so the curves coincide.",
            Plot(
                "failures",
                "The exact probability of an undefined or infinite loss, at three Bloch radii "
                "along the axis of one effect.",
                partial(_draw_failures, failures),
                (8.5, 3.4),
            ),
            Table("failures", "The curves:", ("n", "radius", *METHODS), failure_rows, shown=False),
        ],
        claims,
    )
    return [section]


def _draw_risks(
    curves: dict[str, FloatArray], worst: dict[str, list[float]], figure: "Figure"
) -> None:
    left, right = figure.subplots(1, 2)
    for series, name in enumerate(curves):
        exact_curve(left, POSITIONS, curves[name], series, name)
        exact_curve(right, COPIES, worst[name], series, name, marker=".")
    left.set(xlabel="Bloch vector along the axis", ylabel="risk (nats)")
    right.set(xlabel="copies $n$", ylabel="worst risk (nats)", xticks=COPIES)
    left.legend()


def _draw_failures(failures: FloatArray, figure: "Figure") -> None:
    panels = figure.subplots(1, 2, sharey=True)
    for axes, method, own in zip(panels, METHODS, failures, strict=True):
        for series, radius in enumerate(FAILURE_RADII):
            exact_curve(
                axes, FAILURE_COPIES, own[:, series], series, f"$r$ = {radius:g}", marker="."
            )
        axes.set(title=method, xlabel="copies $n$", ylim=(0, 1.03))
    panels[0].set(ylabel="probability of no finite loss")
    panels[1].legend()
