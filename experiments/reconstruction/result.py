"""States estimated from a run, with the counts and the calibration that they rest on."""

import textwrap
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from html import escape
from typing import Any, TypeVar, overload

import numpy as np
from qiskit import QuantumCircuit

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.checks import qubit_indices
from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.dataset import Dataset, LabelledCounts
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.progress import report_progress
from qdecide.estimators.reconstruction.estimate import EstimateWarning, estimate_state
from qdecide.estimators.reconstruction.result import StateEstimate
from qdecide.estimators.statistics.interval import Interval
from qdecide.estimators.text import printable, quoted
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.reconstruction.describing import circuit_text, merged_notes, text_table
from qdecide.experiments.reconstruction.request import TomographyRequest

Group = tuple[int, ...]
Point = TypeVar("Point", bound=Any)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TomographyRun:
    """What every result of tomography knows of the run that measured it.

    Attributes:
        request: What was asked.
        provenance: The backend, the seed, the folder and the compiled circuits.
        physical_qubits: Where each measured qubit stood on the device.
        calibration: The calibration that was applied, which another run on those qubits can take.
        total_shots: Every shot that was spent, including the calibration's and any that
            post-selection discarded.
        calibration_shots: The shots of the run's calibration, which all of its states share.
    """

    request: TomographyRequest
    provenance: Provenance
    physical_qubits: tuple[int, ...]
    calibration: Calibration | None
    total_shots: int
    calibration_shots: int

    @property
    def readout_errors(self) -> FloatArray | None:
        """For each qubit, the calibrated probabilities of reading 0 as 1 and 1 as 0.

        It is None without a calibration, and under a POVM, which is calibrated as a whole.
        """
        if self.calibration is None or self.request.povm is not None:
            return None
        return self.calibration.error_rates()

    @property
    def about(self) -> list[str]:
        """A sentence on the device, the qubits and the shots, then each qubit's readout errors."""
        qubits, errors = self.physical_qubits, self.readout_errors
        listed = textwrap.shorten(", ".join(map(str, qubits)), 60, placeholder=" ...")
        part = f" ({self.calibration_shots:,} of them to calibrate)" * bool(self.calibration_shots)
        return [
            f"Measured on {printable(self.provenance.backend)}, physical "
            f"qubit{'s' * (len(qubits) > 1)} {listed}, with {self.total_shots:,} "
            f"shots{part} and seed {self.provenance.seed}.",
            *(
                f"  Physical qubit {qubit} reads 0 as 1 in {up:.2%} of shots, "
                f"and 1 as 0 in {down:.2%}."
                for qubit, (up, down) in zip(qubits, () if errors is None else errors, strict=False)
            ),
        ]


def run_fields(run: TomographyRun) -> dict[str, Any]:
    """Return what a result knows of its run, as the arguments of another result."""
    return {each.name: getattr(run, each.name) for each in fields(TomographyRun)}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class TomographyResult(StateEstimate, TomographyRun):
    """A `StateEstimate` from a run. Its `fidelity` needs no argument: `target` is the default.

    `estimate_state(result.data)` estimates it again, under another prior or method. So do
    `counts`, `measurement` and `calibration`, as the arguments of those names.

    Attributes:
        data: The counts of every round, with their calibration.
        point: The place of this state in a sweep, from 0.
    """

    data: Dataset
    point: int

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

    @cached_property
    def preparation(self) -> QuantumCircuit:
        """The measured circuit, or a marginal's light cone, with the state on its first qubits."""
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
        return "\n".join([super().__repr__(), *self.about, circuit_text(self.preparation)])

    def _repr_html_(self) -> str:
        text = "\n".join([*self.about, circuit_text(self.preparation)])
        return f"{super()._repr_html_()}<pre>{escape(text)}</pre>"


