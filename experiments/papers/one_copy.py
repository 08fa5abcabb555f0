"""The estimation paper's Figure 1, measured."""

import math
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from qdecide.estimators.alternatives import blind_risk
from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.bayes.one_copy import no_observation_risk, qubit_risk, rank_one_risk
from qdecide.estimators.bayes.predictive import BayesEstimator
from qdecide.estimators.bayes.prior import polyhedron_prior, sphere_prior
from qdecide.estimators.bayes.risk import exact_risk
from qdecide.estimators.measurements.design import measurement_design
from qdecide.estimators.measurements.qubit import POLYHEDRA, is_optimal_povm, polyhedron_povm
from qdecide.estimators.misprints import PRINTED_QUBIT_RISKS
from qdecide.estimators.states import bloch_state
from qdecide.estimators.statistics.claims import Alternative, Claim
from qdecide.experiments.papers.evidence import (
    BARS,
    BLIND,
    Chapter,
    Point,
    claims_of,
    lead_claim,
    points_table,
)
from qdecide.experiments.report.content import Plot, Section, Table
from qdecide.experiments.report.style import exact_curve, measured_points
from qdecide.experiments.risk.api import measure_risk
from qdecide.experiments.runs.options import RunOptions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TRIALS = 10_000
# Each optimal measurement is tried along another direction, at radii of its own. Near the centre
# the loss hardly depends on the outcome, so a point there would test no circuit.
_OPTIMAL = {
    "sic": (0, 0, 1),
    "tetrahedron": (-1, -1, -1),
    "pauli6": (1, -2, 2),
    "cube": (0, 1, 0),
    "icosahedron": (-2, 3, 6),
    "uniform": (1, 1, 0),
}
_RADII = np.linspace(0.25, 1, 18).reshape(-1, len(_OPTIMAL)).T
_PROJECTIVE = {"along its axis": (0, 0, 1), "at 65° to its axis": (0.906, 0, 0.423)}
_PROJECTIVE_RADII = np.array([0.6, 0.8, 1])
_SIC, _Z = (BayesEstimator(sphere_prior(), measurement_design(m, 1)) for m in ("sic", "projective"))


def figure_one(options: RunOptions) -> list[Section]:
    """The risk against the Bloch radius, for the optimal class and for a projective measurement."""
    optimal, projective = {}, {}
    for (name, direction), radii in zip(_OPTIMAL.items(), _RADII, strict=True):
        optimal[name] = [
            Point(
                f"Eq. (17): {name}, along {direction}, r = {r:.2f}",
                measure_risk(name, bloch=bloch, trials=_TRIALS, **options).measured,
                float(qubit_risk(r)),
                Alternative(BLIND, blind_risk(_SIC, bloch_state(bloch))),
                "a random rotation, then Z" if name == "uniform" else f"dilation of {name}",
            )
            for r, bloch in zip(radii, _ray(radii, direction), strict=True)
        ]
    for name, way in _PROJECTIVE.items():
        projective[name] = [
            Point(
                f"Lemma 4: Z measurement, {name}, r = {r:.1f}",
                measure_risk(estimator=_Z, bloch=bloch, trials=_TRIALS, **options).measured,
                float(rank_one_risk(_Z.design.settings[0], bloch)),
                Alternative(BLIND, blind_risk(_Z, bloch_state(bloch))),
                "Z alone",
            )
            for r, bloch in zip(_PROJECTIVE_RADII, _ray(_PROJECTIVE_RADII, way), strict=True)
        ]
    points = [point for series in (*optimal.values(), *projective.values()) for point in series]
    worst = Alternative("a minimax measurement", float(qubit_risk(1)))
    exceeds = lead_claim(
        "A projective measurement's risk exceeds g(1)", points[-1].measured, ">", worst
    )
    parts: list[str | Table | Plot] = [
        r"One copy of a qubit in the state $\sigma$ is measured, and the estimate $\rho$ is scored "
        r"by the relative entropy $\mathrm{Tr}\,\sigma(\log\sigma-\log\rho)$. Its mean is the "
        "risk. The paper shows that a whole class of measurements has one risk in every direction, "
        r"$$g(r)=\log "
        r"3-\frac{\log 2}{2}\left(1+\frac{r^2}{3}\right)-h\left(\frac{1+r}{2}\right),$$ where $r$ "
        "is the Bloch radius and $h$ the binary entropy. No measurement has a lower worst case "
        f"than $g(1)={worst.value:.4f}$.",
        Plot(
            "figure-1",
            f"The estimation paper's Figure 1. Each point is {_TRIALS:,} trials of a circuit. "
            f"{BARS} Left: six optimal measurements, each along another direction. Right: a "
            "projective measurement does better along its axis, and worse than no measurement "
            "across it.",
            partial(_draw, optimal, projective),
            (9.5, 4.2),
        ),
        points_table("figure-1", points),
    ]
    claims = [*_exact_claims(), exceeds, *claims_of(points)]
    return [Chapter.ESTIMATION.section("One copy of a qubit", parts, claims)]


