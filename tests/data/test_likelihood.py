import pickle
from itertools import product

import numpy as np
import pytest
from data import oracles
from qiskit.quantum_info import Choi, DensityMatrix, random_quantum_channel

from qdecide.estimators import InputError, Povm, sic_povm
from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.dataset import Dataset
from qdecide.estimators.data.forms import as_dataset
from qdecide.estimators.data.likelihood import Likelihood
from qdecide.estimators.data.records import CountRecord
from qdecide.estimators.measurements.measurement import Measurement, Preparation
from qdecide.estimators.states import haar_unitaries


def of_measurements(measurements, **fields):
    records = [
        CountRecord.from_table(each, np.arange(1, np.prod(each.shape) + 1), **fields)
        for each in measurements
    ]
    return Likelihood.of(Dataset(records))


def lettered(labels):
    return [Measurement.from_label(label) for label in labels]


def tilted(qubits, count, rng):
    return [Measurement.from_angles(rng.uniform(0, 3, (qubits, 2))) for _ in range(count)]


def basis(dim, rng):
    return Povm([np.outer(row, row.conj()) for row in haar_unitaries(dim, 1, rng)[0]])


def subset(letters, qubits, count, rng):
    return lettered(map(str, rng.choice(oracles.labels(letters, qubits), count, replace=False)))


DESIGNS = {
    "one qubit": lambda rng: lettered("ZXY"),
    "all settings": lambda rng: lettered(oracles.labels("XYZ", 4)),
    "a subset": lambda rng: subset("XYZ", 4, 30, rng),
    "a thin subset": lambda rng: subset("XYZ", 5, 9, rng),
    "identity letters": lambda rng: subset("IXYZ", 4, 40, rng),
    "tilted": lambda rng: tilted(4, 30, rng),
    "tilted after Pauli": lambda rng: lettered(oracles.labels("XYZ", 4)) + tilted(4, 40, rng),
    "SIC beside Pauli": lambda rng: lettered(["SSS", "XSZ", "XYZ"]),
    "qutrits": lambda rng: [
        Measurement((basis(3, rng), sic_povm(2), basis(3, rng))) for _ in range(6)
    ],
    "three blocks": lambda rng: subset("XYZ", 7, 1, rng) + tilted(7, 1, rng),
}


@pytest.mark.parametrize("design", DESIGNS)
def test_effects_and_span_match_the_effects_written_out(design):
    rng = np.random.default_rng(1)
    likelihood = of_measurements(DESIGNS[design](rng))
    parts = [[part.effects for part in each.parts] for each in likelihood.measurements]
    listed = np.concatenate([oracles.written_out(each) for each in parts])
    counts = np.concatenate([np.arange(1, np.prod([*map(len, each)]) + 1) for each in parts])
    assert np.array_equal(likelihood.counts, counts)
    states = np.array([oracles.random_state(likelihood.dim, rng) for _ in range(2)])
    weights = rng.standard_normal((2, len(listed)))
    flat = listed.reshape(len(listed), -1)
    for real, kind, within in ((float, complex, 1e-11), (np.float32, np.complex64, 1e-4)):
        found = likelihood.effects.probabilities(states.astype(kind))
        assert found.dtype == real
        assert np.abs(found - states.reshape(2, -1) @ flat.conj().T).max() < within
        found = likelihood.effects.combination(weights.astype(real))
        assert found.dtype == kind
        assert np.abs(found.reshape(2, -1) - weights @ flat).max() < within
    gram = flat @ flat.conj().T if len(flat) < flat.shape[1] else flat.conj().T @ flat
    assert likelihood.span == np.linalg.matrix_rank(gram, hermitian=True, tol=1e-9)


def test_ten_qubits_under_the_sic_follow_a_product_state():
    rng = np.random.default_rng(2)
    states = [oracles.random_state(2, rng) for _ in range(10)]
    found = Measurement.from_label("S" * 10).probabilities(oracles.kron(states))
    assert np.allclose(found, oracles.kron([sic_povm(2).probabilities(s) for s in states]), 1e-9, 0)


