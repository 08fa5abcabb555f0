import io
import math
from collections import defaultdict

import numpy as np
import pytest
from qiskit import qasm3, qpy
from qiskit.quantum_info import Operator
from support.brute import (
    amplitudes,
    as_peers_count,
    clusterings,
    cx_count,
    decoded,
    dense_cost,
    mean_state,
    product_state,
)

from qdecide.circuits import clustering_circuit, schur_label, schur_transform, size_circuit
from qdecide.circuits.clustering.measurement import circuit_for_sizes, short_measurement
from qdecide.circuits.clustering.short import short_circuits
from qdecide.circuits.schur.counter import increment
from qdecide.estimators import InputError, clustering_success, guess_distribution, optimal_guessing
from qdecide.estimators.clustering.costs import COSTS
from qdecide.estimators.clustering.distribution import product_guess_chances
from qdecide.estimators.clustering.source import clustering_index
from qdecide.estimators.states import haar_vectors


def total_spin(qubits, among):
    """J², J- and Jz of the first `among` qubits, as dense matrices."""

    def summed(single):
        places = range(among)
        return sum(
            np.kron(np.kron(np.eye(2 ** (qubits - 1 - q)), single), np.eye(2**q)) for q in places
        )

    lower, z = summed(np.array([[0, 0], [1, 0]])), summed(np.diag([0.5, -0.5]))
    return lower @ lower.T + z @ z + z, lower, z


def outcome_chances(measurement, vectors, circuit=None):
    rows, keys = amplitudes(circuit or measurement.circuit, [product_state(vectors)])
    chances = defaultdict(float)
    for outcome, amplitude in zip(decoded(measurement, keys), rows[:, 0], strict=True):
        chances[outcome] += abs(amplitude) ** 2
    return chances


def exact_cost(measurement, cost="error"):
    """The mean cost, from the circuit's whole isometry and the dense mean states."""
    systems, dim = measurement.systems, measurement.dim
    strings = np.ndindex((dim,) * systems)
    rows, keys = amplitudes(
        measurement.circuit, [product_state(np.eye(dim)[list(s[::-1])]) for s in strings]
    )
    guesses = np.array(decoded(measurement, keys))
    states, total = {labels: mean_state(labels, dim) for labels in clusterings(systems)}, 0
    for guess in states:
        own = rows[(guesses == guess).all(axis=1)]
        effect = own.conj().T @ own
        total += sum(
            dense_cost(cost, guess, t, states) * np.vdot(states[t], effect).real for t in states
        )
    return total / len(states)


@pytest.mark.parametrize("qubits", range(1, 9))
def test_schur_transform_against_the_spin_operators(qubits):
    matrix, _ = amplitudes(schur_transform(qubits), np.eye(2**qubits))
    reached = np.flatnonzero(np.linalg.norm(matrix, axis=1) > 1e-9)
    assert len(reached) == 2**qubits
    labels = [schur_label(int(row), qubits) for row in reached]
    basis = np.array([label.sign for label in labels])[:, None] * matrix[reached]

    def seen(operator):
        return basis @ operator @ basis.conj().T

    for among in range(1, qubits + 1):
        spins = np.array([among / 2 - sum(label.path[:among]) for label in labels])
        square, lower, z = total_spin(qubits, among)
        np.testing.assert_allclose(seen(square), np.diag(spins * (spins + 1)), atol=1e-9)
    np.testing.assert_allclose(seen(z), np.diag([label.m for label in labels]), atol=1e-9)
    # Lowering must act alike on every path, with Condon and Shortley's positive elements.
    expected = [
        [
            np.sqrt((b.j + b.m) * (b.j - b.m + 1)) * (a.path == b.path and a.m == b.m - 1)
            for b in labels
        ]
        for a in labels
    ]
    np.testing.assert_allclose(seen(lower), expected, atol=1e-9)


@pytest.mark.parametrize("qubits", [9, 11])
def test_a_wider_schur_transform_on_a_spin_coherent_state(qubits):
    up, down = haar_vectors(2, 1, np.random.default_rng(qubits))[0]
    state = amplitudes(schur_transform(qubits), [product_state([np.array([up, down])] * qubits)])[
        0
    ][:, 0]
    rows = np.flatnonzero(np.abs(state) > 1e-12)
    assert len(rows) == qubits + 1
    for row in rows:
        label = schur_label(int(row), qubits)
        ones = round(qubits / 2 - label.m)
        expected = math.comb(qubits, ones) ** 0.5 * up ** (qubits - ones) * down**ones
        assert label.j == qubits / 2
        assert label.sign * state[row] == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("bits", range(1, 6))
def test_counters_add_with_the_signs_they_state(bits):
    step = increment(bits)
    matrix = Operator(step.circuit).data
    for added, value in np.ndindex(2, 2**bits):
        image = added | (value + added) % 2**bits << 1
        assert matrix[image, added | value << 1] == pytest.approx(step.signs[added, value])


@pytest.mark.parametrize(
    ("systems", "schur", "whole"),
    [
        (3, 5, 8),
        (4, 18, 45),
        (6, 91, 183),
        (8, 182, 364),
        (12, 552, 1104),
        (16, 987, 1975),
        (32, 5997, 11994),
    ],
)
def test_gate_counts(systems, schur, whole):
    assert cx_count(schur_transform(systems)) <= schur
    assert cx_count(clustering_circuit(systems).circuit) <= whole


