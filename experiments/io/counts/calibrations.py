"""Calibrations as files hold them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.calibration.tables import UNIFORM
from qdecide.estimators.data.dataset import Side
from qdecide.estimators.errors import InputError
from qdecide.experiments.io.counts.cells import decimal_mark, is_number, parse_number, plain_outcome
from qdecide.experiments.io.counts.documents import CALIBRATION_FIELDS, QUBIT_KEY
from qdecide.experiments.io.counts.grids import Row
from qdecide.experiments.io.counts.headings import VALUE_ROLES, role_of, words
from qdecide.experiments.io.counts.layout import tables_of
from qdecide.experiments.io.counts.roles import melt, named

_READ = re.compile("(?i)meas|out|read|obs")
_LABEL_ROLES = ("", "input", "outcome", "setting", "experiment")


def is_calibration(content: Any) -> bool:
    """Whether a value is meant as a calibration, and is not a date or a remark on the device."""
    keys = [words(key) for key in content] if isinstance(content, dict) else []
    is_by_qubit = keys and all(map(QUBIT_KEY.fullmatch, keys))
    is_by_qubit = is_by_qubit and max([0, *_numbers(content)]) <= 1
    is_known = {*keys} & {"counts", "matrix", *CALIBRATION_FIELDS}
    return bool(is_known or _is_bare(content) or is_by_qubit)


def calibration_of(content: Any, qubit0: Side) -> Calibration:
    """Read a calibration from a parsed document.

    Args:
        content: The fields of a `Calibration`, or the value of its `counts` or `confusion` alone.
        qubit0: The end of its bit strings at which qubit 0 stands. Lists start at qubit 0.

    Returns:
        The calibration.

    Raises:
        InputError: If the content is no calibration.
    """
    if not is_calibration(content):
        raise InputError('a calibration has the key "counts", "confusion" or "readout_errors"')
    if isinstance(content, dict) and all(QUBIT_KEY.fullmatch(words(key)) for key in content):
        content = _error_rates(content)
    fields = {}
    for key, value in ({"matrix": content} if _is_bare(content) else content).items():
        are_counts = all(n % 1 == 0 for n in _numbers(value)) and max([0, *_numbers(value)]) > 1
        kind = "counts" if are_counts else "confusion"
        fields[kind if words(key).endswith("matrix") else str(key)] = value
    calibration, given = Calibration(**fields), fields.get("counts") or fields.get("confusion")
    # A table for each qubit is a list of lists of lists.
    if qubit0 == "right" or not given or str(given).startswith("[[["):
        return calibration
    return calibration.subset(range(calibration.systems)[::-1])


def table_content(rows: Sequence[Row], separator: str) -> Any:
    """Turn the table of a calibration into what `calibration_of` takes.

    Args:
        rows: The columns `prepared`, `outcome` and `count`; or a matrix, with or without the bit
            strings of its rows and columns.
        separator: What stood between the cells.

    Returns:
        The matrix, or each prepared state's numbers.

    Raises:
        InputError: If the table has neither form.
    """
    bare = [cells for _, cells in rows if len(cells) > 1 and any(map(is_number, cells))]
    bare = [cells for cells in bare if not cells[0].startswith("#")]
    if {*map(len, bare)} == {len(bare)} and all(is_number(cells[0]) for cells in bare):
        return [[parse_number(cell, "." * (separator != ";")) for cell in cells] for cells in bare]
    header, *body = [cells for _, cells in rows if len(cells) > 2] or [[""]]
    if words(header[0]) == "qubit":
        return {
            "q" + row[0].lstrip("qQ"): dict(zip(header[1:], row[1:], strict=False)) for row in body
        }
    for table in tables_of(rows, separator, {})[:1]:
        melt(table)
        values = named(table.columns, *VALUE_ROLES, "shots")[-1:]
        labels = [c for c in table.columns if c.holds == "number" and c.role in _LABEL_ROLES]
        # A corner names the rows first, as in "measured\\prepared".
        labels.sort(key=lambda c: (role_of(c.name, {}) != "input", bool(_READ.match(c.name))))
        if values and values[0].cells and len(labels) == 2:
            width = max(len(plain_outcome(cell)) for each in labels for cell in each.cells)
            mark = decimal_mark(values[0].cells, separator)
            content: dict[str, dict[str, Any]] = defaultdict(lambda: defaultdict(int))
            for *own, value in zip(*(each.cells for each in labels + values), strict=True):
                state, outcome = (plain_outcome(label).zfill(width) for label in own)
                content[state][outcome] += parse_number(value, mark)
            return {"confusion": content} if values[0].role == "probability" else content
    forms = "a square matrix, or has the columns prepared, outcome and count"
    raise InputError(f"it is no calibration: a table is {forms}")


def _error_rates(content: dict[Any, Any]) -> dict[str, Any]:
    """The two rates of each qubit, from names that leave no doubt of their direction."""
    rates: dict[str, dict[int, Any]] = defaultdict(dict)
    for qubit, own in content.items():
        for name, cell in own.items() if isinstance(own, dict) else ():
            text, rate = re.sub(r"[\s_]", "", str(name).lower()), parse_number(cell, ".")
            if found := re.fullmatch(r"p\((\d)\|(\d)\)|probmeas(\d)prep(\d)|f(\d)", text):
                *read, prepared = map(int, filter(None, found.groups()))
                is_error = read == [1 - prepared] or not isinstance(rate, int | float)
                rates[words(qubit).split()[-1]][prepared] = rate if is_error else 1 - rate
    if any(rates[str(qubit)].keys() != {0, 1} for qubit in range(len(content))):
        names = "P(1|0) and P(0|1), prob_meas1_prep0 and prob_meas0_prep1, or F0 and F1"
        raise InputError(f"each qubit of a calibration, from qubit 0 on, needs {names}")
    return {"readout_errors": [[rates[str(q)][0], rates[str(q)][1]] for q in range(len(content))]}


def _is_bare(content: Any) -> bool:
    keys = map(str, content if isinstance(content, dict) else ())
    return isinstance(content, list) or any(k.isdecimal() or UNIFORM.fullmatch(k) for k in keys)


def _numbers(value: Any) -> list[float]:
    if isinstance(value, dict | list):
        parts = map(_numbers, value.values() if isinstance(value, dict) else value)
        return [number for part in parts for number in part]
    return [value] if isinstance(value, int | float) else []
