"""The words in which people write settings, projectors, inputs and outcomes."""

import re
import unicodedata
from collections.abc import Collection
from functools import lru_cache

from qdecide.estimators.data.dataset import Side
from qdecide.estimators.data.reading import Circular, Reading
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.measurement import Measurement, Preparation
from qdecide.estimators.text import quoted

# Marks around and between letters, as in |H,V> or X⊗Z.
_MARKS = re.compile(r"""[\s,;_/|<>⟨⟩⊗*()\[\]'"°$]+""")
_FILLERS = re.compile(
    r"(?i)^counts for |^[NC] (?=[HVDARL]+$)|^((meas|tomo)\w* |basis )+(?=[XYZI ]+$)| basis$"
)
# The ways to name the six eigenstates. A label keeps to one way. Unlike R and L, which depend on
# a convention, r and l are always (0 ± i 1)/√2.
_STATE_WORDS = (
    {
        "H": "horizontal|rectilinear|h|(?<![a-z])0",
        "V": "vertical|v|90",
        "A": "anti[- ]?diagonal|minus|-45|135|a|m|-",
        "D": r"diagonal|plus|\+?45|d|p|\+",
        "R": "(?:right|r(?=h?c))(?:[- ]?circular|h?cp?)?|r",
        "L": "(?:left|l(?=h?c))(?:[- ]?circular|h?cp?)?|l",
    },
    dict(zip("rlHVDARL", (r"\+?(?-i:i)", "-(?-i:i)", "0", "1", r"\+", "-", "r", "l"), strict=True)),
    dict(zip("DArlHV", (f"{a} ?[{sign}]" for a in "xyz" for sign in ("+p", "-m")), strict=True)),
    dict(zip("DArlHV", (f"[{sign}]{axis}" for axis in "xyz" for sign in "+-"), strict=True)),
)
_STATES = [
    re.compile("".join(f"(?P<{letter}>{words})|" for letter, words in way.items()) + r"\S", re.I)
    for way in _STATE_WORDS
]
# The words for the outcomes 0 and 1 of a qubit.
_OUTCOME_WORDS = (
    ("(?i:dark)|D", "(?i:bright)|B"),
    ("(?i:ground)|g", "(?i:excited)|e"),
    (r"(?i:trans\w*)|T", r"(?i:refl\w*)|R"),
    ("(?i:up)|u|↑", "(?i:down)|d|↓"),
    ("(?i:plus)|p", "(?i:minus)|m"),
    ("(?i:false)", "(?i:true)"),
)


def text_of(label: object) -> str:
    """Write a label plainly.

    Args:
        label: Text, or a tuple with an entry for each qubit.

    Returns:
        The text, with spaces for marks. Anything else gives "".
    """
    text = " ".join(map(str, label)) if isinstance(label, tuple) else label
    text = unicodedata.normalize("NFKC", text) if isinstance(text, str) else ""
    return _FILLERS.sub("", _MARKS.sub(" ", text.replace("−", "-"))).strip()


def is_tuple(label: object) -> bool:
    """Tell whether a label is a tuple.

    Args:
        label: Anything.

    Returns:
        Whether it is one, or is printed as one.
    """
    return isinstance(label, tuple) or bool(re.fullmatch(r"[(\[].*,.*[)\]]", str(label)))


@lru_cache(maxsize=2**14)
def setting_letters(label: object) -> str | None:
    """Read the label of a setting.

    Args:
        label: Anything that has a hash. Letter case, marks between the letters, and a σ before
            each do not matter.

    Returns:
        X, Y, Z or I for each qubit, or S or I for each; or None if it is no such label.
    """
    spare = r"(Σ|\\?SIGMA|PAULI) ?(?=[XYZI])|S(?=[XYZ])|(?<=\w)-(?=\w)| "
    text = text_of(label).upper()
    # In a product of matrices, unlike one of kets, 1 is the identity.
    is_product = "⊗" in str(label) and "|" not in str(label)
    letters = re.sub(spare, "", re.sub(r"\b1\b", "I", text) if is_product else text)
    return letters if re.fullmatch("[XYZI]+|[SI]+", letters) else None


