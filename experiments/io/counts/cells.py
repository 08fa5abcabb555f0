"""What one cell of a table holds: a label, an outcome, or a number as people type it."""

import re
from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from qdecide.estimators.data.labels import setting_letters, state_letters
from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted

# Digits with any marks, perhaps complex or several as in a ket; hexadecimal; signs alone; or a
# printed dict of counts.
_NUMBER = re.compile(
    r"""[='"|(\[]*[-+−]?(\.?\d([-+\d.,'’_\seij]*[\dij.])?|0x[\da-f]+|0b[01]+)"""
    r"""\s*(%|°|\([\d.]+|(±|\+/-).*)?["'>⟩)\]]*|[-+−]+|{.*\d.*}""",
    re.IGNORECASE,
)
_ERROR = re.compile(r"\s*((±|\+/-).*|(?<=\d)\([\d.]+\))")
_GROUPED = re.compile(r"(-?[1-9]\d{0,2}([.,'’_\s])\d{3}(?:\2\d{3})*)((?!\2)[.,]\d+)?")


def is_number(cell: str) -> bool:
    """Whether a cell looks like a number or an outcome."""
    return cell.isdecimal() or _NUMBER.fullmatch(cell) is not None


@lru_cache(maxsize=2**14)
def label_of(cell: object) -> str:
    """The letters of the Pauli setting or the projector in a cell, or "".

    Digits and signs alone may be outcomes, so they count only in a column that has other labels.
    """
    text = str(cell)
    # "alpha" and "ramp" are words, though D and A may be written P and M.
    is_word = not text.isupper() and re.fullmatch("(?i)all|(?=.*p)[hvdarlpm]{3,}", text[:99])
    if is_word or len(text) > 2000 or not re.search("[a-zA-Z⊗]", text):
        return ""
    return setting_letters(cell) or state_letters(cell) or ""


def is_projector(cell: object) -> bool:
    """Whether a cell's label is a projector."""
    return bool(label_of(cell)) and not setting_letters(cell)


def plain_outcome(cell: Any) -> Any:
    """An outcome without the marks that keep it text in a spreadsheet, or that make it a float."""
    if not isinstance(cell, str):
        return cell
    # An exponent is undone only if the digits before it are all there.
    if (match := re.fullmatch(r"\d\.?(\d*)[eE]\+0*(\d)", cell)) and len(match[1]) >= int(match[2]):
        return f"{float(cell):.10g}"
    return re.sub(r"[.,](?!000$)0+$", "", cell.strip("='\"|>⟩"))


def decimal_mark(cells: Iterable[Any], separator: str) -> str:
    """The decimal mark that some number in a table shows beyond doubt, or "" if none does."""
    for cell in cells:
        match = isinstance(cell, str) and re.fullmatch(r"[-+]?(\d*)([.,])(\d+)", cell)
        if match and (len(match[3]) != 3 or len(match[1]) > 3 or not match[1].strip("0")):
            return match[2]
    return "." if separator == "," else ""


def parse_number(cell: Any, mark: str = "", *, is_count: bool = False) -> Any:
    """Read a number. What is no text is left for the judge.

    Args:
        cell: The cell.
        mark: The table's decimal mark, or "" if it is not known.
        is_count: Whether the number should be whole, so that 1.000 is doubtful in any case.

    Returns:
        The number.

    Raises:
        InputError: If the text is no number, or may be a fraction or thousands.
    """
    if not isinstance(cell, str):
        return cell
    if cell.isdecimal() and len(cell) < 20:
        return int(cell)
    text = _ERROR.sub("", normalize("NFKC", cell).strip("='\"° ")).replace("−", "-")
    text, scale = (text[:-1].strip(), 0.01) if text.endswith("%") else (text, 1)
    if (grouped := _GROUPED.fullmatch(text)) is not None:
        may_be_fraction = grouped[2] in ".," and text.count(grouped[2]) == 1 and not grouped[3]
        if may_be_fraction and (not mark or (is_count and grouped[2] == mark)):
            raise InputError(
                f"{quoted(cell)} may be a fraction or thousands: write thousands as digits alone, "
                "or a fraction with a fourth decimal"
            )
        if not may_be_fraction or grouped[2] != mark:
            text = grouped[1].replace(grouped[2], "") + (grouped[3] or "")
    try:
        return scale * float(text.replace(",", "."))
    except ValueError:
        raise InputError(f"{quoted(cell)} is not a number") from None


def parse_clock(cell: str) -> float:
    """Read a time such as 14:03:27.5, with or without an ISO date, as seconds."""
    day = "" if "-" in cell[:5] else "2000-01-01 " + "0" * (cell.find(":") == 1)
    try:
        moment = datetime.fromisoformat(day + cell).replace(tzinfo=None)
    except ValueError:
        raise InputError(f"{quoted(cell)} is not a time such as 14:03:27") from None
    return (moment - datetime(2000, 1, 1)).total_seconds()


def parse_amplitudes(cell: Any) -> Any:
    """Read a ket or a matrix, whose entries may be text such as 0.5+0.5i."""
    if isinstance(cell, list | tuple):
        return [parse_amplitudes(entry) for entry in cell]
    if not isinstance(cell, str):
        return cell
    text = re.sub(r"(?<=\d) *([-+]) +| +(?=\+[\d.]+[ij])", r"\1", cell).replace("i", "j")
    try:
        entries = [complex(word) for word in re.findall(r"[^\s,;\[\]()]+", text)]
    except ValueError:
        raise InputError(f"{quoted(cell)} is not a list of amplitudes, as in 0.6 0.8i") from None
    return entries[0] if len(entries) == 1 else entries
