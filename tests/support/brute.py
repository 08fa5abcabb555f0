"""Slow and obvious twins of the product's routines, from dense matrices."""

import math
from functools import reduce
from itertools import permutations, product

import numpy as np
from qiskit import transpile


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


def sparse_run(circuit, inputs):
    """Run a circuit's gates on some input vectors, keeping only the amplitudes that are not zero.

    Returns the values of the qubits that occur, and their amplitudes with a column for each input.
    """
    amplitudes = np.array(inputs, dtype=complex).T * np.exp(1j * circuit.global_phase)
    values = np.flatnonzero(amplitudes.any(axis=1))
    amplitudes = amplitudes[values]
    for instruction in circuit.data:
        if instruction.name in ("measure", "barrier"):
            continue
        matrix, qubits = instruction.matrix, [circuit.find_bit(q).index for q in instruction.qubits]
        spread = (np.arange(len(matrix))[:, None] >> np.arange(len(qubits)) & 1) @ (
            1 << np.array(qubits)
        )
        own, others = _picked(values, qubits), values & ~spread[-1]
        if np.count_nonzero(matrix) == len(matrix):
            images = np.abs(matrix).argmax(axis=0)[own]
            values, amplitudes = others | spread[images], amplitudes * matrix[images, own, None]
            continue
        others, groups = np.unique(others, return_inverse=True)
        block = np.zeros((len(matrix), len(others), len(inputs)), dtype=complex)
        block[own, groups] = amplitudes
        amplitudes = (matrix @ block.reshape(len(matrix), -1)).reshape(-1, len(inputs))
        kept = np.abs(amplitudes.view(float)).sum(axis=1) > 1e-13
        values, amplitudes = (spread[:, None] | others).ravel()[kept], amplitudes[kept]
    return values, amplitudes


def amplitudes(circuit, inputs):
    """The rows of `sparse_run`, and each one's key in the counts."""
    values, rows = sparse_run(circuit, inputs)
    return rows, measured_bits(circuit, values)


def measured_bits(circuit, values):
    """The classical bits, as numbers, that a circuit reads from these values of its qubits."""
    read = {each.clbits[0]: each.qubits[0] for each in circuit.get_instructions("measure")}
    return _picked(values, [circuit.find_bit(read[clbit]).index for clbit in circuit.clbits])


def _picked(values, qubits):
    return sum(((values >> qubit & 1) << place for place, qubit in enumerate(qubits)), 0 * values)


def total_spin(qubits, among):
    """J², J- and Jz of the first `among` qubits, as dense matrices."""

    def summed(single):
        places = range(among)
        return sum(
            np.kron(np.kron(np.eye(2 ** (qubits - 1 - q)), single), np.eye(2**q)) for q in places
        )

    lower, z = summed(np.array([[0, 0], [1, 0]])), summed(np.diag([0.5, -0.5]))
    return lower @ lower.T + z @ z + z, lower, z


def spin_projectors(qubits):
    """The projector on each total spin, from the largest down, and the three components of J."""
    square, lower, z = total_spin(qubits, qubits)
    values, vectors = np.linalg.eigh(square)
    spins = np.arange(qubits / 2, -0.1, -1)
    bases = {j: vectors[:, np.isclose(values, j * (j + 1))] for j in spins}
    components = np.array([(lower + lower.T) / 2, (lower.T - lower) / 2j, z])
    return {j: basis @ basis.T for j, basis in bases.items()}, components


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
