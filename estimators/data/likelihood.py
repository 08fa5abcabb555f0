"""Counts with their effects: the likelihood that every method of reconstruction shares."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.checks import real_array
from qdecide.estimators.data.effects import ProductEffects
from qdecide.estimators.data.limits import check_total
from qdecide.estimators.errors import InputError

# Rounding can leave the chance of an impossible outcome at zero, or just below.
LEAST_CHANCE = 1e-18


@dataclass(frozen=True, eq=False)
class Likelihood:
    """Π (Tr E ρ / Tr S ρ)^n over the effects E, where S is the sum of E's setting.

    For a POVM, S is the identity and this is the multinomial likelihood. Otherwise it is that of
    Poisson counts, with each setting's unknown intensity integrated out.

    `counts` and `settings` have one entry for each effect. `sums` holds each setting's S, or is
    None if all are the identity. `span` is the number of independent effects that were measured.
    """

    effects: ProductEffects
    counts: FloatArray
    settings: IntArray
    span: int
    sums: ComplexArray | None = None

    @property
    def dim(self) -> int:
        """The dimension of the state."""
        return self.effects.dim

    @cached_property
    def shots(self) -> FloatArray:
        """The counts in each setting."""
        return np.asarray(np.bincount(self.settings, self.counts), dtype=float)

    @cached_property
    def total(self) -> float:
        """The counts in all."""
        return float(self.counts.sum())

    @cached_property
    def undetermined(self) -> int:
        """How many of the state's d² - 1 parameters no number of shots would fix."""
        return self.dim**2 - self.span

    def scaled(self, share: float) -> "Likelihood":
        """The likelihood of the same frequencies from `share` times the shots."""
        return replace(self, counts=share * self.counts)

    def chances(self, states: ComplexArray) -> FloatArray:
        """Tr(E ρ), kept above zero."""
        chances = self.effects.probabilities(states)
        return np.maximum(chances, LEAST_CHANCE, out=chances)

    def expected_counts(self, state: ComplexArray) -> FloatArray:
        """The mean counts under one state, given each setting's total."""
        chances = self.chances(state)
        return np.asarray(
            chances * (self.shots / np.bincount(self.settings, chances))[self.settings]
        )

    def evaluate(
        self, states: ComplexArray, *, with_value: bool = True
    ) -> tuple[FloatArray, ComplexArray]:
        """The log-likelihood of states of trace 1, and its gradient G, for which Tr(G ρ) = 0.

        The logarithms are a third of the work, so the value is left at zero unless asked for.
        """
        chances = self.chances(states)
        value = np.log(chances) @ self.counts if with_value else np.zeros(states.shape[:-2])
        ratios = np.divide(self.counts, chances, out=chances, dtype=chances.dtype)
        gradient = self.effects.combination(ratios)
        if self.sums is None:
            np.einsum("...ii->...i", gradient)[...] -= self.total
            return value, gradient
        rates = np.einsum("...ij,sji->...s", states, self.sums).real.clip(LEAST_CHANCE)
        gradient -= np.tensordot(self.shots / rates, self.sums, 1)
        return value - np.log(rates) @ self.shots, gradient

    def information(self, state: ComplexArray, basis: ComplexArray) -> FloatArray:
        """A rough Fisher information for each matrix element in `basis`, near `state`.

        It is the mean square of the gradient under a few fixed draws of shot noise: enough to
        set the step sizes of a search, at the cost of a few gradients.
        """
        chances = self.chances(state)
        noise = np.random.default_rng(0).standard_normal((max(4, 128 // self.dim), len(chances)))
        noise *= np.sqrt(self.expected_counts(state)) / chances
        gradients = basis.conj().T @ self.effects.combination(noise) @ basis
        return np.asarray(np.mean(np.abs(gradients) ** 2, axis=0) + 1)


def count_array(name: str, counts: ArrayLike) -> FloatArray:
    """Return a flat list of counts, checked."""
    array = real_array(name, counts)
    if array.ndim != 1:
        raise InputError(f"{name} must be a list of numbers, not of shape {array.shape}")
    if (wrong := np.flatnonzero((array < 0) | (array % 1 != 0))).size:
        raise InputError(
            f"{name}[{wrong[0]}] must be a whole number from 0 up, not {array[wrong[0]]:g}"
        )
    return array


def possible(likelihood: Likelihood) -> Likelihood:
    """Return a likelihood, unless it has no counts or no state could give them."""
    check_total(likelihood.total)
    is_zero = likelihood.chances(np.eye(likelihood.dim, dtype=complex)) <= LEAST_CHANCE
    if (wrong := np.flatnonzero(is_zero & (likelihood.counts > 0))).size:
        raise InputError(f"outcome {wrong[0]} has counts, but its effect is zero")
    return likelihood
