"""Users' circuits and their files are run as they are written."""

import os
from pathlib import Path

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2, qasm3, qpy, transpile
from qiskit.circuit.library import PauliEvolutionGate
from qiskit.quantum_info import DensityMatrix, SparsePauliOp, Statevector
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, depolarizing_error

from qdecide.circuits.transforms.user import user_state
from qdecide.estimators import InputError
from qdecide.experiments import (
    cluster_circuits,
    plan,
    read_circuit,
    tomography,
)
from qdecide.experiments.backends.device import find_device
from qdecide.experiments.reconstruction import tomography_study


def test_a_laid_out_circuit_gives_the_qubits_it_was_written_with():
    circuit = QuantumCircuit(3)
    circuit.ry(0.3, 0)
    circuit.cx(0, 2)
    circuit.cx(0, 1)
    circuit.cx(1, 2)
    circuit.rx(0.7, 1)
    expected = Statevector(circuit).probabilities([2, 1])
    circuit.measure_all()
    laid_out = transpile(
        circuit, find_device("fake_manila").backend, scheduling_method="asap", seed_transpiler=1
    )
    state = user_state(laid_out, [2, 1])
    assert state.dropped == 3
    np.testing.assert_allclose(
        Statevector(state.circuit).probabilities([0, 1]), expected, atol=1e-9
    )


def test_circuit_files_in_each_format(tmp_path):
    circuit = QuantumCircuit(2)
    circuit.sx(1)
    texts = {
        "two": b'\xef\xbb\xbf// Title\r\nOPENQASM 2.0; include "qelib1.inc"; qreg q[2]; sx q[1];',
        "three": qasm3.dumps(circuit).encode(),
    }
    for name, text in texts.items():
        (tmp_path / name).write_bytes(text)
    with (tmp_path / "binary").open("wb") as file:
        qpy.dump(circuit, file)
    for file in tmp_path.iterdir():
        assert Statevector(read_circuit(file)).equiv(Statevector(circuit))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"\xff\xfe", "utf-8"),
        (b"QISKIT\x0d", "QPY"),
        (b"OPENQASM 2.0; qreg q[99999999999];", "declares"),
        (b"OPENQASM 3; qubit q; nope q;", "nope"),
        (b"OPENQASM 3; qubit[10_000 * 10_000] q;", "declares"),
        (b"OPENQASM 3; U(0, 0, 0) $100000000;", "declares"),
        (b"OPENQASM 2.0; qreg q[1]; U(0, 0, 0) q[99999999999999999999999];", "declares"),
        (b"OPENQASM 3;\nqubit q;\nx q q q;", "line 3"),
    ],
)
def test_bad_circuit_files_are_refused(tmp_path, content, cause):
    (tmp_path / "bad").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_circuit(tmp_path / "bad")


HEADER = 'OPENQASM 2.0; include "qelib1.inc"; '


def state_of(source, **options):
    return tomography(source, method="linear", seed=1, **options)


@pytest.mark.parametrize("name", ["p", "sx", "r", "iswap", "ecr", "rxx"])
def test_a_gate_defined_in_a_file_is_not_its_namesake(name, tmp_path):
    body = f"gate {name}(t) a, b {{ ry(t) a; cx a, b; }} gate outer a, b {{ {name}(2.2) b, a; }}"
    (tmp_path / "own.qasm").write_text(f"{HEADER} {body} qreg q[2]; outer q[0], q[1];")
    result = state_of(tmp_path / "own.qasm")
    assert result.fidelity([np.cos(1.1), 0, 0, np.sin(1.1)]).mean > 0.95


@pytest.mark.parametrize("backend", ["aer", "fake_manila"])
def test_own_gates_boxes_and_evolutions_run_as_the_ideal_state_has_them(backend):
    own = QuantumCircuit(1, name="h")
    own.rx(2.0, 0)
    circuit = QuantumCircuit(2)
    with circuit.box():
        circuit.append(own.to_gate(), [0])
    circuit.append(PauliEvolutionGate(SparsePauliOp(["X", "Z"]), 1.0), [1])
    circuit.save_statevector()
    plain = QuantumCircuit(2)
    plain.rx(2.0, [0, 1])
    plain.rz(2.0, 1)
    result = state_of(circuit, backend=backend)
    np.testing.assert_allclose(result.ideal, DensityMatrix(plain), atol=1e-12)
    assert result.fidelity(result.ideal).mean > 0.95


