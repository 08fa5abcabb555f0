"""From JSON, or printed Python values, to a table."""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from qdecide.estimators.data.labels import setting_letters, state_letters, worded_outcomes
from qdecide.estimators.errors import InputError
from qdecide.estimators.schema import complex_from_json
from qdecide.estimators.text import quoted
from qdecide.experiments.io.counts.cells import label_of
from qdecide.experiments.io.counts.headings import (
    CONVENTIONS,
    NUMBER_ROLES,
    VALUE_ROLES,
    Roles,
    convention_in,
    role_of,
    words,
)
from qdecide.experiments.io.counts.table import Column, Table

# A document starts with a bracket, perhaps after comments or the name of a variable.
_START = re.compile(r"(\s*(#|//|```).*\n)*\s*(\w+\s*=\s*)?(?=(\w+\(|\[\s*)*{|\[\s*[\[(\d])")
# What a loop prints: some words with a setting among them, and its counts.
_PRINTED = re.compile(
    r"(?m)^(?!#)([^{}\n]{1,200}?)[\s:=>-]{1,9}((?:Counter\()?{[^{}]*}\)?|\[[\d., ]+\]) *\r?$"
)
# These print around their value, as in np.int64(5), array([1, 2]) or Counter({...}).
_WRAPPER = re.compile(r"(np\.)?(u?int\d*|float\d*|str_|array)|Counter|OrderedDict")
_CALIBRATION = re.compile("(readout |measurement |spam )?cal(ibration)?")
# The fields of a calibration that may also stand beside the counts of a state.
CALIBRATION_FIELDS = ("readout errors", "confusion", "confusion matrix", "assignment matrix")
QUBIT_KEY = re.compile(r"q(ubit)? \d+")
_PART = re.compile(r"meta(data)?|header|config\w*|param\w*|info|results?|data")
_Row = dict[str, Any]
_Pairs = list[tuple[Any, Any]]


class JsonObject(dict[Any, Any]):
    """An object that keeps every pair, since the counts of a repeated key must not be lost."""

    def __init__(self, pairs: _Pairs) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def is_document(text: str) -> bool:
    """Whether a text starts as JSON or a printed Python value does."""
    return _START.match(text) is not None


def printed_records(text: str) -> list[JsonObject]:
    """The settings and counts in lines such as `XZ {'00': 480}`, under the words around them."""
    records, title, end = [], "", 0
    for line in _PRINTED.finditer(text) if re.search(r"[{\[]", text[:10_000]) else ():
        title, end = text[end : line.start()].strip().split("\n")[-1].strip() or title, line.end()
        parts = re.findall(r"[(\[].*[)\]]|[^\s:=,]+", line[1])
        if own := [part for part in parts if setting_letters(part) and part not in ("s", "is")]:
            rest = " ".join(part for part in parts if part not in own)
            cells = title, rest, " ".join(own), parse_document(line[2])
            keys = "block", "line", "setting", "counts"
            records.append(JsonObject([*zip(keys, cells, strict=True)]))
        elif records:
            raise InputError(f"no setting stands before the counts in {quoted(line[0])}")
    # One such line among the rows of a table is a remark.
    return records if len(records) > 1 or text.strip().count("\n") < 3 else []


