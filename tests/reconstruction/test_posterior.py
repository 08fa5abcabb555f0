import numpy as np
import pytest
from reconstruction import oracles
from scipy.signal import lfilter

from qdecide import estimators
from qdecide.estimators import (
    InputError,
    Prior,
    bloch_state,
    estimate_state,
    relative_entropy,
)
from qdecide.estimators.measurements.measurement import Measurement
from qdecide.estimators.reconstruction import ConvergenceError, EstimateWarning, Minimax
from qdecide.estimators.reconstruction.priors import PRIORS
from qdecide.estimators.reconstruction.sampler import mixing
from qdecide.estimators.states import haar_unitaries


def prior_sample(name, dim, count, rng):
    """States and weights for a prior, from constructions that the product does not use."""
    factors = rng.standard_normal((count, dim, 2 * dim)).view(complex)
    weights = np.ones(count)
    if name == "bures":
        factors = (np.eye(dim) + haar_unitaries(dim, count, rng)) @ factors
    if name == "broad":
        logs = rng.laplace(0, 4, (count, dim - 1))
        weights = np.exp(np.abs(logs).sum(axis=1) / 4)
        logs = np.pad(logs, ((0, 0), (0, 1)))
        for i, j in zip(*np.triu_indices(dim, 1), strict=True):
            r = np.sqrt(2 + (logs[:, i] - logs[:, j]) ** 2)
            weights *= (np.exp(-r / 2) / r) ** (1 / (dim - 1))
        factors = haar_unitaries(dim, count, rng) * np.exp(logs / 2)[:, None, :]
    states = factors @ factors.conj().swapaxes(1, 2)
    return states / np.einsum("sii->s", states)[:, None, None], weights


@pytest.mark.parametrize("prior", ["broad", "hilbert-schmidt", "bures"])
@pytest.mark.parametrize(("qubits", "shots"), [(1, 12), (2, 2)])
def test_the_sampler_agrees_with_brute_force(prior, qubits, shots):
    rng = np.random.default_rng(5)
    counts = oracles.pauli_counts(oracles.random_state(2**qubits, rng, 1), shots, rng)
    states, weights = prior_sample(prior, 2**qubits, 40_000, rng)
    weights *= np.exp(oracles.log_likelihood(states, counts))
    found = estimate_state(counts, prior=prior, seed=1)
    error = (weights @ weights / weights.sum() ** 2 + 1 / found.convergence.effective_draws) ** 0.5
    for quantity in (
        lambda each: each.reshape(len(each), -1),
        lambda each: (np.abs(each) ** 2).sum(axis=(1, 2)),
    ):
        ours, exact = quantity(found.draws), np.average(quantity(states), 0, weights)
        assert (np.abs(ours.mean(axis=0) - exact) < 4 * error * ours.std(axis=0)).all()


@pytest.mark.parametrize("name", PRIORS)
def test_a_priors_gradient_is_that_of_its_density(name):
    values, step = np.array([0.5, 0.03, 0.3, 0.17]), 1e-7 * np.eye(4)
    slopes = (PRIORS[name](values + step)[0] - PRIORS[name](values - step)[0]) / 2e-7
    assert np.allclose(PRIORS[name](values)[1], slopes, rtol=1e-5)


def test_intervals_cover_mixed_states_and_the_loss_is_low():
    """Forty 95% intervals miss more than six times with a probability of 0.3%."""
    rng = np.random.default_rng(6)
    target, ghz = oracles.noisy_ghz(3)
    held, losses = 0, []
    for truth in [ghz] * 20 + [oracles.random_state(8, rng) for _ in range(20)]:
        counts = oracles.pauli_counts(truth, 1000, rng)
        found = estimate_state(counts, seed=rng, effective_draws=100)
        interval = found.fidelity(target)
        held += interval.low <= (target @ truth @ target).real <= interval.high
        hedged = estimate_state(counts, method="hedged").state
        losses.append(relative_entropy(truth, [found.state, hedged]))
    assert held >= 34
    ours, hedged = np.reshape(losses, (2, 20, 2)).mean(axis=1).T
    assert (ours < [0.5, 1.1] * hedged).all()


def test_five_qubits_in_single_precision_stay_states():
    rng = np.random.default_rng(8)
    target, truth = oracles.noisy_ghz(5)
    found = estimate_state(oracles.pauli_counts(truth, 1000, rng), prior="broad", seed=1)
    assert np.allclose(np.einsum("sii->s", found.draws), 1, rtol=0, atol=1e-10)
    assert found.fidelity(target).mean == pytest.approx(0.980625, abs=0.002)
    assert relative_entropy(truth, found.state) < 0.005


@pytest.mark.parametrize("shots", [1000, 10**6])
def test_an_unmeasured_axis_is_wide_and_the_measured_ones_narrow(shots):
    truth = oracles.projector(oracles.ASYMMETRIC)
    counts = oracles.pauli_counts(truth, shots, np.random.default_rng(9), oracles.labels(2, "XZ"))
    with pytest.warns(EstimateWarning, match="do not determine a state: 7 of its 15"):
        found = estimate_state(counts, seed=1, effective_draws=200)
    unseen, seen = found.expectation("IY"), found.expectation("IX")
    assert unseen.low < -0.8 < 0.8 < unseen.high
    assert seen.high - seen.low == pytest.approx(2 * 1.96 / (2 * shots) ** 0.5, rel=0.35)
    assert "do not determine" in str(found)


