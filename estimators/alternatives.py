"""What would be measured if a claim of the papers' report were false in a given way."""

from qdecide.estimators.arrays import ComplexArray, trace
from qdecide.estimators.bayes.predictive import Estimator
from qdecide.estimators.bayes.risk import risk_under_noise
from qdecide.estimators.clustering.costs import cost_table, costs_of
from qdecide.estimators.clustering.source import all_clusterings


def blind_risk(estimator: Estimator, state: ComplexArray) -> float:
    """An estimator's risk if its circuit ignored the state, and measured a maximally mixed one."""
    settings = estimator.design.settings
    return risk_under_noise(estimator, state, [trace(s.effects) / s.dim for s in settings])


def blind_success(systems: int) -> float:
    """The probability that a guess which measures nothing is the right clustering."""
    return 2.0 ** (1 - systems)


def blind_cost(systems: int, cost: str) -> float:
    """The least mean cost of a guess at the clustering of qubits that measures nothing."""
    labels = all_clusterings(systems)
    return float(costs_of(cost_table(systems, 2, cost), labels[:, None], labels).mean(axis=1).min())
