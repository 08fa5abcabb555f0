"""Circuits and devices: drawings, the noise of shots, and the noise of a device."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from qiskit import QuantumCircuit
from qiskit.primitives import BitArray

from qdecide.circuits import SchurTransform, clustering_circuit, collective_circuit, povm_circuit
from qdecide.circuits.synthesis import lowered
from qdecide.estimators import papers
from qdecide.estimators.measurements.sic import sic_povm
from qdecide.estimators.minimax import minimax_estimator
from qdecide.estimators.states import bloch_state
from qdecide.estimators.statistics.claims import Alternative, Claim
from qdecide.experiments.backends.device import Device
from qdecide.experiments.backends.tasks import Block
from qdecide.experiments.clustering.api import clustering_study
from qdecide.experiments.papers.evidence import (
    DIRECTION,
    Chapter,
    Panel,
    Point,
    Series,
    chart,
    lead,
)
from qdecide.experiments.provenance import Provenance
from qdecide.experiments.report.content import Cell, Plot, Section, Table, cell_text
from qdecide.experiments.risk.api import risk_study
from qdecide.experiments.risk.collective import ShortRiskStudy
from qdecide.experiments.risk.experiment import RiskExperiment, RiskStudy
from qdecide.experiments.runs.options import RunOptions
from qdecide.experiments.runs.plan import Plan, plan

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_section = Chapter.CIRCUITS.section
DEFAULT_DEVICE = "fake_boston"
_PAID_TRIALS, _LEAST_BLOCK_QUBITS = 30_000, 27
# On a device of the user's choice, a claim needs a prediction this many standard errors clear.
_CLEAR = 9


def drawings(options: RunOptions) -> Section:
    """The stages of each kind of circuit, and the sizes of larger ones."""

    def drawing(name: str, circuit: QuantumCircuit, caption: str) -> Plot:
        size = min(3 + 0.6 * len(circuit), 9.5), 3
        return Plot(f"circuit-{name}", caption, partial(_draw, circuit), size)

    counted = {f"SIC, d = {dim}": povm_circuit(sic_povm(dim)).circuit for dim in (2, 3, 4, 8)}
    counted |= {f"Schur transform, N = {n}": SchurTransform(n).definition for n in (4, 8, 16)}
    counted |= {f"Collective estimation, n = {n}": collective_circuit(n).circuit for n in (4, 10)}
    for n, dim in ((3, 2), (4, 2), (8, 2), (16, 2), (3, 4), (4, 4)):
        counted[f"Clustering, N = {n}, d = {dim}"] = clustering_circuit(n, dim).circuit
    plain = {name: lowered(circuit) for name, circuit in counted.items()}
    sizes = [(name, c.num_qubits, c.num_nonlocal_gates(), c.depth()) for name, c in plain.items()]
    schur = "The Schur transform of five qubits, which couples them to a total spin step by step."
    collective = "The minimax measurement of four copies: the total spin, then its direction."
    clustering = (
        "The clustering measurement of four qubits. The Schur transform finds the shape, and its "
        "inverse at a fixed weight turns the rest into a clustering."
    )
    qudits = "The clustering measurement of three systems of dimension 4."
    caption = "The sizes of the circuits, in one-qubit gates and CX."
    return _section(
        "The circuits",
        drawing("sic", counted["SIC, d = 2"], "The dilation of the qubit SIC, in gates."),
        drawing("schur", SchurTransform(5).definition, schur),
        drawing("collective", collective_circuit(4).stages, collective),
        drawing("clustering", clustering_circuit(4).stages, clustering),
        drawing("qudits", clustering_circuit(3, 4).stages, qudits),
        Table("circuits", caption, ("circuit", "qubits", "CX", "depth"), sizes),
    )


def _draw(circuit: QuantumCircuit, figure: "Figure") -> None:
    circuit.draw("mpl", ax=(axes := figure.subplots()), style="bw", fold=-1)
    # Qiskit scales its text to the width of the axes, so the height must follow.
    figure.set_figheight(figure.get_figwidth() * axes.get_data_ratio())


class _RepeatedRisk(RiskStudy):
    """Cuts its trials into runs of `length`, and gives the error of each run's mean."""

    length: int

    def resolve(self, device: Device, budget: int) -> "_Repetitions":
        return _Repetitions(study=self)


class _Repetitions(RiskExperiment):
    study: _RepeatedRisk

    def score(self, block: Block, shots: Sequence[BitArray]) -> Any:
        return self.losses(shots)[0].reshape(-1, self.study.length).mean(axis=1)

    def conclude(self, scores: Sequence[Any], provenance: Provenance) -> Any:
        return papers.root_mean_square(np.concatenate(scores) - self.study.analytic)


