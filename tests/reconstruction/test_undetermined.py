import numpy as np
import pytest
from qiskit import quantum_info
from reconstruction import oracles

from qdecide.estimators import estimate_state, relative_entropy
from qdecide.estimators.reconstruction import EstimateWarning

pytestmark = pytest.mark.filterwarnings("ignore:The settings do not determine")


@pytest.mark.parametrize("shots", [1000, 10**7])
def test_one_setting_allows_everything_from_a_mixture_to_a_bell_state(shots):
    with pytest.warns(EstimateWarning, match="12 of its 15"):
        found = estimate_state({"ZZ": {"00": shots // 2, "11": shots // 2}}, method="ml")
    near = 20 / shots + 1e-3
    for interval, ends in (
        (found.purity(), (0.5, 1)),
        (found.entropy(), (0, np.log(2))),
        (found.fidelity(np.array([1, 0, 0, 1j]) / 2**0.5), (0, 1)),
        (found.negativity([1]), (0, 0.5)),
        (found.concurrence(), (0, 1)),
    ):
        assert interval.kind == "range"
        assert interval.low <= ends[0] < ends[1] <= interval.high
        assert interval[1:] == pytest.approx(ends, abs=2 * near)
    own = found.interval(lambda rho: np.trace(rho @ rho))
    assert (own.kind, own[1:]) == ("explored", pytest.approx((0.5, 1), abs=near))
    assert found.expectation("IZ").kind == "confidence"
    assert found.expectation("IZ").std == pytest.approx(shots**-0.5, rel=0.01)


def test_a_range_is_what_positivity_leaves_of_the_ball():
    counts = {"X": {"0": 800_000, "1": 200_000}, "Z": {"0": 500_000, "1": 500_000}}
    found = estimate_state(counts, method="ml")
    assert found.expectation("Y")[1:] == pytest.approx((-0.8, 0.8), abs=0.004)
    assert found.expectation("Y").high > 0.8
    assert found.purity()[1:] == pytest.approx((0.68, 1), abs=0.004)


def test_two_settings_bound_a_ghz_fidelity_as_the_known_witness_does():
    """F is at least P + <XXX>/2 - 1/2, for the population P of 000 and 111, and at most P."""
    rng = np.random.default_rng(1)
    target, _ = oracles.noisy_ghz(3)
    truth = 0.9 * oracles.projector(target) + 0.1 * np.eye(8) / 8
    found = estimate_state(oracles.pauli_counts(truth, 10**6, rng, ["XXX", "ZZZ"]), method="ml")
    assert found.fidelity(target)[1:] == pytest.approx((0.875, 0.925), abs=0.003)


def test_ranges_cover_random_states_under_random_settings():
    rng = np.random.default_rng(2)
    for trial in range(12):
        truth = oracles.random_state(4, rng, 1 + trial % 3)
        target = np.linalg.eigh(truth)[1][:, -1]
        settings = list(rng.choice(oracles.labels(2), 3 + trial % 6, replace=False))
        found = estimate_state(oracles.pauli_counts(truth, 2000, rng, settings), method="ml")
        exact = quantum_info.DensityMatrix(truth)
        for interval, value in (
            (found.fidelity(target, level=0.999), np.linalg.eigvalsh(truth)[-1]),
            (found.entropy(level=0.999), quantum_info.entropy(exact, np.e)),
            (found.negativity(level=0.999), quantum_info.negativity(exact, [0])),
        ):
            assert interval.low - 1e-7 <= value <= interval.high + 1e-7


@pytest.mark.parametrize("is_listed", [False, True])
def test_a_part_that_is_measured_has_confidence_intervals(is_listed):
    truth = np.kron(oracles.random_state(2, np.random.default_rng(3)), np.diag([0.7, 0.3]))
    counts = oracles.pauli_counts(truth, 5000, np.random.default_rng(4), ["ZX", "ZY", "ZZ"])
    effects, numbers = oracles.effects_and_counts(counts)
    found = estimate_state(
        **{"counts": numbers, "effects": effects} if is_listed else {"counts": counts}, method="ml"
    )
    measured, unmeasured = found.reduced([0]), found.reduced([1])
    assert (measured.undetermined, unmeasured.undetermined) == (0, 2)
    assert (measured.purity().kind, unmeasured.purity().kind) == ("confidence", "range")
    assert measured.purity().mean == pytest.approx(0.58, abs=4 * measured.purity().std)
    assert measured.purity().std == pytest.approx(0.4 * (0.84 / 5000) ** 0.5, rel=0.15)
    assert not measured.notes


def test_the_default_state_takes_no_side_on_a_phase_that_was_not_measured():
    """<XXXXX> = 0.8 fits pure states of either phase, and chains stay near one of them."""
    truth = oracles.dephased_ghz(5, 0, 0.1)[1]
    counts = oracles.pauli_counts(truth, 1000, np.random.default_rng(5), ["XXXXX", "ZZZZZ"])
    fits = [estimate_state(counts, method=each, seed=1).state for each in ("bayes", "hedged")]
    ours, hedged = relative_entropy(truth, fits)
    assert ours < 2 * hedged


def test_settings_that_measure_nothing_allow_every_state():
    found = estimate_state({"II": {"00": 10}}, seed=1)
    assert found.purity()[1:] == pytest.approx((0.25, 1))
