"""Runs of tomography as the terminal, the report and `--json` show them."""

from functools import partial
from operator import methodcaller
from typing import TYPE_CHECKING, Any

from qiskit import QuantumCircuit

from qdecide.estimators.data.dataset import Dataset
from qdecide.experiments.reconstruction.describing import circuit_text, is_drawable
from qdecide.experiments.reconstruction.estimate_report import (
    estimate_section,
    estimate_summary,
    interval_summary,
)
from qdecide.experiments.reconstruction.plots import MAP_SIZE, plot_entanglement, plot_sweep
from qdecide.experiments.reconstruction.result import (
    Marginals,
    Sweep,
    TomographyResult,
    TomographyRun,
    TomographySweep,
)
from qdecide.experiments.report.content import Plot, Section, Table
from qdecide.experiments.report.presenting import section_of, summary_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_TABULATED_QUBITS = 6


@summary_of.register
def tomography_summary(result: TomographyResult) -> dict[str, Any]:
    """The keys of a run under `--json`."""
    target, counts, uncalibrated = result.target, result.counts, None
    if target is not None and result.calibration is not None:
        uncalibrated = interval_summary(result.uncalibrated.fidelity(target))
    asked = result.request.named_observables().items()
    own = {
        "observables": {name: interval_summary(result.expectation(each)) for name, each in asked},
        "uncalibrated_fidelity": uncalibrated,
        "dropped_measurements": result.request.source(result.point).dropped,
    }
    data = result.data.to_json() if isinstance(counts, Dataset) else {"counts": counts}
    return estimate_summary(result, target=target) | own | run_keys(result) | data


@section_of.register
def tomography_section(result: TomographyResult) -> Section:
    """A run for the terminal and the report."""
    shown = estimate_section(result, target=result.target)
    parts = [*shown.parts, *run_parts(result, result.preparation)]
    # Counts without their calibration would give another state, so only `result.json` has those.
    is_plain = result.calibration is None and result.request.qubits <= _MOST_TABULATED_QUBITS
    if is_plain and isinstance(result.counts, dict):
        rows = [(label, *pair) for label, own in result.counts.items() for pair in own.items()]
        parts.append(Table("counts", "Counts", ("setting", "outcome", "count"), rows, False))
    return Section(shown.title, parts)


@summary_of.register(Sweep)
def sweep_summary(sweep: Sweep[Any]) -> dict[str, Any]:
    """The keys of a sweep under `--json`, with those of a single run for each point."""
    results = [summary_of(each) for each in sweep]
    return {"results": results, "parameter_values": sweep.values} | run_keys(sweep)


@section_of.register
def sweep_section(sweep: TomographySweep) -> Section:
    """A sweep for the terminal and the report."""
    quantities: dict[str, Any] = {"the purity": "purity"}
    if all(each.target is not None for each in sweep):
        quantities = {"the fidelity": "fidelity"} | quantities
    for name, observable in sweep.request.named_observables().items():
        quantities[f"<{name}>"] = methodcaller("expectation", observable)

    def draw(name: str, figure: "Figure") -> None:
        axes = plot_sweep(sweep, quantities[name], figure.add_subplot())
        axes.set_ylabel(name.removeprefix("the "))

    plots = [
        Plot(f"sweep-{index}", f"The sweep of {name}, with 95% intervals.", partial(draw, name))
        for index, name in enumerate(quantities)
    ]
    table = Table("summary", "The states, with 95% intervals", *sweep.table())
    return Section("Sweep", [*sweep.notes, table, *plots, *run_parts(sweep)])


@summary_of.register
def marginals_summary(marginals: Marginals) -> dict[str, Any]:
    """The keys of marginals under `--json`, with those of an estimate for each group."""
    (estimates, notes), groups = marginals.estimates(), []
    for group, each in estimates.items():
        own = {
            "group": group,
            "concurrence": interval_summary(each.concurrence()) if len(group) == 2 else None,
        }
        groups.append(own | estimate_summary(each, target=each.target))
    wide = {
        "measured_qubits": marginals.request.grouped_qubits,
        "counts": marginals.data.labelled(),
    }
    return {"marginals": groups, "notes": notes} | run_keys(marginals) | wide


@section_of.register
def marginals_section(marginals: Marginals) -> Section:
    """Marginals for the terminal and the report."""
    estimates, notes = marginals.estimates()
    parts: list[str | Table | Plot] = [
        f"{marginals.request.expectation().capitalize()}.",
        *notes,
        Table("summary", "The groups, with 95% intervals", *marginals.table()),
    ]
    if any(len(group) == 2 for group in estimates):
        draw = partial(plot_entanglement, marginals, "concurrence")
        parts.append(Plot("entanglement", "The concurrence of each pair.", draw, MAP_SIZE))
    return Section("Marginals", [*parts, *run_parts(marginals)])


def run_keys(run: TomographyRun) -> dict[str, Any]:
    """The keys under `--json` that say where a run took place, and with how many shots."""
    calibration = run.calibration
    return {
        "backend": run.provenance.backend,
        "seed": run.provenance.seed,
        "physical_qubits": run.physical_qubits,
        "readout_errors": run.readout_errors,
        "total_shots": run.total_shots,
        "calibration_shots": run.calibration_shots,
        "calibration": calibration and calibration.model_dump(mode="json", exclude_none=True),
    }


def run_parts(
    run: TomographyRun, circuit: QuantumCircuit | None = None
) -> list[str | Table | Plot]:
    """Where a run took place, how well its qubits were read, and a circuit, or else its first."""
    parts: list[str | Table | Plot] = [run.about[0]]
    circuit = run.request.sources[0].preparation if circuit is None else circuit
    if (errors := run.readout_errors) is not None:
        rows = list(zip(run.physical_qubits, *errors.T.tolist(), strict=True))
        columns = ("physical qubit", "0 read as 1", "1 read as 0")
        parts.append(Table("readout-errors", "Readout errors", columns, rows, len(rows) <= 20))
    if not is_drawable(circuit):
        return [*parts, circuit_text(circuit)]
    size = (min(10, 2 + 0.6 * circuit.depth()), 0.8 + 0.6 * circuit.num_qubits)
    caption = "The circuit, with the measured qubits first."
    return [*parts, Plot("circuit", caption, partial(_draw, circuit), size, circuit_text(circuit))]


def _draw(circuit: QuantumCircuit, figure: "Figure") -> None:
    from matplotlib import rc_context

    # A gate's name is the user's text, and no formula.
    with rc_context({"text.parse_math": False}):
        circuit.draw("mpl", ax=figure.subplots(), style="bw", fold=-1)
