"""The minimax solver beside its peers, its reference brackets and an independent search."""

import json
import warnings
from functools import partial

import numpy as np
from harness import Row, script, timed
from minimax_peers import conic_program, grid_problem, multiplicative_updates
from minimax_search import worst_found
from threadpoolctl import threadpool_limits

from qdecide.estimators import Povm, minimax_estimator, sic_povm
from qdecide.estimators.states import haar_unitaries, nearest_isometry, projectors
from qdecide.experiments import measure_risk

GAP = 1e-4
# Brackets on the minimax risk from a separate program, in nats.
REFERENCES = {
    ("sic", 10): (0.360721, 0.3607211),
    ("sic", 20): (0.244799, 0.2447991),
    ("sic", 50): (0.1318244, 0.131836),
    ("sic", 100): (0.0793691, 0.0793806),
    ("pauli", 24): (0.1941119, 0.1941121),
    ("pauli", 192): (0.0423338, 0.0423538),
}
SECONDS = {("sic", 100): 30, ("pauli", 192): 30}


def peers():
    """Each peer gets its likelihood table and its compilation for free, and stops on its grid."""
    minimax_estimator("sic", 2)
    conic_program(
        *(part[..., :50] if part.ndim == 2 else part[:50] for part in grid_problem(1)), GAP
    )
    for name, peer, copies, target in (
        ("QICS", conic_program, 10, 100),
        ("multiplicative updates", multiplicative_updates, 20, 20),
    ):
        problem = grid_problem(copies)
        theirs, value = timed(lambda: peer(*problem, GAP))  # noqa: B023
        ours, found = timed(lambda: minimax_estimator("sic", copies), repeats=5)  # noqa: B023
        yield Row(
            f"SIC, {copies} copies, against {name}",
            f"{theirs / ours:.0f}x: {ours:.3f} s for {found.lower:.6f}, "
            f"against {theirs:.1f} s for {value:.6f}",
            f"at least {target}x",
            theirs / ours >= target and abs(value / found.lower - 1) < 0.01,
        )


def references():
    """The reference brackets, with the time taken and the upper bound put to the test."""
    for (name, copies), (low, high) in REFERENCES.items():
        seconds, found = timed(lambda: minimax_estimator(name, copies))  # noqa: B023
        limit = SECONDS.get((name, copies))
        overlaps = found.lower <= high and found.upper >= low and found.gap <= GAP
        yield Row(
            f"{name}, {copies} copies",
            f"[{found.lower:.7f}, {found.upper:.7f}], gap {found.gap:.0e}, {seconds:.2f} s",
            f"overlaps [{low}, {high}], gap 1e-4" + (f", {limit} s" if limit else ""),
            overlaps and seconds <= (limit or np.inf),
        )
        yield _searched(f"{name}, {copies} copies", found)


def other_measurements():
    """Fresh random POVMs and copy numbers on each run."""
    seed = int(np.random.default_rng().integers(10**6))
    rng = np.random.default_rng(seed)
    unitary, copies = haar_unitaries(2, 1, rng)[0], int(rng.integers(25, 60))
    rotated = Povm(unitary @ sic_povm().effects @ unitary.conj().T)
    seconds, found = timed(lambda: minimax_estimator(rotated, copies))
    plain = minimax_estimator("sic", copies)
    yield Row(
        f"A rotated SIC, {copies} copies (seed {seed})",
        f"{found.lower:.7f} against {plain.lower:.7f}, {seconds:.2f} s",
        "the brackets overlap",
        found.lower <= plain.upper and plain.lower <= found.upper,
    )
    for outcomes, most in ((3, 60), (4, 40), (6, 14)):
        vectors = nearest_isometry(rng.standard_normal((outcomes, 4)).view(complex))
        povm, copies = Povm(projectors(vectors)), int(rng.integers(most // 2, most))
        seconds, found = timed(lambda: minimax_estimator(povm, copies))  # noqa: B023
        what = f"A random POVM of {outcomes} outcomes, {copies} copies (seed {seed})"
        yield Row(what, f"gap {found.gap:.0e}, {seconds:.2f} s", "gap 1e-4", found.converged)
        yield _searched(what, found)
    for name, dim, copies in (("icosahedron", 2, 10), ("sic", 3, 8), ("sic", 4, 4)):
        seconds, found = timed(lambda: minimax_estimator(name, copies, dim=dim))  # noqa: B023
        measured = f"{found.upper:.6f}, gap {found.gap:.0e}, {seconds:.2f} s"
        yield Row(
            f"{name}, dimension {dim}, {copies} copies", measured, "gap 1e-4", found.converged
        )


def largest():
    """As a whole process, for its peak memory."""
    usage = script(
        "from qdecide.estimators import minimax_estimator as solve\n"
        "found = solve('pauli', 384, gap=1e-3)\n"
        "print([found.lower, found.upper, found.gap])"
    )
    lower, upper, gap = json.loads(usage.output)
    yield Row(
        "pauli, 384 copies",
        f"[{lower:.7f}, {upper:.7f}], gap {gap:.0e}, {usage}",
        "gap 1e-3, 600 s, 4000 MB",
        gap <= 1e-3 and usage.seconds <= 600 and usage.megabytes <= 4000,
    )


def time_limits():
    """Problems that take far longer than their limit."""
    for name, dim, copies, limit in (
        ("sic", 2, 100, 2),
        ("sic", 2, 150, 5),
        ("sic", 2, 308, 5),
        ("pauli", 2, 507, 5),
        ("sic", 3, 14, 3),
    ):
        with warnings.catch_warnings(action="ignore"):
            seconds, found = timed(
                partial(minimax_estimator, name, copies, dim=dim, time_limit=limit)
            )
        yield Row(
            f"{name}, dimension {dim}, {copies} copies, `time_limit={limit}`",
            f"[{found.lower:.4f}, {found.upper:.4f}], {seconds:.2f} s",
            f"{1.2 * limit:.1f} s",
            seconds <= 1.2 * limit,
        )


def sampled_risks():
    """Circuits on Aer, at a fresh random state."""
    rng = np.random.default_rng(seed := int(np.random.default_rng().integers(10**6)))
    bloch = rng.uniform(-0.57, 0.57, 3)
    for copies in (1, 3, 10, 30, 100):
        run = measure_risk("sic", copies=copies, bloch=bloch, trials=5000, seed=rng)
        yield Row(
            f"Sampled risk, {copies} copies (seed {seed})",
            f"{run.measured.mean:.4f} ± {run.measured.stderr:.4f}, exactly {run.analytic:.4f}",
            "within 3.5 standard errors",
            abs(run.distance) <= 3.5,
        )


def _searched(what, found):
    excess = worst_found(found, 6000, 40, np.random.default_rng()) - found.upper
    return Row(
        f"{what}: dense search less `upper`", f"{excess:.1e}", "at most 1e-7", excess <= 1e-7
    )


PARTS = {
    part.__name__: part
    for part in (peers, references, other_measurements, time_limits, sampled_risks, largest)
}


def rows(names=PARTS):
    """Every row, on one thread."""
    with threadpool_limits(1):
        for name in names:
            yield from PARTS[name]()
