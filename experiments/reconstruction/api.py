"""From a user's circuits and arguments to the tomography of their states."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Unpack, cast

import numpy as np

from qdecide.estimators.checks import whole_number
from qdecide.estimators.design.allocation import shots_guess
from qdecide.estimators.design.covering import covering_settings
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.reconstruction.targets import observable_matrix
from qdecide.experiments.io.circuit_files import as_circuit
from qdecide.experiments.reconstruction import arguments
from qdecide.experiments.reconstruction.arguments import (
    CircuitLike,
    ParameterValues,
    Settings,
    StateOptions,
    Target,
)
from qdecide.experiments.reconstruction.experiment import TomographyExperiment, TomographyStudy
from qdecide.experiments.reconstruction.request import SHOTS, UNITS
from qdecide.experiments.reconstruction.result import Marginals
from qdecide.experiments.runs.experiment import MAX_BUDGET
from qdecide.experiments.runs.options import RunOptions
from qdecide.experiments.runs.plan import plan


class _Options(StateOptions, RunOptions):
    """The options of the states and of the run."""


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
    **options: Unpack[_Options],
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
        **options: Those of `StateOptions`: `physical_qubits`, `postselect`, `calibration`,
            `calibration_repeats`, `method`, `prior` and `effective_draws`. And those of
            `RunOptions`: `backend`, `seed`, `out`, `executor` and `progress`.

    Returns:
        A `TomographyResult`, or for a sweep a `TomographySweep`, which lists one for each point.

    Raises:
        InputError: An argument is wrong, two contradict each other, the backend cannot run the
            circuit, or a saved calibration is of other qubits. Or the shots cost money, have no
            cap, and cannot reach the precision. Nothing has then been measured.

    Examples:
        >>> from qiskit import QuantumCircuit
        >>> bell = QuantumCircuit(2)
        >>> _ = bell.h(0), bell.cx(0, 1)
        >>> result = tomography(bell, total_shots=4000, seed=1)
        >>> result.fidelity().low > 0.99, result.total_shots
        (True, 4000)
    """
    of_states, of_run = _parted(options)
    study = tomography_study(
        circuit,
        qubits,
        measurement,
        unit=budget_unit(shots, total_shots),
        target=target,
        observables=observables,
        precision=precision,
        settings=settings,
        parameter_values=parameter_values,
        **of_states,
    )
    return run_tomography(study, shots, total_shots, of_run)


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
    **options: Unpack[StateOptions],
) -> TomographyStudy:
    """Describe a run of `tomography`, so that `plan` can show its cost and prospects first.

    Args:
        circuit: As in `tomography`.
        qubits: As in `tomography`.
        measurement: As in `tomography`.
        unit: What the plan's budget counts: `"shots"` of each setting, or `"total shots"`. The
            second is the default under a precision, and under a target or observables unless you
            give the settings.
        target: As in `tomography`.
        observables: As in `tomography`.
        precision: As in `tomography`. The budget is then the cap.
        settings: As in `tomography`. The shots in a mapping set the settings' proportions.
        parameter_values: As in `tomography`.
        **options: As `StateOptions` describes.

    Returns:
        The study.

    Raises:
        InputError: An argument is wrong, or two contradict each other.
    """
    if unit is None:
        is_asked = (target is not None or observables is not None) and settings is None
        unit = UNITS[is_asked or precision is not None]
    fields = arguments.source_fields(circuit, qubits, parameter_values, options)
    size = fields["qubits"]
    study = TomographyStudy(
        **fields,
        **arguments.measurement_fields(measurement, size, settings),
        **arguments.method_fields(options, size),
        **arguments.budget_fields(unit, precision),
        targets=arguments.target_factors(
            target, fields, partial(arguments.target_state, size, qubits)
        ),
        observables=arguments.checked_observables(observables, size),
    )
    if study.method == "minimax" and (study.is_total or settings is not None or study.postselect):
        raise InputError("the minimax estimator needs equal shots in all settings: give only shots")
    if study.is_total and study.repeats is not None and settings is None:
        raise InputError("calibration_repeats go with shots: otherwise the run chooses them")
    return study


