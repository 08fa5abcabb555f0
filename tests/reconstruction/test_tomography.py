import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, transpile
from qiskit.circuit import Parameter
from qiskit.circuit.library import RXGate
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Pauli, Statevector, partial_trace
from qiskit.transpiler import CouplingMap
from qiskit_aer import AerSimulator
from qiskit_aer.noise import (
    NoiseModel,
    amplitude_damping_error,
    coherent_unitary_error,
    depolarizing_error,
    phase_damping_error,
)
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

from qdecide.circuits.assembly import ready_qubits
from qdecide.estimators import InputError, estimate_state, sic_povm
from qdecide.estimators.reconstruction import EstimateWarning
from qdecide.experiments import plan, resume, tomography
from qdecide.experiments.reconstruction import tomography_study


def three_different():
    """|+>, |1> and |+i> on qubits 0, 1 and 2, in two registers, and then measured."""
    circuit = QuantumCircuit(QuantumRegister(1, "a"), QuantumRegister(2, "b"))
    circuit.h([0, 2])
    circuit.x(1)
    circuit.s(2)
    circuit.measure_all()
    return circuit


def entangled():
    circuit = QuantumCircuit(3)
    circuit.ry(0.7, 0)
    circuit.rx(1.1, 1)
    circuit.cx([0, 2, 1], [2, 1, 0])
    circuit.s(2)
    circuit.h(0)
    return circuit


def line(qubits):
    return GenericBackendV2(qubits, coupling_map=CouplingMap.from_line(qubits), seed=1)


@pytest.mark.parametrize("measurement", ["pauli", "sic", "pauli6", sic_povm(4)], ids=str)
def test_a_subset_of_qubits_comes_in_the_order_asked(measurement):
    found = tomography(three_different(), [2, 0], measurement, 20_000, method="ml", seed=1)
    assert found.fidelity(Statevector.from_label("+r")).mean > 0.98
    assert "3 final measurements were dropped" in str(found)
    again = estimate_state(found.counts, measurement=found.measurement, method="ml")
    assert np.array_equal(again.state, found.state)


def test_an_entangled_part_is_mixed_and_the_seed_decides():
    truth = partial_trace(Statevector(entangled()), [1]).data
    found, again = (tomography(entangled(), [0, 2], shots=2000, seed=1) for _ in range(2))
    assert np.allclose(found.ideal, truth)
    assert np.abs(found.state - truth).max() < 0.03
    assert np.array_equal(found.state, again.state)
    assert found.calibration is None


def test_a_mid_circuit_measurement_is_kept():
    circuit = QuantumCircuit(QuantumRegister(2), ClassicalRegister(1, "outcome"))
    circuit.ry(2 * np.arcsin(0.2**0.5), 0)
    circuit.measure(0, 0)
    with circuit.if_test((0, 0)):
        circuit.x(1)
    found = tomography(circuit, method="linear", seed=1)
    assert np.abs(found.state - np.diag([0, 0.2, 0.8, 0])).max() < 0.05
    assert found.ideal is None


def test_the_ideal_state_follows_a_reset():
    circuit = QuantumCircuit(1)
    circuit.initialize([0.6, 0.8j])
    assert tomography(circuit, method="linear").ideal[1, 0] == pytest.approx(0.48j)
    circuit.reset(0)
    assert np.allclose(tomography(circuit, method="linear").ideal, np.diag([1, 0]))


def test_a_routed_circuit_keeps_its_place_on_a_large_device():
    device = line(30)
    routed = transpile(entangled(), device, initial_layout=[20, 23, 21], seed_transpiler=1)
    truth = Statevector(entangled())
    assert tomography(routed, method="ml", seed=1).fidelity(truth).mean > 0.99
    ready = plan(tomography_study(routed, [2, 0], method="ml"), 1000, backend=device, seed=1)
    places = routed.layout.final_index_layout()
    assert ready_qubits(ready.compiled[0])[:2] == [places[2], places[0]]
    part = partial_trace(truth, [1]).reverse_qargs().data
    assert np.abs(ready.run().state - part).max() < 0.07


