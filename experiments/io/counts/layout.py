"""Finding the tables among rows of cells, between titles, comments, totals and remarks."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from itertools import pairwise, zip_longest

from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted
from qdecide.experiments.io.counts import headings
from qdecide.experiments.io.counts.cells import is_number, is_projector, label_of, plain_outcome
from qdecide.experiments.io.counts.grids import Row
from qdecide.experiments.io.counts.headings import CONVENTIONS, NUMBER_ROLES, VALUE_ROLES, Roles
from qdecide.experiments.io.counts.table import Column, Table, filled

# A spreadsheet's error values start as comments do.
_COMMENT = re.compile(r"#(?!N/A$|NAME\?|(REF|VALUE|NUM|NULL|DIV/0)!)|%|//")
_TOTALS = frozenset(
    spelt(word) + end
    for word in ("total", "totals", "subtotal", "grand total", "sum", "summe", "gesamt")
    for spelt in (str.lower, str.upper, str.title, str.capitalize)
    for end in ("", ":")
) | {"All"}
_WORDS = "|".join(word for choices in CONVENTIONS.values() for word in choices)
_STATEMENT = re.compile(
    rf"(?i)([a-z][^:=]*?)(?: is)?(?: on| at)?(?: the)?[:= ]+([\d.,]+(?: ?[a-zµμ]+)?|{_WORDS})"
)
_SUMMARY = re.compile(
    "(?i)fidel|purit|concurr|tangle|entrop|max|min|median|avg|note|comment|remark"
)
_SHOTS = re.compile(r"(?i)\b(\d+) shots (per|each|for each) ?(setting|basis|circuit|$)")
_UNIT = re.compile(r"[(\[]\D*[)\]]|%|°|deg\w*|counts|cts|s|#")
_CORE_ROLES = {"setting", "ket", "outcome", "input", "hwp", "qwp", "shots", *VALUE_ROLES}
_BREAKS = ("header", "title", "gap")


@dataclass
class _Body:
    """The entries under one header, which may come again.

    Attributes:
        titles: The cells of the last title above the header.
        marks: For each kind of break and each name that is stated, what holds from some row on.
        place: The first column of labels.
        labels: The labels that it has had.
    """

    header: list[str]
    titles: list[str]
    place: int
    labels: set[str] = field(default_factory=set)
    cells: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    marks: dict[str, dict[int, str]] = field(default_factory=lambda: defaultdict(lambda: {0: ""}))

    def is_remark(self, cells: list[str], *, is_apart: bool) -> bool:
        """Whether a row has other words in place of a label. A mistyped label is no remark."""
        written, own = [cell for cell in cells if cell], [*cells[self.place :], ""][0]
        word = written[0] if len(written) < 3 <= len(self.header) else own
        is_word = re.match(r"(?!#).*[^\W\d]", word) and not (label_of(word) or is_number(word))
        if not (is_word and self.labels):
            return False
        is_odd = len(written) != len(self.header) or (is_apart and len(written) == 2)
        is_known = _SUMMARY.match(word) or headings.role_of(word, {})
        return bool(is_known) or (is_odd and len(word) not in map(len, self.labels))

    def add(self, line: int, cells: list[str], separator: str) -> None:
        """Take an entry, without any remark at its end."""
        width = len(self.header)
        if is_number(next(filter(None, cells[width:]), "")):
            raise InputError(f"row {line} has {len(cells)} cells, and the table {width} columns")
        for later in (later for cell in cells for later in cell.split("\n")[1:]):
            parts = [part.strip() for part in later.split(separator or ",")]
            if any(map(label_of, parts)) and any(map(is_number, parts)):
                raise InputError(f"a quote is left open, and takes in the rows up to row {line}")
        self.cells += (cells := (cells + [""] * width)[:width])
        self.lines.append(line)
        if label_of(cells[self.place]):
            self.labels.add(cells[self.place])


def tables_of(rows: Iterable[Row], separator: str, roles: Roles) -> list[Table]:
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
    header, above, skipped = list[str](), list[Row](), list[int]()
    for line, cells in rows:
        # Most rows are one line below an entry, and have a label that was seen before.
        if (
            body is not None
            and line == body.lines[-1] + 1
            and len(cells) == len(body.header)
            and cells[body.place] in body.labels
            and cells != body.header
            and cells[0][:1] not in ("#", "%", "/")
            and _TOTALS.isdisjoint(cells)
        ):
            body.cells += cells
            body.lines.append(line)
            continue
        is_text = len(cells) < 2 or (_COMMENT.match(cells[0]) and cells[0] != "#")
        # Remarks may stand beside a header, after a blank column.
        left = cells[: [*cells, ""].index("", 2)] if len(cells) > 2 and body is None else cells
        is_beside = any(map(is_number, cells[len(left) :])) and not any(map(is_number, left))
        cells = left if is_beside and _is_header(left, roles, may_be_bare=False) else cells
        is_again = body is not None and cells == body.header
        if is_text or _statement(cells, roles):
            above.append((line, cells))
        elif header and _are_units(cells):
            units = [re.sub(r"^[-(\[]*|[)\]]$", "", cell) for cell in cells]
            header = _joined(header, [unit and f"({unit})" for unit in units])
        elif is_again or _is_header(cells, roles, may_be_bare=bool(above or not body)):
            header = cells
        elif "" in header[1:] and len(cells) >= len(header) and not any(map(is_number, cells)):
            # A merged heading stands above the names of its columns.
            header = _joined(filled(header + [""] * (len(cells) - len(header))), cells)
        elif not _is_entry(cells, bool(header or body) or _heads(above, cells, roles)):
            above.append((line, cells))
        elif body and not header and body.is_remark(cells, is_apart=bool(above)):
            above.append((line, cells))
            skipped += [line] * (len(cells) == len(body.header))
        else:
            if header or body is None:
                names = header or _first_header(above, (line, cells), roles)
                above = [row for row in above if row[1] != names]
                names = _aligned(names, cells, separator)
                place = next((at for at, c in enumerate(cells[: len(names)]) if label_of(c)), 0)
                body = bodies.setdefault(tuple(names), _Body(names, _title(above), place))
            at, title = len(body.lines), _text(_title(above))
            kinds = zip(_BREAKS, (header, title, above), strict=True)
            marks = [(kind, title) for kind, is_there in kinds if is_there or header]
            for name, value in (*marks, *_statements(above, roles)):
                body.marks[name][at] = value
            body.add(line, cells, separator)
            header, above = [], []
    for each in bodies.values():
        # What is stated below the last row is about the whole file.
        for name, value in _statements(above, roles):
            each.marks.setdefault(name, {0: value})
    notes = (f"These rows have no label, and were skipped: {quoted(skipped)}.",) * bool(skipped)
    return [_table(each, separator, roles, notes) for each in bodies.values()]


def _is_header(cells: list[str], roles: Roles, *, may_be_bare: bool) -> bool:
    """Whether a row names two roles, or heads columns with outcomes or with labels.

    With `may_be_bare`, outcomes or labels make a header even if no role is named beside them.
    """
    (role, heads), has_numbers = headings.spread(cells), any(map(is_number, cells))
    named = {headings.role_of(cell, roles) for cell in cells}
    core, names = named & _CORE_ROLES, list(heads.values())
    if core and not has_numbers and len(core) + ("experiment" in named) + bool(heads) > 1:
        return True
    if len({*names}) < 2 or not (core or may_be_bare):
        return False
    rest = [cell for at, cell in enumerate(cells) if at not in heads]
    if role == "setting":
        is_clear = not has_numbers or (0 not in heads and len(heads) > 3)
        is_even = len({len(label_of(name)) for name in names} - {0}) == 1
        return is_clear and is_even and not any(map(is_number, rest))
    are_digits = not re.search("[4-9]", "".join(name for name in names if "x" not in name))
    are_outcomes = are_digits or names == [str(number) for number in range(len(names))]
    return are_outcomes and 0 not in heads and not any(map(label_of, rest))


def _are_units(cells: list[str]) -> bool:
    """Whether a row below a header gives the units of its columns."""
    if any(re.match(r"[-+]?\.?\d(?!/)", c) or (label_of(c) and c != "s") for c in {*cells} - {"1"}):
        return False
    units = (headings.seconds_of(f"t {cell}") or headings.hertz_of(cell) for cell in cells)
    return any(map(_UNIT.fullmatch, cells)) or any(units)


def _joined(upper: list[str], lower: list[str]) -> list[str]:
    return [" ".join(pair).strip() for pair in zip_longest(upper, lower, fillvalue="")]


def _heads(above: list[Row], cells: list[str], roles: Roles) -> bool:
    """Whether the row just above is as long as this one, and names a column of values."""
    names = above[-1][1] if above and len(above[-1][1]) == len(cells) else []
    is_named = any(headings.role_of(name, roles) in VALUE_ROLES for name in names)
    return is_named and not any(map(is_number, names)) and all(map(is_number, cells))


def _is_entry(cells: list[str], has_header: bool) -> bool:
    """Whether a row that is no header may hold data."""
    has_label, is_total = any(map(label_of, cells)), not _TOTALS.isdisjoint(cells[:3])
    is_caption = bool(cells[0]) and not is_number(cells[0]) and not label_of(cells[0])
    # A rule of dashes is no row of outcomes.
    has_number = any(is_number(cell) and (has_label or cell.strip("-+")) for cell in cells)
    if is_total or not has_header:
        return has_label and has_number and not (is_caption or is_total)
    return has_number or (has_label and not (is_caption and len(cells) == 2))


def _first_header(above: list[Row], entry: Row, roles: Roles) -> list[str]:
    """The header in a comment, as NumPy writes it; or the row just above; or one made up."""
    line, first = entry
    rows = [(at, cells) for at, cells in above[::-1] if re.search(r"\w", "".join(cells))]
    for cells in (cells for _, cells in rows if _COMMENT.match(cells[0])):
        names = [cells[0].lstrip("#%/ "), *cells[1:]]
        names = names[not names[0] and len(names) > len(first) :]
        if len(names) >= len(first) and _is_header(names, roles, may_be_bare=False):
            return names
    at, cells = next((row for row in rows if not _COMMENT.match(row[1][0])), (0, []))
    # pandas heads a series with a blank and a zero.
    if len(cells) == len(first) and not _statement(cells, roles) and cells != ["", "0"]:
        is_named = any(headings.role_of(cell, roles) for cell in cells)
        if any(map(is_number, cells)) or (not is_named and len(label_of(cells[0])) > 1):
            raise InputError(f"row {at} is neither counts nor a header with known names")
        return cells
    # Each cell is a setting, a projector, a number or something else.
    kinds = "".join("sp"[is_projector(c)] if label_of(c) else " n"[is_number(c)] for c in first)
    qubits, labels = sum(len(label_of(cell)) for cell in first), ["setting"] * kinds.count("s")
    if re.fullmatch("n?(p+n *)+", kinds):
        names = [{"p": "setting", "n": "count", " ": ""}[kind] for kind in kinds]
        return ["index", *names[1:]] if kinds[0] == "n" else names
    if re.fullmatch("s+nn?", kinds):
        if re.fullmatch("[0-3 ]+|0x[0-9a-f]+|[-+]+|[-+]1", plain_outcome(first[len(labels)])):
            return [*labels, "outcome", "count"][: len(first)]
        if not first[len(labels)].isdecimal():
            return [*labels, "value", "shots"][: len(first)]
    if re.fullmatch("s+n+", kinds) and kinds.count("n") == 2**qubits:
        return [*labels, *(f"{outcome:0{qubits}b}" for outcome in range(2**qubits))]
    raise InputError(f"no header above row {line} names the columns, as in basis, outcome, count")


def _aligned(header: list[str], first: list[str], separator: str) -> list[str]:
    """A header without NumPy's mark of a comment, and with a blank for R's or pandas' index."""
    if header[0] == "#" and len(first) < len(header) and not first[0].isdecimal():
        return header[1:]
    are_labels = label_of(first[0]) and len(headings.spread(header)[1]) == len(header)
    is_index = first[0] in ("0", "1") or are_labels
    if separator in (" ", "\t") and len(first) == len(header) + 1 and is_index:
        return ["", *header]
    return header


