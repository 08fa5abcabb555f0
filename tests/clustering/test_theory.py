import math
from collections import Counter
from itertools import combinations, product

import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import factorial
from support.brute import clusterings, dense_cost, mean_state

from qdecide.estimators import (
    InputError,
    cluster_symbols,
    clustering_success,
    helstrom_success,
    optimal_guessing,
    sorting_order,
    success_asymptote,
)
from qdecide.estimators.clustering.costs import COSTS, cost_table, costs_of
from qdecide.estimators.states import PAULIS
from qdecide.estimators.symmetric_group.irreps import paths, schur_vector

PROTOCOLS = ("quantum", "classical", "known_quantum", "unambiguous", "known_classical")
# Computed apart from the product, in the order of PROTOCOLS.
SUCCESS = {
    (2, 2): [0.625, 0.583333333333, 0.75, 0.166666666667],
    (3, 2): [0.416666666667, 0.375, 0.625, 0.1],
    (4, 2): [0.293402777778, 0.258333333333, 0.541666666667, 0.066666666667],
    (5, 2): [0.214583333333, 0.1875, 0.479166666667, 0.047619047619],
    (6, 2): [0.162369791667, 0.141741071429, 0.4296875, 0.035714285714],
    (2, 3): [0.666666666667, 0.583333333333, 0.833333333333, 0.266666666667, 0.6],
    (3, 3): [0.472222222222, 0.366666666667, 0.75, 0.171428571429, 0.4],
    (4, 3): [0.354166666667, 0.25, 0.6875, 0.119047619048, 0.283928571429],
    (5, 3): [0.273958333333, 0.175595238095, 0.635416666667, 0.087301587302, 0.209821428571],
    (6, 3): [0.218055555556, 0.129538690476, 0.590625, 0.066666666667, 0.159523809524],
    (2, 4): [0.6875, 0.575, 0.875, 0.335714285714],
    (3, 4): [0.5, 0.35, 0.8125, 0.22619047619],
    (4, 4): [0.3859375, 0.231785714286, 0.7625, 0.161904761905],
    (5, 4): [0.30625, 0.15625, 0.71875, 0.121212121212],
    (6, 4): [0.2496875, 0.111532738095, 0.6796875, 0.093939393939],
    (40, 2): [0.004827782337, 0.004645760743, 0.092915214866, 0.001161440186],
    (40, 3): [0.009087850751, 0.00179840399, 0.169722506648, 0.002315513943, 0.002239394185],
}
# For qubits: the best sizes in each shape, and the least expected cost.
GUESSING = {
    (4, "error"): ([[0], [1], [2]], 0.706597222),
    (4, "hamming"): ([[0], [2], [2]], 0.944444444),
    (4, "trace"): ([[1], [1], [2]], 0.557691756),
    (4, "infidelity"): ([[0], [1], [2]], 0.285308456),
    (5, "error"): ([[0], [1], [2]], 0.785416667),
    (5, "hamming"): ([[0], [2], [2]], 1.213194444),
    (5, "trace"): ([[1], [1], [2]], 0.699015425),
    (5, "infidelity"): ([[0], [1], [2]], 0.366118266),
    (6, "error"): ([[0], [1], [2], [3]], 0.837630208),
    (6, "hamming"): ([[0], [3], [2, 3], [3]], 1.5671875),
    (6, "trace"): ([[1], [1], [2], [3]], 0.826528189),
    (6, "infidelity"): ([[0], [1], [2], [3]], 0.437843785),
    (7, "error"): ([[0], [1], [2], [3]], 0.873710317),
    (7, "hamming"): ([[0], [3], [3], [3]], 1.845089286),
    (7, "trace"): ([[1], [2], [2], [3]], 0.937391018),
    (7, "infidelity"): ([[0], [1], [3], [3]], 0.497425986),
    (8, "error"): ([[0], [1], [2], [3], [4]], 0.899340588),
    (8, "hamming"): ([[0], [4], [4], [4], [4]], 2.183705357),
    (8, "trace"): ([[1], [2], [3], [3], [4]], 1.03070621),
    (8, "infidelity"): ([[0], [1], [3], [4], [4]], 0.548945577),
}