def marginal_tomography(
    circuit: CircuitLike,
    groups: Sequence[Sequence[int]] | str,
    shots: int = SHOTS,
    **options: Unpack[_Options],
) -> Marginals:
    """Measure the states of many groups of qubits at once, on a circuit as wide as the device.

    Nine settings do for all neighbouring pairs of a chip, and 21 for all pairs of 27 qubits.

    Args:
        circuit: A circuit, or its OpenQASM or QPY file.
        groups: Lists of up to 6 qubits each, which may overlap; or `"neighbours"` for the pairs
            that share a gate, or `"pairs"` for all pairs.
        shots: The shots of each setting.
        **options: As in `tomography`. `physical_qubits` lists the device's qubit for each qubit
            in any group, in their ascending order.

    Returns:
        A mapping from each group to its estimate.

    Raises:
        InputError: An argument is wrong, or the backend cannot run the circuit.

    Examples:
        >>> from qiskit import QuantumCircuit
        >>> chain = QuantumCircuit(12)
        >>> _ = chain.h(range(0, 12, 2)), chain.cx(range(0, 12, 2), range(1, 12, 2))
        >>> found = marginal_tomography(chain, [(0, 1), (1, 2), (10, 11)], seed=1)
        >>> found.total_shots, found[10, 11].concurrence().low > 0.9
        (9000, True)
    """
    of_states, of_run = _parted(options)
    found: Marginals = plan(marginal_study(circuit, groups, **of_states), shots, **of_run).run()
    return found


def marginal_study(
    circuit: CircuitLike, groups: Sequence[Sequence[int]] | str, **options: Unpack[StateOptions]
) -> TomographyStudy:
    """Describe a run of `marginal_tomography`, for `plan`. Its budget is the shots of a setting.

    Args:
        circuit: As in `marginal_tomography`.
        groups: As in `marginal_tomography`.
        **options: As `StateOptions` describes.

    Returns:
        The study.

    Raises:
        InputError: An argument is wrong.
    """
    if isinstance(circuit, list | tuple):
        raise InputError("marginal tomography takes one circuit, not a list")
    checked = arguments.checked_groups(groups, circuit := as_circuit(circuit))
    measured = sorted({qubit for group in checked for qubit in group})
    fields = arguments.source_fields(circuit, measured, None, options)
    fields |= arguments.method_fields(options, max(map(len, checked)))
    place = {qubit: index for index, qubit in enumerate(measured)}
    labels = covering_settings([[place[qubit] for qubit in each] for each in checked], len(place))
    return TomographyStudy(**fields, groups=checked, labels=labels)


def budget_unit(shots: int | None, total_shots: int | None) -> str | None:
    """Tell what a run's budget counts, if either kind of shots was given."""
    if shots is not None and total_shots is not None:
        raise InputError("give the shots of each setting or the total shots, not both")
    return None if shots is None and total_shots is None else UNITS[shots is None]


def budget_for(study: TomographyStudy, shots: int | None, total_shots: int | None) -> int:
    """Return the budget that was given, or else the default, in the study's own unit."""
    if total_shots is not None:
        return whole_number("total_shots", total_shots, most=MAX_BUDGET)
    if study.weights is not None:
        if shots is not None:
            raise InputError("the settings name their own shots, so leave out shots")
        return int(study.weights.max())
    if shots is not None:
        return whole_number("shots", shots, most=MAX_BUDGET)
    usual = study.usual_shots
    if not study.is_total:
        return SHOTS if study.povm is None else usual
    if study.precision is not None:
        # Several times what a state far from its target needs, with room for a poor readout.
        matrices = [observable_matrix(each, 2**study.qubits) for each in study.observables]
        spread = sum(np.ptp(np.linalg.eigvalsh(each)) ** 2 / 4 for each in matrices) + 1
        cap = shots_guess(study.precision, spread * (4 if study.povm is None else 3 * study.qubits))
        usual = max(usual, int(float(f"{cap:.2g}")))
    return min(MAX_BUDGET, study.points * usual)


def run_tomography(
    study: TomographyStudy, shots: int | None, total_shots: int | None, options: RunOptions
) -> Any:
    """Plan and run a study. Unless the user set a cap, nothing is paid for a hopeless goal."""
    ready = plan(study, budget := budget_for(study, shots, total_shots), **options)
    if study.precision is not None and total_shots is None and ready.device.is_paid:
        experiment = cast("TomographyExperiment", ready.experiment)
        floor = experiment.prospect(ready.device, ready.circuits, budget).floor
        if floor >= study.precision:
            raise InputError(
                f"on {ready.device.name}, {study.lasting_errors} leave ± {floor:.2g} whatever the "
                f"shots: ask for a coarser precision than {study.precision:g}, or give total_shots"
            )
    return ready.run()


def _parted(options: Mapping[str, Any]) -> tuple[StateOptions, RunOptions]:
    of_states: Any = dict(options)
    of_run: Any = {key: of_states.pop(key) for key in RunOptions.__annotations__ if key in options}
    return of_states, of_run
