"""Users' own circuits, files and estimators as whole processes, at usual and tenfold sizes."""

import tempfile
from itertools import product
from pathlib import Path

import numpy as np
from commands import python, within
from harness import command, print_rows
from qiskit import qasm2
from qiskit.circuit.library import efficient_su2


def write_circuit(file, qubits, layers, rng):
    circuit = efficient_su2(qubits, reps=layers)
    qasm2.dump(circuit.assign_parameters(rng.uniform(0, 6, circuit.num_parameters)), file)
    return file


def write_counts(file, repeats, rng):
    """Four qubits in every setting, as a table in which each entry comes `repeats` times."""
    entries = list(product(map("".join, product("XYZ", repeat=4)), range(16))) * repeats
    lines = [f"{setting},{outcome:04b},{rng.poisson(20)}\n" for setting, outcome in entries]
    file.write_text("setting,outcome,count\n" + "".join(lines))
    return len(lines)


def rows():
    rng = np.random.default_rng(2027)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for copies in (6, 60):
            out = folder / f"minimax-{copies}"
            yield python(
                f"minimax_estimator('sic', {copies})",
                setup="from qdecide.estimators import minimax_estimator",
            )
            yield within(
                f"`minimax --copies {copies} --out`",
                command("minimax", "--copies", copies, "--out", out),
            )
            yield within(
                "`risk --estimator`, with that file",
                command("risk", "--estimator", out / "estimator.json"),
            )

        state = write_circuit(folder / "state.qasm", 3, 2, rng)
        for backend, shots in product(("aer", "fake_boston"), (1000, 10_000)):
            usage = command(
                "tomography", state, "--backend", backend, "--shots", shots, "--seed", 1
            )
            yield within(f"`tomography`, 3 qubits, {shots:,} shots a setting on {backend}", usage)
        yield within(
            "`tomography --out`, with its figures",
            command("tomography", state, "--seed", 1, "--out", folder / "run"),
        )

        for repeats in (10, 100):
            lines = write_counts(folder / "counts.csv", repeats, rng)
            usage = command("estimate", folder / "counts.csv", "--method", "ml")
            yield within(f"`estimate --method ml`, a table of {lines:,} rows", usage)

        systems = [write_circuit(folder / f"{name}.qasm", 1, 1, rng) for name in "ab"] * 4
        for trials in (40_000, 400_000):
            yield within(
                f"`cluster`, 8 circuit files, {trials:,} trials",
                command("cluster", *systems, "--trials", trials),
            )


if __name__ == "__main__":
    print_rows(rows())
