"""What the estimation paper says: its Figure 1, and its theorems by computation and on circuits."""

import math
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from qdecide.estimators import minimax, papers
from qdecide.estimators.bayes import bures_prior, hilbert_schmidt_prior
from qdecide.estimators.bayes.joint import measured_information, predictive_risk
from qdecide.estimators.bayes.one_copy import no_observation_risk, qubit_risk, rank_one_risk
from qdecide.estimators.bayes.predictive import BayesEstimator, Estimator
from qdecide.estimators.bayes.prior import polyhedron_prior, sphere_prior
from qdecide.estimators.bayes.risk import exact_risk
from qdecide.estimators.measurements import qubit
from qdecide.estimators.measurements.design import measurement_design
from qdecide.estimators.measurements.sic import sic_povm
from qdecide.estimators.states import bloch_state, projectors
from qdecide.estimators.statistics.claims import Alternative, Claim
from qdecide.experiments.papers.evidence import (
    BLIND,
    DIRECTION,
    Chapter,
    Panel,
    Point,
    Series,
    chart,
    lead,
)
from qdecide.experiments.report.content import Plot, Section, Table
from qdecide.experiments.risk.api import measure_risk
from qdecide.experiments.runs.options import RunOptions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_section = Chapter.ESTIMATION.section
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
# The direction and the sampled radii at each angle to a projective measurement's axis.
_PROJECTIVE = {
    "along": ((0, 0, 1), (0.6, 0.8, 1)),
    "across": ((1, 0, 0), ()),
    "at 65° to": ((0.906, 0, 0.423), (0.6, 0.8, 1)),
}
_SIC, _Z = (BayesEstimator(sphere_prior(), measurement_design(m, 1)) for m in ("sic", "projective"))
# The Bloch vector of one effect of the SIC.
_AXIS = (1, 1, 1)


def figure_one(options: RunOptions) -> Section:
    """The risk against the Bloch radius, for the optimal class and for a projective measurement."""
    radii, optimal, projective = np.linspace(0, 1, 201), [], []
    for look, (name, way) in enumerate(_OPTIMAL.items()):
        points = {}
        circuit = "a random rotation, then Z" if name == "uniform" else f"dilation of {name}"
        for r in np.linspace(0.25, 1, 18)[look :: len(_OPTIMAL)]:
            run = measure_risk(name, bloch=_ray(r, way), trials=_TRIALS, **options)
            blind = Alternative(BLIND, papers.blind_risk(_SIC, bloch_state(_ray(r, way))))
            label = f"Eq. (17): {name}, along {way}, r = {r:.2f}"
            points[r] = Point(label, run.measured, float(qubit_risk(r)), blind, circuit)
        optimal.append(Series(look, name, points=points))
    lemma = partial(rank_one_risk, _Z.design.settings[0])
    for look, (angle, (axis, sampled)) in enumerate(_PROJECTIVE.items()):
        points, name = {}, f"Z, {angle} its axis"
        for r in sampled:
            run = measure_risk(estimator=_Z, bloch=_ray(r, axis), trials=_TRIALS, **options)
            blind = Alternative(BLIND, papers.blind_risk(_Z, bloch_state(_ray(r, axis))))
            label = f"Lemma 4: {name}, r = {r:.1f}"
            points[r] = Point(label, run.measured, float(lemma(_ray(r, axis))), blind, "Z alone")
        projective.append(
            Series(look, name, radii, lemma(_ray(radii, axis)), points, {"linestyle": ":"})
        )
    panel = partial(
        Panel,
        Series(0, "$g(r)$, Eq. (17)", radii, qubit_risk(radii), line={"color": "black"}),
        Series(
            1, "$g_0(r)$, no observation", radii, no_observation_risk(radii), line={"color": "0.5"}
        ),
        xlabel="Bloch radius $r$",
        ylim=(-0.02, 0.78),
    )

    design, priors = _SIC.design, [sphere_prior(), *map(polyhedron_prior, qubit.POLYHEDRA)]
    estimates = np.array([BayesEstimator(p, design).estimate(design.all_counts()) for p in priors])
    spread = float(np.abs(estimates - estimates[0]).max())
    members = sum(qubit.is_optimal_povm(qubit.polyhedron_povm(name)) for name in qubit.POLYHEDRA)
    centre, inside, pure = exact_risk(_SIC, bloch_state(_ray([0, 0.8, 1], (3, -5, 6)))).tolist()
    best = Alternative("a minimax measurement", float(qubit_risk(1)))
    return _section(
        "One copy of a qubit",
        r"One copy of a qubit in the state $\sigma$ is measured, and the estimate $\rho$ is scored "
        r"by the relative entropy $\mathrm{Tr}\,\sigma(\log\sigma-\log\rho)$. Its mean is the "
        "risk. The paper shows that a whole class of measurements has one risk in every direction, "
        r"$$g(r)=\log 3-\frac{\log 2}{2}\left(1+\frac{r^2}{3}\right)-h\left(\frac{1+r}{2}\right),$$"
        " where $r$ is the Bloch radius and $h$ the binary entropy. No measurement has a lower "
        f"worst case than $g(1)={best.value:.4f}$.",
        Claim("Regular polyhedra in the optimal class of POVMs, of four", 4, members),
        Claim("Theorem 3: largest difference between five optimal priors' estimates", 0, spread),
        Claim("Eq. (17) at r = 0.8, by a sum over outcomes", float(qubit_risk(0.8)), inside),
        Claim("g(0) as printed", papers.PRINTED_QUBIT_RISKS[0], centre),
        Claim("g(1) as printed", papers.PRINTED_QUBIT_RISKS[1], pure),
        Claim("Observing lowers the worst risk", float(no_observation_risk(1)), pure, "<"),
        lead("A projective measurement's risk exceeds g(1)", points[1].measured, ">", best),
        *chart(
            "figure-1",
            "The estimation paper's Figure 1. Left: six optimal measurements, each along another "
            "direction. Right: a projective measurement does better along its axis, and worse than "
            f"no measurement across it. Each point is {_TRIALS:,} trials of a circuit.",
            panel(*optimal, title="Optimal measurements", ylabel="risk (nats)"),
            panel(*projective, title="A projective measurement (Lemma 4)"),
        ),
    )


