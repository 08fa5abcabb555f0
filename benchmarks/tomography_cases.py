"""Simulated tomography for the benchmarks: states, kinds of noise, counts and the peer's fits.

Probabilities and true values are computed here from plain matrices, apart from the product.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import product

import numpy as np
from scipy.linalg import expm

from qdecide.estimators import sic_povm

FAMILIES = ("ghz", "w", "graph", "product", "random")
I, X, Y, Z = np.array([[[1, 0], [0, 1]], [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], [[1, 0], [0, -1]]])  # noqa: E741
PAULI_EFFECTS = np.array([(I + sign * axis) / 2 for axis in (X, Y, Z) for sign in (1, -1)])
Rng = np.random.Generator


def target_vector(family: str, qubits: int, rng: Rng, *, phases: bool) -> np.ndarray:
    """A state of the family, with a random phase on each qubit if asked."""
    dim = 2**qubits
    bits = (np.arange(dim)[:, None] >> np.arange(qubits)) & 1
    vector = {
        "ghz": lambda: np.isin(bits.sum(axis=1), (0, qubits)),
        "w": lambda: bits.sum(axis=1) == 1,
        "graph": lambda: (-1.0) ** (bits[:, 1:] * bits[:, :-1]).sum(axis=1),
        "product": lambda: reduce(
            np.kron, np.array([[1, 1], [1, 1j], [1, -1], [0, 1]])[rng.integers(4, size=qubits)]
        ),
        "random": lambda: rng.standard_normal(2 * dim).view(complex),
    }[family]() * np.exp(1j * phases * bits @ rng.uniform(0, 2 * np.pi, qubits))
    return vector / np.linalg.norm(vector)


def on(state: np.ndarray, operators: dict[int, np.ndarray]) -> np.ndarray:
    """The product of operators on some qubits, at the size of `state`."""
    return reduce(np.kron, [operators.get(qubit, I) for qubit in _qubits(state)[::-1]])


def channel(state: np.ndarray, *operators: np.ndarray) -> np.ndarray:
    """The state after the channel with these Kraus operators."""
    return sum(each @ state @ each.conj().T for each in operators)


def flipped(state: np.ndarray, operators: dict[int, np.ndarray], rate: float) -> np.ndarray:
    """The state after an error that strikes with the probability `rate`."""
    return (1 - rate) * state + rate * channel(state, on(state, operators))


def random_state(dim: int, rank: int, rng: Rng) -> np.ndarray:
    """A state from the induced measure, which is Hilbert-Schmidt's at full rank."""
    factor = rng.standard_normal((dim, 2 * rank)).view(complex)
    return factor @ factor.conj().T / np.linalg.norm(factor) ** 2


def _qubits(state: np.ndarray) -> range:
    return range(len(state).bit_length() - 1)


def _between(least: float, most: float, rng: Rng) -> float:
    return float(np.exp(rng.uniform(np.log(least), np.log(most))))


def dephasing(state: np.ndarray, rng: Rng) -> np.ndarray:
    """Phase flips on each qubit, at one rate from 0.1 to 2%."""
    rate = _between(0.001, 0.02, rng)
    return reduce(lambda each, qubit: flipped(each, {qubit: Z}, rate), _qubits(state), state)


def damping(state: np.ndarray, rng: Rng) -> np.ndarray:
    """Each qubit decays with a probability of its own, from 0.3 to 4%."""
    for qubit in _qubits(state):
        rate = _between(0.003, 0.04, rng)
        kraus = np.diag([1, (1 - rate) ** 0.5]), np.array([[0, rate**0.5], [0, 0]])
        state = channel(state, *(on(state, {qubit: each}) for each in kraus))
    return state


def correlated_flips(state: np.ndarray, rng: Rng) -> np.ndarray:
    """Two qubits flip together, or all do, by one Pauli letter, in 0.5 to 4% of the shots."""
    struck = rng.permutation(_qubits(state))[: rng.choice([2, 99])]
    return flipped(
        state, dict.fromkeys(struck, (X, Y, Z)[rng.integers(3)]), _between(0.005, 0.04, rng)
    )


def coherent(state: np.ndarray, rng: Rng) -> np.ndarray:
    """Each qubit is turned by a small angle about a random axis, so the state stays pure."""
    size = _between(0.01, 0.08, rng)
    turns = {
        q: expm(1j * np.tensordot(rng.normal(0, size, 3), [X, Y, Z], 1)) for q in _qubits(state)
    }
    return channel(state, on(state, turns))