@pytest.mark.parametrize(
    ("systems", "dim"),
    [(2, 2), (3, 2), (4, 2), (5, 2), (6, 2), (2, 3), (3, 3), (3, 4), (4, 3), (4, 4), (2, 5)],
)
def test_exact_success_is_equation_27(systems, dim):
    success = 1 - exact_cost(clustering_circuit(systems, dim))
    assert success == pytest.approx(clustering_success(systems, dim), abs=1e-9)


@pytest.mark.parametrize("cost", COSTS[1:])
@pytest.mark.parametrize(("systems", "dim"), [(2, 2), (4, 2), (5, 2), (3, 3)])
def test_exact_cost_is_the_optimum(systems, dim, cost):
    optimum = optimal_guessing(systems, dim, cost).expected_cost
    assert exact_cost(clustering_circuit(systems, dim, cost), cost) == pytest.approx(
        optimum, abs=1e-9
    )


@pytest.mark.parametrize(
    ("dim", "sizes", "truth"),
    [
        (2, (0, 1), "01"),
        (2, (0, 1), "010"),
        (2, (0, 1, 2), "0100"),
        (2, (0, 1, 2, 3, 4), "01100010"),
        (2, (1, 3, 2, 3), "0101100"),
        (2, (0, 0, 2), "01001"),
        (2, (2, 0, 3, 3), "011010"),
        (2, (0, 0, 2), "0110"),
        (2, (0, 0, 0), "0110"),
        (16, (0, 1), "001"),
        (3, (0, 1, 2), "01001"),
    ],
)
def test_guesses_for_given_states_against_the_schur_basis(dim, sizes, truth):
    vectors = haar_vectors(dim, 2, np.random.default_rng(len(truth)))[list(map(int, truth))]
    chances = outcome_chances(circuit_for_sizes(len(truth), dim, sizes), vectors)
    expected = product_guess_chances(vectors, sizes)
    for guess in clusterings(len(truth)):
        assert chances[guess] == pytest.approx(
            expected[clustering_index(np.array(guess))], abs=1e-9
        )


@pytest.mark.parametrize("cost", ["error", "trace"])
def test_the_distribution_without_circuits_is_the_circuits(cost):
    pair, truth = haar_vectors(2, 2, np.random.default_rng(0)), np.array([0, 1, 0, 0, 1, 0, 0])
    table = np.zeros((4, 3))
    for guess, chance in outcome_chances(clustering_circuit(7, cost=cost), pair[truth]).items():
        smaller = np.array(guess) ^ (sum(guess) > 3)
        table[smaller.sum(), smaller @ truth] += chance
    exact = guess_distribution(7, 2, abs(np.vdot(*pair)), cost=cost)
    np.testing.assert_allclose(exact, table, atol=1e-9)


@pytest.mark.parametrize(("systems", "dim"), [(2, 2), (4, 2), (5, 2), (4, 3)])
def test_the_first_stage_measures_the_shape(systems, dim):
    pair = haar_vectors(dim, 2, np.random.default_rng(0))
    size = systems // 2
    chances = outcome_chances(size_circuit(systems, dim), pair[[1] * size + [0] * (systems - size)])
    exact = guess_distribution(systems, size, abs(np.vdot(*pair))).sum(axis=1)
    np.testing.assert_allclose([chances[k] for k in range(size + 1)], exact, atol=1e-9)


def test_short_circuits_have_the_success_they_state():
    for short in [each for systems in range(2, 6) for each in short_circuits(systems)]:
        assert 1 - exact_cost(short_measurement(short)) == pytest.approx(short.success, abs=1e-9)
        assert short.success > clustering_success(short.systems, protocol="classical")


@pytest.mark.parametrize(
    ("systems", "dim", "cost"),
    [(4, 2, "error"), (6, 2, "trace"), (11, 2, "infidelity"), (4, 3, "error")],
)
def test_every_bit_string_decodes_to_a_clustering(systems, dim, cost):
    measurement = clustering_circuit(systems, dim, cost)
    guesses = measurement.guesses(np.arange(2**measurement.circuit.num_clbits))
    assert guesses.shape[1] == systems
    assert np.isin(guesses, (0, 1)).all()
    assert not guesses[:, 0].any()


def test_the_largest_circuit_decodes():
    measurement = clustering_circuit(64)
    guess = measurement.decode("1" * measurement.circuit.num_clbits)
    assert guess == (0,) * 64


def test_qudit_gates_grow_as_the_logarithm_of_the_dimension():
    counts = [clustering_circuit(4, dim).circuit.size() for dim in (4, 8, 16, 32)]
    assert np.diff(counts).tolist() == [6, 6, 6]


@pytest.mark.parametrize(("systems", "dim"), [(3, 2), (5, 2), (3, 3)])
def test_circuits_survive_transpiling_and_export(systems, dim):
    measurement, file = clustering_circuit(systems, dim), io.BytesIO()
    vectors = haar_vectors(dim, systems, np.random.default_rng(0))
    qpy.dump(measurement.circuit, file)
    expected = outcome_chances(measurement, vectors)
    for copy in (
        qpy.load(io.BytesIO(file.getvalue()))[0],
        qasm3.loads(qasm3.dumps(measurement.circuit)),
        as_peers_count(measurement.circuit),
    ):
        assert outcome_chances(measurement, vectors, copy) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: clustering_circuit(1), "at least 2"),
        (lambda: clustering_circuit(65), "at most 64"),
        (lambda: clustering_circuit(7, 3), "at most 6"),
        (lambda: schur_transform(0), "at least 1"),
        (lambda: schur_label("1" * 8, 5), "no state gives"),
    ],
)
def test_bad_input_is_refused(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
