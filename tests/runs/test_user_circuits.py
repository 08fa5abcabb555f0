"""Users' circuits and their files are run as they are written."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister, qasm2, qasm3, qpy, transpile
from qiskit.circuit import Gate, Parameter
from qiskit.circuit.classical import expr
from qiskit.circuit.library import PauliEvolutionGate, PermutationGate, QFTGate, UnitaryGate, XGate
from qiskit.quantum_info import (
    DensityMatrix,
    Kraus,
    Operator,
    SparsePauliOp,
    Statevector,
    partial_trace,
    random_clifford,
    random_density_matrix,
    random_statevector,
    random_unitary,
)
from qiskit_aer import AerSimulator
from qiskit_aer.noise import NoiseModel, amplitude_damping_error, depolarizing_error

from qdecide.circuits.assembly import measured
from qdecide.circuits.transforms.user import user_process, user_state
from qdecide.estimators import InputError
from qdecide.experiments import (
    analyse,
    cluster_circuits,
    plan,
    read_circuit,
    resume,
    tomography,
)
from qdecide.experiments.backends.compiling import compile_for, for_aer
from qdecide.experiments.backends.device import find_device
from qdecide.experiments.backends.prediction import ideal_state
from qdecide.experiments.backends.simulation import local_sampler
from qdecide.experiments.backends.tasks import Task
from qdecide.experiments.io.qasm3 import parse_qasm3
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
        ("qreg q[20000]; h q;", "at most 8 qubits"),
        ("", "has no qubits"),
    ],
    ids=range(5),
)
def test_circuits_that_cannot_run_are_refused(qdecide, body, cause):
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


@pytest.mark.parametrize("barrier", [False, True])
def test_a_circuit_transpiled_with_its_measurements_is_refused(barrier):
    circuit = QuantumCircuit(2, 2)
    circuit.h(0)
    circuit.cx(0, 1)
    if barrier:
        circuit.barrier()
    circuit.s(1)
    circuit.measure([0, 1], [0, 1])
    laid_out = transpile(circuit, find_device("fake_manila").backend, seed_transpiler=1)
    for source in (laid_out, parse_qasm3(qasm3.dumps(laid_out))):
        with pytest.raises(InputError, match="was transpiled with its final"):
            user_state(source)


@pytest.mark.parametrize("route", ["basis", "OpenQASM 2"])
def test_native_gates_give_away_a_transpiled_circuit_without_a_layout(route):
    def transpiled(circuit):
        if route == "basis":
            return transpile(circuit, basis_gates=["rz", "sx", "cx"])
        laid_out = transpile(circuit, find_device("fake_manila").backend, initial_layout=[0, 1])
        text = qasm2.dumps(laid_out)
        return qasm2.loads(text, custom_instructions=qasm2.LEGACY_CUSTOM_INSTRUCTIONS)

    circuit = QuantumCircuit(2)
    circuit.h(0)
    circuit.cx(0, 1)
    circuit.s(1)
    safe = user_state(transpiled(circuit.measure_all(inplace=False)), [0, 1])
    assert Statevector(safe.circuit).equiv(Statevector(circuit))
    circuit.add_register(ClassicalRegister(2))
    circuit.measure([0, 1], [0, 1])
    with pytest.raises(InputError, match="looks transpiled"):
        user_state(transpiled(circuit), [0, 1])


def test_native_gates_written_by_hand_may_end_in_a_measurement():
    ramsey = QuantumCircuit(1, 1)
    ramsey.sx(0)
    ramsey.rz(0.3, 0)
    ramsey.sx(0)
    ramsey.measure(0, 0)
    assert user_state(ramsey).dropped == 1


def test_noise_under_a_label_acts_once_on_a_gate_that_the_model_lacks():
    circuit, noise = QuantumCircuit(1), NoiseModel()
    circuit.append(XGate(label="flip"), [0])
    noise.add_all_qubit_quantum_error(amplitude_damping_error(0.3), "flip")
    result = state_of(circuit, backend=AerSimulator(noise_model=noise), shots=10_000)
    assert result.state[1, 1].real == pytest.approx(0.7, abs=0.025)


def test_aer_reads_only_the_noise_of_the_qubits_in_use(monkeypatch):
    circuit, noise = QuantumCircuit(6), NoiseModel()
    circuit.x([1, 4])
    for qubit in range(6):
        noise.add_quantum_error(amplitude_damping_error(0.1 * qubit + 0.05), "x", [qubit])
        noise.add_readout_error([[1, 0], [0.04 * qubit, 1 - 0.04 * qubit]], [qubit])
    sizes, describe, whole = [], NoiseModel.to_dict, str(noise)

    def counted(model, **options):
        sizes.append(len((found := describe(model, **options))["errors"]))
        return found

    device = find_device(AerSimulator(noise_model=noise))
    sampler = local_sampler(device, compile_for(device, measured(circuit, [4], "read")))
    monkeypatch.setattr(NoiseModel, "to_dict", counted)
    (bits,) = sampler.sample([Task("", 20_000)], np.random.default_rng(0))
    assert bits.bitcount().mean() == pytest.approx(0.55 * 0.84, abs=0.016)
    assert sizes == [4]
    assert str(noise) == whole


def test_a_physical_index_gets_the_numbering_explained():
    circuit = QuantumCircuit(2)
    circuit.cx(0, 1)
    laid_out = transpile(circuit, find_device("fake_manila").backend, initial_layout=[3, 4])
    with pytest.raises(InputError, match=r"numbered 0 to 1 .* physical qubit 4 is its qubit 1"):
        user_state(laid_out, [3, 4])


def test_a_process_must_end_where_it_began():
    circuit, backend = QuantumCircuit(2), find_device("fake_manila").backend
    circuit.cx(0, 1)
    assert user_process(transpile(circuit, backend, initial_layout=[3, 2])).origin == (3, 2)
    with pytest.raises(InputError, match="moved"):
        user_process(transpile(circuit, backend, initial_layout=[0, 4], seed_transpiler=0))


@pytest.mark.parametrize("backend", ["aer", "fake_manila", AerSimulator()])
@pytest.mark.parametrize(
    "state", [random_statevector(8, seed=1), random_density_matrix(8, 3, seed=1)]
)
def test_a_state_stands_for_a_circuit(state, backend, tmp_path):
    result = state_of(state, qubits=[2, 0], shots=20_000, backend=backend, out=tmp_path / "run")
    truth = partial_trace(state, [1]).reverse_qargs().data
    np.testing.assert_allclose(analyse(tmp_path / "run").ideal, truth, atol=1e-12)
    assert np.abs(result.state - truth).max() < 0.025


@pytest.mark.parametrize(
    ("state", "cause"),
    [
        (Statevector([1, 1]), "norm 1"),
        (Statevector([1, 0, 0]), "1 to 20 qubits"),
        (DensityMatrix([[2, 0], [0, -1]]), "not positive"),
        (Statevector([np.nan, 0]), "finite"),
    ],
)
def test_what_is_no_state_is_refused(state, cause):
    with pytest.raises(InputError, match=cause):
        user_state(state)


@pytest.mark.parametrize("opening", ["reset", "initialize"])
def test_an_opening_reset_leaves_one_statevector_to_simulate(opening):
    state, circuit = random_statevector(2**14, seed=0), QuantumCircuit(14)
    circuit.reset(range(14))
    if opening == "initialize":
        circuit.initialize(state)
    gates = QuantumCircuit(14)
    gates.ry(0.7, range(14))
    gates.cx(range(13), range(1, 14))
    device, whole = find_device("aer"), measured(circuit.compose(gates), [13, 2], "read")
    ((method,),) = local_sampler(device, compile_for(device, whole)).parts
    assert method.is_simulated_once
    counts = method.sample([Task("", 40_000)], np.random.default_rng(0))[0].get_int_counts()
    truth = (state if opening == "initialize" else Statevector.from_int(0, 2**14)).evolve(gates)
    assert [counts[n] / 40_000 for n in range(4)] == pytest.approx(
        truth.probabilities([13, 2]), abs=0.012
    )


def test_loops_powers_and_nested_gates_count_towards_the_limit():
    loops, power, gate = QuantumCircuit(1), QuantumCircuit(1), XGate()
    with loops.for_loop(range(10**4)), loops.for_loop(range(10**4)):
        loops.x(0)
    power.append(gate.power(10**12, annotated=True), [0])
    for _ in range(40):
        nested = QuantumCircuit(1)
        for _ in range(2):
            nested.append(gate, [0], copy=False)
        gate = Gate("twice", 1, [])
        gate.definition = nested
    for circuit in (loops, power, nested):
        with pytest.raises(InputError, match="more than 500,000 instructions"):
            user_state(circuit)
    with pytest.raises(InputError, match="more than 500,000 instructions"):
        parse_qasm3(f"OPENQASM 3; gate g0 a {{ U(1, 0, 0) a; }} {DOUBLING}")


@pytest.mark.parametrize("name", ["rx", "mine"])
@pytest.mark.parametrize("annotated", [False, True])
def test_a_controlled_gate_of_ones_own_may_be_bound_late(name, annotated):
    own, circuit = QuantumCircuit(1, name=name), QuantumCircuit(2)
    own.ry(Parameter("angle"), 0)
    circuit.x(0)
    circuit.append(own.to_gate().control(1, annotated=annotated), [0, 1])
    before = user_state(circuit.assign_parameters([1.0])).circuit
    after = user_state(circuit, keep_parameters=True).circuit.assign_parameters([1.0])
    for each in (before, after):
        assert Statevector(each).equiv([0, np.cos(0.5), 0, np.sin(0.5)])


def test_library_gates_do_what_qiskit_says():
    circuit = QuantumCircuit(4)
    circuit.append(random_clifford(3, seed=1), [2, 0, 3])
    circuit.append(PermutationGate([2, 0, 1]), [1, 2, 3])
    circuit.append(QFTGate(3).inverse().control(1, annotated=True), [3, 0, 1, 2])
    circuit.mcx([0, 1, 3], 2, ctrl_state=2)
    circuit.prepare_state(random_statevector(4, seed=2), [1, 0])
    circuit.append(UnitaryGate(random_unitary(2, seed=3)).control(2), [0, 2, 1])
    circuit.append(XGate().to_mutable().copy(name="h"), [3])
    circuit.iswap(0, 3)
    assert Operator(for_aer(user_state(circuit).circuit)).equiv(Operator(circuit))


def test_conditions_on_registers_and_expressions_keep_their_bits_at_any_depth():
    circuit = QuantumCircuit(QuantumRegister(4), ClassicalRegister(1), pair := ClassicalRegister(2))
    circuit.x(2)
    circuit.measure([2, 3], pair)
    with circuit.if_test((pair, 1)), circuit.box(), circuit.switch(pair) as case:
        with case(1), circuit.if_test(expr.logic_not(pair[1])):
            circuit.x(0)
        with case(case.DEFAULT):
            circuit.x(1)
    with circuit.while_loop((pair, 1)):
        circuit.measure(3, pair[0])
    assert state_of(circuit, qubits=[0, 1], shots=100).counts["ZZ"] == {"01": 100}


def test_a_loop_that_nothing_can_end_is_refused():
    circuit = QuantumCircuit(1, 1)
    circuit.measure(0, 0)
    with circuit.while_loop((0, 0)), circuit.if_test((0, 0)):
        circuit.x(0)
    with pytest.raises(InputError, match="never end"):
        user_state(circuit)


def test_heralds_are_kept_and_select_the_ideal_state():
    circuit = QuantumCircuit(2, 2)
    circuit.ry(1.0, 0)
    circuit.cx(0, 1)
    circuit.ry(0.6, 1)
    circuit.measure([0, 1], [1, 0])
    state = user_state(circuit, keep_clbits=[1])
    assert (state.origin, state.qubits, state.dropped) == ((1, 0), 1, 1)
    expected = DensityMatrix([-np.sin(0.3), np.cos(0.3)])
    np.testing.assert_allclose(ideal_state(state.circuit, 2, {1: 1}), expected, atol=1e-12)


def test_plain_calls_in_openqasm_3_are_read_as_the_reference_parser_reads_them():
    text = """OPENQASM 3; include "stdgates.inc"; // x q[0];
        qubit[3] q; qubit lone; bit[2] c; input float turn;
        gate pair(t) a, b { rz(1/2) a; rx(t / 2) b; cx a,b; }
        h q; rz(-3*pi/4) q[1];U(1e-1, .5, 2.) lone; /* y q[0];
        z q[1]; */ pair( -0.25 ) q[2] , lone; barrier q[0], lone; ry(turn) q[0]; rx(π/3) q[0];
        c[0] = measure q[0]; reset q[1]; if (c[0]) x q[1]; y q[1];
        if (c[0]) { s q[0]; t q[2]; } else z q[2]; sx q[0];
        for int i in {1, 2} rx(i) q[0]; x q[1];"""
    ours, theirs = (qasm3.dumps(read(text)) for read in (parse_qasm3, qasm3.loads))
    assert re.sub(r"_loop_i_\d+", "i", ours) == re.sub(r"_loop_i_\d+", "i", theirs)
    with pytest.raises(InputError, match=r"^9,0: .*'ecr'"):
        parse_qasm3(text + "\necr q[0], q[1];")


def test_a_gate_in_openqasm_3_takes_its_arguments_in_the_order_written():
    circuit = parse_qasm3(
        'OPENQASM 3; include "stdgates.inc"; qubit q;'
        "gate turn(theta, alpha) a { ry(theta) a; rz(alpha) a; } turn(1.0, 0.4) q;"
    )
    assert Statevector(circuit).equiv([np.cos(0.5), np.exp(0.4j) * np.sin(0.5)])


@pytest.mark.parametrize("backend", ["aer", AerSimulator()])
def test_matrices_may_be_slices_of_larger_ones(backend):
    blocks, circuit = random_unitary(6, seed=1).data[:, :2].reshape(3, 2, 2), QuantumCircuit(1)
    circuit.unitary(np.kron(random_unitary(2, seed=2).data, np.ones((2, 2)))[::2, ::2], [0])
    circuit.append(Kraus(list(blocks)), [0])
    result = state_of(circuit, backend=backend, shots=2000)
    assert np.abs(result.state - DensityMatrix(circuit).data).max() < 0.05


@pytest.mark.parametrize("backend", ["aer", "fake_manila"])
def test_delays_keep_their_unit_in_a_folder_and_fit_the_devices_clock(backend, tmp_path):
    circuit = QuantumCircuit(2, 1)
    circuit.x([0, 1])
    circuit.measure(1, 0)
    with circuit.if_test((0, 1)):
        circuit.delay(20.003, 0, "us")
    circuit.delay(100, 0, "us")
    first = state_of(circuit, qubits=[0], backend=backend, out=tmp_path / "run")
    again = resume(tmp_path / "run", budget=2000)
    assert again.preparation.get_instructions("delay")[0].operation.unit == "us"
    assert again.state[1, 1].real == pytest.approx(first.state[1, 1].real, abs=0.05)
    assert (first.state[1, 1].real < 0.8) == (backend != "aer")


@pytest.mark.parametrize("laid_out", [False, True])
def test_waiting_after_a_measurement_is_kept(laid_out):
    circuit = QuantumCircuit(2, 1)
    circuit.x(0)
    circuit.barrier()
    circuit.measure(1, 0)
    circuit.delay(800_000, 1)
    circuit.barrier()
    if laid_out:
        circuit = transpile(circuit, find_device("fake_manila").backend)
    assert state_of(circuit, qubits=[0], backend="fake_manila").state[1, 1].real < 0.6


def test_a_measurement_that_a_delay_follows_is_not_final():
    circuit = QuantumCircuit(1, 1)
    circuit.h(0)
    circuit.measure(0, 0)
    circuit.delay(160, 0)
    assert user_state(circuit).circuit.count_ops() == circuit.count_ops()


def test_a_box_with_a_duration_is_refused():
    circuit = QuantumCircuit(1)
    with circuit.box(duration=200, unit="us"):
        circuit.x(0)
    with pytest.raises(InputError, match="write its waiting as a delay"):
        user_state(circuit)


@pytest.mark.parametrize(("fenced", "read"), [([1], [0, 1]), ([0, 1], [1, 0])])
def test_a_register_named_meas_does_not_pass_for_measure_all(fenced, read):
    circuit = QuantumCircuit(QuantumRegister(2), ClassicalRegister(2, "meas"))
    circuit.h([0, 1])
    circuit.barrier(fenced)
    circuit.s(1)
    circuit.measure([0, 1], read)
    with pytest.raises(InputError, match="without the measurements"):
        user_state(transpile(circuit, find_device("fake_manila").backend), [1])


def test_aers_instructions_that_set_a_state():
    circuit, mixed = QuantumCircuit(2), random_density_matrix(4, seed=1)
    circuit.set_statevector(random_statevector(4, seed=0))
    circuit.set_density_matrix(mixed)
    result = state_of(circuit, shots=20_000)
    np.testing.assert_allclose(result.ideal, mixed, atol=1e-12)
    assert np.abs(result.state - mixed.data).max() < 0.02
