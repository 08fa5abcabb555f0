"""Channels estimated from a run, with the place, the shots and the calibration of that run."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from qiskit import QuantumCircuit

from qdecide.estimators.arrays import ComplexArray
from qdecide.estimators.errors import InputError
from qdecide.estimators.process.estimate import estimate_choi_state
from qdecide.estimators.statistics.interval import Interval
from qdecide.experiments.process.estimate import ProcessEstimate
from qdecide.experiments.reconstruction.describing import circuit_text
from qdecide.experiments.reconstruction.result import (
    Sweep,
    TomographyResult,
    TomographyRun,
    TomographySweep,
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
class ProcessSweep(Sweep[ProcessResult]):
    """The channels of several circuits, or of one at several parameter values, from one run.

    It is a list of `ProcessResult`s, which share their physical qubits and their calibration.
    Its `table` has their process fidelity and unitarity.

    Attributes:
        choi_states: The same as a sweep of states, whose fidelity `plot_sweep` draws.
    """

    choi_states: TomographySweep

    def _figures(self, result: ProcessResult) -> dict[str, Interval | None]:
        fidelity = result.fidelity() if result.has_target else None
        return {"process fidelity": fidelity, "unitarity": result.unitarity()}
