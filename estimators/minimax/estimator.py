"""Minimax estimators and predictors: Theorem 2 of the estimation paper, solved numerically."""

from dataclasses import asdict, dataclass
from decimal import Decimal
from typing import Literal, TypeAlias, TypedDict, Unpack, overload

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.bayes.joint import BayesPredictor, predicted_dim
from qdecide.estimators.bayes.one_copy import effect_prior, one_copy_risk
from qdecide.estimators.bayes.predictive import BayesEstimator
from qdecide.estimators.checks import one_of, whole_number
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.design import (
    MAX_COPIES,
    MEASUREMENT_NAMES,
    Design,
    measurement_design,
)
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.minimax.adaptive import AdaptiveEstimator, adaptive_estimator
from qdecide.estimators.minimax.collective import CollectiveEstimator
from qdecide.estimators.minimax.copies import CopiesModel
from qdecide.estimators.minimax.family import Family, finite_family
from qdecide.estimators.minimax.model import JointModel
from qdecide.estimators.minimax.regions import MAX_DIM, all_states
from qdecide.estimators.minimax.solver import solve
from qdecide.estimators.minimax.stopping import DEFAULT_GAP, Bounds, Progress, StoppingRule

STRATEGY_NAMES = ("collective", "adaptive")
# The search for the worst state takes a grid that grows with the copies, by dimension.
MAX_SEARCH_COPIES = {2: 1000, 3: 30, 4: 12}
# The most entries in the estimates for all counts. The solver holds several such tables.
MAX_ENTRIES = 20_000_000
MAX_PREDICTED_DIM, MAX_JOINT_DIM = 16, 128


@dataclass(frozen=True)
class MinimaxEstimator(BayesEstimator, Bounds):
    """The Bayes estimator of a latent information prior, with bounds on the minimax risk.

    It has the members of `BayesEstimator` and of `Bounds`. `minimax_estimator` makes one.

    Attributes:
        parameters: For a family of your own, a row for each state of the prior, with its
            parameters or its index in the list. Otherwise None.
    """

    parameters: FloatArray | None = None


@dataclass(frozen=True)
class MinimaxPredictor(BayesPredictor, Bounds):
    """The counterpart of `MinimaxEstimator` for joint states of X ⊗ Y.

    It has the members of `BayesPredictor` and of `Bounds`. `minimax_predictor` makes one.

    Attributes:
        parameters: A row for each state of the prior, with its parameters or its index in the list.
    """

    parameters: FloatArray | None = None


Minimax: TypeAlias = MinimaxEstimator | CollectiveEstimator | AdaptiveEstimator


class _Options(TypedDict, total=False):
    dim: int
    family: Family | ArrayLike | None
    gap: float
    time_limit: float | None
    progress: Progress | None


