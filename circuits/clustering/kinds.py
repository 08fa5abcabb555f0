"""The second stage for more than two kinds of state, from a coupling path to a guess.

In each shape, the optimal effect of a clustering of the best sizes is a multiple of the projector
on the vectors that the permutations inside its clusters fix. Split into rank one, these effects
are the rows of an isometry on the paths to that shape.
"""

from collections import defaultdict
from functools import partial
from itertools import combinations, permutations

import numpy as np
from qiskit import QuantumCircuit

from qdecide.circuits.bits import qubits_for
from qdecide.circuits.components import Component, StageBuilder
from qdecide.circuits.schur.cascade import PathQubits
from qdecide.circuits.schur.cosine_sine import steer
from qdecide.circuits.schur.fourier import path_bits
from qdecide.estimators.arrays import FloatArray, IntArray
from qdecide.estimators.clustering.kinds import sizes_to_guess
from qdecide.estimators.clustering.source import first_appearance
from qdecide.estimators.symmetric_group.young import Shape, tableaux, transposition


def guess_kinds(
    builder: StageBuilder, path: PathQubits, systems: int, dim: int, kinds: int
) -> tuple[list[int], IntArray]:
    """Append the stage that turns a path into a guess.

    Args:
        builder: The measurement so far.
        path: The result of a first stage that has counted the last system.
        systems: The number of systems.
        dim: Their dimension.
        kinds: The number of unknown states.

    Returns:
        The qubits to measure, and a table with the labels for each of their values.
    """
    shape_bits, rows = len(path.shape), min(systems, dim, kinds)
    guesses: dict[int, list[IntArray]] = defaultdict(list)
    blocks = []
    for shape, sizes in sizes_to_guess(systems, dim, kinds).items():
        labels, isometry = _rank_one_effects(shape, sizes)
        (number, *_), branches = zip(*(path_bits(p, rows) for p in tableaux(shape)), strict=True)
        levels = len(guesses[number]) + np.arange(len(labels))
        inputs = np.array(branches) << shape_bits | number
        blocks.append((inputs, levels << shape_bits | number, isometry))
        guesses[number].extend(labels)
    width = max(len(path.branches), qubits_for(max(map(len, guesses.values()))))
    read = path.shape + path.branches + builder.take("guess", width - len(path.branches))
    name, registers = f"guess_{systems}_{dim}_{kinds}", {"shape": shape_bits, "guess": width}
    builder.add(Component(name, "Guess", registers, partial(_append_isometries, blocks)), read)
    # A value that only noise can give decodes like one that a state can.
    table = [guesses[number % len(guesses)] for number in range(2**shape_bits)]
    return read, np.array([own[level % len(own)] for level in range(2**width) for own in table])


def _rank_one_effects(shape: Shape, sizes: Shape) -> tuple[IntArray, FloatArray]:
    """The rows of the isometry for one shape, and the clustering that each one guesses."""
    orders = np.array(list(permutations(np.repeat(range(len(sizes)), sizes))))
    identity, labels = np.eye(len(tableaux(shape))), []
    rows: list[FloatArray] = []
    for clustering in np.unique(first_appearance(orders), axis=0):
        pairs = (p for p in combinations(range(sum(shape)), 2) if len({*clustering[[*p]]}) == 1)
        moved = sum((identity - transposition(shape, *pair) for pair in pairs), 0 * identity)
        values, vectors = np.linalg.eigh(moved)
        rows.extend(fixed := vectors[:, values < 1e-9].T)
        labels += [clustering] * len(fixed)
    return np.array(labels), np.array(rows) * (len(identity) / len(rows)) ** 0.5


def _append_isometries(
    blocks: list[tuple[IntArray, IntArray, FloatArray]], circuit: QuantumCircuit
) -> None:
    levels = np.eye(2**circuit.num_qubits)
    start = np.hstack([levels[:, inputs] for inputs, _, _ in blocks])
    goal = np.hstack([levels[:, outputs] @ isometry for _, outputs, isometry in blocks])
    steer(circuit, circuit.qubits, start, goal)