def parse_document(text: str) -> Any:
    """Read JSON, JSON Lines (as a list) or a printed Python value. Nothing in it is run."""
    if not text.strip():
        raise InputError("it is empty")
    text = text[start.end() :].rstrip("`\r\n") if (start := _START.match(text)) else text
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
    if isinstance(node, ast.Tuple):
        return tuple(map(_literal, node.elts))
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

    def __init__(self, content: Any, roles: Roles) -> None:
        self.calibrations: list[Any] = []
        self.error_rates: list[Any] = []
        # The headings whose role the structure shows, and those that hold for many entries.
        self._roles, self._certain, self._stated = roles, dict[str, str](), set[str]()
        try:
            self._rows = list(self._walk(content, {}, "value"))
        except RecursionError:
            raise InputError("it is nested too deeply") from None

    def table(self) -> Table:
        """Return the entries as rows."""
        columns = []
        for name in dict.fromkeys(name for row in self._rows for name in row):
            cells = [row.get(name, "") for row in self._rows]
            column = Column.headed(name, cells, self._roles, name in self._stated)
            if name in self._certain and not column.is_certain:
                column.role, column.is_certain = self._certain[name], True
            columns.append(column)
        return Table(columns)

    def _walk(self, value: Any, row: _Row, name: str) -> Iterator[_Row]:
        """The entries in a value, each with the cells of `row`. `name` heads their numbers."""
        has_setting = self._has_setting(row)
        if has_setting and _are_bit_lists(value):
            value = [tuple(shot) for shot in value]
        if isinstance(value, list) and any(map(_is_nested, value)):
            level = _level("record", row)
            self._certain[level] = "block"
            # A line of JSON may only state what holds for the others.
            ends = [each for each in (value[0], value[-1]) if not _has_data(each)]
            stated = {key: cell for each in ends for key, cell in self._statements(each).items()}
            for number, item in enumerate(value, start=1):
                if has_setting or not (item in ends and self._statements(item)):
                    yield from self._walk(item, row | stated | {level: number}, name)
        elif isinstance(value, JsonObject) and not (has_setting and self._are_counts(value)):
            yield from self._object(value, row, name, has_setting)
        elif has_setting or isinstance(value, list):
            self._certain[name] = self._role(name)
            yield row | {name: 0 if value is None and "outcome" in row else value}
        else:
            raise InputError(f"expected an object of counts, not {quoted(value)}")

    def _object(self, value: JsonObject, row: _Row, name: str, has_setting: bool) -> Iterator[_Row]:
        # A long list of plain records need not be searched for anything else.
        if not any(map(_is_nested, value.values())) and _is_record(value, self._roles):
            yield row | {_heading(key): _cell(item) for key, item in value.pairs}
            return
        pairs = [pair for pair in value.pairs if not self._is_calibration(*pair)]
        pairs = self._flat(pairs, has_setting)
        roles = {key: self._role(key) for key, _ in pairs}
        nested = [pair for pair in pairs if _is_nested(pair[1])]
        inner = [pair for pair in nested if _has_data(pair[1])]
        # The key that holds the entries. In a table of columns, any key would do.
        order = [*VALUE_ROLES, "outcome", "shots", *["setting"] * (len(nested) == len(pairs))]
        held = [pair for role in order for pair in nested if roles[pair[0]] == role]
        has_number = any(roles[key] in VALUE_ROLES and not _is_nested(x) for key, x in pairs)
        held = [pair for pair in held if pair in inner] or ([] if has_number else held)
        is_entry = has_setting and {*roles.values()} & {*VALUE_ROLES, "outcome", "shots"}
        if not held and not inner and (is_entry or _is_record(dict(pairs), self._roles)):
            yield row | {_heading(key): _cell(item) for key, item in pairs}
            return
        shared = self._statements(value) | {
            _heading(key): _cell(item)
            for key, item in pairs
            if not (_is_nested(_cell(item)) or label_of(key) or roles[key] in order[:6])
            and (held or inner or roles[key])
        }
        if not has_setting and not self._has_setting(shared):
            self._stated |= shared.keys()
        if held:
            yield from self._holder(pairs, *held[0], row | shared)
        elif has_setting and not inner and not any(map(setting_letters, roles)):
            yield from self._each("outcome", pairs, row | shared, name)
        elif inner and not any(_is_setting(*pair) for pair in pairs):
            level = "outcome" if all(_is_outcome(*pair) for pair in inner) else _level("name", row)
            yield from self._each(level, inner, row | shared, name)
        else:
            for key, item in (pair for pair in pairs if not _is_label(pair[0])):
                if not (self._statements(item) or (roles[key] and _heading(key) in shared)):
                    hint = 'beside other data, put the settings under "counts"'
                    raise InputError(f"unknown setting {quoted(key)}: write X, Y, Z or I; {hint}")
            labelled = [pair for pair in pairs if _is_label(pair[0])]
            yield from self._each("setting", labelled, row | shared, name)

    def _flat(self, pairs: _Pairs, has_setting: bool) -> _Pairs:
        """The pairs of a record, with those of parts such as "config" as its own."""
        parts = {k: x for k, x in pairs if isinstance(x, JsonObject) and _PART.fullmatch(str(k))}
        parts = {key: x for key, x in parts.items() if not (_labels(x) or self._are_counts(x))}
        if not parts:
            return pairs
        own = [pair for pair in pairs if pair[0] not in parts]
        flat = [pair for part in parts.values() for pair in part.pairs] + own
        return flat if has_setting or self._has_setting(dict(flat)) else pairs

    def _each(self, level: str, pairs: _Pairs, row: _Row, name: str) -> Iterator[_Row]:
        """The entries under keys that are settings, outcomes or the names of experiments."""
        self._certain |= {} if level.startswith("name") else {level: level}
        for key, item in pairs:
            yield from self._walk(item, row | {level: key}, name)

    def _holder(self, pairs: _Pairs, key: Any, held: Any, row: _Row) -> Iterator[_Row]:
        """An object with a key such as "counts", and perhaps others that run beside it."""
        beside, name, has_data = {}, quoted(key), _has_data(held)
        # Beside Pauli counts, times are those of the jobs.
        needed = {*NUMBER_ROLES} - {"exposure" * any(map(setting_letters, _labels(held)))}
        for other, item in ((k, _cell(x) if isinstance(x, dict) else x) for k, x in pairs):
            role = self._role(other)
            is_parallel = _is_nested(item) and _places(item) == _places(held)
            if is_parallel and (role or not has_data or _are_numbers(item)):
                beside[other] = item
            elif label_of(other) and str(other).isupper() and isinstance(item, dict):
                raise InputError(f"the setting {quoted(other)} stands outside {name}")
            elif role in needed and _are_numbers(item):
                reason = f"must be one number, or have the keys or the length of {name}"
                raise InputError(f"{quoted(other)} {reason}")
        roles = {self._role(other) for other in beside if other != key}
        is_labelled = {*roles, self._role(key)} & {"setting", "ket", "hwp"} or "outcome" in roles
        if not roles or not (is_labelled or roles & {*NUMBER_ROLES} or isinstance(held, dict)):
            is_named = self._role(key) in VALUE_ROLES
            yield from self._walk(held, row, _heading(key) if is_named else "value")
            return
        self._stated -= {*map(_heading, beside)}
        level = "outcome" if self._has_setting(row) else "setting"
        for place in range(len(held)) if isinstance(held, list) else held:
            entry = JsonObject([(other, item[place]) for other, item in beside.items()])
            # The kets of one list, among several such lists, are one setting.
            is_key = isinstance(held[place], list) if "ket" in roles else not is_labelled
            own = {"setting" if "ket" in roles else level: place} if is_key else {}
            yield from self._walk(entry, row | own, "value")

    def _is_calibration(self, key: Any, item: Any) -> bool:
        """Whether a pair is about a calibration, which is then kept."""
        if words(key) in CALIBRATION_FIELDS and _is_nested(item):
            self.error_rates.append({words(key).replace("readout ", "readout_"): item})
            return True
        is_named = _CALIBRATION.fullmatch(words(key)) is not None
        if words(key) in ("readout", "spam") and isinstance(item, dict):
            is_named = all(QUBIT_KEY.fullmatch(words(each)) for each in item)
        self.calibrations += [item] * (is_named and _is_nested(item))
        return is_named

    def _are_counts(self, value: JsonObject) -> bool:
        """Whether an object maps outcomes to numbers."""
        keys = [key for key in value if not str(key).isdecimal()]
        others = {*keys} - worded_outcomes(keys).keys()
        is_other = any(self._role(key) or setting_letters(key) for key in others)
        return not is_other and JsonObject not in map(type, value.values())

    def _statements(self, value: Any) -> _Row:
        """The conventions and shots of an object, and of its parts without entries."""
        found: _Row = {}
        for key, item in value.items() if isinstance(value, dict) else ():
            is_known = self._role(key) in CONVENTIONS or _heading(key) == "shots"
            if is_known and not _is_nested(item):
                found |= {} if item is None else {_heading(key): item}
            elif isinstance(item, str) and (stated := convention_in(f"{key}: {item}")):
                found |= dict([stated])
            elif not (label_of(key) or self._role(key) in VALUE_ROLES or _has_data(item)):
                found = self._statements(item) | found
        return found

    def _has_setting(self, row: _Row) -> bool:
        return any(self._role(key) == "setting" and _is_label(row[key]) for key in row)

    def _role(self, key: Any) -> str:
        return role_of(key, self._roles) if _is_word(key) else ""