@pytest.mark.parametrize(("size", "values"), SUCCESS.items())
def test_success_against_reference_values(size, values):
    found = [clustering_success(*size, protocol) for protocol in PROTOCOLS[: len(values)]]
    assert found == pytest.approx(values, abs=1e-12)


@pytest.mark.parametrize(("case", "expected"), GUESSING.items())
def test_table_1_against_reference_values(case, expected):
    rule = optimal_guessing(case[0], cost=case[1])
    assert [list(tie) for tie in rule.ties] == expected[0]
    assert list(rule.sizes) == [tie[0] for tie in expected[0]]
    assert rule.expected_cost == pytest.approx(expected[1], abs=1e-9)


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize(("systems", "dim"), [(2, 2), (3, 3), (4, 3), (5, 2)])
def test_costs_against_dense_matrices(systems, dim, cost):
    states = {labels: mean_state(labels, dim) for labels in clusterings(systems)}
    labels = np.array(list(states))
    expected = [[dense_cost(cost, g, t, states) for t in states] for g in states]
    found = costs_of(cost_table(systems, dim, cost), labels[:, None], labels)
    np.testing.assert_allclose(found, expected, atol=1e-9)


def odd_cost(guess, truth):
    """Covariant, but no distance: it rewards guesses that are one label off."""
    differing = sum(a != b for a, b in zip(guess, truth, strict=True))
    return (3, 0, 1, 5)[min(differing, len(guess) - differing)]


