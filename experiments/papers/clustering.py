"""The clustering paper's success rates: against N, against d, and for every rival."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from qdecide.estimators.clustering.success import PROTOCOLS, clustering_success, success_asymptote
from qdecide.estimators.statistics.claims import Claim
from qdecide.estimators.statistics.measured import Measured
from qdecide.experiments.clustering.api import clustering_without_circuits, measure_clustering
from qdecide.experiments.clustering.result import ClusteringResult
from qdecide.experiments.clustering.survival import measure_survival
from qdecide.experiments.report.comparison import Comparison, comparison_claims, comparison_table
from qdecide.experiments.report.content import Plot, Section
from qdecide.experiments.report.style import exact_curve, measured_points
from qdecide.experiments.runs.options import RunOptions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Draws of the unknown states, by what each costs to simulate, and the shots of each.
_DRAWS_BY_SYSTEMS = {2: 3000, 3: 3000, 4: 3000, 5: 2000, 6: 1500, 7: 700, 8: 400}
_DRAWS_BY_SIZE = {
    (3, 2): 1500,
    (3, 3): 1500,
    (3, 4): 1500,
    (3, 8): 400,
    (4, 2): 1500,
    (4, 3): 300,
    (4, 4): 300,
}
_SHOTS = 20
_WITHOUT_CIRCUITS = {16: 6000, 32: 15_000}
_LIMIT_SYSTEMS = 10**6


def against_systems(options: RunOptions) -> list[Section]:
    """Eq. (27) and the classical protocol for qubits, with their asymptotes."""
    runs = [_run(systems, 2, draws, options) for systems, draws in _DRAWS_BY_SYSTEMS.items()]
    large = [
        clustering_without_circuits(systems, trials=trials, seed=options.get("seed"))
        for systems, trials in _WITHOUT_CIRCUITS.items()
    ]
    rows = [row for run in runs for row in _rows(run)]
    rows += [
        (f"Eq. (27), N = {r.systems}, sampled without a circuit", r.measured, r.analytic)
        for r in large
    ]
    parts: list[Any] = [
        "Each of N qubits is in one of two unknown states, and one collective measurement must say "
        "which qubits share a state. Sentís, Monràs, Muñoz-Tapia, Calsamiglia and Bagan (Physical "
        "Review X 9, 041029, 2019) derive the optimum. Here it is a circuit: a Schur transform, "
        "then its inverse at a fixed weight. The classical protocol measures each qubit alone.",
        Plot(
            "success-against-systems",
            f"Chance of a wholly right guess, with bars of two standard errors. {_SHOTS} shots "
            "share each draw of the states, and errors are taken across draws. Right: for qubits "
            "both protocols tend to 8/N².",
            partial(_draw_systems, runs, large),
            (9.5, 4.2),
        ),
        comparison_table("success-against-systems", "The points of the figure.", rows),
    ]
    return [Section("Clustering qubits", parts, comparison_claims(rows) + _limit_claims())]


def against_dimension(options: RunOptions) -> list[Section]:
    """The paper's headline: dimension helps the quantum protocol, and hurts the classical one."""
    runs = {size: _run(*size, draws, options) for size, draws in _DRAWS_BY_SIZE.items()}
    rows = [row for run in runs.values() for row in _rows(run)]
    qutrits, octets = runs[3, 3], runs[3, 8]
    claims = [
        Claim(
            "Quantum beats the classical optimum, N = 3, d = 3",
            qutrits.classical or 0,
            qutrits.measured,
            ">",
        ),
        Claim(
            "Quantum gains from dimension: N = 3, d = 8 against d = 2",
            runs[3, 2].analytic,
            octets.measured,
            ">",
        ),
        Claim(
            "Classical loses from dimension: N = 3, d = 8 against d = 2",
            runs[3, 2].classical or 0,
            octets.classical or 0,
            "<",
        ),
        *comparison_claims(rows),
    ]
    parts: list[Any] = [
        "For qudits a register in the superposition of all permutations swaps the systems, and is "
        "then measured alone. The number of gates grows as log d.",
        Plot(
            "success-against-dimension",
            "Lines are exact. Points are sampled circuits, with bars of two standard errors.",
            partial(_draw_dimensions, list(runs.values())),
            (9.5, 4.0),
        ),
        comparison_table(
            "success-against-dimension", "The points of the figure.", rows, shown=False
        ),
    ]
    return [Section("Clustering qudits", parts, claims)]


