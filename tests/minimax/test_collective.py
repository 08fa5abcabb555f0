"""The collective and the two-round measurement, against dense matrices and plain sums."""

import math
from functools import reduce
from itertools import product

import numpy as np
import pytest
from minimax import oracles
from scipy.stats import binom

from qdecide.estimators import (
    InputError,
    bloch_state,
    bloch_vector,
    exact_risk,
    minimax_estimator,
    relative_entropy,
)
from qdecide.estimators.minimax import pure_states, rank_measurements, worst_case
from qdecide.experiments.minimax import load_estimator, save_estimator


def binary_entropy(p):
    return -p * math.log(p) - (1 - p) * math.log1p(-p)


@pytest.mark.parametrize("copies", [1, 2, 3, 4, 5])
def test_the_collective_risk_against_dense_matrices(copies):
    found, rng = minimax_estimator("collective", copies), np.random.default_rng(copies)
    spins, directions, effects = map(np.array, zip(*oracles.coherent_povm(copies), strict=True))
    assert np.allclose(effects.sum(axis=0), np.eye(2**copies))
    for state in [*oracles.random_states(3, 2, rng), *oracles.random_states(1, 2, rng, 1)]:
        born = np.einsum("xij,ji->x", effects, reduce(np.kron, [state] * copies)).real
        risk = born @ relative_entropy(state, found.estimate(spins, directions))
        assert exact_risk(found, state) == pytest.approx(risk, abs=1e-12)


def test_no_state_exceeds_the_collective_minimax_risk_and_pure_ones_reach_it():
    radii = np.concatenate([np.linspace(0, 1, 40), 1 - np.geomspace(1e-9, 0.1, 40)])
    states = bloch_state(np.outer(radii, [2 / 7, -3 / 7, 6 / 7]))
    for copies in [*range(40), 99, 100, 333, 1000, 20_000]:
        found, value = minimax_estimator("collective", copies), binary_entropy(1 / (copies + 2))
        assert found.lower <= value <= found.upper < found.lower + 1e-13
        assert exact_risk(found, states).max() == pytest.approx(value, abs=1e-10)


def test_no_measurement_ranks_above_the_collective_one():
    others = [oracles.random_povm(5, 2, np.random.default_rng(0)), "pauli", "sic", "adaptive"]
    ranking = rank_measurements([*others, "collective"], 6)
    assert [entry.name for entry in ranking[:2]] == ["collective", "adaptive"]
    assert ranking[1].rank == 2
    assert worst_case(ranking[0].estimator).risk == pytest.approx(binary_entropy(1 / 8))


def adaptive_outcomes(found, state):
    """All counts of both rounds, with their probabilities."""
    counts = np.array(list(product(*(range(shots + 1) for shots in found.shots))))
    second = found.second_axes(counts[:, :3])
    means = np.hstack(
        [np.tile(bloch_vector(state), (len(counts), 1)), second @ bloch_vector(state)]
    )
    return counts, binom.pmf(counts, found.shots, ((1 - means) / 2).clip(0, 1)).prod(axis=1)


@pytest.mark.parametrize("copies", [5, 10])
def test_the_adaptive_bounds_are_what_they_claim(copies):
    found, rng = minimax_estimator("adaptive", copies), np.random.default_rng(0)
    assert (sum(found.shots), found.converged) == (copies, True)
    for state in oracles.random_states(3, 2, rng):
        counts, probabilities = adaptive_outcomes(found, state)
        risk = probabilities @ relative_entropy(state, found.estimate(counts))
        assert exact_risk(found, state) == pytest.approx(risk, abs=1e-10)
    prior = found.prior
    joint = prior.weights * np.array([adaptive_outcomes(found, s)[1] for s in prior.states]).T
    means = np.tensordot(joint / joint.sum(axis=1, keepdims=True), prior.states, 1)
    assert np.allclose(found.estimate(counts), means)
    assert found.lower == pytest.approx(prior.weights @ exact_risk(found, prior.states))
    assert (
        found.lower
        < oracles.highest_over_states(found.risk, 2, rng, rounds=60)
        < found.upper + 1e-9
    )


def test_the_second_round_is_along_and_across_what_the_first_saw():
    axes = minimax_estimator("adaptive", 6).second_axes([0, 1, 0])
    assert np.allclose(axes[0], np.array([1, -1, 1]) / 3**0.5)
    assert np.allclose(axes @ axes.T, np.eye(3))


@pytest.mark.parametrize("name", ["collective", "adaptive"])
def test_they_are_saved_and_shown(name, qdecide):
    shown = qdecide(f"minimax --measurement {name} --copies 6 --out solved --json").json
    found, state = load_estimator("solved/estimator.json"), bloch_state([0.1, 0.5, -0.7])
    save_estimator(found, "again.json")
    assert (shown["copies"], shown["upper"]) == (6, load_estimator("again.json").upper)
    assert exact_risk(found, state) == pytest.approx(exact_risk(minimax_estimator(name, 6), state))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: minimax_estimator("collective", 2, dim=3), "for a qubit"),
        (lambda: minimax_estimator("collective", 2, family=pure_states()), "takes no family"),
        (lambda: minimax_estimator("collective", 2, gap=-1), "gap must be"),
        (lambda: minimax_estimator("collective"), "copies must be"),
        (lambda: minimax_estimator("colective", 2), "choose from .*collective, adaptive"),
        (lambda: minimax_estimator("collective", 3).estimate(1, (0, 0, 1)), "from 0.5 to 1.5"),
        (lambda: minimax_estimator("collective", 2).estimate(1, (0, 0, 0.5)), "unit vectors"),
        (lambda: minimax_estimator("adaptive", 4), "at least 5"),
        (lambda: minimax_estimator("adaptive", 500), "at most 60"),
        (lambda: minimax_estimator("adaptive", 5).estimate([2, 0, 0, 0, 0, 0]), "from 0 up to"),
    ],
)
def test_bad_input_is_refused(call, cause):
    with pytest.raises(InputError, match=cause):
        call()
