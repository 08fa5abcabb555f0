"""From a user's circuits and arguments to the tomography of their channels."""

from collections.abc import Sequence
from typing import Any, Unpack

from qiskit import QuantumCircuit
from qiskit.circuit import Instruction
from qiskit.quantum_info import Operator
from qiskit.quantum_info.operators.channel.quantum_channel import QuantumChannel

from qdecide.circuits.process.readout import PARAMETERS
from qdecide.circuits.transforms.definitions import alone
from qdecide.circuits.transforms.user import user_process
from qdecide.estimators.arrays import ComplexArray
from qdecide.estimators.checks import number_between, one_of, whole_number
from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.limits import MAX_PROCESS_QUBITS
from qdecide.estimators.design.rounds import shots_guess
from qdecide.estimators.errors import InputError
from qdecide.estimators.process.choi_estimate import PROCESS_METHODS
from qdecide.estimators.reconstruction.priors import DEFAULT_PRIOR
from qdecide.estimators.reconstruction.targets import target_root
from qdecide.estimators.text import quoted
from qdecide.experiments.io.circuit_files import as_circuit
from qdecide.experiments.process.experiment import AdaptiveProcessStudy, ProcessStudy
from qdecide.experiments.process.targets import target_state
from qdecide.experiments.reconstruction import arguments
from qdecide.experiments.reconstruction.api import SHOTS, budget_unit
from qdecide.experiments.reconstruction.arguments import ParameterValues
from qdecide.experiments.runs.experiment import MAX_BUDGET
from qdecide.experiments.runs.options import RunOptions
from qdecide.experiments.runs.plan import plan


def process_tomography(
    circuit: Any,
    qubits: Sequence[int] | None = None,
    *,
    target: Any = None,
    total_shots: int | None = None,
    shots: int | None = None,
    precision: float | None = None,
    parameter_values: ParameterValues | None = None,
    physical_qubits: Sequence[int] | None = None,
    calibration: bool | Calibration | None = None,
    method: str = "ml",
    **options: Unpack[RunOptions],
) -> Any:
    """Measure the channel that a circuit applies, and estimate it with intervals.

    A first round prepares all six Pauli states on each qubit, and measures in every Pauli setting.
    The other shots go to the inputs, the bases and the calibration that narrow the fidelity's
    interval most. That first round takes half of the shots, or a tenth if a target is given.

    Args:
        circuit: A circuit or its OpenQASM or QPY file, or a gate, or on a simulator one of Qiskit's
            channels. A list of them is a sweep: one run on fixed qubits, with one calibration.
        qubits: Up to three indices into the circuit, of which the first becomes qubit 0. By default
            all. The other qubits start in 0, and are not measured.
        target: What the process should be, in any form that `ProcessEstimate.fidelity` takes; for a
            sweep also one for each point. By default it is the circuit without its noise channels.
        total_shots: Every shot of the run, the calibration's included. By default it is 12,000,
            144,000 or 1,728,000 for each process on one, two or three qubits. With `precision` it
            is a cap.
        shots: Instead, give so many shots to every pair of a Pauli input and a Pauli setting.
        precision: Measure in rounds until both ends of the process fidelity's 95% interval lie
            within this distance of its estimate.
        parameter_values: Sweep the circuit's parameters, as in `tomography`.
        physical_qubits: The device's qubits on which the process's are prepared and measured.
        calibration: Whether to calibrate preparation and readout in the same run, which by default
            is done on a noisy backend; or a saved `Calibration`.
        method: As in `estimate_process`.
        **options: The backend, seed, folder, executor and progress, as `RunOptions` describes.

    Returns:
        A `ProcessResult`, or for a sweep a `ProcessSweep`, which lists one for each point.

    Raises:
        InputError: An argument is wrong, two contradict each other, the process has more than three
            qubits, or the backend cannot run it. Nothing has then been measured.

    Examples:
        >>> gate = QuantumCircuit(1)
        >>> _ = gate.sx(0)
        >>> result = process_tomography(gate, total_shots=6000, seed=1)
        >>> result.fidelity().low > 0.99, result.choi.shape, result.total_shots
        (True, (4, 4), 6000)
    """
    study = process_study(
        circuit,
        qubits,
        unit=budget_unit(shots, total_shots, precision, True),
        target=target,
        precision=precision,
        parameter_values=parameter_values,
        physical_qubits=physical_qubits,
        calibration=calibration,
        method=method,
    )
    return plan(study, budget_for(study, shots, total_shots), **options).run()


