"""The options that say how to read data."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self, TypeAlias, TypedDict, get_args

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.checks import one_of, qubit_indices, require_type, whole_number
from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.dataset import MAX_COUNTS, Dataset, Side
from qdecide.estimators.data.records import CountRecord, count_array
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.design import MEASUREMENT_NAMES, Design, measurement_design
from qdecide.estimators.measurements.measurement import Measurement
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.text import quoted

# "bits" has a digit for each qubit. "unpadded" is the same without leading zeros, which is what a
# spreadsheet leaves. "decimal" is the number that the bits spell.
Notation: TypeAlias = Literal["bits", "unpadded", "decimal"]
# The sign of i in R = (H ± iV)/√2. Both are common.
Circular: TypeAlias = Literal["plus", "minus"]
_WIDEST = 2**20


class DataOptions(TypedDict, total=False):
    """The keyword arguments that say how to read data. `as_dataset` describes each."""

    measurement: str | Povm | Measurement | Design | None
    effects: ArrayLike | Sequence[ArrayLike | Povm] | None
    calibration: Calibration | None
    qubit0: Side
    qubits: Iterable[int] | None
    postselect: Mapping[int, int] | None
    shots: int | Mapping[Any, int] | None
    exposures: Any
    background: Any
    circular: Circular
    outcomes: Notation | None
    bright: int | None


@dataclass(frozen=True)
class Reading:
    """The checked `DataOptions`, with their defaults."""

    measurement: str | Povm | Measurement | Design | None = None
    effects: Any = None
    calibration: Calibration | None = None
    qubit0: Side = "right"
    qubits: Sequence[int] | None = None
    postselect: Mapping[int, int] | None = None
    shots: int | Mapping[Any, int] | None = None
    exposures: Any = None
    background: Any = None
    circular: Circular = "plus"
    outcomes: Notation | None = None
    bright: int | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """Check the options, as far as that can be done without the data.

        Args:
            options: The keyword arguments of `as_dataset`.

        Returns:
            The options, with their defaults.

        Raises:
            InputError: If a name is unknown or a value makes no sense.
        """
        given = {name: value for name, value in options.items() if value is not None}
        for name in options.keys() - {field.name for field in fields(cls)}:
            raise InputError(f"unknown argument {quoted(name)}")
        for name, kind in (("qubit0", Side), ("circular", Circular), ("outcomes", Notation)):
            if name in (given if name == "outcomes" else options):
                given[name] = one_of(name, options[name], get_args(kind))
        if not isinstance(given.get("measurement"), Povm | Measurement | Design | None):
            name = given["measurement"]
            given["measurement"] = one_of("measurement", name, MEASUREMENT_NAMES, besides="a Povm")
        if "calibration" in given:
            require_type("calibration", given["calibration"], Calibration)
        if "qubits" in given:
            given["qubits"] = qubit_indices(given["qubits"], _WIDEST)
        if "postselect" in given:
            require_type("postselect", given["postselect"], Mapping)
            if {*qubit_indices(given["postselect"], _WIDEST)} & {*given.get("qubits", ())}:
                raise InputError("a qubit cannot be both estimated and post-selected")
        if "bright" in given:
            whole_number("bright", given["bright"], least=0, most=1)
        shots = given.get("shots", {})
        for number in shots.values() if isinstance(shots, Mapping) else [shots]:
            whole_number("shots", number, most=MAX_COUNTS)
        return cls(**given)

    def allow(self, form: str, *names: str) -> None:
        """Refuse the options that would have no effect on one form of data.

        Args:
            form: What to call the data in a refusal.
            *names: The options that apply, beside those that apply to every form.

        Raises:
            InputError: If another option was given.
        """
        for field in fields(Reading):
            value = getattr(self, field.name)
            is_given = value != field.default if isinstance(value, str) else value is not None
            if is_given and field.name not in (*names, "calibration", "qubits", "postselect"):
                raise InputError(f"{field.name} does not apply to {form}")

    def of_array(self, counts: ArrayLike) -> Dataset:
        """Read a count for each outcome of the option `measurement`.

        Args:
            counts: The flat list.

        Returns:
            Its dataset, before `finished`.

        Raises:
            InputError: If there is no such measurement, or it has another number of outcomes.
        """
        if (measurement := self.measurement) is None or measurement == "pauli":
            raise InputError(
                'counts must map settings to outcomes, as in {"XZ": {"00": 480, "11": 520}}, '
                "unless a POVM's measurement or effects are given"
            )
        self.allow("an array of counts", "measurement")
        table = count_array("counts", counts)
        if isinstance(measurement, Design):
            cuts = np.cumsum([len(povm) for povm in measurement.settings[:-1]])
            tables = np.split(measurement.checked_counts(table), cuts)
            pairs = zip(measurement.settings, tables, strict=True)
            return Dataset(tuple(CountRecord.from_table(Measurement((p,)), n) for p, n in pairs))
        if not isinstance(measurement, Measurement):
            (povm,) = measurement_design(measurement, 1).settings
            systems = max(1, round(math.log(max(len(table), 1), max(len(povm), 2))))
            if len(povm) ** systems != len(table):
                raise InputError(
                    f"the POVM has {len(povm)} outcomes, so the counts need {len(povm)}^n entries "
                    f"for n systems, not {len(table)}"
                )
            measurement = Measurement((povm,) * systems)
        notes = tuple(note for part in measurement.parts for note in part.notes)
        return Dataset((CountRecord.from_table(measurement, table),), notes=notes)

    def finished(self, dataset: Dataset) -> Dataset:
        """Apply the options that suit every form.

        Args:
            dataset: All the data, in Qiskit's order.

        Returns:
            The post-selected data on the chosen qubits, with the calibration.

        Raises:
            InputError: If a qubit is out of range.
        """
        if not (self.calibration or self.qubits or self.postselect) and self.qubit0 == "right":
            return dataset
        calibration, width = self.calibration or dataset.calibration, len(dataset.dims)
        heralds = self.postselect or {}
        kept = qubit_indices(self.qubits or sorted({*range(width)} - {*heralds}) or [0], width)
        # A calibration may cover all the measured qubits, or only those that are kept.
        is_of_kept = calibration is not None and calibration.systems == len(kept) < width
        side: Side = "left" if "left" in (self.qubit0, dataset.qubit0) else "right"
        dataset = replace(dataset, calibration=None if is_of_kept else calibration, qubit0=side)
        if heralds:
            dataset = dataset.postselected(heralds)
        if self.qubits is not None:
            dataset = dataset.marginal([q - sum(bit < q for bit in heralds) for q in kept])
        return replace(dataset, calibration=calibration) if is_of_kept else dataset