def _title(above: list[Row]) -> list[str]:
    """The last of some rows that has any words."""
    titles = (cells for _, cells in above[::-1] if _TOTALS.isdisjoint(cells))
    return next((cells for cells in titles if re.search(r"\w", "".join(cells))), [])


def distinct(titles: list[str]) -> list[str]:
    """The titles of some parts, or their numbers unless each has a title of its own."""
    is_enough = len({*titles} - {""}) == len(titles)
    return titles if is_enough else [str(number + 1) for number in range(len(titles))]


def _text(cells: list[str]) -> str:
    return " ".join(filter(None, cells)).strip("#%/ ")


def _statement(cells: list[str], roles: Roles) -> tuple[str, str] | None:
    """The name and the value in a line such as "shots: 1000", which holds for the rows below."""
    if convention := headings.convention_in(_text(cells)):
        return convention
    if shots := _SHOTS.search(_text(cells)):
        return "shots", shots[1]
    match = _STATEMENT.fullmatch(_text(cells)[:200])
    if match is None or len(match[1].split()) > 4 or any(map(label_of, cells[:-1])):
        return None
    is_known = headings.role_of(match[1], roles) in (*CONVENTIONS, *NUMBER_ROLES)
    return (match[1], match[2]) if is_known and not label_of(match[1].split()[0]) else None


