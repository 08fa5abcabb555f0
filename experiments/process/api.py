"""From a user's circuits and arguments to the tomography of their channels."""

from collections.abc import Sequence
from typing import Any, Unpack

from qiskit import QuantumCircuit
from qiskit.circuit import Instruction
from qiskit.quantum_info import Choi, Operator
from qiskit.quantum_info.operators.channel.quantum_channel import QuantumChannel
from qiskit.quantum_info.states.quantum_state import QuantumState

from qdecide.circuits.process.readout import PARAMETERS
from qdecide.circuits.transforms.structure import alone
from qdecide.circuits.transforms.user import user_process
from qdecide.estimators.checks import one_of
from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.dataset import MAX_PROCESS_QUBITS
from qdecide.estimators.errors import InputError
from qdecide.estimators.process.estimate import PROCESS_METHODS
from qdecide.estimators.reconstruction.priors import DEFAULT_PRIOR
from qdecide.estimators.text import quoted
from qdecide.experiments.io.circuit_files import as_circuit
from qdecide.experiments.process.experiment import ProcessStudy
from qdecide.experiments.process.targets import target_state
from qdecide.experiments.reconstruction import arguments
from qdecide.experiments.reconstruction.api import budget_unit, run_tomography
from qdecide.experiments.reconstruction.arguments import ParameterValues, StateOptions
from qdecide.experiments.runs.options import RunOptions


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
        circuit: A circuit or its OpenQASM or QPY file, a gate or a unitary operator, or on a
            simulator one of Qiskit's channels or Aer's errors. A list of them is a sweep: one run
            on fixed qubits, with one calibration.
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
        unit=budget_unit(shots, total_shots),
        target=target,
        precision=precision,
        parameter_values=parameter_values,
        physical_qubits=physical_qubits,
        calibration=calibration,
        method=method,
    )
    return run_tomography(study, shots, total_shots, options)


def process_study(
    circuit: Any,
    qubits: Sequence[int] | None = None,
    *,
    unit: str | None = None,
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
        unit: What the plan's budget counts: by default `"total shots"`, or else the `"shots"` of
            every pair of an input and a setting.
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
    options: StateOptions = {"physical_qubits": physical_qubits, "calibration": calibration}
    fields = arguments.source_fields(circuit, qubits, parameter_values, options)
    return ProcessStudy(
        **fields,
        **arguments.budget_fields("total shots" if unit is None else unit, precision),
        method=one_of("method", method, PROCESS_METHODS),
        prior=DEFAULT_PRIOR,
        targets=arguments.target_factors(
            target, fields, lambda each: target_state(each, fields["qubits"], qubits)
        ),
    )


def _checked_circuit(given: Any, qubits: Sequence[int] | None) -> QuantumCircuit:
    if isinstance(given, Operator | QuantumChannel):
        if not given.num_qubits:
            raise InputError("the process must take qubits to as many qubits")
        _check_size(given.num_qubits)
        if not Choi(given).is_cptp():
            raise InputError(f"the {type(given).__name__} is neither a unitary nor a channel")
    if not isinstance(given, QuantumCircuit | QuantumState) and hasattr(given, "to_instruction"):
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
