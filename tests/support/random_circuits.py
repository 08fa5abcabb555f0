"""Random circuits of everything that users write, each with its state computed without Qiskit."""

from functools import reduce

import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit import BreakLoopOp, Gate, Parameter
from qiskit.circuit.library import MCMTGate
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Kraus
from qiskit.transpiler import InstructionProperties
from qiskit_aer.noise import pauli_error
from scipy.linalg import expm, fractional_matrix_power
from scipy.stats import chi2, unitary_group

from qdecide.experiments.io.qasm3 import parse_qasm3

EYE, X, Y, Z = np.eye(2), np.eye(2)[::-1], np.array([[0, -1j], [1j, 0]]), np.diag([1, -1])
PAULIS = {"X": X, "Y": Y, "Z": Z}
ZERO, ONE = np.diag([1, 0]), np.diag([0, 1])
RESET = [ZERO, ZERO @ X]
# Each is the name of a standard gate, or of something else that Qiskit or Aer treats specially.
NAMES = ["h", "x", "s", "z", "sx", "t", "id", "rx", "p", "unitary", "kraus", "reset", "mine"]
T1, T2 = 100e-6, 150e-6


def waiting_device():
    """A line of qubits with perfect and instant gates, on which only waiting does harm."""
    line = [(q + a, q + 1 - a) for q in range(5) for a in (0, 1)]
    backend = GenericBackendV2(6, coupling_map=line, control_flow=True, seed=0)
    for name in ("cx", "id", "rz", "sx", "x", "measure", "reset"):
        for qubits in backend.target[name]:
            backend.target.update_instruction_properties(name, qubits, InstructionProperties(0, 0))
    backend.target.add_instruction(BreakLoopOp, name="break_loop")
    for properties in (qubit_properties := backend.target.qubit_properties):
        properties.t1, properties.t2 = T1, T2
    backend.target.qubit_properties = qubit_properties
    return backend


def rotation(pauli, angle):
    return expm(-0.5j * angle * pauli)


def controlled(matrix, value):
    """With the control as the lowest qubit."""
    on, off = (ONE, ZERO) if value else (ZERO, ONE)
    return np.kron(matrix, on) + np.kron(np.eye(len(matrix)), off)


def embedded(matrix, qubits, width):
    indices = np.arange(2**width)
    own = sum((indices >> qubit & 1) << place for place, qubit in enumerate(qubits))
    rest = indices & ~sum(1 << qubit for qubit in qubits)
    return np.asarray(matrix)[np.ix_(own, own)] * (rest[:, None] == rest)


def reduced(state, qubits):
    width = len(state).bit_length() - 1
    rows = list(range(width))
    columns = [width + q if q in qubits else q for q in rows]
    kept = [*qubits[::-1], *(width + q for q in qubits[::-1])]
    tensor = np.einsum(state.reshape((2,) * 2 * width), rows[::-1] + columns[::-1], kept)
    return tensor.reshape(2 ** len(qubits), -1)


def p_value(counts, state):
    """Of counts in Pauli settings, under the Born rule. Impossible outcomes make it 0."""
    statistic, freedom = 0, 0
    for setting, seen in counts.items():
        total = sum(seen.values())
        for outcome in range(len(state)):
            bits = f"{outcome:0{len(setting)}b}"
            effects = [
                (EYE + (-1) ** int(b) * PAULIS[p]) / 2 for b, p in zip(bits, setting, strict=True)
            ]
            expected = total * np.trace(reduce(np.kron, effects) @ state).real
            if expected < 1e-6 and seen.get(bits):
                return 0
            if expected > 5:
                statistic, freedom = (
                    statistic + (seen.get(bits, 0) - expected) ** 2 / expected,
                    freedom + 1,
                )
    return chi2.sf(statistic, max(1, freedom - len(counts)))


class MatrixGate(Gate):
    def __init__(self, name, matrix):
        super().__init__(name, len(matrix).bit_length() - 1, [])
        self.given = matrix

    def __array__(self, dtype=None, copy=None):
        return self.given


