"""Records as plain JSON values, with each POVM and each input state written once."""

from collections.abc import Sequence
from typing import Any

from pydantic import NonNegativeInt, ValidationError

from qdecide.estimators.data.records import CountRecord
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.measurement import Measurement, Preparation
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.schema import ComplexField, FloatField, IntField, Record, first_fault


class _StoredRecord(Record):
    """A `CountRecord` whose parts and input are places in the lists beside it."""

    parts: list[NonNegativeInt]
    prepared: NonNegativeInt | None = None
    outcomes: IntField
    counts: IntField
    round: int = 0
    physical_qubits: tuple[int, ...] | None = None
    tags: dict[str, Any] | None = None
    exposures: FloatField | None = None
    background: FloatField | None = None
    parity: bool = False


class _Stored(Record):
    povms: list[ComplexField]
    inputs: list[list[ComplexField]]
    records: list[_StoredRecord]


_PLAIN = ("counts", "round", "physical_qubits", "exposures", "background", "parity")


def records_to_json(records: Sequence[CountRecord]) -> dict[str, Any]:
    """Write records.

    Args:
        records: Any records.

    Returns:
        Plain values under the keys `povms`, `inputs` and `records`.
    """
    povms: dict[Povm, int] = {}
    inputs: dict[Preparation, int] = {}
    stored = [
        _StoredRecord(
            parts=[povms.setdefault(part, len(povms)) for part in record.measurement.parts],
            prepared=None
            if record.prepared is None
            else inputs.setdefault(record.prepared, len(inputs)),
            outcomes=record.outcomes.astype(int),
            tags=dict(record.tags) or None,
            **{name: getattr(record, name) for name in _PLAIN},
        )
        for record in records
        if record.shots
    ]
    effects, states = [each.effects for each in povms], [list(each.states) for each in inputs]
    whole = _Stored(povms=effects, inputs=states, records=stored)
    return whole.model_dump(mode="json", exclude_none=True)


def records_from_json(content: dict[str, Any]) -> list[CountRecord]:
    """Read records.

    Args:
        content: What `records_to_json` gave. Other keys are passed over.

    Returns:
        The records.

    Raises:
        InputError: If the content is damaged.
    """
    try:
        stored = _Stored.model_validate({key: content.get(key) for key in _Stored.model_fields})
        povms, inputs = list(map(Povm, stored.povms)), list(map(Preparation, stored.inputs))
        return [
            CountRecord(
                Measurement(tuple(povms[place] for place in record.parts)),
                record.outcomes,
                prepared=None if record.prepared is None else inputs[record.prepared],
                tags=record.tags or {},
                **{name: getattr(record, name) for name in _PLAIN},
            )
            for record in stored.records
        ]
    except ValidationError as error:
        raise InputError(f"the saved dataset is damaged: {first_fault(error)}") from None
    except IndexError:
        raise InputError("a record names a POVM or an input that is not listed") from None
