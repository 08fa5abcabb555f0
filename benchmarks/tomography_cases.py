"""States, their Pauli counts and the peer's fitters, for the two tomography benchmarks."""

from dataclasses import dataclass
from functools import cache, reduce
from itertools import product

import numpy as np
from qiskit_experiments.library.tomography import basis, fitters

FAMILIES = ("pure", "mixed", "ghz", "w")
SHOTS = (100, 1000)
# Each row is the bra of an outcome.
_BASES = {
    "X": np.array([[1, 1], [1, -1]]) / 2**0.5,
    "Y": np.array([[1, -1j], [1, 1j]]) / 2**0.5,
    "Z": np.eye(2),
}


@dataclass(frozen=True)
class Case:
    """A true state, the pure target of its fidelity, and counts by setting and outcome."""

    qubits: int
    truth: np.ndarray
    target: np.ndarray
    table: np.ndarray

    def counts(self) -> dict[str, dict[str, int]]:
        """The counts as a Qiskit user holds them."""
        return {
            setting: {f"{bits:0{self.qubits}b}": count for bits, count in enumerate(row) if count}
            for setting, row in zip(_settings(self.qubits), self.table.tolist(), strict=True)
        }

    def peer_fit(self, fitter: str = "linear_inversion") -> np.ndarray:
        """The state that `StateTomographyAnalysis` gives with this fitter."""
        bases = [["ZXY".index(each) for each in label[::-1]] for label in _settings(self.qubits)]
        fit, metadata = getattr(fitters, fitter)(
            self.table[None],
            self.table.sum(axis=1),
            np.array(bases),
            np.zeros((len(bases), 0), dtype=int),
            measurement_basis=basis.PauliMeasurementBasis(),
        )
        states, _ = fitters.postprocess_fitter(fit, metadata, make_positive=True, trace="auto")
        return states[0].data


def draw_case(family: str, qubits: int, shots: int, rng: np.random.Generator) -> Case:
    """A Haar pure state, a Hilbert-Schmidt one, or GHZ or W under 2% of white noise.

    A random mixed state's target is the GHZ state, which is fixed before the state is drawn.
    """
    dim = 2**qubits
    factor = rng.standard_normal((dim, 2 * dim)).view(complex)
    target = np.zeros(dim, dtype=complex)
    target[2 ** np.arange(qubits) if family == "w" else [0, -1]] = 1
    if family == "pure":
        target = factor[0]
    target = target / np.linalg.norm(target)
    truth = np.outer(target, target.conj())
    if family == "mixed":
        truth = factor @ factor.conj().T / np.linalg.norm(factor) ** 2
    elif family != "pure":
        truth = 0.98 * truth + 0.02 * np.eye(dim) / dim
    bras = _bras(qubits)
    chances = ((bras @ truth) * bras.conj()).sum(axis=-1).real.clip(0)
    table = rng.multinomial(shots, chances / chances.sum(axis=1, keepdims=True))
    return Case(qubits, truth, target, table)


def _settings(qubits: int) -> list[str]:
    return ["".join(letters) for letters in product("XYZ", repeat=qubits)]


@cache
def _bras(qubits: int) -> np.ndarray:
    return np.array([reduce(np.kron, map(_BASES.get, label)) for label in _settings(qubits)])
