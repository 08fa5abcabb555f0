"""From rows of cells to tables, in which each value has a row of its own."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted
from qdecide.experiments.io.counts import headers
from qdecide.experiments.io.counts.cells import is_number, is_projector, label_of
from qdecide.experiments.io.counts.columns import VALUE_ROLES, Column, Table, role_of
from qdecide.experiments.io.counts.grids import Row

_MISSING = {"", "-", "nan"}
# What holds from some row of a table on, under the index of that row.
_Marks = dict[int, str]


@dataclass
class _Body:
    """The entries under one header, which may come again, and what stands between them."""

    header: list[str]
    title: str
    cells: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    breaks: dict[str, _Marks] = field(default_factory=lambda: defaultdict(dict))
    stated: dict[str, _Marks] = field(default_factory=lambda: defaultdict(lambda: {0: ""}))

    def mark(self, above: list[Row], has_header: bool, roles: Mapping[str, str]) -> None:
        """Note the header, title or blank line before the next entry. Each may start a block."""
        at, title = len(self.lines), headers.title_of(above)
        for kind, is_there in (("header", has_header), ("title", title), ("gap", above)):
            if is_there or has_header or not at:
                self.breaks[kind][at] = title
        for name, value in filter(None, (headers.statement(cells, roles) for _, cells in above)):
            self.stated[name][at] = value


def tables_of(rows: Iterable[Row], separator: str, roles: Mapping[str, str]) -> list[Table]:
    """Find the tables among some rows.

    Args:
        rows: The rows of a text file or of a sheet.
        separator: What stood between their cells.
        roles: The roles that the caller gave to headings.

    Returns:
        A table for each different header; none if there are no counts.

    Raises:
        InputError: If a row does not fit its header.
    """
    bodies: dict[tuple[str, ...], _Body] = {}
    body: _Body | None = None
    # A header that no entry has followed yet, and the other rows since the last entry.
    header: list[str] | None = None
    above: list[Row] = []
    labels, place, width = set[str](), 0, 0
    for line, cells in rows:
        # Most rows are one line below an entry, and have a label that was seen before.
        if (
            body is not None
            and line == body.lines[-1] + 1
            and len(cells) == len(body.header)
            and cells[place] in labels
            and cells != body.header
            and cells[0][:1] not in ("#", "%", "/")
            and headers.TOTALS.isdisjoint(cells)
        ):
            body.cells += cells
            body.lines.append(line)
            continue
        current = header or (body.header if body else None)
        is_comment = not cells or (headers.COMMENT.match(cells[0]) and cells[0] != "#")
        is_new = not is_comment and (
            cells == current or headers.is_header(cells, roles, may_be_bare=bool(above or not body))
        )
        if is_new:
            header = cells
        elif not headers.is_entry(cells, current, width) or headers.statement(cells, roles):
            above.append((line, cells))
        else:
            if header or body is None:
                names = header or headers.first_header(above, (line, cells), roles)
                above = [row for row in above if row[1] != names]
                names = _aligned(names, cells, separator)
                body = bodies.setdefault(tuple(names), _Body(names, headers.title_of(above)))
            body.mark(above, header is not None, roles)
            _check_row(cells, line, len(body.header), separator)
            body.cells += cells + [""] * (len(body.header) - len(cells))
            body.lines.append(line)
            header, above = None, []
            place = next((at for at, cell in enumerate(cells) if label_of(cell)), 0)
            if label_of(cells[place]):
                width = len(cells[place])
                labels.add(cells[place])
    for name, value in filter(None, (headers.statement(cells, roles) for _, cells in above)):
        # A convention that is stated below the last row is about the whole file.
        if role_of(name, roles) in ("qubit0", "circular"):
            for each in bodies.values():
                each.stated.setdefault(name, {0: value})
    return [_table(body, separator, roles) for body in bodies.values()]


def _aligned(header: list[str], first: list[str], separator: str) -> list[str]:
    """A header without NumPy's mark of a comment, and with a blank for R's or pandas' index."""
    if header[0] == "#" and len(first) < len(header) and not first[0].isdecimal():
        return header[1:]
    is_index = first[0] in ("0", "1") or all(map(label_of, [*header, first[0]]))
    if separator in (" ", "\t") and len(first) == len(header) + 1 and is_index:
        return ["", *header]
    return header


def _check_row(cells: list[str], line: int, columns: int, separator: str) -> None:
    if len(cells) > columns:
        raise InputError(f"row {line} has {len(cells)} cells, and the table {columns} columns")
    for later in (later for cell in cells for later in cell.split("\n")[1:]):
        parts = [part.strip() for part in later.split(separator or ",")]
        if any(map(label_of, parts)) and any(map(is_number, parts)):
            raise InputError(f"a quote is left open, and takes in the rows up to row {line}")


