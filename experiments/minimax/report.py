"""A solved estimator for the terminal, the report and `--json`."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from qdecide.estimators.minimax.estimator import MinimaxEstimator
from qdecide.estimators.minimax.information import risk_function
from qdecide.estimators.states import bloch_vector, purity
from qdecide.experiments.minimax.plots import plot_prior, plot_risk_rays, plot_risk_slice
from qdecide.experiments.report.content import Plot, Section, Table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_EVIDENCE = {
    "exhaustive": "The upper bound is exhaustive: every state of the family was tried.",
    "search": "The upper bound is from a numerical search for the estimator's worst state.",
    "theorem": "The value is exact: one copy under a 2-design has a closed form.",
}


def minimax_summary(estimator: MinimaxEstimator) -> dict[str, Any]:
    """The keys under `--json`."""
    keys = ("lower", "upper", "gap", "upper_from", "converged")
    return {key: getattr(estimator, key) for key in keys} | {
        "copies": estimator.design.copies,
        "dim": estimator.design.dim,
        "support": len(estimator.prior),
    }


def minimax_section(estimator: MinimaxEstimator, description: str) -> Section:
    """The bounds in words, the prior as a table, and figures of the prior and the risk."""
    short = "" if estimator.converged else " The solver stopped short of the gap asked for."
    parts: list[str | Table | Plot] = [
        description,
        f"lower {estimator.lower:.9f}, upper {estimator.upper:.9f} nats: "
        f"a relative gap of {estimator.gap:.1e}.{short}",
        _EVIDENCE[estimator.upper_from],
        f"The latent information prior has {len(estimator.prior):,} states.",
        *estimator_figures(estimator, "minimax"),
    ]
    return Section("Minimax risk", parts)


def estimator_figures(estimator: MinimaxEstimator, name: str) -> list[Table | Plot]:
    """The prior and the risk, with the prior's numbers."""
    prior = estimator.prior
    caption = (
        "The exact risk of the minimax estimator. The rays run from the maximally mixed state to "
        "states of the prior. The upper bound holds on the family that was solved for."
    )
    columns = {"weight": prior.weights, "purity": purity(prior.states)}
    parts: list[Table | Plot] = [Plot(f"{name}-risk", caption, partial(_risk, estimator), (8, 3.6))]
    if prior.dim == 2:
        columns |= dict(zip("xyz", bloch_vector(prior.states).T, strict=True))
        caption = "The latent information prior in the Bloch ball. Areas are weights."
        parts.insert(0, Plot(f"{name}-prior", caption, partial(_prior, estimator), (5.5, 5)))
    rows = np.column_stack(list(columns.values())).tolist()
    return [*parts, Table(f"{name}-prior", "The states of the prior.", list(columns), rows, False)]


def _prior(estimator: MinimaxEstimator, figure: "Figure") -> None:
    plot_prior(figure.add_subplot(projection="3d"), estimator.prior)


def _risk(estimator: MinimaxEstimator, figure: "Figure") -> None:
    risk, panels = risk_function(estimator), 2 if estimator.prior.dim == 2 else 1
    if panels == 2:
        plot_risk_slice(figure.add_subplot(1, 2, 1), risk)
    plot_risk_rays(figure.add_subplot(1, panels, panels), risk, estimator.prior, estimator.upper)
