"""Counts with their effects: the likelihood that every method of reconstruction shares."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.checks import require_type
from qdecide.estimators.data.calibration import Detector
from qdecide.estimators.data.cells import Cells
from qdecide.estimators.data.dataset import Dataset
from qdecide.estimators.data.effects import CellEffects
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.measurement import Measurement

# Rounding can leave the probability of an impossible outcome at zero, or just below.
LEAST_PROBABILITY = 1e-18


@dataclass(frozen=True, eq=False)
class Likelihood:
    """The product of (Tr E ρ / Tr S ρ)^n over the cells, where S is the sum of E's setting.

    For a POVM, S is the identity and this is the multinomial likelihood. Otherwise it is that of
    Poisson counts, with each setting's unknown intensity integrated out. For a process, ρ is the
    Choi state of trace 1 with the input as its left factor, and it must preserve the trace.

    Attributes:
        dataset: The data.
        cells: Their layout.
        effects: The effect E of each cell, with exposures, background and readout errors in it.
        counts: The count n of each cell.
        detectors: The calibrated measurement of each system, the most significant first.
    """

    dataset: Dataset
    cells: Cells
    effects: CellEffects
    counts: FloatArray
    detectors: Sequence[Detector]

    @classmethod
    def of(cls, dataset: Dataset, detectors: Sequence[Detector] | None = None) -> Self:
        """Build the likelihood of a dataset.

        Args:
            dataset: Counts on a state or a process.
            detectors: The real measurements. By default they are those of its calibration.

        Returns:
            The likelihood.

        Raises:
            InputError: If the state is too large, the calibration does not suit the data, or no
                state could give the counts.

        Examples:
            >>> from qdecide.estimators.data.forms import as_dataset
            >>> Likelihood.of(as_dataset({"ZZ": {"00": 500, "11": 500}})).undetermined
            12
        """
        require_type("dataset", dataset, Dataset)
        cells = Cells.of(dataset)
        if cells.is_listed and (detectors or dataset.calibration):
            raise InputError("a calibration applies to whole settings, not to single projectors")
        detectors = _detectors(dataset) if detectors is None else detectors
        effects = cells.effects(detectors)
        is_zero = effects.probabilities(np.eye(effects.dim, dtype=complex)) <= LEAST_PROBABILITY
        if (wrong := np.flatnonzero(is_zero & (cells.counts > 0))).size:
            raise InputError(f"outcome {wrong[0]} has counts, but its effect is zero")
        return cls(dataset, cells, effects, cells.counts, detectors)

    @property
    def dim(self) -> int:
        """The dimension of the state, or of a process's Choi state."""
        return self.effects.dim

    @property
    def dims(self) -> tuple[int, ...]:
        """The dimension of each system from system 0 on. A process's inputs come last."""
        return self.dataset.dims + self.dataset.input_dims

    @property
    def input_dim(self) -> int:
        """The dimension of a process's input, or 1 for a state."""
        return math.prod(self.dataset.input_dims)

    @property
    def settings(self) -> IntArray:
        """The setting of each cell, in rising order."""
        return self.cells.settings

    @property
    def sums(self) -> ComplexArray | None:
        """The S of each setting, or None if no setting has an unknown intensity that matters."""
        return self.cells.sums

    @property
    def measurements(self) -> list[Measurement]:
        """The measurement of each setting."""
        return [record.measurement for record in self.cells.records]

    @cached_property
    def shots(self) -> FloatArray:
        """The counts in each setting."""
        return np.asarray(np.bincount(self.settings, self.counts), dtype=float)

    @cached_property
    def total(self) -> float:
        """The counts in all."""
        return float(self.counts.sum())

    @property
    def span(self) -> int:
        """How many independent directions are measured, or fixed by the trace."""
        return self.cells.span

    @property
    def undetermined(self) -> int:
        """How many of the state's parameters no number of shots would fix."""
        return self.dim**2 - self.span

    def with_counts(self, counts: FloatArray) -> "Likelihood":
        """Replace the counts, as for a part of them or a bootstrap.

        Args:
            counts: A number for each cell. They may be fractional, and a setting may have none.

        Returns:
            Their likelihood under the same effects.
        """
        return replace(self, counts=np.asarray(counts, dtype=float))

    def scaled(self, share: float) -> "Likelihood":
        """Keep the frequencies, and change the number of shots.

        Args:
            share: The factor on every count.

        Returns:
            The likelihood of those counts.
        """
        return self.with_counts(share * self.counts)

    def under(self, detectors: Sequence[Detector]) -> "Likelihood":
        """Replace the calibration.

        Args:
            detectors: Other real measurements, or none for the ideal ones.

        Returns:
            The likelihood of the same cells under them.
        """
        return replace(self, effects=self.cells.effects(detectors), detectors=detectors)

    def probabilities(self, states: ComplexArray) -> FloatArray:
        """Apply the Born rule, and keep the results above zero.

        Args:
            states: Density matrices, of shape (..., d, d).

        Returns:
            Tr(E ρ), of shape (..., cells).
        """
        values = self.effects.probabilities(states)
        return np.maximum(values, LEAST_PROBABILITY, out=values)

    def expected_counts(self, state: ComplexArray) -> FloatArray:
        """Predict the counts.

        Args:
            state: One density matrix.

        Returns:
            The mean count of each cell, given the total of its setting.
        """
        values = self.probabilities(state)
        return np.asarray(values * (self.shots / np.bincount(self.settings, values))[self.settings])

    def evaluate(
        self, states: ComplexArray, *, with_value: bool = True
    ) -> tuple[FloatArray, ComplexArray]:
        """Compute the log-likelihood and its gradient.

        Args:
            states: Density matrices, of shape (..., d, d).
            with_value: Whether to take the logarithms, which are a third of the work.

        Returns:
            The log-likelihood of each state, which means nothing without `with_value`, and its
            gradient G, for which Tr(G ρ) = 0.
        """
        values = self.effects.probabilities(states)
        seen, counts = self._seen
        used = values if seen is None else values.take(seen, axis=-1)
        np.maximum(used, LEAST_PROBABILITY, out=used)
        value = np.log(used) @ counts if with_value else np.zeros(states.shape[:-2])
        np.divide(counts, used, out=used, dtype=used.dtype)
        if seen is not None:
            values.fill(0)
            for place in np.ndindex(states.shape[:-2]):
                values[place][seen] = used[place]
        gradient = self.effects.combination(values)
        if self.sums is None:
            np.einsum("...ii->...i", gradient)[...] -= self.total
            return value, gradient
        rates = np.einsum("...ij,sji->...s", states, self.sums).real.clip(LEAST_PROBABILITY)
        gradient -= np.tensordot(self.shots / rates, self.sums, 1)
        return value - np.log(rates) @ self.shots, gradient

    def information(self, state: ComplexArray, basis: ComplexArray) -> FloatArray:
        """Estimate the Fisher information roughly, to set the step sizes of a search.

        It is the mean square of the gradient under a few fixed draws of shot noise.

        Args:
            state: The density matrix near which to estimate it.
            basis: A unitary, whose columns are the basis.

        Returns:
            The information on each matrix element in that basis.
        """
        values = self.probabilities(state)
        noise = np.random.default_rng(0).standard_normal((max(4, 128 // self.dim), len(values)))
        noise *= np.sqrt(self.expected_counts(state)) / values
        gradients = basis.conj().T @ self.effects.combination(noise) @ basis
        return np.asarray(np.mean(np.abs(gradients) ** 2, axis=0) + 1)

    @cached_property
    def _seen(self) -> tuple[IntArray | None, FloatArray]:
        """The cells with counts and their counts, if they are few enough to be worth selecting."""
        seen = np.flatnonzero(self.counts)
        is_sparse = len(self.counts) > 10**5 and 0 < len(seen) < 0.4 * len(self.counts)
        return (seen, self.counts[seen]) if is_sparse else (None, self.counts)


def _detectors(dataset: Dataset) -> Sequence[Detector]:
    if (calibration := dataset.calibration) is None:
        return ()
    parts = {part for each in dataset.measurements for part in each.parts if len(part) > 1}
    # Bases are calibrated on their own levels, and any other POVM on the six Pauli eigenstates.
    on_eigenstates = any(len(table) % 6 == 0 for table in calibration.counts or ())
    if not on_eigenstates and all(len(part) == part.dim for part in parts):
        return calibration.detectors(None, len(dataset.dims))
    if len(parts) > 1:
        raise InputError("a POVM's calibration cannot apply to several different measurements")
    return calibration.detectors(parts.pop(), len(dataset.dims))