def process_study(
    circuit: Any,
    qubits: Sequence[int] | None = None,
    *,
    unit: str = AdaptiveProcessStudy.unit,
    target: Any = None,
    precision: float | None = None,
    parameter_values: ParameterValues | None = None,
    physical_qubits: Sequence[int] | None = None,
    calibration: bool | Calibration | None = None,
    method: str = "ml",
) -> ProcessStudy:
    """Describe a run of `process_tomography`, so that `plan` can show its cost and prospects first.

    Args:
        circuit: As in `process_tomography`.
        qubits: As in `process_tomography`.
        unit: What the plan's budget counts: `"total shots"`, or the `"shots"` of every pair of an
            input and a setting.
        target: As in `process_tomography`.
        precision: As in `process_tomography`. The budget is then the cap.
        parameter_values: As in `process_tomography`.
        physical_qubits: As in `process_tomography`.
        calibration: As in `process_tomography`.
        method: As in `estimate_process`.

    Returns:
        The study.

    Raises:
        InputError: An argument is wrong, or two contradict each other.
    """
    if isinstance(circuit, list | tuple):
        circuit = [_checked_circuit(each, qubits) for each in circuit]
    else:
        circuit = _checked_circuit(circuit, qubits)
    fields = arguments.source_fields(circuit, qubits, parameter_values, None, physical_qubits)
    fields |= arguments.calibration_fields(calibration, None)
    fields |= {"method": one_of("method", method, PROCESS_METHODS), "prior": DEFAULT_PRIOR}
    if target is not None:
        fields["targets"] = [target_root(each) for each in _targets(target, qubits, fields)]
    if one_of("unit", unit, (ProcessStudy.unit, AdaptiveProcessStudy.unit)) == ProcessStudy.unit:
        if precision is not None:
            raise InputError("a precision sets the shots itself: cap them with total_shots")
        return ProcessStudy(**fields)
    if precision is not None:
        precision = number_between("precision", precision, 1e-5, 1)
    return AdaptiveProcessStudy(**fields, precision=precision)


def budget_for(study: ProcessStudy, shots: int | None, total_shots: int | None) -> int:
    """Return the budget that was given, or else the default, in the study's own unit."""
    if shots is not None:
        return whole_number("shots", shots, most=MAX_BUDGET)
    if total_shots is not None:
        return whole_number("total_shots", total_shots, most=MAX_BUDGET)
    # What the usual four inputs for each qubit take.
    usual: int = SHOTS * 12**study.qubits
    if isinstance(study, AdaptiveProcessStudy) and study.precision is not None:
        # Several times what a channel far from its target needs, which is the most.
        usual = max(usual, int(float(f"{shots_guess(study.precision, 2):.2g}")))
    return min(MAX_BUDGET, study.points * usual)


def _checked_circuit(given: Any, qubits: Sequence[int] | None) -> QuantumCircuit:
    if isinstance(given, Operator | QuantumChannel):
        _check_size(given.num_qubits or 0)
        target_state(given, given.num_qubits)
        given = given.to_instruction()
    circuit = alone(given) if isinstance(given, Instruction) else as_circuit(given)
    _check_size(user_process(circuit, qubits, keep_parameters=True).qubits)
    for name in (parameter.name for parameter in circuit.parameters):
        if "[" in name and name.partition("[")[0] in PARAMETERS:
            raise InputError(f"tomography has a parameter {quoted(name)} of its own: rename yours")
    return circuit


def _check_size(qubits: int) -> None:
    if not 1 <= qubits <= MAX_PROCESS_QUBITS:
        raise InputError(
            f"process tomography takes 1 to {MAX_PROCESS_QUBITS} qubits, not {qubits}: choose some "
            "with qubits= or --qubits"
        )


def _targets(
    target: Any, chosen: Sequence[int] | None, fields: dict[str, Any]
) -> list[ComplexArray]:
    """One Choi state for all points, or one for each."""
    points = len(next(iter(fields["values"].values()), fields["sources"]))
    try:
        return [target_state(target, fields["qubits"], chosen)]
    except InputError:
        if not fields["is_sweep"] or not isinstance(target, list | tuple) or len(target) != points:
            raise
        return [target_state(each, fields["qubits"], chosen) for each in target]