def shot_noise(options: RunOptions) -> Section:
    """Repeat one experiment many times at each of several sizes."""
    # Each size divides a block of shots, so that no repetition straddles two.
    sizes, repetitions, bloch = (10, 40, 200, 1000, 5000), 800, (0.3, -0.5, 0.6)
    state, estimator, points = bloch_state(bloch), minimax_estimator("sic", 1), {}
    spread = papers.loss_deviation(estimator, state)
    for n in sizes:
        study = _RepeatedRisk(description="", state=state, estimator=estimator, length=n)
        error: Any = plan(study, n * repetitions, **options).run()
        twice = Alternative("every shot counted twice", spread / (n / 2) ** 0.5)
        label = f"Error of the risk from {n:,} shots"
        points[n] = Point(label, error, spread / n**0.5, twice, "dilation of sic")
    series = Series.through(0, "error of the risk", points)
    slope = papers.power_law_exponent(sizes, [point.measured for point in points.values()])
    bias = Alternative("a bias that does not average out", 0)
    return _section(
        "Shot noise",
        f"The risk under the SIC circuit at the Bloch vector {bloch} is measured {repetitions} "
        f"times at each size. The error falls with the exponent {cell_text(slope)}, and is as "
        "large as independent shots make it.",
        Claim("The exponent with which the error falls", -0.5, slope, alternative=bias),
        *chart(
            "shot-noise",
            "Root mean square distance from Eq. (17) of the estimation paper.",
            Panel(series, log=sizes, yscale="log", xlabel="shots", ylabel="error (nats)"),
        ),
    )


def device_plans(device: Device, out: Path, options: RunOptions) -> list[Plan[Any]]:
    """The runs under noise. On hardware each keeps a folder inside the report's."""
    shots, plans = 20 if device.is_paid else 500, []
    studies: dict[str, tuple[Any, int]] = {
        "cluster-3": (clustering_study(3, shots=shots), 1_000_000),
        "cluster-4": (clustering_study(4, shots=shots), 1_500_000),
        "short-2": (risk_study("short-collective", copies=2, bloch=DIRECTION), 1_800_000),
        "short-3": (risk_study("short-collective", copies=3, bloch=DIRECTION), 300_000),
    }
    if not device.is_paid and device.target.num_qubits >= _LEAST_BLOCK_QUBITS:
        studies["cluster-6"] = (clustering_study(6, 8, circuit="blocks-3+3", shots=20), 12_000)
    on_device: RunOptions = {**options, "backend": device}
    for name, (study, trials) in studies.items():
        ready = plan(study, _PAID_TRIALS if device.is_paid else trials, **on_device)
        plans.append(replace(ready, out=out / "runs" / name if device.is_paid else None))
    return plans


def device_noise(plans: Sequence[Plan[Any]]) -> Section:
    """Run the plans, and set each result beside its prediction and its baseline."""
    device, claims = plans[0].device, []
    rows: dict[str, list[tuple[Cell, ...]]] = {">": [], "<": []}
    way: Literal["<", ">"]
    for ready in plans:
        run, study = ready.run(), ready.study
        if isinstance(study, ShortRiskStudy):
            what, way, size = "Worst risk", "<", f"n = {study.copies}"
            circuit, noiseless = "short-collective", run.analytic
            baseline = Alternative("orthogonal axes", papers.orthogonal_axes_risk(study.copies))
        else:
            what, way, size = "Success", ">", f"N = {run.systems}, d = {run.dim}"
            circuit, noiseless = run.circuit, run.noiseless
            baseline = Alternative("the classical optimum", run.classical)
        figures = run.measured, run.predicted, noiseless, baseline.value
        rows[way].append((size, circuit, ready.cost.two_qubit_gates[0], *figures))
        # A real device need not follow its error rates, so there a prediction is no claim.
        if device.is_paid or run.predicted is None:
            continue
        margin = -math.inf if device.name == DEFAULT_DEVICE else _CLEAR * run.measured.stderr
        if (run.predicted - baseline.value) * (1 if way == ">" else -1) > margin:
            text = f"{what} on the device beats {baseline.name}, {size}"
            claims.append(lead(text, run.measured, way, baseline))
        # The prediction for blocks is a Monte Carlo sum with an error of its own.
        if abs(run.predicted - noiseless) > margin and not circuit.startswith("blocks"):
            text, perfect = f"{what} is as predicted, {size}", Alternative("no noise", noiseless)
            claims.append(Claim(text, run.predicted, run.measured, alternative=perfect))
    kind = "a real device" if device.is_paid else "simulated from a real device's error rates"
    columns = ("size", "circuit", "two-qubit gates", "measured", "predicted", "without noise")
    caption = "The risk at a pure state, which is the worst case, in nats. Lower is better."
    return _section(
        "On a noisy device",
        f"These runs are on {device.name}, {kind}. The baselines in the last columns are exact and "
        "have no noise, which favours them.",
        "For clustering, a short circuit may give up a little of the optimum for far fewer gates. "
        "Larger systems are clustered in blocks, with a short circuit on each block.",
        Table(
            "device-clustering", "The success of clustering.", (*columns, "classical"), rows[">"]
        ),
        "For estimation, two copies need one CZ gate to reach the floor $h(1/(n+2))$, and three "
        "need four. The baseline measures each copy along its own axis of a random frame, which is "
        "the best measurement of single copies that we know.",
        Table("device-estimation", caption, (*columns, "orthogonal axes"), rows["<"]),
        *claims,
    )
