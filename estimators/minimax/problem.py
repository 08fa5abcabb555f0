"""A user's measurement and family, checked and turned into what the solver works on."""

from decimal import Decimal

from numpy.typing import ArrayLike

from qdecide.estimators.bayes.joint import predicted_dim
from qdecide.estimators.checks import one_of, whole_number
from qdecide.estimators.errors import InputError
from qdecide.estimators.measurements.design import (
    MAX_COPIES,
    MEASUREMENT_NAMES,
    Design,
    measurement_design,
)
from qdecide.estimators.measurements.povm import Povm
from qdecide.estimators.minimax.models.family import Family, finite_family
from qdecide.estimators.minimax.models.model import JointModel
from qdecide.estimators.minimax.models.regions import MAX_DIM, all_states

STRATEGY_NAMES = ("collective", "adaptive")
# The search for the worst state takes a grid that grows with the copies, by dimension.
MAX_SEARCH_COPIES = {2: 1000, 3: 30, 4: 12}
# The most entries in the estimates for all counts. The solver holds several such tables.
MAX_ENTRIES = 20_000_000
MAX_PREDICTED_DIM, MAX_JOINT_DIM = 16, 128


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

    def is_too_large(trial: Design) -> bool:
        return trial.copies > most_copies or fills_memory(trial)

    if is_too_large(design):
        fitting = design.most_copies(is_too_large)
        cause = "need too fine a search for the worst state"
        if fills_memory(design):
            cause = (
                f"give {Decimal(design.outcome_count):.1e} different counts, too many for memory"
            )
        raise InputError(f"{design.copies:,} copies {cause}; at most {fitting:,} would fit")


def joint_problem(family: Family | ArrayLike, povm: Povm) -> tuple[Family, JointModel]:
    """A family of states on X ⊗ Y, and the model of a POVM on X."""
    chosen = as_family(family)
    _check_size("joint dimension", chosen.dim, MAX_JOINT_DIM)
    dim = predicted_dim(chosen.dim, povm)
    _check_size("predicted dimension", dim, MAX_PREDICTED_DIM)
    return chosen, JointModel(povm, dim)
