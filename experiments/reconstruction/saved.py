"""Counts that were taken elsewhere: files, and the results of other Qiskit tools."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any, Literal, Unpack

from qdecide.estimators.checks import flag, one_of, qubit_indices, require_type
from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.dataset import CountsWithNotes, Dataset, LabelledCounts, Side
from qdecide.estimators.data.reading import DataOptions, Reading
from qdecide.estimators.errors import InputError
from qdecide.estimators.reconstruction.estimate import estimate_state
from qdecide.estimators.reconstruction.result import StateEstimate
from qdecide.estimators.text import quoted
from qdecide.experiments.io.counts.headings import ROLES
from qdecide.experiments.io.counts.qiskit_results import counts_from_sampler, experiment_datasets
from qdecide.experiments.io.counts.sources import file_calibration, file_datasets, naming
from qdecide.experiments.io.counts.table import FileReading
from qdecide.experiments.io.files import PathLike
from qdecide.experiments.io.povm_file import read_povm

__all__ = [
    "counts_from_experiment",
    "counts_from_sampler",
    "datasets_from_experiment",
    "estimate_file",
    "read_calibration",
    "read_counts",
    "read_datasets",
    "read_povm",
    "read_process",
]


class FileOptions(DataOptions, total=False):
    """The keyword arguments that say how to read a file. `read_datasets` describes each."""

    experiment: str | int | None
    columns: Mapping[str, str] | None
    pool: bool
    first_plate: Literal["qwp", "hwp"] | None
    measurement_indices: Iterable[int] | None


def read_datasets(path: PathLike, **options: Unpack[FileOptions]) -> dict[str, Dataset]:
    """Read every experiment in a file of counts.

    Args:
        path: A workbook, a text table, JSON or a printed Python dict.
        **options: Those of `as_dataset`, and any of these:

            - `experiment`: the name of the one experiment to read, or just its value.
            - `columns`: the role of some headings or keys, as in `{"N": "count"}`; or the
              outcome whose counts they hold, as in `{"successes": "1"}`.
            - `pool`: whether to add all experiments up, as repeats on one state.
            - `first_plate`: for wave plates' angles, the plate that the light meets first.
            - `measurement_indices`: for bare records of a mitigated tomography, the experiment's
              own argument of that name.

    Returns:
        Each experiment's dataset, under a name such as "circuit = A". If there is only one, its
        name is "".

    Raises:
        InputError: If the file is wrong, or can be read in two ways. The message names the row,
            or the option that settles it.
    """
    return _read(path, dict(options), as_process=False)


def read_process(path: PathLike, **options: Unpack[FileOptions]) -> Dataset:
    """Read the counts of a process.

    Args:
        path: A file of counts with a column or key `input`, or saved records of qiskit-experiments.
        **options: Those of `read_datasets`.

    Returns:
        The dataset, whose records name their inputs.

    Raises:
        InputError: If the file is wrong, has no inputs or holds several experiments.
    """
    return _only(_read(path, dict(options), as_process=True), path)


def read_counts(path: PathLike, **options: Unpack[FileOptions]) -> LabelledCounts | Dataset:
    """Read the counts of a file, without any calibration that is saved with them.

    Args:
        path: A workbook, a text table, JSON or a printed Python dict.
        **options: Those of `read_datasets`.

    Returns:
        What `estimate_state` takes, in Qiskit's order: a mapping such as `{"XZ": {"00": 480}}`, or
        a `Dataset` for projectors, expectation values and other data that no such mapping holds.

    Raises:
        InputError: If the file is wrong, or holds several experiments.
    """
    dataset = _only(_read(path, dict(options), as_process=False), path)
    is_plain = dataset.has_labels
    return dataset.labelled() if is_plain else replace(dataset, calibration=None, qubit0="right")


def read_calibration(path: PathLike, *, qubit0: Side = "right") -> Calibration:
    """Read a calibration.

    Args:
        path: JSON with a calibration alone or under the key "calibration", as in a run's result.
            Or a table with a confusion matrix, or with the columns prepared, outcome and count.
        qubit0: The end of its bit strings at which qubit 0 stands.

    Returns:
        The calibration.

    Raises:
        InputError: If the file holds none.
    """
    return file_calibration(path, Reading.of({"qubit0": qubit0}).qubit0)


def estimate_file(path: PathLike, **options: Any) -> StateEstimate:
    """Estimate a state from a file's counts, under any calibration that is saved with them.

    Args:
        path: A workbook, a text table, JSON or a printed Python dict.
        **options: Those of `read_datasets` and of `estimate_state`.

    Returns:
        The estimate.

    Raises:
        InputError: If the file or an option is wrong, or the file holds several experiments.
    """
    reading = {name: options.pop(name) for name in options.keys() & FileOptions.__optional_keys__}
    datasets = _read(path, reading, as_process=False)
    return estimate_state(_only(datasets, path), **options)


def datasets_from_experiment(
    data: Any, *, measurement_indices: Iterable[int] | None = None
) -> dict[str, Dataset]:
    """Collect every state or process tomography in a run of qiskit-experiments.

    Args:
        data: The `ExperimentData`, or its `data()`, of a tomography, mitigated or not, or of a
            `BatchExperiment` or `ParallelExperiment` that holds some.
        measurement_indices: For the bare records of a mitigated tomography, the experiment's own
            argument of that name, which they do not hold.

    Returns:
        Each one's dataset with its calibration, under its index among the components, such as "1".
        If there is only one, its name is "".

    Raises:
        InputError: If there is no tomography, or it has other bases than Pauli's.
    """
    return experiment_datasets(data, _reading({"measurement_indices": measurement_indices}))


def counts_from_experiment(
    data: Any,
    *,
    experiment: str | int | None = None,
    measurement_indices: Iterable[int] | None = None,
) -> LabelledCounts:
    """Collect the counts of one state tomography in a run of qiskit-experiments.

    Args:
        data: As for `datasets_from_experiment`.
        experiment: The index of the component, if the run has several.
        measurement_indices: As for `datasets_from_experiment`.

    Returns:
        The counts. They carry any calibration of the run, which `estimate_state` applies.

    Raises:
        InputError: If there are several tomographies, or it is one of a process.
    """
    found = datasets_from_experiment(data, measurement_indices=measurement_indices)
    dataset = _only(_chosen(found, experiment), "the run")
    if dataset.is_process:
        raise InputError("this is process tomography: read it with datasets_from_experiment")
    return CountsWithNotes(dataset)


def _reading(options: dict[str, Any], *, as_process: bool = False) -> FileReading:
    for name in options.keys() - FileOptions.__optional_keys__:
        raise InputError(f"unknown argument {quoted(name)}")
    checked: dict[str, Any] = options | {"as_process": as_process, "has_side": "qubit0" in options}
    checked["pool"] = flag("pool", options.get("pool", False))
    if (columns := options.get("columns")) is not None:
        require_type("columns", columns, Mapping)
        checked["columns"] = {str(name).lower(): _role(role) for name, role in columns.items()}
    if (plate := options.get("first_plate")) is not None:
        checked["first_plate"] = one_of("first_plate", plate, ("qwp", "hwp"))
    if (indices := options.get("measurement_indices")) is not None:
        checked["measurement_indices"] = qubit_indices(indices, 2**20)
    return FileReading.of(checked)


def _role(role: object) -> str:
    """A role, or the outcome whose counts a column holds."""
    return role if isinstance(role, str) and role.isdecimal() else one_of("role", role, ROLES)


def _read(path: PathLike, options: dict[str, Any], *, as_process: bool) -> dict[str, Dataset]:
    experiment = options.pop("experiment", None)
    found = file_datasets(path, reading := _reading(options, as_process=as_process))
    with naming(path):
        found = _chosen({"": reduce(add, found.values())} if reading.pool else found, experiment)
        if not as_process and any(dataset.is_process for dataset in found.values()):
            raise InputError("these are the counts of a process: give them to qdecide process")
        if as_process and not all(dataset.is_process for dataset in found.values()):
            raise InputError("the counts of a process need a column or key 'input'")
        return {name: reading.finished(dataset) for name, dataset in found.items()}


def _chosen(datasets: dict[str, Dataset], experiment: object) -> dict[str, Dataset]:
    if experiment is None:
        return datasets
    wanted = str(experiment) if type(experiment) in (str, int) else None
    names = [name for name in datasets if name and name == wanted]
    names = names or [name for name in datasets if name and name.rpartition(" = ")[2] == wanted]
    if len(names) != 1:
        offer = f"choose from {_listed(datasets)}" if len(datasets) > 1 else "there is only one"
        raise InputError(f"unknown experiment {quoted(experiment)}: {offer}")
    return {names[0]: datasets[names[0]]}


def _only(datasets: dict[str, Dataset], source: object) -> Dataset:
    if len(datasets) > 1:
        raise InputError(
            f"{source} holds {len(datasets)} experiments ({_listed(datasets)}): choose one with "
            "experiment=, or read them all as datasets"
        )
    return next(iter(datasets.values()))


def _listed(datasets: Mapping[str, Dataset]) -> str:
    return ", ".join(map(quoted, list(datasets)[:6])) + ", ..." * (len(datasets) > 6)