def test_gates_that_cancel_keep_their_noise():
    circuit, noise = QuantumCircuit(2), NoiseModel()
    for _ in range(20):
        circuit.cx(0, 1)
        circuit.id(0)
    noise.add_all_qubit_quantum_error(depolarizing_error(0.02, 2), "cx")
    result = state_of(circuit, backend=AerSimulator(noise_model=noise), calibration=False)
    assert result.state[0, 0].real == pytest.approx(0.25 + 0.75 * 0.98**20, abs=0.04)

    for backend, gates in (("fake_manila", {"cx": 20, "id": 20}), ("fake_boston", {"cz": 20})):
        compiled = plan(tomography_study(circuit), 1, backend=backend).compiled[0]
        assert gates.items() <= compiled.count_ops().items()


def test_physical_qubits_of_openqasm_3(tmp_path):
    (tmp_path / "t.qasm").write_text('OPENQASM 3; include "stdgates.inc"; x $3; cx $3, $2; x $3;')
    ready = plan(tomography_study(tmp_path / "t.qasm"), 1, backend="fake_manila")
    assert [2, 3] in ready.manifest.layouts.values()
    assert state_of(tmp_path / "t.qasm").state[1, 1].real > 0.95
    assert (
        "No gate acts on the result's qubit 1."
        in state_of(tmp_path / "t.qasm", qubits=[2, 0]).notes
    )


def test_initialised_systems_have_exact_chances():
    first, second, turned = (QuantumCircuit(1) for _ in range(3))
    second.initialize([0.6, 0.8j])
    turned.rx(-2 * np.arccos(0.6), 0)
    found, same = (cluster_circuits([first, each, first], seed=1) for each in (second, turned))
    assert found.exact == pytest.approx(same.exact)


DOUBLING = "".join(f"gate g{n + 1} a {{ g{n} a; g{n} a; }}" for n in range(40))


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("qreg q[1]; rx(1e999) q[0];", "not finite"),
        ("gate g(t) a { rx(1/t) a; } qreg q[1]; g(0) q[0];", "cannot be built"),
        (f"gate g0 a {{ x a; }} {DOUBLING} qreg q[1]; g40 q[0];", "more than 500,000 instructions"),
        ("qreg q[20000]; h q;", "at most 6 qubits"),
        ("", "has no qubits"),
    ],
    ids=range(5),
)
def test_circuits_that_cannot_run_are_refused(qdecide, monkeypatch, body, cause):
    monkeypatch.setattr("qdecide.circuits.transforms.inlining.MAX_INSTRUCTIONS", 500_000)
    Path("bad.qasm").write_text(HEADER + body)
    qdecide("tomography bad.qasm").assert_refused(cause)


def test_a_file_name_that_is_not_text_loses_nothing(qdecide):
    name = os.fsdecode(b"caf\xe9\x1b[31m.qasm")
    Path(name).write_text(HEADER + "qreg q[1];")
    outcome = qdecide("cluster --trials 9 --out run", name, name)
    assert (outcome.status, "\x1b" in outcome.out) == (0, False)
    assert qdecide("status run --json").json["finished"]


@pytest.mark.parametrize("dumps", [qasm2.dumps, qasm3.dumps])
def test_standard_gates_that_a_file_defines_keep_their_names(dumps, tmp_path):
    circuit = QuantumCircuit(2)
    circuit.ecr(1, 0)
    circuit.rzx(0.3, 0, 1)
    (tmp_path / "file").write_text(dumps(circuit))
    assert user_state(read_circuit(tmp_path / "file")).circuit == circuit


def test_a_controlled_gate_of_ones_own_is_not_its_namesake():
    own, circuit = QuantumCircuit(1, name="h"), QuantumCircuit(2)
    own.x(0)
    circuit.x(0)
    circuit.append(own.to_gate().control(1, annotated=True), [0, 1])
    assert state_of(circuit).state[3, 3].real > 0.95


def test_a_box_may_hold_a_condition_on_its_own_bit():
    body, circuit = QuantumCircuit(2, 1), QuantumCircuit(2, 2)
    body.x(0)
    body.measure(0, 0)
    with body.if_test((body.clbits[0], 1)):
        body.x(1)
    circuit.box(body, [1, 0], [1])
    assert state_of(circuit).state[3, 3].real > 0.95


def test_classical_stores_are_refused_and_never_dropped():
    stored, varied = QuantumCircuit(1, 1), QuantumCircuit(1)
    stored.store(stored.clbits[0], True)
    varied.add_var("v", True)
    for circuit in (stored, varied):
        with pytest.raises(InputError, match="classical"):
            state_of(circuit)
