"""Any file of counts, as the dataset of each experiment in it."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.dataset import Dataset, Side
from qdecide.estimators.data.labels import setting_letters
from qdecide.estimators.data.stored import records_from_json
from qdecide.estimators.errors import InputError
from qdecide.experiments.io.counts import documents, grids
from qdecide.experiments.io.counts.calibrations import calibration_of, is_calibration, table_content
from qdecide.experiments.io.counts.experiments import datasets_of
from qdecide.experiments.io.counts.headings import Roles, role_of
from qdecide.experiments.io.counts.layout import distinct, tables_of
from qdecide.experiments.io.counts.qiskit_results import are_experiment_records, experiment_datasets
from qdecide.experiments.io.counts.table import FileReading, Table
from qdecide.experiments.io.counts.tomo_input import TOMO_INPUT, tomo_table
from qdecide.experiments.io.files import PathLike, as_path, read_limited, read_text

MAX_FILE_MEGABYTES = 100
# The names of sheets that were worked out from another.
_DERIVED = re.compile(r"(?i)\b(normali[sz]ed|theory|corrected|subtracted)\b")
_PARTS = ("count", "exposure", "background")


def file_datasets(path: PathLike, reading: FileReading) -> dict[str, Dataset]:
    """Read a file of counts.

    Args:
        path: A workbook, a text table, JSON or printed Python values.
        reading: The caller's options.

    Returns:
        The dataset of each experiment under its name, before `Reading.finished`.

    Raises:
        InputError: If the file is wrong, or can be read in two ways.
    """
    content, roles = _content(path), reading.columns
    with naming(path):
        if isinstance(content, bytes):
            return _of_tables(_workbook_tables(content, roles), reading)
        if TOMO_INPUT.search(content):
            return _of_tables([tomo_table(content)], reading)
        if _is_document(path, content):
            return _of_document(documents.parse_document(content), reading)
        if records := documents.printed_records(content):
            return _of_document(records, reading)
        separator = grids.separator_of(content)
        return _of_tables(tables_of(grids.rows_of(content, separator), separator, roles), reading)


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
    content = _content(path)
    with naming(path):
        if isinstance(content, bytes):
            found = table_content(next(iter(grids.sheets(content).values()), []), "")
        elif _is_document(path, content):
            found = documents.parse_document(content)
        else:
            separator = grids.separator_of(content)
            found = table_content(list(grids.rows_of(content, separator)), separator)
        if isinstance(found, dict) and "calibration" in found:
            qubit0 = "left" if str(found.get("qubit0")).lower() == "left" else qubit0
            found = found["calibration"]
        return calibration_of(found, qubit0)


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Put a file or a part of it, unless that is "", before any refusal within the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}" if place else str(error)) from None


def _content(path: PathLike) -> bytes | str:
    """The bytes of a workbook, or the text of any other file."""
    is_workbook = as_path(path).suffix.lower() in grids.WORKBOOK_SUFFIXES
    return (read_limited if is_workbook else read_text)(path, MAX_FILE_MEGABYTES)


def _is_document(path: PathLike, text: str) -> bool:
    return as_path(path).suffix.lower() == ".json" or documents.is_document(text)


def _workbook_tables(content: bytes, roles: Roles) -> list[Table]:
    sheets, calibration = grids.sheets(content), None
    for name in [name for name in sheets if re.search("(?i)calib|readout|confusion", name)][:1]:
        # One of wave plates, say, is left to be named among the sheets that were not read.
        with suppress(InputError):
            calibration = table_content(sheets[name], "")
            del sheets[name]
    # Sheets that are named for settings, or for counts and their accidentals, make one table.
    are_parts = all(setting_letters(name) or role_of(name, {}) in _PARTS for name in sheets)
    if are_parts and len(sheets) > 1:
        sheets = {"": [row for name, own in sheets.items() for row in [(0, [name]), *own]]}
    tables, skipped = list[Table](), list[str]()
    derived = [*filter(_DERIVED.search, sheets)]
    for name in derived if any(sheets[name] for name in sheets if name not in derived) else ():
        del sheets[name]
        skipped.append(f"The sheet {name!r} is not named as raw counts, and was not read.")
    for name, rows in sheets.items():
        with naming(name and f"sheet {name!r}"):
            own = tables_of(rows, "", roles)
        tables += [replace(t, name=f"{name} {t.name}" if len(own) > 1 else name) for t in own]
        skipped += [f"The sheet {name!r} has no counts, and was not read."] * bool(rows and not own)
    return [replace(t, notes=(*t.notes, *skipped), calibration=calibration) for t in tables]


def _of_tables(tables: Sequence[Table], reading: FileReading) -> dict[str, Dataset]:
    if not tables:
        raise InputError("no header names the columns, as in setting, outcome and count")
    headings = {column.name.lower() for table in tables for column in table.columns}
    for name in reading.columns.keys() - headings - {f"{heading}s" for heading in headings}:
        raise InputError(f"it has no column {name!r}")
    names = distinct([table.name for table in tables]) if len(tables) > 1 else [""]
    found = {}
    for name, table in zip(names, tables, strict=True):
        with naming(name):
            for own, dataset in datasets_of(table, reading).items():
                found[", ".join(filter(None, [name, own]))] = dataset
    return found


def _named_counts(results: Any) -> list[tuple[Any, Any]]:
    """The counts in Qiskit's `Result.to_dict()`, under the names of their circuits."""
    try:
        return [(each["header"]["name"], each["data"]["counts"]) for each in results]
    except (KeyError, TypeError):
        raise InputError(
            "each of Qiskit's results needs counts, and a setting as its name"
        ) from None


def _of_document(content: Any, reading: FileReading) -> dict[str, Dataset]:
    keys = content.keys() if isinstance(content, dict) else set()
    if {"povms", "records"} <= keys:
        reading.allow("a saved dataset")
        records, saved = records_from_json(content), content.get("calibration")
        return {"": Dataset(tuple(records), saved and calibration_of(saved, "right"))}
    if are_experiment_records(content):
        return experiment_datasets(content if isinstance(content, list) else [content], reading)
    if {"backend_name", "results"} <= keys:
        content = _named_counts(content["results"])
    if keys == {"header", "rows"}:
        content = {"columns": content["header"], "data": content["rows"]}
        keys = content.keys()
    if {"columns", "data"} <= keys and all(isinstance(content[key], list) for key in keys):
        # This is how pandas splits a table.
        index = ["", *content.get("index", range(len(content["data"])))]
        rows = zip(index, [content["columns"], *content["data"]], strict=False)
        content = [[name, *row] if isinstance(row, list) else row for name, row in rows]
    if isinstance(content, list) and {*map(type, content)} <= {list, tuple}:
        if not all(len(row) == 2 and isinstance(row[1], dict | list) for row in content):
            return _of_tables(tables_of(grids.numbered(content), "", reading.columns), reading)
        content = documents.JsonObject([(str(label), counts) for label, counts in content])
    document = documents.Document(content, reading.columns)
    saved = [each for each in document.calibrations if is_calibration(each)]
    # In its documented place, even a malformed one is meant to apply.
    if "calibration" in keys and content["calibration"] is not None:
        saved.append(content["calibration"])
    # Beside a whole calibration, error rates only repeat a part of it.
    saved = saved or document.error_rates
    if any(each != saved[0] for each in saved):
        raise InputError("it holds different calibrations, and the counts can have only one")
    return _of_tables([replace(document.table(), calibration=next(iter(saved), None))], reading)
