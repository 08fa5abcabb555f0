"""Gate counts beside the best public circuits, and the time to build and transpile ours."""

import numpy as np
from harness import Row, script, timed
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import Isometry

from qdecide.circuits import clustering_circuit, povm_circuit, schur_transform
from qdecide.estimators import pauli_povm, sic_povm

# ffsim's SchurTransform at commit e733bf7f, which no release holds, and the targets for ours.
SCHUR = {
    3: (28, 5, 8),
    4: (69, 18, 45),
    6: (183, 91, 183),
    8: (364, 182, 364),
    12: (1104, 552, 1104),
    16: (1975, 987, 1975),
    32: (11994, 5997, 11994),
}


def size(circuit):
    """CX, depth and width: all-to-all, at optimisation level 3, for any input."""
    low = transpile(
        circuit,
        basis_gates=["cx", "u"],
        optimization_level=3,
        qubits_initially_zero=False,
        seed_transpiler=1,
    )
    gates = low.count_ops().get("cx", 0)
    return gates, f"{gates} CX, depth {low.depth()}, {low.num_qubits} qubits"


def qiskit_dilation(povm):
    values, vectors = np.linalg.eigh(povm.effects)
    rows = np.sqrt(values[:, -1:]) * vectors[:, :, -1].conj()
    qubits, inputs = (len(rows) - 1).bit_length(), 2 ** (povm.dim - 1).bit_length()
    padded = np.pad(rows, ((0, 2**qubits - len(rows)), (0, 0)))
    columns = np.hstack([padded, np.linalg.svd(padded)[0][:, povm.dim : inputs]])
    circuit = QuantumCircuit(qubits)
    circuit.append(Isometry(columns, 0, 0), circuit.qubits)
    return circuit


def rows():
    povms = [(f"SIC, d = {d}", sic_povm(d), most) for d, most in {2: 1, 3: 20, 4: 7, 8: 7}.items()]
    for name, povm, most in [*povms, ("Dilated Pauli", pauli_povm(), 3)]:
        gates, text = size(povm_circuit(povm).circuit)
        peer = size(qiskit_dilation(povm))[0]
        yield Row(name, f"{text}; Qiskit's `Isometry` {peer}", f"{most} CX", gates <= most)
    for systems, (peer, schur, whole) in SCHUR.items():
        for name, circuit, most in (
            ("Schur transform", schur_transform(systems), schur),
            ("Whole clustering", clustering_circuit(systems).circuit, whole),
        ):
            gates, text = size(circuit)
            note = f"; ffsim {peer}" if name.startswith("Schur") else ""
            yield Row(f"{name}, N = {systems}", text + note, f"{most} CX", gates <= most)
    for systems, dim in [(3, 4), (4, 4), (4, 16), (5, 4), (5, 16)]:
        yield Row(
            f"Whole clustering, N = {systems}, d = {dim}",
            size(clustering_circuit(systems, dim).circuit)[1],
        )

    for call, limit in [
        ("clustering_circuit(64)", 5),
        ("clustering_circuit(5, 16)", None),
        ("povm_circuit(sic_povm(16))", None),
    ]:
        usage = script(
            f"from qdecide.circuits import *; from qdecide.estimators import sic_povm; {call}"
        )
        yield Row(
            f"`{call}`, whole process",
            str(usage),
            f"{limit} s" if limit else "",
            limit and usage.seconds <= limit,
        )
    largest = clustering_circuit(64).circuit
    yield Row("Transpiling the N = 64 circuit", f"{timed(lambda: size(largest))[0]:.2f} s")
