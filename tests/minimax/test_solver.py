import math
from functools import partial

import numpy as np
import pytest
from minimax import oracles

from qdecide.estimators import (
    BayesEstimator,
    Design,
    InputError,
    Povm,
    bloch_state,
    bloch_vector,
    exact_risk,
    is_optimal_prior,
    minimax_estimator,
    sic_povm,
)
from qdecide.estimators.minimax import (
    StoppedShortWarning,
    all_states,
    bloch_cap,
    bloch_disc,
    bounded_purity,
    parametric_family,
    pure_states,
    risk_function,
)
from qdecide.estimators.states import haar_unitaries

# Brackets from a separate program.
REFERENCES = [
    ("sic", 1, 0.6365141, 0.6365142),
    ("sic", 2, 0.5882894, 0.5882895),
    ("sic", 4, 0.5099616, 0.5099618),
    ("sic", 10, 0.360721, 0.3607211),
    ("sic", 20, 0.244799, 0.2447991),
    ("sic", 50, 0.1318244, 0.131836),
    ("pauli", 3, 0.5157067, 0.5157068),
    ("pauli", 6, 0.4113342, 0.4113343),
    ("pauli", 24, 0.1941119, 0.1941121),
]


def overlap(first, second):
    return first.lower <= second.upper + 1e-12 and second.lower <= first.upper + 1e-12


@pytest.mark.parametrize(("name", "copies", "low", "high"), REFERENCES)
def test_brackets_overlap_the_references(name, copies, low, high):
    found = minimax_estimator(name, copies)
    assert found.converged
    assert found.lower <= high
    assert found.upper >= low
    assert 0 <= found.upper - found.lower <= 1e-4 * found.lower


@pytest.mark.parametrize("seed", range(4))
def test_bounds_are_what_they_claim_for_a_random_povm(seed):
    rng = np.random.default_rng(seed)
    povm = oracles.random_povm(int(rng.integers(3, 6)), 2, rng)
    found = minimax_estimator(povm, int(rng.integers(2, 8)))
    plain = BayesEstimator(found.prior, found.design)
    assert found.upper_from == "search"
    assert found.lower == pytest.approx(found.prior.weights @ exact_risk(plain, found.prior.states))
    worst = oracles.highest_over_states(partial(exact_risk, plain), 2, rng, rounds=80)
    assert found.lower < worst < found.upper + 1e-9


@pytest.mark.parametrize(
    ("name", "copies", "dim"), [("sic", 25, 2), ("pauli", 30, 2), ("sic", 3, 3)]
)
def test_no_state_beats_upper(name, copies, dim):
    found = minimax_estimator(name, copies, dim=dim)
    worst = oracles.highest_over_states(risk_function(found), dim, np.random.default_rng(0))
    assert found.lower - 1e-6 < worst < found.upper + 1e-9


def test_a_rotated_sic_and_one_without_exact_symmetry_have_the_sic_risk():
    turn, plain = haar_unitaries(2, 1, np.random.default_rng(5))[0], minimax_estimator("sic", 6)
    effects = turn @ sic_povm().effects @ turn.conj().T
    assert overlap(minimax_estimator(Povm(effects), 6), plain)
    # Splitting an effect unevenly breaks the symmetry and changes no information.
    split = Povm(
        [0.3 * effects[0], 0.7 * effects[0], 0.4 * effects[1], 0.6 * effects[1], *effects[2:]]
    )
    assert overlap(minimax_estimator(split, 6), plain)


@pytest.mark.parametrize("dim", [2, 3, 4])
def test_the_solver_finds_that_sics_are_minimax_for_one_copy(dim):
    solved = minimax_estimator("sic", 1, dim=dim, family=all_states(dim), gap=1e-7)
    formula = math.log(dim + 1) - 2 * math.log(2) / (dim + 1)
    assert solved.upper_from == "search"
    assert (solved.lower, solved.upper) == pytest.approx((formula, formula), abs=2e-7)
    assert dim > 2 or is_optimal_prior(solved.prior, tolerance=1e-6)


def test_one_copy_of_a_sic_is_in_closed_form_in_any_dimension():
    found = minimax_estimator("sic", 1, dim=7)
    pure = oracles.random_states(3, 7, np.random.default_rng(0), 1)
    assert found.upper_from == "theorem"
    assert exact_risk(found, pure) == pytest.approx([found.upper] * 3)
    assert np.allclose(found.estimate(np.eye(49)[5]), (np.eye(7) + 7 * sic_povm(7).effects[5]) / 8)


@pytest.mark.parametrize(("name", "copies"), [("sic", 0), ("projective", 7)])
def test_an_unmeasured_axis_costs_a_whole_bit(name, copies):
    found = minimax_estimator(name, copies)
    assert (found.lower, found.upper) == pytest.approx((math.log(2),) * 2, rel=1e-4)


def test_two_qubits_under_local_settings():
    z, x = oracles.BITS.effects, bloch_state([(1, 0, 0), (-1, 0, 0)])
    settings = tuple(Povm([np.kron(a, b) for a in basis for b in basis]) for basis in (z, x))
    # Nothing tells the four products of eigenstates of Y apart.
    assert minimax_estimator(Design(settings, 1)).lower == pytest.approx(math.log(4), rel=1e-4)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def in_ball(vectors):
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1)


