"""The minimax measurement of n copies of a qubit, with every other measurement set against it."""

from functools import partial
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from qdecide.estimators.bayes.risk import exact_risk
from qdecide.estimators.minimax import collective_minimax_risk, minimax_estimator
from qdecide.estimators.minimax.collective import CollectiveEstimator
from qdecide.estimators.minimax.estimator import Minimax
from qdecide.estimators.states import bloch_state
from qdecide.estimators.statistics.claims import Alternative, Claim
from qdecide.experiments.papers.evidence import (
    BARS,
    Chapter,
    Point,
    claims_of,
    lead_claim,
    points_table,
)
from qdecide.experiments.report.content import Cell, Plot, Section, Table
from qdecide.experiments.report.style import exact_curve, log_ticks, measured_points
from qdecide.experiments.risk.api import measure_risk
from qdecide.experiments.runs.options import RunOptions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The copies for which each measurement is solved. More outcomes allow fewer copies.
SIZES = {
    "sic": (1, 2, 3, 4, 6, 8, 10, 12, 18, 24, 36),
    "pauli6": (1, 2, 3, 4, 6, 8, 10, 12),
    "cube": (1, 2, 3, 4, 6, 8),
    "icosahedron": (1, 2, 3, 4, 6),
    "pauli": (3, 6, 9, 12, 18, 24, 36),
    "adaptive": (6, 9, 10, 12, 18, 24),
    "projective": (1, 2, 3, 6, 12, 36),
}
SAMPLED, ADAPTIVE_SAMPLED = (2, 3, 4, 6, 8, 10), (6, 10, 18)
MIXED_COPIES, RADII = 6, (0.0, 0.3, 0.6, 0.8, 0.95)
DIRECTION, *ACROSS = np.array([(2, -3, 6), (3, 6, 2), (-6, 2, 3)]) / 7
_CIRCUIT = "Schur transform, then coherent states"

Solved: TypeAlias = dict[str, dict[int, Minimax]]


def best_measurement(options: RunOptions) -> list[Section]:
    """Eq. (13) of the estimation paper over all POVMs, and how near separate measurements come."""
    solved: Solved = {
        name: {n: minimax_estimator(name, n, gap=2e-4) for n in sizes}
        for name, sizes in SIZES.items()
    }
    return [_collective(solved, options), _separate(solved, options)]


def _collective(solved: Solved, options: RunOptions) -> Section:
    pure, mixed = [], []
    for n in SAMPLED:
        run = measure_risk("collective", copies=n, bloch=DIRECTION, trials=100_000, **options)
        value, name = min((own[n].lower, name) for name, own in solved.items() if n in own)
        label = f"Worst risk h(1/(n+2)), at a pure state, n = {n}"
        best = Alternative(f"the best separate measurement here ({name})", value)
        pure.append(Point(label, run.measured, collective_minimax_risk(n), best, _CIRCUIT))
    for radius in RADII:
        bloch = radius * DIRECTION
        run = measure_risk("collective", copies=MIXED_COPIES, bloch=bloch, trials=60_000, **options)
        sic = Alternative(
            "the SIC", float(exact_risk(solved["sic"][MIXED_COPIES], bloch_state(bloch)))
        )
        label = f"Risk at r = {radius:g}, n = {MIXED_COPIES}"
        mixed.append(Point(label, run.measured, run.analytic, sic, _CIRCUIT))
    last, states = (
        SAMPLED[-1],
        bloch_state(np.outer(np.sin(np.linspace(0, np.pi / 2, 500)), DIRECTION)),
    )
    # A measurement that favours one direction could do well at a single state.
    others = [
        measure_risk("collective", copies=last, bloch=b, trials=20_000, **options) for b in ACROSS
    ]
    worst = max(pure[-1].measured, *(run.measured for run in others), key=lambda found: found.mean)
    claims = [
        lead_claim(
            f"At the worst of three pure states, the circuit beats the SIC, n = {last}",
            worst,
            "<",
            Alternative("the SIC", solved["sic"][last].lower),
        ),
        *claims_of([*pure, *mixed]),
        *(
            Claim(
                f"The highest exact risk over 500 radii is h(1/(n+2)), n = {n}",
                collective_minimax_risk(n),
                float(CollectiveEstimator(n).risk(states).max()),
            )
            for n in (1, 10, 100, 1000)
        ),
    ]
    sizes = sorted({n for own in solved.values() for n in own})
    rows = [
        (
            n,
            collective_minimax_risk(n),
            *(own[n].upper if n in own else None for own in solved.values()),
        )
        for n in sizes
    ]
    return Chapter.NEW_ESTIMATION.section(
        "The best of all measurements",
        [
            "The estimation paper's Eq. (13) asks for the measurement with the least minimax risk, "
            "and the paper answers for one copy. For $n$ copies of a qubit, measured together in "
            "any way, the answer is exactly "
            r"$$R_n=h\left(\frac{1}{n+2}\right)\approx\frac{1+\log n}{n}.$$ Measure the total spin "
            "$j$ of the copies and then its direction $u$, by the POVM of spin-coherent states, "
            "and answer with the Bloch vector $2ju/(n+2)$. The manual has the proof. The circuit "
            "begins with the Schur transform, which is also the clustering paper's tool.",
            Plot(
                "floor",
                "No measurement of $n$ qubit copies has a worst risk below the floor "
                "$h(1/(n+2))$, and the collective circuit reaches it. Lines are minimax risks, and "
                f"circles are that circuit, sampled at its worst state. {BARS} Right: the same, "
                "divided by the floor.",
                partial(_draw_floor, solved, pure),
                (9.5, 4.3),
            ),
            Table("floor", "The lines of the figure:", ("n", "collective", *solved), rows, False),
            Plot(
                "collective-risk",
                f"The risk from {MIXED_COPIES} copies along one direction. The collective "
                f"estimator is worst at pure states. {BARS}",
                partial(_draw_radii, solved, mixed),
            ),
            points_table("collective", [*pure, *mixed]),
        ],
        claims,
    )


