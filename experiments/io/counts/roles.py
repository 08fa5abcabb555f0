"""Which column holds what, once the cells have had their say beside the headings."""

import re
from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import Any, TypeAlias

from qdecide.estimators.data.labels import state_letters, text_of, worded_outcomes
from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted
from qdecide.experiments.io.counts.cells import label_of, plain_outcome
from qdecide.experiments.io.counts.headings import (
    NUMBER_ROLES,
    VALUE_ROLES,
    hertz_of,
    spread,
    words,
)
from qdecide.experiments.io.counts.table import Column, Table

# The columns under each role of `Rows`, and under "hwp", "qwp", "start" and "end".
Uses: TypeAlias = dict[str, list[Column]]

SETTLE = "say what each holds with columns= or --column"
_PLAIN = ("setting", "outcome", "count")
_COINCIDENCES = re.compile("(?i)[ck]o[iï]n[cz]|(?<![a-z])cc(?![a-z])|^c( \\(|$)|fold|符合")


def melt(table: Table) -> None:
    """Give each value a row of its own, if outcomes or labels head the columns."""
    columns = table.columns
    names = ["" if c.is_certain or c.is_stated or c.has_labels else c.name for c in columns]
    given = [f"N_{column.role}" * column.role.isdecimal() for column in columns]
    role, heads = spread([own or name for own, name in zip(given, names, strict=True)])
    runs = {at: c.name for at, c in enumerate(columns) if _is_run(c)}
    if len(runs) > 1:
        role, heads = "experiment", runs
    elif len(heads) == 3 and _coincidences([columns[at] for at in heads]):
        # N1, N2 and N12 are singles and coincidences.
        return
    rest = [column for place, column in enumerate(columns) if place not in heads]
    if not heads or (role != "experiment" and any(c.role in VALUE_ROLES for c in rest[1:])):
        return
    first, head = columns[min(heads)], heads[min(heads)]
    lookalike = r"\d.*|[01Oo]+|f" if role != "setting" else f"[A-Z]{{{max(len(head), 2)}}}"
    for column in rest:
        if not column.role and re.fullmatch(lookalike, column.name):
            kind = "an outcome" if role == "outcome" else "a setting"
            raise InputError(f"the column {quoted(column.name)} is not {kind}")
    # The corner above the rows' labels is often blank, or describes both directions.
    corners = [c for c in rest if c is columns[0] or re.fullmatch("(Unnamed.*|index)?", c.name)]
    for corner in (c for c in corners[:1] if not c.is_certain and c.role in ("", *VALUE_ROLES)):
        if corner.has_labels:
            corner.role = "setting"
        elif not state_letters(head) and role == "setting" and not named(rest, "outcome"):
            # Beside expectation values, such a column is a sweep.
            are_counts = first.mostly(lambda cell: re.fullmatch(r"\d+(\.0*)?", str(cell)))
            is_bare = re.fullmatch("(Unnamed.*|index)?", corner.name)
            corner.role = "outcome" if len(corner.cells) > 1 and (are_counts or is_bare) else ""
    for column in rest if role == "setting" else ():
        column.role = "ignore" if words(column.name) in ("total", "sum") else column.role
    name = "column" if role == "experiment" else "the headings"
    if role == "setting" and re.fullmatch(r"(?i)alice|(photon|qubit|arm) [1a]", table.title):
        # The first photon's name above the columns leaves the rows to the second.
        name = "A"
        for column in (each for each in rest if each.has_labels):
            column.name, column.role = "B", "setting"
    if rest and "\\" in rest[0].name:
        # A corner such as "Bob\\Alice" names the rows, and then the columns.
        rest[0].name, name = rest[0].name.split("\\", 1)
    elif named(rest, "setting") and {*"".join(heads.values())} == {*"HV"}:
        # Beside a setting, H and V alone name the two ports of the polariser.
        role = "outcome"
    cells = [(row, at, columns[at].cells[row]) for row in range(len(first.cells)) for at in heads]
    cells = [each for each in cells if str(each[2]).lower() not in ("", "-", "nan")]
    is_share = re.match("(?i)p(op|rob|[ _(]|[-+01ge]+$)|.*%", first.name)
    kind = "probability" if is_share and role != "experiment" else "value"
    kind = first.role if first.role in ("rate", "probability", "expectation") else kind
    heading = Column(name, [heads[at] for _, at, _ in cells], role)
    values = Column(first.name, [value for *_, value in cells], kind, is_certain=True)
    table.take([row for row, *_ in cells], rest, heading, values)


