import io
import math
from collections import defaultdict
from itertools import permutations, product

import numpy as np
import pytest
from qiskit import qasm3, qpy
from support.brute import (
    amplitudes,
    as_peers_count,
    clusterings,
    cx_count,
    decoded,
    dense_cost,
    mean_state,
    measured_bits,
    product_state,
    sparse_run,
    spin_projectors,
)

from qdecide.circuits import clustering_circuit, size_circuit
from qdecide.circuits.clustering.measurement import (
    circuit_for_sizes,
    circuit_width,
    short_measurement,
)
from qdecide.circuits.clustering.short import short_circuits
from qdecide.circuits.clustering.survival import estimating_circuit, survivor_circuit
from qdecide.estimators import InputError, clustering_success, guess_distribution, optimal_guessing
from qdecide.estimators.clustering.costs import COSTS
from qdecide.estimators.clustering.distribution import product_guess_probabilities
from qdecide.estimators.clustering.source import clustering_index
from qdecide.estimators.states import haar_vectors
from qdecide.estimators.symmetric_group.young import partitions


def outcome_probabilities(measurement, vectors, circuit=None):
    rows, keys = amplitudes(circuit or measurement.circuit, [product_state(vectors)])
    probabilities = defaultdict(float)
    for outcome, amplitude in zip(decoded(measurement, keys), rows[:, 0], strict=True):
        probabilities[outcome] += abs(amplitude) ** 2
    return probabilities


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


@pytest.mark.parametrize(
    ("systems", "dim", "most", "qubits"),
    [
        (3, 2, 7, 4),
        (4, 2, 42, 7),
        (6, 2, 134, 11),
        (8, 2, 273, 14),
        (12, 2, 712, 20),
        (16, 2, 1382, 26),
        (3, 4, 56, 10),
        (4, 4, 164, 15),
        (5, 4, 337, 21),
        (6, 4, 556, 26),
        (8, 4, 1218, 36),
    ],
)
def test_the_cost_of_the_measurement(systems, dim, most, qubits):
    circuit = clustering_circuit(systems, dim).circuit
    assert cx_count(circuit) <= most
    assert circuit.num_qubits <= min(qubits, circuit_width(systems, dim))
    assert dim == 2 or circuit.num_qubits == circuit_width(systems, dim)


@pytest.mark.parametrize(
    ("systems", "dim"),
    [(2, 2), (3, 2), (4, 2), (5, 2), (6, 2), (2, 3), (3, 3), (3, 4), (4, 3), (2, 5)],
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
        (4, (0, 1, 2), "0110"),
        (3, (0, 1, 2), "01001"),
    ],
)
def test_guesses_for_given_states_against_the_schur_basis(dim, sizes, truth):
    vectors = haar_vectors(dim, 2, np.random.default_rng(len(truth)))[list(map(int, truth))]
    probabilities = outcome_probabilities(circuit_for_sizes(len(truth), dim, sizes), vectors)
    expected = product_guess_probabilities(vectors, sizes)
    for guess in clusterings(len(truth)):
        assert probabilities[guess] == pytest.approx(
            expected[clustering_index(np.array(guess))], abs=1e-9
        )


@pytest.mark.parametrize(
    ("sizes", "levels"),
    [
        ((1, 2, 2), "12112"),
        ((0, 1, 2, 3), "122112"),
        ((0, 3, 0, 3), "2121221"),
        (range(5), "21211122"),
    ],
)
def test_many_qudits_are_guessed_as_qubits_in_their_plane_would_be(sizes, levels):
    levels = np.array([*map(int, levels)])
    circuit = circuit_for_sizes(len(levels), 3, sizes)
    rows, keys = amplitudes(circuit.circuit, [product_state(np.eye(3)[levels])])
    expected = product_guess_probabilities(np.eye(2)[levels - 1], tuple(sizes))
    guesses = clustering_index(circuit.guesses(keys))
    found = np.bincount(guesses, np.abs(rows[:, 0]) ** 2, len(expected))
    np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("cost", ["error", "trace"])
def test_the_distribution_without_circuits_is_the_circuits(cost):
    pair, truth = haar_vectors(2, 2, np.random.default_rng(0)), np.array([0, 1, 0, 0, 1, 0, 0])
    table = np.zeros((4, 3))
    for guess, probability in outcome_probabilities(
        clustering_circuit(7, cost=cost), pair[truth]
    ).items():
        smaller = np.array(guess) ^ (sum(guess) > 3)
        table[smaller.sum(), smaller @ truth] += probability
    exact = guess_distribution(7, 2, abs(np.vdot(*pair)), cost=cost)
    np.testing.assert_allclose(exact, table, atol=1e-9)


@pytest.mark.parametrize(("systems", "dim"), [(2, 2), (4, 2), (5, 2), (4, 3)])
def test_the_first_stage_measures_the_shape(systems, dim):
    pair = haar_vectors(dim, 2, np.random.default_rng(0))
    size = systems // 2
    probabilities = outcome_probabilities(
        size_circuit(systems, dim), pair[[1] * size + [0] * (systems - size)]
    )
    exact = guess_distribution(systems, size, abs(np.vdot(*pair))).sum(axis=1)
    np.testing.assert_allclose([probabilities[k] for k in range(size + 1)], exact, atol=1e-9)


