"""Slow and obvious twins of the product's routines, from dense matrices."""

import math
from functools import reduce
from itertools import permutations, product

import numpy as np
from qiskit import QuantumCircuit, transpile
from qiskit_aer import AerSimulator


def as_peers_count(circuit):
    """Transpiled as the published gate counts are."""
    return transpile(
        circuit,
        basis_gates=["cx", "u"],
        optimization_level=3,
        qubits_initially_zero=False,
        seed_transpiler=1,
    )


def cx_count(circuit):
    return as_peers_count(circuit).count_ops().get("cx", 0)


def amplitudes(circuit, inputs):
    """Run a circuit on Aer from each input vector: final states, and each row's key in counts."""
    gates = circuit.remove_final_measurements(inplace=False)
    runs = []
    for vector in inputs:
        run = QuantumCircuit(circuit.num_qubits)
        run.set_statevector(np.pad(vector, (0, 2**circuit.num_qubits - len(vector))))
        run.compose(gates, inplace=True)
        run.save_statevector()
        runs.append(run)
    result = AerSimulator(method="statevector").run(runs, shots=1).result()
    rows = np.arange(2**circuit.num_qubits)
    keys = sum(
        (rows >> circuit.find_bit(step.qubits[0]).index & 1)
        << circuit.find_bit(step.clbits[0]).index
        for step in circuit.get_instructions("measure")
    )
    return np.array([result.get_statevector(i).data for i in range(len(runs))]).T, keys


def decoded(measurement, keys):
    width = measurement.circuit.num_clbits
    by_key = {key: measurement.decode(f"{key:0{width}b}") for key in np.unique(keys)}
    return [by_key[key] for key in keys.tolist()]


def product_state(vectors):
    """System 0 on the lowest qubits, each in the lowest levels of its own."""
    size = 2 ** (len(vectors[0]) - 1).bit_length()
    return reduce(np.kron, [np.pad(v, (0, size - len(v))) for v in reversed(vectors)])


def clusterings(systems):
    return [(0, *rest) for rest in product((0, 1), repeat=systems - 1)]


def permutation_matrix(order, dim):
    indices = np.arange(dim ** len(order)).reshape((dim,) * len(order))
    return np.eye(indices.size)[indices.transpose(order).ravel()]


def mean_state(labels, dim):
    """Eq. (3): the mean of the permutations that keep each cluster, normalised."""
    flipped = labels[::-1]
    orders = [
        p for p in permutations(range(len(labels))) if tuple(flipped[i] for i in p) == flipped
    ]
    total = sum(permutation_matrix(order, dim) for order in orders)
    return total / np.trace(total)


def dense_cost(name, guess, truth, states):
    differing = sum(a != b for a, b in zip(guess, truth, strict=True))
    if name == "error":
        return float(guess != truth)
    if name == "hamming":
        return min(differing, len(guess) - differing)
    first, second = states[guess], states[truth]
    if name == "trace":
        return np.abs(np.linalg.eigvalsh(first - second)).sum()
    # Both are multiples of projectors, so their square roots are multiples of themselves.
    scale = math.sqrt(np.trace(first @ first) * np.trace(second @ second))
    return 1 - (np.linalg.svd(first @ second, compute_uv=False).sum() / scale) ** 2
