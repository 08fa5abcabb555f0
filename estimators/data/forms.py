"""From every form in which a program can hold its data to a `Dataset`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

from numpy.typing import ArrayLike

from qdecide.estimators.data.dataset import CountsWithNotes, Dataset
from qdecide.estimators.data.explicit_effects import explicit_records
from qdecide.estimators.data.judge import dataset_of
from qdecide.estimators.data.reading import DataOptions, Reading
from qdecide.estimators.data.rows import Rows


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
            - `bright`: the bit, 0 or 1, for which the outcome "bright" stands.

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
    rows = Rows({"setting": list(counts), "value": list(counts.values())})
    dataset = dataset_of(rows.unpacked(reading.qubit0), reading)
    if isinstance(counts, CountsWithNotes):
        dataset = replace(dataset, calibration=counts.calibration, notes=counts.notes)
    return reading.finished(dataset)