@overload
def minimax_estimator(  # type: ignore[overload-overlap]
    measurement: Literal["collective"], copies: int, **options: Unpack[_Options]
) -> CollectiveEstimator: ...
@overload
def minimax_estimator(  # type: ignore[overload-overlap]
    measurement: Literal["adaptive"], copies: int, **options: Unpack[_Options]
) -> AdaptiveEstimator: ...
@overload
def minimax_estimator(
    measurement: str | Povm | Design, copies: int | None = None, **options: Unpack[_Options]
) -> MinimaxEstimator: ...
def minimax_estimator(
    measurement: str | Povm | Design,
    copies: int | None = None,
    *,
    dim: int = 2,
    family: Family | ArrayLike | None = None,
    gap: float = DEFAULT_GAP,
    time_limit: float | None = None,
    progress: Progress | None = None,
) -> Minimax:
    """Find the estimator with the least worst risk, for copies of a state under a measurement.

    By Theorem 2 of the estimation paper, it is the Bayes estimator of the prior with the most
    conditional Holevo information. The solver finds that prior. Two cases have a closed form
    instead: one copy under a SIC or another 2-design, and the collective measurement.

    Args:
        measurement: A name that `measurement_design` takes, a `Povm` for each copy, or a `Design`.
            For a qubit it may also be `"collective"`, the best of all measurements on the copies
            together, or `"adaptive"`, which measures them singly in two rounds.
        copies: The copies measured for one estimate. A `Design` knows its own.
        dim: The dimension of each copy, for a measurement given by name.
        family: The states that are possible: a `Family`, or a list of density matrices. By
            default, all states.
        gap: The relative gap between the bounds at which the solver stops.
        time_limit: The most seconds to take, which is kept to within a fifth. The result is then
            the best estimator so far, and `upper` has a margin for what was left unsearched. Before
            the first round ends, it is the one that always answers the maximally mixed state.
        progress: Called with the `Bounds` after each round. Until the last call, `upper` is from
            a short search.

    Returns:
        The estimator, whose `lower` and `upper` bound the minimax risk in nats. It is a
        `MinimaxEstimator`, or for those two names a `CollectiveEstimator` or `AdaptiveEstimator`.

    Raises:
        InputError: If an argument is wrong, or the problem is beyond the solver's limits.

    Warns:
        StoppedShortWarning: If the solver stalls or runs out of time before it reaches the gap.

    Examples:
        >>> from qdecide.estimators import minimax_estimator
        >>> found = minimax_estimator("sic", 10)
        >>> round(found.upper, 3), found.estimate([5, 2, 2, 1]).shape
        (0.361, (2, 2))
        >>> round(minimax_estimator("collective", 10).upper, 3)
        0.287
    """
    rule = StoppingRule(gap, time_limit, progress)
    if name := strategy_name(measurement, dim, family):
        copies = whole_number("copies", copies, least=0)
        if name == "collective":
            return CollectiveEstimator(copies)
        return adaptive_estimator(copies, rule)
    design = as_design(measurement, copies, dim)
    if family is None and design.copies == 1 and design.settings[0].is_two_design():
        prior = effect_prior(design.settings[0])
        risk = float(one_copy_risk(np.diag(np.eye(design.dim)[0])))
        return MinimaxEstimator(
            prior, design, lower=risk, upper=risk, upper_from="theorem", converged=True
        )
    states = family_for(design, family)
    found = solve(states, CopiesModel(design, states.marks), rule)
    return MinimaxEstimator(found.prior, design, found.parameters, **asdict(found.bounds))


def minimax_predictor(
    family: Family | ArrayLike,
    povm: Povm,
    *,
    gap: float = DEFAULT_GAP,
    time_limit: float | None = None,
    progress: Progress | None = None,
) -> MinimaxPredictor:
    """Find the minimax prediction of the state of Y, when X of a state on X ⊗ Y is measured.

    This is Theorem 2 of the estimation paper in its general setting, which allows entanglement.

    Args:
        family: The possible joint states: a `Family`, or a list of density matrices.
        povm: The measurement of X.
        gap: The relative gap between the bounds at which the solver stops.
        time_limit: The most seconds to take, which is kept to within a fifth. The result is then
            the best estimator so far, and `upper` has a margin for what was left unsearched. Before
            the first round ends, it is the one that always answers the maximally mixed state.
        progress: Called with the `Bounds` after each round. Until the last call, `upper` is from
            a short search.

    Returns:
        The predictor, whose `lower` and `upper` bound the minimax risk in nats.

    Raises:
        InputError: If an argument is wrong, or the problem is beyond the solver's limits.

    Warns:
        StoppedShortWarning: If the solver stalls or runs out of time before it reaches the gap.

    Examples:
        >>> import numpy as np
        >>> from qdecide.estimators import Povm
        >>> from qdecide.estimators.minimax import classical_family
        >>> coins = classical_family(lambda p: np.outer([1 - p, p], [1 - p, p]), [(0, 1)])
        >>> found = minimax_predictor(coins, Povm([np.diag([1, 0]), np.diag([0, 1])]))
        >>> found.prior.weights.round(2).tolist()
        [0.3, 0.4, 0.3]
    """
    rule = StoppingRule(gap, time_limit, progress)
    found = solve(*joint_problem(family, povm), rule)
    return MinimaxPredictor(found.prior, povm, found.parameters, **asdict(found.bounds))


