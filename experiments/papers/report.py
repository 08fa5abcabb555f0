"""The whole report on both papers."""

import time
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from qiskit.providers import BackendV2

from qdecide.estimators.errors import InputError
from qdecide.estimators.statistics.claims import Verdict
from qdecide.estimators.statistics.seeds import Seed, recorded_seed
from qdecide.experiments.backends.device import Device, find_device, has_ibm_extra
from qdecide.experiments.io.files import PathLike, check_new_folder
from qdecide.experiments.papers import clustering
from qdecide.experiments.papers.costs import other_costs
from qdecide.experiments.papers.device import device_noise, device_plans
from qdecide.experiments.papers.drawings import drawings
from qdecide.experiments.papers.estimation import figure_one
from qdecide.experiments.papers.minimax import minimax_sections
from qdecide.experiments.papers.misprints import table_two_and_misprints
from qdecide.experiments.papers.shot_noise import shot_noise
from qdecide.experiments.report.content import Section
from qdecide.experiments.report.page import write_report
from qdecide.experiments.runs.options import RunOptions, check_helpers
from qdecide.experiments.runs.plan import Plan

STEPS: dict[str, Callable[[RunOptions], list[Section]]] = {
    "Estimation from one copy": figure_one,
    "Shot noise": shot_noise,
    "Minimax estimators": minimax_sections,
    "Clustering qubits": clustering.against_systems,
    "Clustering qudits": clustering.against_dimension,
    "Rival protocols": clustering.rivals,
    "Other costs": other_costs,
    "Table II and misprints": table_two_and_misprints,
    "Circuits": drawings,
}


@dataclass(frozen=True)
class Reproduction:
    """A written report."""

    page: Path
    seed: int
    verdicts: list[Verdict]

    @property
    def failures(self) -> list[Verdict]:
        """The claims that do not hold."""
        return [verdict for verdict in self.verdicts if not verdict.holds]


def reproduce(
    out: PathLike,
    *,
    seed: Seed = None,
    backend: str | BackendV2 | None = None,
    executor: Executor | None = None,
    progress: Callable[[int, int, str], None] | None = None,
    approve: Callable[[list[Plan[Any]]], None] | None = None,
) -> Reproduction:
    """Reproduce both papers on sampled circuits, and write the report into a new folder.

    The papers' claims are for perfect devices, and are always tested on Aer. `backend` is the
    device for the section on noise: by default `fake_boston`, if the `ibm` extra is installed, and
    `"aer"` leaves the section out. `approve` sees that section's plans first, and may raise.
    """
    check_helpers(executor, progress, approve)
    started, folder, seed = time.monotonic(), check_new_folder(out), recorded_seed(seed)
    # Each step has its own stream, so that its figures do not depend on the steps before it.
    *streams, last = np.random.default_rng(seed).spawn(len(STEPS) + 1)
    device, plans = _noisy_device(backend), []
    if device is not None:
        plans = device_plans(device, folder, {"seed": last, "executor": executor})
    if approve is not None:
        approve(plans)
    total, sections = len(STEPS) + bool(plans) + 1, []
    report = progress or (lambda done, total, label: None)
    for done, ((label, step), rng) in enumerate(zip(STEPS.items(), streams, strict=True)):
        report(done, total, label)
        sections += step({"seed": rng, "executor": executor})
    if plans:
        report(total - 2, total, "Device noise")
        sections += device_noise(plans)
    report(total - 1, total, "Drawing the report")
    facts = {"seed": seed, "seconds of computing": round(time.monotonic() - started)}
    verdicts = write_report(folder, "Two papers, reproduced on circuits", sections, facts)
    return Reproduction(folder / "index.html", seed, verdicts)


def _noisy_device(backend: str | BackendV2 | None) -> Device | None:
    if backend is None:
        return find_device("fake_boston") if has_ibm_extra() else None
    device = find_device(backend)
    if device.is_noisy and not device.is_calibrated:
        raise InputError(f"{device.name} has no calibration data to predict its noise from")
    return device if device.is_calibrated else None
