"""The counts of one measurement."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.checks import flag, qubit_indices, real_array, require_type, whole_number
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.measurement import Measurement, Preparation
from qdecide.estimators.measurements.products import distinct_rows
from qdecide.estimators.text import quoted

# A count this close to a whole number, in proportion to its size, is whole up to round-off.
ROUND_OFF = 1e-9


@dataclass(frozen=True, eq=False)
class CountRecord:
    """The outcomes that one measurement gave, on any number of systems.

    Args:
        measurement: What was measured.
        outcomes: A row for each outcome that occurred, with a column for each system from
            system 0 on. Repeated rows add up.
        counts: How often each row occurred.
        prepared: The input, if the counts are of a process.
        round: The round of the experiment, from 0.
        physical_qubits: The device's qubit for each qubit of the state.
        tags: Whatever else tells records apart, such as the value of a sweep.
        exposures: How long each row was watched. With them, the counts are Poisson at one unknown
            intensity, and an outcome without a row was not watched at all.
        background: The accidental counts expected in each row. They need `exposures`.
        parity: Whether only the parity of each row's bits is known, as for an expectation value.

    Raises:
        InputError: If a field has the wrong type or shape, or an outcome is out of range.

    Examples:
        >>> CountRecord(Measurement.from_label("XZ"), [[1, 0], [1, 1]], [480, 520]).table()
        array([  0., 480.,   0., 520.])
    """

    measurement: Measurement
    outcomes: NDArray[np.integer[Any]]
    counts: FloatArray
    _: KW_ONLY
    prepared: Preparation | None = None
    round: int = 0
    physical_qubits: tuple[int, ...] | None = None
    tags: Mapping[str, Hashable] = field(default_factory=dict)
    exposures: FloatArray | None = None
    background: FloatArray | None = None
    parity: bool = False

    def __post_init__(self) -> None:
        require_type("measurement", self.measurement, Measurement)
        require_type("tags", self.tags, Mapping)
        counts = count_array("counts", self.counts)
        checked: dict[str, Any] = {
            "counts": counts,
            "outcomes": _outcome_table(self.outcomes, self.measurement.shape, len(counts)),
            "round": whole_number("round", self.round, least=0, most=2**31),
            "parity": flag("parity", self.parity),
        }
        if self.prepared is not None:
            require_type("prepared", self.prepared, Preparation)
        if isinstance(self.physical_qubits, bytes):
            raise InputError("physical_qubits must be a list of indices, not bytes")
        if self.physical_qubits is not None:
            checked["physical_qubits"] = tuple(qubit_indices(self.physical_qubits, 2**31))
        if self.parity and (max(self.measurement.shape) > 2 or self.exposures is not None):
            raise InputError("a parity is that of bits, and takes no exposures")
        if self.exposures is not None:
            checked["exposures"] = exposures = amounts("exposures", self.exposures, len(counts))
            if (wrong := np.flatnonzero((exposures == 0) & (counts > 0))).size:
                raise InputError(f"outcome {wrong[0]} has counts, but no exposure or no effect")
        if self.background is not None:
            checked["background"] = amounts("background", self.background, len(counts))
            if self.exposures is None or checked["background"].sum() >= max(counts.sum(), 1e-300):
                raise InputError("a background needs exposures, and counts that exceed it in all")
        self.__dict__.update(checked)

    @classmethod
    def from_shots(cls, measurement: Measurement, outcomes: ArrayLike, **fields: Any) -> Self:
        """Count single shots.

        Args:
            measurement: What was measured.
            outcomes: A row for each shot, with a column for each system from system 0 on.
            **fields: The other fields of the record.

        Returns:
            A record with one row for each outcome that occurred.

        Raises:
            InputError: If an outcome is out of range.
        """
        require_type("measurement", measurement, Measurement)
        rows, places = distinct_rows(_outcome_table(outcomes, measurement.shape))
        return cls(measurement, rows, np.bincount(places).astype(float), **fields)

    @classmethod
    def from_table(cls, measurement: Measurement, counts: ArrayLike, **fields: Any) -> Self:
        """Make a record from a count for every outcome.

        Args:
            measurement: What was measured.
            counts: A flat list, with the outcome of system 0 varying fastest.
            **fields: The other fields of the record.

        Returns:
            A record with one row for each outcome that occurred.

        Raises:
            InputError: If there is not one whole count for each outcome.
        """
        require_type("measurement", measurement, Measurement)
        table, shape = count_array("counts", counts), measurement.shape
        if len(table) != math.prod(shape):
            raise InputError(f"{math.prod(shape)} outcomes need as many counts, not {len(table)}")
        seen = np.flatnonzero(table)
        return cls(measurement, outcome_rows(seen, shape), table[seen], **fields)

    @property
    def shots(self) -> int:
        """The counts in all."""
        return int(self.counts.sum())

    def table(self) -> FloatArray:
        """Return a count for every outcome, with the outcome of system 0 varying fastest."""
        shape = self.measurement.shape
        places = np.ravel_multi_index(tuple(self.outcomes.T), shape, order="F")
        return np.bincount(places, self.counts, math.prod(shape)).astype(float)

    def part(self, systems: Sequence[int], rows: NDArray[np.bool_] | slice = slice(None)) -> Self:
        """Keep some systems and some rows, for `Dataset`, which knows when that is sound.

        Args:
            systems: The indices of the systems to keep.
            rows: Which rows to keep.

        Returns:
            The smaller record.
        """
        prepared, places = self.prepared, self.physical_qubits
        outcomes = self.outcomes[rows][:, systems]
        if prepared is not None and len(prepared.states) == len(self.measurement.parts):
            prepared = Preparation([prepared.states[system] for system in systems])
        return replace(
            self,
            measurement=self.measurement.marginal(systems),
            outcomes=outcomes,
            counts=self.counts[rows],
            prepared=prepared,
            physical_qubits=places and tuple(places[system] for system in systems),
            exposures=None if self.exposures is None else self.exposures[rows],
            background=None if self.background is None else self.background[rows],
        )


def plain_record(
    measurement: Measurement, outcomes: NDArray[np.uint8], counts: FloatArray, **fields: Any
) -> CountRecord:
    """Make a record without its checks, for a reader that has checked all its records at once.

    Args:
        measurement: What was measured.
        outcomes: A row for each outcome, with a column for each system.
        counts: How often each row occurred.
        **fields: The other fields of the record.

    Returns:
        The record.
    """
    record = object.__new__(CountRecord)
    vars(record).update(fields, measurement=measurement, outcomes=outcomes, counts=counts, tags={})
    return record


def outcome_rows(indices: IntArray, shape: Sequence[int]) -> IntArray:
    """Write places in a flat table as an outcome for each system.

    Args:
        indices: The places.
        shape: The number of outcomes on each system. That of system 0 varies fastest.

    Returns:
        A row for each place, with a column for each system.
    """
    return np.column_stack(np.unravel_index(indices, shape, order="F"))


def count_array(name: str, counts: ArrayLike) -> FloatArray:
    """Check a flat list of counts.

    Args:
        name: What to call the list in a refusal.
        counts: The list.

    Returns:
        The counts, without any round-off.

    Raises:
        InputError: If a count is negative or fractional.
    """
    array = real_array(name, counts)
    if array.ndim != 1:
        raise InputError(f"{name} must be a list of numbers, not of shape {array.shape}")
    if not (is_fine := is_count(array)).all():
        wrong = is_fine.argmin()
        raise InputError(f"{name}[{wrong}] must be a whole number from 0 up, not {array[wrong]:g}")
    return np.abs(np.rint(array))


def is_count(values: FloatArray) -> NDArray[np.bool_]:
    """Tell which numbers are counts.

    Args:
        values: Finite numbers.

    Returns:
        Whether each is a whole number from 0 up, apart from round-off.
    """
    whole = np.abs(np.rint(values))
    return np.asarray(np.abs(values - whole) <= np.minimum(ROUND_OFF * (whole + 1), 1e-2))


def amounts(name: str, values: ArrayLike, length: int) -> FloatArray:
    """Check numbers that go with counts, such as exposures.

    Args:
        name: What to call them in a refusal.
        values: One number for all counts, or one for each.
        length: The number of counts.

    Returns:
        One number for each count.

    Raises:
        InputError: If a number is negative, or there are too few or too many.
    """
    array = real_array(name, values)
    if isinstance(values, bool | str) or array.shape not in ((), (length,)) or (array < 0).any():
        raise InputError(
            f"{name} must be a number from 0 up, or one for each of the {length} counts, "
            f"not {quoted(values)}"
        )
    return np.broadcast_to(array, length).copy()


def _outcome_table(
    outcomes: ArrayLike, shape: tuple[int, ...], rows: int | None = None
) -> NDArray[np.integer[Any]]:
    table = outcomes if isinstance(outcomes, np.ndarray) else real_array("outcomes", outcomes)
    if table.shape[1:] != (len(shape),) or rows not in (None, len(table)):
        raise InputError(
            f"outcomes need a row for each count and {len(shape)} columns, not the shape "
            f"{table.shape}"
        )
    kind = table.dtype.kind
    is_whole = kind in "biu" or (kind == "f" and (table == np.rint(table)).all())
    if not is_whole or table.min(initial=0) < 0 or (table >= shape).any():
        raise InputError(f"outcomes must be whole numbers from 0, and below {quoted(shape)}")
    return table.astype(np.min_scalar_type(max(shape)))