@pytest.mark.parametrize(("measurement", "shots"), [("pauli", 2000), ("sic", 20_000)])
def test_calibration_is_the_default_under_noise_and_removes_it(measurement, shots):
    noise = NoiseModel()
    noise.add_readout_error([[0.75, 0.25], [0.05, 0.95]], [2])
    noise.add_all_qubit_quantum_error(depolarizing_error(0.2, 2), ["cz"])
    asked = {"backend": AerSimulator(noise_model=noise), "seed": 1, "method": "linear"}
    truth = Statevector.from_label("+r")
    found = tomography(three_different(), [2, 0], measurement, shots, **asked)
    assert found.fidelity(truth).mean > 0.97
    for calibration, low, high in ((False, 0, 0.88), (found.calibration, 0.97, 1)):
        other = tomography(
            three_different(), [2, 0], measurement, shots, calibration=calibration, **asked
        )
        assert low < other.fidelity(truth).mean <= high


def test_calibration_meets_the_routed_measurement_of_each_qubit():
    """On a line the ancillas need swaps, and each physical qubit is misread in its own way."""
    device = line(6)
    for qubit in range(6):
        device.target["measure"][qubit,].error = 0.04 * qubit
    asked = {"backend": device, "method": "ml", "calibration_repeats": 1, "seed": 1}
    found = tomography(entangled(), None, "sic", 100_000, **asked)
    assert found.fidelity(Statevector(entangled())).mean > 0.93
    raw = estimate_state(found.counts, method="linear")
    assert raw.fidelity(Statevector(entangled())).mean < 0.7


def test_what_cannot_be_done_is_refused_before_any_shot():
    unbound = QuantumCircuit(1)
    unbound.rx(Parameter("angle"), 0)
    inverse = QuantumCircuit(1)
    inverse.rx(1 / Parameter("time"), 0)
    for circuit, options, cause in [
        (inverse, {"parameter_values": [1, 0]}, "value"),
        (unbound, {}, "unbound parameters"),
        (QuantumCircuit(9), {}, "marginal_tomography"),
        (QuantumCircuit(3), {"measurement": sic_povm(4)}, "multiple of 2"),
        (QuantumCircuit(2), {"measurement": "best"}, "unknown measurement"),
        (QuantumCircuit(2), {"method": "minimax"}, "one qubit"),
        (QuantumCircuit(2), {"prior": "nice"}, "unknown prior"),
        (QuantumCircuit(2), {"calibration": "yes"}, "calibration must"),
        (QuantumCircuit(11), {"measurement": "sic"}, "at most 10"),
        (QuantumCircuit(2), {"shots": 10, "total_shots": 900}, "not both"),
        (QuantumCircuit(2), {"shots": 10, "precision": 0.1}, "cap them"),
        (QuantumCircuit(2), {"total_shots": 20}, "at least 36"),
        (QuantumCircuit(2), {"settings": ["ZZ"], "precision": 0.1}, "all the settings"),
        (QuantumCircuit(2), {"settings": ["ZI"]}, "X, Y or Z"),
        (QuantumCircuit(2), {"target": QuantumCircuit(3)}, "target has 3"),
        (QuantumCircuit(2), {"physical_qubits": [1]}, "one for each"),
        ([QuantumCircuit(2), QuantumCircuit(1)], {}, "1 and 2 qubits"),
        (unbound, {"parameter_values": {"phase": [1, 2]}}, "each of"),
        (QuantumCircuit(2), {"shots": 0}, "shots must"),
    ]:
        with pytest.raises(InputError, match=cause):
            tomography(circuit, **options)


def test_counts_outlive_a_sampler_that_gives_up(monkeypatch):
    monkeypatch.setitem(estimate_state.__kwdefaults__, "max_steps", 5)
    with pytest.warns(EstimateWarning, match="did not converge"):
        found = tomography(three_different(), [1], seed=1)
    assert found.method == "hedged"
    assert "did not converge" in found.notes[0]
    assert found.counts["Z"] == {"1": 1000}


