"""Confidence intervals, for a state or a part of it that the settings determine."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, dagger
from qdecide.estimators.loss import shannon_terms
from qdecide.estimators.progress import report_progress
from qdecide.estimators.reconstruction.crossfit import FOLDS, CrossFit, Estimate, normal_quantile
from qdecide.estimators.reconstruction.fisher import Fisher, inner, traceless
from qdecide.estimators.reconstruction.point_fits import nearest_state
from qdecide.estimators.reconstruction.quantities import (
    Quantity,
    StackFunction,
    Subsystem,
    Witness,
    largest_eigenvalue,
    negative_entropy,
    rescaled,
    squared_norm,
)
from qdecide.estimators.states import purity
from qdecide.estimators.statistics.interval import Interval

# Users' functions need not be defined on the boundary, so states keep this share of the fit.
_INSIDE = 1e-9


@dataclass(frozen=True, eq=False)
class Confidence:
    """Intervals around cross-fitted estimates. They cover whatever the state is."""

    crossfit: CrossFit
    part: Subsystem

    @property
    def dim(self) -> int:
        return 2 ** len(self.part.qubits) if self.part.qubits else self.crossfit.likelihood.dim

    def interval(self, quantity: Quantity, level: float) -> Interval:
        """The interval of a linear or a convex quantity."""
        if quantity.witness is squared_norm:
            return self._purity_interval(level)
        if quantity.witness is negative_entropy:
            return rescaled(self._entropy_interval(level), -1)
        if quantity.is_linear:
            operator = quantity.witness(self.crossfit.state)
            found = self.crossfit.estimate(self.part.embed(operator))
        elif quantity.witness is largest_eigenvalue:
            found = self._largest
        else:
            found = self._convex(quantity.witness)
        interval = found.interval(level, quantity.least, quantity.most)
        return self._towards_boundary(interval, quantity, level) if quantity.has_cusps else interval

    def function_ends(self, function: StackFunction, level: float) -> FloatArray:
        """The estimate, both ends and the standard error of any function, along a first axis."""
        estimate, flat = self._linearised(function)
        fit = self.part.reduce(self.crossfit.state)
        # The function's range is unknown, but the mean can keep to values that states do give.
        tried = function(_varied_states(fit, self.part.reduce(self.crossfit.unbiased)))
        least, most = tried.min(axis=0), tried.max(axis=0)
        # A function that is flat at its least value, as the negativity is, goes no lower.
        floor = np.where((tried[:2] == least).all(axis=0), least, -np.inf)
        (mean, low, high), std = estimate.ends(level, floor), estimate.std
        # Noise can carry both ends past all the values that states give, as for |ρ01| at zero.
        low, high = np.minimum(low, most), np.maximum(high, least)
        if np.any(is_blind := (flat > 0) & (least < most)):
            # A flat tangent says nothing of a jump or a kink nearby, so a bootstrap looks for one.
            drawn = nearest_state(fit + self.part.reduce(self._noise).reshape(-1, *fit.shape))
            values = function(drawn + _INSIDE * (fit - drawn))
            below, above = np.quantile(values, [(1 - level) / 2, (1 + level) / 2], axis=0)
            # A difference across a jump is huge, so the ends keep to the values that were seen.
            low = np.where(is_blind, np.clip(low, np.minimum(least, below), below), low)
            high = np.where(is_blind, np.clip(high, above, np.maximum(most, above)), high)
            std = np.where(is_blind, (high - low) / (2 * normal_quantile(level)), std)
        return np.array([mean.clip(least, most).clip(low, high), low, high, std])

    def _convex(self, witness: Witness) -> Estimate:
        """Estimate a convex function by the witnesses at the pilots.

        Each witness meets counts that it has not seen, so their estimate can only fall short, by
        the gap between the function and the tangent at a pilot. That gap grows with the square of
        the pilot's error, and the jackknife measures it. The gap that the hedge leaves is added.
        """
        crossfit, part = self.crossfit, self.part
        states = part.reduce(np.array([crossfit.state, crossfit.most_likely, *crossfit.pilots]))
        tangents = witness(states)
        central, folds = tangents[0], tangents[2:]
        lower = crossfit.estimate(part.embed(folds))
        gap = FOLDS * inner(central - folds, states[0]).mean() + inner(
            tangents[1] - central, states[1]
        )
        scatter, size = purity(traceless(folds - central)).mean(), purity(traceless(central))
        found = lower.debiased(gap, scatter, size)

        # Two standard errors up, in the direction in which the data say least about the function.
        direction = part.reduce(crossfit.fishers[0].solve(part.embed(central)))
        scale = 2 * np.sqrt(lower.variance) / max(inner(direction, central), 1e-300)
        far = nearest_state(states[0] + scale * direction)
        return replace(found, bend=float(inner(witness(far) - central, far)) / 4)

    def _linearised(self, function: StackFunction) -> tuple[Estimate, FloatArray]:
        """Estimate any function as `_convex` does, with finite differences for the tangents.

        A function may have thousands of values, so their errors come from the slopes along draws of
        the shot noise. The second result counts the pilots at which the function is flat.
        """
        crossfit, part = self.crossfit, self.part
        state, pilots = part.reduce(crossfit.state), part.reduce(crossfit.pilots)
        likely = 0.99 * part.reduce(crossfit.most_likely) + 0.01 * state
        values = function(np.array([state, likely, *pilots]))
        noise = part.reduce(self._noise)
        ahead = np.stack(
            [part.reduce(crossfit.unbiased), np.broadcast_to(state, pilots.shape)], axis=1
        )
        along = np.concatenate([ahead - pilots[:, None], noise], axis=1)
        slopes = np.array([_slopes(function, *each) for each in zip(pilots, along, strict=True)])
        errors = slopes[:, 2:].reshape(-1, *values.shape[1:])

        shifts = [part.reduce(shift) for shift in crossfit.shifts()]
        along = np.array([likely - state, *shifts, *noise.reshape(-1, *state.shape)])
        to_likely, moved, central = np.split(_slopes(function, state, along), [1, 1 + len(shifts)])
        gap = FOLDS * (values[0] - values[2:] - slopes[:, 1]).mean(axis=0)
        gap += values[1] - values[0] - to_likely[0]

        lower = Estimate.of_draws((values[2:] + slopes[:, 0]).mean(axis=0), errors, moved)
        scatter, size = ((errors - central) ** 2).mean(axis=0), (central**2).mean(axis=0)
        found, flat = lower.debiased(gap, scatter, size), (slopes == 0).all(axis=1).sum(axis=0)
        # The function need be neither convex nor concave, so the ties count at both ends. Where
        # it is flat, the bootstrap sets the ends instead.
        return replace(
            found, variance=found.variance * (1 + found.tied * (flat == 0)), tied=0.0
        ), flat

    def _towards_boundary(self, found: Interval, quantity: Quantity, level: float) -> Interval:
        """At a cusp the jackknife corrects too little. The most likely state often lies on one."""
        mean, low, high = found
        excess = max(float(quantity(self.part.reduce(self.crossfit.most_likely))) - mean, 0) / 2
        # Close to its least value the function is smooth, and the estimate needs no help.
        mean += min(excess, mean - quantity.least)
        std = found.std + excess / (2 * normal_quantile(level))
        return Interval(mean, low, min(high + excess, quantity.most), std)

    def _purity_interval(self, level: float) -> Interval:
        """The narrower of the unbiased estimate's interval and that of the largest eigenvalue.

        Near a pure state, positivity leaves the other eigenvalues less room than the noise does.
        """
        direct = self._purity.interval(level, 1 / self.dim, 1)
        mean, low, high = largest = self._largest.interval(level, 1 / self.dim, 1)
        low, high = low**2 + (1 - low) ** 2 / (self.dim - 1), high**2 + (1 - high) ** 2
        std = 2 * largest.std + (1 - mean) ** 2 / (2 * normal_quantile(level))
        if largest.low < 0.5 or std >= direct.std:
            return direct
        mean = mean**2 + (1 - mean) ** 2 * float(self._rest @ self._rest)
        return Interval(min(max(mean, low), high), low, high, std)

    def _entropy_interval(self, level: float) -> Interval:
        """The witnesses' interval, within what the largest eigenvalue allows."""
        direct = rescaled(self._entropy.interval(level, -math.log(self.dim), 0), -1)
        largest = self._largest.interval(level, 1 / self.dim, 1)
        least = _binary_entropy(max(largest.high, 0.5))
        most = _binary_entropy(largest.low) + (1 - largest.low) * math.log(self.dim - 1)
        if self.dim == 2:
            mean, low, high = _binary_entropy(largest.mean), least, most
        else:
            low, high = np.clip([direct.low, direct.high], least, most)
            # Noise can part the two intervals, and the largest eigenvalue's is the surer one.
            if high - low <= min(direct.high - direct.low, most - least) / 4:
                low, high = least, most
            # The share of the correction that is due is unknown, and half of it is the safest.
            mean = -float(self._entropy.value + self._entropy.bias_up / 2)
            floor = _binary_entropy(max(largest.mean, 0.5))
            ceiling = _binary_entropy(largest.mean) + (1 - largest.mean) * math.log(self.dim - 1)
            mean = np.clip(np.clip(mean, floor, ceiling), low, high)
        return Interval(mean, low, high, (high - low) / (2 * normal_quantile(level)))

    @cached_property
    def _largest(self) -> Estimate:
        return self._convex(largest_eigenvalue)

    @cached_property
    def _entropy(self) -> Estimate:
        return self._convex(negative_entropy)

    @cached_property
    def _purity(self) -> Estimate:
        return purity_estimate(self.crossfit, self.part)

    @cached_property
    def _rest(self) -> FloatArray:
        """The shares of the fit's eigenvalues but the largest."""
        values = np.linalg.eigvalsh(self.part.reduce(self.crossfit.state))[:-1]
        return np.asarray(values / values.sum())

    @cached_property
    def _noise(self) -> ComplexArray:
        return shot_noise(self.crossfit)


