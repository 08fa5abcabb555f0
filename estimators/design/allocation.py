"""Sharing out shots: among settings, and between a state and its calibration."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.data.calibration import (
    Calibration,
    Detector,
    ideal_effects,
)
from qdecide.estimators.data.calibration.gates import expected_heights, fit_gate_errors
from qdecide.estimators.data.effects import tensor_products
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.reconstruction.fisher import inner

# For a state and its detectors, how each of their sources of error would move it.
ShiftsOf: TypeAlias = Callable[[ComplexArray, Sequence[Detector]], Iterable[ComplexArray]]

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


def calibration_variances(
    state: ComplexArray, operators: ComplexArray, detectors: Sequence[Detector], shifts: ShiftsOf
) -> FloatArray:
    """Find what a calibration adds to the variance of some expectations.

    Args:
        state: The state, about.
        operators: A stack of Hermitian matrices.
        detectors: The calibrated measurement of each system.
        shifts: Gives their sources of error.

    Returns:
        A column for each operator. The rows are from the shot noise of the known states, from that
        of the repeated gates, and from what no shots remove.
    """

    def variance(*, known: bool, gates: bool) -> FloatArray:
        kept = [
            replace(
                each,
                shots=each.shots if known else np.full(len(each.shots), np.inf),
                gate_errors=None if each.gate_errors is None else each.gate_errors * [[1], [gates]],
            )
            for each in detectors
        ]
        squares = (inner(shift, operators) ** 2 for shift in shifts(state, kept))
        return sum(squares, np.zeros(len(operators)))

    floor = variance(known=False, gates=False)
    parts = variance(known=True, gates=False) - floor, variance(known=False, gates=True) - floor
    return np.array([*parts, floor]).clip(0)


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
