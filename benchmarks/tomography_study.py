"""The coverage, width and loss of tomography, on the kinds of noise that it was tuned on.

docs/tomography-study.md describes the method. It needs no idle machine.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import product

import numpy as np
from harness import Row
from scipy.special import entr
from scipy.stats import binom
from tomography_cases import FAMILIES, NOISES, Case
from tomography_trials import Cell, Scores, Source, intervals, simulated, states

Cells = Mapping[Cell, list[Scores]]
# Trials in a cell, by qubits.
INTERVAL_TRIALS = {1: 30, 2: 20, 3: 20, 4: 10, 5: 5}
STATE_TRIALS = {1: 10, 2: 10, 3: 5, 4: 2, 5: 1}
SHOTS = (100, 1000, 10_000)


def rows() -> Iterator[Row]:
    """Every target."""
    sources = {name: simulated(noise) for name, noise in NOISES.items()}
    found = scored(sources, intervals, INTERVAL_TRIALS)
    yield from coverage(found)
    yield from widths(found)
    yield from losses(scored(sources, states, STATE_TRIALS))
    yield single_families()


def scored(
    sources: Mapping[str, Source],
    score: Callable[[Case], Scores],
    trials: Mapping[int, int],
    is_wanted: Callable[[Cell], bool] = bool,
) -> Cells:
    """The cells of every source, size, number of shots and measurement."""
    cells = (Cell(*each) for each in product(sources, trials, SHOTS, ("pauli", "sic")))
    return {
        cell: cell.scores(sources[cell.noise], score, trials[cell.qubits])
        for cell in filter(is_wanted, cells)
    }


def single_families() -> Row:
    """Cells of one family each, since an average over families can hide one that does badly."""
    cells = {}
    for family, phases, noise in product(FAMILIES, (False, True), ("dephasing", "damping")):

        def source(_, __, cell, rng, chosen=(family, phases), kind=NOISES[noise]):
            return simulated(kind)(*chosen, cell, rng)

        for shots in SHOTS:
            cell = Cell(f"{family}{' with phases' * phases}, {noise}", 3, shots, "pauli")
            cells[cell] = cell.scores(source, states, 10)
    return loss_row("The same in cells of one family, under dephasing or damping", cells)


def column(trials: Iterable[Scores], name: str) -> np.ndarray:
    """One score of the trials that have it."""
    return np.array([trial[name] for trial in trials if name in trial])


def pooled(cells: Cells, **wanted: object) -> list[Scores]:
    """The trials of the cells that have the wanted attributes."""
    chosen = (cell for cell in cells if wanted.items() <= vars(cell).items())
    return [trial for cell in chosen for trial in cells[cell]]


def coverage(cells: Cells) -> Iterator[Row]:
    """For each quantity: overall, under the worst kind of noise, and in the cells."""
    trials = pooled(cells)
    for name in dict.fromkeys(key for trial in trials for key in trial if key.startswith("held ")):
        held = column(trials, name)
        noises = {
            cell.noise: column(pooled(cells, noise=cell.noise), name).mean() for cell in cells
        }
        worst = min(noises, key=noises.get)
        tested = [each for cell in cells.values() if (each := column(cell, name)).size]
        # One-sided binomial tests, at 1% each.
        low = sum(binom.cdf(each.sum(), len(each), 0.85) < 0.01 for each in tested)
        errors, sizes = (column(trials, name.replace("held", each)) for each in ("error", "width"))
        yield Row(
            f"Coverage: {name.removeprefix('held ')}",
            f"{held.mean():.1%} of {len(held):,}; worst noise {noises[worst]:.1%} ({worst}); "
            f"{low} of {len(tested)} cells below 85%; bias {np.mean(errors / sizes):+.2f} widths",
            "92%; 88%; none",
            held.mean() >= 0.92 and noises[worst] >= 0.88 and not low,
        )


def widths(cells: Cells) -> Iterator[Row]:
    """The widths beside what they are held to, as ratios of their means in each cell."""

    def row(what: str, chosen: Cells, name: str, reference, most: float) -> Row:
        ratios = {
            cell: column(trials, name).mean() / np.mean([reference(cell, each) for each in trials])
            for cell, trials in chosen.items()
            if trials
        }
        return ratio_row(what, ratios, most)

    def implied(cell: Cell, trial: Scores) -> float:
        low = trial["fidelity low"]
        return entr(low) + entr(1 - low) + (1 - low) * np.log(2**cell.qubits - 1)

    pure = {cell: [t for t in trials if t["fidelity"] > 0.9] for cell, trials in cells.items()}
    what = "Width of the fidelity, over the best unbiased linear estimate's"
    yield row(what, cells, "width fidelity", lambda _, trial: trial["best width"], 1.25)
    what = "Width of the purity over the fidelity's, where that is above 0.9"
    yield row(what, pure, "width purity", lambda _, trial: trial["width fidelity"], 2.5)
    what = "Width of the entropy over the most that the fidelity's interval implies, likewise"
    yield row(what, pure, "width entropy", implied, 1)


def losses(cells: Cells) -> Iterator[Row]:
    """The default state beside the better baseline of each cell, and beside the peer."""
    for qubits in sorted({cell.qubits for cell in cells}):
        own = {cell: trials for cell, trials in cells.items() if cell.qubits == qubits}
        yield loss_row(f"Relative entropy loss over the better baseline's, n = {qubits}", own)
    agrees = column(pooled(cells), "agrees")
    what = "The state's fidelity lies in its own interval"
    yield Row(what, f"{agrees.mean():.1%} of {len(agrees):,}")
    white = [
        column(trials, "infidelity").mean() / column(trials, "peer infidelity").mean()
        for cell, trials in cells.items()
        if (cell.noise, cell.measurement) == ("white", "pauli") and cell.qubits >= 3
    ]
    if white:
        what = "Infidelity under white noise over qiskit-experiments' default, 3 to 5 qubits"
        yield Row(what, f"{min(white):.2f} to {max(white):.2f}", "0.5", max(white) <= 0.5)


def loss_row(what: str, cells: Cells) -> Row:
    """The default's mean loss in each cell, over that of the baseline that did better there."""
    ratios = {
        cell: column(trials, "loss").mean()
        / min(column(trials, name).mean() for name in ("hedged", "flat"))
        for cell, trials in cells.items()
    }
    return ratio_row(what, ratios, 1.25)


def ratio_row(what: str, ratios: Mapping[Cell, float], most: float) -> Row:
    """A ratio that should be at most `most` in every cell."""
    worst, values = max(ratios, key=ratios.get), np.array(list(ratios.values()))
    measured = (
        f"median {np.median(values):.2f}; worst {ratios[worst]:.2f} ({worst}); "
        f"{(values > most).sum()} of {len(values)} cells above"
    )
    return Row(what, measured, f"{most}", ratios[worst] <= most)
