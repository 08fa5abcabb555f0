"""A solved estimator for the terminal, the report and `--json`."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from qdecide.estimators.bayes.prior import Prior, polyhedron_prior
from qdecide.estimators.minimax.assessment import risk_function
from qdecide.estimators.minimax.collective import CollectiveEstimator
from qdecide.estimators.minimax.estimator import Minimax, MinimaxEstimator
from qdecide.estimators.states import bloch_vector, purity
from qdecide.experiments.minimax.plots import draw_prior, plot_risk_rays, plot_risk_slice
from qdecide.experiments.report.content import Plot, Section, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_EVIDENCE = {
    "exhaustive": "The upper bound is exhaustive: every state of the family was tried.",
    "search": "The upper bound is from a numerical search for the estimator's worst state.",
    "theorem": "The upper bound is proved.",
}


def minimax_summary(estimator: Minimax) -> dict[str, Any]:
    """The keys under `--json`."""
    keys = ("lower", "upper", "gap", "upper_from", "converged")
    design = estimator.design if isinstance(estimator, MinimaxEstimator) else None
    return {key: getattr(estimator, key) for key in keys} | {
        "copies": (design or estimator).copies,  # type: ignore[union-attr]
        "dim": design.dim if design else 2,
        "support": None if isinstance(estimator, CollectiveEstimator) else len(estimator.prior),
    }


def minimax_section(estimator: Minimax, description: str) -> Section:
    """The bounds in words, the prior as a table, and figures of the prior and the risk."""
    short = "" if estimator.converged else " The solver stopped short of the gap asked for."
    parts: list[str | Table | Plot] = [
        description,
        f"lower {estimator.lower:.9f}, upper {estimator.upper:.9f} nats: "
        f"a relative gap of {estimator.gap:.1e}.{short}",
        _EVIDENCE[estimator.upper_from],
    ]
    if isinstance(estimator, CollectiveEstimator):
        parts.append(
            "No measurement does better. The latent information prior is uniform on pure states. "
            f"Total spin j and direction u give the Bloch vector 2ju/{estimator.copies + 2}."
        )
    else:
        parts.append(f"States in its prior: {len(estimator.prior):,}.")
    return Section("Minimax risk", [*parts, *estimator_figures(estimator, "minimax")])


def estimator_figures(estimator: Minimax, name: str) -> list[Table | Plot]:
    """The prior and the risk, with the prior's numbers."""
    is_uniform = isinstance(estimator, CollectiveEstimator)
    prior = polyhedron_prior("tetrahedron") if is_uniform else estimator.prior  # type: ignore[union-attr]
    caption = (
        "The exact risk of the minimax estimator. The rays run from the maximally mixed state to "
        "states of the prior. The upper bound holds on the family that was solved for."
    )
    parts: list[Table | Plot] = [
        Plot(f"{name}-risk", caption, partial(_draw_risk, estimator, prior), (9, 3.6))
    ]
    if is_uniform:
        return parts
    columns = {"weight": prior.weights, "purity": purity(prior.states)}
    if prior.dim == 2:
        columns |= dict(zip("xyz", bloch_vector(prior.states).T, strict=True))
        caption = (
            "The latent information prior. Left: its weight at each Bloch radius. Right: its "
            "smoothed density by direction, on an equal-area map. Crosses mark the effects."
        )
        effects = estimator.design.effects if isinstance(estimator, MinimaxEstimator) else None
        draw = partial(draw_prior, prior=prior, effects=effects)
        parts.insert(0, Plot(f"{name}-prior", caption, draw, (9.5, 3.4)))
    rows = np.column_stack(list(columns.values())).tolist()
    return [*parts, Table(f"{name}-prior", "The states of the prior.", list(columns), rows, False)]


def _draw_risk(estimator: Minimax, prior: Prior, figure: "Figure") -> None:
    risk = risk_function(estimator) if isinstance(estimator, MinimaxEstimator) else estimator.risk
    panels = 2 if prior.dim == 2 else 1
    if panels == 2:
        plot_risk_slice(figure.add_subplot(1, 2, 1), risk)
    plot_risk_rays(figure.add_subplot(1, panels, panels), risk, prior, estimator.upper)