def uses_of(table: Table) -> Uses:
    """Assign the columns.

    Args:
        table: Any table, after `melt`.

    Returns:
        The columns under each use that the table has. Without "value", each row is one shot.

    Raises:
        InputError: If the counts or their labels are missing, or may be in two places.
    """
    free, uses = [column for column in table.columns if column.sample], Uses()

    def take(use: str, columns: list[Column]) -> list[Column]:
        free[:] = [column for column in free if column not in columns]
        uses.update({use: columns} if columns else {})
        return columns

    if {*_PLAIN} <= {column.name.lower() for column in free if not column.is_certain}:
        # Beside the plain headings, a column such as "result" or "bits" is only a remark.
        for column in free:
            if column.role in (*_PLAIN, "ket") and column.name.lower() not in _PLAIN:
                column.role = column.role if column.is_certain else ""
    if take("ket", [each for each in named(free, "ket") if not each.has_labels]):
        take("setting", named(free, "setting")[:1])
    elif labels := take("setting", _labels(free)):
        paulis = [each for each in labels if each.holds == "pauli"]
        are_projectors = all(each.holds == "projector" for each in labels)
        if not take("outcome", _outcomes(free, are_projectors=are_projectors)) and paulis:
            # Beside a Pauli setting, H, V and the others name its outcomes.
            take("outcome", [each for each in labels if each not in take("setting", paulis)])
    elif any(map(plate_of, free)):
        for role in ("hwp", "qwp"):
            take(role, [each for each in free if plate_of(each) == role])
    # A plain list of counts has no labels: the caller names its measurement.
    elif not any(isinstance(each.cells[0], list) for each in named(free, *VALUE_ROLES)):
        raise InputError(f"no header names a column of settings or projectors: {SETTLE}")
    joint = _coincidences([each for each in free if each.holds == "number"])
    if not (values := take("value", _values([c for c in free if not c.is_stated], joint, uses))):
        for blank in named(table.columns, *VALUE_ROLES):
            raise InputError(f"the column {quoted(blank.name)} is empty")
        return uses
    table.is_poisson = values[0] in joint or "setting" not in uses or "ket" in uses
    table.is_poisson |= any(c.holds == "projector" for c in labels_of(uses))
    _settle_times(free, needs_times=table.is_poisson or bool(named(table.columns, "rate")))
    for role in (*NUMBER_ROLES, "start", "end"):
        take(role, _numbers(free, role))
    if table.is_poisson and "shots" not in uses and _photons(uses) == 1:
        # A single photon's herald has no analyser, so that its count measures the exposure.
        take("shots", _numbers(free, "heralds"))
    is_net = re.search("(?i)(?<!not )(?<!un)(subtracted|corrected)", table.title)
    for column in uses.get("background", []) + uses.get("background rate", []):
        if is_net and not column.is_certain:
            reason = "for raw counts give it the role 'background' with --column, or else 'ignore'"
            raise InputError(f"{quoted(column.name)} may have been subtracted already: {reason}")
    _settle_background(uses, are_coincidences=values[0] in joint)
    return uses


def labels_of(uses: Uses) -> list[Column]:
    """The columns of settings and of outcomes."""
    return uses.get("setting", []) + uses.get("outcome", [])


def named(columns: Sequence[Column], *roles: str) -> list[Column]:
    """The columns with one of these roles; only the certain ones, if there are any."""
    found = [column for column in columns if column.role in roles]
    return [column for column in found if column.is_certain] or found


def single(columns: list[Column], what: str) -> list[Column]:
    """Refuse more than one column."""
    if len(columns) > 1:
        both = " and ".join(quoted(column.name) for column in columns[:2])
        hint = ", which may be 'count' for each experiment, or an outcome" * (what == "counts")
        raise InputError(f"more than one column may hold the {what}, {both}: {SETTLE}{hint}")
    return columns


