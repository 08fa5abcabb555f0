"""From JSON, or a printed Python value, to a table."""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Mapping
from typing import Any

from qdecide.estimators.data.projectors import projector_letters
from qdecide.estimators.errors import InputError
from qdecide.estimators.schema import complex_from_json
from qdecide.estimators.text import quoted
from qdecide.experiments.io.counts.calibrations import CALIBRATION_FIELDS
from qdecide.experiments.io.counts.cells import is_projector, label_of
from qdecide.experiments.io.counts.columns import (
    GROUP,
    NUMBER_ROLES,
    VALUE_ROLES,
    Column,
    Table,
    role_of,
    words,
)

# A document starts with a bracket, perhaps after comments or the name of a variable.
_START = re.compile(r"(\s*#.*\n)*\s*(\w+\s*=\s*)?(?=(\[\s*)*{|\[\s*[\[(\d])")
# These print around their value, as in np.int64(5), array([1, 2]) or Counter({...}).
_WRAPPER = re.compile(r"(np\.)?(u?int\d*|float\d*|str_|array)|Counter")
_CALIBRATION = re.compile("(readout |measurement |spam )?cal(ibration)?")
_Row = dict[str, Any]


class JsonObject(dict[Any, Any]):
    """An object that keeps every pair, since the counts of a repeated key must not be lost."""

    def __init__(self, pairs: list[tuple[Any, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def is_document(text: str) -> bool:
    """Whether a text starts as JSON or a printed Python value does."""
    return _START.match(text) is not None


def parse_document(text: str) -> Any:
    """Read JSON, JSON Lines (as a list) or a printed Python value. Nothing in it is run."""
    if not text.strip():
        raise InputError("it is empty")
    text = text[start.end() :] if (start := _START.match(text)) else text
    decoder, values = json.JSONDecoder(object_pairs_hook=JsonObject), list[Any]()
    try:
        end, length = 0, len(text.rstrip())
        while end < length or not values:
            while end < length and text[end].isspace():
                end += 1
            value, end = decoder.raw_decode(text, end)
            values.append(value)
    except (ValueError, RecursionError) as error:
        try:
            # Python warns of what is nearly its own syntax, and a refusal must stay one line.
            with warnings.catch_warnings(action="ignore"):
                statements: list[Any] = ast.parse(text).body
            values = [_literal(statement.value) for statement in statements]
        except (ValueError, SyntaxError, TypeError, AttributeError, RecursionError, MemoryError):
            raise InputError(f"it is not valid JSON, nor a printed dict: {error}") from None
    return values[0] if len(values) == 1 else values


def _literal(node: ast.expr | None) -> Any:
    if isinstance(node, ast.Dict):
        return JsonObject([*zip(map(_literal, node.keys), map(_literal, node.values), strict=True)])
    if isinstance(node, ast.List):
        return [_literal(item) for item in node.elts]
    if isinstance(node, ast.Call) and node.args and _WRAPPER.fullmatch(ast.unparse(node.func)):
        return _literal(node.args[0])
    return ast.literal_eval(node or "?")


class Document:
    """The entries of a parsed document, and the calibrations that stand among them.

    Args:
        content: What `parse_document` gave.
        roles: The roles that the caller gave to keys.

    Raises:
        InputError: If a part that should hold counts does not.
    """

    def __init__(self, content: Any, roles: Mapping[str, str]) -> None:
        self.calibrations: list[Any] = []
        self.error_rates: list[Any] = []
        self._roles, self._certain = roles, dict[str, str]()
        try:
            self._rows = list(self._walk(content, {}, "value"))
            # What a file says of its conventions holds for all of it, wherever that stands.
            for key, value in self._statements(content):
                if not any(self._role(name) == self._role(key) for name in self._rows[0]):
                    self._rows = [row | {_heading(key): value} for row in self._rows]
        except RecursionError:
            raise InputError("it is nested too deeply") from None

    def table(self) -> Table:
        """Return the entries as rows."""
        names = dict.fromkeys(name for row in self._rows for name in row)
        columns = []
        for name in names:
            cells = [row.get(name, "") for row in self._rows]
            columns.append(Column.headed(name, cells, self._roles))
            if name in self._certain and not columns[-1].is_certain:
                columns[-1].role, columns[-1].is_certain = self._certain[name], True
        return Table(columns)

    def _statements(self, value: Any) -> Iterator[tuple[str, Any]]:
        """The conventions in the parts of a document that hold no entries."""
        items = value.items() if isinstance(value, dict) else ()
        for key, item in enumerate(value[:1] + value[-1:]) if isinstance(value, list) else items:
            if self._role(key) in ("qubit0", "circular") and isinstance(item, str) and self._rows:
                yield str(key), item
            elif not label_of(key):
                yield from self._statements(item)

    def _walk(self, value: Any, context: _Row, name: str) -> Iterator[_Row]:
        """The entries in a value. `name` is the heading of the numbers that it holds."""
        has_setting = any(
            self._role(key) in ("setting", "ket") and _is_label(cell)
            for key, cell in context.items()
            if isinstance(cell, str | tuple)
        )
        if isinstance(value, JsonObject):
            yield from self._object(value, context, name, has_setting)
        elif not isinstance(value, list):
            if not has_setting:
                raise InputError(f"expected an object of counts, not {quoted(value)}")
            yield context | {self._fixed(name): value}
        elif any(isinstance(item, JsonObject | list) for item in value):
            for number, item in enumerate(value, start=1):
                is_whole = isinstance(item, list) or (isinstance(item, dict) and len(item) > 1)
                yield from self._walk(
                    item, context | {"record": number} if is_whole else context, name
                )
        elif value and all(isinstance(item, str) for item in value):
            yield from (context | {self._fixed("outcome"): shot} for shot in value)
        else:
            yield context | {self._fixed(name): value}

    def _object(
        self, value: JsonObject, context: _Row, name: str, has_setting: bool
    ) -> Iterator[_Row]:
        pairs = []
        for key, item in value.pairs:
            if words(str(key)) in CALIBRATION_FIELDS and isinstance(item, list | dict):
                self.error_rates.append({words(key).replace("readout ", "readout_"): item})
            elif not _CALIBRATION.fullmatch(words(str(key))):
                pairs.append((key, item))
            elif isinstance(item, list | dict):
                self.calibrations.append(item)
        roles = [self._role(key) for key, _ in pairs]
        held = [
            (key, item)
            for wanted in (*VALUE_ROLES, "outcome", "shots")
            for (key, item), role in zip(pairs, roles, strict=True)
            if role == wanted and isinstance(item, JsonObject | list)
        ]
        # A key such as "parameter_values" may stand beside the one that holds the settings.
        held = [pair for pair in held if _has_data(pair[1])] or held
        has_label = any(role in ("setting", "ket") for role in roles)
        is_entry = {*roles} & {*VALUE_ROLES, "outcome", "shots"} and (has_label or has_setting)
        if held:
            yield from self._holder(pairs, *held[0], context)
        elif is_entry and not any(
            isinstance(item, JsonObject) and _has_labels(item) for _, item in pairs
        ):
            yield context | {_heading(key): _cell(item) for key, item in pairs}
        elif has_setting and not _has_labels(value, settings_only=True):
            outcome, name = self._fixed("outcome"), self._fixed(name)
            yield from (context | {outcome: key, name: _cell(item)} for key, item in pairs)
        else:
            yield from self._mapping(pairs, context | self._shared(pairs), name)

    def _holder(
        self, pairs: list[tuple[Any, Any]], key: Any, held: Any, context: _Row
    ) -> Iterator[_Row]:
        """An object with a key such as "counts", and perhaps lists that run beside it."""
        for other, item in pairs:
            if label_of(other) and other == str(other).upper() and isinstance(item, JsonObject):
                raise InputError(f"the setting {quoted(other)} stands outside {quoted(key)}")
        beside = {
            other: item
            for other, item in ((other, _cell(item, keep=True)) for other, item in pairs)
            if type(item) is type(held)
            and len(item) == len(held)
            and (isinstance(held, list) or item.keys() == held.keys())
            and (other is key or self._role(other) not in ("", "ignore"))
        }
        for other, item in pairs:
            # Beside Pauli counts, times are those of the jobs.
            is_needed = self._role(other) != "exposure" or not (
                isinstance(held, JsonObject) and _has_labels(held, settings_only=True)
            )
            if (
                other not in beside
                and self._role(other) in NUMBER_ROLES
                and is_needed
                and _are_numbers(item)
            ):
                raise InputError(
                    f"{quoted(other)} must be one number, or have the keys or the length of "
                    f"{quoted(key)}"
                )
        context = context | self._shared([pair for pair in pairs if pair[0] not in beside])
        if len(beside) == 1:
            name = _heading(key) if self._role(key) in VALUE_ROLES else "value"
            yield from self._walk(held, context, name)
            return
        is_labelled = any(self._role(other) in ("setting", "ket", "outcome") for other in beside)
        for place in range(len(held)) if isinstance(held, list) else held:
            entry = [(other, item[place]) for other, item in beside.items()]
            group = {GROUP: place} if isinstance(held[place], list) else {}
            own = {} if is_labelled else {self._fixed("setting"): place}
            yield from self._walk(JsonObject(entry), context | group | own, "value")

    def _mapping(self, pairs: list[tuple[Any, Any]], context: _Row, name: str) -> Iterator[_Row]:
        """An object whose keys are settings, projectors, or the names of experiments."""
        inner = [(key, item) for key, item in pairs if _has_data(item)]
        if inner and not any(_is_setting(*pair) for pair in pairs):
            level = "name" + " of part" * sum(key.startswith("name") for key in context)
            for key, item in inner:
                yield from self._walk(item, context | {level: str(key)}, name)
            return
        for key, item in pairs:
            if _heading(key) in context and not label_of(key) and self._role(key):
                continue
            if not _is_label(key) and not isinstance(item, JsonObject):
                raise InputError(
                    f"key {quoted(key)} must be a setting that maps outcomes to counts; "
                    'beside other data, put the settings under "counts"'
                )
            if not _is_label(key):
                raise InputError(
                    f"unknown setting {quoted(key)}: write X, Y, Z or I for each qubit"
                )
            yield from self._walk(item, context | {self._fixed("setting"): key}, name)

    def _shared(self, pairs: list[tuple[Any, Any]]) -> _Row:
        """The plain values of an object that hold for all entries inside it."""
        return {
            _heading(key): _cell(item)
            for key, item in pairs
            if isinstance(_cell(item), str | int | float | tuple)
            and not label_of(key)
            and self._role(key) not in (*VALUE_ROLES, "outcome")
            and not re.search("total|^n$", str(key), re.IGNORECASE)
        }

    def _role(self, key: Any) -> str:
        return role_of(key, self._roles) if isinstance(key, str) else ""

    def _fixed(self, name: str) -> str:
        """A heading whose role the structure shows."""
        self._certain[name] = self._role(name)
        return name


def _heading(key: Any) -> str:
    """One spelling for "Counts" and "count", which records may mix."""
    text = str(key).lower()
    return text.removesuffix("s") if words(text) in ("counts", "outcomes", "settings") else text


def _cell(item: Any, *, keep: bool = False) -> Any:
    """A list of letters as a tuple, and a complex array as a list."""
    if isinstance(item, dict) and item.keys() == {"real", "imag"}:
        return complex_from_json(item).tolist()
    if not keep and isinstance(item, list) and item and all(isinstance(each, str) for each in item):
        return tuple(item)
    return "" if item is None else item


def _are_numbers(item: Any) -> bool:
    values = list(item.values()) if isinstance(item, dict) else item
    return isinstance(values, list) and any(isinstance(each, int | float) for each in values)


def _is_label(key: Any) -> bool:
    """Where a label is expected, signs alone are the projectors D and A."""
    return bool(label_of(key) or projector_letters(key))


def _has_labels(value: JsonObject, *, settings_only: bool = False) -> bool:
    labels = (label for key in value if (label := label_of(key)) and str(key) == str(key).upper())
    return any(not (settings_only and is_projector(label)) for label in labels)


def _is_setting(key: Any, item: Any) -> bool:
    """A label names an experiment, such as "A" or "X", if it holds further labels of its kind."""
    if not (label := label_of(key)):
        return False
    is_nested = isinstance(item, JsonObject) and _has_labels(
        item, settings_only=not is_projector(label)
    )
    return not is_nested and not (isinstance(item, JsonObject) and _has_data(item.get("counts")))


def _has_data(item: Any) -> bool:
    """Whether a value holds settings, or records that name theirs."""
    if isinstance(item, list):
        return any(_has_data(each) for each in item[:1])
    if not isinstance(item, JsonObject):
        return False
    roles = {role_of(each, {}) for each in item if isinstance(each, str)}
    is_record = roles & {"setting", "ket"} and roles & {*VALUE_ROLES, "outcome"}
    return bool(is_record) or _has_labels(item) or any(map(_has_data, item.values()))
