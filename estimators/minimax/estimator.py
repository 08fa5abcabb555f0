"""Minimax estimators and predictors: Theorem 2 of the estimation paper, solved numerically."""

from dataclasses import asdict, dataclass

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.bayes.joint import BayesPredictor
from qdecide.estimators.bayes.one_copy import effect_prior, one_copy_risk
from qdecide.estimators.bayes.predictive import BayesEstimator
from qdecide.estimators.measurements.design import Design
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.minimax.models.family import Family
from qdecide.estimators.minimax.problem import as_design, copies_model, family_for, joint_problem
from qdecide.estimators.minimax.solver.ascent import solve
from qdecide.estimators.minimax.solver.bounds import DEFAULT_GAP, Bounds, Goal, Progress


@dataclass(frozen=True)
class MinimaxEstimator(BayesEstimator, Bounds):
    """The Bayes estimator of a latent information prior, with bounds on the minimax risk.

    For a family that the user gave, `parameters` has a row for each state of the prior: its
    parameters, or its index in the list.
    """

    parameters: FloatArray | None = None


@dataclass(frozen=True)
class MinimaxPredictor(BayesPredictor, Bounds):
    """The counterpart of `MinimaxEstimator` for joint states of X ⊗ Y."""

    parameters: FloatArray | None = None


def minimax_estimator(
    measurement: str | Povm | Design,
    copies: int | None = None,
    *,
    dim: int = 2,
    family: Family | ArrayLike | None = None,
    gap: float = DEFAULT_GAP,
    time_limit: float | None = None,
    progress: Progress | None = None,
) -> MinimaxEstimator:
    """The estimator with the least worst risk, for `copies` of a state under a measurement.

    The state is any at all, or one of a `family` or a list. The solver runs until the bounds are
    within the relative `gap`, and warns if `time_limit` seconds pass first. One copy under a SIC
    or another 2-design has a closed form, which is used unless a family is given.
    """
    design, goal = as_design(measurement, copies, dim), Goal(gap, time_limit, progress)
    if family is None and design.copies == 1 and design.settings[0].is_two_design():
        prior = effect_prior(design.settings[0])
        risk = float(one_copy_risk(np.diag(np.eye(design.dim)[0])))
        return MinimaxEstimator(
            prior, design, lower=risk, upper=risk, upper_from="theorem", converged=True
        )
    states = family_for(design, family)
    found = solve(states, copies_model(design, states.marks), goal)
    return MinimaxEstimator(found.prior, design, found.parameters, **asdict(found.bounds))


def minimax_predictor(
    family: Family | ArrayLike,
    povm: Povm,
    *,
    gap: float = DEFAULT_GAP,
    time_limit: float | None = None,
    progress: Progress | None = None,
) -> MinimaxPredictor:
    """The minimax prediction of the state of Y, when `povm` measures X of a state on X ⊗ Y."""
    goal = Goal(gap, time_limit, progress)
    found = solve(*joint_problem(family, povm), goal)
    return MinimaxPredictor(found.prior, povm, found.parameters, **asdict(found.bounds))
