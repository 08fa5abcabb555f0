from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator
from qdecide.circuits import povm_circuit
from qdecide.estimators import pauli_povm

measurement = povm_circuit(pauli_povm())
circuit = QuantumCircuit(measurement.circuit.num_qubits)
circuit.h(0)
counts = AerSimulator().run(circuit.compose(measurement.circuit)).result().get_counts()
assert 1 not in map(measurement.decode, counts)  # |+> never gives -X

from qiskit.quantum_info import Statevector
from qdecide.circuits import schur_label, schur_transform

transform = schur_transform(6)
circuit = QuantumCircuit(transform.num_qubits)
circuit.x([1, 4])
for bits in Statevector(circuit.compose(transform)).sample_counts(20):
    label = schur_label(bits, 6)
    assert label.m == 1 and label.j in (1, 2, 3)

from qdecide.circuits import clustering_circuit

measurement = clustering_circuit(5, dim=2, cost="error")
circuit = QuantumCircuit(measurement.circuit.num_qubits)
circuit.x([1, 2])
counts = AerSimulator().run(circuit.compose(measurement.circuit)).result().get_counts()
assert measurement.decode(max(counts, key=counts.get)) == (0, 1, 1, 0, 0)

from pathlib import Path
from qiskit import qasm3, qpy
from qdecide.experiments import read_circuit

Path("clustering.qasm").write_text(qasm3.dumps(measurement.circuit))
with open("clustering.qpy", "wb") as file:
    qpy.dump(measurement.circuit, file)

for name in ("clustering.qasm", "clustering.qpy"):
    counts = AerSimulator().run(circuit.compose(read_circuit(name))).result().get_counts()
    assert clustering_circuit(5).decode(max(counts, key=counts.get)) == (0, 1, 1, 0, 0)
