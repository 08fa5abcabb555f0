"""The estimation paper's Figure 1, measured."""

import math
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from qdecide.estimators.bayes.one_copy import no_observation_risk, qubit_risk, rank_one_risk
from qdecide.estimators.bayes.predictive import BayesEstimator
from qdecide.estimators.bayes.prior import polyhedron_prior, sphere_prior
from qdecide.estimators.bayes.risk import exact_risk
from qdecide.estimators.measurements.design import measurement_design
from qdecide.estimators.measurements.qubit import POLYHEDRA, is_optimal_povm, polyhedron_povm
from qdecide.estimators.states import bloch_state
from qdecide.estimators.statistics.claims import Claim
from qdecide.estimators.statistics.measured import Measured
from qdecide.experiments.report.comparison import comparison_claims, comparison_table
from qdecide.experiments.report.content import Plot, Section
from qdecide.experiments.report.style import exact_curve, measured_points
from qdecide.experiments.risk.api import measure_risk
from qdecide.experiments.runs.options import RunOptions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TRIALS = 2000
# Each optimal measurement is tried along another direction, at radii of its own.
_OPTIMAL = {
    "sic": (0, 0, 1),
    "tetrahedron": (-1, -1, -1),
    "pauli6": (1, -2, 2),
    "cube": (0, 1, 0),
    "icosahedron": (-2, 3, 6),
    "uniform": (1, 1, 0),
}
_PROJECTIVE = {"across its axis": (1, 0, 0), "along its axis": (0, 0, 1)}
_SHARED_RADII = np.linspace(0, 1, 6)

# A label, radii and the risks measured at them.
Series = tuple[str, list[float], list[Measured]]


def figure_one(options: RunOptions) -> list[Section]:
    """The risk against the Bloch radius, for the optimal class and for a projective measurement."""
    optimal: list[Series] = []
    projective: list[Series] = []
    rows = []
    for index, (name, direction) in enumerate(_OPTIMAL.items()):
        unit = np.array(direction) / np.linalg.norm(direction)
        radii = [*np.arange(index, 30, 6) / 30, 1.0]
        risks = [
            measure_risk(name, bloch=r * unit, trials=_TRIALS, **options).measured for r in radii
        ]
        optimal.append((f"{name}, along {direction}", radii, risks))
        rows += [
            (f"Eq. (17): {optimal[-1][0]}, r = {r:.2f}", risk, float(qubit_risk(r)))
            for r, risk in zip(radii, risks, strict=True)
        ]
    estimator = BayesEstimator(sphere_prior(), measurement_design("projective", 1))
    for name, direction in _PROJECTIVE.items():
        points = np.outer(_SHARED_RADII, direction)
        risks = [
            measure_risk(estimator=estimator, bloch=p, trials=_TRIALS, **options).measured
            for p in points
        ]
        projective.append((f"Z measurement, {name}", list(_SHARED_RADII), risks))
        exact = rank_one_risk(estimator.design.settings[0], points).tolist()
        labels = [f"Lemma 4: Z measurement, {name}, r = {r:.1f}" for r in _SHARED_RADII]
        rows += zip(labels, risks, exact, strict=True)

    worst = float(qubit_risk(1))
    claims = [
        *_exact_claims(),
        Claim(
            "A projective measurement's worst risk exceeds g(1)", worst, projective[0][2][-1], ">"
        ),
        *comparison_claims(rows),
    ]
    parts: list[Any] = [
        "One copy of a qubit is measured, and the state of another is predicted by the Bayesian "
        "estimator of a latent information prior. The loss is the relative entropy. Koyama, "
        "Matsuda and Komaki (Entropy 19, 618, 2017) show that a whole class of measurements has "
        f"the risk g(r) in every direction, and that none has a lower worst case than {worst:.4f}.",
        Plot(
            "figure-1",
            f"The paper's Figure 1. Each point is {_TRIALS:,} trials on a dilated circuit, with a "
            "bar of two standard errors. Left: the optimal class. Right: a projective measurement "
            "does better along its axis, and worse than no measurement across it.",
            partial(_draw, optimal, projective, estimator),
            (9.5, 4.4),
        ),
        comparison_table("figure-1", "The points of the figure.", rows, shown=False),
    ]
    return [Section("Estimation from one copy", parts, claims)]


def _exact_claims() -> list[Claim]:
    design, truth = measurement_design("sic", 1), np.array([0.3, -0.5, 0.6])
    priors = [sphere_prior(), *map(polyhedron_prior, POLYHEDRA)]
    estimators = [BayesEstimator(prior, design) for prior in priors]
    estimates = np.array([estimator.estimate(design.all_counts()) for estimator in estimators])
    summed = exact_risk(
        estimators[0], bloch_state(np.array([truth, (0, 0, 0), (0.6, 0, 0.8)]))
    ).tolist()
    members = sum(is_optimal_povm(polyhedron_povm(name)) for name in POLYHEDRA)
    spread = float(np.abs(estimates - estimates[0]).max())
    return [
        Claim("Regular polyhedra in the optimal class of POVMs, of four", len(POLYHEDRA), members),
        Claim("Theorem 3: largest difference between five optimal priors' estimates", 0, spread),
        Claim(
            "Eq. (17), by a sum over outcomes", float(qubit_risk(np.linalg.norm(truth))), summed[0]
        ),
        Claim("g(0) = log 3 - (3/2) log 2", math.log(3) - 1.5 * math.log(2), summed[1]),
        Claim("g(1) = log 3 - (2/3) log 2", math.log(3) - 2 / 3 * math.log(2), summed[2]),
        Claim(
            "Observing lowers the worst risk: g(1) < g0(1)",
            float(no_observation_risk(1)),
            summed[2],
            "<",
        ),
    ]


def _draw(
    optimal: list[Series], projective: list[Series], estimator: BayesEstimator, figure: "Figure"
) -> None:
    left, right = figure.subplots(1, 2, sharey=True)
    radii = np.linspace(0, 1, 201)
    for axes in (left, right):
        exact_curve(axes, radii, qubit_risk(radii), 0, "g(r), Eq. (17)", color="black")
        exact_curve(
            axes, radii, no_observation_risk(radii), 1, "g₀(r), no observation", color="0.5"
        )
        axes.set_xlabel("Bloch radius r")
    for series, (label, places, risks) in enumerate(optimal):
        measured_points(left, places, risks, series, label)
    for series, ((label, places, risks), way) in enumerate(
        zip(projective, _PROJECTIVE.values(), strict=True), 1
    ):
        curve = rank_one_risk(estimator.design.settings[0], np.outer(radii, way))
        exact_curve(right, radii, curve, series, linestyle=":")
        measured_points(right, places, risks, series, label)
    left.set(ylabel="risk (nats)", title="Optimal measurements")
    right.set(title="A projective measurement (Lemma 4)")
    left.legend()
    right.legend()
