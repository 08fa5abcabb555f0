"""Labels of single states: the projectors H, V, D, A, R and L, and the inputs of a process."""

import re
from collections.abc import Sequence
from typing import Any, Literal, TypeAlias

import numpy as np

from qdecide.estimators.data.dataset import Side
from qdecide.estimators.data.records import CountRecord
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.measurement import Measurement, Preparation
from qdecide.estimators.measurements.qubit import pauli_povm
from qdecide.estimators.text import quoted

# The sign of i in R = (H ± iV)/√2. Both are common.
Circular: TypeAlias = Literal["plus", "minus"]
# The letters in the order of `pauli_povm`, under each convention.
_ORDER = {"plus": "DARLHV", "minus": "DALRHV"}
# Marks around and between letters, as in |H,V> or H⊗V.
_MARKS = re.compile(r"""[\s,;_/|<>⟨⟩⊗*()\[\]'"]""")
_NAMES = re.compile("HORIZONTAL|VERTICAL|ANTI-?DIAGONAL|DIAGONAL|[RL]CP|(RIGHT|LEFT)-?CIRCULAR")
_SYNONYMS = str.maketrans("+-−PM", "DAADA")


def projector_letters(label: object) -> str | None:
    """Read the label of a projector.

    Args:
        label: Anything. D and A may also be written + and -, or P and M.

    Returns:
        One of H, V, D, A, R and L for each photon, or None if it is no such label.

    Examples:
        >>> projector_letters("|h+>")
        'HD'
    """
    text = _MARKS.sub("", label).upper() if isinstance(label, str) else ""
    text = _NAMES.sub(lambda name: name[0][0], text)
    # A dash between every two letters only keeps them apart.
    letters = (text[::2] if re.fullmatch("[A-Z](-[A-Z])+", text) else text).translate(_SYNONYMS)
    return letters if re.fullmatch("[HVDARL]+", letters) else None


def projector_record(
    labels: Sequence[object],
    counts: Any,
    qubit0: Side,
    circular: Circular,
    exposures: Any = None,
    **fields: Any,
) -> CountRecord:
    """Read the counts of any projectors that share one unknown intensity.

    Args:
        labels: The label of each projector.
        counts: Their counts.
        qubit0: The end of a label at which qubit 0 stands.
        circular: The convention for R.
        exposures: How long each count was taken. By default all are alike.
        **fields: The other fields of the record, such as `background`.

    Returns:
        The record.

    Raises:
        InputError: If a label is unknown, or the labels differ in length.
    """
    rows = []
    for label in labels:
        if (letters := projector_letters(label)) is None:
            raise InputError(
                f"unknown projector {quoted(label)}: write H, V, D, A, R or L for each photon"
            )
        rows.append([_ORDER[circular].index(letter) for letter in letters])
        if len(letters) != len(rows[0]):
            raise InputError(
                f"the projector {quoted(label)} has width {len(letters)}, "
                f"but the projectors before it have width {len(rows[0])}"
            )
    outcomes = np.array(rows)[:, :: -1 if qubit0 == "right" else 1]
    measurement = Measurement((pauli_povm(),) * outcomes.shape[1])
    times: Any = 1 if exposures is None else exposures
    return CountRecord(measurement, outcomes, counts, exposures=times, **fields)


def input_of(
    label: object, qubits: int, qubit0: Side, circular: Circular = "plus"
) -> Preparation | None:
    """Read the label of a process's input.

    Args:
        label: For each qubit, one of Qiskit's 0, 1, +, -, r and l; a projector's capital letter;
            or an eigenstate such as Zp, Xm, +Y or Y-. None stands for no input.
        qubits: The number of qubits, up to which leading zeros are restored.
        qubit0: The end of a label at which qubit 0 stands.
        circular: The convention for R.

    Returns:
        The input, or None.

    Raises:
        InputError: If the label is unknown.

    Examples:
        >>> input_of("Zm,Xp", 2, "right").label
        '1+'
    """
    if label is None:
        return None
    text = (
        "".join(map(str, label[::-1] if qubit0 == "right" else label))
        if isinstance(label, tuple)
        else str(label)
    )
    text = _MARKS.sub("", text).replace("+i", "r").replace("-i", "l")
    if re.fullmatch("([XYZ][-+pm])+|([-+][XYZ])+", text):
        pairs = [text[at : at + 2] for at in range(0, len(text), 2)]
        axes = ["XYZ".index(pair.strip("-+pm")) for pair in pairs]
        text = "".join(
            "+-rl01"[2 * axis + ("-" in pair or "m" in pair)]
            for axis, pair in zip(axes, pairs, strict=True)
        )
    text = text.translate(str.maketrans(_ORDER[circular], "+-rl01"))
    text = text.zfill(qubits) if text.isdecimal() else text
    if len(text) != qubits:
        raise InputError(f"the input {quoted(label)} is not one state for each of {qubits} qubits")
    return Preparation.from_label(text[:: -1 if qubit0 == "left" else 1])


def convention_note(photons: int, qubit0: Side, circular: Circular) -> str:
    """State how the labels were read.

    Args:
        photons: The length of a label.
        qubit0: The end of a label at which qubit 0 stands.
        circular: The convention for R.

    Returns:
        The sentences, which name the options that change each convention.
    """
    sign, other = ("+", "minus") if circular == "plus" else ("-", "plus")
    note = f"H is 0, V is 1 and R is (H {sign} iV)/√2; circular={other} exchanges R and L."
    if photons == 1:
        return note
    factor, other = ("left", "left") if qubit0 == "right" else ("right", "right")
    return (
        f"{note} A label's first letter is the {factor} factor of the state, so qubit 0 is on its "
        f"{qubit0}; qubit0={other} reverses that."
    )