def _table(body: _Body, separator: str, roles: Mapping[str, str]) -> Table:
    def downwards(marks: _Marks) -> list[str]:
        spans = pairwise([*marks, len(body.lines)])
        return [marks[start] for start, end in spans for _ in range(start, end)]

    step = len(body.header)
    columns = [
        Column.headed(name, body.cells[at::step], roles) for at, name in enumerate(body.header)
    ]
    for column in (each for each in columns if each.role in ("exposure", "rate")):
        column.name, column.cells = headers.with_unit(column.name, list(column.cells))
    table = Table(columns, body.lines, separator, body.title)
    if separator == ",":
        _check_thousands(table)
    stated = [Column.headed(name, downwards(marks), roles) for name, marks in body.stated.items()]
    table.columns += [each for each in stated if all(each.role != c.role for c in columns)]
    for marks in body.breaks.values():
        if len({*marks.values()} - {""}) < len(marks):
            marks = {at: str(number) for number, at in enumerate(marks, start=1)}
        if len(marks) > 1:
            table.blocks.append(Column("block", downwards(marks)))
    _melt(table)
    return table


def _check_thousands(table: Table) -> None:
    """Refuse a comma of thousands that was left unquoted, and pushed digits into a spare column."""
    columns = table.columns
    places = [at for at, column in enumerate(columns) if column.role in (*VALUE_ROLES, "shots")]
    places += [
        at for heads in headers.spread([c.name for c in columns]) if len(heads) > 1 for at in heads
    ]
    spare = columns[max(places, default=len(columns)) + 1 :][:1]
    # A number in a column of remarks, or in one that is mostly blank, was probably pushed there.
    is_text = spare and (
        re.search("note|comment|remark", spare[0].name.lower())
        or not all(map(is_number, spare[0].cells))
    )
    for at in places if is_text else (at for at in places if at + 1 in places):
        pairs = zip(columns[at].cells, columns[at + 1].cells, strict=True)
        for row, (left, right) in enumerate(pairs):
            is_split = re.fullmatch(r"[1-9]\d{0,2},\d{3}(\.\d+)?", f"{left},{right}")
            if is_split and (right[0] == "0" or (is_text and is_number(spare[0].cells[row]))):
                reason = (
                    "may be two cells, or a number with a comma of thousands: write digits alone"
                )
                raise table.refusal(row, f"{left},{right} {reason}")


def _melt(table: Table) -> None:
    """Give each value a row of its own, if outcomes or labels head the columns."""
    columns = table.columns
    outcomes, labels = headers.spread(["" if each.is_certain else each.name for each in columns])
    labels = {
        at: label for at, label in labels.items() if not any(map(label_of, columns[at].sample()))
    }
    is_lone = headers.is_lone_outcome(outcomes, [each.name for each in columns])
    heads = outcomes if len(outcomes) > 1 or (is_lone and len(labels) < 2) else labels
    rest = [column for place, column in enumerate(columns) if place not in heads]
    if len(heads) < 2 - (heads is outcomes) or any(
        column.role in VALUE_ROLES for column in rest[1:]
    ):
        return
    first = next(iter(heads.values()))
    for column in rest:
        lookalike = r"\d.*|[01Oo]+" if heads is outcomes else f"[A-Z]{{{max(len(first), 2)}}}"
        if not column.role and re.fullmatch(lookalike, column.name):
            kind = "an outcome" if heads is outcomes else "a setting"
            raise InputError(f"the column {quoted(column.name)} is not {kind}")
    # The corner above the rows' labels is often blank, or describes both directions.
    corners = [c for c in rest if c is columns[0] or re.fullmatch("(Unnamed.*|index)?", c.name)]
    for corner in (c for c in corners[:1] if not c.is_certain and c.role in ("", *VALUE_ROLES)):
        has_outcomes = heads is outcomes or any(column.role == "outcome" for column in rest)
        if any(map(label_of, corner.sample())):
            corner.role = "setting"
        elif not has_outcomes and not is_projector(first) and len(corner.cells) > 1:
            corner.role = "outcome"
    places = [
        (row, place)
        for row in range(len(columns[0].cells))
        for place in heads
        if columns[place].cells[row].lower() not in _MISSING
    ]
    values = [columns[place].cells[row] for row, place in places]
    for column in (*rest, *table.blocks):
        column.cells = [column.cells[row] for row, _ in places]
    names = [heads[place] for _, place in places]
    # A corner such as "Bob\\Alice" names the rows, and then the columns.
    name = "the headings"
    if rest and "\\" in rest[0].name:
        rest[0].name, name = rest[0].name.split("\\", 1)
    heading = Column(name, names, "outcome" if heads is outcomes else "setting")
    table.columns = [*rest, heading, Column("the values", values, "value", is_certain=True)]
    table.rows = [(table.rows or ())[row] for row, _ in places]
