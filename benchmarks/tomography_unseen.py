"""The tomography study on what was added once the tuning had ended."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from harness import Row
from tomography_cases import FRESH_NOISES, NOISES, UNSEEN_NOISES, Case
from tomography_study import column, coverage, loss_row, losses, scored, widths
from tomography_trials import Cell, intervals, simulated, states


@dataclass(frozen=True)
class PartialCase(Case):
    """A case whose settings without shots were never measured."""

    def arguments(self) -> dict:
        """The counts of the measured settings."""
        return {"counts": {key: row for key, row in super().arguments()["counts"].items() if row}}


def rows() -> Iterator[Row]:
    """New kinds of noise; then ten shots a setting, and settings that determine no state."""
    sources = {name: simulated(noise) for name, noise in UNSEEN_NOISES.items()}
    found = scored(sources, intervals, {1: 20, 2: 10, 3: 10, 4: 5, 5: 3})
    yield from coverage(found)
    yield from widths(found)
    found = scored(sources, states, {1: 10, 2: 5, 3: 3, 4: 1})
    yield from losses(found)
    fresh = {cell: trials for cell, trials in found.items() if cell.noise in FRESH_NOISES}
    yield loss_row("The loss under the two kinds that took part in no tuning", fresh)
    for what, source, shots, trials in (
        ("10 shots a setting", simulated(NOISES["mixture"]), 10, 100),
        ("Half the settings", half_the_settings, 1000, 25),
    ):
        cells = [Cell(what, qubits, shots, "pauli") for qubits in (2, 3)]
        scores = [each for cell in cells for each in cell.scores(source, intervals, trials)]
        held = {name[5:]: column(scores, name).mean() for name in scores[0] if name[:5] == "held "}
        worst = min(held, key=held.get)
        yield Row(
            f"{what}, 2 and 3 qubits: coverage",
            f"fidelity {held['fidelity']:.1%} of {len(scores)}; worst {held[worst]:.1%} ({worst})",
            "88%",
            held[worst] >= 0.88,
        )


def half_the_settings(family: str, phases: bool, cell: Cell, rng: np.random.Generator) -> Case:
    """Mixed noise, and a random half of the Pauli settings."""
    case = simulated(NOISES["mixture"])(family, phases, cell, rng)
    is_kept = rng.permutation(len(case.table)) % 2
    return PartialCase(**vars(replace(case, table=case.table * is_kept[:, None])))
