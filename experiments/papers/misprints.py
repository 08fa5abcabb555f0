"""The clustering paper's Table II, and the misprints of both papers."""

from qdecide.estimators.clustering.success import clustering_success
from qdecide.estimators.loss import relative_entropy
from qdecide.estimators.misprints import (
    equation_g7,
    printed_equation_5,
    printed_no_observation_risk,
)
from qdecide.estimators.states import bloch_state
from qdecide.estimators.statistics.claims import Alternative, Claim
from qdecide.experiments.clustering.api import measure_clustering
from qdecide.experiments.papers.evidence import Chapter, lead_claim
from qdecide.experiments.report.content import Section, Table
from qdecide.experiments.runs.options import RunOptions

# As printed, for d = 3 and N = 2 to 6.
_TABLE_TWO = {
    "classical": (7 / 12, 11 / 30, 0.250, 0.176, 0.130),
    "known_classical": (3 / 5, 2 / 5, 0.283, 0.210, 0.160),
}
_MISPRINTED_CELL = ("known_classical", 4)


def table_two_and_misprints(options: RunOptions) -> list[Section]:
    """Table II, and the evidence against four printed formulas and figures."""
    cells = [
        (protocol, systems, printed, clustering_success(systems, 3, protocol))
        for protocol, row in _TABLE_TWO.items()
        for systems, printed in enumerate(row, 2)
    ]
    claims = [
        Claim(f"Table II, {protocol}, N = {systems}", printed, value, tolerance=5e-4)
        for protocol, systems, printed, value in cells
        if (protocol, systems) != _MISPRINTED_CELL
    ]
    _, _, printed_cell, cell = next(each for each in cells if each[:2] == _MISPRINTED_CELL)
    pair = measure_clustering(2, trials=2000, **options)
    halfway = float(relative_entropy(bloch_state([0, 0, 0.5]), bloch_state([0, 0, 0])))
    eq5, g7, g0 = (
        printed_equation_5(2, 2),
        equation_g7(2, printed=True),
        printed_no_observation_risk(0.5),
    )
    evidence = [
        lead_claim(
            "Eq. (5) is wrong: a circuit beats it at N = 2",
            pair.measured,
            ">",
            Alternative("Eq. (5) as printed", eq5),
        ),
        Claim("Eq. (G7) is wrong: it is negative at N = 2", 0, g7, "<"),
        Claim(
            "Eq. (G7) with a plus, against Eq. (G2) at N = 4", cell, equation_g7(4, printed=False)
        ),
        Claim("Table II is wrong for known distributions at N = 4", printed_cell, cell, ">", 5e-4),
        Claim("g0(r) as printed is wrong at r = 1/2", g0, halfway, ">"),
    ]
    misprints = [
        ("Clustering, Eq. (5), at N = 2", eq5, pair.analytic, "Use Eq. (27)"),
        (
            "Clustering, Eq. (G7), at N = 2",
            g7,
            equation_g7(2, printed=False),
            "A plus before the second term",
        ),
        ("Clustering, Table II, known, N = 4", printed_cell, cell, "It rounds to 0.284"),
        ("Estimation, g0(r), at r = 1/2", g0, halfway, "h((1+r)/2) in place of h(r)"),
    ]
    rows = [
        (known, *(f"{ours:.5f} ({theirs:.3f})" for p, _, theirs, ours in cells if p == protocol))
        for protocol, known in (("classical", "unknown"), ("known_classical", "known"))
    ]
    table = Table(
        "table-2",
        "The paper's Table II: the classical success for $d=3$, computed, with the printed value "
        "in brackets.",
        ("distributions", *(f"N = {n}" for n in range(2, 7))),
        rows,
    )
    corrections = Table(
        "misprints",
        "Each printed value beside the right one. None of these changes a conclusion.",
        ("where", "printed", "right", "correction"),
        misprints,
    )
    return [
        Chapter.CLUSTERING.section("Known and unknown distributions", [table], claims),
        Chapter.CORRECTIONS.section("Misprints", [corrections], evidence),
    ]
