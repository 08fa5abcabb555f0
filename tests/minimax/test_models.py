import numpy as np
import pytest
from minimax import oracles
from scipy.stats import multinomial

from qdecide.estimators import (
    BayesEstimator,
    Design,
    Povm,
    Prior,
    bloch_povm,
    exact_risk,
    measurement_design,
    minimax_estimator,
    sic_povm,
)
from qdecide.estimators.bayes import holevo_information
from qdecide.estimators.coordinates import to_coordinates, to_matrices
from qdecide.estimators.minimax import (
    all_states,
    bloch_cap,
    bloch_disc,
    conditional_information,
    risk_function,
)
from qdecide.estimators.minimax.copies import CopiesModel
from qdecide.estimators.minimax.model import Predictions, curvature
from qdecide.estimators.minimax.symmetry import find_symmetry
from qdecide.estimators.states import haar_unitaries, nearest_isometry, projectors

RNG = np.random.default_rng(0)
TURN = haar_unitaries(2, 1, RNG)[0]
TRINE = bloch_povm([(np.cos(a), 0, np.sin(a)) for a in 2 * np.pi * np.arange(3) / 3])
DESIGNS = {
    "sic": measurement_design("sic", 5),
    "pauli": measurement_design("pauli", 9),
    "trine": measurement_design(TRINE, 6),
    "qutrit": measurement_design("sic", 2, dim=3),
    "uneven": Design((oracles.random_povm(3, 2, RNG), oracles.random_povm(5, 2, RNG)), 2),
    "repeated": measurement_design(Povm([*sic_povm().effects / 2, *sic_povm().effects / 2]), 2),
    "zero effect": measurement_design(Povm([np.zeros((2, 2)), *sic_povm().effects]), 3),
}


@pytest.mark.parametrize(
    ("measurement", "family", "order"),
    [
        ("sic", all_states(), 24),
        (Povm(TURN @ sic_povm().effects @ TURN.conj().T), all_states(), 24),
        ("pauli", all_states(), 48),
        ("icosahedron", all_states(), 120),
        (TRINE, all_states(), 12),
        (sic_povm(3), all_states(3), 432),
        (oracles.random_povm(5, 2, RNG), all_states(), 1),
        ("pauli", bloch_disc(), 16),
        ("sic", bloch_cap(1, axis=(1, 1, 1)), 6),
    ],
)
def test_symmetry_is_the_known_group(measurement, family, order):
    design = measurement_design(measurement, 3)
    symmetry, effects = find_symmetry(design, family.marks), to_coordinates(design.effects)
    assert len(symmetry) == order
    assert np.allclose(effects @ symmetry.maps.swapaxes(1, 2), effects[symmetry.permutations])


@pytest.mark.parametrize("design", DESIGNS.values(), ids=DESIGNS)
def test_reduced_sums_are_those_of_the_whole_orbit_over_all_counts(design):
    rng = np.random.default_rng(1)
    states, weights = oracles.random_states(5, design.dim, rng), rng.dirichlet(np.ones(5))
    model = CopiesModel(design, all_states(design.dim).marks)
    images = to_matrices(model.symmetry.orbits(to_coordinates(states)))
    prior = Prior(images.reshape(-1, *states.shape[1:]), weights.repeat(len(model.symmetry)))
    estimator, truths = BayesEstimator(prior, design), oracles.random_states(7, design.dim, rng, 1)

    operators = model.mix(states, weights)
    predictions = Predictions(operators)
    assert predictions.probabilities.sum() == pytest.approx(1)
    assert np.allclose(model.operators(states, np.arange(len(operators))) @ weights, operators)
    assert np.allclose(to_matrices(predictions.states), estimator.estimate(model.counts))
    exact = exact_risk(estimator, truths)
    assert np.allclose(model.risk(predictions.logarithms)(truths), exact, rtol=1e-12)
    assert np.allclose(risk_function(estimator)(truths), exact, rtol=1e-12)


def test_the_product_form_holds_its_digits_for_many_copies():
    design, state = measurement_design(TRINE, 900), oracles.random_states(1, 2, RNG)
    model = CopiesModel(design, None)
    probabilities = multinomial.pmf(model.counts, 900, design.probabilities(state)[0])
    mixed = model.mix(state, np.ones(1))
    assert np.allclose(mixed[:, 0] + mixed[:, 3], probabilities, rtol=1e-10, atol=1e-200)


@pytest.mark.parametrize("name", ["sic", "qutrit", "uneven"])
def test_the_gradient_is_the_risk_and_the_curvature_its_derivative(name):
    design, rng = DESIGNS[name], np.random.default_rng(2)
    states, weights = oracles.random_states(4, design.dim, rng), rng.dirichlet(np.full(4, 5))
    model, step = CopiesModel(design, None), 1e-5 * np.array([1, -2, 0.5, 0.5])
    ahead, here, behind = (Prior(states, weights + sign * step) for sign in (1, 0, -1))

    def risks(prior):
        return exact_risk(BayesEstimator(prior, design), states)

    rise = conditional_information(ahead, design) - conditional_information(behind, design)
    assert rise / 2 == pytest.approx(risks(here) @ step, rel=1e-6)
    bend = curvature(model, Predictions(model.mix(states, weights)), states)
    assert (risks(behind) - risks(ahead)) / 2 == pytest.approx(bend @ step, rel=1e-5)


@pytest.mark.parametrize(("name", "copies"), [("sic", 2), ("pauli", 3)])
def test_counts_lose_nothing_of_the_general_setting(name, copies):
    design, states = measurement_design(name, copies), oracles.random_states(3, 2, RNG)
    joint = states
    for _ in range(copies):
        joint = np.array([np.kron(many, one) for many, one in zip(joint, states, strict=True)])
    general = holevo_information(Prior(joint, [1, 2, 3]), oracles.sequence_povm(design))
    assert conditional_information(Prior(states, [1, 2, 3]), design) == pytest.approx(general)


@pytest.mark.parametrize("error", [1e-10, 3e-9, 1e-7, 3e-7])
@pytest.mark.parametrize("dim", [2, 3])
def test_a_povm_that_is_all_but_symmetric_is_solved(dim, error):
    vectors = np.linalg.eigh(sic_povm(dim).effects)[1][..., -1]
    vectors += error * np.random.default_rng(0).standard_normal(vectors.shape)
    found = minimax_estimator(Povm(projectors(nearest_isometry(vectors))), 2)
    assert found.lower == pytest.approx(minimax_estimator("sic", 2, dim=dim).lower, rel=1e-4)
    assert found.prior.weights @ exact_risk(found, found.prior.states) == pytest.approx(
        found.lower, abs=1e-8
    )
