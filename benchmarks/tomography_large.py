"""Tomography of 7 to 10 qubits: a W state with 10% of white noise, at 100 shots a setting.

The SIC takes as many shots in all. Times start from the counts, and memory is the whole process's.
"""

from collections.abc import Iterator
from pathlib import Path

from harness import Row, script

_PROGRAM = """
import json, sys, time
sys.path.insert(0, {folder!r})
import numpy as np
from tomography_cases import Case, target_vector
from qdecide.estimators import estimate_state

rng = np.random.default_rng({qubits})
target = target_vector("w", {qubits}, rng, phases=False)
truth = 0.9 * np.outer(target, target.conj()) + 0.1 * np.eye(len(target)) / len(target)
arguments = Case.measure(truth, target, {measurement!r}, 100, rng).arguments()
start = time.perf_counter()
found = estimate_state(**arguments, method={method!r}, seed=1)
fidelity = str(found.fidelity(target)) if {with_fidelity} else ""
if {method!r} == "bayes":
    found.figures()
print(json.dumps([time.perf_counter() - start, fidelity]))
"""


def rows() -> Iterator[Row]:
    """The point fits' targets are half the times of the fastest public code, CG-APG."""
    yield measured("Maximum likelihood", 7, "pauli", "ml", 0.85, with_fidelity=False)
    yield measured("Maximum likelihood", 8, "pauli", "ml", 6, with_fidelity=False)
    yield measured("The default with intervals", 7, "pauli", "bayes", 90)
    yield measured("The default with intervals", 8, "pauli", "bayes", 600)
    yield measured("Maximum likelihood and a fidelity's interval, by the SIC", 10, "sic", "ml", 300)


def measured(
    what: str,
    qubits: int,
    measurement: str,
    method: str,
    most: float,
    *,
    with_fidelity: bool = True,
) -> Row:
    """One estimate, in a process of its own."""
    case = {"qubits": qubits, "measurement": measurement, "method": method}
    folder = str(Path(__file__).parent)
    usage = script(_PROGRAM.format(folder=folder, with_fidelity=with_fidelity, **case))
    seconds, fidelity = usage.json()
    shown = f"; fidelity {fidelity}, true {0.9 + 0.1 / 2**qubits:.4f}" * with_fidelity
    return Row(
        f"{what}, {qubits} qubits",
        f"{seconds:.3g} s, {usage.megabytes:.0f} MB{shown}",
        f"{most} s, 4 GB",
        seconds <= most and usage.megabytes <= 4000,
    )
