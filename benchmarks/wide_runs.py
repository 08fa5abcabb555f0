"""The time that tomography takes to choose settings, and for sweeps, marginals and large states."""

from collections.abc import Iterator
from functools import partial
from itertools import combinations

import numpy as np
from harness import Row, script, timed, within
from shots_saved import noisy
from tomography_cases import settings, target_vector

from qdecide.estimators.design.bases import pauli_angles
from qdecide.estimators.design.covering import covering_settings
from qdecide.estimators.design.optimal import Question

START = """
import numpy as np
from qiskit import QuantumCircuit
from qdecide.experiments import marginal_tomography, plan, tomography
from qdecide.experiments.reconstruction import tomography_study

def ghz(qubits, phase=0.0):
    circuit = QuantumCircuit(qubits)
    circuit.h(0)
    circuit.p(phase, 0)
    circuit.cx(range(qubits - 1), range(1, qubits))
    return circuit
"""
CHAIN = """
circuit = QuantumCircuit(100)
for qubit, angle in enumerate(np.random.default_rng(0).uniform(0, 3, 100)):
    circuit.ry(angle, qubit)
circuit.cx(range(0, 100, 2), range(1, 100, 2))
circuit.cz(range(1, 99, 2), range(2, 100, 2))
found = marginal_tomography(circuit, [(q, q + 1) for q in range(99)], seed=1)
assert all(each.concurrence().high >= 0 for each in found.values())
print(len(found.settings))
"""
SWEEP = """
study = tomography_study([ghz(3, phase) for phase in np.linspace(0, 3, 20)])
ready = plan(study, 1000, backend="fake_boston", seed=1)
assert all(each.fidelity().low > 0.9 for each in ready.run())
print(ready.cost.jobs)
"""
LARGE = "print(tomography(ghz({}), measurement='{}', seed=1).fidelity())"


def rows() -> Iterator[Row]:
    """Whole processes, imports included, but for the choice of settings."""
    yield choosing(5)
    usage = script(START + CHAIN)
    count = int(usage.output)
    what = "All 99 neighbouring pairs of 100 qubits on Aer"
    yield Row(what, f"{count} settings, {usage}", "9, 60 s", count == 9 and usage.seconds <= 60)
    count = len(covering_settings(list(combinations(range(20), 2)), 20))
    yield Row("All 190 pairs of 20 qubits", f"{count} settings", "21", count <= 21)
    usage = script(START + SWEEP)
    jobs, what = int(usage.output), "A sweep of 20 three-qubit circuits on fake_boston"
    yield Row(what, f"{jobs} job, {usage}", "1 job, 30 s", jobs == 1 and usage.seconds <= 30)
    usage = script(START + LARGE.format(10, "sic"))
    yield within("10 qubits by SIC on Aer, from circuit to fidelity", usage, 300)


def choosing(qubits: int) -> Row:
    """The slowest family, after a first round of 100 shots in each setting."""
    rng, first, times = np.random.default_rng(0), pauli_angles(settings(qubits)), {}
    for family in ("ghz", "w", "graph", "random"):
        target = target_vector(family, qubits, rng, phases=False)
        question = Question(noisy(target), np.outer(target, target.conj())[None])
        arguments = first, np.full(len(first), 100.0), 900 * len(first), rng
        times[family] = timed(partial(question.allocate, *arguments))[0]
    slowest = max(times, key=times.get)
    measured = f"{times[slowest]:.1f} s at most ({slowest})"
    return Row(f"Choosing the settings, {qubits} qubits", measured, "10 s", times[slowest] <= 10)