def _level(name: str, row: _Row) -> str:
    """A heading for one more level of lists or of names."""
    return name + " of part" * sum(key.startswith(name) for key in row)


@lru_cache(maxsize=1024, typed=True)
def _heading(key: Any) -> str:
    """One spelling for "Counts" and "count", which records may mix. Labels keep their case."""
    text = str(key).lower() if not label_of(key) and role_of(key, {}) else str(key)
    return text.removesuffix("s") if text in ("counts", "outcomes", "settings") else text


def _is_word(key: Any) -> bool:
    return isinstance(key, str) and not key.isdecimal() and not setting_letters(key)


def _is_nested(item: Any) -> bool:
    return isinstance(item, dict | list)


def _places(item: Any) -> Any:
    return item.keys() if isinstance(item, dict) else range(len(item))


def _cell(item: Any) -> Any:
    """A list of letters as a tuple, and a complex array as a list."""
    if isinstance(item, dict) and item.keys() == {"real", "imag"}:
        return complex_from_json(item).tolist()
    is_letters = isinstance(item, list) and {*map(type, item)} == {str}
    return tuple(item) if is_letters else "" if item is None else item


def _are_bit_lists(value: Any) -> bool:
    """Whether a value is many shots, each a list of bits."""
    is_table = isinstance(value, list) and len(value) > 8 and {*map(type, value)} == {list}
    return is_table and all(bit in (0, 1) for shot in value for bit in shot)


