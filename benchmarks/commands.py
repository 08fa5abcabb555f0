"""Start-up, and the commands and formulas that have a target, as whole processes."""

import tempfile
from pathlib import Path

from harness import Row, command, script, within

THEORY = "from qdecide.estimators import clustering_success, optimal_guessing, guess_distribution"


def sampled(line, seconds=None):
    usage = command(*line.split(), "--json", "--seed", 2027)
    found = usage.json()
    note = f"; {found['empirical']:.4f} ± {found['stderr']:.4f}, exact {found['analytic']:.4f}"
    row = within(f"`{line}`", usage, seconds, note)
    return Row(row.what, row.measured, row.target, row.met and abs(found["distance"]) < 4)


def python(code, seconds=None, setup=THEORY):
    return within(f"`{code}`", script(f"{setup}; {code}"), seconds)


def rows():
    yield within(
        "`--help`", min((command("--help") for _ in range(5)), key=lambda u: u.seconds), 0.3
    )
    for module, name in [
        ("estimators", "Povm"),
        ("circuits", "povm_circuit"),
        ("experiments", "tomography"),
    ]:
        yield python(f"from qdecide.{module} import {name}", setup="pass")

    yield sampled("risk --bloch 0.2,-0.4,0.5 --trials 1000000", 5)
    yield sampled("risk --dim 32 --trials 1000000")
    yield sampled("risk --measurement pauli --copies 30 --trials 100000")
    yield sampled("cluster --systems 4 --dim 4 --trials 20000", 60)
    yield sampled("cluster --systems 12 --trials 2000", 60)
    yield sampled("cluster --systems 7 --dim 3 --protocol unambiguous")

    yield python("clustering_success(1_000_000)", 1)
    yield python("clustering_success(10_000_000)")
    yield python("clustering_success(200, 5, 'classical')", 10)
    for cost in ("error", "hamming", "trace", "infidelity"):
        yield python(f"optimal_guessing(40, 2, '{cost}')", 10)
    yield python("optimal_guessing(64, 7, 'trace')")
    yield python("guess_distribution(2000, 900, 0.3)")

    with tempfile.TemporaryDirectory() as scratch:
        usage = command("reproduce", "--out", Path(scratch, "report"), "--json")
        yield within("`reproduce`", usage, 120, f"; all {usage.json()['claims']} claims hold")

    study = [
        "cluster",
        "--systems",
        7,
        "--trials",
        120_000,
        "--shots",
        20,
        "--seed",
        2027,
        "--json",
    ]
    one, two = (command(*study, "--workers", workers) for workers in (1, 2))
    same, ratio = one.json() == two.json(), one.seconds / two.seconds
    text = f"{one.seconds:.1f} s against {two.seconds:.1f} s: {ratio:.2f}x; identical: {same}"
    yield Row("One worker against two, 6,000 draws of N = 7", text, "1.7x", same and ratio >= 1.7)
