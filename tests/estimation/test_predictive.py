import math
from itertools import product

import numpy as np
import pytest
from scipy.linalg import logm

from qdecide.estimators import (
    BayesEstimator,
    InputError,
    Prior,
    bloch_povm,
    bloch_state,
    exact_risk,
    haar_prior,
    is_optimal_prior,
    measurement_design,
    no_observation_risk,
    one_copy_risk,
    polyhedron_prior,
    qubit_risk,
    rank_one_risk,
    relative_entropy,
    sic_povm,
    sphere_prior,
)

BLOCH = np.array([0.3, -0.5, 0.6])
POLYHEDRA = ["tetrahedron", "octahedron", "cube", "icosahedron"]


def binary_entropy(p):
    return -p * math.log(p) - (1 - p) * math.log(1 - p)


def mixed_states(dim, count, rng):
    factors = rng.normal(size=(count, dim, 2 * dim)).view(complex)
    states = factors @ factors.conj().swapaxes(1, 2)
    return states / np.trace(states, axis1=1, axis2=2)[:, None, None]


def test_relative_entropy_against_matrix_logarithms():
    first, second = mixed_states(3, 2, np.random.default_rng(0))
    expected = np.trace(first @ (logm(first) - logm(second))).real
    assert relative_entropy(first, second) == pytest.approx(expected, abs=1e-12)


def test_relative_entropy_is_infinite_only_off_the_support():
    pure, other = bloch_state([[0.6, 0, 0.8], [0.6, 0.8, 0]])
    losses = relative_entropy([pure, other, np.eye(2) / 2, pure], [pure, pure, pure, np.eye(2) / 2])
    np.testing.assert_allclose(losses, [0, np.inf, np.inf, math.log(2)], atol=1e-12)


@pytest.mark.parametrize(("name", "copies", "dim"), [("sic", 3, 2), ("pauli", 6, 2), ("sic", 2, 3)])
def test_equation_7_and_its_risk_against_a_sum_over_sequences(name, copies, dim):
    rng = np.random.default_rng(copies)
    truth, *support = mixed_states(dim, 6, rng)
    prior, design = Prior(support, rng.random(5)), measurement_design(name, copies, dim=dim)
    estimator, size, risk = BayesEstimator(prior, design), len(design.settings[0]), 0
    choices = [range(s * size, (s + 1) * size) for s in range(len(design.settings))] * design.shots
    for sequence in product(*choices):
        chances = [
            math.prod(np.trace(design.effects[x] @ s).real for x in sequence)
            for s in (truth, *support)
        ]
        mean = np.average(support, axis=0, weights=prior.weights * chances[1:])
        counts = np.bincount(sequence, minlength=len(design.effects))
        np.testing.assert_allclose(estimator.estimate(counts), mean, atol=1e-12)
        risk += chances[0] * np.trace(truth @ (logm(truth) - logm(mean))).real
    assert exact_risk(estimator, truth) == pytest.approx(risk, abs=1e-11)


@pytest.mark.parametrize("measurement", POLYHEDRA)
def test_theorem_3_every_optimal_prior_gives_one_estimator_and_equation_17(measurement):
    design, radius = measurement_design(measurement, 1), np.linalg.norm(BLOCH)
    g = -binary_entropy((1 + radius) / 2) + math.log(4.5) / 2 - math.log(2) / 6 * radius**2
    assert qubit_risk(radius) == pytest.approx(g, abs=1e-12)
    for prior in [sphere_prior(), *map(polyhedron_prior, POLYHEDRA)]:
        assert is_optimal_prior(prior)
        estimator = BayesEstimator(prior, design)
        estimates = (np.eye(2) + design.effects * len(design.effects) / 2) / 3
        np.testing.assert_allclose(
            estimator.estimate(np.eye(len(estimates))), estimates, atol=1e-12
        )
        assert exact_risk(estimator, bloch_state(BLOCH)) == pytest.approx(g, abs=1e-12)


def test_a_sampled_prior_is_nearly_optimal():
    prior = haar_prior(2, 20_000, seed=0)
    assert not is_optimal_prior(prior)
    assert is_optimal_prior(prior, tolerance=5 * (1 / 3 / 20_000) ** 0.5)


def test_lemma_4_for_a_povm_outside_the_class():
    povm = bloch_povm(
        [(0, 0, 1), (0, 0, -1), (0.6, 0.8, 0), (-0.6, -0.8, 0)], weights=[0.1, 0.1, 0.4, 0.4]
    )
    estimator = BayesEstimator(sphere_prior(), measurement_design(povm, 1))
    assert rank_one_risk(povm, BLOCH) == pytest.approx(exact_risk(estimator, bloch_state(BLOCH)))
    assert rank_one_risk(povm, (0.8, -0.6, 0)) > qubit_risk(1)


def test_no_observation_risk():
    estimator = BayesEstimator(sphere_prior(), measurement_design("sic", 0))
    expected = math.log(2) - binary_entropy(0.75)
    assert no_observation_risk(0.5) == pytest.approx(expected)
    assert exact_risk(estimator, bloch_state([0.3, 0.4, 0])) == pytest.approx(expected)


@pytest.mark.parametrize("dim", [3, 4, 5])
def test_one_copy_risk_in_any_dimension(dim):
    truths = mixed_states(dim, 3, np.random.default_rng(dim))
    estimator = BayesEstimator(
        Prior(sic_povm(dim).effects * dim), measurement_design("sic", 1, dim=dim)
    )
    np.testing.assert_allclose(exact_risk(estimator, truths), one_copy_risk(truths), atol=1e-12)


def test_counts_that_the_prior_rules_out_give_a_state_and_an_infinite_risk_is_not_nan():
    estimator = BayesEstimator(Prior(bloch_state([(0, 0, 1)])), measurement_design("projective", 2))
    np.testing.assert_allclose(estimator.estimate([1, 1]), np.eye(2) / 2)
    risks = exact_risk(estimator, bloch_state([(0, 0, 1), (0, 0, 0.5), (0, 0, -1)]))
    np.testing.assert_allclose(risks, [0, np.inf, math.log(2)], atol=1e-12)


def test_many_copies_do_not_underflow():
    prior = Prior(bloch_state([BLOCH, -BLOCH]))
    design = measurement_design("sic", 100_000)
    counts = np.random.default_rng(0).multinomial(100_000, design.probabilities(prior.states[0]))
    np.testing.assert_allclose(BayesEstimator(prior, design).estimate(counts), prior.states[0])


@pytest.mark.parametrize(
    ("counts", "cause"),
    [
        ([1, 0, 0], "4 entries"),
        ([1, 1, 0, 0], "sum to 1"),
        ([2, -1, 0, 0], "negative"),
        ([0.5, 0.5, 0, 0], "whole"),
    ],
)
def test_counts_of_another_design_are_refused(counts, cause):
    with pytest.raises(InputError, match=cause):
        BayesEstimator(sphere_prior(), measurement_design("sic", 1)).estimate(counts)