def ghz(qubits):
    circuit = QuantumCircuit(qubits)
    circuit.h(0)
    for qubit in range(1, qubits):
        circuit.cx(qubit - 1, qubit)
    return circuit


GATE_NOISE = {
    "depolarising": depolarizing_error(0.01, 1),
    "damping": amplitude_damping_error(0.01),
    "dephasing": phase_damping_error(0.02),
    "over-rotation": coherent_unitary_error(RXGate(0.06).to_matrix()),
}


@pytest.mark.parametrize("measurement", ["pauli", "sic"])
@pytest.mark.parametrize("kind", GATE_NOISE)
def test_the_errors_of_the_measuring_gates_are_not_taken_for_the_states(kind, measurement):
    """The state is made by gates without noise, so all that is wrong lies in the measurement."""
    noise = NoiseModel(["rz", "cx", "ry"])
    noise.add_all_qubit_quantum_error(GATE_NOISE[kind], ["sx", "x"])
    noise.add_all_qubit_readout_error([[0.98, 0.02], [0.05, 0.95]])
    circuit = QuantumCircuit(2)
    circuit.ry(0.5, 0)
    circuit.cx(0, 1)
    circuit.ry(0.9, 0)
    circuit.rz(0.6, 0)
    asked = {"backend": AerSimulator(noise_model=noise), "method": "ml", "seed": 1}
    found = tomography(circuit, [0], measurement, 100_000, calibration_repeats=1, **asked)
    truth = partial_trace(Statevector(circuit), [1])
    for label in "XYZ":
        _, low, high = found.expectation(label, level=0.999)
        assert low < truth.expectation_value(Pauli(label)).real < high < low + 0.07
    if (kind, measurement) == ("depolarising", "pauli"):
        assert found.readout_errors[0] == pytest.approx([0.02, 0.05], abs=0.003)


def test_gates_too_poor_for_their_sequences_widen_the_interval():
    """Sixteen such gates leave nothing of a state, so the sequences understate their error."""
    noise = NoiseModel(["rz", "cx", "ry"])
    noise.add_all_qubit_quantum_error(amplitude_damping_error(0.3), ["sx"])
    asked = {"backend": AerSimulator(noise_model=noise), "method": "linear", "seed": 1}
    circuit = QuantumCircuit(1)
    circuit.ry(2.5, 0)
    _, low, high = tomography(circuit, shots=20_000, **asked).expectation("Y")
    assert low < 0 < high


def test_noisy_gates_under_a_perfect_readout_leave_the_fidelity_as_it_is():
    circuit, noise = QuantumCircuit(2), NoiseModel()
    circuit.sx(0)
    circuit.cx(0, 1)
    noise.add_all_qubit_quantum_error(depolarizing_error(0.01, 1), ["sx", "x"])
    noise.add_all_qubit_quantum_error(depolarizing_error(0.05, 2), ["cx"])
    found = tomography(circuit, backend=AerSimulator(noise_model=noise), shots=10_000, seed=1)
    truth = 0.95 * 0.995 + 0.05 / 4
    assert found.fidelity().mean == pytest.approx(truth, abs=0.004)
    assert found.uncalibrated.fidelity(found.ideal).mean == pytest.approx(truth - 0.0095, abs=0.004)


def test_no_circuit_has_a_pulse_that_it_does_not_need():
    circuits = plan(tomography_study(QuantumCircuit(2)), 10, backend="fake_manila").circuits
    pulses = {
        name: sum(map(each.count_ops().get, ("sx", "x"), (0, 0))) for name, each in circuits.items()
    }
    assert {name: count for name, count in pulses.items() if count < 10} == {
        "state pulses 00": 0,
        "state pulses 01": 1,
        "state pulses 10": 1,
        "state pulses 11": 2,
        "zero": 0,
        "one": 2,
    }


