"""Which measurement: Eq. (13) of the estimation paper, by comparison and by search."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.bayes.prior import Prior
from qdecide.estimators.checks import require_function, whole_number
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.design import Design
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.minimax.assessment import conditional_information
from qdecide.estimators.minimax.estimator import (
    Minimax,
    MinimaxEstimator,
    as_design,
    family_for,
    minimax_estimator,
    strategy_name,
)
from qdecide.estimators.minimax.family import Family
from qdecide.estimators.minimax.regions import MAX_DIM
from qdecide.estimators.minimax.stopping import DEFAULT_GAP
from qdecide.estimators.progress import report_progress
from qdecide.estimators.states import nearest_isometry, projectors
from qdecide.estimators.statistics.seeds import Seed, generator

MAX_OUTCOMES = 32
# The search compares risks that differ little, so it needs tight brackets.
SEARCH_GAP = 1e-6


@dataclass(frozen=True)
class Ranked:
    """One measurement's place in a ranking.

    Attributes:
        name: The measurement's label.
        rank: 1 plus the number of measurements that are certainly better.
        estimator: Its minimax estimator, with the bounds on its risk.
    """

    name: str
    rank: int
    estimator: Minimax


def rank_measurements(
    measurements: Sequence[str | Povm] | Mapping[str, str | Povm],
    copies: int,
    *,
    dim: int = 2,
    family: Family | ArrayLike | None = None,
    gap: float = DEFAULT_GAP,
) -> list[Ranked]:
    """Order measurements by their minimax risks, as in Eq. (13) of the estimation paper.

    Args:
        measurements: Names that `minimax_estimator` takes and `Povm`s, or a mapping from labels to
            them. A `Povm` in a list is labelled by its index.
        copies: The copies measured for one estimate.
        dim: The dimension of each copy, for measurements given by name.
        family: The states that are possible: a `Family`, or a list of density matrices. By
            default, all states.
        gap: The relative gap to which each is solved.

    Returns:
        The ranking, best first. Measurements whose bounds overlap share a rank.

    Raises:
        InputError: If an argument is wrong, or a problem is beyond the solver's limits.

    Examples:
        >>> [entry.name for entry in rank_measurements(["sic", "pauli", "collective"], 3)]
        ['collective', 'pauli', 'sic']
    """
    if not np.iterable(measurements) or isinstance(measurements, str):
        raise InputError("give a list of names and Povms, or a mapping from labels to them")
    labelled = (
        measurements
        if isinstance(measurements, Mapping)
        else {m if isinstance(m, str) else f"povm {i}": m for i, m in enumerate(measurements)}
    )
    copies = whole_number("copies", copies, least=0)
    if not labelled:
        raise InputError("give at least one measurement to rank")
    for each in labelled.values():
        # Refuse one that is too large before any is solved.
        if not strategy_name(each, dim, family) and copies > 1:
            family_for(as_design(each, copies, dim), family)
    found = {
        name: minimax_estimator(each, copies, dim=dim, family=family, gap=gap)
        for name, each in labelled.items()
    }
    ranking = [
        Ranked(name, 1 + sum(other.upper < own.lower - 1e-12 for other in found.values()), own)
        for name, own in found.items()
    ]
    return sorted(ranking, key=lambda entry: (entry.rank, entry.estimator.upper))


def search_measurement(
    outcomes: int,
    copies: int = 1,
    *,
    dim: int = 2,
    family: Family | ArrayLike | None = None,
    seed: Seed = None,
    progress: Callable[[MinimaxEstimator], object] | None = None,
) -> MinimaxEstimator:
    """Descend from a random POVM to a local minimum of the minimax risk.

    Effects have rank one, since splitting an effect never raises a risk. By Danskin's theorem, the
    minimax risk changes with the POVM as the information of its latent information prior does.

    Args:
        outcomes: The number of effects, from `dim` to 32.
        copies: The copies measured for one estimate, each with the same POVM.
        dim: The dimension of each copy, at most 4.
        family: The states that are possible: a `Family`, or a list of density matrices. By
            default, all states.
        seed: An integer or a NumPy generator, which draws the POVM to start from.
        progress: Called with the minimax estimator of each POVM that is tried.

    Returns:
        The minimax estimator of the best POVM found, which is `design.settings[0]`.

    Raises:
        InputError: If an argument is wrong, or the problem is beyond the solver's limits.
    """
    from scipy.optimize import approx_fprime, minimize

    if progress is not None:
        require_function("progress", progress)
    dim = whole_number("dim", dim, least=2, most=MAX_DIM)
    outcomes = whole_number("outcomes", outcomes, least=dim, most=MAX_OUTCOMES)
    copies = whole_number("copies", copies)
    tried: list[MinimaxEstimator] = []

    def design_at(point: FloatArray) -> Design:
        vectors = nearest_isometry(point.view(complex).reshape(outcomes, dim))
        return Design((Povm(projectors(vectors)),), copies)

    def information(point: FloatArray, prior: Prior) -> float:
        return conditional_information(prior, design_at(point))

    def risk_and_slope(point: FloatArray) -> tuple[float, FloatArray]:
        found = minimax_estimator(design_at(point), family=states, gap=SEARCH_GAP)
        tried.append(found)
        report_progress("Searching for a measurement", len(tried), max(40, len(tried) + 5))
        if progress:
            progress(found)
        return found.lower, approx_fprime(point, information, 1e-7, found.prior)

    start = generator(seed).standard_normal((outcomes, 2 * dim)).view(complex)
    point = nearest_isometry(start).view(float).ravel()
    states = family_for(design_at(point), family)
    options = {"ftol": 1e-10, "gtol": 1e-5, "maxfun": 200, "maxls": 6}
    minimize(risk_and_slope, point, jac=True, method="L-BFGS-B", options=options)
    return min(tried, key=lambda found: found.lower)
