"""An estimated state as the terminal, the report and `--json` show it."""

from collections import UserList
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property, partial
from typing import Any

import numpy as np

from qdecide.estimators.arrays import ComplexArray
from qdecide.estimators.reconstruction.result import StateEstimate
from qdecide.estimators.reconstruction.targets import qubit_count
from qdecide.estimators.schema import complex_to_json
from qdecide.estimators.statistics.interval import Interval
from qdecide.experiments.reconstruction import figures as drawing
from qdecide.experiments.report.content import Plot, Section, Table

_LISTED_ELEMENTS = 8
# A table of every element would have over 16,000 rows beyond this, and take minutes.
_TABULATED_DIM = 64


def estimate_summary(
    estimate: StateEstimate, *, target: ComplexArray | None = None, observables: Sequence[str] = ()
) -> dict[str, Any]:
    """The keys under `--json`. The target and the labels are in Qiskit's order."""
    fidelity = None if target is None else estimate.fidelity(target, qubit0="right")
    means = {label: estimate.expectation(label, qubit0="right") for label in observables}
    return {
        "state": complex_to_json(estimate.state),
        "qubits": qubit_count(estimate.state) if _is_of_qubits(estimate) else None,
        "method": estimate.method,
        "prior": estimate.prior,
        "fidelity": fidelity and interval_summary(fidelity),
        "purity": interval_summary(estimate.purity()),
        "entropy": interval_summary(estimate.entropy()),
        "largest_eigenvalue": interval_summary(estimate.largest_eigenvalue()),
        "observables": {label: interval_summary(mean) for label, mean in means.items()},
        "undetermined": estimate.undetermined,
        "goodness": asdict(estimate.goodness) | {"is_misfit": estimate.goodness.is_misfit},
        "convergence": estimate.convergence and asdict(estimate.convergence),
        "notes": estimate.notes,
        "seed": estimate.seed,
    }


def interval_summary(interval: Interval) -> dict[str, Any]:
    """An interval under `--json`."""
    return interval._asdict() | {"std": interval.std, "kind": interval.kind}


def estimate_section(
    estimate: StateEstimate, *, target: ComplexArray | None = None, observables: Sequence[str] = ()
) -> Section:
    """The estimate for the terminal and the report. The target and labels are in Qiskit's order."""
    figures = estimate.figures()
    if target is not None and not any(name.startswith("fidelity") for name in figures):
        figures = {"fidelity with the target": estimate.fidelity(target, qubit0="right")} | figures
    figures |= {f"<{label}>": estimate.expectation(label, qubit0="right") for label in observables}
    places = drawing.largest_elements(estimate, _LISTED_ELEMENTS)
    if estimate.undetermined:
        ends = drawing.element_ends(estimate, places)
    else:
        ends = np.array([estimate.element(*place) for place in places]).T
    largest = [
        (drawing.element_label(estimate, *place), Interval(*real), Interval(*imag))
        for place, (real, imag) in zip(places, ends.T, strict=True)
    ]
    caption = "Its largest elements" + ", in this one fit" * bool(np.isnan(ends).any())
    heading = f"estimate [{estimate.legend}]"
    parts: list[str | Table | Plot] = [
        estimate.headline(),
        *estimate.notes,
        Table("summary", "The state (entropy in nats)", ("what", heading), list(figures.items())),
        Table("largest-elements", caption, ("element", "real", "imag"), largest),
        Plot(
            "matrix",
            "The density matrix.",
            partial(drawing.plot_matrix, estimate, target=target, qubit0="right"),
            drawing.MATRIX_SIZE,
        ),
    ]
    if len(estimate.state) <= _TABULATED_DIM:
        columns = (
            "row",
            "column",
            "real",
            "real_low",
            "real_high",
            "imag",
            "imag_low",
            "imag_high",
        )
        parts.append(
            Table("matrix", "Every element", columns, _EveryElement(estimate), shown=False)
        )
    if (report := estimate.convergence) is not None:
        parts += _posterior_plots(estimate, target)
        parts.append(
            f"{report.chains} chains gave {report.effective_draws:,.0f} effective draws, "
            f"with R-hat {report.r_hat:.3f}."
        )
    return Section("State", parts)


def _is_of_qubits(estimate: StateEstimate) -> bool:
    return len(estimate.state).bit_count() == 1


def _posterior_plots(estimate: StateEstimate, target: ComplexArray | None) -> list[Plot]:
    plots = [
        Plot(
            f"bloch-{qubit}",
            f"The posterior of qubit {qubit}'s Bloch vector.",
            partial(drawing.plot_bloch, estimate, qubit),
            drawing.BLOCH_SIZE,
        )
        for qubit in range(qubit_count(estimate.state) if _is_of_qubits(estimate) else 0)
    ]
    caption = "The fidelity with the target: its interval, over the posterior's draws."
    if target is None:
        # A confidence interval would not hold for a target that the counts themselves chose.
        estimate, target = estimate.credible(), np.linalg.eigh(estimate.state)[1][:, -1]
        caption = "The posterior of the fidelity with the estimate's leading eigenvector."
    draw = partial(drawing.plot_fidelity, estimate, target, qubit0="right")
    return [Plot("fidelity", caption, lambda figure: draw(figure.add_subplot())), *plots]


class _EveryElement(UserList[Sequence[Any]]):
    """A row for each element. Only a report writes them, so they are computed when first read."""

    def __init__(self, estimate: StateEstimate) -> None:
        self._estimate = estimate

    @cached_property
    def data(self) -> list[Sequence[Any]]:  # type: ignore[override]
        state = self._estimate.state
        places = list(np.ndindex(state.shape))
        ends = drawing.element_ends(self._estimate, places).swapaxes(0, 1)
        # `real` and `imag` are the matrix itself, and the ends are those of its elements.
        ends[:, 0] = state.real.ravel(), state.imag.ravel()
        cells = np.where(np.isnan(ends), np.array(None), ends).reshape(6, -1).T.tolist()
        return [(*place, *row) for place, row in zip(places, cells, strict=True)]
