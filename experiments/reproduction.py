"""The whole report on both papers."""

import time
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from qiskit.providers import BackendV2

from qdecide.estimators.errors import InputError
from qdecide.estimators.progress import report_progress
from qdecide.estimators.statistics.claims import Verdict
from qdecide.estimators.statistics.seeds import Seed, recorded_seed
from qdecide.experiments.backends.device import Device, find_device, has_ibm_extra
from qdecide.experiments.io.files import PathLike, check_new_folder
from qdecide.experiments.minimax.sections import minimax_sections
from qdecide.experiments.papers import (
    clustering,
    corrections,
    devices,
    estimation,
    new_clustering,
    summary,
)
from qdecide.experiments.papers.evidence import Chapter
from qdecide.experiments.report.content import Section
from qdecide.experiments.report.page import write_report
from qdecide.experiments.runs.options import RunOptions, check_helpers
from qdecide.experiments.runs.plan import Plan

STEPS: dict[str, Callable[[RunOptions], Section | list[Section]]] = {
    "Estimation from one copy": estimation.figure_one,
    "Clustering qubits": clustering.qubits,
    "Clustering qudits": clustering.qudits,
    "Protocols that know the states": clustering.protocols,
    "Other costs": clustering.other_costs,
    "Minimax estimators": minimax_sections,
    "Misprints": corrections.misprints,
    "The conjecture": corrections.conjecture,
    "More kinds of state": new_clustering.more_kinds,
    "Mixed states": new_clustering.mixed_states,
    "The states after clustering": new_clustering.after_clustering,
    "Circuits": devices.drawings,
    "Shot noise": devices.shot_noise,
}


@dataclass(frozen=True)
class Reproduction:
    """A written report.

    Attributes:
        page: The report's `index.html`.
        seed: The seed that repeats it.
        verdicts: For each claim, its `claim.text` and whether it `holds`.
    """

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

    The papers' claims are for perfect devices, and are always tested without noise. The whole
    report takes a minute or two.

    Args:
        out: A new or empty folder.
        seed: An integer or a NumPy generator, which decides every sample. By default one is drawn.
        backend: The device for the section on noise. It is `fake_boston` by default, if the `ibm`
            extra is installed. With `"aer"` that section is left out.
        executor: A `concurrent.futures.Executor` to simulate on.
        progress: Called with the steps done, the steps in all, and the name of the next one.
        approve: Called with the plans of the runs on the device before any work, and may raise.

    Returns:
        The page, and the verdict on each claim.

    Raises:
        InputError: If the folder is taken, or the device's noise cannot be predicted.
    """
    check_helpers(executor, progress, approve)
    started, folder, seed = time.monotonic(), check_new_folder(out), recorded_seed(seed)
    # Each step has its own stream, so that its figures do not depend on the steps before it.
    *streams, last = np.random.default_rng(seed).spawn(len(STEPS) + 1)
    steps: dict[str, Callable[[], Section | list[Section]]] = {
        label: partial(step, {"seed": rng, "executor": executor})
        for (label, step), rng in zip(STEPS.items(), streams, strict=True)
    }
    plans = []
    if (device := _noisy_device(backend)) is not None:
        plans = devices.device_plans(device, folder, {"seed": last, "executor": executor})
        steps["Device noise"] = partial(devices.device_noise, plans)
    if approve is not None:
        approve(plans)

    def announce(done: int, label: str) -> None:
        report_progress("Reproducing the papers", done, len(steps) + 1)
        if progress is not None:
            progress(done, len(steps) + 1, label)

    sections = []
    for done, (label, compute) in enumerate(steps.items()):
        announce(done, label)
        found = compute()
        sections += found if isinstance(found, list) else [found]
    announce(len(steps), "Drawing the report")
    sections.sort(key=lambda section: list(Chapter).index(Chapter(section.chapter)))
    sections = [summary.opening(sections), *sections, summary.closing()]
    facts = {"seed": seed, "seconds of computing": round(time.monotonic() - started)}
    verdicts = write_report(folder, "Two papers, reproduced on circuits", sections, facts)
    return Reproduction(folder / "index.html", seed, verdicts)


def _noisy_device(backend: str | BackendV2 | None) -> Device | None:
    if backend is None:
        return find_device(devices.DEFAULT_DEVICE) if has_ibm_extra() else None
    device = find_device(backend)
    if device.is_noisy and not device.is_calibrated:
        raise InputError(f"{device.name} reports no error rates to predict its noise from")
    return device if device.is_calibrated else None
