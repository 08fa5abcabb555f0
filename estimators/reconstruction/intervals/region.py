"""The states that the counts allow, and the extremes of a function among them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg
from scipy.special import gammaincinv

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.choi import nearest_channel
from qdecide.estimators.coordinates import to_coordinates, to_matrices
from qdecide.estimators.data.likelihood import Likelihood
from qdecide.estimators.progress import report_progress
from qdecide.estimators.reconstruction.fisher import Fisher, inner
from qdecide.estimators.reconstruction.goodness import fitted_parameters
from qdecide.estimators.reconstruction.intervals.crossfit import CrossFit
from qdecide.estimators.reconstruction.point_fits import maximum_likelihood
from qdecide.estimators.reconstruction.subsystems import Subsystem
from qdecide.estimators.reconstruction.witnesses import Witness
from qdecide.estimators.states import haar_vectors, projectors

# The most by which the reward falls from one stage of a search to the next.
STAGE_RATIO = 5.0


def unmeasured_part(crossfit: CrossFit, operator: ComplexArray) -> ComplexArray:
    """The part of a Hermitian matrix that is orthogonal to all that the settings measure."""
    likelihood = crossfit.likelihood
    if not likelihood.undetermined:
        return np.zeros_like(operator)
    fisher = Fisher(likelihood, crossfit.state, np.sign(likelihood.shots), uniform=True)

    def apply(point: FloatArray) -> FloatArray:
        return to_coordinates(fisher.apply(fisher.constraint(to_matrices(point))))

    # From zero, conjugate gradients never leave the measured directions.
    wanted = to_coordinates(fisher.constraint(operator))
    normal, size = LinearOperator((len(wanted),) * 2, apply, dtype=float), np.linalg.norm(wanted)
    measured, _ = cg(normal, apply(wanted), rtol=1e-11, atol=1e-13 * size)
    rest = wanted - measured
    return to_matrices(rest * (np.linalg.norm(rest) > 1e-6 * size))


def unmeasured_parameters(crossfit: CrossFit, part: Subsystem) -> int:
    """How many parameters of a part of the state the settings do not measure."""
    if not part.qubits or not crossfit.likelihood.undetermined:
        return crossfit.likelihood.undetermined
    dataset = crossfit.likelihood.dataset
    if len(dataset.dims) == part.width and not crossfit.likelihood.cells.is_listed:
        return Likelihood.of(replace(dataset, calibration=None).marginal(part.qubits)).undetermined
    size, rng = 4 ** len(part.qubits), np.random.default_rng(0)
    # Random operators on the part leave independent remainders, until those span all that is left.
    remainders: list[FloatArray] = []
    while True:
        operator = part.embed(to_matrices(rng.standard_normal(size)))
        rest = to_coordinates(part.reduce(unmeasured_part(crossfit, operator)))
        size_before = np.linalg.norm(rest)
        for earlier in remainders:
            rest -= (rest @ earlier) * earlier
        if np.linalg.norm(rest) <= 1e-5 * size_before:
            return len(remainders)
        remainders.append(rest / np.linalg.norm(rest))


@dataclass(frozen=True, eq=False)
class Region:
    """The states that a likelihood ratio test does not reject."""

    crossfit: CrossFit
    level: float

    def highest(self, witness: Witness, width: float, starts: int = 1) -> float:
        """The most that a function takes in the region, given by its tangents and its whole range.

        Any reward r for the function f gives the bound f + (allowed - lost)/r, from the state that
        maximises the log-likelihood plus r f, and loses `lost` nats. That is certain for a concave
        f. A convex one has local maxima, so it takes several `starts`.
        """
        searches = (self._search(witness, width, start) for start in range(starts))
        return max(min(bound for bound, _ in search) for search in searches)

    def extreme_state(self, witness: Witness, width: float) -> ComplexArray:
        """A state near the edge of the region, where the function is about highest."""
        *_, (_, state) = self._search(witness, width, 0)
        return state

    def _search(
        self, witness: Witness, width: float, start: int
    ) -> Iterator[tuple[float, ComplexArray]]:
        """Bounds and their states, under rewards that fall until the state enters the region.

        Coming from outside, the state crosses the unmeasured directions while that is still easy.
        """
        likelihood, centre = self.crossfit.likelihood, self.crossfit.state
        pure = projectors(haar_vectors(likelihood.dim, (), np.random.default_rng(start)))
        if likelihood.input_dim > 1:
            pure = nearest_channel(pure, likelihood.input_dim)
        state, blur = (0.9 * pure + 0.1 * centre if start else 0.1 * pure + 0.9 * centre), 0.0
        reward = max(likelihood.total, 100 * self._allowed) / width
        first = reward
        while True:
            state = maximum_likelihood(
                likelihood,
                tolerance=1e-2 * self._allowed**0.5 + 1e-5 * reward * width,
                start=(1 - blur) * state + blur * centre,
                bonus=lambda each, reward=reward: reward * witness(each),  # type: ignore[misc]
            )
            lost = self._best - float(likelihood.evaluate(state)[0])
            yield float(inner(witness(state), state)) + (self._allowed - lost) / reward, state
            done = np.log(first / reward)
            left = np.log(max(lost / self._allowed / 1.3, 1)) / 2
            report_progress("Searching the states that the data allow", done, done + left)
            if not left or reward * width < self._allowed / 10:
                return
            reward /= min((lost / self._allowed) ** 0.5 * 1.05, STAGE_RATIO)
            # An eigenvalue that has reached zero could not grow again.
            blur = 0.05

    @cached_property
    def _best(self) -> float:
        return float(self.crossfit.likelihood.evaluate(self.crossfit.most_likely)[0])

    @cached_property
    def _allowed(self) -> float:
        """The nats by which the true state may fall below the most likely one."""
        fitted = fitted_parameters(self.crossfit.likelihood, self.crossfit.most_likely)
        return float(gammaincinv(max(fitted, 1) / 2, self.level))