def white(state: np.ndarray, rng: Rng) -> np.ndarray:
    """The maximally mixed state, in 1 to 10% of the shots."""
    rate = _between(0.01, 0.1, rng)
    return (1 - rate) * state + rate * np.eye(len(state)) / len(state)


def mixture(state: np.ndarray, rng: Rng) -> np.ndarray:
    """Three of the five kinds above, one after another."""
    kinds = dephasing, damping, correlated_flips, coherent, white
    return reduce(lambda each, kind: kinds[kind](each, rng), rng.permutation(5)[:3], state)


def of_rank(rank: int) -> Callable[[np.ndarray, Rng], np.ndarray]:
    """Noise that mixes in 1 to 40% of a random state, so that the result has this rank."""

    def mixed_in(state: np.ndarray, rng: Rng) -> np.ndarray:
        rate = _between(0.01, 0.4, rng)
        return (1 - rate) * state + rate * random_state(len(state), rank - 1, rng)

    return mixed_in


# The kinds of noise on which the estimator was tuned.
NOISES: dict[str, Callable[[np.ndarray, Rng], np.ndarray]] = {
    "none": lambda state, _: state,
    "dephasing": dephasing,
    "damping": damping,
    "correlated flips": correlated_flips,
    "coherent": coherent,
    "white": white,
    "mixture": mixture,
    "rank 2": of_rank(2),
    "rank 3": of_rank(3),
    "full rank": lambda state, rng: random_state(len(state), len(state), rng),
}


def collective_dephasing(state: np.ndarray, rng: Rng) -> np.ndarray:
    """All qubits take one random phase, as under a drifting field."""
    excited = np.bitwise_count(np.arange(len(state))).astype(float)
    return state * np.exp(-_between(0.001, 0.05, rng) * (excited[:, None] - excited) ** 2)


def failed_preparation(state: np.ndarray, rng: Rng) -> np.ndarray:
    """One basis state comes instead, in 0.03 to 10% of the shots."""
    rate = _between(0.0003, 0.1, rng)
    return (1 - rate) * state + rate * np.diag(np.eye(len(state))[rng.integers(len(state))])


def crosstalk(state: np.ndarray, rng: Rng) -> np.ndarray:
    """Neighbours take a ZZ phase, and each qubit one from a spectator in either state."""
    for qubit in _qubits(state):
        pair = on(state, {qubit: Z, max(qubit - 1, 0): Z})
        state = channel(state, expm(1j * rng.normal(0, 0.05) * pair))
        state = flipped(state, {qubit: expm(1j * rng.normal(0, 0.2) * Z)}, 0.5)
    return state


def pauli_strings(state: np.ndarray, rng: Rng) -> np.ndarray:
    """Five random Pauli strings strike, each in 0.05 to 5% of the shots."""
    for letters in rng.integers(4, size=(5, len(_qubits(state)))):
        errors = {qubit: (I, X, Y, Z)[letter] for qubit, letter in enumerate(letters)}
        state = flipped(state, errors, _between(0.0005, 0.05, rng))
    return state


def hot_qubits(state: np.ndarray, rng: Rng) -> np.ndarray:
    """Each qubit is replaced by a thermal one in 5 to 60% of the shots."""
    for qubit in _qubits(state):
        rate, excited = _between(0.05, 0.6, rng), rng.uniform(0, 0.5)
        kraus = np.eye(4).reshape(4, 2, 2) * np.sqrt([1 - excited, excited])[:, None]
        state = (1 - rate) * state + rate * channel(state, *(on(state, {qubit: k}) for k in kraus))
    return state


def power_law(state: np.ndarray, rng: Rng) -> np.ndarray:
    """Eigenvalues that fall as a power, from nearly level to steep, in a random basis."""
    vectors = np.linalg.eigh(state + 1e-3 * random_state(len(state), len(state), rng))[1]
    values = np.arange(len(state), 0, -1.0) ** -_between(0.1, 6, rng)
    return (vectors * values / values.sum()) @ vectors.conj().T


def gibbs(state: np.ndarray, rng: Rng) -> np.ndarray:
    """A thermal state, from cold to warm, of random fields and couplings that favour the state."""
    energy = -2 * state
    for qubit in _qubits(state):
        field, coupling = np.tensordot(rng.normal(0, 0.2, (2, 3)), [X, Y, Z], 1)
        energy = energy + on(state, {qubit: field}) + on(state, {qubit: coupling, qubit - 1: X})
    weights = expm(-_between(1, 5, rng) * energy)
    return weights / np.trace(weights).real


