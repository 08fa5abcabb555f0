"""Where the papers are wrong: four misprints, and the clustering paper's conjecture."""

from qdecide.estimators import papers
from qdecide.estimators.clustering.guessing import optimal_guessing
from qdecide.estimators.clustering.success import clustering_success
from qdecide.estimators.loss import relative_entropy
from qdecide.estimators.states import bloch_state
from qdecide.estimators.statistics.claims import Alternative, Claim
from qdecide.experiments.clustering.api import measure_clustering
from qdecide.experiments.papers.clustering import COST_NAMES
from qdecide.experiments.papers.evidence import Chapter
from qdecide.experiments.report.content import Cell, Section, Table
from qdecide.experiments.runs.options import RunOptions

_section = Chapter.CORRECTIONS.section
# The least N at which (D5) fails for qubits is sought up to this.
_MOST_SYSTEMS = 24


def misprints(options: RunOptions) -> Section:
    """The evidence against four printed formulas and figures."""
    pair = measure_clustering(2, trials=20_000, shots=50, **options)
    eq5 = Alternative("Eq. (5) as printed", papers.printed_equation_5(2, 2))
    g7, mended_g7 = (papers.equation_g7(2, printed=printed) for printed in (True, False))
    cell, exact = (
        papers.TABLE_TWO["known_classical"][4],
        clustering_success(4, 3, "known_classical"),
    )
    g0 = papers.printed_no_observation_risk(0.5)
    halfway = float(relative_entropy(bloch_state([0, 0, 0.5]), bloch_state([0, 0, 0])))
    rows = [
        ("Clustering, Eq. (5), at N = 2", eq5.value, pair.analytic, "Use Eq. (27)"),
        ("Clustering, Eq. (G7), at N = 2", g7, mended_g7, "A plus before the second term"),
        ("Clustering, Table II, known, N = 4", cell, exact, "It rounds to 0.284"),
        ("Estimation, g0(r), at r = 1/2", g0, halfway, "h((1+r)/2) in place of h(r)"),
    ]
    caption = "Each printed value beside the right one. None of these changes a conclusion."
    text = "Eq. (5) is wrong: a circuit gives Eq. (27) at N = 2"
    return _section(
        "Misprints",
        Table("misprints", caption, ("where", "printed", "right", "correction"), rows),
        Claim(text, pair.analytic, pair.measured, alternative=eq5),
        Claim("Eq. (G7) is wrong: it is negative at N = 2", 0, g7, "<"),
        Claim(
            "Eq. (G7) with a plus is Eq. (G2) at N = 4", exact, papers.equation_g7(4, printed=False)
        ),
        Claim("Table II is wrong for known distributions at N = 4", cell, exact, ">", 5e-4),
        Claim("g0(r) as printed is wrong at r = 1/2", g0, halfway, ">"),
    )


def conjecture(options: RunOptions) -> Section:
    """The sufficient condition (D5), beyond the N = 8 to which the paper checks it."""
    rows, claims = [], []
    for cost, name in COST_NAMES.items():
        rules = {n: optimal_guessing(n, 2, cost) for n in range(2, _MOST_SYSTEMS + 1)}
        unfit = sum(not rule.paper_povm_is_optimal for rule in rules.values())
        early = sum(len(rules[n].condition_failures) for n in range(2, 9))
        claims += [
            Claim(f"{cost}: failures of (D5) up to N = 8, as the paper checks", 0, early),
            Claim(f"{cost}: values of N at which the paper's POVM is not optimal", 0, unfit),
        ]
        where: tuple[Cell, ...] = ("never", None, None, None)
        if n := next((n for n, rule in rules.items() if rule.condition_failures), None):
            size, k = rules[n].condition_failures[0]
            guesses = (f"{n - each} + {each}" for each in (size, rules[n].sizes[k]))
            where = (str(n), f"({n - k}, {k})", *guesses)
        rows.append((name, *where, "no" if unfit else "yes"))
    failures = len(optimal_guessing(16, 2, "infidelity").condition_failures)
    columns = ("first fails at N", "in the shape", "for the guess", "best guess there")
    caption = f"The first counterexample under each cost, for qubits up to $N={_MOST_SYSTEMS}$."
    return _section(
        "The conjecture (D5) is false",
        "To show that its measurement is optimal under other costs, the clustering paper uses a "
        "sufficient condition, (D5): for every shape and every size of guess, its seed vector must "
        "be an eigenvector of the cost operator with the least eigenvalue. It checks this up to "
        "$N=8$ and conjectures it for all $N$. The condition fails, but only for guesses that "
        "would not be made, so the measurement stays optimal.",
        Table("conjecture", caption, ("cost", *columns, "POVM optimal throughout"), rows),
        *claims,
        Claim("A counterexample: failures of (D5) under infidelity, N = 16", 0, failures, ">"),
    )
