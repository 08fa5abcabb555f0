"""The collective, short and adaptive measurements against theory. It needs no idle machine."""

import math
import time

import numpy as np
from harness import Row

from qdecide.estimators import bloch_state, exact_risk, minimax_estimator
from qdecide.estimators.papers import orthogonal_axes_risk
from qdecide.experiments import measure_risk
from qdecide.experiments.report.content import cell_text


def bounds():
    """Every size to 1000, with the exact risk at 200 radii."""
    states = bloch_state(np.outer(np.sin(np.linspace(0, np.pi / 2, 200)), (0, 0.6, 0.8)))
    holding, excess, slowest = 0, 0, 0
    for copies in range(1, 1001):
        began, found = time.process_time(), minimax_estimator("collective", copies)
        slowest, p = max(slowest, time.process_time() - began), 1 / (copies + 2)
        holding += found.lower <= -p * math.log(p) - (1 - p) * math.log1p(-p) <= found.upper
        excess = max(excess, abs(exact_risk(found, states).max() - found.upper))
    yield Row(
        "Bounds for n = 1 to 1000",
        f"{holding} hold h(1/(n+2)), and are within {excess:.0e} of the highest risk at 200 radii; "
        f"{1000 * slowest:.0f} ms at most",
        "all, gap 1e-4, 5 s each",
        holding == 1000 and excess < 1e-9 and slowest < 5,
    )


def sampled(rng):
    """The circuit on Aer, at a pure and a mixed state in a fresh direction."""
    distances = []
    for copies in range(1, 11):
        for radius in (rng.uniform(), 1):
            bloch = radius * _direction(rng)
            run = measure_risk("collective", copies=copies, bloch=bloch, seed=rng)
            distances.append(abs(run.distance))
    yield Row(
        "Sampled risks, n = 1 to 10, pure and mixed",
        f"at most {max(distances):.1f} standard errors from theory",
        "4",
        max(distances) < 4,
    )
    lead = -run.measured.distance(sic := minimax_estimator("sic", 10).lower)
    yield Row(
        "Sampled worst risk, n = 10",
        f"{cell_text(run.measured)}, {lead:.0f} standard errors below the SIC's {sic:.4f}",
        "5",
        lead > 5,
    )


def short_circuits(rng):
    """Under noise, against the best measurement of single copies without noise."""
    for backend in ("fake_boston", "fake_kingston", "fake_miami"):
        for copies in (2, 3):
            options = {"backend": backend, "trials": 600_000, "seed": rng}
            run = measure_risk("short-collective", copies=copies, bloch=_direction(rng), **options)
            yield Row(
                f"Short circuit, n = {copies}, on {backend}",
                f"{cell_text(run.measured)}, against {orthogonal_axes_risk(copies):.4f} for single "
                "copies without noise",
            )


def adaptive():
    """The worst risk of two rounds, between the fixed measurements and the floor."""
    for copies in (6, 12, 24, 36):
        sic, pauli, own, floor = (
            minimax_estimator(name, copies).upper
            for name in ("sic", "pauli", "adaptive", "collective")
        )
        yield Row(
            f"Adaptive, n = {copies}",
            f"{own:.4f}: closes {(sic - own) / (sic - floor):.0%} of the SIC's gap to {floor:.4f}, "
            f"and {(pauli - own) / (pauli - floor):.0%} of that of `pauli`",
        )


def _direction(rng):
    vector = rng.standard_normal(3)
    return vector / np.linalg.norm(vector)


def rows():
    """Every row, with fresh states on each run."""
    rng = np.random.default_rng()
    for part in (bounds(), sampled(rng), short_circuits(rng), adaptive()):
        yield from part
