"""The clustering paper's success probabilities: against N, against d, and for every protocol."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from qdecide.estimators.alternatives import blind_success
from qdecide.estimators.clustering.success import PROTOCOLS, clustering_success, success_asymptote
from qdecide.estimators.statistics.claims import Alternative, Claim
from qdecide.experiments.clustering.api import clustering_without_circuits, measure_clustering
from qdecide.experiments.clustering.result import ClusteringResult
from qdecide.experiments.papers.evidence import (
    BARS,
    Chapter,
    Point,
    claims_of,
    lead_claim,
    points_table,
)
from qdecide.experiments.report.content import Plot, Section
from qdecide.experiments.report.style import exact_curve, log_ticks, measured_points
from qdecide.experiments.runs.options import RunOptions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# With so many draws of the states, errors are taken across draws, and so hold for any circuit.
_DRAWS = 300
_SYSTEMS = range(2, 9)
_WITHOUT_CIRCUITS = {12: 10**6, 16: 10**6, 32: 12 * 10**6}
# The dimensions that are sampled for each number of systems. Each curve ends at its last point.
_DIMENSIONS = {3: (2, 3, 4, 6, 8, 12, 16), 4: (2, 3, 4, 8)}
_LIMITS = [
    ("Eq. (1), d = 3", 3, "quantum", 10**6),
    ("Eq. (1), d = N (Appendix C)", 10**5, "quantum", 10**5),
    ("Eq. (1), d = N² (Appendix C)", 10**6, "quantum", 1000),
    ("Eq. (6), d = 3", 3, "known_quantum", 10**6),
    ("Eq. (8)", 2, "classical", 10**6),
    ("Eq. (9), d = 3, for unknown distributions", 3, "classical", 1600),
    ("Eq. (9), d = 4, for known distributions", 4, "known_classical", 10**6),
    ("Eq. (46), d = 3", 3, "unambiguous", 10**6),
]


def quantum_point(run: ClusteringResult, label: str) -> Point:
    """A run of the optimal circuit, which must rule out the best classical protocol."""
    if run.circuit is None:
        circuit = "none: drawn from the exact distribution"
    elif run.dim > 2:
        circuit = "swaps controlled by a register of permutations"
    elif run.kinds == 2 and run.systems <= 3:
        circuit = ("a Bell measurement", "7 CZ gates, found by search")[run.systems - 2]
    else:
        circuit = "Schur transform, then its inverse"
    classical = clustering_success(
        run.systems, run.dim, "classical", kinds=run.kinds, radius=run.radius
    )
    return Point(
        label, run.measured, run.analytic, Alternative("the classical optimum", classical), circuit
    )


def _classical_point(systems: int, dim: int, options: RunOptions) -> Point:
    # Where the classical success is close to another value, or a trend rests on it, it needs more.
    trials = 24_000 if dim in (2, _DIMENSIONS[3][-1]) else 9000
    run = measure_clustering(systems, dim, protocol="classical", trials=trials, shots=6, **options)
    label = f"Classical, Eq. (F13), N = {systems}, d = {dim}"
    other = Alternative("a blind guess", blind_success(systems))
    if dim > 2:
        other = Alternative("the quantum optimum", clustering_success(systems, dim))
    return Point(label, run.measured, run.analytic, other, "each system in the computational basis")


def qubits(options: RunOptions) -> list[Section]:
    """Eq. (27) and the classical protocol for qubits, with their asymptotes."""
    runs = [measure_clustering(n, trials=400 * _DRAWS, shots=400, **options) for n in _SYSTEMS]
    runs += [
        clustering_without_circuits(systems, trials=trials, seed=options.get("seed"))
        for systems, trials in _WITHOUT_CIRCUITS.items()
    ]
    quantum = [quantum_point(run, f"Quantum, Eq. (27), N = {run.systems}") for run in runs]
    classical = [_classical_point(systems, 2, options) for systems in _SYSTEMS]
    # The first corrections to each limit are of relative order 1/√N.
    limits = [
        Claim(
            f"Exact over asymptote at N = {systems:,}: {name}",
            1,
            clustering_success(systems, dim, protocol) / success_asymptote(systems, dim, protocol),
            tolerance=3 / systems**0.5,
        )
        for name, dim, protocol, systems in _LIMITS
    ]
    section = Chapter.CLUSTERING.section(
        "Clustering qubits",
        [
            "Each of $N$ systems of dimension $d$ is in one of two unknown states, and one "
            "measurement of them all must say which systems share a state. The paper derives the "
            "highest probability of a wholly right answer, which for many systems tends to "
            r"$$P\approx\frac{8(d-1)}{(2d+N)\,N}.$$ The classical protocol measures each system "
            "alone.",
            Plot(
                "success-against-systems",
                "The probability of a wholly right guess for qubits. Right: multiplied by $N^2$, "
                "which parts the curves; both tend to 8. From $N=4$ the circuit is a Schur "
                "transform and then its inverse. For $N=2$ it is a Bell measurement, and for $N=3$ "
                f"seven CZ gates that a search found. {BARS}",
                partial(_draw_systems, quantum, classical),
                (9.5, 4.2),
            ),
            points_table("success-against-systems", [*quantum, *classical]),
        ],
        [*claims_of([*quantum, *classical]), *limits],
    )
    return [section]


def qudits(options: RunOptions) -> list[Section]:
    """The paper's headline: dimension helps the quantum protocol, and hurts the classical one."""
    quantum, classical = {}, {}
    for n, dim in ((n, dim) for n, dims in _DIMENSIONS.items() for dim in dims):
        # A draw is slow in a high dimension, but there the lead is wide.
        shots = 100 if dim <= 4 else 1500
        run = measure_clustering(n, dim, trials=100 * _DRAWS, shots=shots, **options)
        quantum[n, dim] = quantum_point(run, f"Quantum, Eq. (27), N = {n}, d = {dim}")
        classical[n, dim] = _classical_point(n, dim, options)
    points, top = [*quantum.values(), *classical.values()], _DIMENSIONS[3][-1]
    trends = [
        lead_claim(
            f"{name} from dimension: N = 3, d = {top}",
            series[3, top].measured,
            "<" if series is classical else ">",
            Alternative("the same as for qubits", series[3, 2].exact),
        )
        for name, series in (("Quantum gains", quantum), ("Classical loses", classical))
    ]
    section = Chapter.CLUSTERING.section(
        "Clustering qudits",
        [
            "In a higher dimension two random states overlap less, which helps the quantum "
            "protocol. But each measured system then shows one of more symbols, which hurts the "
            "classical one.",
            Plot(
                "success-against-dimension",
                "Dimension helps quantum clustering and hurts classical clustering. Lines are "
                "exact, and points are sampled circuits. For $d>2$ a register in the superposition "
                f"of all permutations swaps the systems, and is then measured alone. {BARS}",
                partial(_draw_dimensions, quantum, classical),
                (9.5, 4.0),
            ),
            points_table("success-against-dimension", points),
        ],
        [*trends, *claims_of(points)],
    )
    return [section]


