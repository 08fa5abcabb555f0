"""Telling the experiments of one table apart, so that different states are never added up."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import Any

from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted
from qdecide.experiments.io.counts.columns import Column


def experiments_of(
    settings: Sequence[Hashable],
    outcomes: Sequence[Hashable],
    candidates: Sequence[Column],
    *,
    are_shots: bool,
) -> tuple[list[Column], dict[str, Sequence[int]]]:
    """Split the rows by the columns that measure the same settings again under another value.

    Args:
        settings: The setting of each row.
        outcomes: The outcome of each row.
        candidates: The columns without another use, and the blocks of the file.
        are_shots: Whether each row is one shot, so that rows repeat in any case.

    Returns:
        The columns that tell experiments apart, and the rows of each under its name.

    Raises:
        InputError: If most settings come again, and nothing tells their repeats apart.
    """
    chosen: list[Column] = []
    keys: Sequence[Hashable] = list(zip(settings, outcomes, strict=True))
    varying = [
        (len(set(cells)), column, cells)
        for column in candidates
        if not (column.role == "ignore" and column.is_certain) and (cells := _filled(column))
    ]
    varying.sort(key=lambda each: (each[1].role not in ("experiment", "input"), each[0]))
    parts = []
    for values, column, cells in varying:
        is_named = column.role in ("experiment", "input")
        if (is_named and column.is_certain) or (
            values > 1 and _separates(cells, settings, keys, is_named, are_shots)
        ):
            chosen.append(column)
            parts.append(cells)
            keys = list(zip(cells, keys, strict=True))
    groups: dict[str, Any] = defaultdict(list)
    for row, own in enumerate(zip(*parts, strict=True)):
        groups[", ".join(own)].append(row)
    if not are_shots:
        _check_repeats(settings, keys, [column for values, column, _ in varying if values > 1])
    return chosen, dict(groups) or {"": range(len(settings))}


def _filled(column: Column) -> list[str]:
    """The cells as text. A blank one repeats the one above, as under a merged cell."""
    cells, above = [], ""
    for cell in column.cells:
        cells.append(above := str(cell) or above)
    return cells


def _separates(
    cells: list[str],
    settings: Sequence[Hashable],
    keys: Sequence[Hashable],
    is_named: bool,
    are_shots: bool,
) -> bool:
    pairs, distinct = set(zip(cells, settings, strict=True)), set(settings)
    # The number of a shot goes with every setting too, but with only one row of each.
    if are_shots and len(cells) < 4 * len(pairs):
        return False
    coverage = Counter(cell for cell, _ in pairs)
    widths = {(cell, len(str(setting))) for cell, setting in pairs}
    if len(widths) == len(coverage) and len({width for _, width in widths}) > 1 and is_named:
        return True
    if len(set(zip(cells, keys, strict=True))) == len(set(keys)):
        return False
    if is_named and (2 * len(pairs) > 3 * len(coverage) or len(distinct) == 1):
        return True
    least = len(distinct) if are_shots else len(distinct) // 2 + 1
    return sum(count >= least for count in coverage.values()) > 1


def _check_repeats(
    settings: Sequence[Hashable], keys: Sequence[Hashable], varying: Sequence[Column]
) -> None:
    seen = Counter(keys)
    repeated = {setting for setting, key in zip(settings, keys, strict=True) if seen[key] > 1}
    if len(repeated) > max(1, len(set(settings)) / 2):
        names = " or ".join(quoted(column.name) for column in varying[:3])
        raise InputError(
            "its settings come more than once, so it may hold several experiments: add them up "
            "with pool=True or --pool, or "
            + (
                f"give {names} the role 'experiment' with columns= or --column"
                if varying
                else "tell them apart by a column or by titles"
            )
        )
