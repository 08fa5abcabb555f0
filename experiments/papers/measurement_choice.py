"""Measurements compared by minimax risk: on copies of a qubit, and on half an entangled pair."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from qdecide.estimators.bayes.joint import measured_information, predictive_risk
from qdecide.estimators.bayes.one_copy import qubit_risk
from qdecide.estimators.measurements.qubit import (
    bloch_form,
    pauli_settings,
    second_moments,
)
from qdecide.estimators.measurements.sic import sic_povm
from qdecide.estimators.minimax import (
    MinimaxPredictor,
    minimax_predictor,
    parametric_family,
    rank_measurements,
    search_measurement,
)
from qdecide.estimators.minimax.example import PAIR_BOUNDS, phased_pair
from qdecide.estimators.states import projectors
from qdecide.estimators.statistics.claims import Claim
from qdecide.experiments.report.content import Plot, Section, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

RANKED, COPIES = ("pauli", "icosahedron", "pauli6", "tetrahedron"), (3, 6, 9)


def ranking_section() -> Section:
    """Eq. (13): how four measurements rank for n copies, and a search for one copy."""
    rows, claims = [], []
    for copies in COPIES:
        found = {each.name: each.estimator for each in rank_measurements(RANKED, copies, gap=1e-5)}
        rows.append((copies, *(found[name].upper for name in RANKED)))
        claims += [
            Claim(f"n = {copies}: {a} beats {b}", found[b].lower, found[a].upper, "<")
            for a, b in (("pauli", "icosahedron"), ("pauli6", "tetrahedron"))
        ]
    # The start is fixed, since the search is a computation and not a sample.
    best = search_measurement(4, seed=0)
    moments = second_moments(*bloch_form(best.design.settings[0]))
    distance = float(np.abs(moments - np.eye(3) / 3).max())
    claims += [
        Claim("Theorem 4: a search over POVMs ends in the optimal class", 0, distance, "=", 1e-3),
        Claim("Theorem 4: it ends at the risk g(1)", float(qubit_risk(1)), best.upper, "=", 1e-5),
    ]
    return Section(
        "Which measurement",
        [
            "For one copy, the tetrahedron, the six-outcome Pauli POVM (pauli6) and the "
            "icosahedron tie. A descent from a random POVM of four outcomes ends in their class: "
            f"its second moments are within {distance:.0e} of I/3. For more copies the tie breaks. "
            "The fixed Pauli design (pauli), a third of the copies on each axis, beats all three.",
            Table("ranking", "Minimax risks in nats, to 1 part in 100,000.", ("n", *RANKED), rows),
        ],
        claims,
    )


def entangled_section() -> Section:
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
    return Section(
        "An entangled model",
        [
            "Two qubits are in the state cos α |00> + exp(iφ) sin α |11>, with π/8 ≤ α ≤ 3π/8 "
            "and |φ| ≤ π/3. The first is measured, and the state in which that leaves the "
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
