"""Two of the estimation paper's results, by computation: Theorem 4, and its general setting."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from qdecide.estimators.bayes.joint import measured_information, predictive_risk
from qdecide.estimators.bayes.one_copy import qubit_risk
from qdecide.estimators.measurements.qubit import (
    is_optimal_povm,
    pauli_settings,
)
from qdecide.estimators.measurements.sic import sic_povm
from qdecide.estimators.minimax import (
    MinimaxPredictor,
    minimax_predictor,
    parametric_family,
    search_measurement,
)
from qdecide.estimators.minimax.example import PAIR_BOUNDS, phased_pair
from qdecide.estimators.states import projectors
from qdecide.estimators.statistics.claims import Claim
from qdecide.experiments.papers.evidence import Chapter
from qdecide.experiments.report.content import Plot, Section, Table
from qdecide.experiments.runs.options import RunOptions

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def general_theory(options: RunOptions) -> list[Section]:
    """Theorem 4 by a search over POVMs, and a worked model in the paper's general setting."""
    return [_search(), _entangled()]


def _search() -> Section:
    # The start is fixed, since the search is a computation and not a sample.
    best = search_measurement(4, seed=0)
    in_class = is_optimal_povm(best.design.settings[0], tolerance=1e-3)
    claims = [
        Claim("Theorem 4: a search over POVMs ends in the optimal class", 1, in_class),
        Claim("Theorem 4: it ends at the risk g(1)", float(qubit_risk(1)), best.upper, "=", 1e-5),
    ]
    text = (
        "Theorem 4 says that the optimal class holds the best measurements of one copy. A descent "
        "from a random POVM of four outcomes, which knows only the minimax risk, ends in that "
        f"class, at the risk {best.upper:.5f}."
    )
    return Chapter.ESTIMATION.section("Which measurement, for one copy", [text], claims)


def _entangled() -> Section:
    """A worked model in the paper's general setting."""
    family, (along_x, _, along_z) = parametric_family(phased_pair, PAIR_BOUNDS), pauli_settings()
    povms = {"Z": along_z, "X": along_x, "SIC": sic_povm()}
    found = {name: minimax_predictor(family, povm) for name, povm in povms.items()}
    seen = {name: measured_information(e.prior, e.povm, sic_povm()) for name, e in found.items()}
    rows = [(name, each.lower, each.upper, seen[name]) for name, each in found.items()]
    claims = [
        Claim("Measuring Z leaves nothing to predict", 0, found["Z"].upper),
        *(
            Claim(f"Proposition 1, {name} on the first qubit", found[name].lower, seen[name], "<")
            for name in ("X", "SIC")
        ),
        Claim("The SIC predicts better than X", found["X"].lower, found["SIC"].upper, "<"),
    ]
    return Chapter.ESTIMATION.section(
        "An entangled model",
        [
            "The paper's theory also covers entangled states. Here two qubits are in the state "
            r"$\cos\alpha\,|00\rangle+e^{i\varphi}\sin\alpha\,|11\rangle$, with "
            r"$\pi/8\le\alpha\le 3\pi/8$ and $|\varphi|\le\pi/3$. "
            "The first is measured, and the state in which that leaves the "
            "second is predicted. Measuring Z steers it to a known state, unlike the others.",
            Table(
                "entangled",
                "Bounds on the minimax risk, and the part of it that a SIC on the second qubit "
                "would reveal (Proposition 1), in nats.",
                ("first qubit", "lower", "upper", "revealed"),
                rows,
            ),
            Plot(
                "entangled",
                "The risk of the minimax predictor under the SIC. Circles mark the latent "
                "information prior, with areas for weights: it sits where the risk peaks.",
                partial(_draw_entangled, found["SIC"]),
                (6.0, 4.0),
            ),
        ],
        claims,
    )


def _draw_entangled(found: MinimaxPredictor, figure: "Figure") -> None:
    angles, phases = (np.linspace(low, high, 41) for low, high in PAIR_BOUNDS)
    states = projectors(np.array([[phased_pair(a, phase) for a in angles] for phase in phases]))
    risks = predictive_risk(found.predictions, found.povm, states)
    axes = figure.subplots()
    figure.colorbar(axes.contourf(angles, phases, risks, 14, cmap="cividis"), label="risk (nats)")
    assert found.parameters is not None
    (x, y), areas = found.parameters.T, 600 * found.prior.weights
    axes.scatter(x, y, s=areas, c="white", edgecolors="black", zorder=3)
    axes.use_sticky_edges = False
    axes.margins(0.05)
    axes.set(xlabel="α (radians)", ylabel="φ (radians)")
