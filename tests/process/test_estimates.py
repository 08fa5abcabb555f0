"""Channels from counts: Qiskit's conventions, the fits, and whether the intervals hold."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from process.oracles import damping, probabilities, sampled, untidy
from qiskit import QuantumCircuit
from qiskit.circuit.library import CXGate, RXGate, RZZGate
from qiskit.quantum_info import (
    PTM,
    Choi,
    Kraus,
    Operator,
    SuperOp,
    average_gate_fidelity,
    process_fidelity,
    random_hermitian,
    random_quantum_channel,
)

from qdecide.estimators import InputError
from qdecide.estimators.choi import nearest_channel, normalised_factor
from qdecide.estimators.process.channels import pauli_errors
from qdecide.estimators.reconstruction import EstimateWarning
from qdecide.estimators.transfer_matrices import kraus_state, pauli_labels
from qdecide.experiments.process import estimate_process, plot_error_split, plot_transfer_matrix


def true_unitarity(channel):
    block = PTM(channel).data.real[1:, 1:]
    return (block**2).sum() / len(block)


@pytest.fixture(scope="module")
def exact():
    gate, channel = untidy(2)
    counts = sampled(probabilities(channel, "01+r"), 10**8)
    return gate, channel, counts, estimate_process(counts)


def test_every_quantity_has_qiskits_convention(exact):
    gate, channel, _, found = exact
    transfer = PTM(channel).data.real
    assert found.choi == pytest.approx(Choi(channel).data, abs=1e-4)
    assert SuperOp(found).data == pytest.approx(channel.data, abs=1e-4)
    assert found.transfer_matrix == pytest.approx(transfer, abs=1e-4)
    assert found.transfer_intervals()[0] == pytest.approx(transfer, abs=1e-3)
    assert found.transfer_element("IZ", "II").mean == pytest.approx(transfer[3, 0], abs=1e-3)
    assert found.transfer_element("XY", "YZ").mean == pytest.approx(transfer[6, 11], abs=1e-3)
    assert found.fidelity(gate).mean == pytest.approx(process_fidelity(channel, gate), abs=1e-3)
    average = average_gate_fidelity(channel, gate)
    assert found.average_gate_fidelity(gate).mean == pytest.approx(average, abs=1e-3)
    assert found.unitarity().mean == pytest.approx(true_unitarity(channel), abs=1e-3)


def test_a_target_may_have_any_form(exact):
    _, channel, _, found = exact
    circuit = QuantumCircuit(2)
    circuit.cx(0, 1)
    gate = Operator(circuit)
    for target in (circuit, CXGate(), gate, gate.data, [gate.data], Kraus(gate), Choi(gate).data):
        assert found.fidelity(target).mean == pytest.approx(
            process_fidelity(channel, gate), abs=1e-3
        )
    other = SuperOp(gate).compose(damping(0.3), [1])
    assert found.fidelity(other).mean == pytest.approx(process_fidelity(channel, other), abs=1e-3)
    for wrong, cause in [
        (None, "a target is needed"),
        (RXGate(1), "acts on 1 qubit"),
        (0.9 * gate.data, "not unitary"),
        (Choi(gate).data / 4, "does not preserve the trace"),
        (other, "only the process fidelity"),
    ]:
        with pytest.raises(InputError, match=cause):
            found.average_gate_fidelity(wrong)


def test_labels_from_the_left_are_turned_and_plain_targets_refused(exact):
    gate, _, counts, found = exact
    turned = {
        key[::-1]: {name[::-1]: each[[0, 2, 1, 3]] for name, each in own.items()}
        for key, own in counts.items()
    }
    left = estimate_process(turned, qubit0="left")
    assert left.choi == pytest.approx(found.choi, abs=1e-4)
    assert left.fidelity(gate).mean == pytest.approx(found.fidelity(gate).mean, abs=1e-4)
    with pytest.raises(InputError, match="either order"):
        left.fidelity(gate.data)
    with pytest.raises(InputError, match="either order"):
        left.transfer_element("IX", "XX")


@pytest.mark.parametrize("method", ["ml", "hedged", "linear"])
@pytest.mark.parametrize("shots", [1, 300])
def test_every_fit_is_a_channel(method, shots):
    counts = sampled(probabilities(untidy(2, 3)[1], "01+r"), shots, np.random.default_rng(1))
    assert Choi(estimate_process(counts, method=method)).is_cptp(atol=1e-10)


def test_no_channel_is_nearer_than_the_projection_or_likelier_than_the_fit():
    matrix = random_hermitian(16, seed=2).data / 30 + np.eye(16) / 16
    nearest = nearest_channel(matrix, 4)
    counts = sampled(probabilities(untidy(2)[1], "01+r"), 50, np.random.default_rng(2))
    fit = estimate_process(counts).choi_state
    best, slope = fit.likelihood.evaluate(fit.state)
    for seed in range(30):
        other = Choi(random_quantum_channel(4, rank=1 + seed % 3, seed=seed)).data / 4
        assert np.vdot(matrix - nearest, other - nearest).real < 1e-6
        assert np.vdot(slope, other - fit.state).real < 1
    assert best > fit.likelihood.evaluate(Choi(untidy(2)[1]).data / 4)[0]


def test_the_chain_rule_matches_differences():
    factor, slope, step = np.random.default_rng(0).normal(size=(3, 16, 32)).view(complex)
    up, down = (normalised_factor(factor + size * step, 4)[0] for size in (1e-6, -1e-6))
    pulled = normalised_factor(factor, 4)[1](slope)
    assert np.vdot(pulled, step).real == pytest.approx(np.vdot(slope, up - down).real / 2e-6)


def test_the_error_splits_into_a_rotation_and_what_is_left():
    angle, rate, gate = 0.3, 0.04, Operator(CXGate())
    channel = SuperOp(gate.compose(RZZGate(angle))).compose(damping(rate), [0])
    found = estimate_process(sampled(probabilities(channel, "01+r"), 10**7))
    best = (1 + (1 - rate) ** 0.5) ** 2 / 4
    coherent, incoherent = found.error_split(gate)
    assert coherent.mean == pytest.approx(best * np.sin(angle / 2) ** 2, abs=3e-4)
    assert incoherent.mean == pytest.approx(1 - best, abs=3e-4)
    turns, rest = pauli_errors(Choi(channel).data / 4, kraus_state(gate.data[None]))
    labels = pauli_labels(2)[1:]
    assert labels[turns.argmax()] == "ZZ"
    assert {labels[each] for each in np.argsort(rest)[-2:]} == {"IX", "IY"}
    assert turns.sum() + rest.sum() == pytest.approx(1 - process_fidelity(channel, gate))


def test_intervals_hold_under_coherent_and_non_unital_noise():
    rng, held = np.random.default_rng(0), []
    for seed in range(40):
        gate, channel = untidy(1, seed)
        found = estimate_process(sampled(probabilities(channel), 300, rng))
        (_, low, high), transfer = found.transfer_intervals()[:, 1:], PTM(channel).data.real[1:]
        fidelity, unitarity = found.fidelity(gate), found.unitarity()
        assert fidelity.high - fidelity.low < 0.08
        held.append(
            [
                fidelity.low <= process_fidelity(channel, gate) <= fidelity.high,
                unitarity.low <= true_unitarity(channel) <= unitarity.high,
                np.mean((low <= transfer) & (transfer <= high)),
            ]
        )
    assert (np.mean(held, axis=0) >= (0.85, 0.85, 0.92)).all()


def test_the_fidelity_of_a_gate_with_a_noisy_target_does_not_lie_too_high():
    gate, _ = untidy(1)
    target, table = SuperOp(gate).compose(damping(0.3)), probabilities(SuperOp(gate))
    truth, rng = process_fidelity(target, gate), np.random.default_rng(0)
    found = [estimate_process(sampled(table, 666, rng)).fidelity(target) for _ in range(100)]
    assert sum(each.low <= truth <= each.high for each in found) >= 92


def test_inputs_that_do_not_determine_a_channel_give_all_that_the_data_allow():
    counts = sampled(probabilities(SuperOp(np.eye(4)), "01"), 1000)
    with pytest.warns(EstimateWarning, match="6 of its 12 parameters"):
        found = estimate_process(counts)
    # Any turn about Z fits these counts, and so does complete dephasing.
    fidelity, unitarity = found.fidelity(np.eye(2)), found.unitarity()
    assert (fidelity.low < 0.01, fidelity.high > 0.99, fidelity.kind) == (True, True, "range")
    assert (unitarity.low < 1 / 3 + 0.01, unitarity.high > 0.99) == (True, True)
    assert found.fidelity([[0, 1], [1, 0]]).high < 0.02
    assert found.transfer_element("Z", "Z").low > 0.99
    _, low, high = found.transfer_intervals()
    assert (low[1, 1], high[1, 1], low[3, 3] > 0.98) == (-1, 1, True)
    assert Choi(found).is_cptp()


def test_counts_of_no_channel_are_reported():
    counts = sampled(probabilities(SuperOp(np.eye(4))), 1000)
    counts["r"], counts["l"] = counts["l"], counts["r"]
    with pytest.warns(EstimateWarning, match="No channel fits"):
        estimate_process(counts)


def test_counts_of_a_state_or_of_four_qubits_are_refused():
    with pytest.raises(InputError, match="at most 3 qubits"):
        estimate_process({"0000": {"ZZZZ": {"0000": 5}}})
    with pytest.raises(InputError, match="unknown input 'Z'"):
        estimate_process({"Z": {"0": 5}})
    with pytest.raises(InputError, match="as many qubits"):
        estimate_process({"00": {"Z": {"0": 5}}})


def test_the_pictures_show_the_estimate(exact):
    gate, channel, _, found = exact
    matrix, difference, *_ = plot_transfer_matrix(found, Figure(), target=gate).axes
    assert np.asarray(matrix.images[0].get_array()) == pytest.approx(
        PTM(channel).data.real, abs=1e-3
    )
    wanted = (PTM(channel) - PTM(gate)).data.real
    assert np.asarray(difference.images[0].get_array()) == pytest.approx(wanted, abs=1e-3)
    for axes in plot_error_split(found, Figure(), target=gate).axes:
        total = sum(bar.get_height() for bar in axes.patches)
        assert total == pytest.approx(1 - process_fidelity(channel, gate), abs=1e-3)
