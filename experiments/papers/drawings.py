"""Drawings of the circuits as named stages, and their sizes."""

from functools import partial
from typing import TYPE_CHECKING

from qiskit import QuantumCircuit

from qdecide.circuits.clustering.measurement import clustering_circuit
from qdecide.circuits.povm.naimark import povm_circuit
from qdecide.circuits.schur.collective import collective_circuit
from qdecide.circuits.schur.transform import SchurTransform, schur_transform
from qdecide.circuits.synthesis import lowered
from qdecide.estimators.measurements.sic import sic_povm
from qdecide.experiments.papers.evidence import Chapter
from qdecide.experiments.report.content import Plot, Section, Table
from qdecide.experiments.runs.options import RunOptions

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def drawings(options: RunOptions) -> list[Section]:
    """The stages of each kind of circuit, and the sizes of larger ones."""
    drawn = {
        "sic": ("The dilation of the qubit SIC, in gates.", povm_circuit(sic_povm(2)).circuit),
        "schur": (
            "The Schur transform of five qubits, which couples them to a total spin step by step.",
            SchurTransform(5).definition,
        ),
        "collective": (
            "The minimax measurement of four copies: the total spin, then its direction.",
            collective_circuit(4).stages,
        ),
        "clustering": (
            "The clustering measurement of four qubits. The Schur transform finds the shape, and "
            "its inverse at a fixed weight turns the rest into a clustering.",
            clustering_circuit(4).stages,
        ),
        "qudits": (
            "The clustering measurement of three systems of dimension 4.",
            clustering_circuit(3, 4).stages,
        ),
    }
    counted = {f"SIC, d = {dim}": povm_circuit(sic_povm(dim)).circuit for dim in (2, 3, 4, 8)}
    counted |= {f"Schur transform, N = {n}": schur_transform(n) for n in (4, 8, 16)}
    counted |= {f"Collective estimation, n = {n}": collective_circuit(n).circuit for n in (4, 10)}
    counted |= {
        f"Clustering, N = {n}, d = {dim}": clustering_circuit(n, dim).circuit
        for n, dim in ((3, 2), (4, 2), (8, 2), (16, 2), (3, 4), (4, 4))
    }
    sizes = [
        (name, c.num_qubits, c.num_nonlocal_gates(), c.depth())
        for name, c in zip(counted, map(lowered, counted.values()), strict=True)
    ]
    parts: list[Plot | Table] = [
        Plot(f"circuit-{name}", text, partial(_draw, c), (min(3 + 0.6 * len(c), 9.5), 3))
        for name, (text, c) in drawn.items()
    ]
    caption = "The sizes of the circuits, in one-qubit gates and CX."
    parts.append(Table("circuits", caption, ("circuit", "qubits", "CX", "depth"), sizes))
    return [Chapter.CIRCUITS.section("The circuits", parts)]


def _draw(circuit: QuantumCircuit, figure: "Figure") -> None:
    circuit.draw("mpl", ax=(axes := figure.subplots()), style="bw", fold=-1)
    # Qiskit scales its text to the width of the axes, so the height must follow.
    figure.set_figheight(figure.get_figwidth() * axes.get_data_ratio())
