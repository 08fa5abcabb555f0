"""Where a result came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from qiskit import QuantumCircuit


@dataclass(frozen=True)
class Provenance:
    """Where a result came from, in enough detail to repeat it.

    Attributes:
        backend: The name of the backend.
        seed: The seed that decided the whole run.
        folder: The folder that keeps the run, if it has one.
        circuits: The circuits that ran, by name, as they were compiled for the backend.
    """

    backend: str
    seed: int
    folder: Path | None = None
    circuits: Mapping[str, "QuantumCircuit"] = field(
        default_factory=dict, repr=False, compare=False
    )
