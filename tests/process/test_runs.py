"""Channels from circuits: inputs, calibration, placement, sweeps, folders and the command."""

import json

import numpy as np
import pytest
from process.oracles import damping, probabilities, sampled, untidy
from qiskit import QuantumCircuit, qasm2
from qiskit.circuit import Parameter
from qiskit.circuit.library import CXGate, RXGate, SXGate
from qiskit.quantum_info import (
    PTM,
    Choi,
    Kraus,
    Operator,
    Pauli,
    SuperOp,
    process_fidelity,
    random_clifford,
)
from qiskit_aer import AerSimulator
from qiskit_aer.noise import (
    NoiseModel,
    QuantumError,
    ReadoutError,
    coherent_unitary_error,
    depolarizing_error,
    pauli_error,
)

from qdecide.circuits.assembly import ready_qubits
from qdecide.circuits.process.readout import ProcessReadout, process_alone, start_position
from qdecide.circuits.transforms.structure import active_qubits, on_qubits
from qdecide.estimators import InputError
from qdecide.estimators.reconstruction import Calibration
from qdecide.experiments import estimate_process, plan, process_study, process_tomography, resume
from qdecide.experiments.cli.main import main


def near(interval, value, errors=3.5):
    return abs(interval.mean - value) <= errors * interval.std


def test_a_run_finds_an_untidy_channel_and_chosen_settings_narrow_its_fidelity():
    gate, channel = untidy(2)
    even = process_tomography(Kraus(channel), shots=300, seed=1)
    chosen = process_tomography(Kraus(channel), target=gate, total_shots=97_200, seed=1)
    assert even.total_shots == chosen.total_shots == chosen.data.shots == 97_200
    assert np.abs(even.choi - Choi(channel).data).max() < 0.04
    assert near(even.fidelity(gate), process_fidelity(channel, gate))
    assert near(chosen.fidelity(), process_fidelity(channel, gate))
    assert chosen.fidelity().std < 0.7 * even.fidelity(gate).std
    assert chosen.notes == [note for note in chosen.notes if "chosen" in note]


def test_three_qubits_keep_their_order():
    circuit = QuantumCircuit(3)
    circuit.ry(0.7, 0)
    circuit.ccx(0, 1, 2)
    circuit.s(1)
    found = process_tomography(circuit, shots=3, seed=1)
    assert process_fidelity(found, Operator(circuit)) > 0.97


def test_other_qubits_start_in_zero_and_noise_is_no_part_of_the_default_target():
    circuit = QuantumCircuit(3)
    circuit.reset(2)
    circuit.cry(1.0, 0, 2)
    circuit.cx(2, 0)
    found = process_tomography(circuit, [0], total_shots=50_000, seed=1)
    assert np.abs(found.choi - Choi(damping(np.sin(0.5) ** 2)).data).max() < 0.02
    circuit = QuantumCircuit(1)
    circuit.reset(0)
    assert process_tomography(circuit, seed=1).transfer_element("Z", "I").low > 0.99
    circuit = QuantumCircuit(1)
    circuit.h(0)
    circuit.append(depolarizing_error(0.2, 1), [0])
    assert near(process_tomography(circuit, seed=1).fidelity(), 0.85)


def test_a_coherent_error_in_the_circuit_is_noise_too():
    circuit = QuantumCircuit(1)
    circuit.h(0)
    circuit.append(coherent_unitary_error(RXGate(0.5).to_matrix()), [0])
    found = process_tomography(circuit, seed=1)
    assert near(found.fidelity(), np.cos(0.25) ** 2)
    assert near(found.error_split().coherent, np.sin(0.25) ** 2)


