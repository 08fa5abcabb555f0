"""A given prior under a design: its information, Eq. (11), and its estimator's risk function."""

from numpy.typing import ArrayLike

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.bayes.predictive import BayesEstimator, is_bayesian
from qdecide.estimators.bayes.prior import Prior
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.design import Design
from qdecide.estimators.minimax.models.copies import CopiesModel
from qdecide.estimators.minimax.models.model import StateFunction
from qdecide.estimators.minimax.solver.predictions import Predictions
from qdecide.estimators.states import density_matrices


def conditional_information(prior: Prior, design: Design) -> float:
    """The conditional Holevo information, Eq. (11) of the estimation paper, for copies of a state.

    It is the prior's Bayes risk, and so a lower bound on the design's minimax risk.

    Args:
        prior: A prior on the state of each copy.
        design: The measurements.

    Returns:
        The information in nats.

    Raises:
        InputError: If the two differ in dimension, or the counts are too many to sum over.
    """
    model, predictions = _predictions(BayesEstimator(prior, design))
    return max(predictions.entropy - float(prior.weights @ model.entropies(prior.states)), 0.0)


def risk_function(estimator: BayesEstimator) -> StateFunction:
    """Prepare a fast form of `exact_risk`, for evaluating one estimator at many states.

    Args:
        estimator: A `BayesEstimator`, such as a minimax one.

    Returns:
        A function from density matrices of shape (..., d, d) to risks in nats. Where `exact_risk`
        is infinite, it is only large.

    Raises:
        InputError: If the estimator is not Bayesian, or its counts are too many to sum over.
    """
    if not is_bayesian(estimator):
        raise InputError("risk_function takes a BayesEstimator; exact_risk takes any estimator")
    model, predictions = _predictions(estimator)
    risk, dim = model.risk(predictions.logarithms), estimator.design.dim

    def checked_risk(states: ArrayLike) -> FloatArray:
        truths = density_matrices("states", states)
        if truths.shape[-1] != dim:
            raise InputError(f"states must have the dimension {dim}, not {truths.shape[-1]}")
        return risk(truths.reshape(-1, dim, dim)).reshape(truths.shape[:-2])

    return checked_risk


def _predictions(estimator: BayesEstimator) -> tuple[CopiesModel, Predictions]:
    model = CopiesModel(estimator.design)
    return model, Predictions(model.mix(estimator.prior.states, estimator.prior.weights))
