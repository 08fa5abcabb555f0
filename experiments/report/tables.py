"""Tables as CSV files, with every number at full precision."""

import csv
import io
import math
from collections.abc import Sequence

from qdecide.estimators.statistics.measured import Measured
from qdecide.experiments.report.content import Cell, Table


def csv_text(table: Table) -> str:
    """A table as CSV. A figure's error, or the ends of its interval, get columns of their own."""
    columns = [
        column
        for index, name in enumerate(table.columns)
        for column in _split(name, [row[index] for row in table.rows])
    ]
    buffer = io.StringIO()
    csv.writer(buffer).writerows(map(_inert, row) for row in zip(*columns, strict=True))
    return buffer.getvalue()


def _split(name: str, cells: list[Cell]) -> list[Sequence[Cell]]:
    """One column as plain columns, each with its heading first."""
    names = [name]
    if any(isinstance(cell, Measured) for cell in cells):
        names.append("stderr" if name in ("measured", "ours") else f"{name}_stderr")
    elif any(isinstance(cell, tuple) for cell in cells):
        # A heading may end by saying what kind of interval it is, in brackets.
        what, bracket, kind = name.partition(" [")
        names = [what, *(f"{what}_{end}{bracket}{kind}" for end in ("low", "high"))]
    rows = [(*_numbers(cell), None, None)[: len(names)] for cell in cells]
    return list(zip(names, *rows, strict=True))


def _numbers(cell: Cell) -> Sequence[Cell]:
    if isinstance(cell, Measured):
        return cell.mean, cell.stderr
    if isinstance(cell, tuple):
        return [None if math.isnan(number) else number for number in cell]
    return (cell,)


def _inert(cell: Cell) -> Cell:
    """Keep a spreadsheet from reading text as a formula."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
