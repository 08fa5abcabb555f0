"""The accuracy and coverage of tomography beside qiskit-experiments: docs/tomography-study.md.

Run `python benchmarks/tomography_study.py [QUBITS ...]`. It takes about 40 minutes on one core.
"""

import sys
import warnings
from collections import defaultdict

import numpy as np
from qiskit.quantum_info import DensityMatrix, state_fidelity
from tomography_cases import FAMILIES, SHOTS, Case, draw_case

from qdecide.estimators import estimate_state, relative_entropy
from qdecide.estimators.reconstruction import EstimateWarning

TRIALS = {1: 120, 2: 60, 3: 40, 4: 20, 5: 20}
# The Hilbert-Schmidt posterior of a nearly pure state is slow to sample; its loss hardly varies.
FLAT_TRIALS = {4: 10, 5: 4}
COLUMNS = (
    *("Qubits", "State", "Shots", "Loss", "/ hedged", "/ HS mean", "Peer's loss infinite"),
    *("Infidelity", "/ peer's", "Fidelity covered", "Purity covered"),
)


def trial(case: Case, rng: np.random.Generator, *, with_flat: bool) -> dict[str, float]:
    """Every method's scores on one set of counts. None of them is told the family."""
    counts, truth = case.counts(), case.truth
    ours, peer = estimate_state(counts, seed=rng), case.peer_fit()
    fidelity, purity = ours.fidelity(case.target), ours.purity()
    scores = {
        "loss": relative_entropy(truth, ours.state),
        "hedged": relative_entropy(truth, estimate_state(counts, method="hedged").state),
        "peer loss": relative_entropy(truth, peer),
        "infidelity": infidelity(truth, ours.state),
        "peer infidelity": infidelity(truth, peer),
        "fidelity": fidelity.low <= np.vdot(case.target, truth @ case.target).real <= fidelity.high,
        "purity": purity.low <= np.vdot(truth, truth).real <= purity.high,
        "shortfall": 1 - fidelity.high,
    }
    if with_flat:
        flat = estimate_state(counts, prior="hilbert-schmidt", seed=rng)
        scores["flat"] = relative_entropy(truth, flat.state)
    return {name: float(score) for name, score in scores.items()}


def infidelity(truth: np.ndarray, estimate: np.ndarray) -> float:
    """One minus Qiskit's fidelity."""
    return 1 - state_fidelity(DensityMatrix(truth), DensityMatrix(estimate), validate=False)


def ratio(ours: np.ndarray, theirs: np.ndarray) -> str:
    """The ratio of two means over the trials that both have, with its standard error."""
    ours = ours[: len(theirs)]
    value = ours.mean() / theirs.mean()
    error = np.std(ours - value * theirs, ddof=1) / theirs.mean() / len(theirs) ** 0.5
    return f"{value:.2f} ± {error:.2f}"


def cell(qubits: int, family: str, shots: int) -> list[object]:
    """One row of the table."""
    trials, found = TRIALS[qubits], defaultdict(list)
    for index in range(trials):
        rng = np.random.default_rng([qubits, FAMILIES.index(family), shots, index])
        case = draw_case(family, qubits, shots, rng)
        with_flat = index < FLAT_TRIALS.get(qubits, trials)
        for name, score in trial(case, rng, with_flat=with_flat).items():
            found[name].append(score)
    scores = {name: np.array(values) for name, values in found.items()}
    covered = [f"{scores[name].sum():.0f}/{trials}" for name in ("fidelity", "purity")]
    if family == "pure":
        covered = [f"ends {scores['shortfall'].mean():.1e} below 1", ""]
    loss = scores["loss"]
    return [
        *(qubits, family, shots, f"{loss.mean():.4f} ± {loss.std(ddof=1) / trials**0.5:.4f}"),
        *(ratio(loss, scores["hedged"]), ratio(loss, scores["flat"])),
        f"{np.isinf(scores['peer loss']).sum()}/{trials}",
        f"{scores['infidelity'].mean():.4f}",
        ratio(scores["infidelity"], scores["peer infidelity"]),
        *covered,
    ]


def main() -> None:
    """Print the table in Markdown, a row at a time."""
    warnings.simplefilter("ignore", EstimateWarning)
    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|")
    for qubits in map(int, sys.argv[1:] or TRIALS):
        for family in FAMILIES:
            for shots in SHOTS:
                print("|", " | ".join(map(str, cell(qubits, family, shots))), "|", flush=True)


if __name__ == "__main__":
    main()
