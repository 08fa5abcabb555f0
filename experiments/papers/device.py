"""Clustering and estimation under a device's noise."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from qdecide.estimators.minimax.collective import orthogonal_axes_risk
from qdecide.estimators.statistics.claims import Alternative, Claim
from qdecide.experiments.backends.device import Device
from qdecide.experiments.clustering.api import clustering_study
from qdecide.experiments.papers.evidence import Chapter, lead_claim
from qdecide.experiments.report.content import Cell, Section, Table
from qdecide.experiments.risk.api import risk_study
from qdecide.experiments.runs.options import RunOptions
from qdecide.experiments.runs.plan import Plan, plan

DEFAULT_DEVICE = "fake_boston"
# A pure state, where the short circuits' risk is highest.
_BLOCH = (2 / 7, -3 / 7, 6 / 7)
_PAID_TRIALS, _LEAST_BLOCK_QUBITS = 30_000, 27
# On a device of the user's choice, a claim needs a prediction this many standard errors clear.
_CLEAR = 9


def device_plans(device: Device, out: Path, options: RunOptions) -> dict[str, Plan[Any]]:
    """The runs of the section, by name. On hardware each keeps a folder inside the report's."""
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
    return {
        name: replace(
            plan(study, _PAID_TRIALS if device.is_paid else trials, **on_device),
            out=out / "runs" / name if device.is_paid else None,
        )
        for name, (study, trials) in studies.items()
    }


def device_noise(plans: dict[str, Plan[Any]]) -> list[Section]:
    """Run the plans, and set each result beside its prediction and its baseline."""
    device, claims = next(iter(plans.values())).device, []
    rows: dict[bool, list[tuple[Cell, ...]]] = {True: [], False: []}
    for name, ready in plans.items():
        run, is_clustering = ready.run(), name.startswith("cluster")
        if is_clustering:
            label, circuit = f"N = {run.systems}, d = {run.dim}", run.circuit
            noiseless, baseline = run.noiseless, Alternative("the classical optimum", run.classical)
        else:
            copies = int(name[-1])
            label, circuit, noiseless = f"n = {copies}", "short-collective", run.analytic
            baseline = Alternative("orthogonal axes", orthogonal_axes_risk(copies))
        exact = run.predicted, noiseless, baseline.value
        rows[is_clustering].append(
            (label, circuit, ready.cost.two_qubit_gates[0], run.measured, *exact)
        )
        # A real device need not follow its properties, so there a prediction is no claim.
        if device.is_paid or run.predicted is None:
            continue
        what = f"{'Success' if is_clustering else 'Worst risk'} on the device, {label}"
        margin = 0 if device.name == DEFAULT_DEVICE else _CLEAR * run.measured.stderr
        lead = run.predicted - baseline.value if is_clustering else baseline.value - run.predicted
        if not margin or lead > margin:
            relation: Any = ">" if is_clustering else "<"
            claims.append(
                lead_claim(f"{what}, beats {baseline.name}", run.measured, relation, baseline)
            )
        # The prediction for blocks is a Monte Carlo sum with an error of its own.
        if abs(run.predicted - noiseless) >= margin and not circuit.startswith("blocks"):
            perfect = Alternative("no noise", noiseless)
            claims.append(
                Claim(f"{what}, is as predicted", run.predicted, run.measured, alternative=perfect)
            )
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
                rows[True],
            ),
            "For estimation, two copies need one CZ gate to reach the floor $h(1/(n+2))$, and "
            "three need four. The baseline measures each copy along its own axis of a random "
            "frame, which is the best measurement of single copies that we know.",
            Table(
                "device-estimation",
                "The risk at a pure state, which is the worst case, in nats. Lower is better.",
                (*columns, "orthogonal axes"),
                rows[False],
            ),
        ],
        claims,
    )
    return [section]
