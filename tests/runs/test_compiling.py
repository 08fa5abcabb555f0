"""What the transpiler may and may not do to a user's circuit."""

import numpy as np
import pytest
from qiskit import QuantumCircuit
from qiskit.circuit import Gate, Parameter
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.quantum_info import DensityMatrix, Kraus, Statevector, partial_trace
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, pauli_error
from qiskit_ibm_runtime.circuit import MidCircuitMeasure, MidCircuitReset
from qiskit_ibm_runtime.fake_provider import FakeFractionalBackend

from qdecide.circuits.assembly import measured, prepared, ready_qubits
from qdecide.circuits.transforms.structure import halves, nested_instructions
from qdecide.circuits.transforms.user import user_state
from qdecide.estimators import InputError
from qdecide.experiments import tomography
from qdecide.experiments.backends.compiling import compile_for
from qdecide.experiments.backends.device import Device, find_device
from qdecide.experiments.backends.scheduling import duration


def as_written(backend, source, **options):
    circuit = user_state(source, keep_parameters=True).circuit
    turns = QuantumCircuit(circuit.num_qubits)
    turns.h([0, 0])
    whole = prepared(circuit, measured(turns, [0], "read"), circuit.num_qubits)
    return compile_for(find_device(backend), whole, optimise=False, **options)


@pytest.mark.parametrize("backend", ["fake_boston", "fake_brisbane"])
def test_gates_and_barriers_survive_beside_gates_that_need_translating(backend):
    circuit = QuantumCircuit(2)
    circuit.h(0)
    for _ in range(5):
        circuit.x([1] * 200)
        circuit.barrier()
        circuit.h([0, 0])
    head, tail = halves(as_written(backend, circuit))
    assert {"x": 1000, "sx": 11, "barrier": 5}.items() <= head.count_ops().items()
    assert tail.count_ops() == {"measure": 1}


@pytest.mark.parametrize("angle", [-2.5, 0.4, 2.0, 7.0, Parameter("angle")])
def test_fractional_gates_keep_their_bounds(angle):
    circuit, backend = QuantumCircuit(2, 1), FakeFractionalBackend()
    circuit.h([0, 1])
    circuit.rzz(angle, 0, 1)
    compiled = as_written(backend, circuit)
    head, places = halves(compiled)[0], ready_qubits(compiled)
    values = [-2.5] * circuit.num_parameters
    others = [qubit for qubit in range(5) if qubit not in places]
    state = partial_trace(Statevector(head.assign_parameters(values)), others)
    np.testing.assert_allclose(state, DensityMatrix(circuit.assign_parameters(values)), atol=1e-9)
    assert ("rzz" in head.count_ops()) == isinstance(angle, float)

    circuit.measure(0, 0)
    with circuit.if_test((0, 1)):
        circuit.rzz(angle, 0, 1)
    for each in nested_instructions(as_written(backend, circuit)):
        assert each.name != "rzz" or 0 <= each.params[0] <= np.pi / 2


def test_pinned_qubits_hold_their_states_once_routing_is_done():
    circuit, pins = QuantumCircuit(3), [4, 0, 2]
    circuit.ry(0.4, 0)
    circuit.h(1)
    circuit.ccx(0, 1, 2)
    circuit.cx(2, 0)
    circuit.t(1)
    compiled = as_written("fake_manila", circuit, layout=pins, at_barrier=True)
    assert ready_qubits(compiled) == pins
    expected = QuantumCircuit(5).compose(circuit, pins)
    assert Statevector(halves(compiled)[0]).equiv(Statevector(expected))


def test_an_opening_reset_is_kept_only_where_it_is_noisy():
    circuit, noise = QuantumCircuit(1), NoiseModel()
    circuit.reset(0)
    circuit.x(0)
    noise.add_all_qubit_quantum_error(pauli_error([("X", 0.1), ("I", 0.9)]), "reset")
    for backend in ("aer", "fake_miami", AerSimulator()):
        assert "reset" not in as_written(backend, circuit).count_ops()
    assert "reset" in as_written(AerSimulator(noise_model=noise), circuit).count_ops()
    circuit.reset(0)
    with pytest.raises(InputError, match="fake_miami cannot run the circuit: it has no reset"):
        as_written("fake_miami", circuit)


def test_a_real_device_refuses_channels_and_given_states():
    real, circuit = Device("ibm_test", "ibm", FakeFractionalBackend()), QuantumCircuit(1)
    circuit.append(Kraus([np.diag([1, 0]), np.diag([0, 1])]), [0])
    for source in (circuit, Statevector([0.6, 0.8]), DensityMatrix(np.eye(2) / 2)):
        with pytest.raises(InputError, match=r"can only be simulated.*ibm_test"):
            as_written(real, source)


def test_a_shot_lasts_as_long_as_qiskit_says():
    circuit, target = QuantumCircuit(3), find_device("fake_boston").target
    circuit.h(0)
    circuit.cx([0, 1, 2], [1, 2, 0])
    circuit.delay(800, 1)
    compiled = as_written("fake_boston", circuit)
    assert duration(compiled, target) == pytest.approx(compiled.estimate_duration(target))


def test_aers_matrix_product_states_take_more_qubits_than_their_target_admits():
    circuit, backend = QuantumCircuit(70), AerSimulator(method="matrix_product_state")
    circuit.x(69)
    circuit.cx(range(69, 0, -1), range(68, -1, -1))
    counts = backend.run(as_written(backend, circuit), shots=5).result().get_counts()
    assert counts == {"1": 5}


@pytest.mark.parametrize("backend", ["fake_manila", AerSimulator()])
def test_any_circuit_is_compiled_by_what_its_gates_do(backend):
    own, circuit = QuantumCircuit(1, name="x"), QuantumCircuit(1)
    own.z(0)
    with circuit.box():
        circuit.append(own.to_gate(), [0])
    assert compile_for(find_device(backend), circuit).count_ops().keys() <= {"rz", "z"}


def test_ibms_own_measurements_and_resets_reach_only_a_real_device():
    circuit, fake = QuantumCircuit(1, 1), find_device("fake_boston")
    circuit.h(0)
    circuit.append(MidCircuitMeasure(), [0], [0])
    circuit.append(MidCircuitReset(), [0])
    real = as_written(Device("ibm_test", "ibm", fake.backend), circuit)
    assert {"measure_2": 1, "reset_2": 1}.items() <= real.count_ops().items()
    for backend in ("aer", fake):
        assert {"measure": 2, "reset": 1}.items() <= as_written(
            backend, circuit
        ).count_ops().items()


@pytest.mark.parametrize("backend", ["aer", "fake_manila"])
def test_every_standard_gate_can_be_compiled_and_has_its_ideal_state(backend):
    circuit, rng = QuantumCircuit(4), np.random.default_rng(0)
    circuit.h(range(4))
    for gate in get_standard_gate_name_mapping().values():
        if isinstance(gate, Gate) and gate.num_qubits:
            bound = gate.base_class(*rng.uniform(0, 6, len(gate.params)))
            circuit.append(bound, rng.permutation(4)[: gate.num_qubits].tolist())
    result = tomography(circuit, shots=1, method="linear", backend=backend, calibration=False)
    np.testing.assert_allclose(result.ideal, DensityMatrix(circuit).data, atol=1e-9)