def test_each_variant_prepares_the_input_that_its_record_names():
    readout, rng = ProcessReadout(1), np.random.default_rng(0)
    tilted = np.column_stack([rng.uniform(0.1, 1.4, (4, 4)), [0, 1, 0, 1]])
    whole = readout.circuit(QuantumCircuit(1))
    for setting in np.vstack([readout.settings(), tilted]):
        for variant in (*readout.variants(setting[None]), ""):
            gates, values = readout.opening(whole, variant, QuantumCircuit.copy), setting[None]
            columns = readout.parameters(values, variant)
            gates.assign_parameters([columns[each.name][0] for each in gates.parameters], True)
            ket = Operator(gates).data[:, 0]
            assert np.outer(ket, ket.conj()) == pytest.approx(
                readout.preparation(setting).states[0]
            )


@pytest.mark.parametrize(
    "error",
    [
        depolarizing_error(0.02, 1),
        pauli_error([("Z", 0.015), ("I", 0.985)]),
        Kraus(damping(0.02)),
        coherent_unitary_error(RXGate(0.06).to_matrix()),
    ],
    ids=["depolarising", "dephasing", "damping", "over-rotation"],
)
def test_errors_of_preparation_and_readout_are_not_the_gates(error):
    noise = NoiseModel()
    noise.add_all_qubit_quantum_error(QuantumError(error), ["sx", "x"])
    noise.add_all_qubit_readout_error(ReadoutError([[0.98, 0.02], [0.05, 0.95]]))
    circuit = QuantumCircuit(1)
    circuit.sx(0)
    found = process_tomography(
        circuit, total_shots=200_000, backend=AerSimulator(noise_model=noise), seed=1
    )
    truth = process_fidelity(SuperOp(QuantumError(error)))
    assert near(found.fidelity(), truth, 3)
    assert found.fidelity().std < 0.005
    assert found.uncalibrated.fidelity(SXGate()).high < truth - 0.03
    assert not found.warnings


def test_a_start_in_1_cannot_be_told_from_readout_and_is_in_the_intervals():
    hot = SuperOp(PTM(np.diag([1, 0.96, 0.96, 0.96])))
    gate = Operator(CXGate())
    counts = sampled(probabilities(hot.tensor(hot).compose(gate)), 10**5)
    known = Calibration(counts=[[[980_000, 20_000], [20_000, 980_000]]] * 2)
    found = estimate_process(counts, calibration=known)
    for element in (found.transfer_element("XX", "IX"), found.transfer_element("IX", "XX")):
        assert element.low <= 1 - 1e-3
        assert element.high == 1
    assert found.fidelity(gate).high == 1
    assert found.fidelity(gate).low > 0.997


@pytest.mark.parametrize("pins", [None, (3, 0, 1)])
def test_a_routed_process_starts_where_it_ends(pins):
    circuit = QuantumCircuit(3)
    circuit.ccx(0, 1, 2)
    circuit.t(0)
    ready = plan(process_study(circuit, physical_qubits=pins), 10**5, backend="fake_manila")
    compiled = ready.compiled[0]
    places = ready_qubits(compiled)[:3]
    assert pins in (None, tuple(places))
    prepared = {
        compiled.find_bit(each.qubits[0]).index
        for each in compiled.data[: start_position(compiled)]
    }
    assert prepared == set(places)
    body = process_alone(compiled)
    order = [body.qubits[each] for each in dict.fromkeys(places + active_qubits(body))]
    gates = on_qubits(body, order, [each for each in body.data if each.name != "barrier"])
    block = Operator(gates.remove_final_measurements(inplace=False)).data[:8, :8]
    assert abs(np.vdot(Operator(circuit).data, block)) == pytest.approx(8)


def test_a_plan_predicts_a_run_on_a_fake_device():
    ready = plan(
        process_study(CXGate(), physical_qubits=[1, 0]), 60_000, backend="fake_manila", seed=1
    )
    _, value, _, margin = ready.expected.split()
    found = ready.run()
    assert (found.physical_qubits, found.total_shots, ready.cost.shots) == ((1, 0), 60_000, 60_000)
    assert near(found.fidelity(), float(value))
    assert 0.5 < 1.96 * found.fidelity().std / float(margin) < 2


