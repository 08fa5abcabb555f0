"""The states of many small groups of qubits in a wide circuit, from a few shared settings."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations, islice
from typing import Any, ClassVar, Unpack

import numpy as np
from pydantic import NonNegativeInt
from qiskit import QuantumCircuit

from qdecide.circuits.transforms.user import user_state
from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.checks import one_of, qubit_indices
from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.dataset import Dataset
from qdecide.estimators.design.covering import covering_settings
from qdecide.estimators.errors import InputError
from qdecide.estimators.progress import report_progress
from qdecide.estimators.reconstruction.posterior.priors import DEFAULT_PRIOR
from qdecide.estimators.text import quoted
from qdecide.experiments.backends.device import Device
from qdecide.experiments.io.circuit_files import as_circuit
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.reconstruction import arguments
from qdecide.experiments.reconstruction.arguments import CircuitLike
from qdecide.experiments.reconstruction.describing import merged_notes, run_sentence, text_table
from qdecide.experiments.reconstruction.experiment import TomographyExperiment, TomographyStudy
from qdecide.experiments.reconstruction.result import TomographyResult
from qdecide.experiments.reconstruction.schedule import Tallies
from qdecide.experiments.runs.options import RunOptions
from qdecide.experiments.runs.plan import plan

MAX_GROUP_QUBITS = 6
MAX_GROUPS = 20_000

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
        if (group := _as_group(qubits)) not in self._found:
            places = [self.experiment.study.measured.index(qubit) for qubit in group]
            shots = self.total_shots - self.calibration_shots
            self._found[group] = self.experiment.part(places).result(
                0, self.data.marginal(places), shots, self.calibration_shots, self.provenance
            )
        return self._found[group]

    def __contains__(self, qubits: object) -> bool:
        try:
            group = {*_as_group(qubits)}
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
        """List each group's fidelity with its ideal state, purity and concurrence, as a table."""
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


def _as_group(qubits: Any) -> Group:
    return tuple(qubit_indices(qubits if np.iterable(qubits) else [qubits], 2**31))


def marginal_tomography(
    circuit: CircuitLike,
    groups: Sequence[Sequence[int]] | str,
    shots: int = 1000,
    *,
    physical_qubits: Sequence[int] | None = None,
    postselect: Mapping[int, int] | None = None,
    calibration: bool | Calibration | None = None,
    calibration_repeats: int | None = None,
    method: str = "bayes",
    prior: str = DEFAULT_PRIOR,
    effective_draws: int | None = None,
    **options: Unpack[RunOptions],
) -> Marginals:
    """Measure the states of many groups of qubits at once, on a circuit as wide as the device.

    Nine settings do for all neighbouring pairs of a chip, and 21 for all pairs of 27 qubits.

    Args:
        circuit: A circuit, or its OpenQASM or QPY file.
        groups: Lists of up to 6 qubits each, which may overlap; or `"neighbours"` for the pairs
            that share a gate, or `"pairs"` for all pairs.
        shots: The shots of each setting.
        physical_qubits: The device's qubit for each qubit in any group, in their ascending order.
        postselect: As in `tomography`.
        calibration: As in `tomography`.
        calibration_repeats: As in `tomography`.
        method: As in `estimate_state`.
        prior: A name, as in `estimate_state`.
        effective_draws: As in `estimate_state`.
        **options: The backend, seed, folder, executor and progress, as `RunOptions` describes.

    Returns:
        A mapping from each group to its estimate.

    Raises:
        InputError: An argument is wrong, or the backend cannot run the circuit.

    Example:
        >>> chain = QuantumCircuit(12)
        >>> _ = chain.h(range(0, 12, 2)), chain.cx(range(0, 12, 2), range(1, 12, 2))
        >>> found = marginal_tomography(chain, [(0, 1), (1, 2), (10, 11)], seed=1)
        >>> found.total_shots, found[10, 11].concurrence().low > 0.9
        (9000, True)
    """
    study = marginal_study(
        circuit,
        groups,
        physical_qubits=physical_qubits,
        postselect=postselect,
        calibration=calibration,
        calibration_repeats=calibration_repeats,
        method=method,
        prior=prior,
        effective_draws=effective_draws,
    )
    found: Marginals = plan(study, shots, **options).run()
    return found


def marginal_study(
    circuit: CircuitLike,
    groups: Sequence[Sequence[int]] | str,
    *,
    physical_qubits: Sequence[int] | None = None,
    postselect: Mapping[int, int] | None = None,
    calibration: bool | Calibration | None = None,
    calibration_repeats: int | None = None,
    method: str = "bayes",
    prior: str = DEFAULT_PRIOR,
    effective_draws: int | None = None,
) -> MarginalStudy:
    """Describe a run of `marginal_tomography`, for `plan`. Its budget is the shots of a setting.

    Args:
        circuit: As in `marginal_tomography`.
        groups: As in `marginal_tomography`.
        physical_qubits: As in `marginal_tomography`.
        postselect: As in `tomography`.
        calibration: As in `tomography`.
        calibration_repeats: As in `tomography`.
        method: As in `estimate_state`.
        prior: A name, as in `estimate_state`.
        effective_draws: As in `estimate_state`.

    Returns:
        The study.

    Raises:
        InputError: An argument is wrong.
    """
    circuit = as_circuit(circuit)
    checked = _checked_groups(groups, circuit)
    measured, size = sorted({qubit for group in checked for qubit in group}), max(map(len, checked))
    fields = arguments.source_fields(circuit, measured, None, postselect, physical_qubits)
    if fields["is_sweep"]:
        raise InputError("marginal tomography takes one circuit, not a list")
    fields |= arguments.calibration_fields(calibration, calibration_repeats)
    fields |= arguments.method_fields(method, prior, effective_draws, size)
    place = {qubit: index for index, qubit in enumerate(measured)}
    labels = covering_settings([[place[qubit] for qubit in each] for each in checked], len(place))
    return MarginalStudy(**fields, groups=checked, labels=labels)


def _checked_groups(groups: Any, circuit: Any) -> list[Group]:
    if isinstance(groups, str):
        state = user_state(circuit)
        numbers = range(state.qubits)
        if (
            one_of("groups", groups, ("neighbours", "neighbors", "pairs"), besides="a list")
            == "pairs"
        ):
            groups = list(islice(combinations(numbers, 2), MAX_GROUPS + 1))
        else:
            gates = (each.qubits for each in state.circuit.data if each.name != "barrier")
            touched = ([state.circuit.find_bit(qubit).index for qubit in each] for each in gates)
            groups = sorted(
                {p for t in touched for p in combinations(sorted(t), 2) if p[1] in numbers}
            )
    listed = list(islice(groups, MAX_GROUPS + 1)) if np.iterable(groups) else []
    if not 0 < len(listed) <= MAX_GROUPS or not all(map(np.iterable, listed)):
        raise InputError(
            f"groups must be from 1 to {MAX_GROUPS:,} lists of qubits, as in [(0, 1), (1, 2)], "
            f"not {quoted(groups)}"
        )
    checked = list(dict.fromkeys(map(_as_group, listed)))
    if (size := max(map(len, checked))) > MAX_GROUP_QUBITS:
        raise InputError(
            f"a group has at most {MAX_GROUP_QUBITS} qubits, not {size}: use tomography"
        )
    return checked
