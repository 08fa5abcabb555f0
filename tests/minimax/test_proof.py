"""Each step of the proof in docs/collective.md, from dense matrices and plain sums alone."""

import math
from functools import reduce

import numpy as np
import pytest
from minimax import oracles
from scipy.linalg import logm
from scipy.special import entr

DENSE, SUMMED = [1, 2, 3, 4, 5], [1, 2, 3, 4, 7, 20, 61, 300]
RARER = [1e-9, 1e-4, 0.003, 0.02, 0.1, 0.23, 0.4, 0.499]
AXIS = np.array([2, -3, 6]) / 7


def qubit(bloch):
    return np.eye(2) / 2 + np.tensordot(bloch, oracles.total_spin(1), 1)


def floor(n):
    return entr(1 / (n + 2)) + entr(1 - 1 / (n + 2))


def joint(n, y):
    """The probability of each (k, w): the paths to the spin, times the state's eigenvalue."""
    paths = [math.comb(n, k) * (n - 2 * k + 1) / (n - k + 1) for k in range(n // 2 + 1)]
    k, w = np.ogrid[: n // 2 + 1, : n + 1]
    return np.outer(paths, (1 - y) ** (n - w) * y**w) * (k <= w) * (w <= n - k)


@pytest.mark.parametrize("n", DENSE)
def test_the_moments_of_coherent_states_and_the_distribution_of_j_and_m(n):
    spins, directions, effects = map(np.array, zip(*oracles.coherent_povm(n), strict=True))
    spin, y = oracles.total_spin(n), 0.23
    copies = reduce(np.kron, [qubit((1 - 2 * y) * AXIS)] * n)
    values, vectors = np.linalg.eigh(np.tensordot(AXIS, spin, 1))
    for k, j in enumerate(np.arange(n / 2, -0.1, -1)):
        block = effects[spins == j].sum(axis=0)
        assert np.allclose(sum(each @ each for each in spin) @ block, j * (j + 1) * block)
        assert np.allclose(block @ block, block)
        first = np.tensordot(directions[spins == j].T, effects[spins == j], 1)
        assert np.allclose(first, spin @ block / (j + 1))
        each = np.diag(vectors.conj().T @ block @ copies @ vectors).real
        assert np.allclose(np.bincount(np.rint(n / 2 - values).astype(int), each), joint(n, y)[k])


@pytest.mark.parametrize("n", DENSE)
def test_no_outcome_gives_a_purer_posterior_mean(n):
    outcomes = [each for each in oracles.coherent_povm(n) if each[0] == n / 2]
    _, directions, weighted = map(np.array, zip(*outcomes, strict=True))
    effects = [*oracles.random_states(200, 2**n, np.random.default_rng(n), 1), weighted[0]]
    posteriors = np.einsum("eij,uji->eu", effects, weighted).real
    lengths = np.linalg.norm(posteriors @ directions, axis=1) / posteriors.sum(axis=1)
    assert lengths.max() == pytest.approx(n / (n + 2), abs=1e-12)


def test_the_loss_is_the_sum_of_the_three_terms():
    x, y, q, u = 0.83, 0.17, 0.29, np.array([-6, 2, 3]) / 7 * 0.6 + AXIS * 0.8
    truth, estimate = qubit((x - y) * AXIS), qubit((1 - 2 * q) * u)
    terms = (x - y) * math.log(x / (1 - q)) + y * math.log(x * y / (q * (1 - q)))
    terms += (x - y) * (1 - u @ AXIS) / 2 * math.log((1 - q) / q)
    assert np.trace(truth @ (logm(truth) - logm(estimate))).real == pytest.approx(terms)


@pytest.mark.parametrize("n", SUMMED)
@pytest.mark.parametrize("y", RARER)
def test_the_bound_on_each_term(n, y):
    x, r, slack, table = 1 - y, 1 - 2 * y, 1 + 1e-11, joint(n, y)
    k, w, shapes = np.arange(n // 2 + 1), np.arange(n + 1), table.sum(axis=1)
    q, j = (k + 1) / (n + 2), n / 2 - k
    assert shapes.sum() == pytest.approx(1)

    by_weight = table.sum(axis=0) @ (1 / (n + 1 - w))
    assert by_weight == pytest.approx((1 - y ** (n + 1)) / ((n + 1) * x))
    assert shapes @ (1 / (n + 1 - k)) <= by_weight * slack
    assert shapes @ np.log(x / (1 - q)) <= math.log((n + 2) / (n + 1)) * slack

    shifted = joint(n + 2, y).sum(axis=1)[1:] / ((n + 1) * (n + 2))
    assert x * y * shapes / ((k + 1) * (n + 2 - k)) == pytest.approx(shifted, rel=1e-9, abs=1e-200)
    assert shapes @ (x * y / (q * (1 - q))) <= (n + 4) / (n + 1)
    assert shapes @ np.log(x * y / (q * (1 - q))) <= math.log((n + 4) / (n + 1))

    # For each j, its probability times the mean of r(1 - cos θ)/2.
    missed = r / 2 * (shapes - table @ (n / 2 - w) / (j + 1))
    assert (missed <= shapes * x / (2 * j + 2) * slack + 1e-200).all()
    assert (np.diff(np.log((1 - q) / q) / (2 * j + 2)) < 0).all()
    assert missed @ np.log((1 - q) / q) <= x * math.log(n + 1) / (n + 2) * slack


def test_the_sum_of_the_bounds_is_highest_at_a_pure_state():
    n = np.arange(1, 10**5)
    pure = np.log((n + 2) / (n + 1)) + np.log(n + 1) / (n + 2)
    assert pure == pytest.approx(floor(n))
    assert (np.log((n + 4) / (n + 1)) / 2 + np.log(n + 1) / (n + 2) / 2 < pure).all()
    assert (np.log((n + 4) * (n + 1) / (n + 2) ** 2) <= n / (n + 2) ** 2).all()
    assert (n / (n + 2) <= np.log(n + 1)).all()
