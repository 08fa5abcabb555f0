"""From a user's circuits and arguments to the tomography of their states."""

from collections.abc import Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from qdecide.estimators.checks import number_between, one_of, whole_number
from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.limits import MAX_QUBITS
from qdecide.estimators.design.rounds import shots_guess
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.reconstruction.priors import DEFAULT_PRIOR
from qdecide.estimators.reconstruction.targets import observable_matrix
from qdecide.experiments.reconstruction import arguments
from qdecide.experiments.reconstruction.adaptive import AdaptiveStudy
from qdecide.experiments.reconstruction.arguments import (
    CircuitLike,
    ParameterValues,
    Settings,
    Target,
)
from qdecide.experiments.reconstruction.experiment import TomographyStudy
from qdecide.experiments.runs.experiment import MAX_BUDGET
from qdecide.experiments.runs.options import RunOptions
from qdecide.experiments.runs.plan import plan

SHOTS = 1000
_FINEST_PRECISION = 1e-5


def tomography(
    circuit: CircuitLike | Sequence[CircuitLike],
    qubits: Sequence[int] | None = None,
    measurement: str | Povm = "pauli",
    shots: int | None = None,
    *,
    target: Target | Sequence[Target] | None = None,
    observables: Sequence[Any] | None = None,
    total_shots: int | None = None,
    precision: float | None = None,
    settings: Settings | None = None,
    parameter_values: ParameterValues | None = None,
    physical_qubits: Sequence[int] | None = None,
    postselect: Mapping[int, int] | None = None,
    calibration: bool | Calibration | None = None,
    calibration_repeats: int | None = None,
    method: str = "bayes",
    prior: str = DEFAULT_PRIOR,
    effective_draws: int | None = None,
    **options: Unpack[RunOptions],
) -> Any:
    """Measure the state that a circuit prepares, and estimate it with intervals.

    With `shots`, every setting gets as many. With `total_shots`, `precision`, `target` or
    `observables` instead, a small first round measures every setting, and the other shots go to
    the product bases and the calibration that narrow the wanted intervals most.

    Args:
        circuit: A circuit, or its OpenQASM or QPY file. Its final measurements are dropped. A list
            of them is a sweep: one run on fixed qubits, with one calibration.
        qubits: Up to 8 indices into the circuit, or into the one that it was transpiled from, and
            up to 10 under a POVM. The first becomes the result's qubit 0. By default all.
        measurement: `"pauli"` for product bases; or `"sic"`, another name or a `Povm`, which runs
            as one circuit with ancillas. A POVM on k qubits measures each k of them in turn.
        shots: The shots of each setting: 1000 by default, and for a POVM as many as all the Pauli
            settings would get together.
        target: The state whose fidelity is wanted, as a vector, a matrix, a Qiskit state or a
            circuit; for a sweep also one for each point. By default it is the ideal state.
        observables: Pauli labels, matrices or Qiskit operators whose expectations are wanted.
        total_shots: Every shot of the run, the calibration's included; with `precision`, a cap.
        precision: Measure in rounds until both ends of each wanted 95% interval lie within this
            distance of its estimate.
        settings: Your own Pauli settings as labels, or as a mapping from labels to shots; or the
            number of them to draw at random.
        parameter_values: Sweep the circuit's parameters. Give a list of values under each parameter
            or its name, or a row for each point in the order of `circuit.parameters`.
        physical_qubits: The device's qubits on which the measured ones must stand.
        postselect: Keep only the shots in which these classical bits of the circuit, given by
            their indices, have these values.
        calibration: Whether to calibrate the measurement in the same run, which by default is done
            on a noisy backend; or a saved `Calibration`.
        calibration_repeats: Under equal shots, each known state gets this many times `shots`.
        method: As in `estimate_state`.
        prior: A name, as in `estimate_state`.
        effective_draws: As in `estimate_state`.
        **options: The backend, seed, folder, executor and progress, as `RunOptions` describes.

    Returns:
        A `TomographyResult`, or for a sweep a `TomographySweep`, which lists one for each point.

    Raises:
        InputError: An argument is wrong, two contradict each other, the backend cannot run the
            circuit, or a saved calibration is of other qubits. Nothing has then been measured.

    Examples:
        >>> from qiskit import QuantumCircuit
        >>> bell = QuantumCircuit(2)
        >>> _ = bell.h(0), bell.cx(0, 1)
        >>> result = tomography(bell, total_shots=4000, seed=1)
        >>> result.fidelity().low > 0.99, result.total_shots
        (True, 4000)
    """
    is_asked = target is not None or observables is not None
    study = tomography_study(
        circuit,
        qubits,
        measurement,
        unit=budget_unit(shots, total_shots, precision, is_asked and settings is None),
        target=target,
        observables=observables,
        precision=precision,
        settings=settings,
        parameter_values=parameter_values,
        physical_qubits=physical_qubits,
        postselect=postselect,
        calibration=calibration,
        calibration_repeats=calibration_repeats,
        method=method,
        prior=prior,
        effective_draws=effective_draws,
    )
    return plan(study, budget_for(study, shots, total_shots, settings), **options).run()


