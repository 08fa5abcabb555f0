"""How many shots the next round of an experiment takes, and where they go."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.design.allocation import ErrorBudget
from qdecide.estimators.design.optimal import MAX_TILTED_QUBITS, Allocation, Question

# Half the width of a 95% interval, in standard errors.
QUANTILE = 1.96
# The first round, which measures every setting alike, takes this share of the shots.
FIRST_SHARE = 0.1
# The least and the most that a round may be, over all earlier ones. The second may be larger.
_LEAST_GROWTH, _MOST_GROWTH, _FIRST_GROWTH = 0.1, 3, 10
# How many times lower the variance must be in new bases.
_CLEARLY_BETTER = 1.1


@dataclass(frozen=True)
class Standing:
    """How far the measurement of one state has come.

    Attributes:
        question: What is wanted of it, at the fit so far.
        settings: The settings that were measured.
        spent: The shots that each had.
        kept: The share of the shots that post-selection keeps.
        margin: The farthest that an end of its intervals now lies from the estimate, if known.
    """

    question: Question
    settings: FloatArray
    spent: FloatArray
    kept: float = 1.0
    margin: float | None = None


class Shares(NamedTuple):
    """The shots of one round, which need not be whole.

    Attributes:
        settings: For each state, its settings.
        shots: For each state, the shots of each setting.
        calibration: The shots of all known states, and of all sequences of repeated gates.
    """

    settings: Sequence[FloatArray]
    shots: Sequence[FloatArray]
    calibration: FloatArray


class Outlook:
    """The best settings for some states, and how their variances fall with further shots.

    All states are brought to the same variance, and share one calibration.

    Args:
        standings: The states.
        calibration: The shots that all known states and all sequences of gates have had, or None
            if the calibration cannot be extended.
        shots: About how many further shots there will be. The settings are chosen for that many.
        rng: Draws the starts of the search for bases.

    Attributes:
        budget: The variance, in parts for the states and for the calibration.
    """

    def __init__(
        self,
        standings: Sequence[Standing],
        calibration: FloatArray | None,
        shots: float,
        rng: np.random.Generator,
    ) -> None:
        self._allocations: list[Allocation] = []
        each, parts = shots / len(standings), []
        for standing in standings:
            allocation, others = _best_allocation(standing, each, rng)
            self._allocations.append(allocation)
            so_far = standing.question.variances(standing.settings, standing.spent)
            now, then = (v.max() / standing.kept + 1e-300 for v in (so_far, allocation.variances))
            # Rare errors make an interval wider than its variance alone would.
            observed = None if standing.margin is None else (standing.margin / QUANTILE) ** 2
            scale = 1.0 if observed is None else max(0.8, observed / (now + others.sum()))
            # The shots so far are worth `worth` shots in the chosen settings.
            worth = each / max(now / then - 1, 1e-3)
            parts.append([scale * now * worth, worth, *scale * others])
        costs, worths, *rest = np.transpose(parts)
        self._states = ErrorBudget(costs**2, worths)
        known, gates, floor = np.max(rest, axis=1)
        own = np.array([costs.sum()]), np.array([worths.sum()])
        if calibration is None:
            self.budget = ErrorBudget(*own, known + gates + floor)
        else:
            costs = np.append(own[0], calibration * (known, gates))
            self.budget = ErrorBudget(costs, np.append(own[1], calibration), floor)

    def shares(self, shots: float) -> Shares:
        """Share out further shots among the states' settings and the calibration."""
        states, *calibration = self.budget.split(shots)
        parts = zip(self._allocations, self._states.split(states), strict=True)
        return Shares(
            [each.settings for each in self._allocations],
            [part * allocation.shares for allocation, part in parts],
            np.array(calibration or (0.0, 0.0)),
        )

    def step_towards(self, precision: float, spent: int, *, is_early: bool) -> float:
        """Size the next round of a run that is to end at a precision.

        Args:
            precision: How far an end of a 95% interval may lie from the estimate.
            spent: The shots so far.
            is_early: Whether only the first round is known, whose floor is too rough to stop at.

        Returns:
            The shots. There are none if nearly all of the variance is such as no shots remove.
        """
        floor = self.budget.floor
        wanted = max((precision / QUANTILE) ** 2, 1.1 * floor)
        if not is_early and 1.1 * floor == wanted and self.budget.variance(0) < 1.2 * floor:
            return 0.0
        # A forecast from few shots errs on the high side, so a long way is gone by halves.
        needed = self.budget.shots_for(wanted)
        step = min(1.05 * needed, max(spent, needed / 2))
        most = _FIRST_GROWTH if is_early else _MOST_GROWTH
        return float(np.clip(step, _LEAST_GROWTH * spent, most * spent))


def _best_allocation(
    standing: Standing, shots: float, rng: np.random.Generator
) -> tuple[Allocation, FloatArray]:
    """The allocation, with what the calibration then adds to the variance.

    New bases must be clearly better than the settings so far, since their gain partly fits the
    noise of a rough state. A tilted one also takes two pulses, which doubles the gates' error.
    """
    question, options = standing.question, []
    others = question.calibration_variances().max(axis=1)
    can_tilt = question.tilts and 0 < standing.settings.shape[1] <= 2 * MAX_TILTED_QUBITS
    for tilts in (False, True)[: 1 + can_tilt]:
        asked = replace(question, tilts=tilts)
        allocation = asked.allocate(standing.settings, standing.spent, shots, rng)
        growth = (1 + allocation.shares @ question.tilted(allocation.settings)) ** 2
        variance = allocation.variances.max() / standing.kept * (_CLEARLY_BETTER if tilts else 1)
        options.append((variance + growth * others[2], allocation, others * (1, growth, growth)))
    return min(options, key=itemgetter(0))[1:]


def shots_guess(precision: float, spread: float) -> int:
    """Count the shots that give a precision, if one shot has the variance `spread`."""
    return int(spread * (QUANTILE / precision) ** 2) + 1


def as_fitted(state: ComplexArray, shots: float) -> ComplexArray:
    """Mix in the few errors that a fit to so many shots of a state could not rule out."""
    share = min(0.5, 4 / shots)
    return (1 - share) * state + share * np.eye(len(state)) / len(state)
