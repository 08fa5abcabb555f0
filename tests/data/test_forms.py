"""The forms in which a program gives its data."""

import json

import numpy as np
import pytest
from data import oracles
from data.oracles import RHO, born, ket, labels

from qdecide.estimators import (
    CountRecord,
    Dataset,
    InputError,
    Measurement,
    Povm,
    as_dataset,
    estimate_state,
    sic_povm,
)
from qdecide.estimators.data.likelihood import Likelihood
from qdecide.estimators.data.stored import records_from_json
from qdecide.estimators.reconstruction import Calibration

COUNTS = oracles.pauli_counts(RHO, 100_000)


def fitted(counts, **options):
    return estimate_state(counts, method="linear", **options).state


def test_marginals_are_the_partial_traces_in_the_order_asked_for():
    first, second = (oracles.random_state(2, np.random.default_rng(seed)) for seed in (1, 2))
    counts = oracles.pauli_counts(oracles.kron([first, np.eye(2) / 2, second]), 100_000)
    assert np.allclose(fitted(counts, qubits=[2, 0]), np.kron(second, first), atol=1e-4)
    errors = [[0.2, 0], [0.1, 0.1], [0, 0.3]]
    whole = as_dataset(counts, qubits=[2, 0], calibration=Calibration(readout_errors=errors))
    kept = as_dataset(counts, qubits=[2, 0], calibration=Calibration(readout_errors=errors[::-2]))
    assert whole.calibration.model_dump_json() == kept.calibration.model_dump_json()


def test_a_marginal_of_expectation_values_keeps_those_on_its_qubits():
    values = {"IX": 0.6, "IY": 0, "IZ": -0.2, "XX": -1, "ZI": 1, "II": 1}
    assert np.allclose(fitted(values, shots=1000, qubits=[0]), [[0.4, 0.3], [0.3, 0.6]])


@pytest.mark.parametrize(
    ("outcome", "options"),
    [
        (lambda bits, herald: f"{herald} {bits}", {"postselect": {2: 1}}),
        (lambda bits, herald: f"{bits} {herald}", {"postselect": {0: 1}}),
        (lambda bits, herald: hex(int(herald + bits, 2)), {"postselect": {2: 1}}),
        (lambda b, herald: f"{b[0]}10{b[1]}{herald}", {"postselect": {0: 1}, "qubits": [1, 4]}),
    ],
)
def test_a_herald_needs_no_letter_in_the_settings(outcome, options):
    counts = {
        setting: {outcome(bits, "1"): n for bits, n in each.items()} | {outcome("10", "0"): 5000}
        for setting, each in COUNTS.items()
    }
    assert as_dataset(counts, **options).labelled() == COUNTS


def test_an_identity_letter_may_have_a_bit_or_none():
    assert as_dataset({"XI": {"0": 3, "1": 4}}).labelled() == {"XI": {"00": 3, "10": 4}}
    assert as_dataset({"XI": [1, 2, 3, 1]}).labelled() == {"XI": {"00": 3, "10": 4}}


def test_short_outcomes_are_read_as_the_option_says():
    counts = {"ZZZZ": {"1": 5, "10": 6}}
    assert as_dataset(counts, outcomes="decimal").labelled() == {"ZZZZ": {"0001": 5, "1010": 6}}
    assert as_dataset(counts, outcomes="unpadded").labelled() == {"ZZZZ": {"0001": 5, "0010": 6}}


def test_counts_that_are_whole_up_to_round_off_are_whole():
    assert as_dataset({"X": {"0": 0.57 * 100, "1": 0.43 * 100}}).labelled() == {
        "X": {"0": 57, "1": 43}
    }


@pytest.mark.parametrize("as_matrices", [False, True])
def test_product_effects_are_kept_as_products(as_matrices):
    rng = np.random.default_rng(3)
    state, chosen = oracles.random_state(8, rng), labels("HVDR", 3)
    kets = np.array([np.exp(2j * rng.random()) * ket(label) for label in chosen])
    times = rng.uniform(1, 5, len(kets))
    counts = np.rint([1e7 * time * born(state, p) for p, time in zip(chosen, times, strict=True)])
    matrices = times[:, None, None] * kets[:, :, None] * kets[:, None].conj()
    options = {"effects": matrices} if as_matrices else {"effects": kets, "exposures": times}
    assert as_dataset(counts, **options).dims == (2, 2, 2)
    assert np.allclose(fitted(counts, **options), state, atol=1e-5)


def test_a_flat_list_of_pauli_bases_becomes_those_settings():
    kets = [ket(oracles.projector(s, bits)) for s in COUNTS for bits in COUNTS[s]]
    counts = [n for each in COUNTS.values() for n in each.values()]
    assert as_dataset(counts, effects=kets).labelled() == COUNTS


def test_entangled_effects_stay_whole():
    rng = np.random.default_rng(4)
    kets = rng.standard_normal((30, 8)).view(complex)
    kets /= np.linalg.norm(kets, axis=1, keepdims=True)
    counts = np.rint(1e7 * np.einsum("ki,ij,kj->k", kets.conj(), RHO, kets).real)
    assert np.allclose(fitted(counts, effects=kets), RHO, atol=1e-5)
    with pytest.raises(InputError, match="measured jointly"):
        as_dataset(counts, effects=kets, qubits=[0])


