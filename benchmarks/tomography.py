"""The speed of tomography, beside qiskit-experiments on the same counts."""

import json
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import Row, command, timed
from qiskit import QuantumCircuit
from qiskit_aer import AerSimulator
from qiskit_experiments.library import StateTomography
from tomography_cases import NOISES, Case, draw_case

from qdecide.estimators import estimate_state
from qdecide.experiments import tomography

CONVEX = "cvxpy_gaussian_lstsq"
# A family of states, its noise, and the shots in each setting.
CASES = (
    ("ghz", "dephasing", 100),
    ("ghz", "white", 1000),
    ("w", "mixture", 1000),
    ("random", "none", 100),
    ("random", "full rank", 1000),
)


def rows() -> Iterator[Row]:
    """Each target: the worst of the cases that it covers."""
    yield from six_qubits()
    yield from fits(4)
    yield from fits(5)
    yield circuit_to_state(5)


def fits(qubits: int) -> Iterator[Row]:
    """Ours starts from a dictionary of counts, and the peer from its own prepared arrays."""
    peers = {"linear": "linear_inversion", "ml": CONVEX, "hedged": CONVEX}
    peers |= {"bayes": CONVEX} if qubits == 5 else {}
    times: dict[str, list[tuple[float, float, str]]] = {method: [] for method in peers}
    rng = np.random.default_rng(qubits)
    for family, noise, shots in CASES:
        case = draw_case(family, NOISES[noise], qubits, shots, rng)
        peer = {
            fitter: timed(partial(case.peer_fit, fitter), 1 if qubits == 5 else 2)[0]
            for fitter in dict.fromkeys(peers.values())
        }
        for method, fitter in peers.items():
            call = partial(estimate, case, case.arguments(), method)
            ours = timed(call, 1 if method == "bayes" else 3)[0]
            times[method].append((ours, peer[fitter], f"{family}, {noise}, {shots} shots"))
    for method, cells in times.items():
        ratios, wanted = [peer / ours for ours, peer, _ in cells], 2 if method == "bayes" else 10
        ours, peer, where = cells[int(np.argmin(ratios))]
        what = "the default with intervals" if method == "bayes" else f"the {method} fit"
        yield Row(
            f"Tomography, {qubits} qubits: {what} against {peers[method]}",
            f"{min(ratios):.1f}x at worst ({where}: {ours:.3g} s against {peer:.3g} s), "
            f"median {np.median(ratios):.1f}x",
            f"{wanted}x",
            min(ratios) >= wanted,
        )


def estimate(case: Case, arguments: dict, method: str) -> None:
    """A fit alone, as the peer gives; or the default with the intervals that a summary shows."""
    found = estimate_state(**arguments, method=method, seed=1)
    if method == "bayes":
        found.fidelity(case.target)
        found.figures()


def circuit_to_state(qubits: int) -> Row:
    """Both tools' whole path on Aer, by linear inversion, at 1000 shots a setting."""
    circuit = QuantumCircuit(qubits)
    circuit.h(0)
    circuit.cx(0, range(1, qubits))

    def theirs() -> None:
        data = StateTomography(circuit).run(AerSimulator(), shots=1000).block_for_results()
        assert len(data.analysis_results("state", dataframe=True)) == 1

    peer = timed(theirs, 3)[0]
    ours = timed(lambda: tomography(circuit, method="linear", seed=1), 3)[0]
    measured = f"{peer / ours:.1f}x ({ours:.2f} s against {peer:.2f} s)"
    return Row(f"Circuit to state on Aer, {qubits} qubits", measured, "2x", peer >= 2 * ours)


def six_qubits() -> Iterator[Row]:
    """The whole command, with its imports and intervals."""
    rng = np.random.default_rng(6)
    for noise, shots in (("dephasing", 1000), ("full rank", 100)):
        counts = draw_case("ghz", NOISES[noise], 6, shots, rng).arguments()["counts"]
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "counts.json"
            file.write_text(json.dumps(counts))
            usage = command("estimate", file, "--seed", 1, "--json")
        met = usage.seconds <= 60 and usage.megabytes <= 2000
        yield Row(f"The default, 6 qubits ({noise}, {shots} shots)", str(usage), "60 s, 2 GB", met)
