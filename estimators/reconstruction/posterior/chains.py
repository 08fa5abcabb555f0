"""Several Markov chains that move as one stack, and the tuning that they share."""

import math
from dataclasses import dataclass

import numpy as np

from qdecide.estimators.arrays import ComplexArray, dagger
from qdecide.estimators.data.likelihood import Likelihood
from qdecide.estimators.errors import QdecideError
from qdecide.estimators.progress import report_progress
from qdecide.estimators.reconstruction.posterior.dynamics import (
    InverseMetric,
    LogPosterior,
    Transition,
    transition,
)
from qdecide.estimators.reconstruction.posterior.priors import SpectralPrior

ACCEPTANCE = 0.75
# An eigenvalue's knee, in standard errors.
KNEE = 0.4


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