def plate_of(column: Column) -> str:
    """The role "hwp" or "qwp" if a column is a wave plate's angle, also as in h1 or q_A; or ""."""
    short = re.fullmatch(r"(theta |θ |angle )?([hq]) [\dab]( deg\w*| rad)?", words(column.name))
    role = f"{short[2]}wp" if short and not column.role else column.role
    return role if role in ("hwp", "qwp") else ""


def is_index(cells: Sequence[Any], least: int) -> bool:
    """Whether cells only number their rows, up to `least` or further."""
    numbers = [str(cell) for cell in dict.fromkeys(cells)]
    counting = ([str(start + n) for n in range(len(numbers))] for start in (0, 1))
    return len(numbers) >= min(least, len(cells)) and numbers in counting


def _is_run(column: Column) -> bool:
    """Whether a column may be one of several that each hold the values of an experiment."""
    is_numbered = re.fullmatch(r"(counts? )?(rep|repeat|run|trial) \d+", words(column.name))
    return column.role in VALUE_ROLES if column.is_certain else bool(is_numbered)


def _labels(free: list[Column]) -> list[Column]:
    def is_of_one(cell: Any) -> bool:
        return len(label_of(cell)) < 2 or text_of(cell) in ("H V", "D A", "R L")

    lettered = [each for each in free if each.has_labels]
    ones = [c for c in lettered if c.mostly(is_of_one) or {*c.sample} == {"HV", "DA", "RL"}]
    unnamed = [each for each in named(lettered, "", "ket", "heralds") if each.varies]
    found = named(lettered, "setting") or unnamed or named(lettered, "outcome", "experiment")[-1:]
    if whole := [each for each in found if each not in ones]:
        found = [each for each in whole if each.varies] or whole[:1]
        is_one_of_each = len({each.holds for each in found}) == len(found)
        return found if is_one_of_each else single(found, "settings")
    if found and not found[0].is_certain:
        # Each qubit has a column, and not all their headings need be known.
        return [each for each in ones if each in (*found, *unnamed)]
    # A table for each setting may stand under its name.
    headed = [c for c in named(lettered, "block") + named(free, "setting") if not c.is_stated]
    return found or ([] if any(map(plate_of, free)) else headed[:1])


def _outcomes(free: list[Column], *, are_projectors: bool) -> list[Column]:
    def are(pattern: str, column: Column) -> bool:
        cells = {str(plain_outcome(cell)) for cell in column.sample}
        texts = worded_outcomes(cells) if not column.holds else {}
        return all(re.fullmatch(pattern, texts.get(each, each)) for each in cells)

    def headed(pattern: str) -> list[Column]:
        return [c for c in free if not c.is_certain and re.fullmatch(pattern, words(c.name))]

    bit, bits = "[01HVDARL]|[-+]1?", r"[01 ]+|[-+]+1?|0x\w+|[HVDARL ]+"
    found = named(free, "outcome")
    if are_projectors:
        # Beside projectors, "result" may be the count, q1 an angle and "state" what was prepared.
        found = [c for c in found if c.is_certain or "outcome" in c.name.lower() or are(bits, c)]
    elif not found:
        found = [c for c in headed(r"(q|qubit|bit|c|ion|m|atom) \d+") if are(bit, c)]
        whole = headed("(basis |measured )?states?|measured|measurements?")
        return found or single([c for c in whole if are(bits, c)], "outcomes")
    return found if all(are(bit, each) for each in found) else single(found, "outcomes")