def test_accidentals_leave_the_true_fidelity_in_its_interval():
    rng, bell = np.random.default_rng(5), np.array([1, 0, 0, 1]) / 2**0.5
    truth = 0.96 * np.outer(bell, bell) + 0.01 * np.eye(4)
    means = {label: 2000 * born(truth, label) + 60 for label in labels("HVDARL", 2)}
    held = 0
    for _ in range(40):
        counts = {label: rng.poisson(mean) for label, mean in means.items()}
        _, low, high = estimate_state(counts, background=60, method="linear").fidelity(bell)
        held += low <= 0.97 <= high
    assert held >= 34
    assert estimate_state(counts, method="linear").fidelity(bell).high < 0.93


def test_records_are_selected_by_round_and_tag_and_survive_json():
    tilted = Measurement.from_angles([(1, 2), (np.pi / 2, np.pi / 2)])
    assert tilted.marginal([1]).label == "Y"
    records = [
        CountRecord.from_shots(
            tilted, [[0, 1]] * n + [[1, 1]], round=n % 2, tags={"t": n // 2}, physical_qubits=[7, 3]
        )
        for n in range(4)
    ]
    dataset = Dataset(records_from_json(json.loads(json.dumps(Dataset(records).to_json()))))
    assert dataset.where(round=1, t=1).records[0].table().tolist() == [0, 0, 3, 1]
    assert {value: part.shots for value, part in dataset.split("t").items()} == {0: 3, 1: 7}
    assert (dataset.measurements, dataset.marginal([1]).physical_qubits) == ((tilted,), (3,))


def test_a_rounded_povm_keeps_its_rank():
    for digits in (3, 4, 6):
        povm = Povm.from_rounded(sic_povm(3).effects.round(digits))
        assert 0 < povm.adjustment < 3 * 10.0**-digits
        assert np.abs(np.linalg.eigvalsh(povm.effects)[:, :-1]).max() < 1e-12
    with pytest.raises(InputError, match="do not sum"):
        Povm.from_rounded(1.02 * sic_povm(2).effects)


@pytest.mark.parametrize(
    ("counts", "options", "cause"),
    [
        ({}, {}, "no counts"),
        ({"X": {"0": 0}}, {}, "no counts"),
        ({"00": 5}, {}, "must map outcomes"),
        ({"XQ": {"00": 5}}, {}, "unknown setting 'XQ'"),
        ({"-X": 0.5}, {"shots": 10}, "no sign"),
        ({"XZ": {"00": -5}}, {}, "'XZ', outcome '00'.*-5"),
        ({"XZ": {"01": 0.5}}, {}, "'01'.*fractional"),
        ({"XZ": {"01": True}}, {}, "whole number"),
        ({"XZ": {"001": 5}}, {}, "'001'.*width 3"),
        ({"XZ": {"0x4": 5}}, {}, "out of range"),
        ({"XZ": {"0": 5, "1": 5}}, {}, "'decimal' or 'unpadded'"),
        ({"XZ": [1, 2, 3]}, {}, "needs 4 counts"),
        ({"XZ": {"01": 5}, "X": {"0": 1}}, {}, "'X' has width 1"),
        ({"X": {"0": 10**400}}, {}, "more than the limit"),
        ({"X": {"0": 5}}, {"measurement": "sic"}, "contradict"),
        ({"X": {"0": 5}}, {"qubit0": "top"}, "qubit0"),
        ({"X": {"0": 5}}, {"exposures": 2}, "exposures does not apply"),
        ({"X": {"0": 5}}, {"shot": 2}, "unknown argument 'shot'"),
        ({"X": {"0": 0.5, "1": 0.5}}, {}, "number of shots"),
        ({"X": 0.5}, {"shots": {"Y": 5}}, "no entry for 'X'"),
        ({"XZ": {"00": 5}}, {"postselect": {0: 1}}, "no shot in which bit 0 is 1"),
        ({"XZ": {"0000": 5}}, {"qubits": [3, 1]}, "rising order"),
        ({"HH": [5, 6]}, {}, "'HH': a projector has one count"),
        ({"HH": 5, "H": 5}, {}, "width 1"),
        ({"HH": 5}, {"qubits": [0]}, "reduced state"),
        ({"H": 5, "V": 5}, {"background": 6}, "exceed"),
        ({"H": 5}, {"calibration": Calibration(readout_errors=[0.1])}, "whole settings"),
        ([1, 2], {}, "must map settings"),
        ([1, 2, 3], {"measurement": "sic"}, "4\\^n entries"),
        ([1, 2.5], {"effects": np.eye(2)}, "counts\\[1\\]"),
        ([1, 2, 3], {"effects": np.eye(2)}, "as many effects"),
        ([1500, 500, 1600, 1200], {"effects": [[1, 0], [0, 1], [1, 1], [1, 1j]]}, "exposures"),
        ([1, 2], {"effects": [np.diag([1, 0]), np.zeros((2, 2))]}, "outcome 1 has counts"),
        ([1], {"effects": [np.diag([1, -1])]}, "not positive"),
        ([1], {"effects": [np.kron(np.diag([2, -1]), np.eye(2))]}, "not positive"),
        ([1], {"effects": np.ones((1, 512))}, "from 2 to 256"),
    ],
)
def test_bad_data_name_their_cause(counts, options, cause):
    with pytest.raises(InputError, match=cause):
        Likelihood.of(as_dataset(counts, **options))
