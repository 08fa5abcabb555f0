"""What is new on estimation: SICs in every dimension, and the best measurement of many copies."""

from functools import partial
from typing import TypeAlias

import numpy as np

from qdecide.estimators.bayes.one_copy import one_copy_risk
from qdecide.estimators.bayes.risk import exact_risk
from qdecide.estimators.minimax import all_states, collective_minimax_risk, minimax_estimator
from qdecide.estimators.minimax.estimator import Minimax
from qdecide.estimators.papers import blind_risk
from qdecide.estimators.states import bloch_state, haar_vectors, projectors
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
    tabulated,
)
from qdecide.experiments.report.content import Section, Table
from qdecide.experiments.risk.api import measure_risk
from qdecide.experiments.runs.options import RunOptions

_section = Chapter.NEW_ESTIMATION.section
# The copies for which each measurement is solved. More outcomes allow fewer copies.
SIZES = {
    "projective": (1, 2, 3, 6, 12, 36),
    "sic": (1, 2, 3, 4, 6, 8, 10, 12, 18, 24, 36),
    "pauli": (3, 6, 9, 12, 18, 24, 36),
    "adaptive": (6, 9, 10, 12, 18, 24),
    "icosahedron": (1, 2, 3, 4, 6),
    "pauli6": (1, 2, 3, 4, 6, 8, 10, 12),
    "cube": (1, 2, 3, 4, 6, 8),
}
Solved: TypeAlias = dict[str, dict[int, Minimax]]


def higher_dimensions(options: RunOptions) -> Section:
    """The paper's open question: SICs are minimax for one copy in every dimension."""
    dims, series, claims = (2, 3, 4, 5, 6, 8, 11, 16), [], []
    estimators = {dim: minimax_estimator("sic", 1, dim=dim) for dim in dims}
    for look, (name, share) in enumerate({"mixed": 0.5, "pure": 1}.items()):
        points = {}
        for dim, estimator in estimators.items():
            pure = projectors(haar_vectors(dim, 1, np.random.default_rng(dim))[0])
            state = share * pure + (1 - share) * np.eye(dim) / dim
            found = measure_risk(estimator=estimator, state=state, trials=6000, **options).measured
            label = f"One-copy risk of the SIC, d = {dim}, {name} state"
            blind = Alternative(BLIND, blind_risk(estimator, state))
            points[dim] = Point(label, found, float(one_copy_risk(state)), blind, "dilation of sic")
        series.append(Series.through(look, f"{name} state", points))
    for dim in (3, 4):
        solved = minimax_estimator("sic", 1, dim=dim, family=all_states(dim), gap=1e-6)
        for end, value in (("lower", solved.lower), ("upper", solved.upper)):
            text = f"The solver's {end} bound is the formula, d = {dim}"
            claims.append(Claim(text, estimators[dim].upper, value, "=", 2e-6))
    return _section(
        "SICs are minimax in every dimension",
        r"The estimation paper asks whether SICs are minimax beyond a qubit. They are. On the "
        r"outcome $\psi$, the estimate $(I+|\psi\rangle\langle\psi|)/(d+1)$ has the risk "
        r"$$R(\sigma)=\log(d+1)-S(\sigma)-\frac{1+\mathrm{Tr}\,\sigma^2}{d+1}\log 2,$$ which is "
        "highest on pure states, and no POVM has a lower Bayes risk under the uniform prior on "
        "them. The solver, which is not told this, agrees.",
        *chart(
            "sic-dimensions",
            "One copy, on the circuit of each dimension's SIC. The mixed state is half a pure one "
            "and half the maximally mixed one.",
            Panel(*series, log=dims, xlabel="dimension $d$", ylabel="risk (nats)"),
        ),
        *claims,
    )


def solved_measurements() -> Solved:
    """The minimax estimator of each measurement of single copies, at each of its sizes."""
    return {name: {n: minimax_estimator(name, n, gap=2e-4) for n in SIZES[name]} for name in SIZES}