def _values(free: list[Column], joint: list[Column], uses: Uses) -> list[Column]:
    """The column of values, or none if each row is one shot."""
    known = named(free, *VALUE_ROLES)
    unknown = [c for c in free if c.role in ("", "outcome") and c.holds == "number" and c.varies]
    unknown = [c for c in unknown if not is_index(c.sample[:4], 4) and not plate_of(c)]
    best = [c for c in known + unknown if c in joint and not any(e.is_certain for e in known)]
    for role in (*VALUE_ROLES, ""):
        if found := named(best or known, role):
            return single(found, "counts")
    # The one rule for "shots", "N" or "total": it holds the counts if nothing else could.
    shots = [c for c in named(free, "shots") if unknown or c.varies or len(c.cells) < 5]
    if shots or (unknown and "outcome" not in uses):
        return single(shots + unknown, "counts")
    if "outcome" not in uses:
        what = "raw counts, rates, probabilities or expectation values"
        raise InputError(f"no column holds {what}: {SETTLE}")
    rows = zip(*(map(str, each.cells) for each in labels_of(uses)), strict=True)
    if unknown and len(unknown[0].cells) < 4 * len({*rows}):
        name = quoted(unknown[0].name)
        raise InputError(f"each row may be one shot, or {name} its count: {SETTLE}")
    return []


def _coincidences(columns: list[Column]) -> list[Column]:
    """The columns that are called coincidences, or that join two others' names as AB does."""
    names = {c: re.sub(r"\(.*\)|[\W_]|and", "", c.name.lower()) for c in columns}
    pairs = combinations([*names.values()][:20], 2)
    joined = {a + end for a, b in pairs if a[:-1] == b[:-1] and a != b for end in (b, b[-1:])}
    called = [each for each in columns if _COINCIDENCES.search(each.name)]
    return called or [each for each in columns if names[each] in joined]


def _numbers(free: list[Column], role: str) -> list[Column]:
    found = [c for c in named(free, role) if c.mostly(lambda cell: re.match(r"[-.]?\d", str(cell)))]
    # A number that is stated once as "total" or "N" may be that of the whole file.
    found = [c for c in found if not (c.is_stated and re.search("(?i)total|^n$", c.name))]
    found = [c for c in found if not c.is_stated] or found
    found = [c for c in found if "dark" not in c.name.lower()] or found
    return single([c for c in found if "shot" in c.name.lower()] or found, role)


def _photons(uses: Uses) -> int:
    letters = "".join(label_of(column.sample[0]) for column in uses.get("setting", ()))
    return len(uses.get("hwp", letters))


def _settle_times(free: list[Column], *, needs_times: bool) -> None:
    """A plain "time" may be a clock, and beside Pauli counts a duration is that of a job."""
    clear = "expos|integr|acq|second|count|meas" + "|durat" * needs_times
    has_both = named(free, "start") and named(free, "end")
    for column in [each for each in free if not each.is_certain]:
        if column.role == "exposure" and not re.search(clear, words(column.name)):
            keys = [[*map(int, re.findall(r"\d{1,18}", str(cell)))] for cell in column.sample]
            rises = len(keys) > 3 and all(a < b for a, b in pairwise(keys))
            is_clock = rises or column.mostly(lambda cell: re.search(r"\d[-:/]\d", str(cell)))
            column.role = "exposure" if needs_times and not is_clock else ""
            column.role = "ignore" if rises and "elapsed" in column.name.lower() else column.role
        elif column.role in ("start", "end") and (column.is_stated or not has_both):
            column.role = "ignore"
        elif column.role in ("start", "end") and not needs_times:
            column.role = ""


def _settle_background(uses: Uses, *, are_coincidences: bool) -> None:
    found = {role: uses[role][0] for role in ("background", "background rate") if role in uses}
    for role, column in found.items():
        name, is_dark = quoted(column.name), re.search("(?i)dark(?! ?(coinc|cc))", column.name)
        is_clear = column.is_certain or "count" in words(column.name)
        if role == "background" and hertz_of(str(column.sample[0])):
            uses["background rate"] = uses.pop(role)
        elif is_dark and are_coincidences and not column.is_certain:
            if len(found) == 1:
                raise InputError(
                    f"{name} may be of one detector, or the background of the coincidences: give "
                    f"it the role 'ignore' or '{role}' with columns= or --column"
                )
            del uses[role]
        elif role == "background" and uses["value"][0].role == "rate" and not is_clear:
            both = "a 'background' in counts or a 'background rate'"
            raise InputError(f"beside rates, {name} may be {both}: {SETTLE}")