def strategy_name(measurement: object, dim: int, family: object = None) -> str | None:
    """The name of a measurement that is no design, if that is what the arguments ask for."""
    if not isinstance(measurement, str):
        return None
    names = (*MEASUREMENT_NAMES, *STRATEGY_NAMES)
    if (name := one_of("measurement", measurement, names, besides="a Povm")) not in STRATEGY_NAMES:
        return None
    if whole_number("dim", dim, least=2) != 2:
        raise InputError(f"the {name} measurement is for a qubit, not for dimension {dim}")
    if family is not None:
        raise InputError(f"the {name} measurement is solved over all states, and takes no family")
    return name


def as_design(measurement: str | Povm | Design, copies: int | None, dim: int) -> Design:
    """The design that the arguments describe."""
    if not isinstance(measurement, Design):
        return measurement_design(measurement, copies, dim=dim)  # type: ignore[arg-type]
    if copies is not None and whole_number("copies", copies, least=0) != measurement.copies:
        raise InputError(f"the design takes {measurement.copies} copies, not {copies}")
    if whole_number("dim", dim, least=2) not in (2, measurement.dim):
        raise InputError(f"the design acts in dimension {measurement.dim}, not in {dim}")
    return measurement


def as_family(family: Family | ArrayLike) -> Family:
    """A family as it is, or the family of a list of states."""
    return family if isinstance(family, Family) else finite_family(family)


def family_in(dim: int, family: Family | ArrayLike | None) -> Family:
    """A caller's family, all states by default, if it is in the dimension of the measurement."""
    if family is None and dim > MAX_DIM:
        raise InputError(
            f"the search over all states reaches dimension {MAX_DIM}, not {dim}; "
            "beyond it, give a family or use one copy of a SIC"
        )
    chosen = all_states(dim) if family is None else as_family(family)
    if chosen.dim != dim:
        raise InputError(f"the family is in dimension {chosen.dim}, the measurement in {dim}")
    return chosen


def family_for(design: Design, family: Family | ArrayLike | None) -> Family:
    """The family on which to solve a design, if the two are within the solver's limits."""
    chosen = family_in(design.dim, family)
    _check_size("dimension", design.dim, MAX_PREDICTED_DIM)
    searched = MAX_SEARCH_COPIES[2 if chosen.marks is None else design.dim]
    _check_copies(design, MAX_COPIES if chosen.is_finite else searched)
    return chosen


def _check_size(name: str, size: int, most: int) -> None:
    if size > most:
        raise InputError(f"the solver reaches the {name} {most}, not {size}")


def _check_copies(design: Design, most_copies: int) -> None:
    """Refuse a design that is too large for memory or for the search, and say what would fit."""

    def fills_memory(trial: Design) -> bool:
        return not trial.is_enumerable or trial.outcome_count * trial.dim**2 > MAX_ENTRIES

    if fills_memory(design):
        cause = f"give {Decimal(design.outcome_count):.1e} different counts, too many for memory"
    elif design.copies > most_copies:
        cause = "need too fine a search for the worst state"
    else:
        return
    fitting = design.most_copies(lambda trial: trial.copies > most_copies or fills_memory(trial))
    raise InputError(f"{design.copies:,} copies {cause}; at most {fitting:,} would fit")


def joint_problem(family: Family | ArrayLike, povm: Povm) -> tuple[Family, JointModel]:
    """A family of states on X ⊗ Y, and the model of a POVM on X."""
    chosen = as_family(family)
    _check_size("joint dimension", chosen.dim, MAX_JOINT_DIM)
    dim = predicted_dim(chosen.dim, povm)
    _check_size("predicted dimension", dim, MAX_PREDICTED_DIM)
    return chosen, JointModel(povm, dim)
