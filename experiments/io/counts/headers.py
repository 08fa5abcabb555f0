"""Telling a table's headers, titles and entries apart."""

import re
from collections.abc import Mapping, Sequence

from qdecide.estimators.errors import InputError
from qdecide.experiments.io.counts.cells import is_number, is_projector, label_of, plain_outcome
from qdecide.experiments.io.counts.columns import VALUE_ROLES, role_of
from qdecide.experiments.io.counts.grids import Row
from qdecide.experiments.io.counts.units import hertz_of, seconds_of

# A spreadsheet's error values start as comments do.
COMMENT = re.compile(r"#(?!N/A$|NAME\?|(REF|VALUE|NUM|NULL|DIV/0)!)|%|//")
TOTALS = frozenset(
    spelt(word) + end
    for word in ("total", "totals", "subtotal", "grand total", "sum", "summe", "gesamt")
    for spelt in (str.lower, str.upper, str.title, str.capitalize)
    for end in ("", ":")
)
# A value's name may stand before the label that heads its column, as in P(01) or N_HV.
_PREFIX = re.compile(
    r"^((p|n|cc?|counts?|prob|pop)[ _(]+|(p|n|counts?)(?=[-+\d]))|\)? *[(\[]%[)\]]$|\)$",
    re.IGNORECASE,
)
_OUTCOME = re.compile("[0-9][0-9 ]*|0x[0-9a-f]+|0b[01]+|([-+]1?)+")
_STATEMENT = re.compile(
    r"([a-z][^:=]*?)(?: is)?(?: on| at)?(?: the)?[:= ]+"
    r"([\d.,]+(?: ?[a-zµμ]+)?|left|right|plus|minus|big|little)",
    re.IGNORECASE,
)
_STATED_ROLES = ("qubit0", "circular", "shots", "exposure", "background", "background rate")


def spread(header: Sequence[str]) -> tuple[dict[int, str], dict[int, str]]:
    """The outcomes, and the labels, that head columns of values, under their places."""
    names = [plain_outcome(_PREFIX.sub("", name)) for name in header]
    outcomes = {place: name for place, name in enumerate(names) if _OUTCOME.fullmatch(name)}
    return outcomes, {place: label for place, name in enumerate(names) if (label := label_of(name))}


def is_lone_outcome(outcomes: Mapping[int, str], header: Sequence[str]) -> bool:
    """Whether a header has a column for one outcome of a qubit alone, as P1 or P(0)."""
    return [*outcomes.values()] in (["0"], ["1"]) and not is_number(header[min(outcomes)])


def is_header(cells: list[str], roles: Mapping[str, str], *, may_be_bare: bool) -> bool:
    """Whether a row names two roles, or heads columns with outcomes or with labels.

    Args:
        cells: The row.
        roles: The roles that the caller gave to headings.
        may_be_bare: Whether outcomes or labels make a header even if no role is named beside them.
    """
    (outcomes, labels), numbers = spread(cells), sum(map(is_number, cells))
    named = {role_of(cell, roles) for cell in cells if not is_number(cell)}
    if is_lone_outcome(outcomes, cells):
        named.add("outcome")
    named &= {"setting", "ket", "outcome", "shots", *VALUE_ROLES}
    if not numbers and len(named) > 1:
        return True
    if not (named or may_be_bare):
        return False
    if not numbers and len(labels) > 1:
        return len({len(label) for label in labels.values()}) == 1
    names = list(outcomes.values())
    are_digits = not re.search("[4-9]", "".join(name for name in names if "x" not in name))
    are_outcomes = are_digits or names == [str(number) for number in range(len(names))]
    return len({*names}) > 1 and not labels and 0 not in outcomes and are_outcomes


def is_entry(cells: list[str], header: list[str] | None, width: int) -> bool:
    """Whether a row that is no header holds data, and is no title, comment or total.

    Args:
        cells: The row.
        header: The header that it stands under, if one is known.
        width: The length of the labels so far.
    """
    if len(cells) < 2 or COMMENT.match(cells[0]) or not TOTALS.isdisjoint(cells[:3]):
        return False
    has_label, has_number = any(map(label_of, cells)), any(map(is_number, cells))
    is_caption = bool(cells[0]) and not is_number(cells[0]) and not label_of(cells[0])
    if header is None:
        return has_label and has_number and not is_caption
    # A line such as "angle,0.5" above a block is a title, but a mistyped label is an entry.
    if is_caption and len(cells) == 2 < len(header) and len(cells[0]) != width:
        return False
    if not has_label:
        # A rule of dashes is no row of outcomes.
        return has_number and bool(re.search(r"\d", "".join(cells)))
    return has_number or not (is_caption and len(cells) == 2)


