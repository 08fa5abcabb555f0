"""Clustering and estimation under a device's noise."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, Self

from qdecide.estimators.minimax.collective import orthogonal_axes_risk
from qdecide.estimators.statistics.claims import Alternative, Claim
from qdecide.estimators.statistics.measured import Measured
from qdecide.experiments.backends.device import Device
from qdecide.experiments.clustering.api import clustering_study
from qdecide.experiments.papers.evidence import Chapter, lead_claim
from qdecide.experiments.report.content import Cell, Section, Table
from qdecide.experiments.risk.api import risk_study
from qdecide.experiments.risk.collective import ShortRiskStudy
from qdecide.experiments.runs.options import RunOptions
from qdecide.experiments.runs.plan import Plan, plan

DEFAULT_DEVICE = "fake_boston"
# A pure state, where the short circuits' risk is highest.
_BLOCH = (2 / 7, -3 / 7, 6 / 7)
_PAID_TRIALS, _LEAST_BLOCK_QUBITS = 30_000, 27
# On a device of the user's choice, a claim needs a prediction this many standard errors clear.
_CLEAR = 9


def device_plans(device: Device, out: Path, options: RunOptions) -> list[Plan[Any]]:
    """The runs of the section. On hardware each keeps a folder inside the report's."""
    shots = 20 if device.is_paid else 500
    studies: dict[str, tuple[Any, int]] = {
        "cluster-3": (clustering_study(3, shots=shots), 1_000_000),
        "cluster-4": (clustering_study(4, shots=shots), 1_500_000),
        "short-2": (risk_study("short-collective", copies=2, bloch=_BLOCH), 1_800_000),
        "short-3": (risk_study("short-collective", copies=3, bloch=_BLOCH), 300_000),
    }
    if not device.is_paid and device.target.num_qubits >= _LEAST_BLOCK_QUBITS:
        studies["cluster-6"] = (clustering_study(6, 8, circuit="blocks-3+3", shots=20), 12_000)
    on_device: RunOptions = {**options, "backend": device}
    return [
        replace(
            plan(study, _PAID_TRIALS if device.is_paid else trials, **on_device),
            out=out / "runs" / name if device.is_paid else None,
        )
        for name, (study, trials) in studies.items()
    ]


@dataclass(frozen=True)
class _Run:
    """A run on the device, and the baseline that it should lie above or below."""

    size: str
    circuit: str
    gates: int
    measured: Measured
    predicted: float | None
    noiseless: float
    baseline: Alternative
    relation: Literal["<", ">"]

    @classmethod
    def of(cls, ready: Plan[Any]) -> Self:
        """Carry out a plan."""
        found, study = ready.run(), ready.study
        common = ready.cost.two_qubit_gates[0], found.measured, found.predicted
        if isinstance(study, ShortRiskStudy):
            axes = Alternative("orthogonal axes", orthogonal_axes_risk(study.copies))
            return cls(
                f"n = {study.copies}", "short-collective", *common, found.analytic, axes, "<"
            )
        size = f"N = {found.systems}, d = {found.dim}"
        classical = Alternative("the classical optimum", found.classical)
        return cls(size, found.circuit, *common, found.noiseless, classical, ">")

    @property
    def row(self) -> tuple[Cell, ...]:
        """Its row in a table."""
        exact = self.predicted, self.noiseless, self.baseline.value
        return self.size, self.circuit, self.gates, self.measured, *exact

    def claims(self, device: Device) -> Iterator[Claim]:
        """That it beats its baseline and shows the predicted noise, where that is expected."""
        # A real device need not follow its error rates, so there a prediction is no claim.
        if device.is_paid or self.predicted is None:
            return
        sign, what = (1, "Success") if self.relation == ">" else (-1, "Worst risk")
        margin = -math.inf if device.name == DEFAULT_DEVICE else _CLEAR * self.measured.stderr
        if sign * (self.predicted - self.baseline.value) > margin:
            text = f"{what} on the device beats {self.baseline.name}, {self.size}"
            yield lead_claim(text, self.measured, self.relation, self.baseline)
        # The prediction for blocks is a Monte Carlo sum with an error of its own.
        if abs(self.predicted - self.noiseless) > margin and not self.circuit.startswith("blocks"):
            text, perfect = (
                f"{what} is as predicted, {self.size}",
                Alternative("no noise", self.noiseless),
            )
            yield Claim(text, self.predicted, self.measured, alternative=perfect)


def device_noise(plans: Sequence[Plan[Any]]) -> list[Section]:
    """Run the plans, and set each result beside its prediction and its baseline."""
    device, runs = plans[0].device, [_Run.of(ready) for ready in plans]
    successes, risks = ([run.row for run in runs if run.relation == way] for way in "><")
    kind = "a real device" if device.is_paid else "simulated from a real device's error rates"
    columns = ("size", "circuit", "two-qubit gates", "measured", "predicted", "without noise")
    section = Chapter.CIRCUITS.section(
        "On a noisy device",
        [
            f"These runs are on {device.name}, {kind}. The baselines in the last columns are exact "
            "and have no noise, which favours them.",
            "For clustering, a short circuit may give up a little of the optimum for far fewer "
            "gates. Larger systems are clustered in blocks, with a short circuit on each block.",
            Table(
                "device-clustering",
                "The success of clustering.",
                (*columns, "classical"),
                successes,
            ),
            "For estimation, two copies need one CZ gate to reach the floor $h(1/(n+2))$, and "
            "three need four. The baseline measures each copy along its own axis of a random "
            "frame, which is the best measurement of single copies that we know.",
            Table(
                "device-estimation",
                "The risk at a pure state, which is the worst case, in nats. Lower is better.",
                (*columns, "orthogonal axes"),
                risks,
            ),
        ],
        [claim for run in runs for claim in run.claims(device)],
    )
    return [section]
