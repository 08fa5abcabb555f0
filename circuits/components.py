"""Named gates with lazy definitions, and circuits that are assembled from them in stages."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any

from qiskit import ClassicalRegister, QuantumCircuit, QuantumRegister
from qiskit.circuit import Gate, Qubit
from qiskit.circuit.library import get_standard_gate_name_mapping

# The register of qubits that a gate finds in 0 and leaves in 0.
CARRY = "carry"
_STANDARD = frozenset(get_standard_gate_name_mapping())


class Component(Gate):  # type: ignore[misc]
    """A named gate on named registers, whose definition is built when it is first needed.

    Args:
        name: The name that Qiskit knows the gate by. It must not be that of a standard gate.
        label: What a drawing shows.
        registers: The number of qubits in each register, in the order of the gate's qubits.
        build: A function that appends the gate's definition to an empty circuit on the registers.

    Attributes:
        registers: The size of each register that has any qubits.
    """

    def __init__(
        self,
        name: str,
        label: str,
        registers: Mapping[str, int],
        build: Callable[[QuantumCircuit], Any],
    ) -> None:
        super().__init__(name, sum(registers.values()), [], label=label)
        self.registers = {role: size for role, size in registers.items() if size}
        self._build = build
        self._inverse_of: Component | None = None

    def _define(self) -> None:
        circuit = _on_registers(self.registers, self.name)
        self._build(circuit)
        self.definition = circuit

    def inverse(self, annotated: bool = False) -> Gate:
        """Give the inverse gate, whose definition is lazy too.

        Args:
            annotated: Whether to return Qiskit's annotated operation instead.

        Returns:
            A gate on the same registers. Its name gains or loses the ending `_dg`.
        """
        if annotated:
            return super().inverse(annotated=True)
        if self._inverse_of is not None:
            return self._inverse_of.copy()
        name, label = f"{self.name}_dg", f"{self.label or self.name}†"
        inverse = Component(name, label, self.registers, partial(_append_inverse, self))
        inverse._inverse_of = self
        return inverse


def named(name: str, label: str, gates: QuantumCircuit) -> Component:
    """Wrap finished gates as one component.

    Args:
        name: The name that Qiskit knows the component by.
        label: What a drawing shows.
        gates: The component's definition.

    Returns:
        A component on as many qubits as `gates`.
    """
    return Component(name, label, {"q": gates.num_qubits}, partial(_append_gates, gates))


def register(circuit: QuantumCircuit, name: str) -> list[Qubit]:
    """Find a register's qubits.

    Args:
        circuit: The circuit to look in.
        name: The register's name.

    Returns:
        The qubits, or an empty list if the circuit has no such register.
    """
    return [qubit for each in circuit.qregs if each.name == name for qubit in each]


def place(circuit: QuantumCircuit, gate: Gate, *groups: Sequence[Qubit]) -> None:
    """Append a gate, lending it the carry qubits that it needs from the circuit's own.

    Args:
        circuit: The circuit to extend.
        gate: The gate to append.
        *groups: The gate's qubits in order, without its carry qubits.
    """
    circuit.append(gate, [*chain(*groups), *register(circuit, CARRY)][: gate.num_qubits])


def flattened(circuit: QuantumCircuit) -> QuantumCircuit:
    """Replace the components of a circuit, at every depth, by their standard gates.

    Args:
        circuit: A circuit of components and standard instructions.

    Returns:
        A circuit on the same registers, which is `circuit` itself if it has no components.
    """
    if circuit.count_ops().keys() <= _STANDARD:
        return circuit
    flat = circuit.copy_empty_like()
    for instruction in circuit.data:
        if isinstance(gate := instruction.operation, Component):
            flat.compose(flattened(gate.definition), instruction.qubits, inplace=True)
        else:
            flat.append(instruction)
    return flat


@dataclass(frozen=True)
class StagedCircuit:
    """A measurement circuit in two forms, which act alike and have the same registers.

    Attributes:
        circuit: The circuit in standard gates, which any simulator runs as it is.
        stages: The circuit as a few named gates, for drawing. `decompose()` opens one level.
    """

    circuit: QuantumCircuit
    stages: QuantumCircuit = field(default=None, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        if self.stages is None:
            object.__setattr__(self, "stages", self.circuit)


class StageBuilder:
    """Collects the stages of a measurement, and hands out the ancillas that they need.

    Qubits are numbers here. `measured` sorts them into a register for each role.

    Args:
        inputs: The number of qubits that hold the input. They are the first.
    """

    def __init__(self, inputs: int) -> None:
        self.roles = ["system"] * inputs
        self._idle: list[int] = []
        self._stages: list[tuple[Gate | QuantumCircuit, list[int]]] = []

    def take(self, role: str, count: int) -> list[int]:
        """Take qubits that are in 0, adding new ones only when no idle ones are left.

        Args:
            role: The register that the qubits join.
            count: How many to take.

        Returns:
            The qubits.
        """
        taken, self._idle = self._idle[:count], self._idle[count:]
        for qubit in taken if role != CARRY else ():
            self.roles[qubit] = role
        first = len(self.roles)
        self.roles += [role] * (count - len(taken))
        return [*taken, *range(first, len(self.roles))]

    def release(self, qubits: Sequence[int]) -> None:
        """Let later stages take some qubits.

        Args:
            qubits: Qubits that are back in 0.
        """
        self._idle += qubits

    def add(self, gate: Gate | QuantumCircuit, *groups: Sequence[int]) -> None:
        """Append a stage, lending it the carry qubits that it needs.

        Args:
            gate: The stage. A circuit, which may have parameters, is added gate by gate.
            *groups: Its qubits in order, without its carry qubits.
        """
        qubits = list(chain(*groups))
        carry = self.take(CARRY, gate.num_qubits - len(qubits))
        self._stages.append((gate, qubits + carry))
        self.release(carry)

    def measured(self, read: Sequence[int], name: str) -> QuantumCircuit:
        """Finish the circuit.

        Args:
            read: The qubits to measure, in the order of the classical bits.
            name: The circuit's name.

        Returns:
            The stages and the measurement, with one classical register.
        """
        circuit = _on_registers(Counter(self.roles), name)
        unused = {each.name: iter(each) for each in circuit.qregs}
        wires = [next(unused[role]) for role in self.roles]
        for gate, qubits in self._stages:
            circuit.compose(gate, [wires[qubit] for qubit in qubits], inplace=True)
        circuit.add_register(ClassicalRegister(len(read), "outcome"))
        circuit.measure([wires[qubit] for qubit in read], circuit.clbits)
        return circuit


def _on_registers(sizes: Mapping[str, int], name: str) -> QuantumCircuit:
    return QuantumCircuit(*(QuantumRegister(size, role) for role, size in sizes.items()), name=name)


def _append_gates(gates: QuantumCircuit, circuit: QuantumCircuit) -> None:
    circuit.compose(gates, inplace=True)


def _append_inverse(gate: Gate, circuit: QuantumCircuit) -> None:
    circuit.compose(gate.definition.inverse(), inplace=True)
