"""Telling the experiments of one table apart, and making sure that no column left out matters."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.data.dataset import Dataset
from qdecide.estimators.data.judge import dataset_of
from qdecide.estimators.data.rows import Rows, numbered
from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted
from qdecide.experiments.io.counts.calibrations import calibration_of
from qdecide.experiments.io.counts.columns import rows_of, with_conventions
from qdecide.experiments.io.counts.headings import NUMBER_ROLES, role_of, words
from qdecide.experiments.io.counts.roles import is_index, melt, named, plate_of, single, uses_of
from qdecide.experiments.io.counts.table import Column, FileReading, Table, filled

# The headings of an index and of single detectors, without any word for their values.
_HARMLESS = re.compile(
    r"(index|id|no|nr|row|unnamed.*|signal|idler|alice|bob)?"
    r"|((s|d|n|ch|channel|det\w*|apd|spcm|snspd) )?(\d|[ab])"
)
_AMOUNT = re.compile(r"[-+]?\.?\d[\d.,]*([eE][-+]?\d+)?( ?([mµu]?s|min|k?Hz))?")
_VALUE_WORDS = re.compile(r"\b(counts?|clicks|rates?|k?hz|cps|/ s)\b")


def datasets_of(table: Table, reading: FileReading) -> dict[str, Dataset]:
    """Read a table.

    Args:
        table: The columns of any format.
        reading: The caller's options.

    Returns:
        The dataset of each experiment under its name, before `Reading.finished`.

    Raises:
        InputError: If the table is wrong, or can be read in two ways.
    """
    melt(table)
    reading = with_conventions(table, reading)
    if not any(column.sample for column in table.columns):
        raise InputError("there are no counts")
    uses = uses_of(table)
    if table.is_poisson and "outcome" not in uses and "" in (counts := uses["value"][0].cells):
        # A projector without a count was not measured.
        table.take([row for row, cell in enumerate(counts) if cell != ""], table.columns)
    if reading.as_process and (inputs := single(named(table.columns, "input"), "inputs")):
        uses["input"] = inputs
    rows, side = rows_of(table, uses, reading), reading.qubit0
    if "hwp" in uses:
        reading = replace(reading, qubit0="right", circular="plus")
    elif reading.first_plate is not None:
        raise InputError("first_plate applies only to a table of wave plates' angles")
    elif uses.keys().isdisjoint(("setting", "ket")):
        return {"": reading.of_array(rows["value"][0])}
    used = [column for columns in uses.values() for column in columns]
    unused = [c for c in table.columns if c.sample and c not in used]
    unused = [c for c in unused if not (c.role == "ignore" and c.is_certain)]
    # A sweep over some time may have been taken for exposures.
    tags = {column: filled(column.cells) for column in unused + uses.get("exposure", [])}
    # Each ket of a list is a setting of its own.
    keys = [ket.round(9).tobytes() for ket in rows["ket"]] if "ket" in rows else rows["setting"]
    keys = list(zip(rows["input"], keys, strict=True)) if "input" in rows else keys
    rows = rows.having({**tags, "key": keys}).unpacked(side)
    chosen = _separating(rows, list(tags)) if tags else []
    for column in (c for c in chosen if not c.is_certain and not table.lines and c.has_labels):
        if {*rows[column]} == {*rows["setting"]} and column.holds == "projector":
            reason = "write labels such as HV, or give it the role 'experiment' with --column"
            raise InputError(f"{quoted(column.name)} may be states or the first photon: {reason}")
    rows, chosen = _pivoted(rows, chosen, reading)
    unused = [column for column in unused if column not in chosen and column.role != "block"]
    shown = [c for c in unused if c.name and not c.is_stated and not is_index(c.sample[:4], 4)]
    names = ", ".join(quoted(column.name) for column in shown[:8] if table.lines)
    notes, found = (*table.notes, *[f"These columns were not used: {names}."] * bool(names)), {}
    calibration = None if table.calibration is None else calibration_of(table.calibration, side)
    for own in map(rows.take, rows.groups(*chosen)) if chosen else [rows]:
        dataset = dataset_of(own, reading)
        if not _are_shots(own):
            if not reading.pool:
                _check_repeats(own, unused, is_poisson=table.is_poisson)
            _check_unused(own, unused, is_poisson=table.is_poisson)
        name = ", ".join(f"{column.name} = {own[column][0]}" for column in chosen)
        found[name] = replace(dataset, notes=dataset.notes + notes, calibration=calibration)
    return found


def _are_shots(rows: Rows) -> bool:
    return "value" not in rows or all(value == 1 for value in rows["value"])


def _separating(rows: Rows, columns: list[Column]) -> list[Column]:
    """The columns under whose different values the same settings were measured again."""
    sizes = {column: len({*rows[column]}) for column in columns}
    columns = [c for c in columns if 1 < sizes[c] < len(rows) or c.role == "experiment"]
    keys: Sequence[Hashable] = [*zip(rows["key"], rows["outcome"], strict=True)] if columns else []
    chosen, are_shots, settings = [], _are_shots(rows), len({*rows["key"]})
    is_named = {column: column.role in ("experiment", "input") for column in columns}
    for column in sorted(columns, key=lambda each: (not is_named[each], sizes[each])):
        pairs, finer = {*zip(rows[column], rows["key"], strict=True)}, rows[column]
        coverage, widths = Counter(cell for cell, _ in pairs), {(c, len(str(s))) for c, s in pairs}
        # The number of a shot goes with every setting too, but with only one row of each.
        may_separate = len(coverage) > 1 and (not are_shots or len(rows) >= 4 * len(pairs))
        finer = list(zip(finer, keys, strict=True)) if may_separate else keys
        least = settings if are_shots else settings // 2 + 1
        is_wide = sum(count >= least for count in coverage.values()) > 1
        is_wide |= is_named[column] and (2 * len(pairs) > 3 * len(coverage) or settings == 1)
        # Experiments on different numbers of qubits have no setting in common.
        differ = may_separate and len(widths) == len(coverage) and len({w for _, w in widths}) > 1
        is_given = is_named[column] and (column.is_certain or differ)
        if is_given or (may_separate and is_wide and len({*finer}) > len({*keys})):
            chosen.append(column)
            keys = finer
    return chosen


def _pivoted(rows: Rows, chosen: list[Column], reading: FileReading) -> tuple[Rows, list[Column]]:
    """Parts called "seconds" or "accidentals" are no experiments, but belong to the counts."""
    names = rows[chosen[0]] if len(chosen) == 1 and "value" in rows else ()
    roles = {name: role_of(name, reading.columns) for name in dict.fromkeys(names)}
    extras = [name for name in roles if roles[name] in ("exposure", "background")]
    extras = [name for name in extras if not re.search(r"(?i)\d|second$", name)]
    if not extras or [roles[name] for name in roles if name not in extras] != ["count"]:
        return rows, chosen
    keys = list(zip(rows["key"], rows["outcome"], strict=True))
    values = dict(zip(zip(names, keys, strict=True), rows.numbers("value"), strict=True))
    kept, cells = [row for row, name in enumerate(names) if name not in extras], {}
    for name in extras:
        rows.require([(name, key) in values for key in keys], lambda _: "a part lacks this entry")
        cells[roles[name]] = [values[name, keys[row]] for row in kept]
    return rows.take(kept).having(cells), []


def _check_repeats(rows: Rows, unused: list[Column], *, is_poisson: bool) -> None:
    """Refuse settings that come again, unless they are few and agree with their first counts."""
    setting = numbered(rows["key"])
    key = numbered((setting * len(rows) + numbered(rows["outcome"])).tolist())
    is_again = key <= np.maximum.accumulate(np.append(-1, key[:-1]))
    if len({*key[is_again]}) < 2:
        return
    # Pearson's test, between the rows before the first repeat and those from there on.
    is_later, times = np.arange(len(rows)) >= is_again.argmax(), rows.watched()[0]
    values = rows.numbers("value") * (times if rows.kind == "rate" else 1)
    later, both = np.bincount(key, values * is_later), np.bincount(key, values)
    unit, weights = (key, times) if is_poisson else (setting, values)
    share, whole = np.zeros(len(both)), np.bincount(unit, weights).clip(1e-300)
    share[key] = (np.bincount(unit, weights * is_later) / whole)[unit]
    variance = both * share * (1 - share)
    terms = (later - both * share)[variance > 0] ** 2 / variance[variance > 0]
    agree = terms.sum() < len(terms) + 5 * np.sqrt(2 * len(terms)) + 10
    are_few = len({*setting[is_again]}) <= max(1, (setting.max() + 1) / 2)
    if not (are_few and agree and (rows.kind == "rate" or not (values % 1).any())):
        names = " or ".join(quoted(column.name) for column in unused[:3] if column.varies)
        apart = f"give {names} the role 'experiment' with columns= or --column"
        reason = "settings come again, so there may be several experiments: add them up with "
        reason += "pool=True or --pool, or " + (apart if names else "tell them apart by titles")
        hint = "; if each row is one shot, give the column of counts the role 'ignore'"
        raise rows.refusal(int(is_again.argmax()), reason + hint * (len(rows) > 9 * len(both)))


def _check_unused(rows: Rows, unused: list[Column], *, is_poisson: bool) -> None:
    """Refuse a column of numbers that would change the result as times or accidentals."""
    if not (doubtful := _doubtful(rows, unused)):
        return
    values, groups = rows.numbers("value"), [slice(None)] if is_poisson else rows.groups("key")
    totals = [values[each].sum() for each in groups]
    # Settings with equal totals had a fixed number of shots.
    if not is_poisson and np.ptp(totals) <= 1e-3 * max(totals) + 0.02:
        return
    for column in doubtful:
        numbers = np.array([_rough(cell) for cell in rows[column]])
        # An error bar follows from the counts, and so does a share or a rate at equal times.
        bases = [np.sqrt(values.clip(0))] + [values] * (not is_poisson or column.role != "")
        follows = any(all(_is_multiple(numbers[g], base[g]) for g in groups) for base in bases)
        # One number for all rows matters only as a background, which has no other unit.
        is_floor = is_poisson and 1 < numbers[0] < 1.5 * values.min() + 10
        is_floor &= column.role != "experiment" and not re.search(r"(?i)[)\]]$|power", column.name)
        # A drift below the noise of the largest count changes nothing.
        least = np.abs(numbers).mean() / np.sqrt(max(values.max(), 1)) * (rows.kind == "count")
        varies = any(np.ptp(numbers[each]) > min(least, 0.02 * numbers.max()) for each in groups)
        if numbers.min() >= 0 and (not follows if varies else is_floor):
            raise InputError(
                f"the column {quoted(column.name)} may hold times, accidentals or a clock: give it "
                "the role 'exposure', 'background' or 'ignore' with columns= or --column"
            )


def _doubtful(rows: Rows, unused: list[Column]) -> list[Column]:
    """The columns of numbers that nothing shows to be harmless."""
    harmless = ["ignore", "probability", "expectation", "input", *NUMBER_ROLES]
    harmless += ["rate"] * ("exposure" in rows) + ["count"] * (rows.kind == "rate")
    found = [c for c in unused if c.role not in harmless and not plate_of(c)]
    found = [c for c in found if not c.is_stated or "noise" in c.name.lower()]
    clocks = [c for c in found if c.mostly(lambda cell: re.search(r"\d:\d", str(cell)))]
    # Two clocks may be a start and an end, and one that starts at zero a duration.
    clocks = [c for c in clocks if len(clocks) > 1 or re.match("0+:", str(c.sample[-1]))]
    found = [c for c in found if c.mostly(lambda cell: _AMOUNT.fullmatch(str(cell)))]
    found = [c for c in found if not is_index(rows[c], len({*rows["key"]}))]
    # The number of a run or of a job changes from one stretch of rows to the next.
    runs = [c for c in found if c.role == "experiment"]
    runs = [c for c in runs if len([*groupby(rows[c])]) == len({*rows[c]})]
    names = {c: " ".join(_VALUE_WORDS.sub("", words(c.name)).split()) for c in found}
    # A plain rate beside the counts shows their times.
    names |= {c: "rate" for c in found if c.role == "rate" and not names[c]}
    return clocks + [c for c in found if c not in runs and not _HARMLESS.fullmatch(names[c])]


def _rough(cell: str) -> float:
    """The digits of a cell as a number, whichever its decimal mark."""
    number = re.search(r"-?\d{1,99}([.,]\d*)?(e[-+]?\d\d?)?", re.sub(r".*\s(?=\d+:)|:", "", cell))
    return float(number[0].replace(",", ".")) if number else 0


def _is_multiple(numbers: FloatArray, base: FloatArray) -> bool:
    distance = np.abs(numbers * base.sum() - base * numbers.sum()).max()
    return bool(distance <= 0.02 * base.max() * numbers.sum())