def protocols(options: RunOptions) -> list[Section]:
    """The protocols that know more than the optimal one, or do less."""
    exact, points = {name: clustering_success(3, 3, name) for name in PROTOCOLS}, []
    for name in PROTOCOLS[1:]:
        trials = 100_000 if "classical" in name else 20_000
        run = measure_clustering(3, 3, protocol=name, trials=trials, shots=10, **options)
        nearest = min(exact.keys() - {name}, key=lambda other: abs(exact[other] - exact[name]))
        label, other = (each.replace("_", " ") for each in (name, nearest))
        alternative = Alternative(f"the {other} protocol", exact[nearest])
        points.append(Point(label, run.measured, run.analytic, alternative, str(run.circuit)))
    section = Chapter.CLUSTERING.section(
        "Protocols that know the states",
        [
            "Knowing the two states allows a Helstrom measurement on each system (Eq. (45)), or an "
            "unambiguous one, which never errs but may give up (Eq. (46)). Knowing the two "
            "distributions helps the classical protocol a little (Appendix G).",
            points_table(
                "protocols",
                points,
                "The probability of a wholly right clustering of three qutrits. The optimum for "
                f"unknown states is {exact['quantum']:.4f}.",
            ),
        ],
        claims_of(points),
    )
    return [section]


def _draw_systems(quantum: list[Point], classical: list[Point], figure: "Figure") -> None:
    (near, far), large = figure.subplots(1, 2), np.array(list(_WITHOUT_CIRCUITS))
    small, every = np.array(_SYSTEMS), np.unique(np.geomspace(2, 300, 60).astype(int))
    for axes, sizes, power in ((near, small, 0), (far, every, 2)):
        for series, (protocol, points) in enumerate(
            (("quantum", quantum), ("classical", classical))
        ):
            exact = [n**power * clustering_success(n, 2, protocol) for n in sizes.tolist()]
            exact_curve(axes, sizes, exact, series, f"{protocol}, exact")
            sampled = [point.measured for point in points[: len(small)]]
            measured_points(axes, small, sampled, series, f"{protocol} circuit", small**power)
    drawn = [point.measured for point in quantum[len(small) :]]
    measured_points(far, large, drawn, 2, "quantum, drawn without a circuit", large**2)
    exact_curve(far, [2, 300], [8, 8], 3, "the limit of Eqs. (1) and (8)")
    near.set(xlabel="systems $N$", ylabel="success", ylim=(0, 0.7))
    far.set(xlabel="systems $N$", ylabel="$N^2$ × success")
    log_ticks(far, (2, 4, 8, 16, 32, 64, 256))
    near.legend()
    far.legend(loc="lower right")


def _draw_dimensions(
    quantum: dict[tuple[int, int], Point], classical: dict[tuple[int, int], Point], figure: "Figure"
) -> None:
    panels = figure.subplots(1, 2, sharey=True)
    for axes, (systems, dims) in zip(panels, _DIMENSIONS.items(), strict=True):
        every = range(2, dims[-1] + 1)
        for series, (protocol, points) in enumerate(
            (("quantum", quantum), ("classical", classical))
        ):
            exact = [clustering_success(systems, dim, protocol) for dim in every]
            exact_curve(axes, every, exact, series, f"{protocol}, exact")
            sampled = [points[systems, dim].measured for dim in dims]
            measured_points(axes, dims, sampled, series, f"{protocol} circuit")
        axes.set(xlabel="dimension $d$", title=f"$N$ = {systems}", ylim=(0.1, 0.6), xticks=dims)
    panels[0].set(ylabel="success")
    panels[0].legend(loc="lower left")
