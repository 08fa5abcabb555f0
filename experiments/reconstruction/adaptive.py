"""Tomography in rounds: a little of every setting, and then what narrows the interval most."""

import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import ClassVar

import numpy as np
from pydantic import PositiveFloat, PositiveInt
from qiskit import QuantumCircuit

from qdecide.circuits.reconstruction.calibration import CalibrationCircuits
from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.data.dataset import Dataset
from qdecide.estimators.design.allocation import apportion
from qdecide.estimators.design.rounds import FIRST_SHARE, Outlook, Shares, Standing, shots_guess
from qdecide.estimators.errors import InputError
from qdecide.estimators.reconstruction.estimate import EstimateWarning
from qdecide.estimators.reconstruction.result import StateEstimate
from qdecide.experiments.backends.device import Device
from qdecide.experiments.reconstruction.experiment import TomographyExperiment, TomographyStudy
from qdecide.experiments.reconstruction.schedule import Schedule, Tallies, probe_counts
from qdecide.experiments.runs.experiment import Choices, History, Round

# Tasks whose shots are multiples of this go to a device in one job.
_UNIT = 10
# The fewest shots of a setting, of a known state and of a sequence of gates in the first round.
_LEAST_SHOTS = np.array([2, 50, 20])


class AdaptiveStudy(TomographyStudy):
    """A request whose budget counts every shot, and may be only a cap.

    Attributes:
        precision: The run stops once no end of a 95% interval lies farther from its estimate.
    """

    unit: ClassVar[str] = "total shots"

    precision: PositiveFloat | None = None

    def resolve(self, device: Device, budget: int) -> "AdaptiveExperiment":
        each = max(1, budget // self.rows)
        adapts = self.has_question()
        if self.precision is not None and not adapts:
            raise InputError(
                "a precision needs all the settings that determine a state, and a target or "
                "observables unless the circuit's ideal state can be computed"
            )
        fields = self.choices_for(device, each)
        return AdaptiveExperiment(
            study=self, adapts=adapts, unit=_UNIT if each >= 200 else 1, **fields
        )


class AdaptiveExperiment(TomographyExperiment):
    """Each round's choices hold its settings and their shares of its shots.

    Attributes:
        adapts: Whether later rounds follow the data. Otherwise the settings keep their weights.
        unit: Every number of shots is a multiple of this.
    """

    kind: ClassVar[str] = "adaptive-tomography"

    study: AdaptiveStudy
    adapts: bool
    unit: PositiveInt

    def possible_variants(self) -> list[str]:
        if not self.adapts:
            return super().possible_variants()
        return [*super().possible_variants(), ""]

    def check_budget(self, budget: int) -> None:
        if budget < (least := 2 * int(self._counts @ _LEAST_SHOTS)):
            raise InputError(
                f"{self.study.rows:,} settings{' and their calibration' * bool(self.ratios)} need "
                f"at least {least:,} shots in all, not {budget:,}"
            )

    def next_round(self, history: History[Tallies]) -> Round | None:
        if history.remaining < self.unit:
            return None
        if not self.adapts:
            return self._round(history, self._even(history, self._weights), history.remaining)
        if not history.rounds:
            shots = self.first_shots(history.budget)
            return self._round(history, self._even(history, shots), int(shots @ self._counts))
        spent, precision = history.budget - history.remaining, self.study.precision
        standings = self._standings(history.scores)
        calibration = self._calibration_shots(history.scores)
        if precision is None:
            outlook = Outlook(standings, calibration, history.remaining, history.rng)
            return self._round(history, outlook.shares(history.remaining), history.remaining)
        if (excess := max(each.margin or 0 for each in standings) / precision) <= 1:
            return None
        guess = min(history.remaining, spent * max(0.1, (excess**2 - 1) / 3))
        outlook = Outlook(standings, calibration, guess, history.rng)
        step = outlook.step_towards(precision, spent, is_early=len(history.rounds) == 1)
        size = min(history.remaining, int(np.ceil(step / self.unit)) * self.unit)
        return self._round(history, outlook.shares(size), size) if size else None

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
        return np.asarray(np.ceil(np.maximum(shots, _LEAST_SHOTS) // 1 / self.unit) * self.unit)

    def forecast(self, budget: int) -> list[Round]:
        """List even rounds, as many as such a run usually takes, which use the whole budget."""
        history = History[Tallies](budget)
        rounds = 1 if not self.adapts else 2 if self.study.precision is None else 4
        sizes = self.unit * apportion(max(1, budget // self.unit), np.ones(rounds))
        shares = self._even(history, self._weights)
        return [self._round(history, shares, size) for size in sizes.tolist() if size]

    def schedule(self, size: int, choices: Choices) -> Schedule:
        units = size // self.unit
        each = np.floor(units * choices["calibration"] + 1e-6).astype(np.int64)
        shots = apportion(units - int(each @ self._counts[1:]), choices["shares"])
        return Schedule(
            choices["points"].astype(np.int64),
            choices["settings"],
            self.unit * shots,
            self.unit * int(each[0]),
            self.unit * int(each[1]),
            int(choices["round"]),
        )

    def predict(self, device: Device, circuits: Mapping[str, QuantumCircuit], budget: int) -> str:
        rehearsal = self.rehearsal(device, circuits)
        if not self.adapts:
            return rehearsal.of_schedule(self.schedule(budget, self.forecast(budget)[0].choices))
        return rehearsal.of_rounds(
            self.first_shots(budget) * (self._counts > 0), budget, self.study.precision
        )

    def remarks(self, point: int, data: Dataset, shots: int, estimate: StateEstimate) -> list[str]:
        remarks, precision = super().remarks(point, data, shots, estimate), self.study.precision
        if self.adapts and self.study.povm is None:
            remarks.append(
                "The settings were chosen for what was asked, so other quantities are less precise "
                "than under equal shots."
            )
        if precision is not None and self.study.margin(point, estimate) > precision:
            remarks.append(
                f"The precision of {precision:g} was not reached: the run met its cap on shots, "
                "or errors of the calibration that no further shots remove."
            )
        return remarks

    @cached_property
    def _counts(self) -> FloatArray:
        """The numbers of settings over all points, of known states and of sequences of gates."""
        probes = CalibrationCircuits(self.study.readout).counts if self.ratios else (0, 0)
        return np.array([self.study.rows, *probes], dtype=float)

    @property
    def _weights(self) -> FloatArray:
        """The shots of a setting, a known state and a sequence, where nothing else decides."""
        weights = np.array([1, *(self.ratios or (0, 0))], dtype=float)
        if self.ratios and self.study.repeats is None:
            # The usual calibration would take most of a small state's shots, so it gets a third.
            weights[1:] *= min(1, self._counts[0] / 2 / (weights[1:] @ self._counts[1:]))
        return weights

    def _even(self, history: History[Tallies], shots: FloatArray) -> Shares:
        study = self.study
        settings = self.drawn(history).get("settings", study.settings)
        weights = np.ones(len(settings)) if study.weights is None else study.weights
        calibration = (shots * self._counts)[1:]
        return Shares([settings] * study.points, [shots[0] * weights] * study.points, calibration)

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
        blocks = apportion(units, np.ones(-(-size // self.block_shots)))
        return Round(sizes=(self.unit * blocks).tolist(), choices=choices)

    def _standings(self, scores: Sequence[Tallies]) -> list[Standing]:
        study, standings = self.study, []
        spent: list[dict[bytes, float]] = [defaultdict(float) for _ in range(study.points)]
        for row in (row for score in scores for row in score.rows):
            spent[row.point][row.setting.tobytes()] += row.shots
        for point, data in enumerate(self.datasets(scores, self.calibration(scores))):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", EstimateWarning)
                fit = self.quick_estimate(data)
            settings = np.array([np.frombuffer(key) for key in spent[point]])
            shots = np.array(list(spent[point].values()))
            question = study.question(point, fit.crossfit.state, fit.detectors)
            margin = None if study.precision is None else study.margin(point, fit)
            standings.append(Standing(question, settings, shots, data.shots / shots.sum(), margin))
        return standings

    def _calibration_shots(self, scores: Sequence[Tallies]) -> FloatArray | None:
        if self.ratios is None:
            return None
        probes, shots = CalibrationCircuits(self.study.readout).probes, np.zeros(2)
        for probe, table in probe_counts(scores).items():
            shots[0 if probes[probe].is_known_state else 1] += table[0].sum()
        return shots
