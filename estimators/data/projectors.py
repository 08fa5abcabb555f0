"""Counts behind single projectors, which are named by letters, by kets or by wave plates."""

import re
from collections import Counter
from functools import reduce
from typing import Any

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.data import labels
from qdecide.estimators.data.dataset import Dataset
from qdecide.estimators.data.effects import span
from qdecide.estimators.data.explicit_effects import explicit_records
from qdecide.estimators.data.outcomes import as_bits, digits_of
from qdecide.estimators.data.reading import Circular, Reading
from qdecide.estimators.data.records import CountRecord, is_count
from qdecide.estimators.data.rows import Rows
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.measurement import Measurement
from qdecide.estimators.measurements.qubit import pauli_povm
from qdecide.estimators.states import projectors
from qdecide.estimators.text import quoted

_ORTHOGONAL = str.maketrans("HVDARLrl", "VHADLRlr")


def with_projectors(rows: Rows, reading: Reading) -> Rows:
    """Find the projector of each row, if the labels name any.

    Args:
        rows: The rows. Their outcomes or their settings may be projectors. In the second case an
            outcome 1 is the state orthogonal to the analyser's, and a basis such as H/V names both.
        reading: The caller's options.

    Returns:
        The rows with their letters under "projector", or unchanged.

    Raises:
        InputError: If an outcome does not fit its analysers.
    """
    settings, outcomes = {*rows["setting"]}, {*rows.cells.get("outcome", ())}
    if _are_states(outcomes, "[A-Za-z]") and not _are_ports(outcomes, settings):
        return rows.having({"projector": rows.parsed("outcome", labels.state_letters)})
    if not _are_states(settings, "[^0-9 ]"):
        return rows
    found = rows.parsed("setting", lambda label: labels.state_letters(label) or "")
    for row, bits in enumerate(digits_of(as_bits(rows, reading), 1, 2)[0] if outcomes else ()):
        own = found[row]
        if len(own) == 2 * len(bits) and own[::2].translate(_ORTHOGONAL) == own[1::2]:
            own = own[::2]
        if len(own) != len(bits) or {*bits} - {*"01"}:
            raise rows.refusal(row, "an outcome has a bit for each analyser", "setting", "outcome")
        pairs = zip(own, own.translate(_ORTHOGONAL), bits, strict=True)
        found[row] = "".join(other if bit == "1" else state for state, other, bit in pairs)
    return rows.having({"projector": found})


def projector_dataset(rows: Rows, reading: Reading) -> Dataset:
    """Read the counts of any projectors at an unknown intensity.

    Args:
        rows: The rows, after `with_projectors`.
        reading: The caller's options.

    Returns:
        The dataset, with a note that states the conventions.

    Raises:
        InputError: If a label or a number is wrong.
    """
    names, letters = rows["outcome" if "outcome" in rows else "setting"], rows["projector"]
    photons = Counter(map(len, filter(None, letters))).most_common(1)[0][0]
    for row, own in enumerate(letters):
        if len(own or "") != photons:
            reason = f"has width {len(own)}, and the others {photons}" if own else "is no projector"
            hint = "write H, V, D, A, R or L for each photon"
            raise rows.refusal(row, f"{quoted(names[row])} {reason}: {hint}")
    # A value under a label such as -X may be the expectation value of a signed Pauli.
    is_signed = rows.kind == "value" and re.match("[-+][XYZ]", str(names[0]))
    if rows.kind == "expectation" or (is_signed and rows.numbers("value").max() <= 1):
        raise InputError(
            "an expectation value's label is X, Y, Z or I for each qubit, with no sign"
        )
    # A basis whose outcomes were all counted has an intensity of its own.
    groups = rows.groups("input", "setting")
    if any(len({letters[row] for row in each}) != 2**photons for each in groups):
        groups = rows.groups("input")
    # These are the eigenstates in the order of `pauli_povm`.
    places = [[*map("+-rl01".index, labels.eigenstates(own, reading.circular))] for own in letters]
    outcomes = np.array(places)[:, :: -1 if reading.qubit0 == "right" else 1]
    inputs = rows.parsed("input", lambda label: labels.input_of(label, photons, reading))
    measurement, records = Measurement((pauli_povm(),) * photons), []
    counts, exposures, background = _poisson(rows)
    for own in groups:
        fields: dict[str, Any] = {"prepared": inputs[own[0]], "exposures": exposures[own]}
        fields["background"] = None if background is None else background[own]
        records.append(CountRecord(measurement, outcomes[own], counts[own], **fields))
    sign, other = ("+", "minus") if reading.circular == "plus" else ("-", "plus")
    note = f"H is 0, V is 1 and R is (H {sign} iV)/√2; circular={other} exchanges R and L."
    if photons > 1:
        side = "left" if reading.qubit0 == "right" else "right"
        note += f" A label's first letter is the {side} factor of the state, so qubit 0 is on its"
        note += f" {reading.qubit0}; qubit0={side} reverses that."
    return Dataset(tuple(records), notes=(note,))


