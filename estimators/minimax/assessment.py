"""Any estimator on trial: its worst risk, and a Bayesian one that is nowhere worse (Theorem 1)."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import ComplexArray, FloatArray, IntArray
from qdecide.estimators.bayes.joint import BayesPredictor, checked_predictions
from qdecide.estimators.bayes.predictive import BayesEstimator, Estimator, design_of
from qdecide.estimators.bayes.risk import exact_risk
from qdecide.estimators.checks import number_between
from qdecide.estimators.coordinates import to_coordinates
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.minimax.models.copies import CopiesModel
from qdecide.estimators.minimax.models.family import Family
from qdecide.estimators.minimax.models.model import StateFunction
from qdecide.estimators.minimax.problem import copies_model, family_for, joint_problem
from qdecide.estimators.minimax.solver.ascent import solve
from qdecide.estimators.minimax.solver.bounds import Goal
from qdecide.estimators.minimax.solver.posterior import Posterior
from qdecide.estimators.minimax.solver.search import Landscape
from qdecide.estimators.states import density_matrices

# The search for a better estimator ends when it has all but this share of the gain on offer.
GAIN_GAP = 0.01


@dataclass(frozen=True)
class WorstCase:
    """The highest risk of an estimator, and a state at which it is reached."""

    risk: float
    state: ComplexArray


@dataclass(frozen=True)
class DominatingEstimator(BayesEstimator):
    """A Bayes estimator whose risk less another's is at most `excess` at every state."""

    excess: float


@dataclass(frozen=True)
class DominatingPredictor(BayesPredictor):
    """A Bayes predictor whose risk less another's is at most `excess` at every state."""

    excess: float


def worst_case(estimator: Estimator, *, family: Family | ArrayLike | None = None) -> WorstCase:
    """Search a family, all states by default, for an estimator's highest risk."""
    states = family_for(design_of(estimator), family)
    model, risk, is_singular = _reduced_risk(estimator, states)
    if is_singular:
        reserve = states.states(states.reserve())
        if (infinite := np.isinf(exact_risk(estimator, reserve))).any():
            return WorstCase(np.inf, reserve[infinite.argmax()])
    landscape = Landscape(states, model)
    scouted = landscape.scout(risk, landscape.grid[:0], -np.inf)
    peaks = landscape.survey(risk, scouted.points, scouted.risks[0])
    return WorstCase(float(peaks.risks[0]), states.states(peaks.points[:1])[0])


def dominating_estimator(
    estimator: Estimator, *, family: Family | ArrayLike | None = None, tolerance: float = 1e-7
) -> DominatingEstimator:
    """A Bayes estimator whose risk is nowhere above that of `estimator`, within `tolerance`.

    Its prior minimises D_ρ, Eq. (10). The tolerance matters only where little can be gained, as
    when the given estimator is Bayesian already; otherwise `excess` is negative.
    """
    goal, states = _goal(tolerance), family_for(design_of(estimator), family)
    model, risk, _ = _reduced_risk(estimator, states)
    found = solve(states, model, goal, risk)
    return DominatingEstimator(found.prior, estimator.design, found.bounds.upper)


def dominating_predictor(
    predictions: ArrayLike, family: Family | ArrayLike, povm: Povm, *, tolerance: float = 1e-7
) -> DominatingPredictor:
    """`dominating_estimator` for joint states, given a predicted state of Y for each outcome."""
    goal, (states, model) = _goal(tolerance), joint_problem(family, povm)
    table = checked_predictions(predictions, povm, states.dim)
    found = solve(states, model, goal, model.risk(Posterior(to_coordinates(table)).logarithms))
    return DominatingPredictor(found.prior, povm, found.bounds.upper)


def _goal(tolerance: float) -> Goal:
    return Goal(GAIN_GAP, width=number_between("tolerance", tolerance, 1e-10, 1))


def _reduced_risk(estimator: Estimator, family: Family) -> tuple[CopiesModel, StateFunction, bool]:
    """A model with the symmetry that the estimator shares, its risk, and whether it is singular.

    A zero eigenvalue counts as a tiny one. That lowers the risk, so to dominate it is no easier.
    """
    model = copies_model(estimator.design, family.marks)
    images = model.counts[:, model.symmetry.permutations]
    table = _estimates(estimator, images.reshape(-1, images.shape[-1]))
    posterior = Posterior(table)
    logarithms = posterior.logarithms.reshape(*images.shape[:2], -1)
    turned_back = np.einsum("gij,xgj->xgi", model.symmetry.maps, logarithms)
    if np.abs(turned_back - turned_back[:, :1]).max() < 1e-9:
        return model, model.risk(turned_back[:, 0]), posterior.is_singular
    model = copies_model(estimator.design, None)
    logarithms = Posterior(_estimates(estimator, model.counts)).logarithms
    return model, model.risk(logarithms), posterior.is_singular


def _estimates(estimator: Estimator, counts: IntArray) -> FloatArray:
    table, dim = density_matrices("estimates", estimator.estimate(counts)), estimator.design.dim
    if table.shape != (len(counts), dim, dim):
        raise InputError(
            f"the estimator must map {len(counts)} rows of counts to the shape "
            f"{(len(counts), dim, dim)}, not {table.shape}"
        )
    return to_coordinates(table)
