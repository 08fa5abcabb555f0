"""What people call the fields of a record of counts, and how they write their values."""

import re

from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted

# In order of preference.
FIELD_NAMES = {
    "setting": ("setting", "basis", "bases", "pauli", "measurement"),
    "outcome": ("outcome", "bitstring", "bits", "result", "state"),
    "count": ("count", "frequency", "occurrence", "n", "shots"),
}
SETTING = "[XYZxyz]+|[Ss]+"
OUTCOME = "[0-3 ]+|0x[0-9a-f]+|0b[01]+"


def word(name: str) -> str:
    """A name without its case, spaces, marks and plural."""
    return re.sub(r"[^a-z]", "", name.lower()).removesuffix("s")


def find_field(names: list[str], field: str) -> int | None:
    """The place among `names` of the one that stands for `field`."""
    words = list(map(word, names))
    for wanted in map(word, FIELD_NAMES[field]):
        if words.count(wanted) > 1:
            raise InputError(f"more than one column is named {quoted(names[words.index(wanted)])}")
        if wanted in words:
            return words.index(wanted)
    return None


def is_vague(count_name: str) -> bool:
    """Whether a name for the counts is as often that of a setting's total, or of an index."""
    return word(count_name) in ("n", "shot")


def unclear_counts(count_name: str, rival: str) -> InputError:
    """The refusal to choose between two fields."""
    return InputError(
        f"the counts may be under {quoted(count_name)} or under {quoted(rival)}: "
        "name the field that holds whole counts 'count'"
    )


def plain_outcome(cell: str) -> str:
    """An outcome without the marks that keep it text in a spreadsheet, or that make it a float."""
    return re.sub(r"[.,](?!000$)0+$", "", cell.strip("='\"|>⟩")).lower()


def parse_count(text: str, separator: str = "") -> float:
    """A number as people type it. Its sign and wholeness are for `CountTable` to judge."""
    if text.isdecimal() and len(text) < 20:
        return int(text)
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text) and not separator == text[-4] == ",":
        raise InputError(
            f"the count {quoted(text)} may be a fraction or thousands: write digits alone"
        )
    if grouped := re.fullmatch(r"([1-9]\d{0,2}([.,'’\s])\d{3}(?:\2\d{3})*)((?!\2)[.,]\d+)?", text):
        text = grouped[1].replace(grouped[2], "") + (grouped[3] or "")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise InputError(f"the count {quoted(text)} is not a number") from None
