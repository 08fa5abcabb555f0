import pickle
from dataclasses import replace
from functools import partial, reduce

import numpy as np
import pytest
from qiskit import quantum_info
from reconstruction import oracles
from scipy.stats import binom

from qdecide.estimators import InputError, bloch_state, estimate_state, relative_entropy, sic_povm
from qdecide.estimators.measurements.measurement import Measurement
from qdecide.estimators.reconstruction import (
    Calibration,
    EstimateWarning,
    Interval,
    crossfit,
    fisher,
    quantities,
)
from qdecide.estimators.reconstruction.quantities import Subsystem

# The ends do not depend on the method, and this one is the quickest.
quick = partial(estimate_state, method="linear")


def holds(interval, value):
    return interval.low - 1e-7 <= value <= interval.high + 1e-7


def test_intervals_cover_structured_noise():
    """0.2.0 held under half of these. At 95%, over 9 misses in 60 has a probability of 0.07%."""
    rng, held = np.random.default_rng(1), []
    for trial in range(60):
        qubits, shots = 2 + trial % 2, (100, 1000, 1000)[trial % 3]
        target, truth = oracles.dephased_ghz(qubits, rng.uniform(0, 6), 0.02)
        found, exact = (
            quick(oracles.pauli_counts(truth, shots, rng)),
            quantum_info.DensityMatrix(truth),
        )
        pairs = [
            (found.fidelity(target), 0.98),
            (found.purity(), 0.98**2 + 0.02**2),
            (found.entropy(), quantum_info.entropy(exact, np.e)),
            (found.largest_eigenvalue(), 0.98),
            (found.element(0, 2**qubits - 1).imag, truth[0, -1].imag),
            (found.negativity([0]), 0.48),
            (found.reduced([1, 0]).concurrence(), 0.96 * (qubits == 2)),
        ]
        held.append([holds(*pair) for pair in pairs])
    assert (np.sum(held, axis=0) >= 51).all()


@pytest.mark.parametrize(("qubits", "shots"), [(4, 100), (4, 1000)])
def test_the_default_state_misses_no_dephasing(qubits, shots):
    """The uncorrected posterior loses 4 and 16 times as much as the hedged fit here."""
    rng, losses = np.random.default_rng(2), []
    target, truth = oracles.dephased_ghz(qubits, 0.7 * (shots > 100), 0.02)
    for _ in range(3):
        counts = oracles.pauli_counts(truth, shots, rng)
        found = estimate_state(counts, seed=rng)
        assert holds(found.fidelity(target), np.vdot(target, found.state @ target).real)
        assert np.allclose(found.draws.mean(axis=0), found.state)
        assert np.linalg.eigvalsh(found.draws).min() > 0
        # The draws show the noise and its error, though the posterior took the state for pure.
        sure, drawn = found.purity(), found.credible().purity()
        assert holds(sure, drawn.mean)
        assert drawn.std > sure.std / 2
        losses.append(relative_entropy(truth, [found.state, quick(counts, method="hedged").state]))
    ours, hedged = np.mean(losses, axis=0)
    assert ours < 1.25 * hedged


def test_the_default_state_divides_damping_as_the_flat_prior_does():
    """The counts fix the total of two small eigenvalues, and hardly how it divides."""
    rng, losses = np.random.default_rng(9), []
    truth = np.kron(bloch_state([0.99, 0, 0.02]), bloch_state([0, 0.99, 0.02]))
    for _ in range(6):
        counts = oracles.pauli_counts(truth, 10_000, rng)
        fits = [
            estimate_state(counts, prior=prior, effective_draws=50, seed=rng).state
            for prior in ("adaptive", "hilbert-schmidt", "broad")
        ]
        losses.append(relative_entropy(truth, fits))
    ours, flat, broad = np.mean(losses, axis=0)
    assert ours < 1.5 * flat < broad


