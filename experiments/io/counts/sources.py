"""Any file of counts, as the dataset of each experiment in it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.dataset import Dataset, Side
from qdecide.estimators.data.reading import Reading
from qdecide.estimators.data.stored import records_from_json
from qdecide.estimators.errors import InputError
from qdecide.experiments.io.counts.calibrations import (
    calibration_of,
    calibration_of_rows,
    is_calibration,
)
from qdecide.experiments.io.counts.columns import Table
from qdecide.experiments.io.counts.documents import Document, is_document, parse_document
from qdecide.experiments.io.counts.grids import (
    WORKBOOK_SUFFIXES,
    decoded,
    numbered,
    rows_of,
    separator_of,
    sheets,
)
from qdecide.experiments.io.counts.judge import datasets_of
from qdecide.experiments.io.counts.qiskit_results import are_experiment_records, experiment_tables
from qdecide.experiments.io.counts.tables import tables_of
from qdecide.experiments.io.files import PathLike, as_path, read_limited

MAX_FILE_MEGABYTES = 100


def file_datasets(
    path: PathLike, reading: Reading, roles: Mapping[str, str], *, pool: bool, as_process: bool
) -> dict[str, Dataset]:
    """Read a file of counts.

    Args:
        path: A workbook, a text table, JSON or a printed Python value.
        reading: The caller's options.
        roles: The roles that the caller gave to headings or keys, in lower case.
        pool: Whether to add up all experiments.
        as_process: Whether the file is of a process.

    Returns:
        The dataset of each experiment under its name, before `Reading.finished`.

    Raises:
        InputError: If the file is wrong, or can be read in two ways.
    """
    content = read_limited(path, MAX_FILE_MEGABYTES)
    with naming(path):
        if as_path(path).suffix.lower() in WORKBOOK_SUFFIXES:
            tables = _of_workbook(content, roles)
        elif _is_document(path, text := decoded(content)):
            document = parse_document(text)
            if isinstance(document, dict) and {"povms", "records"} <= document.keys():
                return {"": _saved_dataset(document, reading)}
            tables = _of_document(document, roles, reading.qubit0)
        else:
            separator = separator_of(text)
            tables = tables_of(rows_of(text, separator), separator, roles)
        if not tables:
            raise InputError("no header names the columns, as in setting, outcome and count")
        headings = {column.name.lower() for table in tables for column in table.columns}
        for name in roles.keys() - headings - {f"{heading}s" for heading in headings}:
            raise InputError(f"it has no column {name!r}")
        return table_datasets(tables, reading, pool=pool, as_process=as_process)


def table_datasets(
    tables: Sequence[Table], reading: Reading, *, pool: bool, as_process: bool
) -> dict[str, Dataset]:
    """Read the tables of one source.

    Args:
        tables: The tables.
        reading: The caller's options.
        pool: Whether to add up the experiments of each table.
        as_process: Whether they are of processes.

    Returns:
        The dataset of each experiment under its name, before `Reading.finished`.

    Raises:
        InputError: If a table is wrong, or can be read in two ways.
    """
    names = [table.name for table in tables]
    if len(tables) == 1:
        names = [""]
    elif len({*names} - {""}) < len(names):
        names = [str(number) for number in range(1, len(names) + 1)]
    found = {}
    for name, table in zip(names, tables, strict=True):
        with naming(name):
            for own, each in datasets_of(table, reading, pool=pool, as_process=as_process).items():
                found[", ".join(filter(None, [name, own]))] = each
    return found


def file_calibration(path: PathLike, qubit0: Side) -> Calibration:
    """Read a file that holds a calibration.

    Args:
        path: JSON with a calibration alone or under the key "calibration", or a table.
        qubit0: The end of its bit strings at which qubit 0 stands.

    Returns:
        The calibration.

    Raises:
        InputError: If the file holds none.
    """
    content = read_limited(path, MAX_FILE_MEGABYTES)
    with naming(path):
        if as_path(path).suffix.lower() in WORKBOOK_SUFFIXES:
            return calibration_of_rows(next(iter(sheets(content).values())), qubit0)
        if not _is_document(path, text := decoded(content)):
            return calibration_of_rows(list(rows_of(text, separator_of(text))), qubit0)
        if isinstance(document := parse_document(text), dict) and "calibration" in document:
            return calibration_of(document["calibration"], _side(document, qubit0))
        return calibration_of(document, qubit0)


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Put a file or a part of it, unless that is "", before any refusal within the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}" if place else str(error)) from None


def _is_document(path: PathLike, text: str) -> bool:
    return as_path(path).suffix.lower() == ".json" or is_document(text)


def _of_workbook(content: bytes, roles: Mapping[str, str]) -> list[Table]:
    tables, skipped = [], []
    for name, rows in sheets(content).items():
        with naming(f"sheet {name!r}"):
            own = tables_of(rows, "", roles)
        tables += [replace(t, name=f"{name} {t.name}" if len(own) > 1 else name) for t in own]
        skipped += [f"The sheet {name!r} has no counts, and was not read."] * bool(rows and not own)
    return [replace(table, notes=tuple(skipped)) for table in tables]


def _of_document(content: Any, roles: Mapping[str, str], qubit0: Side) -> list[Table]:
    if are_experiment_records(content):
        return experiment_tables(content if isinstance(content, list) else [content])
    if isinstance(content, list) and all(isinstance(row, list) for row in content):
        return tables_of(numbered(content), ",", roles)
    document = Document(content, roles)
    saved = [each for each in document.calibrations if is_calibration(each)]
    # In its documented place, even a malformed one is meant to apply.
    if isinstance(content, dict) and content.get("calibration") is not None:
        saved.append(content["calibration"])
    # Beside a whole calibration, error rates only repeat a part of it.
    saved = saved or document.error_rates
    if any(each != saved[0] for each in saved):
        raise InputError("it holds different calibrations, and the counts can have only one")
    calibration = calibration_of(saved[0], _side(content, qubit0)) if saved else None
    return [replace(document.table(), calibration=calibration)]


def _side(content: Any, qubit0: Side) -> Side:
    is_left = isinstance(content, dict) and str(content.get("qubit0")).lower() == "left"
    return "left" if is_left else qubit0


def _saved_dataset(content: dict[str, Any], reading: Reading) -> Dataset:
    reading.allow("a saved dataset")
    saved = content.get("calibration")
    return Dataset(tuple(records_from_json(content)), saved and calibration_of(saved, "right"))
