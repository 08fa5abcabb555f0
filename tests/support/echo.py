"""An experiment whose every shot spells out its own row, so that a misplaced one shows."""

from typing import ClassVar

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter

from qdecide.estimators import FloatField
from qdecide.experiments import Block, CircuitField, Experiment, Study, Task, plan, to_integers


class Echo(Study):
    """Each block has a task for each (rows, shots) of `shapes`. No rows means no parameters.

    The result is the number of shots that came back.
    """

    shapes: list[tuple[int, int]]

    def resolve(self, device, budget):
        return Echoing(study=self)


class Echoing(Experiment):
    kind: ClassVar[str] = "test-echo"
    study: Echo

    def circuits(self):
        # Named against the alphabet, so that columns bound by their order would be swapped.
        spell, fixed = QuantumCircuit(3), QuantumCircuit(3)
        for qubit, name in enumerate("zma"):
            spell.ry(Parameter(name), qubit)
        fixed.x([0, 1])
        return {"spell": spell.measure_all(False), "fixed": fixed.measure_all(False)}

    def block_sizes(self, budget):
        return [1] * budget

    def block(self, size, choices, rng):
        tasks, words = [], {}
        for number, (rows, shots) in enumerate(self.study.shapes):
            word = words[str(number)] = rng.integers(8, size=rows) if rows else np.array([3])
            angles = {name: np.pi * (word >> bit & 1) for bit, name in enumerate("zma")}
            tasks.append(Task("spell", shots, angles) if rows else Task("fixed", shots))
        return Block(tasks, words)

    def score(self, block, shots):
        for number, (task, bits) in enumerate(zip(block.tasks, shots, strict=True)):
            expected = np.repeat(block.metadata[str(number)][:, None], task.shots, axis=1)
            assert np.array_equal(to_integers(bits), expected)
        return sum(bits.size * bits.num_shots for bits in shots)

    def conclude(self, scores, provenance):
        return sum(scores)


class AsGiven(Study):
    """Send one circuit without compiling it, at one row of `values`. The result is its counts."""

    circuit: CircuitField
    values: dict[str, float]

    def resolve(self, device, budget):
        return Uncompiled(study=self)


class Uncompiled(Experiment):
    kind: ClassVar[str] = "test-uncompiled"
    study: AsGiven

    def circuits(self):
        return {"given": self.study.circuit}

    def compile(self, device):
        return self.circuits()

    def block(self, size, choices, rng):
        row = {name: np.array([value]) for name, value in self.study.values.items()}
        return Block([Task("given", size, row)])

    def score(self, block, shots):
        return shots[0].get_int_counts()

    def conclude(self, scores, provenance):
        return scores[-1]


class Waiting(Study):
    """Flip a qubit or not, and wait for each of some microseconds. The result is what was read."""

    microseconds: FloatField

    def resolve(self, device, budget):
        return Waits(study=self)


class Waits(Experiment):
    study: Waiting

    def circuits(self):
        circuit = QuantumCircuit(1)
        circuit.rx(Parameter("angle"), 0)
        circuit.delay(Parameter("wait"), 0, unit="us")
        return {"wait": circuit.measure_all(inplace=False)}

    def block(self, size, choices, rng):
        waits = self.study.microseconds
        return Block([Task("wait", size, {"wait": waits, "angle": np.pi * np.arange(len(waits))})])

    def score(self, block, shots):
        return to_integers(shots[0]).mean(axis=1).tolist()

    def conclude(self, scores, provenance):
        return scores[-1]


def echo(shapes, backend, blocks=1, out="run"):
    return plan(Echo(shapes=shapes), blocks, backend=backend, seed=1, out=out)


def as_given(circuit, backend, shots=10, out="run", **values):
    return plan(AsGiven(circuit=circuit, values=values), shots, backend=backend, seed=1, out=out)
