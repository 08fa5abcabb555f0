"""From the counts of a process to the estimate of its Choi state, and its quantities' intervals."""

from dataclasses import dataclass

import numpy as np

from qdecide.estimators.arrays import ComplexArray, FloatArray
from qdecide.estimators.coordinates import to_matrices
from qdecide.estimators.data.dataset import Dataset
from qdecide.estimators.data.likelihood import Likelihood
from qdecide.estimators.errors import InputError
from qdecide.estimators.process.channels import nearest_unitary_states, unital_part
from qdecide.estimators.process.spam import spam_shifts, with_inputs
from qdecide.estimators.reconstruction.confidence import purity_estimate, shot_noise
from qdecide.estimators.reconstruction.crossfit import CrossFit, Estimate, unmeasured_part
from qdecide.estimators.reconstruction.point_fits import linear_inversion, one_thread
from qdecide.estimators.reconstruction.quantities import Quantity, Subsystem, rescaled
from qdecide.estimators.reconstruction.result import StateEstimate
from qdecide.estimators.states import purity
from qdecide.estimators.statistics.interval import Interval
from qdecide.estimators.transfer_matrices import pauli_matrices, transfer_matrices

PROCESS_METHODS = ("ml", "hedged", "linear")


@one_thread()
def estimate_choi_state(dataset: Dataset, method: str) -> StateEstimate:
    """Fit a completely positive, trace-preserving map, and prepare for its intervals.

    Args:
        dataset: The counts, with their inputs and any calibration.
        method: One of `PROCESS_METHODS`.

    Returns:
        The estimate of the Choi state, which has the trace 1 and the input as its left factor.

    Raises:
        InputError: If the counts are not of a process from up to three qubits to as many.
    """
    if not dataset.is_process:
        raise InputError("these counts name no inputs, so they are of a state and not of a process")
    if dataset.dims != dataset.input_dims or set(dataset.dims) != {2}:
        raise InputError(
            f"a process must take qubits to as many qubits, not systems of the dimensions "
            f"{dataset.input_dims} to {dataset.dims}"
        )
    likelihood = Likelihood.of(dataset)
    if likelihood.detectors:
        likelihood = likelihood.under(with_inputs(likelihood.detectors))
    crossfit: CrossFit = CrossFit(
        likelihood, shifts=lambda _: spam_shifts(likelihood, crossfit.state)
    )
    if method == "linear":
        # That is a hundredth of the shot noise.
        state = linear_inversion(likelihood, tolerance=0.01 / likelihood.total**0.5)
    else:
        state = crossfit.most_likely if method == "ml" else crossfit.state
    return StateEstimate(
        state=state.copy(), method=method, crossfit=crossfit, remarks=dataset.notes
    )


def average_gate_fidelity(process_fidelity: Interval, dim: int) -> Interval:
    """Convert a process fidelity F to the mean over pure inputs, (d F + 1) / (d + 1)."""
    return rescaled(process_fidelity, dim / (dim + 1), 1 / (dim + 1))


def transfer_element(choi: StateEstimate, row: int, column: int, level: float) -> Interval:
    """Estimate how much of the Pauli numbered `column` the channel turns into that of `row`."""
    if not row:
        # Trace preservation fixes the first row.
        return Interval(not column, not column, not column, std=0.0)
    paulis = pauli_matrices(choi.likelihood.input_dim)
    return choi.expectation(np.kron(paulis[column].T, paulis[row]), level=level, qubit0="right")


@one_thread()
def transfer_intervals(choi: StateEstimate, level: float) -> FloatArray:
    """Estimate the whole transfer matrix.

    Args:
        choi: The estimate of the Choi state.
        level: The level of each element's interval.

    Returns:
        The estimates, the low ends and the high ends along a first axis. An element that the
        settings do not measure has its value in the fit, between -1 and 1.
    """
    crossfit, size = choi.crossfit, len(choi.state)
    errors = transfer_matrices(shot_noise(crossfit)).reshape(-1, size, size)
    shifts = np.array([transfer_matrices(shift) for shift in crossfit.shifts()])
    value = transfer_matrices(crossfit.unbiased.mean(axis=0))
    ends = Estimate.of_draws(value, errors, shifts).ends(level, -1, 1)
    generic = to_matrices(np.random.default_rng(0).standard_normal(size**2))
    is_open = np.abs(transfer_matrices(unmeasured_part(crossfit, generic))) > 1e-5
    ends[0, is_open] = transfer_matrices(choi.state)[is_open]
    ends[1:, is_open] = [[-1], [1]]
    ends[:, 0] = np.eye(1, size)
    return ends


@dataclass(frozen=True)
class _UnitalPart(Subsystem):
    """The part of a Choi state whose purity is the unitarity, but for a factor."""

    def reduce(self, states: ComplexArray) -> ComplexArray:
        return unital_part(states)

    def embed(self, operators: ComplexArray) -> ComplexArray:
        return unital_part(operators)


def _unital_purity(states: ComplexArray) -> ComplexArray:
    """The witness of the purity of `_UnitalPart`."""
    part = unital_part(states)
    return 2 * part - purity(part)[..., None, None] * np.eye(states.shape[-1])


@one_thread()
def unitarity(choi: StateEstimate, level: float) -> Interval:
    """Estimate the sum of squares of a transfer matrix's unital block, over its number of rows."""
    most = 1 - 1 / len(choi.state)
    if choi.undetermined:
        found = choi._interval(Quantity(_unital_purity, 0, most), level)
    else:
        found = purity_estimate(choi.crossfit, _UnitalPart()).interval(level, 0, most)
    return rescaled(found, 1 / most)


@one_thread()
def incoherent_error(choi: StateEstimate, level: float) -> Interval:
    """Estimate the infidelity that the best unitary correction would leave."""
    best = choi._interval(Quantity(nearest_unitary_states, 1 / len(choi.state), 1), level)
    return rescaled(best, -1, 1)


@one_thread()
def coherent_error(choi: StateEstimate, target: ComplexArray, level: float) -> Interval:
    """Estimate the infidelity with a unitary's Choi state that the best correction would remove."""
    removed = Quantity(lambda states: nearest_unitary_states(states) - target, 0, 1)
    return choi._interval(removed, level)
