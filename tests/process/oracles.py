"""Channels, and their counts by Qiskit's own conventions, with none of the product's code."""

from functools import reduce
from itertools import product

import numpy as np
from qiskit.quantum_info import DensityMatrix, Kraus, Operator, SuperOp, random_unitary

TURNS = {"X": Operator.from_label("H"), "Z": Operator.from_label("I")}
TURNS["Y"] = Operator.from_label("S").adjoint().compose(TURNS["X"])


def damping(rate):
    return SuperOp(Kraus([np.diag([1, (1 - rate) ** 0.5]), [[0, rate**0.5], [0, 0]]]))


def untidy(qubits, seed=0, rate=0.06):
    """A gate, and a channel near it with a coherent error and other damping on each qubit."""
    gate = random_unitary(2**qubits, seed)
    error = random_unitary(2**qubits, seed + 100).power(0.06)
    noise = reduce(SuperOp.expand, [damping(rate / (1 + 2 * qubit)) for qubit in range(qubits)])
    return gate, SuperOp(gate.compose(error)).compose(noise)


def probabilities(channel, inputs="01+-rl", bases="XYZ"):
    qubits, found = channel.num_qubits, {}
    turns = {
        "".join(each): reduce(Operator.tensor, map(TURNS.get, each))
        for each in product(bases, repeat=qubits)
    }
    for label in map("".join, product(inputs, repeat=qubits)):
        output = DensityMatrix.from_label(label).evolve(channel)
        found[label] = {name: output.evolve(turn).probabilities() for name, turn in turns.items()}
    return found


def sampled(table, shots, rng=None):
    """Counts for each input and setting: random ones, or else those expected."""

    def counts(each):
        return np.rint(shots * each) if rng is None else rng.multinomial(shots, each / each.sum())

    return {key: {name: counts(each) for name, each in own.items()} for key, own in table.items()}