def tomography_study(
    circuit: CircuitLike | Sequence[CircuitLike],
    qubits: Sequence[int] | None = None,
    measurement: str | Povm = "pauli",
    *,
    unit: str | None = None,
    target: Target | Sequence[Target] | None = None,
    observables: Sequence[Any] | None = None,
    precision: float | None = None,
    settings: Settings | None = None,
    parameter_values: ParameterValues | None = None,
    physical_qubits: Sequence[int] | None = None,
    postselect: Mapping[int, int] | None = None,
    calibration: bool | Calibration | None = None,
    calibration_repeats: int | None = None,
    method: str = "bayes",
    prior: str = DEFAULT_PRIOR,
    effective_draws: int | None = None,
) -> TomographyStudy:
    """Describe a run of `tomography`, so that `plan` can show its cost and prospects first.

    Args:
        circuit: As in `tomography`.
        qubits: As in `tomography`.
        measurement: As in `tomography`.
        unit: What the plan's budget counts: `"shots"` of each setting, or `"total shots"`. The
            second is the default where a target, observables or a precision is given.
        target: As in `tomography`.
        observables: As in `tomography`.
        precision: As in `tomography`. The budget is then the cap.
        settings: As in `tomography`. The shots in a mapping set the settings' proportions.
        parameter_values: As in `tomography`.
        physical_qubits: As in `tomography`.
        postselect: As in `tomography`.
        calibration: As in `tomography`.
        calibration_repeats: As in `tomography`.
        method: As in `estimate_state`.
        prior: A name, as in `estimate_state`.
        effective_draws: As in `estimate_state`.

    Returns:
        The study.

    Raises:
        InputError: An argument is wrong, or two contradict each other.
    """
    fields = arguments.source_fields(circuit, qubits, parameter_values, postselect, physical_qubits)
    fields |= arguments.measurement_fields(measurement, fields["qubits"], settings)
    fields |= arguments.calibration_fields(calibration, calibration_repeats)
    fields |= arguments.method_fields(method, prior, effective_draws, fields["qubits"])
    fields |= arguments.question_fields(target, observables, qubits, fields)
    is_asked = any(each is not None for each in (target, observables, precision))
    if unit is None:
        unit = AdaptiveStudy.unit if is_asked else TomographyStudy.unit
    is_total = (
        one_of("unit", unit, (TomographyStudy.unit, AdaptiveStudy.unit)) == AdaptiveStudy.unit
    )
    if fields["method"] == "minimax" and (is_total or settings is not None or postselect):
        raise InputError("the minimax estimator needs equal shots in all settings: give only shots")
    if precision is not None:
        precision = number_between("precision", precision, _FINEST_PRECISION, 1)
        if not is_total:
            raise InputError("a precision sets the shots itself: cap them with total_shots")
    if is_total and calibration_repeats is not None and settings is None:
        raise InputError(
            "calibration_repeats go with shots: otherwise the run sizes its calibration"
        )
    return AdaptiveStudy(**fields, precision=precision) if is_total else TomographyStudy(**fields)


def budget_unit(
    shots: int | None, total_shots: int | None, precision: float | None, is_asked: bool
) -> str:
    """Tell what a run's budget counts, from the arguments that were given."""
    if shots is not None and total_shots is not None:
        raise InputError("give the shots of each setting or the total shots, not both")
    is_total = shots is None and (is_asked or total_shots is not None or precision is not None)
    return AdaptiveStudy.unit if is_total else TomographyStudy.unit


def budget_for(
    study: TomographyStudy, shots: int | None, total_shots: int | None, settings: Settings | None
) -> int:
    """Return the budget that was given, or else the default, in the study's own unit."""
    if isinstance(settings, Mapping) and total_shots is None:
        if shots is not None:
            raise InputError("the settings name their own shots, so leave out shots")
        return max(settings.values())
    if shots is not None:
        return whole_number("shots", shots, most=MAX_BUDGET)
    if total_shots is not None:
        return whole_number("total_shots", total_shots, most=MAX_BUDGET)
    usual: int = SHOTS * 3 ** min(study.qubits, MAX_QUBITS)
    if not isinstance(study, AdaptiveStudy):
        return SHOTS if study.povm is None else usual
    if study.precision is not None:
        # Several times what a state far from its target needs, which is the most.
        matrices = [observable_matrix(each, 2**study.qubits) for each in study.observables]
        spread = sum(np.ptp(np.linalg.eigvalsh(each)) ** 2 / 4 for each in matrices) + 1
        cap = shots_guess(study.precision, spread * (2 if study.povm is None else 3 * study.qubits))
        usual = max(usual, int(float(f"{cap:.2g}")))
    return min(MAX_BUDGET, study.points * usual)
