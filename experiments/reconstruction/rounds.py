"""How tomography spends its budget: on all settings alike, or where they narrow an interval."""

import warnings
from collections import defaultdict
from functools import cached_property
from typing import Any

import numpy as np
from pydantic import NonNegativeFloat, PositiveInt

from qdecide.circuits.reconstruction.calibration import CalibrationCircuits
from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.dataset import Dataset
from qdecide.estimators.design.allocation import (
    FIRST_SHARE,
    Outlook,
    Shares,
    Standing,
    apportion,
    shots_guess,
)
from qdecide.estimators.errors import InputError
from qdecide.estimators.reconstruction import EstimateWarning, StateEstimate, estimate_state
from qdecide.experiments.reconstruction.request import TomographyRequest
from qdecide.experiments.reconstruction.schedule import (
    Schedule,
    Tallies,
    added,
    datasets,
    measured_calibration,
)
from qdecide.experiments.runs.experiment import Choices, Experiment, History, Round, equal_parts

# The most bits that one block reads, which bounds its memory and its time.
_BLOCK_BITS = 2**25
# The fewest shots of a setting, of a known state and of a sequence of gates in the first round.
_LEAST_SHOTS = np.array([2, 50, 20])


class TomographyRounds(Experiment[Tallies, Any]):
    """The part of tomography that chooses rounds, and turns each of their blocks into a schedule.

    Where the budget counts the shots of a setting, there is one round. Where it counts every shot,
    each round's choices hold its settings and their shares.

    Attributes:
        ratios: The shots of each known state and of each sequence of gates, over those of a
            setting. None means that the run does not calibrate.
        saved: The user's calibration, for the run's qubits in their order.
        adapts: Whether later rounds follow the data. Otherwise the settings keep their weights.
        unit: Under a total, every number of shots is a multiple of this.
    """

    study: TomographyRequest
    ratios: tuple[NonNegativeFloat, NonNegativeFloat] | None = None
    saved: Calibration | None = None
    adapts: bool = False
    unit: PositiveInt = 1

    def check_budget(self, budget: int) -> None:
        if self.study.is_total and budget < (least := 2 * int(self._counts @ _LEAST_SHOTS)):
            raise InputError(
                f"{self.study.rows:,} settings{' and their calibration' * bool(self.ratios)} need "
                f"at least {least:,} shots in all, not {budget:,}"
            )

    def block_sizes(self, budget: int) -> list[int]:
        most = _BLOCK_BITS // max(16, self.study.readout.bits)
        if not self.study.is_total:
            return equal_parts(budget, most // int(self._counts @ self._weights) or 1)
        units = apportion(budget // self.unit, np.ones(-(-budget // most)))
        return [self.unit * each for each in units.tolist()]

    def next_round(self, history: History[Tallies]) -> Round | None:
        size, precision = history.remaining, self.study.precision
        if not self.study.is_total:
            return Round(sizes=self.block_sizes(size), choices=self.drawn(history))
        if size < self.unit:
            return None
        if not self.adapts:
            return self._round(history, self._even(history, self._weights), size)
        if not history.rounds:
            shots = self.first_shots(history.budget)
            return self._round(history, self._even(history, shots), int(shots @ self._counts))
        counts, spent = added(history.scores), history.budget - size
        standings, calibration = self._standings(counts), self._calibration_shots(counts)
        if precision is None:
            outlook = Outlook(standings, calibration, size, history.rng)
        elif (excess := max(each.margin or 0 for each in standings) / precision) > 1:
            guess = min(size, spent * max(0.1, (excess**2 - 1) / 3))
            outlook = Outlook(standings, calibration, guess, history.rng)
            step = outlook.step_towards(precision, spent, is_early=len(history.rounds) == 1)
            size = min(size, int(np.ceil(step / self.unit)) * self.unit)
        else:
            return None
        return self._round(history, outlook.shares(size), size) if size else None

    def forecast(self, budget: int) -> list[Round]:
        """List the first round, and as many even ones as such a run usually takes after it."""
        first = self.next_round(History(budget))
        # A small extension of a run may not hold a round as large as the first.
        rounds = [first] if first is not None and sum(first.sizes) <= budget else []
        history = History[Tallies](budget)
        if units := History(budget, rounds).remaining // self.unit or int(not rounds):
            sizes = apportion(units, np.ones(1 if self.study.precision is None else 3))
            shares = self._even(history, self._weights)
            rounds += [self._round(history, shares, self.unit * n) for n in sizes.tolist() if n]
        return rounds

    def schedule(self, size: int, choices: Choices) -> Schedule:
        """Say what a block measures, given its size and the choices of its round."""
        if not self.study.is_total:
            settings, weights = self._listed(choices)
            known, gates = np.ceil(size * self._weights[1:] - 1e-6).astype(int).tolist()
            return Schedule(
                np.repeat(np.arange(self.study.points), len(settings)),
                np.tile(settings, (self.study.points, 1)),
                np.tile(np.rint(size * weights).astype(np.int64), self.study.points),
                known,
                gates,
            )
        units = size // self.unit
        each = np.floor(units * choices["calibration"] + 1e-6).astype(np.int64)
        shots = self.unit * apportion(units - int(each @ self._counts[1:]), choices["shares"])
        points, (known, gates) = choices["points"].astype(np.int64), (self.unit * each).tolist()
        return Schedule(points, choices["settings"], shots, known, gates, int(choices["round"]))

    def drawn(self, history: History[Tallies]) -> dict[str, FloatArray]:
        """Draw a random subset of the settings, if one was asked for, once for the whole run."""
        if self.study.subset is None:
            return {}
        first = History[Tallies](history.budget, seed=history.seed)
        rows = first.rng.choice(len(self.study.settings), self.study.subset, replace=False)
        return {"settings": self.study.settings[np.sort(rows)]}

    def first_shots(self, budget: int) -> FloatArray:
        """Size the first round: the shots of a setting, of a known state and of a sequence."""
        if self.study.precision is not None:
            likely = self.study.points * shots_guess(self.study.precision, 0.1)
            # A nearly perfect state needs far fewer shots than that, so start small.
            likely = min(likely, max(100_000, 2000 * self.study.rows))
            budget = min(budget, max(likely, 200 * self.study.rows))
        shares = np.array([FIRST_SHARE, 0.03 if self.study.povm is None else FIRST_SHARE, 0.006])
        # About half of the shots will go to a calibration, if there is one.
        shares[0] /= 2 if self.ratios else 1
        shots = budget * shares / self._counts.clip(1)
        shots = np.maximum(shots, _LEAST_SHOTS) // 1 * (self._counts > 0)
        return np.asarray(np.ceil(shots / self.unit) * self.unit)

    def calibration(self, counts: Tallies, **place: Any) -> Calibration | None:
        """Return the run's own calibration so far, under any given `place`, or the saved one."""
        return measured_calibration(counts, **place) if counts.probes else self.saved

    def quick_estimate(self, data: Dataset) -> StateEstimate:
        """Estimate one state between rounds, with the intervals that its result would have."""
        return estimate_state(data, method="linear")

    @cached_property
    def _counts(self) -> FloatArray:
        """The numbers of settings over all points, of known states and of sequences of gates."""
        probes = CalibrationCircuits(self.study.readout).counts if self.ratios else (0, 0)
        return np.array([self.study.rows, *probes], dtype=float)

    @property
    def _weights(self) -> FloatArray:
        """The shots of a setting, a known state and a sequence, where nothing else decides."""
        weights = np.array([1, *(self.ratios or (0, 0))], dtype=float)
        if self.ratios and self.study.is_total and self.study.repeats is None:
            # The usual calibration would take most of a small state's shots, so it gets a third.
            weights[1:] *= min(1, self._counts[0] / 2 / (weights[1:] @ self._counts[1:]))
        return weights

    def _listed(self, choices: Choices) -> tuple[FloatArray, FloatArray]:
        """The settings that were listed or drawn, and their shots over the most that any gets."""
        settings, weights = choices.get("settings", self.study.settings), self.study.weights
        return settings, np.ones(len(settings)) if weights is None else weights / weights.max()

    def _even(self, history: History[Tallies], shots: FloatArray) -> Shares:
        (settings, weights), points = self._listed(self.drawn(history)), self.study.points
        calibration = (shots * self._counts)[1:]
        return Shares([settings] * points, [shots[0] * weights] * points, calibration)

    def _round(self, history: History[Tallies], shares: Shares, size: int) -> Round:
        shots, units = np.concatenate(shares.shots), size // self.unit
        total = shots.sum() + shares.calibration.sum()
        # A setting that would get next to nothing is left out, if it has been measured before.
        used = shots * units >= total / 2 if self.adapts and history.rounds else shots > 0
        used[shots.argmax()] = True
        points = np.repeat(np.arange(len(shares.shots)), [len(each) for each in shares.shots])
        choices = {
            "points": points[used],
            "settings": np.concatenate(shares.settings)[used],
            "shares": shots[used] + 1e-300,
            "calibration": shares.calibration / total / self._counts[1:].clip(1),
            "round": np.array(len(history.rounds)),
        }
        return Round(sizes=self.block_sizes(size), choices=choices)

    def _standings(self, counts: Tallies) -> list[Standing]:
        study, standings = self.study, []
        spent: list[dict[bytes, float]] = [defaultdict(float) for _ in range(study.points)]
        for row in counts.rows:
            spent[row.point][row.setting.tobytes()] += row.shots
        for point, data in enumerate(datasets(counts, study, self.calibration(counts))):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", EstimateWarning)
                fit = self.quick_estimate(data)
            settings = np.array([np.frombuffer(key) for key in spent[point]])
            shots = np.array(list(spent[point].values()))
            question = study.question(point, fit.crossfit.state, fit.detectors)
            margin = None if study.precision is None else study.margin(point, fit)
            standings.append(Standing(question, settings, shots, data.shots / shots.sum(), margin))
        return standings

    def _calibration_shots(self, counts: Tallies) -> FloatArray | None:
        """The shots that all known states and all sequences of gates have had in this run."""
        probes = CalibrationCircuits(self.study.readout).probes
        kinds = [not probes[probe].is_known_state for probe in counts.probes]
        shots = [table[0].sum() for table in counts.probes.values()]
        return np.bincount(kinds, shots, minlength=2).astype(float) if shots else None
