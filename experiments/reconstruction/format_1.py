"""Tomography as run folders of format 1 hold it, so that they open, resume and extend.

Their two stored circuits take any basis and any known state as parameters.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, ClassVar

import numpy as np
from pydantic import model_validator
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.calibration.gates import SEQUENCES
from qdecide.experiments.backends.tasks import Block, Task
from qdecide.experiments.reconstruction.experiment import TomographyExperiment
from qdecide.experiments.reconstruction.request import Source
from qdecide.experiments.reconstruction.result import TomographyResult
from qdecide.experiments.reconstruction.schedule import Tallies
from qdecide.experiments.runs.experiment import MAX_SHOTS, Choices, equal_parts, vector_parameters

# The polar angle and the azimuth of +X, -X, +Y, -Y, +Z and -Z.
_EIGENSTATES = np.pi / 2 * np.array([(1, 0), (1, 2), (1, 1), (1, 3), (0, 0), (2, 0)])


class Format1Tomography(TomographyExperiment):
    """One task measures all settings, and a second each known state `repeats` times."""

    kind: ClassVar[str] = "tomography"

    @model_validator(mode="before")
    @classmethod
    def _nested(cls, fields: dict[str, Any]) -> dict[str, Any]:
        """Move the flat fields of format 1 to where they now belong."""
        if "preparation" not in fields:
            return fields
        rest, study = dict(fields), fields["study"]
        source = {name: rest.pop(name, None) for name in Source.model_fields}
        ratios = (study.get("repeats"), 0) if study.get("calibrate") else None
        saved = study.get("calibration")
        return rest | {"study": study | {"sources": [source]}, "ratios": ratios, "saved": saved}

    def circuits(self) -> dict[str, QuantumCircuit]:
        """Only the names are used, since the circuits are stored."""
        return {task.circuit: QuantumCircuit() for task in self._tasks(1)}

    def block_sizes(self, budget: int) -> list[int]:
        return [
            part for size in super().block_sizes(budget) for part in equal_parts(size, MAX_SHOTS)
        ]

    def block(self, size: int, choices: Choices, rng: np.random.Generator) -> Block:
        return Block(self._tasks(size))

    def score(self, block: Block, shots: Sequence[BitArray]) -> Tallies:
        settings, first = self.study.settings, 0 if self.study.povm is None else len(SEQUENCES)
        rows = np.arange(sum(task.rows for task in block.tasks[1:]))
        metadata = {
            "points": np.zeros(len(settings)),
            "settings": settings,
            "probes": first + rows // (self.study.repeats or 1),
            "round": np.array(0),
        }
        return super().score(replace(block, metadata=metadata), shots)

    def places(self, circuits: Mapping[str, QuantumCircuit]) -> tuple[int, ...]:
        """The last barrier is where the state is ready, whatever label a release gave it."""
        circuit = circuits["state"]
        ready = circuit.get_instructions("barrier")[-1]
        return tuple(circuit.find_bit(qubit).index for qubit in ready.qubits)

    def calibration(self, counts: Tallies, **place: Any) -> Calibration | None:
        """It holds the errors of these circuits' spare pulses, so it is no record of the qubits."""
        return super().calibration(counts)

    def remarks(self, result: TomographyResult) -> list[str]:
        warning = (
            "This run's calibration counts the errors of its own single-qubit gates as readout "
            "errors, which raises a fidelity by about those errors. A new run separates them."
        )
        return super().remarks(result) + [warning] * (self.ratios is not None)

    def _tasks(self, shots: int) -> list[Task]:
        study, readout = self.study, self.study.readout
        tasks = [Task("state", shots, vector_parameters(basis=study.settings))]
        if self.ratios is not None:
            states = _EIGENSTATES[4:] if study.povm is None else _EIGENSTATES
            rows = [np.ravel(each[::-1]) for each in product(states, repeat=readout.system_qubits)]
            prepare = np.tile(rows, readout.systems).repeat(study.repeats or 1, axis=0)
            basis = np.zeros((len(prepare), study.settings.shape[1]))
            tasks.append(
                Task("calibration", shots, vector_parameters(basis=basis, prepare=prepare))
            )
        return tasks
