"""States estimated from a run, with the counts and the calibration that they rest on."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from html import escape
from typing import Any, overload

import numpy as np
from qiskit import QuantumCircuit

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.dataset import Dataset, LabelledCounts
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.reconstruction.estimate import EstimateWarning, estimate_state
from qdecide.estimators.reconstruction.result import StateEstimate
from qdecide.estimators.statistics.interval import Interval
from qdecide.estimators.text import printable
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.reconstruction.describing import (
    circuit_text,
    merged_notes,
    readout_lines,
    run_sentence,
    text_table,
)
from qdecide.experiments.reconstruction.request import TomographyRequest


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TomographyResult(StateEstimate):
    """A `StateEstimate` from a run. Its `fidelity` needs no argument: `target` is the default.

    `estimate_state(result.data)` estimates it again, under another prior or method. So do
    `counts`, `measurement` and `calibration`, as the arguments of those names.

    Attributes:
        data: The counts of every round, with their calibration.
        request: What was asked.
        point: The place of this state in a sweep, from 0.
        provenance: The backend, the seed, the folder and the compiled circuits.
        total_shots: Every shot spent on it, including the calibration's and any that
            post-selection discarded.
        calibration_shots: The shots of the run's calibration, which a sweep shares.
    """

    data: Dataset
    request: TomographyRequest
    point: int
    provenance: Provenance
    total_shots: int
    calibration_shots: int

    @cached_property
    def counts(self) -> LabelledCounts | IntArray | Dataset:
        """The counts under their labels, or in the order of a POVM's effects.

        Bases that were chosen for a question have no labels, so those counts are a `Dataset`.
        """
        if self.data.has_labels:
            return self.data.labelled()
        if self.request.povm is None:
            return replace(self.data, calibration=None)
        return np.asarray(sum(record.table() for record in self.data.records), dtype=np.int64)

    @property
    def measurement(self) -> Povm | None:
        """The POVM on each system, where `counts` does not name it."""
        return None if self.data.records[0].measurement.label else self.request.povm

    @property
    def calibration(self) -> Calibration | None:
        """The calibration that was applied, which another run on the same qubits can take."""
        return self.data.calibration

    @property
    def physical_qubits(self) -> tuple[int, ...]:
        """Where each qubit of the state stood on the device when it was measured."""
        return self.data.physical_qubits or ()

    @property
    def readout_errors(self) -> FloatArray | None:
        """For each qubit, the calibrated probabilities of reading 0 as 1 and 1 as 0.

        It is None without a calibration, and under a POVM, which is calibrated as a whole.
        """
        if self.calibration is None or self.request.povm is not None:
            return None
        return self.calibration.error_rates()

    @cached_property
    def preparation(self) -> QuantumCircuit:
        """The circuit as it was measured, with the state on its first qubits."""
        return self.request.preparation(self.point)

    @property
    def ideal(self) -> ComplexArray | None:
        """The state without the device's noise; None under control flow or over 20 qubits."""
        return self.request.ideal(self.point)

    @cached_property
    def target(self) -> ComplexArray | None:
        """The target that was given, or else the ideal state."""
        return self.request.target(self.point)

    @cached_property
    def uncalibrated(self) -> StateEstimate:
        """A fit to the same counts that takes the measurement as perfect."""
        with warnings.catch_warnings():
            # The calibrated estimate has warned already.
            warnings.simplefilter("ignore", EstimateWarning)
            fit = estimate_state(replace(self.data, calibration=None), method="linear")
        return replace(fit, reports_fit=False)

    def figures(self) -> dict[str, Interval]:
        """Compute the quantities that a summary shows, the fidelity first.

        Returns:
            Each interval under its name.
        """
        asked = {}
        if self.target is not None:
            name = "the target" if self.request.targets else "the ideal circuit"
            asked[f"fidelity with {name}"] = self.fidelity(self.target)
            if self.calibration is not None:
                asked["the same, uncalibrated"] = self.uncalibrated.fidelity(self.target)
        for name, observable in self.request.named_observables().items():
            asked[f"<{name}>"] = self.expectation(observable)
        return asked | super().figures()

    def _default_target(self) -> ComplexArray:
        if self.target is None:
            raise InputError("the circuit's ideal state cannot be computed: give a target")
        return self.target

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *self._about()])

    def _repr_html_(self) -> str:
        return f"{super()._repr_html_()}<pre>{escape(chr(10).join(self._about()))}</pre>"

    def _about(self) -> list[str]:
        lines = [run_sentence(self), *readout_lines(self.physical_qubits, self.readout_errors)]
        return [*lines, circuit_text(self.preparation)]


@dataclass(frozen=True, eq=False, repr=False)
class TomographySweep(Sequence[TomographyResult]):
    """The states of several circuits, or of one at several parameter values, from one run.

    It is a list of `TomographyResult`s, which share their physical qubits and their calibration.

    Attributes:
        results: The results, in the order of the circuits or values.
    """

    results: tuple[TomographyResult, ...]

    @overload
    def __getitem__(self, index: int) -> TomographyResult: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[TomographyResult]: ...
    def __getitem__(self, index: Any) -> Any:
        return self.results[index]

    def __len__(self) -> int:
        return len(self.results)

    @property
    def values(self) -> dict[str, FloatArray]:
        """The values of each parameter, under its name. A list of circuits has none."""
        return dict(self[0].request.values)

    @property
    def total_shots(self) -> int:
        """Every shot of the run, with the calibration counted once."""
        return sum(each.total_shots for each in self) - (len(self) - 1) * self.calibration_shots

    @property
    def calibration_shots(self) -> int:
        """The shots of the calibration."""
        return self[0].calibration_shots

    @property
    def calibration(self) -> Calibration | None:
        """The calibration that was applied to every state."""
        return self[0].calibration

    @property
    def physical_qubits(self) -> tuple[int, ...]:
        """Where every state stood on the device."""
        return self[0].physical_qubits

    @property
    def provenance(self) -> Provenance:
        """The backend, the seed, the folder and the compiled circuits."""
        return self[0].provenance

    def table(self) -> tuple[list[str], list[list[Any]]]:
        """List each state's parameter values, fidelity, purity and expectations.

        Returns:
            The headings and the rows.
        """
        observables = self[0].request.named_observables()
        columns = ["point", *map(printable, self.values), "fidelity", "purity"]
        rows = [
            [
                each.point,
                *each.request.values_at(each.point).values(),
                None if each.target is None else each.fidelity(each.target),
                each.purity(),
                *map(each.expectation, observables.values()),
            ]
            for each in self
        ]
        return columns + [f"<{name}>" for name in observables], rows

    @property
    def notes(self) -> list[str]:
        """The notes of all states, with the points to which each applies if not to all."""
        return merged_notes({str(each.point): each.notes for each in self}, "point")

    def __repr__(self) -> str:
        errors = readout_lines(self.physical_qubits, self[0].readout_errors)
        return "\n".join([text_table(*self.table()), *self.notes, run_sentence(self), *errors])
