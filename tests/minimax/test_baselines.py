import math
from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from minimax import oracles
from scipy.stats import binom

from qdecide.estimators import (
    BayesEstimator,
    Design,
    InputError,
    Povm,
    bloch_state,
    bloch_vector,
    exact_risk,
    is_optimal_povm,
    measurement_design,
    minimax_estimator,
    sic_povm,
)
from qdecide.estimators.bayes import bures_prior, hilbert_schmidt_prior
from qdecide.estimators.minimax import (
    HedgedLikelihood,
    best_hedged_likelihood,
    dominating_estimator,
    failure_chance,
    pure_states,
    rank_measurements,
    search_measurement,
    worst_case,
)

SIC = measurement_design("sic", 4)


@dataclass
class Shrunk:
    """A user's estimator: the mean of the outcomes' directions, scaled, with a bias."""

    design: Design
    scale: float
    bias: tuple = (0, 0, 0)

    def estimate(self, counts):
        directions = 2 * bloch_vector(self.design.effects)
        return bloch_state(self.scale * counts @ directions / self.design.copies + self.bias)


@pytest.mark.parametrize(
    "given",
    [
        Shrunk(SIC, 0.95),
        Shrunk(SIC, 0.7, (0.1, -0.2, 0)),
        Shrunk(SIC, 1),
        HedgedLikelihood(SIC, 0.1),
    ],
    ids=["covariant", "biased", "singular", "hedged"],
)
def test_theorem_1(given):
    better = dominating_estimator(given)

    def excess(states):
        return exact_risk(better, states) - exact_risk(given, states)

    worst = oracles.highest_over_states(excess, 2, np.random.default_rng(0), rounds=30)
    assert worst <= better.excess + 1e-9 < 0


# Strong shrinkage is a Dirichlet posterior mean, whose moments a prior inside the ball can match.
@pytest.mark.parametrize("given", [BayesEstimator(bures_prior(degree=5), SIC), Shrunk(SIC, 0.5)])
def test_theorem_1_returns_a_bayes_estimator_as_it_is(given):
    better = dominating_estimator(given)
    assert -1e-12 <= better.excess <= 1e-7
    assert np.allclose(
        better.estimate(SIC.all_counts()), given.estimate(SIC.all_counts()), atol=1e-3
    )


def test_worst_case():
    given, rng = Shrunk(SIC, 0.7, (0.1, -0.2, 0)), np.random.default_rng(0)
    found = worst_case(given)
    assert exact_risk(given, found.state) == pytest.approx(found.risk)
    searched = oracles.highest_over_states(partial(exact_risk, given), 2, rng)
    assert found.risk == pytest.approx(searched, abs=1e-7)
    assert worst_case(Shrunk(SIC, 1)).risk == math.inf
    assert worst_case(Shrunk(SIC, 1), family=pure_states()).risk == math.inf


@pytest.mark.parametrize("dim", [2, 3])
@pytest.mark.parametrize("hedge", [1e-3, 0.5, 20])
def test_hedged_fits_are_stationary(dim, hedge):
    design = measurement_design(oracles.random_povm(5, dim, np.random.default_rng(dim)), 6)
    counts = design.all_counts()
    fits = HedgedLikelihood(design, hedge).estimate(counts)
    slope = np.tensordot(counts / design.probabilities(fits), design.effects, 1)
    assert np.allclose(
        slope + hedge * np.linalg.inv(fits), (6 + dim * hedge) * np.eye(dim), atol=1e-6
    )


def test_the_best_hedge_beats_its_neighbours_and_not_the_minimax_estimator():
    best = best_hedged_likelihood(SIC)
    below, at, above = (
        worst_case(HedgedLikelihood(SIC, best.hedge * f)).risk for f in (0.95, 1, 1.05)
    )
    assert minimax_estimator(SIC).upper < at < min(below, above)


@pytest.mark.parametrize(
    ("make", "moments"),
    [(hilbert_schmidt_prior, (3 / 15, 3 / 35, 1 / 21)), (bures_prior, (1 / 4, 1 / 8, 5 / 64))],
)
def test_ball_priors_have_their_moments(make, moments):
    prior = make(degree=6)
    along = bloch_vector(prior.states) @ np.array([2, -3, 6]) / 7
    assert [prior.weights @ along**power for power in (2, 4, 6)] == pytest.approx(moments)
    assert prior.weights @ along**5 == pytest.approx(0)


@pytest.mark.parametrize("method", ["linear inversion", "maximum likelihood"])
def test_point_fits_fail_where_the_frequencies_leave_the_open_ball(method):
    shots, bloch = 6, np.array([0.2, -0.5, 0.6])
    ups = np.indices((shots + 1,) * 3).reshape(3, -1).T
    outside = ((2 * ups - shots) ** 2).sum(axis=1) >= shots**2
    expected = binom.pmf(ups, shots, (1 + bloch) / 2).prod(axis=1) @ outside
    found = failure_chance(method, measurement_design("pauli", 3 * shots), bloch_state(bloch))
    assert found == pytest.approx(expected)


def test_a_pure_fit_that_is_right_does_not_fail():
    # One click of a SIC makes its own state the most likely, and inverts to no state at all.
    design, truth = measurement_design("sic", 1), 2 * sic_povm().effects[0]
    assert failure_chance("maximum likelihood", design, truth) == pytest.approx(0.5)
    assert failure_chance("linear inversion", design, truth) == pytest.approx(1)


def test_equation_13_ties_for_one_copy_and_ranks_for_many():
    one = rank_measurements(["projective", "tetrahedron", "pauli6", "icosahedron"], 1)
    assert [(each.rank, each.name == "projective") for each in one] == [(1, False)] * 3 + [
        (4, True)
    ]
    many = rank_measurements({"four": sic_povm(), "fixed": "pauli", "twelve": "icosahedron"}, 6)
    assert [(each.rank, each.name) for each in many] == [(1, "fixed"), (2, "twelve"), (3, "four")]


def test_theorem_4_the_search_lands_in_the_optimal_class():
    seen = []
    found = search_measurement(5, seed=0, progress=seen.append)
    assert not is_optimal_povm(seen[0].design.settings[0], tolerance=1e-2)
    assert is_optimal_povm(found.design.settings[0], tolerance=1e-3)
    assert found.upper == pytest.approx(math.log(3) - 2 * math.log(2) / 3, abs=2e-6)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: HedgedLikelihood(SIC, 0), "hedge must be"),
        (lambda: failure_chance("bayes", SIC, np.eye(2) / 2), "unknown method"),
        (lambda: dominating_estimator(Shrunk(SIC, 0.5), tolerance=0), "tolerance must be"),
        (lambda: rank_measurements(sic_povm(), 1), "mapping from labels"),
        (lambda: search_measurement(1), "outcomes must be at least 2"),
    ],
)
def test_bad_input_is_refused(call, cause):
    with pytest.raises(InputError, match=cause):
        call()


def test_the_support_stays_small_where_many_priors_are_as_good():
    # This measurement sees no phases, and the POVM's tiny noise hides that symmetry.
    noise = oracles.random_povm(3, 3, np.random.default_rng(0)).effects
    effects = (1 - 1e-7) * measurement_design("projective", 1, dim=3).effects + 1e-7 * noise
    better = dominating_estimator(HedgedLikelihood(measurement_design(Povm(effects), 1), 0.3))
    assert better.excess <= 1e-7
    assert len(better.prior) < 700
