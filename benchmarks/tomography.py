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
from tomography_cases import FAMILIES, SHOTS, draw_case

from qdecide.estimators import estimate_state
from qdecide.experiments import tomography

CONVEX = "cvxpy_gaussian_lstsq"


def rows() -> Iterator[Row]:
    """Each target: the worst of the cells that it covers."""
    yield from six_qubits()
    yield from fits(4)
    yield from fits(5)
    yield circuit_to_state(5)


def fits(qubits: int) -> Iterator[Row]:
    """Ours starts from a dictionary of counts, and the peer from its own prepared arrays."""
    rivals = {"linear": "linear_inversion", "ml": CONVEX, "hedged": CONVEX}
    rivals |= {"bayes": CONVEX} if qubits == 5 else {}
    times: dict[str, list[tuple[float, float, str]]] = {method: [] for method in rivals}
    rng = np.random.default_rng(qubits)
    for family in FAMILIES:
        for shots in SHOTS:
            case = draw_case(family, qubits, shots, rng)
            peer = {
                fitter: timed(partial(case.peer_fit, fitter), 1 if qubits == 5 else 2)[0]
                for fitter in dict.fromkeys(rivals.values())
            }
            for method, fitter in rivals.items():
                call = partial(with_fidelity, case.counts(), case.target, method)
                ours = timed(call, 1 if method == "bayes" else 3)[0]
                times[method].append((ours, peer[fitter], f"{family}, {shots} shots"))
    for method, cells in times.items():
        ratios, wanted = [peer / ours for ours, peer, _ in cells], 2 if method == "bayes" else 10
        ours, peer, where = cells[int(np.argmin(ratios))]
        yield Row(
            f"Tomography, {qubits} qubits: {method} against {rivals[method]}",
            f"{min(ratios):.1f}x at worst ({where}: {ours:.3g} s against {peer:.3g} s), "
            f"median {np.median(ratios):.1f}x",
            f"{wanted}x",
            min(ratios) >= wanted,
        )


def with_fidelity(counts: dict[str, dict[str, int]], target: np.ndarray, method: str) -> float:
    """An estimate, and its fidelity with any interval."""
    return estimate_state(counts, method=method, seed=1).fidelity(target).mean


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
    """The whole command, imports included."""
    rng = np.random.default_rng(6)
    for family, shots in (("ghz", 1000), ("mixed", 100)):
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder) / "counts.json"
            file.write_text(json.dumps(draw_case(family, 6, shots, rng).counts()))
            usage = command("estimate", file, "--seed", 1, "--json")
        met = usage.seconds <= 60 and usage.megabytes <= 2000
        yield Row(f"Bayesian, 6 qubits ({family}, {shots} shots)", str(usage), "60 s, 2 GB", met)
