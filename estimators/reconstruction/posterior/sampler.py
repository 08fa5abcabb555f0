"""Draws from the posterior: tune the chains, then run them until they have mixed."""

import math
from dataclasses import dataclass, replace

import numpy as np

from qdecide.estimators.arrays import ComplexArray
from qdecide.estimators.data.likelihood import Likelihood
from qdecide.estimators.progress import report_progress
from qdecide.estimators.reconstruction.point_fits import maximum_likelihood
from qdecide.estimators.reconstruction.posterior.chains import Budget, Chains
from qdecide.estimators.reconstruction.posterior.convergence import worst_mixing
from qdecide.estimators.reconstruction.posterior.priors import SpectralPrior
from qdecide.estimators.states import from_spectrum, haar_unitaries

MAX_R_HAT = 1.05
# Beyond this R-hat, the chains' disagreement is a visible part of the draws' spread.
POOR_R_HAT = 1.2
# Fewer draws cannot show whether they have mixed.
LEAST_DRAWS = 240
# Chains that need more draws than this for an independent one get longer trajectories.
SLOWEST = 10
# A sampler that does not insist takes about this many times the least number of draws at most.
EFFORT = 2
# It goes on with poorly mixed chains until their steps times the dimension reach this, or
# four times this where it can still explore with fewer shots.
RETRIED_WORK = 40_000
# Rather than trajectories longer than this, an undetermined state is explored with fewer shots.
LONGEST_EXPLORING = 25
# Exploring a larger state takes minutes, so a sampler that does not insist starts from a fit.
EXPLORED_DIM = 16
# The factor in shots between two stages of annealing.
ANNEALING_RATIO = 4.0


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

    def _settles(self, r_hat: float, dim: int, longest: float) -> bool:
        """Whether chains that have not mixed will do. Small ones are cheap to try again."""
        has_choice = r_hat > POOR_R_HAT or longest < math.inf
        allowed = RETRIED_WORK * (1 if longest == math.inf else 4)
        return not self.insists and not (has_choice and self.budget.spent * dim < allowed)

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
                if is_mixed or (is_spent and self._settles(r_hat, likelihood.dim, longest)):
                    report = Convergence(worth, r_hat, chains.count, self.budget.spent)
                    return draws.reshape(-1, *draws.shape[2:]), report
                growth = 1.05 * self.effective_draws / max(worth, 1)
                wanted = int(wanted * np.clip(growth, 1.15, 2))
            # Such chains diffuse, so the distance that they cover grows as a square root. Where
            # the state is determined, the likelier cause is a tuning made too far from the bulk.
            duration *= min((slowness / 2) ** 0.5, math.inf if likelihood.undetermined else 2)
            starts = chains.point.state
        return None