def in_cap(vectors, floor=0.4):
    heights = vectors[:, 2:].clip(floor, 1)
    return np.hstack([in_ball(vectors[:, :2]) * np.sqrt(1 - heights**2), heights])


def on_cap(vectors):
    return in_cap(np.hstack([unit(vectors[:, :2]), vectors[:, 2:]]))


@pytest.mark.parametrize(
    ("family", "onto", "holds"),
    [
        (pure_states(), unit, lambda v: np.allclose(unit(v), v)),
        (bloch_disc(), lambda v: in_ball(v * (1, 0, 1)), lambda v: np.allclose(v[:, 1], 0)),
        (bounded_purity(0.82), lambda v: 0.8 * in_ball(v), lambda v: (v**2).sum(1).max() < 0.6401),
        (bloch_cap(math.acos(0.4)), in_cap, lambda v: v[:, 2].min() > 0.3999),
        (bloch_cap(math.acos(0.4), pure=True), on_cap, lambda v: np.allclose(on_cap(v), v)),
    ],
    ids=["pure", "disc", "purity", "cap", "pure cap"],
)
def test_restricted_families(family, onto, holds):
    found, rng = minimax_estimator("sic", 14, family=family), np.random.default_rng(0)
    risk = risk_function(found)
    worst = oracles.highest(
        lambda v: risk(bloch_state(onto(v))), rng.uniform(-1, 1, (3000, 3)), rng
    )
    assert found.converged
    assert holds(bloch_vector(found.prior.states))
    assert found.lower - 1e-6 < worst < found.upper + 1e-9


def test_a_function_gives_the_same_as_the_named_family():
    def real_state(radius, angle):
        return bloch_state([radius * math.cos(angle), 0, radius * math.sin(angle)])

    found = minimax_estimator("pauli", 6, family=parametric_family(real_state, [(0, 1), (0, 7)]))
    assert overlap(found, minimax_estimator("pauli", 6, family=bloch_disc()))
    assert np.allclose([real_state(*row) for row in found.parameters], found.prior.states)


def test_a_finite_family_is_exhaustive():
    states = oracles.random_states(2000, 2, np.random.default_rng(0))
    found = minimax_estimator("sic", 5, family=states, gap=1e-9)
    assert (found.upper_from, found.converged) == ("exhaustive", True)
    assert exact_risk(found, states).max() == pytest.approx(found.upper, abs=1e-12)
    assert np.allclose(states[found.parameters[:, 0].astype(int)], found.prior.states)


def test_a_single_state_has_no_risk():
    found = minimax_estimator("sic", 3, family=[bloch_state([0, 0.6, 0.8])])
    assert found.converged
    assert found.upper < 1e-12


def test_a_tight_gap_is_reached_with_progress():
    seen = []
    found = minimax_estimator("sic", 20, gap=1e-8, progress=seen.append)
    assert found.gap <= 1e-8
    assert [each.converged for each in seen] == [False] * (len(seen) - 1) + [True]
    assert seen[0].lower < seen[1].lower < seen[-1].lower == found.lower


def test_stopping_short_is_said_and_the_bounds_still_hold():
    with pytest.warns(StoppedShortWarning, match="ran out of time"):
        found = minimax_estimator("sic", 20, time_limit=0)
    worst = oracles.highest_over_states(risk_function(found), 2, np.random.default_rng(0))
    assert not found.converged
    assert found.lower < 0.244799 < worst < found.upper + 1e-9


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: minimax_estimator("sic", 5000), r"2\.1e\+10 different counts.*at most 308 would"),
        (lambda: minimax_estimator("projective", 5000), "at most 1,000 would fit"),
        (lambda: minimax_estimator("sic", 2, dim=5), "dimension 4, not 5"),
        (lambda: minimax_estimator("sic", 2, dim=17, family=[np.eye(17) / 17]), "16, not 17"),
        (lambda: minimax_estimator("sic"), "copies must be a whole number"),
        (lambda: minimax_estimator("sic", 2, gap=0), "gap must be"),
        (lambda: minimax_estimator("sic", 2, gap=math.nan), "gap must be"),
        (lambda: minimax_estimator("sic", 2, time_limit=-1), "time_limit must be"),
        (lambda: minimax_estimator("sic", 2, family=pure_states(3)), "family is in dimension 3"),
        (lambda: minimax_estimator("sic", 2).estimate([1, 1, 1, 0]), "sum to 2"),
        (lambda: minimax_estimator("pauli", 3).estimate([2, 0, 1, 0, 0, 0]), "in each setting"),
        (lambda: bounded_purity(0.3), "purity must be"),
        (lambda: bloch_cap(1, axis=(0, 0, 0)), "axis must be"),
        (lambda: parametric_family(np.diag, [(1, 0)]), "low < high"),
        (lambda: parametric_family(lambda t: np.diag([t, 1 - t]), [(0, 1.5)]), r"at \[1\.\d+\]"),
    ],
)
def test_bad_input_is_refused(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
