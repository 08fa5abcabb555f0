import numpy as np
import pytest
from reconstruction import oracles

from qdecide.estimators import InputError, Povm, bloch_vector, estimate_state, sic_povm
from qdecide.estimators.reconstruction import MaximumLikelihood
from qdecide.estimators.reconstruction.point_fits import nearest_state


def test_nearest_state_is_smolins_example():
    spectrum = np.diag([3 / 5, 1 / 2, 7 / 20, 1 / 10, -11 / 20]).astype(complex)
    assert np.allclose(nearest_state(spectrum), np.diag([9 / 20, 7 / 20, 1 / 5, 0, 0]))


def test_linear_inversion_is_weighted_least_squares_under_unequal_shots():
    rng = np.random.default_rng(2)
    truth = 0.5 * oracles.random_state(4, rng) + np.eye(4) / 8
    counts = {}
    for setting in oracles.labels(2):
        counts |= oracles.pauli_counts(truth, rng.integers(500, 5000), rng, [setting])
    effects, numbers = oracles.effects_and_counts(counts)
    shots = np.repeat(numbers.reshape(9, 4).sum(axis=1), 4)
    rows = effects.conj().reshape(36, 16) * shots[:, None] ** 0.5
    expected = np.linalg.lstsq(rows, numbers / shots**0.5)[0].reshape(4, 4)
    assert np.allclose(estimate_state(counts, method="linear").state, expected, atol=1e-9)


@pytest.mark.parametrize("hedge", [0, 0.5, 3])
@pytest.mark.parametrize(("rank", "shots"), [(1, 30), (8, 300), (2, 10**6)])
def test_likelihood_fits_meet_the_conditions_for_a_maximum(hedge, rank, shots):
    rng = np.random.default_rng(rank)
    counts = oracles.pauli_counts(oracles.random_state(8, rng, rank), shots, rng)
    state = estimate_state(counts, method="hedged" if hedge else "ml", hedge=hedge).state
    effects, numbers = oracles.effects_and_counts(counts)
    slope = np.tensordot(numbers / np.einsum("kij,ji->k", effects, state).real, effects, 1)
    slope += hedge * np.linalg.inv(state) if hedge else 0
    excess = slope - (numbers.sum() + 8 * hedge) * np.eye(8)
    # A slope of √N would move the state by a standard error.
    assert np.linalg.eigvalsh(excess).max() < 0.05 * numbers.sum() ** 0.5
    assert np.abs(excess @ state).max() < 0.05 * numbers.sum() ** 0.5


@pytest.mark.parametrize("method", ["linear", "ml"])
def test_one_qubit_inside_the_ball_is_its_frequencies(method):
    counts = {"X": {"0": 70, "1": 30}, "Y": {"0": 10, "1": 40}, "Z": {"0": 110, "1": 90}}
    found = estimate_state(counts, method=method)
    assert np.allclose(bloch_vector(found.state), [0.4, -0.6, 0.1], atol=1e-3)
    assert found.expectation("Y").mean == pytest.approx(-0.6, abs=1e-3)


@pytest.mark.parametrize("method", ["linear", "ml", "hedged", "bayes"])
def test_poisson_projectors_that_do_not_sum_to_the_identity(method):
    rng = np.random.default_rng(3)
    truth = oracles.random_state(4, rng)
    single = np.array([[1, 0], [0, 1], [0.5**0.5, 0.5**0.5], [0.5**0.5, 0.5**0.5 * 1j]])
    kets = np.array([np.kron(first, second) for first in single for second in single])
    counts = rng.poisson(3e6 * np.einsum("ki,ij,kj->k", kets.conj(), truth, kets).real)
    found = estimate_state(counts, effects=kets, method=method, seed=1, effective_draws=100)
    assert np.abs(found.state - truth).max() < 3e-3
    assert not found.notes


def test_sic_counts_as_labels_as_an_array_and_as_effects_agree():
    rng = np.random.default_rng(4)
    truth = 0.9 * oracles.projector(oracles.ASYMMETRIC) + 0.025 * np.eye(4)
    effects = [np.kron(a, b) for a in sic_povm(2).effects for b in sic_povm(2).effects]
    counts = rng.multinomial(10**6, Povm(effects).probabilities(truth))
    labelled = {"SS": {f"{i // 4}{i % 4}": int(count) for i, count in enumerate(counts)}}
    for found in (
        estimate_state(labelled, method="ml"),
        estimate_state(counts, measurement="sic", method="ml"),
        estimate_state(counts, measurement=Povm(effects), method="ml"),
        estimate_state(counts, effects=effects, method="ml"),
    ):
        assert np.abs(found.state - truth).max() < 6e-3


def test_listed_povms_may_have_unequal_shots():
    kets = np.concatenate([oracles.BASES[letter].conj() for letter in "XYZ"])
    counts = np.array([700, 300, 10, 40, 11000, 9000])
    for found in (
        estimate_state(counts, effects=kets, method="linear"),
        estimate_state(counts.reshape(3, 2), effects=kets.reshape(3, 2, 2), method="linear"),
    ):
        assert np.allclose(bloch_vector(found.state), [0.4, -0.6, 0.1])
        assert not found.notes


@pytest.mark.parametrize(
    ("counts", "options", "cause"),
    [
        ({"X": {"0": 5}}, {"method": "best"}, "unknown method"),
        ({"X": {"0": 5}}, {"prior": "nice"}, "unknown prior"),
        ({"X": {"0": 5}}, {"prior": "bures", "method": "ml"}, "applies to"),
        ({"X": {"0": 5}}, {"method": "hedged", "hedge": 0}, "hedge must"),
        ({"X": {"0": 5}}, {"hedge": "much"}, "hedge must"),
        ({"X": {"0": 5}}, {"method": "ml", "max_steps": "nonsense"}, "max_steps must"),
        ({"X": {"0": 5}}, {"method": "linear", "effective_draws": -3}, "effective_draws must"),
        ({"X": {"0": 5}}, {"method": MaximumLikelihood(), "hedge": 1}, "its own options"),
        ({"X": {"0": 5}}, {"method": MaximumLikelihood}, "unknown method"),
        ({"X": {"0": 5}}, {"method": "minimax"}, "equally many"),
        ({"XX": {"00": 5}}, {"method": "minimax"}, "one qubit"),
    ],
)
def test_bad_input_names_its_cause(counts, options, cause):
    with pytest.raises(InputError, match=cause):
        estimate_state(counts, **options)