@dataclass(frozen=True, eq=False, repr=False)
class Sweep(TomographyRun, Sequence[Point]):
    """The results of several circuits, or of one at several parameter values, from one run.

    Attributes:
        results: The results, in the order of the circuits or values.
    """

    results: tuple[Point, ...]

    @overload
    def __getitem__(self, index: int) -> Point: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Point]: ...
    def __getitem__(self, index: Any) -> Any:
        return self.results[index]

    def __len__(self) -> int:
        return len(self.results)

    @property
    def values(self) -> dict[str, FloatArray]:
        """The values of each parameter, under its name. A list of circuits has none."""
        return dict(self.request.values)

    def table(self) -> tuple[list[str], list[list[Any]]]:
        """List each point's parameter values and main quantities.

        Returns:
            The headings and the rows.
        """
        figures = [self._figures(each) for each in self]
        rows = [
            [point, *self.request.values_at(point).values(), *own.values()]
            for point, own in enumerate(figures)
        ]
        return ["point", *map(printable, self.values), *figures[0]], rows

    @abstractmethod
    def _figures(self, result: Point) -> dict[str, Interval | None]:
        """The quantities of one point, under their headings."""

    @property
    def notes(self) -> list[str]:
        """The notes of all results, with the points to which each applies if not to all."""
        return merged_notes({str(point): each.notes for point, each in enumerate(self)}, "point")

    def __repr__(self) -> str:
        return "\n".join([text_table(*self.table()), *self.notes, *self.about])


class TomographySweep(Sweep[TomographyResult]):
    """The states of several circuits, or of one at several parameter values, from one run.

    It is a list of `TomographyResult`s, which share their physical qubits and their calibration.
    Its `table` has their fidelity, purity and expectations.
    """

    def _figures(self, result: TomographyResult) -> dict[str, Interval | None]:
        asked = self.request.named_observables().items()
        return {
            "fidelity": None if result.target is None else result.fidelity(),
            "purity": result.purity(),
            **{f"<{name}>": result.expectation(observable) for name, observable in asked},
        }


@dataclass(frozen=True, eq=False, repr=False)
class Marginals(TomographyRun, Mapping[Group, TomographyResult]):
    """A mapping from each group of qubits to the estimate of its state, as in `marginals[0, 1]`.

    Any part of a group, in any order, is a key too. Its first qubit is the estimate's qubit 0.

    Attributes:
        data: The counts on all the measured qubits, in ascending order, with their calibration.
        estimate_part: Estimates some of the qubits of `data`. A group is estimated when it is
            first asked for.
    """

    data: Dataset
    estimate_part: Callable[[list[int]], TomographyResult]
    _found: dict[Group, TomographyResult] = field(default_factory=dict, init=False)

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __getitem__(self, qubits: int | Sequence[int]) -> TomographyResult:
        if qubits not in self:
            raise UnmeasuredGroupError(
                f"no group that was measured holds the qubits {quoted(qubits)}"
            )
        if (group := as_group(qubits)) not in self._found:
            places = [self.request.grouped_qubits.index(qubit) for qubit in group]
            self._found[group] = self.estimate_part(places)
        return self._found[group]

    def __contains__(self, qubits: object) -> bool:
        try:
            group = {*as_group(qubits)}
        except InputError:
            return False
        return any(group <= {*each} for each in self)

    def __iter__(self) -> Iterator[Group]:
        return iter(self.request.groups)

    def __len__(self) -> int:
        return len(self.request.groups)

    @property
    def settings(self) -> list[str]:
        """The labels of the settings, with the lowest measured qubit rightmost."""
        return list(self.request.labels or ())

    def estimates(self) -> tuple[dict[Group, TomographyResult], list[str]]:
        """Estimate every group, so that one dead qubit does not hide the others.

        Returns:
            The estimates, and the notes on them and on any group that has none.
        """
        found, notes = {}, {}
        for done, group in enumerate(self):
            report_progress("Estimating the marginals", done, len(self))
            try:
                found[group] = self[group]
                notes[str(group)] = found[group].notes
            except InputError as error:
                notes[str(group)] = [f"There is no estimate: {error}."]
        return found, merged_notes(notes, "the qubits")

    def table(self) -> tuple[list[str], list[list[Any]]]:
        """List each group's fidelity with its ideal state, purity and concurrence, as a table.

        Returns:
            The headings and the rows.
        """
        rows = [
            [
                ", ".join(map(str, group)),
                None if each.target is None else each.fidelity(each.target),
                each.purity(),
                each.concurrence() if len(group) == 2 else None,
            ]
            for group, each in self.estimates()[0].items()
        ]
        return ["qubits", "fidelity", "purity", "concurrence"], rows

    def __repr__(self) -> str:
        headline = f"{self.request.expectation().capitalize()}."
        return "\n".join([headline, text_table(*self.table()), *self.estimates()[1], self.about[0]])


class UnmeasuredGroupError(InputError, KeyError):
    """The qubits lie in none of the groups that were measured."""

    __str__ = Exception.__str__


def as_group(qubits: Any) -> Group:
    """Check one qubit's index, or a list of different ones."""
    return tuple(qubit_indices(qubits if np.iterable(qubits) else [qubits], 2**31))