def test_the_default_state_of_hot_qubits_is_about_as_good_as_the_flat_priors():
    """The uncorrected posterior loses about twice as much here."""
    rng, losses = np.random.default_rng(11), []
    for _ in range(2):
        axes = rng.normal(size=(4, 3))
        truth = reduce(np.kron, bloch_state(0.8 * axes / np.linalg.norm(axes, axis=1)[:, None]))
        counts = oracles.pauli_counts(truth, 3000, rng)
        fits = [
            estimate_state(counts, prior=prior, effective_draws=20, seed=rng).state
            for prior in ("adaptive", "hilbert-schmidt")
        ]
        losses.append(relative_entropy(truth, fits))
    ours, flat = np.mean(losses, axis=0)
    assert ours < 1.25 * flat


def test_a_size_that_is_zero_is_neither_negative_nor_often_excluded():
    """At 95%, over 12 misses in 100 has a probability of 0.15%."""
    rng, found = np.random.default_rng(12), []
    for _ in range(100):
        estimate = quick(oracles.pauli_counts(np.diag([0.6, 0.4]), 300, rng))
        ends = replace(estimate, reports_fit=False).intervals(lambda states: abs(states[:, 0, 1]))
        found.append(ends)
    mean, low, high = np.transpose(found)
    assert (mean >= 0).all()
    assert (high > 0).all()
    assert (low > 0).sum() <= 12


def test_a_mixed_target_is_covered_at_a_state_of_lower_rank():
    """At 2.5% for the low end, over 6 misses in 80 has a probability of 0.4%."""
    rng, misses, sic = np.random.default_rng(13), 0, sic_povm(4)
    for _ in range(80):
        vectors = np.linalg.eigh(oracles.random_state(4, rng))[1][:, :2]
        truth = vectors @ vectors.conj().T / 2
        target = 0.9 * truth + 0.1 * oracles.random_state(4, rng)
        found = quick(rng.multinomial(1600, sic.probabilities(truth)), measurement=sic)
        misses += found.fidelity(target).low > quantum_info.state_fidelity(truth, target)
    assert misses <= 6


def test_even_counts_give_the_largest_entropy():
    even = {label: {f"{bits:02b}": 100 for bits in range(4)} for label in oracles.labels(2)}
    assert estimate_state(even, seed=1).entropy().mean == pytest.approx(np.log(4), abs=1e-4)


def test_rare_errors_are_covered_at_every_rate():
    """The exact coverage of one qubit's error rate, summed over all likely counts."""
    plain = {"X": {"0": 50, "1": 50}, "Y": {"0": 50, "1": 50}}
    found = [quick(plain | {"Z": {"0": 100 - k, "1": k}}).element(1, 1).real for k in range(26)]
    assert found[0].low == 0
    for rate in np.geomspace(1e-4, 0.1, 200):
        held = [holds(interval, rate) for interval in found]
        assert binom.pmf(range(26), 100, rate) @ held > 0.91


def test_a_billion_shots_give_the_binomial_interval():
    counts = oracles.pauli_counts(bloch_state([0.6, -0.3, 0.1]), 10**9, np.random.default_rng(7))
    found = estimate_state(counts, seed=1)
    for interval, error in (
        (found.expectation("X"), 1e-3),
        (found.credible().expectation("X"), 0.2),
    ):
        assert interval.std == pytest.approx((0.64 / 10**9) ** 0.5, rel=error)
        assert interval.high - interval.low == pytest.approx(3.92 * interval.std, rel=error)
    assert found.expectation("X").mean == pytest.approx(2 * counts["X"]["0"] / 10**9 - 1, abs=1e-12)


@pytest.mark.parametrize("dense_dim", [0, 16])
@pytest.mark.parametrize("is_constrained", [False, True])
def test_the_fisher_solve_is_that_of_the_written_out_matrix(monkeypatch, dense_dim, is_constrained):
    monkeypatch.setattr(fisher, "DENSE_DIM", dense_dim)
    rng = np.random.default_rng(3)
    state, operator = oracles.random_state(4, rng), oracles.random_state(4, rng, 1)
    likelihood = quick(oracles.pauli_counts(state, 10, rng)).likelihood
    shots = rng.uniform(5, 500, 9)
    labels = [
        each for each in oracles.labels(2, "IXYZ")[1:] if not is_constrained or each[1] != "I"
    ]
    basis = np.array([quantum_info.Pauli(label).to_matrix() / 2 for label in labels])

    def constraint(matrices):
        return np.tensordot(np.einsum("...ij,kji->...k", matrices, basis).real, basis, 1)

    matrix = 0
    for measurement, count in zip(likelihood.measurements, shots, strict=True):
        bras = oracles.bras(measurement.label)
        slopes = np.einsum("oi,kij,oj->ko", bras, basis, bras.conj()).real
        matrix += count * slopes / oracles.probabilities(state, measurement.label) @ slopes.T
    wanted = np.einsum("ij,kji->k", operator, basis).real
    found = fisher.Fisher(likelihood, state, shots, constraint if is_constrained else None)
    assert found.variance(operator) == pytest.approx(wanted @ np.linalg.solve(matrix, wanted), 1e-3)


