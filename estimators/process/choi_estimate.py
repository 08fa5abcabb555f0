"""From the counts of a process to the estimate of its Choi state."""

from qdecide.estimators.data.dataset import Dataset
from qdecide.estimators.data.likelihood import Likelihood
from qdecide.estimators.errors import InputError
from qdecide.estimators.process.spam import spam_shifts, with_inputs
from qdecide.estimators.reconstruction.crossfit import CrossFit
from qdecide.estimators.reconstruction.point_fits import linear_inversion, one_thread
from qdecide.estimators.reconstruction.result import StateEstimate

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
        state = linear_inversion(likelihood, tolerance=1e-6)
    else:
        state = crossfit.most_likely if method == "ml" else crossfit.state
    return StateEstimate(
        state=state.copy(), method=method, crossfit=crossfit, remarks=dataset.notes
    )
