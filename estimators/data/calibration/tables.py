"""The forms in which people take a calibration, turned into one table for each system."""

import re
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np

from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.checks import real_array
from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted

# Probabilities that are typed to three digits sum to 1 within this.
ROUNDING = 0.01
MAX_JOINT_LEVELS = 256
# The name of the state in which all systems have one level, such as "all0" or "prep_ones".
UNIFORM = re.compile(r"(?:(?:all|prep\w*?|cal)[ _-]?)+(0|1|2|zero|one|two)e?s?|(zero|one)e?s", re.I)
_LEVELS = ("0", "1", "2", "zero", "one", "two")


def as_tables(name: str, given: Any) -> list[FloatArray]:
    """Read counts or probabilities on known states.

    Args:
        name: The argument's name, for a refusal.
        given: A table for each system; one joint table; a list of mappings from outcomes to
            numbers, for all-0, all-1 (and all-2) or for every basis state in order; or a mapping
            from prepared strings to such mappings.

    Returns:
        Tables with a row for each known state: one for each system, or one for all together.

    Raises:
        InputError: It has none of these forms.
    """
    tables = _tables(name, given)
    are_percent = all(np.abs(each.sum(axis=1) / 100 - 1).max() <= ROUNDING for each in tables)
    return [each / 100 for each in tables] if are_percent and name == "confusion" else tables


def _tables(name: str, given: Any) -> list[FloatArray]:
    if isinstance(given, Mapping):
        named = [UNIFORM.fullmatch(str(key)) for key in given]
        levels = [_LEVELS.index((each[1] or each[2]).lower()) % 3 for each in named if each]
        if given and sorted(levels) == list(range(len(given))):
            given = [[*given.values()][levels.index(level)] for level in range(len(given))]
    if isinstance(given, Mapping):
        return _by_prepared_state(name, list(given), list(given.values()))
    given = given.tolist() if isinstance(given, np.ndarray) else given
    if not isinstance(given, list | tuple) or not given:
        raise InputError(f"calibration {name} must be tables of numbers, not {quoted(given)}")
    if isinstance(given[0], Mapping):
        return _by_prepared_state(name, None, given)
    parts = [real_array(f"calibration {name}[{index}]", part) for index, part in enumerate(given)]
    if all(part.ndim == 1 for part in parts):
        parts = [real_array(f"calibration {name}", given)]
    for index, table in enumerate(parts):
        if table.ndim != 2 or table.size == 0 or (table < 0).any():
            raise InputError(f"calibration {name}[{index}] must be a table of numbers from 0 up")
    return [_with_rows_prepared(table) for table in parts]


def _with_rows_prepared(table: FloatArray) -> FloatArray:
    """Qiskit's assignment matrices have the prepared states as columns, whose sums show it."""
    whole = 100 if table.max() > 1 and (table % 1).any() else 1
    rows, columns = (np.ptp(table.sum(axis=axis)) / whole for axis in (1, 0))
    is_turned = table.shape[0] == table.shape[1] and columns <= ROUNDING / 10 < rows
    return table.T.copy() if is_turned else table


def _by_prepared_state(
    name: str, prepared: Sequence[object] | None, readings: Sequence[Any]
) -> list[FloatArray]:
    if not readings or not all(isinstance(each, Mapping) and each for each in readings):
        raise InputError(f'calibration {name} needs outcomes for each state, as in {{"00": 990}}')
    strings = _strings(name, [*(prepared or ()), *(key for each in readings for key in each)])
    width, known = strings.shape[1], len(prepared or ())
    levels = max(2, int(strings.max()) + 1)
    if prepared is not None:
        states = strings[:known]
    elif len(readings) == levels**width:
        states = np.indices((levels,) * width).reshape(width, -1)[::-1].T
    elif len(readings) == levels:
        states = np.repeat(np.arange(levels)[:, None], width, axis=1)
    else:
        raise InputError(
            f"calibration {name} lists {len(readings)} states: give all-0 and all-1, or every "
            'basis state in order, or name each state, as in {"01": {"01": 980, "00": 20}}'
        )
    numbers = real_array(f"calibration {name}", [n for each in readings for n in each.values()])
    if numbers.ndim != 1 or (numbers < 0).any():
        raise InputError(f"calibration {name} must hold numbers from 0 up")
    rows, read = np.repeat(states, [len(each) for each in readings], axis=0), strings[known:]
    if len(np.unique(states, axis=0)) == levels**width <= MAX_JOINT_LEVELS:
        places = levels ** np.arange(width)[:, None]
        rows, read, levels = rows @ places, read @ places, levels**width
    tables = np.zeros((rows.shape[1], levels, levels))
    np.add.at(tables, (np.arange(len(tables)), rows, read), numbers[:, None])
    return list(tables)


def _strings(name: str, keys: Sequence[object]) -> IntArray:
    """The level of each system in each key, with system 0 in the first column."""
    texts = [
        hex(int(key)) if isinstance(key, Integral) else str(key).replace(" ", "") for key in keys
    ]
    if wrong := [text for text in texts if not re.fullmatch("[012]+|0x[0-9a-fA-F]+", text)]:
        raise InputError(
            f"calibration {name} has the key {quoted(wrong[0])}, which is no string of 0, 1 and 2"
        )
    width = max(int(text, 16).bit_length() if "x" in text else len(text) for text in texts)
    texts = [f"{int(text, 16):0{width}b}" if "x" in text else text for text in texts]
    if len({len(text) for text in texts}) > 1:
        raise InputError(f"the keys of calibration {name} differ in length")
    return np.array([list(text[::-1]) for text in texts], dtype=np.int64)
