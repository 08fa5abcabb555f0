"""Clustering and estimation under a device's noise."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from qdecide.estimators.statistics.claims import Claim
from qdecide.experiments.backends.device import Device
from qdecide.experiments.clustering.api import clustering_study
from qdecide.experiments.report.comparison import comparison_claims, comparison_table
from qdecide.experiments.report.content import Section, Table
from qdecide.experiments.risk.api import risk_study
from qdecide.experiments.runs.options import RunOptions
from qdecide.experiments.runs.plan import Plan, plan

_BLOCH = (0.3, -0.5, 0.6)


def device_plans(device: Device, out: Path, options: RunOptions) -> list[Plan[Any]]:
    """The runs of the section. On hardware each keeps a folder inside the report's."""
    studies: dict[str, Any] = {
        "cluster-3": clustering_study(3, shots=20),
        "cluster-4": clustering_study(4, shots=20),
        "risk": risk_study(bloch=_BLOCH),
    }
    on_device: RunOptions = {**options, "backend": device}
    return [
        replace(
            plan(study, 30_000, **on_device),
            out=out / "runs" / name if device.is_paid else None,
        )
        for name, study in studies.items()
    ]


def device_noise(plans: list[Plan[Any]]) -> list[Section]:
    """Run the plans, and set each result beside the exact prediction for the device."""
    *runs, risk = (each.run() for each in plans)
    device = plans[0].device
    rows = [
        (f"Success, N = {run.systems}, under predicted noise", run.measured, run.predicted)
        for run in runs
    ]
    rows += [
        ("Risk with the ideal POVM, under predicted noise", risk.measured, risk.noisy.predicted),
        (
            "Risk with the calibrated POVM, under predicted noise",
            risk.noisy.calibrated,
            risk.noisy.calibrated_predicted,
        ),
    ]
    table = Table(
        "device-circuits",
        "The circuit with the best predicted success, and its exact values.",
        ("N", "circuit", "classical optimum", "with noise", "without noise", "quantum optimum"),
        [(r.systems, r.circuit, r.classical, r.predicted, r.noiseless, r.analytic) for r in runs],
    )
    kind = "a real device" if device.is_paid else "simulated from a real device's calibration"
    parts: list[Any] = [
        f"These runs are on {device.name}, {kind}. A short circuit may give up a little of the "
        "optimum for far fewer gates. The classical rival is its exact optimum without noise.",
        table,
        comparison_table("device", f"Measured on {device.name}.", rows),
    ]
    # A real device need not follow its calibration data, so there the prediction is no claim.
    claims: list[Claim] = [] if device.is_paid else comparison_claims(rows)
    return [Section("Device noise", parts, claims)]
