"""Counts in JSON: a mapping of settings, or a list of records."""

import json
import re
from collections.abc import Iterable
from typing import Any

from qdecide.estimators.data.labels import CountTable
from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted
from qdecide.experiments.io.counts.fields import (
    FIELD_NAMES,
    OUTCOME,
    SETTING,
    find_field,
    is_vague,
    parse_count,
    unclear_counts,
    word,
)
from qdecide.experiments.io.counts.qiskit_results import add_experiment_record


class _Object(dict[str, Any]):
    """A JSON object that keeps every pair, since a repeated key's counts must add up."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def parse_json(text: str) -> Any:
    """The value of a JSON text; several values, as in JSON Lines, make a list."""
    decoder = json.JSONDecoder(object_pairs_hook=_Object)
    values: list[Any] = []
    try:
        end, length = 0, len(text.rstrip())
        while end < length or not values:
            while end < length and text[end].isspace():
                end += 1
            value, end = decoder.raw_decode(text, end)
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not valid JSON: {error}") from None
    return values[0] if len(values) == 1 else values


def add_json(table: CountTable, content: Any) -> list[Any]:
    """Add the counts in a value from `parse_json`, and return the calibrations found among them."""
    if not isinstance(content, list):
        return _add_object(table, content)
    calibrations = []
    for number, item in enumerate(content, start=1):
        try:
            calibrations += _add_object(table, item)
        except InputError as error:
            raise InputError(f"record {number}: {error}") from None
    return calibrations


def _add_object(table: CountTable, content: Any) -> list[Any]:
    if not isinstance(content, _Object):
        raise InputError(f"expected an object of counts, not {quoted(content)}")
    if isinstance(content.get("metadata"), dict) and "m_idx" in content["metadata"]:
        add_experiment_record(table, content)
        return []
    pairs = [(key, value) for key, value in content.pairs if key.lower() != "calibration"]
    calibrations = [
        value
        for key, value in content.pairs
        if key.lower() == "calibration" and _is_calibration(value)
    ]
    keys, values = [key for key, _ in pairs], [value for _, value in pairs]
    setting, outcome, count = (find_field(keys, field) for field in FIELD_NAMES)
    if count is not None and setting is not None and outcome is not None:
        for place, value in enumerate(values) if is_vague(keys[count]) else ():
            if place not in (count, outcome) and type(value) in (int, float):
                raise unclear_counts(keys[count], keys[place])
        table.add(values[setting], _numbers([(values[outcome], values[count])]))
    elif count is not None and isinstance(inner := values[count], _Object | list):
        for key, value in pairs:
            if re.fullmatch(SETTING, key) and _is_counts(value):
                raise InputError(f"the setting {quoted(key)} stands outside {quoted(keys[count])}")
        if setting is not None and isinstance(inner, _Object) and not _is_nested(inner):
            table.add(values[setting], _numbers(inner.pairs))
        else:
            calibrations += add_json(table, inner)
    else:
        for key, outcomes in pairs:
            if not isinstance(outcomes, _Object):
                raise InputError(
                    f"key {quoted(key)} must be a setting that maps outcomes to counts; "
                    'beside other data, put the settings under "counts"'
                )
            table.add(key, _numbers(outcomes.pairs))
    return calibrations


def _is_calibration(value: Any) -> bool:
    """Whether it is meant as one, and is not a date or a remark on the device."""
    return isinstance(value, list) or (
        isinstance(value, dict) and any(word(key) in ("count", "readouterror") for key in value)
    )


def _is_counts(value: Any) -> bool:
    return isinstance(value, dict) and any(re.fullmatch(OUTCOME, key) for key in value)


def _is_nested(content: _Object) -> bool:
    return any(isinstance(value, _Object) for value in content.values())


def _numbers(pairs: Iterable[tuple[Any, Any]]) -> Iterable[tuple[Any, Any]]:
    """Counts that were written as strings, as numbers; outcomes must be strings."""
    for outcome, count in pairs:
        if not isinstance(outcome, str):
            raise InputError(f'the outcome {quoted(outcome)} must be a string, as in "01"')
        yield outcome, parse_count(count.strip()) if isinstance(count, str) else count