def test_sparse_counts_give_the_value_and_gradient_of_the_plain_formula():
    rng = np.random.default_rng(3)
    records = [
        CountRecord.from_shots(each, rng.integers(2, size=(10, 7)))
        for each in subset("XYZ", 7, 800, rng)
    ]
    likelihood, state = Likelihood.of(Dataset(records)), oracles.random_state(128, rng)
    value, gradient = likelihood.evaluate(state)
    probabilities = likelihood.effects.probabilities(state)
    assert np.isclose(value, np.log(probabilities) @ likelihood.counts)
    plain = likelihood.effects.combination(likelihood.counts / probabilities) - 8000 * np.eye(128)
    assert np.allclose(gradient, plain)


def test_rounds_are_merged_whatever_their_order():
    first, second = as_dataset({"Z": [1, 2], "X": [3, 4]}), as_dataset({"X": [10, 0]})
    for both in (first + second, second + first):
        likelihood = pickle.loads(pickle.dumps(Likelihood.of(both)))
        assert likelihood.counts.tolist() == [13, 4, 1, 2]
        assert likelihood.with_counts([0, 0, 1, 1]).shots.tolist() == [0, 2]


@pytest.mark.parametrize(("inputs", "undetermined"), [("01+r", 0), ("01+", 112 - 7)])
def test_a_process_has_the_probabilities_of_its_choi_state(inputs, undetermined):
    channel = random_quantum_channel(4, seed=4)
    records = [
        CountRecord.from_table(each, [1, 2, 3, 4], prepared=Preparation.from_label(label))
        for label, each in product(oracles.labels(inputs, 2), lettered(oracles.labels("XYZ", 2)))
    ]
    likelihood = Likelihood.of(Dataset(records))
    expected = [
        record.measurement.probabilities(
            DensityMatrix.from_label(record.prepared.label).evolve(channel).data
        )
        for record in likelihood.cells.records
    ]
    found = likelihood.probabilities(Choi(channel).data / 4)
    assert np.allclose(found, np.ravel(expected))
    assert (likelihood.input_dim, likelihood.sums) == (4, None)
    # Each of the 7 input directions that is missing hides 15 parameters.
    assert likelihood.undetermined == undetermined


def test_a_joint_confusion_matrix_mixes_each_settings_outcomes():
    rng = np.random.default_rng(5)
    confusion = 0.8 * np.eye(16) + 0.2 * rng.dirichlet(np.ones(16), 16)
    counts = oracles.pauli_counts(state := oracles.random_state(16, rng), 1000)
    real = Likelihood.of(as_dataset(counts, calibration=Calibration(confusion=confusion)))
    ideal = real.under(()).probabilities(state).reshape(-1, 16)
    assert np.allclose(real.probabilities(state), (ideal @ confusion).ravel())
    weights = rng.standard_normal(ideal.size)
    adjoint = np.vdot(real.effects.combination(weights), state)
    assert np.isclose(adjoint, weights @ real.probabilities(state))


def test_exposures_and_background_give_the_poisson_means():
    rng = np.random.default_rng(6)
    labels = list(rng.choice(oracles.labels("HVDARL", 3), 100, replace=False))
    state, times, extra = oracles.random_state(8, rng), rng.uniform(1, 9, 100), rng.random(100)
    means = 1e8 * (times * [oracles.born(state, label) for label in labels] + extra)
    counts = dict(zip(labels, means.round(), strict=True))
    likelihood = Likelihood.of(as_dataset(counts, exposures=times, background=1e8 * extra))
    assert np.allclose(likelihood.expected_counts(state), likelihood.counts, rtol=1e-7)
    assert np.abs(likelihood.evaluate(state)[1]).max() < 1e-7 * likelihood.total


def test_each_unknown_intensity_costs_a_parameter():
    kets = [oracles.ket(letter) for letter in "HVDR"]
    assert Likelihood.of(as_dataset([5, 6, 7, 8], effects=kets)).undetermined == 0
    assert (
        Likelihood.of(as_dataset([[5, 6], [7, 8]], effects=[kets[:2], kets[2:]])).undetermined == 1
    )


@pytest.mark.parametrize(
    ("counts", "most"),
    [({"X" * 9: {"0" * 9: 1}, "Z" * 9: {"0" * 9: 1}}, 8), ({"S" * 11: {0: 1}}, 10)],
)
def test_a_state_that_is_too_large_is_pointed_to_marginals(counts, most):
    with pytest.raises(InputError, match=f"at most {most} qubits.*marginals"):
        Likelihood.of(as_dataset(counts))
