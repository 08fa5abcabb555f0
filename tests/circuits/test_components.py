import io
import pickle

import numpy as np
import pytest
from qiskit import QuantumCircuit, qasm2, qasm3, qpy
from qiskit.circuit.library import get_standard_gate_name_mapping
from qiskit.quantum_info import Operator, Statevector, random_statevector
from qiskit_aer import AerSimulator
from support.brute import as_peers_count

from qdecide.circuits import clustering_circuit, povm_circuit, schur_transform, size_circuit
from qdecide.circuits.clustering.survival import estimating_circuit, survivor_circuit
from qdecide.circuits.components import Component
from qdecide.circuits.povm.naimark import Dilation
from qdecide.circuits.schur.cascade import CouplingStep
from qdecide.circuits.schur.collective import collective_circuit
from qdecide.circuits.schur.counter import Increment
from qdecide.circuits.schur.transform import SchurTransform
from qdecide.estimators import pauli_povm, polyhedron_povm, sic_povm

GATES = {
    "increment": lambda: Increment(4),
    "step": lambda: CouplingStep(2),
    "short": lambda: SchurTransform(3),
    "cascade": lambda: SchurTransform(5),
    "binary": lambda: SchurTransform(2, binary=True),
    "sic": lambda: Dilation(sic_povm(3)),
    "cube": lambda: Dilation(polyhedron_povm("cube")),
}
MEASUREMENTS = {
    "povm": lambda: povm_circuit(pauli_povm()),
    "short": lambda: clustering_circuit(3),
    "qubits": lambda: clustering_circuit(4, cost="trace"),
    "qudits": lambda: clustering_circuit(3, 3),
    "kinds": lambda: clustering_circuit(3, 3, kinds=3),
    "sizes": lambda: size_circuit(3, 3),
    "survivors": lambda: survivor_circuit(3),
    "estimating": lambda: estimating_circuit(3),
    "collective": lambda: collective_circuit(3),
}


def alone(*gates):
    circuit = QuantumCircuit(max(gate.num_qubits for gate in gates))
    for gate in gates:
        circuit.append(gate, range(gate.num_qubits))
    return circuit


def assert_alike(first, second):
    start = random_statevector(2**first.num_qubits, seed=0)
    ends = [start.evolve(each.remove_final_measurements(inplace=False)) for each in (first, second)]
    assert abs(ends[0].inner(ends[1])) == pytest.approx(1, abs=1e-10)


def through_qpy(circuit):
    file = io.BytesIO()
    qpy.dump(circuit, file)
    return qpy.load(io.BytesIO(file.getvalue()))[0]


def components(circuit):
    for instruction in circuit.data:
        if isinstance(instruction.operation, Component):
            yield instruction.operation
            yield from components(instruction.operation.definition)


@pytest.mark.parametrize("name", GATES)
def test_a_gate_is_lazy_and_its_inverse_undoes_it(name):
    gate = GATES[name]()
    inverse = gate.inverse()
    circuit = alone(gate, inverse)
    assert gate._definition is inverse._definition is None
    assert {each.name: each.size for each in inverse.definition.qregs} == gate.registers
    assert_alike(circuit, circuit.copy_empty_like())
    assert_alike(alone(gate.inverse(annotated=True)), alone(inverse))
    assert (inverse.inverse().name, inverse.inverse().label) == (gate.name, gate.label)
    assert inverse.inverse() == gate


def test_the_binary_transform_under_a_control_keeps_its_phase():
    gate = SchurTransform(2, binary=True)
    start = Statevector.from_int(0, 2**gate.num_qubits)
    controlled = start.tensor(Statevector([0.6, 0.8])).evolve(gate.control())
    expected = np.stack([0.6 * start.data, 0.8 * start.evolve(gate).data], axis=1)
    np.testing.assert_allclose(controlled.data, expected.ravel(), atol=1e-10)


@pytest.mark.parametrize("name", MEASUREMENTS)
def test_stages_are_the_circuit_also_after_export(name):
    measurement = pickle.loads(pickle.dumps(MEASUREMENTS[name]()))
    stages, circuit = measurement.stages, measurement.circuit
    assert stages.qregs == circuit.qregs
    assert circuit.qregs[0].name == "system"
    assert stages.size() - stages.num_clbits <= 6
    assert circuit.count_ops().keys() <= get_standard_gate_name_mapping().keys()
    assert AerSimulator().run(circuit, shots=1).result().success
    text = qasm2.dumps(stages)
    read = qasm2.loads(text, custom_instructions=qasm2.LEGACY_CUSTOM_INSTRUCTIONS)
    for copy in (
        stages,
        through_qpy(stages),
        read,
        as_peers_count(stages.remove_final_measurements(inplace=False)),
    ):
        assert_alike(circuit, copy)


def test_two_dilations_in_one_circuit_stay_apart():
    circuit = alone(Dilation(sic_povm(2)), Dilation(pauli_povm()), Dilation(sic_povm(2)).inverse())
    for copy in (through_qpy(circuit), qasm3.loads(qasm3.dumps(circuit)), as_peers_count(circuit)):
        assert Operator(copy).equiv(Operator(circuit))


def test_a_name_stands_for_one_definition():
    # Qiskit's passes and writers may take two gates of one name for the same gate.
    circuits = [alone(SchurTransform(n, binary=b)) for n in (2, 5, 8) for b in (False, True)]
    circuits += [
        clustering_circuit(n, cost=c).stages for n in (4, 5, 8) for c in ("error", "trace")
    ]
    circuits += [build().stages for build in MEASUREMENTS.values()]
    seen = {}
    for gate in (gate for circuit in circuits for gate in components(circuit)):
        body = [
            (each.name, each.params, [gate.definition.find_bit(q).index for q in each.qubits])
            for each in gate.definition.data
        ]
        assert seen.setdefault(gate.name, body) == body, gate.name
    assert not seen.keys() & get_standard_gate_name_mapping().keys()


def test_a_drawing_shows_the_stages():
    drawing = str(clustering_circuit(5).stages.draw("text", fold=-1))
    for word in ("Schur transform", "Copy shape", "Inverse Schur", "weight_1", "guess_0"):
        assert word in drawing
    labels = [instruction.label for instruction in SchurTransform(5).definition.data]
    assert labels == ["Couple 1", "Couple 2", "Couple 3", "Couple 4"]


@pytest.mark.parametrize("qubits", [1, 3, 5])
def test_changing_a_circuit_leaves_the_next_one_alone(qubits):
    size = schur_transform(qubits).size()
    schur_transform(qubits).x(0)
    Increment(2).definition.x(0)
    assert schur_transform(qubits).size() == size
