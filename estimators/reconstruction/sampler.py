"""Draws from the posterior: tune a stack of chains, then run them until they have mixed."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, dagger
from qdecide.estimators.coordinates import to_coordinates
from qdecide.estimators.data.likelihood import Likelihood
from qdecide.estimators.errors import QdecideError
from qdecide.estimators.loss import shannon_terms
from qdecide.estimators.progress import report_progress
from qdecide.estimators.reconstruction.dynamics import (
    InverseMetric,
    LogPosterior,
    Transition,
    transition,
)
from qdecide.estimators.reconstruction.point_fits import maximum_likelihood
from qdecide.estimators.reconstruction.priors import SpectralPrior
from qdecide.estimators.states import from_spectrum, haar_unitaries

ACCEPTANCE = 0.75
# An eigenvalue's knee, in standard errors.
KNEE = 0.4
MAX_R_HAT = 1.05
# Beyond this R-hat, the chains' disagreement is a visible part of the draws' spread.
POOR_R_HAT = 1.2
# Fewer draws cannot show whether they have mixed.
LEAST_DRAWS = 240
# Chains that need more draws than this for an independent one get longer trajectories.
SLOWEST = 10
# A sampler that does not insist takes about this many times the least number of draws at most.
EFFORT = 2
# It goes on with poorly mixed chains until their steps times the dimension reach this.
RETRIED_WORK = 10_000
# Rather than trajectories longer than this, an undetermined state is explored with fewer shots.
LONGEST_EXPLORING = 25
# Exploring a larger state takes minutes, so a sampler that does not insist starts from a fit.
EXPLORED_DIM = 16
# The factor in shots between two stages of annealing.
ANNEALING_RATIO = 4.0


class ConvergenceError(QdecideError):
    """The sampler used up its steps before its chains had mixed."""


@dataclass
class Budget:
    """The steps that all the chains of one estimate may take, and have taken."""

    limit: int
    spent: int = 0

    def spend(self, steps: int) -> None:
        """Count some steps, unless they pass the limit."""
        self.spent += steps
        if self.spent > self.limit:
            raise ConvergenceError(
                f"the sampler did not converge in {self.limit:,} steps: "
                "raise max_steps, or use the method 'hedged'"
            )


class Chains:
    """One chain from each state in `starts`. `duration` is a trajectory's mean length."""

    def __init__(
        self,
        likelihood: Likelihood,
        prior: SpectralPrior,
        starts: ComplexArray,
        duration: float,
        rng: np.random.Generator,
        budget: Budget,
    ) -> None:
        dim = likelihood.dim
        self.count, self._rng, self._budget = len(starts), rng, budget
        self._duration, self._step = duration, 0.5 / dim**0.5
        values, bases = np.linalg.eigh(starts)
        blur = min(0.5, dim / likelihood.total)
        typical = (1 - blur) * starts[0] + blur * np.eye(dim) / dim
        information = likelihood.information(typical, bases[0])
        self._posterior = LogPosterior(likelihood, prior, KNEE / np.sqrt(information.diagonal()))
        self._metric = InverseMetric(np.eye(dim) / KNEE, information)
        # The chains start apart, and off the ties between eigenvalues that some priors forbid.
        position = self._posterior.position(values.clip(1e-16)) + rng.normal(0, 0.3, values.shape)
        self.point = self._posterior.at(position, dagger(bases))

    def advance(self, shorten: float = 1) -> Transition:
        """Run one trajectory, of a random length so that no direction resonates."""
        steps = self._duration * min(1 / self._step, 30) / shorten
        steps = math.ceil(steps * self._rng.uniform(0.5, 1.5))
        self._budget.spend(steps)
        # A chain in a tight corner gets out on one of the rare short steps.
        sizes = self._step * 1.2 * self._rng.random(self.count) ** 0.3
        moved = transition(self._posterior, self._metric, self.point, sizes, steps, self._rng)
        self.point = moved.point
        return moved

    def tune_step(self, trajectories: int, shorten: float = 1) -> list[Transition]:
        """Advance while steering the step towards the wanted rate of acceptance."""
        history, sizes = [], []
        for index in range(trajectories):
            report_progress("Tuning the sampler", index, trajectories)
            history.append(self.advance(shorten))
            excess = history[-1].acceptance.mean() - ACCEPTANCE
            self._step *= math.exp(1.5 * excess / (1 + index) ** 0.6)
            sizes.append(self._step)
        self._step = float(np.mean(sizes[trajectories // 3 :]))
        return history

    def tune_metric(self, trajectories: int, shorten: float = 1) -> None:
        """Advance, then set the speeds from the forces' mean square: the mean curvature."""
        history = self.tune_step(trajectories, shorten)
        points = [each.point for each in history]
        forces = np.concatenate([self.point.force, *(each.forces for each in history)])
        samples, dim = forces.shape
        # Some priors push two close eigenvalues apart without bound: one such force must not rule.
        limits = 20 * np.quantile(np.abs(forces), 0.75, axis=0)
        forces = forces.clip(-limits, limits)
        curvature = forces.T @ forces / samples
        # Few samples leave false flat directions.
        curvature += np.diag(0.2 * dim / (dim + samples) * curvature.diagonal() + 0.1 / dim)
        stiffness, axes = np.linalg.eigh(curvature)

        turning, gaps = self._metric.turning(np.concatenate([each.values for each in points]))
        weights = (turning * gaps) ** 2 + 1e-300
        squares = np.abs(np.concatenate([each.gradient for each in points])) ** 2
        seen = np.average(squares, axis=0, weights=weights)
        information = 0.9 * (seen + seen.T) / 2 + 0.1 * self._metric.information
        self._metric = InverseMetric(axes / np.sqrt(stiffness), information)


@dataclass(frozen=True)
class Convergence:
    """How far the draws can be trusted: the worst figures among the quantities watched.

    `explored` is below 1 where the chains could mix only at that share of the shots, and their
    draws were then annealed to all of them. That happens only in an undetermined state.

    Attributes:
        effective_draws: How many independent draws the sample is worth.
        r_hat: The split R-hat, which is 1 where the chains agree.
        chains: The number of chains.
        steps: The gradients that each chain took.
        explored: The share of the shots at which the chains ran.
    """

    effective_draws: float
    r_hat: float
    chains: int
    steps: int
    explored: float = 1.0

    @property
    def notes(self) -> list[str]:
        """What a reader of intervals that rest on the draws should be told."""
        explored = (
            f"The draws explored the unmeasured parameters as if with {self.explored:.2g} of the "
            "counts, so they can spread too widely."
        )
        unmixed = (
            f"The sampler's chains still differ (R-hat {self.r_hat:.2f}), so these intervals are "
            "rough. Under the prior 'broad' it runs until they agree."
        )
        return [explored] * (self.explored < 1) + [unmixed] * (self.r_hat > POOR_R_HAT)


@dataclass(frozen=True)
class ChainSampler:
    """Draws states that are worth at least `effective_draws` independent ones.

    Unless it `insists`, it settles for the draws that a bounded effort gives.
    """

    prior: SpectralPrior
    effective_draws: int
    rng: np.random.Generator
    budget: Budget
    insists: bool = True

    def sample(self, likelihood: Likelihood) -> tuple[ComplexArray, Convergence]:
        """The draws, of shape (draws, d, d), and the evidence that they have converged."""
        if likelihood.undetermined and (self.insists or likelihood.dim <= EXPLORED_DIM):
            return self._explore(likelihood)
        pilot = maximum_likelihood(likelihood, hedge=0.5, tolerance=likelihood.dim)
        # Small matrices cost little beside NumPy's overhead, so more chains come almost free.
        count = int(np.clip(64 // likelihood.dim, 2, 16))
        found = self._mix(likelihood, np.tile(pilot, (count, 1, 1)), longest=math.inf)
        assert found is not None
        return found

    def _explore(self, likelihood: Likelihood) -> tuple[ComplexArray, Convergence]:
        """Sample where whole families of states fit, which many shots can cut into islands.

        The chains start from unrelated states, so that islands show as disagreement. Fewer shots
        join the islands again.
        """
        dim, count = likelihood.dim, 16 if likelihood.dim <= 8 else 8
        spectra = self.rng.dirichlet(np.ones(dim), count)
        scattered = from_spectrum(spectra, haar_unitaries(dim, count, self.rng))
        least = min(1.0, dim / likelihood.total)
        # No chain crosses a family of states in the steps that more shots than these allow.
        share = min(1.0, 3000 * dim / likelihood.total)
        while True:
            starts = self._anneal(likelihood, scattered, least, share)
            longest = LONGEST_EXPLORING if share > least else math.inf
            if found := self._mix(likelihood.scaled(share), starts, longest):
                break
            share = max(least, share / 10)
        draws, report = found
        if share < 1:
            kept = np.linspace(0, len(draws) - 1, self.effective_draws).astype(int)
            draws = self._anneal(likelihood, draws[kept], share, 1.0, settle=True)
            report = replace(report, effective_draws=len(kept), steps=self.budget.spent)
        return draws, replace(report, explored=share)

    def _anneal(
        self,
        likelihood: Likelihood,
        states: ComplexArray,
        start: float,
        end: float,
        *,
        settle: bool = False,
    ) -> ComplexArray:
        """Carry states from one share of the shots to another, and on until their fit settles."""
        stages = math.ceil(math.log(end / start, ANNEALING_RATIO))
        for share in np.geomspace(end, start, max(1, stages), endpoint=False)[::-1]:
            stage = likelihood.scaled(share)
            chains = Chains(stage, self.prior, states, 3.0, self.rng, self.budget)
            chains.tune_metric(4, shorten=2)
            chains.tune_step(6, shorten=2)
            states = chains.point.state
        while settle:
            before = likelihood.evaluate(states)[0]
            chains.tune_step(6)
            states = chains.point.state
            gains = likelihood.evaluate(states)[0] - before
            settle = bool(gains.mean() > gains.std() / len(gains) ** 0.5)
        return states

    def _mix(
        self, likelihood: Likelihood, starts: ComplexArray, longest: float
    ) -> tuple[ComplexArray, Convergence] | None:
        """Run chains until they converge, or would need longer trajectories than `longest`."""
        # In posterior widths. The widths of local and of global observables part as qubits grow.
        duration = max(3.0, math.log2(likelihood.dim))
        while duration <= longest:
            chains = Chains(likelihood, self.prior, starts, duration, self.rng, self.budget)
            chains.tune_step(10, shorten=3)
            chains.tune_metric(15, shorten=3)
            chains.tune_metric(20, shorten=1.5)
            chains.tune_step(12)
            states: list[ComplexArray] = []
            values = []
            telling = LEAST_DRAWS if self.insists else min(LEAST_DRAWS, 3 * self.effective_draws)
            least = max(40, math.ceil(max(self.effective_draws, telling) / chains.count))
            wanted = least
            slowness = 0.0
            while slowness <= SLOWEST:
                while len(states) < wanted:
                    report_progress("Sampling the posterior", len(states), wanted)
                    point = chains.advance().point
                    states.append(point.state)
                    values.append(point.values)
                draws = np.array(states)
                worth, r_hat = worst_mixing(draws, np.array(values))
                slowness = len(states) * chains.count / max(worth, 1)
                is_mixed = worth >= self.effective_draws and r_hat <= MAX_R_HAT
                is_spent = len(states) >= EFFORT * least or slowness > SLOWEST
                settles = is_spent and not self.insists
                if settles and r_hat > POOR_R_HAT:
                    if longest < math.inf:
                        return None
                    settles = self.budget.spent * likelihood.dim > RETRIED_WORK
                if is_mixed or settles:
                    report = Convergence(worth, r_hat, chains.count, self.budget.spent)
                    return draws.reshape(-1, *draws.shape[2:]), report
                growth = 1.05 * self.effective_draws / max(worth, 1)
                wanted = int(wanted * np.clip(growth, 1.15, 2))
            # Such chains diffuse, so the distance that they cover grows as a square root. Where
            # the state is determined, the likelier cause is a tuning made too far from the bulk.
            duration *= min((slowness / 2) ** 0.5, math.inf if likelihood.undetermined else 2)
            starts = chains.point.state
        return None


class ChainDiagnostics(NamedTuple):
    """The effective number of independent draws, and the ratio R-hat of pooled to own spread."""

    effective_draws: float
    r_hat: float


def mixing(series: FloatArray) -> ChainDiagnostics:
    """Judge series of shape (draws, chains, components), with the components' variances summed.

    Each chain is split in two, so that a drift shows as disagreement. Autocorrelations are
    summed by Geyer's initial monotone sequence.
    """
    length = len(series) // 2
    halves = np.concatenate([series[:length], series[-length:]], axis=1)
    means = halves.mean(axis=0)
    power = (np.abs(np.fft.rfft(halves - means, 2 * length, axis=0)) ** 2).sum(axis=2).mean(axis=1)
    covariance = np.fft.irfft(power)[:length] / length
    within = covariance[0] * length / (length - 1)
    pooled = covariance[0] + means.var(axis=0, ddof=1).sum()
    if not within > 0:
        return ChainDiagnostics(0.0, np.inf)
    correlation = 1 - (within - covariance) / pooled
    correlation[0] = 1
    pairs = np.minimum.accumulate(correlation[: length // 2 * 2].reshape(-1, 2).sum(axis=1))
    time = max(2 * pairs[pairs > 0].sum() - 1, 1)
    return ChainDiagnostics(float(length * halves.shape[1] / time), float(np.sqrt(pooled / within)))


def worst_mixing(states: ComplexArray, values: FloatArray) -> ChainDiagnostics:
    """The worst figures among the matrix elements, purity, entropy and a fidelity.

    `states` has the shape (draws, chains, d, d), and `values` holds their eigenvalues.
    """
    elements = to_coordinates(states)
    leading = np.linalg.eigh(states.mean(axis=(0, 1)))[1][:, -1]
    scalars = [
        (values**2).sum(axis=-1),
        shannon_terms(values).sum(axis=-1),
        (states @ leading @ leading.conj()).real,
    ]
    figures = [mixing(elements), *(mixing(_ranks(each)[..., None]) for each in scalars)]
    return ChainDiagnostics(min(each[0] for each in figures), max(each[1] for each in figures))


def _ranks(series: FloatArray) -> FloatArray:
    """Ranks mix as quantiles do, and are not swayed by a long tail."""
    return np.searchsorted(np.sort(series, axis=None), series).astype(float)
