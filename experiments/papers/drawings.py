"""Drawings of the circuits, and their sizes."""

from functools import partial
from typing import TYPE_CHECKING, Any

from qiskit import QuantumCircuit

from qdecide.circuits.clustering.measurement import clustering_circuit
from qdecide.circuits.povm.naimark import povm_circuit
from qdecide.circuits.schur.transform import schur_transform
from qdecide.circuits.synthesis import lowered
from qdecide.estimators.measurements.qubit import pauli_povm
from qdecide.estimators.measurements.sic import sic_povm
from qdecide.experiments.report.content import Plot, Section, Table
from qdecide.experiments.runs.options import RunOptions

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def drawings(options: RunOptions) -> list[Section]:
    """The small circuits as they are sampled, and the size of the others."""
    drawn = [
        (
            "sic",
            "The qubit SIC: a fiducial on the ancilla, then a Bell measurement.",
            povm_circuit(sic_povm(2)).circuit,
            (6.5, 2.0),
        ),
        (
            "pauli",
            "The six-outcome Pauli measurement: two ancillas choose the axis.",
            povm_circuit(pauli_povm()).circuit,
            (7.5, 2.4),
        ),
        ("schur", "The Schur transform of three qubits.", schur_transform(3), (8.0, 2.0)),
        (
            "clustering",
            "The whole clustering measurement of four qubits. Counters for the weight and the "
            "shape choose each rotation; the inverse transform then runs on two fresh qubits.",
            clustering_circuit(4).circuit,
            (10.0, 8.5),
        ),
    ]
    counted = {f"SIC, d = {dim}": povm_circuit(sic_povm(dim)).circuit for dim in (2, 3, 4, 8)}
    counted |= {f"Schur transform, N = {n}": schur_transform(n) for n in (4, 8, 16)}
    counted |= {
        f"Clustering, N = {n}, d = {dim}": clustering_circuit(n, dim).circuit
        for n, dim in ((3, 2), (4, 2), (8, 2), (16, 2), (3, 4), (4, 4))
    }
    sizes = [
        (name, c.num_qubits, c.num_nonlocal_gates(), c.depth())
        for name, c in zip(counted, map(lowered, counted.values()), strict=True)
    ]
    parts: list[Any] = [
        Plot(f"circuit-{name}", text, partial(_draw, c), size) for name, text, c, size in drawn
    ]
    parts.append(
        Table("circuits", "In one-qubit gates and CX.", ("circuit", "qubits", "CX", "depth"), sizes)
    )
    return [Section("The circuits", parts)]


def _draw(circuit: QuantumCircuit, figure: "Figure") -> None:
    circuit.draw("mpl", ax=figure.subplots(), style="bw", fold=30)