def collective(solved: Solved, options: RunOptions) -> Section:
    """Eq. (13) of the estimation paper over all POVMs, on the circuit that attains it."""
    sample = partial(measure_risk, "collective", **options)
    pure, mixed, circuit = {}, {}, "Schur transform, then coherent states"
    for n in (2, 3, 4, 6, 8, 10):
        found = sample(copies=n, bloch=DIRECTION, trials=100_000).measured
        value, name = min((own[n].lower, name) for name, own in solved.items() if n in own)
        best = Alternative(f"the best separate measurement here ({name})", value)
        label = f"Worst risk h(1/(n+2)), at a pure state, n = {n}"
        pure[n] = Point(label, found, collective_minimax_risk(n), best, circuit)
    for r in (0, 0.3, 0.6, 0.8, 0.95):
        run, sic = sample(copies=6, bloch=r * DIRECTION, trials=60_000), _sic(solved, 6, r)
        mixed[r] = Point(f"Risk at r = {r}, n = 6", run.measured, run.analytic, sic, circuit)
    # A measurement that favours one direction could do well at a single state.
    across = np.array([(3, 6, 2), (-6, 2, 3)]) / 7
    others = [sample(copies=10, bloch=bloch, trials=20_000).measured for bloch in across]
    worst = max(pure[10].measured, *others, key=lambda found: found.mean)
    sic = Alternative("the SIC", solved["sic"][10].lower)

    radii, every = np.sin(np.linspace(0, np.pi / 2, 500)), range(1, 37)
    states = bloch_state(np.outer(radii, DIRECTION))
    risks = {n: minimax_estimator("collective", n).risk(states) for n in (1, 6, 10, 100, 1000)}
    rays = [Series(0, "collective", radii, risks.pop(6), mixed)]
    floors = [Series(0, "the floor", every, list(map(collective_minimax_risk, every)), pure)]
    for look, (name, own) in enumerate(solved.items()):
        uppers, grey = [each.upper for each in own.values()], {} if look else {"color": "0.6"}
        floors.append(Series(look, name, list(own), uppers, line=grey))
        if name in ("sic", "pauli", "adaptive"):
            rays.append(Series(look, name, radii, exact_risk(own[6], states)))
    over_floor = {n: 1 / collective_minimax_risk(n) for n in every}.__getitem__
    floor = partial(Panel, *floors, log=(1, 2, 3, 6, 10, 18, 36), xlabel="copies $n$")
    return _section(
        "The best of all measurements",
        "The estimation paper's Eq. (13) asks for the measurement with the least minimax risk, and "
        "the paper answers for one copy. For $n$ copies of a qubit, measured together in any way, "
        r"the answer is exactly $$R_n=h\left(\frac{1}{n+2}\right)\approx\frac{1+\log n}{n}.$$ "
        "Measure the total spin $j$ of the copies and then its direction $u$, by the POVM of "
        "spin-coherent states, and answer with the Bloch vector $2ju/(n+2)$. The manual has the "
        "proof. The circuit begins with the Schur transform, which is also the clustering paper's "
        "tool.",
        lead("The circuit beats the SIC at the worst of three states, n = 10", worst, "<", sic),
        *chart(
            "floor",
            "No measurement of $n$ qubit copies has a minimax risk below the floor $h(1/(n+2))$. "
            "The collective circuit, sampled at its worst state, reaches it. Right: the same, "
            "divided by the floor.",
            floor(ylabel="worst risk (nats)", ylim=(0, 0.72), legend="lower left"),
            floor(ylabel="worst risk / floor", ylim=(0.98, 1.4), legend=None, scale=over_floor),
        ),
        *chart(
            "collective-risk",
            "The risk from 6 copies along one direction. The collective estimator is worst at pure "
            "states.",
            Panel(*rays, xlabel="Bloch radius $r$", ylabel="risk (nats)"),
        ),
        *(
            Claim(f"The highest risk over 500 radii, n = {n}", collective_minimax_risk(n), max(own))
            for n, own in risks.items()
        ),
    )


def separate(solved: Solved, options: RunOptions) -> Section:
    """How near measurements of single copies come to the floor, fixed and adaptive."""
    points, rows, circuit = [], [], "a rotation, then Z, in two rounds"
    for n in (6, 10, 18):
        run = measure_risk(
            estimator=solved["adaptive"][n], bloch=DIRECTION, trials=20_000, **options
        )
        label = f"Adaptive risk at a pure state, n = {n}"
        points.append(Point(label, run.measured, run.analytic, _sic(solved, n, 1), circuit))
    for n, own in solved["adaptive"].items():
        floor = collective_minimax_risk(n)
        fixed = [solved[name][n].upper if n in solved[name] else None for name in ("sic", "pauli")]
        closed = [risk and f"{(risk - own.upper) / (risk - floor):.0%}" for risk in fixed]
        rows.append((n, *fixed, own.upper, floor, *closed))
    orders = [(6, "pauli6", "sic"), (6, "icosahedron", "pauli6"), (6, "pauli", "icosahedron")]
    orders += [(n, "adaptive", "pauli") for n in (6, 12, 18, 24)]
    return _section(
        "Measuring the copies one by one",
        "For one copy, every measurement of the optimal class ties. For more, the tie breaks: the "
        "icosahedron beats the octahedron (pauli6), which beats the SIC. Better than all three is "
        "to give each Pauli axis a fixed third of the copies (pauli).",
        "An adaptive measurement first measures $X$, $Y$ and $Z$ once each. It then spends the "
        "other copies along and across the Bloch vector that it saw. With its own minimax "
        "estimator, it closes about half of the gap between the SIC and the floor. But the fixed "
        "Pauli design already closes nearly as much. At these sizes, what is left of the gap is "
        "not won by adapting in this way.",
        Table(
            "adaptive",
            "Worst risks in nats, and the share of each fixed measurement's gap to the floor that "
            "the adaptive one closes.",
            ("n", "SIC", "Pauli", "adaptive", "floor", "of the SIC's gap", "of Pauli's gap"),
            rows,
        ),
        *(
            Claim(f"n = {n}: {a} beats {b}", solved[b][n].lower, solved[a][n].upper, "<")
            for n, a, b in orders
        ),
        *tabulated("adaptive-sampled", points, "The adaptive measurement, run in two rounds."),
    )


def _sic(solved: Solved, copies: int, radius: float) -> Alternative:
    risk = exact_risk(solved["sic"][copies], bloch_state(radius * DIRECTION))
    return Alternative("the SIC", float(risk))
