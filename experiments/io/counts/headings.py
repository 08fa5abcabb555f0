"""What a heading says of its column: a role, a unit, or the outcome or label that it stands for."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import TypeAlias
from unicodedata import normalize

from qdecide.estimators.data.labels import state_letters, worded_outcomes
from qdecide.experiments.io.counts.cells import is_number, is_projector, label_of, plain_outcome

# A heading takes the first role whose words it holds.
_ROLE_WORDS = {
    "heralds": "(heralds?|triggers?)( counts?| singles| clicks| events)?$",
    "ignore": r"err(or)?s?|std\w*|sd|sem|sigma$|uncertaint\w+|unc|variance|singles?|net"
    r"|true(?! time)"
    r"|(?!uncorrected)\w*corrected|subtracted|mitigated|normali[sz]ed|theor\w*|ideal|fit(ted)?"
    r"|predicted|expected(?! val)|residuals?|visibility|contrast|car|snr|delay|dead|(time)?stamp"
    r"|window(?! m?s)|calibration|date|temp|temperature?|humidity|wavelength|voltage|position",
    "qubit0": r"^qubit 0$|endian\w*|(bit|qubit) order(ing)?",
    "circular": "circular",
    "bright": "^bright( state)?$",
    "first_plate": "first (wave ?)?plate",
    "hwp": r"^h [\dab]$|hwp|half( ?wave)?|(λ|lambda) / 2",
    "qwp": r"qwp|quarter( ?wave)?|(λ|lambda) / 4",
    "start": r"start(ed)?|begin\w*",
    "end": "end(ed)?|stop(ped)?|finish(ed)?",
    "input": "input|prep|prepared|preparation|initial",
    "background": r"accidentals?|accs?|accid|background|bg|bkg|dark|randoms?|\w*[ue]ntergrund"
    r"|zufällige|fortuites|accidentales|\w*偶然\w*",
    "rate": "rates?",
    "exposure": r"time|times|duration|exposures?|integration|dwell|acq\w*|t int|\w*zeit"
    r"|\w*dauer|temps|durée|tiempo|tempo|время|\w*[时時][间間]",
    "efficiency": "efficienc(y|ies)",
    "shots": "^n$|n?shots|total|repetitions|reps|trials|samples|n avg|averages|wiederholungen",
    "count": r"counts?|[ck]o[iï]n[cz]\w*|^raw$|uncorrected|cc|occurrences?|events|clicks|hits"
    r"|(two|three|four) ?folds?|符合\w*|\w*计数",
    "probability": r"^p$|probs?|probabilit\w+|populations?|fraction|percent\w*|quasi",
    "expectation": r"expectations?|expected|expvals?|exp val|evs?|correlat\w+|erwartungswert",
    "ket": "kets?|effects?|vectors?",
    "outcome": "outcomes?|bit ?strings?|bits?|results?|eigenvalue|memory|ports?",
    "setting": r"settings?|bas[ie]s|paulis?|meas|measurements?|proj\w*|observables?|operators?"
    r"|labels?|pol|polari[sz]\w+|analy[sz]ers?|axis",
    "value": "values?|frequenc(y|ies)|freq|mean|average",
    "experiment": "experiments?|circuits?|runs?|sample|states?|dataset|name|gate|qubits?$|sweep",
}
# The roles that a caller gave to headings, which are in lower case.
Roles: TypeAlias = Mapping[str, str]
# What a caller may say that a column holds.
ROLES = (*_ROLE_WORDS, "background rate")
VALUE_ROLES = ("count", "rate", "probability", "expectation", "value")
NUMBER_ROLES = ("shots", "exposure", "efficiency", "background", "background rate")
_RIGHT = ("right", "little", "qiskit")
# The conventions that a file may state, with the value that each word gives the option.
CONVENTIONS: dict[str, dict[str, object]] = {
    "qubit0": {"left": "left", "big": "left"} | dict.fromkeys(_RIGHT, "right"),
    "circular": {"plus": "plus", "minus": "minus"},
    "bright": {"0": 0, "1": 1},
    "first_plate": {"qwp": "qwp", "hwp": "hwp", "quarter": "qwp", "half": "hwp"},
}
# The same in sentences, as in "R = (H - iV)/√2" or "the leftmost bit is qubit 0".
_STATE, _QUBIT = r"\b{}\W{{0,3}}[=:][^HRL]{{0,15}}H[>⟩ ]*[{}] *[ij]", r"\bq(ubit)?[ _]?0\b"
_END = r"\b({0}-?most|({0}|{1}) (bit|char|letter|digit)|(the {0}|(?<=[0s] ){1})\W*$)"
_ORDER = rf"(?i){_END}.{{{{0,24}}}}{_QUBIT}|{_QUBIT}.{{{{0,24}}}}{_END}"
_ORDER += r"|order.*q_?{2}\W*q_?{3}|{4}.endian\W*(true|$)|{5}.endian\W*false"
_SENTENCES = {
    ("circular", "plus"): _STATE.format("R", "+") + "|" + _STATE.format("L", "-−"),
    ("circular", "minus"): _STATE.format("L", "+") + "|" + _STATE.format("R", "-−"),
    ("qubit0", "left"): _ORDER.format("left", "first", 0, 1, "big", "little"),
    ("qubit0", "right"): _ORDER.format("right", "last", 1, 0, "little", "big"),
}
_SECONDS = {
    "ps": 1e-12,
    "ns": 1e-9,
    "[uμ]s(ec)?|microseconds?": 1e-6,
    "ms(ec)?|milliseconds?": 1e-3,
    "s|secs?|seconds?": 1.0,
    "mins?|minutes?": 60.0,
    "h|hrs?|hours?": 3600.0,
}
_HERTZ = {"hz|cps": 1.0, "khz|kcps": 1e3, "mhz|mcps": 1e6}
# A value's name and unit may stand around the label that heads its column, as in P(01) or N_HV.
_AROUND = re.compile(
    r"^(p|n|cc?|counts?|coinc\w*?|rate|prob\w*?|pop\w*?)[ _(.]+|^([pnc]|counts?)(?=[-+\d↑↓])"
    r"|^(?-i:[NC](?=[HVDARLT]+$)|P(?=[ge]+$))|\)? *[(\[](%|k?hz|cps)[)\]]$|\)$"
    r"|([ _]state)?[ _](counts?|population|probability)$",
    re.IGNORECASE,
)
_LONE = re.compile("[01eg]|(?i:bright|excited|ground|up|down)")
_OUTCOME = re.compile(r"[0-9][0-9 ]*|0x[0-9a-f]+|0b[01]+|([-+−]1?)+")


@lru_cache(maxsize=2**12, typed=True)
def words(name: object) -> str:
    """A heading's words and numbers in lower case, with single spaces between them."""
    spaced = re.sub("(?<=[a-z]{2})(?=[A-Z][a-z])", " ", str(name))
    return " ".join(re.findall(r"[^\W\d_]+|\d+|/", spaced.lower()))