def _binary_entropy(probability: float) -> float:
    return float(shannon_terms(np.array([probability, 1 - probability])).sum())


def purity_estimate(crossfit: CrossFit, part: Subsystem) -> Estimate:
    """An unbiased estimate of the purity of `part`.

    Plain least squares makes the folds' estimates independent, so products of different ones are
    unbiased. A term with the mean zero then trades its weights for the best ones.
    """
    plain = Fisher(crossfit.likelihood, crossfit.state, uniform=True)
    residuals = crossfit.residuals(plain.probabilities)
    pooled = residuals.mean(axis=0)
    mean = part.reduce(crossfit.state + plain.solve(plain.score(pooled)))
    noise = part.reduce(plain.solve(plain.score((residuals - pooled) / np.sqrt(crossfit.bessel))))
    value = purity(mean) - purity(noise).mean() / (FOLDS - 1)

    slopes = part.embed(2 * part.reduce(crossfit.pilots))
    traded = zip(crossfit.fishers, plain.weights(plain.solve(slopes)), strict=True)
    control = crossfit.weights(slopes) - [fisher.centred(weights) for fisher, weights in traded]
    others = plain.weights(plain.solve(part.embed(2 * (mean - noise / (FOLDS - 1)))))
    return crossfit.with_errors(float(value) + crossfit.weigh(control), control + others, slopes)


