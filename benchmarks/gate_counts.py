"""Gate counts beside those of the best public circuits. They need no idle machine."""

import numpy as np
from harness import Row
from qiskit import QuantumCircuit, transpile
from qiskit.circuit.library import Isometry

from qdecide.circuits import (
    clustering_circuit,
    collective_circuit,
    estimating_circuit,
    povm_circuit,
    schur_transform,
    short_collective_circuit,
    size_circuit,
    survivor_circuit,
)
from qdecide.estimators import pauli_povm, sic_povm

# The CX of ffsim's SchurTransform at commit e733bf7f, which no release holds.
FFSIM = {3: 28, 4: 69, 5: 127, 6: 183, 7: 241, 8: 364, 10: 736, 12: 1104, 16: 1975, 32: 11994}
# The targets for the whole measurement of qubits are mostly ffsim's count for its first half.
CLUSTERING = {(3, 2): 8, (4, 2): 45} | {(n, 2): FFSIM[n] for n in (6, 8, 12, 16, 32)}
CLUSTERING |= {(3, 4): 56, (4, 4): 164, (4, 16): 248, (5, 4): 1000}
CLUSTERING |= dict.fromkeys([(5, 16), (6, 4), (8, 4), (16, 4)])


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


def row(what, circuit, most=None, note=""):
    gates, text = size(circuit)
    return Row(what, text + note, f"{most} CX" if most else "", most and gates <= most)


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
        note = f"; Qiskit's `Isometry` {size(qiskit_dilation(povm))[0]}"
        yield row(name, povm_circuit(povm).circuit, most, note)
    for n, peer in FFSIM.items():
        note = f"; binary {size(schur_transform(n, binary=True))[0]}; ffsim {peer}"
        yield row(f"Schur transform, N = {n}", schur_transform(n), peer // 2, note)
    for n in (2, 3):
        yield row(f"Short collective, n = {n}", short_collective_circuit(n).circuit)
    for n in (2, 3, 6, 10):
        yield row(f"Collective, n = {n}", collective_circuit(n).circuit)
    for (n, dim), most in CLUSTERING.items():
        yield row(f"Clustering, N = {n}, d = {dim}", clustering_circuit(n, dim).circuit, most)
    for n, dim in [(4, 2), (3, 3), (4, 3), (5, 3)]:
        circuit = clustering_circuit(n, dim, kinds=3).circuit
        yield row(f"Three kinds, N = {n}, d = {dim}", circuit)
    yield row("Sizes alone, N = 4, d = 4", size_circuit(4, 4).circuit)
    yield row("With an estimate, N = 6", estimating_circuit(6).circuit)
    yield row("With all survivors, N = 6", survivor_circuit(6).circuit)
