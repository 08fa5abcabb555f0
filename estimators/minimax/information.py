"""A given prior under a design: its information, Eq. (11), and its estimator's risk function."""

from qdecide.estimators.bayes.predictive import BayesEstimator, is_bayesian
from qdecide.estimators.bayes.prior import Prior
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.design import Design
from qdecide.estimators.minimax.models.copies import CopiesModel
from qdecide.estimators.minimax.models.model import StateFunction
from qdecide.estimators.minimax.problem import copies_model
from qdecide.estimators.minimax.solver.posterior import Posterior


def conditional_information(prior: Prior, design: Design) -> float:
    """The prior's Bayes risk, and so a lower bound on the design's minimax risk."""
    model, posterior = _posterior(BayesEstimator(prior, design))
    return max(posterior.entropy - float(prior.weights @ model.entropies(prior.states)), 0.0)


def risk_function(estimator: BayesEstimator) -> StateFunction:
    """A fast `exact_risk` for long lists of states. Where that is infinite, this is only large."""
    if not is_bayesian(estimator):
        raise InputError("risk_function takes a BayesEstimator; exact_risk takes any estimator")
    model, posterior = _posterior(estimator)
    return model.risk(posterior.logarithms)


def _posterior(estimator: BayesEstimator) -> tuple[CopiesModel, Posterior]:
    model = copies_model(estimator.design, None)
    return model, Posterior(model.mix(estimator.prior.states, estimator.prior.weights))
