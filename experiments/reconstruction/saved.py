"""Reading saved counts and calibrations."""

import re
from pathlib import Path
from typing import Any

from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.labels import CountTable, LabelledCounts, Side
from qdecide.estimators.errors import InputError
from qdecide.estimators.reconstruction.estimate import estimate_state
from qdecide.estimators.reconstruction.result import StateEstimate
from qdecide.experiments.io.counts.json_counts import add_json, parse_json
from qdecide.experiments.io.counts.qiskit_results import counts_from_experiment, counts_from_sampler
from qdecide.experiments.io.counts.tables import add_table
from qdecide.experiments.io.files import PathLike, read_text

__all__ = [
    "counts_and_calibration",
    "counts_from_experiment",
    "counts_from_sampler",
    "estimate_file",
    "read_calibration",
    "read_counts",
]

MAX_FILE_MEGABYTES = 20


def read_counts(path: PathLike, *, qubit0: Side = "right") -> LabelledCounts:
    """The counts in a JSON or CSV file, in Qiskit's order; `qubit0` is its side in the file."""
    return counts_and_calibration(path, qubit0)[0]


def read_calibration(path: PathLike) -> Calibration:
    """The calibration in a JSON file: alone, or under the key "calibration" of a run's result."""
    text = read_text(path, MAX_FILE_MEGABYTES)
    try:
        content = parse_json(text)
        return _calibration(content.get("calibration", content) if isinstance(content, dict) else 0)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def estimate_file(path: PathLike, *, qubit0: Side = "right", **options: Any) -> StateEstimate:
    """`estimate_state` on a file's counts, under any calibration that is saved with them."""
    counts, calibration = counts_and_calibration(path, qubit0)
    if options.get("calibration") is None:
        options["calibration"] = calibration
    return estimate_state(counts, **options)


def counts_and_calibration(
    path: PathLike, qubit0: Side
) -> tuple[LabelledCounts, Calibration | None]:
    """The counts in a file, and any calibration that is saved with them."""
    table, text = CountTable(qubit0), read_text(path, MAX_FILE_MEGABYTES)
    try:
        if Path(path).suffix.lower() != ".json" and not re.match(r"\s*(\[\s*)?{", text):
            add_table(table, text)
            return table.labelled(), None
        saved = add_json(table, content := parse_json(text))
        # In its documented place, even a malformed one is meant to apply.
        if isinstance(content, dict) and content.get("calibration") is not None:
            saved.append(content["calibration"])
        if any(each != saved[0] for each in saved):
            raise InputError("it holds different calibrations, and the counts can have only one")
        return table.labelled(), _calibration(saved[0]) if saved else None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _calibration(content: object) -> Calibration:
    if not isinstance(content, dict):
        raise InputError('a calibration is an object with "counts" or "readout_errors"')
    return Calibration(**content)