def _statements(rows: list[Row], roles: Roles) -> list[tuple[str, str]]:
    return [found for _, cells in rows if (found := _statement(cells, roles))]


def _table(body: _Body, separator: str, roles: Roles, notes: tuple[str, ...]) -> Table:
    step, length = len(body.header), len(body.lines)
    own = [Column.headed(name, body.cells[at::step], roles) for at, name in enumerate(body.header)]
    if separator == ",":
        _check_thousands(own, body.lines)
    table = Table(own, body.lines, separator, title := _text(body.titles), notes, title)
    for name, marks in body.marks.items():
        texts = distinct([*marks.values()]) if name in _BREAKS else marks.values()
        spans = zip(texts, pairwise([*marks, length]), strict=True)
        cells = [text for text, (start, end) in spans for _ in range(start, end)]
        if name not in _BREAKS:
            own.append(Column.headed(name, cells, roles, is_stated=True))
        elif len(marks) > 1:
            own.append(Column("block", cells, "block"))
    _stack(table, body)
    return table


def _stack(table: Table, body: _Body) -> None:
    """Put blocks that stand side by side, under the same headings, below each other."""
    places = [at for at, name in enumerate(body.header) if name]
    names = [re.sub(r"\.\d+$", "", body.header[at]) for at in places]
    sizes = (n for n in range(2, len(names)) if len(names) % n == 0)
    if not (size := next((n for n in sizes if names == names[:n] * (len(names) // n)), 0)):
        return
    titles = distinct([_text(body.titles[at : at + size]) for at in places[::size]])
    own, found = [table.columns[at] for at in places], []
    for title, start in zip(titles, range(0, len(own), size), strict=True):
        rows = zip(*(column.cells for column in own[start : start + size]), strict=True)
        found += [(row, title, *cells) for row, cells in enumerate(rows) if any(cells)]
    origins, blocks, *parts = zip(*found, strict=True) if found else [()] * (size + 2)
    stacked = [replace(column, cells=part) for column, part in zip(own, parts, strict=False)]
    others = table.columns[len(body.header) :]
    table.take(origins, others, *stacked, Column("block", blocks, "block"))


def _check_thousands(columns: list[Column], lines: list[int]) -> None:
    """Refuse a comma of thousands that was left unquoted, and pushed digits into a spare column."""
    places = [at for at, column in enumerate(columns) if column.role in (*VALUE_ROLES, "shots")]
    places += headings.spread([column.name for column in columns])[1]
    spare = columns[max(places, default=len(columns)) + 1 :][:1]
    # A number in a column of remarks, or in one that is mostly blank, was probably pushed there.
    is_remark = spare and re.search("note|comment|remark", spare[0].name.lower())
    is_text = is_remark or (spare and not all(map(is_number, spare[0].cells)))
    for at in places if is_text else (at for at in places if at + 1 in places):
        for row, pair in enumerate(zip(columns[at].cells, columns[at + 1].cells, strict=True)):
            is_split = re.fullmatch(r"[1-9]\d{0,2},\d{3}(\.\d+)?", text := ",".join(pair))
            if is_split and (pair[1][0] == "0" or (is_text and is_number(spare[0].cells[row]))):
                reason = "may be two cells, or one with a comma of thousands: write digits alone"
                raise InputError(f"row {lines[row]}: {text} {reason}")