def role_of(name: object, roles: Roles) -> str:
    """The role that a caller gave a heading in lower case, or else the one that its words imply."""
    return roles.get(name.lower()) or _implied_role(name[:200]) if isinstance(name, str) else ""


@lru_cache(maxsize=1024)
def _implied_role(name: str) -> str:
    if is_number(name):
        return ""
    text, is_rate = words(name), hertz_of(name) is not None
    # Accidentals are the same whether they were measured or worked out.
    text = re.sub("expected|predicted|theor|fit", "", text) if "accid" in text else text
    found = [
        role
        for role, each in _ROLE_WORDS.items()
        if re.search(rf"(?<!\S)({each})\b", text) or (role == "rate" and is_rate)
    ]
    if found[:2] == ["background", "rate"]:
        return "background rate"
    # A unit that suits an exposure shows one in any language.
    in_brackets = _scale(name, _SECONDS, r"[(\[] *{} *[)\]]$") or 0
    is_time = re.search(r"\b(seconds?|secs?|minutes|hours|dt|δt)\b|^t( m?s)?$", text)
    if (found[:1] in ([], ["experiment"]) and in_brackets >= 1e-3) or (is_time and not found):
        return "exposure"
    return found[0] if found else ""


def convention_in(text: str) -> tuple[str, str] | None:
    """The name and the value of a convention that a sentence states."""
    clauses = re.split(r"[,;](?!\W*q_?\d)| and ", text[:200])
    found = (key for key, words in _SENTENCES.items() for c in clauses if re.search(words, c))
    return next(found, None)


@lru_cache(maxsize=1024)
def seconds_of(text: str) -> float | None:
    """The unit of time that ends a heading or a cell, as in "time (ms)", in seconds."""
    return _scale(text, _SECONDS, r"(\w.*|^(?=min|hours)){}[)\] ]*$")


@lru_cache(maxsize=1024)
def hertz_of(text: str) -> float | None:
    """The unit of rate in a heading or a cell, as in "kHz" or "counts/min", in counts a second."""
    period = _scale(text, _SECONDS, r"(/|per) *{0}[)\] ]*$|{0} *(\^|\*\*)? *[({{]?[-−]1")
    return _scale(text, _HERTZ, "{}") if period is None else 1 / period


def _scale(text: str, units: dict[str, float], pattern: str) -> float | None:
    text, word = normalize("NFKC", text[-200:]).lower(), r"(?<![^\W\d_])(?:{})(?![^\W\d_])"
    matches = (s for unit, s in units.items() if re.search(pattern.format(word.format(unit)), text))
    return next(matches, None)


def spread(header: Sequence[str]) -> tuple[str, dict[int, str]]:
    """Find the columns of values that are headed by outcomes, or else by labels.

    Args:
        header: The headings.

    Returns:
        "outcome" or "setting", and what each of those headings says, under its place. One such
        heading alone is enough only for a qubit's outcome, as in P1 or bright.
    """
    names = {at: _AROUND.sub("", name[:2000]) for at, name in enumerate(header)}
    names = {at: name if label_of(name) else plain_outcome(name) for at, name in names.items()}
    worded = worded_outcomes({*names.values()})
    labels = {at: name for at, name in names.items() if label_of(name)}
    if sum(map(is_projector, labels.values())) > 1:
        labels = {at: name for at, name in names.items() if state_letters(name)}
    choices = (
        ("outcome", {at: name for at, name in names.items() if _OUTCOME.fullmatch(name)}),
        ("outcome", {at: name for at, name in names.items() if name in worded}),
        ("setting", labels),
    )
    role, heads = max(choices, key=lambda choice: len(choice[1]))
    is_lone = all(_LONE.fullmatch(name) and len(header[at]) > 1 for at, name in heads.items())
    return role, heads if len({*heads.values()}) > 1 or is_lone else {}
