"""The settings and shares of shots that estimate some expectations best: a c-optimal design."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.checks import TOLERANCE
from qdecide.estimators.data.calibration import Detector, each_state_shift
from qdecide.estimators.data.calibration.gates import pulses_for
from qdecide.estimators.data.dataset import Dataset
from qdecide.estimators.data.likelihood import Likelihood
from qdecide.estimators.data.records import CountRecord
from qdecide.estimators.design.bases import axes_of, measurement_at
from qdecide.estimators.measurements.measurement import Measurement
from qdecide.estimators.progress import report_progress
from qdecide.estimators.reconstruction.fisher import Constraint, Fisher, inner
from qdecide.estimators.states import purity

# Beyond this, thousands of tilted bases would be needed, and Pauli settings alone are weighed.
MAX_TILTED_QUBITS = 5
_SEARCHES, _SEARCHES_AT_THE_LIMIT = 14, 10
# The updates of the shares before each search for bases, and after the last.
_UPDATES, _LAST_UPDATES = 4, 16
# One half is sure to converge and one oscillates.
_POWER = 0.75
_CLIMBS = 20
# An axis this close to Z or to the equator is as good as one exactly there.
_NEAR = 0.06
_OFF_AXIS = 1e-3


@dataclass(frozen=True)
class Allocation:
    """Settings, with the part of some further shots that each gets.

    Attributes:
        settings: A row for each setting. Those that were already measured come first.
        shares: Their shares, which add up to 1.
        variances: The predicted variance of each expectation, once the shots are taken.
    """

    settings: FloatArray
    shares: FloatArray
    variances: FloatArray


@dataclass(frozen=True)
class Question:
    """Expectations $Tr C ρ$ to estimate, near a state that is roughly known.

    A process fits too. Its Choi state is measured in product bases, where the basis of an input
    qubit stands for preparing each of its two conjugate states equally often.

    Attributes:
        state: The rough state, of full rank.
        operators: The stack of Hermitian matrices C. The largest of their variances counts.
        detectors: The calibrated measurement of each system, the most significant first.
        constraint: The projection on the ways in which the state may move, as `Fisher` takes it.
        measurement: Says what a setting measures. By default it is a product basis.
        shifts: Gives the sources of error of the detectors.
        tilts: Whether new bases may enter.
    """

    state: ComplexArray
    operators: ComplexArray
    detectors: Sequence[Detector] = ()
    constraint: Constraint | None = None
    measurement: Callable[[FloatArray], Measurement] = measurement_at
    shifts: Callable[[ComplexArray, Sequence[Detector]], Iterable[ComplexArray]] = each_state_shift
    tilts: bool = True
    _records: dict[bytes, CountRecord] = field(default_factory=dict, init=False, repr=False)

    def variances(self, settings: FloatArray, shots: FloatArray) -> FloatArray:
        """Predict the variances of the best linear estimates.

        Args:
            settings: Settings that determine the state.
            shots: The shots of each.

        Returns:
            The variance of each expectation from shot noise.
        """
        return self._fisher(*self._likelihood(settings), shots).variance(self.operators)

    def tilted(self, settings: FloatArray) -> NDArray[np.bool_]:
        """Tell which settings have a basis that takes two pulses."""
        return np.asarray((pulses_for(axes_of(settings)) == 2).any(axis=1))

    def calibration_variances(self) -> FloatArray:
        """Find what the calibration adds to the variances.

        Returns:
            A column for each operator. The rows are from the shot noise of the known states, from
            that of the repeated gates, and from what no shots remove.
        """
        floor = self._shifted(known=False, gates=False)
        parts = self._shifted(known=True, gates=False), self._shifted(known=False, gates=True)
        return np.array([*(part - floor for part in parts), floor]).clip(0)

    def allocate(
        self, settings: FloatArray, spent: FloatArray, shots: float, rng: np.random.Generator
    ) -> Allocation:
        """Choose where to spend further shots.

        Each share is multiplied by a power of its setting's gain until they settle. In between,
        new product bases enter where the gain peaks.

        Args:
            settings: Settings that determine the state.
            spent: The shots that each already has, which are more than none.
            shots: The further shots.
            rng: Draws the bases from which the search for new ones starts.

        Returns:
            The allocation.
        """
        qubits, old = settings.shape[1] // 2, len(settings)
        shares, emphasis = np.full(old, 1 / old), np.ones(len(self.operators))
        searches = _SEARCHES if qubits < MAX_TILTED_QUBITS else _SEARCHES_AT_THE_LIMIT
        searches *= self.tilts and 0 < qubits <= MAX_TILTED_QUBITS
        solved = np.zeros_like(self.operators)
        for search in range(searches + 1):
            likelihood, places = self._likelihood(settings)
            before = np.pad(spent, (0, len(settings) - old))
            updates = _UPDATES if search < searches else 1 if old == 1 else _LAST_UPDATES
            for update in range(updates):
                report_progress("Choosing the settings", search + update / updates, searches + 1)
                fisher = self._fisher(likelihood, places, before + shots * shares)
                # The last solution is close, so a few steps from there are enough.
                rest = self.operators - fisher.apply(solved)
                solved = solved + fisher.solve(rest, 0.05 if solved.any() else 1e-3)
                variances = inner(2 * self.operators - fisher.apply(solved), solved)
                emphasis *= np.sqrt(variances / (variances.max() + 1e-300)).clip(0.5)
                squares = fisher.probabilities * (emphasis @ fisher.weights(solved) ** 2)
                gains = np.bincount(likelihood.settings, squares)[places] + 1e-300
                shares = shares * (gains / gains.max()) ** _POWER
                shares /= shares.sum()
            if search < searches:
                directions = np.sqrt(emphasis)[:, None, None] * solved
                new = self._better(settings, shares, directions, gains @ shares, rng)
                kept = (np.arange(len(shares)) < old) | (shares > 0.02 / len(shares))
                entry = np.full(len(new), 1 / (search + 2) / max(len(new), 1))
                settings = np.concatenate([settings[kept], new])
                shares = np.concatenate([shares[kept] * (1 - entry.sum()), entry])
        return Allocation(settings, shares, variances)

    def _shifted(self, *, known: bool, gates: bool) -> FloatArray:
        """The calibration's variances, with or without either kind of its shot noise."""
        kept = [
            replace(
                each,
                shots=each.shots if known else np.full(len(each.shots), np.inf),
                gate_errors=None if each.gate_errors is None else each.gate_errors * [[1], [gates]],
            )
            for each in self.detectors
        ]
        squares = (inner(shift, self.operators) ** 2 for shift in self.shifts(self.state, kept))
        return sum(squares, np.zeros(len(self.operators)))

    def _better(
        self,
        settings: FloatArray,
        shares: FloatArray,
        directions: ComplexArray,
        usual_gain: float,
        rng: np.random.Generator,
    ) -> FloatArray:
        """New bases that beat the present ones, found from some of those and from random ones."""
        count = 4 + len(self.state)
        starts = settings[rng.choice(len(settings), 2 * count, p=shares)]
        starts = starts + rng.normal(size=starts.shape) * np.repeat([0.1, 2], count)[:, None]
        confusions = [each.confusion for each in self.detectors] or [np.eye(len(self.state))]
        found, gains = best_bases(starts, self.state, directions, reduce(np.kron, confusions))
        # Starts that climbed the same peak have the same gain.
        _, best = np.unique(np.round(-gains / gains.max(), 3), return_index=True)
        return found[best[gains[best] > 1.01 * usual_gain][:count]]

    def _likelihood(self, settings: FloatArray) -> tuple[Likelihood, IntArray]:
        """A likelihood with the effects of some settings, and the place of each in it."""
        for setting in settings:
            if setting.tobytes() not in self._records:
                measurement = self.measurement(setting)
                outcome = np.zeros((1, len(measurement.parts)), dtype=np.int64)
                self._records[setting.tobytes()] = CountRecord(measurement, outcome, np.ones(1))
        records = tuple(self._records[setting.tobytes()] for setting in settings)
        likelihood = Likelihood.of(Dataset(records), self.detectors)
        place = {measurement: index for index, measurement in enumerate(likelihood.measurements)}
        return likelihood, np.array([place[record.measurement] for record in records])

    def _fisher(self, likelihood: Likelihood, places: IntArray, shots: FloatArray) -> Fisher:
        return Fisher(
            likelihood, self.state, np.bincount(places, shots).astype(float), self.constraint
        )


