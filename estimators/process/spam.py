"""Errors of state preparation and measurement (SPAM) around a process, and their uncertainty.

To prepare σ is to measure σᵀ on the input half of the Choi state. So a calibrated process has a
detector for each input, which stand before those of its outputs.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.data.calibration import Detector, varied_detectors
from qdecide.estimators.data.calibration.gates import pulses_for, real_axes
from qdecide.estimators.data.calibration.uncertainty import INSEPARABLE_SHARE, state_shift
from qdecide.estimators.data.likelihood import Likelihood
from qdecide.estimators.reconstruction.fisher import Fisher
from qdecide.estimators.states import PAULIS, bloch_vector

# The place of a √X gate's shrinkage among a qubit's gate errors.
_SHRINKAGE = (0, 0, 1)


@dataclass(frozen=True, eq=False)
class InputDetector(Detector):
    """The states that one qubit's gates really prepare, transposed.

    Attributes:
        excitation: The probability that the qubit starts in 1. No experiment tells that from an
            error of readout, so only a moved detector has any.
    """

    excitation: float = 0.0

    @cached_property
    def confusion(self) -> FloatArray:
        return np.eye(2)

    def effects(self, ideal: ComplexArray | None = None) -> ComplexArray:
        if ideal is None:
            return super().effects()
        axes = meant = bloch_vector(ideal)
        if self.gate_errors is not None:
            # Shot noise can leave an error below zero, and the state would then not be positive.
            calibrated = np.asarray((self.unmoved or self).gate_errors)[0, 0]
            repair = self.is_physical * np.maximum(-calibrated, 0) * (1, 1, 0)
            flip, shrinkage, angle = self.gate_errors[0, 0] + repair
            axes = real_axes(meant, shrinkage, angle)
            axes[..., 2] += self.relaxation * shrinkage * (pulses_for(meant) > 0)
            axes[pulses_for(-meant) == 0] = 0, 0, 2 * flip - 1
        axes = (1 - 2 * self.excitation) * axes
        return np.asarray((np.eye(2) + np.tensordot(axes, PAULIS, 1)) / 2, dtype=complex)


def with_inputs(outputs: Sequence[Detector]) -> list[Detector]:
    """Put the preparation of each qubit before the detectors that read them.

    Args:
        outputs: A calibration's detectors, the most significant first.

    Returns:
        The detectors of the Choi state. A joint confusion matrix says nothing of the gates, so it
        stays alone, and the inputs are taken as perfect.
    """
    if not all(each.measures_bases and each.dim == 2 for each in outputs):
        return list(outputs)
    return [*map(_input_of, outputs), *outputs]


def varied_spam(detectors: Sequence[Detector]) -> Iterator[list[Detector]]:
    """Move a Choi state's detectors by one standard deviation of each source of error in turn."""
    outputs = [each for each in detectors if not isinstance(each, InputDetector)]
    statistical, systematic = varied_detectors(outputs)
    yield from map(with_inputs, statistical)
    for moved in systematic:
        yield [_mirrored(each) for each in with_inputs(moved)]
    for qubit, output in enumerate(outputs if len(outputs) < len(detectors) else ()):
        if np.isfinite(output.shots).all():
            varied = list(detectors)
            varied[qubit], varied[len(outputs) + qubit] = _excited(output)
            yield varied


def rough_shifts(state: ComplexArray, detectors: Sequence[Detector]) -> Iterator[ComplexArray]:
    """Find about how each source of error would move an estimate from Pauli settings."""
    return (state_shift(state, detectors, varied) for varied in varied_spam(detectors))


def spam_shifts(likelihood: Likelihood, state: ComplexArray) -> ComplexArray:
    """Find how each source of error would move the estimate from some counts.

    Wrong inputs can give probabilities that no channel has. What they do to the estimate then
    depends on its weights, so the changes go through the same Fisher information as the counts.

    Args:
        likelihood: The counts of a process, under its detectors.
        state: The fit to them, of full rank.

    Returns:
        A stack with a Hermitian matrix for each source.
    """
    detectors, fisher = likelihood.detectors, Fisher(likelihood, state)

    def change(varied: Sequence[Detector]) -> FloatArray:
        moved = likelihood.under(varied).effects.probabilities(state)
        return moved - likelihood.effects.probabilities(state)

    changes = [change(varied) for varied in varied_spam(detectors)]
    if tilt_error(detectors):
        axes = bloch_vector([each.parts[0].effects[0] for each in likelihood.measurements])
        if (is_tilted := pulses_for(axes) == 2).any():
            # One of a tilted basis's two pulses acts on an axis that no sequence calibrates.
            varied = [_shrunk(each, 1 + INSEPARABLE_SHARE / 2) for each in detectors]
            changes.append(change(varied) * is_tilted[likelihood.settings])
    if not changes:
        return state[None][:0]
    return fisher.solve(fisher.score(fisher.shots * np.array(changes)))


def tilt_error(detectors: Sequence[Detector], *, discount: float = 0.0) -> float:
    """Estimate the standard error that tilted bases leave in a fidelity, whatever the shots.

    Args:
        detectors: The detectors of a Choi state.
        discount: By how many of its standard errors each gate's shrinkage is first reduced.

    Returns:
        The error. A qubit whose Bloch vector shrinks by s loses 3s/4 of the fidelity.
    """
    errors = [each.gate_errors[0, :, 1] for each in detectors if each.gate_errors is not None]
    shrinkage = sum(max(mean - discount * deviation, 0) for mean, deviation in errors)
    return float(0.75 * INSEPARABLE_SHARE * shrinkage)


def _input_of(output: Detector, excitation: float = 0.0) -> InputDetector:
    shared = {field.name: getattr(output, field.name) for field in fields(Detector)}
    return InputDetector(**shared, excitation=excitation)


def _shrunk(detector: Detector, factor: float) -> Detector:
    errors = np.array(detector.gate_errors)
    errors[_SHRINKAGE] *= factor
    return replace(detector, gate_errors=errors, unmoved=detector)


def _mirrored(detector: Detector) -> Detector:
    """Repeating √X measures what preparing and measuring lose together, but not which loses it."""
    if not isinstance(detector, InputDetector) or detector.unmoved is None:
        return detector
    errors, calibrated = np.array(detector.gate_errors), np.asarray(detector.unmoved.gate_errors)
    errors[_SHRINKAGE] = 2 * calibrated[_SHRINKAGE] - errors[_SHRINKAGE]
    return replace(detector, gate_errors=errors)


def _excited(readout: Detector) -> tuple[Detector, Detector]:
    """Blame the start for some of the readout's errors, which leaves the calibration's counts."""
    share = INSEPARABLE_SHARE * float(np.fliplr(readout.confusion).diagonal().min())
    mixing = np.array([[1 - share, share], [share, 1 - share]])
    return (
        _input_of(readout, excitation=share),
        replace(readout, frequencies=np.linalg.solve(mixing, readout.frequencies), unmoved=readout),
    )
