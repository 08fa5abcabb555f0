"""Channels estimated from a run, with the place, the shots and the calibration of that run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, overload

from qiskit import QuantumCircuit

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.errors import InputError
from qdecide.estimators.process.estimate import estimate_choi_state
from qdecide.estimators.statistics.interval import Interval
from qdecide.estimators.text import printable
from qdecide.experiments.process.estimate import ProcessEstimate
from qdecide.experiments.reconstruction.describing import circuit_text, merged_notes, text_table
from qdecide.experiments.reconstruction.result import (
    TomographyResult,
    TomographyRun,
    TomographySweep,
    run_fields,
)


@dataclass(frozen=True, eq=False, repr=False)
class ProcessResult(ProcessEstimate, TomographyRun):
    """A `ProcessEstimate` from a run.

    Its methods need no target. The default is the one that the run was given, or else the circuit
    without any noise channels that are written into it.
    """

    choi_state: TomographyResult

    @property
    def has_target(self) -> bool:
        """Whether a target was given, or the circuit's ideal channel can be computed."""
        return self.choi_state.target is not None

    @property
    def circuit(self) -> QuantumCircuit:
        """The circuit as it was measured, with the process on its first qubits."""
        return self.choi_state.preparation

    @cached_property
    def uncalibrated(self) -> ProcessEstimate:
        """A fit to the same counts that takes the preparation and the measurement as perfect."""
        return ProcessEstimate(estimate_choi_state(replace(self.data, calibration=None), "ml"))

    def figures(self, target: Any = None) -> dict[str, Interval]:
        """Estimate the quantities that a summary shows, and the fidelity without calibration.

        Args:
            target: As in `fidelity`.

        Returns:
            Their intervals, by name.

        Raises:
            InputError: If the target is no channel on these qubits.
        """
        found = super().figures(target)
        if self.calibration is not None and "process fidelity" in found:
            choi = 2**self.qubits * self.target_state(target)
            found["uncalibrated fidelity"] = self.uncalibrated.fidelity(choi)
        return found

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *self.about, circuit_text(self.circuit)])

    def _default_target(self) -> ComplexArray:
        if self.choi_state.target is None:
            raise InputError("the circuit's ideal channel cannot be computed: give a target")
        return self.choi_state.target


@dataclass(frozen=True, eq=False, repr=False)
class ProcessSweep(Sequence[ProcessResult], TomographyRun):
    """The channels of several circuits, or of one at several parameter values, from one run.

    It is a list of `ProcessResult`s, which share their physical qubits and their calibration.

    Attributes:
        choi_states: The same as a sweep of states, whose fidelity `plot_sweep` draws.
    """

    choi_states: TomographySweep

    @overload
    def __getitem__(self, index: int) -> ProcessResult: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[ProcessResult]: ...
    def __getitem__(self, index: Any) -> Any:
        return self._results[index]

    def __len__(self) -> int:
        return len(self._results)

    @property
    def values(self) -> dict[str, FloatArray]:
        """The values of each parameter, under its name. A list of circuits has none."""
        return self.choi_states.values

    @property
    def notes(self) -> list[str]:
        """The notes of all channels, with the points to which each applies if not to all."""
        return merged_notes({str(point): each.notes for point, each in enumerate(self)}, "point")

    def table(self) -> tuple[list[str], list[list[Any]]]:
        """List each channel's parameter values, process fidelity and unitarity.

        Returns:
            The headings, and a row for each point.
        """
        rows = [
            [
                point,
                *(float(column[point]) for column in self.values.values()),
                each.fidelity() if each.has_target else None,
                each.unitarity(),
            ]
            for point, each in enumerate(self)
        ]
        return ["point", *map(printable, self.values), "process fidelity", "unitarity"], rows

    def __repr__(self) -> str:
        return "\n".join([text_table(*self.table()), *self.notes, *self.about])

    @cached_property
    def _results(self) -> list[ProcessResult]:
        return [ProcessResult(each, **run_fields(each)) for each in self.choi_states]
