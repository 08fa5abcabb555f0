"""From a table to datasets: the one place that decides what its rows mean."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.checks import real_array
from qdecide.estimators.data.dataset import Dataset
from qdecide.estimators.data.explicit_effects import explicit_records
from qdecide.estimators.data.projectors import (
    convention_note,
    input_of,
    projector_letters,
    projector_record,
)
from qdecide.estimators.data.reading import Reading
from qdecide.estimators.data.records import is_count
from qdecide.estimators.data.tallies import Tally, setting_letters
from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted
from qdecide.experiments.io.counts.columns import GROUP, Column, Table, words
from qdecide.experiments.io.counts.entries import Entries
from qdecide.experiments.io.counts.fields import SETTLE, Fields, is_index
from qdecide.experiments.io.counts.grouping import experiments_of

_CONVENTIONS = {
    "qubit0": {
        "left": "left",
        "right": "right",
        "big": "left",
        "little": "right",
        "qiskit": "right",
    },
    "circular": {"plus": "plus", "minus": "minus"},
}


def datasets_of(
    table: Table, reading: Reading, *, pool: bool = False, as_process: bool = False
) -> dict[str, Dataset]:
    """Read a table.

    Args:
        table: The rows of any format.
        reading: The caller's options.
        pool: Whether to add up what may be several experiments.
        as_process: Whether a column of inputs belongs to one process, and not to several states.

    Returns:
        The dataset of each experiment under its name, before `Reading.finished`.

    Raises:
        InputError: If the table is wrong, or can be read in two ways.
    """
    if not table.columns or not table.columns[0].cells:
        raise InputError("there are no counts")
    fields = Fields.of(table)
    if as_process and "input" not in fields.extras:
        raise InputError("the counts of a process need a column or key 'input'")
    entries = Entries(table, fields, _with_conventions(reading, fields), as_process)
    chosen: list[Column] = []
    groups: dict[str, Sequence[int]] = {"": range(len(entries))}
    if not pool:
        roles = ("exposure",) if as_process else ("exposure", "input")
        tags = [*fields.others, *table.blocks, *filter(None, map(fields.extras.get, roles))]
        settings = list(zip(entries.inputs, entries.settings, strict=True))
        are_shots = fields.value is None or all(cell in (1, "1") for cell in fields.value.cells)
        chosen, groups = experiments_of(settings, entries.outcomes, tags, are_shots=are_shots)
    notes, found = (*table.notes, *_notes(entries, chosen)), {}
    for name, rows in groups.items():
        dataset = _dataset(entries, rows)
        own = f"{', '.join(column.name for column in chosen)} = {name}" if chosen else name
        found[own] = replace(dataset, calibration=table.calibration, notes=dataset.notes + notes)
    return found


def _with_conventions(reading: Reading, fields: Fields) -> Reading:
    """The options, with the conventions that the file states for itself."""
    for role, choices in _CONVENTIONS.items():
        if (column := fields.extras.get(role)) is None:
            continue
        stated = {words(str(cell)).split(" ")[0] for cell in column.cells if cell != ""}
        if len(stated) > 1 or not stated <= choices.keys():
            raise InputError(
                f"{quoted(column.name)} must be one of {', '.join(choices)} throughout, not "
                f"{quoted(column.sample()[0])}; or give it the role 'ignore' with --column"
            )
        value: Any = choices[stated.pop()]
        if getattr(reading, role) not in (value, getattr(Reading, role)):
            raise InputError(f"its {quoted(column.name)} contradicts the {role} that was given")
        reading = replace(reading, **{role: value})
    return reading


def _notes(entries: Entries, used: Sequence[Column]) -> Iterable[str]:
    """What a reader should know of how the columns were taken."""
    fields = entries.fields
    if isinstance(entries.settings[0], tuple) and not fields.has_kets:
        yield "A setting written as a list of letters was taken to start at qubit 0."
    for columns in (fields.labels, fields.outcomes):
        if len(columns) > 1:
            names = ", ".join(quoted(column.name) for column in entries.ordered(columns)[:8])
            yield f"These were joined into one label, from left to right: {names}."
    if entries.reading.qubit0 == "left" and "qubit0" in fields.extras:
        yield "The file has qubit 0 on the left. The results are in Qiskit's order."
    unused = [c.name for c in fields.others if c.name and c not in used and not is_index(c)]
    if unused and entries.table.rows:
        yield f"These columns were not used: {', '.join(map(quoted, unused[:8]))}."


def _dataset(entries: Entries, rows: Sequence[int]) -> Dataset:
    first, reading = rows[0], entries.reading
    if entries.fields.has_kets:
        return _of_kets(entries, rows)
    if not entries.fields.labels:
        return reading.of_array(entries.values[first])
    if entries.fields.has_projectors:
        return _of_projectors(entries, rows)
    if entries.kind == "":
        return _of_shots(entries, rows)
    if entries.fields.outcomes or isinstance(entries.values[first], list | dict):
        return _of_counts(entries, rows)
    are_whole = all(isinstance(entries.values[row], int) for row in rows)
    if entries.kind not in ("expectation", "value") and (are_whole or entries.kind != "count"):
        raise InputError(f"the counts of Pauli settings need their outcomes beside them: {SETTLE}")
    return reading.expected([_tally(entries, [row], [entries.values[row]]) for row in rows])


def _grouped(rows: Iterable[int], *columns: Sequence[Hashable]) -> list[list[int]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple([column[row] for column in columns])].append(row)
    return list(groups.values())


def _tally(entries: Entries, rows: Sequence[int], values: list[Any]) -> Tally:
    first, lines = rows[0], entries.table.rows
    shots = set() if entries.shots is None else {*entries.shots[rows]} - {0}
    outcomes: list[Any] | None = [entries.outcomes[row] for row in rows]
    # One cell may hold all the values of its setting.
    if isinstance(whole := values[0], dict):
        outcomes, values = list(whole), list(whole.values())
    elif isinstance(whole, list) or entries.outcomes[first] is None:
        outcomes, values = None, whole if isinstance(whole, list) else values
    return Tally(
        entries.settings[first],
        outcomes,
        values,
        shots.pop() if len(shots) == 1 else None,
        entries.inputs[first],
        lines and [lines[row] for row in rows] * (len(values) // len(rows) or 1),
    )


def _of_shots(entries: Entries, rows: Sequence[int]) -> Dataset:
    alike = _grouped(rows, entries.inputs, entries.settings, entries.outcomes)
    counts = {each[0]: len(each) for each in alike}
    groups = _grouped(counts, entries.inputs, entries.settings)
    # Among so few possible outcomes, real shots would repeat.
    possible = len(groups) * 2 ** len(entries.settings[rows[0]])
    if len(alike) == len(rows) > max(possible / 2, 8):
        raise InputError(f"each outcome has one row, and no column holds its count: {SETTLE}")
    tallies = [_tally(entries, each, [counts[row] for row in each]) for each in groups]
    return entries.reading.counted([replace(tally, shots=None) for tally in tallies])


def _of_counts(entries: Entries, rows: Sequence[int]) -> Dataset:
    if entries.kind == "expectation":
        raise InputError(f"expectation values have no outcomes: {SETTLE}")
    # An outcome that comes again starts another pass, whose probabilities sum to 1 anew.
    passes, seen = [0] * len(entries), Counter[Hashable]()
    for row in rows:
        key = entries.inputs[row], entries.settings[row], entries.outcomes[row]
        passes[row] = seen[key] = seen[key] + 1
    groups = _grouped(rows, entries.inputs, entries.settings, passes)
    tallies = [_tally(entries, each, [entries.values[row] for row in each]) for each in groups]
    reading = (
        replace(entries.reading, exposures=None) if entries.kind == "rate" else entries.reading
    )
    if len({entries.outcomes[row] for row in rows}) == 1:
        tallies = [_completed(tally, reading) for tally in tallies]
    dataset = reading.counted(tallies)
    times = entries.times if entries.kind == "rate" or entries.has_exposures else None
    records = list(dataset.records)
    for place, each in enumerate(groups):
        exposures, background = _exposures(entries, times, each), _at(entries.background, each)
        if background is not None or (exposures is not None and np.ptp(exposures)):
            if len(each) != np.prod(records[place].measurement.shape):
                reason = "with unequal times or a background, every outcome needs a row"
                raise entries.table.refusal(each[0], reason)
            exposures = np.ones(len(each)) if exposures is None else exposures
            records[place] = replace(records[place], exposures=exposures, background=background)
    return replace(dataset, records=tuple(records))


def _completed(tally: Tally, reading: Reading) -> Tally:
    """Give the rest of the shots to the other outcome of a qubit, where one alone is listed."""
    shots = tally.shots or reading.shots
    if tally.outcomes not in (["0"], ["1"]) or not isinstance(shots, int | float):
        return tally
    (value,) = tally.values
    if len(setting_letters(tally.setting) or "") != 1 or not isinstance(value, int | float):
        return tally
    whole = 1.0 if isinstance(value, float) and value <= 1 else shots
    outcomes = ["0", "1"] if tally.outcomes == ["0"] else ["1", "0"]
    rows = tally.rows and [*tally.rows] * 2
    return replace(tally, outcomes=outcomes, values=[value, whole - value], rows=rows)


def _of_projectors(entries: Entries, rows: Sequence[int]) -> Dataset:
    entries.reading.allow("projectors", "qubit0", "circular", "exposures", "background", "shots")
    sides = entries.reading.qubit0, entries.reading.circular
    labels = entries.outcomes if entries.fields.outcomes else entries.settings
    photons = Counter(len(projector_letters(labels[row]) or "") for row in rows).most_common(1)[0][
        0
    ]
    for row in rows:
        if len(projector_letters(labels[row]) or "") != photons:
            reason = f"{quoted(labels[row])} is not {photons} of the letters H, V, D, A, R and L"
            raise entries.table.refusal(row, reason)
    # A basis whose outcomes were all counted may have an intensity of its own.
    groups = _grouped(rows, entries.inputs, entries.settings)
    if not entries.fields.outcomes or any(len(each) != 2**photons for each in groups):
        groups = _grouped(rows, entries.inputs)
    records = []
    for each in groups:
        counts, exposures, background = _poisson(entries, each)
        own = {
            "background": background,
            "prepared": input_of(entries.inputs[each[0]], photons, *sides),
        }
        records.append(
            projector_record([labels[r] for r in each], counts, *sides, exposures, **own)
        )
    return Dataset(tuple(records), notes=(convention_note(photons, *sides),))


def _of_kets(entries: Entries, rows: Sequence[int]) -> Dataset:
    entries.reading.allow("kets or effects", "exposures", "background", "shots")
    settings = [c.cells for c in entries.fields.others if c.name == GROUP or c.role == "setting"]
    groups = _grouped(rows, *([str(cell) for cell in cells] for cells in settings[:1]))
    # A label for every ket names no settings.
    groups = groups if all(len(each) > 1 for each in groups) else [list(rows)]
    counts, exposures, background = zip(*(_poisson(entries, each) for each in groups), strict=True)
    lists = counts, [list(map(entries.ket, each)) for each in groups], exposures, background
    data = [each[0] if len(groups) == 1 or each[0] is None else each for each in lists]
    return Dataset(tuple(explicit_records(*data)))


def _poisson(entries: Entries, rows: list[int]) -> tuple[FloatArray, Any, Any]:
    """The counts, exposures and background of effects that were counted one by one."""
    if entries.kind == "":
        raise InputError(f"projectors need a column of counts: {SETTLE}")
    values = real_array("the counts", [entries.values[row] for row in rows])
    shots = entries.shots
    if entries.reading.shots is not None:
        shots = np.full(len(entries), real_array("shots", entries.reading.shots))  # type: ignore[arg-type]
    if shots is not None and values.max() <= 1 and not is_count(values).all():
        values = np.rint(values * shots[rows])
    if not (is_fine := is_count(values).reshape(len(rows), -1).all(axis=1)).all():
        raise entries.table.refusal(
            rows[int(is_fine.argmin())],
            f"the count {values[is_fine.argmin()]} is negative or fractional: give raw counts with "
            "any accidentals beside them, rates with their times, or probabilities with shots",
        )
    times = shots if entries.times is None else entries.times
    if times is None and any(column.role == "rate" for column in entries.fields.others):
        raise InputError(f"beside rates, counts need their times, which may differ: {SETTLE}")
    return values, _exposures(entries, times, rows), _at(entries.background, rows)


def _exposures(entries: Entries, times: FloatArray | None, rows: list[int]) -> FloatArray | None:
    factors = [each[rows] for each in (times, entries.efficiencies) if each is not None]
    return np.prod(factors, axis=0) if factors else None


def _at(values: FloatArray | None, rows: list[int]) -> FloatArray | None:
    return None if values is None else values[rows]
