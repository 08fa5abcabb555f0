"""Designs: which POVM each copy of the state meets, and the counts that can come of it."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray, row_chunks
from qdecide.estimators.checks import one_of, real_array, require_type, whole_number
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.povm import ZERO_PROBABILITY, Povm
from qdecide.estimators.measurements.qubit import (
    POLYHEDRA,
    pauli_povm,
    pauli_settings,
    polyhedron_povm,
)
from qdecide.estimators.measurements.sic import sic_povm
from qdecide.estimators.text import quoted

MEASUREMENT_NAMES = ("sic", "pauli", "pauli6", "projective", *POLYHEDRA)
MAX_COPIES = 1_000_000
# The most numbers in a table of all possible counts (400 MB).
MAX_TABLE_ENTRIES = 50_000_000
# Stands for log 0 in matrix products, where 0 * inf would give NaN.
LOG_ZERO = -1e200


@dataclass(frozen=True)
class Design:
    """Each POVM in `settings` measures `shots` copies.

    It is the space of all data on one system, over which the Bayesian and minimax estimators sum.
    Counts are one vector, with the settings' outcomes in order. They are a sufficient statistic.

    Args:
        settings: The POVMs, all in one dimension.
        shots: The copies that each measures.

    Raises:
        InputError: If there is no POVM, or `shots` is no whole number up to a million.
    """

    settings: tuple[Povm, ...]
    shots: int

    def __post_init__(self) -> None:
        whole_number("shots", self.shots, least=0, most=MAX_COPIES)
        if not isinstance(self.settings, tuple | list):
            raise InputError(f"settings must be a tuple of Povms, not {quoted(self.settings)}")
        for setting in self.settings:
            require_type("each setting", setting, Povm)
        if len({setting.dim for setting in self.settings}) != 1:
            raise InputError("a design needs one or more settings, all in one dimension")

    @property
    def dim(self) -> int:
        """The dimension of each copy."""
        return self.settings[0].dim

    @property
    def copies(self) -> int:
        """The copies measured in all."""
        return self.shots * len(self.settings)

    @cached_property
    def effects(self) -> ComplexArray:
        """The settings' effects, in the order of the counts."""
        return np.concatenate([setting.effects for setting in self.settings])

    @property
    def outcome_count(self) -> int:
        """How many different count vectors there are."""
        return math.prod(
            math.comb(self.shots + len(setting) - 1, self.shots) for setting in self.settings
        )

    @property
    def is_enumerable(self) -> bool:
        """Whether the table of all count vectors is within the memory limit."""
        return self.outcome_count * len(self.effects) <= MAX_TABLE_ENTRIES

    def most_copies(self, is_too_large: Callable[["Design"], bool]) -> int:
        """Find how far the design must shrink.

        Args:
            is_too_large: The test, which holds from some number of shots on.

        Returns:
            The most copies, fewer than its own, with which the design would pass.
        """
        first = bisect_left(
            range(self.shots), True, key=lambda shots: is_too_large(Design(self.settings, shots))
        )
        return (first - 1) * len(self.settings)

    def check_enumerable(self) -> None:
        """Refuse a design whose count vectors are too many to sum over.

        Raises:
            InputError: If their table would pass the memory limit.
        """
        if not self.is_enumerable:
            fitting = self.most_copies(lambda trial: not trial.is_enumerable)
            raise InputError(
                f"{self.copies:,} copies give about 1e{math.log10(self.outcome_count):.0f} "
                f"different counts, too many to sum over; at most {fitting:,} would fit"
            )

    def all_counts(self) -> IntArray:
        """List every count vector.

        Returns:
            One a row, in lexicographic order.

        Raises:
            InputError: If they are too many.
        """
        self.check_enumerable()
        tables = [compositions(self.shots, len(setting)) for setting in self.settings]
        rows = np.indices([len(table) for table in tables]).reshape(len(tables), -1)
        return np.hstack([table[row] for table, row in zip(tables, rows, strict=True)])

    def checked_counts(self, counts: ArrayLike) -> IntArray:
        """Check that the design can give some counts.

        Args:
            counts: Count vectors, of shape (..., outcomes).

        Returns:
            The same as integers.

        Raises:
            InputError: If they are not whole, or a setting's do not sum to `shots`.
        """
        values = real_array("counts", counts)
        if values.shape[-1:] != (len(self.effects),):
            raise InputError(
                f"counts need {len(self.effects)} entries, one for each effect, "
                f"not the shape {values.shape}"
            )
        if (values < 0).any() or (values != np.round(values)).any():
            raise InputError("counts must be whole numbers, none negative")
        totals = np.add.reduceat(values, self._starts, axis=-1)
        if (wrong := totals[totals != self.shots]).size:
            scope = " in each setting" if len(self.settings) > 1 else ""
            raise InputError(f"counts must sum to {self.shots}{scope}, not {wrong[0]:.0f}")
        return values.astype(np.int64)

    def distinct_counts(self, outcomes: Sequence[IntArray]) -> tuple[IntArray, IntArray]:
        """Group each setting's outcomes, in order, into trials of `shots`.

        Args:
            outcomes: For each setting, the outcome of each of its shots.

        Returns:
            The different count vectors that occur, and the row of that table for each trial.
        """
        trials = np.hstack(
            [
                np.sort(shots.reshape(-1, self.shots), axis=1).astype(np.int32) + np.int32(start)
                for shots, start in zip(outcomes, self._starts, strict=True)
            ]
        )
        keys = np.ascontiguousarray(trials).view(f"V{trials[0].nbytes}").ravel()
        _, first, which = np.unique(keys, return_index=True, return_inverse=True)
        counts = np.zeros((len(first), len(self.effects)), dtype=np.int64)
        np.add.at(counts, (np.arange(len(first))[:, None], trials[first]), 1)
        return counts, which

    def probabilities(self, states: ComplexArray) -> FloatArray:
        """Apply the Born rule.

        Args:
            states: Density matrices, of shape (..., d, d).

        Returns:
            The probability of each effect within its setting, of shape (..., outcomes).
        """
        return np.concatenate([each.probabilities(states) for each in self.settings], axis=-1)

    def log_probabilities(self, states: ComplexArray) -> FloatArray:
        """Take the logarithms of `probabilities`.

        Args:
            states: Density matrices, of shape (..., d, d).

        Returns:
            The logarithms, with a huge negative number for an impossible outcome.
        """
        return safe_log(self.probabilities(states))

    def log_likelihoods(
        self, states: ComplexArray, width: int = 1
    ) -> Iterator[tuple[IntArray, FloatArray]]:
        """Go through all count vectors in chunks.

        Args:
            states: A list of density matrices.
            width: How many numbers the caller holds for each row of a chunk.

        Yields:
            Some count vectors, and the log-probability of each (a row) under each state.
        """
        logs, counts = self.log_probabilities(states).T, self.all_counts()
        for part in row_chunks(len(counts), max(len(states), width)):
            rows = counts[part]
            yield rows, rows @ logs + self.log_multiplicity(rows)[:, None]

    def log_multiplicity(self, counts: IntArray) -> FloatArray:
        """Count the sequences of outcomes behind some count vectors.

        Args:
            counts: The vectors, of shape (..., outcomes).

        Returns:
            The logarithm of each one's number of sequences.
        """
        factorials = self.log_factorials
        return np.asarray(len(self.settings) * factorials[-1] - factorials[counts].sum(axis=-1))

    @cached_property
    def _starts(self) -> IntArray:
        return np.cumsum([0, *map(len, self.settings[:-1])])

    @cached_property
    def log_factorials(self) -> FloatArray:
        """log k! for each count k that can occur."""
        return np.array([math.lgamma(count + 1) for count in range(self.shots + 1)])


