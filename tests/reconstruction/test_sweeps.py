"""Many states in one run, and runs through a user's own sampler."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from qiskit import QuantumCircuit, qasm2, transpile
from qiskit.circuit import Parameter
from qiskit.primitives import StatevectorSampler
from qiskit.quantum_info import Statevector, partial_trace
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel

from qdecide.circuits.assembly import ready_qubits
from qdecide.estimators import InputError, sic_povm
from qdecide.experiments import analyse, marginal_tomography, tomography
from qdecide.experiments.reconstruction import plot_entanglement, plot_sweep, tomography_circuits

ANGLES = np.linspace(0, 3, 4)


def partly_entangled(angle):
    circuit = QuantumCircuit(2)
    circuit.ry(angle, 0)
    circuit.cx(0, 1)
    circuit.sx(1)
    return circuit


def misreading(*errors):
    noise = NoiseModel()
    for qubit, error in enumerate(errors):
        noise.add_readout_error([[1 - error / 4, error / 4], [error, 1 - error]], [qubit])
    return AerSimulator(noise_model=noise)


@pytest.mark.parametrize("measurement", ["pauli", "sic"])
def test_a_list_of_circuits_shares_its_qubits_and_one_calibration(measurement):
    circuits = [QuantumCircuit(2), *map(partly_entangled, ANGLES[1:])]
    asked = {"backend": "fake_manila", "method": "ml", "seed": 1}
    sweep = tomography(circuits, None, measurement, physical_qubits=[3, 1], **asked)
    assert {each.physical_qubits for each in sweep} == {(3, 1)}
    assert {tuple(ready_qubits(each)[:2]) for each in sweep.provenance.circuits.values()} == {
        (3, 1)
    }
    assert all(each.calibration is sweep.calibration for each in sweep)
    assert sweep.total_shots == 4 * 9000 + sweep.calibration_shots
    for circuit, each in zip(circuits, sweep, strict=True):
        assert each.fidelity(Statevector(circuit)).mean > 0.88


def test_a_parameter_is_swept_and_plotted(tmp_path):
    angle = Parameter("angle")
    asked = {"parameter_values": {angle: ANGLES}, "method": "hedged", "seed": 1, "out": tmp_path}
    sweep = tomography(partly_entangled(angle), observables=["IZ"], precision=0.03, **asked)
    ends = np.array([each.expectation("IZ") for each in sweep])
    assert ends[:, 0] == pytest.approx(np.cos(ANGLES), abs=0.06)
    assert (ends[:, 2] - ends[:, 1]).max() <= 0.06
    assert sweep[0].total_shots < sweep[2].total_shots / 2
    assert np.allclose(sweep[1].ideal, Statevector(partly_entangled(1)).to_operator().data)
    axes = plot_sweep(analyse(tmp_path), "IZ", Figure().add_subplot())
    assert np.array_equal(axes.lines[0].get_xydata(), np.column_stack([ANGLES, ends[:, 0]]))
    assert axes.get_xlabel() == "angle"


def test_each_point_may_have_its_own_target():
    circuits = [partly_entangled(angle) for angle in ANGLES[:2]]
    sweep = tomography(circuits, shots=500, target=circuits[::-1], method="ml", seed=1)
    assert [each.fidelity().mean for each in sweep] == pytest.approx(
        [np.cos(0.5) ** 2] * 2, abs=0.04
    )


def wide(qubits):
    circuit = QuantumCircuit(qubits)
    for qubit, (tilt, turn) in enumerate(np.random.default_rng(0).uniform(0, 3, (qubits, 2))):
        circuit.u(tilt, turn, 0, qubit)
    circuit.cx(range(0, qubits - 1, 2), range(1, qubits, 2))
    circuit.cz(range(1, qubits - 1, 2), range(2, qubits, 2))
    return circuit


def test_marginals_are_the_reduced_states_in_the_order_asked():
    backend = misreading(0.2, 0, 0.1, 0.05, 0, 0.15)
    groups = [(5, 2), (2, 3), (0, 2, 3)]
    found = marginal_tomography(wide(6), groups, 2000, backend=backend, method="ml", seed=1)
    assert (list(found), len(found.settings)) == (groups, 27)
    assert found.readout_errors[:, 1] == pytest.approx([0.2, 0.1, 0.05, 0.15], abs=0.012)
    state = Statevector(wide(6))
    for key, truth in [
        ((5, 2), partial_trace(state, [0, 1, 3, 4]).reverse_qargs()),
        ((0, 2, 3), partial_trace(state, [1, 4, 5])),
        (3, partial_trace(state, [0, 1, 2, 4, 5])),
    ]:
        assert np.abs(found[key].state - truth.data).max() < 0.03
        assert np.allclose(found[key].ideal, truth.data)
    assert found[5, 2].physical_qubits == (5, 2)
    assert found.get((0, 5)) is None
    with pytest.raises(InputError, match="no group"):
        found[0, 5]


def test_all_neighbours_of_a_wide_circuit_take_nine_settings(tmp_path):
    circuit = QuantumCircuit(70).compose(wide(4))
    circuit.h(68)
    circuit.cx(68, 69)
    marginal_tomography(circuit, "neighbours", 500, method="hedged", seed=1, out=tmp_path)
    found = analyse(tmp_path)
    assert (list(found), found.total_shots) == ([(0, 1), (1, 2), (2, 3), (68, 69)], 4500)
    *_, last = bars = plot_entanglement(found, figure=Figure()).axes[0].patches
    assert [bar.get_center()[0] for bar in bars] == pytest.approx([0.5, 1.5, 2.5, 68.5])
    assert last.get_height() == found[68, 69].concurrence().mean > 0.95


def test_distant_pairs_are_drawn_on_a_map():
    circuit = QuantumCircuit(9)
    circuit.h(8)
    circuit.cx(8, 3)
    found = marginal_tomography(circuit, [(8, 3), (0, 1)], 500, method="hedged", seed=1)
    grid = plot_entanglement(found, figure=Figure()).axes[0].images[0].get_array()
    assert grid[8, 3] == grid[3, 8] == found[8, 3].concurrence().mean > 0.95
    assert grid.count() == 4


@pytest.mark.parametrize("measurement", ["pauli", "sic", sic_povm(4)], ids=str)
def test_plain_circuits_go_through_any_sampler_and_come_back(measurement):
    circuits = tomography_circuits(wide(3), [2, 0], measurement)
    assert not any(each.parameters for each in circuits)
    assert qasm2.dumps(circuits[0])
    sampler = StatevectorSampler(seed=np.random.default_rng(1))
    results = sampler.run(circuits[::-1], shots=20_000 // len(circuits)).result()
    found = circuits.estimate(results, method="ml")
    truth = partial_trace(Statevector(wide(3)), [1]).reverse_qargs().data
    assert np.abs(found.state - truth).max() < 0.04
    counts = [each.join_data().get_counts() for each in list(results)[::-1]]
    assert np.array_equal(circuits.estimate(counts, method="ml").state, found.state)
    with pytest.raises(InputError, match="as many results"):
        circuits.estimate(counts * 2)


def test_counts_of_a_billion_shots_are_not_unpacked():
    circuits = tomography_circuits(QuantumCircuit(1))
    counts = [
        {"0": 7 * 10**8, "1": 3 * 10**8},
        {"0": 10**9, "1": 10**9},
        {"1": 10**8, "0": 4 * 10**8},
    ]
    found = circuits.estimate(counts, method="linear")
    assert found.state == pytest.approx(np.array([[0.8, 0.2], [0.2, 0.2]]))
    assert found.total_shots == 35 * 10**8


def test_your_own_pipeline_calibrates_the_circuits_own_qubits():
    backend = misreading(0.2, 0, 0.05)
    circuits = tomography_circuits(wide(3), [2, 0], calibration=True)
    compiled = transpile(circuits, backend, optimization_level=1)
    found = circuits.estimate(backend.run(compiled, shots=5000, seed_simulator=1).result())
    assert found.readout_errors[:, 1] == pytest.approx([0.05, 0.2], abs=0.02)
    assert found.fidelity().mean > 0.98