def many_copies(options: RunOptions, figures: Callable[[Any, str], list[Table | Plot]]) -> Section:
    """The minimax estimator under the qubit SIC on circuits, with the `figures` of one."""
    sizes, series = (1, 2, 5, 10, 20, 50), []
    solved = {n: minimax.minimax_estimator("sic", n) for n in sizes}
    truths = {"mixed": np.array([0.3, -0.2, 0.4]), "pure": DIRECTION}
    for look, (name, bloch) in enumerate(truths.items()):
        points = {}
        for n, estimator in solved.items():
            run = measure_risk(estimator=estimator, bloch=bloch, trials=4000, **options)
            blind = Alternative(BLIND, papers.blind_risk(estimator, bloch_state(bloch)))
            label = f"Risk at n = {n}, {name} state"
            points[n] = Point(label, run.measured, run.analytic, blind, "dilation of sic")
        series.append(Series.through(look, f"{name} state", points))
    series.append(Series(3, "minimax risk", sizes, [each.upper for each in solved.values()]))
    return _section(
        "Many copies",
        "By Theorem 2, the minimax risk is the most conditional Holevo information that any "
        r"prior $\pi$ has, $$\min_\rho\max_\sigma R(\sigma,\rho)=\max_\pi I(\pi),$$ and that "
        "prior's Bayes estimator attains it. The paper solves this for one copy. Here a solver "
        "does so for $n$ copies under the qubit SIC, and the estimator is run on circuits.",
        *(
            Claim(f"Theorem 2: the bounds meet within 1e-4 at n = {n}", 1e-4, each.gap, "<", 0)
            for n, each in solved.items()
        ),
        *chart(
            "copies",
            "The minimax estimator at a mixed and at a pure state, on the SIC's circuit.",
            Panel(*series, log=sizes, xlabel="copies $n$", ylabel="risk (nats)"),
        ),
        "Here are the prior and the risk for 20 copies. The prior sits where the risk peaks.",
        *figures(solved[20], "copies"),
    )


def usual_estimators() -> Section:
    """Risk curves and worst risks under the qubit SIC, and the probability that point fits fail."""
    sizes, positions = (2, 4, 8, 16), np.sin(np.linspace(-np.pi / 2, np.pi / 2, 101))
    names = ("minimax", "hedged likelihood", "Bayes, Hilbert-Schmidt", "Bayes, Bures")
    estimators: dict[int, list[Estimator]] = {}
    rows = []
    for n in sizes:
        best = minimax.minimax_estimator("sic", n)
        hedged = minimax.best_hedged_likelihood(best.design)
        priors = hilbert_schmidt_prior(degree=n + 1), bures_prior(degree=n + 1)
        estimators[n] = [best, hedged, *(BayesEstimator(prior, best.design) for prior in priors)]
        others = (minimax.worst_case(each).risk for each in estimators[n][1:])
        rows.append((n, best.upper, *others, hedged.hedge))
    line, along, worst = bloch_state(_ray(positions, _AXIS)), [], []
    for look, name in enumerate(names):
        along.append(Series(look, name, positions, exact_risk(estimators[8][look], line)))
        worst.append(
            Series(look, name, sizes, [row[1 + look] for row in rows], line={"marker": "."})
        )
    excess = minimax.dominating_estimator(estimators[8][1]).excess
    return _section(
        "Other estimators",
        "By Theorem 1, every estimator is matched at all states by a Bayesian one, and by Theorem "
        "2 none has a lower worst risk than the minimax one. All risks here are exact sums over "
        "the counts of the qubit SIC. Hedged maximum likelihood has, for each $n$, the hedge with "
        "the least worst risk.",
        Claim("Theorem 1: a Bayes estimator dominates hedged likelihood, n = 8", 0, excess, "<"),
        *(
            Claim(f"Worst risk at n = {n}: {name} above minimax", least, risk, ">")
            for n, least, *risks, _ in rows
            for name, risk in zip(names[1:], risks, strict=True)
        ),
        *chart(
            "estimators",
            "Left: the risk from 8 copies, along the axis of one effect. Right: the worst risk.",
            Panel(*along, xlabel="position on the axis", ylabel="risk (nats)", xticks=(-1, 0, 1)),
            Panel(*worst, xlabel="copies $n$", ylabel="worst risk (nats)", xticks=sizes),
        ),
        Table("estimators", "Worst risks, in nats.", ("n", *names, "hedge"), rows),
        "Linear inversion often gives a matrix that is no state, and plain maximum likelihood one "
        "that rules out the truth. Their risks are then undefined or infinite. At mixed states the "
        "two fail on the same counts, so the curves coincide.",
        *chart(
            "failures",
            "The exact probability of an undefined or infinite loss, at three Bloch radii along "
            "the axis of one effect.",
            *map(_failures, ("linear inversion", "maximum likelihood")),
        ),
    )


