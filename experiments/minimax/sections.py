"""The part of the report on both papers that the minimax solver gives."""

from qdecide.estimators.checks import require_type
from qdecide.estimators.errors import InputError
from qdecide.estimators.statistics.seeds import generator
from qdecide.experiments.minimax.report import estimator_figures
from qdecide.experiments.papers import estimation, new_estimation
from qdecide.experiments.report.content import Section
from qdecide.experiments.runs.options import RunOptions


def minimax_sections(sampling: RunOptions) -> list[Section]:
    """Compute the sections of `reproduce` that rest on the minimax solver.

    They cover many copies, other estimators, an entangled model, higher dimensions and the choice
    of measurement.

    Args:
        sampling: The `seed`, `executor`, `backend` and `progress` of their runs, or `{}`.

    Returns:
        The sections, each with a `title`, its `parts` and its `claims`.

    Raises:
        InputError: If `sampling` holds anything else.
    """
    require_type("sampling", sampling, dict)
    if sampling.keys() - RunOptions.__annotations__.keys() or sampling.get("out") is not None:
        raise InputError("sampling takes a seed, an executor, a backend and progress, and no more")
    # With one stream for all runs, no two of them share their shots.
    options = sampling | {"seed": generator(sampling.get("seed"))}
    return [
        estimation.many_copies(options, estimator_figures),
        estimation.usual_estimators(),
        estimation.searched_measurement(),
        estimation.entangled_model(),
        new_estimation.higher_dimensions(options),
        new_estimation.collective(solved := new_estimation.solved_measurements(), options),
        new_estimation.separate(solved, options),
    ]