def _varied_states(fit: ComplexArray, unbiased: ComplexArray) -> ComplexArray:
    """Two states near the maximally mixed one, then those at the edges of what was seen."""
    mixed, folds = np.eye(len(fit)) / len(fit), nearest_state(unbiased)
    pure = largest_eigenvalue(np.array([fit, *folds]))
    states = np.array([mixed, 0.999 * mixed + 0.001 * fit, fit, *folds, *pure])
    return np.asarray(states + _INSIDE * (fit - states))


def shot_noise(crossfit: CrossFit) -> ComplexArray:
    """Draws of the unbiased estimate's error, of shape (folds, draws, d, d)."""
    means, rng = crossfit.likelihood.expected_counts(crossfit.state), crossfit.generator(1)
    count = int(np.clip(2**19 // len(crossfit.state) ** 2, 30, 400)) // FOLDS
    draws: list[ComplexArray] = []
    for fisher in crossfit.fishers:
        report_progress("Drawing the shot noise", len(draws), FOLDS)
        counts = rng.gamma(means, size=(count, len(means)))
        draws.append(fisher.solve(fisher.score(counts - means), tolerance=3e-3))
    report_progress("Drawing the shot noise", FOLDS, FOLDS)
    return np.array(draws)


def _slopes(function: StackFunction, state: ComplexArray, along: ComplexArray) -> FloatArray:
    """Central differences, by steps that stay well among the states."""
    values, vectors = np.linalg.eigh(state)
    whitening = vectors / np.sqrt(values.clip(1e-15))
    reach = np.sqrt(purity(dagger(whitening) @ along @ whitening))
    steps = 1 / np.maximum(10 * reach, 10)
    moves = steps[:, None, None] * along
    rise = function(state + moves) - function(state - moves)
    return np.asarray((rise.T / (2 * steps)).T)