def steadied(state: ComplexArray, target: ComplexArray) -> ComplexArray:
    """Halve the coherence between a pure target and all other states, in a rough fit.

    Most of it is shot noise, and bases that rely on it would disappoint. If it is real, no outcome
    becomes less than half as likely, so little is lost.

    Args:
        state: The fit.
        target: The target. The fit is returned as it is unless that is pure.

    Returns:
        A state with the same fidelity.
    """
    if purity(target) < 1 - TOLERANCE:
        return state
    mirror = 2 * target - np.eye(len(target))
    return np.asarray((3 * state + mirror @ state @ mirror) / 4)


def best_bases(
    starts: FloatArray, state: ComplexArray, directions: ComplexArray, confusion: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Climb from some settings to local maxima of the gain.

    The gain of a setting with the effects E is the sum of $(Tr E L)^2 / Tr E ρ$. It is the rate at
    which its shots lower the variance $Tr C L$, where $L = F^{-1} C$.

    Args:
        starts: The settings to start from.
        state: The state ρ, of full rank.
        directions: A stack of matrices L, whose gains add up.
        confusion: The probability of each reading (a column) for each true outcome (a row).

    Returns:
        The settings that were reached, and their gains.
    """
    matrices = np.concatenate([state[None], directions])
    half, phase = starts[:, ::2] / 2, np.exp(1j * starts[:, 1::2])
    bras = np.stack([np.cos(half) + 0j, np.sin(half) * phase.conj()], axis=-1)
    (gains, slopes), steps = _gains(bras, matrices, confusion), np.full(len(starts), 0.3)
    for _ in range(_CLIMBS):
        turns = slopes * (steps / (np.linalg.norm(slopes, axis=1) + 1e-300))[:, None]
        moved = bras + turns[..., None] * _opposite(bras)
        moved /= np.linalg.norm(moved, axis=-1, keepdims=True)
        found, found_slopes = _gains(moved, matrices, confusion)
        is_better = found > gains
        bras[is_better], gains[is_better] = moved[is_better], found[is_better]
        slopes[is_better] = found_slopes[is_better]
        steps *= np.where(is_better, 1.2, 0.4)
    return _settings(bras), gains


def _opposite(bras: ComplexArray) -> ComplexArray:
    return np.asarray(bras[..., ::-1].conj() * [-1, 1])


def _gains(
    bras: ComplexArray, matrices: ComplexArray, confusion: FloatArray
) -> tuple[FloatArray, ComplexArray]:
    """Each setting's gain, and for each qubit the way to turn outcome 0 towards outcome 1."""
    (count, qubits, _), frames = bras.shape, np.stack([bras, _opposite(bras)], axis=-2)
    rows = np.ones((count, 1, 1), dtype=complex)
    for qubit in range(qubits):
        rows = frames[:, qubit, :, None, :, None] * rows[:, None, :, None, :]
        rows = rows.reshape(count, 2 << qubit, -1)
    turned = rows @ matrices[:, None] @ rows.conj().mT
    read = np.einsum("...ii->...i", turned).real @ confusion
    weights = read[1:] / read[0].clip(1e-12)
    pulls = np.concatenate([-(weights**2).sum(axis=0)[None], 2 * weights]) @ confusion.T
    outcomes, bits = np.arange(2**qubits), 1 << np.arange(qubits)
    zeros = np.array([outcomes[outcomes & bit == 0] for bit in bits])
    ones = zeros + bits[:, None]
    slopes = ((pulls[..., zeros] - pulls[..., ones]) * turned[..., zeros, ones]).sum(axis=(0, -1))
    return (weights * read[1:]).sum(axis=(0, -1)), slopes


def _settings(bras: ComplexArray) -> FloatArray:
    """Write bases as angles, with every axis of a setting tilted or none, so few circuits do."""
    polar = 2 * np.arctan2(np.abs(bras[..., 1]), np.abs(bras[..., 0]))
    azimuth = np.angle(bras[..., 0] * bras[..., 1].conj())
    # The opposite axis is the same basis.
    polar, azimuth = np.minimum(polar, np.pi - polar), azimuth + np.pi * (polar > np.pi / 2)
    snapped = np.pi / 2 * (polar > np.pi / 4)
    is_level = (np.abs(polar - snapped) < _NEAR).all(axis=1, keepdims=True)
    polar = np.where(is_level, snapped, polar.clip(_OFF_AXIS, np.pi / 2 - _OFF_AXIS))
    return np.stack([polar, azimuth * (polar > 0)], axis=-1).reshape(len(bras), -1)
