"""Preparing any state of a few qubits on a line, in close to the fewest two-qubit gates.

A CZ gate and the rotations before it add four parameters, so n qubits need at least
(2^n - n - 1)/2 of them. A brickwork with a few to spare reaches almost every state, and its angles
are found by Levenberg and Marquardt's method, for many states at once.
"""

from functools import cache

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import ParameterVector
from qiskit.quantum_info import Operator

from qdecide.circuits.bits import qubits_for
from qdecide.circuits.preparation import product_state_angles, product_state_circuit
from qdecide.estimators.arrays import ComplexArray, FloatArray, row_chunks
from qdecide.estimators.errors import QdecideError
from qdecide.estimators.progress import report_progress

# The layers of CZ gates for each number of qubits. Fewer qubits have a formula that is as short.
_LAYERS = {3: 3, 4: 5, 5: 8, 6: 14}
MAX_LINE_QUBITS = max(_LAYERS)
_ATTEMPTS, _ITERATIONS, _RESIDUAL = 50, 40, 1e-9


def line_state_circuit(systems: int, dim: int) -> QuantumCircuit:
    """Build a circuit that prepares any pure state on each system, by gates between neighbours.

    Args:
        systems: The number of systems.
        dim: The dimension of each, at most 64.

    Returns:
        A circuit with the parameter vector `state`, whose values `line_state_angles` gives.
    """
    if (width := qubits_for(dim)) < min(_LAYERS):
        return product_state_circuit(systems, dim)
    stages = _stages(width)
    angles = iter(ParameterVector("state", systems * sum(len(turned) for turned, _ in stages)))
    circuit = QuantumCircuit(systems * width)
    for first in range(0, circuit.num_qubits, width):
        for turned, gates in stages:
            for qubit in turned:
                circuit.rz(next(angles), first + qubit)
            circuit.compose(gates, range(first, first + width), inplace=True)
    return circuit


def line_state_angles(vectors: ComplexArray) -> FloatArray:
    """Find the parameters of `line_state_circuit`.

    Args:
        vectors: Unit vectors, of shape (rows, systems, dim). Equal ones are solved for once.

    Returns:
        A row of parameters for each row of vectors.

    Raises:
        QdecideError: If the fit fails from 50 different starts.
    """
    rows, _, dim = vectors.shape
    if (width := qubits_for(dim)) < min(_LAYERS):
        return product_state_angles(vectors)
    distinct, which = np.unique(vectors.reshape(-1, dim), axis=0, return_inverse=True)
    targets = np.pad(distinct, ((0, 0), (0, 2**width - dim)))
    angles = []
    for chunk in row_chunks(len(targets), 4 * 4**width):
        angles.append(_fit(targets[chunk], width))
        report_progress("Finding the states' angles", min(chunk.stop, len(targets)), len(targets))
    return np.asarray(np.vstack(angles)[which].reshape(rows, -1))


@cache
def _stages(width: int) -> list[tuple[list[int], QuantumCircuit]]:
    """The brickwork as stages: the qubits that turn about Z, and the fixed gates that follow."""
    stages = []
    for layer in range(_LAYERS[width] + 1):
        pairs = [(low, low + 1) for low in range(layer % 2, width - 1, 2)]
        is_last = layer == _LAYERS[width]
        turned = list(range(width)) if is_last else [qubit for pair in pairs for qubit in pair]
        halfway = QuantumCircuit(width)
        halfway.sx(turned)
        onward = halfway.copy()
        for pair in [] if is_last else pairs:
            onward.cz(*pair)
        stages += [(turned, halfway), (turned, onward)]
    return [*stages, (list(range(width)), QuantumCircuit(width))]


@cache
def _stage_arrays(width: int) -> list[tuple[ComplexArray, ComplexArray]]:
    """For each stage, the diagonals of its rotations' generators and its gates' transpose."""
    bits = np.arange(2**width) >> np.arange(width)[:, None] & 1
    return [(1j * (bits[turned] - 0.5), Operator(gates).data.T) for turned, gates in _stages(width)]


def _state_and_slopes(angles: FloatArray, width: int) -> ComplexArray:
    """`[0, row]` is the prepared state, and `[1 + j, row]` its derivative by angle j."""
    stack = np.zeros((1 + angles.shape[1], len(angles), 2**width), dtype=complex)
    stack[0, :, 0], used = 1, 0
    for generators, matrix in _stage_arrays(width):
        start, used = used, used + len(generators)
        stack[1 + start : 1 + used] = generators[:, None] * stack[0]
        turned = stack[: 1 + used] * np.exp(angles[:, start:used] @ generators)
        np.matmul(turned.reshape(-1, 2**width), matrix, out=stack[: 1 + used].reshape(-1, 2**width))
    return stack


def _fit(targets: ComplexArray, width: int) -> FloatArray:
    """The angles for each target. One that stalls starts again from other random angles."""
    rng, count = np.random.default_rng(0), sum(len(turned) for turned, _ in _stages(width))
    angles, unsolved = np.zeros((len(targets), count)), np.arange(len(targets))
    for iteration in range(_ATTEMPTS * _ITERATIONS):
        if iteration % _ITERATIONS == 0:
            angles[unsolved] = rng.uniform(-np.pi, np.pi, (len(unsolved), count))
        stack = _state_and_slopes(angles[unsolved], width)
        residuals = (targets[unsolved] - stack[0]).view(float)[..., None]
        sizes = np.linalg.norm(residuals, axis=1, keepdims=True)
        is_open = sizes.ravel() > _RESIDUAL
        if not (unsolved := unsolved[is_open]).size:
            return np.asarray((angles + np.pi) % (2 * np.pi) - np.pi)
        slopes = stack[1:].view(float).swapaxes(0, 1)[is_open]
        damping = (0.1 * sizes[is_open] ** 2 + 1e-12) * np.eye(2 * 2**width)
        pulls = np.linalg.solve(slopes.mT @ slopes + damping, residuals[is_open])
        angles[unsolved] += (slopes @ pulls)[..., 0]
    raise QdecideError(f"no angles were found for a state of {width} qubits")
