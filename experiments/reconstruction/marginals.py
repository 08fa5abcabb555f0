"""The states of many small groups of qubits in a wide circuit, from a few shared settings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from pydantic import NonNegativeInt
from qiskit import QuantumCircuit

from qdecide.circuits.transforms.user import user_state
from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.checks import qubit_indices
from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.dataset import Dataset
from qdecide.estimators.errors import InputError
from qdecide.estimators.progress import report_progress
from qdecide.estimators.text import quoted
from qdecide.experiments.backends.device import Device
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.reconstruction.describing import merged_notes, run_sentence, text_table
from qdecide.experiments.reconstruction.experiment import TomographyExperiment, TomographyStudy
from qdecide.experiments.reconstruction.result import TomographyResult
from qdecide.experiments.reconstruction.schedule import Tallies

Group = tuple[int, ...]


class MarginalStudy(TomographyStudy):
    """A request to measure `labels` on every qubit of some groups.

    Attributes:
        groups: The qubits of each group, as the user's circuit numbers them.
    """

    groups: list[tuple[NonNegativeInt, ...]]

    @property
    def measured(self) -> list[int]:
        """The qubits of all groups, in the order in which the source has them first."""
        return sorted({qubit for group in self.groups for qubit in group})

    def resolve(self, device: Device, budget: int) -> "MarginalExperiment":
        return MarginalExperiment(study=self, **self.choices_for(device, budget))

    def expectation(self) -> str:
        return f"the states of {len(self.groups):,} groups of qubits, from {self.rows:,} settings"


class MarginalExperiment(TomographyExperiment):
    """One wide dataset, of which each group's part is estimated when it is first asked for."""

    kind: ClassVar[str] = "marginal-tomography"

    study: MarginalStudy

    def predict(self, device: Device, circuits: Mapping[str, QuantumCircuit], budget: int) -> str:
        return self.expectation()

    def conclude(self, scores: Sequence[Tallies], provenance: Provenance) -> "Marginals":
        (data,), (shots,), calibration_shots = self.gathered(scores, provenance)
        return Marginals(self, data, provenance, shots + calibration_shots, calibration_shots)

    def part(self, qubits: Sequence[int]) -> TomographyExperiment:
        """Describe the same run as the tomography of some of its measured qubits."""
        study, source = self.study, self.study.sources[0]
        state = user_state(source.preparation, qubits, keep_clbits=study.postselect)
        fields = {name: getattr(study, name) for name in TomographyStudy.model_fields} | {
            "sources": [source.model_copy(update={"preparation": state.circuit})],
            "qubits": len(qubits),
            "labels": None,
        }
        narrow = TomographyStudy.model_validate(fields)
        return TomographyExperiment(study=narrow, ratios=self.ratios, saved=self.saved)


@dataclass(frozen=True, eq=False, repr=False)
class Marginals(Mapping[Group, TomographyResult]):
    """A mapping from each group of qubits to the estimate of its state, as in `marginals[0, 1]`.

    Any part of a group, in any order, is a key too. Its first qubit is the estimate's qubit 0.

    Attributes:
        experiment: What was run.
        data: The counts on all the measured qubits, in ascending order, with their calibration.
        provenance: The backend, the seed, the folder and the compiled circuits.
        total_shots: Every shot of the run, including the calibration's.
        calibration_shots: The shots of the calibration.
    """

    experiment: MarginalExperiment
    data: Dataset
    provenance: Provenance
    total_shots: int
    calibration_shots: int
    _found: dict[Group, TomographyResult] = field(default_factory=dict, init=False)

    __eq__, __hash__ = object.__eq__, object.__hash__

    def __getitem__(self, qubits: int | Sequence[int]) -> TomographyResult:
        if qubits not in self:
            raise UnmeasuredGroupError(
                f"no group that was measured holds the qubits {quoted(qubits)}"
            )
        if (group := as_group(qubits)) not in self._found:
            places = [self.experiment.study.measured.index(qubit) for qubit in group]
            shots = self.total_shots - self.calibration_shots
            self._found[group] = self.experiment.part(places).result(
                0, self.data.marginal(places), shots, self.calibration_shots, self.provenance
            )
        return self._found[group]

    def __contains__(self, qubits: object) -> bool:
        try:
            group = {*as_group(qubits)}
        except InputError:
            return False
        return any(group <= {*each} for each in self)

    def __iter__(self) -> Iterator[Group]:
        return iter(self.experiment.study.groups)

    def __len__(self) -> int:
        return len(self.experiment.study.groups)

    @property
    def settings(self) -> list[str]:
        """The labels of the settings, with the lowest measured qubit rightmost."""
        return list(self.experiment.study.labels or ())

    @property
    def physical_qubits(self) -> tuple[int, ...]:
        """Where the measured qubits stood on the device, in ascending order of those."""
        return self.data.physical_qubits or ()

    @property
    def calibration(self) -> Calibration | None:
        """The calibration of all the measured qubits."""
        return self.data.calibration

    @property
    def readout_errors(self) -> FloatArray | None:
        """For each measured qubit, the calibrated probabilities of reading 0 as 1 and 1 as 0."""
        return None if self.calibration is None else self.calibration.error_rates()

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
        headline = f"{self.experiment.expectation().capitalize()}."
        return "\n".join(
            [headline, text_table(*self.table()), *self.estimates()[1], run_sentence(self)]
        )


class UnmeasuredGroupError(InputError, KeyError):
    """The qubits lie in none of the groups that were measured."""

    __str__ = Exception.__str__


def as_group(qubits: Any) -> Group:
    """Check one qubit's index, or a list of different ones."""
    return tuple(qubit_indices(qubits if np.iterable(qubits) else [qubits], 2**31))
