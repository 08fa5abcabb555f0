"""From a table's columns to rows with roles, in which every cell is parsed."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial, reduce
from itertools import pairwise
from typing import Any

import numpy as np

from qdecide.estimators.checks import complex_array
from qdecide.estimators.data.labels import is_tuple
from qdecide.estimators.data.projectors import plate_kets
from qdecide.estimators.data.rows import Rows
from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted
from qdecide.experiments.io.counts import cells
from qdecide.experiments.io.counts.documents import parse_document
from qdecide.experiments.io.counts.headings import (
    CONVENTIONS,
    NUMBER_ROLES,
    VALUE_ROLES,
    convention_in,
    hertz_of,
    seconds_of,
    words,
)
from qdecide.experiments.io.counts.roles import SETTLE, Uses, named, single
from qdecide.experiments.io.counts.table import Column, FileReading, Table

# What gives a column its place in a label: a number, a letter, or the first letter of a name.
_RANK = re.compile(r"(?<!/ )\b(?:\d+\b|[a-d]\b|a(?=lice)|b(?=ob)|c(?=harlie))")
_SHARE = re.compile(r"(?i)%|percent|fraction|\bratio|share|relative|probab")
_UNITS = dict.fromkeys(("exposure", "start", "end"), seconds_of)
_UNITS |= dict.fromkeys(("rate", "background", "background rate"), hertz_of)


def with_conventions(table: Table, reading: FileReading) -> FileReading:
    """Take the conventions that a file states for itself out of its table, and into the options."""
    for column in named(table.columns, "qubit0"):
        # "Qubit 0" may also head the letters or the bits of that qubit.
        column.role = "" if column.varies or column.holds in ("number", "pauli") else "qubit0"
    for column in named(table.columns, "setting", "outcome"):
        # A heading may give the order of its qubits, as in "outcome (q0 q1)".
        if (side := convention_in(f"order {column.name}")) and not named(table.columns, side[0]):
            table.columns.append(Column(column.name, [side[1]] * len(column.cells), side[0]))
    for role, choices in CONVENTIONS.items():
        for column in single([c for c in named(table.columns, role) if c.sample], role):
            name, texts = quoted(column.name), {*map(str, column.sample)}
            said = (convention_in(f"{column.name}: {text}") or (role, text) for text in texts)
            stated = {words(text).split(" ")[0] for _, text in said}
            if len(stated) > 1 or not stated <= choices.keys():
                raise InputError(
                    f"{name} must be one of {', '.join(choices)} throughout, not "
                    f"{quoted(column.sample[0])}; or give it the role 'ignore' with --column"
                )
            given: dict[str, Any] = {role: choices[stated.pop()]}
            if getattr(reading, role) not in (given[role], getattr(FileReading, role)):
                raise InputError(f"its {name} contradicts the {role} that was given")
            if given[role] == "left":
                table.notes += ("The file has qubit 0 on the left. Results are in Qiskit's order.",)
            reading = replace(reading, has_side=reading.has_side or role == "qubit0", **given)
            table.columns.remove(column)
    return reading


def rows_of(table: Table, uses: Uses, reading: FileReading) -> Rows:
    """Parse a table.

    Args:
        table: The table, which gains a note for each choice that was made.
        uses: Its columns by their use.
        reading: The caller's options, after `with_conventions`.

    Returns:
        The rows.

    Raises:
        InputError: If a cell is wrong, or the order of some columns is open.
    """
    found: dict[Any, Sequence[Any]] = {"setting": [""] * len(table.columns[0].cells)}
    found |= {"line": table.lines} if table.lines else {}
    rows = Rows(found, uses["value"][0].role if "value" in uses else "count")
    is_beside_whole = any(len(uses.get(use, ())) == 1 for use in ("setting", "outcome"))
    for use in (use for use in ("outcome", "setting", "input") if use in uses):
        columns, plain = _ordered(uses[use], reading, is_beside_whole), cache(cells.plain_outcome)
        parts = [_texts(c) if use == "outcome" else _unmerged(rows, c, columns) for c in columns]
        parts = parts if use == "setting" else [[*map(plain, part)] for part in parts]
        joined = (" ".join(map(str, each)) for each in zip(*parts, strict=True))
        found[use] = parts[0] if len(parts) == 1 else [*joined]
        if len(parts) > 1:
            names = ", ".join(quoted(column.name) for column in columns[:8])
            table.notes += (f"These were joined into one label, from left to right: {names}.",)
    if is_tuple(found["setting"][0]) and uses["setting"][0].holds == "pauli":
        table.notes += ("A setting written as a list of letters was taken to start at qubit 0.",)
    numeric = [c for use in uses.keys() - {"setting", "outcome", "ket"} for c in uses[use]]
    mark = cells.decimal_mark((cell for c in numeric for cell in c.cells), table.separator)

    def amounts(column: Column) -> list[float]:
        return _parsed(rows, column, column.cells, partial(_amount, column, mark))

    for column in uses.get("value", ()):
        found["value"] = _parsed(rows, column, column.cells, partial(_number, column, mark))
    found |= {use: amounts(uses[use][0]) for use in NUMBER_ROLES if use in uses}
    if {"start", "end"} <= uses.keys() and "exposure" not in found and reading.exposures is None:
        (start,), (end,) = uses["start"], uses["end"]
        times = np.subtract(amounts(end), amounts(start)).round(6)
        rows.require(times > 0, lambda _: f"{quoted(end.name)} is not after {quoted(start.name)}")
        found["exposure"] = times.tolist()
        table.notes += (f"Each exposure is {quoted(end.name)} less {quoted(start.name)}.",)
    if kets := uses.get("ket"):
        found["ket"] = _parsed(rows, kets[0], zip(*(c.cells for c in kets), strict=True), _ket)
    elif uses.keys() & {"hwp", "qwp"}:
        plates = [_ordered(uses.get(use, []), reading, False) for use in ("hwp", "qwp")]
        if len(plates[0]) != len(plates[1]):
            raise InputError(f"each photon needs the angles of an 'hwp' and a 'qwp': {SETTLE}")
        step = 1 if reading.qubit0 == "right" else -1
        angles = np.array([[*map(amounts, own[::step])] for own in plates])
        stack, note = plate_kets(angles, reading.first_plate, reading.circular)
        found["ket"], table.notes = list(stack), (*table.notes, note)
    return rows if rows.kind in VALUE_ROLES else replace(rows, kind="count")


def _ordered(columns: list[Column], reading: FileReading, is_beside_whole: bool) -> list[Column]:
    """Put columns of single qubits in the order of a label. Numbers from 0 name qubits."""
    ranked = {rank.zfill(9): c for c in columns for rank in _RANK.findall(words(c.name))[-1:]}
    if len(ranked) < max(len(columns), 2):
        return columns
    rising, is_right = [ranked[rank] for rank in sorted(ranked)], reading.qubit0 == "right"
    ordered = rising[::-1] if min(ranked) == "0" * 9 and is_right else rising
    if not is_beside_whole or ordered == columns:
        return ordered
    if not reading.has_side:
        raise InputError(
            f"the labels may start with the qubit under {quoted(rising[0].name)}, or end with it: "
            "say which with qubit0= or --qubit0, as left or right"
        )
    return rising[::-1] if is_right else rising


def _texts(column: Column) -> Sequence[Any]:
    """The cells, with what JSON holds beside text written as text."""
    if {*map(type, column.cells)} == {str}:
        return column.cells
    return [cell if isinstance(cell, str | tuple) else str(cell) for cell in column.cells]


def _unmerged(rows: Rows, column: Column, label: list[Column]) -> Sequence[Any]:
    """Fill in merged cells, of which a spreadsheet saves the first alone."""
    if "" not in (own := _texts(column)):
        return own
    is_new = [True, *(line is None or above != line for above, line in pairwise(rows["line"]))]
    firsts = [cell for cell, new in zip(own, is_new, strict=True) if new]
    # Where other rows repeat their label, or an outcome comes again, a blank is a gap.
    is_repeated = any(above != "" and above == cell for above, cell in pairwise(firsts))
    filled, seen = list[Any](), set[Any]()
    for row, (cell, outcome) in enumerate(zip(own, rows["outcome"], strict=True)):
        if cell != "":
            seen = set() if is_new[row] else seen
        elif is_repeated or not filled or (len(label) == 1 and (outcome in seen or outcome == "")):
            raise rows.refusal(row, f"its {column.role or 'setting'} is blank")
        filled.append(filled[-1] if cell == "" else cell)
        seen.add(outcome if column.role != "input" else row)
    return filled


def _parsed(
    rows: Rows, column: Column, own: Iterable[Any], parse: Callable[[Any], Any]
) -> list[Any]:
    found: list[Any] = []
    try:
        found.extend(map(parse, own))
    except InputError as error:
        raise rows.refusal(len(found), f"under {quoted(column.name)}, {error}") from None
    return found


def _number(column: Column, mark: str, cell: Any) -> Any:
    """A cell's number or numbers. Times come in seconds, and rates per second."""
    role, scale = column.role, None
    if isinstance(cell, str) and cell.startswith(("{", "[")):
        cell = parse_document(cell)
    if isinstance(cell, dict):
        return _counts_of(cell)
    if role in ("exposure", "start", "end") and ":" in str(cell):
        return cells.parse_clock(str(cell))
    if role.startswith("background") and _SHARE.search(f"{column.name} {cell}"):
        raise InputError("accidentals must be counts or a rate, and these are a share of something")
    if unit := _UNITS.get(role):
        if isinstance(cell, str) and not cells.is_number(cell) and (scale := unit(cell)):
            cell = re.sub(r" ?[^\d.,\s].*", "", cell)
        scale = scale or unit(column.name)
    elif role == "probability" and re.search("(?i)%|percent", column.name) and "%" not in str(cell):
        scale = 0.01
    is_count = role in ("count", "shots", "heralds", "outcome", "")
    number = cells.parse_number(cell or 0 if role == "shots" else cell, mark, is_count=is_count)
    return number * scale if scale and type(number) in (int, float) else number


def _amount(column: Column, mark: str, cell: Any) -> float:
    number, is_angle = _number(column, mark, cell), column.role in ("hwp", "qwp", "")
    if type(number) not in (int, float) or not -1e4 * is_angle <= number < 1e100:
        raise InputError(f"a number from 0 up is needed, not {quoted(number)}")
    if column.role == "shots" and number % 1:
        raise InputError("shots must be a whole number")
    return float(number)


def _counts_of(held: dict[Any, Any]) -> dict[Any, Any]:
    """The numbers of a parsed object, in which those of a repeated key add up."""
    found: dict[Any, Any] = {}
    # pandas writes a column with gaps as floats and nulls.
    gap = 0 if int not in map(type, held.values()) else None
    for key, cell in getattr(held, "pairs", held.items()):
        number = cells.parse_number(gap if cell is None else cell, ".", is_count=True)
        can_add = key in found and {type(number), type(found[key])} <= {int, float}
        found[key] = found[key] + number if can_add else number
    return found


def _ket(parts: tuple[Any, ...]) -> Any:
    """The ket or the effect in a row's cells, of which the first is the left factor."""
    return reduce(np.kron, [complex_array("a ket", cells.parse_amplitudes(each)) for each in parts])
