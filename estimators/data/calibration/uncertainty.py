"""How far a calibration may be off, as independent sources of error of one standard deviation."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray, dagger
from qdecide.estimators.data.calibration.detectors import Detector, born_rows
from qdecide.estimators.data.calibration.gates import REPEATS

# Repeating a gate gives its mean error over a whole turn. No experiment tells how that divides
# between the quarter turn that prepares and the one that measures, so either has between none and
# twice the mean. With this standard deviation, a 95% interval reaches past both extremes.
INSEPARABLE_SHARE = 0.6
_MOST_UNDERSTATED = 4
# A larger table's shot noise is stood for by this many random sources.
_MOST_SOURCES = 64


class Shifts(NamedTuple):
    """The detectors under each source of error. A variance is the sum of the squared changes.

    Attributes:
        statistical: The calibration's own shot noise, which falls with more shots.
        systematic: What repeating the gates cannot separate, and the bias from making the fitted
            effects positive.
    """

    statistical: list[list[Detector]]
    systematic: list[list[Detector]]


def is_uncertain(detectors: Sequence[Detector]) -> bool:
    """Whether a calibration has any error of its own, or is taken as exact."""
    return any(np.isfinite(each.shots).any() or each.gate_errors is not None for each in detectors)


def varied_detectors(detectors: Sequence[Detector]) -> Shifts:
    """Move the detectors by each of their sources of error in turn.

    Args:
        detectors: The detectors of all systems.

    Returns:
        For each source, all the detectors with that source moved by one standard deviation. Their
        effects need not be positive.
    """
    if not is_uncertain(detectors):
        return Shifts([], [])
    statistical = [
        [*detectors[:index], moved, *detectors[index + 1 :]]
        for index, detector in enumerate(detectors)
        for moved in _shot_noise(detector)
    ]
    # One kind of noise acts on all of a device's qubits, so these errors move together.
    systematic = [[replace(each, is_physical=False) for each in detectors]]
    if any(each.gate_errors is not None for each in detectors):
        systematic += [[_inseparable(each, kind) for each in detectors] for kind in range(3)]
    return Shifts(statistical, systematic)


def each_state_shift(state: ComplexArray, detectors: Sequence[Detector]) -> Iterator[ComplexArray]:
    """Find how each source of error would move an estimate.

    To first order, the effects E + δE explain the same counts by the state ρ - E⁺ δE ρ. This is
    exact for Pauli settings and for a SIC. Under other bases it depends on their shots too.

    Args:
        state: The estimate.
        detectors: The detectors of all systems, the most significant first.

    Returns:
        A traceless Hermitian matrix for each source. They are made one by one, since hundreds of
        them would not fit in memory for a large state.
    """
    return (state_shift(state, detectors, varied) for varied in chain(*varied_detectors(detectors)))


def _shot_noise(detector: Detector) -> Iterator[Detector]:
    frequencies, shots = detector.frequencies, detector.shots[:, None]
    if np.isfinite(shots).all():
        # An error that never occurred is still uncertain, by about one count.
        smoothed = (frequencies * shots + 0.5) / (shots + frequencies.shape[1] / 2)
        noise = _unit_noise(*frequencies.shape) * np.sqrt(smoothed / shots)
        for change in noise - smoothed * noise.sum(axis=-1, keepdims=True):
            yield replace(detector, frequencies=frequencies + change, unmoved=detector)
    if (errors := detector.gate_errors) is not None:
        for qubit, kind in zip(*np.nonzero(errors[:, 1]), strict=True):
            moved = errors.copy()
            moved[qubit, 0, kind] += errors[qubit, 1, kind]
            yield replace(detector, gate_errors=moved, unmoved=detector)


def _unit_noise(rows: int, columns: int) -> FloatArray:
    """Tables whose outer products add up to the identity: exactly, or on average if it is large."""
    if rows * columns <= _MOST_SOURCES:
        return np.eye(rows * columns).reshape(-1, rows, columns)
    signs = np.random.default_rng(0).choice((-1.0, 1.0), size=(_MOST_SOURCES, rows, columns))
    return np.asarray(signs / np.sqrt(_MOST_SOURCES))


def _inseparable(detector: Detector, kind: int) -> Detector:
    """Move the flip error (0) or the shrinkage (1), or let the gates relax towards 0 (2)."""
    if detector.gate_errors is None:
        return detector
    moved = detector.gate_errors.copy()
    # Gates that are poor enough to wear a whole sequence out may be far worse than it shows.
    loss = REPEATS * abs(moved[:, 0, min(kind, 1)]).max()
    share = INSEPARABLE_SHARE * min(1 + loss**3, _MOST_UNDERSTATED)
    if kind < 2:
        moved[:, 0, kind] *= 1 + share
        return replace(detector, gate_errors=moved, unmoved=detector)
    return replace(detector, relaxation=share, unmoved=detector)


def state_shift(
    state: ComplexArray, detectors: Sequence[Detector], varied: Sequence[Detector]
) -> ComplexArray:
    """Find how an estimate would move, were `varied` the real detectors."""
    total, before = np.zeros_like(state), 1
    for real, moved in zip(detectors, varied, strict=True):
        if moved is not real and real.dim != real.ideal.shape[-1]:
            total -= _joint_change(state, real, moved)
        elif moved is not real:
            total -= _local_change(state, real, moved, before)
        before *= real.dim
    return (total + dagger(total)) / 2


def _local_change(
    state: ComplexArray, real: Detector, moved: Detector, before: int
) -> ComplexArray:
    """E⁺ δE ρ for one system, which has a space of dimension `before` on its left."""
    effects, inverse = real.linear_map
    change = (inverse @ (born_rows(moved.effects()) - effects)).reshape((real.dim,) * 4)
    blocks = state.reshape((before, real.dim, len(state) // before // real.dim) * 2)
    changed = np.tensordot(change, blocks, ([2, 3], [1, 4])).transpose(2, 0, 3, 4, 1, 5)
    return changed.reshape(state.shape)


def _joint_change(state: ComplexArray, real: Detector, moved: Detector) -> ComplexArray:
    """The same under a joint confusion matrix, by way of every setting's probabilities."""
    (bases, size), rows = real.ideal.shape[:2], born_rows(real.ideal)
    systems = round(np.log(real.dim) / np.log(size))
    paired = np.arange(2 * systems).reshape(2, -1).T.ravel()

    def on_each(matrix: ComplexArray, array: ComplexArray, sides: tuple[int, int]) -> ComplexArray:
        """Apply a matrix to each system's pair of axes, of which all first ones stand first."""
        array = array.transpose(paired)
        for _ in range(systems):
            array = (matrix @ array.reshape(matrix.shape[1], -1)).T
        return array.reshape(sides * systems).transpose(np.argsort(paired))

    table = on_each(rows, state.reshape((size,) * 2 * systems), (bases, size))
    undone = (moved.confusion - real.confusion) @ np.linalg.inv(real.confusion)
    changes = (table.reshape(-1, real.dim) @ undone).reshape(table.shape)
    return on_each(np.linalg.pinv(rows), changes, (size, size)).reshape(state.shape)
