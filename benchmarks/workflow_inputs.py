"""Random circuits and counts, written as the files that users bring."""

import json
from itertools import product
from pathlib import Path

import numpy as np
from qiskit import qasm2, qasm3, qpy
from qiskit.circuit import Parameter
from qiskit.circuit.library import efficient_su2
from qiskit.quantum_info import Statevector


def random_circuit(qubits, layers, rng):
    circuit = efficient_su2(qubits, reps=layers, entanglement="linear")
    return circuit.assign_parameters(rng.uniform(0, 6, circuit.num_parameters))


def write_table(file, repeats, rng):
    """Four qubits in every setting, as 1,296 rows that each come `repeats` times."""
    entries = list(product(map("".join, product("XYZ", repeat=4)), range(16))) * repeats
    lines = [f"{setting},{outcome:04b},{rng.poisson(20)}\n" for setting, outcome in entries]
    Path(file).write_text("setting,outcome,count\n" + "".join(lines))


def write_counts(file, qubits, shots, rng):
    """A random pure state with 5% white noise, in every setting."""
    state, counts = Statevector(random_circuit(qubits, 3, rng)), {}
    turns = {"X": [[1, 1], [1, -1]], "Y": [[1, -1j], [1, 1j]], "Z": np.eye(2) * 2**0.5}
    for setting in map("".join, product("XYZ", repeat=qubits)):
        turned = state
        for qubit, letter in enumerate(reversed(setting)):
            turned = turned.evolve(np.array(turns[letter]) / 2**0.5, [qubit])
        drawn = rng.multinomial(shots, 0.95 * turned.probabilities() + 0.05 / 2**qubits)
        counts[setting] = {f"{bits:0{qubits}b}": int(n) for bits, n in enumerate(drawn) if n}
    Path(file).write_text(json.dumps(counts))


def write_projectors(file, counts, rng):
    """Four photons in a random state with 5% white noise, at exposures that differ by row."""
    state, lines = Statevector(random_circuit(4, 3, rng)), ["projector,coincidences,seconds\n"]
    for label in map("".join, product("HVDARL", repeat=4)):
        ket = Statevector.from_label(label.translate(str.maketrans("HVDARL", "01+-rl")))
        seconds = rng.uniform(0.5, 1.5)
        mean = counts * seconds * (0.95 * 16 * abs(ket.inner(state)) ** 2 + 0.05)
        lines.append(f"{label},{rng.poisson(mean)},{seconds:.4f}\n")
    Path(file).write_text("".join(lines))


def write_inputs(rng):
    """Fill the current folder with the files that `workflows` names."""
    for name, qubits in (("a", 1), ("b", 1), ("two", 2), ("three", 3), ("six", 6), ("wide", 20)):
        qasm2.dump(random_circuit(qubits, 3, rng), f"{name}.qasm")
    for qubits in (10, 100):
        qasm2.dump(random_circuit(qubits, 2, rng), f"chain-{qubits}.qasm")
    swept = random_circuit(2, 3, rng)
    swept.crx(Parameter("theta"), 0, 1)
    Path("sweep.qasm3").write_text(qasm3.dumps(swept))
    for counts in (100, 1000):
        write_projectors(f"photons-{counts}.csv", counts, rng)
    for gates in (400, 4000):
        circuit = random_circuit(3, gates // 8, rng)
        qasm2.dump(circuit, f"{gates}.qasm")
        Path(f"{gates}.qasm3").write_text(qasm3.dumps(circuit))
        with Path(f"{gates}.qpy").open("wb") as file:
            qpy.dump(circuit, file)
    for repeats in (10, 100):
        write_table(f"{1296 * repeats}.csv", repeats, rng)
    for qubits, shots in product((3, 6), (1000, 10_000)):
        write_counts(f"{qubits}-{shots}.json", qubits, shots, rng)