def shape_probabilities(vectors):
    """From the spectra of the sums of all transpositions and of all cycles of three."""
    systems, overlaps = len(vectors), vectors.conj() @ vectors.T
    orders = np.array(list(permutations(range(systems))))
    # The state's orbit under the permutations, by its Gram matrix, is small in any dimension.
    index = {tuple(order): place for place, order in enumerate(orders)}
    gram = overlaps[range(systems), orders].prod(axis=1)
    sums = np.zeros((len(orders), len(orders)))
    for moved in orders:
        if (count := (moved != range(systems)).sum()) in (2, 3):
            sums[[index[tuple(order)] for order in orders[:, moved]], range(len(orders))] += (
                1 if count == 2 else 1 / np.pi
            )
    values, bases = np.linalg.eigh(sums)
    probabilities = {}
    for shape in partitions(systems, systems):
        contents = np.array([c - r for r, length in enumerate(shape) for c in range(length)])
        value = contents.sum() + (contents @ contents - math.comb(systems, 2)) / np.pi
        own = bases[:, np.isclose(values, value)]
        probabilities[shape] = (gram @ own @ own[0]).real
    return probabilities


@pytest.mark.parametrize(("systems", "dim"), [(2, 3), (3, 3), (4, 2), (4, 3), (4, 4), (5, 3)])
def test_the_size_circuit_reports_shapes_with_any_number_of_rows(systems, dim):
    vectors, sizes = (
        haar_vectors(dim, systems, np.random.default_rng(dim)),
        size_circuit(systems, dim),
    )
    if systems == 5:
        vectors = np.eye(3)[[0, 1, 2, 1, 0]]  # This keeps the simulation small.
    rows, keys = amplitudes(sizes.circuit, [product_state(vectors)])
    measured = np.bincount(keys, np.abs(rows[:, 0]) ** 2)
    for shape, probability in shape_probabilities(vectors).items():
        own = [key for key in range(len(measured)) if sizes.shape(key) == shape]
        assert measured[own].sum() == pytest.approx(probability, abs=1e-9)
        assert {sizes.decode(key) for key in own} <= {systems - shape[0]}


@pytest.mark.parametrize(("systems", "dim", "most"), [(3, 4, 53), (4, 4, 148), (5, 4, 1700)])
def test_the_cost_of_the_size_circuit(systems, dim, most):
    assert cx_count(size_circuit(systems, dim).circuit) <= most


def kinds_success(measurement, kinds):
    """The mean success over every assignment of kinds, from the circuit's effects."""
    systems, dim = measurement.systems, measurement.dim
    strings = [s[::-1] for s in np.ndindex((dim,) * systems)]
    rows, keys = amplitudes(
        measurement.circuit, [product_state(np.eye(dim)[[*s]]) for s in strings]
    )
    guesses, success = measurement.guesses(keys), 0
    for labels in product(range(kinds), repeat=systems):
        truth = tuple(list(dict.fromkeys(labels)).index(label) for label in labels)
        own = rows[(guesses == truth).all(axis=1)]
        success += np.vdot(own, own @ mean_state(truth, dim)).real
    return success / kinds**systems


@pytest.mark.parametrize(
    ("systems", "dim", "kinds"),
    [(2, 2, 3), (2, 3, 5), (3, 2, 3), (3, 3, 3), (3, 4, 4), (4, 2, 3), (4, 3, 3), (5, 2, 4)],
)
def test_exact_success_with_more_kinds(systems, dim, kinds):
    success = kinds_success(clustering_circuit(systems, dim, kinds=kinds), kinds)
    assert success == pytest.approx(clustering_success(systems, dim, kinds=kinds), abs=1e-9)


def test_four_orthogonal_states_are_told_apart_just_in_the_single_column():
    measurement = clustering_circuit(4, 4, kinds=20)
    signs = [np.linalg.det(np.eye(4)[[*order]]) for order in permutations(range(4))]
    states = [product_state(np.eye(4)[[*order]]) for order in permutations(range(4))]
    rows, keys = amplitudes(measurement.circuit, [np.dot(signs, states) / 24**0.5])
    assert set(decoded(measurement, keys[np.abs(rows[:, 0]) > 1e-9])) == {(0, 1, 2, 3)}


