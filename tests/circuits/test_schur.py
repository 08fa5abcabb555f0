import math
from collections import defaultdict

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.quantum_info import Operator
from support.brute import cx_count, product_state, sparse_run, total_spin

from qdecide.circuits import schur_label, schur_transform
from qdecide.circuits.components import flattened
from qdecide.circuits.schur.cosine_sine import steer
from qdecide.circuits.schur.counter import Increment
from qdecide.circuits.schur.permutations import insertion
from qdecide.estimators import InputError
from qdecide.estimators.states import haar_vectors
from qdecide.estimators.symmetric_group.irreps import paths, schur_vector
from qdecide.estimators.symmetric_group.young import partitions, tableaux, transposition

BOTH = pytest.mark.parametrize("binary", [False, True])


@BOTH
@pytest.mark.parametrize("qubits", range(1, 8))
def test_schur_transform_against_the_spin_operators(qubits, binary):
    values, matrix = sparse_run(schur_transform(qubits, binary=binary), np.eye(2**qubits))
    reached = np.linalg.norm(matrix, axis=1) > 1e-9
    assert reached.sum() == 2**qubits
    labels = [schur_label(value, qubits, binary=binary) for value in values[reached]]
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


@BOTH
@pytest.mark.parametrize("qubits", [8, 11, 16])
def test_a_wider_schur_transform_on_singlets_and_a_spin_coherent_state(qubits, binary):
    up, down = haar_vectors(2, 1, np.random.default_rng(qubits))[0]
    singlet, free = np.array([0, -1, 1, 0]) / 2**0.5, qubits - 4 * (qubits > 8)
    state = product_state([np.array([up, down])] * free)
    for _ in range((qubits - free) // 2):
        state = np.kron(state, singlet)
    values, rows = sparse_run(schur_transform(qubits, binary=binary), [state])
    found = {v: a for v, a in zip(values, rows[:, 0], strict=True) if abs(a) > 1e-11}
    assert sum(abs(amplitude) ** 2 for amplitude in found.values()) == pytest.approx(1)
    for value, amplitude in found.items():
        label = schur_label(value, qubits, binary=binary)
        ones = round(free / 2 - label.m)
        expected = math.comb(free, ones) ** 0.5 * up ** (free - ones) * down**ones
        assert label.path == (0, 1) * ((qubits - free) // 2) + (0,) * free
        assert label.sign * amplitude == pytest.approx(expected, abs=1e-10)


@pytest.mark.parametrize("qubits", [2, 5, 9])
def test_the_binary_registers_hold_plain_numbers_with_no_sign(qubits):
    circuit, rng = schur_transform(qubits, binary=True), np.random.default_rng(qubits)
    for shape in range(qubits // 2 + 1):
        path = tuple(rng.choice(paths(qubits, shape)).tolist())
        weight = int(rng.integers(shape, qubits - shape + 1))
        values, rows = sparse_run(circuit, [schur_vector(path, weight)])
        top = np.abs(rows).argmax()
        bits = {
            register.name: [values[top] >> circuit.find_bit(q).index & 1 for q in register]
            for register in circuit.qregs
        }
        two_j, two_m = (bits[name] @ 2 ** np.arange(len(bits[name])) for name in ("two_j", "two_m"))
        assert rows[top, 0] == pytest.approx(1, abs=1e-10)
        assert (tuple(bits["path"]), two_j) == (path, qubits - 2 * shape)
        assert two_m == (qubits - 2 * weight) % 2 ** len(bits["two_m"])


@BOTH
@pytest.mark.parametrize("qubits", [2, 5])
def test_only_the_strings_that_a_state_gives_have_a_label(qubits, binary):
    labels = []
    for value in range(2 ** schur_transform(qubits, binary=binary).num_qubits):
        try:
            labels.append(schur_label(value, qubits, binary=binary))
        except InputError as error:
            assert "no state gives" in str(error)  # noqa: PT017
    assert len(set(labels)) == len(labels) == 2**qubits


# The last figure is ffsim's, of which ours may be at most half.
@pytest.mark.parametrize(
    ("qubits", "shortest", "binary", "peer"),
    [
        (3, 5, 24, 28),
        (4, 18, 52, 69),
        (5, 58, 78, 127),
        (6, 86, 108, 183),
        (7, 119, 145, 241),
        (8, 155, 214, 364),
        (10, 280, 334, 736),
        (12, 422, 503, 1104),
        (16, 796, 931, 1975),
        (32, 4366, 4737, 11994),
    ],
)
def test_the_cost_of_the_schur_transform(qubits, shortest, binary, peer):
    assert cx_count(schur_transform(qubits)) <= shortest <= peer / 2
    assert cx_count(schur_transform(qubits, binary=True)) <= binary < peer


@pytest.mark.parametrize(("bits", "cost"), [(1, 1), (2, 4), (3, 10), (4, 17), (5, 24)])
def test_counters_add_with_the_signs_they_state(bits, cost):
    counter = Increment(bits)
    matrix = Operator(counter).data
    assert counter.definition.num_nonlocal_gates() == cost
    for added, value in np.ndindex(2, 2**bits):
        image = added | (value + added) % 2**bits << 1
        assert matrix[image, added | value << 1] == pytest.approx(counter.signs[added, value])


@pytest.mark.parametrize("shape", partitions(5, 5))
def test_youngs_matrices_represent_the_symmetric_group(shape):
    first, second, across = (transposition(shape, *pair) for pair in [(2, 3), (3, 4), (2, 4)])
    identity = np.eye(len(tableaux(shape)))
    np.testing.assert_allclose(first @ first.T, identity, atol=1e-12)
    np.testing.assert_allclose(first @ second @ first, across, atol=1e-12)
    total = sum(transposition(shape, a, b) for b in range(5) for a in range(b))
    contents = sum(column - row for row, length in enumerate(shape) for column in range(length))
    np.testing.assert_allclose(total, contents * identity, atol=1e-12)


@pytest.mark.parametrize("rows", ["0101", "0010110", "000000001111111101"])
def test_inserting_a_system_is_a_product_of_youngs_matrices(rows):
    path, n = tuple(map(int, rows)), len(rows) - 1
    expected = {}
    # Undo the swaps of each coset in turn. Young's form needs only the boxes' contents.
    for place in range(n + 1):
        moved = {path: 1.0}
        for i in range(place, n):
            swapped = defaultdict(float)
            for p, amplitude in moved.items():
                distance = p[: i + 1].count(p[i + 1]) - p[i + 1] - p[:i].count(p[i]) + p[i]
                swapped[p] += amplitude / distance
                if abs(distance) > 1:
                    swapped[*p[:i], p[i + 1], p[i], *p[i + 2 :]] += (
                        amplitude * (1 - distance**-2) ** 0.5
                    )
            moved = swapped
        for p, amplitude in moved.items():
            if p[-1] == 1 and abs(amplitude) > 1e-13:
                expected[2**n - 2**place | sum(row << n + i for i, row in enumerate(p[1:-1]))] = (
                    amplitude
                )
    circuit = QuantumCircuit(2 * n)
    circuit.x([0, *(n + i for i, row in enumerate(path[1:]) if row)])
    values, found = sparse_run(circuit.compose(flattened(insertion(n).inverse().definition)), [[1]])
    norm = np.linalg.norm(list(expected.values()))
    np.testing.assert_allclose(found[:, 0], [expected.get(v, 0) / norm for v in values], atol=1e-10)


@pytest.mark.parametrize("seed", range(12))
def test_steering_takes_states_on_any_levels_to_any_others(seed):
    rng = np.random.default_rng(seed)
    columns, circuit = rng.integers(1, 7), QuantumCircuit(4)
    start, goal = np.zeros((2, 16, columns))
    for states in (start, goal):
        levels = rng.choice(16, rng.integers(columns, 17), replace=False)
        # Entries of very different sizes make the decomposition's angles nearly degenerate.
        entries = rng.normal(size=(len(levels), columns)) * 10.0 ** -rng.choice(
            [0, seed], (len(levels), 1)
        )
        states[levels] = np.linalg.qr(entries)[0]
    signs = steer(circuit, circuit.qubits, start, goal)
    np.testing.assert_allclose(Operator(circuit).data @ start, signs[:, None] * goal, atol=1e-9)
