"""The one form of data: files, Qiskit results and runs all give it, and estimators take it."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np

from qdecide.estimators.checks import one_of, qubit_indices, require_type, whole_number
from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.records import CountRecord
from qdecide.estimators.data.stored import records_to_json
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.measurement import Measurement
from qdecide.estimators.text import quoted

# The end of a label at which qubit 0 stands. Qiskit's is the right.
Side: TypeAlias = Literal["right", "left"]
LabelledCounts: TypeAlias = dict[str, dict[str, int]]
# How large a reconstruction may be. A dataset itself may have any width.
MAX_QUBITS = 8
# One POVM on each qubit, such as the SIC, has only 4^n outcomes where the Paulis have 6^n.
MAX_PRODUCT_POVM_QUBITS = 10
MAX_PROCESS_QUBITS = 3
MAX_DIM = 2**MAX_QUBITS
# Outcomes of all settings together. Those of eight qubits fit, with or without identity letters.
MAX_OUTCOMES = 2**24
# The most entries in a list of effects (128 MB): all 7776 Pauli effects of five qubits fit.
MAX_EFFECT_ENTRIES = 2**23
# Beyond this, a log-likelihood's rounding error nears one nat.
MAX_COUNTS = 10**13


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Sparse counts on one state or one process, of any width.

    Args:
        records: The counts of each measurement, in Qiskit's order.
        calibration: What the device measured on known states.
        notes: What a reader of any estimate should be told, such as a convention that was assumed.
        qubit0: The side that the caller named for the labels from which the records were made.

    Raises:
        InputError: If there are no counts, or the records are not of the same systems.

    Examples:
        >>> from qdecide.estimators.data.forms import as_dataset
        >>> data = as_dataset({"XZZ": {"001": 40, "101": 50, "110": 10}})
        >>> data.postselected({0: 1}).marginal([1]).labelled()
        {'X': {'0': 40, '1': 50}}
    """

    records: tuple[CountRecord, ...]
    calibration: Calibration | None = None
    notes: tuple[str, ...] = ()
    qubit0: Side = "right"

    def __post_init__(self) -> None:
        require_type("records", self.records, Iterable)
        if not isinstance(self.notes, tuple | list) or {*map(type, self.notes)} - {str}:
            raise InputError(f"notes must be a list of sentences, not {quoted(self.notes)}")
        self.__dict__.update(records=tuple(self.records), notes=tuple(dict.fromkeys(self.notes)))
        for record in self.records:
            require_type("each record", record, CountRecord)
        if self.calibration is not None:
            require_type("calibration", self.calibration, Calibration)
        one_of("qubit0", self.qubit0, ("right", "left"))
        if not (total := self.shots):
            raise InputError("there are no counts")
        if total > MAX_COUNTS:
            raise InputError(f"the counts add up to more than the limit of {MAX_COUNTS:.0e}")
        if len(kinds := {(each.measurement.dims, _inputs(each)) for each in self.records}) > 1:
            (dims, inputs), (other_dims, other_inputs), *_ = kinds
            raise InputError(
                f"the settings measure different systems, of dimensions {dims} and {other_dims}"
                if dims != other_dims
                else f"the inputs have different dimensions, {inputs} and {other_inputs}"
            )

    @property
    def dims(self) -> tuple[int, ...]:
        """The dimension of each measured system."""
        return self.records[0].measurement.dims

    @property
    def dim(self) -> int:
        """The dimension of the measured systems together."""
        return math.prod(self.dims)

    @property
    def input_dims(self) -> tuple[int, ...]:
        """The dimension of each system that went into the process; empty for a state."""
        return _inputs(self.records[0])

    @property
    def is_process(self) -> bool:
        """Whether the records name their inputs."""
        return bool(self.input_dims)

    @property
    def shots(self) -> int:
        """The counts in all."""
        return sum(record.shots for record in self.records)

    @property
    def measurements(self) -> tuple[Measurement, ...]:
        """The different measurements that were made."""
        return tuple(dict.fromkeys(record.measurement for record in self.records))

    @property
    def physical_qubits(self) -> tuple[int, ...] | None:
        """The device's qubits, if all records name the same ones."""
        places = {record.physical_qubits for record in self.records}
        return places.pop() if len(places) == 1 else None

    @property
    def has_labels(self) -> bool:
        """Whether `labelled` can hold the data."""
        return not self.is_process and all(
            record.measurement.label and not record.parity and record.exposures is None
            for record in self.records
        )

    def __repr__(self) -> str:
        records, systems = len(self.records), len(self.dims)
        return f"<Dataset of {self.shots:,} counts in {records:,} records on {systems} systems>"

    def __add__(self, other: "Dataset") -> "Dataset":
        require_type("what is added to a dataset", other, Dataset)
        both = [each.calibration for each in (self, other) if each.calibration is not None]
        if len({each.model_dump_json() for each in both}) > 1:
            raise InputError("datasets with different calibrations cannot be added")
        calibration = both[0] if both else None
        records, notes = self.records + other.records, self.notes + other.notes
        return replace(self, records=records, calibration=calibration, notes=notes)

    def marginal(self, qubits: Iterable[int]) -> "Dataset":
        """Keep some qubits or qudits, and sum over the outcomes of the others.

        Args:
            qubits: Their indices. The first becomes qubit 0.

        Returns:
            The data on those qubits, with their part of the calibration.

        Raises:
            InputError: If an index is wrong, or the counts cannot be summed over the others.
        """
        kept = qubit_indices(qubits, self._width())
        others = sorted({*range(len(self.dims))} - {*kept})
        if others and any(record.exposures is not None for record in self.records):
            raise InputError(
                "the counts of single projectors cannot be summed over a qubit: "
                "estimate the whole state, and take its reduced state"
            )
        # A parity that involves another qubit says nothing about these.
        usable = [
            record
            for record in self.records
            if not record.parity or all(record.measurement.shape[other] == 1 for other in others)
        ]
        return self._on(kept, [record.part(kept) for record in usable])

    def postselected(self, bits: Mapping[int, int]) -> "Dataset":
        """Keep the shots in which some qubits gave certain outcomes.

        Args:
            bits: The outcome that each of those qubits must have.

        Returns:
            The data on the remaining qubits, which keep their order. A note gives the share kept.

        Raises:
            InputError: If such a qubit is not always measured alike, or no shot is left.
        """
        if not isinstance(bits, Mapping):
            raise InputError(f"postselect must map qubits to bits, not be {quoted(bits)}")
        heralds = qubit_indices(bits, self._width())
        wanted = [whole_number("a post-selected bit", bits[qubit], least=0) for qubit in heralds]
        kept = [qubit for qubit in range(len(self.dims)) if qubit not in heralds]
        ways = {measurement.marginal(heralds) for measurement in self.measurements}
        is_partial = any(each.parity or each.exposures is not None for each in self.records)
        if not kept or is_partial or len(ways) > 1 or 1 in ways.pop().shape:
            raise InputError(
                "post-selection needs the counts of whole outcomes, a qubit that every setting "
                "measures in the same basis, and another qubit to estimate"
            )
        records = [
            record.part(kept, (record.outcomes[:, heralds] == wanted).all(axis=1))
            for record in self.records
        ]
        condition = " and ".join(f"bit {qubit} is {bits[qubit]}" for qubit in heralds)
        if not (shots := sum(record.shots for record in records)):
            raise InputError(f"there is no shot in which {condition}")
        note = f"Only the {shots:,} of {self.shots:,} shots in which {condition} were kept."
        return replace(self._on(kept, records), notes=(*self.notes, note))

    def where(self, **values: Hashable) -> "Dataset":
        """Select records.

        Args:
            **values: The value that `round`, or a tag of that name, must have.

        Returns:
            The records that match.

        Raises:
            InputError: If none does.
        """
        records = [
            record
            for record in self.records
            if all(_tag(record, name) == value for name, value in values.items())
        ]
        if not records:
            raise InputError(f"no record has {quoted(values)}")
        return replace(self, records=tuple(records))

    def split(self, name: str) -> dict[Hashable, "Dataset"]:
        """Group the records.

        Args:
            name: `"round"`, or the name of a tag.

        Returns:
            A dataset for each value, in the order in which the values first occur.

        Raises:
            InputError: If no record has such a tag.
        """
        one_of(
            "tag", name, dict.fromkeys(["round", *(tag for r in self.records for tag in r.tags)])
        )
        groups = defaultdict(list)
        for record in self.records:
            groups[_tag(record, name)].append(record)
        return {value: replace(self, records=tuple(each)) for value, each in groups.items()}

    def labelled(self) -> LabelledCounts:
        """Write the counts under their labels, with qubit 0 rightmost.

        Returns:
            A mapping such as `{"XZ": {"00": 480, "11": 520}}`, without zeros.

        Raises:
            InputError: If labels cannot hold the data, as for projectors or a process.
        """
        if not self.has_labels:
            raise InputError("these are not a state's counts under Pauli or SIC settings")
        tallies: dict[str, Counter[str]] = defaultdict(Counter)
        for record in self.records:
            label = str(record.measurement.label)
            digits = (record.outcomes[:, ::-1] + ord("0")).astype(np.uint32, order="C")
            keys = digits.view(f"U{len(label)}").ravel().tolist()
            for key, count in zip(keys, record.counts.astype(int).tolist(), strict=True):
                tallies[label][key] += count
        return {label: dict(sorted((+tallies[label]).items())) for label in sorted(tallies)}

    def to_json(self) -> dict[str, Any]:
        """Return the records and the calibration as plain values, which the file readers take."""
        saved = self.calibration and self.calibration.model_dump(mode="json", exclude_none=True)
        return records_to_json(self.records) | {"calibration": saved}

    def _width(self) -> int:
        if any(dim > 2 and dim.bit_count() == 1 for dim in self.dims):
            raise InputError(
                "qubits that were measured jointly cannot be taken apart: "
                "estimate the whole state, and take its reduced state"
            )
        return len(self.dims)

    def _on(self, qubits: list[int], records: list[CountRecord]) -> "Dataset":
        calibration = self.calibration and self.calibration.subset(qubits)
        return replace(self, records=tuple(records), calibration=calibration)


