"""An estimated state as the terminal, the report and `--json` show it."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np

from qdecide.estimators.arrays import ComplexArray
from qdecide.estimators.reconstruction.quantities import qubit_count
from qdecide.estimators.reconstruction.result import LEVEL, Interval, StateEstimate
from qdecide.estimators.schema import complex_to_json
from qdecide.experiments.reconstruction.figures import matrix, posterior
from qdecide.experiments.reconstruction.result import TomographyResult
from qdecide.experiments.report.content import Plot, Section, Table
from qdecide.experiments.report.presenting import section_of, summary_of

_LISTED_ELEMENTS = 8


def estimate_summary(
    estimate: StateEstimate, *, target: ComplexArray | None = None, observables: Sequence[str] = ()
) -> dict[str, Any]:
    """The keys under `--json`."""
    return {
        "state": complex_to_json(estimate.state),
        "qubits": qubit_count(estimate.state),
        "method": estimate.method,
        "prior": estimate.prior,
        "fidelity": None if target is None else _ends(estimate.fidelity(target)),
        "purity": _ends(estimate.purity()),
        "entropy": _ends(estimate.entropy()),
        "observables": {label: _ends(estimate.expectation(label)) for label in observables},
        "undetermined": estimate.undetermined,
        "goodness": asdict(estimate.goodness) | {"is_misfit": estimate.goodness.is_misfit},
        "convergence": estimate.convergence and asdict(estimate.convergence),
        "notes": estimate.notes,
        "seed": estimate.seed,
    }


def estimate_section(
    estimate: StateEstimate, *, target: ComplexArray | None = None, observables: Sequence[str] = ()
) -> Section:
    """The estimate for the terminal and the report."""
    figures = estimate.figures()
    if target is not None and not any(name.startswith("fidelity") for name in figures):
        figures = {"fidelity with the target": estimate.fidelity(target)} | figures
    figures |= {f"<{label}>": estimate.expectation(label) for label in observables}
    heading = "value" if estimate.draws is None else f"mean [{LEVEL:.0%} credible interval]"
    rows = [(name, str(value)) for name, value in figures.items()]
    largest = [
        (matrix.element_label(estimate, i, j), *map(str, estimate.element(i, j)))
        for i, j in matrix.largest_elements(estimate, _LISTED_ELEMENTS)
    ]
    parts: list[str | Table | Plot] = [
        estimate.headline(),
        *estimate.notes,
        Table("summary", "The state", ("what", heading), rows),
        Table("largest-elements", "Its largest elements", ("element", "real", "imag"), largest),
        _matrix_table(estimate),
        Plot(
            "matrix",
            "The density matrix.",
            partial(matrix.plot_matrix, estimate, target=target),
            matrix.MATRIX_SIZE,
        ),
    ]
    if (report := estimate.convergence) is not None:
        parts += _posterior_plots(estimate, target)
        parts.append(
            f"{report.chains} chains gave {report.effective_draws:,.0f} effective draws, "
            f"with R-hat {report.r_hat:.3f}."
        )
    return Section("State", parts)


def _posterior_plots(estimate: StateEstimate, target: ComplexArray | None) -> list[Plot]:
    against = "the estimate's leading eigenvector" if target is None else "the target"
    reference = np.linalg.eigh(estimate.state)[1][:, -1] if target is None else target
    fidelity = Plot(
        "fidelity",
        f"The posterior of the fidelity with {against}.",
        lambda figure: posterior.plot_fidelity(estimate, reference, figure.add_subplot()),
    )
    spheres = [
        Plot(
            f"bloch-{qubit}",
            f"The posterior of qubit {qubit}'s Bloch vector.",
            partial(posterior.plot_bloch, estimate, qubit),
            posterior.BLOCH_SIZE,
        )
        for qubit in range(qubit_count(estimate.state))
    ]
    return [fidelity, *spheres]


def _matrix_table(estimate: StateEstimate) -> Table:
    columns = [f"{part}{end}" for part in ("real", "imag") for end in ("", "_low", "_high")]
    ends = np.concatenate([estimate.intervals(np.real), estimate.intervals(np.imag)])
    cells = np.where(np.isnan(ends), np.array(None), ends)
    rows = [(i, j, *cells[:, i, j]) for i, j in np.ndindex(estimate.state.shape)]
    return Table("matrix", "Every element", ("row", "column", *columns), rows, shown=False)


def _ends(interval: Interval) -> dict[str, float | None]:
    return {key: None if math.isnan(end) else end for key, end in interval._asdict().items()}


@summary_of.register
def tomography_summary(result: TomographyResult) -> dict[str, Any]:
    """The keys of a run under `--json`."""
    calibration = result.calibration
    return estimate_summary(result, target=result.ideal) | {
        "backend": result.provenance.backend,
        "dropped_measurements": result.dropped,
        "counts": result.counts,
        "calibration": calibration and calibration.model_dump(mode="json", exclude_none=True),
    }


@section_of.register
def tomography_section(result: TomographyResult) -> Section:
    """A run for the terminal and the report."""
    shown = estimate_section(result, target=result.ideal)
    parts = [*shown.parts, f"Measured on {result.provenance.backend}, seed {result.seed}."]
    if isinstance(result.counts, dict) and result.calibration is None:
        rows = [(s, *pair) for s, counts in result.counts.items() for pair in counts.items()]
        parts.append(Table("counts", "Counts", ("setting", "outcome", "count"), rows, False))
    return Section(shown.title, parts)