@pytest.mark.parametrize("truth", ["00", "010", "0000", "1101", "01001", "000010"])
def test_survivors_are_exact_copies_after_a_right_guess(truth):
    labels, measurement = np.array([*map(int, truth)]), survivor_circuit(len(truth))
    pair = haar_vectors(2, 2, np.random.default_rng(len(truth)))
    values, rows = sparse_run(measurement.circuit, [product_state(pair[labels])])
    keys = measured_bits(measurement.circuit, values)
    right = (measurement.guesses(keys) == labels ^ labels[0]).all(axis=1)
    copies = measurement.surviving(int(keys[right][0]))
    assert copies == abs(len(truth) - 2 * labels.sum())
    larger = pair[int(2 * labels.sum() > len(truth))]
    wanted = product_state([larger] * copies + [np.array([1, 0])] * (len(truth) - copies))
    own = sum((values >> qubit & 1) << i for i, qubit in enumerate(measurement.survivors))
    others = np.unique(values & ~sum(1 << q for q in measurement.survivors), return_inverse=True)[1]
    overlaps = np.zeros(len(values), dtype=complex)
    np.add.at(overlaps, others[right], (wanted[own].conj() * rows[:, 0])[right])
    expected = product_guess_probabilities(pair[labels], range(len(truth) // 2 + 1))
    probability = expected[clustering_index(labels)]
    assert (np.abs(rows[right]) ** 2).sum() == pytest.approx(probability, abs=1e-9)
    assert (np.abs(overlaps) ** 2).sum() == pytest.approx(probability, abs=1e-9)


@pytest.mark.parametrize("systems", range(2, 6))
def test_the_estimate_has_the_spins_mean_direction_in_each_guess(systems):
    measurement, plain = estimating_circuit(systems), clustering_circuit(systems)
    rows, keys = amplitudes(measurement.circuit, np.eye(2**systems))
    plain_rows, plain_keys = amplitudes(plain.circuit, np.eye(2**systems))
    guesses, directions = measurement.guesses(keys), measurement.directions(keys)
    for guess in clusterings(systems):
        own = plain_rows[(plain.guesses(plain_keys) == guess).all(axis=1)]
        effect, j = own.conj().T @ own, abs(systems / 2 - sum(guess))
        weights = np.c_[np.ones(len(keys)), directions] * (guesses == guess).all(axis=1)[:, None]
        moments = (rows.conj().T * weights.T[:, None]) @ rows
        np.testing.assert_allclose(moments[0], effect, atol=1e-9)
        spin = spin_projectors(systems)[1]
        np.testing.assert_allclose(moments[1:], effect @ spin / (j + 1), atol=1e-9)


def test_short_circuits_have_the_success_they_state():
    for short in [each for systems in range(2, 6) for each in short_circuits(systems)]:
        assert 1 - exact_cost(short_measurement(short)) == pytest.approx(short.success, abs=1e-9)
        assert short.success > clustering_success(short.systems, protocol="classical")


@pytest.mark.parametrize(
    ("systems", "dim", "cost", "kinds"),
    [
        (4, 2, "error", 2),
        (6, 2, "trace", 2),
        (11, 2, "infidelity", 2),
        (4, 3, "error", 2),
        (5, 3, "error", 3),
    ],
)
def test_every_bit_string_decodes_to_a_clustering(systems, dim, cost, kinds):
    measurement = clustering_circuit(systems, dim, cost, kinds=kinds)
    guesses = measurement.guesses(np.arange(2**measurement.circuit.num_clbits))
    assert guesses.shape[1] == systems
    assert np.isin(guesses, range(kinds)).all()
    assert not guesses[:, 0].any()


def test_the_largest_circuit_decodes():
    measurement = clustering_circuit(64)
    ones = 2**measurement.circuit.num_clbits - 1
    assert measurement.decode(f"{ones:b}") == (0,) * 64
    assert measurement.guesses([ones, 0]).tolist() == [[0] * 64] * 2


def test_qudit_gates_grow_as_the_logarithm_of_the_dimension():
    counts = [clustering_circuit(4, dim).circuit.size() for dim in (4, 8, 16, 32)]
    assert np.diff(counts).tolist() == [6, 6, 6]


@pytest.mark.parametrize(("systems", "dim"), [(3, 2), (4, 2), (3, 3)])
def test_circuits_survive_transpiling_and_export(systems, dim):
    measurement, file = clustering_circuit(systems, dim), io.BytesIO()
    vectors = haar_vectors(dim, systems, np.random.default_rng(0))
    qpy.dump(measurement.circuit, file)
    expected = outcome_probabilities(measurement, vectors)
    for copy in (
        qpy.load(io.BytesIO(file.getvalue()))[0],
        qasm3.loads(qasm3.dumps(measurement.circuit)),
        as_peers_count(measurement.circuit),
    ):
        assert outcome_probabilities(measurement, vectors, copy) == pytest.approx(
            expected, abs=1e-9
        )


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: clustering_circuit(1), "at least 2"),
        (lambda: clustering_circuit(65), "at most 64"),
        (lambda: clustering_circuit(33, 3), "at most 32"),
        (lambda: size_circuit(7, 3), "at most 6"),
        (lambda: clustering_circuit(7, kinds=3), "more than two kinds of state, must be at most 6"),
        (lambda: clustering_circuit(3, cost="trace", kinds=3), 'cost must be "error"'),
        (lambda: survivor_circuit(3, copies=4), "copies must be at most 3"),
        (lambda: clustering_circuit(2).guesses(np.array([4])), "from 0 to 3"),
    ],
)
def test_bad_input_is_refused(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