def test_a_users_cost_against_the_least_eigenvalue_of_dense_operators():
    systems = 6
    states = {labels: mean_state(labels, 2) for labels in clusterings(systems)}
    operators = [sum(odd_cost(g, t) * states[t] for t in states) / len(states) for g in states]
    least = 0
    for shape in range(systems // 2 + 1):
        basis = np.array([schur_vector(path, shape) for path in paths(systems, shape)])
        lowest = min(np.linalg.eigvalsh(basis @ w @ basis.T)[0] for w in operators)
        least += lowest * len(basis) * (systems - 2 * shape + 1)
    assert optimal_guessing(systems, cost=odd_cost).expected_cost == pytest.approx(least)


@pytest.mark.parametrize(("systems", "dim"), [(40, 2), (23, 5), (64, 3)])
def test_the_error_cost_gives_equation_27(systems, dim):
    rule = optimal_guessing(systems, dim, "error")
    assert rule.sizes == tuple(range(systems // 2 + 1))
    assert 1 - rule.expected_cost == pytest.approx(clustering_success(systems, dim), rel=1e-9)


def test_condition_d5_fails_from_18_systems_but_the_povm_stays_optimal():
    before, after = (optimal_guessing(systems, cost="trace") for systems in (17, 18))
    assert not before.condition_failures
    assert after.paper_povm_is_optimal
    ((size, shape),) = after.condition_failures
    # The cost operator on the strings of weight `shape`, by brute force over all 2^18 truths.
    assert lowest_eigenvalue_gap(18, size, shape) > 1e-9
    assert lowest_eigenvalue_gap(17, size, shape) < 1e-12


def lowest_eigenvalue_gap(systems, size, shape):
    """How far the seed's mean trace distance lies above the least eigenvalue, in one shape.

    The seed of a cluster T is the top part of Σ x_U over the subsets U of T with `shape` members.
    """
    subsets = np.array([sum(1 << i for i in c) for c in combinations(range(systems), shape)])
    lower = np.array([sum(1 << i for i in c) for c in combinations(range(systems), shape - 1)])
    down = (subsets & lower[:, None] == lower[:, None]).astype(float)
    basis = np.linalg.svd(down)[2][len(lower) :]
    truths = np.arange(2**systems)
    ones = np.bitwise_count(truths).astype(int)
    truths, ones = (x[(ones >= shape) & (ones <= systems - shape)] for x in (truths, ones))

    def seeds(clusters):
        vectors = (clusters[:, None] & subsets == subsets) @ basis.T
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)

    labels = (np.append(truths, 2**size - 1)[:, None] >> np.arange(systems) & 1).astype(np.int8)
    distances = costs_of(cost_table(systems, 2, "trace"), labels[-1], labels[:-1])
    weights = distances / (ones + 1) / (systems - ones + 1)
    vectors, (seed,) = seeds(truths), seeds(np.array([2**size - 1]))
    operator = (weights * vectors.T) @ vectors / weights.sum()
    return seed @ operator @ seed - np.linalg.eigvalsh(operator)[0]


@pytest.mark.parametrize(("systems", "dim"), [(2, 2), (5, 2), (4, 3), (5, 4), (3, 6)])
def test_the_classical_rule_is_the_likeliest_guess_and_gives_its_success(systems, dim):
    def probability(symbols):
        ways = math.prod(map(math.factorial, np.bincount(symbols, minlength=dim).tolist()))
        return ways / math.perm(dim - 1 + len(symbols), len(symbols))

    total = 0
    for string in map(np.array, product(range(dim), repeat=systems)):
        joint = {
            x: probability(string[np.array(x) == 0]) * probability(string[np.array(x) == 1])
            for x in clusterings(systems)
        }
        assert joint[cluster_symbols(string)] == pytest.approx(max(joint.values()))
        total += max(joint.values())
    assert clustering_success(systems, dim, "classical") == pytest.approx(
        total / 2 ** (systems - 1)
    )


def test_the_partition_is_exact_where_a_greedy_one_is_not():
    assert sum(cluster_symbols("aaabbbccddee")) == 6
    assert sum(cluster_symbols(range(50_001))) in (25_000, 25_001)


def test_helstrom_success_averages_to_the_known_quantum_protocol():
    mean = quad(lambda c: helstrom_success(7, c) * 2 * c * 3 * (1 - c**2) ** 2, 0, 1)[0]
    assert mean == pytest.approx(clustering_success(7, 4, "known_quantum"))
    assert helstrom_success(3, 0.6, labelled=True) == pytest.approx(0.9**3)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_large_sizes_approach_the_asymptotes(protocol):
    systems, dim = (10**6, 3) if protocol != "classical" else (1000, 3)
    ratio = clustering_success(systems, dim, protocol) / success_asymptote(systems, dim, protocol)
    assert ratio == pytest.approx(1, abs=3 / systems**0.5)


@pytest.mark.parametrize(
    ("systems", "source", "expected"),
    [
        (3, {"dim": 3, "kinds": 3}, 0.329218106996),
        (4, {"dim": 3, "kinds": 3}, 0.185185185185),
        (4, {"dim": 4, "kinds": 3}, 0.2125),
        (4, {"dim": 4, "kinds": 4}, 0.149780273438),
        (6, {"dim": 8, "kinds": 3}, 0.115417703941),
        (3, {"radius": 0.9}, 0.385),
        (4, {"radius": 0.5}, 0.165310329861),
        (5, {"radius": 0.8}, 0.154193333333),
        (40, {"radius": 0}, 2.0**-39),
    ],
)
def test_kinds_and_mixed_states_against_reference_values(systems, source, expected):
    assert clustering_success(systems, **source) == pytest.approx(expected, rel=1e-10, abs=0)


def assert_is_the_optimum(claimed, weighted):
    """Some POVM reaches the claim, and a dual certificate shows that none can beat it."""
    effects = np.array([np.eye(len(weighted[0]))] * len(weighted))
    for _ in range(600):
        effects = weighted @ effects @ weighted
        values, vectors = np.linalg.eigh(effects.sum(axis=0))
        root = vectors / np.sqrt(values) @ vectors.conj().T
        effects = root @ effects @ root
    dual = (weighted @ effects).sum(axis=0)
    shortfall = np.linalg.eigvalsh(weighted - (dual + dual.conj().T) / 2).max()
    assert np.trace(dual).real == pytest.approx(claimed, abs=1e-7)
    assert shortfall * len(dual) < 1e-6


def weighted_states_of_kinds(systems, dim, kinds):
    states = Counter(
        tuple(labels.index(each) for each in labels)
        for labels in product(range(kinds), repeat=systems)
    )
    return np.array([mean_state(x, dim) * ways / kinds**systems for x, ways in states.items()])


@pytest.mark.parametrize(("systems", "dim", "kinds"), [(3, 2, 4), (3, 3, 3), (4, 2, 3), (2, 5, 9)])
def test_kinds_against_a_dense_optimiser(systems, dim, kinds):
    weighted = weighted_states_of_kinds(systems, dim, kinds)
    assert_is_the_optimum(clustering_success(systems, dim, kinds=kinds), weighted)


@pytest.mark.parametrize(
    ("systems", "dim", "kinds"), [(3, 2, 9), (4, 3, 3), (5, 2, 4), (5, 3, 5), (4, 4, 4), (6, 2, 5)]
)
def test_the_classical_optimum_for_kinds_takes_the_likeliest_of_all_guesses(systems, dim, kinds):
    strings = np.array(list(product(range(dim), repeat=systems)))
    labellings = Counter(
        tuple(labels.index(each) for each in labels)
        for labels in product(range(kinds), repeat=systems)
    )
    joint = []
    for labels, ways in labellings.items():
        probability = ways / kinds**systems
        for cluster in set(labels):
            symbols = strings[:, np.equal(labels, cluster)]
            counts = (symbols[..., None] == np.arange(dim)).sum(axis=1)
            size = symbols.shape[1]
            probability *= factorial(counts).prod(axis=1) / math.perm(dim + size - 1, size)
        joint.append(probability)
    found = clustering_success(systems, dim, "classical", kinds=kinds)
    assert found == pytest.approx(np.max(joint, axis=0).sum())


@pytest.mark.parametrize(("systems", "radius"), [(2, 0.3), (3, 0.75), (4, 0.6), (5, 0.9)])
def test_mixed_qubits_against_a_dense_optimiser(systems, radius):
    states = np.array([mean_state(labels, 2) for labels in clusterings(systems)])
    for qubit in range(systems):
        # A state of radius r is a pure one after a depolarising channel.
        paulis = [
            np.kron(np.kron(np.eye(2**qubit), p), np.eye(2 ** (systems - qubit - 1)))
            for p in PAULIS
        ]
        states = (1 + 3 * radius) / 4 * states + (1 - radius) / 4 * sum(
            p @ states @ p for p in paulis
        )
    weighted = states / len(states)
    assert_is_the_optimum(clustering_success(systems, radius=radius), weighted)
    classical = np.einsum("xii->xi", weighted).real.max(axis=0).sum()
    assert clustering_success(systems, 2, "classical", radius=radius) == pytest.approx(classical)


def test_sorting_puts_the_larger_cluster_first():
    assert sorting_order((0, 1, 1, 0, 1)) == (1, 2, 4, 0, 3)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: clustering_success(1), "systems must be at least 2"),
        (lambda: clustering_success(2.5), "whole number"),
        (lambda: clustering_success(3, 1), "dim must be at least 2"),
        (lambda: clustering_success(3, 2, "magic"), "unknown protocol"),
        (lambda: clustering_success(10**6, 50, "classical"), "terms"),
        (lambda: clustering_success(60, 9, kinds=50), "sets of cluster sizes"),
        (lambda: clustering_success(19, 3, "classical", kinds=3), "at most 18"),
        (lambda: clustering_success(3, 2, "unambiguous", radius=0.5), "quantum or classical"),
        (lambda: clustering_success(3, kinds=3, radius=0.5), "two kinds of qubit"),
        (lambda: optimal_guessing(100), "at most 64"),
        (lambda: optimal_guessing(4, cost="l2"), "unknown cost"),
        (lambda: optimal_guessing(4, cost=lambda g, t: g[0] != t[0]), "not covariant"),
        (
            lambda: optimal_guessing(20, cost=lambda g, t: float(g[0] ^ g[7] != t[0] ^ t[7])),
            "not covariant",
        ),
        (lambda: optimal_guessing(4, cost=lambda g, t: math.nan), "finite"),
        (lambda: cluster_symbols("a"), "2 to"),
        (lambda: helstrom_success(3, 1.5), "overlap"),
        (lambda: sorting_order([0, 2]), "0 or a 1"),
    ],
)
def test_bad_input_is_refused(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
