"""The first stage for qudits: moving the coupling path of the systems into a register of qubits.

A register in the superposition of all permutations permutes the systems, by controlled swaps whose
number grows as log d. A Fourier transform of that register, which does not depend on d, then
holds the path, as the Schur transform of qubits would. Both take one system at a time.

For two rows, adding a system is a quantum form of inserting it into a tableau, and the gates are
cubic in N. A box enters the path of the earlier basis vector at the place of the coset, and is
carried along it to the end. Where it meets a box of the other row, the two pass. Where it meets one
of its own row, or enters, a rotation of three amplitudes chooses its row anew. That rotation
depends only on the shape of the path so far.
"""

from functools import cache, partial

from qiskit import QuantumCircuit

from qdecide.circuits.components import CARRY, Component, StageBuilder, named, place, register
from qdecide.circuits.schur.cascade import PathQubits, shape_width
from qdecide.circuits.schur.counter import Increment, carry_width, margolus
from qdecide.circuits.schur.fourier import FourierStep
from qdecide.circuits.schur.multiplexor import multiplexor, prepare_amplitudes, rotate
from qdecide.estimators.arrays import FloatArray
from qdecide.estimators.symmetric_group.fourier import coset_swaps, growth_rule

MAX_QUDITS = 32
# With more than two rows, the gates grow as the number of tableaux.
MAX_ANY_ROWS = 6
# For fewer systems, the transform for any rows is the shorter one for two rows too.
_INSERTED_FROM = 5


def couple_qudits(
    builder: StageBuilder, systems: int, rows: int, *, count: bool = False, packed: bool = False
) -> PathQubits:
    """Append the controlled permutation and the Fourier transform.

    Args:
        builder: A builder with no stages yet, whose input is the systems.
        systems: The number of systems.
        rows: The largest number of rows that their shape can have.
        count: Whether to bring the shape counter up to date after the last system too.
        packed: Whether the last step may mix up its branch and basis vector, as `packed_shapes`
            describes. That is shorter, but tells only the shape.

    Returns:
        The qubits that hold the path.
    """
    width = len(builder.roles) // systems
    if rows == 2 and systems >= _INSERTED_FROM and not (count or packed):
        return _by_insertion(builder, systems, width)
    shape: list[int] = []
    branches: list[int] = []
    basis: list[int] = []
    for n in range(1, systems):
        is_last = n + 1 == systems
        step = FourierStep(n, rows, count=count or not is_last, packed=packed and is_last)
        work = _permute(builder, n, width, is_unary=False) + basis
        work += builder.take("permutation", step.registers["work"] - len(work))
        shape += builder.take("shape", step.registers.get("shape", 0) - len(shape))
        builder.add(step, shape, work)
        branch, work = work[: step.branch_bits], work[step.branch_bits :]
        basis = work[: step.basis_bits]
        builder.release(work[step.basis_bits :])
        (branches if n > 1 else shape).extend(branch)
    return PathQubits(shape, branches, basis)


def _by_insertion(builder: StageBuilder, systems: int, width: int) -> PathQubits:
    path: list[int] = []
    basis: list[int] = []
    for n in range(1, systems):
        coset = _permute(builder, n, width, is_unary=True)
        basis += builder.take("permutation", 1)
        builder.add(insertion(n), coset, basis)
        builder.release(coset[1:])
        path.append(coset[0])
    higher = builder.take("shape", shape_width(systems - 1) - 1)
    builder.add(shape_count(systems - 1), path[:-1], higher)
    return PathQubits([path[0], *higher], path[1:], basis)


def _permute(builder: StageBuilder, last: int, width: int, *, is_unary: bool) -> list[int]:
    """Move a system to every earlier place in superposition. Return the qubits that tell which."""
    coset = builder.take("permutation", last if is_unary else last.bit_length())
    registers = {"system": (last + 1) * width, "coset": len(coset)}
    name = f"permute_{last}_of_{width}_qubits" + "_unary" * is_unary
    gate = Component(name, f"Permute {last}", registers, partial(_append_swaps, last, is_unary))
    builder.add(gate, range(registers["system"]), coset)
    return coset


def _append_swaps(last: int, is_unary: bool, circuit: QuantumCircuit) -> None:
    qubits, coset = register(circuit, "system"), register(circuit, "coset")
    width = len(qubits) // (last + 1)
    systems = [qubits[start : start + width] for start in range(0, len(qubits), width)]
    if is_unary:
        coset, swaps = coset[::-1], [[(n, n - 1)] for n in range(last, 0, -1)]
        prepare_amplitudes(circuit, [], coset[:1], {0: [1, last**0.5]})
        for n in range(1, last):
            # A system that has come this far goes on with the odds of the places left.
            prepare_amplitudes(
                circuit, [coset[n - 1]], [coset[n]], {0: [1], 1: [1, (last - n) ** 0.5]}
            )
    else:
        swaps = coset_swaps(last)
        prepare_amplitudes(circuit, [], coset, {0: [1] * (last + 1)})
    for control, pairs in zip(coset, swaps, strict=True):
        for first, second in pairs:
            circuit.cswap([control] * width, systems[first], systems[second])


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
