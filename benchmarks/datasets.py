"""Reading counts, and one gradient of their likelihood, which every fit and interval repeats."""

import tempfile
from collections.abc import Iterator
from functools import partial, reduce
from itertools import product
from pathlib import Path

import numpy as np
from harness import Row, command, timed, within

from qdecide.estimators import CountRecord, Dataset, Measurement, as_dataset, estimate_state
from qdecide.estimators.data.likelihood import Likelihood
from qdecide.estimators.measurements.measurement import LETTERS


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(1)
    yield _single_shots(rng)
    yield from _explicit_effects(rng)
    paulis = [Measurement.from_label(label) for label in _labels(8)]
    for name, measurements, shots in (
        ("all Pauli settings of 8 qubits", paulis, 100),
        ("1000 of them", list(rng.permutation(np.array(paulis))[:1000]), 100),
        ("500 tilted bases", list(map(Measurement.from_angles, rng.random((500, 8, 2)))), 100),
        ("the SIC on 10 qubits", [Measurement.from_label("S" * 10)], 10**6),
    ):
        likelihood = Likelihood.of(_sampled(measurements, shots, rng))
        mixed = np.eye(likelihood.dim, dtype=complex) / likelihood.dim
        seconds, _ = timed(partial(likelihood.evaluate, mixed), 5)
        yield Row(f"The likelihood and its gradient: {name}", f"{1000 * seconds:.0f} ms")
    wide = _sampled([Measurement.from_label(pair * 50) for pair in _labels(2)], 1000, rng)
    seconds, _ = timed(lambda: [Likelihood.of(wide.marginal([q, q + 1])) for q in range(99)], 3)
    yield Row("The likelihoods of all 99 neighbouring pairs of 100 qubits", f"{seconds:.2f} s")


def _labels(qubits: int) -> list[str]:
    return ["".join(letters) for letters in product("XYZ", repeat=qubits)]


def _sampled(measurements: list[Measurement], shots: int, rng: np.random.Generator) -> Dataset:
    """Counts on the maximally mixed state."""
    return Dataset(
        tuple(
            CountRecord.from_shots(each, rng.integers(each.shape, size=(shots, len(each.shape))))
            for each in measurements
        )
    )


def _single_shots(rng: np.random.Generator) -> Row:
    shots = zip(rng.choice(_labels(3), 10**6), rng.integers(8, size=10**6), strict=True)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "shots.csv"
        file.write_text("setting,outcome\n" + "".join(f"{s},{bits:03b}\n" for s, bits in shots))
        usage = command("estimate", file, "--seed", 1, "--json")
    return within("`qdecide estimate` on a million rows of single shots, 3 qubits", usage, 5)


def _explicit_effects(rng: np.random.Generator) -> Iterator[Row]:
    """The same counts of five qubits under their labels, and beside a list of their effects."""
    counts = {label: rng.multinomial(100, np.full(32, 1 / 32)) for label in _labels(5)}
    effects = np.concatenate(
        [reduce(np.kron, [LETTERS[letter].effects for letter in label]) for label in counts]
    )
    flat = np.concatenate(list(counts.values()))

    def fit(data: Dataset) -> object:
        return estimate_state(data, seed=1).purity()

    labelled, _ = timed(lambda: fit(as_dataset(counts)), 2)
    listed, _ = timed(lambda: fit(as_dataset(flat, effects=effects)), 2)
    measured = f"{listed:.2f} s, {listed / labelled:.1f} times the same counts under labels"
    yield Row("The default estimate from 7776 listed product effects, 5 qubits", measured)
