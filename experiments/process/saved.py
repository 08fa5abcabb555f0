"""The channel behind counts that were taken elsewhere."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

from qdecide.estimators.checks import one_of
from qdecide.estimators.data.dataset import Dataset
from qdecide.estimators.data.forms import as_dataset
from qdecide.estimators.data.records import CountRecord
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.measurement import Preparation
from qdecide.estimators.process.estimate import PROCESS_METHODS, estimate_choi_state
from qdecide.estimators.reconstruction.estimate import EstimateWarning
from qdecide.experiments.process.estimate import ProcessEstimate
from qdecide.experiments.reconstruction.saved import (
    FileOptions,
    datasets_from_experiment,
    read_process,
)


def estimate_process(
    counts: Any, *, method: str = "ml", **options: Unpack[FileOptions]
) -> ProcessEstimate:
    """Estimate a channel on one to three qubits from counts, with intervals that hold for any.

    Args:
        counts: One of these:

            - each input with its settings and their counts, as in `{"0+": {"XZ": {"00": 480}}}`,
              where an input has one of 0, 1, +, -, r and l for each qubit;
            - a file of counts with a column or key `input`;
            - the `ExperimentData`, or its `data()`, of qiskit-experiments' `ProcessTomography` or
              `MitigatedProcessTomography`;
            - a `Dataset` whose records name their inputs.
        method: How to choose the channel: `"ml"` for maximum likelihood, `"hedged"` for one of
            full rank, or `"linear"` for the channel nearest to the least-squares fit.
        **options: Those of `as_dataset`, such as `calibration`; for a file, of `read_process`.
            Bare records of a mitigated run need its `measurement_indices`.

    Returns:
        The estimate.

    Raises:
        InputError: If the counts cannot be read, are of a state or of more than three qubits, or
            an option makes no sense.

    Warns:
        EstimateWarning: If the inputs and settings do not determine a channel, or none fits the
            counts. The linear method leaves the second test until its `notes` are read.

    Examples:
        >>> even, zero, one = {"0": 500, "1": 500}, {"0": 990, "1": 10}, {"0": 10, "1": 990}
        >>> flip = estimate_process({
        ...     "0": {"X": even, "Y": even, "Z": one},
        ...     "1": {"X": even, "Y": even, "Z": zero},
        ...     "+": {"X": zero, "Y": even, "Z": even},
        ...     "r": {"X": even, "Y": one, "Z": even},
        ... })
        >>> f"{flip.fidelity([[0, 1], [1, 0]]).mean:.2f}"
        '0.98'
    """
    method = one_of("method", method, PROCESS_METHODS)
    dataset = _dataset(counts, options)
    found = estimate_choi_state(dataset, method)
    if dataset.calibration is None or dataset.calibration.gate_errors is None:
        what = "preparation and readout" if dataset.calibration is None else "single-qubit gates"
        note = f"The errors of {what} were not calibrated, so they count as the process's."
        found = replace(found, remarks=(*found.remarks, note))
    estimate = ProcessEstimate(found)
    if method != "linear" or estimate.undetermined:
        warn_of(estimate)
    return estimate


def warn_of(estimate: ProcessEstimate) -> None:
    """Raise a warning for each of the reasons not to take an estimate at face value."""
    for warning in estimate.warnings:
        warnings.warn(warning, EstimateWarning, stacklevel=3)


def _dataset(counts: Any, options: Any) -> Dataset:
    if isinstance(counts, str | os.PathLike):
        return read_process(counts, **options)
    if isinstance(counts, Mapping):
        return _labelled(counts, options)
    if not isinstance(counts, Dataset):
        indices = options.pop("measurement_indices", None)
        counts, *others = datasets_from_experiment(counts, measurement_indices=indices).values()
        if others:
            raise InputError(
                f"the run holds {1 + len(others)} tomographies: choose one from "
                "datasets_from_experiment"
            )
    return as_dataset(counts, **options) if options else counts


def _labelled(counts: Mapping[Any, Any], options: dict[str, Any]) -> Dataset:
    """Each input's counts are read as a state's, and cut down to some qubits only together."""
    last = {name: options.pop(name) for name in {"qubits", "postselect"} & options.keys()}
    if not counts:
        raise InputError("there are no counts")
    records: list[CountRecord] = []
    notes: list[str] = []
    for label, own in counts.items():
        prepared, dataset = Preparation.from_label(label), as_dataset(own, **options)
        if dataset.qubit0 == "left":
            prepared = Preparation.from_label(label[::-1])
        records += [replace(each, prepared=prepared) for each in dataset.records]
        notes += dataset.notes
    return as_dataset(replace(dataset, records=tuple(records), notes=tuple(notes)), **last)
