"""From every form in which a program can hold its data to a `Dataset`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.data.dataset import CountsWithNotes, Dataset
from qdecide.estimators.data.explicit_effects import explicit_records
from qdecide.estimators.data.projectors import (
    convention_note,
    projector_letters,
    projector_record,
)
from qdecide.estimators.data.reading import DataOptions, Reading, by_label
from qdecide.estimators.data.tallies import (
    Tally,
    setting_letters,
)
from qdecide.estimators.errors import InputError
from qdecide.estimators.text import quoted


def as_dataset(
    counts: Dataset | Mapping[Any, Any] | ArrayLike, **options: Unpack[DataOptions]
) -> Dataset:
    """Read data in any of the forms that `estimate_state` takes.

    Args:
        counts: One of these:

            - settings with their counts, as in `{"XZ": {"00": 480, "11": 520}}` or
              `{"XZ": [480, 0, 0, 520]}`, or with their probabilities;
            - Pauli strings with their expectation values, as in `{"IZ": 0.59}`;
            - projectors with their counts, as in `{"HV": 1537}`;
            - an array, in the order of `measurement` or of `effects`;
            - a `Dataset`.
        **options: Any of these:

            - `measurement`: for an array, a `Measurement`, a `Design`, or the `Povm` or name of
              what measured each system. The outcome of system 0 varies fastest along the array.
            - `effects`: for an array, a ket or a positive matrix for each count. They share one
              unknown intensity, and need not sum to the identity. Lists of such lists are
              several settings.
            - `calibration`: what the device measured on known states.
            - `qubit0`: the end of the labels at which qubit 0 stands, "right" or "left".
            - `qubits`: the qubits to keep. The first becomes qubit 0.
            - `postselect`: the bit that some qubits must have, as in `{2: 1}`.
            - `shots`: the shots behind probabilities or expectation values, for all settings or
              as a mapping from each.
            - `exposures`: for projectors or effects, how long each count was taken.
            - `background`: for projectors or effects, the accidental counts expected in each.
            - `circular`: "plus" if R is (H + iV)/√2, and "minus" if it is (H - iV)/√2.
            - `outcomes`: "bits", "unpadded" or "decimal", where the outcomes do not show it.

    Returns:
        The dataset, in Qiskit's order.

    Raises:
        InputError: If the data are wrong or ambiguous, or an option does not apply to their form.

    Examples:
        >>> as_dataset({"XZ": [0.48, 0, 0, 0.52]}, shots=1000, qubits=[1]).labelled()
        {'X': {'0': 480, '1': 520}}
    """
    reading = Reading.of(options)
    if isinstance(counts, Dataset):
        reading.allow("a Dataset")
        return reading.finished(counts)
    if reading.effects is not None:
        reading.allow("effects", "effects", "exposures", "background")
        records = explicit_records(counts, reading.effects, reading.exposures, reading.background)
        return reading.finished(Dataset(tuple(records)))
    if not isinstance(counts, Mapping):
        return reading.finished(reading.of_array(counts))
    first = next(iter(counts), None)
    is_flat = setting_letters(first) or projector_letters(first) or isinstance(first, tuple)
    if any(map(np.iterable, counts.values())) or not is_flat:
        dataset = reading.counted([_tally(*pair) for pair in counts.items()])
        if isinstance(counts, CountsWithNotes):
            dataset = replace(dataset, calibration=counts.calibration, notes=counts.notes)
        return reading.finished(dataset)
    if projector_letters(first) is None:
        tallies = [Tally(setting, None, [value]) for setting, value in counts.items()]
        return reading.finished(reading.expected(tallies))
    reading.allow("projectors", "qubit0", "circular", "exposures", "background")
    times = by_label("exposures", reading.exposures, counts)
    extra = by_label("background", reading.background, counts)
    sides = reading.qubit0, reading.circular
    record = projector_record(list(counts), list(counts.values()), *sides, times, background=extra)
    note = convention_note(len(record.measurement.parts), *sides)
    return reading.finished(Dataset((record,), notes=(note,)))


def _tally(setting: object, values: Any) -> Tally:
    if isinstance(values, Mapping):
        return Tally(setting, list(values), list(values.values()))
    if not isinstance(values, list | tuple | np.ndarray) or not np.iterable(values):
        raise InputError(
            f"setting {quoted(setting)} must map outcomes to counts, "
            'as in {"XZ": {"00": 480, "11": 520}}'
        )
    if len(values) and all(isinstance(each, str) for each in values):
        return _tally(setting, Counter(values))
    return Tally(setting, None, list(values))