def rivals(options: RunOptions) -> list[Section]:
    """The protocols that know more or do less, and what the optimal one leaves of the states."""
    runs = [
        measure_clustering(3, 3, protocol=protocol, trials=1000 * _SHOTS, shots=_SHOTS, **options)
        for protocol in PROTOCOLS
    ]
    rows = [
        (f"{run.protocol.replace('_', ' ')}, N = 3, d = 3", run.measured, run.analytic)
        for run in runs
    ]
    left = measure_survival(4, trials=20_000, shots=10, **options)
    survival = [
        ("Surviving qubit, after any guess", left.measured, left.analytic),
        ("Surviving qubit, after a right guess", left.when_right, 1.0),
    ]
    parts: list[Any] = [
        "Knowing the two states allows a Helstrom measurement on each system (Eq. (45)), or an "
        "unambiguous one, which never errs but may give up (Eq. (46)). Knowing the two "
        "distributions helps the classical protocol a little (Appendix G).",
        comparison_table(
            "rivals", "Chance of a wholly right clustering, on sampled circuits.", rows
        ),
        "The paper notes that its measurement does not erase the states. Here a qubit is drawn, "
        "after the guess, from the register that the circuit sets aside. With unequal clusters and "
        "a right guess it is an exact copy of the larger cluster's state.",
        comparison_table("survival", "Fidelity with the larger cluster's state, N = 4.", survival),
    ]
    return [
        Section("Rival protocols, and what survives", parts, comparison_claims(rows + survival))
    ]


def _run(systems: int, dim: int, draws: int, options: RunOptions) -> ClusteringResult:
    return measure_clustering(systems, dim, trials=draws * _SHOTS, shots=_SHOTS, **options)


def _rows(run: ClusteringResult) -> list[Comparison]:
    size = f"N = {run.systems}, d = {run.dim}"
    return [
        (f"Quantum, Eq. (27), {size}", run.measured, run.analytic),
        (
            f"Classical, Eq. (F13), {size}",
            _classical(run),
            clustering_success(run.systems, run.dim, "classical"),
        ),
    ]


def _classical(run: ClusteringResult) -> Measured:
    assert run.classical_measured is not None, "a noiseless run samples the classical protocol too"
    return run.classical_measured


def _limit_claims() -> list[Claim]:
    limits = [
        ("Eq. (1), d = 3", 3, "quantum", _LIMIT_SYSTEMS),
        ("Eq. (1), d = N (Appendix C)", 10**5, "quantum", 10**5),
        ("Eq. (1), d = N² (Appendix C)", 10**6, "quantum", 1000),
        ("Eq. (6), d = 3", 3, "known_quantum", _LIMIT_SYSTEMS),
        ("Eq. (8)", 2, "classical", _LIMIT_SYSTEMS),
        ("Eq. (9), d = 4, for known distributions", 4, "known_classical", _LIMIT_SYSTEMS),
        ("Eq. (46), d = 3", 3, "unambiguous", _LIMIT_SYSTEMS),
    ]
    # The first corrections are of relative order 1/√N.
    return [
        Claim(
            f"Exact over asymptote at N = {systems:,}: {name}",
            1,
            clustering_success(systems, dim, protocol) / success_asymptote(systems, dim, protocol),
            tolerance=3 / systems**0.5,
        )
        for name, dim, protocol, systems in limits
    ]


def _draw_runs(axes: Any, places: list[int], runs: list[ClusteringResult]) -> None:
    measured_points(axes, places, [run.measured for run in runs], 0, "quantum, measured")
    measured_points(axes, places, [_classical(run) for run in runs], 1, "classical, measured")


def _draw_systems(
    runs: list[ClusteringResult], large: list[ClusteringResult], figure: "Figure"
) -> None:
    near, far = figure.subplots(1, 2)
    for axes, sizes in (
        (near, range(2, 9)),
        (far, np.unique(np.geomspace(2, 200, 50).astype(int))),
    ):
        for series, protocol in enumerate(("quantum", "classical")):
            exact = [clustering_success(n, 2, protocol) for n in sizes]
            exact_curve(axes, sizes, exact, series, f"{protocol}, exact")
            if axes is far:
                limit = [success_asymptote(n, 2, protocol) for n in sizes]
                name = ("Eq. (1)", "Eq. (8)")[series]
                exact_curve(
                    far,
                    sizes,
                    limit,
                    series + 2,
                    f"{protocol} asymptote, {name}",
                    color="0.4",
                    linewidth=1,
                )
        axes.set(xlabel="systems N", ylabel="success")
    _draw_runs(near, [run.systems for run in runs], runs)
    measured_points(
        far, [run.systems for run in runs], [run.measured for run in runs], 0, "quantum, measured"
    )
    measured_points(
        far,
        [run.systems for run in large],
        [run.measured for run in large],
        2,
        "quantum, sampled without a circuit",
    )
    near.set(ylim=(0, 0.7))
    far.set(xscale="log", yscale="log")
    near.legend()
    far.legend()


def _draw_dimensions(runs: list[ClusteringResult], figure: "Figure") -> None:
    dims = range(2, 17)
    for axes, systems in zip(figure.subplots(1, 2, sharey=True), (3, 4), strict=True):
        for series, protocol in enumerate(("quantum", "classical")):
            exact = [clustering_success(systems, dim, protocol) for dim in dims]
            exact_curve(axes, dims, exact, series, f"{protocol}, exact")
        own = [run for run in runs if run.systems == systems]
        _draw_runs(axes, [run.dim for run in own], own)
        axes.set(xlabel="dimension d", title=f"N = {systems}", ylim=(0, 0.7))
    figure.axes[0].set(ylabel="success")
    figure.axes[0].legend(loc="lower right")
