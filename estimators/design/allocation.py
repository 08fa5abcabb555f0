"""Sharing out shots: among rounds and settings, and between a state and its calibration."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.data.calibration import (
    Calibration,
    ideal_effects,
)
from qdecide.estimators.data.calibration.gates import expected_heights, fit_gate_errors
from qdecide.estimators.data.effects import tensor_products
from qdecide.estimators.design.optimal import MAX_TILTED_QUBITS, Allocation, Question
from qdecide.estimators.measurements.povm import Povm

# Half the width of a 95% interval, in standard errors.
QUANTILE = 1.96
# The first round, which measures every setting alike, takes this share of the shots.
FIRST_SHARE = 0.1
# The least and the most that a round may be, over all earlier ones. The second may be larger.
_LEAST_GROWTH, _MOST_GROWTH, _FIRST_GROWTH = 0.1, 3, 10
# How many times lower the variance must be in new bases.
_CLEARLY_BETTER = 1.1
# What each known state gets beside 1000 shots of each Pauli setting.
_USUAL_KNOWN_SHOTS = 10_000
_LEAST_GATE_SHOTS = 200


def calibration_ratios(
    shots: int, settings: int, known_states: int, repeats: int | None = None
) -> tuple[float, float]:
    """Size a calibration for the whole state, so that its errors about match the state's own.

    Args:
        shots: The shots of each setting.
        settings: The number of settings.
        known_states: Two for a plain readout, or six and more for a POVM.
        repeats: The first ratio, if the user chose it.

    Returns:
        The shots of each known state, and of each sequence of repeated gates, over `shots`.
    """
    if repeats is not None:
        known = float(repeats)
    elif known_states == 2:
        known = max(10.0, settings // 10)
    else:
        known = min(4, max(0.4, _USUAL_KNOWN_SHOTS / shots)) * 6 / known_states
    # Repetition magnifies a gate's error, so far fewer shots will do.
    return known, max(known / 10, min(known, _LEAST_GATE_SHOTS / shots))


def apportion(total: int, shares: FloatArray) -> IntArray:
    """Cut a whole number into whole parts, each within 1 of its share.

    Args:
        total: The number.
        shares: Weights from 0 up.

    Returns:
        The parts, which add up to `total`.

    Examples:
        >>> apportion(10, np.array([0.5, 0.27, 0.23])).tolist()
        [5, 3, 2]
    """
    exact = total * shares / shares.sum()
    parts: IntArray = np.floor(exact).astype(np.int64)
    parts[np.argsort(parts - exact, kind="stable")[: total - parts.sum()]] += 1
    return parts


class ErrorBudget(NamedTuple):
    """A variance of the form `floor + Σ costs / shots`, over the parts of an experiment.

    Attributes:
        costs: Each part's variance times its shots.
        spent: The shots that each part already has.
        floor: The variance that no shots remove.
    """

    costs: FloatArray
    spent: FloatArray
    floor: float = 0.0

    def split(self, shots: float) -> FloatArray:
        """Share out further shots, so that the variance is least.

        Each part ends with shots in proportion to the root of its cost, unless it has more.
        """
        roots, is_open = np.sqrt(self.costs) + 1e-150, np.ones(len(self.costs), dtype=bool)
        while True:
            further = (
                roots * (shots + self.spent[is_open].sum()) / roots[is_open].sum() - self.spent
            )
            if is_open.sum() == 1 or (further[is_open] >= 0).all():
                return np.asarray(np.where(is_open, further, 0).clip(0))
            is_open[np.where(is_open, further, np.inf).argmin()] = False

    def variance(self, shots: float) -> float:
        """Predict the variance after so many further shots."""
        return self.floor + float((self.costs / (self.spent + self.split(shots))).sum())

    def repeated(self, times: float) -> "ErrorBudget":
        """Take the first part so many times over, as for a sweep that shares the other parts."""
        factors = np.append(times, np.ones(len(self.costs) - 1))
        return ErrorBudget(self.costs * factors, self.spent * factors, self.floor)

    def shots_for(self, variance: float) -> float:
        """Find the further shots that reach a variance. They are infinite below the floor."""
        from scipy.optimize import brentq

        if variance <= self.floor:
            return np.inf
        if self.variance(0) <= variance:
            return 0.0
        enough = 2 * np.sqrt(self.costs).sum() ** 2 / (variance - self.floor)
        return float(brentq(lambda shots: self.variance(shots) - variance, 0, enough))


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


def expected_calibration(
    povm: Povm | None,
    readout_errors: Sequence[float],
    gate_errors: Sequence[float],
    known_shots: float,
    gate_shots: float,
) -> Calibration:
    """Make up the calibration that a device would give, to plan a run with.

    Args:
        povm: The POVM on each system, or None for a plain readout.
        readout_errors: The probability that each qubit is misread, followed by any ancillas'.
        gate_errors: The error rate of each qubit's single-qubit gates.
        known_shots: The shots of each known state.
        gate_shots: The shots of each sequence of repeated gates.

    Returns:
        The expected counts. A POVM's gates are taken as perfect, and its misreadings as uniform.
    """
    shots = np.array([known_shots, known_shots, *[gate_shots] * 3])[:, None]
    sequences = [
        shots * (1 + np.outer((1 - 2 * misread) * expected_heights(error), [1, -1])) / 2
        for misread, error in zip(readout_errors, gate_errors, strict=False)
    ]
    tables = [each[:2] for each in sequences]
    if povm is not None:
        qubits = povm.dim.bit_length() - 1
        ideal = povm.probabilities(tensor_products([ideal_effects(None)] * qubits))
        bits = len(readout_errors) * qubits / len(gate_errors)
        kept = (1 - np.mean(readout_errors)) ** bits
        table = known_shots * (kept * ideal + (1 - kept) / len(povm))
        tables = [table] * (len(gate_errors) // qubits)
    fitted = [fit_gate_errors(each) for each in sequences]
    return Calibration(counts=[np.ceil(table - 0.1) for table in tables], gate_errors=fitted)