def test_ratios_within_settings_of_unknown_intensity_fix_only_so_much():
    half = 0.5**0.5
    kets = np.array([[[1, 0], [half, half]], [[0, 1], [half, half * 1j]]])
    with pytest.warns(EstimateWarning, match="1 of its 3"):
        estimate_state([[50, 60], [40, 70]], effects=kets, method="ml")


def test_swapped_settings_are_reported_and_still_estimated():
    truth = oracles.projector(oracles.ASYMMETRIC)
    counts = oracles.pauli_counts(truth, 300, np.random.default_rng(10))
    counts["XY"], counts["YX"] = counts["YX"], counts["XY"]
    with pytest.warns(EstimateWarning, match="No state fits"):
        found = estimate_state(counts, seed=1, effective_draws=100)
    assert np.linalg.eigvalsh(found.state).min() > 0
    assert "No state fits" in estimate_state(counts, method="linear").notes[0]


@pytest.mark.parametrize(("rank", "shots"), [(1, 3), (1, 1000), (4, 3), (4, 1000)])
def test_sound_counts_are_seldom_doubted(rank, shots):
    rng = np.random.default_rng(11)
    samples = [
        oracles.pauli_counts(oracles.random_state(4, rng, rank), shots, rng) for _ in range(60)
    ]
    p_values = np.array(
        [estimate_state(each, method="linear").goodness.p_value for each in samples]
    )
    assert (p_values < 0.05).sum() <= 9
    assert p_values.min() > 1e-4


def test_a_square_design_is_not_doubted_on_the_boundary():
    """SICs have no spare outcomes, so all of a pure state's χ² comes from positivity."""
    rng = np.random.default_rng(14)
    probabilities = Measurement.from_label("SSS").probabilities(oracles.random_state(8, rng, 1))
    fits = [
        estimate_state(counts, measurement="sic", method="linear").goodness
        for counts in rng.multinomial(30_000, probabilities, size=40)
    ]
    found, expected = np.mean([(each.chi_squared, each.expected) for each in fits], axis=0)
    assert found == pytest.approx(expected, rel=0.15)


def test_too_few_steps_fail_clearly():
    with pytest.raises(ConvergenceError, match="did not converge in 50 steps"):
        estimate_state({letter: {"0": 5} for letter in "XYZ"}, max_steps=50)


def test_mixing_is_that_of_an_autoregression():
    noise = np.random.default_rng(12).standard_normal((4000, 4, 1))
    series = lfilter([1], [1, -0.8], noise, axis=0)
    assert mixing(series).effective_draws == pytest.approx(16000 * 0.2 / 1.8, rel=0.2)
    assert mixing(series).r_hat < 1.01
    assert mixing(series + np.arange(4)[:, None]).r_hat > 1.1


def test_a_finite_prior_is_bayes_rule():
    prior = Prior(bloch_state([[0, 0, 0.6], [0, 0.8, 0]]), [1, 3])
    found = estimate_state({"X": {"0": 1}, "Y": {"1": 1}, "Z": {"0": 2}}, prior=prior)
    odds = np.array([1 * 0.5 * 0.8**2, 3 * 0.1 * 0.5**2])
    assert np.allclose(found.state, np.tensordot(odds / odds.sum(), prior.states, 1))
    assert found.expectation("Z")[1:] == pytest.approx((0, 0.6))
    assert "rests on about 1 of" in found.notes[0]


def test_a_prior_function_is_used_and_checked():
    def towards_mixed(values):
        return 200 * np.log(values).sum(axis=-1), 200 / values

    counts = {letter: {"0": 5} for letter in "XYZ"}
    assert estimate_state(counts, prior=towards_mixed, seed=1).purity().high < 0.52
    with pytest.raises(InputError, match="gradient does not match"):
        estimate_state(counts, prior=lambda values: (towards_mixed(values)[0], values))
    with pytest.raises(InputError, match="order"):
        estimate_state(counts, prior=lambda values: (values[..., 0], values))


def test_a_solved_estimator_takes_only_the_counts_that_it_was_made_for():
    solved = estimators.minimax_estimator("pauli", 6)
    counts = {"Z": {"0": 1, "1": 1}, "X": {"0": 2}, "Y": {"1": 2}}
    found = estimate_state(counts, method=Minimax(solved))
    assert np.allclose(found.state, solved.estimate([2, 0, 0, 2, 1, 1]))
    for wrong, cause in (
        ({"Z": {"0": 6}}, "another measurement"),
        ({letter: {"0": 3} for letter in "XYZ"}, "takes 6 copies, and there are 9"),
        (counts | {"X": {"0": 3}}, "equally many shots"),
        ({"ZZ": {"00": 6}}, "takes one qubit"),
    ):
        with pytest.raises(InputError, match=cause):
            estimate_state(wrong, method=Minimax(solved))


def test_minimax_gets_the_counts_in_its_own_order():
    found = estimate_state({"X": {"0": 2}, "Y": {"1": 2}, "Z": {"0": 1, "1": 1}}, method="minimax")
    assert np.allclose(
        found.state, estimators.minimax_estimator("pauli", 6).estimate([2, 0, 0, 2, 1, 1])
    )
    one_copy = estimate_state([1, 0, 0, 0], measurement="sic", method="minimax")
    assert np.allclose(np.linalg.eigvalsh(one_copy.state), [1 / 3, 2 / 3], atol=1e-3)
