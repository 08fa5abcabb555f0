"""The table that every format becomes, and the role that a column's heading gives it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.errors import InputError
from qdecide.experiments.io.counts.units import hertz_of, is_time_in_brackets

# A heading takes the first role whose words it holds.
_ROLE_WORDS = {
    "ignore": "err(or)?s?|std\\w*|sd|sem|uncertaint\\w+|unc|variance|singles?|net|true"
    "|(?!uncorrected)\\w*corrected|delay|dead"
    "|subtracted|mitigated|theor\\w*|ideal|fit(ted)?|predicted|expected(?! val)|window|stamp"
    "|timestamp|calibration|date|elapsed|start|end",
    "qubit0": "^qubit 0$|endian\\w*|(bit|qubit) order(ing)?",
    "circular": "circular",
    "input": "input|prep|prepared|preparation|initial",
    "background": "accidentals?|acc|accid|background|bg|bkg|dark|randoms|untergrund|zufällige",
    "rate": "rates?",
    "exposure": "time|times|duration|exposures?|integration|dwell|acq\\w*|t int|\\w*zeit"
    "|\\w*dauer|temps|durée|tiempo",
    "efficiency": "efficienc(y|ies)",
    "shots": "^n$|n?shots|total|repetitions|reps|trials|samples",
    "count": "counts?|[ck]o[iï]n[cz]\\w*|^raw$|uncorrected|cc|occurrences?|events|clicks|hits",
    "probability": "^p$|probs?|probabilit\\w+|populations?|fraction|percent\\w*|quasi",
    "expectation": "expectations?|expected|expvals?|exp val|evs?|correlat\\w+",
    "ket": "kets?|effects?|vectors?",
    "outcome": "outcomes?|bit ?strings?|bits?|results?|eigenvalue|memory",
    "setting": "settings?|bas[ie]s|paulis?|meas|measurements?|proj\\w*|observables?|operators?"
    "|labels?|pol|polari[sz]\\w+|analy[sz]ers?|axis",
    "value": "values?|frequenc(y|ies)|freq|mean|average",
    "experiment": "experiments?|circuits?|runs?|sample|states?|dataset|name|gate|qubits?$|sweep",
}
_SECONDS = re.compile(r"\b(seconds?|secs?|dt)\b|^t( m?s)?$")
# What a caller may say that a column holds.
ROLES = (*_ROLE_WORDS, "background rate")
# The heading under which a document's nested lists are numbered.
GROUP = "list"
NUMBER_ROLES = ("shots", "exposure", "efficiency", "background", "background rate")
VALUE_ROLES = ("count", "rate", "probability", "expectation", "value")


@dataclass(eq=False)
class Column:
    """A heading and its cells, of which a blank one is "".

    Attributes:
        name: The heading.
        cells: A cell for each row.
        role: One of `ROLES`, or "" if the heading does not tell.
        is_certain: Whether the caller or the file's structure gave the role, and not the heading.
    """

    name: str
    cells: Sequence[Any]
    role: str = ""
    is_certain: bool = False

    @classmethod
    def headed(cls, name: str, cells: Sequence[Any], roles: Mapping[str, str]) -> "Column":
        """Make a column with the role that the caller's `roles`, or else its heading, give it."""
        return cls(name, cells, role_of(name, roles), name.lower() in roles)

    def sample(self) -> list[Any]:
        """Return some of the cells that are not blank, from all along the column."""
        some = self.cells[:: len(self.cells) // 200 + 1]
        return [cell for cell in some if not isinstance(cell, str) or cell]


@dataclass(eq=False)
class Table:
    """Rows with one count, probability, expectation value or shot each.

    Attributes:
        columns: The columns.
        rows: The number of each row in its file, if it has one.
        separator: What stood between the cells of a text file.
        name: What tells this table from the others of its file.
        blocks: Columns that number the parts between headers, titles or blank lines.
        calibration: A calibration that came with the counts.
        notes: What the format leaves to be assumed.
    """

    columns: list[Column]
    rows: Sequence[int] | None = None
    separator: str = ","
    name: str = ""
    blocks: list[Column] = field(default_factory=list)
    calibration: Calibration | None = None
    notes: tuple[str, ...] = ()

    def refusal(self, index: int, reason: object) -> InputError:
        """Return an error that names the row at `index`."""
        return InputError(f"{f'row {self.rows[index]}' if self.rows else 'an entry'}: {reason}")


def words(name: str) -> str:
    """A heading's words and numbers in lower case, with single spaces between them."""
    spaced = re.sub("(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name)
    return " ".join(re.findall(r"[^\W\d_]+|\d+|/", spaced.lower()))


def role_of(name: str, roles: Mapping[str, str]) -> str:
    """The role that a caller gave a heading in lower case, or else the one that its words imply."""
    return roles.get(name.lower()) or _implied_role(name[:200])


@lru_cache(maxsize=1024)
def _implied_role(name: str) -> str:
    if re.fullmatch("0x[0-9a-f]+", name, re.IGNORECASE):
        return ""
    text, is_rate = words(name), hertz_of(name) is not None
    found = [
        role
        for role, each in _ROLE_WORDS.items()
        if re.search(rf"(?<!\S)({each})\b", text) or (role == "rate" and is_rate)
    ]
    if found[:2] == ["background", "rate"]:
        return "background rate"
    if found[:1] in ([], ["experiment"]) and is_time_in_brackets(name):
        return "exposure"
    return found[0] if found else "exposure" if _SECONDS.search(text) else ""