def _separate(solved: Solved, options: RunOptions) -> Section:
    adaptive, points = solved["adaptive"], []
    rows: list[tuple[Cell, ...]] = []
    for n in ADAPTIVE_SAMPLED:
        run = measure_risk(estimator=adaptive[n], bloch=DIRECTION, trials=20_000, **options)
        sic = Alternative("the SIC", float(exact_risk(solved["sic"][n], bloch_state(DIRECTION))))
        label = f"Adaptive risk at a pure state, n = {n}"
        points.append(
            Point(label, run.measured, run.analytic, sic, "a rotation, then Z, in two rounds")
        )
    for n, own in adaptive.items():
        floor = collective_minimax_risk(n)
        fixed = [solved[name][n].upper if n in solved[name] else None for name in ("sic", "pauli")]
        closed = [risk and f"{(risk - own.upper) / (risk - floor):.0%}" for risk in fixed]
        rows.append((n, *fixed, own.upper, floor, *closed))
    claims = [
        Claim(f"n = {n}: {a} beats {b}", solved[b][n].lower, solved[a][n].upper, "<")
        for n, a, b in (
            (6, "pauli6", "sic"),
            (6, "icosahedron", "pauli6"),
            (6, "pauli", "icosahedron"),
            *((n, "adaptive", "pauli") for n in (6, 12, 18, 24)),
        )
    ]
    return Chapter.NEW_ESTIMATION.section(
        "Measuring the copies one by one",
        [
            "For one copy, every measurement of the optimal class ties. For more, the tie breaks: "
            "the icosahedron beats the octahedron (pauli6), which beats the SIC. Better than all "
            "three is to give each Pauli axis a fixed third of the copies (pauli).",
            "An adaptive measurement first measures $X$, $Y$ and $Z$ once each. It then spends the "
            "other copies along and across the Bloch vector that it saw. With its own minimax "
            "estimator, it closes about half of the gap between the SIC and the floor. But the "
            "fixed Pauli design already closes nearly as much. At these sizes, what is left of the "
            "gap is not won by adapting in this way.",
            Table(
                "adaptive",
                "Worst risks in nats, and the share of each fixed measurement's gap to the floor "
                "that the adaptive one closes.",
                ("n", "SIC", "Pauli", "adaptive", "floor", "of the SIC's gap", "of Pauli's gap"),
                rows,
            ),
            points_table(
                "adaptive-sampled", points, "The adaptive measurement, run in two rounds."
            ),
        ],
        [*claims, *claims_of(points)],
    )


def _draw_floor(solved: Solved, points: list[Point], figure: "Figure") -> None:
    every, sampled = range(1, 37), [point.measured for point in points]
    for axes, is_ratio in zip(figure.subplots(1, 2), (False, True), strict=True):
        scale = {n: 1 / collective_minimax_risk(n) if is_ratio else 1 for n in every}
        for series, (name, own) in zip((1, 5, 6, 4, 2, 3, 1), solved.items(), strict=True):
            look = {"color": "0.6", "linestyle": "-"} if name == "projective" else {}
            risks = [each.upper * scale[n] for n, each in own.items()]
            exact_curve(axes, list(own), risks, series, name, **look)
        floor = [collective_minimax_risk(n) * scale[n] for n in every]
        exact_curve(axes, every, floor, 0, "floor, $h(1/(n+2))$", linewidth=2)
        measured_points(
            axes, SAMPLED, sampled, 0, "collective circuit", [scale[n] for n in SAMPLED]
        )
        log_ticks(axes, (1, 2, 3, 6, 10, 18, 36))
        axes.set(
            xlabel="copies $n$", ylabel="worst risk / floor" if is_ratio else "worst risk (nats)"
        )
    figure.axes[0].set(ylim=(0, 0.72))
    figure.axes[0].legend(loc="lower left")
    figure.axes[1].set(ylim=(0.98, 1.4))


def _draw_radii(solved: Solved, points: list[Point], figure: "Figure") -> None:
    axes, radii = figure.subplots(), np.sin(np.linspace(0, np.pi / 2, 80))
    estimators = {name: solved[name][MIXED_COPIES] for name in ("sic", "pauli", "adaptive")}
    for series, (name, each) in enumerate(
        {"collective": CollectiveEstimator(MIXED_COPIES), **estimators}.items()
    ):
        exact_curve(
            axes, radii, exact_risk(each, bloch_state(np.outer(radii, DIRECTION))), series, name
        )
    measured_points(axes, RADII, [point.measured for point in points], 0, "collective circuit")
    axes.set(xlabel="Bloch radius $r$", ylabel="risk (nats)")
    axes.legend()