def local_depolarising(state: np.ndarray, rng: Rng) -> np.ndarray:
    """Each qubit takes X, Y and Z errors, at a rate of its own from 0.05 to 5%."""
    for qubit in _qubits(state):
        rate = _between(0.0005, 0.05, rng)
        state = reduce(lambda each, axis: flipped(each, {qubit: axis}, rate), (X, Y, Z), state)
    return state


# The kinds that were written once all tuning had ended.
FRESH_NOISES = {"Gibbs": gibbs, "local depolarising": local_depolarising}
# With those that were written after the first tuning, and took part in a second.
UNSEEN_NOISES = {
    "collective dephasing": collective_dephasing,
    "failed preparation": failed_preparation,
    "crosstalk": crosstalk,
    "Pauli strings": pauli_strings,
    "hot qubits": hot_qubits,
    "power law": power_law,
} | FRESH_NOISES


def probabilities(state: np.ndarray, effects: np.ndarray) -> np.ndarray:
    """The Born rule for one stack of effects on every qubit, with an axis for each qubit."""
    table = state.reshape(1, *state.shape)
    for _ in _qubits(state):
        half = table.shape[-1] // 2
        blocks = table.reshape(-1, 2, half, 2, half)
        table = np.einsum("kji,aibjc->akbc", effects, blocks, optimize=True).reshape(-1, half, half)
    return table.real.reshape((len(effects),) * len(_qubits(state))).clip(0)


def settings(qubits: int) -> list[str]:
    """All the Pauli settings."""
    return ["".join(letters) for letters in product("XYZ", repeat=qubits)]


@dataclass(frozen=True)
class Case:
    """A true state, the pure target of its fidelity, and counts by setting and outcome."""

    truth: np.ndarray
    target: np.ndarray
    measurement: str
    table: np.ndarray

    @classmethod
    def measure(
        cls, truth: np.ndarray, target: np.ndarray, measurement: str, shots: int, rng: Rng
    ) -> "Case":
        """Take `shots` in each Pauli setting, or as many in all from the one SIC circuit."""
        qubits = len(_qubits(truth))
        if measurement == "sic":
            table = probabilities(truth, sic_povm(2).effects).reshape(1, -1)
            shots *= 3**qubits
        else:
            table = probabilities(truth, PAULI_EFFECTS).reshape((3, 2) * qubits)
            order = [*range(0, 2 * qubits, 2), *range(1, 2 * qubits, 2)]
            table = table.transpose(order).reshape(3**qubits, -1)
        table = rng.multinomial(shots, table / table.sum(axis=1, keepdims=True))
        return cls(truth, target, measurement, table)

    @property
    def qubits(self) -> int:
        """The size of the state."""
        return len(_qubits(self.truth))

    def arguments(self) -> dict:
        """The counts as a Qiskit user holds them, as arguments of `estimate_state`."""
        if self.measurement == "sic":
            return {"counts": self.table[0], "measurement": "sic"}
        outcomes = [f"{bits:0{self.qubits}b}" for bits in range(len(self.truth))]
        counts = {
            setting: {outcome: count for outcome, count in zip(outcomes, row, strict=True) if count}
            for setting, row in zip(settings(self.qubits), self.table.tolist(), strict=True)
        }
        return {"counts": counts}

    def peer_fit(self, fitter: str = "linear_inversion") -> np.ndarray:
        """The state that qiskit-experiments gives for Pauli counts with this fitter."""
        from qiskit_experiments.library.tomography import basis, fitters

        bases = [["ZXY".index(each) for each in label[::-1]] for label in settings(self.qubits)]
        fit, metadata = getattr(fitters, fitter)(
            self.table[None],
            self.table.sum(axis=1),
            np.array(bases),
            np.zeros((len(bases), 0), dtype=int),
            measurement_basis=basis.PauliMeasurementBasis(),
        )
        states, _ = fitters.postprocess_fitter(fit, metadata, make_positive=True, trace="auto")
        return states[0].data


def draw_case(
    family: str,
    noise: Callable[[np.ndarray, Rng], np.ndarray],
    qubits: int,
    shots: int,
    rng: Rng,
    *,
    measurement: str = "pauli",
    phases: bool = False,
) -> Case:
    """A target of the family, the truth that the noise makes of it, and counts."""
    target = target_vector(family, qubits, rng, phases=phases)
    truth = noise(np.outer(target, target.conj()), rng)
    return Case.measure((truth + truth.conj().T) / 2, target, measurement, shots, rng)