def test_a_calibration_knows_its_qubits_and_holds_on_no_others():
    asked = {"backend": "fake_manila", "method": "linear", "shots": 100, "seed": 1}
    first = tomography(ghz(2), physical_qubits=[2, 1], **asked)
    saved = first.calibration
    assert (saved.device, saved.physical_qubits) == ("fake_manila", (2, 1))
    assert tomography(ghz(2), calibration=saved, **asked).physical_qubits == (2, 1)
    turned = tomography(ghz(2), calibration=saved, physical_qubits=[1, 2], **asked)
    assert np.array_equal(turned.readout_errors, first.readout_errors[::-1])
    assert turned.total_shots == 900
    elsewhere = transpile(ghz(2), FakeManilaV2(), initial_layout=[3, 4])
    with pytest.raises(InputError, match=r"physical qubits \[2, 1\].*\[3, 4\]"):
        tomography(elsewhere, calibration=saved, **asked)
    with pytest.raises(InputError, match="taken on fake_manila"):
        tomography(ghz(2), calibration=saved, **asked | {"backend": "fake_lima"})
    for part in ("physical qubits 2, 1", "Physical qubit 2 reads 0 as 1", "uncalibrated", "┤ H ├"):
        assert part in str(first)


def test_a_calibration_does_not_hold_on_another_simulator_of_the_same_name():
    def misreading(error):
        noise = NoiseModel()
        noise.add_all_qubit_readout_error([[1 - error, error], [error, 1 - error]])
        return AerSimulator(noise_model=noise)

    asked = {"method": "linear", "shots": 100, "seed": 1}
    saved = tomography(ghz(2), backend=misreading(0.02), **asked).calibration
    again = tomography(ghz(2), [1], backend=misreading(0.02), calibration=saved, **asked)
    assert again.calibration_shots == 0
    for calibration, qubits in ((saved, None), (again.calibration, [1])):
        with pytest.raises(InputError, match="under other noise"):
            tomography(ghz(2), qubits, backend=misreading(0.2), calibration=calibration, **asked)
    saved = tomography(ghz(2), backend=GenericBackendV2(2, seed=1), **asked).calibration
    with pytest.raises(InputError, match="under other noise"):
        tomography(ghz(2), backend=GenericBackendV2(2, seed=2), calibration=saved, **asked)


def test_the_sic_gets_the_shots_of_all_pauli_settings():
    assert tomography(ghz(3), measurement="sic", method="linear", seed=1).total_shots == 27_000


def test_a_target_may_be_a_circuit_and_is_by_default_the_ideal_state():
    other = QuantumCircuit(3)
    other.h(0)
    found = tomography(three_different(), [2, 0], shots=2000, target=other, method="ml", seed=1)
    assert np.allclose(found.target, Statevector.from_label("+0").to_operator().data)
    assert found.fidelity().mean == pytest.approx(0.5, abs=0.03)
    assert found.fidelity(found.ideal).mean > 0.99


@pytest.mark.parametrize("is_final", [False, True])
def test_post_selection_keeps_the_heralded_state(is_final):
    circuit = QuantumCircuit(2, 2)
    circuit.ry(1.0, 0)
    circuit.cx(0, 1)
    circuit.s(1)
    circuit.h(0)
    circuit.measure(0, 1)
    if not is_final:
        circuit.reset(0)
    found = tomography(circuit, None if is_final else [1], postselect={1: 1}, method="ml", seed=1)
    assert found.fidelity([np.cos(0.5), -1j * np.sin(0.5)]).mean > 0.99
    assert found.fidelity().mean > 0.99
    assert (found.total_shots, found.data.shots) == (3000, pytest.approx(1500, abs=120))


def test_own_settings_get_their_own_shots_and_a_random_subset_is_kept(tmp_path):
    with pytest.warns(EstimateWarning, match="do not determine"):
        found = tomography(ghz(2), settings={"xx": 70, "ZY": 333}, method="ml", seed=1)
    assert {s: sum(own.values()) for s, own in found.counts.items()} == {"XX": 70, "ZY": 333}
    with pytest.warns(EstimateWarning):
        first = tomography(ghz(3), shots=10, settings=5, method="ml", out=tmp_path)
    with pytest.warns(EstimateWarning):
        longer = resume(tmp_path, budget=30)
    assert (len(first.counts), longer.counts.keys()) == (5, first.counts.keys())
    assert longer.total_shots == 150