def _ray(radii: FloatArray, direction: tuple[float, float, float]) -> FloatArray:
    return np.outer(radii, direction) / math.hypot(*direction)


def _exact_claims() -> list[Claim]:
    design, priors = _SIC.design, [sphere_prior(), *map(polyhedron_prior, POLYHEDRA)]
    estimates = np.array([BayesEstimator(p, design).estimate(design.all_counts()) for p in priors])
    centre, inside, pure = exact_risk(
        _SIC, bloch_state(_ray(np.array([0, 0.8, 1]), (3, -5, 6)))
    ).tolist()
    members = sum(is_optimal_povm(polyhedron_povm(name)) for name in POLYHEDRA)
    spread = float(np.abs(estimates - estimates[0]).max())
    return [
        Claim("Regular polyhedra in the optimal class of POVMs, of four", len(POLYHEDRA), members),
        Claim("Theorem 3: largest difference between five optimal priors' estimates", 0, spread),
        Claim("Eq. (17) at r = 0.8, by a sum over outcomes", float(qubit_risk(0.8)), inside),
        Claim("g(0) as printed", PRINTED_QUBIT_RISKS[0], centre),
        Claim("g(1) as printed", PRINTED_QUBIT_RISKS[1], pure),
        Claim("Observing lowers the worst risk", float(no_observation_risk(1)), pure, "<"),
    ]


def _draw(
    optimal: dict[str, list[Point]], projective: dict[str, list[Point]], figure: "Figure"
) -> None:
    left, right = figure.subplots(1, 2, sharey=True)
    radii, povm = np.linspace(0, 1, 201), _Z.design.settings[0]
    for axes in (left, right):
        exact_curve(axes, radii, qubit_risk(radii), 0, "$g(r)$, Eq. (17)", color="black")
        exact_curve(
            axes, radii, no_observation_risk(radii), 1, "$g_0(r)$, no observation", color="0.5"
        )
        axes.set_xlabel("Bloch radius $r$")
    for series, (name, points) in enumerate(optimal.items()):
        measured_points(left, _RADII[series], [p.measured for p in points], series, name)
    for series, (name, points) in enumerate(projective.items(), 1):
        curve = rank_one_risk(povm, _ray(radii, _PROJECTIVE[name]))
        exact_curve(right, radii, curve, series, linestyle=":")
        measured_points(
            right, _PROJECTIVE_RADII, [p.measured for p in points], series, f"Z, {name}"
        )
    across = rank_one_risk(povm, _ray(radii, (1, 0, 0)))
    exact_curve(right, radii, across, 4, "Z, across its axis", linestyle=":")
    left.set(ylabel="risk (nats)", title="Optimal measurements")
    right.set(title="A projective measurement (Lemma 4)")
    left.legend()
    right.legend()
