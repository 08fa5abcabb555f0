"""The drawings, tables and notes in plain text with which a run of tomography describes itself."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from qiskit import QuantumCircuit

from qdecide.estimators.text import printable
from qdecide.experiments.report.content import cell_text

_MOST_DRAWN_QUBITS = 12
_MOST_DRAWN_LAYERS = 30
_WIDTH = 78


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
