import math

import numpy as np
import pytest
from minimax import oracles
from scipy.stats import binom

from qdecide.estimators import InputError, Povm, Prior, minimax_estimator, sic_povm
from qdecide.estimators.bayes import (
    BayesPredictor,
    holevo_information,
    measured_information,
    predictive_risk,
)
from qdecide.estimators.minimax import (
    classical_family,
    dominating_predictor,
    minimax_predictor,
    parametric_family,
)
from qdecide.estimators.papers import PAIR_BOUNDS, phased_pair
from qdecide.estimators.states import projectors


def entangled_problem(seed):
    """A qutrit that is measured, and a qubit to predict."""
    rng = np.random.default_rng(seed)
    prior = Prior(oracles.random_states(5, 6, rng, rank=2), rng.dirichlet(np.ones(5)))
    return prior, oracles.random_povm(4, 3, rng), rng


@pytest.mark.parametrize("seed", range(3))
def test_equation_11_is_the_bayes_risk_and_the_least_one(seed):
    prior, povm, rng = entangled_problem(seed)
    predictor, information = BayesPredictor(prior, povm), holevo_information(prior, povm)
    mean = oracles.left_on_y(np.tensordot(prior.weights, prior.states, 1), povm.effects[1])
    assert np.allclose(predictor.predict(1), mean / np.trace(mean))
    assert information == pytest.approx(oracles.holevo(prior, povm))
    risks = predictive_risk(predictor.predictions, povm, prior.states)
    assert prior.weights @ risks == pytest.approx(information)
    other = 0.98 * predictor.predictions + 0.02 * oracles.random_states(4, 2, rng)
    assert prior.weights @ predictive_risk(other, povm, prior.states) > information


@pytest.mark.parametrize("seed", range(3))
def test_proposition_1_with_equality_for_diagonal_states(seed):
    prior, povm, rng = entangled_problem(seed)
    seen = measured_information(prior, povm, oracles.random_povm(5, 2, rng))
    assert 0 < seen < holevo_information(prior, povm)
    classical = Prior(prior.states * np.eye(6), prior.weights)
    seen = measured_information(classical, povm, oracles.BITS)
    assert seen == pytest.approx(holevo_information(classical, povm))


def test_the_classical_prior_of_one_bernoulli_trial():
    family = classical_family(lambda p: np.outer([1 - p, p], [1 - p, p]), [(0, 1)])
    found = minimax_predictor(family, oracles.BITS)
    assert found.lower <= math.log(5 / 4) + 1e-12 <= found.upper + 2e-12
    assert found.parameters[:, 0] == pytest.approx([0, 0.5, 1], abs=1e-3)
    assert found.prior.weights == pytest.approx([0.3, 0.4, 0.3], abs=1e-3)
    assert np.allclose(found.predict(1), np.diag([0.2, 0.8]), atol=1e-4)


def test_many_classical_trials_agree_as_a_joint_model_and_as_copies():
    def probabilities(p):
        return np.outer(binom.pmf(range(9), 8, p), [1 - p, p])

    counted = Povm([np.diag(row) for row in np.eye(9)])
    joint = minimax_predictor(classical_family(probabilities, [(0, 1)]), counted)
    copies = minimax_estimator(
        oracles.BITS, 8, family=classical_family(lambda p: [1 - p, p], [(0, 1)])
    )
    assert max(joint.lower, copies.lower) <= min(joint.upper, copies.upper)
    assert np.allclose(joint.predict(3), copies.estimate([5, 3]), atol=1e-3)


def test_theorem_2_for_an_entangled_family():
    found = minimax_predictor(parametric_family(phased_pair, PAIR_BOUNDS), sic_povm())
    angles, phases = (np.linspace(low, high, 41) for low, high in PAIR_BOUNDS)
    states = projectors(np.array([phased_pair(a, phase) for a in angles for phase in phases]))
    risks = predictive_risk(found.predictions, sic_povm(), states)
    assert found.converged
    assert found.lower == pytest.approx(holevo_information(found.prior, sic_povm()))
    assert found.lower - 1e-9 <= risks.max() <= found.upper + 1e-9


def table(*rows):
    return np.diag(np.ravel(rows))


def test_theorem_2_2_an_outcome_that_the_prior_rules_out_gets_a_minimax_estimate():
    # The first two states make the risk log 2. The others give only outcome 1, which the latent
    # information prior never sees; yet neither I/3 nor their even mixture is a minimax answer.
    nothing = (0, 0, 0)
    seen = [table((1, 0, 0), nothing), table((0, 1, 0), nothing)]
    unseen = [
        table(nothing, (1, 0, 0)),
        *[table(nothing, (0.2, 0.8 - e, e)) for e in np.arange(9) / 100],
    ]
    states = np.array([*seen, *unseen])
    found = minimax_predictor(states, oracles.BITS)
    risks = predictive_risk(found.predictions, oracles.BITS, states)
    assert found.converged
    assert found.prior.weights[found.parameters[:, 0] >= 2].sum() < 1e-3
    assert risks.max() == pytest.approx(found.upper)
    assert found.upper == pytest.approx(math.log(2), rel=1e-4)
    for naive in (np.eye(3) / 3, np.mean(unseen, axis=0)[3:, 3:]):
        assert predictive_risk([found.predict(0), naive], oracles.BITS, states).max() > 1


def test_an_outcome_that_no_state_gives_is_not_nan():
    found = minimax_predictor([table((1, 0), (0, 0)), table((0, 1), (0, 0))], oracles.BITS)
    assert np.allclose(found.predictions, np.eye(2) / 2)
    assert found.upper == pytest.approx(math.log(2))


@pytest.mark.parametrize("seed", range(3))
def test_theorem_1_for_any_predictions(seed):
    prior, povm, rng = entangled_problem(seed)
    given = oracles.random_states(4, 2, rng)
    better = dominating_predictor(given, prior.states, povm)
    before, after = (
        predictive_risk(each, povm, prior.states) for each in (given, better.predictions)
    )
    assert (after - before).max() == pytest.approx(better.excess)
    assert better.excess < 0


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: minimax_predictor([np.eye(4) / 4], sic_povm(3)), "do not split"),
        (lambda: minimax_predictor([np.eye(4) / 4], "sic"), "must be a Povm"),
        (lambda: minimax_predictor(np.eye(4) / 4, oracles.BITS), r"\(points, d, d\)"),
        (lambda: predictive_risk([np.eye(2) / 2], oracles.BITS, np.eye(4) / 4), "need the shape"),
        (lambda: BayesPredictor(Prior([np.eye(4) / 4]), oracles.BITS).predict(2), "at most 1"),
        (lambda: classical_family(lambda p: [p, p], [(0, 1)]), "not a distribution"),
    ],
)
def test_bad_input_is_refused(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
