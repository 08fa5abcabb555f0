"""From a user's circuit and arguments to a study of its state."""

from collections.abc import Sequence
from typing import Unpack

from qiskit import QuantumCircuit

from qdecide.circuits.transforms.user import user_state
from qdecide.estimators.checks import whole_number
from qdecide.estimators.data.calibration import Calibration
from qdecide.estimators.data.limits import check_qubits
from qdecide.estimators.data.observations import product_systems
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.design import measurement_design
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.reconstruction.bayesian import checked_draws
from qdecide.estimators.reconstruction.estimate import checked_method
from qdecide.estimators.reconstruction.posterior.priors import spectral_prior
from qdecide.estimators.text import quoted
from qdecide.experiments.io.circuit_files import as_circuit
from qdecide.experiments.io.files import PathLike
from qdecide.experiments.reconstruction.experiment import MAX_REPEATS, TomographyStudy
from qdecide.experiments.reconstruction.result import TomographyResult
from qdecide.experiments.runs.options import RunOptions
from qdecide.experiments.runs.plan import plan


def tomography(
    circuit: QuantumCircuit | PathLike,
    qubits: Sequence[int] | None = None,
    measurement: str | Povm = "pauli",
    shots: int = 1000,
    *,
    calibration: bool | Calibration | None = None,
    calibration_repeats: int | None = None,
    method: str = "bayes",
    prior: str = "broad",
    effective_draws: int | None = None,
    **options: Unpack[RunOptions],
) -> TomographyResult:
    """Measure the state that a circuit prepares on up to 6 of its qubits, and estimate it.

    Args:
        circuit: a circuit, or its OpenQASM or QPY file. Its final measurements are dropped.
        qubits: indices into the circuit, or into the one that it was transpiled from. The first
            becomes the result's qubit 0. By default all.
        measurement: `"pauli"` (3^n settings); or `"sic"`, another name or a `Povm`, dilated into
            one circuit. A POVM on k qubits measures each k of them in turn.
        shots: for each setting.
        calibration: whether to calibrate the measurement in the same run, which by default is
            done on a noisy backend; or a saved `Calibration`, in the order of `qubits`.
        calibration_repeats: each known state gets this many times `shots`: by default 10 for
            the two states of Pauli settings, and 4 for the six of a POVM.
        method: as in `estimate_state`.
        prior: a name, as in `estimate_state`.
        effective_draws: as in `estimate_state`.
        options: `backend`, `seed`, `out`, `executor` and `progress`, as in `plan`.
    """
    study = tomography_study(
        circuit,
        qubits,
        measurement,
        calibration=calibration,
        calibration_repeats=calibration_repeats,
        method=method,
        prior=prior,
        effective_draws=effective_draws,
    )
    return plan(study, shots, **options).run()


def tomography_study(
    circuit: QuantumCircuit | PathLike,
    qubits: Sequence[int] | None = None,
    measurement: str | Povm = "pauli",
    *,
    calibration: bool | Calibration | None = None,
    calibration_repeats: int | None = None,
    method: str = "bayes",
    prior: str = "broad",
    effective_draws: int | None = None,
) -> TomographyStudy:
    """The study behind `tomography`, for `plan`. All that can be refused is refused here."""
    state = user_state(as_circuit(circuit), qubits)
    check_qubits(state.qubits)
    povm = _povm(measurement, state.qubits)
    method = checked_method(method, prior)
    if not isinstance(prior, str):
        raise InputError(
            "tomography takes a prior by name: for your own, give the result's counts, "
            "measurement and calibration to estimate_state"
        )
    spectral_prior(prior, 2**state.qubits)
    if method == "minimax" and state.qubits > 1:
        raise InputError(f"the minimax estimator takes one qubit, not {state.qubits}")
    if not isinstance(calibration, bool | Calibration | None):
        raise InputError(
            f"calibration must be True, False or a Calibration, not {quoted(calibration)}"
        )
    if calibration_repeats is None:
        calibration_repeats = 10 if povm is None else 4
    study = TomographyStudy(
        preparation=state.circuit,
        qubits=state.qubits,
        origin=state.origin,
        laid_out=state.laid_out,
        dropped=state.dropped,
        effects=None if povm is None else povm.effects,
        calibrate=calibration if isinstance(calibration, bool) else None,
        repeats=whole_number("calibration_repeats", calibration_repeats, most=MAX_REPEATS),
        calibration=calibration if isinstance(calibration, Calibration) else None,
        method=method,
        prior=prior,
        effective_draws=None
        if effective_draws is None
        else checked_draws(effective_draws, 2**state.qubits),
    )
    if study.calibration is not None:
        study.calibration.detectors(povm, study.readout.systems)
    return study


def _povm(measurement: str | Povm, qubits: int) -> Povm | None:
    """The POVM to dilate, or None for the Pauli settings."""
    povm, *others = measurement_design(measurement, 3).settings
    if others:
        return None
    width = povm.dim.bit_length() - 1
    if povm.dim != 2**width or qubits % width:
        raise InputError(f"a POVM in dimension {povm.dim} cannot share out {qubits} qubit(s)")
    product_systems(povm, len(povm) ** (qubits // width))
    return povm
