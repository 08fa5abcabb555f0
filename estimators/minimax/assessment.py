"""Any estimator on trial: its risk, its worst state, and a Bayesian one that is nowhere worse."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.bayes.joint import BayesPredictor, checked_predictions
from qdecide.estimators.bayes.predictive import (
    BayesEstimator,
    Estimator,
    checked_estimates,
    design_of,
    is_bayesian,
)
from qdecide.estimators.bayes.prior import Prior
from qdecide.estimators.bayes.risk import QubitStrategy, exact_risk
from qdecide.estimators.checks import number_between
from qdecide.estimators.coordinates import to_coordinates
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.design import Design
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.minimax.copies import CopiesModel
from qdecide.estimators.minimax.estimator import family_for, family_in, joint_problem
from qdecide.estimators.minimax.family import Family
from qdecide.estimators.minimax.model import Predictions, StateFunction
from qdecide.estimators.minimax.search import PeakSearch
from qdecide.estimators.minimax.solver import solve
from qdecide.estimators.minimax.stopping import Clock, StoppingRule, ticking_chunks
from qdecide.estimators.minimax.symmetry import Symmetry
from qdecide.estimators.states import density_matrices

# The search for a better estimator ends when it has all but this share of the gain on offer.
GAIN_GAP = 0.01


@dataclass(frozen=True)
class WorstCase:
    """The highest risk of an estimator.

    Attributes:
        risk: The risk in nats.
        state: A density matrix at which it is reached.
    """

    risk: float
    state: ComplexArray


@dataclass(frozen=True)
class DominatingEstimator(BayesEstimator):
    """A Bayes estimator that is nowhere worse than another, as `dominating_estimator` makes it.

    Attributes:
        excess: The most by which its risk exceeds the other's at any state. It is usually negative.
    """

    excess: float


@dataclass(frozen=True)
class DominatingPredictor(BayesPredictor):
    """A Bayes predictor that is nowhere worse than another, as `dominating_predictor` makes it.

    Attributes:
        excess: The most by which its risk exceeds the other's at any state. It is usually negative.
    """

    excess: float


def worst_case(
    estimator: Estimator | QubitStrategy, *, family: Family | ArrayLike | None = None
) -> WorstCase:
    """Search for the state at which an estimator's risk is highest.

    Args:
        estimator: Any object with a `design` and an `estimate` method, or a `QubitStrategy`.
        family: The states that are possible: a `Family`, or a list of density matrices. By
            default, all states.

    Returns:
        The highest risk found, with its state.

    Raises:
        InputError: If an estimate is not a state, or the problem is beyond the solver's limits.

    Examples:
        >>> from qdecide.estimators import measurement_design
        >>> from qdecide.estimators.minimax import HedgedLikelihood
        >>> round(worst_case(HedgedLikelihood(measurement_design("sic", 1))).risk, 3)
        0.654
    """
    risk: StateFunction
    with (clock := Clock("Searching for the worst state")).running():
        if isinstance(estimator, QubitStrategy):
            states, risk = family_in(2, family), estimator.risk
            search = PeakSearch(states, estimator.resolution, Symmetry.trivial())
        else:
            states = family_for(design_of(estimator), family)
            model, risk, is_singular = _reduced_risk(estimator, states)
            if is_singular:
                reserve = states.states(states.reserve())
                if (infinite := np.isinf(exact_risk(estimator, reserve))).any():
                    return WorstCase(np.inf, reserve[infinite.argmax()])
            search = PeakSearch(states, model.resolution, model.symmetry)
        quick = search.quick(risk, search.grid[:0], -np.inf)
        clock.forecast = clock.elapsed + search.full_seconds
        peaks = search.full(risk, quick.points, quick.risks[0])
    return WorstCase(float(peaks.risks[0]), states.states(peaks.points[:1])[0])


def dominating_estimator(
    estimator: Estimator, *, family: Family | ArrayLike | None = None, tolerance: float = 1e-7
) -> DominatingEstimator:
    """Find a Bayes estimator whose risk is nowhere above that of a given estimator.

    This is Theorem 1 of the estimation paper. The prior minimises the paper's Eq. (10).

    Args:
        estimator: Any object with a `design` and an `estimate` method.
        family: The states that are possible: a `Family`, or a list of density matrices. By
            default, all states.
        tolerance: The most that `excess` may be. It matters only where little can be gained, as
            when the given rule is Bayesian already. Otherwise `excess` is negative.

    Returns:
        The Bayes estimator, with the largest difference of the two risks as its `excess`.

    Raises:
        InputError: If an estimate is not a state, or the problem is beyond the solver's limits.
    """
    rule, states = _stopping_rule(tolerance), family_for(design_of(estimator), family)
    model, risk, _ = _reduced_risk(estimator, states)
    found = solve(states, model, rule, risk)
    return DominatingEstimator(found.prior, estimator.design, found.bounds.upper)


def dominating_predictor(
    predictions: ArrayLike, family: Family | ArrayLike, povm: Povm, *, tolerance: float = 1e-7
) -> DominatingPredictor:
    """Find a Bayes predictor whose risk is nowhere above that of given predictions.

    This is Theorem 1 of the estimation paper, for joint states of X ⊗ Y.

    Args:
        predictions: The density matrix of Y that answers each outcome, of shape (outcomes, d, d).
        family: The possible joint states: a `Family`, or a list of density matrices.
        povm: The measurement of X.
        tolerance: The most that `excess` may be. It matters only where little can be gained, as
            when the given rule is Bayesian already. Otherwise `excess` is negative.

    Returns:
        The Bayes predictor, with the largest difference of the two risks as its `excess`.

    Raises:
        InputError: If a prediction is not a state, or the dimensions do not fit together.
    """
    rule, (states, model) = _stopping_rule(tolerance), joint_problem(family, povm)
    table = checked_predictions(predictions, povm, states.dim)
    found = solve(states, model, rule, model.risk(Predictions(to_coordinates(table)).logarithms))
    return DominatingPredictor(found.prior, povm, found.bounds.upper)


def _stopping_rule(tolerance: float) -> StoppingRule:
    return StoppingRule(GAIN_GAP, width=number_between("tolerance", tolerance, 1e-10, 1))


def _reduced_risk(estimator: Estimator, family: Family) -> tuple[CopiesModel, StateFunction, bool]:
    """A model with the symmetry that the estimator shares, its risk, and whether it is singular.

    A zero eigenvalue counts as a tiny one. That lowers the risk, so to dominate it is no easier.
    """
    model = CopiesModel(estimator.design, family.marks)
    images = model.counts[:, model.symmetry.permutations]
    table = _estimates(estimator, images.reshape(-1, images.shape[-1]))
    predictions = Predictions(table)
    logarithms = predictions.logarithms.reshape(*images.shape[:2], -1)
    turned_back = np.einsum("gij,xgj->xgi", model.symmetry.maps, logarithms)
    if np.abs(turned_back - turned_back[:, :1]).max() < 1e-9:
        return model, model.risk(turned_back[:, 0]), predictions.is_singular
    model = CopiesModel(estimator.design, None)
    logarithms = Predictions(_estimates(estimator, model.counts)).logarithms
    return model, model.risk(logarithms), predictions.is_singular


def _estimates(estimator: Estimator, counts: IntArray) -> FloatArray:
    parts = ticking_chunks(len(counts), 8 * estimator.design.dim**2)
    return np.concatenate([to_coordinates(checked_estimates(estimator, counts[p])) for p in parts])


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
