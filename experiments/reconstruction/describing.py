"""The sentences and plain tables with which a run of tomography describes itself."""

import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from qiskit import QuantumCircuit

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.text import printable
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.report.content import cell_text

_MOST_DRAWN_QUBITS = 12
_MOST_DRAWN_LAYERS = 30
_WIDTH = 78


class Measured(Protocol):
    """A result that says where it was measured."""

    @property
    def provenance(self) -> Provenance: ...
    @property
    def physical_qubits(self) -> tuple[int, ...]: ...
    @property
    def total_shots(self) -> int: ...
    @property
    def calibration_shots(self) -> int: ...


def run_sentence(run: Measured) -> str:
    """Say on which device and physical qubits a result was measured, and with how many shots."""
    qubits = textwrap.shorten(", ".join(map(str, run.physical_qubits)), 60, placeholder=" ...")
    part = f" ({run.calibration_shots:,} of them to calibrate)" * bool(run.calibration_shots)
    return (
        f"Measured on {printable(run.provenance.backend)}, physical "
        f"qubit{'s' * (len(run.physical_qubits) > 1)} {qubits}, with {run.total_shots:,} "
        f"shots{part} and seed {run.provenance.seed}."
    )


def readout_lines(physical_qubits: Sequence[int], errors: FloatArray | None) -> list[str]:
    """Give the readout errors of each physical qubit, if they are known."""
    if errors is None:
        return []
    return [
        f"  Physical qubit {qubit} reads 0 as 1 in {up:.2%} of shots, and 1 as 0 in {down:.2%}."
        for qubit, (up, down) in zip(physical_qubits, errors, strict=True)
    ]


def is_drawable(circuit: QuantumCircuit) -> bool:
    """Tell whether a circuit is small enough for a drawing to be of use."""
    return bool(circuit.num_qubits <= _MOST_DRAWN_QUBITS and circuit.depth() <= _MOST_DRAWN_LAYERS)


def circuit_text(circuit: QuantumCircuit) -> str:
    """Draw a small circuit in characters, or list the instructions of a large one."""
    if is_drawable(circuit):
        return "\n".join(map(printable, circuit.draw("text", fold=_WIDTH).lines()))
    listed = ", ".join(f"{count:,} {name}" for name, count in circuit.count_ops().items())
    return printable(f"The circuit has {circuit.num_qubits} qubits and {listed or 'no gates'}.")


def text_table(columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """Align cells under their headings."""
    cells = [columns, *([cell_text(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def merged_notes(notes: Mapping[str, Sequence[str]], what: str) -> list[str]:
    """List each of several estimates' notes once, and name the estimates unless all have it."""
    owners = defaultdict(list)
    for name, own in notes.items():
        for note in own:
            owners[note].append(name)
    return [
        note if len(names) == len(notes) else f"At {what} {', '.join(names)}: {note}"
        for note, names in owners.items()
    ]