def _are_numbers(item: Any) -> bool:
    return _is_nested(item) and any(isinstance(item[at], int | float) for at in _places(item))


def _is_label(key: Any) -> bool:
    """Where a label is expected, signs and bits alone are projectors."""
    return isinstance(key, str | tuple) and bool(label_of(key) or state_letters(key))


def _labels(item: Any) -> list[Any]:
    """The keys of an object that are labels, and no words such as "all" or the R of a formula."""
    keys = [*filter(label_of, item)] if isinstance(item, dict) else []
    keys = [key for key in keys if not (isinstance(item[key], str) and "H" in item[key])]
    return [key for key in keys if not re.fullmatch("[a-z]{3,}", str(key))]


def _is_setting(key: Any, item: Any) -> bool:
    """A label names an experiment, such as "A" or "X", if it holds further labels of its kind."""
    inner = filter(setting_letters if setting_letters(key) else label_of, _labels(item))
    counts = item.get("counts") if isinstance(item, dict) else None
    return bool(label_of(key)) and not any(inner) and not _has_data(counts)


def _is_outcome(key: Any, item: Any) -> bool:
    """Whether a key is an outcome, with a number for each setting under it."""
    settings = [setting_letters(each) or "" for each in _labels(item) if not _is_nested(item[each])]
    return bool(settings and re.fullmatch(f"[01]{{{len(settings[0])}}}", str(key)))


def _is_record(item: dict[Any, Any], given: Roles) -> bool:
    """Whether an object names its setting, beside a number or beside outcomes with theirs."""
    roles = {role_of(key, given) for key in item if _is_word(key)}
    has_numbers = roles & {*VALUE_ROLES, "outcome", "shots"} or any(map(_is_label, item.values()))
    return bool(roles & {"setting", "ket", "hwp"} and has_numbers)


def _has_data(item: Any) -> bool:
    """Whether a value holds settings, or records that name theirs."""
    if not isinstance(item, dict):
        return isinstance(item, list) and any(map(_has_data, item[:1]))
    inner = filter(_is_nested, item.values())
    return bool(_labels(item)) or _is_record(item, {}) or any(map(_has_data, inner))