def test_a_sweep_reaches_a_precision_and_its_folder_reopens(tmp_path):
    circuit, angles = QuantumCircuit(1), [0.0, 0.4, 1.0]
    circuit.rx(Parameter("angle"), 0)
    options = {"parameter_values": {"angle": angles}, "target": np.eye(2), "seed": 1}
    sweep = process_tomography(circuit, precision=0.01, out=tmp_path / "run", **options)
    for found, again, angle in zip(sweep, resume(tmp_path / "run"), angles, strict=True):
        mean, low, high = found.fidelity()
        assert near(found.fidelity(), np.cos(angle / 2) ** 2)
        assert max(high - mean, mean - low) <= 0.01
        assert again.fidelity() == found.fidelity()
    assert "process fidelity" in repr(sweep)


@pytest.mark.parametrize(
    "given", [random_clifford(1, seed=2), Pauli("Y"), pauli_error([("X", 0.2), ("I", 0.8)])]
)
def test_operators_and_aers_errors_stand_for_a_circuit(given):
    found = process_tomography(given, shots=3000, seed=1)
    assert np.abs(found.choi - Choi(given).data).max() < 0.04


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (Operator(np.diag([1, 0])), "neither a unitary nor a channel"),
        (Operator(np.eye(3)), "qubits to as many qubits"),
        (Kraus([np.eye(4, 2)]), "qubits to as many qubits"),
    ],
)
def test_what_is_no_channel_of_qubits_is_refused(given, cause):
    with pytest.raises(InputError, match=cause):
        process_tomography(given)


def test_four_qubits_are_refused():
    with pytest.raises(InputError, match="1 to 3 qubits, not 4"):
        process_tomography(QuantumCircuit(4))


@pytest.mark.parametrize("name", ["ProcessTomography", "MitigatedProcessTomography"])
def test_the_records_of_qiskit_experiments_go_in(name):
    library = pytest.importorskip("qiskit_experiments.library")
    noise, circuit = NoiseModel(), QuantumCircuit(1)
    if name.startswith("Mitigated"):
        noise.add_all_qubit_readout_error(ReadoutError([[0.97, 0.03], [0.08, 0.92]]))
    gate, channel = untidy(1, rate=0.1)
    circuit.append(Kraus(channel), [0])
    backend = AerSimulator(noise_model=noise)
    run = getattr(library, name)(circuit).run(backend, analysis=None, shots=8000, seed_simulator=1)
    found = estimate_process(run.block_for_results())
    assert near(found.fidelity(gate), process_fidelity(channel, gate))
    assert np.abs(found.choi - Choi(channel).data).max() < 0.04
    if name.startswith("Mitigated"):
        assert estimate_process(run.data(), measurement_indices=[0]).choi == pytest.approx(
            found.choi
        )


def test_the_command_measures_a_file_and_reads_its_own_result(tmp_path, capsys):
    def run(*words):
        assert main(["process", *map(str, words), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    circuit, file = QuantumCircuit(1), tmp_path / "gate.qasm"
    circuit.u(0.4, 1.1, -0.3, 0)
    qasm2.dump(circuit, file)
    first = run(file, "--seed", 1, "--backend", "fake_manila", "--out", tmp_path / "run")
    choi = np.array(first["choi"]["real"]) + 1j * np.array(first["choi"]["imag"])
    assert process_fidelity(Choi(choi), Operator(circuit)) > 0.97
    assert (tmp_path / "run" / "index.html").exists()
    again = run(tmp_path / "run" / "result.json", "--target", file)
    assert again["fidelity"] == pytest.approx(first["fidelity"], abs=1e-3)

    rows = [
        f"{label},{setting},{outcome},{count:.0f}"
        for label, own in sampled(probabilities(SuperOp(circuit), "01+r"), 10**4).items()
        for setting, counts in own.items()
        for outcome, count in enumerate(counts)
    ]
    (table := tmp_path / "counts.csv").write_text("\n".join(["input,setting,outcome,count", *rows]))
    assert run(table, "--target", file)["fidelity"]["low"] > 0.98
    assert main(["process", str(table), "--total-shots", "5000"]) == 2
    assert main(["process", str(file), "--pool"]) == 2