def test_estimates_are_unbiased_at_three_shots_a_setting():
    """Weights from the counts that they weigh would be off by many standard errors here."""
    rng = np.random.default_rng(4)
    target = np.linalg.eigh(oracles.random_state(4, rng, 1))[1][:, -1]
    truth = 0.9 * oracles.projector(target) + 0.025 * np.eye(4)
    values = [
        quick(oracles.pauli_counts(truth, 3, rng))
        .crossfit.estimate(oracles.projector(target))
        .value
        for _ in range(120)
    ]
    assert abs(np.mean(values) - 0.925) < 3.5 * np.std(values) / 120**0.5


def test_a_fidelity_is_as_narrow_as_the_best_linear_estimate_at_five_qubits():
    rng = np.random.default_rng(5)
    target, truth = oracles.dephased_ghz(5, 0, 0.02)
    found = quick(oracles.pauli_counts(truth, 1000, rng))
    # Only the 16 settings that measure a stabiliser without Z see a phase flip.
    assert found.fidelity(target).std == pytest.approx((0.02 * 0.98 / 16_000) ** 0.5, rel=0.1)
    assert found.purity().std == pytest.approx(2 * found.fidelity(target).std, rel=0.15)


@pytest.mark.parametrize("rank", [1, 2, 4])
def test_a_witness_touches_its_function_and_stays_below_it(rank):
    rng = np.random.default_rng(rank)
    states = np.array([oracles.random_state(4, rng, rank) for _ in range(8)])
    states = 0.999 * states + 0.00025 * np.eye(4)
    mixed = oracles.random_state(4, rng, 3)
    values, vectors = np.linalg.eigh(mixed)
    root = vectors[:, 1:] * values[1:] ** 0.5
    for witness, function in (
        (quantities.squared_norm, quantum_info.purity),
        (quantities.concurrence, quantum_info.concurrence),
        (quantities.negative_entropy, lambda each: 2 - quantum_info.entropy(each, np.e)),
        (
            partial(quantities.negativity, Subsystem((1,), 2).transpose),
            partial(quantum_info.negativity, qargs=[1]),
        ),
        (
            partial(quantities.negative_fidelity, root),
            lambda each: 2 - quantum_info.state_fidelity(each, mixed),
        ),
    ):
        exact = np.real([function(quantum_info.DensityMatrix(each)) for each in states])
        table = np.einsum("aij,bji->ab", witness(states), states).real
        table += 2 * (exact > 1).all() or 2 * (witness is quantities.negative_entropy)
        assert np.allclose(table.diagonal().clip(0), exact, atol=1e-6)
        assert (table <= exact + 1e-6).all()


def test_a_product_state_shows_no_entanglement():
    """0.2.0 gave negativity intervals that began near 0.01. Over 4 misses of 20 is 0.3% likely."""
    rng, lows = np.random.default_rng(6), []

    def negativity(state):
        turned = state.reshape(4, 2, 4, 2).transpose(0, 3, 2, 1).reshape(8, 8)
        return -np.linalg.eigvalsh(turned).clip(max=0).sum()

    for _ in range(20):
        truth = reduce(np.kron, [oracles.random_state(2, rng, 1) for _ in range(3)])
        found = quick(oracles.pauli_counts(truth, 1000, rng))
        own = found.interval(negativity)
        assert (own.kind, found.negativity([0]).kind) == ("linearised", "confidence")
        assert 0 <= own.low <= own.mean <= own.high < 0.05
        lows.append([own.low, found.negativity([0]).low])
    assert (np.count_nonzero(lows, axis=0) <= 4).all()