def ket_dataset(rows: Rows) -> Dataset:
    """Read counts with a ket or an effect for each.

    Args:
        rows: The rows. Those of each setting have an intensity of their own.

    Returns:
        The dataset.

    Raises:
        InputError: If an effect or a number is wrong.
    """
    groups, (counts, exposures, background) = rows.groups("setting"), _poisson(rows)
    is_timed = any(role in rows for role in ("exposure", "efficiency", "shots"))
    lists: list[Any] = [counts, rows["ket"], exposures if is_timed else None, background]
    # A label for every ket names no settings.
    if len(groups) > 1 and min(map(len, groups)) > 1:
        lists = [x if x is None else [[x[row] for row in own] for own in groups] for x in lists]
    return Dataset(tuple(explicit_records(*lists)))


def plate_kets(
    angles: FloatArray, first: str | None, circular: Circular
) -> tuple[ComplexArray, str]:
    """Find the states that pass two wave plates and a polariser on each photon.

    Args:
        angles: Those of the half-wave and of the quarter-wave plates, of shape (2, photons, rows).
            They are counted from H, which is what the polariser passes, and are in radians if
            none is above 2π, or else in degrees.
        first: The plate that the light meets first, "qwp" or "hwp". It may be None if only one
            order lets the angles determine a state.
        circular: "plus" if a quarter-wave plate at 45° passes (H + iV)/√2, and else "minus".

    Returns:
        The ket of each row, with the first photon as its left factor; and a note that states the
        conventions.

    Raises:
        InputError: If the order of the plates is open.
    """
    angles = angles if np.abs(angles).max() < 6.3 else np.radians(angles)
    along = projectors(np.stack([np.cos(angles), np.sin(angles)], axis=-1) + 0j)
    # These are the inverse Jones matrices, since the light is followed back from the polariser.
    phases = np.reshape([-1, -1j if circular == "plus" else 1j], (2, 1, 1, 1, 1))
    half, quarter = along + phases * (np.eye(2) - along)
    kets = {"qwp": (quarter @ half)[..., 0], "hwp": (half @ quarter)[..., 0]}
    complete = [name for name, own in kets.items() if all(span(projectors(k)) == 4 for k in own)]
    if first is None and len(complete) != 1:
        raise InputError(
            "the projectors depend on which wave plate the light meets first: say so with "
            "first_plate= or --first-plate, as qwp or hwp, or in a line such as 'first plate: QWP'"
        )
    first, sign = first or complete[0], "+" if circular == "plus" else "-"
    note = f"The light meets the {first.upper()} first, and the polariser passes H, which is 0."
    note += f" A QWP at 45° passes (H {sign} iV)/√2; circular= changes that sign."
    return reduce(lambda a, b: (a[:, :, None] * b[:, None]).reshape(len(a), -1), kets[first]), note


def _are_states(cells: set[Any], mark: str) -> bool:
    """Whether most cells name states, and some has a `mark` that shows it."""
    if not re.search(mark, "".join(map(str, cells))):
        return False
    states = [c for c in cells if not labels.setting_letters(c) and labels.state_letters(c)]
    is_marked = re.search(mark, "".join(map(labels.text_of, states)))
    return 2 * len(states) >= len(cells) and bool(is_marked)


def _are_ports(outcomes: set[Any], settings: set[Any]) -> bool:
    """The same two letters under several settings name the ports of the polariser."""
    letters = {*"".join(map(labels.text_of, outcomes))} - {" "}
    return bool(labels.worded_outcomes(outcomes)) or (len(settings) > 1 and len(letters) < 3)


def _poisson(rows: Rows) -> tuple[FloatArray, FloatArray, FloatArray | None]:
    """The counts, exposures and background of effects that were counted one by one."""
    values = rows.numbers("value")
    if "shots" in rows:
        shots = rows.shots("a projector's number")
        if values.max() <= 1 and (rows.kind == "probability" or not is_count(values).all()):
            values = np.rint(values * shots)
        # Trials or heralds measure the exposure better than a clock does.
        if "exposure" not in rows or np.ptp(shots):
            rows = rows.having({"exposure": [*shots]})
    reason = "the count {:g} is negative or fractional: give raw counts with any accidentals beside"
    reason += " them, rates with their times, or probabilities with shots"
    rows.require(is_count(values), lambda row: reason.format(values[row]))
    return values, *rows.watched()
