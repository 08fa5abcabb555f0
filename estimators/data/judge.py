"""From rows with roles to a dataset: the one way from a program's data and from every file."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.data.dataset import Dataset
from qdecide.estimators.data.labels import input_of, measurement_of, setting_letters
from qdecide.estimators.data.outcomes import as_bits, outcome_table
from qdecide.estimators.data.projectors import ket_dataset, projector_dataset, with_projectors
from qdecide.estimators.data.reading import Reading
from qdecide.estimators.data.records import amounts, is_count, plain_record
from qdecide.estimators.data.rows import Rows, numbered
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.design import Design
from qdecide.estimators.measurements.measurement import LETTERS, Measurement
from qdecide.estimators.text import quoted

# How far rounded probabilities may be from summing to 1.
_ROUNDED = 0.02
_EXAMPLE = 'as in {"XZ": {"00": 480, "11": 520}}'
_OWN_SHOTS = "Each expectation value was taken to come from shots of its own."


def dataset_of(rows: Rows, reading: Reading) -> Dataset:
    """Judge the rows of one experiment.

    Args:
        rows: The rows, after `Rows.unpacked`.
        reading: The caller's options.

    Returns:
        The dataset, before `Reading.finished`.

    Raises:
        InputError: If a label or a number is wrong, or can be read in two ways.
    """
    if not len(rows):
        raise InputError("there are no counts")
    rows = _with_options(rows if "value" in rows else _counted(rows), reading)
    if "ket" in rows:
        reading.allow("kets or effects", "exposures", "background", "shots")
        return ket_dataset(rows)
    if "projector" in (rows := with_projectors(rows, reading)):
        options = "qubit0", "circular", "exposures", "background", "shots", "bright"
        reading.allow("projectors", *options)
        return projector_dataset(rows, reading)
    if "outcome" not in rows:
        reading.allow("expectation values", "qubit0", "shots")
        return replace(_of_settings(_eigenvalue_counts(rows), reading), notes=(_OWN_SHOTS,))
    if rows.kind == "expectation":
        raise InputError("expectation values have no outcomes")
    more = ["exposures"] * (rows.kind == "rate" or "background rate" in rows)
    more += ["circular"] * ("input" in rows)
    reading.allow("labelled counts", "measurement", "qubit0", "shots", "outcomes", "bright", *more)
    return _of_settings(_completed(as_bits(rows, reading)), reading)


def _counted(rows: Rows) -> Rows:
    """Add up rows that are one shot each."""
    alike, qubits = rows.groups("input", "setting", "outcome"), setting_letters(rows["setting"][0])
    # Among so few possible outcomes, real shots would repeat.
    if len(alike) == len(rows) > max(len({*rows["setting"]}) * 2 ** len(qubits or "") // 2, 8):
        raise InputError("each outcome has one row, and no column holds its count")
    kept = {role: rows[role] for role in ("input", "setting", "outcome", "line") if role in rows}
    firsts = Rows(kept, "count").take([each[0] for each in alike])
    return firsts.having({"value": [*map(len, alike)]})


def _with_options(rows: Rows, reading: Reading) -> Rows:
    """Fill in the numbers that the caller gave as options, and turn rates into counts."""
    for name, role in (("shots", "shots"), ("exposures", "exposure"), ("background", "background")):
        if (given := getattr(reading, name)) is None:
            continue
        if role in rows and role != "shots":
            raise InputError(f"the file has its own {name}, so give none beside it")
        if isinstance(given, Mapping):
            for setting in {*rows["setting"]} - given.keys():
                raise InputError(f"{name} has no entry for {quoted(setting)}")
            given = [given[setting] for setting in rows["setting"]]
        rows = rows.having({role: amounts(name, given, len(rows)).tolist()})
    if (rows.kind == "rate" or "background rate" in rows) and "exposure" not in rows:
        raise InputError("a rate needs its time: give a column 'seconds', exposures= or --seconds")
    if "background rate" in rows and "background" not in rows:
        rows = rows.having({"background": [*rows.numbers("background rate") * rows["exposure"]]})
    if rows.kind == "rate":
        rows = rows.having({"value": [*np.rint(rows.numbers("value") * rows["exposure"])]})
    return rows


def _eigenvalue_counts(rows: Rows) -> Rows:
    """Turn expectation values into the counts of +1 and of -1 behind them."""
    names, letters = rows["setting"], [{*(setting_letters(each) or "")} for each in rows["setting"]]
    if not any(letters):
        raise InputError(f"setting {quoted(names[0])} must map outcomes to counts, {_EXAMPLE}")
    values, is_identity = rows.numbers("value"), np.array([each == {"I"} for each in letters])
    if rows.kind in ("rate", "probability") or (rows.kind == "count" and is_count(values).all()):
        hint = "a column of one outcome takes it as its role, as in --column successes=1"
        raise InputError(f"the counts of Pauli settings need their outcomes beside them: {hint}")
    is_in_range = np.where(is_identity, np.abs(values - 1) <= _ROUNDED, np.abs(values) <= 1 + 1e-9)
    hint = f"for counts, map each outcome to its count, {_EXAMPLE}"
    rows.require(
        is_in_range & ["S" not in each for each in letters],
        lambda row: f"{values[row]:g} is no expectation value of {quoted(names[row])}: {hint}",
    )
    if not (kept := np.flatnonzero(~is_identity).tolist()):
        raise InputError("there are no counts")
    shots = rows.take(kept).shots("an expectation value")
    even = np.rint(shots * (1 + values[kept].clip(-1, 1)) / 2)
    cells = {"outcome": ["+"] * len(kept) + ["-"] * len(kept), "value": [*even, *shots - even]}
    own = {role: rows[role] for role in ("input", "setting", "line") if role in rows}
    return Rows(own, "count").take(kept * 2).having(cells)


def _completed(rows: Rows) -> Rows:
    """Give the rest of the shots to the other outcome of a qubit, where one alone is listed."""
    if "shots" not in rows or setting_letters(rows["setting"][0]) not in ("X", "Y", "Z"):
        return rows
    if (listed := {*map(str, rows["outcome"])}) not in ({"0"}, {"1"}):
        return rows
    values, others = rows.numbers("value"), [*{"0", "1"} - listed] * len(rows)
    are_shares = values.max() <= 1 and (rows.kind == "probability" or not is_count(values).all())
    rest = (1 if are_shares else rows.shots("one outcome alone")) - values
    cells = {"outcome": [*listed] * len(rows) + others, "value": [*values, *rest]}
    return rows.take([*range(len(rows))] * 2).having(cells)


def _of_settings(rows: Rows, reading: Reading) -> Dataset:
    """A record for each setting. All are checked at once, which is what keeps small fits quick."""
    order = (group := rows.settings()).argsort(kind="stable")
    starts = [0, *np.bincount(group).cumsum().tolist()]
    firsts = rows.take((first := order[starts[:-1]]).tolist())
    measurements = _widened(_measurements(firsts, reading), rows, reading)
    shapes = np.array([each.shape for each in measurements])
    (outcomes, parity), counts = outcome_table(rows, shapes, group, reading), _counts(rows, group)
    inputs = firsts.parsed("input", lambda label: input_of(label, shapes.shape[1], reading))
    (times, background), records = rows.watched(), []
    is_uneven = np.bincount(group, times != times[first][group]) > 0
    for at, own in enumerate(order[start:end] for start, end in pairwise(starts)):
        fields: dict[str, Any] = {"prepared": inputs[at], "parity": parity}
        record = plain_record(measurements[at], outcomes[own], counts[own], **fields)
        if background is not None or is_uneven[at]:
            if len(np.unique(record.outcomes, axis=0)) != shapes[at].prod():
                reason = "with unequal times or a background, every outcome needs a row"
                raise firsts.refusal(at, reason)
            extra = None if background is None else background[own]
            record = replace(record, exposures=times[own], background=extra)
        records.append(record)
    return Dataset(tuple(records))


def _measurements(firsts: Rows, reading: Reading) -> list[Measurement]:
    found = firsts.parsed("setting", lambda label: measurement_of(label, reading.qubit0))
    for at, each in enumerate(found):
        if (width := len(each.parts)) != (before := len(found[0].parts)):
            reason = f"has width {width}, but the settings before it have width {before}"
            raise firsts.refusal(at, f"setting {quoted(firsts['setting'][at])} {reason}")
        name = "sic" if "S" in (each.label or "") else "pauli"
        if reading.measurement not in (None, name) and not isinstance(reading.measurement, Design):
            raise InputError(
                f"the settings' labels contradict the measurement {quoted(reading.measurement)}: "
                "a POVM's counts are an array, in the order of its effects"
            )
    return found


def _widened(found: list[Measurement], rows: Rows, reading: Reading) -> list[Measurement]:
    """Give a letter to the bits that outcomes have and settings lack: Z to a herald, else I."""
    heralds, qubits = [*(reading.postselect or ())], [*(reading.qubits or ())]
    if not heralds + qubits:
        return found
    texts = [re.sub("[ _]", "", each) for each in {*rows["outcome"]} if isinstance(each, str)]
    # Hexadecimal outcomes show their width only by their size.
    sizes = [int(text, 16).bit_length() for text in texts if re.fullmatch("0x[0-9a-f]+", text)]
    widths, letters = [len(text) for text in texts if text.isdecimal()], len(found[0].parts)
    width = max(widths or [*sizes, max(heralds + qubits) + 1])
    places = sorted(qubits) if len(qubits) == letters else sorted({*range(width)} - {*heralds})
    if width <= letters or len(places) != letters or max(places + heralds) >= width:
        return found
    if len(qubits) == letters and places != qubits:
        raise InputError(
            "the settings have letters for the chosen qubits alone, and which is whose is then "
            "unclear: list the qubits in rising order, or give every bit a letter, such as I"
        )
    blank = {bit: LETTERS["Z" if bit in heralds else "I"] for bit in range(width)}
    wide = (blank | dict(zip(places, each.parts, strict=True)) for each in found)
    return [Measurement(tuple(parts.values())) for parts in wide]


def _counts(rows: Rows, group: IntArray) -> FloatArray:
    """The count of each row. Values that sum to 1 or to 100 in every setting are probabilities."""
    values = rows.numbers("value")
    hint = "in place of mitigated values, give the raw counts and their calibration"
    reason = "a count must be a whole number from 0 up, not {:g}; " + hint
    rows.require(values > -1e-9, lambda row: reason.format(values[row]))
    values, is_whole = values.clip(0), is_count(values)
    are_shares = rows.kind == "probability" or not is_whole.all()
    if not are_shares and ("shots" not in rows or values.max() > 1):
        return np.rint(values)
    # An outcome that comes again starts another pass, whose probabilities sum to 1 anew.
    seen, passes = Counter[Any](), []
    for key in zip(group.tolist(), rows["outcome"], strict=True):
        seen[key] += 1
        passes.append((key[0], seen[key]))
    sums = np.bincount(own := numbered(passes), values)[own]
    is_share = (sums == 0) | (np.abs(sums / (1 if sums.max() < 2 else 100) - 1) <= _ROUNDED)
    if is_share.all() and (are_shares or len(seen) == len(rows)):
        return np.rint(values * rows.shots("a probability") / np.where(sums, sums, 1))
    hint = "give whole counts, or probabilities that sum to 1 in every setting, with their shots"
    is_fine = is_whole if is_whole[is_share].all() else is_share
    rows.require(is_fine, lambda row: f"the count {values[row]:g} is fractional: {hint}")
    return np.rint(values)