def searched_measurement() -> Section:
    """Theorem 4, by a search over POVMs."""
    # The start is fixed, since the search is a computation and not a sample.
    best = minimax.search_measurement(4, seed=0)
    in_class = qubit.is_optimal_povm(best.design.settings[0], tolerance=1e-3)
    return _section(
        "Which measurement, for one copy",
        "Theorem 4 says that the optimal class holds the best measurements of one copy. A descent "
        "from a random POVM of four outcomes, which knows only the minimax risk, ends in that "
        f"class, at the risk {best.upper:.5f}.",
        Claim("Theorem 4: a search over POVMs ends in the optimal class", 1, in_class),
        Claim("Theorem 4: it ends at the risk g(1)", float(qubit_risk(1)), best.upper, "=", 1e-5),
    )


def entangled_model() -> Section:
    """A worked model in the paper's general setting."""
    family = minimax.parametric_family(papers.phased_pair, papers.PAIR_BOUNDS)
    along_x, _, along_z = qubit.pauli_settings()
    povms = {"Z": along_z, "X": along_x, "SIC": sic_povm()}
    found = {name: minimax.minimax_predictor(family, povm) for name, povm in povms.items()}
    seen = {name: measured_information(e.prior, e.povm, sic_povm()) for name, e in found.items()}
    return _section(
        "An entangled model",
        "The paper's theory also covers entangled states. Here two qubits are in the state "
        r"$\cos\alpha\,|00\rangle+e^{i\varphi}\sin\alpha\,|11\rangle$, with "
        r"$\pi/8\le\alpha\le 3\pi/8$ and $|\varphi|\le\pi/3$. The first is measured, and the state "
        "in which that leaves the second is predicted. Measuring Z steers it to a known state, "
        "unlike the others.",
        Table(
            "entangled",
            "Bounds on the minimax risk, and the part of it that a SIC on the second qubit would "
            "reveal (Proposition 1), in nats.",
            ("first qubit", "lower", "upper", "revealed"),
            [(name, each.lower, each.upper, seen[name]) for name, each in found.items()],
        ),
        Plot(
            "entangled",
            "The risk of the minimax predictor under the SIC. Circles mark the latent information "
            "prior, with areas for weights: it sits where the risk peaks.",
            partial(_draw_entangled, found["SIC"]),
        ),
        Claim("Measuring Z leaves nothing to predict", 0, found["Z"].upper),
        Claim("Proposition 1, X on the first qubit", found["X"].lower, seen["X"], "<"),
        Claim("Proposition 1, SIC on the first qubit", found["SIC"].lower, seen["SIC"], "<"),
        Claim("The SIC predicts better than X", found["X"].lower, found["SIC"].upper, "<"),
    )


def _ray(radii: Any, direction: tuple[float, float, float]) -> Any:
    return np.multiply.outer(radii, direction) / math.hypot(*direction)


def _failures(method: Any) -> Panel:
    sizes, radii = (1, 2, 3, 4, 6, 8, 11, 16, 22, 30), (0, 0.7, 0.95)
    states = bloch_state(_ray(radii, _AXIS))
    rows = [minimax.failure_chance(method, measurement_design("sic", n), states) for n in sizes]
    series = (
        Series(look, f"$r$ = {radius}", sizes, [row[look] for row in rows], line={"marker": "."})
        for look, radius in enumerate(radii)
    )
    label = "probability of no finite loss"
    return Panel(*series, title=method, xlabel="copies $n$", ylabel=label, ylim=(0, 1.03))


def _draw_entangled(found: minimax.MinimaxPredictor, figure: "Figure") -> None:
    angles, phases = (np.linspace(low, high, 41) for low, high in papers.PAIR_BOUNDS)
    states = projectors(np.array([[papers.phased_pair(a, p) for a in angles] for p in phases]))
    axes, risks = figure.subplots(), predictive_risk(found.predictions, found.povm, states)
    figure.colorbar(axes.contourf(angles, phases, risks, 14, cmap="cividis"), label="risk (nats)")
    (x, y), areas = np.asarray(found.parameters).T, 600 * found.prior.weights
    axes.scatter(x, y, s=areas, c="white", edgecolors="black", zorder=3, clip_on=False)
    axes.set(xlabel="α (radians)", ylabel="φ (radians)")