def first_header(above: list[Row], entry: Row, roles: Mapping[str, str]) -> list[str]:
    """The header of a file's first entry, where no plain row with known names came before it.

    Args:
        above: The rows before the entry.
        entry: The entry.
        roles: The roles that the caller gave to headings.

    Returns:
        A header in a comment, as NumPy writes it; or the row just above; or one made up.

    Raises:
        InputError: If the row above is a damaged entry, or the columns cannot be told.
    """
    line, first = entry
    rows = [(at, cells) for at, cells in above if re.search(r"\w", "".join(cells))]
    for _, cells in rows[::-1]:
        if COMMENT.match(cells[0]):
            names = [cells[0].lstrip("#%/ "), *cells[1:]]
            names = names[not names[0] and len(names) > len(first) :]
            if len(names) >= len(first) and is_header(names, roles, may_be_bare=False):
                return names
    at, cells = next((row for row in rows[::-1] if not COMMENT.match(row[1][0])), (0, []))
    if len(cells) != len(first) or statement(cells, roles):
        return _made_up(first, line)
    is_named = any(role_of(cell, roles) for cell in cells)
    if any(map(is_number, cells)) or (not is_named and len(label_of(cells[0]) or "") > 1):
        raise InputError(f"row {at} is neither counts nor a header with known names")
    return cells


def _made_up(cells: list[str], line: int) -> list[str]:
    labels = [label for cell in cells if (label := label_of(cell))]
    numbers, header = cells[len(labels) :], ["setting"] * len(labels)
    qubits = sum(map(len, labels))
    if labels and numbers and all(map(is_number, numbers)):
        is_bits = re.fullmatch("[0-3 ]+|0x[0-9a-f]+|[-+]+|[-+]1", plain_outcome(numbers[0]))
        if is_projector(labels[-1]):
            if len(numbers) == 1:
                return [*header, "count"]
        elif len(numbers) <= 2 and is_bits:
            return [*header, "outcome", "count"][: len(cells)]
        elif len(numbers) <= 2 and not numbers[0].isdecimal():
            return [*header, "expectation", "shots"][: len(cells)]
        elif len(numbers) == 2**qubits:
            return [*header, *(f"{outcome:0{qubits}b}" for outcome in range(2**qubits))]
    raise InputError(
        f"no header above row {line} names the columns, as in setting, outcome and count"
    )


def title_of(above: list[Row]) -> str:
    """The last text among the rows above a block."""
    texts = (_text(cells) for _, cells in above[::-1] if TOTALS.isdisjoint(cells))
    return next((text for text in texts if re.search(r"\w", text)), "")


def statement(cells: list[str], roles: Mapping[str, str]) -> tuple[str, str] | None:
    """The name and the value in a line such as "shots: 1000", which holds for the rows below."""
    match = _STATEMENT.fullmatch(_text(cells)[:200])
    if match is None or len(match[1].split()) > 4 or label_of(match[1].split()[0]):
        return None
    if re.search("total|^n$", match[1], re.IGNORECASE):
        return None
    name, (value,) = with_unit(match[1], [match[2]])
    return (name, value) if role_of(name, roles) in _STATED_ROLES else None


def with_unit(name: str, cells: list[str]) -> tuple[str, list[str]]:
    """Move a unit of time or of rate that ends every cell, as in "10 s", into the heading."""
    first = re.fullmatch(r"[\d.,]+ ?([^\W\d]+)", cells[0]) if cells else None
    if first and all(cell.endswith(first[1]) for cell in cells):
        heading = f"{name} ({first[1]})"
        if seconds_of(heading) or hertz_of(heading):
            return heading, [cell.removesuffix(first[1]).strip() for cell in cells]
    return name, cells


def _text(cells: list[str]) -> str:
    return " ".join(filter(None, cells)).strip("#%/ ")
