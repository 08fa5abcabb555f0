"""Calibrations as files hold them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.dataset import Side
from qdecide.estimators.errors import InputError
from qdecide.experiments.io.counts.cells import is_number, parse_number, plain_outcome
from qdecide.experiments.io.counts.columns import role_of, words
from qdecide.experiments.io.counts.grids import Row

_MATRIX_KEYS = ("confusion matrix", "assignment matrix", "matrix")
# The keys that may also stand beside the counts of a state.
CALIBRATION_FIELDS = ("readout errors", "confusion", *_MATRIX_KEYS[:2])


def is_calibration(content: Any) -> bool:
    """Whether a value is meant as a calibration, and is not a date or a remark on the device."""
    keys = [words(str(key)) for key in content] if isinstance(content, dict) else []
    known = ("counts", "matrix", *CALIBRATION_FIELDS)
    return isinstance(content, list) or any(key in known or key.isdecimal() for key in keys)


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
        raise InputError(
            'a calibration is an object with "counts", "confusion" or "readout_errors"'
        )
    is_bare = isinstance(content, list) or any(words(str(key)).isdecimal() for key in content)
    fields = {}
    for key, value in ({"matrix": content} if is_bare else content).items():
        if words(str(key)) in _MATRIX_KEYS:
            key = "confusion" if _largest(value) <= 1 else "counts"
        fields[str(key)] = value
    calibration, given = Calibration(**fields), fields.get("counts") or fields.get("confusion")
    is_by_qubit = not given or (
        isinstance(given, list) and len(given) == calibration.systems and _depth(given) == 3
    )
    if qubit0 == "right" or is_by_qubit:
        return calibration
    return calibration.subset(range(calibration.systems)[::-1])


def calibration_of_rows(rows: Sequence[Row], qubit0: Side) -> Calibration:
    """Read a calibration from a table.

    Args:
        rows: The columns `prepared`, `outcome` and `count`; or a matrix, with or without the bit
            strings of its rows and columns.
        qubit0: The end of a bit string at which qubit 0 stands.

    Returns:
        The calibration.

    Raises:
        InputError: If the table has neither form.
    """
    body = [cells for _, cells in rows if sum(map(is_number, cells)) > 1 and cells[0][:1] != "#"]
    headers = ([role_of(cell, {}) for cell in cells] for _, cells in rows[:50])
    roles = next((each for each in headers if {"input", "count"} < {*each}), [])
    if roles and body:
        # The reading is under "outcome", or else under the first other heading, such as "measured".
        others = [at for at, role in enumerate(roles) if role not in ("input", "count")]
        read = roles.index("outcome") if "outcome" in roles else others[0]
        places = roles.index("input"), read, roles.index("count")
        entries = [tuple([*row, *[""] * len(roles)][at] for at in places) for row in body]
    elif (
        len(body) < 2
        or len({*map(len, body)}) > 1
        or (is_number(body[0][0]) and len(body) != len(body[0]))
    ):
        raise InputError(
            "it is no calibration: a table is a square matrix, or has the columns prepared, "
            "outcome and count"
        )
    elif is_number(body[0][0]):
        return calibration_of([[parse_number(c, "", False) for c in row] for row in body], qubit0)
    else:
        entries = [
            (row[0], *pair) for row in body[1:] for pair in zip(body[0][1:], row[1:], strict=True)
        ]
        # The corner names the rows first, as in "measured\\prepared".
        if re.match("meas|out|read|obs", body[0][0], re.IGNORECASE):
            entries = [(state, outcome, value) for outcome, state, value in entries]
    width = max(len(plain_outcome(label)) for entry in entries for label in entry[:2])
    table: dict[str, dict[str, Any]] = defaultdict(lambda: defaultdict(int))
    for *labels, value in entries:
        state, outcome = (plain_outcome(label).zfill(width) for label in labels)
        table[state][outcome] += parse_number(value, "", False)
    return calibration_of(table, qubit0)


def _largest(value: Any) -> float:
    if isinstance(value, dict | list):
        return max(map(_largest, value.values() if isinstance(value, dict) else value), default=0)
    return value if isinstance(value, int | float) else 0


def _depth(value: Any) -> int:
    return 1 + _depth(value[0]) if isinstance(value, list) and value else 0