def test_a_function_that_is_flat_at_the_fit_is_not_taken_for_constant():
    counts = {"X": {"0": 50, "1": 50}, "Y": {"0": 50, "1": 50}, "Z": {"0": 460, "1": 540}}
    found = quick(counts)
    assert found.interval(lambda rho: rho[0, 0].real > 0.48)[1:] == (0, 1)
    assert found.interval(lambda rho: rho[0, 0].real > 0.6)[1:] == pytest.approx((0, 0))
    excess = found.interval(lambda rho: max(rho[0, 0].real - 0.475, 0))
    assert excess.high == pytest.approx(0.46 + 1.96 * 0.0158 - 0.475, abs=0.006)


@pytest.mark.parametrize("unit", [1e-200, 1e120])
def test_an_observable_may_have_any_unit(unit):
    found = quick({letter: {"0": 60, "1": 40} for letter in "XYZ"})
    scaled = np.divide(found.expectation(np.diag([unit, -unit])), unit)
    assert scaled == pytest.approx(found.expectation("Z"))


def test_the_ends_depend_on_neither_seed_nor_method():
    counts = oracles.pauli_counts(
        oracles.dephased_ghz(2, 1, 0.05)[1], 200, np.random.default_rng(8)
    )
    first, *others = estimate_state(counts, seed=1), estimate_state(counts, seed=2), quick(counts)
    for other in others:
        assert [each[1:] for each in other.figures().values()] == [
            each[1:] for each in first.figures().values()
        ]
    fit = quick(counts, method="ml")
    assert fit.purity().mean == pytest.approx(np.vdot(fit.state, fit.state).real)


def test_a_calibrations_shot_noise_enters_the_interval():
    counts = {letter: {"0": 500_000, "1": 500_000} for letter in "XYZ"}
    found = quick(counts, calibration=Calibration(counts=[[[900, 100], [100, 900]]]))
    # <Z> moves by the difference of the two error rates, over the contrast.
    assert found.expectation("Z").std == pytest.approx((2 * 0.09 / 1000) ** 0.5 / 0.8, rel=0.05)
    assert found.interval(lambda rho: 2 * rho[0, 0] - 1).std == pytest.approx(0.0168, rel=0.05)


def test_counts_that_no_state_gives_widen_the_interval_to_the_fit():
    counts = {"X": {"0": 900, "1": 100}, "Y": {"0": 500, "1": 500}, "Z": {"0": 900, "1": 100}}
    with pytest.warns(EstimateWarning, match="No state fits"):
        found = estimate_state(counts, method="ml").expectation("X")
    assert found.mean == pytest.approx(0.5**0.5, abs=1e-3)
    assert found.low < 0.69 < 0.82 < found.high


def test_an_interval_is_a_tuple_that_formats_and_converts():
    interval = Interval(0.98041, 0.9726, 0.9871, 0.0037, "range")
    assert interval == (0.98041, 0.9726, 0.9871)
    assert (float(interval), f"{interval}") == (0.98041, "0.980 [0.973, 0.987]")
    assert f"{interval:.2f}" == "0.98 [0.97, 0.99]"
    assert f"{interval:>22}" == "  0.980 [0.973, 0.987]"
    copy = pickle.loads(pickle.dumps(interval))
    assert (copy, copy.std, copy.kind) == (interval, 0.0037, "range")


def test_a_point_fit_has_no_credible_intervals():
    with pytest.raises(InputError, match="no posterior"):
        quick({letter: {"0": 5, "1": 5} for letter in "XYZ"}).credible()


def test_a_large_sic_state_needs_no_fit_for_each_fold(monkeypatch):
    rng = np.random.default_rng(10)
    target, truth = oracles.noisy_ghz(3)
    counts = rng.multinomial(20_000, Measurement.from_label("SSS").probabilities(truth))
    folded = quick(counts, measurement="sic").fidelity(target)
    monkeypatch.setattr(crossfit, "LARGE_DIM", 4)
    found = quick(counts, measurement="sic")
    assert found.fidelity(target) == pytest.approx(folded, abs=0.05 * folded.std)
    assert "pilots" not in vars(found.crossfit)