def measurement_design(measurement: str | Povm, copies: int, *, dim: int = 2) -> Design:
    """Spend some copies of a state on one measurement.

    Args:
        measurement: A POVM or a name. `"pauli"` is the three fixed settings, with a third of the
            copies each, `"pauli6"` is `pauli_povm()`, and `"projective"` is the computational
            basis. The others are `"sic"` and those of `polyhedron_povm`.
        copies: The copies in all.
        dim: The dimension, for `"sic"` and `"projective"`.

    Returns:
        The design.

    Raises:
        InputError: If the name is unknown, or the copies cannot be shared equally.

    Examples:
        >>> measurement_design("pauli", 6).shots
        2
    """
    copies = whole_number("copies", copies, least=0, most=MAX_COPIES)
    dim = whole_number("dim", dim, least=2)
    settings = (measurement,) if isinstance(measurement, Povm) else _named(measurement, dim)
    if dim not in (2, settings[0].dim):
        raise InputError(f"the measurement acts in dimension {settings[0].dim}, not in {dim}")
    if copies % len(settings):
        raise InputError(
            f"copies must be a multiple of 3 for the three Pauli settings, not {copies}; "
            "'pauli6' takes any number"
        )
    return Design(settings, copies // len(settings))


def safe_log(probabilities: FloatArray) -> FloatArray:
    """The logarithm of each probability, with `LOG_ZERO` for an impossible outcome."""
    blank = np.full_like(probabilities, LOG_ZERO)
    return np.asarray(np.log(probabilities, out=blank, where=probabilities > ZERO_PROBABILITY))


def _named(name: str, dim: int) -> tuple[Povm, ...]:
    name = one_of("measurement", name, MEASUREMENT_NAMES, besides="a Povm")
    if name == "sic":
        return (sic_povm(dim),)
    if name == "projective":
        return (Povm([np.diag(row) for row in np.eye(whole_number("dim", dim, 2, 64))]),)
    if dim != 2:
        raise InputError(f"{name!r} measures a qubit, not dimension {dim}")
    if name == "pauli":
        return pauli_settings()
    return (pauli_povm() if name == "pauli6" else polyhedron_povm(name),)


def compositions(total: int, parts: int) -> IntArray:
    """Every way to write `total` as an ordered sum of `parts` non-negative numbers."""
    left, levels = np.array([total]), []
    for _ in range(parts - 1):
        parent = np.repeat(np.arange(len(left)), left + 1)
        taken = np.arange(len(parent)) - np.searchsorted(parent, parent)
        left = left[parent] - taken
        levels.append((parent, taken))
    columns, rows = [left], np.arange(len(left))
    for parent, taken in reversed(levels):
        columns.append(taken[rows])
        rows = parent[rows]
    return np.column_stack(columns[::-1])