class CountsWithNotes(dict[str, dict[str, int]]):
    """Labelled counts that carry their dataset's calibration and notes into an estimate.

    Args:
        dataset: Data that have labels.
    """

    def __init__(self, dataset: Dataset) -> None:
        super().__init__(dataset.labelled())
        self.calibration, self.notes = dataset.calibration, dataset.notes


def _inputs(record: CountRecord) -> tuple[int, ...]:
    return () if record.prepared is None else tuple(map(len, record.prepared.states))


def _tag(record: CountRecord, name: str) -> Hashable:
    return record.round if name == "round" else record.tags.get(name)


def check_qubits(qubits: int, most: int = MAX_QUBITS) -> None:
    """Refuse a state or a process that is too large to reconstruct."""
    if qubits > most:
        raise InputError(
            f"tomography of this kind takes at most {most} qubits, not {qubits}: choose some with "
            "qubits= or --qubits, or measure marginals with marginal_tomography"
        )


def check_effects(count: int, dim: int) -> None:
    """Refuse a list of effects that is too large to hold as matrices."""
    if count * dim**2 > MAX_EFFECT_ENTRIES:
        raise InputError(
            f"at most {MAX_EFFECT_ENTRIES // dim**2:,} effects can be listed in dimension {dim}, "
            f"not {count:,}: give Pauli counts, product kets, or one POVM for each qubit"
        )