class RandomCircuit:
    """`circuit` leaves `state` on its first `width` qubits. Its last qubit only ever waits."""

    def __init__(self, seed, width=3, length=7, *, dynamic=False, relaxing=False):
        self.rng, self.width, self.relaxing = np.random.default_rng(seed), width, relaxing
        self.circuit = QuantumCircuit(width + 1, 2)
        # The state for each value of the classical bits, times that value's probability.
        self.states = {(0, 0): np.diag(np.eye(2**width)[0])}
        kinds = [self.own_gate] * 3 + [self.qasm, self.multi_target, self.loop, self.box]
        kinds += [self.channel, self.reset, self.initialise, self.wait, self.measure]
        self.pick([self.reset, self.initialise, self.own_gate])()
        for qubit in range(width):
            self.add(*self.namesake(), [qubit])
        for position in range(length):
            is_due = dynamic and position % 3 == 1
            self.pick([self.condition, self.broken_loop] if is_due else kinds)()
        # A measurement that nothing follows would be dropped.
        for qubit in range(width):
            self.add(*self.namesake(), [qubit])
        self.state = sum(self.states.values())

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def qubits(self, count):
        return self.rng.permutation(self.width)[:count].tolist()

    def evolve(self, kraus, qubits, when=lambda bits: True):
        operators = [embedded(each, qubits, self.width) for each in kraus]
        for bits in filter(when, self.states):
            self.states[bits] = sum(k @ self.states[bits] @ k.conj().T for k in operators)

    def add(self, gate, matrix, qubits=None, when=lambda bits: True):
        qubits = qubits or self.qubits(gate.num_qubits)
        self.circuit.append(gate, qubits)
        self.evolve([matrix], qubits, when)

    def namesake(self):
        name, (a, b, phase) = self.pick(NAMES), self.rng.uniform(-3, 3, 3)
        matrix = np.exp(1j * phase) * rotation(Z, b) @ rotation(Y, a)
        if self.rng.random() < 0.3:
            return MatrixGate(name, matrix), matrix
        body = QuantumCircuit(1, name=name, global_phase=phase)
        body.ry(a, 0)
        body.rz(b, 0)
        return body.to_gate(), matrix

    def gate(self, depth, room):
        """A gate of one's own, inside controls, powers, inverses and further gates."""
        if not depth:
            return self.namesake()
        kind = self.pick(["control"] * 3 * (room > 1) + ["power", "root", "inverse", "nest"])
        gate, matrix = self.gate(depth - 1, room - (kind == "control"))
        if kind == "control":
            value = int(self.rng.integers(2))
            return gate.control(1, ctrl_state=value, annotated=True), controlled(matrix, value)
        if kind in ("power", "root"):
            power = self.pick([2, -3, 0] if kind == "power" else [0.5, -0.3])
            return gate.power(power, annotated=True), fractional_matrix_power(matrix, power)
        if kind == "inverse":
            return gate.inverse(annotated=True), matrix.conj().T
        outer = QuantumCircuit(gate.num_qubits, name=self.pick([*NAMES, "cx", "swap", "ccx"]))
        outer.append(gate, outer.qubits)
        return outer.to_gate(), matrix

    def own_gate(self):
        self.add(*self.gate(self.rng.integers(1, 4), self.width))

    def qasm(self):
        name, angle, power = (
            self.pick(["h", "x", "z", "sx"]),
            self.rng.uniform(-3, 3),
            self.pick([1, 2]),
        )
        text = f"""OPENQASM 3; gate {name} a {{ U({angle}, 0, 0) a; }} gate outer a {{ {name} a; }}
            qubit[2] q; pow({power}) @ ctrl @ {name} q[0], q[1]; negctrl @ outer q[1], q[0];"""
        qubits, turn = self.qubits(2), rotation(Y, angle)
        self.circuit.compose(parse_qasm3(text), qubits, inplace=True)
        self.evolve([controlled(rotation(Y, power * angle), 1)], qubits)
        self.evolve([controlled(turn, 0)], qubits[::-1])

    def multi_target(self):
        (gate, matrix), qubits = self.namesake(), self.qubits(self.width)
        self.circuit.append(MCMTGate(gate, 1, self.width - 1), qubits)
        for target in qubits[1:]:
            self.evolve([controlled(matrix, 1)], [qubits[0], target])

    def loop(self):
        angle, body, qubits = Parameter("angle"), QuantumCircuit(1, name="rx"), self.qubits(2)
        body.ry(0.4 * angle, 0)
        with self.circuit.for_loop([1, 4, 2]) as turn:
            self.circuit.append(body.to_gate({angle: turn}), qubits[:1])
            self.circuit.cx(*qubits)
        for value in (1, 4, 2):
            self.evolve([rotation(Y, 0.4 * value)], qubits[:1])
            self.evolve([controlled(X, 1)], qubits)

    def broken_loop(self):
        """Repeat a gate until a qubit reads 1, at most twice."""
        read, turned = self.qubits(2)
        gate, matrix = self.namesake()
        self.measure(read, 0)
        with self.circuit.for_loop(range(2)):
            with self.circuit.if_test((0, 1)):
                self.circuit.break_loop()
            self.circuit.append(gate, [turned])
        self.evolve([matrix @ matrix], [turned], lambda bits: not bits[0])

    def box(self):
        with self.circuit.box():
            self.own_gate()

    def channel(self):
        if self.rng.random() < 0.5:
            qubits, weight = self.qubits(2), self.rng.uniform(0.1, 0.4)
            self.circuit.append(pauli_error([("XZ", weight), ("II", 1 - weight)]), qubits)
            kraus = [weight**0.5 * np.kron(X, Z), (1 - weight) ** 0.5 * np.eye(4)]
        else:
            qubits = self.qubits(1)
            kraus = list(unitary_group.rvs(6, random_state=self.rng)[:, :2].reshape(3, 2, 2))
            self.circuit.append(Kraus(kraus), qubits)
        self.evolve(kraus, qubits)

    def reset(self):
        self.circuit.reset(qubits := self.qubits(1))
        self.evolve(RESET, qubits)

    def initialise(self):
        qubits, matrix = self.qubits(2), unitary_group.rvs(4, random_state=self.rng)
        self.circuit.initialize(matrix[:, 0], qubits)
        for qubit in qubits:
            self.evolve(RESET, [qubit])
        self.evolve([matrix], qubits)

    def measure(self, qubit=None, clbit=1):
        qubit = self.qubits(1)[0] if qubit is None else qubit
        self.circuit.measure(qubit, clbit)
        states, self.states = self.states, {}
        for bits, state in states.items():
            for value, effect in enumerate((ZERO, ONE)):
                new, projector = (
                    (*bits[:clbit], value, *bits[clbit + 1 :]),
                    embedded(effect, [qubit], self.width),
                )
                self.states[new] = self.states.get(new, 0) + projector @ state @ projector

    def condition(self):
        self.measure(clbit=(clbit := int(self.rng.integers(2))))
        self.circuit.barrier()
        with self.circuit.if_test((clbit, 1)) as otherwise:
            self.add(*self.gate(1, 2), when=lambda bits: bits[clbit])
        with otherwise:
            self.circuit.delay(30, self.qubits(1), "us")
        self.circuit.barrier()
        self.relax(30e-6, lambda bits: not bits[clbit])

    def wait(self):
        qubit = self.pick([self.width, *self.qubits(1)])
        self.circuit.barrier()
        with self.circuit.for_loop(range(3)):
            self.circuit.delay(10, qubit, "us")
        self.circuit.barrier()
        self.relax(30e-6)

    def relax(self, seconds, when=lambda bits: True):
        kept = np.exp(-seconds / T1)
        flip = (1 - np.exp(-seconds / T2) / kept**0.5) / 2
        for qubit in range(self.width) if self.relaxing else ():
            self.evolve([np.diag([1, kept**0.5]), (1 - kept) ** 0.5 * ZERO @ X], [qubit], when)
            self.evolve([(1 - flip) ** 0.5 * EYE, flip**0.5 * Z], [qubit], when)
