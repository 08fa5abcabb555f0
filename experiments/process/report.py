"""An estimated channel as the terminal, the report and `--json` show it."""

from dataclasses import asdict
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from qdecide.estimators.schema import complex_to_json
from qdecide.estimators.statistics.interval import Interval
from qdecide.estimators.transfer_matrices import pauli_labels, transfer_matrices
from qdecide.experiments.process import plots
from qdecide.experiments.process.estimate import ProcessEstimate
from qdecide.experiments.process.result import ProcessResult, ProcessSweep
from qdecide.experiments.reconstruction.estimate_report import interval_summary
from qdecide.experiments.reconstruction.plots import plot_sweep
from qdecide.experiments.reconstruction.report import run_keys, run_parts
from qdecide.experiments.report.content import Plot, Section, Table
from qdecide.experiments.report.presenting import section_of, summary_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LISTED_ELEMENTS = 8
_KEYS = {
    "fidelity": "process fidelity",
    "average_gate_fidelity": "average gate fidelity",
    "coherent_error": "coherent error",
    "incoherent_error": "incoherent error",
    "unitarity": "unitarity",
    "uncalibrated_fidelity": "uncalibrated fidelity",
}


def process_summary(estimate: ProcessEstimate, target: Any = None) -> dict[str, Any]:
    """The keys of an estimate under `--json`."""
    figures = {name: interval_summary(each) for name, each in estimate.figures(target).items()}
    return {
        "choi": complex_to_json(estimate.choi),
        "qubits": estimate.qubits,
        "method": estimate.choi_state.method,
        **{key: figures.get(name) for key, name in _KEYS.items()},
        "transfer_matrix": dict(zip(Interval._fields, estimate.transfer_intervals(), strict=True)),
        "undetermined": estimate.undetermined,
        "goodness": asdict(estimate.goodness) | {"is_misfit": estimate.goodness.is_misfit},
        "notes": estimate.notes,
    }


def process_section(estimate: ProcessEstimate, target: Any = None) -> Section:
    """An estimate for the terminal and the report."""
    figures, heading = estimate.figures(target), f"estimate [{estimate.choi_state.legend}]"
    parts: list[str | Table | Plot] = [
        estimate.headline,
        *estimate.notes,
        Table("summary", "The process", ("what", heading), list(figures.items())),
        *_transfer_tables(estimate, target, is_compared="process fidelity" in figures),
        Plot(
            "transfer-matrix",
            "The Pauli transfer matrix.",
            partial(plots.plot_transfer_matrix, estimate, target=target),
            plots.TRANSFER_SIZE,
        ),
    ]
    if "coherent error" in figures:
        draw = partial(plots.plot_error_split, estimate, target=target)
        caption = "The coherent and the incoherent parts of the error."
        parts.append(Plot("error-split", caption, draw, plots.SPLIT_SIZE))
    return Section("Process", parts)


def _transfer_tables(estimate: ProcessEstimate, target: Any, *, is_compared: bool) -> list[Table]:
    """The elements that most surely differ from the target's, or from zero; and then all."""
    mean, low, high = ends = estimate.transfer_intervals().reshape(3, -1)
    ideal = transfer_matrices(estimate.target_state(target)).ravel() if is_compared else 0 * mean
    places = list(product(pauli_labels(estimate.qubits), repeat=2))
    rows: list[Any] = [(*place, Interval(*own)) for place, own in zip(places, ends.T, strict=True)]
    order = np.argsort(np.minimum(ideal - low, high - ideal), kind="stable")
    order = order[order >= 4**estimate.qubits][:_LISTED_ELEMENTS]
    listed: list[Any] = [
        (*rows[each], *[round(float(ideal[each]), 6) + 0.0] * is_compared) for each in order
    ]
    caption = "farthest from the target's" if is_compared else "largest"
    columns = ("output", "input", "element")
    return [
        Table(
            "largest-elements",
            f"Transfer matrix: {caption}",
            (*columns, *["target"] * is_compared),
            listed,
        ),
        Table("transfer-matrix", "Every element of the transfer matrix", columns, rows, False),
    ]


@summary_of.register
def result_summary(result: ProcessResult) -> dict[str, Any]:
    """The keys of a run under `--json`, with the counts."""
    return process_summary(result) | run_keys(result) | result.data.to_json()


@section_of.register
def result_section(result: ProcessResult) -> Section:
    """A run for the terminal and the report."""
    shown = process_section(result)
    about = run_parts(result, result.circuit)
    return Section(shown.title, [*shown.parts, *about])


@section_of.register
def sweep_section(sweep: ProcessSweep) -> Section:
    """A sweep for the terminal and the report."""

    def draw(figure: "Figure") -> None:
        plot_sweep(sweep.choi_states, "fidelity", figure.add_subplot())

    table = Table("summary", "The processes, with 95% intervals", *sweep.table())
    parts: list[str | Table | Plot] = [*sweep.notes, table]
    if all(each.has_target for each in sweep):
        parts.append(Plot("sweep", "The process fidelity along the sweep.", draw))
    return Section("Sweep", [*parts, *run_parts(sweep, sweep[0].circuit)])