@lru_cache(maxsize=2**14)
def state_letters(label: object) -> str | None:
    """Read the label of a projector or of an input.

    Args:
        label: Anything that has a hash.

    Returns:
        One of H, V, D, A, R, L, r and l for each qubit, or None if it is no such label.

    Examples:
        >>> state_letters("|h,+45>"), state_letters("0 -i"), state_letters("Z-X+")
        ('HD', 'Hl', 'VD')
    """
    text = text_of(label)
    # A dash between all letters, or all pairs of them, only keeps them apart.
    if re.fullmatch("[A-Za-z](-[A-Za-hj-z])+|[A-Z]{2}(-[A-Z]{2})+", text):
        text = text.replace("-", "")
    for way in _STATES:
        if text and all(word.lastgroup for word in way.finditer(text)):
            return "".join(str(word.lastgroup) for word in way.finditer(text))
    return None


def eigenstates(letters: str, circular: Circular) -> str:
    """Apply the convention for R.

    Args:
        letters: What `state_letters` gave.
        circular: The convention.

    Returns:
        The same states in Qiskit's letters 0, 1, +, -, r and l.
    """
    return letters.translate(str.maketrans("HVDARL", "01+-rl" if circular == "plus" else "01+-lr"))


@lru_cache(maxsize=2**13)
def measurement_of(setting: object, qubit0: Side) -> Measurement:
    """Make the measurement that a setting names.

    Args:
        setting: A label, a tuple of letters from qubit 0 on, or a `Measurement`.
        qubit0: The end of a label at which qubit 0 stands.

    Returns:
        The measurement.

    Raises:
        InputError: If the label is unknown.
    """
    if isinstance(setting, Measurement):
        return setting
    if (letters := setting_letters(setting)) is None:
        raise InputError(
            f"unknown setting {quoted(setting)}: write X, Y, Z or I for each qubit, "
            "or S for each under the SIC"
        )
    return Measurement.from_label(letters[:: -1 if qubit0 == "left" or is_tuple(setting) else 1])


def input_of(label: object, qubits: int, reading: Reading) -> Preparation | None:
    """Read the label of a process's input.

    Args:
        label: A label of `state_letters`, in which r and l are Qiskit's. A tuple starts at qubit 0.
        qubits: The number of qubits, up to which leading zeros are restored.
        reading: The caller's conventions.

    Returns:
        The input, or None if the label is None.

    Raises:
        InputError: If the label is unknown.

    Examples:
        >>> input_of("Zm,Xp", 2, Reading()).label
        '1+'
    """
    if label is None:
        return None
    text, step = text_of(label), -1 if reading.qubit0 == "left" or is_tuple(label) else 1
    letters = state_letters(text.zfill(qubits) if text.isdecimal() else text) or ""
    if len(letters) != qubits:
        raise InputError(f"the input {quoted(label)} is not one state for each of {qubits} qubits")
    states = eigenstates(letters, "plus" if text.islower() else reading.circular)
    return Preparation.from_label(states[::step])


def worded_outcomes(labels: Collection[object]) -> dict[object, str]:
    """Read outcomes that are written in words, such as "ge", "TR" or "bright".

    Args:
        labels: Different labels, of which not all need be outcomes.

    Returns:
        The bits of those that use the commonest pair of words, with 1 for "bright"; or the signs
        of "even" and "odd".
    """
    found: list[dict[object, str]] = []
    texts = {label: text_of(label).replace("-", " ") for label in labels}
    for zero, one in _OUTCOME_WORDS:
        bits = {
            label: re.sub(one, "1", re.sub(zero, "0", text)).replace(" ", "")
            for label, text in texts.items()
            if re.fullmatch(f"(?:(?>{zero}|{one}) ?)+", text)
        }
        # By themselves, D and R are projectors.
        found.append({} if all(re.fullmatch("[DR ]+", texts[each]) for each in bits) else bits)
    # A parity is the sign of a whole string, and no qubit's bit.
    signs = {"even": "+", "odd": "-"}
    found.append({each: signs[t.lower()] for each, t in texts.items() if t.lower() in signs})
    return max(found, key=len)
