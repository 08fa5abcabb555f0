import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, transpile
from qiskit.circuit import Parameter
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Statevector, partial_trace
from qiskit.transpiler import CouplingMap
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error

from qdecide.circuits.assembly import ready_qubits
from qdecide.estimators import InputError, estimate_state, sic_povm
from qdecide.estimators.reconstruction import EstimateWarning
from qdecide.experiments import plan, tomography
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


def test_only_a_reset_of_a_used_qubit_leaves_no_ideal_state():
    circuit = QuantumCircuit(1)
    circuit.initialize([0.6, 0.8j])
    assert tomography(circuit, method="linear").ideal[1, 0] == pytest.approx(0.48j)
    circuit.reset(0)
    assert tomography(circuit, method="linear").ideal is None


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
    for circuit, options, cause in [
        (unbound, {}, "unbound parameters"),
        (QuantumCircuit(7), {}, "at most 6 qubits"),
        (QuantumCircuit(3), {"measurement": sic_povm(4)}, "cannot share out"),
        (QuantumCircuit(2), {"measurement": "best"}, "unknown measurement"),
        (QuantumCircuit(2), {"method": "minimax"}, "one qubit"),
        (QuantumCircuit(2), {"prior": "nice"}, "unknown prior"),
        (QuantumCircuit(2), {"calibration": "yes"}, "calibration must"),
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
