"""One trial of the tomography study, and the cells that gather trials.

Each finished cell is kept in `.study_cache/`, so the study can stop and go on. Delete that folder
after a change to the estimator.
"""

import json
import warnings
from collections.abc import Callable
from dataclasses import astuple, dataclass, replace
from functools import reduce
from pathlib import Path
from zlib import crc32

import numpy as np
from qiskit.quantum_info import DensityMatrix, concurrence, entropy, negativity, partial_trace
from scipy.linalg import svdvals
from tomography_cases import FAMILIES, Case, I, X, Y, Z, draw_case

from qdecide.estimators import estimate_state, relative_entropy
from qdecide.estimators.reconstruction import EstimateWarning
from qdecide.estimators.reconstruction.fisher import Fisher
from qdecide.estimators.reconstruction.priors import hilbert_schmidt
from qdecide.estimators.reconstruction.sampler import Budget, ChainSampler

CACHE = Path(__file__).parents[1] / ".study_cache"
Scores = dict[str, float]
# Makes a case from a family, whether it has local phases, a cell and a random generator.
Source = Callable[[str, bool, "Cell", np.random.Generator], Case]


@dataclass(frozen=True)
class Cell:
    """Trials that share all but the state, the strength of the noise and the counts."""

    noise: str
    qubits: int
    shots: int
    measurement: str

    def __str__(self) -> str:
        return f"{self.noise}, {self.qubits} qubits, {self.shots:,} shots, {self.measurement}"

    def scores(self, source: Source, score: Callable[[Case], Scores], trials: int) -> list[Scores]:
        """Score trials that take the families in turn, with and without local phases."""
        file = CACHE / f"{'-'.join(map(str, astuple(self)))}-{score.__name__}.json"
        found = json.loads(file.read_text()) if file.exists() else []
        seed = crc32(str(self).encode())
        for index in range(len(found), trials):
            family, phases = FAMILIES[(seed + index) % 5], bool((seed + index) % 2)
            with warnings.catch_warnings(action="ignore", category=EstimateWarning):
                scores = score(source(family, phases, self, np.random.default_rng([seed, index])))
            found.append({name: float(value) for name, value in scores.items()})
        CACHE.mkdir(exist_ok=True)
        file.write_text(json.dumps(found))
        return found[:trials]


def simulated(noise: Callable) -> Source:
    """Cases under a kind of noise, measured perfectly."""
    return lambda family, phases, cell, rng: draw_case(
        family, noise, cell.qubits, cell.shots, rng, measurement=cell.measurement, phases=phases
    )


def intervals(case: Case) -> Scores:
    """Whether each interval holds its value, with some widths and errors. Qiskit gives the values.

    The intervals do not depend on the method, so the trial takes the quickest.
    """
    found = replace(estimate_state(**case.arguments(), method="linear"), reports_fit=False)
    truth, dim, rng = DensityMatrix(case.truth), len(case.truth), _generator(case)
    target = np.outer(case.target, case.target.conj())
    # The largest of a few expectations and elements, as those are the ones that users look at.
    strings = [rng.integers(4, size=case.qubits) for _ in range(12)]
    paulis = [reduce(np.kron, [(I, X, Y, Z)[k] for k in each]) for each in strings if each.any()]
    pauli = max(paulis, key=lambda each: abs(np.vdot(each, case.truth)))
    row, column = max(rng.integers(dim, size=(4, 2)), key=lambda place: abs(case.truth[*place]))
    mixed = 0.9 * target + 0.1 * np.eye(dim) / dim
    pairs = {
        "fidelity": (found.fidelity(case.target), np.vdot(target, case.truth).real),
        "mixed target": (found.fidelity(mixed), fidelity(mixed, case.truth)),
        "observable": (found.expectation(pauli), np.vdot(pauli, case.truth).real),
        "element": (found.element(row, column).real, case.truth[row, column].real),
        "purity": (found.purity(), truth.purity().real),
        "entropy": (found.entropy(), entropy(truth, np.e)),
        "largest eigenvalue": (found.largest_eigenvalue(), np.linalg.eigvalsh(case.truth)[-1]),
    }
    if case.qubits > 1:
        side, two = list(range(case.qubits // 2)), partial_trace(truth, range(2, case.qubits))
        one = partial_trace(two, [0])
        pairs["negativity"] = found.negativity(side), negativity(truth, side)
        pairs["concurrence"] = found.reduced([0, 1]).concurrence(), concurrence(two)
        pairs["reduced purity"] = found.reduced([1]).purity(), one.purity().real
        pairs["reduced entropy"] = found.reduced([0, 1]).entropy(), entropy(two, np.e)
    if case.qubits <= 3:
        pairs["own function"] = found.interval(_coherence), _coherence(case.truth)
    scores = {}
    for name, ((mean, low, high), value) in pairs.items():
        # Qiskit's square roots of zero eigenvalues leave errors of about 1e-8.
        scores[f"held {name}"] = low - 1e-7 <= value <= high + 1e-7
        scores[f"width {name}"], scores[f"error {name}"] = high - low, mean - value
    if not found.undetermined:
        inside = (1 - 1e-9) * case.truth + 1e-9 * np.eye(dim) / dim
        scores["best width"] = 3.92 * Fisher(found.likelihood, inside).variance(target) ** 0.5
    return scores | {"fidelity": pairs["fidelity"][1], "fidelity low": pairs["fidelity"][0].low}


def states(case: Case) -> Scores:
    """The loss of the default state, and of the baselines on the same counts."""
    rng = _generator(case)
    found = estimate_state(**case.arguments(), seed=rng)
    hedged = estimate_state(**case.arguments(), method="hedged").state
    # The chains settle for a bounded effort, since this posterior can mix very slowly.
    sampler = ChainSampler(hilbert_schmidt, 30, rng, Budget(10**6), insists=False)
    flat = sampler.sample(found.likelihood)[0].mean(axis=0)
    fits = [found.state, hedged, (flat + flat.conj().T) / 2]
    scores = dict(zip(("loss", "hedged", "flat"), relative_entropy(case.truth, fits), strict=True))
    _, low, high = found.fidelity(case.target)
    scores["agrees"] = low <= np.vdot(case.target, found.state @ case.target).real <= high
    scores["infidelity"] = 1 - fidelity(case.truth, found.state)
    if case.measurement == "pauli" and not found.detectors:
        scores["peer infidelity"] = 1 - fidelity(case.truth, case.peer_fit())
    return scores


def fidelity(first: np.ndarray, second: np.ndarray) -> float:
    """The squared fidelity, from the singular values of the product of the roots."""
    spectra = map(np.linalg.eigh, (first, second))
    left, right = (vectors * np.sqrt(values.clip(0)) for values, vectors in spectra)
    return float(svdvals(left.conj().T @ right).sum() ** 2)


def _coherence(state: np.ndarray) -> float:
    """A function with a kink at every element that is zero: the l1 norm of coherence."""
    return float(np.abs(state).sum() - 1)


def _generator(case: Case) -> np.random.Generator:
    return np.random.default_rng(crc32(case.truth.tobytes() + case.table.tobytes()))
