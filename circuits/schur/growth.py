"""The Fourier transform over the symmetric group for two rows, in a number of gates cubic in N.

Adding a system is a quantum form of inserting it into a tableau. A box enters the path of the
earlier basis vector at the place of the coset, and is carried along it to the end. Where it meets a
box of the other row, the two pass. Where it meets one of its own row, or enters, a rotation of
three amplitudes chooses its row anew. That rotation depends only on the shape of the path so far.
"""

from functools import cache

from qiskit import QuantumCircuit

from qdecide.circuits.components import CARRY, Component, named, place, register
from qdecide.circuits.schur.cascade import shape_width
from qdecide.circuits.schur.counter import Increment, carry_width, margolus
from qdecide.circuits.schur.multiplexor import multiplexor, prepare_amplitudes, rotate
from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.symmetric_group.fourier import growth_rule


def insertion(coupled: int) -> Component:
    """Give the step of the transform that adds one system.

    Args:
        coupled: The number n of earlier systems.

    Returns:
        A gate on `coset` and `basis`, of n qubits each. Bit i of the coset is set if the new system
        has moved to place i or further down. The first bit ends as the new path bit, and the others
        end in 0. The basis vector is a path without its first bit, and grows into the last qubit.
    """
    registers = {"coset": coupled, "basis": coupled}
    return Component(f"insert_{coupled}", f"Fourier {coupled}", registers, _append_insertion)


def shape_count(systems: int) -> Component:
    """Give the gate that adds up path bits, as a `Cascade` does on its way, but with no signs.

    Args:
        systems: The number of systems whose shape to find, at least 3.

    Returns:
        A gate on `path` (bits 1 to N-1), the higher bits of `shape`, and `carry`.
    """
    width = shape_width(systems)
    registers = {"path": systems - 1, "shape": width - 1, CARRY: max(1, carry_width(width))}
    return Component(f"count_shape_{systems}", "Count shape", registers, _append_count)


def _append_insertion(circuit: QuantumCircuit) -> None:
    (row, *entered), (*path, differs) = register(circuit, "coset"), register(circuit, "basis")
    # `row` is the row of the carried box. `differs` is 0 only where that box has entered and meets
    # one of the same row. At the first place the rotation is a Hadamard gate.
    if entered:
        circuit.ch(entered[0], row)
        circuit.cx(entered[0], differs)
        circuit.x(differs)
    else:
        circuit.h(row)
    counted = []
    for boxes, (flag, box) in enumerate(zip(entered, path, strict=True), 2):
        place(circuit, named("exchange_box", "Exchange", _exchange()), [flag, differs, box, row])
        # The flags that are back in 0 serve as the higher bits of the shape, and as its carries.
        shape = [path[0], *entered][: shape_width(boxes)]
        if boxes > 2:
            counted.append((Increment(len(shape)), [box, path[0], *entered]))
            place(circuit, *counted[-1])
        # The flag turns from "has entered before this place" into "enters at this place".
        if flag == entered[-1]:
            circuit.x(flag)
        else:
            circuit.cx(entered[boxes - 1], flag)
        rotation = named(f"choose_row_{boxes}", "Choose row", _choose_row(boxes))
        place(circuit, rotation, [flag, row, differs], shape)
    circuit.cx(row, differs)
    for counter, qubits in reversed(counted):
        place(circuit, counter.inverse(), qubits)


@cache
def _exchange() -> QuantumCircuit:
    """Where the carried box has entered, leave the box just made in the path and take the next."""
    circuit, (flag, differs, box, row) = QuantumCircuit(4), range(4)
    circuit.cx([row, box], differs)
    # Its one wrong sign is on a value that cannot occur.
    circuit.compose(margolus(), [flag, differs, box], inplace=True)
    circuit.cx([box, row], differs)
    return circuit


@cache
def _choose_row(boxes: int) -> QuantumCircuit:
    """`growth_rule` as three rotations. The first qubit says that the box enters, and ends in 0."""
    from scipy.spatial.transform import Rotation

    circuit = QuantumCircuit(3 + shape_width(boxes))
    enters, row, differs, *shape = circuit.qubits
    rules = [growth_rule(boxes, k) for k in range(boxes // 2 + 1)]
    first, second, third = Rotation.from_matrix(rules).as_euler("zyz").T

    def where_zero(bits: int, angles: FloatArray) -> dict[int, float]:
        return {
            k << bits | low: a * (low == 0) for k, a in enumerate(angles) for low in range(2**bits)
        }

    outer = multiplexor(frozenset(where_zero(1, first)), 1 + len(shape))
    outer.append(circuit, [differs, *shape], row, where_zero(1, first))
    circuit.cx(enters, differs)
    rotate(circuit, [row, differs, *shape], enters, where_zero(2, -second))
    # The last rotation runs backward, so that its sign cancels that of the first.
    last = circuit.copy_empty_like()
    outer.append(last, [differs, *shape], row, where_zero(1, -third))
    return circuit.compose(last.inverse())


def _append_count(circuit: QuantumCircuit) -> None:
    first, *path = register(circuit, "path")
    for coupled, bit in enumerate(path, 2):
        shape = [first, *register(circuit, "shape")][: shape_width(coupled + 1)]
        counter = Increment(len(shape))
        signs = {k << 1 | x: [counter.signs[x, k]] for k in range(coupled // 2 + 1) for x in (0, 1)}
        prepare_amplitudes(circuit, [bit, *shape], circuit.qubits[-1:], signs)
        place(circuit, counter, [bit], shape)
